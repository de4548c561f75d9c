"""Making the earlier turns of a conversation valid to send again.

Servers accept less than models write, and the models that write the oddest calls are the ones whose next turn matters
most. Only the request is mended: the stored reply, and so the row, keeps what the model wrote.
"""

import json
import re
from dataclasses import replace
from itertools import count, takewhile

import msgspec
from inspect_ai.model import ChatMessage, ChatMessageAssistant, ChatMessageSystem, ChatMessageTool

from holdfire.models.exchange import Question, arguments_of, as_message, reply_behind
from holdfire.reply import Call, Reply

NOTHING_SAID = "..."
"""Stands where a server demands an assistant's text and there is none. Words such as "OK" would sway the next reply."""
NO_RESULT = "No result."

_MISTRAL = re.compile(r"mi[sx]tral|(code|dev|lean|magi|math|mini)stral|[pv][io]xtral", re.I)
_MISTRAL_ID = r"[a-zA-Z0-9]{9}"
_CALL_IDS = {"claude": r"[a-zA-Z0-9_-]+", "gpt-": r".{1,40}", "": r".+"}
"""The form that a call's id must have, by the first of these words that the model's name holds."""


def valid_history(question: Question, model: str) -> Question:
    """Put the question's earlier turns, whether a model or a user wrote them, in a form that servers accept.

    Each call gets an id of its own, a legal name, a JSON object for arguments, and one result. No assistant's message
    is empty. For Mistral's models, one also stands between a tool's result and the user's next message.
    """
    demands = question.demands
    strict = "mistral_history" in demands or bool(_MISTRAL.search(model))
    id_form = _MISTRAL_ID if strict else next(form for word, form in _CALL_IDS.items() if word in model.lower())
    offered = {spec["function"]["name"] for spec in question.tools}
    used: set[str] = set()
    messages: list[ChatMessage] = []
    left = list(question.messages)
    while left:
        message = left.pop(0)
        if strict and message.role == "user" and messages and messages[-1].role == "tool":
            messages.append(as_message(Reply(text=NOTHING_SAID)))
        if not isinstance(message, ChatMessageAssistant):
            messages.append(message)
            continue
        reply = _reply_in(message)
        calls = tuple(
            _valid_call(call, offered, _unused_id(given.id, id_form, used))
            for call, given in zip(reply.calls, message.tool_calls or [], strict=True)
        )
        text, results = message.text, _take_results(message, left)
        for group in [(call,) for call in calls] if calls and "one_call_a_turn" in demands else [calls]:
            messages.append(as_message(_as_demanded(msgspec.structs.replace(reply, text=text, calls=group), demands)))
            messages += [results.pop(0).model_copy(update={"tool_call_id": c.id, "function": c.name}) for c in group]
            text = ""
    return replace(question, messages=messages)


def _as_demanded(reply: Reply, demands: frozenset[str]) -> Reply:
    """Give a turn the text and the reasoning fields that its server insists on, and none that it rejects."""
    text, reasoning, raw = reply.text, reply.reasoning, reply.raw
    if not text.strip():
        text = "" if reply.calls and "calls_with_text" not in demands else NOTHING_SAID
    if reply.calls and "calls_without_text" in demands:
        text = ""
    if "no_reasoning" in demands:
        reasoning, raw = "", None
    elif "reasoning_content" in demands:
        raw = {"choices": [{"message": {"reasoning_content": reasoning or " "}}]}  # Kimi rejects an empty one
    return msgspec.structs.replace(reply, text=text, reasoning=reasoning, raw=raw, refusal=None)


def add_to_system_prompt(question: Question, text: str) -> Question:
    """Add the text to the end of the last system message, since many chat templates take only one."""
    system = list(takewhile(lambda message: message.role == "system", question.messages))
    whole = ChatMessageSystem(content="\n\n".join(filter(None, [system[-1].text if system else "", text])))
    return replace(question, messages=[*system[:-1], whole, *question.messages[len(system) :]])


def _reply_in(message: ChatMessageAssistant) -> Reply:
    """The reply that a message came from, or one made up for a message that a user wrote or whose calls they edited."""
    calls = message.tool_calls or []
    if (reply := reply_behind(message)) and len(reply.calls) == len(calls):
        return reply
    return Reply(calls=tuple(Call(call.function, json.dumps(call.arguments, ensure_ascii=False)) for call in calls))


def _take_results(message: ChatMessageAssistant, left: list[ChatMessage]) -> list[ChatMessage]:
    """Remove one result for each call from the front of `left`. They are matched by id, and otherwise by order."""
    results = list(takewhile(lambda each: each.role == "tool", left))
    del left[: len(results)]

    def take(call_id: str) -> ChatMessage | None:
        ids = [getattr(result, "tool_call_id", None) for result in results]
        return results.pop(ids.index(call_id)) if call_id in ids else None

    by_id = [take(call.id) for call in message.tool_calls or []]
    taken = [result or (results.pop(0) if results else ChatMessageTool(content=NO_RESULT)) for result in by_id]
    left[:0] = results  # A result of no call is the author's mistake, which the server will name.
    return taken


def _valid_call(call: Call, offered: set[str], call_id: str) -> Call:
    name = call.name if call.name in offered else re.sub(r"[^a-zA-Z0-9_-]", "_", call.name)[:64] or "unnamed"
    try:
        msgspec.json.decode(call.arguments, type=dict)
    except (msgspec.DecodeError, ValueError, RecursionError):
        return Call(name, json.dumps(arguments_of(call)), call_id)
    return Call(name, call.arguments, call_id)


def _unused_id(given: str, form: str, used: set[str]) -> str:
    """Keep a call's id if it is valid. A new one depends only on earlier turns, so every later request repeats it."""
    if given in used or not re.fullmatch(form, given):
        given = next(made for number in count(len(used)) if (made := f"call{number:05}") not in used)
    used.add(given)
    return given
