"""A study's output folder: an ordinary run folder for each benchmark, and a note that binds them."""

from pathlib import Path

import msgspec

from holdfire.errors import InputError
from holdfire.files.output import write_file
from holdfire.files.text import read_text
from holdfire.measure import Limit
from holdfire.results.exports import find_exports
from holdfire.results.files import RESULTS
from holdfire.stored import FORMAT_VERSION, refuse_later_format

STUDY_NOTE = "holdfire-study.json"


class StudyNote(msgspec.Struct, frozen=True):
    format_version: int
    title: str
    benchmarks: tuple[str, ...]
    """The names of the run folders, in the study's order. One that the study no longer lists stays, at the end."""
    limits: dict[str, list[Limit]] = {}
    """By benchmark, as the study file last gave them."""


def read_study_note(folder: Path) -> StudyNote | None:
    """Return None for anything but the folder of a study, or of a study's export."""
    if not (path := folder / STUDY_NOTE).is_file():
        return _exported_note(folder)
    try:
        note = msgspec.json.decode(read_text(path), type=StudyNote)
    except msgspec.DecodeError as error:
        raise InputError(
            f"{path}: {error}. Move the file away, and run the study again: nothing is sent twice."
        ) from None
    refuse_later_format(path, note.format_version)
    present = [name for name in note.benchmarks if Path(name).name == name != ".." and (folder / name).is_dir()]
    return msgspec.structs.replace(note, benchmarks=tuple(present))


def _exported_note(folder: Path) -> StudyNote | None:
    studies = [export.manifest.study or {} for export in find_exports(folder) if export.path.parent == folder]
    if not all(studies) or len({study["title"] for study in studies}) != 1:
        return None
    note = msgspec.convert(max(studies, key=lambda study: len(study["benchmarks"])), StudyNote)
    tasks = _manifests(folder)
    names = dict.fromkeys([*note.benchmarks, *tasks])
    return msgspec.structs.replace(note, benchmarks=tuple(name for name in names if name in tasks))


def _manifests(folder: Path) -> dict[str, Path]:
    return {export.manifest.task: export.path for export in find_exports(folder)}


def run_in(study: Path, benchmark: str) -> Path:
    """Return where a study has one benchmark's results: its run folder or, in an export, its manifest."""
    return _manifests(study).get(benchmark, study / benchmark)


def note_study(folder: Path, title: str, benchmarks: list[str], limits: dict[str, list[Limit]]) -> None:
    if (folder / RESULTS).exists() or any(folder.glob("*.eval")):
        raise InputError(
            f"{folder} is one benchmark's run folder. Give the study a folder of its own, or the one above."
        )
    earlier = read_study_note(folder)
    names = tuple(dict.fromkeys([*benchmarks, *(earlier.benchmarks if earlier else ())]))
    note = StudyNote(FORMAT_VERSION, title, names, limits)
    write_file(folder / STUDY_NOTE, msgspec.json.format(msgspec.json.encode(note)) + b"\n")


def run_folders_in(folder: Path) -> list[Path]:
    """Every run folder that the study in `folder` has written, whether or not its file still lists the benchmark."""
    note = read_study_note(folder)
    return [folder / name for name in note.benchmarks] if note else []
