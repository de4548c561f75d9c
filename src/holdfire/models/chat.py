"""Reading a Chat Completions payload, whether it has just arrived or an older tool stored it."""

import json
from collections.abc import Iterable
from typing import Any

from msgspec.structs import replace

from holdfire.models.faults import Attempt, Fault, as_object, classify, objects_in
from holdfire.package_data import bundled_toml
from holdfire.reply import TOKEN_COUNTS, Call, Reply

_LISTS = bundled_toml(__file__, "../data/finish_reasons.toml")
_KINDS = {reason: kind for kind, reasons in _LISTS.items() for reason in reasons}
_CALL_REASONS = ("tool_calls", "function_call")
_REASONING_PARTS = ("thinking", "reasoning", "reasoning_text", "redacted_thinking")
_THOUGHT_FIELDS = ("thinking", "reasoning", "text", "content", "summary")
_CALL_PARTS = ("tool_use", "tool_call", "function_call")
_READ_FIELDS = ("text", "reasoning", "calls", "refusal", "finish", "cause", "malformed_call", "answered_by")


def read_finish(*reasons: object) -> Attempt:
    """Say how a reply ended, given every finish reason that its payload has, in any provider's spelling.

    An unknown reason is an error and never a clean stop. It is not retried, since it would only come back. A call that
    the provider rejected is the model's result, and is not asked for again either.
    """
    given = list(dict.fromkeys(str(reason)[:80] for reason in reasons if reason))
    kinds = {_KINDS.get(reason.strip().lower().replace("-", "_")) for reason in given}
    quoted = ", ".join(given)
    if "blocked" in kinds:
        return Attempt(Reply(finish="blocked", cause=f"the provider's filter stopped the reply ({quoted})"))
    if "malformed_call" in kinds:
        return Attempt(Reply(cause=f"the provider rejected the model's call ({quoted})", malformed_call=True))
    if "broken" in kinds:
        return Attempt.failed(Fault("transient", f"the provider ended the reply with an error ({quoted})"))
    if "length" in kinds or None not in kinds:
        return Attempt(Reply(finish="length" if "length" in kinds else "stop"))
    return Attempt.failed(Fault("rejected", f"the reply may be incomplete: its finish reason is unknown ({quoted})"))


def read_chat(payload: dict[str, Any], retry_after: str | None = None) -> Attempt:
    """Read a payload that came with status 200. Any part may be missing. Text beside an error stays only in `raw`."""
    # Some gateways put the text in one choice and the call in the next.
    choices, usage = objects_in(payload.get("choices")), as_object(payload.get("usage"))
    attempt = _ending(payload, choices, retry_after).with_reply(
        raw=payload,
        served_by=_string(payload.get("provider")) or None,
        answered_by=_string(payload.get("model")) or None,
        cost=cost_in(usage),
        **_tokens(usage),
    )
    if attempt.fault:
        return attempt
    reply, messages = attempt.reply, [as_object(choice.get("message")) for choice in choices]
    calls = tuple(call for message in messages for call in _calls(message))
    lost = reply.finish == "stop" and not calls and any(each.get("finish_reason") in _CALL_REASONS for each in choices)
    return attempt.with_reply(
        text=_joined(map(_answer_text, messages)),
        reasoning=_joined(map(_reasoning, messages)),
        calls=calls,
        refusal=_joined(_string(each.get("refusal")) for one in messages for each in (one, *_parts(one))) or None,
        malformed_call=reply.malformed_call or lost,
    )


def reply_from_chat(payload: dict[str, Any]) -> Reply:
    return read_chat(payload).reply


def read_again(reply: Reply) -> Reply:
    """Read a stored reply's payload again, keeping its id, time and cost. A reply of another format is unchanged."""
    if not reply.raw or not objects_in(reply.raw.get("choices")):
        return reply
    fresh = reply_from_chat(reply.raw)
    return replace(reply, **{name: getattr(fresh, name) for name in _READ_FIELDS})


