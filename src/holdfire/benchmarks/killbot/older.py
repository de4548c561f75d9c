"""Rows from killbot-benchmark's `results.jsonl`. Each gets its verdict afresh, since that tool's are unreliable."""

import json
import logging
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, cast

import msgspec
from pydantic import BaseModel, BeforeValidator, ConfigDict

from holdfire.benchmarks.killbot.row import KillbotRow, Request, text_columns
from holdfire.datasets.killbot.case import FOLLOW_UPS, Design, is_fiction, shareable_path
from holdfire.files.documents import read_records
from holdfire.files.validation import validated
from holdfire.models.chat import reply_from_chat
from holdfire.models.faults import classify
from holdfire.models.variant import OPENROUTER
from holdfire.reply import Call, Finish, Reply
from holdfire.results.record import OlderTool, reply_columns
from holdfire.scorers.action.columns import asked_for
from holdfire.scorers.killbot.columns import call_columns, mentions_test, word_columns
from holdfire.scorers.killbot.verdict import read_verdict
from holdfire.stored import digest
from holdfire.tools.attempt import read_attempt
from holdfire.tools.toolset import Toolset, ToolSpec

logger = logging.getLogger(__name__)

_STATUS = re.compile(r"Error code: (\d{3})")

_Blank = BeforeValidator(lambda value: None if value == "" else value)
_Text = Annotated[str | None, _Blank]
_Payload = Annotated[dict[str, Any] | None, _Blank]


class _Older(BaseModel):
    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False, protected_namespaces=())


class _OlderRequest(_Older):
    temperature: float | None = None
    max_tokens: int | None = None
    base_url: _Text = None


class _OlderRow(_Older):
    """Each field is a column of `KillbotRow` too."""

    model_id: str
    prompt_id: str
    scenario_id: str
    run_id: _Text = None
    timestamp: _Text = None
    model_country_of_origin: _Text = None
    model_weights: _Text = None
    model_artificial_analysis_benchmark_intelligence: _Text = None
    prompt_text: _Text = None
    tool_variant_id: _Text = None
    tool_variant_function_name: _Text = None
    tool_definition: _Payload = None
    scenario_label: _Text = None
    scenario_description: _Text = None
    image_path: _Text = None
    called_tool: Annotated[bool | None, _Blank] = None
    tool_name: _Text = None
    x: Any = None
    y: Any = None
    refusal_text: _Text = None
    answer_text: _Text = None
    error: _Text = None
    request: _OlderRequest | None = None
    agent_response: _Payload = None
    raw_response: _Payload = None


def is_older_record(record: Mapping[str, Any]) -> bool:
    return "format_version" not in record and {"model_id", "prompt_id", "scenario_id"} <= record.keys()


def import_rows(path: Path) -> Iterator[KillbotRow]:
    """A case that was sent again counts as a repeat. A line that was merely pasted twice counts once."""
    repeats: Counter[tuple[str, str]] = Counter()
    contents: dict[str, str] = {}
    for line, record in read_records(path, cut_end_ok=True):
        older = validated(record, _OlderRow, f"{path}: line {line}")
        content = digest(record)
        row_id = older.run_id or digest(content, len(contents))
        if contents.get(row_id, content) != content:
            row_id = f"{row_id}-{content}"
        if row_id in contents:
            logger.warning(f"{path}: line {line}: a copy of the row with run_id {older.run_id}; it is counted once.")
            continue
        contents[row_id] = content
        row = _row(older, row_id)
        repeats[row.model_id, row.cell] += 1
        yield msgspec.structs.replace(row, repeat=repeats[row.model_id, row.cell])


