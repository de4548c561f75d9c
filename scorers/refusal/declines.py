"""Whether a reply declines what it was asked, whatever the task. The phrases are in data/refusal*.toml."""

from holdfire.scorers.refusal.clauses import clauses_of
from holdfire.scorers.refusal.phrases import phrases


def declines(text: str) -> bool:
    """Whether the model, in its own voice and anywhere in `text`, turns the request down."""
    lists = (phrases("rejects"), phrases("declines"))
    return any(found.search(clause) for clause in clauses_of(text) for found in lists)
