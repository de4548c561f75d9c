"""One model's queue of shards: when the next may start, and how far they have come."""

import math
import time
from collections import Counter, deque
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from holdfire.models.batch import Deferred
from holdfire.results.deduplicate import Deduplicator
from holdfire.results.logs import open_log
from holdfire.run.journal import prune
from holdfire.run.launch import Worker
from holdfire.run.plan import Plan
from holdfire.run.shard import ShardSpec
from holdfire.run.workload import Workload
from holdfire.stored import reply_key


@dataclass
class Running:
    spec: ShardSpec
    worker: Worker
    outcomes: Counter[str] = field(default_factory=Counter)
    restarts: int = 0

    @property
    def left(self) -> int:
        return max(0, len(self.spec.shard.keys) - self.outcomes.total())


@dataclass(frozen=True)
class Progress:
    label: str
    done: int
    total: int
    errors: int
    per_second: float
    cost: float
    seconds_left: float | None


@dataclass
class ModelQueue:
    plan: Plan
    work: Workload
    concurrency: int
    processes: int
    waiting: deque[tuple[list[int], bool]]
    running: list[Running] = field(default_factory=list)
    started: int = 0
    settled: int = 0
    failed: int = 0
    cost: float = 0.0
    """What the ledger has gained since the command began."""
    deferred: list[Deferred] = field(default_factory=list)
    began: float = field(default_factory=time.monotonic)
    ended: float | None = None

    def room(self) -> int:
        """The concurrency for the next shard, or 0 if it must wait.

        It starts while the last one's stragglers are still out, with only the connections that they leave free. It
        waits for the model's first answer where that puts a prefix into the provider's cache.
        """
        if not self.waiting or any(each.spec.shard.is_cached and not each.outcomes for each in self.running):
            return 0
        share = math.ceil(self.concurrency / self.processes)
        busy = sum(each.left > each.spec.concurrency // 4 for each in self.running)
        free = self.concurrency - sum(min(each.spec.concurrency, each.left) for each in self.running)
        room = min(share, free - (self.processes - busy - 1))
        return room if busy < self.processes and room >= max(1, share // 2) else 0

    def count_logged(self, spec: ShardSpec, earlier_logs: Collection[Path]) -> None:
        """Believe the log of a shard that has ended, and not its worker: a case is done when it can be read back."""
        found = (open_log(path) for path in spec.log_dir.glob("*.eval") if path not in earlier_logs)
        logged, settled, cut_short, failed = Deduplicator(), dict[str, bool](), set(), set()
        for record in logged.records([log for log in found if log and log.note == spec.note]):
            key = reply_key(record.sample_id, record.repeat - spec.note.repeats_before)
            settled[key] = settled.get(key, True) and (record.copied or self.work.is_settled_by(record))
            if record.outcome == "error" and not record.copied:  # a reply that waits for the judge has not failed
                failed.add(key)
            if any(reply and not reply.attempts for reply in record.episode.follow_ups.values()):
                cut_short.add(key)
        self.settled += sum(done for key, done in settled.items() if key not in cut_short)
        self.failed += len(failed)
        self.plan.logged.remember(logged)
        prune(spec.journal, logged, settled)

    def progress(self, with_task: bool) -> Progress:
        work, live = self.work, sum((each.outcomes for each in self.running), Counter[str]())
        finished = self.settled + self.failed + live.total()
        speed = finished / max((self.ended or time.monotonic()) - self.began, 1e-3)
        return Progress(
            label=f"{work.name} {work.label}" if with_task else work.label,
            done=work.total - len(work.todo) - len(work.in_batches) - work.held_back + finished,
            total=work.total,
            errors=self.failed + live["error"],
            per_second=speed,
            cost=self.cost,
            seconds_left=(len(work.todo) - finished) / speed if speed and self.ended is None else None,
        )
