"""Running a plan: start shards as room appears, and start one again if its worker dies."""

import copy
import re
import shutil
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import msgspec
from filelock import FileLock

from holdfire.datasets.case import pictures_of
from holdfire.models.batch import Deferred
from holdfire.models.context import EVERYTHING, stop_for
from holdfire.models.defaults import CONCURRENCY
from holdfire.models.providers.access import connection, flex_timeout
from holdfire.results.files import STATE
from holdfire.results.record import RunNote
from holdfire.run.budget import open_budget
from holdfire.run.earlier_costs import budget_of
from holdfire.run.events import EventFile, ProgressEvent, StopEvent
from holdfire.run.folder import journals, new_run_id, store_images
from holdfire.run.heartbeat import beating
from holdfire.run.jobs import Engine
from holdfire.run.local import Launcher
from holdfire.run.model_queue import ModelQueue, Progress, Running
from holdfire.run.plan import Plan
from holdfire.run.read_back import count_logged, prune_journals
from holdfire.run.shard import lanes_for, pack, split
from holdfire.run.shard_spec import ALIVE, DISK_FULL, PROGRESS, STOPS, ShardSpec
from holdfire.run.spending import Account
from holdfire.run.work import Work

MAX_WORKERS = 48
MAX_RESTARTS = 3
POLL = 0.05

INTERRUPTED = "Interrupted: keeping what has been collected. Run the same command again to go on."


@dataclass(frozen=True)
class Ending:
    errors: int
    unsent: int
    in_batches: int
    interrupted: bool


