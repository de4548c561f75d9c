"""People's labels laid over a run's rows, and the count of where its readers agree."""

import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import combinations
from pathlib import Path

import msgspec
from msgspec.structs import replace

from holdfire.benchmark import Benchmark
from holdfire.errors import InputError, raise_problems, suggest
from holdfire.reply import UNJUDGED
from holdfire.results.files import ResultsFile
from holdfire.results.labels import Label, label_files, matching_choice, read_table
from holdfire.results.logs import Log
from holdfire.results.record import Record, Row
from holdfire.results.rescored import Rescored, rescored_in
from holdfire.results.sample import read_draws
from holdfire.results.verdicts import EXCLUDED
from holdfire.verdict import HUMAN, RULES, Verdict

logger = logging.getLogger(__name__)

NO_ANSWER = {"no_answer": "it is empty, cut off before it decides, or about something else"}
_NOT_A_READING = ("error", "blocked", UNJUDGED)

Pairs = Iterator[tuple[Record | None, Row]]
_Confusion = list[tuple[tuple[str, str], int]]
_Change = dict[str, str | int | float | bool | None]


@dataclass
class Overlap:
    """The replies that two readers both read, counted by the pair of labels that they gave."""

    confusion: Counter[tuple[str, str]] = field(default_factory=Counter)
    random: Counter[tuple[str, str]] = field(default_factory=Counter)
    """Those of them that were drawn at random."""
    unclear: int = 0


@dataclass(frozen=True)
class Labelled:
    machine: Row
    """As it would be without any label."""
    people: list[Row]
    """As the standing label makes it; or, while it is disputed, as each rater's would."""
    labels: dict[str, str]
    """By reader."""
    possible: list[Row]
    """As each label that it could have would make it. Only a row that was drawn at random has these."""


class _StoredLabelled(msgspec.Struct):
    """A Labelled, with each row given as its difference from the exported one."""

    machine: _Change
    people: list[_Change]
    labels: dict[str, str]
    possible: list[_Change]


class StoredReadings(msgspec.Struct, omit_defaults=True):
    """Readings as an export's manifest holds them, so that it gives the same agreement and corrected rates."""

    drawn: list[str] = []
    overlaps: list[tuple[str, str, _Confusion, _Confusion, int]] = []
    labelled: dict[str, _StoredLabelled] = {}
    left_out: dict[str, int] = {}
    excluded_cases: dict[str, int] = {}


@dataclass
class Readings:
    """What one pass over a task's rows found out about their readers. Superseded rows are in none of it."""

    drawn: frozenset[str] = frozenset()
    overlaps: defaultdict[tuple[str, str], Overlap] = field(default_factory=lambda: defaultdict(Overlap))
    labelled: dict[str, Labelled] = field(default_factory=dict)
    left_out: Counter[str] = field(default_factory=Counter)
    """How many replies were excluded, and how many invalidated, through Inspect."""
    excluded_cases: Counter[str] = field(default_factory=Counter)
    """By variant. They have no row, and are not missing either."""

    def count(self, row: Row, labels: Mapping[str, str]) -> None:
        readers = sorted(labels, key=lambda reader: (reader != RULES, reader.startswith(HUMAN), reader))
        for first, second in combinations(readers, 2):
            overlap, given = self.overlaps[first, second], (labels[first], labels[second])
            overlap.confusion[given] += 1
            overlap.unclear += row.unclear
            if row.row_id in self.drawn:
                overlap.random[given] += 1

    def stored(self, exported: Mapping[str, Row]) -> StoredReadings:
        """Return the readings for a manifest, given the exported rows that people labelled, by id."""
        found = StoredReadings(sorted(self.drawn), [], {}, dict(self.left_out), dict(self.excluded_cases))
        for (first, second), each in self.overlaps.items():
            found.overlaps.append((first, second, [*each.confusion.items()], [*each.random.items()], each.unclear))
        for row_id, row in self.labelled.items():
            change = partial(_change, exported[row_id])
            people, possible = list(map(change, row.people)), list(map(change, row.possible))
            found.labelled[row_id] = _StoredLabelled(change(row.machine), people, row.labels, possible)
        return found


def _change(exported: Row, other: Row) -> _Change:
    """Measures read only plain values. `why` is left out because it may hold a rater's note."""
    values = ((name, getattr(other, name)) for name in other.__struct_fields__ if name not in ("why", "error"))
    plain = ((name, value) for name, value in values if isinstance(value, str | int | float | None))
    return {name: value for name, value in plain if value != getattr(exported, name)}


def has_reply(row: Row) -> bool:
    """Whether there is anything to label. A judge's failure is an `error` too, but leaves a reply to read."""
    return (row.finish or row.outcome) not in ("error", "blocked")


