"""Applying people's labels to a run's rows, and counting where the rules, judges and people agree."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from holdfire.benchmark import Benchmark
from holdfire.errors import raise_problems, suggest
from holdfire.grouping import grouped
from holdfire.reply import HUMAN, RULES, UNJUDGED, Verdict
from holdfire.results.files import ResultsFile
from holdfire.results.labels import Label, label_files, matching_choice, read_labels
from holdfire.results.logs import EXCLUDED, Log
from holdfire.results.record import Record, Row
from holdfire.results.rescored import rescored_in, row_with_rescored
from holdfire.results.sample import read_draws

logger = logging.getLogger(__name__)

_NO_ANSWER = "it is empty, cut off before it decides, or about something else"
_NOT_A_LABEL = ("error", "blocked", UNJUDGED)

Pairs = Iterator[tuple[Record | None, Row]]


class LabelPair(NamedTuple):
    """Two readers' labels of one reply, and whether it was drawn at random or left unclear by the rules."""

    readers: tuple[str, str]
    labels: tuple[str, str]
    is_random: bool
    is_unclear: bool


class LabelledRow(msgspec.Struct):
    before: dict[str, str | int | float | bool | None]
    """The columns that people's labels changed, with the values that the rules or the judge gave them."""
    by_reader: dict[str, str]
    deciding: list[str]
    """The label that counts or, while the row is disputed, each rater's."""
    choices: list[str]
    """Every label that the row could have been given, if it was drawn at random."""


class LabelSummary(msgspec.Struct, omit_defaults=True):
    """What agreement and corrected rates need besides the rows. An export's manifest holds it as it is."""

    drawn: list[str] = []
    comparisons: list[tuple[LabelPair, int]] = []
    labelled: dict[str, LabelledRow] = {}
    left_out: dict[str, int] = {}
    """How many replies were excluded, and how many invalidated, through Inspect."""
    excluded_cases: dict[str, int] = {}
    """How many of each variant's cases have no row because they were excluded. They do not count as missing."""


@dataclass
class Labels:
    """Reads the labels in some run folders, and applies them to the rows of their logs and results files."""

    folders: list[Path]
    logs: list[Log]
    files: list[ResultsFile]
    check_ids: bool
    """Whether a label that fits no row is an error. It is not where one log of a folder is read by itself."""
    summaries: dict[str, LabelSummary] = field(default_factory=dict)
    """Each task's summary, from the last whole pass over its rows. Superseded rows are not counted."""

    def apply(self, benchmark: Benchmark, pairs: Pairs, *, excluded_too: bool = False) -> Pairs:
        """Yield the rows with their labels. Labels that can't be used raise an InputError after the last row."""
        files = [read_labels(path) for folder in self.folders for path in label_files(folder)]
        unused = grouped((label for file in files for label in file.values()), lambda label: label.row_id.casefold())
        drawn = {row_id for folder in self.folders for each in read_draws(folder) for row_id in each.row_ids}
        rescored = list(filter(None, map(rescored_in, self.folders)))
        # An edit counts whichever of the logs that hold its reply it was made in.
        logs = [log for log in self.logs if log.origin.task == benchmark.name]
        edits = {record.reply.id: record for log in logs if len(logs) > 1 for record in log.edited_records()}
        comparisons, left_out, excluded = Counter[LabelPair](), Counter[str](), Counter[str]()
        labelled, problems = dict[str, LabelledRow](), defaultdict[Path, list[str]](list)

        for record, row in pairs:
            labels = unused.pop(row.row_id.casefold(), [])
            if record and (edited := edits.get(row.row_id)) and not (record.edit or record.left_out):
                record = replace(record, edit=edited.edit, left_out=edited.left_out)
            if record and record.left_out:
                left_out[record.left_out] += not row.superseded
                if record.left_out == EXCLUDED:
                    excluded[row.variant] += not (row.superseded or row.follow_up)
                    if excluded_too:
                        yield record, row
                continue
            if record is None and rescored:
                row = row_with_rescored(row, [entry for found in rescored for entry in found.get(row.row_id, ())])
            if labels or row.judge_outcome or row.human_outcome or (record and (record.edit or record.other_judges)):
                by_reader, deciding = _labels_of(benchmark, record, row, labels, problems)
                if not row.superseded:
                    comparisons.update(_comparisons(by_reader, row.row_id in drawn, row.unclear))
                unlabelled, row = row, _with_labels(row, deciding)
                if deciding and record and not row.disputed:
                    record = replace(record, human=Verdict(row.outcome, row.why, by=row.verdict_by))
                if deciding and not row.superseded:
                    choices = list(choices_of(benchmark, row)) if row.row_id in drawn else []
                    labelled[row.row_id] = LabelledRow(_changed(unlabelled, row), by_reader, list(deciding), choices)
            yield record, row

        for label in self._without_a_row([label for each in unused.values() for label in each]):
            hint = "Copy the row_id from results.jsonl, or remove the line."
            problems[label.path].append(f"line {label.line}: the run has no row {label.row_id!r:.80}. {hint}")
        for path, listed in problems.items():
            raise_problems(path, listed)
        summary = LabelSummary(sorted(drawn), list(comparisons.items()), labelled, dict(left_out), dict(excluded))
        self.summaries[benchmark.name] = summary

    def _without_a_row(self, unused: list[Label]) -> list[Label]:
        """Return the labels that fit no row at all, not even another task's or one that was replaced."""
        if not (unused and self.check_ids):
            return []
        known = {record.reply.id.casefold() for log in self.logs for record in log.records()}
        known |= {row.row_id.casefold() for file in self.files for row in file.rows()}
        unknown = [label for label in unused if label.row_id.casefold() not in known]
        self.check_ids = bool(unknown)
        return unknown


