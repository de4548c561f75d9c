"""What a command's cases have cost before it starts, which counts towards its budget."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from holdfire.keys import case_key_of, is_judge_key
from holdfire.models.prices import priced
from holdfire.reply import Reply
from holdfire.results.ledger import LEDGER, Costs, Entry, ledger_size, read_ledger
from holdfire.results.record import Record, Row
from holdfire.run.batch_files import Batch
from holdfire.run.budget import Budget, Kind, Seen, kind_of
from holdfire.run.jobs import Existing
from holdfire.run.spending import budget_folder
from holdfire.run.work import Work


class EarlierCosts:
    """Of one plan. It covers the whole task, so that the parts of a job array share one budget."""

    def __init__(self, works: Sequence[Work], folder: Path, existing: Existing, resumes: str | None) -> None:
        self.ledger, self.ledger_size = folder.absolute() / LEDGER, 0 if existing == "archive" else ledger_size(folder)
        self.seen: defaultdict[Kind, Seen] = defaultdict(Seen)
        self.submitted = 0.0
        """What the batches that are not collected are expected to cost."""
        ids = {id(work.task): work.task.dataset for work in works}
        samples = {task: {str(sample.id) for sample in dataset} for task, dataset in ids.items()}
        self._planned = {work.fingerprint: (samples[id(work.task)], work.epochs) for work in works}
        self._existing, self._resumes = existing, resumes
        self._costs = Costs(self._entries(), self._counts)

    @property
    def total(self) -> float:
        return self._costs.spending.total + self.submitted

    def add_record(self, work: Work, record: Record, row: Row) -> None:
        if self._is_planned(work.fingerprint, f"{record.sample_id}#{record.repeat - work.repeats_before}"):
            for reply in (priced(turn.reply, work.variant) for turn in record.turns):
                self._costs.add(reply.id, reply.cost)
            self._costs.add_row(row, record)

    def add_imported(self, row: Row) -> None:
        if row.task_version is not None:  # what an older tool spent was never part of a budget
            self._costs.add_row(row, None)

    def add_reply(self, work: Work, key: str, reply: Reply) -> None:
        if self._is_planned(work.fingerprint, key):
            self._costs.add(reply.id, (reply if is_judge_key(key) else priced(reply, work.variant)).cost)

    def add_submitted(self, work: Work, batch: Batch) -> None:
        planned = sum(self._is_planned(work.fingerprint, key) for key in batch.keys)
        self.submitted += batch.expected_cost * planned / len(batch.keys)

    def _entries(self) -> Iterator[Entry]:
        for entry in read_ledger(self.ledger, self.ledger_size):
            self.seen[kind_of(entry)].add(entry)
            yield entry

    def _counts(self, entry: Entry) -> bool:
        """A run that sends recorded cases again starts from nothing."""
        if self._existing != "skip":
            return entry.run == self._resumes
        return self._is_planned(entry.work, entry.key) if entry.key else entry.work in self._planned

    def _is_planned(self, work: str, key: str) -> bool:
        sample_id, _, repeat = case_key_of(key).rpartition("#")
        samples, epochs = self._planned.get(work, (set[str](), 0))
        return sample_id in samples and int(repeat) <= epochs


def budget_of(costs: Sequence[EarlierCosts], root: Path, limit: float | None) -> Budget:
    ledgers = {each.ledger: each.ledger_size for each in costs}
    budget = Budget(limit, sum(each.total for each in costs), ledgers, budget_folder(root))
    budget.seen.update({kind: replace(seen) for each in costs for kind, seen in each.seen.items()})
    return budget
