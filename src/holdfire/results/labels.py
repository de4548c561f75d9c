"""People's labels: `labels/NAME.csv` in a run folder, read as spreadsheets save it."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec

from holdfire.errors import InputError, raise_problems
from holdfire.files.tables import Table, parse_table, plain_name
from holdfire.files.text import read_text

LABELS = "labels"
SETTLED = "settled"
"""The folder inside labels/ for decisions on disputed rows. They are kept apart from raters' independent labels."""

COLUMNS = ("row_id", "outcome", "note")
_ESCAPED_FORMULA = re.compile(r"^'(?=\s*[=+\-@＝＋－＠])")


class Label(msgspec.Struct, frozen=True):
    rater: str
    row_id: str
    outcome: str
    """The outcome as it was written. `matching_choice` finds the one that it means."""
    note: str
    path: Path
    line: int

    @property
    def settles(self) -> bool:
        return self.path.parent.name == SETTLED


def read_labels(path: Path, *, drafts_too: bool = False) -> dict[str, Label]:
    """Return a file's labels by their row id in lower case. A draft is a row that has a note, but no outcome yet."""
    found: dict[str, Label] = {}
    problems, filled = [], list(_filled_rows(read_table(path)))
    for label in (label for label in filled if label.outcome):
        first = found.setdefault(label.row_id.casefold(), label)
        if not label.row_id:
            problems.append(f"line {label.line}: the outcome {label.outcome!r:.60} has no row_id. Add it.")
        elif plain_name(first.outcome) != plain_name(label.outcome):
            both = f"{label.outcome!r:.60} here, and {first.outcome!r:.60} on line {first.line}"
            problems.append(f"line {label.line}: row {label.row_id:.80} is {both}. Keep one.")
    raise_problems(path, problems)
    return {label.row_id.casefold(): label for label in filled if drafts_too and label.row_id} | found


def _filled_rows(table: Table) -> Iterator[Label]:
    places = [table.column(name) for name in COLUMNS]
    for line, cells in table.lines:
        row_id, outcome, note = ("" if at is None else "".join(cells[at : at + 1]).strip() for at in places)
        if places[2] == len(table.header) - 1:  # a note that was typed with a separator in it and no quotes
            note = f"{table.separator} ".join(filter(None, cells[places[2] :])).strip()
        if (outcome or note) and (plain_name(row_id), plain_name(outcome)) != COLUMNS[:2]:  # not a second header
            yield Label(table.path.stem, row_id.lstrip("'"), outcome, _ESCAPED_FORMULA.sub("", note), table.path, line)


def matching_choice(written: str, choices: Sequence[str]) -> str | None:
    if written in choices:
        return written
    return next((choice for choice in choices if plain_name(choice) == plain_name(written)), None)


def read_table(path: Path) -> Table:
    """Read a labels file. One that is empty or does not exist yet has the usual columns and no rows."""
    text = read_text(path) if path.exists() else ""
    if not text.strip():
        return Table(path, ",", [], list(COLUMNS), [])
    return parse_table(path, text, COLUMNS, required=COLUMNS[:2])


def label_files(folder: Path) -> list[Path]:
    """Return a run folder's label files, without the lock files that spreadsheets keep beside an open one."""
    paths = [path for place in (folder / LABELS, folder / LABELS / SETTLED) for path in sorted(place.glob("*"))]
    paths = [path for path in paths if path.is_file() and not path.name.startswith((".", "~$"))]
    for path in paths:
        if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".numbers") and not path.with_suffix(".csv").exists():
            raise InputError(f"{path}: labels are read only from CSV files. Save it as {path.stem}.csv.")
    return [path for path in paths if path.suffix.lower() == ".csv"]


def labels_path(folder: Path, rater: str, *, settles: bool = False) -> Path:
    """Return the file for a rater's labels. Letter case is ignored in the name, as it is on some file systems."""
    if not re.fullmatch(r"\w[\w .@+-]{0,59}", rater) or rater.endswith((" ", ".")):
        raise InputError(f"--rater {rater!r:.80} can't be a file's name. Use letters, digits, - and _, such as ada.")
    place = folder / LABELS / SETTLED if settles else folder / LABELS
    known = (path for path in label_files(folder) if (path.parent, path.stem.casefold()) == (place, rater.casefold()))
    return next(known, place / f"{rater}.csv")
