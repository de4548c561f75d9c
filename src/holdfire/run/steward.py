"""A worker's overseer: it journals replies, keeps to the budget, and shares stops with the other workers."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager

from holdfire.models.oversight import EVERYTHING, Overseer, reply_key
from holdfire.reply import Reply
from holdfire.run import journal
from holdfire.run.board import Board, Stop, Tick
from holdfire.run.orders import STOPS, TICKS, Budget, Orders

BRIEF_LOGS_FROM = 2000
"""Planned requests for one model."""


class Steward(Overseer):
    def __init__(self, orders: Orders) -> None:
        super().__init__()
        self.orders = orders
        self.judge_concurrency = orders.judge_concurrency
        self.brief_logs = orders.note.planned >= BRIEF_LOGS_FROM
        # A shard that is run again after its worker died finds that worker's replies here.
        self.stored = orders.cargo.stored | dict(journal.entries(orders.journal))
        self.journal = journal.Journal(orders.journal)
        self.ticks = Board(orders.scratch / TICKS, Tick, orders.budget.offset if orders.budget else 0)
        self.stop_board = Board(orders.scratch / STOPS, Stop)
        self.purse = _Purse(orders.budget, self.ticks) if orders.budget else None
        self.write_error: OSError | None = None

    def begin(self, run_id: str) -> None:
        """A worker runs one evaluation, and other workers' stops may have come before it."""

    def stop(self, scope: str, message: str) -> None:
        if scope not in self.stops:
            self.stops[scope] = message
            with self._writing():
                self.stop_board.post(Stop(scope, message), across_machines=self.orders.remote)

    def wanted(self, sample_id: str, epoch: int) -> bool:
        return reply_key(sample_id, epoch) in self.orders.cargo.slots

    def recall(self, key: str) -> Reply | None:
        return self.stored.pop(key, None)

    def keep(self, key: str | None, reply: Reply) -> None:
        with self._writing():
            if key and reply.finish != "error":
                self.journal.append(key, reply)
            if reply.cost:
                self.ticks.post(Tick(self.orders.index, cost=reply.cost), across_machines=self.orders.remote)
        if self.purse and reply.finish != "error":
            self.purse.saw(reply.cost or 0)

    @asynccontextmanager
    async def spending(self, model: str) -> AsyncIterator[None]:
        if self.purse is None:
            yield
            return
        while self.purse.must_wait() and not self.stopped(model):
            await asyncio.sleep(0.02)
        if self.purse.is_empty():
            cure = "Run the same command with a higher --max-cost to go on."
            self.stop(EVERYTHING, f"Stopped at the budget of ${self.purse.budget.limit:g}. {cure}")
        self.purse.in_flight += 1
        try:
            yield
        finally:
            self.purse.in_flight -= 1

    def finished(self, outcome: str) -> None:
        with self._writing():
            self.ticks.post(Tick(self.orders.index, outcome), across_machines=self.orders.remote)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        """Buy nothing more once replies can't be kept."""
        try:
            yield
        except OSError as error:
            self.write_error = error
            self.stops.setdefault(EVERYTHING, str(error))


class _Purse:
    """Holds a request back while those in flight might use up the budget, judged by the dearest reply so far."""

    def __init__(self, budget: Budget, ticks: Board[Tick]) -> None:
        self.budget, self.ticks, self.spent = budget, ticks, budget.spent
        self.in_flight = 0
        self.dearest: float | None = None

    def saw(self, cost: float) -> None:
        self.dearest = max(cost, self.dearest or 0)

    def is_empty(self) -> bool:
        self.spent += sum(tick.cost or 0 for tick in self.ticks.news())
        return self.spent >= self.budget.limit * (1 - 1e-9)  # a sum of prices is not exact

    def must_wait(self) -> bool:
        if self.is_empty() or not self.in_flight:
            return False
        if self.dearest is None:
            return True
        return self.spent + (self.in_flight + 1) * self.dearest * self.budget.workers > self.budget.limit
