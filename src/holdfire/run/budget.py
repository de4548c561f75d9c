"""Keeping to `--max-cost` when many processes spend at once, on one machine or several.

What is spent is in the ledgers. Before each request a worker also announces how much it has in flight, judged by the
costliest reply so far, and it sends only if that fits beside what the others have announced. Two workers may take the
last of the budget at the same moment, so it is passed by at most about one request for each. What a killed worker had
in flight may be billed too, so it is entered in the ledger as an estimate.
"""

import asyncio
import shutil
import time
import uuid
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, closing, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import msgspec
from filelock import FileLock, Timeout

from holdfire.results.ledger import Entry
from holdfire.run.events import EventFile
from holdfire.stored import FORMAT_VERSION

HOLDS = "holds"
_ROUNDING = 1e-9
"""A sum of prices is not exact."""


class Hold(msgspec.Struct, array_like=True, frozen=True):
    """All that one worker has in flight now."""

    worker: str
    dollars: float
    task: str = ""
    work: str = ""


@dataclass
class Seen:
    """The costs of one kind of request so far."""

    answers: int = 0
    """A refusal by a filter is free, and says nothing of what an answer costs, so it is not counted."""
    total: float = 0.0
    highest: float = 0.0

    @property
    def mean(self) -> float:
        return self.total / self.answers if self.answers else 0.0

    def add(self, entry: Entry) -> None:
        self.highest = max(self.highest, entry.cost or 0)
        if entry.finish in ("stop", "length"):
            self.answers += 1
            self.total += entry.cost or 0


Kind = tuple[str, str, str]
"""A work's fingerprint, a role and a model."""


def kind_of(entry: Entry) -> Kind:
    return entry.work, entry.role, entry.model


@dataclass
class Budget:
    """A command's spending as of some place in each file. A worker gets a copy, and reads on from there."""

    limit: float | None
    spent: float
    ledgers: dict[Path, int]
    """Each with the place up to which `spent` counts it."""
    folder: Path
    """Has the file of holds, and a lock for each worker that shows it to be alive."""
    seen: defaultdict[Kind, Seen] = field(default_factory=lambda: defaultdict(Seen))
    holds: dict[str, Hold] = field(default_factory=dict)
    holds_read: int = 0
    note: str = ""
    """Tells the user what the budget has gone to, where that is not plain."""

    @property
    def is_spent(self) -> bool:
        return self.is_used_up_by(self.spent)

    def is_used_up_by(self, dollars: float) -> bool:
        return self.limit is not None and dollars >= self.limit * (1 - _ROUNDING)

    def allows(self, dollars: float) -> bool:
        return self.limit is None or dollars <= self.limit * (1 + _ROUNDING)

    @property
    def stop_message(self) -> str:
        cure = "Run the same command with a higher --max-cost to go on."
        return " ".join(filter(None, [f"Stopped at the budget of ${self.limit:g}.", self.note, cure]))


class BudgetReader:
    """Keeps a Budget up to date."""

    def __init__(self, budget: Budget) -> None:
        self.budget = budget
        budget.folder.mkdir(parents=True, exist_ok=True)
        self.holds = EventFile(budget.folder / HOLDS, Hold, budget.holds_read)
        self._ledgers = {path: EventFile(path, Entry, offset) for path, offset in budget.ledgers.items()}

    def update(self) -> list[Entry]:
        """Returns the new entries. A cost is entered before its hold is let go, so holds must be read first."""
        budget, entries = self.budget, []
        for hold in self.holds.read_new():
            budget.holds[hold.worker] = hold
            if not hold.dollars:
                del budget.holds[hold.worker]
        budget.holds_read = self.holds.offset
        for path, ledger in self._ledgers.items():
            entries += ledger.read_new()
            budget.ledgers[path] = ledger.offset
        for entry in entries:
            budget.spent += entry.cost or 0
            budget.seen[kind_of(entry)].add(entry)
        return entries

    def enter_abandoned(self) -> None:
        """Enter what dead workers had in flight. The system frees the lock of a process that is killed."""
        self.update()
        for worker in list(self.budget.holds):
            with suppress(Timeout, OSError), FileLock(self.budget.folder / f"{worker}.lock", timeout=0):
                self.update()  # another process may just have entered it
                if hold := self.budget.holds.get(worker):
                    ledger = max(self._ledgers, key=lambda path: path.parent.name == hold.task)
                    self._ledgers[ledger].append(_entry_for(hold), across_machines=True)
                    self.holds.append(Hold(worker, 0), across_machines=True)
        self.update()

    def close(self) -> None:
        self.holds.close()
        for ledger in self._ledgers.values():
            ledger.close()


