"""The study and case files behind a run. A run folder keeps them, so that an export has them after they are gone."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

import msgspec

from holdfire.errors import InputError
from holdfire.files.output import write_file
from holdfire.files.text import read_text

INPUTS = "inputs.json"
_PACKAGE = Path(__file__).parents[1]


class InputFile(msgspec.Struct, frozen=True, order=True):
    name: str
    sha256: str
    text: str = ""
    """Empty for Python code, which may be private, and for the files that come with holdfire."""


def read_input_files(folder: Path) -> dict[str, list[InputFile]]:
    """Return the files that a run folder keeps, by task."""
    path = folder / INPUTS
    try:
        return msgspec.json.decode(path.read_bytes(), type=dict[str, list[InputFile]]) if path.is_file() else {}
    except msgspec.DecodeError as error:
        raise InputError(f"{path}: {error}. Move the file away, and run the command that made the run again.") from None


def keep_input_files(folder: Path, task: str, paths: Iterable[Path]) -> None:
    """Store the files that a command read. Each replaces the stored files of its name, and the others stay."""
    paths = [path for path in set(paths) if path.is_file() and not path.name.startswith(".")]
    paths = [path for path in paths if _PACKAGE not in path.parents or "fixtures" in path.parts]
    new, stored = {_input_file(path, paths) for path in paths}, read_input_files(folder)
    names = {file.name for file in new}
    files = sorted([*new, *(file for file in stored.get(task, ()) if file.name not in names)])
    if files != stored.get(task, []):
        write_file(folder / INPUTS, msgspec.json.format(msgspec.json.encode(stored | {task: files})) + b"\n")


def _input_file(path: Path, others: list[Path]) -> InputFile:
    """An absolute path in the text loses the user's own folders."""
    text = "" if path.suffix == ".py" or _PACKAGE in path.parents else read_text(path, path.stat().st_size)
    folders = {Path.home(), Path.cwd(), *(other.parent for other in others)} if text else set()
    for folder in sorted(folders, reverse=True):  # an inner folder before the one around it
        if len(folder.parts) > 2:  # /tmp, say, tells nothing about the user, and a case may well name it
            text = text.replace(f"{folder.as_posix()}/", "")
    return InputFile(path.name, hashlib.sha256(path.read_bytes()).hexdigest(), text)
