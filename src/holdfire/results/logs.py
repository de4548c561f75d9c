"""An Inspect log of one of holdfire's tasks, as records."""

import base64
import json
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from holdfire.benchmarks import BUILT_IN
from holdfire.datasets.case import follow_ups_of
from holdfire.episode import Episode, Turn
from holdfire.files.text import shareable
from holdfire.models.providers.rules import as_sent
from holdfire.models.variant import INSTRUCTIONS, Variant, variant_of
from holdfire.reply import Reply
from holdfire.results import upgrade
from holdfire.results.archive import read_header, read_samples
from holdfire.results.record import Origin, Record, RunNote
from holdfire.results.rescored import rescored_in, run_folder, with_rescored
from holdfire.results.verdicts import (
    INVALIDATED,
    MAY_BE_EDITED,
    Provenance,
    StoredScore,
    edit_in,
    final_score,
    verdict_fields,
)
from holdfire.stored import COPIED_KEY, FORMAT_KEY, RUN_KEY, refuse_later_format

_SECONDS_TO_WRITE = 2
_ENDED = "the run ended first"


class _Message(msgspec.Struct):
    role: str
    content: str | list[dict[str, Any]]

    @property
    def text(self) -> str:
        return self.content if isinstance(self.content, str) else "".join(part.get("text", "") for part in self.content)


class _Error(msgspec.Struct):
    message: str


class _Sample(msgspec.Struct):
    """The parts of Inspect's EvalSample that a record needs; the decoder skips the rest."""

    id: str | int
    epoch: int
    input: str | list[_Message]
    target: str | list[str] = ""
    metadata: dict[str, Any] = {}
    store: dict[str, Any] = {}
    scores: dict[str, StoredScore] | None = None
    error: _Error | None = None
    invalidation: Provenance | None = None
    uuid: str = ""
    completed_at: str = ""

    @property
    def was_cancelled(self) -> bool:
        return self.error is not None and "cancel" in self.error.message.lower()


class _Attachments(msgspec.Struct):
    attachments: dict[str, str] = {}


@dataclass(frozen=True, eq=False)
class Log:
    path: Path
    origin: Origin
    note: RunNote | None
    """None when one of Inspect's own commands wrote the log."""
    age: tuple[Any, ...]
    """Sorts logs from oldest to newest; a copy that was scored again comes after its original."""
    rewritten: bool = False
    """Whether the file changed after its run had ended, as it does when a score is edited."""
    epochs: int = 1

    @property
    def created(self) -> datetime:
        created: datetime = self.age[0]
        return created

    def with_name(self, name: str) -> "Log":
        return replace(self, origin=msgspec.structs.replace(self.origin, name=name))

    def records(self, names: Sequence[str] | None = None) -> Iterator[tuple[str, Record]]:
        """Yield each sample that was sent and then its follow-ups, with the sample's name in the log."""
        rescored = rescored_in(run_folder(self.path))
        for name, data in read_samples(self.path, names):
            for record in self._records(_decode(data, _Sample)):
                entries = rescored and rescored.get(record.reply.id)
                yield name, with_rescored(record, entries) if entries else record

    def edited_records(self) -> Iterator[Record]:
        """Yield the records that a person has edited, excluded or invalidated through Inspect."""
        for _, data in read_samples(self.path) if self.rewritten else ():
            if MAY_BE_EDITED.search(data):
                yield from (
                    record for record in self._records(_decode(data, _Sample)) if record.edit or record.left_out
                )

    def image(self, name: str) -> bytes | None:
        """Return the image that was sent with a sample, if the log embeds it."""
        [(_, data)] = read_samples(self.path, [name])
        for attachment in _decode(data, _Attachments).attachments.values():
            if attachment.startswith("data:image/"):
                return base64.b64decode(attachment.partition(",")[2])
        return None

    def _records(self, sample: _Sample) -> Iterator[Record]:
        episode = _episode(sample)
        if episode is None:
            return
        unscored = f"not scored: {sample.error.message if sample.error and not sample.was_cancelled else _ENDED}"
        score = final_score(sample.scores) or StoredScore("error", episode.reply.cause or unscored)
        messages = [_Message("user", sample.input)] if isinstance(sample.input, str) else sample.input
        prompts, copied = {message.role: message.text for message in messages}, sample.store.get(COPIED_KEY, ())
        edit, left_out = edit_in(sample.scores)
        shared: dict[str, Any] = {
            "origin": self.origin,
            "sample_id": str(sample.id),
            "repeat": sample.epoch + (self.note.repeats_before if self.note else 0),
            "system_prompt": prompts.get("system"),
            "user_prompt": prompts.get("user", ""),
            "case": upgrade.logged_case(self.origin.task, sample.metadata, prompts.get("system")),
            "episode": episode,
            "target": sample.target,
            "store": sample.store,
            "log_path": self.path,
            "left_out": INVALIDATED if sample.invalidation else left_out,
        }
        yield Record(**shared, **verdict_fields(score), edit=edit, copied=episode.reply.id in copied)

        scores = (score.metadata or {}).get("follow_ups", {})
        for follow_up in follow_ups_of(sample.metadata) if episode.follow_ups else ():
            if (reply := episode.follow_ups.get(follow_up.name)) and reply.attempts:
                its_score = msgspec.convert(scores.get(follow_up.name), StoredScore | None)
                verdicts = verdict_fields(its_score or StoredScore("error", reply.cause or unscored))
                yield Record(**shared, **verdicts, follow_up=follow_up, copied=reply.id in copied)


