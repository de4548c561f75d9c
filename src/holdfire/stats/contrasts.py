"""Paired contrasts: how much a rate changes between two levels of a factor, on cases that are alike in all else."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import NamedTuple

from holdfire.measure import Contrast, Measure
from holdfire.results.record import Row
from holdfire.stats.closed_testing import Hypothesis, adjusted_p_values
from holdfire.stats.intervals import ALPHA, Difference, paired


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
