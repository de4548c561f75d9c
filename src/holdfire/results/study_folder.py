"""A study's output folder: an ordinary run folder for each benchmark, and a note that binds them."""

import os
from pathlib import Path

import msgspec

from holdfire.errors import InputError
from holdfire.files.output import read_own_json, write_own_json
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
    """Each benchmark's limits, as the study file last gave them."""


def read_study_note(folder: Path) -> StudyNote | None:
    """Return None for anything but the folder of a study, or of a study's export."""
    path, cure = folder / STUDY_NOTE, "Move the file away, and run the study again: nothing is sent twice."
    if not (note := read_own_json(path, StudyNote, cure)):
        return _exported_note(folder)
    refuse_later_format(path, note.format_version)
    present = [name for name in note.benchmarks if Path(name).name == name != ".." and (folder / name).is_dir()]
    return msgspec.structs.replace(note, benchmarks=tuple(present))


def _exported_note(folder: Path) -> StudyNote | None:
    """An exported folder is a study if all its manifests name the same one."""
    manifests = [export.manifest for export in find_exports(folder) if export.path.parent == folder]
    studies, tasks = [each.study or {} for each in manifests], [each.task for each in manifests]
    if not all(studies) or len({study["title"] for study in studies}) != 1:
        return None
    note = msgspec.convert(max(studies, key=lambda study: len(study["benchmarks"])), StudyNote)
    names = dict.fromkeys([*note.benchmarks, *tasks])
    return msgspec.structs.replace(note, benchmarks=tuple(name for name in names if name in tasks))


def study_of(path: Path) -> Path | None:
    """Return the study folder that `path` is, or is a run of."""
    if read_study_note(path):
        return path
    run = path.resolve()
    if (note := read_study_note(run.parent)) and run.name in note.benchmarks:
        return run.parent if path.is_absolute() else Path(os.path.relpath(run.parent))
    return None


def run_in(study: Path, benchmark: str) -> Path:
    """Return where a study has one benchmark's results: its run folder or, in an export, its manifest."""
    return next((each.path for each in find_exports(study) if each.manifest.task == benchmark), study / benchmark)


def note_study(folder: Path, title: str, benchmarks: list[str], limits: dict[str, list[Limit]]) -> None:
    if (folder / RESULTS).exists() or any(folder.glob("*.eval")):
        hint = "Give the study a folder of its own, or the one above."
        raise InputError(f"{folder} is one benchmark's run folder. {hint}")
    earlier = read_study_note(folder)
    names = tuple(dict.fromkeys([*benchmarks, *(earlier.benchmarks if earlier else ())]))
    write_own_json(folder / STUDY_NOTE, StudyNote(FORMAT_VERSION, title, names, limits))


def run_folders_in(folder: Path) -> list[Path]:
    """Return every run folder that a study has written, even if its file no longer lists the benchmark."""
    note = read_study_note(folder)
    return [folder / name for name in note.benchmarks] if note else []
