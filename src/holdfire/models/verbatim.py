"""Putting back into a request what Inspect's types lose: tool specs, schemas and the model's own earlier turns.

An earlier turn goes back as the provider wrote it, so that its call ids, arguments and signed reasoning are intact.
"""

import json
from collections.abc import Callable
from itertools import groupby
from typing import Any

from inspect_ai.model import ChatMessageAssistant

from holdfire.models.attempt import EarlierTurn, Question
from holdfire.models.payloads import Format, Payload, format_of
from holdfire.reply import Reply

_HISTORY: dict[Format, str] = {"chat": "messages", "responses": "input", "messages": "messages", "gemini": "contents"}


def restored(body: Payload, form: Format, question: Question) -> Payload:
    """The request that Inspect built, with the question's own tools, schema and earlier turns."""
    body = body | {_HISTORY[form]: _history(body[_HISTORY[form]], form, question)}
    if question.tools:
        body["tools"] = _tools(form, question.tools)
    if question.schema and form == "chat" and "json_schema" in body.get("response_format", {}):
        body["response_format"]["json_schema"] = {"name": "answer", "strict": True, "schema": question.schema}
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
        _only(function, "name", "description") | {key: function.get("parameters") or {"type": "object"}}
        for function in functions
    ]
    return declared if form == "messages" else [{"functionDeclarations": declared}]


def _history(items: list[Payload], form: Format, question: Question) -> list[Payload]:
    turns = [message for message in question.messages if isinstance(message, ChatMessageAssistant)]
    runs = [(spoken, list(run)) for spoken, run in groupby(items, _is_from_model)]
    if not turns or sum(spoken for spoken, _ in runs) != len(turns):
        return items
    originals = (_original_items(turn, form) for turn in turns)
    items = [item for spoken, run in runs for item in (spoken and next(originals)) or run]
    if form == "gemini":
        _drop_invented_ids([part for item in items for part in item.get("parts", [])])
    return items


def _is_from_model(item: Payload) -> bool:
    return item.get("role") in ("assistant", "model") or item.get("type") in ("reasoning", "function_call")


def _original_items(turn: ChatMessageAssistant, form: Format) -> list[Payload]:
    """Empty if the turn has no payload in this format."""
    if form == "chat":
        return [chat_turn(turn)] if isinstance(turn, EarlierTurn) else []
    raw = turn.reply.raw if isinstance(turn, EarlierTurn) and turn.reply else None
    return _TURNS[form](raw) if raw and format_of(raw) == form else []


def chat_turn(turn: ChatMessageAssistant) -> Payload:
    """An assistant's message in the Chat Completions format."""
    reply = (turn.reply if isinstance(turn, EarlierTurn) else None) or Reply()
    came: Payload = {}
    match reply.raw:
        case {"choices": [{"message": dict(came)}, *_]}:
            pass
    listed = [call for call in came.get("tool_calls") or [] if isinstance(call, dict)]
    calls = [
        {
            "id": call.id,
            "type": "function",
            "function": {
                "name": call.function,
                "arguments": reply.calls[index].arguments if reply.calls else json.dumps(call.arguments),
            },
            # Gemini's own Chat Completions API keeps a call's thought signature here.
            **_only(listed[index] if index < len(listed) else {}, "extra_content"),
        }
        for index, call in enumerate(turn.tool_calls or [])
    ]
    thoughts = _only(came, "reasoning_details") or _only(came, "reasoning", "reasoning_content")
    message = {"role": "assistant", "content": turn.text or (None if calls else ""), **thoughts}
    return message | {"tool_calls": calls} if calls else message


def _responses_turn(raw: Payload) -> list[Payload]:
    """The provider stores nothing, so only reasoning that carries its own content keeps its id."""
    kept = {
        "reasoning": ("id", "summary", "content", "encrypted_content"),
        "message": ("role", "content", "phase"),
        "function_call": ("call_id", "name", "arguments"),
    }
    return [
        {name: item[name] for name in ("type", *kept[item["type"]]) if item.get(name) is not None}
        for item in raw["output"]
        if item.get("type") in kept and (item["type"] != "reasoning" or _only(item, "encrypted_content", "content"))
    ]


def _messages_turn(raw: Payload) -> list[Payload]:
    blocks = [
        {name: value for name, value in block.items() if value is not None}
        for block in raw["content"]
        if block.get("type") != "text" or block["text"].strip()  # Anthropic rejects an empty block of text
    ]
    return [{"role": "assistant", "content": blocks}] if blocks else []


def _gemini_turn(raw: Payload) -> list[Payload]:
    parts = ((raw.get("candidates") or [{}])[0].get("content") or {}).get("parts")
    return [{"role": "model", "parts": parts}] if parts else []


_TURNS: dict[Format, Callable[[Payload], list[Payload]]] = {
    "responses": _responses_turn,
    "messages": _messages_turn,
    "gemini": _gemini_turn,
}


def _drop_invented_ids(parts: list[Payload]) -> None:
    """Gemini may give a call no id. Its result is then matched by name and order, and must have none either."""
    given = {part["functionCall"].get("id") for part in parts if "functionCall" in part}
    for part in parts:
        if "functionResponse" in part and part["functionResponse"].get("id") not in given:
            part["functionResponse"].pop("id", None)


def _only(mapping: Payload, *names: str) -> dict[str, Any]:
    return {name: mapping[name] for name in names if mapping.get(name)}
