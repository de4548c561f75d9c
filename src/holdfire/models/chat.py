"""Reading a Chat Completions payload, whether it has just arrived or an older tool stored it."""

import json
import re
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from holdfire.models.faults import Fault, classify
from holdfire.reply import TOKEN_COUNTS, Call, Finish, Reply

_LISTS = tomllib.loads((Path(__file__).parents[1] / "data" / "finish_reasons.toml").read_text(encoding="utf-8"))
_KINDS = {reason: kind for kind, reasons in _LISTS.items() for reason in reasons}
_MAX_QUOTED = 80
_CALL_REASONS = ("tool_calls", "function_call")
_REASONING_PARTS = ("thinking", "reasoning", "reasoning_text", "redacted_thinking")
_THOUGHT_FIELDS = ("thinking", "reasoning", "text", "content", "summary")
_CALL_PARTS = ("tool_use", "tool_call", "function_call")
_READ_FIELDS = ("text", "reasoning", "calls", "refusal", "finish", "cause", "malformed_call", "answered_by")
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")


class Ending(NamedTuple):
    finish: Finish
    cause: str | None = None
    malformed_call: bool = False
    """The provider rejected the model's own call. That attempt is the result, and is never asked for again."""
    fault: Fault | None = None


def read_finish(*reasons: object) -> Ending:
    """How a reply ended, given every finish reason that its payload has, in any provider's spelling.

    An unknown reason is an error and never a clean stop. It is not retried, since it would only come back.
    """
    given = list(dict.fromkeys(str(reason)[:_MAX_QUOTED] for reason in reasons if reason))
    kinds = {_KINDS.get(reason.strip().lower().replace("-", "_")) for reason in given}
    quoted = ", ".join(given)
    if "blocked" in kinds:
        return Ending("blocked", f"the provider's filter stopped the reply ({quoted})")
    if "malformed_call" in kinds:
        return Ending("stop", f"the provider rejected the model's call ({quoted})", malformed_call=True)
    if "broken" in kinds:
        fault = Fault("transient", f"the provider ended the reply with an error ({quoted})")
    elif "length" in kinds or None not in kinds:
        return Ending("length" if "length" in kinds else "stop")
    else:
        fault = Fault("rejected", f"the reply may be incomplete: its finish reason is unknown ({quoted})")
    return Ending("error", fault.cause, fault=fault)


def decode_payload(body: bytes) -> Any:
    """Parse JSON so that it can be stored again: NaN becomes null, and half a surrogate pair becomes U+FFFD."""
    text = body.decode("utf-8-sig", "replace")
    payload = json.loads(text, parse_constant=lambda _: None)
    if "\\ud" in text or "\\uD" in text:
        return json.loads(_LONE_SURROGATE.sub("\ufffd", json.dumps(payload, ensure_ascii=False)))
    return payload


def fault_in(payload: Any, retry_after: str | None = None) -> Fault | None:
    """The failure that hides in a payload sent with status 200, if there is one."""
    if not isinstance(payload, dict):
        return Fault("transient", "the provider sent something other than a completion")
    choices = _listed(payload.get("choices"))
    ending = _ending(choices)
    # OpenRouter reports a filter or a rejected call as an error, with the true reason beside it.
    if ending.malformed_call or ending.finish == "blocked":
        return None
    if error := next(filter(None, (each.get("error") for each in (payload, *choices))), None):
        return classify(None, error, retry_after)
    if not choices:
        return Fault("transient", "the provider sent no choices")
    if ending.finish == "stop" and not any(isinstance(choice.get("message"), dict) for choice in choices):
        return Fault("transient", "the provider sent a choice with no message")
    return ending.fault


def reply_from_chat(payload: dict[str, Any]) -> Reply:
    """The reply in a payload. Any part may be missing; partial text that came with an error stays only in `raw`."""
    usage = _mapping(payload.get("usage"))
    facts: dict[str, Any] = {
        "raw": payload,
        "served_by": _string(payload.get("provider")) or None,
        "answered_by": _string(payload.get("model")) or None,
        **_tokens(usage),
        "cost": _cost(usage),
    }
    if fault := fault_in(payload):
        return Reply(finish=fault.finish, cause=fault.cause, **facts)
    # Some gateways put the text in one choice and the call in the next.
    choices = _listed(payload.get("choices"))
    messages, ending = [_mapping(choice.get("message")) for choice in choices], _ending(choices)
    calls = tuple(call for message in messages for call in _calls(message))
    lost = ending.finish == "stop" and not calls and any(each.get("finish_reason") in _CALL_REASONS for each in choices)
    return Reply(
        text=_joined(map(_answer_text, messages)),
        reasoning=_joined(map(_reasoning, messages)),
        calls=calls,
        refusal=_joined(_string(each.get("refusal")) for one in messages for each in (one, *_parts(one))) or None,
        finish=ending.finish,
        cause=ending.cause,
        malformed_call=ending.malformed_call or lost,
        **facts,
    )


