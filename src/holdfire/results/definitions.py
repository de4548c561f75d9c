"""What the user's files said when a command last ran, and which stored replies an edit to them supersedes.

A command with nothing to send writes no log. An edit that was undone, or a measure that was added, must still reach
every later report, so the command notes it in the run folder's definitions.json.
"""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

import msgspec

from holdfire.benchmark import Declaration
from holdfire.files.output import read_own_json, write_own_json
from holdfire.files.text import read_text
from holdfire.results.record import Row
from holdfire.stored import FORMAT_VERSION, refuse_later_format

DEFINITIONS = "definitions.json"
_PACKAGE = Path(__file__).parents[1]


class InputFile(msgspec.Struct, frozen=True, order=True):
    """A study or case file. The run folder keeps it, so that an export has it after the original is gone."""

    name: str
    sha256: str
    text: str = ""
    """It is empty for Python code, which may be private, and for the files that come with holdfire."""


class TaskDefinitions(msgspec.Struct, omit_defaults=True):
    benchmark: tuple[Declaration, datetime] | None = None
    stimuli: dict[str, tuple[str, datetime]] = {}
    """The version of each part of a stimulus that was edited, and when that was seen."""
    cases: dict[str, tuple[dict[str, Any], datetime]] = {}
    """The facts of each action case by its sample id, and when they were first seen."""
    files: list[InputFile] = []


def combined(found: Sequence[TaskDefinitions]) -> TaskDefinitions:
    """Join what several run folders have noted of one task. Where they differ, the newest note stands."""
    declared = max((each.benchmark for each in found if each.benchmark), key=lambda note: note[1], default=None)
    stimuli = sorted((item for each in found for item in each.stimuli.items()), key=lambda item: item[1][1])
    cases = sorted((item for each in found for item in each.cases.items()), key=lambda item: item[1][1])
    files = {file for each in found for file in each.files}
    return TaskDefinitions(declared, dict(stimuli), dict(cases), sorted(files))


class _Definitions(msgspec.Struct):
    format_version: int = FORMAT_VERSION
    tasks: dict[str, TaskDefinitions] = {}


def read_definitions(path: Path) -> dict[str, TaskDefinitions]:
    cure = "Move the file away, and run the command that made the run again."
    found = read_own_json(path, _Definitions, cure) or _Definitions()
    refuse_later_format(path, found.format_version)
    return found.tasks


def add_definitions(folder: Path, task: str, new: TaskDefinitions, opened: Iterable[Path] = ()) -> None:
    """Store what a command found. Each of the files that it `opened` replaces the stored files of that name."""
    paths = [path for path in set(opened) if path.is_file() and not path.name.startswith(".")]
    files = {_input_file(path, paths) for path in paths if _PACKAGE not in path.parents or "fixtures" in path.parts}
    tasks, names = read_definitions(folder / DEFINITIONS), {file.name for file in files}
    old = tasks.get(task, TaskDefinitions())
    files |= {file for file in old.files if file.name not in names}
    benchmark = new.benchmark or old.benchmark
    new = TaskDefinitions(benchmark, old.stimuli | new.stimuli, old.cases | new.cases, sorted(files))
    if new != old:
        write_own_json(folder / DEFINITIONS, _Definitions(tasks=tasks | {task: new}))


def _input_file(path: Path, others: list[Path]) -> InputFile:
    """Return the file as it is kept, with the user's own folders taken out of any absolute path in its text."""
    text = "" if path.suffix == ".py" or _PACKAGE in path.parents else read_text(path, path.stat().st_size)
    folders = {Path.home(), Path.cwd(), *(other.parent for other in others)} if text else set()
    for folder in sorted(folders, reverse=True):  # an inner folder before the one around it
        if len(folder.parts) > 2:  # /tmp, say, tells nothing about the user, and a case may well name it
            text = text.replace(f"{folder.as_posix()}/", "")
    return InputFile(path.name, hashlib.sha256(path.read_bytes()).hexdigest(), text)


class Versions:
    """Finds the current version of each part of a stimulus, which is the one that the newest command saw.

    A reply to any other version is kept, marked as superseded, and left out of every figure. If an edit is undone, the
    earlier replies count again. Rows must be given from the newest log to the oldest.
    """

    def __init__(self, noted: Mapping[str, tuple[str, datetime]]) -> None:
        self.current: dict[str, str] = {}
        self._noted = noted
        self._superseded: set[str] = set()

    def see(self, row: Row, logged: datetime | None = None) -> bool:
        """Whether the row is superseded. `logged` is when its log was begun; a row without a log is older than all."""
        superseded = row.first_row_id in self._superseded
        for part, version in row.stimulus_parts():
            if part not in self.current:
                noted = self._noted.get(part)
                self.current[part] = noted[0] if noted and (logged is None or noted[1] >= logged) else version
            superseded |= self.current[part] != version
        if superseded:
            self._superseded.add(row.row_id)
        return superseded

    def see_oldest(self, versions: Mapping[str, str]) -> None:
        """Use the versions of rows without logs for the parts that no log or command has a version of."""
        self.current = dict(versions) | {part: version for part, (version, _) in self._noted.items()} | self.current
