"""What is left to send: the tasks' cases, less what the run folder already holds. Real and dry runs share it."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from holdfire.bundled import planning_of
from holdfire.datasets.case import follow_ups_of
from holdfire.errors import InputError
from holdfire.models.variant import Variant, name_at
from holdfire.results.deduplicate import Deduplicator
from holdfire.results.definitions import TaskDefinitions
from holdfire.results.ledger import keys_of
from holdfire.results.record import Record, Row
from holdfire.results.rescored import run_folder
from holdfire.results.source import Source
from holdfire.results.upgrade import journal_fingerprint, may_be_of, with_call_ids
from holdfire.run.earlier_costs import EarlierCosts
from holdfire.run.edits import Edits
from holdfire.run.folder import journals, last_run
from holdfire.run.jobs import Existing
from holdfire.run.journal import journal_at, open_batches
from holdfire.run.workload import Workload, most_reached
from holdfire.stored import case_key_of, is_judge_key, reply_key


@dataclass
class Plan:
    """What is left of one benchmark, in one run folder."""

    workloads: list[Workload]
    folder: Path
    existing: Existing
    costs: EarlierCosts
    resumes: str | None = None
    """The id of the run that it goes on with, where recorded cases are sent again."""
    changed: list[str] = field(default_factory=list)
    """Cells whose recorded replies are to a prompt, tool or image that has now been edited."""
    other_settings: int = 0
    """How many of an older tool's rows count as recorded although they have another temperature or token limit."""
    definitions: TaskDefinitions = field(default_factory=TaskDefinitions)
    """What the folder must be told, so that its figures describe the files as they stand."""
    logged: Deduplicator = field(default_factory=Deduplicator)
    """The replies that the folder's logs hold."""

    @property
    def task(self) -> str:
        return self.workloads[0].name

    def again(self) -> "Plan":
        """Plan the same work again. It resumes the run that is going on, so what that has spent still counts."""
        return make_plan(self.workloads, self.folder, self.existing, resume=True, whole_folder=self.costs.whole_folder)


def make_plan(
    workloads: list[Workload], folder: Path, existing: Existing, resume: bool = False, whole_folder: bool = False
) -> Plan:
    """Drop the cases that `folder` already holds. It writes nothing.

    With `resume`, the last run's own records count as held, whatever `existing` says of those before it. With
    `whole_folder`, all that the folder has cost counts towards a budget, and not only what these cases have.
    """
    for work in workloads:
        work.start_over()
    resumes = None
    if resume and existing in ("add", "replace") and last_run(folder).is_file():
        resumes = last_run(folder).read_text("utf-8")
    elif resume:
        existing = "skip"
    plan = Plan(workloads, folder, existing, EarlierCosts(workloads, folder, existing, resumes, whole_folder), resumes)
    if not folder.is_dir() or existing == "archive":
        return plan

    planning_of(plan.task).check_folder(folder, workloads[0].task.metadata or {})
    source = Source(folder, for_plan=True)
    if inner := {run_folder(log.path) for log in source.logs if log.note and log.origin.task == plan.task} - {folder}:
        raise InputError(f"{folder} holds another run of {plan.task}, in {min(inner)}. Choose another --output-dir.")
    edits = Edits(workloads, source)
    recorded = {work.variant: _Recorded(work, plan, source) for work in workloads}
    for record, row in source.records_and_rows(plan.task, plan.logged, edits.versions):
        edits.see_removal(row)
        if record is None:
            plan.other_settings += _add_imported(row, list(recorded.values()), edits)
        elif held := recorded.get(record.origin.variant):
            edits.see(held.work, record, row)
            held.add(record, row)
        if whole_folder:
            plan.costs.add_row(row, record)

    for held in recorded.values():
        held.reopen_for_follow_ups()
    if any(held.reopened for held in recorded.values()):
        for record in source.records(plan.task):
            if held := recorded.get(record.origin.variant):
                held.replay_if_reopened(record)
    for work in workloads:
        _add_unlogged(work, plan)
    plan.changed, plan.definitions = sorted(edits.changed), edits.definitions()
    plan.costs.superseded = edits.superseded_cost
    return plan


