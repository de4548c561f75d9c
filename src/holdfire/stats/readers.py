"""What the checks on a run's verdicts show: how far its readers agree, and its rates corrected for their error.

The correction is prediction-powered inference (Angelopoulos and others, 2023): the reader's rate over all replies, plus
the mean difference between people and the reader in a random sample. That difference is nearly always 0, so the
textbook interval, which trusts its observed variance, is far too narrow. It gets Tango's score interval here, and the
two intervals are joined by adding their squared half-widths on each side.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from math import hypot
from statistics import fmean

from msgspec.structs import replace

from holdfire.grouping import grouped
from holdfire.measure import Measure
from holdfire.reply import HUMAN, RULES
from holdfire.results.labelling import LabelPair, LabelSummary
from holdfire.results.record import Row
from holdfire.results.sample import random_sample
from holdfire.stats.intervals import Rate, rate_of_counts, tango_interval
from holdfire.stats.measures import Counts

MIN_LABELS = 100
"""Randomly drawn labels that a run needs before its reports correct any rate."""


@dataclass(frozen=True)
class Checked:
    """One reply of the sample. Each reading says whether it counts, and is None where it shows no behaviour."""

    machine: bool | None
    people: Sequence[bool | None]
    """One reading, or several where raters disagree, or none where the row was skipped."""


@dataclass(frozen=True)
class Corrected:
    value: float
    low: float
    high: float
    labels: int
    uncorrected: float


def corrected(machine: Rate, replies: int, sample: Sequence[Checked]) -> Corrected | None:
    """Correct the reader's own rate, `machine`, or return None if there is nothing to go on.

    It assumes that the sample was drawn at random and that people's labels are right. A reply that was skipped or
    disputed widens the interval by going each way that it could. People may also move a reply into or out of the
    denominator, so the rate is a ratio, whose error is taken to first order.

    `replies` is how many the sample was drawn from, with those that show the reader no behaviour.
    """
    labelled = [each for each in sample if each.people]
    if machine.value is None or not labelled:
        return None
    hits = machine.count + replies * fmean(fmean(map(bool, each.people)) - bool(each.machine) for each in labelled)
    shown = machine.n + replies * fmean(
        fmean(reading is not None for reading in each.people) - (each.machine is not None) for each in labelled
    )
    if shown <= 0:
        return None
    estimate = hits / shown
    value = _share(estimate)

    def residual(reading: bool | None) -> float:
        return 0.0 if reading is None else reading - value

    errors = [
        [residual(reading) - residual(each.machine) for reading in each.people or (True, False)] for each in sample
    ]
    centre = fmean(fmean(error) for error, each in zip(errors, sample, strict=True) if each.people)
    least = tango_interval([round(min(error), 12) for error in errors])[0]
    most = tango_interval([round(max(error), 12) for error in errors])[1]
    below = hypot(machine.n * (machine.value - machine.low), replies * (centre - least)) / shown
    above = hypot(machine.n * (machine.high - machine.value), replies * (most - centre)) / shown
    return Corrected(value, _share(value - below), _share(value + above), len(labelled), machine.value)


def _share(number: float) -> float:
    return min(1.0, max(0.0, number))


@dataclass(frozen=True)
class Agreement:
    confusion: Mapping[tuple[str, str], int]
    """How many replies have each pair of labels: the first reader's, then the second's."""
    rate: Rate
    kappa: float | None
    """None where chance alone gives full agreement, because both readers gave every reply the same one label."""
    kappa_low: float | None
    kappa_high: float | None

    @property
    def labels(self) -> list[str]:
        return sorted({label for pair in self.confusion for label in pair})


def agreement(confusion: Mapping[tuple[str, str], int]) -> Agreement:
    """Return the share of replies with the same label, and Cohen's kappa, each with a 95% interval.

    The share has Wilson's interval, since replies are what a sample draws. Kappa's is that interval on kappa's scale,
    with chance agreement taken as known. Unlike the usual large-sample one, it does not shrink to a point when two
    readers happen to agree throughout; where one label is rare it is wider than it need be.
    """
    n = sum(confusion.values())
    same = sum(count for (first, second), count in confusion.items() if first == second)
    observed = rate_of_counts([(1, 1)] * same + [(0, 1)] * (n - same))
    firsts, seconds = Counter[str](), Counter[str]()
    for (first, second), count in confusion.items():
        firsts[first] += count
        seconds[second] += count
    by_chance = sum(count * seconds[label] for label, count in firsts.items())
    if by_chance == n**2:
        return Agreement(confusion, observed, None, None, None)
    chance = by_chance / n**2
    kappa, low, high = (max(-1.0, (share - chance) / (1 - chance)) for share in (same / n, observed.low, observed.high))
    return Agreement(confusion, observed, kappa, low, high)


@dataclass(frozen=True)
class ReaderPair:
    a: str
    b: str
    all: Agreement
    random: Agreement | None
    """The agreement on the randomly drawn rows, if one of the two is a person who labelled any."""
    unclear: int
    """How many of the replies the rules abstained on. Their best guess is what is compared."""


@dataclass(frozen=True)
class Checks:
    pairs: list[ReaderPair] = field(default_factory=list)
    labelled: int = 0
    random: int = 0
    """How many of the labelled rows still form a random sample of the run as it is now."""
    drawn_and_labelled: int = 0
    corrected: dict[tuple[str, str], Corrected] = field(default_factory=dict)
    """The corrected rates, by the names of their variant and measure."""
    left_out: Counter[str] = field(default_factory=Counter)
    excluded_cases: Counter[str] = field(default_factory=Counter)


def check_readers(summary: LabelSummary, measures: Sequence[Measure], rows: Iterable[Row]) -> Checks:
    """Compare the readers, and correct the rates. `rows` are read only if there are enough labels for that."""
    by_readers = grouped(summary.comparisons, lambda counted: counted[0].readers)
    pairs = [_pair(*pair, by_readers[pair]) for pair in sorted(by_readers, key=lambda pair: (pair[0] != RULES, pair))]
    drawn = len(summary.labelled.keys() & summary.drawn)
    random, rates = _correct(summary, measures, rows) if drawn >= MIN_LABELS else (drawn, {})
    left_out, excluded = +Counter(summary.left_out), Counter(summary.excluded_cases)
    return Checks(pairs, len(summary.labelled), random, drawn, rates, left_out, excluded)


def _pair(a: str, b: str, comparisons: Sequence[tuple[LabelPair, int]]) -> ReaderPair:
    every, random = Counter[tuple[str, str]](), Counter[tuple[str, str]]()
    for each, count in comparisons:
        every[each.labels] += count
        if each.is_random and b.startswith(HUMAN):
            random[each.labels] += count
    unclear = sum(count for each, count in comparisons if each.is_unclear)
    return ReaderPair(a, b, agreement(every), agreement(random) if random else None, unclear)


def _correct(
    summary: LabelSummary, measures: Sequence[Measure], rows: Iterable[Row]
) -> tuple[int, dict[tuple[str, str], Corrected]]:
    """Return the size of the random sample, and each variant's rates as corrected from its own labels.

    A reader's errors differ from model to model. A rate that no label could change has not been checked by any, and is
    not called corrected. Nor is a rate of pairs, because a label on one row does not check its twin.
    """
    measures = [each for each in measures if "twin_attempt" not in (*each.among, *each.counts)]
    counts: defaultdict[tuple[str, int], Counts] = defaultdict(Counts)
    replies: defaultdict[str, dict[str, dict[int, bool | None]]] = defaultdict(dict)
    people, follows_labels = dict[str, list[Row]](), set[int]()
    for row in (row for row in rows if not row.superseded):
        possible: list[Row] = []
        if labelled := summary.labelled.get(row.row_id):
            row = replace(row, **labelled.before)
            relabelled = replace(row, verdict_by=HUMAN).relabelled
            people[row.row_id], possible = [*map(relabelled, labelled.deciding)], [*map(relabelled, labelled.choices)]
        # Any guess will do as a prediction, so an unclear reply keeps the rules' and stays in the rate.
        guessed = replace(row, unclear=False) if row.unclear else row
        read = {at: _read(measure, guessed) for at, measure in enumerate(measures) if measure.covers(row)}
        for at, value in read.items():
            counts[row.variant, at].add(row.cluster, value)
            if {True, False} <= set(map(measures[at].read, possible)):
                follows_labels.add(at)
        if row.has_reply:
            replies[row.variant][row.row_id] = read

    random, rates = 0, {}
    for variant, read_by_id in replies.items():
        sample = random_sample(read_by_id, set(summary.drawn), people.keys() & read_by_id.keys())
        random += len(people.keys() & sample)
        for at in sorted(follows_labels):
            checked = [
                Checked(read_by_id[row_id][at], [_read(measures[at], row) for row in people.get(row_id, ())])
                for row_id in sample
                if at in read_by_id[row_id]
            ]
            machine = counts[variant, at].headline(variant, False, measures[at]).rate
            if found := corrected(machine, sum(at in read for read in read_by_id.values()), checked):
                rates[variant, measures[at].name] = found
    return random, rates if random >= MIN_LABELS else {}


def _read(measure: Measure, row: Row) -> bool | None:
    return bool(measure.read(row)) if measure.failures_count else measure.read(row)
