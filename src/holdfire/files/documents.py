"""JSON as people write it: with comments and trailing commas, as one value, an array or a value on each line."""

import json
import logging
import re
from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from holdfire.errors import InputError
from holdfire.files.text import read_chunks, read_text
from holdfire.limits import MAX_CONFIG_BYTES, MAX_DOCUMENT_BYTES, MAX_NESTING

logger = logging.getLogger(__name__)

_STRING = r'"(?>(?:[^"\\\n]++|\\.)*)"?'
_COMMENT = re.compile(rf"({_STRING})|//[^\n]*+|/\*(?s:.*?)(?:\*/|\Z)")
_TRAILING_COMMA = re.compile(rf"({_STRING})|,(?=\s*+[\]}}])")
_BETWEEN_RECORDS = re.compile(r"(?:[\s,\ufeff\x1a]++|//[^\n]*+\n|/\*.*?\*/)*", re.DOTALL)
_TOKEN = re.compile(rf"{_COMMENT.pattern}|([\[{{])|([\]}}])")
_TABLE = re.compile(r"\s*+[^\s\[{/][^\[{]*?[,;\t]")
"""Matches a table's separator that comes before any bracket that could open JSON."""
_CHUNK = 2**20
_JSON_LINES = "Give the .jsonl file instead, with one JSON object on each line."


def read_document(path: Path) -> Any:
    """The one JSON value in a config file."""
    text = read_text(path, MAX_CONFIG_BYTES)
    _refuse_table(path, text, "Give the .json or .jsonc file instead.")
    return parse_json(text, path)


def _refuse_table(path: Path, text: str, instead: str) -> None:
    if path.suffix.lower() not in (".json", ".jsonc") and _TABLE.match(text[:2000]):
        raise InputError(f"{path}: this is a CSV file, and JSON is needed here. {instead}")


def _blank(match: re.Match[str]) -> str:
    """Put spaces in place of everything but a string, so that errors keep their line and column."""
    return match[1] or re.sub(r"[^\n]", " ", match[0])


def strict_json(text: str) -> str:
    """Return the text with spaces in place of its comments and trailing commas."""
    return _TRAILING_COMMA.sub(_blank, _COMMENT.sub(_blank, text))


def parse_json(text: str, path: Path, first_line: int = 1, number: Callable[[str], Any] | None = None) -> Any:
    """Return the value in the text. `number` reads each number, if they are not to be Python's."""
    plain = strict_json(text)
    try:
        for at, depth in _depths(plain):
            if depth > MAX_NESTING:
                raise json.JSONDecodeError(f"nested deeper than the limit of {MAX_NESTING} levels", plain, at)
        return json.loads(plain, object_pairs_hook=_unique_keys, parse_int=number, parse_float=number)
    except json.JSONDecodeError as error:
        place = f"line {first_line + error.lineno - 1}, column {error.colno}"
        raise InputError(f"{path}: {place}: {_explain(error)}") from None
    except ValueError as error:
        place = f"line {first_line}: " if first_line > 1 else ""
        raise InputError(f"{path}: {place}{error}") from None


def _depths(text: str, start: int = 0) -> Iterator[tuple[int, int]]:
    """Yield the place of each bracket, string and comment, with the depth of nesting after it."""
    depth = 0
    for token in _TOKEN.finditer(text, start):
        depth += bool(token[2]) - bool(token[3])
        yield token.start(), depth


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if found.setdefault(key, value) is not value and found[key] != value:
            raise ValueError(f"duplicate key {key!r}, with different values. Keep one.")
    return found


def _explain(error: json.JSONDecodeError) -> str:
    if not error.doc.strip():
        return "the file is empty. Write a JSON object in it."
    if "escape" in error.msg:
        return "a backslash starts an escape in JSON. Write / in paths, or double the backslash."
    if not error.doc[error.pos :].strip():
        return "the JSON ends early. Close every bracket and quote."
    found = error.doc[error.pos : error.pos + 30].split("\n")[0]
    return f"{error.msg.removesuffix(' at')} at {found!r}. Check the commas, straight double quotes and brackets there."


def read_records(
    path: Path, *, cut_end_ok: bool = False, instead: str = _JSON_LINES
) -> Generator[tuple[int, Any], None, None]:
    """Yield each record of a JSON array or of JSON Lines with its line number, holding one chunk in memory at a time.

    With `cut_end_ok`, a last record that a crash cut short is skipped with a warning. `instead` names the file
    to give, for someone who gave a CSV.
    """
    chunks = filter(None, read_chunks(path, _CHUNK, cut_end_ok=True))
    text, decoder = next(chunks, ""), json.JSONDecoder(object_pairs_hook=None if cut_end_ok else _unique_keys)
    _refuse_table(path, text, instead)
    line, start, end, in_array = 1, 0, 0, False
    while True:
        gap = _BETWEEN_RECORDS.match(text, end)
        assert gap
        line += text.count("\n", start, gap.end())
        start = gap.end()
        if text.startswith("]" if in_array else "[", start):
            in_array, end = not in_array, start + 1
        elif found := _record_at(text, start, decoder, path, line):
            record, end = found
            yield line, record
        elif len(rest := text[start:]) > MAX_DOCUMENT_BYTES:
            limit = MAX_DOCUMENT_BYTES >> 20
            raise InputError(f"{path}: line {line}: a record is over the limit of {limit} MB. Shorten it.")
        elif more := "".join(islice(chunks, 1 + len(rest) // _CHUNK)):  # doubling keeps a long record linear
            text, start, end = rest + more, 0, 0
        else:
            break

    if rest.startswith("/*"):
        raise InputError(f"{path}: line {line}: a comment is not closed. End it with */.")
    if "\n{" in rest:  # whole lines follow, so this is damage and not a cut end
        parse_json(rest, path, line)
    if in_array or rest.startswith(("{", "[")):
        if not cut_end_ok:
            raise InputError(f"{path}: line {line}: the file ends early. Close every bracket and quote.")
        logger.warning(f"{path}: line {line}: the file is cut off here; the records before it were read.")


def _record_at(text: str, start: int, decoder: json.JSONDecoder, path: Path, line: int) -> tuple[Any, int] | None:
    """Return the record at `start` and where it ends, or None if the text ends inside it or inside a comment."""
    if text[start : start + 2] in ("", "/", "//", "/*"):
        return None
    with suppress(ValueError, RecursionError):
        return decoder.raw_decode(text, start)
    end: int | None = start + 80  # enough for the error to quote
    if text[start] in "{[":
        end = next((at + 1 for at, depth in _depths(text, start) if not 0 < depth <= MAX_NESTING), None)
    return None if end is None else (parse_json(text[start:end], path, line), end)


def with_whole_characters(value: Any) -> Any:
    """Put U+FFFD for each half of a surrogate pair, which a reply that was cut inside an emoji has and UTF-8 lacks."""
    text, replaced = re.subn("[\ud800-\udfff]", "\ufffd", json.dumps(value, ensure_ascii=False))
    return json.loads(text) if replaced else value
