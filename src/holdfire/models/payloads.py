"""Reading a provider's answer in any of the four wire formats.

The Responses, Messages and Gemini formats are put into the shape of Chat Completions, so that one reader decides what
every finish means.
"""

import json
import re
from collections.abc import AsyncIterable, Iterable, Mapping, Sequence
from typing import Any, Literal

from holdfire.files.documents import with_whole_characters
from holdfire.files.scrub import without_keys, without_values
from holdfire.grouping import total
from holdfire.limits import MAX_NESTING, MAX_REPLY_BYTES
from holdfire.models.chat import read_chat
from holdfire.models.faults import HINTS, Attempt, Fault, classify, error_in

Format = Literal["chat", "responses", "messages", "gemini"]
Payload = dict[str, Any]

_KEY_HEADERS = ("authorization", "api-key", "x-api-key", "x-goog-api-key")
_MALFORMED = "MALFORMED_FUNCTION_CALL"
_UNPARSED_CALL = re.compile(r"error parsing tool call: raw='(.*)', err=", re.S)
"""Ollama's error for a call that the model wrote badly."""


def keys_in(headers: Mapping[str, str]) -> list[str]:
    return [value.removeprefix("Bearer ") for name, value in headers.items() if name.lower() in _KEY_HEADERS]


async def receive(status: int, chunks: AsyncIterable[bytes], retry_after: str | None, keys: Sequence[str]) -> Attempt:
    """Read a response's body as it arrives, unless it is too large."""
    body = bytearray()
    async for chunk in chunks:
        body += chunk
        if len(body) > MAX_REPLY_BYTES:
            return Attempt.failed(Fault("rejected", f"the reply is over {MAX_REPLY_BYTES >> 20} MB"))
    attempt = read_response(status, decode_body(body, keys), retry_after)
    return read_response(status, decode_body(body, keys, is_error=True), retry_after) if attempt.fault else attempt


def decode_body(body: bytes | bytearray, keys: Sequence[str], *, is_error: bool = False) -> Any:
    """Return a response's JSON, or else the start of its text, without any of `keys` that it echoes.

    So that the JSON can be stored again, NaN becomes null, and half a surrogate pair becomes U+FFFD.
    """
    text = without_values(body.decode("utf-8-sig", "replace"), keys, is_error=is_error)
    try:
        payload = json.loads(text, parse_constant=lambda _: None)
        return with_whole_characters(payload) if "\\ud" in text or "\\uD" in text else payload
    except (ValueError, RecursionError):
        return text.strip()[:2000]


def read_response(status: int, payload: Any, retry_after: str | None = None) -> Attempt:
    if status != 200:
        return read_error(status, payload[:300] if isinstance(payload, str) else payload, retry_after)
    if isinstance(payload, dict) and not _deeper_than(payload, MAX_NESTING):
        return read_payload(payload, retry_after)
    text = without_keys(payload) if isinstance(payload, str) else "JSON of another shape"
    cause = f"the provider's reply is not a completion: {text[:100]!r}"
    if re.search(r'^data: ?\{.*"delta"', text, re.M):  # Every retry would be billed, and be as unreadable.
        return Attempt.failed(Fault("bad_model", cause, hint=HINTS["streams"]))
    return Attempt.failed(Fault("transient", cause))


def read_error(status: int | None, payload: Any, retry_after: str | None = None) -> Attempt:
    """Return a fault, unless the error reports the model's own malformed call. Asking again would hide that attempt."""
    error = error_in(payload)
    if unparsed := _UNPARSED_CALL.match(str(error.get("message"))):
        written = unparsed[1]
    elif error.get("code") == "tool_use_failed":
        written = str(error.get("failed_generation") or "")
    else:
        return Attempt.failed(classify(status, payload, retry_after))
    return read_chat(as_chat(_MALFORMED, written)).with_reply(raw={"error": error})


def read_payload(payload: Payload, retry_after: str | None = None) -> Attempt:
    converters = {"responses": _from_responses, "messages": _from_messages, "gemini": _from_gemini}
    convert = converters.get(format_of(payload) or "")
    if convert is None:
        return read_chat(payload, retry_after)
    try:
        chat = convert(payload)
    except (AttributeError, KeyError, TypeError) as error:
        return Attempt.failed(Fault("transient", f"the provider's reply is not a completion: {error!r}"))
    return read_chat(chat, retry_after).with_reply(raw=payload)


