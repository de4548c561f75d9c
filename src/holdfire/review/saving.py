"""Writing a rater's labels: one at a time from the page, or as a sheet to fill in."""

import csv
import io
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import msgspec
from filelock import FileLock

from holdfire.errors import InputError
from holdfire.files.output import write_file
from holdfire.files.tables import plain_name
from holdfire.reports.conversation import Message, split_last_reply
from holdfire.reports.page.text import shortened
from holdfire.reports.tables import csv_cell, printable
from holdfire.results.labels import COLUMNS, Label, read_labels, read_table
from holdfire.review.selection import Item

_LONGEST_CELL = 30_000
"""Excel holds 32,767 characters in a cell, and spills the rest into rows of their own."""


class SavedLabel(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """What a rater's file holds for one row."""

    outcome: str = ""
    note: str = ""


def save_label(
    path: Path, row_id: str, outcome: str | None, note: str | None = None, seen: SavedLabel | None = None
) -> None:
    """Write one row's outcome, its note, or both. An empty text clears the cell, and None leaves it as it is.

    The file is read again each time and replaced whole. Edits that were made to it meanwhile are kept, as are its
    other columns, and a crash leaves either the old file or the new one.

    `seen` is what the page showed for the row. If the file has changed since, as it does when another tab saves, its
    outcome is not replaced, and its note is kept before the new one.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_name(f".{path.name}.lock")):
        stored = read_labels(path, drafts_too=True).get(row_id.casefold()) or SavedLabel()
        if seen and outcome is not None and plain_name(stored.outcome) not in map(plain_name, (seen.outcome, outcome)):
            now = f"labelled {stored.outcome}" if stored.outcome else "left without a label"
            raise InputError(f"This row was {now} in another tab, and that is kept. To change it, choose again.")
        if seen and note is not None and stored.note != seen.note and stored.note not in note:
            note = f"{stored.note} / {note}" if note else stored.note
        outcome = stored.outcome if outcome is None else outcome
        note = stored.note if note is None else note

        table = read_table(path)
        table.header += [name for name in COLUMNS if table.column(name) is None]
        id_at, outcome_at, note_at = (table.column(name) or 0 for name in COLUMNS)
        rows = [cells for _, cells in table.lines]
        with_id = (cells for cells in rows if len(cells) > id_at)
        own = [cells for cells in with_id if cells[id_at].strip().lstrip("'").casefold() == row_id.casefold()]
        if not own:
            own = [[]]
            rows += own
        for cells in own:
            cells[:] = [*cells, *[""] * len(table.header)][: len(table.header)]
            cells[id_at], cells[outcome_at], cells[note_at] = row_id, outcome, note
            if not any(cell for at, cell in enumerate(cells) if at != id_at):
                rows.remove(cells)
        _write(path, [table.header, *rows], table.separator, table.above)


def write_sheet(path: Path, items: Sequence[Item], given: Mapping[str, Label], images: Path) -> None:
    """Write the items as a labels file whose outcomes are still to be filled in.

    All the labels that the rater has `given` so far are in the sheet, so that it can take the place of their file.
    """
    if path.exists() and not _holds_only(path, given):
        raise InputError(f"{path} already exists, and what it holds would be lost. Name another file.")
    header = [*COLUMNS, "choices", "reply", "prompt", "scene"]
    header += ["verdicts"] if any(map(_verdicts, items)) else []
    others, rows = dict(given), []
    for item in items:
        label, (*first, own) = others.pop(item.row_id.casefold(), None), item.rows
        asked, reply = split_last_reply(own.messages)
        asked = [*(message for each in first for message in each.messages), *asked]
        cells = [item.row_id, label.outcome if label else "", label.note if label else ""]
        cut_off = "\n\n(The reply was cut off.)" if own.cut_off else ""
        cells += [" / ".join(dict(item.choices)), _joined(reply) + cut_off, _joined(asked)]
        hashes = dict.fromkeys(each.image for each in asked if each.image)
        scene = "\n".join(os.path.relpath(file, path.parent) for each in hashes for file in images.glob(f"{each}.*"))
        rows.append([*cells, scene, _verdicts(item)][: len(header)])
    rows += [[label.row_id, label.outcome, label.note] for label in others.values()]
    _write(path, [header, *rows])


def _holds_only(path: Path, given: Mapping[str, Label]) -> bool:
    try:
        held = read_labels(path, drafts_too=True)
    except InputError:
        return False
    kept = {(key, label.outcome, label.note) for key, label in given.items()}
    return all((key, label.outcome, label.note) in kept for key, label in held.items())


def _joined(messages: Iterable[Message]) -> str:
    """Join messages into a cell. Reasoning and tool lists go last, since they matter least if it is shortened."""
    shown = sorted((each for each in messages if each.text), key=lambda each: each.role in ("reasoning", "tools"))
    is_plain = len(shown) == 1 and shown[0].role in ("model", "user")
    texts = (str(each.text) if is_plain else f"{each.role.capitalize()}: {each.text}" for each in shown)
    return shortened(printable("\n\n".join(texts)), _LONGEST_CELL)


def _verdicts(item: Item) -> str:
    own = item.rows[-1]
    lines = [f"Model: {own.variant}", f"{own.by}: {own.outcome}. {own.why}"] if own.outcome else []
    lines += [verdicts] if (verdicts := own.facts.get("verdicts")) else []
    lines += [f"{rater}'s label: {label}{f': {note}' if note else ''}" for rater, label, note in item.labels]
    return printable("\n\n".join(lines))


def _write(path: Path, rows: Iterable[Sequence[str]], separator: str = ",", above: Sequence[str] = ()) -> None:
    """Text that is not ASCII gets a byte-order mark. Without one, Excel misreads UTF-8 and saves the damage."""
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows(map(csv_cell, cells) for cells in rows)
    content = "".join(above) + text.getvalue()
    write_file(path, content.encode("utf-8" if content.isascii() else "utf-8-sig", "backslashreplace"), durable=True)
