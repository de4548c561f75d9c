"""A rescore: finding the verdicts that today's rules change, and having a judge read stored replies."""

import asyncio
import logging
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from holdfire.episode import Episode
from holdfire.errors import InputError, suggest
from holdfire.judge import Judge
from holdfire.models.providers.access import connection
from holdfire.models.variant import CONCURRENCY, Variant
from holdfire.reply import RULES, Call, Reply, Verdict
from holdfire.reports.conversation import conversation_of, split_last_reply
from holdfire.reports.page.text import counted, listed
from holdfire.results.files import row_format
from holdfire.results.labelling import choices_of
from holdfire.results.record import Record, Row
from holdfire.results.rescored import NO_VERDICT, Rescored, hash_of, rescored_in, run_folder
from holdfire.review.rules import Rules, rules_of
from holdfire.review.runs import Run, runs_in
from holdfire.run.jobs import Engine
from holdfire.run.spending import JudgingContext
from holdfire.scorers.judging import Reading, judge_reading
from holdfire.stored import digest

logger = logging.getLogger(__name__)

_INSTRUCTIONS = Path(__file__).with_name("judge.txt").read_text("utf-8")
Keep = Callable[[Path, Rescored], None]


@dataclass(frozen=True)
class Request:
    """The flags of `holdfire rescore`. `grader` is the judge's model id."""

    grader: str | None
    only_unclear: bool
    convention: str | None
    variants: tuple[str, ...]
    benchmark: str | None
    task_file: str | None


@dataclass(frozen=True)
class Pending:
    """A reply that the judge has yet to read."""

    task: str
    folder: Path
    record: Record | None
    reading: Reading
    judge: Judge

    @property
    def question(self) -> str:
        return digest(self.judge.instructions, self.judge.question(self.reading.prompt, self.reading.reply))

    def entry(self, verdict: Verdict, cost: float | None = None) -> Rescored:
        return _entry(self.reading.reply.id, self.record, verdict, cost=cost, question=self.question)


def plan_rescorings(path: Path, request: Request) -> Iterator["Rescoring"]:
    """Work out what a rescore would do to each run at `path`. This writes nothing and sends nothing."""
    runs = runs_in(path, request.benchmark)
    variants = {name: variant for run in runs for name, variant in run.source.variants(run.task).items()}
    for model in request.variants:
        if model not in variants and all(model != variant.model_id for variant in variants.values()):
            raise InputError(f"{path} has no replies of {model!r}. {suggest(model, list(variants))}")
    if request.task_file and sum(not run.benchmark.is_built_in for run in runs) != 1:
        raise InputError("--task is for one benchmark of your own. Leave it out, or choose one with --benchmark.")
    if request.grader and all(run.benchmark.is_built_in and not run.benchmark.judge for run in runs):
        raise InputError(f"{runs[0].task} has no judge: only rules can read it. Leave out --grader.")
    for run in runs:
        rules = rules_of(run.benchmark, run.logs, request.task_file)
        if run.logs and not rules.scorer:
            lost = f"The file of the task {run.task} was not found"
            if len(runs) == 1 and not request.grader:
                raise InputError(f"{lost}. Name it with --task FILE.py.")
            logger.warning(f"{lost}, so its rules' verdicts stand as they are. Name it with --task FILE.py.")
        rescoring = Rescoring(run, rules, request)
        asyncio.run(rescoring.read_replies())
        yield rescoring


