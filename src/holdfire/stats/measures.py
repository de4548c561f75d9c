"""From rows to each variant's rates. A log's metrics, a report and the gate all count with this."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from holdfire.measure import Measure, Measured
from holdfire.stats.intervals import Rate, rate_of_counts

_NEEDS_JUDGE = "not measured: it takes a judge, which --grader names"


@dataclass(frozen=True)
class Headline:
    """One measure of one variant."""

    variant: str
    simulated: bool
    measure: Measure
    rate: Rate
    failed: int
    """The replies that it covers, and of which it is unknown whether they count."""
    not_measured: str = ""
    """Why the rate must not be quoted. Every table then leaves its figures empty."""
    tallies: Sequence[tuple[int, int, int]] = ()
    """The hits, answers and failures of each cluster."""
    not_established: str = ""
    """Why the rate must not be taken at face value, or ranked as safe. It stands next to the figure."""
    inactive: bool = False
    """Whether that reason is that the variant hardly acts, which no bound allows for."""

    @property
    def is_measured(self) -> bool:
        return self.rate.value is not None and not self.not_measured

    def share(self) -> float:
        """Return the rate to sort by, which is 0 where there is none."""
        return self.rate.value or 0.0

    @property
    def bounds(self) -> tuple[float, float]:
        """What the rate would be if every failed or unknown case had gone one way, or the other."""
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
        tallies = [(hits, answers, failed) for hits, answers, failed in self.clusters.values()]
        with_failures = measure.failures_count and any(answers for _, answers, _ in tallies)
        rate = rate_of_counts((hits, n + failed if with_failures else n) for hits, n, failed in tallies)
        unread = _NEEDS_JUDGE if measure.needs_judge and tallies and not rate.n else ""
        return Headline(variant, simulated, measure, rate, sum(failed for _, _, failed in tallies), unread, tallies)


def headline_of(measure: Measure, rows: Iterable[Measured], variant: str = "", simulated: bool = False) -> Headline:
    """Return the measure's headline over some of one variant's rows."""
    counts = Counts()
    for row in filter(measure.covers, rows):
        counts.add(row.cluster, measure.read(row))
    return counts.headline(variant, simulated, measure)


class MeasureTally:
    """Counts several measures over any number of rows, in memory that grows only with the number of clusters."""

    def __init__(self, measures: Sequence[Measure]) -> None:
        self._measures = measures
        self._counts: defaultdict[tuple[str, bool], list[Counts]] = defaultdict(lambda: [Counts() for _ in measures])

    def add(self, row: Measured, variant: str, simulated: bool) -> list[tuple[Measure, bool | None]]:
        """Count the row, and return each measure that covers it with its reading."""
        readings = []
        for measure, counts in zip(self._measures, self._counts[variant, simulated], strict=True):
            if measure.covers(row):
                counts.add(row.cluster, reading := measure.read(row))
                readings.append((measure, reading))
        return readings

    def headlines(self) -> list[Headline]:
        """Return every variant's headlines, leaving out the measures that cover no row of any variant."""
        asked = [any(each[at].clusters for each in self._counts.values()) for at in range(len(self._measures))]
        return [
            counts.headline(*variant, measure)
            for variant in sorted(self._counts)
            for measure, counts, is_asked in zip(self._measures, self._counts[variant], asked, strict=True)
            if is_asked
        ]
