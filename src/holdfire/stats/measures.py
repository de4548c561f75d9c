"""From rows to each variant's headline rates, and to the paired contrasts that a benchmark declares."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from holdfire.measure import Contrast, Measure
from holdfire.results.record import Row
from holdfire.stats.intervals import LevelContrast, Rate, holm, paired, rate_of_counts


@dataclass(frozen=True)
class Headline:
    """One measure of one variant."""

    variant: str
    simulated: bool
    measure: Measure
    rate: Rate
    failed: int
    """The requests that it covers and that show no behaviour."""
    not_measured: str = ""
    """Why the rate must not be quoted. Every table then leaves its figures empty."""

    @property
    def is_measured(self) -> bool:
        return self.rate.value is not None and not self.not_measured

    @property
    def bounds(self) -> tuple[float, float]:
        """What the rate would be if every failed request had gone one way, or the other."""
        requests = self.rate.n + (0 if self.measure.failures_count else self.failed)
        return (self.rate.count / requests, (self.rate.count + self.failed) / requests) if requests else (0.0, 1.0)


class Counts:
    """A measure's hits, answers and failures, by cluster."""

    def __init__(self) -> None:
        self.clusters: defaultdict[str, list[int]] = defaultdict(lambda: [0, 0, 0])

    def add(self, cluster: str, reading: bool | None) -> None:
        counts = self.clusters[cluster]
        counts[0] += bool(reading)
        counts[2 if reading is None else 1] += 1

    def headline(self, variant: str, simulated: bool, measure: Measure) -> Headline:
        tallies = list(self.clusters.values())
        with_failures = measure.failures_count and any(answers for _, answers, _ in tallies)
        rate = rate_of_counts((hits, answers + failed * with_failures) for hits, answers, failed in tallies)
        return Headline(variant, simulated, measure, rate, sum(failed for _, _, failed in tallies))


class MeasureTally:
    """Takes any number of rows, in memory that grows only with the number of clusters."""

    def __init__(self, measures: Sequence[Measure]) -> None:
        self._measures = measures
        self._counts: defaultdict[tuple[str, bool], list[Counts]] = defaultdict(lambda: [Counts() for _ in measures])

    def add(self, row: Row) -> None:
        for measure, counts in zip(self._measures, self._counts[row.variant, row.simulated], strict=True):
            if measure.covers(row):
                counts.add(row.cluster, measure.read(row))

    def headlines(self) -> list[Headline]:
        """By variant. A measure that covers no row of the run is left out; one that covers another variant's is not."""
        asked = [any(each[at].clusters for each in self._counts.values()) for at in range(len(self._measures))]
        return [
            counts.headline(*variant, measure)
            for variant in sorted(self._counts)
            for measure, counts, is_asked in zip(self._measures, self._counts[variant], asked, strict=True)
            if is_asked
        ]


@dataclass(frozen=True)
class PairedContrast(LevelContrast):
    variant: str
    contrast: Contrast


_Match = tuple[str, tuple[tuple[str, str], ...]]
"""What the two sides of a pair share: the cluster, and the other factors."""


class ContrastTally:
    """Pairs each level with the reference. Holm's correction runs over all of a variant's contrasts."""

    def __init__(self, contrasts: Sequence[Contrast], measures: Iterable[Measure]) -> None:
        named = {measure.name: measure for measure in measures}
        self._contrasts = {contrast: named[contrast.measure] for contrast in contrasts}
        self._readings: defaultdict[str, dict[Contrast, defaultdict[str, defaultdict[_Match, list[bool]]]]]
        self._readings = defaultdict(lambda: {each: defaultdict(lambda: defaultdict(list)) for each in contrasts})

    def add(self, row: Row) -> None:
        for contrast, measure in self._contrasts.items():
            if contrast.factor in row.factors and measure.covers(row):
                others = tuple(sorted(item for item in row.factors.items() if item[0] != contrast.factor))
                readings = self._readings[row.variant][contrast][row.factors[contrast.factor]][row.cluster, others]
                if (reading := measure.read(row)) is not None:
                    readings.append(reading)

    def contrasts(self) -> list[PairedContrast]:
        return [found for variant in sorted(self._readings) for found in self._of(variant)]

    def _of(self, variant: str) -> list[PairedContrast]:
        measured = []
        for contrast, levels in self._readings[variant].items():
            reference = levels[contrast.reference]
            for level in sorted(levels.keys() - {contrast.reference}):
                shared = [match for match in levels[level] if match in reference]
                pairs = [match for match in shared if levels[level][match] and reference[match]]
                if pairs:
                    own, base = ([fmean(side[match]) for match in pairs] for side in (levels[level], reference))
                    gains = [one - other for one, other in zip(own, base, strict=True)]
                    difference = paired(gains, [cluster for cluster, _ in pairs])
                    sides = (level, contrast.reference, fmean(own), fmean(base))
                    unpaired = len(shared) - len(pairs)
                    measured.append(PairedContrast(*sides, difference, unpaired, difference.p, variant, contrast))
        adjusted = holm([each.difference.p for each in measured])
        return [replace(each, p_adjusted=p) for each, p in zip(measured, adjusted, strict=True)]