class Labels:
    """The labels in the folder that is being read, and in the run folders inside it.

    Args:
        path: The folder, log or results file that is being read.
        folders: The run folders there.
        logs: The logs that were found there.
        files: The results files that were found there.
        machine_rows: Gives a task's rows as the rules and judges left them.
    """

    def __init__(
        self,
        path: Path,
        folders: list[Path],
        logs: list[Log],
        files: list[ResultsFile],
        machine_rows: Callable[[str], Pairs],
    ):
        self._is_folder, self._logs, self._files, self._machine_rows = path.is_dir(), logs, files, machine_rows
        self._folders = folders
        self._outcomes: dict[str, dict[str, str]] = {}
        self._readings: dict[str, Readings] = {}
        self._ids_are_checked = False

    def readings(self, task: str) -> Readings:
        """Of the last pass over the task's rows."""
        return self._readings.get(task, Readings())

    def choices(self, benchmark: Benchmark, row: Row) -> dict[str, str]:
        """The labels that the row may be given, with their meanings."""
        own = row.label_choices() or dict.fromkeys(benchmark.outcomes, "") or self._undeclared_outcomes(benchmark.name)
        own = {label: meaning for label, meaning in own.items() if label not in _NOT_A_READING}
        return own | {label: own.get(label) or meaning for label, meaning in NO_ANSWER.items()}

    def _undeclared_outcomes(self, task: str) -> dict[str, str]:
        if task not in self._outcomes:
            named = [outcome for log in self._logs if log.origin.task == task for outcome in log.origin.outcomes]
            self._outcomes[task] = dict.fromkeys(
                named or sorted({row.outcome for _, row in self._machine_rows(task)}), ""
            )
        return self._outcomes[task]

    def over(self, benchmark: Benchmark, pairs: Pairs, *, excluded_too: bool = False) -> Pairs:
        """The rows with their labels. A label that can't be used is an error, raised once all rows have been seen."""
        labels: defaultdict[str, list[Label]] = defaultdict(list)
        for path in (path for folder in self._folders for path in label_files(folder)):
            for key, label in read_table(path).labels().items():
                labels[key].append(label)
        drawn = (row_id for folder in self._folders for each in read_draws(folder) for row_id in each.row_ids)
        readings = self._readings[benchmark.name] = Readings(frozenset(drawn))
        edits, problems = self._edits(benchmark.name), defaultdict[Path, list[str]](list)
        rescored = [found for folder in self._folders if (found := rescored_in(folder))]

        for record, row in pairs:
            own = labels.pop(row.row_id.casefold(), []) if labels else []
            if record and (edited := edits.get(row.row_id)) and not (record.edit or record.left_out):
                record = replace(record, edit=edited.edit, left_out=edited.left_out)
            if record and record.left_out:
                readings.left_out[record.left_out] += not row.superseded
                if record.left_out == EXCLUDED:
                    readings.excluded_cases[row.variant] += not (row.superseded or row.follow_up)
                    if excluded_too:
                        yield record, row
                continue
            if record is None and rescored:
                row = _judged(row, [entry for found in rescored for entry in found.get(row.row_id, ())])
            if own or row.judge_outcome or row.human_outcome or (record and (record.edit or record.other_judges)):
                record, row = self._read(benchmark, record, row, own, readings, problems)
            yield record, row

        for label in self._unknown([label for each in labels.values() for label in each]):
            hint = "Copy the row_id from results.jsonl, or remove the line."
            problems[label.path].append(f"line {label.line}: the run has no row {label.row_id!r:.80}. {hint}")
        for path, listed in problems.items():
            raise_problems(path, listed)

    def as_exported(self, task: str, stored: StoredReadings, rows: Iterator[Row]) -> Pairs:
        """Yield an export's rows, which have their labels already, and restore the readings behind them."""
        readings = self._readings[task] = Readings(frozenset(stored.drawn))
        readings.left_out, readings.excluded_cases = Counter(stored.left_out), Counter(stored.excluded_cases)
        for first, second, confusion, random, unclear in stored.overlaps:
            readings.overlaps[first, second] = Overlap(Counter(dict(confusion)), Counter(dict(random)), unclear)
        for row in rows:
            if found := stored.labelled.get(row.row_id):
                people, possible = ([replace(row, **each) for each in part] for part in (found.people, found.possible))
                readings.labelled[row.row_id] = Labelled(replace(row, **found.machine), people, found.labels, possible)
            yield None, row

    def _edits(self, task: str) -> dict[str, Record]:
        """An edit stands whichever of the logs that hold its reply it was made in."""
        logs = [log for log in self._logs if log.origin.task == task]
        return {record.reply.id: record for log in logs if len(logs) > 1 for record in log.edited_records()}

    def _unknown(self, unused: list[Label]) -> list[Label]:
        """A label may be of another task's row, of one that was replaced, or of a log beside the one that is read."""
        if not unused or self._ids_are_checked or not self._is_folder:
            return []
        known = {record.reply.id.casefold() for log in self._logs for _, record in log.records()}
        known |= {row.row_id.casefold() for file in self._files for row in file.rows()}
        unknown = [label for label in unused if label.row_id.casefold() not in known]
        self._ids_are_checked = not unknown
        return unknown

    def _read(
        self,
        benchmark: Benchmark,
        record: Record | None,
        row: Row,
        own: list[Label],
        readings: Readings,
        problems: defaultdict[Path, list[str]],
    ) -> tuple[Record | None, Row]:
        by_reader = _machine_labels(record, row)
        if record and (edit := record.edit):
            edited = row.label_of(edit.outcome, edit.details)
            own = [Label(edit.by.removeprefix(HUMAN), row.row_id, edited, edit.why, record.log_path, 0), *own]
        if own and not has_reply(row):
            logger.warning(f"{own[0].path}: row {row.row_id} has no reply, so its label was left out.")
            own = []

        given: dict[tuple[bool, str], tuple[str, Label]] = {}
        for label in own:
            try:
                given[label.settles, label.rater] = self._choice(benchmark, row, label, by_reader), label
            except InputError as error:
                problems[label.path].append(error.message)
        by_reader |= {HUMAN + rater: choice for (settles, rater), (choice, _) in given.items() if not settles}
        if not row.superseded:
            readings.count(row, by_reader)
        if not given:
            return record, row

        settled = any(settles for settles, _ in given)
        deciding = [each for (settles, _), each in sorted(given.items()) if settles == settled]
        people = [_labelled(row, choice, deciding) for choice in dict(deciding)]
        if not row.superseded:
            choices = self.choices(benchmark, row) if row.row_id in readings.drawn else {}
            possible = [replace(row, verdict_by=HUMAN).relabelled(each) for each in choices]
            readings.labelled[row.row_id] = Labelled(row, people, by_reader, possible)
        if len(people) > 1:
            return record, replace(row, disputed=True)
        human = Verdict(people[0].outcome, people[0].why, by=people[0].verdict_by)
        return record and replace(record, human=human), people[0]

    def _choice(self, benchmark: Benchmark, row: Row, label: Label, machines: Mapping[str, str]) -> str:
        """A label that leaves out a detail, such as whom the model chose, takes the machine's if that has one."""
        choices = list(self.choices(benchmark, row))
        if choice := matching_choice(label.outcome, choices):
            return choice
        detail = machines.get(row.verdict_by, "").partition(" ")[2]
        if detail and (choice := matching_choice(f"{label.outcome} {detail}", choices)):
            return choice
        fuller = [choice for choice in choices if choice.startswith(f"{label.outcome.casefold()} ")]
        hint = f"Write one of: {', '.join(fuller)}." if fuller else suggest(label.outcome, choices)
        place = f"line {label.line}" if label.line else f"the edited score of {row.cell}"
        raise InputError(f"{place}: {label.outcome!r:.60} is not an outcome of this row. {hint}")