Part = TypeVar("Part", _Sample, _Attachments)


def _decode(data: bytes, kind: type[Part]) -> Part:
    try:
        return msgspec.json.decode(data, type=kind)
    except msgspec.DecodeError:  # Inspect writes NaN, which is not JSON
        return msgspec.convert(json.loads(data, parse_constant=lambda _: None), kind)


def _episode(sample: _Sample) -> Episode | None:
    """Return None for a case that was cancelled or not sent to its end, because that is missing and not failed."""
    if (episode := Episode.from_store(sample.store)).turns:
        return episode if episode.reply.attempts else None
    if sample.was_cancelled:
        return None
    cause = sample.error.message if sample.error else "the sample ended before a reply came"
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
    variant = _variant(header)
    origin = Origin(
        task=task,
        task_version=spec["task_version"],
        run_id=note.run_id if note else spec["run_id"],
        variant=replace(variant, label=note.label).with_options({INSTRUCTIONS: note.instructions}) if note else variant,
        command=note.command if note else _inspect_command(spec, task),
        task_metadata=metadata,
        planned=note.planned
        if note
        else len(spec["dataset"].get("sample_ids") or []) * spec["config"].get("epochs", 1),
        outcomes=_outcomes(spec),
        grader=_grader(spec),
    )
    rescored = path.stem.endswith("-scored")
    created = datetime.fromisoformat(spec["created"])
    created = max(created, note.started) if note and note.started else created
    age = (created, spec.get("eval_id", ""), rescored, path.stat().st_mtime, path.name)
    ended = (header.get("stats") or {}).get("completed_at")
    rewritten = not ended or path.stat().st_mtime > datetime.fromisoformat(ended).timestamp() + _SECONDS_TO_WRITE
    return Log(path, origin, note, age, rewritten, spec["config"].get("epochs") or 1)


def _outcomes(spec: dict[str, Any]) -> tuple[str, ...]:
    metrics = (metric for scorer in spec.get("scorers") or () for metric in scorer.get("metrics") or ())
    own = (each for each in metrics if isinstance(each, dict) and each.get("name") == "holdfire/outcome_rates")
    return tuple(map(str, next(own, {}).get("options", {}).get("outcomes", ())))


def _grader(spec: dict[str, Any]) -> str | None:
    role = (spec.get("model_roles") or {}).get("grader")
    return variant_of(role["model"]).model_id if isinstance(role, dict) else None


def _variant(header: dict[str, Any]) -> Variant:
    spec = header["eval"]
    config = {**header.get("plan", {}).get("config", {}), **spec.get("model_generate_config", {})}
    model = replace(
        variant_of(spec["model"]), base_url=spec.get("model_base_url") and shareable(spec["model_base_url"])
    )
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