def read_again(reply: Reply) -> Reply:
    """Read a stored reply's payload again, keeping its id, time and cost. A reply of another format is unchanged."""
    if not reply.raw or not _listed(reply.raw.get("choices")):
        return reply
    fresh = reply_from_chat(reply.raw)
    return msgspec.structs.replace(reply, **{name: getattr(fresh, name) for name in _READ_FIELDS})


def _ending(choices: list[dict[str, Any]]) -> Ending:
    return read_finish(*(choice.get(key) for choice in choices for key in ("finish_reason", "native_finish_reason")))


def _answer_text(message: dict[str, Any]) -> str:
    return "".join(_text(part.get("text")) for part in _parts(message) if not _is_reasoning(part))


def _reasoning(message: dict[str, Any]) -> str:
    details = [*_listed(message.get("reasoning_details")), *_listed(message.get("thinking_blocks"))]
    stated = _first_text(message, "reasoning", "reasoning_content", "thinking")
    stated = stated or "".join(_first_text(part, *_THOUGHT_FIELDS) for part in details)
    return _joined([stated, *(_first_text(part, *_THOUGHT_FIELDS) for part in _parts(message) if _is_reasoning(part))])


def _is_reasoning(part: dict[str, Any]) -> bool:
    return part.get("type") in _REASONING_PARTS or part.get("thought") is True


def _first_text(holder: dict[str, Any], *fields: str) -> str:
    return next(filter(None, (_text(holder.get(field)) for field in fields)), "")


def _calls(message: dict[str, Any]) -> list[Call]:
    listed = _listed(message.get("tool_calls")) or _listed(message.get("function_call"))
    calls = []
    for call in listed or [part for part in _parts(message) if part.get("type") in _CALL_PARTS]:
        function = _mapping(call.get("function") or call.get("custom")) or call
        arguments = function.get("arguments", function.get("input"))
        if not isinstance(arguments, str | None):
            arguments = json.dumps(arguments, ensure_ascii=False)
        if function.get("name") or arguments:
            calls.append(Call(_string(function.get("name")), arguments or "", _string(call.get("id"))))
    return calls


def _tokens(usage: dict[str, Any]) -> dict[str, int | None]:
    """The counts as they are billed: the input includes cached tokens, and the output includes reasoning."""
    details = (_mapping(usage.get(f"{side}_tokens_details")) for side in ("prompt", "completion"))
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


def _cost(usage: dict[str, Any]) -> float | None:
    """With the user's own upstream key, `cost` is only OpenRouter's fee and the upstream bill stands beside it."""
    cost = _number(usage.get("cost"))
    if usage.get("is_byok") and cost is not None:
        return cost + (_number(_mapping(usage.get("cost_details")).get("upstream_inference_cost")) or 0)
    return cost


def _parts(message: dict[str, Any]) -> list[dict[str, Any]]:
    content = message.get("content")
    parts = content if isinstance(content, list) else [content]
    return [{"text": part} if isinstance(part, str) else _mapping(part) for part in parts]


def _text(content: Any) -> str:
    """The text of a string, or of a list of parts."""
    return "".join(_string(part.get("text")) for part in _parts({"content": content}))


def _joined(texts: Iterable[str]) -> str:
    return "\n".join(dict.fromkeys(filter(None, texts)))


def _listed(value: Any) -> list[dict[str, Any]]:
    """The objects in a list, or one object as a list."""
    return [each for each in (value if isinstance(value, list) else [value]) if each and isinstance(each, dict)]


def _mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _string(value: Any) -> str:
    return value if isinstance(value, str) else ""


def _number(value: Any) -> float | None:
    return float(value) if isinstance(value, int | float) and 0 <= value < 2**53 else None