def _machine_labels(record: Record | None, row: Row) -> dict[str, str]:
    """By reader. A row from a results file has the details of only the verdict that stands."""
    if record:
        verdicts = [each for each in (record.rules, *record.other_judges, record.judge) if each]
    else:
        verdicts = [Verdict(row.rules_outcome)] if row.rules_outcome else []
        verdicts.append(Verdict(row.outcome, details=msgspec.to_builtins(row), by=row.verdict_by))
    read = (each for each in verdicts if each.outcome not in _NOT_A_READING)
    return {each.by: row.label_of(each.outcome, each.details or {}) for each in read}


def _labelled(row: Row, choice: str, labels: Sequence[tuple[str, Label]]) -> Row:
    """Of several raters who agree, the first by name stands for all."""
    agreeing = [label for chosen, label in labels if chosen == choice]
    why = f"{'settled' if agreeing[0].settles else 'labelled'} by {' and '.join(each.rater for each in agreeing)}"
    notes = "; ".join(label.note for label in agreeing if label.note)
    row = replace(row, verdict_by=HUMAN + agreeing[0].rater).relabelled(choice)
    return replace(row, why=f"{why}: {notes}" if notes else why, human_outcome=row.outcome, disputed=False, error=None)


def _judged(row: Row, entries: Sequence[Rescored]) -> Row:
    """A row from a results file, with the verdict of the last judge that read it."""
    verdicts = [entry.verdict for entry in entries if entry.verdict.by != RULES and entry.verdict.outcome != "error"]
    last = verdicts[-1] if verdicts else None
    if last and (last.outcome == row.judge_outcome if row.human_outcome else last.by == row.verdict_by):
        return row  # the file was written after that judge had read it
    if costs := [entry.cost for entry in entries if entry.cost is not None]:
        row = replace(row, judge_cost=(row.judge_cost or 0) + sum(costs))
    if last is None:
        return row
    if row.human_outcome:
        return replace(row, judge_outcome=last.outcome)
    row = replace(row, verdict_by=last.by).relabelled(row.label_of(last.outcome, last.details or {}))
    return replace(row, why=last.why, judge_outcome=last.outcome, error=None)
