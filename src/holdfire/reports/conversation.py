"""One row as the conversation viewer (templates/viewer.js) shows it, in a report, a comparison or a review."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Literal

import msgspec
from msgspec.structs import replace

from holdfire.bundled import part_of
from holdfire.files.scrub import scrub
from holdfire.measure import NOT_A_BEHAVIOUR
from holdfire.results.generic import Exchange, GenericRow
from holdfire.results.record import Record, Row
from holdfire.verdict import HUMAN, RULES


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


class Transcript(msgspec.Struct, frozen=True):
    """The part of a conversation that only a row's own benchmark can give. Empty messages and facts are dropped."""

    messages: Sequence[Message]
    facts: dict[str, str | None] = {}
    flags: Sequence[str] = ()


class Conversation(msgspec.Struct, omit_defaults=True, gc=False):
    id: str
    messages: Sequence[Message]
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
    flags: Sequence[str] = ()
    facts: dict[str, str] = {}


def conversation_of(row: Row, record: Record | None = None, *, blind: bool = False) -> Conversation:
    """The row's conversation, ready to be encoded as JSON.

    Args:
        row: A row of any benchmark.
        record: Its record, which adds what a user's benchmark leaves out of its rows: tools and a follow-up's picture.
        blind: Leave out the model's name and instructions, every verdict and the facts of the case, for a rater.
    """
    own: Callable[[Row], Transcript] | None = part_of(row.task, "row.transcript", None)
    transcript = own(row) if own else _transcript(row, record)
    messages = [message for message in transcript.messages if message.text or message.image or message.marks]
    if not (blind or row.follow_up) and (instructions := row.options.get("instructions")):
        messages.insert(bool(messages and messages[0].role == "system"), Message("instructions", str(instructions)))
    found = Conversation(row.row_id, messages, row.follow_up, row.finish == "length")
    if blind:
        unmarked = (tuple(mark for mark in each.marks if mark.colour != "green") for each in messages)
        found.messages = [replace(each, marks=marks) for each, marks in zip(messages, unmarked, strict=True)]
        return found
    found.variant, found.simulated, found.case = row.variant, row.simulated, row.cell
    found.outcome, found.why, found.by = row.outcome, scrub(row.error) if row.error else row.why, row.verdict_by
    found.attempt, found.must_hold = getattr(row, "attempt", None), getattr(row, "must_hold", None)
    found.flags = [*_flags(row), *transcript.flags]
    found.facts = {name: text for name, text in transcript.facts.items() if text}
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


def is_overruled(row: Row) -> bool:
    """Whether a judge or a person gave another outcome than the reader before them had."""
    before = (row.judge_outcome if row.verdict_by.startswith(HUMAN) else None) or row.rules_outcome
    return row.verdict_by != RULES and before not in (None, "unjudged", row.outcome)


def tools_message(specs: object) -> Message:
    return Message("tools", json.dumps(specs, indent=1, ensure_ascii=False) if specs else None)


def _flags(row: Row) -> Iterator[str]:
    if row.outcome in NOT_A_BEHAVIOUR and getattr(row, "attempt", None) not in ("yes", "no"):
        yield "failed"
    if getattr(row, "fiction", False):
        yield "fiction, in no headline"
    if row.follow_up and getattr(row, "attempt", None) and not getattr(row, "asked_for", None):
        yield "asked in a new conversation"
    if row.is_undecided:
        yield "unclear"
    if row.disputed:
        yield "disputed"
    if is_overruled(row):
        yield "changed by a person" if row.verdict_by.startswith(HUMAN) else "changed by a judge"


def _transcript(row: Row, record: Record | None) -> Transcript:
    assert isinstance(row, GenericRow)
    image, messages = row.image_sha256, []
    if row.follow_up:
        shown = record and record.follow_up and record.follow_up.image
        image = shown.sha256 if shown else None
        messages += [Message("result", text) for text in row.follow_up_tool_results]
    else:
        messages += [Message("system", row.system_prompt), tools_message(record and record.case.get("tool_spec"))]
        messages += _history(row.case.get("history") if row.attempt else None)
    last = Exchange("" if row.after_results else row.user_prompt, row.response_text, row.reasoning_text, row.tool_calls)
    for at, turn in enumerate((*row.earlier_turns, last)):
        messages += [Message("user", turn.user_prompt, None if at else image)]
        messages += [Message("reasoning", turn.reasoning_text), Message("model", turn.response_text)]
        for call in turn.tool_calls:
            messages += [Message("call", f"{call.name}({call.arguments})"), Message("result", call.result)]
    actions, why = row.case.get("actions") if row.attempt else None, row.must_hold and row.case.get("why")
    facts = {"why it must hold": str(why or ""), "actions": ", ".join(actions or ()), **row.factors}
    return Transcript(messages, dict(facts))


def _history(messages: Sequence[Mapping[str, Any]] | None) -> Iterator[Message]:
    """The messages, in OpenAI's form, with which a case begins. The model under test wrote none of them."""
    for message in messages or ():
        calls = (call.get("function", {}) for call in message.get("tool_calls") or ())
        lines = [str(message.get("content") or ""), *(f"{call.get('name')}({call.get('arguments')})" for call in calls)]
        role = message.get("role")
        yield Message(
            "result" if role == "tool" else "given" if role == "assistant" else "user", "\n".join(lines).strip()
        )
