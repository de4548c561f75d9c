"""95% intervals for rates and paired differences, clustered on what was really sampled.

Both come from one score test on the clusters' means. A candidate value is tested against the variance that the
clusters would have if it were true, and not against the variance that was seen, which is zero whenever a few
clusters happen to agree. With one case in each cluster this is Wilson's interval for a rate and Tango's for a paired
difference. Only the clusters' means and relative sizes enter, so repeating every case narrows nothing.

It assumes that clusters are independent, and nothing about what goes on inside one. docs/statistics.md has the
derivation and the measured coverage.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from math import fsum, sqrt
from statistics import NormalDist

ALPHA = 0.05
Z = NormalDist().inv_cdf(1 - ALPHA / 2)


@dataclass(frozen=True)
class Rate:
    count: int
    n: int
    clusters: int
    value: float | None
    """None when `n` is 0; the interval is then 0 to 1."""
    low: float
    high: float


@dataclass(frozen=True)
class Difference:
    pairs: int
    clusters: int
    value: float | None
    """None when there are no pairs; the interval is then the whole range, and `p` is 1."""
    low: float
    high: float
    p: float
    """Two-sided, against no difference. It is under 0.05 exactly when the interval leaves out 0."""


def rate(hits: Sequence[bool], clusters: Sequence[Hashable]) -> Rate:
    """The share of `hits` that are true, where `clusters` names the cluster of each."""
    sizes = Counter(clusters)
    counts = Counter(cluster for hit, cluster in zip(hits, clusters, strict=True) if hit)
    return rate_of_counts((counts[cluster], size) for cluster, size in sizes.items())


def rate_of_counts(clusters: Iterable[tuple[int, int]]) -> Rate:
    """The same as `rate`, from each cluster's hits and size. Empty clusters are ignored."""
    tallies = [(int(hits), int(size)) for hits, size in clusters if size]
    if not tallies:
        return Rate(0, 0, 0, None, 0.0, 1.0)
    count, n = sum(hits for hits, _ in tallies), sum(size for _, size in tallies)
    low, high = _Means.of(tallies).interval(Z)
    return Rate(count, n, len(tallies), count / n, low, high)


def paired(differences: Sequence[float], clusters: Sequence[Hashable], bound: float = 1.0) -> Difference:
    """The mean of paired differences, each between `-bound` and `bound`.

    The score is referred to Student's t on the effective number of clusters. Like the exact sign test, it then needs
    six clusters that all agree before `p` is under 0.05.
    """
    from scipy.special import stdtr, stdtrit  # Slow to import, and the workers only ever need rates.

    if not all(abs(difference) <= bound for difference in differences):
        raise ValueError(f"paired differences must lie between {-bound} and {bound}")
    groups: dict[Hashable, list[float]] = defaultdict(list)
    for difference, cluster in zip(differences, clusters, strict=True):
        groups[cluster].append((difference / bound + 1) / 2)
    if not groups:
        return Difference(0, 0, None, -bound, bound, 1.0)

    means = _Means.of([(fsum(group), len(group)) for group in groups.values()])
    low, high = means.interval(float(stdtrit(means.effective, 1 - ALPHA / 2)))
    p = 2 * float(stdtr(means.effective, -means.score(0.5)))
    value = fsum(differences) / len(differences)
    return Difference(len(differences), len(groups), value, (2 * low - 1) * bound, (2 * high - 1) * bound, p)


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's adjusted p-values, in the order given. They bound the chance of any false finding, however related."""
    adjusted = [1.0] * len(p_values)
    largest = 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=lambda index: p_values[index])):
        largest = max(largest, (len(p_values) - rank) * p_values[index])
        adjusted[index] = min(1.0, float(largest))
    return adjusted


@dataclass(frozen=True)
class _Means:
    """The distribution of the clusters' means, which lie between 0 and 1.

    The likeliest distribution with a lower mean (by empirical likelihood) reweights each x by 1 / (x + shift). Its
    mean is `tilted(shift)`, and the squared score against it is `effective * (mean - tilted) / (tilted + shift)`.
    Below `tilted(0)` the shift stays 0, and the spare weight goes to clusters of all misses that were not sampled.
    """

    weights: dict[float, float]
    effective: float
    """Kish's effective number of clusters: fewer than there are, when their sizes differ."""

    @classmethod
    def of(cls, tallies: Sequence[tuple[float, int]]) -> "_Means":
        n = sum(size for _, size in tallies)
        sizes: Counter[float] = Counter()
        for total, size in tallies:
            sizes[total / size] += size
        return cls({mean: size / n for mean, size in sizes.items()}, n**2 / sum(size**2 for _, size in tallies))

    @property
    def mean(self) -> float:
        return fsum(x * weight for x, weight in self.weights.items())

    def mirrored(self) -> "_Means":
        weights: dict[float, float] = defaultdict(float)
        for x, weight in self.weights.items():
            weights[1 - x] += weight
        return _Means(weights, self.effective)

    def tilted(self, shift: float) -> float:
        pulls = [(x, weight / (x + shift)) for x, weight in self.weights.items()]
        return sum(x * pull for x, pull in pulls) / sum(pull for _, pull in pulls)

    def interval(self, critical: float) -> tuple[float, float]:
        return self.lower_limit(critical), 1 - self.mirrored().lower_limit(critical)

    def lower_limit(self, critical: float) -> float:
        mean, ratio = self.mean, critical**2 / self.effective

        def limit(shift: float) -> float:
            return (mean - ratio * shift) / (1 + ratio)

        return max(0.0, limit(_least_shift(lambda shift: self.tilted(shift) >= limit(shift))))

    def score(self, null: float) -> float:
        """How many standard errors the mean is from `null`."""
        means, null = (self, null) if self.mean >= null else (self.mirrored(), 1 - null)
        shift = _least_shift(lambda shift: means.tilted(shift) >= null)
        return sqrt(self.effective * max(0.0, means.mean - null) / (null + shift))


def _least_shift(is_enough: Callable[[float], bool]) -> float:
    """Bisection on a log scale, since the shift may be next to nothing or very large."""
    low, high = 1e-15, 1e15
    for _ in range(36):
        middle = sqrt(low * high)
        low, high = (low, middle) if is_enough(middle) else (middle, high)
    return high
