"""Text files and paths, whichever editor or system they came from."""

import codecs
import io
import json
import os
import re
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path, PureWindowsPath

from holdfire.errors import InputError
from holdfire.limits import MAX_DOCUMENT_BYTES

_opened: ContextVar[list[Path] | None] = ContextVar("opened", default=None)


def read_chunks(path: Path, size: int = 2**20, *, cut_end_ok: bool = False) -> Iterator[str]:
    """Yield the text of a UTF-8 or UTF-16 file, `size` bytes at a time. Every kind of line end reads as a newline.

    With `cut_end_ok`, a last character that a crash cut in two is left out.
    """
    if (opened := _opened.get()) is not None:
        opened.append(path.absolute())
    try:
        with path.open("rb") as file:
            decoder = codecs.getincrementaldecoder(json.detect_encoding(file.peek(4)))()
            lines = io.IncrementalNewlineDecoder(decoder, translate=True)
            yield from map(lines.decode, iter(lambda: file.read(size), b""))
            yield lines.decode(b"", final=not cut_end_ok)
    except UnicodeDecodeError as error:
        place = f"the last byte of {error.object[max(0, error.start - 30) : error.start + 1]!r}"
        raise InputError(f"{path}: {place} is not {error.encoding.upper()}. Save the file as UTF-8.") from None
    except OSError as error:
        raise InputError(unreadable(path, error)) from None


@contextmanager
def noting_opened_files() -> Iterator[list[Path]]:
    """Give a list that gains every text file that the block opens."""
    opened: list[Path] = []
    token = _opened.set(opened)
    try:
        yield opened
    finally:
        _opened.reset(token)


def unreadable(path: Path, error: OSError) -> str:
    """Say why `path` could not be opened, and what to do about it."""
    if not isinstance(error, FileNotFoundError):
        return f"{path}: cannot be read ({error.strerror}). Name a file that you can read."
    if any(control in str(path) for control in "\b\f\n\r\t"):
        return f"{str(path)!r}: no such file. In JSON a backslash starts an escape: write paths with /."
    return f"{path}: no such file. Correct the path or create the file."


def read_text(path: Path, limit: int = MAX_DOCUMENT_BYTES) -> str:
    text = ""
    for chunk in read_chunks(path):
        if len(text := text + chunk) > limit:
            raise InputError(f"{path}: larger than the limit of {limit >> 20} MB. Split the file.")
    return text


def read_prompt(path: Path) -> str:
    """The text of a file that is sent to a model, and so may not be empty."""
    if not (text := read_text(path)).strip():
        raise InputError(f"{path}: the file is empty. Write its text in it.")
    return text


def resolve_path(written: str, base: Path) -> Path:
    """Resolve a path that is written in a file. It may have backslashes, and either Unicode form of an accent."""
    slashed = written.replace("\\", "/").replace("\0", "\\0")
    spellings = (slashed, unicodedata.normalize("NFC", slashed), unicodedata.normalize("NFD", slashed))
    paths = [base / os.path.expanduser(spelling) for spelling in spellings]  # noqa: PTH111 (never raises)
    return next((path for path in paths if os.path.exists(path)), paths[0])  # noqa: PTH110 (never raises)


def user_path(written: str | Path) -> Path:
    """Make a path from a flag or a task's argument absolute, so that workers find it too."""
    return resolve_path(str(written), Path.cwd())


def shareable(word: str) -> str:
    """Return a path or address as a report may show it: without the user's folders, password or query."""
    if "://" in word:
        return re.sub(r"(?<=://)[^/]*@|[?#].*", "", word)
    path = PureWindowsPath(word)  # reads either kind of slash
    return path.name if path.root or word.startswith("~") else word
