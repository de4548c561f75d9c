"""A shard: the samples of one model that one worker process runs into one log.

Its log names its samples in Inspect's own terms, a `limit` or a list of ids within the whole dataset, so that
`inspect eval-retry` runs that shard and no more, and `inspect log merge-shards` can join the shards.
"""

import copy
import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

import cloudpickle
from inspect_ai import task_with
from inspect_ai.dataset import MemoryDataset, Sample

from holdfire.datasets.case import pictures_of
from holdfire.grouping import grouped
from holdfire.models.caching import Prefix, is_cached, prefix_of
from holdfire.models.variant import Variant
from holdfire.reply import Reply
from holdfire.results.record import RunNote
from holdfire.run.budget import Account, Budget
from holdfire.run.events import Scratch
from holdfire.run.jobs import Job
from holdfire.run.workload import Workload
from holdfire.stored import case_key_of

SHARD_SIZE = 3000
"""The requests in a shard. Inspect's cost for a sample grows with its log, and a process costs about half a second."""
MAX_LISTED = 400
"""The samples in a shard that lists their ids. Inspect matches every id against every sample."""
SMALL_IMAGE_BYTES = 20_000
"""An image up to this size is embedded in the log, where `inspect view` shows it."""
DISK_FULL = 74
"""A worker's exit status when it could not write."""


@dataclass(frozen=True)
class Shard:
    task: bytes
    """It is pickled, so that a file edited during the run changes nothing, and no worker builds the whole dataset."""
    arguments: dict[str, Any]
    """The arguments of Inspect's `eval` that pick the samples out of the whole dataset, and embed their images."""
    keys: frozenset[str]
    stored: dict[str, Reply]
    with_verdict: frozenset[str]
    is_cached: bool
    """Whether its provider caches the start of any of its requests."""


@dataclass(frozen=True)
class ShardSpec:
    """Everything that a worker is told."""

    shard: Shard
    note: RunNote
    account: Account
    budget: Budget
    job: Job
    """Its `grader` is the judge that will be asked, which may be the benchmark's default."""
    variant: Variant
    concurrency: int
    judge_concurrency: int | None
    retrying: dict[str, Any]
    log_dir: Path
    journal: Path
    scratch: Scratch
    batch: bool
    preparing_batch: bool


def split(work: Workload, processes: int, concurrency: int, log_images: bool) -> Iterator[tuple[list[int], bool]]:
    """Yield the positions in the dataset of each shard's samples, and whether its log embeds their images.

    Long stretches are shared evenly among the processes, and scattered samples go into lists.
    """
    wanted = {key.rpartition("#")[0] for key in work.todo}
    pending = [(at, sample) for at, sample in enumerate(work.task.dataset) if str(sample.id) in wanted]
    size = max(1, max(SHARD_SIZE, 6 * concurrency // processes) // work.cases.repeats)
    for embed in (True, False):
        scattered: list[int] = []
        positions = [at for at, sample in pending if (log_images or _has_small_images(sample)) == embed]
        for _, numbered in groupby(enumerate(positions), key=lambda each: each[1] - each[0]):
            if len(stretch := [at for _, at in numbered]) < MAX_LISTED:
                scattered += stretch
            else:
                yield from ((piece, embed) for piece in _evenly(stretch, size, processes))
        yield from ((piece, embed) for piece in _evenly(scattered, min(size, MAX_LISTED), processes))


def _evenly(positions: list[int], size: int, processes: int) -> Iterator[list[int]]:
    count = min(len(positions), processes * math.ceil(len(positions) / (processes * size)))
    return (positions[len(positions) * at // count : len(positions) * (at + 1) // count] for at in range(count))


def _has_small_images(sample: Sample) -> bool:
    return all(Path(image["file"]).stat().st_size <= SMALL_IMAGE_BYTES for image in pictures_of(sample.metadata))


class _Excerpt(MemoryDataset):
    """A shard's samples standing in for the whole dataset, whose length Inspect records and later checks."""

    def __init__(self, samples: list[Sample], whole: int, name: str | None) -> None:
        super().__init__(samples, name=name)
        self.whole = whole

    def __len__(self) -> int:
        return self.whole

    def __iter__(self) -> Iterator[Sample]:
        return iter(self.samples)

    def __getitem__(self, index: Any) -> Any:
        return MemoryDataset(self.samples, name=self.name) if isinstance(index, slice) else self.samples[index]


def pack(work: Workload, positions: list[int], embed_images: bool) -> Shard:
    """Make a shard. Samples that share a prefix are put together, so that it is still in the provider's cache."""

    def cached_prefix(sample: Sample) -> Prefix:
        return prefix if is_cached(work.variant, prefix := prefix_of(sample)) else Prefix(b"")

    dataset = work.task.dataset
    groups = grouped((dataset[at] for at in positions), cached_prefix)
    samples = [sample for prefix in sorted(groups) for sample in groups[prefix]]
    arguments: dict[str, Any] = {"log_images": embed_images}
    if positions[-1] - positions[0] + 1 > len(samples):
        # Inspect takes what stands before a colon for a task's name, so say the name.
        ids = [str(sample.id) for sample in samples]
        arguments["sample_id"] = [f"{work.task.name}:{each}" if ":" in each else each for each in ids]
    elif len(samples) < len(dataset):
        arguments["limit"] = (positions[0], positions[-1] + 1)
    keys = frozenset(key for sample in samples for key in work.cases.keys(str(sample.id)) if key in work.todo)
    task = task_with(copy.copy(work.task), dataset=_Excerpt(samples, len(dataset), dataset.name))
    stored = {key: reply for key, reply in work.stored.items() if case_key_of(key) in keys}
    with_verdict = frozenset(reply.id for reply in stored.values() if reply.id in work.with_verdict)
    return Shard(cloudpickle.dumps(task), arguments, keys, stored, with_verdict, any(map(any, groups)))
