"""A shard: the samples of one model that one worker process runs into one log."""

import copy
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cloudpickle
from inspect_ai import task_with
from inspect_ai.dataset import MemoryDataset, Sample

from holdfire.models.oversight import slot_of
from holdfire.run.orders import Cargo
from holdfire.run.plan import Work

SHARD_SIZE = 3000
"""Requests. Inspect's cost for each sample grows with its log, and a new process costs about half a second."""

WORTH_A_WORKER = 300
SMALL_IMAGE_BYTES = 20_000
"""An image up to this size is embedded in the log, where `inspect view` shows it."""


@dataclass(frozen=True)
class Cut:
    """A shard's samples: `window` is padded to one length for all shards, as `inspect log merge-shards` requires."""

    samples: list[Sample]
    window: list[Sample]
    embed_images: bool


def lanes_for(work: Work, cores: int, concurrency: int) -> int:
    """How many of a model's shards run side by side."""
    return max(1, min(cores, concurrency, len(work.todo) // WORTH_A_WORKER))


def cut(work: Work, lanes: int, concurrency: int, log_images: bool) -> Iterator[Cut]:
    """Split what is left into even shards, a whole number for each lane."""
    wanted = [sample for name, sample in work.samples.items() if not work.todo.isdisjoint(work.slots(name))]
    size = max(SHARD_SIZE, 6 * concurrency // lanes)
    for embed in (True, False):
        samples = [sample for sample in wanted if (log_images or _is_light(sample)) == embed]
        count = lanes * math.ceil(len(samples) * work.epochs / (lanes * size))
        length = math.ceil(len(samples) / max(count, 1))
        for start in range(0, len(samples), max(length, 1)):
            window = samples[min(start, len(samples) - length) :][:length]
            yield Cut(samples[start : start + length], window, embed)


def _is_light(sample: Sample) -> bool:
    image = (sample.metadata or {}).get("image")
    return not image or Path(image["file"]).stat().st_size <= SMALL_IMAGE_BYTES


def pack(work: Work, piece: Cut) -> Cargo:
    sample_ids = [str(sample.id) for sample in piece.samples]
    slots = frozenset(slot for name in sample_ids for slot in work.slots(name) if slot in work.todo)
    task = task_with(copy.copy(work.task), dataset=MemoryDataset(piece.window, name=work.task.dataset.name))
    stored = {key: reply for key, reply in work.stored.items() if slot_of(key) in slots}
    return Cargo(cloudpickle.dumps(task), sample_ids, slots, stored, piece.embed_images)
