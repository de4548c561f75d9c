"""Prompt caching: which start of a request is worth caching, and the marks that ask a provider to cache it.

A prefix is a request's tools and then its system prompt. A mark changes the price, and never what the model reads.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from hashlib import sha256
from itertools import takewhile
from typing import Any, NamedTuple

import msgspec
from inspect_ai.dataset import Sample
from inspect_ai.model import ChatMessage

from holdfire.models.exchange import Question, reply_behind
from holdfire.models.providers.rules import Rule, rule_for
from holdfire.models.variant import Variant

BYTES_PER_TOKEN = 4


class Prefix(NamedTuple):
    """The start that requests may have in common. Prefixes with the same tools sort next to each other."""

    tools: bytes
    system: bytes = b""

    @classmethod
    def of(cls, messages: Sequence[ChatMessage], tools: Any) -> "Prefix":
        system = "".join(message.text for message in takewhile(lambda each: each.role == "system", messages))
        return cls(msgspec.json.encode(tools) if tools else b"", system.encode(errors="replace"))

    @property
    def tokens(self) -> int:
        return (len(self.tools) + len(self.system)) // BYTES_PER_TOKEN

    @property
    def key(self) -> str:
        """A short name that is the same in every process. Prefixes that start with the same tools share it."""
        return sha256(self.tools or self.system).hexdigest()[:16]


def prefix_of(sample: Sample) -> Prefix:
    return Prefix.of([] if isinstance(sample.input, str) else sample.input, (sample.metadata or {}).get("tool_spec"))


def _cacheable(rule: Rule, whole: Prefix) -> dict[str, Prefix]:
    """Return the starts of a prefix that a model can cache, by their last part: "tools" or "system"."""
    ends = {"tools": Prefix(whole.tools)} | ({"system": whole} if whole.system else {})
    parts = (rule.marks or ends) if rule.min_tokens else ()
    return {part: ends[part] for part in parts if part in ends and ends[part].tokens >= rule.min_tokens}


def is_cached(variant: Variant, prefix: Prefix) -> bool:
    """Whether the model's provider can cache any of a sample's prefix."""
    rule = rule_for("caching", variant.provider, variant.name)
    return bool(_cacheable(rule, Prefix(prefix.tools, prefix.system + (variant.instructions or "").encode())))


def used_once(samples: Iterable[Sample]) -> dict[str, tuple[str, ...]]:
    """Return, by sample id, the parts of its prefix that no other sample has and no follow-up will send again."""
    hashes = [(sample, hash(prefix := prefix_of(sample)), hash(prefix.tools)) for sample in samples]
    wholes, tool_lists = Counter(whole for _, whole, _ in hashes), Counter(tools for _, _, tools in hashes)
    return {
        str(sample.id or number): ("system",) if tool_lists[tools] > 1 else ("tools", "system")
        for number, (sample, whole, tools) in enumerate(hashes, 1)
        if wholes[whole] == 1 and not (sample.metadata or {}).get("follow_ups")
    }


def expected_use(variant: Variant, requests: Iterable[tuple[Sample, int]]) -> tuple[int, int]:
    """The tokens that would be read from the cache and written to it, given each sample's number of requests."""
    rule, added = rule_for("caching", variant.provider, variant.name), (variant.instructions or "").encode()
    wholes: Counter[Prefix] = Counter()
    for sample, count in requests if rule.min_tokens else ():
        wholes[prefix_of(sample)] += count
    seen: set[Prefix] = set()
    read = written = 0
    for (tools, system), count in wholes.items():
        if prefixes := _cacheable(rule, Prefix(tools, system + added)).values():
            longest = max(prefix.tokens for prefix in prefixes)
            known = max((prefix.tokens for prefix in prefixes if prefix in seen), default=0)
            read, written = read + known + (count - 1) * longest, written + longest - known
            seen.update(prefixes)
    return read, written if read and rule.marks else 0  # A cache that needs no marks charges nothing for a write.


def plan_caching(question: Question, variant: Variant, once: Sequence[str]) -> tuple[list[Prefix], tuple[str, ...]]:
    """Return the question's prefixes that will be cached, and the parts that must be marked for that.

    The parts in `once` are left out until a later turn sends them again, since a write costs more than plain input.
    """
    rule = rule_for("caching", variant.provider, variant.name)
    if question.config.cache_prompt is False or not rule.min_tokens:
        return [], ()
    ends = _cacheable(rule, Prefix.of(question.messages, question.tools))
    parts = tuple(part for part in ends if part not in once or any(map(reply_behind, question.messages)))
    return [ends[part] for part in parts], parts if rule.marks else ()


def add_marks(body: dict[str, Any], parts: Sequence[str]) -> None:
    """Mark the end of each of `parts` in a request of the Chat Completions, Messages or Responses format."""
    mark = {"cache_control": {"type": "ephemeral"}}
    if "tools" in parts:
        body["tools"] = [*body["tools"][:-1], body["tools"][-1] | mark]
    if "system" not in parts:
        return
    if "input" in body:
        mark = {"prompt_cache_breakpoint": {"mode": "explicit"}}
    items = body.get("input") or body["messages"]
    system = list(takewhile(lambda item: item.get("role") in ("system", "developer"), items))
    holder, field = (system[-1], "content") if system else (body, "system")
    if isinstance(holder.get(field), str):
        holder[field] = [{"type": "input_text" if "input" in body else "text", "text": holder[field]}]
    if holder.get(field):
        holder[field][-1] |= mark
