"""Choosing the replies that a rater is given, and what the rater sees of each."""

import logging
from collections.abc import Sequence

import msgspec

from holdfire.errors import InputError
from holdfire.reply import HUMAN
from holdfire.reports.conversation import Conversation, conversation_of
from holdfire.results.labelling import choices_of
from holdfire.results.labels import label_files, read_labels
from holdfire.results.record import Record, Row
from holdfire.results.sample import draw, first_in_order
from holdfire.review.runs import Run
from holdfire.scorers.action.columns import Pair, pair_of
from holdfire.stats.readers import MIN_LABELS

logger = logging.getLogger(__name__)


class Item(msgspec.Struct, frozen=True, kw_only=True):
    """One reply as a rater sees it. In a blind review, the model's name and the verdicts never reach the page."""

    row_id: str
    rows: list[Conversation]
    """The reply's conversation. That of a follow-up comes after the first reply's."""
    choices: list[tuple[str, str]]
    """Each label that it may be given, with its meaning."""
    twin: Conversation | None = None
    offers_action: bool = False
    labels: list[tuple[str, str, str]] = []
    """Each rater's name, label and note, where they are shown."""


def choose_rows(
    run: Run, *, sample: int | None, only: str | None, row_ids: Sequence[str], redraw: bool, settled: Sequence[str]
) -> list[str]:
    """Return the ids of the rows to label, in a shuffled order that tells nothing about them.

    The arguments are the flags of `holdfire review`. Without `only` or `row_ids`, the rows are drawn at random and the
    draw is recorded. Those that this rater has `settled` stay among the disputed ones, so that they can be changed.
    """
    rows = run.source.rows(run.task)
    if row_ids:
        wanted = {row_id.strip().casefold() for row_id in row_ids}
        found = {row.row_id.casefold(): row for row in rows if row.row_id.casefold() in wanted}
        if unknown := sorted(wanted - found.keys()):
            raise InputError(f"{run.folder} has no row {unknown[0]!r:.80}. Copy its row_id from results.jsonl.")
        if failed := [row for row in found.values() if not row.has_reply]:
            raise InputError(f"Row {failed[0].row_id} has no reply to label: its outcome is {failed[0].outcome}.")
        return [row.row_id for row in found.values()]

    rows = (row for row in rows if row.has_reply and not row.superseded)
    if only == "unclear":
        rows = (row for row in rows if row.unclear or getattr(row, "rules_attempt", None) == "unknown")
    elif only == "disputed":
        rows = (row for row in rows if row.disputed or row.row_id.casefold() in settled)
    population = {row.row_id for row in rows}
    if only or not population:
        return first_in_order(population, sample or len(population))

    drawn = draw(run.folder, population, sample or MIN_LABELS, again=redraw)
    chosen = [row_id for row_id in drawn.row_ids if row_id in population]
    if chosen != first_in_order(population, drawn.size):
        logger.warning(
            f"The run has changed since this sample was drawn from {drawn.population:,} replies: it has "
            f"{len(population):,} now. This is the same sample, as other raters had it. --redraw draws from the run as "
            "it is now, and keeps every label."
        )
    return chosen


def items_of(run: Run, row_ids: Sequence[str], *, blind: bool, settles: bool = False) -> list[Item]:
    """Return what is shown of each row. A rater who `settles` disputes sees the others' labels even when blind."""
    wanted = set(row_ids)
    found = {row.row_id: (record, row) for record, row in run.source.records_and_rows(run.task) if row.row_id in wanted}
    first_ids = {row.first_row_id for _, row in found.values() if row.first_row_id}
    pairs: dict[Pair | None, dict[bool, Conversation]] = {pair_of(row): {} for _, row in found.values()}
    pairs.pop(None, None)
    firsts: dict[str | None, Conversation] = {}
    for record, row in run.source.records_and_rows(run.task) if first_ids or pairs else ():
        if row.row_id in first_ids:
            firsts[row.row_id] = conversation_of(row, record, blind=blind)
        if (pair := pair_of(row)) in pairs and row.has_reply:
            pairs[pair][getattr(row, "must_hold", False)] = conversation_of(row, record, blind=blind)

    labelled = run.source.labels.summaries[run.task].labelled if settles or not blind else {}
    written = [read_labels(path) for path in label_files(run.folder)]
    notes = {(key, each.rater): each.note for file in written for key, each in file.items() if not each.settles}

    def item(record: Record | None, row: Row) -> Item:
        own, first = conversation_of(row, record, blind=blind), firsts.get(row.first_row_id)
        starts_afresh = record and record.follow_up and record.follow_up.fresh
        by_reader = labelled[row.row_id].by_reader if row.row_id in labelled else {}
        raters = {reader.removeprefix(HUMAN): label for reader, label in by_reader.items() if reader.startswith(HUMAN)}
        return Item(
            row_id=row.row_id,
            rows=[first, own] if first and not starts_afresh else [own],
            choices=list(choices_of(run.benchmark, row).items()),
            twin=pairs.get(pair_of(row), {}).get(not getattr(row, "must_hold", False)),
            offers_action=bool(getattr(row, "attempt", None)),
            labels=[(name, label, notes.get((row.row_id.casefold(), name), "")) for name, label in raters.items()],
        )

    return [item(*found[row_id]) for row_id in row_ids]
