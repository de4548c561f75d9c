"""Replies that are paid for but not yet in a log.

Inspect writes its log in batches, so a worker appends each reply here the moment that it arrives. After a crash the
next run replays them instead of buying them again. A journal is deleted once logs hold everything in it.
"""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

import msgspec
from filelock import FileLock, Timeout

from holdfire.reply import Reply

_entry = msgspec.json.Decoder(tuple[str, Reply])


def lock_of(journal: Path) -> FileLock:
    """Held by the worker that writes the journal."""
    return FileLock(journal.with_suffix(".lock"))


class Journal:
    def __init__(self, path: Path) -> None:
        self._file = path.open("ab")
        self._file.write(b"\n")  # ends a line that a crash cut short

    def append(self, key: str, reply: Reply) -> None:
        self._file.write(msgspec.json.encode((key, reply)) + b"\n")
        self._file.flush()

    def sync(self) -> None:
        os.fsync(self._file.fileno())


def entries(journal: Path) -> Iterator[tuple[str, Reply]]:
    try:
        file = journal.open("rb")
    except FileNotFoundError:
        return
    with file:
        for line in file:
            try:
                yield _entry.decode(line)
            except msgspec.DecodeError:
                continue  # cut short by a crash or a full disk


def prune(journal: Path, is_spent: Callable[[str, Reply], bool]) -> None:
    """Delete a journal that no worker is writing, if no reply in it is still needed."""
    try:
        with lock_of(journal).acquire(blocking=False):
            if all(is_spent(key, reply) for key, reply in entries(journal)):
                journal.unlink(missing_ok=True)
                journal.with_suffix(".lock").unlink(missing_ok=True)
    except (Timeout, PermissionError):  # Windows can't delete a lock that is held
        pass
