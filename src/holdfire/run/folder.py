"""The run folder: who may write to it, and what it keeps beside the logs."""

import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock, Timeout
from inspect_ai.dataset import Sample

from holdfire.datasets.case import pictures_of
from holdfire.errors import InputError
from holdfire.files.output import replacing
from holdfire.results.files import ARCHIVE, RESULTS
from holdfire.results.ledger import LEDGER
from holdfire.results.source import IMAGES
from holdfire.stored import JOURNALS, STATE


def journals(folder: Path) -> Path:
    return folder / STATE / JOURNALS


def batches(folder: Path) -> Path:
    return folder / STATE / "batches"


def new_run_id() -> str:
    return f"{datetime.now(UTC):%Y%m%dT%H%M%S}-{uuid.uuid4().hex[:6]}"


def last_run(folder: Path) -> Path:
    """The file that has the id of the last run that sent recorded cases again, for `--resume`."""
    return folder / STATE / "last-run"


@contextmanager
def claim(folder: Path, part: tuple[int, int]) -> Iterator[None]:
    """Hold the folder for one command, or for one part of a job array. The system frees the lock if we are killed."""
    nearest = next(path for path in (folder.absolute(), *folder.absolute().parents) if path.exists())
    if not nearest.is_dir():
        raise InputError(f"{nearest} is a file. Give --output-dir a folder.")
    busy = f"{folder}: another run is using this folder. Wait for it to end, or choose another --output-dir."
    try:
        journals(folder).mkdir(parents=True, exist_ok=True)
        # It waits a moment, since another command may be looking at the lock just now.
        held = FileLock(folder / STATE / f"part-{part[0]}-of-{part[1]}.lock").acquire(timeout=0.3)
    except Timeout:
        raise InputError(busy) from None
    except OSError as error:
        raise InputError(f"{folder}: cannot be written ({error.strerror}). Choose another --output-dir.") from None
    with held:
        if in_use(folder, except_arrays_of=part[1]):
            raise InputError(busy)
        yield


def in_use(folder: Path, *, except_arrays_of: int = 0) -> bool:
    """Whether a live command holds the folder, or a part of it."""
    for path in (folder / STATE).glob("part-*.lock"):
        if not path.name.endswith(f"-of-{except_arrays_of}.lock"):
            try:
                with FileLock(path, timeout=0.1):
                    continue
            except Timeout:
                return True
    return False


def archive(folder: Path) -> Path | None:
    """Move a run to archive/<timestamp>/ beside its folder. The caller holds the folder, so the locks stay."""
    folder = folder.resolve()
    contents = [path for path in folder.iterdir() if path.name != STATE]
    unlogged = list(journals(folder).glob("*.jsonl"))
    if any(batches(folder).glob("*.json")):
        raise InputError(f"{folder} has batches that are not collected, so it is not archived. Add --resume.")
    if not contents and not unlogged:
        return None
    is_run = unlogged or any(path.name in (RESULTS, LEDGER) or path.suffix in (".eval", ".shards") for path in contents)
    if not is_run or Path.cwd().is_relative_to(folder):
        raise InputError(f"{folder} holds more than a run, so it is not archived. Give the run a folder of its own.")
    stamp = datetime.now(UTC).strftime("%Y%m%d-%H%M%S")
    names = (folder.parent / ARCHIVE / (f"{stamp}-{count}" if count else stamp) for count in range(1000))
    target = next(path for path in names if not path.exists())
    (journals(target) if unlogged else target).mkdir(parents=True)
    for path in (*contents, *unlogged):
        shutil.move(path, target / path.relative_to(folder))
    return target


def store_images(folder: Path, samples: Iterable[Sample]) -> None:
    """Keep each image once, under its hash, so that reports outlive the original file."""
    images = {image["sha256"]: Path(image["file"]) for each in samples for image in pictures_of(each.metadata)}
    for sha256, original in images.items():
        copy = folder / IMAGES / f"{sha256}{original.suffix.lower() or '.image'}"
        if not copy.exists():
            with original.open("rb") as source, replacing(copy) as target:
                shutil.copyfileobj(source, target)
