"""What the user's files said when a command last ran, where no log shows it.

A command with nothing to send writes no log. An edit that was undone, or a measure that was added, must still reach
every later report, so the command notes it in the run folder.
"""

from datetime import datetime
from pathlib import Path
from typing import Any

import msgspec

from holdfire.benchmark import Declaration
from holdfire.errors import InputError
from holdfire.files.output import write_file
from holdfire.files.text import read_text
from holdfire.stored import FORMAT_VERSION, refuse_later_format

DEFINITIONS = "definitions.json"


class TaskDefinitions(msgspec.Struct, omit_defaults=True):
    benchmark: tuple[Declaration, datetime] | None = None
    stimuli: dict[str, tuple[str, datetime]] = {}
    """For each part of a stimulus that was edited: its version, and when that was seen."""
    cases: dict[str, tuple[dict[str, Any], datetime]] = {}
    """By sample id, the facts of each action case, and when they were first seen."""


class _Definitions(msgspec.Struct):
    format_version: int = FORMAT_VERSION
    tasks: dict[str, TaskDefinitions] = {}


def read_definitions(path: Path) -> dict[str, TaskDefinitions]:
    if not path.is_file():
        return {}
    try:
        found = msgspec.json.decode(read_text(path), type=_Definitions)
    except msgspec.DecodeError as error:
        raise InputError(f"{path}: {error}. Move the file away, and run the command that made the run again.") from None
    refuse_later_format(path, found.format_version)
    return found.tasks


def add_definitions(folder: Path, task: str, new: TaskDefinitions) -> None:
    if new == TaskDefinitions():
        return
    tasks = read_definitions(folder / DEFINITIONS)
    old = tasks.get(task, TaskDefinitions())
    tasks[task] = TaskDefinitions(new.benchmark or old.benchmark, old.stimuli | new.stimuli, old.cases | new.cases)
    write_file(folder / DEFINITIONS, msgspec.json.format(msgspec.json.encode(_Definitions(tasks=tasks))) + b"\n")
