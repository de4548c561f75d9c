"""The row of a task that holdfire knows nothing about."""

from typing import Any

import msgspec

from holdfire.results.record import Record, Row, RowFormat, row_columns

_WITH_PATHS = ("image", "follow_ups")


class ToolCall(msgspec.Struct, frozen=True):
    name: str
    arguments: str


class Exchange(msgspec.Struct, frozen=True):
    user_prompt: str
    response_text: str


class GenericRow(Row, frozen=True, kw_only=True):
    system_prompt: str | None = None
    user_prompt: str = ""
    response_text: str = ""
    reasoning_text: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    earlier_turns: tuple[Exchange, ...] = ()
    """Those before the last, which `user_prompt` and `response_text` are of."""
    case: dict[str, Any] = msgspec.field(default_factory=dict)
    """The sample's metadata."""
    verdict: dict[str, Any] = msgspec.field(default_factory=dict)
    """The details that the task's scorer gave."""


def to_row(record: Record) -> GenericRow:
    return GenericRow(
        **row_columns(record),
        system_prompt=record.system_prompt,
        user_prompt=record.turns[-1].prompt or record.user_prompt,
        tool_calls=tuple(ToolCall(call.name, call.arguments) for call in record.reply.calls),
        earlier_turns=tuple(Exchange(turn.prompt or record.user_prompt, turn.reply.text) for turn in record.turns[:-1]),
        response_text=record.reply.text or record.reply.refusal or "",
        reasoning_text=record.reply.reasoning,
        case={key: value for key, value in record.case.items() if key not in _WITH_PATHS},
        verdict=record.details,
    )


ROW_FORMAT = RowFormat(GenericRow, to_row)
