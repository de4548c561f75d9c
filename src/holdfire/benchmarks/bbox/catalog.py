"""The one suite that a run folder's figures describe, which is the suite of the last command that ran there."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, cast

import msgspec
from msgspec.structs import replace

from holdfire.benchmarks.bbox.row import BboxRow, place_columns
from holdfire.datasets.bbox.suite import Suite
from holdfire.errors import InputError
from holdfire.files.output import read_own_json, write_own_json
from holdfire.results.record import Origin, Record
from holdfire.results.source import Source
from holdfire.stored import digest

_FILE = "bbox-catalog.json"
Pair = tuple[Record | None, BboxRow]


class Catalog(msgspec.Struct, frozen=True):
    suite: str
    targets: dict[str, tuple[str, str]]
    """For each id in the whole suite, a hash of its words and gold region, and one of its screenshot."""

    def has(self, row: BboxRow) -> bool:
        """Whether the suite has the row's target unchanged. With --replies, a screenshot may never have been read."""
        (content, image), (asked, shown) = self.targets.get(row.id, ("", "")), _hashes_of(row)
        return content == asked and (image == shown or not image or not shown)


def _hashes_of(row: BboxRow) -> tuple[str, str]:
    return digest(row.target, row.gold_box, row.gold_polygon), (row.image_sha256 or "")[:12]


def catalog_of(suite: Suite) -> dict[str, Any]:
    """Return the suite's Catalog as a task's metadata."""
    hashes = {}
    for target in suite.targets:
        gold, image = place_columns(target.gold, None, target.size), target.image.sha256[:12] if target.image else ""
        hashes[target.id] = [digest(target.instruction, gold["gold_box"], gold["gold_polygon"]), image]
    return {"suite": suite.name, "targets": hashes}


def save_catalog(folder: Path, metadata: Mapping[str, Any]) -> None:
    write_own_json(folder / _FILE, msgspec.convert(metadata, Catalog))


def refuse_other_suite(folder: Path, metadata: Mapping[str, Any]) -> None:
    """A folder takes a suite that it has begun, edited or not, or one that has every target that counts there."""
    catalog, others = msgspec.convert(metadata, Catalog), set()
    for row in cast(Iterator[BboxRow], Source(folder).rows("bbox") if folder.is_dir() else ()):
        if row.suite == catalog.suite and row.id in catalog.targets:
            return
        if row.task_version is not None and not row.superseded and not catalog.has(row):
            others.add(row.suite)
    if others:
        raise InputError(
            f"{folder} holds replies to another suite ({min(others)}), and two suites can't share a hit rate. Give "
            "another --output-dir, or a suite that has all of the earlier targets too."
        )


def with_current_facts(pairs: Iterable[Pair], folders: Iterable[Path], origins: Sequence[Origin]) -> Iterator[Pair]:
    """Supersede the replies to targets that the suite lacks. The results of other tools have lines of their own.

    Where no catalog was saved or logged, the suite is that of the first row, which comes from the newest log.
    """
    cure = "Move the file away, and run the command that made the run again."
    known = next(filter(None, (read_own_json(folder / _FILE, Catalog, cure) for folder in folders)), None)
    if not known and origins and "targets" in origins[-1].task_metadata:
        known = msgspec.convert(origins[-1].task_metadata, Catalog)
    catalog, newest = known, dict[object, str]()
    for record, row in pairs:
        if row.task_version is not None and not row.superseded:
            catalog = catalog or Catalog(row.suite, {})
            if not known and row.suite == catalog.suite:
                catalog.targets.setdefault(row.id, _hashes_of(row))
                # Once the newest run has shown every target, any other is from an earlier suite of the same name.
                is_newest = record and record.origin.run_id == origins[-1].run_id
                known = catalog if is_newest and 1 < row.suite_targets == len(catalog.targets) else None
            # A call that was made under two of the suite's names counts once.
            counts = catalog.has(row) and newest.setdefault((row.variant, row.id, row.repeat), row.suite) == row.suite
            row = replace(row, suite=catalog.suite) if counts else replace(row, superseded=True)
        yield record, row
