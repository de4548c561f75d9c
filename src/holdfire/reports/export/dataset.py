"""A task's rows as a Hugging Face dataset: compressed JSONL, a folder for `load_from_disk`, a manifest and a card."""

import gzip
import json
import re
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import datasets
import msgspec
import pyarrow as pa

from holdfire.files.images import encode_for_model
from holdfire.files.output import replacing, write_file
from holdfire.reports.export.arrow import dataset_writer, remove_dataset, replacing_folder
from holdfire.reports.export.card import Census, card
from holdfire.reports.export.privacy import Privacy
from holdfire.reports.export.schema import Schema
from holdfire.reports.tables import encode_json
from holdfire.results.files import row_format
from holdfire.results.record import Row
from holdfire.results.source import Source

_BATCH_ROWS = 1000
_BATCH_BYTES = 16 * 2**20


@dataclass(frozen=True)
class Export:
    task: str
    rows: int
    simulated: list[str]
    jsonl: Path
    manifest: Path
    local: Path
    images: Path | None
    missing_images: int


def export(
    source: Source,
    task: str,
    folder: Path,
    *,
    include_images: bool = False,
    include_raw: bool = False,
    licence: str = "unknown",
) -> Export:
    """Write the dataset of one task. The same input gives the same bytes; a failure leaves an earlier export whole."""
    form = row_format(task)
    name = "hf_{}_dataset".format(re.sub(r"\W+", "_", form.export_name or task))
    schema, census = Schema(form.row_type), Census(task)
    jsonl, manifest_file = folder / f"{name}.jsonl.gz", folder / f"{name}_manifest.json"
    local, images = folder / f"{name}_local", folder / f"{name}_images"
    privacy, withhold = Privacy(form.row_type), None if include_raw else form.without_replies

    def lines(rows: Iterable[Row]) -> Iterator[bytes]:
        for row in rows:
            census.add(row)
            shared = withhold(row) if withhold else row
            record = privacy.cleaned(msgspec.to_builtins(shared))
            line = encode_json(schema.conformed(record))
            yield encode_json(schema.conformed(privacy.without_keys(record))) if privacy.has_key(line) else line

    with replacing(jsonl) as file, replacing_folder(local) as draft:
        # With no name and no time in its header, the compressed file depends on the rows alone.
        with (
            gzip.GzipFile("", "wb", 3, file, mtime=0) as packed,
            dataset_writer(draft, schema.features) as write,
        ):

            def store(batch: bytes) -> None:
                packed.write(batch)
                write(schema.batch(batch))

            _in_background(store, _batches(lines(source.rows(task))))
        found = _write_images(source, census.images, images) if include_images and census.images else 0
        manifest: dict[str, Any] = census.manifest(source) | {"images": found, "raw_responses": not withhold}
        write_file(draft / "README.md", card(census.method(source), census, licence, manifest, schema, name))
    write_file(manifest_file, json.dumps(manifest, indent=2) + "\n")
    if not found:
        remove_dataset(images)
    missing = len(census.images) - found if include_images else 0
    return Export(
        task,
        manifest["rows"],
        manifest["simulated_models"],
        jsonl,
        manifest_file,
        local,
        images if found else None,
        missing,
    )


def _batches(lines: Iterable[bytes]) -> Iterator[bytes]:
    """JSON Lines, in batches that stay small however long the replies are."""
    batch: list[bytes] = []
    size = 0
    for line in lines:
        batch.append(line)
        size += len(line)
        if len(batch) == _BATCH_ROWS or size >= _BATCH_BYTES:
            yield b"\n".join([*batch, b""])
            batch, size = [], 0
    if batch:
        yield b"\n".join([*batch, b""])


def _in_background(store: Callable[[bytes], None], batches: Iterable[bytes]) -> None:
    """Store each batch while the next is read. zlib and Arrow let go of the GIL, so this takes a second core."""
    with ThreadPoolExecutor(1) as thread:
        storing = thread.submit(lambda: None)
        for batch in batches:
            storing.result()
            storing = thread.submit(store, batch)
        storing.result()


def _write_images(source: Source, hashes: Iterable[str], folder: Path) -> int:
    """Each image once, as the model was sent it. Returns how many were found."""
    features = datasets.Features({"image_sha256": datasets.Value("string"), "image": datasets.Image()})
    found = 0
    with replacing_folder(folder) as draft, dataset_writer(draft, features) as write:
        for sha256 in sorted(hashes):
            if data := source.image(sha256):
                record = {"image_sha256": sha256, "image": {"bytes": encode_for_model(data)[0], "path": None}}
                write(pa.RecordBatch.from_pylist([record], features.arrow_schema))
                found += 1
    return found
