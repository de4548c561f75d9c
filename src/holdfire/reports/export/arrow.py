"""A folder that `datasets.load_from_disk` opens, written a batch at a time.

`Dataset.from_generator` would leave a second copy in the user's cache, and `save_to_disk` stamps the folder with a
fingerprint that differs from run to run.
"""

import hashlib
import json
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
from datasets import DatasetInfo, Features
from pyarrow import parquet

DATA_FILE = "data-00000-of-00001.arrow"


@contextmanager
def replacing_folder(path: Path) -> Iterator[Path]:
    """An empty folder that takes the place of `path` once the block has ended well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{path.name}.", dir=path.parent) as scratch:
        draft = Path(scratch, "new")
        draft.mkdir()
        yield draft
        if path.exists():
            path.rename(Path(scratch, "old"))
        draft.rename(path)


@contextmanager
def dataset_writer(folder: Path, features: Features) -> Iterator[Callable[[pa.RecordBatch], None]]:
    with pa.OSFile(str(folder / DATA_FILE), "wb") as file, pa.ipc.new_stream(file, features.arrow_schema) as stream:
        yield stream.write_batch
    with (folder / DATA_FILE).open("rb") as written:
        fingerprint = hashlib.file_digest(written, "sha256").hexdigest()[:16]
    DatasetInfo(features=features).write_to_directory(str(folder), pretty_print=True)
    state: dict[str, object] = {
        "_data_files": [{"filename": DATA_FILE}],
        "_fingerprint": fingerprint,
        "_format_columns": None,
        "_format_kwargs": {},
        "_format_type": None,
        "_output_all_columns": False,
        "_split": "train",
    }
    (folder / "state.json").write_text(json.dumps(state, indent=2), encoding="utf-8")


def remove_dataset(folder: Path) -> None:
    if (folder / DATA_FILE).exists():
        shutil.rmtree(folder)


def write_parquet(folder: Path, path: Path) -> None:
    """The dataset in `folder`, in the form that the Hub's viewer and `load_dataset` read."""
    with (
        pa.OSFile(str(folder / DATA_FILE)) as file,
        pa.ipc.open_stream(file) as batches,
        parquet.ParquetWriter(path, batches.schema, compression="zstd") as writer,
    ):
        for batch in batches:
            writer.write_batch(batch)
