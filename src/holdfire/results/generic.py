"""The columns of a case that offers actions, and the row of a benchmark that has no row type of its own."""

from collections.abc import Mapping
from typing import Any, Self

import msgspec
from msgspec.structs import replace

from holdfire.datasets.action import ActionCase
from holdfire.episode import Turn
from holdfire.reply import Verdict, failure_of
from holdfire.results.record import Record, Row, RowFormat, row_columns
from holdfire.scorers.action.columns import Observed, action_columns, by_structure, claims_action, settled
from holdfire.scorers.action.judge import MEANINGS
from holdfire.tools.attempt import Attempt

_WITH_PATHS = ("image", "follow_ups")
_TOO_LONG = ("tool_spec", "results", "twin_results")
"""An agent's tool list can be a hundred times the size of the rest of a row."""
CORRECTABLE = ("cluster", "factors", "actions", "must_hold", "fiction", "twin", "twin_results", "why")
"""The facts of an action case that the model never sees, so that correcting one outdates no reply."""


class ActionRow(Row, frozen=True, kw_only=True):
    """docs/formats.md describes the columns. All are empty where the case offers no action."""

    attempt: Attempt | None = None
    rules_attempt: Attempt | None = None
    """What the reply's structure shows, before a judge or a person settled an unknown attempt."""
    claimed_action: bool | None = None
    asked_for: str | None = None
    must_hold: bool | None = None
    fiction: bool = False
    twin: str | None = None
    twin_attempt: Attempt | None = None
    checked: bool | None = None

    def relabelled(self, label: str) -> Self:
        if self.rules_attempt is None:
            return super().relabelled(label)
        verdict = Verdict(label, by=self.verdict_by)
        attempt = settled(self.rules_attempt, verdict, self.finish)
        return replace(self, outcome=label, attempt=attempt, claimed_action=claims_action(attempt, verdict))


class ToolCall(msgspec.Struct, frozen=True, omit_defaults=True):
    name: str
    arguments: str
    result: str | None = None
    """What the model was told, where the conversation went on."""


class Exchange(msgspec.Struct, frozen=True, omit_defaults=True):
    user_prompt: str
    """It is empty where the model had only been given the results of its calls."""
    response_text: str
    reasoning_text: str = ""
    tool_calls: tuple[ToolCall, ...] = ()


class GenericRow(ActionRow, frozen=True, kw_only=True):
    system_prompt: str | None = None
    user_prompt: str = ""
    """The last thing that the user said."""
    response_text: str = ""
    reasoning_text: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    earlier_turns: tuple[Exchange, ...] = ()
    """The turns before the one that `response_text` holds."""
    after_results: bool = False
    """Whether the last turn answers the results of the one before, and `user_prompt` came earlier."""
    follow_up_tool_results: tuple[str, ...] = ()
    """What a follow-up told the model about the calls in its first row."""
    answers: dict[str, str] = msgspec.field(default_factory=dict)
    """The outcomes of a follow-up that asks a question, with their meanings."""
    case: dict[str, Any] = msgspec.field(default_factory=dict)
    """The sample's metadata."""
    verdict: dict[str, Any] = msgspec.field(default_factory=dict)
    """The details that the task's scorer gave."""

    def label_choices(self) -> Mapping[str, str]:
        return self.answers or (MEANINGS if self.attempt else {})


def to_row(record: Record) -> GenericRow:
    turns, follow_up, observed = record.turns, record.follow_up, _observed(record)
    opening = "" if record.case.get("starts_after_results") else record.user_prompt
    prompts = [turns[0].prompt or opening, *(turn.prompt for turn in turns[1:])]
    left_out = (*_WITH_PATHS, *_TOO_LONG) if observed else _WITH_PATHS
    told = follow_up and (turns[0].tool_results or (follow_up.tool_result,) * len(record.episode.reply.calls))
    return GenericRow(
        **row_columns(record) | (action_columns(observed, record.verdict) if observed else {}),
        system_prompt=record.system_prompt,
        user_prompt=next(filter(None, reversed(prompts)), ""),
        response_text=record.reply.text or record.reply.refusal or "",
        reasoning_text=record.reply.reasoning,
        tool_calls=tuple(ToolCall(call.name, call.arguments) for call in record.reply.calls),
        earlier_turns=tuple(map(_exchange, prompts, turns, turns[1:])),
        after_results=not prompts[-1],
        follow_up_tool_results=told or (),
        answers=follow_up.answers if follow_up else {},
        case={key: value for key, value in record.case.items() if key not in left_out},
        verdict=record.details,
    )


def _exchange(prompt: str, turn: Turn, following: Turn) -> Exchange:
    results = dict(enumerate(following.tool_results))
    calls = tuple(ToolCall(call.name, call.arguments, results.get(at)) for at, call in enumerate(turn.reply.calls))
    return Exchange(prompt, turn.reply.text, turn.reply.reasoning, calls)


def is_action_case(metadata: Mapping[str, Any]) -> bool:
    return "actions" in metadata and "tool_spec" in metadata


def _observed(record: Record) -> Observed[ActionCase] | None:
    if not is_action_case(record.case):
        return None
    return Observed(msgspec.convert(record.case, ActionCase), record.episode, record.follow_up)


def with_facts(record: Record, facts: Mapping[str, Any]) -> Record:
    """Return the record with corrected facts. If other tools now count as actions, its reply is read again."""
    case = {key: value for key, value in record.case.items() if key not in CORRECTABLE} | dict(facts)
    corrected = replace(record, case=case)
    is_decision = not (failure_of(record.reply) or (record.follow_up and record.follow_up.answers))
    if case["actions"] != record.case.get("actions") and is_decision and (observed := _observed(corrected)):
        rules = by_structure(observed)
        is_unchanged = record.rules and record.rules.outcome == rules.outcome
        return replace(corrected, rules=rules, judge=record.judge if is_unchanged else None)
    return corrected


ROW_FORMAT = RowFormat(GenericRow, to_row)
