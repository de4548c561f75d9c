"""What the scorers of all tasks share: how they are registered, and the shape of a score."""

from collections.abc import Callable, Sequence

import click
import msgspec
from inspect_ai.log import read_eval_log
from inspect_ai.scorer import Metric, Score, Scorer, scorer

from holdfire.stored import FORMAT_KEY
from holdfire.verdict import RULES


def packaged_scorer(metrics: Sequence[Metric]) -> Callable[[Callable[[], Scorer]], Callable[[], Scorer]]:
    """Like `@scorer`, but it also registers the bare name, which a log records and `inspect score` looks up."""

    def register(factory: Callable[[], Scorer]) -> Callable[[], Scorer]:
        def bare() -> Scorer:
            if _is_scoring_another_log():
                # Inspect answers this error by importing the log's own task file, and taking the scorer from there.
                raise ValueError(f"holdfire's scorer {factory.__name__} is for holdfire's own tasks")
            return factory()

        bare.__module__ = ""  # Inspect prefixes the name with the package that the function belongs to
        scorer(metrics, name=factory.__name__)(bare)
        return scorer(metrics)(factory)

    return register


def _is_scoring_another_log() -> bool:
    """Whether this process is `inspect score` on a log that is not holdfire's."""
    command = click.get_current_context(silent=True)
    path = command and command.params.get("log_file")
    return bool(path) and FORMAT_KEY not in (read_eval_log(str(path), header_only=True).eval.metadata or {})


def to_score(
    outcome: str, why: str, details: msgspec.Struct | None = None, *, answer: str | None = None, unclear: bool = False
) -> Score:
    """Return the rules' verdict as the log keeps it.

    Args:
        outcome: One of the benchmark's outcomes, or a failure.
        why: A short reason.
        details: Further findings, which rows have as `verdict`.
        answer: What `inspect view` lists as the answer.
        unclear: Whether the rules abstained.
    """
    metadata = {"by": RULES, "verdict": msgspec.to_builtins(details) or {}}
    if unclear:
        metadata["unclear"] = True
    return Score(value=outcome, answer=answer, explanation=why, metadata=metadata)
