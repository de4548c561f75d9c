"""How a question, and the attempt that answers it, pass through Inspect's model interface."""

import json
import uuid
from contextlib import AsyncExitStack, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from inspect_ai.model import (
    ChatCompletionChoice,
    ChatMessage,
    ChatMessageAssistant,
    ContentReasoning,
    ContentText,
    GenerateConfig,
    ModelOutput,
    ModelUsage,
    StopReason,
)
from inspect_ai.tool import ToolCall
from pydantic import PrivateAttr

from holdfire.models.faults import Attempt
from holdfire.reply import Call, Reply, to_stored

CACHED_REPLY = "holdfire_reply"
"""Where the metadata of an output in Inspect's cache holds the whole reply."""

_STOP_REASONS: dict[str, StopReason] = {"stop": "stop", "length": "max_tokens", "blocked": "content_filter"}


@dataclass(frozen=True)
class Question:
    messages: list[ChatMessage]
    config: GenerateConfig
    tools: tuple[dict[str, Any], ...] = ()
    schema: dict[str, Any] | None = None
    cache_marks: tuple[str, ...] = ()
    """The parts of the prefix that the provider is asked to cache."""
    demands: frozenset[str] = frozenset()
    """The changes of form that this server's earlier errors have asked for. data/errors.toml lists them."""


@dataclass
class Exchange:
    """Carries a question to a provider and the attempt back, whole.

    Inspect's types would drop parts of both, and raising through Inspect renders a traceback for every 429.
    """

    question: Question
    caching: bool = False
    attempt: Attempt | None = None
    """It is None while an SDK assembles a stream or polls a background response."""
    sent: dict[str, Any] | None = None
    keys: list[str] = field(default_factory=list)
    """The body that left an SDK, and the API keys in its headers."""
    cleanup: AsyncExitStack = field(default_factory=AsyncExitStack)


exchange: ContextVar[Exchange | None] = ContextVar("holdfire_exchange", default=None)


class EarlierTurn(ChatMessageAssistant):
    """A reply as a message. It keeps the reply, for a next turn to send back as it came, but does not log it again."""

    _reply: Reply | None = PrivateAttr(default=None)


def reply_behind(message: ChatMessage) -> Reply | None:
    """The reply that a message was made from. A message that a user wrote has none."""
    return message._reply if isinstance(message, EarlierTurn) else None


def deliver(model: str, attempt: Attempt) -> ModelOutput:
    """Hand the attempt to the waiting Exchange, and return the output that Inspect expects of a provider."""
    waiting = exchange.get()
    if waiting:
        waiting.attempt = attempt
    if attempt.reply.finish == "error" and (waiting is None or waiting.caching):
        raise RuntimeError(attempt.reply.cause)  # Inspect would cache whatever is returned
    output = output_of(model, attempt.reply)
    if waiting and waiting.caching:
        # The id goes into the cache too, so that a reply that is used again is still counted once.
        waiting.attempt = attempt.with_reply(id=uuid.uuid4().hex, timestamp=datetime.now(UTC).isoformat())
        output.choices[0].message = ChatMessageAssistant(**dict(output.message))
        output.metadata = {CACHED_REPLY: json.dumps(to_stored(waiting.attempt.reply))}
    return output


def as_message(reply: Reply, model: str | None = None) -> EarlierTurn:
    """Make a message of a reply, for the question of a next turn. A call that came without an id gets one."""
    text = reply.text or reply.refusal or ""
    content: Any = [ContentReasoning(reasoning=reply.reasoning), ContentText(text=text)] if reply.reasoning else text
    calls = [ToolCall(call.id or f"call_{at}", call.name, arguments_of(call)) for at, call in enumerate(reply.calls)]
    message = EarlierTurn(content=content, tool_calls=calls or None, model=model, source="generate")
    message._reply = reply
    return message


def output_of(model: str, reply: Reply) -> ModelOutput:
    """Return a reply as the output that `inspect view` shows."""
    stop_reason = "tool_calls" if reply.calls else _STOP_REASONS.get(reply.finish, "unknown")
    usage = None
    if reply.input_tokens is not None and reply.output_tokens is not None:
        usage = ModelUsage(
            input_tokens=reply.input_tokens - (reply.cache_read_tokens or 0) - (reply.cache_write_tokens or 0),
            input_tokens_cache_read=reply.cache_read_tokens,
            input_tokens_cache_write=reply.cache_write_tokens,
            output_tokens=reply.output_tokens,
            total_tokens=reply.input_tokens + reply.output_tokens,
            reasoning_tokens=reply.reasoning_tokens,
            total_cost=reply.cost,
        )
    choice = ChatCompletionChoice(message=as_message(reply, model), stop_reason=stop_reason)
    return ModelOutput(model=model, choices=[choice], usage=usage, error=reply.cause)


def arguments_of(call: Call) -> dict[str, Any]:
    """Parse a call's arguments. Anything but an object is kept under the key `as_written`."""
    with suppress(ValueError):
        # Deep nesting or an escaped half of a surrogate pair would make the sample impossible to log.
        if call.arguments.count("{") + call.arguments.count("[") < 32 and "\\ud" not in call.arguments.lower():
            parsed = json.loads(call.arguments.strip() or "{}", parse_constant=str)
            if isinstance(parsed, dict):
                return parsed
    return {"as_written": call.arguments}