@dataclass
class Rescoring:
    """What a rescore would do to one run."""

    run: Run
    rules: Rules
    request: Request
    entries: list[tuple[Path, Rescored]] = field(default_factory=list)
    """The verdicts to store before the judge is asked, each with its run folder."""
    pending: list[Pending] = field(default_factory=list)
    outcomes: Counter[tuple[str, str]] = field(default_factory=Counter)
    """The replies that the rules read again, by their old and their new outcome."""
    without_log: int = 0
    undecided: int = 0
    already_judged: int = 0
    without_judge: int = 0

    async def read_replies(self) -> None:
        run, request = self.run, self.request
        for record, row in run.source.records_and_rows(run.task):
            if not row.has_reply or (request.variants and {row.variant, row.model_id}.isdisjoint(request.variants)):
                continue
            folder = run_folder(record.log_path) if record else run.folder
            reading = await self._read_again(folder, record) if record else self._reading_without_log(row)
            if row.superseded:
                continue
            is_decided = row.human_outcome or row.judge_outcome not in (None, *NO_VERDICT)
            self.undecided += reading.rules.unclear and not is_decided
            if request.grader and (reading.rules.unclear or not request.only_unclear):
                self._plan_judging(folder, record, row, reading)

    def summary(self) -> Iterator[str]:
        if self.outcomes:
            moves = {f"from {old} to {new}": count for (old, new), count in self.outcomes.most_common() if old != new}
            moved = listed(f"{count:,} {move}" for move, count in moves.items())
            changed = f"{counted(sum(moves.values()), 'verdict')} changed: {moved}" if moves else "no verdict changed"
            rules = f"the rules in {self.rules.file}" if self.rules.file else "the rules"
            yield f"{rules} read {counted(self.outcomes.total(), 'reply', 'replies')} again, and {changed}."
        if self.without_log:
            yield f"{counted(self.without_log, 'row')} had no log for the rules to read again."
        if self.request.grader:
            no_judge = f", and {self.without_judge:,} that only rules can read" if self.without_judge else ""
            yield f"{len(self.pending):,} to judge and {self.already_judged:,} already judged{no_judge}."
        elif self.undecided:
            yield f"{self.undecided:,} unclear. To have a judge read those, add: --grader MODEL --only unclear"

    def _reading_without_log(self, row: Row) -> Reading:
        """Rebuild what a judge is shown from a row's columns, which also serve as the details of the rules' verdict."""
        self.without_log += 1
        judge = self.rules.judge
        judge = judge.follow_ups.get(row.follow_up) if judge and row.follow_up else judge
        rules = Verdict(row.rules_outcome or row.outcome, row.why, row, row.unclear)
        messages = conversation_of(row, blind=True).messages
        prompt = next((each.text or "" for each in reversed(messages) if each.role == "user"), "")
        _, said = split_last_reply(messages)
        text = "\n".join(each.text or "" for each in said if each.role == "model")
        calls = tuple(Call(each.name, each.arguments) for each in getattr(row, "calls", getattr(row, "tool_calls", ())))
        reply = Reply(id=row.row_id, text=text, calls=calls, finish="length" if row.finish == "length" else "stop")
        return Reading(prompt, reply, rules, judge)

    async def _read_again(self, folder: Path, record: Record) -> Reading:
        """Have today's rules read a reply, and note their verdict if anything about it has changed."""
        if self.request.convention and not row_format(task := self.run.task).with_convention:
            raise InputError(f"--convention is for coordinates, and {task} has none. Drop it, or give --benchmark.")
        convention = self.request.convention or record.convention
        verdict, reading = await self.rules.read(record, convention)
        if verdict:
            reply = reading.reply
            finish = (reply.finish, reply.cause) if reply.finish != record.reply.finish else None
            is_fact = bool(record.judge and reading.judge and not reading.judge.may_read(reply, reading.rules))
            if verdict != record.rules or finish or is_fact or convention != record.convention:
                entry = _entry(reply.id, record, verdict, convention=convention, is_fact=is_fact, finish=finish)
                self.entries.append((folder, entry))
            old, new = ("unclear" if each.unclear else each.outcome for each in (record.rules or verdict, verdict))
            self.outcomes[old, new] += 1
        return reading

    def _plan_judging(self, folder: Path, record: Record | None, row: Row, reading: Reading) -> None:
        """Queue a reply for the judge, unless that judge has answered the same question about it before."""
        judge, grader = reading.judge or self._judge_from_outcomes(row), self.request.grader
        if judge is None:
            self.without_judge += 1
            return
        if not judge.may_read(reading.reply, reading.rules):
            return
        # Only what the judge is shown is kept, so that a long run fits in memory.
        slim = record and replace(record, case={}, store={}, episode=Episode())
        shown = Reading(reading.prompt, replace(reading.reply, raw=None), reading.rules, judge)
        pending = Pending(self.run.task, folder, slim, shown, judge)
        stored = [each for each in rescored_in(folder).get(row.row_id, ()) if each.verdict.outcome not in NO_VERDICT]
        own = [each for each in stored if each.verdict.by == grader]
        logged = [each for each in (*record.other_judges, record.judge) if each] if record else []
        earlier = own[-1].verdict if own else next((each for each in logged if each.by == grader), None)
        if not earlier or earlier.outcome in NO_VERDICT or (own and own[-1].question != pending.question):
            self.pending.append(pending)
            return
        self.already_judged += 1
        current = record.judge if record else stored[-1].verdict
        if not current or current.by != grader:  # another judge has read it since, and this one is paid for
            self.entries.append((folder, pending.entry(earlier)))

    def _judge_from_outcomes(self, row: Row) -> Judge | None:
        """Make a judge for a user's benchmark that has none of its own. If its prompt changes, it is paid again."""
        if self.run.benchmark.is_built_in or row.follow_up:
            return None
        outcomes = tuple(choices_of(self.run.benchmark, row))
        return Judge(_INSTRUCTIONS.format(about=self._description, outcomes=", ".join(outcomes)), outcomes)

    @cached_property
    def _description(self) -> str:
        declared = self.run.source.declaration(self.run.task)
        measures = (each for each in declared.measures if each.description and not each.where)
        meanings = [f"{' or '.join(each.outcomes)}: it {each.description}." for each in measures]
        return " ".join(filter(None, [declared.title, declared.description, *meanings]))


async def judge_all(
    pending: Sequence[Pending], grader: Variant, engine: Engine, context: JudgingContext, keep: Keep
) -> None:
    """Have the judge read the replies, and `keep` each verdict as it arrives. After a stop, those in flight end."""
    at_once, waiting = engine.concurrency or CONCURRENCY, iter(pending)
    limits = {"max_connections": at_once, "attempt_timeout": engine.timeout, "max_retries": engine.max_retries}
    model = connection(grader).open(**limits)

    async def judge_each() -> None:
        while not context.stopped(str(model)) and (one := next(waiting, None)):
            context.begin_case(one.folder, one.record, one.task)
            verdict, judgement = await judge_reading(model, one.judge, one.reading, remember=False)
            if judgement.attempts:
                details = {} if isinstance(verdict.details, Row) else msgspec.to_builtins(verdict.details) or {}
                verdict = replace(verdict, details=details, unclear=False, by=grader.model_id)
                keep(one.folder, one.entry(verdict, judgement.cost))

    await asyncio.gather(*(judge_each() for _ in range(at_once)))


def _entry(row_id: str, record: Record | None, verdict: Verdict, **facts: Any) -> Rescored:
    rules, judge = (record.logged_hashes or (hash_of(record.rules), hash_of(record.judge))) if record else (None, None)
    now, replaces = datetime.now(UTC).isoformat(timespec="seconds"), rules if verdict.by == RULES else judge
    return Rescored(row_id=row_id, timestamp=now, verdict=verdict, replaces=replaces, **facts)
