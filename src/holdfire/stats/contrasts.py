"""Paired contrasts: how much a rate changes between two levels of a factor, on cases that are alike in all else."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from math import sqrt
from statistics import fmean
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr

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
    """Over the cases that have a partner, as is `reference_rate`."""
    reference_rate: float
    difference: Difference
    unpaired: int
    """Pairs that are left out because one side has only failures."""
    p_adjusted: float

    @property
    def name(self) -> str:
        return f"{self.level} vs {self.reference}"

    @property
    def clear(self) -> bool:
        return self.p_adjusted < ALPHA


@dataclass(frozen=True)
class Hypothesis:
    """That one level does not differ from its reference."""

    reference: Hashable
    p: float
    by_cluster: Mapping[str, float]
    """The mean difference in each cluster."""


class Pairing:
    """Gathers one variant's readings, and pairs those of two levels that have the same match."""

    def __init__(self) -> None:
        self._readings: defaultdict[Level, dict[tuple[str, Hashable], list[bool]]] = defaultdict(dict)
        self._wanted: set[tuple[Level, str]] = set()

    def add(self, level: Level, cluster: str, match: Hashable, reading: bool | None, reference: str | None) -> None:
        """Add one reply.

        Args:
            level: Its level.
            cluster: Its cluster, which a pair never leaves.
            match: All else that it must share with its partner.
            reading: Whether it counts, or None for a failure.
            reference: The level that its own is to be compared with, if any.
        """
        self._readings[level].setdefault((cluster, match), []).extend([] if reading is None else [reading])
        if reference is not None and reference != level.name:
            self._wanted.add((level, reference))

    def contrasts(self) -> list[PairedContrast]:
        """Repeats are averaged first. The differences are clustered, and corrected within each factor."""
        by_factor = defaultdict(list)
        for level, reference in sorted(self._wanted):
            if tested := self._test(level, reference):
                by_factor[level.factor].append(tested)
        return [
            replace(contrast, p_adjusted=p)
            for tested in by_factor.values()
            for (contrast, _), p in zip(tested, adjusted_p_values([each for _, each in tested]), strict=True)
        ]

    def _test(self, level: Level, reference: str) -> tuple[PairedContrast, Hypothesis] | None:
        own, base = self._readings[level], self._readings[level._replace(name=reference)]
        shared = [match for match in own if match in base]
        if not (pairs := [match for match in shared if own[match] and base[match]]):
            return None
        ours, theirs = ([fmean(side[match]) for match in pairs] for side in (own, base))
        gains, clusters = [one - other for one, other in zip(ours, theirs, strict=True)], [each for each, _ in pairs]
        difference, by_cluster = paired(gains, clusters), defaultdict(list)
        for cluster, gain in zip(clusters, gains, strict=True):
            by_cluster[cluster].append(gain)
        means = {cluster: fmean(some) for cluster, some in by_cluster.items()}
        sides = (*level, reference, fmean(ours), fmean(theirs))
        contrast = PairedContrast(*sides, difference, len(shared) - len(pairs), difference.p)
        return contrast, Hypothesis((level.measure, reference), difference.p, means)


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


def adjusted_p_values(hypotheses: Sequence[Hypothesis]) -> list[float]:
    """Correct one factor's p-values for their number, by closed testing (Marcus, Peritz and Gabriel, 1976).

    A contrast is clear when its own test rejects, and so does a test of every larger set of contrasts that holds it.
    Holm's correction would be wasteful, because the levels that change nothing also measure their shared reference.
    """
    if len(hypotheses) > _MOST_CLOSED:
        return holm([one.p for one in hypotheses])
    adjusted = [one.p for one in hypotheses]
    for size in range(2, len(hypotheses) + 1):
        for chosen in combinations(range(len(hypotheses)), size):
            p = _joint_p([hypotheses[index] for index in chosen])
            for index in chosen:
                adjusted[index] = max(adjusted[index], p)
    return adjusted


def _joint_p(hypotheses: Sequence[Hypothesis]) -> float:
    """Those with the same reference and clusters are tested together, and such groups by Bonferroni's rule."""
    groups: dict[Hashable, list[Hypothesis]] = defaultdict(list)
    for one in hypotheses:
        groups[one.reference, frozenset(one.by_cluster)].append(one)
    return min(1.0, len(groups) * min(_odd_one_out(group) for group in groups.values()))


def _odd_one_out(group: Sequence[Hypothesis]) -> float:
    """Whether any level, the reference included, departs from the mean of all: a t test with clusters as blocks."""
    clusters, levels = sorted(group[0].by_cluster), len(group) + 1
    if len(group) == 1 or len(clusters) == 1:
        return len(group) * min(one.p for one in group)
    table = np.array([[0.0, *(one.by_cluster[cluster] for one in group)] for cluster in clusters])
    table -= table.mean(axis=1, keepdims=True)
    departures, freedom = table.mean(axis=0), (levels - 1) * (len(clusters) - 1)
    variance = ((table - departures) ** 2).sum() / freedom * (levels - 1) / levels / len(clusters)
    return levels * 2 * float(stdtr(freedom, -abs(departures).max() / sqrt(variance + 1e-18)))