@contextmanager
def open_budget(budget: Budget, shared: bool = False) -> Iterator[BudgetReader]:
    """Take over what a killed command had in flight. The files of a budget that is `shared` by a job array stay."""
    with closing(BudgetReader(budget)) as reader:
        reader.enter_abandoned()
        yield reader
        reader.enter_abandoned()
    if not (shared or budget.holds):
        shutil.rmtree(budget.folder, ignore_errors=True)


def _entry_for(hold: Hold) -> Entry:
    account = partial(Entry, format_version=FORMAT_VERSION, run="", task=hold.task, work=hold.work, key="", model="")
    return account(role="model", reply=hold.worker, finish="error", cost=hold.dollars, estimated=True)


class Spender:
    """One process's part in keeping a budget."""

    def __init__(self, budget: Budget, across_machines: bool) -> None:
        self.budget, self._across_machines = budget, across_machines
        self._reader, self._name = BudgetReader(budget), uuid.uuid4().hex[:12]
        self._alive = FileLock(budget.folder / f"{self._name}.lock")
        self._alive.acquire()
        self._in_flight: Counter[Kind] = Counter()
        self._expected: dict[Kind, float] = {}
        self._queues: defaultdict[Kind, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._next_check = 0.0

    @asynccontextmanager
    async def request(
        self, task: str, kind: Kind, give_up: Callable[[], object], expected: float = 0
    ) -> AsyncIterator[bool]:
        """Waits for room, and gives False if the budget is spent first. `expected` is the cost, if a price tells."""
        self._expected[kind] = expected
        async with self._queues[kind]:  # so that only the first in line keeps looking
            while not (fits := self.fits(kind)) and not self.budget.is_spent and not give_up():
                await asyncio.sleep(0.01)
        if not fits:
            yield not self.budget.is_spent
            return
        self._announce(task, kind, +1)
        try:
            yield True
        finally:
            self._announce(task, kind, -1)

    def fits(self, kind: Kind) -> bool:
        self._reader.update()
        budget = self.budget
        # One cheap reply must not let loose a flood of dear ones, so the number in flight starts at one and doubles.
        if budget.is_spent or self._in_flight[kind] > budget.seen[kind].answers:
            return False
        others = sum(hold.dollars for hold in budget.holds.values() if hold.worker != self._name)
        taken = budget.spent + others + self._held()
        # A worker with nothing in flight may take what is left, however little that is.
        if budget.allows(taken + self._cost(kind)) if self._in_flight.total() else not budget.is_used_up_by(taken):
            return True
        if time.monotonic() > self._next_check:
            self._next_check = time.monotonic() + 0.5
            self._reader.enter_abandoned()
        return False

    def close(self) -> None:
        self._reader.close()
        self._alive.release()

    def _cost(self, kind: Kind) -> float:
        """Before its first answer, a request is judged by its price, or else by the answers of the other models."""
        if (seen := self.budget.seen[kind]).answers:
            return seen.highest
        return max(seen.highest, self._expected[kind] or max(each.mean for each in self.budget.seen.values()))

    def _held(self) -> float:
        return sum(count * self._cost(kind) for kind, count in self._in_flight.items())

    def _announce(self, task: str, kind: Kind, change: int) -> None:
        self._in_flight[kind] += change
        with suppress(OSError):  # the ledger is on the same disk, and stops the run
            self._reader.holds.append(
                Hold(self._name, self._held(), task, kind[0]), across_machines=self._across_machines
            )
