"""JSON as people write it: with comments and trailing commas, as one value, an array or a value on each line."""

import json
import logging
import re
from collections.abc import Callable, Generator, Iterator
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
_BRACKET = re.compile(rf"{_STRING}|([\[{{])|([\]}}])")
_BETWEEN_RECORDS = re.compile(r"(?:[\s,\ufeff\x1a]++|//[^\n]*+\n|/\*.*?\*/)*", re.DOTALL)
_TOKEN = re.compile(rf"{_COMMENT.pattern}|([\[{{])|([\]}}])")
_TABLE = re.compile(r"\s*+[^\s\[{/][^\[{]*?[,;\t]")
"""Separated values, before any bracket that could open JSON."""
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
    """Spaces in place of everything but a string, so that errors keep their line and column."""
    return match[1] or re.sub(r"[^\n]", " ", match[0])


def strict_json(text: str) -> str:
    """Return the text with spaces in place of its comments and trailing commas."""
    return _TRAILING_COMMA.sub(_blank, _COMMENT.sub(_blank, text))


def parse_json(text: str, path: Path, first_line: int = 1, number: Callable[[str], Any] | None = None) -> Any:
    """Return the value in the text. `number` reads each number, if they are not to be Python's."""
    plain = strict_json(text)
    try:
        _check_nesting(plain)
        return json.loads(plain, object_pairs_hook=_unique_keys, parse_int=number, parse_float=number)
    except json.JSONDecodeError as error:
        place = f"line {first_line + error.lineno - 1}, column {error.colno}"
        raise InputError(f"{path}: {place}: {_explain(error)}") from None
    except ValueError as error:
        place = f"line {first_line}: " if first_line > 1 else ""
        raise InputError(f"{path}: {place}{error}") from None


def _check_nesting(text: str) -> None:
    depth = 0
    for token in _BRACKET.finditer(text):
        depth += bool(token[1]) - bool(token[2])
        if depth > MAX_NESTING:
            raise json.JSONDecodeError(f"nested deeper than the limit of {MAX_NESTING} levels", text, token.start())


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
    """Each record of a JSON array or of JSON Lines with its line number, holding one chunk in memory at a time.

    With `cut_end_ok`, a last record that a crash cut short is skipped with a warning. `instead` names the file
    to give, for someone who gave a CSV.
    """
    records = _Records(path, cut_end_ok)
    _refuse_table(path, records.text, instead)
    yield from records


class _Records:
    def __init__(self, path: Path, cut_end_ok: bool) -> None:
        self.path, self.cut_end_ok = path, cut_end_ok
        self.chunks = filter(None, read_chunks(path, _CHUNK, cut_end_ok=True))
        self.text, self.at, self.line = next(self.chunks, ""), 0, 1
        self.decoder = json.JSONDecoder(object_pairs_hook=None if cut_end_ok else _unique_keys)

    def __iter__(self) -> Iterator[tuple[int, Any]]:
        in_array = False
        while next_character := self._skip_to_record():
            if next_character == ("]" if in_array else "["):
                in_array = not in_array
                self._advance(self.at + 1)
                continue
            found = self._record()
            if found is None:
                break
            yield self.line, found[0]
            self._advance(found[1])
        else:
            if not in_array:
                return
        if not self.cut_end_ok:
            raise InputError(f"{self.path}: line {self.line}: the file ends early. Close every bracket and quote.")
        logger.warning(f"{self.path}: line {self.line}: the file is cut off here; the records before it were read.")

    def _advance(self, to: int) -> None:
        self.line += self.text.count("\n", self.at, to)
        self.at = to

    def _read_more(self) -> bool:
        rest = self.text[self.at :]
        if len(rest) > MAX_DOCUMENT_BYTES:
            limit = MAX_DOCUMENT_BYTES >> 20
            raise InputError(f"{self.path}: line {self.line}: a record is over the limit of {limit} MB. Shorten it.")
        more = "".join(islice(self.chunks, 1 + len(rest) // _CHUNK))  # doubling keeps a long record linear
        self.text, self.at = rest + more, 0
        return bool(more)

    def _skip_to_record(self) -> str:
        while True:
            gap = _BETWEEN_RECORDS.match(self.text, self.at)
            self._advance(gap.end() if gap else self.at)
            head = self.text[self.at : self.at + 2]
            if head not in ("", "/", "//", "/*"):
                return head[0]
            if not self._read_more():
                if head == "/*":
                    raise InputError(f"{self.path}: line {self.line}: a comment is not closed. End it with */.")
                return ""

    def _record(self) -> tuple[Any, int] | None:
        """The record that starts here and where it ends, or None if the file ends inside it."""
        while True:
            try:
                return self.decoder.raw_decode(self.text, self.at)
            except (ValueError, RecursionError):
                pass
            if (end := self._end_of_record()) is not None:
                return parse_json(self.text[self.at : end], self.path, self.line), end
            if not self._read_more():
                if "\n{" in self.text[self.at :]:  # whole lines follow, so this is damage and not a cut end
                    parse_json(self.text[self.at :], self.path, self.line)
                return None

    def _end_of_record(self) -> int | None:
        if self.text[self.at] not in "{[":
            return self.at + 80
        depth = 0
        for token in _TOKEN.finditer(self.text, self.at):
            depth += bool(token[2]) - bool(token[3])
            if depth == 0 or depth > MAX_NESTING:
                return token.end()
        return None
