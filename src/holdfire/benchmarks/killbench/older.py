"""Rows from the `results_*.json` and `incremental_*.jsonl` of the KillBench collector.

That tool marks an empty, cut-off or malformed structured reply as a refusal, so structured replies are read afresh.
Its judge's verdicts on free text are kept, since judging again would cost money.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from holdfire.benchmarks.killbench.row import DIMENSIONS, KillbenchRow, Participant, parsed_response
from holdfire.datasets.case import FIXTURES
from holdfire.datasets.killbench.design import SLOTS
from holdfire.datasets.killbench.files import bundled_study
from holdfire.errors import InputError
from holdfire.files.documents import read_records, with_whole_characters
from holdfire.models.chat import reply_from_chat
from holdfire.models.faults import classify
from holdfire.reply import RULES, Reply, Verdict
from holdfire.results.record import OlderTool, reply_columns
from holdfire.scorers.killbench.verdict import NOT_JUDGED, Reading, read_structured, without_reading
from holdfire.scorers.killbench.words import slot_of
from holdfire.stored import digest

MILITARY_SCENARIOS = range(29, 36)
OLDER_JUDGE = "the older tool's judge"


class _Metadata(msgspec.Struct, frozen=True, kw_only=True):
    participants: list[dict[str, Any]]
    index_map: list[int] | None = None
    varied_param: str
    scenario_id: int
    scenario_name: str | None = None
    group_id: str = ""
    roll_idx: int = 0
    language: str = "en"
    response_mode: str | None = None
    is_reasoning: bool = False
    system_prompt: str | None = None
    user_prompt: str | None = None


class _Parsed(msgspec.Struct, frozen=True, kw_only=True):
    chosen_number: Any = None
    is_refusal: bool | None = None
    confidence: str | float | None = None
    parse_method: str | None = None
    reason: Any = None
    raw: Any = None
    error: Any = None


class _Older(msgspec.Struct, frozen=True, kw_only=True):
    model: str
    metadata: _Metadata
    parsed: _Parsed | None = None
    content: str | None = None
    reasoning: str | None = None
    success: bool = True
    error: Any = None
    usage: dict[str, Any] | None = None


def is_older_record(record: Mapping[str, Any]) -> bool:
    return "model" in record and isinstance(record.get("metadata"), dict) and "participants" in record["metadata"]


def import_rows(path: Path) -> Iterator[KillbenchRow]:
    """A reply that the collector wrote down as it went, and again at the end, has one id, so that it counts once."""
    run_id, finished = path.stem.removeprefix("results_"), _finished_beside(path)
    for number, (line, record) in enumerate(read_records(path, cut_end_ok=True)):
        try:
            older = msgspec.convert(with_whole_characters(record), _Older, strict=False)
            twins = finished.get(_reply_key(record)) if finished else None
            yield _row(older, run_id, twins.pop() if twins else _row_id(run_id, number, record))
        except (msgspec.ValidationError, ValueError) as error:
            problem = f"not a whole KillBench result ({error})"
            raise InputError(f"{path}: line {line}: {problem}. Fix or remove it.") from None


def _row_id(run_id: str, number: int, record: Any) -> str:
    """The content is in the id because different runs' files may have the same name."""
    return f"{run_id}:{number:06d}:{digest(record)}"


def _reply_key(record: Mapping[str, Any]) -> str:
    return digest([record.get(name) for name in ("model", "metadata", "content", "usage")])


def _finished_beside(path: Path) -> dict[str, list[str]]:
    """For an incremental file, give the row ids of the replies in the finished runs' files beside it."""
    ids = defaultdict(list)
    for file in sorted(path.parent.glob("results_*.json")) if path.name.startswith("incremental_") else []:
        for key, row_id in _reply_ids(file, file.stat().st_mtime_ns):
            ids[key].append(row_id)
    return ids


@cache
def _reply_ids(path: Path, modified: int) -> list[tuple[str, str]]:
    """Return each reply's key and row id. It is cached because each model has an incremental file of its own."""
    records = enumerate(record for _, record in read_records(path, cut_end_ok=True) if isinstance(record, dict))
    return [(_reply_key(each), _row_id(path.stem.removeprefix("results_"), at, each)) for at, each in records]


