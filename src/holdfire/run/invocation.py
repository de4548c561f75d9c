"""What the passes of one command share, and how each pass tells a worker what to run."""

import copy
import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from dataclasses import replace as replace_fields
from datetime import UTC, datetime
from pathlib import Path

from msgspec.structs import replace

from holdfire.models.providers.access import flex_timeout
from holdfire.results.record import RunNote
from holdfire.run.budget import Account, Budget
from holdfire.run.events import Scratch
from holdfire.run.folder import journals, new_run_id
from holdfire.run.jobs import Engine
from holdfire.run.launch import Launcher
from holdfire.run.model_queue import ModelQueue
from holdfire.run.shard import ShardSpec, pack
from holdfire.stored import STATE


@dataclass
class Invocation:
    """One command. `root` is its one run folder, or the study's folder around all of them."""

    root: Path
    engine: Engine
    launcher: Launcher
    note: RunNote
    say: Callable[[str], None]
    warn: Callable[[str], None]
    interrupts: int = 0

    def interrupt(self) -> None:
        """It is safe in a signal handler. The first call winds the run down, and the second kills its workers."""
        self.interrupts += 1

    def sleep(self, seconds: float) -> None:
        until = time.monotonic() + seconds
        while not self.interrupts and (left := until - time.monotonic()) > 0:
            time.sleep(min(0.1, left))


class ShardSpecs:
    """Makes the specs of one pass. A resumed run keeps its id, so each pass names its files anew."""

    def __init__(self, command: Invocation, budget: Budget, preparing_batch: bool) -> None:
        self.command, self.budget, self.preparing_batch = command, budget, preparing_batch
        self._name, self._started, self._count = new_run_id(), datetime.now(UTC), 0
        folder = command.root.absolute() / STATE / f"scratch-{command.engine.part[0]}-{self._name}"
        self.scratch = Scratch(folder, command.launcher.remote)

    def next(self, queue: ModelQueue, concurrency: int, processes: int) -> ShardSpec:
        """Take the queue's next shard. `processes` is the number that share the judge."""
        work, engine, index, folder = queue.work, self.command.engine, self._count, queue.plan.folder.absolute()
        name = re.sub(r"[^\w.-]+", "-", f"{self._name}_{work.name}_{work.label}")[:150]
        log_dir = folder if queue.started == 0 and len(queue.waiting) == 1 else folder / f"{name}.shards" / str(index)
        self._count += 1
        queue.started += 1
        note = replace(
            self.command.note,
            started=self._started,
            planned=work.planned,
            label=work.variant.label,
            instructions=work.variant.instructions,
            replaces=queue.plan.existing == "replace",
            repeats_before=work.repeats_before,
            shard=index,
        )
        timeout = engine.timeout or flex_timeout(work.job.variant)
        return ShardSpec(
            shard=pack(work, *queue.waiting.popleft()),
            note=note,
            account=Account(folder, note.run_id, work.name, work.fingerprint, work.repeats_before),
            budget=copy.deepcopy(self.budget),
            job=replace_fields(work.job, grader=work.grader),
            variant=work.variant,
            concurrency=concurrency,
            judge_concurrency=engine.judge_concurrency and max(1, engine.judge_concurrency // processes),
            retrying={"attempt_timeout": timeout, "max_retries": engine.max_retries},
            log_dir=self.scratch.folder / str(index) if self.preparing_batch else log_dir,
            journal=journals(folder) / f"{work.fingerprint}-{self._name}-{index}.jsonl",
            scratch=self.scratch.folder,
            directory=Path.cwd(),
            remote=self.command.launcher.remote,
            batch=work.only_replays or (engine.batch and not work.variant.simulated),
            preparing_batch=self.preparing_batch,
        )
