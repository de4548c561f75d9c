"""How the processes of one run talk: small append-only files, which work as well on a cluster's shared storage."""

import os
import shutil
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

import msgspec
from filelock import FileLock, Timeout

from holdfire.files.output import write_file
from holdfire.models.batch import Deferred

Event = TypeVar("Event")


@dataclass
class EventFile(Generic[Event]):
    """A file of JSON lines to which any process appends. Each reader sees every event once."""

    path: Path
    kind: type[Event]
    offset: int = 0
    shared: bool = False
    """Whether other machines append too. That takes a lock, since appends to a network file system are not atomic."""
    _has_written: bool = False

    def append(self, event: Event) -> None:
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

    def read_new(self) -> list[Event]:
        events = []
        with suppress(FileNotFoundError), self.path.open("rb") as file:
            file.seek(self.offset)
            for line in file:
                if not line.endswith(b"\n"):  # it is still being written
                    break
                self.offset += len(line)
                with suppress(msgspec.DecodeError):  # a crash or a full disk cut it short
                    events.append(msgspec.json.decode(line, type=self.kind))
        return events


class ProgressEvent(msgspec.Struct, array_like=True, frozen=True):
    """A case has got its verdict."""

    shard: int
    outcome: str


class StopEvent(msgspec.Struct, array_like=True, frozen=True):
    scope: str
    message: str
    cancel: bool = False
    """Whether requests in flight are given up too, after a short wait."""
    task: str | None = None
    """Set where only this task is stopped: a model that can't see may still answer a study's other benchmarks."""


class Scratch:
    """The folder in which a command and its workers exchange events."""

    def __init__(self, folder: Path, remote: bool) -> None:
        self.folder = folder
        self.progress = EventFile(folder / "progress", ProgressEvent, shared=remote)
        self.stops = EventFile(folder / "stops", StopEvent, shared=remote)
        self._lock, self._heartbeat = FileLock(folder / "alive.lock"), folder / "heartbeat"

    def deferred(self, shard: int) -> EventFile[Deferred]:
        """The requests that a shard leaves for the next batch."""
        return EventFile(self.folder / f"deferred-{shard}", Deferred)

    @contextmanager
    def held(self) -> Iterator[None]:
        """Make the folder, and show the workers that the command is alive and is not suspended."""
        ended = threading.Event()

        def beat() -> None:
            while not ended.wait(0.1):
                with suppress(OSError):
                    write_file(self._heartbeat, str(time.monotonic()))

        self.folder.mkdir()
        (thread := threading.Thread(target=beat, daemon=True)).start()
        try:
            with self._lock:
                yield
        finally:
            ended.set()
            thread.join()
            shutil.rmtree(self.folder, ignore_errors=True)

    def command_has_ended(self) -> bool:
        with suppress(Timeout), self._lock.acquire(blocking=False):
            return True
        return False

    def heartbeat(self) -> bytes:
        """A value that changes while the command runs. The clocks of two machines could not be compared."""
        with suppress(OSError):
            return self._heartbeat.read_bytes()
        return b""
