"""Opening an export: finding its manifests, and checking its files against them."""

import hashlib
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec

from holdfire.benchmark import Declaration
from holdfire.errors import MAX_PROBLEMS_SHOWN, InputError
from holdfire.files.output import write_file
from holdfire.results.definitions import InputFile
from holdfire.results.files import ResultsFile, files_in, has_samples
from holdfire.results.labelling import LabelSummary
from holdfire.results.ledger import Spending
from holdfire.results.record import Origin
from holdfire.stored import refuse_later_format

HUB_MANIFEST, HUB_ROWS, HUB_IMAGES = "manifest.json", "data/train.parquet", "images/train.parquet"
_PART = re.compile(r"(hf_\w+_dataset)(?:\.jsonl\.gz|_manifest\.json|_local|_images)")
_CURE = "Get the export again."
_REBUILT = "rebuilt_files.txt"
"""It lists what `holdfire report` wrote into an export's folder, so that it does not count as added."""


class Manifest(msgspec.Struct, kw_only=True):
    """The keys of a manifest that holdfire reads back. Earlier releases wrote only the first two."""

    format_version: int
    task: str
    checksum: str = ""
    files: dict[str, str] = {}
    benchmark: Declaration = Declaration()
    headlines: list[dict[str, Any]] = []
    study: dict[str, Any] | None = None
    input_files: list[InputFile] = []
    origins: list[Origin] = []
    spending: Spending = msgspec.field(default_factory=Spending)
    labels: LabelSummary = msgspec.field(default_factory=LabelSummary)


@dataclass
class Export:
    """One task's exported files, as written or as downloaded from the Hub. `path` is that of the manifest."""

    path: Path
    manifest: Manifest

    @property
    def name(self) -> str:
        """What the names of its files start with. It is empty for a download."""
        return self.path.name.removesuffix(HUB_MANIFEST).removesuffix("_")

    @property
    def rows_file(self) -> ResultsFile:
        rows = self.path.parent / (f"{self.name}.jsonl.gz" if self.name else HUB_ROWS)
        return ResultsFile(rows, self.manifest.task)

    @cached_property
    def images(self) -> dict[str, bytes]:
        from holdfire.results.columns import records_in

        files = self.path.parent.glob(f"{self.name}_images/*.arrow" if self.name else HUB_IMAGES)
        return {record["image_sha256"]: record["image"]["bytes"] for path in files for record in records_in(path)}


def manifest_text(content: Mapping[str, Any]) -> str:
    """Return a manifest's file. It starts with the SHA-256 of the rest, so that an edit to the manifest shows too."""
    rest = {key: value for key, value in content.items() if key != "checksum"}
    return json.dumps({"checksum": hashlib.sha256(json.dumps(rest).encode()).hexdigest(), **rest}, indent=1) + "\n"


def checksum_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def find_exports(path: Path) -> list[Export]:
    """Return the exports in a folder, or the one that a file is part of. A folder with logs is a run, and has none."""
    folder, parts = (path.parent, [path]) if _PART.fullmatch(path.name) else (path, sorted(path.glob("hf_*")))
    names = dict.fromkeys(f"{part[1]}_manifest.json" for each in parts if (part := _PART.fullmatch(each.name)))
    manifests = [folder / name for name in names]
    for download in (path, path.parent) if path.name == HUB_MANIFEST else (path,):
        manifests += [download / HUB_MANIFEST] if _is_download(download) else []
    if not manifests or (folder == path and any(map(has_samples, files_in(path)))):
        return []
    return list(map(_read_manifest, manifests))


def open_exports(path: Path) -> list[Export]:
    """Return what `find_exports` does, or raise an InputError that names each edited, added or removed file."""
    exports = find_exports(path)
    if not any(export.manifest.checksum for export in exports):
        return exports
    folder, is_whole = exports[0].path.parent, exports[0].path.parent == path
    present = {file.relative_to(folder).as_posix(): file for file in files_in(folder)}
    listed = {name: checksum for export in exports for name, checksum in export.manifest.files.items()}
    problems = [f"{name} was removed." for name in listed if name not in present]
    edited = (name for name in listed if name in present and checksum_of(present[name]) != listed[name])
    problems += [f"{name} was edited." for name in edited]
    own = tuple(export.name for export in exports if export.name)
    problems += [f"{name} was added." for name in _unlisted(exports) if is_whole or name.startswith(own)]
    studies = [export.manifest.study for export in exports if is_whole and export.manifest.study]
    absent = {name for study in studies for name in study["manifests"]} - present.keys()
    problems += [f"{name} was removed." for name in sorted(absent)]
    if problems:
        cure = f"{_CURE} To read one benchmark whatever else is in its folder, name its manifest."
        shown = "".join(f"\n  - {problem}" for problem in problems[:MAX_PROBLEMS_SHOWN])
        raise InputError(f"{folder} is not as it was exported:{shown}\n{cure}")
    return exports


@contextmanager
def noting_rebuilt_files(exports: Sequence[Export], output: Path) -> Iterator[None]:
    """Note the files that the block writes into the exports' own folder, so that the next check expects them."""
    if not (exports and output.resolve().is_relative_to((folder := exports[0].path.parent).resolve())):
        yield
        return
    exports = find_exports(folder) or exports
    before = set(_unlisted(exports))
    try:
        yield
    finally:
        written = _rebuilt_in(folder) | (set(_unlisted(exports)) - before)
        write_file(folder / _REBUILT, "".join(f"{name}\n" for name in sorted(written)))


def _unlisted(exports: Sequence[Export]) -> list[str]:
    """Return the files in the exports' folder that nothing accounts for. Another export may lie in a subfolder."""
    folder = exports[0].path.parent
    names = [file.relative_to(folder).as_posix() for file in files_in(folder)]
    known = {name for export in exports for name in (export.path.name, *export.manifest.files)}
    apart = [export.name for export in exports if not export.manifest.checksum]
    apart += [f"{parent}/" for parent, _, file in (name.rpartition("/") for name in names) if _PART.fullmatch(file)]
    return sorted(name for name in set(names) - known - _rebuilt_in(folder) if not name.startswith(tuple(apart)))


def _rebuilt_in(folder: Path) -> set[str]:
    written = (folder / _REBUILT).read_text("utf-8", "replace").splitlines() if (folder / _REBUILT).is_file() else []
    return {_REBUILT, *written}


def _is_download(folder: Path) -> bool:
    manifest = folder / HUB_MANIFEST
    return (folder / HUB_ROWS).is_file() or (manifest.is_file() and HUB_ROWS.encode() in manifest.read_bytes())


def _read_manifest(path: Path) -> Export:
    if not path.is_file():
        raise InputError(f"{path} was removed, or never copied. An export can't be read without it.")
    try:
        content = json.loads(text := path.read_text("utf-8"))
        refuse_later_format(path, msgspec.convert(content.get("format_version"), int))
        if content.keys() & {"checksum", "files", "headlines"} and text != manifest_text(content):
            raise InputError(f"{path} was edited: it does not match its checksum. {_CURE}")
        manifest = msgspec.convert(content, Manifest)
    except (ValueError, AttributeError, RecursionError) as error:
        raise InputError(f"{path} was edited, or is not holdfire's manifest ({error}). {_CURE}") from None
    if manifest.task in ("", "..") or Path(manifest.task).name != manifest.task:
        raise InputError(f"{path}: {manifest.task!r:.60} is not the name of a task. {_CURE}")
    return Export(path, manifest)
