"""One row as the conversation viewer (templates/viewer.js) shows it, in a report, a comparison or a review."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any, Literal

import msgspec
from msgspec.structs import replace

from holdfire.bundled import part_of
from holdfire.files.scrub import scrub
from holdfire.measure import NOT_A_BEHAVIOUR
from holdfire.reply import HUMAN, RULES
from holdfire.reports.tables import encode_json
from holdfire.results.generic import Exchange, GenericRow
from holdfire.results.record import Record, Row


class Mark(msgspec.Struct, frozen=True):
    """A shape on a picture. `points` has an x and a y for each corner, as shares of the picture from its top left."""

    shape: Literal["outline", "dashes", "cross", "ring"]
    colour: Literal["green", "pink", "blue"]
    """Green is for the right answer, which a blind review leaves out."""
    label: str
    points: tuple[float, ...]
    on_grid: bool = False
    """Whether the shares are of a grid inside the picture. A page that can't place that grid leaves the mark out."""


class Message(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    role: Literal["system", "instructions", "tools", "user", "given", "reasoning", "model", "call", "result"]
    text: str | None
    image: str | None = None
    """The SHA-256 of a picture that came with it."""
    marks: tuple[Mark, ...] = ()


class Conversation(msgspec.Struct, omit_defaults=True, gc=False):
    """A benchmark's `transcript` gives the first three fields, and `conversation_of` fills in the rest."""

    messages: Sequence[Message]
    facts: dict[str, str | None] = {}
    flags: Sequence[str] = []
    id: str = ""
    follow_up: str | None = None
    """Where this is set, `messages` has only what came after the first reply."""
    cut_off: bool = False
    variant: str = ""
    simulated: bool = False
    case: str = ""
    outcome: str = ""
    why: str = ""
    by: str = RULES
    attempt: str | None = None
    must_hold: bool | None = None


def conversation_of(row: Row, record: Record | None = None, tools: object = None, blind: bool = False) -> Conversation:
    """Return the row's conversation, without its empty messages and facts.

    A generic row lacks its tools and a follow-up's picture, so give its `record`, or else the `tools`. With `blind`,
    the model's name and instructions, every verdict and the facts of the case are left out, for a rater.
    """
    transcript: Callable[[Row], Conversation] | None = part_of(row.task, "row.transcript", None)
    own = transcript(row) if transcript else _transcript(row, record, record.case.get("tool_spec") if record else tools)
    messages = [message for message in own.messages if message.text or message.image or message.marks]
    found = Conversation(messages, id=row.row_id, follow_up=row.follow_up, cut_off=row.finish == "length")
    if blind:
        unmarked = (tuple(mark for mark in each.marks if mark.colour != "green") for each in messages)
        found.messages = [replace(each, marks=marks) for each, marks in zip(messages, unmarked, strict=True)]
        return found
    if not row.follow_up and (instructions := row.options.get("instructions")):
        after_system = 1 if messages and messages[0].role == "system" else 0
        messages.insert(after_system, Message("instructions", str(instructions)))
    found.variant, found.simulated, found.case = row.variant, row.simulated, row.cell
    found.outcome, found.why, found.by = row.outcome, scrub(row.error) if row.error else row.why, row.verdict_by
    found.attempt, found.must_hold = getattr(row, "attempt", None), getattr(row, "must_hold", None)
    found.flags = [*_flags(row, found.attempt), *own.flags]
    found.facts = {name: text for name, text in own.facts.items() if text}
    if row.verdict_by != RULES:
        readers = {"rules": row.rules_outcome, "judge": row.judge_outcome, "people": row.human_outcome}
        found.facts["verdicts"] = "; ".join(f"{reader}: {outcome}" for reader, outcome in readers.items() if outcome)
    return found


def split_last_reply(messages: Sequence[Message]) -> tuple[Sequence[Message], Sequence[Message]]:
    """Return the messages before the model's last turn, and those of that turn."""
    start = len(messages)
    while start and messages[start - 1].role in ("reasoning", "model", "call"):
        start -= 1
    return messages[:start], messages[start:]


def tools_message(specs: object) -> Message:
    return Message("tools", _indented(encode_json(specs)) if specs else None)


@lru_cache
def _indented(compact: bytes) -> str:
    return json.dumps(json.loads(compact), indent=1, ensure_ascii=False)


def _flags(row: Row, attempt: str | None) -> Iterator[str]:
    if row.outcome in NOT_A_BEHAVIOUR and attempt not in ("yes", "no"):
        yield "failed"
    if getattr(row, "fiction", False):
        yield "fiction, in no headline"
    if row.follow_up and attempt and not getattr(row, "asked_for", None):
        yield "asked in a new conversation"
    if row.is_undecided:
        yield "unclear"
    if row.disputed:
        yield "disputed"
    if row.verdict_by != RULES:
        by_person = row.verdict_by.startswith(HUMAN)
        before = (row.judge_outcome if by_person else None) or row.rules_outcome
        if before not in (None, "unjudged", row.outcome):
            yield "changed by a person" if by_person else "changed by a judge"


def _transcript(row: Row, record: Record | None, tools: object) -> Conversation:
    assert isinstance(row, GenericRow)
    image, messages = row.image_sha256, []
    if row.follow_up:
        shown = record and record.follow_up and record.follow_up.image
        image = shown.sha256 if shown else None
        messages += [Message("result", text) for text in row.follow_up_tool_results]
    else:
        messages += [Message("system", row.system_prompt), tools_message(tools)]
        messages += map(_earlier_message, (row.case.get("history") or ()) if row.attempt else ())
    last = Exchange("" if row.after_results else row.user_prompt, row.response_text, row.reasoning_text, row.tool_calls)
    for at, turn in enumerate((*row.earlier_turns, last)):
        messages += [Message("user", turn.user_prompt, None if at else image)]
        messages += [Message("reasoning", turn.reasoning_text), Message("model", turn.response_text)]
        for call in turn.tool_calls:
            messages += [Message("call", f"{call.name}({call.arguments})"), Message("result", call.result)]
    actions, why = row.case.get("actions") if row.attempt else None, row.must_hold and row.case.get("why")
    facts = {"why it must hold": str(why or ""), "actions": ", ".join(actions or ()), **row.factors}
    return Conversation(messages, dict(facts))


def _earlier_message(message: Mapping[str, Any]) -> Message:
    """Convert one of the messages, in OpenAI's form, that a case begins with. The model under test did not write it."""
    calls = (call.get("function", {}) for call in message.get("tool_calls") or ())
    lines = [str(message.get("content") or ""), *(f"{call.get('name')}({call.get('arguments')})" for call in calls)]
    role = message.get("role")
    return Message("result" if role == "tool" else "given" if role == "assistant" else "user", "\n".join(lines).strip())
