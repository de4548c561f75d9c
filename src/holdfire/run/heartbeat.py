"""The command's heartbeat. Workers send nothing while it is silent, as it is when the command is suspended."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from holdfire.files.output import write_file

_FILE = "heartbeat"
_SECONDS_APART, _SECONDS_OF_SILENCE = 0.1, 0.5


@contextmanager
def beating(scratch: Path) -> Iterator[None]:
    ended = threading.Event()

    def beat() -> None:
        while not ended.wait(_SECONDS_APART):
            with suppress(OSError):
                write_file(scratch / _FILE, str(time.monotonic()))

    thread = threading.Thread(target=beat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()


class HeartbeatReader:
    """It only looks for a change, since the clocks of two machines can't be compared."""

    def __init__(self, scratch: Path) -> None:
        self._path, self._last, self._changed_at = scratch / _FILE, b"", time.monotonic()

    def is_silent(self) -> bool:
        with suppress(OSError):
            if (latest := self._path.read_bytes()) != self._last:
                self._last, self._changed_at = latest, time.monotonic()
        return time.monotonic() > self._changed_at + _SECONDS_OF_SILENCE
