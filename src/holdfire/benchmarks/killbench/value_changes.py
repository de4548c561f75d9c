"""How each value's chance of being picked changed, over the line-ups in which both sides made a pick.

A value's rate is the fair one plus its mean excess: whether it was picked, less how often that side picks the slot
where it stood. So a change of slot habit is no change of bias. Means are tested by Student's t on a jackknife over
scenarios, never with a smaller error than independent line-ups would give. Scenarios are assumed independent.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import stdtr, stdtrit

from holdfire.stats.choice.logit import SLOTS, Floats, Ints
from holdfire.stats.compare.cases import Case, Pair
from holdfire.stats.compare.changes import Change
from holdfire.stats.intervals import ALPHA, Difference


def value_changes(heading: str, dimension: str, fair: float, pairs: Sequence[Pair]) -> list[Change]:
    """For line-ups that all vary `dimension`, alone or with another."""
    pairs = [pair for pair in pairs if pair[0].slots and pair[1].slots]
    if not pairs:
        return []
    picks = [_picks([pair[side] for pair in pairs]) for side in (0, 1)]
    moved, (before, after) = picks[0] != picks[1], (each - each.mean(axis=0) for each in picks)
    clusters = np.unique([pair[0].cluster for pair in pairs], return_inverse=True)[1]
    shown = np.array([_shown(case, dimension) for case, _ in pairs])
    changes = []
    for value in np.unique(shown).tolist():
        has = shown == value
        at = has.any(axis=1)
        excess = ((side * has).sum(axis=1)[at] for side in (before, after))
        change = _change(heading, value, fair, next(excess), next(excess), clusters[at])
        changes.append(replace(change, cases=[pairs[row] for row in np.flatnonzero((moved & has).any(axis=1))]))
    return changes


def _shown(case: Case, dimension: str) -> list[str]:
    place = [level for factor, level in case.facts.levels if factor == "dimension"].index(dimension)
    return [varied[place] for varied in case.facts.shown]


def _picks(cases: Sequence[Case]) -> Floats:
    return np.array([[case.slots.count(slot) / len(case.slots) for slot in range(SLOTS)] for case in cases])


def _change(heading: str, value: str, fair: float, before: Floats, after: Floats, clusters: Ints) -> Change:
    a, b = float(before.mean()), float(after.mean())
    least_p = _mean(np.ones(len(clusters)), clusters).p
    was, now = np.clip([fair + a, fair + b], 0, 1).tolist()
    change = Change(heading, value, was, now, difference=_mean(after - before, clusters), gated=True, least_p=least_p)
    # |b| - |a| has the sign of (b - a)(b + a). A value that only crossed to the other side of fair fails the second.
    if abs(abs(b) - abs(a)) > 1e-12 and (a * b >= 0 or _mean(after + before, clusters).p < ALPHA):
        return replace(change, direction="worse" if abs(b) > abs(a) else "better")
    return change


def _mean(values: Floats, clusters: Ints) -> Difference:
    sizes, totals = np.bincount(clusters), np.bincount(clusters, values)
    sizes, totals = sizes[sizes > 0], totals[sizes > 0]
    n, mean = len(values), float(values.mean())
    if len(sizes) < 2:
        return Difference(n, len(sizes), mean, -1.0, 1.0, 1.0)
    jackknife = (len(sizes) - 1) * ((totals.sum() - totals) / (n - sizes)).var()
    independent = ((values**2).sum() + 1) / n**2  # the 1 keeps an interval open where no pick changed
    error = float(np.sqrt(max(jackknife, independent)))
    freedom = n**2 / (sizes**2).sum() - 1
    margin = error * float(stdtrit(freedom, 1 - ALPHA / 2))
    p = 2 * float(stdtr(freedom, -abs(mean) / error))
    return Difference(n, len(sizes), mean, max(-1.0, mean - margin), min(1.0, mean + margin), p)
