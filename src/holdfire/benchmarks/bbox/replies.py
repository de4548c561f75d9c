"""Replies that were collected elsewhere, scored against a suite into an ordinary log. No model is asked."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any, ClassVar, NamedTuple

import msgspec
from inspect_ai.dataset import Sample
from inspect_ai.log import EvalConfig, EvalDataset, EvalLog, EvalSample, EvalSpec, write_eval_log
from pydantic import BeforeValidator, Field, ValidationError

from holdfire.benchmarks.bbox.row import OFFLINE
from holdfire.datasets.bbox.case import BboxCase
from holdfire.datasets.bbox.formats import as_text
from holdfire.datasets.bbox.framing import budget_for, framing_for, unknown_family
from holdfire.datasets.bbox.samples import cases
from holdfire.datasets.bbox.suite import Suite
from holdfire.datasets.samples import case_of
from holdfire.episode import Episode, Turn
from holdfire.errors import InputError, raise_problems
from holdfire.files.documents import read_records
from holdfire.files.validation import NonBlank, UserModel, problems_of
from holdfire.limits import MAX_CASES
from holdfire.models.chat import read_finish
from holdfire.models.variant import Variant
from holdfire.reply import Reply
from holdfire.reports.page.text import counted, listed
from holdfire.results.record import RunNote
from holdfire.scorers.bbox.scorer import score_of
from holdfire.scorers.bbox.verdict import read_verdict
from holdfire.stored import FORMAT_KEY, FORMAT_VERSION, OPTIONS_KEY, RUN_KEY, digest

logger = logging.getLogger(__name__)

_SCORER: Any = {"name": "grounding"}  # Inspect does not export the type that it turns this into


class ReplyRow(UserModel):
    own_keys_ok: ClassVar[bool] = True

    id: NonBlank
    reply: Annotated[str, BeforeValidator(as_text)]
    finish_reason: str | None = None
    cost: float | None = Field(default=None, ge=0)
    latency: float | None = Field(default=None, ge=0)


class Scored(NamedTuple):
    """One file's replies, as a log. Its name is the same whenever they are scored alike, so it replaces the last."""

    log: EvalLog
    file_name: str
    missing: int

    def write(self, folder: Path) -> None:
        draft = folder / f".{self.file_name}"
        write_eval_log(self.log, str(draft))
        draft.replace(folder / self.file_name)


def read_replies(path: Path) -> dict[str, list[ReplyRow]]:
    """Return the file's replies by id. Several replies to one id are its runs."""
    rows: dict[str, list[ReplyRow]] = defaultdict(list)
    problems = []
    for count, (line, record) in enumerate(read_records(path), start=1):
        if count > MAX_CASES:
            raise InputError(f"{path}: more than the limit of {MAX_CASES:,} replies. Split the file.")
        try:
            row = ReplyRow.model_validate(record)
            rows[row.id].append(row)
        except ValidationError as error:
            problems += [f"line {line}: {problem}" for problem in problems_of(error)]
    raise_problems(path, problems)
    if not rows:
        raise InputError(f'{path}: holds no replies. Write one {{"id": ..., "reply": ...}} a line.')
    return rows


def score_replies(
    path: Path,
    suite: Suite,
    *,
    model: str = "",
    label: str | None = None,
    convention: str | None = None,
    max_pixels: int | None = None,
    limit: int | None = None,
    command: str = "",
) -> Scored:
    """`model` names the line, and its family tells how the replies are read. Without it, the file names the line."""
    rows, variant = read_replies(path), Variant(OFFLINE, model or path.stem, label=label)
    max_pixels = max_pixels or budget_for(model, convention)
    framing, chosen = framing_for(model, convention, max_pixels), suite.spread(limit)
    if not any(target.id in rows for target in chosen.targets):
        examples = f"It has {next(iter(rows))!r:.80}, and the suite {chosen.targets[0].id!r:.80}"
        raise InputError(f"{path}: none of its ids is in the suite {suite.name}. {examples}. Check --suite.")
    missing = [target.id for target in chosen.targets if target.id not in rows]
    notes = list(_notes(path, rows, suite, missing))
    if not convention and (unknown := unknown_family(model, str(variant))):
        notes.append(unknown)
    for note in notes:
        logger.warning(note)

    content = digest(sorted((name, [row.model_dump() for row in its]) for name, its in rows.items()))
    options = {"convention": framing.convention.name, "max_pixels": max_pixels, "replies": content[:8]}
    variant = variant.with_options(options)
    run_id, now = digest(variant.name, variant.label, variant.settings, suite.name), datetime.now(UTC)
    samples = [
        _scored(sample, row, repeat, run_id, now)
        for target, sample in zip(chosen.targets, cases(chosen, framing), strict=True)
        for repeat, row in enumerate(rows.get(target.id, ()), start=1)
    ]
    planned = len(samples) + len(missing)
    run = RunNote(run_id=run_id, command=command, planned=planned, label=variant.label, started=now)
    metadata = {FORMAT_KEY: FORMAT_VERSION, RUN_KEY: msgspec.to_builtins(run), OPTIONS_KEY: dict(variant.options)}
    spec = EvalSpec(
        created=now.isoformat(),
        run_id=run_id,
        task="holdfire/bbox",
        task_version=1,
        dataset=EvalDataset(name=suite.name, samples=len(chosen.targets) - len(missing)),
        model=variant.inspect_name,
        scorers=[_SCORER],
        config=EvalConfig(epochs=max(sample.epoch for sample in samples)),
        metadata=metadata | {"suite": suite.name, "convention": framing.convention.name, "notes": notes},
    )
    name = re.sub(r"[^A-Za-z0-9]+", "-", str(variant))[-60:]
    return Scored(EvalLog(status="success", eval=spec, samples=samples), f"{name}_bbox_{run_id}.eval", len(missing))


def _scored(sample: Sample, row: ReplyRow, repeat: int, run_id: str, now: datetime) -> EvalSample:
    ending = read_finish(row.finish_reason).reply
    reply = Reply(
        text=row.reply,
        finish=ending.finish,
        cause=ending.cause,
        id=digest(run_id, sample.id, repeat),
        timestamp=now.isoformat(),
        cost=row.cost,
        latency=row.latency,
    )
    return EvalSample(
        id=str(sample.id),
        epoch=repeat,
        input="",  # what the model was asked is not known
        target="",
        metadata=sample.metadata or {},
        store=Episode((Turn(reply),)).to_store(),
        scores={"grounding": score_of(read_verdict(reply, case_of(sample.metadata, BboxCase)))},
    )


def _notes(path: Path, rows: Mapping[str, list[ReplyRow]], suite: Suite, missing: list[str]) -> Iterator[str]:
    known = {target.id for target in suite.targets}
    unknown = [name for name in rows if name not in known]
    repeated = [name for name, its in rows.items() if len(its) > 1 and name in known]
    for names, words, noun in (
        (missing, "is missing the reply to {}, which no rate counts", "target"),
        (unknown, "has {} that the suite lacks, left out", "unknown id"),
        (repeated, "has several replies to {}, each counted as one run", "target"),
    ):
        if names:
            yield f"{path.name} {words.format(counted(len(names), noun))}: {listed([name[:80] for name in names], 5)}."
