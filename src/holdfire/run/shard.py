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
from holdfire.keys import case_key_of
from holdfire.run.shard_spec import ShardPayload
from holdfire.run.work import Work

SHARD_SIZE = 3000
"""Requests. Inspect's cost for each sample grows with its log, and a new process costs about half a second."""

MAX_LISTED = 400
"""Samples in a shard that lists their ids: Inspect matches every id against every sample."""

WORTH_A_WORKER = 300
SMALL_IMAGE_BYTES = 20_000
"""An image up to this size is embedded in the log, where `inspect view` shows it."""

Placed = list[tuple[int, Sample]]
"""Samples with their positions in the whole dataset."""


@dataclass(frozen=True)
class Shard:
    placed: Placed
    embed_images: bool


def lanes_for(work: Work, cores: int, concurrency: int) -> int:
    """How many of a model's shards run side by side."""
    return max(1, min(cores, concurrency, len(work.todo) // WORTH_A_WORKER))


def split(work: Work, lanes: int, concurrency: int, log_images: bool) -> Iterator[Shard]:
    """Split what is left into shards: long stretches evenly among the lanes, and scattered samples into lists."""
    wanted = {name for name in work.samples if not work.todo.isdisjoint(work.keys(name))}
    placed = [(at, sample) for at, sample in enumerate(work.task.dataset) if str(sample.id) in wanted]
    size = max(1, max(SHARD_SIZE, 6 * concurrency // lanes) // work.epochs)
    for embed in (True, False):
        scattered: Placed = []
        for stretch in _stretches([each for each in placed if (log_images or _is_light(each[1])) == embed]):
            if len(stretch) < MAX_LISTED:
                scattered += stretch
            else:
                yield from (Shard(piece, embed) for piece in _evenly(stretch, size, lanes))
        yield from (Shard(piece, embed) for piece in _evenly(scattered, min(size, MAX_LISTED), lanes))


def _stretches(placed: Placed) -> Iterator[Placed]:
    for _, stretch in groupby(enumerate(placed), key=lambda each: each[1][0] - each[0]):
        yield [each for _, each in stretch]


def _evenly(placed: Placed, size: int, lanes: int) -> Iterator[Placed]:
    count = min(len(placed), lanes * math.ceil(len(placed) / (lanes * size)))
    return (placed[len(placed) * at // count : len(placed) * (at + 1) // count] for at in range(count))


def _is_light(sample: Sample) -> bool:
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


def pack(work: Work, piece: Shard) -> ShardPayload:
    samples, dataset = [sample for _, sample in piece.placed], work.task.dataset
    first, last = piece.placed[0][0], piece.placed[-1][0]
    selection: dict[str, Any] = {}
    if last - first + 1 > len(samples):
        # Inspect takes what stands before a colon for a task's name, so say the name.
        ids = [str(sample.id) for sample in samples]
        selection["sample_id"] = [f"{work.task.name}:{each}" if ":" in each else each for each in ids]
    elif len(samples) < len(dataset):
        selection["limit"] = (first, last + 1)
    keys = frozenset(key for sample in samples for key in work.keys(str(sample.id)) if key in work.todo)
    task = task_with(copy.copy(work.task), dataset=_Excerpt(samples, len(dataset), dataset.name))
    stored = {key: reply for key, reply in work.stored.items() if case_key_of(key) in keys}
    with_verdict = frozenset(reply.id for reply in stored.values() if reply.id in work.with_verdict)
    return ShardPayload(cloudpickle.dumps(task), selection, keys, stored, with_verdict, piece.embed_images)
