"""The run context that enters every attempt in the ledger, and sends nothing past the budget."""

from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, asynccontextmanager, contextmanager
from contextvars import ContextVar
from dataclasses import replace
from pathlib import Path

from holdfire.errors import raise_problems
from holdfire.models.context import EVERYTHING, Charge, RunContext, install, run_context
from holdfire.models.prices import price_of
from holdfire.models.variant import OPENROUTER, Variant
from holdfire.reply import Reply
from holdfire.results.ledger import ledger_of, work_of
from holdfire.results.record import Record
from holdfire.results.source import Source
from holdfire.run.budget import Account, Budget, Spender
from holdfire.run.earlier_costs import spent_in
from holdfire.run.folder import claim, new_run_id
from holdfire.stored import reply_key

MAX_UNCOUNTED = 3
"""How many requests to one model may time out under a budget while nothing tells what they cost."""
_NO_PRICE = 'no price is known for {0.model_id}. Give its model entry a "price", or drop the budget.'


def check_prices(variants: Iterable[Variant]) -> None:
    """A budget needs each model's cost: OpenRouter states it, and any other provider's is worked out from a price."""
    unpriced = {each.model_id: each for each in variants if each.provider != OPENROUTER and price_of(each) is None}
    problems = [f"{each.provider} states no cost, and {_NO_PRICE.format(each)}" for each in unpriced.values()]
    raise_problems("--max-cost can't be kept", problems)


class SpendingContext(RunContext):
    def __init__(self, budget: Budget) -> None:
        super().__init__()
        self.budget, self.spender = budget, None if budget.limit is None else Spender(budget)
        self.write_error: OSError | None = None
        self._ledgers = {ledger.path: ledger for ledger in budget.ledgers}
        self._uncounted: Counter[str] = Counter()

    def account(self) -> Account:
        """The account of the current request."""
        raise NotImplementedError

    def begin(self, run_id: str) -> None:
        """It serves one command, whose stops may come before Inspect's evaluation begins."""

    def expected_cost(self, charge: Charge, prompt_tokens: Callable[[], float]) -> float | None:
        costs = self.budget.costs[self.account().work, charge.role, charge.model]
        return costs.mean if costs.answers else super().expected_cost(charge, prompt_tokens)

    def with_expected_cost(self, lost: Reply, charge: Charge, prompt_tokens: Callable[[], float]) -> Reply:
        self.budget.update()
        self._uncounted[charge.model] += self.expected_cost(charge, prompt_tokens) is None
        if self.spender and self._uncounted[charge.model] >= MAX_UNCOUNTED:
            self._stop_unpriced(charge, "its requests time out but may be billed")
        return super().with_expected_cost(lost, charge, prompt_tokens)

    @asynccontextmanager
    async def spending(self, charge: Charge, prompt_tokens: Callable[[], float]) -> AsyncIterator[None]:
        if self.spender is None:
            yield
            return
        expected = self.expected_cost(charge, prompt_tokens) or 0
        async with self.spender.request(self.account(), charge, expected, lambda: self.stopped(charge.model)) as fits:
            if not fits:
                self.stop(EVERYTHING, self.budget.stop_message)
            yield

    def enter(self, charge: Charge, attempt: Reply) -> None:
        account = self.account()
        ledger = ledger_of(account.folder)
        with self.writing():
            self._ledgers.setdefault(ledger.path, ledger).append(account.entry(charge, attempt))
        states_no_cost = attempt.cost is None and attempt.finish in ("stop", "length")
        if self.spender and states_no_cost and price_of(self.variant(charge)) is None:
            self._stop_unpriced(charge, "its reply states no cost")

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

    run_id = ""
    _case: ContextVar[tuple[Account, str]] = ContextVar("holdfire_judged_case")

    def begin_case(self, folder: Path, record: Record | None, task: str = "") -> None:
        """Say which record the current asyncio task judges. A row without one is booked to `task` as a whole."""
        if record is None:
            self._case.set((Account(folder, self.run_id, task, ""), ""))
        else:
            account = Account(folder, self.run_id, record.origin.task, work_of(record.origin))
            self._case.set((account, reply_key(record.sample_id, record.repeat)))

    def account(self) -> Account:
        return self._case.get()[0]

    def enter(self, charge: Charge, attempt: Reply) -> None:
        super().enter(charge if charge.role == "probe" else replace(charge, key=self._case.get()[1]), attempt)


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
        context = JudgingContext(budget)
        context.run_id, context.variants["judge"] = new_run_id(), judge
        stack.callback(install, run_context())
        install(context)
        yield context
