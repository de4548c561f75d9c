"""Writing files so that a reader, or a crash, never finds half of one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Generic, TypeVar

import msgspec
from filelock import FileLock

from holdfire.errors import InputError
from holdfire.files.text import read_text

Stored = TypeVar("Stored")


@contextmanager
def replacing(path: Path, *, durable: bool = False) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once the block has ended well. If `durable`, it survives a power cut."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        with draft.open("wb", buffering=2**20) as file:
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_file(path: Path, content: str | bytes, *, durable: bool = False) -> None:
    with replacing(path, durable=durable) as file:
        file.write(content.encode() if isinstance(content, str) else content)


def write_own_json(path: Path, value: object) -> None:
    write_file(path, msgspec.json.format(msgspec.json.encode(value)) + b"\n")


def read_own_json(path: Path, kind: type[Stored], cure: str) -> Stored | None:
    """Read a JSON file that holdfire wrote, or return None if there is none. `cure` ends the error's message."""
    try:
        return msgspec.json.decode(read_text(path, path.stat().st_size), type=kind) if path.is_file() else None
    except msgspec.DecodeError as error:
        raise InputError(f"{path}: {error}. {cure}") from None


@dataclass
class EventFile(Generic[Stored]):
    """A file of JSON lines to which any process appends. Each reader sees every event once."""

    path: Path
    kind: type[Stored]
    offset: int = 0
    shared: bool = False
    """Whether other machines append too. That takes a lock, since appends to a network file system are not atomic."""
    _has_written: bool = False

    def append(self, event: Stored) -> None:
        lock = FileLock(self.path.with_name(f".{self.path.name}.lock")) if self.shared else nullcontext()
        with lock, self.path.open("a+b") as file:
            if not self._has_written and file.tell():
                file.seek(-1, os.SEEK_END)
                file.write(b"" if file.read(1) == b"\n" else b"\n")  # ends a line that a crash cut short
            file.write(msgspec.json.encode(event) + b"\n")
        self._has_written = True

    def sync(self) -> None:
        if self._has_written:
            with self.path.open("ab") as file:
                os.fsync(file.fileno())

    def read_new(self) -> Iterator[Stored]:
        with suppress(FileNotFoundError, NotADirectoryError), self.path.open("rb") as file:
            file.seek(self.offset)
            for line in file:
                if not line.endswith(b"\n"):  # it is still being written
                    break
                self.offset += len(line)
                with suppress(msgspec.DecodeError):  # a crash or a full disk cut it short
                    yield msgspec.json.decode(line, type=self.kind)
