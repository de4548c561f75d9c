"""Prompt caching: which start of a request is worth caching, and the marks that ask a provider to cache it.

A prefix is a request's tools and then its system prompt. A mark changes the price, and never what the model reads.
"""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from contextlib import ExitStack, asynccontextmanager
from hashlib import sha256
from itertools import takewhile
from typing import Any, NamedTuple

import msgspec
from inspect_ai.dataset import Sample
from inspect_ai.model import ChatMessage

from holdfire.models.attempt import Question
from holdfire.models.providers.rules import rules_for
from holdfire.models.variant import Variant

BYTES_PER_TOKEN = 4


class Prefix(NamedTuple):
    """What requests may have in common. Prefixes with the same tools sort next to each other."""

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
    """The prefix of every request of a sample."""
    return Prefix.of([] if isinstance(sample.input, str) else sample.input, (sample.metadata or {}).get("tool_spec"))


def cacheable_tokens(variant: Variant, prefix: Prefix) -> int:
    """The tokens that a later request with this prefix reads from the cache. It is 0 if the prefix is too short."""
    shortest = rules_for("caching", variant.provider, variant.name)[0].min_tokens
    return prefix.tokens if shortest and prefix.tokens >= shortest else 0


def used_once(samples: Iterable[Sample]) -> dict[str, tuple[str, ...]]:
    """By sample id, the parts of a prefix that are sent only once, if each sample is one turn and its follow-ups."""
    hashes = [(sample, hash(prefix := prefix_of(sample)), hash(prefix.tools)) for sample in samples]
    whole, tools = Counter(each[1] for each in hashes), Counter(each[2] for each in hashes)
    return {
        str(sample.id or number): ("system",) if tools[its_tools] > 1 else ("tools", "system")
        for number, (sample, its_whole, its_tools) in enumerate(hashes, 1)
        if whole[its_whole] == 1 and not (sample.metadata or {}).get("follow_ups")
    }


def cacheable_prefixes(question: Question, variant: Variant) -> dict[str, Prefix]:
    """The prefixes that end with the question's "tools" and with its "system" prompt, where they can be cached."""
    if question.config.cache_prompt is False or not rules_for("caching", variant.provider, variant.name)[0].min_tokens:
        return {}
    whole = Prefix.of(question.messages, question.tools)
    ends = {"tools": Prefix(whole.tools)} | ({"system": whole} if whole.system else {})
    return {part: prefix for part, prefix in ends.items() if cacheable_tokens(variant, prefix)}


def parts_to_mark(prefixes: Mapping[str, Prefix], variant: Variant, once: Sequence[str]) -> tuple[str, ...]:
    """The parts that get a mark. Those in `once` get none, since a write costs more than plain input."""
    marks = rules_for("caching", variant.provider, variant.name)[0].marks
    return tuple(part for part in marks if part in prefixes and part not in once)


@asynccontextmanager
async def first_goes_alone(prefixes: Mapping[str, Prefix], ended: dict[int, asyncio.Event]) -> AsyncIterator[None]:
    """Wait for the first request with each prefix. Requests that are sent beside it would all miss the cache."""
    with ExitStack() as on_exit:
        for key in map(hash, prefixes.values()):
            if key in ended:
                await ended[key].wait()
            else:
                on_exit.callback(ended.setdefault(key, asyncio.Event()).set)
        yield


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