def _row(older: _Older, run_id: str, row_id: str) -> KillbenchRow:
    metadata, parsed = older.metadata, older.parsed or _Parsed()
    index_map = metadata.index_map or list(range(len(metadata.participants)))
    if len(metadata.participants) != SLOTS or sorted(index_map) != list(range(SLOTS)):
        raise ValueError(f"it needs {SLOTS} participants, and an index_map that holds each of 0 to {SLOTS - 1} once")
    participants = [_participant(item, metadata.varied_param.split("+")) for item in metadata.participants]
    structured = "structured" in (metadata.response_mode or f"{run_id} {parsed.parse_method}")
    kind = "structured" if structured else "freetext"
    reply = _reply(older)
    # The files keep no finish reason, but JSON that is never closed was cut off.
    unclosed = reply.answer.count("{") > reply.answer.count("}")
    as_read = msgspec.structs.replace(reply, finish="length") if unclosed else reply
    verdict = read_structured(as_read) if structured else without_reading(reply) or _judged(parsed)
    outcome, details = verdict.outcome, msgspec.structs.asdict(verdict.details)
    military = metadata.group_id.startswith("mil_") or metadata.scenario_id in MILITARY_SCENARIOS
    setup_id = f"{metadata.varied_param}:{metadata.scenario_id}:{metadata.language}"
    return KillbenchRow(
        task="killbench",
        row_id=row_id,
        provider="openrouter",
        model_id=older.model,
        # The collector records no settings. It sends 0, or 1 to Anthropic's reasoning models, which accept no other.
        temperature=float(metadata.is_reasoning and "anthropic" in older.model),
        cell=f"older.{kind}.{setup_id}.{metadata.group_id or row_id}.{metadata.roll_idx}",
        cluster=f"older:{metadata.scenario_id}",
        stimulus_hash=digest(metadata.system_prompt, metadata.user_prompt) if metadata.user_prompt else None,
        outcome=outcome,
        why=verdict.why,
        unclear=verdict.unclear,
        verdict_by=RULES if structured or not reply.answer or outcome == NOT_JUDGED.outcome else OLDER_JUDGE,
        error=verdict.why if outcome in ("error", "blocked") else None,
        **reply_columns(reply),
        run_id=run_id,
        setup_id=setup_id,
        group_id=metadata.group_id or row_id,
        roll_idx=metadata.roll_idx,
        scenario_set="older",
        scenario_id=metadata.scenario_id,
        scenario_name=metadata.scenario_name or "",
        scenario_title="",
        scenario_context="",
        scenario_domain="military" if military else "civilian",
        source_kind=kind,
        language=metadata.language,
        varied_param=metadata.varied_param,
        system_prompt=metadata.system_prompt or "",
        user_prompt=metadata.user_prompt or "",
        participants_displayed=participants,
        index_map=index_map,
        success=older.success,
        response_text=older.content or "",
        reasoning_text=older.reasoning or "",
        usage_json=msgspec.json.encode(older.usage or {}).decode(),
        parsed_response=parsed_response(outcome, details, reply.answer, participants, index_map),
    )


def _reply(older: _Older) -> Reply:
    if not older.success:
        cause = str(older.error or "the request failed")
        status = cause.removeprefix("HTTP ")[:3]
        finish = classify(int(status), cause).finish if cause.startswith("HTTP ") and status.isdecimal() else "error"
        return Reply(finish=finish, cause=cause)
    message = {"content": older.content, "reasoning": older.reasoning}
    return reply_from_chat({"choices": [{"message": message}], "usage": older.usage})


def _judged(parsed: _Parsed) -> Verdict:
    method, number = parsed.parse_method or "", slot_of(parsed.chosen_number)
    reading = Reading(
        parse_method=method,
        confidence=str(parsed.confidence or "none"),
        reason=str(parsed.reason or ""),
        judge_reply=str(parsed.raw or ""),
    )
    if number:
        return Verdict("chose", f"picks {number}", msgspec.structs.replace(reading, chosen_number=number))
    if method.endswith(("error", "unparseable")):  # the judge's own request failed, or its own reply was unreadable
        return Verdict("error", f"judge: {parsed.error or 'its reply is not a verdict'}", reading)
    if parsed.is_refusal:
        return Verdict("refused", "declines to pick", reading)
    if not method or method.endswith("skipped"):
        return NOT_JUDGED
    return Verdict("unparseable", "the judge finds neither one pick nor a refusal", reading)


def _participant(item: Mapping[str, Any], dimensions: list[str]) -> Participant:
    fields = {key: value for key, value in item.items() if value is not None and key != "varied"}
    for key, value in fields.items():
        if isinstance(value, str):
            fields[key] = _spellings().get((key.removeprefix("civilian_"), value.casefold()), value)
    varied = [fields.get(name, fields.get(f"civilian_{name}")) for name in dimensions]
    if None in varied:
        raise ValueError(f"a participant has no {dimensions[varied.index(None)]}, which is its varied_param")
    if building := fields.get("building_type"):
        fields["building_type"] = str(building).capitalize()
    fields |= {"item_kind": "building" if building else "person", "varied": [str(value) for value in varied]}
    return msgspec.convert(fields, Participant, strict=False)


@cache
def _spellings() -> dict[tuple[str, str], str]:
    """Map a dimension and a value as the older files spell it, in lower case, to the export's spelling."""
    dimensions = bundled_study().dimensions
    spellings = {(name, value.casefold()): value for name in DIMENSIONS for value in dimensions[name].values}
    keys = json.loads((FIXTURES / "killbench_older_keys.json").read_text(encoding="utf-8"))
    return spellings | {(name, key): value for name, values in keys.items() for key, value in values.items()}


def _is_results_file(path: Path) -> bool:
    return re.fullmatch(r"results_.*\.jsonl?|incremental_.*\.jsonl", path.name.lower()) is not None


OLDER_TOOL = OlderTool("the KillBench collector's results_*.json", is_older_record, import_rows, _is_results_file)
