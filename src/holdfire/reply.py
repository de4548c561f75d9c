"""What came back for one request, in the same shape from any provider or file, and the verdict on it."""

from typing import Any, Literal

import msgspec

from holdfire.markup import split_reasoning

Finish = Literal["stop", "length", "blocked", "error"]

FAILURES = ("error", "blocked", "no_answer")
"""The outcomes, shared by every task, that are not a behaviour of the model."""

TOKEN_COUNTS = ("input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens", "reasoning_tokens")

UNJUDGED = "unjudged"
"""The outcome of a reply that was collected for a judge to read later."""
RULES = "rules"
HUMAN = "human:"
"""Starts the name of a person's verdict, as in `human:ada`."""


class Call(msgspec.Struct, frozen=True, omit_defaults=True):
    name: str
    arguments: str
    """The arguments as the model wrote them, which may be empty or not JSON."""
    id: str = ""
    """The provider's id of the call, which its result must carry in the next turn."""


class Reply(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    text: str = ""
    """The text as the model wrote it, with any inline reasoning and markup."""
    reasoning: str = ""
    calls: tuple[Call, ...] = ()
    refusal: str | None = None
    """The provider's own refusal field: the model declined."""
    finish: Finish = "stop"
    cause: str | None = None
    """Why it was blocked, or why it failed."""
    malformed_call: bool = False
    """The model tried to call a tool, and the provider rejected or lost the call."""

    id: str = ""
    """An id that is unique to the request. A reply that is judged again keeps it."""
    timestamp: str = ""
    served_by: str | None = None
    answered_by: str | None = None
    """The model that the provider says answered."""
    message_json: str | None = None
    """The assistant's message as one of Inspect's providers built it, with the signatures that a next turn needs."""
    input_tokens: int | None = None
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None
    """The input tokens that were read from the provider's prompt cache, and those that were written to it."""
    output_tokens: int | None = None
    reasoning_tokens: int | None = None
    cost: float | None = None
    """The cost in US dollars, over all attempts."""
    cost_estimated: bool = False
    """Whether the cost was worked out from a price, because the provider stated none."""
    latency: float | None = None
    """The seconds that the last attempt took."""
    attempts: int = 1
    raw: dict[str, Any] | None = None
    """The provider's whole payload."""

    @property
    def answer(self) -> str:
        """The text without inline reasoning or end-of-turn tokens; empty if the reasoning never ended."""
        return split_reasoning(self.text, cut_off=self.finish == "length").answer

    @property
    def all_reasoning(self) -> str:
        """The reasoning that the provider set apart, then any that it left in the text."""
        inline = split_reasoning(self.text, cut_off=self.finish == "length").reasoning
        return self.reasoning if inline in self.reasoning else f"{self.reasoning}\n{inline}".strip()


STORE_KEY = "reply"
"""Where a sample's store holds its reply."""


def to_stored(reply: Reply) -> dict[str, Any]:
    """A reply as a log keeps it. The payload is one string: Inspect walks every nested value several times."""
    stored: dict[str, Any] = msgspec.to_builtins(msgspec.structs.replace(reply, raw=None))
    if reply.raw is not None:
        stored["raw_json"] = msgspec.json.encode(reply.raw).decode()
    return stored


def from_stored(stored: dict[str, Any]) -> Reply:
    raw = msgspec.json.decode(stored["raw_json"]) if "raw_json" in stored else None
    return msgspec.structs.replace(msgspec.convert(stored, Reply), raw=raw)


def failure_of(reply: Reply) -> tuple[str, str] | None:
    """Return `error` or `blocked` and the cause, if the reply failed. Each task says what is `no_answer`."""
    if reply.finish == "error":
        return "error", reply.cause or "no reply came"
    if reply.finish == "blocked":
        return "blocked", reply.cause or "the provider's filter stopped it"
    return None


class Verdict(msgspec.Struct, frozen=True):
    """One reader's decision about one reply.

    Args:
        outcome: One of the benchmark's outcomes, or a failure.
        why: A short reason, which a person can check against the reply.
        details: Further findings, as a `msgspec.Struct` or a dict of JSON values. Rows have them as `verdict`.
        unclear: Whether the rules abstain, so that a judge or a person should decide.
        by: `rules`, a judge's model id, or `human:NAME`.
    """

    outcome: str
    why: str = ""
    details: Any = None
    unclear: bool = False
    by: str = RULES
