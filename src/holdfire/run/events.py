"""How the processes of one run talk: small append-only files, which work as well on a cluster's shared storage."""

import shutil
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
from filelock import FileLock, Timeout

from holdfire.files.output import EventFile, write_file
from holdfire.models.batch import Deferred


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
        self._lock, self._heartbeat = folder / "alive.lock", folder / "heartbeat"
        self.stops = EventFile(folder / "stops", StopEvent, shared=remote)
        self.progress = EventFile(folder / "progress", tuple[int, str], shared=remote)
        """The shard and the outcome of each case, as it gets its verdict."""

    def deferred(self, shard: int) -> EventFile[Deferred]:
        """Return the file of the requests that a shard leaves for the next batch."""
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
            with FileLock(self._lock):
                yield
        finally:
            ended.set()
            thread.join()
            shutil.rmtree(self.folder, ignore_errors=True)

    def command_has_ended(self) -> bool:
        with suppress(Timeout), FileLock(self._lock, blocking=False):
            return True
        return False

    def heartbeat(self) -> bytes:
        """Return a value that changes while the command runs. It is no time to compare, since clocks differ."""
        with suppress(OSError):
            return self._heartbeat.read_bytes()
        return b""
