"""Running plans with OpenRouter's batches.

A round finds the requests that the cases would send next, submits them, and collects the replies into the journal.
An episode takes a round for each turn. The ordinary run that follows replays the journal, judges, and writes the logs.
"""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from holdfire.datasets.case import pictures_of
from holdfire.errors import raise_problems
from holdfire.files.output import read_own_json
from holdfire.models.batch import batch_problem
from holdfire.models.variant import OPENROUTER, SAMPLING, Variant
from holdfire.run.batches import Batches
from holdfire.run.dispatch import Dispatcher, Invocation
from holdfire.run.folder import batches, journals
from holdfire.run.jobs import Engine
from holdfire.run.journal import IF_DAMAGED, journal_at, open_batches
from holdfire.run.plan import Plan
from holdfire.run.workload import Cases, Workload, workload_for
from holdfire.stored import case_key_of

FIRST_POLL, LAST_POLL = 1.0, 60.0
"""The seconds between looks at a batch."""


def check_batch(workloads: Sequence[Workload], engine: Engine) -> None:
    """Raise an InputError for all that --batch can't do."""
    if not engine.batch:
        return raise_problems("--no-wait", ["it goes with --batch. Add that, or drop it."] if engine.no_wait else [])
    problems = ["one command submits and collects every batch. Drop --shard."] if engine.part[1] > 1 else []
    for work in {work.name: work for work in workloads}.values():
        if any(pictures_of(sample.metadata) for sample in work.task.dataset):
            why = "a batch takes only text, and no image that is inside the request"
            problems.append(f"{work.name} sends images, and {why}. Run it without --batch.")
    problems += filter(None, (batch_problem(work.variant) for work in workloads))
    raise_problems("--batch", list(dict.fromkeys(problems)))


def _submitted_for(folder: Path) -> dict[str, tuple[str, Variant]]:
    """Return each task and variant that has had batches in the folder, by its fingerprint."""
    paths = batches(folder).glob("*.variant")
    return {path.stem: work for path in paths if (work := read_own_json(path, tuple[str, Variant], IF_DAMAGED))}


def earlier_workloads(workloads: Sequence[Workload], folder: Path) -> Iterator[Workload]:
    """Yield workloads that only log the batches' replies for a model or a setting that the command no longer has."""
    task = copy.copy(workloads[0].task)
    task.config = task.config.model_copy(update=dict.fromkeys(SAMPLING))  # the variant has those that were sent
    for fingerprint, (_, variant) in _submitted_for(folder).items():
        work = workload_for(replace(workloads[0].job, variant=variant), Cases(task, workloads[0].samples))
        if fingerprint == work.fingerprint and all(fingerprint != each.fingerprint for each in workloads):
            keys = [key for batch in open_batches(folder, fingerprint) for key in batch.keys]
            for path in journals(folder).glob(f"{fingerprint}-*.jsonl"):
                keys += (key for key, _ in journal_at(path).read_new())
            paid_for = {case_key_of(key).rpartition("#")[0] for key in keys}
            if samples := {name: sample for name, sample in work.samples.items() if name in paid_for}:
                label = f"{variant} (as asked earlier)"
                yield replace(work, cases=Cases(task, samples), label=label, only_replays=True)


class BatchRounds:
    """Submits and collects a command's batches. Even without --batch, it collects those that have ended."""

    def __init__(self, plans: list[Plan], command: Invocation) -> None:
        self.plans, self.command = plans, command
        self._batches: dict[str, Batches] = {}
        for plan in plans:
            variants = {batch.work: (plan.task, Variant(OPENROUTER, "earlier")) for batch in open_batches(plan.folder)}
            variants |= _submitted_for(plan.folder)
            variants |= {each.fingerprint: (plan.task, each.variant) for each in plan.workloads}
            for fingerprint, (task, variant) in variants.items():
                if variant.provider == OPENROUTER:
                    self._batches[fingerprint] = Batches(plan.folder, task, fingerprint, variant, command)
        self._workloads = [work for plan in plans for work in plan.workloads]

    def run(self) -> list[Plan]:
        """Return the plans for the ordinary run."""
        engine = self.command.engine
        if engine.part[1] == 1 and self._collect():
            self.plans = [plan.again() for plan in self.plans]
        goes_on = engine.batch
        while goes_on and not self.command.interrupts:
            self._submit()
            goes_on = not engine.no_wait and self._wait()
            self.plans = [plan.again() for plan in self.plans]
        for work in self._workloads:
            if engine.batch and (own := self._batches.get(work.fingerprint)):
                work.stored |= own.failed
                work.hold_back_all_but(work.todo.intersection(work.stored))
        return self.plans

    def _collect(self) -> bool:
        return sum(each.collect() for each in self._batches.values()) > 0

    def _is_waiting(self) -> bool:
        return any(each.awaited for each in self._batches.values())

    def _wait(self) -> bool:
        """Wait until a batch ends. Return False if there is none to wait for."""
        pause = FIRST_POLL
        while self._is_waiting() and not self.command.interrupts:
            if self._collect():
                return True
            self.command.sleep(pause)
            pause = min(LAST_POLL, pause * 1.5)
        return False

    def _submit(self) -> None:
        for work in self._workloads:
            work.hold_back_all_but(self._may_ask(work))
        dispatcher = Dispatcher(self.plans, self.command, preparing_batch=True)
        budget, lacks_room = dispatcher.budget, False
        if not budget.is_spent:
            dispatcher.run()
        for queue in (queue for queue in dispatcher.queues if queue.work.todo and not self.command.interrupts):
            work, own = queue.work, self._batches[queue.work.fingerprint]
            own.stopped = dispatcher.is_stopped(queue)
            lacks_room |= budget.is_spent
            if not (own.stopped or budget.is_spent):
                own.complete |= work.todo - {case_key_of(request.key) for request in queue.deferred}
                lacks_room |= own.submit(work, queue.deferred, budget) < len(queue.deferred) and not own.refusal
            if own.refusal:
                later = not own.stopped and self._is_waiting()
                hint = "The rest follows when a batch has ended." if later else own.refusal.fault.hint
                self.command.warn(f"{work.label}: OpenRouter refused a batch ({own.refusal}). {hint}".strip())
        if lacks_room and not self._is_waiting():
            self.command.warn(budget.stop_message)

    def _may_ask(self, work: Workload) -> set[str]:
        """Return the cases that may have a request for the next batch."""
        if (own := self._batches.get(work.fingerprint)) is None or own.stopped or work.only_replays:
            return set()
        # A user's solver may send more than its task declares.
        cases = set(work.requests_left) if work.benchmark.is_built_in else work.todo
        return cases - own.complete - {case_key_of(key) for key in own.failed}
