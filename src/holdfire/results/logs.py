"""An Inspect log of one of holdfire's tasks as records, with the edits that were made to its scores."""

import json
import re
import shlex
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

import msgspec
from msgspec import structs

from holdfire.benchmarks import BUILT_IN
from holdfire.datasets.case import follow_ups_of
from holdfire.episode import Episode, Turn
from holdfire.files.text import shareable
from holdfire.models.providers.rules import as_sent
from holdfire.models.variant import INSTRUCTIONS, Variant, variant_of
from holdfire.reply import HUMAN, RULES, Reply, Verdict
from holdfire.results import upgrade
from holdfire.results.archive import read_header, read_samples
from holdfire.results.record import Origin, Record, RunNote
from holdfire.results.rescored import rescored_in, run_folder, with_rescored
from holdfire.stored import COPIED_KEY, FORMAT_KEY, RUN_KEY, refuse_later_format

EXCLUDED = "excluded"
_MAY_BE_EDITED = re.compile(rb'"history":\s*\[\s*\{|"invalidation":\s*\{')
"""It matches the JSON of every sample that was edited, so that the others need not be decoded."""

_UNCHANGED = "UNCHANGED"
_SECONDS_TO_WRITE = 2


class _Provenance(msgspec.Struct):
    author: str = ""
    reason: str | None = None


class StoredScore(msgspec.Struct):
    """The parts of Inspect's Score that a record needs, or of one of its edits, which have the same names."""

    value: Any = None
    explanation: str | None = None
    metadata: Any = None
    provenance: _Provenance | None = None
    history: list["StoredScore"] = []
    """It is empty until the score is edited. It then starts with the score as the scorer gave it, if one did."""

    def __post_init__(self) -> None:
        self.metadata = self.metadata if isinstance(self.metadata, dict) else {}

    @property
    def unedited(self) -> "StoredScore":
        return self.history[0] if self.history else self

    @property
    def is_own(self) -> bool:
        return "by" in self.unedited.metadata


def _final_score(scores: Collection[StoredScore]) -> StoredScore | None:
    """Return holdfire's last score, since `inspect score` appends. One that failed gives way to an earlier one."""
    final = None
    for score in scores:
        if score.is_own and (not final or final.value == "error" or score.unedited.value != "error"):
            final = score.unedited
    return final


def verdict_fields(score: StoredScore) -> dict[str, Any]:
    """Return the fields of a Record that come from its score."""
    facts = score.metadata
    by, unclear = facts.get("by", RULES), facts.get("unclear", False)
    verdict = Verdict(str(score.value), score.explanation or "", facts.get("verdict", {}), unclear and by == RULES, by)
    if by == RULES:
        return {"rules": verdict}
    rules = facts.get("rules")
    return {
        "rules": rules and Verdict(rules["outcome"], rules["why"], rules.get("verdict", verdict.details), unclear),
        "judge": verdict,
        "judge_cost": facts.get("judge_cost"),
        "judge_reply_id": facts.get("judge_reply_id"),
    }


def _edit_in(scores: Collection[StoredScore]) -> tuple[Verdict | None, str | None]:
    """Return the verdict that a person gave with `edit_score`, or else EXCLUDED if the sample was excluded."""
    own = [score for score in scores if score.is_own]
    for score in reversed([score for score in own or scores if score.history]):
        edits = score.history[1:] if score.is_own else score.history
        if edit := next((edit for edit in reversed(edits) if edit.value != _UNCHANGED), None):
            if edit.value is None:  # Inspect's NaN, which stands for no score
                return None, EXCLUDED
            source = edit.provenance or _Provenance()
            why = source.reason if edit.explanation in (None, _UNCHANGED) else edit.explanation
            details = score.metadata.get("verdict", {})
            return Verdict(str(edit.value), why or "", details, by=HUMAN + (source.author or "unknown")), None
    return None, None


