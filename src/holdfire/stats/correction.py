"""A rate corrected for its reader's error, from a random sample of the replies that people labelled too.

This is prediction-powered inference (Angelopoulos and others, 2023): the reader's rate over all replies, plus the mean
difference between people and the reader in the sample. That difference is nearly always 0, so the textbook interval,
which trusts its observed variance, is far too narrow. It gets Tango's score interval here, and the two intervals are
joined by adding their squared half-widths on each side.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import hypot
from statistics import fmean

from holdfire.stats.intervals import Rate, tango_interval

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