def format_of(payload: Payload) -> Format | None:
    if "choices" in payload:
        return "chat"
    if isinstance(payload.get("output"), list):
        return "responses"
    if payload.get("type") == "message":
        return "messages"
    return "gemini" if "candidates" in payload or "promptFeedback" in payload else None


def _from_responses(payload: Payload) -> Payload:
    items, usage = payload["output"], payload.get("usage") or {}
    parts = [part for item in items for key in ("summary", "content") for part in item.get(key) or []]
    reason = (payload.get("incomplete_details") or {}).get("reason") or payload.get("status") or "completed"
    chat = as_chat(
        reason,
        "".join(part["text"] for part in parts if part["type"] == "output_text"),
        [part["text"] for part in parts if part["type"] in ("summary_text", "reasoning_text")],
        [(item.get("call_id"), item["name"], item.get("arguments")) for item in _of_type(items, "function_call")],
        "".join(part["refusal"] for part in _of_type(parts, "refusal")),
    )
    details = (usage.get("input_tokens_details") or {}) | (usage.get("output_tokens_details") or {})
    tokens = details | {"prompt_tokens": usage.get("input_tokens"), "completion_tokens": usage.get("output_tokens")}
    return chat | {"model": payload.get("model"), "usage": tokens, "error": payload.get("error")}


def _from_messages(payload: Payload) -> Payload:
    blocks, usage = payload["content"], payload.get("usage") or {}
    chat = as_chat(
        payload.get("stop_reason") or "error",  # a stream that ended early has none
        "".join(block["text"] for block in _of_type(blocks, "text")),
        [block["thinking"] for block in _of_type(blocks, "thinking")],
        [(block["id"], block["name"], block.get("input")) for block in _of_type(blocks, "tool_use")],
    )
    tokens = usage | {
        "prompt_tokens": total(usage.get(f"{kind}input_tokens") for kind in ("", "cache_read_", "cache_creation_")),
        "completion_tokens": usage.get("output_tokens"),
        "reasoning_tokens": (usage.get("output_tokens_details") or {}).get("thinking_tokens"),
    }
    return chat | {"model": payload.get("model"), "usage": tokens}


def _from_gemini(payload: Payload) -> Payload:
    candidate, usage = (payload.get("candidates") or [{}])[0], payload.get("usageMetadata") or {}
    parts = (candidate.get("content") or {}).get("parts") or []
    reason = candidate.get("finishReason") or ("STOP" if parts else "error")
    text = "".join(part.get("text") or "" for part in parts if not part.get("thought"))
    written = (candidate.get("finishMessage") or "").removeprefix("Malformed function call:").strip()
    if reason == _MALFORMED and not written.startswith("Failed to parse"):
        text = f"{text}\n{written}".strip()
    calls = [part["functionCall"] for part in parts if part.get("functionCall")]
    chat = as_chat(
        "MAX_TOKENS" if reason == "CONTINUATION" else reason,
        text,
        [part.get("text") or "" for part in parts if part.get("thought")],
        [(call.get("id"), call["name"], call.get("args") or {}) for call in calls],
    )
    if blocked := (payload.get("promptFeedback") or {}).get("blockReason"):
        chat["error"] = {"code": "content_filter", "message": f"the provider's filter blocked the prompt ({blocked})"}
    thoughts = usage.get("thoughtsTokenCount")
    tokens = {
        "prompt_tokens": usage.get("promptTokenCount"),
        "cached_tokens": usage.get("cachedContentTokenCount"),
        "completion_tokens": (usage.get("candidatesTokenCount") or 0) + (thoughts or 0) if usage else None,
        "reasoning_tokens": thoughts,
    }
    return chat | {"model": payload.get("modelVersion"), "usage": tokens}


def as_chat(
    reason: str, text: str, thoughts: Iterable[str] = (), calls: Iterable[tuple[Any, Any, Any]] = (), refusal: str = ""
) -> Payload:
    """Build a Chat Completions payload. Each call is its id, its name and its arguments."""
    tool_calls = [{"id": id, "function": {"name": name, "arguments": arguments}} for id, name, arguments in calls]
    message = {"content": text, "reasoning": "\n".join(thoughts), "tool_calls": tool_calls, "refusal": refusal}
    return {"choices": [{"message": message, "finish_reason": reason}]}


def _of_type(items: list[Payload], kind: str) -> list[Payload]:
    return [item for item in items if item.get("type") == kind]


def _deeper_than(value: Any, levels: int) -> bool:
    children = value.values() if isinstance(value, dict) else value
    return levels == 0 or any(_deeper_than(child, levels - 1) for child in children if isinstance(child, dict | list))
