"""The run context that enters every attempt in the ledger, and sends nothing past the budget."""

from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, asynccontextmanager, closing, contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import NamedTuple

from holdfire.errors import raise_problems
from holdfire.keys import reply_key
from holdfire.models.context import EVERYTHING, Charge, RunContext, install, run_context
from holdfire.models.prices import price_of
from holdfire.models.variant import OPENROUTER, Variant
from holdfire.reply import Reply
from holdfire.results.files import STATE
from holdfire.results.ledger import LEDGER, Entry, ledger_size, work_of
from holdfire.results.record import Record
from holdfire.results.source import Source
from holdfire.run.budget import Budget, Spender, open_budget
from holdfire.run.events import EventFile
from holdfire.run.folder import claim, new_run_id
from holdfire.stored import FORMAT_VERSION

MAX_UNCOUNTED = 3
"""How many requests to one model may time out under a budget while nothing tells what they cost."""


def check_prices(variants: Iterable[Variant]) -> None:
    """A budget needs each model's cost: OpenRouter states it, and any other provider's is worked out from a price."""
    unpriced = {each.model_id: each for each in variants if each.provider != OPENROUTER and price_of(each) is None}
    problems = [f"{each.provider} states no cost, and {_no_price(name)}" for name, each in unpriced.items()]
    raise_problems("--max-cost can't be kept", problems)


def _no_price(model: str) -> str:
    return f'no price is known for {model}. Give its model entry a "price", or drop the budget.'


class Account(NamedTuple):
    """What a request is booked to."""

    folder: Path
    task: str
    work: str


def entry_for(run: str, account: Account, charge: Charge, reply: Reply) -> Entry:
    return Entry(
        format_version=FORMAT_VERSION,
        run=run,
        task=account.task,
        work=account.work,
        key=charge.key,
        role=charge.role,
        model=charge.model,
        reply=reply.id,
        attempt=reply.attempts,
        about=charge.about,
        finish=reply.finish,
        cost=reply.cost,
        estimated=reply.cost_estimated,
    )


def shifted(key: str, repeats_before: int) -> str:
    """A journal's key counts the epochs of one run. The ledger's counts repeats, as a row does."""
    if not repeats_before:
        return key
    case, mark, turn = key.partition("\0")
    sample_id, _, epoch = case.rpartition("#")
    return reply_key(sample_id, int(epoch) + repeats_before) + mark + turn


def budget_folder(root: Path) -> Path:
    return root.absolute() / STATE / "budget"


class SpendingContext(RunContext):
    def __init__(self, run_id: str, budget: Budget | None, across_machines: bool = False) -> None:
        super().__init__()
        self.run_id, self.across_machines = run_id, across_machines
        self.spender = Spender(budget, across_machines) if budget else None
        self.write_error: OSError | None = None
        self._ledgers: dict[Path, EventFile[Entry]] = {}
        self._uncounted: Counter[str] = Counter()

    def account(self) -> Account:
        """The account of the current request."""
        raise NotImplementedError

    def begin(self, run_id: str) -> None:
        """It serves one command, whose stops may come before Inspect's evaluation begins."""

    def expected_cost(self, charge: Charge, prompt_tokens: Callable[[], float]) -> float | None:
        seen = self.spender and self.spender.budget.seen[self.account().work, charge.role, charge.model]
        return seen.mean if seen and seen.answers else super().expected_cost(charge, prompt_tokens)

    def with_expected_cost(self, lost: Reply, charge: Charge, prompt_tokens: Callable[[], float]) -> Reply:
        if self.spender and self.expected_cost(charge, prompt_tokens) is None:
            self._uncounted[charge.model] += 1
            if self._uncounted[charge.model] >= MAX_UNCOUNTED:
                why = f"its requests time out but may be billed, and {_no_price(self.variant(charge).model_id)}"
                self.stop(charge.model, f"Stopped {self.variant(charge)} to keep to the budget: {why}")
        return super().with_expected_cost(lost, charge, prompt_tokens)

    @asynccontextmanager
    async def spending(self, charge: Charge, prompt_tokens: Callable[[], float]) -> AsyncIterator[None]:
        if self.spender is None:
            yield
            return
        account, expected = self.account(), self.expected_cost(charge, prompt_tokens) or 0
        kind = (account.work, charge.role, charge.model)
        async with self.spender.request(account.task, kind, lambda: self.stopped(charge.model), expected) as allowed:
            if not allowed:
                self.stop(EVERYTHING, self.spender.budget.stop_message)
            yield

    def enter(self, charge: Charge, attempt: Reply) -> None:
        account = self.account()
        folder = account.folder
        with self.writing():
            if folder not in self._ledgers:
                self._ledgers[folder] = EventFile(folder / LEDGER, Entry)
            entry = entry_for(self.run_id, account, charge, attempt)
            self._ledgers[folder].append(entry, across_machines=self.across_machines)
        unknown = self.spender and attempt.cost is None and attempt.finish in ("stop", "length")
        if unknown and price_of(variant := self.variant(charge)) is None:
            self.stop(charge.model, f"Stopped {variant}: its reply states no cost, and {_no_price(variant.model_id)}")

    def sync(self) -> None:
        for ledger in list(self._ledgers.values()):
            ledger.sync()

    def close(self) -> None:
        for ledger in self._ledgers.values():
            ledger.close()
        if self.spender:
            self.spender.close()

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Buy nothing more once replies and costs can't be kept."""
        try:
            yield
        except OSError as error:
            self.write_error = error
            self.stops.setdefault(EVERYTHING, f"Stopped: the run folder can't be written to ({error.strerror}).")


class JudgingContext(SpendingContext):
    """For judging stored replies in this process."""

    _case: ContextVar[tuple[Account, str]] = ContextVar("holdfire_judged_case")

    def begin_case(self, folder: Path, record: Record | None, task: str = "") -> None:
        """Say, in the asyncio task that asks the judge, which folder's record it is about.

        A row that has no log has no record, and is booked to `task` as a whole.
        """
        if record is None:
            self._case.set((Account(folder, task, ""), ""))
        else:
            account = Account(folder, record.origin.task, work_of(record.origin))
            self._case.set((account, reply_key(record.sample_id, record.repeat)))

    def account(self) -> Account:
        return self._case.get()[0]

    def ledger_key(self, key: str) -> str:
        return self._case.get()[1]


@contextmanager
def spending_in_process(
    root: Path, folders: Sequence[Path], max_cost: float | None, judge: Variant
) -> Iterator[JudgingContext]:
    """Hold the folders and install a context. `max_cost` counts all that they have cost so far."""
    with ExitStack() as stack:
        for folder in dict.fromkeys([root, *folders]):
            stack.enter_context(claim(folder, (1, 1)))
        budget = None
        if max_cost is not None:
            check_prices([judge])
            spent = sum(source.spending(task).total for source in map(Source, folders) for task in source.tasks)
            ledgers = {folder / LEDGER: ledger_size(folder) for folder in folders}
            budget = Budget(max_cost, spent, ledgers, budget_folder(root))
            stack.enter_context(open_budget(budget))
        context = stack.enter_context(closing(JudgingContext(new_run_id(), budget)))
        context.variants["judge"] = judge
        stack.callback(install, run_context())
        install(context)
        yield context