class Dispatcher:
    """`root` holds the run's scratch files: it is the one plan's folder, or the study's around all of theirs."""

    def __init__(
        self,
        plans: Sequence[Plan],
        root: Path,
        engine: Engine,
        launcher: Launcher,
        note: RunNote,
        preparing_batch: bool = False,
    ) -> None:
        """With `preparing_batch` it keeps no log, and only finds the requests of the next batch."""
        self.plans, self.root, self.engine, self.launcher = plans, root.absolute(), engine, launcher
        self.note, self.preparing_batch = msgspec.structs.replace(note, started=datetime.now(UTC)), preparing_batch
        self.name = new_run_id()
        """For its files. A resumed run keeps its id, and gets files of its own."""
        self.scratch = self.root / STATE / f"scratch-{engine.part[0]}-{self.name}"
        self.budget = budget_of([plan.costs for plan in plans], self.root, engine.max_cost)
        busy = sum(bool(work.todo) for plan in plans for work in plan.works)
        cores = (engine.workers or launcher.cores()) // max(1, busy)
        self.queues = [self._queue(plan, work, cores) for plan in plans for work in plan.works]
        self.stops: dict[tuple[str | None, str], str] = {}
        """By the task that each is confined to, and its scope."""
        self.interrupts = 0
        self._started = 0
        self._earlier_logs = {log for plan in plans for log in plan.folder.absolute().glob("*.eval")}

    def _queue(self, plan: Plan, work: Work, cores: int) -> ModelQueue:
        concurrency = self.engine.concurrency or work.task.config.max_connections or CONCURRENCY
        lanes = lanes_for(work, cores, concurrency)
        shards = deque(split(work, lanes, concurrency, self.engine.log_images))
        label = f"{plan.task} {work.label}" if len(self.plans) > 1 else work.label
        return ModelQueue(plan, work, label, concurrency, lanes, shards)

    def interrupt(self) -> None:
        """Safe in a signal handler. The first winds the run down, and the second kills its workers."""
        self.interrupts += 1

    def run(self, show: Callable[[list[Progress]], None], announce: Callable[[str], None]) -> Ending:
        """Run until nothing is left that may be sent. `announce` gets each stop once, as it happens."""
        with ExitStack() as stack:
            self._prepare(stack)
            while self._step(announce):
                show([queue.progress() for queue in self.queues])
                time.sleep(POLL)
        show([queue.progress() for queue in self.queues])
        errors = sum(queue.failed for queue in self.queues)
        unsent = sum(len(queue.work.todo) + queue.work.held_back - queue.settled for queue in self.queues) - errors
        return Ending(errors, unsent, sum(len(queue.work.in_batches) for queue in self.queues), self.interrupts > 0)

    def _prepare(self, stack: ExitStack) -> None:
        for queue in self.queues:
            images = (
                image for piece in queue.waiting for _, each in piece.placed for image in pictures_of(each.metadata)
            )
            store_images(queue.plan.folder, ((image["sha256"], Path(image["file"])) for image in images))
        for stale in self.scratch.parent.glob(f"scratch-{self.engine.part[0]}-*"):
            shutil.rmtree(stale, ignore_errors=True)
        self.scratch.mkdir()
        stack.callback(prune_journals, self.plans)
        stack.callback(shutil.rmtree, self.scratch, ignore_errors=True)
        stack.enter_context(FileLock(self.scratch / ALIVE))
        stack.callback(self._kill_workers)
        stack.enter_context(beating(self.scratch))
        self._spending = stack.enter_context(open_budget(self.budget, shared=self.engine.part[1] > 1))
        self._progress = stack.enter_context(closing(EventFile(self.scratch / PROGRESS, ProgressEvent)))
        self._stop_events = stack.enter_context(closing(EventFile(self.scratch / STOPS, StopEvent)))

    def _step(self, announce: Callable[[str], None]) -> bool:
        ended = [
            (queue, shard) for queue in self.queues for shard in queue.running if shard.worker.exitcode is not None
        ]
        self._read_events(announce)
        for queue, shard in ended:
            self._collect(queue, shard, announce)
        for queue in self.queues:
            if self.is_stopped(queue):
                queue.waiting.clear()
            while room := self._room(queue):
                self._start(queue, room)
            if not queue.waiting and not queue.running:
                queue.ended = queue.ended or time.monotonic()
        return any(queue.ended is None for queue in self.queues)

    def _read_events(self, announce: Callable[[str], None]) -> None:
        running = {shard.spec.index: shard for queue in self.queues for shard in queue.running}
        queues = {queue.work.fingerprint: queue for queue in self.queues}
        for entry in self._spending.update():
            if entry.run == self.note.run_id and entry.work in queues:
                queues[entry.work].cost += entry.cost or 0
        for event in self._progress.read_new():
            if event.shard in running:
                running[event.shard].outcomes[event.outcome] += 1
        for stop in self._stop_events.read_new():
            self._note_stop(stop, announce)
        if self.interrupts == 1 and INTERRUPTED not in self.stops.values():
            self.stops.pop((None, EVERYTHING), None)
            self._stop_all(StopEvent(EVERYTHING, INTERRUPTED, cancel=True), announce)
        if self.interrupts > 1:
            self.stops.setdefault((None, EVERYTHING), INTERRUPTED)
            self._kill_workers()

    def _note_stop(self, stop: StopEvent, announce: Callable[[str], None]) -> None:
        if (stop.task, stop.scope) not in self.stops:
            if stop.message not in self.stops.values():
                announce(stop.message)
            self.stops[stop.task, stop.scope] = stop.message

    def _stop_all(self, stop: StopEvent, announce: Callable[[str], None]) -> None:
        self._note_stop(stop, announce)
        try:
            self._stop_events.append(stop, across_machines=self.launcher.remote)
        except OSError:
            self._kill_workers()

    def is_stopped(self, queue: ModelQueue) -> bool:
        stops = {scope: message for (task, scope), message in self.stops.items() if task in (None, queue.plan.task)}
        return stop_for(stops, queue.work.variant.inspect_name) is not None

    def _room(self, queue: ModelQueue) -> int:
        """--concurrency is for each variant, so the benchmarks of a study that still have work for one share it."""
        if self.engine.concurrency and len(self.plans) > 1 and queue.waiting:
            sharing = [
                each for each in self.queues if each.work.label == queue.work.label and (each.waiting or each.running)
            ]
            if [each is queue for each in sharing].index(True) >= self.engine.concurrency:
                return 0
            queue.concurrency = max(1, self.engine.concurrency // len(sharing))
            queue.lanes = min(queue.lanes, queue.concurrency)
        return queue.room() if sum(len(each.running) for each in self.queues) < MAX_WORKERS else 0

    def _start(self, queue: ModelQueue, concurrency: int) -> None:
        work, engine, index = queue.work, self.engine, self._started
        alone = queue.started == 0 and len(queue.waiting) == 1
        name = re.sub(r"[^\w.-]+", "-", f"{self.name}_{work.name}_{work.label}")[:150]
        folder = queue.plan.folder.absolute()
        log_dir = folder if alone else folder / f"{name}.shards" / str(index)
        lanes = sum(each.lanes for each in self.queues if each.ended is None)
        retrying = {
            "attempt_timeout": engine.timeout or flex_timeout(work.job.variant),
            "max_retries": engine.max_retries,
        }
        spec = ShardSpec(
            index=index,
            account=Account(folder, work.name, work.fingerprint),
            variants={"model": work.variant} | ({"judge": work.grader} if work.grader else {}),
            payload=pack(work, queue.waiting.popleft()),
            model=connection(work.job.variant),
            grader=connection(work.grader) if work.grader else None,
            judge_only_unclear=work.job.judge_only_unclear,
            config={"max_connections": concurrency}
            | {key: value for key, value in retrying.items() if value is not None},
            judge_concurrency=engine.judge_concurrency and max(1, engine.judge_concurrency // lanes),
            budget=None if engine.max_cost is None else copy.deepcopy(self.budget),
            note=msgspec.structs.replace(
                self.note,
                planned=work.planned,
                label=work.variant.label,
                instructions=work.variant.instructions,
                replaces=queue.plan.existing == "replace",
                repeats_before=work.repeats_before,
                shard=index,
            ),
            log_dir=self.scratch / str(index) if self.preparing_batch else log_dir,
            journal=journals(folder) / f"{work.fingerprint}-{self.name}-{index}.jsonl",
            scratch=self.scratch,
            environment=self.launcher.environment(),
            directory=Path.cwd(),
            remote=self.launcher.remote,
            shared=self.launcher.remote or engine.part[1] > 1,
            batch=engine.batch and not work.variant.simulated,
            preparing_batch=self.preparing_batch,
        )
        self._started += 1
        queue.started += 1
        queue.running.append(Running(spec, self.launcher.start(spec)))

    def _collect(self, queue: ModelQueue, shard: Running, announce: Callable[[str], None]) -> None:
        status, model = shard.worker.exitcode, queue.work.job.variant.inspect_name
        if status == DISK_FULL:
            hint = "Free some space there, then run the same command again."
            self._stop_all(
                StopEvent(EVERYTHING, f"Stopped: {queue.plan.folder} can't be written to. {hint}", True), announce
            )
        elif status and not self.is_stopped(queue):
            if shard.restarts < MAX_RESTARTS:
                shard.restarts, shard.worker = shard.restarts + 1, self.launcher.start(shard.spec)
                shard.outcomes.clear()
                return
            message = f"Stopped {model}: its worker keeps dying (status {status}). Run the same command to try again."
            self._stop_all(StopEvent(model, message, task=queue.plan.task), announce)
        queue.running.remove(shard)
        if self.preparing_batch:
            with closing(EventFile(shard.spec.deferred, Deferred)) as deferred:
                queue.deferred += {each.key: each for each in deferred.read_new()}.values()
        else:
            count_logged(queue, shard.spec, self._earlier_logs)

    def _kill_workers(self) -> None:
        for queue in self.queues:
            for shard in queue.running:
                shard.worker.kill()
