"""Running plans: start shards as room appears, pass stops on, and start a shard again if its worker dies."""

import copy
import re
import shutil
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

from holdfire.models.context import EVERYTHING, stop_for
from holdfire.models.providers.access import flex_timeout
from holdfire.results.record import RunNote
from holdfire.run.budget import Account
from holdfire.run.earlier_costs import budget_of
from holdfire.run.events import Scratch, StopEvent
from holdfire.run.folder import journals, new_run_id, store_images
from holdfire.run.jobs import Engine
from holdfire.run.journal import prune
from holdfire.run.launch import Launcher
from holdfire.run.model_queue import ModelQueue, Running
from holdfire.run.plan import Plan
from holdfire.run.shard import DISK_FULL, ShardSpec, pack
from holdfire.stored import STATE

MAX_WORKERS = 48
MAX_RESTARTS = 3
POLL = 0.05
_INTERRUPTED = StopEvent(
    EVERYTHING, "Interrupted: keeping what has been collected. Run the same command again to go on.", cancel=True
)


@dataclass
class Invocation:
    """One command. `root` is its one run folder, or the study's folder around all of them."""

    root: Path
    engine: Engine
    launcher: Launcher
    run_id: str
    command_line: str
    say: Callable[[str], None]
    warn: Callable[[str], None]
    interrupts: int = 0

    def interrupt(self) -> None:
        """Note a Ctrl-C, safely in a signal handler. The first winds the run down, and the second kills its workers."""
        self.interrupts += 1

    def sleep(self, seconds: float) -> None:
        until = time.monotonic() + seconds
        while not self.interrupts and (left := until - time.monotonic()) > 0:
            time.sleep(min(0.1, left))


class Dispatcher:
    """One pass over some plans. With `preparing_batch` it keeps no log, and only finds the next batch's requests."""

    def __init__(self, plans: Sequence[Plan], command: Invocation, preparing_batch: bool = False) -> None:
        self.plans, self.command, self.preparing_batch = plans, command, preparing_batch
        engine, remote = command.engine, bool(command.engine.scheduler)
        shared = remote or engine.part[1] > 1
        self.budget = budget_of([plan.costs for plan in plans], command.root, engine.max_cost, shared)
        # A resumed run keeps its id, so each pass names its files anew.
        self._name, self._started, self._indexes = new_run_id(), datetime.now(UTC), count()
        self._scratch = Scratch(command.root.absolute() / STATE / f"scratch-{engine.part[0]}-{self._name}", remote)
        self._stops: set[StopEvent] = set()
        self._earlier_logs = {log for plan in plans for log in plan.folder.absolute().glob("*.eval")}
        pairs = [(plan, work) for plan in plans for work in plan.workloads]
        cores = (engine.workers or command.launcher.cores()) // max(1, sum(bool(work.todo) for _, work in pairs))
        self.queues = [ModelQueue(plan, work, engine, cores) for plan, work in pairs]

    def run(self, show: Callable[[], None] = lambda: None) -> None:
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
                    show()
                    time.sleep(POLL if self._running else 0)
            finally:
                self._kill_workers()
        for plan in self.plans:
            for path in journals(plan.folder).glob("*.jsonl"):
                prune(path, plan.logged)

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
                spec = self._next_spec(queue, room)
                queue.running.append(Running(spec, self.command.launcher.start(spec)))
            if not queue.waiting and not queue.running:
                queue.ended = queue.ended or time.monotonic()

    def _next_spec(self, queue: ModelQueue, concurrency: int) -> ShardSpec:
        """Take the queue's next shard, and say how it is to be run."""
        work, engine, index, folder = queue.work, self.command.engine, next(self._indexes), queue.plan.folder.absolute()
        name = re.sub(r"[^\w.-]+", "-", f"{self._name}_{work.name}_{work.label}")[:150]
        log_dir = folder if queue.has_one_shard else folder / f"{name}.shards" / str(index)
        note = RunNote(
            run_id=self.command.run_id,
            command=self.command.command_line,
            started=self._started,
            planned=work.planned,
            label=work.variant.label,
            instructions=work.variant.instructions,
            replaces=queue.plan.existing == "replace",
            repeats_before=work.repeats_before,
            shard=index,
        )
        sharing_judge = sum(each.processes for each in self.queues if not each.ended)
        timeout = engine.timeout or flex_timeout(work.job.variant)
        return ShardSpec(
            shard=pack(work, *queue.waiting.popleft()),
            note=note,
            account=Account(folder, note.run_id, work.name, work.fingerprint, work.repeats_before),
            budget=copy.deepcopy(self.budget),
            job=replace(work.job, grader=work.grader),
            variant=work.variant,
            concurrency=concurrency,
            judge_concurrency=engine.judge_concurrency and max(1, engine.judge_concurrency // sharing_judge),
            retrying={"attempt_timeout": timeout, "max_retries": engine.max_retries},
            log_dir=self._scratch.folder / str(index) if self.preparing_batch else log_dir,
            journal=journals(folder) / f"{work.fingerprint}-{self._name}-{index}.jsonl",
            scratch=Scratch(self._scratch.folder, bool(engine.scheduler)),  # a new one, which reads the earlier stops
            batch=work.only_replays or (engine.batch and not work.variant.simulated),
            preparing_batch=self.preparing_batch,
        )

    def _read_events(self) -> None:
        running = {shard.spec.note.shard: shard for shard in self._running}
        queues = {queue.work.fingerprint: queue for queue in self.queues}
        for entry in self.budget.update():
            if entry.run == self.command.run_id and entry.work in queues:
                queues[entry.work].cost += entry.cost or 0
        for index, outcome in self._scratch.progress.read_new():
            if index in running:
                running[index].outcomes[outcome] += 1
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
        """Return the next shard's concurrency, or 0. A study's benchmarks share each variant's --concurrency."""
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
        if self.preparing_batch:
            requests = self._scratch.deferred(shard.spec.note.shard).read_new()
            queue.deferred += {each.key: each for each in requests}.values()  # a restart defers them again
        else:
            queue.count_logged(shard.spec, self._earlier_logs)

    def _kill_workers(self) -> None:
        for shard in self._running:
            shard.worker.kill()
