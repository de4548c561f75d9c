"""What a command's cases have cost before it starts, which counts towards its budget."""

from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

from holdfire.models.prices import priced
from holdfire.reply import Reply
from holdfire.results.ledger import Costs, Entry, ledger_of
from holdfire.results.record import Record, Row
from holdfire.results.source import Source
from holdfire.results.study_folder import run_folders_in
from holdfire.run.budget import Budget
from holdfire.run.jobs import Existing
from holdfire.run.journal import open_batches
from holdfire.run.workload import Workload
from holdfire.stored import case_key_of, is_judge_key


class EarlierCosts:
    """What one run folder has spent on a task's cases, or with `whole_folder` on anything at all.

    It covers the whole task, not one command's share, so that the parts of a job array share one budget.
    """

    def __init__(
        self, workloads: Sequence[Workload], folder: Path, existing: Existing, resumes: str | None, whole_folder: bool
    ) -> None:
        self.folder, self.ledger = folder, ledger_of(folder)
        self.superseded = 0.0
        """What the replies to a prompt, tool or image that has since been edited have cost."""
        self._cases = {work.fingerprint: work.cases for work in workloads}
        self.whole_folder, self._existing, self._resumes = whole_folder, existing, resumes
        self._costs = Costs(self.ledger.read_new() if existing != "archive" else (), self._counts)
        self.spending = self._costs.spending
        """It includes the expected cost of the batches that have yet to be collected."""
        for batch in open_batches(folder):
            self.spending.total += batch.expected_cost * fmean(self._is_planned(batch.work, key) for key in batch.keys)

    def add_record(self, work: Workload, key: str, record: Record, row: Row) -> None:
        if self._is_planned(work.fingerprint, key):
            for reply in (priced(turn.reply, work.variant) for turn in record.turns):
                self._costs.add(reply.id, reply.cost)
            self._costs.add_row(row, record)

    def add_row(self, row: Row, record: Record | None = None) -> None:
        if row.task_version is not None:  # what an older tool spent was never part of a budget
            self._costs.add_row(row, record)

    def add_reply(self, work: Workload, key: str, reply: Reply) -> None:
        if self._is_planned(work.fingerprint, key):
            self._costs.add(reply.id, (reply if is_judge_key(key) else priced(reply, work.variant)).cost)

    def _counts(self, entry: Entry) -> bool:
        """Whether the entry counts. A run that sends recorded cases again counts only its own."""
        if self._existing != "skip":
            return entry.run == self._resumes
        return self._is_planned(entry.work, entry.key)

    def _is_planned(self, work: str, key: str) -> bool:
        if self.whole_folder or not key:  # a judge's probe has no key
            return self.whole_folder or work in self._cases
        sample_id, _, repeat = case_key_of(key).rpartition("#")
        cases = self._cases.get(work)
        return cases is not None and sample_id in cases.all_ids and int(repeat) <= cases.repeats


def spent_in(folder: Path) -> float:
    """Return all that a run folder has cost, with the expected cost of its open batches."""
    source, entries = Source(folder), ledger_of(folder).read_new()
    logged = sum(source.spending(task).total for task in source.tasks)
    unlogged = sum(entry.cost or 0 for entry in entries if entry.task not in source.tasks)
    return logged + unlogged + sum(batch.expected_cost for batch in open_batches(folder))


def budget_of(costs: Sequence[EarlierCosts], root: Path, limit: float | None, shared: bool = False) -> Budget:
    counted = {each.folder: each.ledger for each in costs}
    budget = Budget(limit, sum(each.spending.total for each in costs), counted.values(), root, shared)
    for entry in (entry for folder in counted for entry in ledger_of(folder).read_new()):
        budget.costs[entry.work, entry.role, entry.model].add(entry)
    if limit and costs[0].whole_folder:
        budget.spent += sum(spent_in(folder) for folder in run_folders_in(root) if folder not in counted)
        budget.explanation = ", which covers all that the study's folder has cost"
        if superseded := sum(each.superseded for each in costs):
            budget.explanation += f". ${superseded:.4g} of that went to replies that an edit has superseded"
    return budget
