"""Replies that were collected elsewhere, scored against a suite into an ordinary log. No model is asked."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from itertools import product
from pathlib import Path
from typing import Annotated, Any, ClassVar

import msgspec
from inspect_ai.dataset import Sample
from inspect_ai.log import EvalConfig, EvalDataset, EvalLog, EvalSample, EvalSpec, write_eval_log
from pydantic import BeforeValidator, Field, ValidationError

from holdfire.benchmarks.bbox.catalog import catalog_of, refuse_other_suite, save_catalog
from holdfire.benchmarks.bbox.row import OFFLINE
from holdfire.cli.console import command_line, say
from holdfire.cli.flags import Flags
from holdfire.cli.report import show_reports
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
from holdfire.reports.derive import derive
from holdfire.reports.output import Output
from holdfire.reports.page.text import counted, listed
from holdfire.results.finding import keep_unlogged_rows
from holdfire.results.record import RunNote
from holdfire.run.folder import claim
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


def score_files(files: Sequence[Path], suite: Suite, flags: Flags, options: Mapping[str, Any], output: Output) -> int:
    """Score each file under each convention and size that is given. The status is 1 if any target has no reply."""
    if len(flags.models) > 1:
        raise InputError("With --replies, --model names the one model that gave them. Score each model's file apart.")
    for warning in suite.warnings:
        logger.warning(warning)
    readings = product(files, options["convention"] or [None], options["max_pixels"] or [None])
    logs = dict(_log_of(file, suite, "".join(flags.models), options, name, size) for file, name, size in readings)
    replies = counted(sum(len(log.samples or ()) for log in logs.values()), "reply", "replies")
    folder, catalog = output.folder, catalog_of(suite)
    refuse_other_suite(folder, catalog)
    if flags.dry_run:
        say(f"Dry run: {replies} would be scored against the suite {suite.name}.")
        return 0
    with claim(folder, (1, 1)):
        keep_unlogged_rows(folder)
        save_catalog(folder, catalog)
        for name, log in logs.items():
            draft = folder / f".{name}"
            write_eval_log(log, str(draft))
            draft.replace(folder / name)
        say(f"Scored {replies} against the suite {suite.name}, in {folder}")
        show_reports(derive(folder, output, "bbox"))
    wanted = len(suite.spread(options["limit"]).targets)
    return int(any(log.eval.dataset.samples != wanted for log in logs.values()))


def _log_of(
    path: Path, suite: Suite, model: str, options: Mapping[str, Any], convention: str | None, max_pixels: int | None
) -> tuple[str, EvalLog]:
    """Return one file's log with its name, which is the same whenever it is scored alike, so that it replaces the last.

    `model` names the line, and its family tells how the replies are read. Without it, the file names the line.
    """
    rows, label = read_replies(path), options["label"]
    max_pixels = max_pixels or budget_for(model, convention)
    framing, chosen = framing_for(model, convention, max_pixels), suite.spread(options["limit"])
    if not any(target.id in rows for target in chosen.targets):
        examples = f"It has {next(iter(rows))!r:.80}, and the suite {chosen.targets[0].id!r:.80}"
        raise InputError(f"{path}: none of its ids is in the suite {suite.name}. {examples}. Check --suite.")
    missing = [target.id for target in chosen.targets if target.id not in rows]
    variant = Variant(OFFLINE, model or path.stem, label=label)
    notes = list(_notes(path, rows, suite, missing))
    if not convention and (unknown := unknown_family(model, str(variant))):
        notes.append(unknown)
    for note in notes:
        logger.warning(note)

    content = digest(sorted((name, [row.model_dump() for row in its]) for name, its in rows.items()))
    settings = {"convention": framing.convention.name, "max_pixels": max_pixels, "replies": content[:8]}
    variant = variant.with_options(settings)
    run_id, now = digest(variant.name, variant.label, variant.settings, suite.name), datetime.now(UTC)
    samples = [
        _scored(sample, row, repeat, run_id, now)
        for target, sample in zip(chosen.targets, cases(chosen, framing), strict=True)
        for repeat, row in enumerate(rows.get(target.id, ()), start=1)
    ]
    run = RunNote(run_id=run_id, command=command_line(), planned=len(samples) + len(missing), label=label, started=now)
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
    return f"{name}_bbox_{run_id}.eval", EvalLog(status="success", eval=spec, samples=samples)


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
    repeated = [name for name, runs in rows.items() if len(runs) > 1 and name in known]
    for names, words, noun in (
        (missing, "is missing the reply to {}, which no rate counts", "target"),
        (unknown, "has {} that the suite lacks, left out", "unknown id"),
        (repeated, "has several replies to {}, each counted as one run", "target"),
    ):
        if names:
            yield f"{path.name} {words.format(counted(len(names), noun))}: {listed([name[:80] for name in names], 5)}."
