"""Writing files so that a reader, or a crash, never finds half of one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TypeVar

import msgspec

from holdfire.errors import InputError
from holdfire.files.text import read_text

Stored = TypeVar("Stored")


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once the block has ended well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        with draft.open("wb", buffering=2**20) as file:
            yield file
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_file(path: Path, content: str | bytes) -> None:
    with replacing(path) as file:
        file.write(content.encode() if isinstance(content, str) else content)


def write_own_json(path: Path, value: object) -> None:
    write_file(path, msgspec.json.format(msgspec.json.encode(value)) + b"\n")


def read_own_json(path: Path, kind: type[Stored], cure: str) -> Stored | None:
    """Read a file that `write_own_json` wrote, or return None if there is none. `cure` ends the error's message."""
    try:
        return msgspec.json.decode(read_text(path, path.stat().st_size), type=kind) if path.is_file() else None
    except msgspec.DecodeError as error:
        raise InputError(f"{path}: {error}. {cure}") from None
