"""What a command has spent, and what its workers have in flight, as every process of it sees them."""

import shutil
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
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
            key=sample_id and reply_key(sample_id, int(epoch) + self.repeats_before) + mark + turn,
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
    """What a command has spent, as far as the `ledgers` have been read. A worker gets a copy, and reads on."""

    def __init__(
        self, limit: float | None, spent: float, ledgers: Iterable[EventFile[Entry]], root: Path, shared: bool = False
    ) -> None:
        self.limit, self.spent, self.folder = limit, spent, root.absolute() / STATE / "budget"
        self.ledgers = {each.path: EventFile(each.path, Entry, each.offset, shared) for each in ledgers}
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
        entries = [entry for ledger in self.ledgers.values() for entry in ledger.read_new()]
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
                    own = [path for path in self.ledgers if path.parent.name == lost.task] or list(self.ledgers)
                    self.ledgers[own[0]].append(lost)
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