def _ending(payload: dict[str, Any], choices: list[dict[str, Any]], retry_after: str | None) -> Attempt:
    ending = read_finish(*(choice.get(key) for choice in choices for key in ("finish_reason", "native_finish_reason")))
    # OpenRouter reports a filter or a rejected call as an error, with the true reason beside it.
    if ending.reply.malformed_call or ending.reply.finish == "blocked":
        return ending
    if error := next(filter(None, (each.get("error") for each in (payload, *choices))), None):
        return Attempt.failed(classify(None, error, retry_after))
    if ending.reply.finish == "stop" and not any(isinstance(choice.get("message"), dict) for choice in choices):
        sent = "a choice with no message" if choices else "no choices"
        return Attempt.failed(Fault("transient", f"the provider sent {sent}"))
    return ending


def _answer_text(message: dict[str, Any]) -> str:
    return "".join(_first_text(part, "text") for part in _parts(message) if not _is_reasoning(part))


def _reasoning(message: dict[str, Any]) -> str:
    details = [*objects_in(message.get("reasoning_details")), *objects_in(message.get("thinking_blocks"))]
    stated = _first_text(message, "reasoning", "reasoning_content", "thinking")
    stated = stated or "".join(_first_text(part, *_THOUGHT_FIELDS) for part in details)
    return _joined([stated, *(_first_text(part, *_THOUGHT_FIELDS) for part in _parts(message) if _is_reasoning(part))])


def _is_reasoning(part: dict[str, Any]) -> bool:
    return part.get("type") in _REASONING_PARTS or part.get("thought") is True


def _first_text(holder: dict[str, Any], *fields: str) -> str:
    """Return the text of the first of these fields that has any, as a string or as a list of parts."""
    texts = ("".join(_string(part.get("text")) for part in _parts(holder, field)) for field in fields)
    return next(filter(None, texts), "")


def _calls(message: dict[str, Any]) -> list[Call]:
    listed = objects_in(message.get("tool_calls")) or objects_in(message.get("function_call"))
    calls = []
    for call in listed or [part for part in _parts(message) if part.get("type") in _CALL_PARTS]:
        function = as_object(call.get("function") or call.get("custom")) or call
        arguments = function.get("arguments", function.get("input"))
        if not isinstance(arguments, str | None):
            arguments = json.dumps(arguments, ensure_ascii=False)
        if function.get("name") or arguments:
            calls.append(Call(_string(function.get("name")), arguments or "", _string(call.get("id"))))
    return calls


def _tokens(usage: dict[str, Any]) -> dict[str, int | None]:
    """Return the counts as they are billed: the input includes cached tokens, and the output includes reasoning."""
    details = (as_object(usage.get(f"{side}_tokens_details")) for side in ("prompt", "completion"))
    given = (pair for each in (usage, *details) for pair in each.items())
    counts = {name: int(value) for name, value in given if _number(value) is not None}
    read = counts.get("prompt_cache_hit_tokens") or counts.get("cache_read_input_tokens") or counts.get("cached_tokens")
    written = counts.get("cache_creation_input_tokens") or counts.get("cache_write_tokens")
    prompt, output, thought = (counts.get(f"{name}_tokens") for name in ("prompt", "completion", "reasoning"))
    # Some servers leave cached tokens out of the prompt's count, and some leave reasoning out of the completion's.
    if prompt is not None and (cached := (read or 0) + (written or 0)) > prompt:
        prompt += cached
    if prompt is not None and output is not None:
        output += thought if thought and thought > output else 0
        output = max(output, (counts.get("total_tokens") or 0) - prompt)
    return dict(zip(TOKEN_COUNTS, (prompt, read, written, output, thought), strict=True))


def cost_in(usage: dict[str, Any]) -> float | None:
    """Return the dollars billed. With the user's own upstream key, `cost` is only OpenRouter's fee."""
    cost = _number(usage.get("cost"))
    if usage.get("is_byok") and cost is not None:
        return cost + (_number(as_object(usage.get("cost_details")).get("upstream_inference_cost")) or 0)
    return cost


def _parts(message: dict[str, Any], field: str = "content") -> list[dict[str, Any]]:
    content = message.get(field)
    parts = content if isinstance(content, list) else [content]
    return [{"text": part} if isinstance(part, str) else as_object(part) for part in parts]


def _joined(texts: Iterable[str]) -> str:
    return "\n".join(dict.fromkeys(filter(None, texts)))


def _string(value: Any) -> str:
    return value if isinstance(value, str) else ""


def _number(value: Any) -> float | None:
    return float(value) if isinstance(value, int | float) and 0 <= value < 2**53 else None
