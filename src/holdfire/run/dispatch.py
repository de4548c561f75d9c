"""Running plans: start shards as room appears, pass stops on, and start a shard again if its worker dies."""

import shutil
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from holdfire.models.context import EVERYTHING, stop_for
from holdfire.models.variant import CONCURRENCY
from holdfire.run.earlier_costs import budget_of
from holdfire.run.events import StopEvent
from holdfire.run.folder import journals, store_images
from holdfire.run.invocation import Invocation, ShardSpecs
from holdfire.run.journal import prune
from holdfire.run.model_queue import ModelQueue, Progress, Running
from holdfire.run.plan import Plan
from holdfire.run.shard import DISK_FULL, processes_for, split

MAX_WORKERS = 48
MAX_RESTARTS = 3
POLL = 0.05
_INTERRUPTED = StopEvent(
    EVERYTHING, "Interrupted: keeping what has been collected. Run the same command again to go on.", cancel=True
)


@dataclass(frozen=True)
class Ending:
    errors: int
    unsent: int
    in_batches: int
    interrupted: bool


class Dispatcher:
    """One pass over some plans. With `preparing_batch` it keeps no log, and only finds the next batch's requests."""

    def __init__(self, plans: Sequence[Plan], command: Invocation, preparing_batch: bool = False) -> None:
        self.plans, self.command, engine = plans, command, command.engine
        shared = command.launcher.remote or engine.part[1] > 1
        self.budget = budget_of([plan.costs for plan in plans], command.root, engine.max_cost, shared)
        self._specs = ShardSpecs(command, self.budget, preparing_batch)
        self._scratch = self._specs.scratch
        self._stops: set[StopEvent] = set()
        self._earlier_logs = {log for plan in plans for log in plan.folder.absolute().glob("*.eval")}
        self.queues: list[ModelQueue] = []
        pairs = [(plan, work) for plan in plans for work in plan.workloads]
        cores = (engine.workers or command.launcher.cores()) // max(1, sum(bool(work.todo) for _, work in pairs))
        for plan, work in pairs:
            concurrency = engine.concurrency or work.task.config.max_connections or CONCURRENCY
            processes = processes_for(work, cores, concurrency)
            shards = deque(split(work, processes, concurrency, engine.log_images))
            self.queues.append(ModelQueue(plan, work, concurrency, processes, shards))

    def run(self, show: Callable[[list[Progress]], None] = lambda _: None) -> Ending:
        """Run until nothing is left that may be sent."""
        part, parts = self.command.engine.part
        for queue in self.queues:
            dataset = queue.work.task.dataset
            store_images(queue.plan.folder, (dataset[at] for positions, _ in queue.waiting for at in positions))
        for stale in self._scratch.folder.parent.glob(f"scratch-{part}-*"):
            shutil.rmtree(stale, ignore_errors=True)
        with self._scratch.held(), self.budget.opened(keep_files=parts > 1):
            try:
                while any(queue.ended is None for queue in self.queues):
                    self._step()
                    show([queue.progress(with_task=len(self.plans) > 1) for queue in self.queues])
                    time.sleep(POLL if self._running else 0)
            finally:
                self._kill_workers()
        for plan in self.plans:
            for path in journals(plan.folder).glob("*.jsonl"):
                prune(path, plan.logged)
        asked = [queue for queue in self.queues if not queue.work.only_replays]
        errors = sum(queue.failed for queue in asked)
        unsent = sum(len(queue.work.todo) + queue.work.held_back - queue.settled for queue in asked) - errors
        in_batches = sum(len(queue.work.in_batches) for queue in self.queues)
        return Ending(errors, unsent, in_batches, self.command.interrupts > 0)

    def is_stopped(self, queue: ModelQueue) -> bool:
        stops = {stop.scope: stop.message for stop in self._stops if stop.task in (None, queue.plan.task)}
        return stop_for(stops, queue.work.variant.inspect_name) is not None

    @property
    def _running(self) -> list[Running]:
        return [shard for queue in self.queues for shard in queue.running]

    def _step(self) -> None:
        ended = [(queue, each) for queue in self.queues for each in queue.running if each.worker.exitcode is not None]
        self._read_events()
        for queue, shard in ended:
            self._collect(queue, shard)
        for queue in self.queues:
            if self.is_stopped(queue):
                queue.waiting.clear()
            while room := self._room(queue):
                spec = self._specs.next(queue, room, sum(each.processes for each in self.queues if not each.ended))
                queue.running.append(Running(spec, self.command.launcher.start(spec)))
            if not queue.waiting and not queue.running:
                queue.ended = queue.ended or time.monotonic()

    def _read_events(self) -> None:
        running = {shard.spec.note.shard: shard for shard in self._running}
        queues = {queue.work.fingerprint: queue for queue in self.queues}
        for entry in self.budget.update():
            if entry.run == self.command.note.run_id and entry.work in queues:
                queues[entry.work].cost += entry.cost or 0
        for event in self._scratch.progress.read_new():
            if event.shard in running:
                running[event.shard].outcomes[event.outcome] += 1
        for stop in self._scratch.stops.read_new():
            self._stops.add(stop)
            self.command.warn(stop.message)
        if self.command.interrupts and _INTERRUPTED not in self._stops:
            self._stop(_INTERRUPTED)
        if self.command.interrupts > 1:
            self._kill_workers()

    def _stop(self, stop: StopEvent) -> None:
        self._stops.add(stop)
        self.command.warn(stop.message)
        try:
            self._scratch.stops.append(stop)
        except OSError:
            self._kill_workers()

    def _room(self, queue: ModelQueue) -> int:
        """--concurrency is for each variant, so the benchmarks of a study that still have work for one share it."""
        if (concurrency := self.command.engine.concurrency) and len(self.plans) > 1 and queue.waiting:
            active = (each for each in self.queues if each.waiting or each.running)
            sharing = [each is queue for each in active if each.work.label == queue.work.label]
            if sharing.index(True) >= concurrency:
                return 0
            queue.concurrency = max(1, concurrency // len(sharing))
            queue.processes = min(queue.processes, queue.concurrency)
        return queue.room() if len(self._running) < MAX_WORKERS else 0

    def _collect(self, queue: ModelQueue, shard: Running) -> None:
        status, model = shard.worker.exitcode, queue.work.job.variant.inspect_name
        if status == DISK_FULL:
            hint = "Free some space there, then run the same command again."
            self._stop(StopEvent(EVERYTHING, f"Stopped: {queue.plan.folder} can't be written to. {hint}", cancel=True))
        elif status and not self.is_stopped(queue):
            if shard.restarts < MAX_RESTARTS:
                shard.restarts, shard.worker = shard.restarts + 1, self.command.launcher.start(shard.spec)
                shard.outcomes.clear()
                return
            message = f"Stopped {model}: its worker keeps dying (status {status}). Run the same command to try again."
            self._stop(StopEvent(model, message, task=queue.plan.task))
        queue.running.remove(shard)
        if shard.spec.preparing_batch:
            requests = self._scratch.deferred(shard.spec.note.shard).read_new()
            queue.deferred += {each.key: each for each in requests}.values()  # a restart defers them again
        else:
            queue.count_logged(shard.spec, self._earlier_logs)

    def _kill_workers(self) -> None:
        for shard in self._running:
            shard.worker.kill()
