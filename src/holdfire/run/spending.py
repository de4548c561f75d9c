"""The run context that enters every attempt in the ledger, and keeps to `--max-cost` with many processes at once.

What is spent is in the ledgers. Before each request a worker also announces how much it has in flight, judged by the
costliest reply so far, and it sends only if that fits beside what the others have announced. Two workers may take the
last of the budget at the same moment, so it is passed by at most about one request for each. What a killed worker had
in flight may be billed too, so its last announcement is entered in the ledger as an estimate.
"""

import asyncio
import time
import uuid
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from filelock import FileLock

from holdfire.errors import raise_problems
from holdfire.models.context import EVERYTHING, Charge, RunContext, SampleContext, install, run_context, set_sample
from holdfire.models.prices import price_of
from holdfire.models.variant import OPENROUTER, Variant
from holdfire.reply import Reply
from holdfire.results.ledger import ledger_of, work_of
from holdfire.results.record import Record
from holdfire.results.source import Source
from holdfire.run.budget import Account, Budget, Kind
from holdfire.run.earlier_costs import spent_in
from holdfire.run.folder import claim, new_run_id

MAX_UNCOUNTED = 3
"""How many requests to one model may time out under a budget while nothing tells what they cost."""
_NO_PRICE = 'no price is known for {0.model_id}. Give its model entry a "price", or drop the budget.'


def check_prices(variants: Iterable[Variant]) -> None:
    """Refuse a budget where a cost can't be known. OpenRouter states it, and other providers need a price."""
    unpriced = {each.model_id: each for each in variants if each.provider != OPENROUTER and price_of(each) is None}
    problems = [f"{each.provider} states no cost, and {_NO_PRICE.format(each)}" for each in unpriced.values()]
    raise_problems("--max-cost can't be kept", problems)


class SpendingContext(RunContext):
    def __init__(self, budget: Budget, account: Account) -> None:
        super().__init__()
        self.budget, self.account = budget, ContextVar("holdfire_account", default=account)
        self.write_error: OSError | None = None
        self._name, self._next_check = uuid.uuid4().hex[:12], 0.0
        self._uncounted: Counter[str] = Counter()
        self._in_flight: Counter[Kind] = Counter()
        self._expected: dict[Kind, float] = {}
        self._queues: defaultdict[Kind, asyncio.Lock] = defaultdict(asyncio.Lock)
        self.alive = FileLock(budget.folder / f"{self._name}.lock")
        if budget.limit:
            self.alive.acquire()

    def begin(self, run_id: str) -> None:
        """Keep the stops. This context serves one command, and they may come before Inspect's evaluation begins."""

    def expected_cost(self, charge: Charge, prompt_tokens: Callable[[], float]) -> float | None:
        costs = self.budget.costs[self.account.get().work, charge.role, charge.model]
        return costs.mean if costs.answers else super().expected_cost(charge, prompt_tokens)

    def with_expected_cost(self, lost: Reply, charge: Charge, prompt_tokens: Callable[[], float]) -> Reply:
        self.budget.update()
        self._uncounted[charge.model] += self.expected_cost(charge, prompt_tokens) is None
        if self.budget.limit and self._uncounted[charge.model] >= MAX_UNCOUNTED:
            self._stop_unpriced(charge, "its requests time out but may be billed")
        return super().with_expected_cost(lost, charge, prompt_tokens)

    @asynccontextmanager
    async def spending(self, charge: Charge, prompt_tokens: Callable[[], float]) -> AsyncIterator[None]:
        if not self.budget.limit:
            yield
            return
        kind = (self.account.get().work, charge.role, charge.model)
        self._expected[kind] = self.expected_cost(charge, prompt_tokens) or 0
        async with self._queues[kind]:  # so that only the first in line keeps looking
            while not (fits := self._fits(kind)) and not self.budget.is_spent and not self.stopped(charge.model):
                await asyncio.sleep(0.01)
        if self.budget.is_spent:
            self.stop(EVERYTHING, self.budget.stop_message)
        self._announce(kind, +fits)
        try:
            yield
        finally:
            self._announce(kind, -fits)

    def enter(self, charge: Charge, attempt: Reply) -> None:
        account = self.account.get()
        ledger = ledger_of(account.folder)
        with self.writing():
            self.budget.ledgers.get(ledger.path, ledger).append(account.entry(charge, attempt))
        states_no_cost = attempt.cost is None and attempt.finish in ("stop", "length")
        if self.budget.limit and states_no_cost and price_of(self.variant(charge)) is None:
            self._stop_unpriced(charge, "its reply states no cost")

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
        """Return the cost to reserve: the highest so far, or else by the price, or else by other models' answers."""
        if (costs := self.budget.costs[kind]).answers:
            return costs.highest
        return max(costs.highest, self._expected[kind] or max(each.mean for each in self.budget.costs.values()))

    def _dollars_in_flight(self) -> float:
        return sum(count * self._cost(kind) for kind, count in self._in_flight.items())

    def _announce(self, kind: Kind, change: int) -> None:
        self._in_flight[kind] += change
        lost = Reply(id=self._name, finish="error", cost=self._dollars_in_flight(), cost_estimated=True)
        with suppress(OSError):  # the ledger is on the same disk, and stops the run
            self.budget.announcements.append(self.account.get().entry(Charge("model", "", ""), lost))

    def _stop_unpriced(self, charge: Charge, why: str) -> None:
        variant = self.variant(charge)
        self.stop(charge.model, f"Stopped {variant}: {why}, and {_NO_PRICE.format(variant)}")

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Buy nothing more once replies and costs can't be kept."""
        try:
            yield
        except OSError as error:
            self.write_error = error
            self.stops.setdefault(EVERYTHING, f"Stopped: the run folder can't be written to ({error.strerror}).")


class JudgingContext(SpendingContext):
    """The context for judging stored replies in this process."""

    def begin_case(self, folder: Path, record: Record | None, task: str) -> None:
        """Say which record the current asyncio task judges. A row without one is booked to `task` as a whole."""
        self.account.set(Account(folder, self.account.get().run, task, work_of(record.origin) if record else ""))
        set_sample(SampleContext(record.sample_id, record.repeat) if record else SampleContext())


@contextmanager
def spending_in_process(
    root: Path, folders: Sequence[Path], max_cost: float | None, judge: Variant
) -> Iterator[JudgingContext]:
    """Hold the folders and install a context. `max_cost` counts all that they have cost so far."""
    with ExitStack() as stack:
        for folder in dict.fromkeys([root, *folders]):
            stack.enter_context(claim(folder, (1, 1)))
        check_prices([judge] if max_cost else [])
        spent = sum(map(spent_in, folders)) if max_cost else 0
        ledgers = [ledger_of(inner) for folder in folders for inner in Source(folder).run_folders]
        for ledger in ledgers:
            ledger.offset = ledger.path.stat().st_size if ledger.path.is_file() else 0
        budget = Budget(max_cost, spent, ledgers, root)
        stack.enter_context(budget.opened())
        context = JudgingContext(budget, Account(root, new_run_id(), "", ""))
        context.variants["judge"] = judge
        stack.callback(install, run_context())
        install(context)
        yield context
