"""Putting back into a request what Inspect's types lose: tool specs, schemas and the model's own earlier turns.

An earlier turn goes back with its signed reasoning, and with its calls as history.py left them.
"""

import json
from collections.abc import Iterator
from itertools import chain, groupby, repeat

from inspect_ai.model import ChatMessage

from holdfire.models.exchange import Question, reply_behind
from holdfire.models.faults import as_object, objects_in
from holdfire.models.history import NOTHING_SAID
from holdfire.models.payloads import Format, Payload, format_of
from holdfire.reply import Call, Reply

_HISTORY: dict[Format, str] = {"chat": "messages", "responses": "input", "messages": "messages", "gemini": "contents"}
_THOUGHTS = ("reasoning_details", "reasoning_content", "thinking_blocks", "reasoning_items", "reasoning_opaque")
"""Fields that a server wants back as it sent them, even when they are empty."""
_SIGNATURES = ("extra_content", "provider_specific_fields")
"""Where Gemini's Chat Completions API, and LiteLLM, keep a thought signature."""
_UNSIGNED = "skip_thought_signature_validator"
"""Google's stand-in for the signature of a call that its model did not write."""


def restored(body: Payload, form: Format, question: Question) -> Payload:
    """Return the request that Inspect built, with the question's own tools, schema and earlier turns."""
    body = body | {_HISTORY[form]: _history(body[_HISTORY[form]], form, question)}
    if question.tools:
        body["tools"] = _tools(form, question.tools)
    if question.schema and form == "chat" and "json_schema" in body.get("response_format", {}):
        body["response_format"]["json_schema"]["schema"] = question.schema
    elif question.schema and form == "responses":
        body["text"]["format"]["schema"] = question.schema
    elif question.schema and form == "gemini":
        body["generationConfig"]["responseJsonSchema"] = question.schema
    return body


def _tools(form: Format, specs: tuple[Payload, ...]) -> list[Payload]:
    functions = [spec["function"] for spec in specs]
    if form == "chat":
        return list(specs)
    if form == "responses":  # here a tool is strict unless it says otherwise, which would change its schema
        return [{"type": "function", "strict": False, "parameters": None, **function} for function in functions]
    key = "input_schema" if form == "messages" else "parametersJsonSchema"
    declared = [
        {name: function[name] for name in ("name", "description") if function.get(name)}
        | {key: function.get("parameters") or {"type": "object"}}
        for function in functions
    ]
    return declared if form == "messages" else [{"functionDeclarations": declared}]


def _history(items: list[Payload], form: Format, question: Question) -> list[Payload]:
    """Put the model's own turns in place of Inspect's. It may merge turns in a row, so whole runs are matched."""
    turns = [list(run) for spoken, run in groupby(question.messages, lambda each: each.role == "assistant") if spoken]
    runs = [(spoken, list(run)) for spoken, run in groupby(items, _is_from_model)]
    if not turns or sum(spoken for spoken, _ in runs) != len(turns):
        return items
    originals = (_original_items(run, form) for run in turns)
    items = [item for spoken, run in runs for item in (spoken and next(originals)) or run]
    parts = [part for item in items for part in item.get("parts", [])]  # only Gemini's items have any
    given = {part["functionCall"].get("id") for part in parts if "functionCall" in part}
    for part in parts:
        # Gemini may give a call no id. Its result is then matched by name and order, and must have none either.
        if "functionResponse" in part and part["functionResponse"].get("id") not in given:
            part["functionResponse"].pop("id", None)
        if "functionCall" in part and "thought_signature" in question.demands:
            part.setdefault("thoughtSignature", _UNSIGNED)
    return items


def _is_from_model(item: Payload) -> bool:
    return item.get("role") in ("assistant", "model") or item.get("type") in ("reasoning", "function_call")


def _original_items(turns: list[ChatMessage], form: Format) -> list[Payload]:
    """The provider's own items for a run of turns. It is empty if Inspect's must do, as for turns that a user wrote."""
    replies = list(filter(None, map(reply_behind, turns)))
    if form == "chat":
        return [chat_turn(reply) for reply in replies]
    match replies:
        case [Reply(raw=dict(raw)) as reply] if format_of(raw) == form and (reply.calls or reply.text != NOTHING_SAID):
            rebuild = {"responses": _responses_turn, "messages": _messages_turn, "gemini": _gemini_turn}[form]
            return rebuild(raw, iter(reply.calls))
    return []


def chat_turn(reply: Reply) -> Payload:
    """Write a reply as an assistant's message in the Chat Completions format."""
    choices = objects_in((reply.raw or {}).get("choices"))
    came = as_object(choices[0].get("message")) if choices else {}
    calls = [
        {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
        | _only(original, *_SIGNATURES)
        for call, original in zip(reply.calls, chain(objects_in(came.get("tool_calls")), repeat({})), strict=False)
    ]
    message = {"role": "assistant", "content": reply.text or None, **_only(came, *_THOUGHTS, *_SIGNATURES)}
    if not came.get("reasoning_details"):
        message |= _only(came, "reasoning")
    return message | {"tool_calls": calls} if calls else message


def _responses_turn(raw: Payload, calls: Iterator[Call]) -> list[Payload]:
    """Return a turn's items. The provider stores nothing, so only reasoning that carries its content goes back."""
    items = []
    for item in raw["output"]:
        if item.get("type") == "function_call" and (call := next(calls, None)):
            items.append({"type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.arguments})
        elif item.get("type") == "message":
            items.append(_only(item, "type", "role", "content", "phase"))
        elif item.get("type") == "reasoning" and (item.get("encrypted_content") or item.get("content")):
            items.append(_only(item, "type", "id", "summary", "content", "encrypted_content"))
    return items


def _messages_turn(raw: Payload, calls: Iterator[Call]) -> list[Payload]:
    blocks = [
        _only(block, *block) | (_call_fields(next(calls, None), "input") if block.get("type") == "tool_use" else {})
        for block in raw["content"]
        if block.get("type") != "text" or block["text"].strip()  # Anthropic rejects an empty block of text
    ]
    return [{"role": "assistant", "content": blocks}] if blocks else []


def _gemini_turn(raw: Payload, calls: Iterator[Call]) -> list[Payload]:
    parts = [dict(part) for part in ((raw.get("candidates") or [{}])[0].get("content") or {}).get("parts") or []]
    for part in parts:
        if came := part.get("functionCall"):
            part["functionCall"] = came | _only(_call_fields(next(calls, None), "args"), *came)
    return [{"role": "model", "parts": parts}] if parts else []


def _call_fields(call: Call | None, arguments_key: str) -> Payload:
    return {"id": call.id, "name": call.name, arguments_key: json.loads(call.arguments)} if call else {}


def _only(mapping: Payload, *names: str) -> Payload:
    return {name: mapping[name] for name in names if mapping.get(name) is not None}