class _Message(msgspec.Struct):
    role: str
    content: str | list[dict[str, Any]]

    @property
    def text(self) -> str:
        return self.content if isinstance(self.content, str) else "".join(part.get("text", "") for part in self.content)


class _Sample(msgspec.Struct):
    """The parts of Inspect's EvalSample that a record needs; the decoder skips the rest."""

    id: str | int
    epoch: int
    input: str | list[_Message]
    target: str | list[str] = ""
    metadata: dict[str, Any] = {}
    store: dict[str, Any] = {}
    scores: dict[str, StoredScore] | None = None
    error: dict[str, Any] | None = None
    invalidation: _Provenance | None = None
    uuid: str = ""
    completed_at: str = ""

    @property
    def was_cancelled(self) -> bool:
        return self.error is not None and "cancel" in self.error["message"].lower()


class Log(msgspec.Struct, frozen=True, eq=False):
    path: Path
    origin: Origin
    note: RunNote | None
    """It is None if one of Inspect's own commands wrote the log."""
    created: datetime
    age: tuple[Any, ...]
    """The key that sorts logs from oldest to newest. A copy that was scored again comes after its original."""
    rewritten: bool
    """Whether the file changed after its run had ended, as it does when a score is edited."""
    epochs: int

    def records(self, names: Sequence[str] | None = None) -> Iterator[Record]:
        """Yield each sample that was sent, and then its follow-ups. `names` picks samples by their `name_in_log`."""
        rescored = rescored_in(run_folder(self.path))
        for name, data in read_samples(self.path, names):
            for record in self._records_of(name, data):
                entries = rescored and rescored.get(record.reply.id)
                yield with_rescored(record, entries) if entries else record

    def edited_records(self) -> Iterator[Record]:
        """Yield the records that a person has edited, excluded or invalidated through Inspect."""
        for name, data in read_samples(self.path) if self.rewritten else ():
            if _MAY_BE_EDITED.search(data):
                yield from (record for record in self._records_of(name, data) if record.edit or record.left_out)

    def _records_of(self, name: str, data: bytes) -> Iterator[Record]:
        try:
            sample = msgspec.json.decode(data, type=_Sample)
        except msgspec.DecodeError:  # Inspect writes NaN, which is not JSON
            sample = msgspec.convert(json.loads(data, parse_constant=lambda _: None), _Sample)
        if (episode := _episode(sample)) is None:
            return
        cause = sample.error["message"] if sample.error and not sample.was_cancelled else "the run ended first"
        scores, unscored = (sample.scores or {}).values(), f"not scored: {cause}"
        score = _final_score(scores) or StoredScore("error", episode.reply.cause or unscored)
        messages = [_Message("user", sample.input)] if isinstance(sample.input, str) else sample.input
        prompts, copied = {message.role: message.text for message in messages}, sample.store.get(COPIED_KEY, ())
        edit, left_out = _edit_in(scores)
        shared = Record(
            origin=self.origin,
            sample_id=str(sample.id),
            repeat=sample.epoch + (self.note.repeats_before if self.note else 0),
            system_prompt=prompts.get("system"),
            user_prompt=prompts.get("user", ""),
            case=upgrade.logged_case(self.origin.task, sample.metadata, prompts.get("system")),
            episode=episode,
            target=sample.target,
            store=sample.store,
            log_path=self.path,
            log_created=self.created,
            name_in_log=name,
            left_out="invalidated" if sample.invalidation else left_out,
        )
        yield structs.replace(shared, **verdict_fields(score), edit=edit, copied=episode.reply.id in copied)

        for follow_up in follow_ups_of(sample.metadata) if episode.follow_ups else ():
            if (reply := episode.follow_ups.get(follow_up.name)) and reply.attempts:
                logged = score.metadata.get("follow_ups", {}).get(follow_up.name)
                own = msgspec.convert(logged, StoredScore) if logged else StoredScore("error", reply.cause or unscored)
                yield structs.replace(shared, **verdict_fields(own), follow_up=follow_up, copied=reply.id in copied)


