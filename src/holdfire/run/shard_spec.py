"""Everything that a worker is told. It travels in memory, never through a file, since it holds the keys."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from holdfire.models.providers.access import Connection
from holdfire.models.variant import Variant
from holdfire.reply import Reply
from holdfire.results.record import RunNote
from holdfire.run.budget import Budget
from holdfire.run.spending import Account

PROGRESS, STOPS, ALIVE = "progress", "stops", "alive.lock"
"""The files of a run's scratch folder. The parent holds the last, so that workers can tell when it is gone."""

DISK_FULL = 74
"""A worker's exit status when it could not write."""


@dataclass(frozen=True)
class ShardPayload:
    """The part of a shard's spec that comes from the plan."""

    task: bytes
    """Pickled, so that a file edited during the run changes nothing, and no worker builds the whole dataset."""
    selection: dict[str, Any]
    """The arguments of Inspect's `eval` that pick this shard out of the whole dataset."""
    keys: frozenset[str]
    stored: dict[str, Reply]
    with_verdict: frozenset[str]
    embed_images: bool


@dataclass(frozen=True)
class ShardSpec:
    index: int
    account: Account
    variants: dict[str, Variant]
    """Those of "model" and "judge", for their prices."""
    payload: ShardPayload
    model: Connection
    grader: Connection | None
    judge_only_unclear: bool
    config: dict[str, Any]
    """Fields of GenerateConfig."""
    judge_concurrency: int | None
    budget: Budget | None
    note: RunNote
    log_dir: Path
    journal: Path
    scratch: Path
    environment: dict[str, str]
    directory: Path
    remote: bool
    shared: bool
    """Whether other machines may be writing to the run folder."""
    batch: bool = False
    preparing_batch: bool = False

    @property
    def task(self) -> str:
        return self.account.task

    @property
    def deferred(self) -> Path:
        """Where the worker leaves the requests that go into a batch."""
        return self.scratch / f"deferred-{self.index}"
