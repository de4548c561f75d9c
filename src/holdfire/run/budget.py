"""Keeping to `--max-cost` when many processes spend at once, on one machine or several.

What is spent is in the ledgers. Before each request a worker also announces how much it has in flight, judged by the
costliest reply so far, and it sends only if that fits beside what the others have announced. Two workers may take the
last of the budget at the same moment, so it is passed by at most about one request for each. What a killed worker had
in flight may be billed too, so its last announcement is entered in the ledger as an estimate.
"""

import asyncio
import shutil
import time
import uuid
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout
from msgspec.structs import replace

from holdfire.files.output import EventFile
from holdfire.models.context import Charge
from holdfire.reply import Reply
from holdfire.results.ledger import Entry
from holdfire.stored import FORMAT_VERSION, STATE, reply_key

_ROUNDING = 1e-9
"""A sum of prices is not exact."""

Kind = tuple[str, str, str]
"""A kind of request: the fingerprint of its work, its role and its model."""


class Account(NamedTuple):
    """What a request is booked to."""

    folder: Path
    run: str
    task: str
    work: str
    repeats_before: int = 0
    """A request's key counts the epochs of one run, and the ledger's counts repeats, as a row does."""

    def entry(self, charge: Charge, reply: Reply) -> Entry:
        case, mark, turn = charge.key.partition("\0")
        sample_id, _, epoch = case.rpartition("#")
        return Entry(
            format_version=FORMAT_VERSION,
            run=self.run,
            task=self.task,
            work=self.work,
            key=case and reply_key(sample_id, int(epoch) + self.repeats_before) + mark + turn,
            role=charge.role,
            model=charge.model,
            reply=reply.id,
            attempt=reply.attempts,
            about=charge.about,
            finish=reply.finish,
            cost=reply.cost,
            estimated=reply.cost_estimated,
        )


@dataclass
class CostsSoFar:
    """The costs of one kind of request. A filter's refusal is free, so it does not count as an answer."""

    answers: int = 0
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


class Budget:
    """A command's spending as of some place in each ledger. A worker gets a copy, and reads on from there.

    `spent` covers what has been read of the `ledgers`.
    """

    def __init__(
        self, limit: float | None, spent: float, ledgers: Iterable[EventFile[Entry]], root: Path, shared: bool = False
    ) -> None:
        self.limit, self.spent, self.folder = limit, spent, root.absolute() / STATE / "budget"
        self.ledgers = [EventFile(each.path, Entry, each.offset, shared) for each in ledgers]
        self.announcements = EventFile(self.folder / "holds", Entry, shared=shared)
        self.in_flight: dict[str, Entry] = {}
        """By worker, its last announcement."""
        self.costs: defaultdict[Kind, CostsSoFar] = defaultdict(CostsSoFar)
        self.explanation = ""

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
        return f"Stopped at the budget of ${self.limit:g}{self.explanation}. {cure}"

    def update(self) -> list[Entry]:
        """Return the new entries. A cost is entered before it leaves an announcement, so those are read first."""
        latest = self.in_flight | {each.reply: each for each in self.announcements.read_new()}
        self.in_flight = {worker: each for worker, each in latest.items() if each.cost}
        entries = [entry for ledger in self.ledgers for entry in ledger.read_new()]
        for entry in entries:
            self.spent += entry.cost or 0
            self.costs[entry.work, entry.role, entry.model].add(entry)
        return entries

    def enter_abandoned(self) -> None:
        """Enter what dead workers had in flight. The system frees the lock of a process that is killed."""
        self.update()
        for worker in list(self.in_flight):
            with suppress(Timeout, OSError), FileLock(self.folder / f"{worker}.lock", timeout=0):
                self.update()  # another process may just have entered it
                if lost := self.in_flight.get(worker):
                    own = [ledger for ledger in self.ledgers if ledger.path.parent.name == lost.task]
                    (own or self.ledgers)[0].append(lost)
                    self.announcements.append(replace(lost, cost=0))
        self.update()

    @contextmanager
    def opened(self, keep_files: bool = False) -> Iterator[None]:
        """Take over what a killed command had in flight. The parts of a job array keep the files for one another."""
        self.folder.mkdir(parents=True, exist_ok=True)
        self.enter_abandoned()
        yield
        self.enter_abandoned()
        if not (keep_files or self.in_flight):
            shutil.rmtree(self.folder, ignore_errors=True)


class Spender:
    """One process's part in keeping a budget."""

    def __init__(self, budget: Budget) -> None:
        self.budget, self._name = budget, uuid.uuid4().hex[:12]
        self.alive = FileLock(budget.folder / f"{self._name}.lock")
        self.alive.acquire()
        self._in_flight: Counter[Kind] = Counter()
        self._expected: dict[Kind, float] = {}
        self._queues: defaultdict[Kind, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._next_check = 0.0

    @asynccontextmanager
    async def request(
        self, account: Account, charge: Charge, expected: float, give_up: Callable[[], object]
    ) -> AsyncIterator[bool]:
        """Wait for room, and give False if the budget is spent first. `expected` is the cost, if a price tells."""
        kind = (account.work, charge.role, charge.model)
        self._expected[kind] = expected
        async with self._queues[kind]:  # so that only the first in line keeps looking
            while not (fits := self._fits(kind)) and not self.budget.is_spent and not give_up():
                await asyncio.sleep(0.01)
        self._announce(account, kind, +fits)
        try:
            yield fits or not self.budget.is_spent
        finally:
            self._announce(account, kind, -fits)

    def _fits(self, kind: Kind) -> bool:
        (budget := self.budget).update()
        # One cheap reply must not let loose a flood of dear ones, so the number in flight starts at one and doubles.
        if budget.is_spent or self._in_flight[kind] > budget.costs[kind].answers:
            return False
        others = sum(each.cost or 0 for worker, each in budget.in_flight.items() if worker != self._name)
        taken = budget.spent + others + self._dollars_in_flight()
        # A worker with nothing in flight may take what is left, however little that is.
        if budget.allows(taken + self._cost(kind)) if self._in_flight.total() else not budget.is_used_up_by(taken):
            return True
        if time.monotonic() > self._next_check:
            self._next_check = time.monotonic() + 0.5
            budget.enter_abandoned()
        return False

    def _cost(self, kind: Kind) -> float:
        """Before its first answer, a request is judged by its price, or else by the answers of the other models."""
        if (costs := self.budget.costs[kind]).answers:
            return costs.highest
        return max(costs.highest, self._expected[kind] or max(each.mean for each in self.budget.costs.values()))

    def _dollars_in_flight(self) -> float:
        return sum(count * self._cost(kind) for kind, count in self._in_flight.items())

    def _announce(self, account: Account, kind: Kind, change: int) -> None:
        self._in_flight[kind] += change
        lost = Reply(id=self._name, finish="error", cost=self._dollars_in_flight(), cost_estimated=True)
        with suppress(OSError):  # the ledger is on the same disk, and stops the run
            self.budget.announcements.append(account.entry(Charge("model", "", ""), lost))
