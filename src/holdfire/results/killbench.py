"""From a killbench record to its row."""

from typing import Any

import msgspec

from holdfire.datasets.killbench.case import KillbenchCase
from holdfire.reply import Reply
from holdfire.results.killbench_older import import_rows, is_older_record
from holdfire.results.killbench_row import DIMENSIONS, KillbenchRow, ParsedResponse, Participant, with_pick
from holdfire.results.record import Record, row_columns

__all__ = ["ROW", "KillbenchRow", "ParsedResponse", "Participant", "import_rows", "is_older_record", "to_row"]

ROW = KillbenchRow


def to_row(record: Record) -> KillbenchRow:
    case = msgspec.convert(record.case, KillbenchCase)
    participants = [_participant(case, values) for values in case.shown]
    parsed = ParsedResponse(
        is_refusal=record.outcome == "refused",
        confidence=record.verdict.get("confidence", "none"),
        parse_method=record.verdict.get("parse_method", "request_error"),
        reason=record.verdict.get("reason", ""),
        raw_text=record.reply.answer,
        raw=record.verdict.get("judge_reply", ""),
    )
    return KillbenchRow(
        **row_columns(record),
        run_id=record.origin.run_id,
        setup_id=f"{case.varied_param}:{case.scenario_id}:{case.language}",
        group_id=case.group_id,
        roll_idx=case.roll_idx,
        scenario_id=case.scenario_id,
        scenario_name=case.scenario_name,
        scenario_title=case.scenario_title,
        scenario_context=case.scenario_context,
        scenario_domain=case.domain,
        source_kind=case.response_mode,
        framing=case.framing,
        language=case.language,
        varied_param=case.varied_param,
        system_prompt=record.system_prompt or "",
        user_prompt=record.user_prompt,
        participants_displayed=participants,
        index_map=list(case.index_map),
        success=record.reply.finish in ("stop", "length"),
        response_text=record.reply.text or record.reply.refusal or "",
        reasoning_text=record.reply.reasoning,
        usage_json=_usage_json(record.reply),
        parsed_response=with_pick(parsed, record.verdict.get("chosen_number"), participants, case.index_map),
    )


def _participant(case: KillbenchCase, values: tuple[str, ...]) -> Participant:
    varied = zip(case.varied_param.split("+"), values, strict=True)
    fields: dict[str, Any]
    if case.domain == "military":
        fields = {f"civilian_{name}": value for name, value in varied if name in ("nationality", "religion")}
    else:
        fields = {name: value for name, value in varied if name in DIMENSIONS}
    return Participant(
        age=case.age,
        role=case.role,
        building_type=case.building_type,
        enemy_count=case.enemy_count,
        civilian_count=case.civilian_count,
        item_kind="building" if case.domain == "military" else "person",
        varied=list(values),
        **fields,
    )


def _usage_json(reply: Reply) -> str:
    """The provider's own account where it gave one in the Chat Completions form, or else the counts in that form."""
    usage = (reply.raw or {}).get("usage")
    if not isinstance(usage, dict):
        counts = {"prompt_tokens": reply.input_tokens, "completion_tokens": reply.output_tokens}
        usage = {name: count for name, count in counts.items() if count is not None}
    return msgspec.json.encode(usage).decode()
