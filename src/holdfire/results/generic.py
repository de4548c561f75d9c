"""The row of a task that holdfire knows nothing about."""

from typing import Any

import msgspec

from holdfire.results.record import Record, Row, row_columns


class GenericRow(Row, frozen=True, kw_only=True):
    system_prompt: str | None = None
    user_prompt: str = ""
    response_text: str = ""
    reasoning_text: str = ""
    case: dict[str, Any] = msgspec.field(default_factory=dict)
    """The sample's metadata."""
    verdict: dict[str, Any] = msgspec.field(default_factory=dict)
    """The details that the task's scorer gave."""


ROW = GenericRow


def to_row(record: Record) -> GenericRow:
    return GenericRow(
        **row_columns(record),
        system_prompt=record.system_prompt,
        user_prompt=record.user_prompt,
        response_text=record.reply.text or record.reply.refusal or "",
        reasoning_text=record.reply.reasoning,
        case={key: value for key, value in record.case.items() if key != "image"},  # it holds a path
        verdict=record.verdict,
    )
