"""One model's queue of shards: when the next may start, and how far they have come."""

import math
import time
from collections import Counter, deque
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from holdfire.models.batch import Deferred
from holdfire.models.variant import CONCURRENCY
from holdfire.results.deduplicate import Deduplicator
from holdfire.results.logs import open_log
from holdfire.run.jobs import Engine
from holdfire.run.journal import prune
from holdfire.run.launch import Worker
from holdfire.run.plan import Plan
from holdfire.run.shard import ShardSpec, split
from holdfire.run.workload import Workload
from holdfire.stored import reply_key

WORTH_A_WORKER = 300
"""The cases that a model must have for each process that it gets."""


@dataclass
class Running:
    spec: ShardSpec
    worker: Worker
    outcomes: Counter[str] = field(default_factory=Counter)
    restarts: int = 0

    @property
    def left(self) -> int:
        return max(0, len(self.spec.shard.keys) - self.outcomes.total())


class ModelQueue:
    def __init__(self, plan: Plan, work: Workload, engine: Engine, cores: int) -> None:
        self.plan, self.work = plan, work
        self.concurrency = engine.concurrency or work.task.config.max_connections or CONCURRENCY
        self.processes = max(1, min(cores, self.concurrency, len(work.todo) // WORTH_A_WORKER))
        self.waiting = deque(split(work, self.processes, self.concurrency, engine.log_images))
        self.has_one_shard = len(self.waiting) == 1
        self.running: list[Running] = []
        self.deferred: list[Deferred] = []
        self.settled = self.failed = 0
        self.cost = 0.0
        self.began = time.monotonic()
        self.ended: float | None = None

    @property
    def left(self) -> int:
        """The cases that have yet to get a verdict or to fail in this pass."""
        return len(self.work.todo) - self.settled - self.failed - sum(each.outcomes.total() for each in self.running)

    @property
    def done(self) -> int:
        return self.work.total - len(self.work.in_batches) - self.work.held_back - self.left

    def room(self) -> int:
        """Return the concurrency for the next shard, or 0 if it must wait.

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
        """Count an ended shard's cases from its log, since a case is done only when it can be read back."""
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
