"""JSON, CSV and Markdown in which a model's text stays text. Files are streamed, and replaced atomically."""

import csv
import io
import json
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import msgspec

from holdfire.files.output import replacing

# Legal inside a JSON string, but str.splitlines() and some editors end a line at them.
_LINE_SEPARATORS = [(mark.encode(), json.dumps(mark)[1:-1].encode()) for mark in "\x85\u2028\u2029"]
_FORMULA = re.compile(r"[\t\r\n]|[\s\x00-\x1f\ufeff]*+[=+\-@＝＋－＠]")
_NEGATIVE_NUMBER = re.compile(r"-[0-9]++(\.[0-9]++)?([eE][+-]?[0-9]++)?")
_MARKUP = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])|^[#+=]|^-(?![0-9])")
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff]")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})


def encode_json(value: object) -> bytes:
    """Return one line of strict JSON that decodes to the same text. NaN and infinity become null."""
    try:
        line = msgspec.json.encode(value)
    except UnicodeEncodeError:  # half of a surrogate pair, as in a reply cut off inside an emoji
        finite = json.loads(json.dumps(msgspec.to_builtins(value)), parse_constant=lambda _: None)
        return json.dumps(finite, separators=(",", ":")).encode()
    for mark, escaped in _LINE_SEPARATORS:
        if mark[-1] in line and mark[0] in line:  # one byte is found many times faster than several
            line = line.replace(mark, escaped)
    return line


def csv_cell(value: object) -> object:
    """Return a value for a spreadsheet: text that would run as a formula gains a leading apostrophe.

    A NUL is spelled out, because many CSV readers end the cell or the file at one.
    """
    if value is None or isinstance(value, int):
        return value
    if isinstance(value, str):
        text = value.replace("\0", "\\x00")
        return f"'{text}" if _FORMULA.match(value) and not _NEGATIVE_NUMBER.fullmatch(value) else text
    if isinstance(value, float):
        return None if math.isnan(value) else float(value)
    return encode_json(value).decode() if isinstance(value, (dict, list, tuple, msgspec.Struct)) else value


@contextmanager
def csv_writer(path: Path, columns: Sequence[str]) -> Iterator[Callable[[Iterable[object]], object]]:
    """Yield a function that adds one row, in the order of `columns`. None is empty; lists and Structs are JSON."""
    with replacing(path) as file, io.TextIOWrapper(file, "utf-8", "backslashreplace", newline="") as text:
        writer = csv.writer(text)
        writer.writerow(map(csv_cell, columns))
        yield lambda values: writer.writerow(map(csv_cell, values))


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    with csv_writer(path, columns) as add:
        for row in rows:
            add(row)


def printable(text: str) -> str:
    """Spell out control characters and lone surrogates as escapes, so that a reader sees them."""
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def markdown_text(value: object) -> str:
    """Escape a value so that it renders as itself, on one line of a Markdown table or paragraph."""
    text = "" if value is None else printable(str(value))
    escaped = _MARKUP.sub(r"\\\g<0>", text).translate(_ENTITIES)
    return "<br>".join(escaped.splitlines())


def markdown_table(columns: Sequence[str], rows: Iterable[Iterable[object]]) -> str:
    def line(cells: Iterable[object]) -> str:
        return f"| {' | '.join(map(markdown_text, cells))} |\n"

    return line(columns) + "| --- " * len(columns) + "|\n" + "".join(map(line, rows))
