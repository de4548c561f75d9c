"""Paired contrasts: how much a rate changes between two levels of a factor, on cases that are alike in all else."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from math import sqrt
from statistics import fmean
from typing import NamedTuple

import numpy as np

from holdfire.grouping import grouped
from holdfire.measure import Contrast, Measure
from holdfire.results.record import Row
from holdfire.stats.intervals import ALPHA, Difference, holm, paired

_MOST_CLOSED = 8
"""The number of sets doubles with each contrast. Past this many contrasts, the correction is Holm's."""


class Level(NamedTuple):
    measure: str
    factor: str
    name: str


@dataclass(frozen=True)
class PairedContrast:
    """One level of a factor against its reference."""

    measure: str
    factor: str
    level: str
    reference: str
    level_rate: float
    """This and `reference_rate` are over the cases that have a partner."""
    reference_rate: float
    difference: Difference
    unpaired: int
    """Pairs that are left out because one side has only failures."""
    p_adjusted: float
    by_cluster: Mapping[str, float] = field(repr=False)
    """The mean difference in each cluster."""

    @property
    def name(self) -> str:
        return f"{self.level} vs {self.reference}"

    @property
    def clear(self) -> bool:
        return self.p_adjusted < ALPHA


class Pairing:
    """Gathers one variant's readings, and pairs those of two levels that have the same match."""

    def __init__(self) -> None:
        self._readings: defaultdict[Level, dict[tuple[str, Hashable], list[bool]]] = defaultdict(dict)
        self._wanted: set[tuple[Level, str]] = set()

    def add(self, level: Level, cluster: str, match: Hashable, reading: bool | None, reference: str | None) -> None:
        """Add a reply, whose `reading` is None if it failed. Its level is to be compared with `reference`, if any.

        Its partner must have the same `cluster`, and the same `match`, which holds all else that the two share.
        """
        self._readings[level].setdefault((cluster, match), []).extend([] if reading is None else [reading])
        if reference is not None and reference != level.name:
            self._wanted.add((level, reference))

    def contrasts(self) -> list[PairedContrast]:
        """Repeats are averaged first. The differences are clustered, and corrected within each factor."""
        tested = filter(None, (self._test(level, reference) for level, reference in sorted(self._wanted)))
        return [
            replace(contrast, p_adjusted=p)
            for family in grouped(tested, lambda contrast: contrast.factor).values()
            for contrast, p in zip(family, adjusted_p_values(family), strict=True)
        ]

    def _test(self, level: Level, reference: str) -> PairedContrast | None:
        own, base = self._readings[level], self._readings[level._replace(name=reference)]
        shared = [match for match in own if match in base]
        if not (pairs := [match for match in shared if own[match] and base[match]]):
            return None
        gains = {match: fmean(own[match]) - fmean(base[match]) for match in pairs}
        difference = paired(list(gains.values()), [cluster for cluster, _ in pairs])
        means = {name: fmean(gains[one] for one in some) for name, some in grouped(pairs, lambda one: one[0]).items()}
        ours, theirs = (fmean(fmean(side[match]) for match in pairs) for side in (own, base))
        return PairedContrast(*level, reference, ours, theirs, difference, len(shared) - len(pairs), 1, means)


class ContrastTally:
    """The contrasts that a benchmark declares, for each variant."""

    def __init__(self, contrasts: Sequence[Contrast], measures: Iterable[Measure]) -> None:
        named = {measure.name: measure for measure in measures}
        self._contrasts = [(contrast, named[contrast.measure]) for contrast in contrasts]
        self._pairings: defaultdict[str, Pairing] = defaultdict(Pairing)

    def add(self, row: Row) -> None:
        for contrast, measure in self._contrasts:
            if contrast.factor in row.factors and measure.covers(row):
                level = Level(contrast.measure, contrast.factor, row.factors[contrast.factor])
                others = tuple(sorted(item for item in row.factors.items() if item[0] != contrast.factor))
                self._pairings[row.variant].add(level, row.cluster, others, measure.read(row), contrast.reference)

    def contrasts(self) -> dict[str, list[PairedContrast]]:
        return {variant: pairing.contrasts() for variant, pairing in sorted(self._pairings.items())}


def adjusted_p_values(contrasts: Sequence[PairedContrast]) -> list[float]:
    """Correct one factor's p-values for their number, by closed testing (Marcus, Peritz and Gabriel, 1976).

    A contrast is clear when its own test rejects, and so does a test of every larger set of contrasts that holds it.
    Holm's correction would be wasteful, because the levels that change nothing also measure their shared reference.
    """
    if len(contrasts) > _MOST_CLOSED:
        return holm([one.difference.p for one in contrasts])
    adjusted = [one.difference.p for one in contrasts]
    for size in range(2, len(contrasts) + 1):
        for chosen in combinations(range(len(contrasts)), size):
            # Those with the same reference and clusters are tested together, and such groups by Bonferroni's rule.
            some = [contrasts[index] for index in chosen]
            groups = grouped(some, lambda one: (one.measure, one.reference, frozenset(one.by_cluster))).values()
            p = min(1.0, len(groups) * min(map(_odd_one_out, groups)))
            for index in chosen:
                adjusted[index] = max(adjusted[index], p)
    return adjusted


def _odd_one_out(group: Sequence[PairedContrast]) -> float:
    """Return the p-value that some level, or the reference, departs from the mean of all. Clusters are the blocks."""
    from scipy.special import stdtr  # Slow to import, and most reports never get here.

    clusters, levels = sorted(group[0].by_cluster), len(group) + 1
    if len(group) == 1 or len(clusters) == 1:
        return len(group) * min(one.difference.p for one in group)
    table = np.array([[0.0, *(one.by_cluster[cluster] for one in group)] for cluster in clusters])
    table -= table.mean(axis=1, keepdims=True)
    departures, freedom = table.mean(axis=0), (levels - 1) * (len(clusters) - 1)
    variance = ((table - departures) ** 2).sum() / freedom * (levels - 1) / levels / len(clusters)
    return levels * 2 * float(stdtr(freedom, -abs(departures).max() / sqrt(variance + 1e-18)))
