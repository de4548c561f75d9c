"""CSV files as spreadsheets save them: with any usual separator, a title above the header, and empty rows."""

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from holdfire.errors import InputError

_SEPARATORS = ",;\t|"
_LINES_BEFORE_HEADER = 50


@dataclass
class Table:
    """A file with all its columns, so that it can be written back without losing any."""

    path: Path
    separator: str
    above: list[str]
    """The lines above the header, such as a title."""
    header: list[str]
    lines: list[tuple[int, list[str]]]
    """Each row's line number and cells."""

    def column(self, name: str) -> int | None:
        return next((at for at, title in enumerate(self.header) if plain_name(title) == name), None)


def plain_name(text: str) -> str:
    """Return a name without its letter case, spacing and punctuation, so that `No answer` is `no_answer`."""
    return "_".join(re.findall(r"[^\W_]+", text.casefold()))


def parse_table(path: Path, text: str, columns: Sequence[str], required: Sequence[str]) -> Table:
    """Return the table whose header is the first line that names all the `required` ones of `columns`."""
    lines = io.StringIO(text).readlines()
    start, separator = _find_header(path, lines, columns, required)
    reader = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True)
    rows, line = [], start + 1
    try:
        for cells in reader:
            if start + reader.line_num > line:  # A quote that is never closed would swallow the rows after it.
                spanned = lines[line - 1 : start + reader.line_num]
                next(csv.reader(spanned, delimiter=separator, skipinitialspace=True, strict=True))
            rows.append((line, cells))
            line = start + reader.line_num + 1
    except csv.Error as error:
        problem = "a quote is not closed. Close it, or remove it."
        if "limit" in str(error):
            problem = f"{error}. Close the quote there, or shorten the cell."
        raise InputError(f"{path}: line {line}: {problem}") from None
    return Table(path, separator, lines[:start], rows[0][1], rows[1:])


def _find_header(path: Path, lines: Sequence[str], columns: Sequence[str], required: Sequence[str]) -> tuple[int, str]:
    for at, line in enumerate(lines[:_LINES_BEFORE_HEADER]):
        for separator in _SEPARATORS:
            names = [plain_name(cell) for cell in line.split(separator)]
            if set(required) <= set(names):
                if twice := [name for name in columns if names.count(name) > 1]:
                    raise InputError(f"{path}: line {at + 1}: there are two columns named {twice[0]}. Keep one.")
                return at, separator
    named = f"{', '.join(required[:-1])} and {required[-1]}"
    raise InputError(f"{path}: no line names the columns {named}. Start the file with: {','.join(columns)}")