class _Recorded:
    """What a folder holds of one workload. It keeps whole replies only of the cases that must go on."""

    def __init__(self, work: Workload, plan: Plan, source: Source) -> None:
        self.work, self.plan = work, plan
        notes = (log.note for log in source.logs if log.origin.variant == work.variant)
        self._resumed = next((note for note in notes if note and note.run_id == plan.resumes), None)
        work.repeats_before = self._resumed.repeats_before if self._resumed else 0
        self.imported: Counter[str] = Counter()
        self.reopened: dict[str, str] = {}
        """For each case that goes on and has follow-ups: the id of the reply that they branch from."""
        self._settled: dict[str, str] = {}
        self._followed_up: set[tuple[str, str]] = set()

    def add(self, record: Record, row: Row) -> None:
        work, plan = self.work, self.plan
        if plan.existing == "add" and not self._resumed and record.sample_id in work.samples:
            work.repeats_before = max(work.repeats_before, record.repeat)
        counts_as_held = plan.existing == "skip" or record.origin.run_id == plan.resumes
        if not counts_as_held or record.origin.task_version != work.task.version:
            return
        record = self._by_epoch(record)
        key = reply_key(record.sample_id, record.repeat)
        plan.costs.add_record(work, key, record, row)
        if (sample := work.samples.get(record.sample_id)) is None:
            return
        if record.follow_up:
            if work.is_settled_by(record):
                self._followed_up.add((record.episode.reply.id, record.follow_up.key))
        elif key in work.todo and work.is_settled_by(record):
            work.todo.remove(key)
            self.reopened.pop(key, None)
            for replayed in keys_of(record) if work.stored else ():
                work.stored.pop(replayed, None)
            if follow_ups_of(sample.metadata):
                self._settled[key] = record.reply.id
        elif key in work.todo and key not in work.stored:
            self._store(record)
            if follow_ups_of(sample.metadata) and record.reply.finish != "error":
                self.reopened[key] = record.reply.id

    def reopen_for_follow_ups(self) -> None:
        """Take up each settled case again that lacks a follow-up which its reply may lead to."""
        for key, first in self._settled.items():
            follow_ups = follow_ups_of(self.work.samples[key.rpartition("#")[0]].metadata)
            unasked = (each for each in follow_ups if (first, each.key) not in self._followed_up)
            if missing := [each for each in unasked if not self.plan.logged.did_not_reach(first, each.key)]:
                self.work.todo.add(key)
                self.work.follow_ups_left[key] = most_reached(missing)
                self.reopened[key] = first

    def replay_if_reopened(self, record: Record) -> None:
        record = self._by_epoch(record)
        if self.reopened.get(reply_key(record.sample_id, record.repeat)) == record.episode.reply.id:
            self._store(record)
            if self.work.is_settled_by(record):
                self.work.with_verdict.add(record.reply.id)

    def _by_epoch(self, record: Record) -> Record:
        before = self.work.repeats_before
        return replace(record, repeat=record.repeat - before) if before else record

    def _store(self, record: Record) -> None:
        for key, turn in zip(keys_of(record), record.turns, strict=True):
            if turn.reply.finish != "error":
                self.work.stored[key] = with_call_ids(turn.reply)


def _add_imported(row: Row, recorded: list[_Recorded], edits: Edits) -> bool:
    """Count a row that has no log. Return whether it stands for a case that would now have other settings."""
    matching = [held for held in recorded if may_be_of(row, held.work.variant)]
    # The older tools skip a recorded case whatever their config's settings, and their users count on that.
    loosely = not matching and row.task_version is None
    if loosely:
        plain = Variant(row.provider, name_at(row.provider, row.model_id), row.reasoning)
        matching = [held for held in recorded if held.work.job.variant == plain]

    counted = False
    for held in matching if row.follow_up is None else ():
        sample = edits.unedited_sample(held.work, row)
        if sample and held.plan.existing == "skip" and row.outcome != "error":
            held.imported[row.cell] += 1
            # The older tools don't number their repeats.
            key = reply_key(str(sample.id), held.imported[row.cell] if row.task_version is None else row.repeat)
            held.work.todo.discard(key)
            held.work.stored.pop(key, None)
            held.plan.costs.add_row(row)
            counted = True
    return counted and loosely


def _add_unlogged(work: Workload, plan: Plan) -> None:
    """Count what is paid for but in no log: the replies in journals, and the cases in open batches."""
    earlier = journal_fingerprint(work.name, work.task.version, work.job.variant, work.task.config)
    for fingerprint in filter(None, (earlier, work.fingerprint)):
        for path in sorted(journals(plan.folder).glob(f"{fingerprint}-*.jsonl")):
            for key, reply in journal_at(path).read_new():
                if plan.logged.has_reply(reply.id):
                    continue
                plan.costs.add_reply(work, key, reply)
                if (case := case_key_of(key)) in work.cases.most_requests:
                    work.stored[key] = with_call_ids(reply)
                    if key == case:
                        work.todo.add(key)
                    elif case in work.follow_ups_left and not is_judge_key(key):
                        work.follow_ups_left[case] -= 1
    for batch in open_batches(plan.folder, work.fingerprint):
        work.in_batches |= work.todo.intersection(map(case_key_of, batch.keys))
    work.todo -= work.in_batches
    if work.only_replays:
        work.todo &= work.stored.keys()
