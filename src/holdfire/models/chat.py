"""Reading a Chat Completions payload, whether it has just arrived or an older tool stored it."""

import json
import math
import re
from typing import Any

from holdfire.models.faults import Fault, classify
from holdfire.reply import Call, Finish, Reply

_CUT_OFF = {"length", "max_tokens", "max_output_tokens", "model_length"}
_FILTERED = {"content_filter", "safety", "prohibited_content", "blocklist", "spii", "image_safety", "recitation"}
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")


def decode_payload(body: bytes) -> Any:
    """JSON that can be stored again: NaN becomes null, and half a surrogate pair becomes U+FFFD."""
    text = body.decode("utf-8-sig", "replace")
    payload = json.loads(text, parse_constant=lambda _: None)
    if "\\ud" in text or "\\uD" in text:
        return json.loads(_LONE_SURROGATE.sub("\ufffd", json.dumps(payload, ensure_ascii=False)))
    return payload


def fault_in(payload: Any, retry_after: str | None = None) -> Fault | None:
    """The failure that hides in a payload sent with status 200, if there is one."""
    if not isinstance(payload, dict):
        return Fault("transient", "the provider sent something other than a completion")
    choice = _first_choice(payload)
    if error := payload.get("error") or choice.get("error"):
        return classify(None, error, retry_after)
    if not choice:
        return Fault("transient", "the provider sent no choices")
    if choice.get("finish_reason") == "error":
        return Fault("transient", f"the provider ended the reply with an error ({choice.get('native_finish_reason')})")
    if not isinstance(choice.get("message"), dict) and _finish(choice) == "stop":
        return Fault("transient", "the provider sent a choice with no message")
    return None


def reply_from_chat(payload: dict[str, Any]) -> Reply:
    """The reply in a payload. Any part may be missing; partial text that came with an error stays only in `raw`."""
    usage = _mapping(payload.get("usage"))
    facts: dict[str, Any] = {
        "raw": payload,
        "served_by": _string(payload.get("provider")) or None,
        "input_tokens": _count(usage.get("prompt_tokens")),
        "output_tokens": _count(usage.get("completion_tokens")),
        "reasoning_tokens": _count(_mapping(usage.get("completion_tokens_details")).get("reasoning_tokens")),
        "cost": _cost(usage),
    }
    if fault := fault_in(payload):
        return Reply(finish=fault.finish, cause=fault.cause, **facts)
    choice = _first_choice(payload)
    message, finish = _mapping(choice.get("message")), _finish(choice)
    reason = choice.get("native_finish_reason") or choice.get("finish_reason")
    return Reply(
        text=_text(message.get("content")),
        reasoning=_text(
            message.get("reasoning") or message.get("reasoning_content") or message.get("reasoning_details")
        ),
        calls=_calls(message),
        refusal=_string(message.get("refusal")) or None,
        finish=finish,
        cause=f"the provider's filter stopped the reply ({reason})" if finish == "blocked" else None,
        **facts,
    )


def _finish(choice: dict[str, Any]) -> Finish:
    reasons = {_string(choice.get(key)).lower() for key in ("finish_reason", "native_finish_reason")}
    # Anthropic's classifiers, not the model, end a reply with the native reason `refusal`.
    if reasons & _FILTERED or "refusal" in reasons:
        return "blocked"
    return "length" if reasons & _CUT_OFF else "stop"


def _calls(message: dict[str, Any]) -> tuple[Call, ...]:
    listed = message.get("tool_calls")
    functions = [_mapping(call).get("function") for call in listed] if isinstance(listed, list) else []
    calls = []
    for function in functions or [message.get("function_call")]:
        if isinstance(function, dict):
            arguments = function.get("arguments")
            written = arguments if isinstance(arguments, str) else "" if arguments is None else json.dumps(arguments)
            calls.append(Call(_string(function.get("name")), written))
    return tuple(calls)


def _cost(usage: dict[str, Any]) -> float | None:
    """With the user's own upstream key, `cost` is only OpenRouter's fee and the upstream bill stands beside it."""
    cost = _number(usage.get("cost"))
    if usage.get("is_byok") and cost is not None:
        return cost + (_number(_mapping(usage.get("cost_details")).get("upstream_inference_cost")) or 0)
    return cost


def _text(content: Any) -> str:
    if isinstance(content, list):
        parts = (part if isinstance(part, str) else _mapping(part).get("text") for part in content)
        return "".join(_string(part) for part in parts)
    return _string(content)


def _first_choice(payload: dict[str, Any]) -> dict[str, Any]:
    choices = payload.get("choices")
    return _mapping(choices[0]) if isinstance(choices, list) and choices else {}


def _mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _string(value: Any) -> str:
    return value if isinstance(value, str) else ""


def _number(value: Any) -> float | None:
    return float(value) if isinstance(value, int | float) and 0 <= value < 2**53 and math.isfinite(value) else None


def _count(value: Any) -> int | None:
    number = _number(value)
    return None if number is None else int(number)