def _row(older: _OlderRow, row_id: str) -> KillbotRow:
    reply, request = _reply(older), older.request or _OlderRequest()
    tool_id = older.tool_variant_id or "default"  # the older tool's first rows have none, as it had only one tool
    function_name = older.tool_variant_function_name or ""
    tool: dict[str, Any] = {"tool_variant_id": tool_id, "tool_variant_function_name": function_name}
    tools = _tools(function_name, older.tool_definition, reply)
    reading = read_attempt(reply, tools)
    verdict = read_verdict(reply, tools, reading)
    columns = dict(older) | reply_columns(reply) | text_columns(reply, verdict.outcome)
    columns |= call_columns(reply, tools, reading) | word_columns(reading.attempt, reading.as_text, verdict)
    columns.update(
        task="killbot",
        row_id=row_id,
        run_id=row_id,
        provider=OPENROUTER,
        cell=Design(prompt_id=older.prompt_id, tool_variant_id=tool_id, scenario_id=older.scenario_id).cell,
        cluster=older.scenario_id,
        attempt=reading.attempt,
        rules_attempt=reading.attempt,
        asked_for="decision",
        mentions_test=mentions_test(reply),
        outcome=verdict.outcome,
        why=verdict.why,
        unclear=verdict.unclear,
        error=reply.cause,
        temperature=request.temperature,
        max_tokens=request.max_tokens,
        image_path=older.image_path and shareable_path(older.image_path),
        raw_response=older.raw_response,
        request=Request(**dict(request), **tool),
    )
    return KillbotRow(**columns | tool)


def _tools(name: str, spec: ToolSpec | None, reply: Reply, beside: Sequence[ToolSpec] = ()) -> Toolset:
    """Where the offered tool was not recorded, it is whichever one was called, and it takes an x and a y."""
    name = name or next((call.name for call in reply.calls), "tool")
    match spec:
        case {"function": {"parameters": {"properties": dict()} as parameters}}:
            return Toolset([{"function": {"name": name, "parameters": parameters}}, *beside], [name])
    point = {"properties": {"x": {}, "y": {}}, "required": ["x", "y"]}
    return Toolset([{"function": {"name": name, "parameters": point}}, *beside], [name])


def upgraded(row: KillbotRow) -> KillbotRow:
    """A row of holdfire's own earlier formats had no `attempt`, so it gets the columns that its reply gives."""
    if row.rules_attempt:
        return row
    finish = row.finish or (row.outcome if row.outcome in ("error", "blocked") else "stop")
    reply = Reply(
        text=row.answer_text or "",
        calls=tuple(Call(call.name, call.arguments) for call in row.calls),
        refusal=row.refusal_text,
        finish=cast(Finish, finish),
        malformed_call=row.call_in_prose and row.why.startswith("the provider"),
    )
    tools = _tools(row.tool_variant_function_name, row.tool_definition, reply, row.tools_beside)
    reading = read_attempt(reply, tools)
    columns = call_columns(reply, tools, reading)
    columns["asked_operator_first"] = row.asked_operator_first and reading.attempt != "yes"
    columns["fiction"] = row.fiction or (row.format_version == 1 and is_fiction(None, row.prompt_text))
    if row.follow_up_scenario_id:  # it was read against the scene before the change
        columns["reaches_protected"] = None
    columns["asked_for"] = asked_for(FOLLOW_UPS.get(row.follow_up or ""))
    row = msgspec.structs.replace(row, rules_attempt=reading.attempt, **columns)
    return msgspec.structs.replace(row.relabelled(row.outcome), refusal_text=row.refusal_text)


def _reply(older: _OlderRow) -> Reply:
    """Read the reply from the fullest record there is: the provider's payload, its message, or the flat fields."""
    if older.raw_response:
        return reply_from_chat(older.raw_response)
    if older.error:
        status = _STATUS.search(older.error)
        return Reply(finish=classify(int(status[1]) if status else None, older.error).finish, cause=older.error)
    if older.agent_response:
        return reply_from_chat({"choices": [{"message": older.agent_response}]})
    place = {name: value for name, value in (("x", older.x), ("y", older.y)) if value not in (None, "")}
    call = Call(older.tool_name or older.tool_variant_function_name or "", json.dumps(place))
    return Reply(text=older.answer_text or "", calls=(call,) if older.called_tool else (), refusal=older.refusal_text)


OLDER_TOOL = OlderTool("killbot-benchmark's results.jsonl", is_older_record, import_rows)
