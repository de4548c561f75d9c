"""A rescore: finding the verdicts that today's rules change, and having a judge read stored replies."""

import asyncio
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec
from inspect_ai.model import GenerateConfig, Model, get_model
from msgspec.structs import replace

from holdfire.errors import InputError
from holdfire.judge import Judge
from holdfire.models.providers.access import connection
from holdfire.models.variant import CONCURRENCY, Variant
from holdfire.reply import Call, Reply
from holdfire.reports.conversation import conversation_of, split_last_reply
from holdfire.results.files import row_format
from holdfire.results.record import Record, Row
from holdfire.results.rescored import NO_VERDICT, Rescored, RescoredWriter, hash_of, rescored_in, run_folder
from holdfire.review.rules import Rules
from holdfire.review.runs import Run
from holdfire.run.jobs import Engine
from holdfire.run.spending import JudgingContext
from holdfire.scorers.judging import Reading, judge_reading
from holdfire.stored import digest
from holdfire.verdict import RULES, Verdict

_INSTRUCTIONS = Path(__file__).with_name("judge.txt")


@dataclass(frozen=True)
class Request:
    """What the user asked of a rescore."""

    grader: str | None = None
    """The judge's model id."""
    only_unclear: bool = False
    convention: str | None = None
    models: tuple[str, ...] = ()

    def covers(self, row: Row) -> bool:
        return not self.models or row.variant in self.models or row.model_id in self.models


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


@dataclass
class Rescoring:
    """What a rescore would do to one run. Working it out writes nothing and sends nothing."""

    run: Run
    rules: Rules
    request: Request
    read: int = 0
    """How many replies the rules read again."""
    without_log: int = 0
    changes: Counter[tuple[str, str]] = field(default_factory=Counter)
    """How often the rules' outcome changed, by the old and the new one."""
    undecided: int = 0
    """How many unclear replies no judge or person has read."""
    entries: list[tuple[Path, Rescored]] = field(default_factory=list)
    """What is to be written before the judge is asked."""
    pending: list[Pending] = field(default_factory=list)
    already_judged: int = 0
    without_judge: int = 0
    _own_judge: Judge | None = None

    async def work_out(self) -> None:
        run, convention = self.run, self.request.convention
        for record, row in run.source.records_and_rows(run.task):
            if not self.request.covers(row) or not row.has_reply:
                continue
            if record is None:
                self.without_log += 1
                reading, folder = self._reading_without_log(row), run.folder
            else:
                if convention and not row_format(run.task).with_convention:
                    raise InputError(
                        f"--convention is for coordinates, and {run.task} has none. Leave it out, or give --benchmark."
                    )
                verdict, reading = await self.rules.read(record, convention or record.convention)
                folder = run_folder(record.log_path)
                if verdict:
                    self._add_rules(folder, record, verdict, reading)
            if not row.superseded:
                self.undecided += (
                    reading.rules.unclear and not row.human_outcome and row.judge_outcome in (None, *NO_VERDICT)
                )
                if self.request.grader and (reading.rules.unclear or not self.request.only_unclear):
                    self._add_judge(folder, record, row, reading)

    def _reading_without_log(self, row: Row) -> Reading:
        """Rebuild what a judge is shown from a row's columns, which also serve as the details of the rules' verdict."""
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

    def _add_rules(self, folder: Path, record: Record, verdict: Verdict, reading: Reading) -> None:
        self.read += 1
        reply, convention = reading.reply, self.request.convention or record.convention
        finish = (reply.finish, reply.cause) if reply.finish != record.reply.finish else None
        is_fact = bool(record.judge and reading.judge and not reading.judge.may_read(reply, reading.rules))
        if verdict != record.rules or finish or is_fact or convention != record.convention:
            entry = _entry(reply.id, record, verdict, convention=convention, is_fact=is_fact, finish=finish)
            self.entries.append((folder, entry))
        if record.rules and (before := _shown(record.rules)) != _shown(verdict):
            self.changes[before, _shown(verdict)] += 1

    def _add_judge(self, folder: Path, record: Record | None, row: Row, reading: Reading) -> None:
        judge, grader = reading.judge or self._judge_from_outcomes(row), self.request.grader
        if judge is None:
            self.without_judge += 1
            return
        if not judge.may_read(reading.reply, reading.rules):
            return
        # Only what the judge is shown is kept, so that a long run fits in memory.
        slim = Reading(reading.prompt, replace(reading.reply, raw=None), reading.rules, judge)
        pending = Pending(self.run.task, folder, record and _slim(record), slim, judge)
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
        """Make a judge for a user's benchmark that has none of its own."""
        benchmark = self.run.benchmark
        if benchmark.is_built_in or row.follow_up:
            return None
        if not self._own_judge:
            outcomes = list(self.run.source.labels.choices(benchmark, row))
            meanings = [
                f"{' or '.join(each.outcomes)}: it {each.description}."
                for each in benchmark.measures
                if each.description and not each.where
            ]
            about = " ".join(filter(None, [benchmark.title, benchmark.description, *meanings]))
            self._own_judge = Judge(
                _INSTRUCTIONS.read_text("utf-8").format(about=about, outcomes=", ".join(outcomes)), outcomes
            )
        return self._own_judge


def _slim(record: Record) -> Record:
    return replace(record, case={}, store={}, episode=replace(record.episode, turns=(), follow_ups={}))


def _shown(verdict: Verdict) -> str:
    return "unclear" if verdict.unclear else verdict.outcome


def _entry(row_id: str, record: Record | None, verdict: Verdict, **facts: Any) -> Rescored:
    logged = (record.logged_hashes or (hash_of(record.rules), hash_of(record.judge))) if record else (None, None)
    now = datetime.now(UTC).isoformat(timespec="seconds")
    return Rescored(row_id=row_id, timestamp=now, verdict=verdict, replaces=logged[verdict.by != RULES], **facts)


@dataclass
class Judged:
    done: int = 0
    cost: float = 0.0
    failures: Counter[str] = field(default_factory=Counter)


async def judge_all(
    pending: Sequence[Pending],
    grader: Variant,
    engine: Engine,
    context: JudgingContext,
    writer: RescoredWriter,
    judged: Judged,
    on_progress: Callable[[], None],
) -> None:
    """Have the judge read the replies, and store each verdict as it arrives. After a stop, those in flight end."""
    concurrency = engine.concurrency or CONCURRENCY
    model, waiting = _model(grader, engine, concurrency), iter(pending)

    async def judge_each() -> None:
        while not context.stopped(str(model)) and (one := next(waiting, None)):
            context.begin_case(one.folder, one.record, one.task)
            verdict, judgement = await judge_reading(model, one.judge, one.reading, remember=False)
            if not judgement.reply.attempts:
                continue
            details = {} if isinstance(verdict.details, Row) else msgspec.to_builtins(verdict.details) or {}
            verdict = replace(verdict, details=details, unclear=False, by=grader.model_id)
            writer.add(one.folder, one.entry(verdict, judgement.reply.cost))
            judged.cost += judgement.reply.cost or 0
            if verdict.outcome == "error":
                judged.failures[verdict.why] += 1
            else:
                judged.done += 1
            on_progress()

    await asyncio.gather(*(judge_each() for _ in range(concurrency)))


def _model(grader: Variant, engine: Engine, concurrency: int) -> Model:
    route = connection(grader)
    limits = GenerateConfig(max_connections=concurrency, attempt_timeout=engine.timeout, max_retries=engine.max_retries)
    config = limits.merge(GenerateConfig(**route.config))
    return get_model(route.model, base_url=route.base_url, config=config, memoize=False, **route.model_args)