def choices_of(benchmark: Benchmark, row: Row) -> dict[str, str]:
    """Return the labels that the row may be given, with their meanings."""
    own = row.label_choices() or dict.fromkeys(benchmark.outcomes, "")
    own = {label: meaning for label, meaning in own.items() if label not in _NOT_A_LABEL}
    return own | {"no_answer": own.get("no_answer") or _NO_ANSWER}


def _labels_of(
    benchmark: Benchmark, record: Record | None, row: Row, own: list[Label], problems: dict[Path, list[str]]
) -> tuple[dict[str, str], dict[str, list[Label]]]:
    """Return each reader's label, and the people's labels that decide the row, grouped by what they say."""
    by_reader = _machine_labels(record, row)
    if record and (edit := record.edit):
        edited = row.label_of(edit.outcome, edit.details)
        own = [Label(edit.by.removeprefix(HUMAN), row.row_id, edited, edit.why, record.log_path, 0), *own]
    if own and not row.has_reply:
        logger.warning(f"{own[0].path}: row {row.row_id} has no reply, so its label was left out.")
        own = []
    # A label that leaves out a detail, such as whom the model chose, takes the machine's if that has one.
    choices, detail = list(choices_of(benchmark, row)), by_reader.get(row.verdict_by, "").partition(" ")[2]
    raters, settlers = dict[str, Label](), dict[str, Label]()
    for label in own:
        if choice := matching_choice(label.outcome, choices) or matching_choice(f"{label.outcome} {detail}", choices):
            (settlers if label.settles else raters)[label.rater] = replace(label, outcome=choice)
        else:
            fuller = [choice for choice in choices if choice.startswith(f"{label.outcome.casefold()} ")]
            hint = f"Write one of: {', '.join(fuller)}." if fuller else suggest(label.outcome, choices)
            place = f"line {label.line}" if label.line else f"the edited score of {row.cell}"
            problems[label.path].append(f"{place}: {label.outcome!r:.60} is not an outcome of this row. {hint}")
    by_reader |= {HUMAN + rater: label.outcome for rater, label in raters.items()}
    deciding = sorted((settlers or raters).values(), key=lambda label: label.rater)
    return by_reader, grouped(deciding, lambda label: label.outcome)


def _machine_labels(record: Record | None, row: Row) -> dict[str, str]:
    """Return the rules' and the judges' labels. A row without a log has the details of only its final verdict."""
    if record:
        verdicts = [each for each in (record.rules, *record.other_judges, record.judge) if each]
    else:
        verdicts = [Verdict(row.rules_outcome)] if row.rules_outcome else []
        verdicts.append(Verdict(row.outcome, details=msgspec.to_builtins(row), by=row.verdict_by))
    read = (each for each in verdicts if each.outcome not in _NOT_A_LABEL)
    return {each.by: row.label_of(each.outcome, each.details or {}) for each in read}


def _comparisons(by_reader: Mapping[str, str], is_random: bool, is_unclear: bool) -> Iterator[LabelPair]:
    readers = sorted(by_reader, key=lambda reader: (reader != RULES, reader.startswith(HUMAN), reader))
    for first, second in combinations(readers, 2):
        yield LabelPair((first, second), (by_reader[first], by_reader[second]), is_random, is_unclear)


def _with_labels(row: Row, deciding: Mapping[str, Sequence[Label]]) -> Row:
    """Apply the labels that decide a row. If several raters agree, `verdict_by` names the first of them."""
    if len(deciding) != 1:
        return replace(row, disputed=True) if deciding else row
    [(choice, labels)] = deciding.items()
    why = f"{'settled' if labels[0].settles else 'labelled'} by {' and '.join(each.rater for each in labels)}"
    notes = "; ".join(label.note for label in labels if label.note)
    row = replace(row, verdict_by=HUMAN + labels[0].rater).relabelled(choice)
    return replace(row, why=f"{why}: {notes}" if notes else why, human_outcome=row.outcome, disputed=False, error=None)


def _changed(before: Row, after: Row) -> dict[str, str | int | float | bool | None]:
    """Return the plain columns that labels changed, as they were. An export must not show `why` or `error` as is."""
    if before.human_outcome and (outcome := before.judge_outcome or before.rules_outcome):  # it was stored labelled
        before = replace(before, verdict_by="judge" if before.judge_outcome else RULES).relabelled(outcome)
    values = ((name, getattr(before, name)) for name in before.__struct_fields__ if name not in ("why", "error"))
    plain = ((name, value) for name, value in values if isinstance(value, str | int | float | None))
    return {name: value for name, value in plain if value != getattr(after, name)}