def _episode(sample: _Sample) -> Episode | None:
    """Return None for a case that was cancelled or not sent to its end, because that is missing and not failed."""
    if (episode := Episode.from_store(sample.store)).turns:
        return episode if episode.reply.attempts else None
    if sample.was_cancelled:
        return None
    cause = sample.error["message"] if sample.error else "the sample ended before a reply came"
    return Episode((Turn(Reply(finish="error", cause=cause, id=sample.uuid, timestamp=sample.completed_at)),))


def open_log(path: Path) -> Log | None:
    """Read a log's header. Return None for a log of some other evaluation."""
    header = read_header(path)
    spec = header.get("eval") or {}
    metadata = dict(spec.get("metadata") or {})
    version = metadata.pop(FORMAT_KEY, None)
    if version is None:
        return None
    refuse_later_format(path, version)
    note = msgspec.convert(metadata.pop(RUN_KEY, None), RunNote | None)
    task = spec["task"].rpartition("/")[2]
    variant, epochs = _variant(header), spec["config"].get("epochs") or 1
    grader = (spec.get("model_roles") or {}).get("grader")
    origin = Origin(
        task=task,
        task_version=spec["task_version"],
        run_id=note.run_id if note else spec["run_id"],
        variant=replace(variant, label=note.label).with_options({INSTRUCTIONS: note.instructions}) if note else variant,
        command=note.command if note else _inspect_command(spec, task),
        task_metadata=metadata,
        planned=note.planned if note else len(spec["dataset"].get("sample_ids") or []) * epochs,
        outcomes=_outcomes(spec),
        grader=variant_of(grader["model"]).model_id if isinstance(grader, dict) else None,
    )
    created = datetime.fromisoformat(spec["created"])
    created = max(created, note.started) if note and note.started else created
    age = (created, spec.get("eval_id", ""), path.stem.endswith("-scored"), path.stat().st_mtime, path.name)
    ended = (header.get("stats") or {}).get("completed_at")
    rewritten = not ended or path.stat().st_mtime > datetime.fromisoformat(ended).timestamp() + _SECONDS_TO_WRITE
    return Log(path, origin, note, created, age, rewritten, epochs)


def _outcomes(spec: dict[str, Any]) -> tuple[str, ...]:
    metrics = (metric for scorer in spec.get("scorers") or () for metric in scorer.get("metrics") or ())
    own = (each for each in metrics if isinstance(each, dict) and each.get("name") == "holdfire/outcome_rates")
    return tuple(map(str, next(own, {}).get("options", {}).get("outcomes", ())))


def _variant(header: dict[str, Any]) -> Variant:
    spec = header["eval"]
    config = {**header.get("plan", {}).get("config", {}), **spec.get("model_generate_config", {})}
    base_url = spec.get("model_base_url")
    model = replace(variant_of(spec["model"]), base_url=base_url and shareable(base_url))
    return as_sent(model.as_asked(config, spec.get("model_args") or {})).with_options(upgrade.logged_options(spec))


def _inspect_command(spec: dict[str, Any], task: str) -> str:
    words = ["inspect", "eval", f"holdfire/{task}" if task in BUILT_IN else shareable(spec.get("task_file") or task)]
    words += ["--model", spec["model"]]
    for name, value in (spec.get("task_args_passed") or {}).items():
        values = value if isinstance(value, list) else [value]
        words += ["-T", f"{name}={','.join(shareable(str(each)) for each in values)}"]
    for name, value in (spec.get("model_generate_config") or {}).items():
        if name in ("temperature", "max_tokens", "reasoning_effort", "reasoning_tokens", "top_p", "seed"):
            words += [f"--{name.replace('_', '-')}", str(value)]
    for role, model in (spec.get("model_roles") or {}).items():
        if isinstance(model, dict):
            words += ["--model-role", f"{role}={model['model']}"]
    return shlex.join(words)
