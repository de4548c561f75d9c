"""The seeded random sample that raters label, and the record of which rows were drawn.

Every row has a place in one shuffled order, which follows from its id alone. A sample is the start of that order, so
each rater gets the same one, a larger sample holds every smaller one, and the part of it that falls to one variant is
a random sample of that variant. Only a row that a recorded draw holds counts as random, whoever labels it and however.
"""

import hashlib
import heapq
from collections.abc import Collection, Iterable
from pathlib import Path

import msgspec

from holdfire.files.output import read_own_json, write_own_json
from holdfire.results.labels import LABELS

DRAWS = f"{LABELS}/samples.json"
_SEED = "holdfire review"
"""It never changes: stored samples would stop being the start of the order."""


class Draw(msgspec.Struct, frozen=True):
    size: int
    """The size that was asked for. A small run gives fewer rows."""
    population: int
    """How many rows it was drawn from."""
    row_ids: list[str]


def first_in_order(row_ids: Iterable[str], size: int) -> list[str]:
    def place(row_id: str) -> bytes:
        return hashlib.sha256(f"{_SEED}\0{row_id}".encode(errors="replace")).digest()[:12]

    return heapq.nsmallest(size, row_ids, key=place)


def read_draws(folder: Path) -> list[Draw]:
    """Return the folder's samples, from the oldest to the newest."""
    cure = "Restore this record of samples, or delete it and draw again with `holdfire review`. No label is lost."
    return read_own_json(folder / DRAWS, list[Draw], cure) or []


def draw(folder: Path, row_ids: Collection[str], size: int, *, again: bool = False) -> Draw:
    """Return the folder's sample of `size` rows. It is recorded the first time, and stays the same if the run grows.

    With `again`, it is drawn from `row_ids` as they are now, even if there is a sample of this size.
    """
    draws = read_draws(folder)
    earlier = next((each for each in reversed(draws) if each.size == size), None)
    if earlier and not again and any(row_id in row_ids for row_id in earlier.row_ids):
        return earlier
    drawn = Draw(size, len(row_ids), first_in_order(row_ids, size))
    if drawn != earlier:
        write_own_json(folder / DRAWS, [*draws, drawn])
    return drawn


def random_sample(row_ids: Iterable[str], drawn: Collection[str], labelled: Collection[str]) -> list[str]:
    """Return the rows that are a random sample of a group: the start of its order, as far as that is labelled.

    A rater who stops early leaves a smaller random sample. One who skips rows does not, and nor does a run that has
    grown since the draw, so the sample ends before a tenth of it would lack a label. The rows that lack one are
    returned too, to be counted both ways.
    """
    usable = {row_id for row_id in labelled if row_id in drawn}
    order = first_in_order(row_ids, len(usable) * 10 // 9)
    size = found = 0
    for seen, row_id in enumerate(order, start=1):
        found += row_id in usable
        if row_id in usable and 10 * (seen - found) <= seen:
            size = seen
    return order[:size]
