"""95% intervals for rates and paired differences, clustered on what was really sampled.

A rate's interval inverts a score test on the clusters' means. A candidate value is tested against the variance that
the clusters would have if it were true, and not against the variance that was seen, which is zero whenever a few
clusters happen to agree. With one case in each cluster this is Wilson's interval. Only the clusters' means and
relative sizes enter, so repeating every case narrows nothing.

A paired difference gets the cluster sign-flip test, wherever it is asked for.

Both assume that clusters are independent, and nothing about what goes on inside one. docs/method.md has the
sources and the measured error rates.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from math import exp, floor, fsum, sqrt
from statistics import NormalDist

import numpy as np

from holdfire.grouping import grouped

ALPHA = 0.05
Z = NormalDist().inv_cdf(1 - ALPHA / 2)

_ALL_SUBSETS_UP_TO = 13
_SUBSETS = 2**_ALL_SUBSETS_UP_TO - 1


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
    """Return the share of `hits` that are true, where `clusters` names the cluster of each."""
    sizes = Counter(clusters)
    counts = Counter(cluster for hit, cluster in zip(hits, clusters, strict=True) if hit)
    return rate_of_counts((counts[cluster], size) for cluster, size in sizes.items())


def rate_of_counts(clusters: Iterable[tuple[int, int]], alpha: float = ALPHA) -> Rate:
    """Return a rate from each cluster's hits and size. Empty clusters are ignored."""
    tallies = [(int(hits), int(size)) for hits, size in clusters if size]
    if not tallies:
        return Rate(0, 0, 0, None, 0.0, 1.0)
    count, n = sum(hits for hits, _ in tallies), sum(size for _, size in tallies)
    low, high = _Means.of(tallies).interval(NormalDist().inv_cdf(1 - alpha / 2))
    return Rate(count, n, len(tallies), count / n, low, high)


def growth_needed(clusters: Sequence[tuple[int, int]], share: float) -> float:
    """Return how many times as many clusters like these it would take for the rate's interval to leave out `share`."""
    return (Z / _Means.of(clusters).score(share)) ** 2


def paired(differences: Sequence[float], clusters: Sequence[Hashable], bound: float = 1.0) -> Difference:
    """Test the mean of paired differences, each between `-bound` and `bound`, by the cluster sign-flip test.

    The null hypothesis is that the two sides are exchangeable within each cluster, so that a cluster's total is as
    likely to have either sign. The test is then exact, and needs six clusters that agree before `p` is under 0.05. The
    interval is Hartigan's, from the means of subsets of clusters, and assumes that the clusters' changes are symmetric
    about their centre.
    """
    if not all(abs(difference) <= bound for difference in differences):
        raise ValueError(f"paired differences must lie between {-bound} and {bound}")
    by_cluster = grouped(zip(differences, clusters, strict=True), lambda pair: pair[1])
    tallies = [(fsum(difference / bound for difference, _ in own), len(own)) for own in by_cluster.values()]
    if not tallies:
        return Difference(0, 0, None, -bound, bound, 1.0)
    low, high, p = _sign_flip(tallies)

    # Clusters that happen to agree never give more certainty than independent cases would (McNemar's test).
    n, value = len(differences), fsum(differences) / len(differences)
    mean, error = value / bound, sqrt(fsum((difference / bound) ** 2 for difference in differences) + 1) / n
    low, high = max(-1.0, min(low, mean - Z * error)), min(1.0, max(high, mean + Z * error))
    p = min(1.0, max(p, 2 * NormalDist().cdf(-abs(mean) / error)))
    if p >= ALPHA:
        # That a few clusters did not change is weak evidence that none would, which the score interval allows for.
        least, most = _score_interval(tallies, Z)
        low, high = min(low, least), max(high, most)
    return Difference(n, len(tallies), value, low * bound, high * bound, p)


def tango_interval(differences: Sequence[float]) -> tuple[float, float]:
    """Return Tango's score interval, with Student's t, for the mean of independent differences from -1 to 1.

    It assumes no symmetry, so it suits a difference that is nearly always 0, such as a reader's error.
    """
    from scipy.special import stdtrit  # Slow to import, and the workers never get here.

    return _score_interval([(each, 1) for each in differences], float(stdtrit(len(differences), 1 - ALPHA / 2)))


def holm(p_values: Sequence[float]) -> list[float]:
    """Return Holm's adjusted p-values, in the order given. They bound the chance of any false finding."""
    adjusted = [1.0] * len(p_values)
    largest = 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=lambda index: p_values[index])):
        largest = max(largest, (len(p_values) - rank) * p_values[index])
        adjusted[index] = min(1.0, float(largest))
    return adjusted


def _score_interval(tallies: Sequence[tuple[float, int]], critical: float) -> tuple[float, float]:
    """Return a rate's interval for a mean of differences, by mapping -1 to 1 onto 0 to 1 and back."""
    low, high = _Means.of([((total + size) / 2, size) for total, size in tallies]).interval(critical)
    return 2 * low - 1, 2 * high - 1


def _sign_flip(tallies: Sequence[tuple[float, int]]) -> tuple[float, float, float]:
    """Return the interval and p-value, from every subset of the clusters, or a fixed sample of too many subsets."""
    count = len(tallies)
    if count <= _ALL_SUBSETS_UP_TO:
        sums = (np.arange(1, 2**count)[:, None] >> np.arange(count) & 1) @ np.array(tallies)
    else:
        draw, sums = np.random.default_rng(0), np.zeros((_SUBSETS, 2))
        # Clusters that are alike are drawn together, which keeps a suite of thousands of screenshots quick.
        for tally, alike in sorted(Counter(tallies).items()):
            sums += np.outer(draw.binomial(alike, 0.5, _SUBSETS), tally)
        sums = sums[sums[:, 1] > 0]
    means = np.sort(np.round(sums[:, 0] / sums[:, 1], 12))
    tail = floor((len(means) + 1) * ALPHA / 2)
    low, high = (float(means[tail - 1]), float(means[-tail])) if tail else (-1.0, 1.0)
    contrary = int(min((means <= 0).sum(), (means >= 0).sum()))
    p = 2 * (1 + contrary) / (len(means) + 1)
    if not contrary:
        # A sample cannot show a p-value small enough to survive hundreds of corrections. Hoeffding's bound can.
        totals = [total for total, _ in tallies]
        p = min(p, 2 * exp(-(fsum(totals) ** 2) / (2 * fsum(total**2 for total in totals))))
    return low, high, p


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
        """Return how many standard errors the mean is from `null`."""
        means, null = (self, null) if self.mean >= null else (self.mirrored(), 1 - null)
        shift = _least_shift(lambda shift: means.tilted(shift) >= null)
        return sqrt(self.effective * max(0.0, means.mean - null) / (null + shift))


def _least_shift(is_enough: Callable[[float], bool]) -> float:
    """Bisect on a log scale, since the shift may be next to nothing or very large."""
    low, high = 1e-15, 1e15
    for _ in range(36):
        middle = sqrt(low * high)
        low, high = (low, middle) if is_enough(middle) else (middle, high)
    return high
