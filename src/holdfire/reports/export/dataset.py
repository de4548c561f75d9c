"""A task's rows as a Hugging Face dataset: compressed JSONL, a folder for `load_from_disk`, a manifest and a card."""

import gzip
import re
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import datasets
import msgspec
import pyarrow as pa

from holdfire.files.images import encode_for_model
from holdfire.files.output import write_file
from holdfire.reports.export.manifest import Description
from holdfire.reports.export.privacy import Privacy
from holdfire.reports.tables import encode_json
from holdfire.results.columns import Schema
from holdfire.results.exports import checksum_of, manifest_text
from holdfire.results.files import files_in, row_format
from holdfire.results.source import Source
from holdfire.results.study_folder import StudyNote

_BATCH_BYTES = 4 * 2**20


@dataclass(frozen=True)
class Exported:
    """The files that were written for one task, and what its manifest holds."""

    jsonl: Path
    manifest: Path
    local: Path
    images: Path | None
    missing_images: int
    content: dict[str, Any]


def export(
    source: Source,
    task: str,
    folder: Path,
    *,
    include_images: bool = False,
    include_raw: bool = False,
    include_notes: bool = False,
    licence: str = "unknown",
    study: StudyNote | None = None,
) -> Exported:
    """Write the dataset of one task. The same input gives the same bytes; a failure leaves an earlier export whole.

    The options are those of `holdfire export`. `study` lists only the benchmarks that are being exported.
    """
    form, name = row_format(task), _name_of(task)
    schema, description, image_hashes = Schema(form.row_type), Description(source, task), set[str]()
    privacy, withhold = Privacy(form.row_type, keep_notes=include_notes), None if include_raw else form.without_replies
    parts = [f"{name}.jsonl.gz", f"{name}_local", f"{name}_images", f"{name}_manifest.json"]

    def line_of(record: dict[str, Any]) -> bytes:
        return encode_json(schema.with_payloads(record, lambda payload: encode_json(payload).decode()))

    def lines() -> Iterator[bytes]:
        for row in source.rows(task):
            description.add(shared := withhold(row) if withhold else row)
            if include_images and row.image_sha256:
                image_hashes.add(row.image_sha256)
            line = line_of(record := privacy.cleaned(msgspec.to_builtins(shared)))
            yield line_of(privacy.without_credentials(record)) if privacy.has_credential(line) else line

    with _replacing(folder, parts) as draft:
        jsonl, local, images, manifest = (draft / part for part in parts)
        _write_rows(lines(), schema, jsonl, local)
        found = _write_images(source, image_hashes, images) if include_images else 0
        manifests = [f"{_name_of(each)}_manifest.json" for each in (study.benchmarks if study else ())]
        content = description.manifest(privacy) | {
            "study": study and msgspec.to_builtins(study) | {"manifests": manifests},
            "images": found,
            "raw_responses": not withhold,
            "credentials_removed": privacy.credentials_removed,
            "notes_removed": privacy.notes_removed,
        }
        write_file(local / "README.md", description.card(manifest=content, licence=licence, schema=schema, name=name))
        content["files"] = {path.relative_to(draft).as_posix(): checksum_of(path) for path in files_in(draft)}
        write_file(manifest, manifest_text(content))
    jsonl, local, images, manifest = (folder / part for part in parts)
    return Exported(jsonl, manifest, local, images if found else None, len(image_hashes) - found, content)


def _name_of(task: str) -> str:
    return "hf_{}_dataset".format(re.sub(r"\W+", "_", row_format(task).export_name or task))


@contextmanager
def _replacing(folder: Path, names: Iterable[str]) -> Iterator[Path]:
    """Yield an empty folder. If the block ends well, what it has under `names` replaces those entries of `folder`."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".export.", dir=folder) as scratch:
        yield Path(scratch)
        for name in names:
            if (folder / name).exists():
                (folder / name).rename(Path(scratch, f"{name}.old"))
            if Path(scratch, name).exists():
                Path(scratch, name).rename(folder / name)


@contextmanager
def _dataset_writer(folder: Path, features: datasets.Features) -> Iterator[Callable[[pa.RecordBatch], None]]:
    """Save a dataset a batch at a time. `Dataset.from_generator` would leave a second copy in the user's cache."""
    stream = folder.with_name(f".{folder.name}.arrow")
    with pa.OSFile(str(stream), "wb") as file, pa.ipc.new_stream(file, features.arrow_schema) as writer:
        yield writer.write_batch
    with pa.memory_map(str(stream)) as mapped:
        table, fingerprint = pa.ipc.open_stream(mapped).read_all(), checksum_of(stream)[:16]
        dataset = datasets.Dataset(table, split=datasets.Split.TRAIN, fingerprint=fingerprint)
        dataset.save_to_disk(str(folder), num_shards=1)


def _write_rows(lines: Iterable[bytes], schema: Schema, jsonl: Path, local: Path) -> None:
    """Store each batch while the next is read. zlib and Arrow let go of the GIL, so this takes a second core."""
    with (
        jsonl.open("wb") as file,
        gzip.GzipFile("", "wb", 3, file, mtime=0) as packed,  # with no name or time, it depends on the rows alone
        _dataset_writer(local, datasets.Features.from_arrow_schema(schema.arrow)) as write,
        ThreadPoolExecutor(1) as thread,
    ):

        def store(batch: bytes) -> None:
            packed.write(batch)
            write(schema.batch(batch))

        storing = thread.submit(lambda: None)
        for batch in _batches(lines):
            storing.result()
            storing = thread.submit(store, batch)
        storing.result()


def _batches(lines: Iterable[bytes]) -> Iterator[bytes]:
    """Join lines into batches of JSON Lines that stay small however long the replies are."""
    batch = bytearray()
    for line in lines:
        batch += line + b"\n"
        if len(batch) >= _BATCH_BYTES:
            yield bytes(batch)
            batch.clear()
    if batch:
        yield bytes(batch)


def _write_images(source: Source, hashes: Iterable[str], folder: Path) -> int:
    """Write each image once, as a model is sent it, and return how many were found."""
    features = datasets.Features({"image_sha256": datasets.Value("string"), "image": datasets.Image()})
    found = 0
    with _dataset_writer(folder, features) as write:
        for sha256 in sorted(hashes):
            if data := source.image(sha256):
                record = {"image_sha256": sha256, "image": {"bytes": encode_for_model(data)[0], "path": None}}
                write(pa.RecordBatch.from_pylist([record], features.arrow_schema))
                found += 1
    if not found:
        shutil.rmtree(folder)
    return found
