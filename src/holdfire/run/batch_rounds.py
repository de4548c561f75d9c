"""Running plans with OpenRouter's batches.

A round gathers the requests that the cases would send next, submits them, and collects the replies into the journal.
An episode takes a round for each turn. The ordinary run that follows replays the journal, judges, and writes the logs.
"""

import time
from collections.abc import Callable, Sequence
from pathlib import Path

from holdfire.datasets.case import pictures_of
from holdfire.errors import raise_problems
from holdfire.keys import case_key_of
from holdfire.models.batch import batch_problem
from holdfire.models.variant import OPENROUTER
from holdfire.run.batches import Batches
from holdfire.run.dispatch import Dispatcher
from holdfire.run.earlier_costs import budget_of
from holdfire.run.jobs import Engine
from holdfire.run.plan import Plan
from holdfire.run.work import Work

FIRST_POLL, LAST_POLL = 1.0, 60.0
"""Seconds between looks at a batch."""


def check_batch(works: Sequence[Work], engine: Engine) -> None:
    """Raise an InputError for all that --batch can't do."""
    problems = ["it goes with --batch. Add that, or drop it."] if engine.no_wait and not engine.batch else []
    raise_problems("--no-wait", problems)
    if engine.batch:
        if engine.part[1] > 1:
            problems.append("one command submits and collects every batch. Drop --shard.")
        for work in {work.name: work for work in works}.values():
            if any(pictures_of(sample.metadata) for sample in work.task.dataset):
                why = "a batch takes only text, and no image that is inside the request"
                problems.append(f"{work.name} sends images, and {why}. Run it without --batch.")
        problems += filter(None, (batch_problem(work.variant) for work in works))
        raise_problems("--batch", list(dict.fromkeys(problems)))


class BatchRounds:
    """Also for a command without --batch, which collects what has ended and leaves the other batches' cases alone.

    Args:
        replan: Plans the same works again.
        gather: Runs a gathering pass over some plans.
        announce: Shows a message.
        interrupted: Whether Ctrl-C has been pressed.
    """

    def __init__(
        self,
        root: Path,
        engine: Engine,
        run_id: str,
        replan: Callable[[], list[Plan]],
        gather: Callable[[list[Plan]], Dispatcher],
        announce: Callable[[str], None],
        interrupted: Callable[[], bool],
    ) -> None:
        self.root, self.engine, self.run_id, self.replan, self.gather = root, engine, run_id, replan, gather
        self.announce, self.interrupted = announce, interrupted
        self._batches: dict[str, Batches] = {}
        self._complete: set[tuple[str, str]] = set()
        """The cases that were found to need no further request, each with its work."""

    def run(self, plans: list[Plan]) -> list[Plan]:
        """Returns the plans for the ordinary run."""
        self._batches = {
            work.fingerprint: Batches(work, plan.folder, self.run_id, self.announce)
            for plan in plans
            for work in plan.works
            if work.variant.provider == OPENROUTER
        }
        if self.engine.part[1] == 1 and self._collect():
            plans = self.replan()
        if not self.engine.batch:
            return plans
        while not self.interrupted():
            self._submit(plans)
            ended = not self.engine.no_wait and self._wait()
            plans = self.replan()
            if not ended:
                break
        for batches in self._batches.values():
            _keep_only(batches.work, self._to_log(batches))
        return plans

    def _collect(self) -> bool:
        return sum(batches.collect() for batches in self._batches.values()) > 0

    def _wait(self) -> bool:
        """Until a batch ends. False if there is none to wait for."""
        pause = FIRST_POLL
        while any(batches.awaited for batches in self._batches.values()):
            if self._collect():
                return True
            until = time.monotonic() + pause
            while time.monotonic() < until:
                if self.interrupted():
                    return False
                time.sleep(0.1)
            pause = min(LAST_POLL, pause * 1.5)
        return False

    def _submit(self, plans: list[Plan]) -> None:
        budget = budget_of([plan.costs for plan in plans], self.root, self.engine.max_cost)
        works = [work for plan in plans for work in plan.works]
        for work in works:
            _keep_only(work, self._to_gather(work))
        if not any(work.todo for work in works):
            return
        submitted, wanted = 0, budget.is_spent
        if not budget.is_spent:
            gathered = self.gather(plans)
            budget = gathered.budget  # it has the judge's probes too
            for queue in (queue for queue in gathered.queues if queue.work.todo and not self.interrupted()):
                batches = self._batches[queue.work.fingerprint]
                if gathered.is_stopped(queue):
                    batches.stopped = True
                    continue
                asking = {case_key_of(request.key) for request in queue.deferred}
                self._complete |= {(queue.work.fingerprint, case) for case in queue.work.todo - asking}
                submitted += batches.submit(queue.deferred, budget)
                wanted |= bool(asking) and not batches.stopped
        if wanted and budget.limit and not submitted and not any(each.awaited for each in self._batches.values()):
            self.announce(budget.stop_message)

    def _to_gather(self, work: Work) -> set[str]:
        if (batches := self._batches.get(work.fingerprint)) is None or batches.stopped:
            return set()
        # A user's solver may send more than its task declares.
        cases = set(work.requests_left) if work.benchmark.is_built_in else work.todo
        cases = cases - {case_key_of(key) for key in batches.failed}
        return {case for case in cases if (work.fingerprint, case) not in self._complete}

    def _to_log(self, batches: Batches) -> set[str]:
        work = batches.work
        work.stored |= batches.failed
        return work.todo.intersection(work.stored)


def _keep_only(work: Work, cases: set[str]) -> None:
    work.held_back += len(work.todo - cases)
    work.todo = work.todo & cases
