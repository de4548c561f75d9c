"""The exact test that a release gate needs: would swapping A and B in some clusters often give so large a change?

`intervals.paired` allows for clusters that were not sampled and might have moved all the way in the other direction.
With a dozen clusters it therefore cannot confirm a rise of 14 points that is seen in every one. A gate that waves such
a rise through is of no use, so comparisons use the sign-flip test, which is exact when A and B behave alike. Its
interval (Hartigan's, from the means of subsets of clusters) assumes that clusters' changes are symmetric about their
centre.
"""

from collections.abc import Sequence
from dataclasses import replace
from math import floor, sqrt
from statistics import NormalDist

import numpy as np

from holdfire.stats.choice.logit import Floats
from holdfire.stats.intervals import ALPHA, Difference, Z, paired

_ALL_SUBSETS_UP_TO = 13
_SUBSETS = 2**_ALL_SUBSETS_UP_TO - 1


def flip_test(differences: Sequence[float], clusters: Sequence[str]) -> Difference:
    """The mean of at least one paired difference, each between -1 and 1. It needs six clusters to confirm anything."""
    values, index = np.array(differences), np.unique(clusters, return_inverse=True)[1]
    totals, sizes = np.bincount(index, values).astype(float), np.bincount(index).astype(float)
    means = _subset_means(totals, sizes)
    tail = floor((len(means) + 1) * ALPHA / 2)
    low, high = (float(means[tail - 1]), float(means[-tail])) if tail else (-1.0, 1.0)
    p = 2 * (1 + int(min((means <= 0).sum(), (means >= 0).sum()))) / (len(means) + 1)

    # Clusters that happen to agree never give more certainty than independent cases would (McNemar's test).
    mean, error = float(values.mean()), sqrt((values**2).sum() + 1) / len(values)
    low, high = max(-1.0, min(low, mean - Z * error)), min(1.0, max(high, mean + Z * error))
    p = min(1.0, max(p, 2 * NormalDist().cdf(-abs(mean) / error)))
    found = Difference(len(values), len(sizes), mean, low, high, p)
    if p < ALPHA:
        return found
    # That a few clusters did not change is weak evidence that none would, which the wider interval allows for.
    cautious = paired(differences, clusters)
    return replace(found, low=min(low, cautious.low), high=max(high, cautious.high))


def _subset_means(totals: Floats, sizes: Floats) -> Floats:
    """Sorted. Of every subset of the clusters, or of a fixed random sample of them where there are too many."""
    count = len(sizes)
    if count <= _ALL_SUBSETS_UP_TO:
        subsets = np.arange(1, 2**count)[:, None] >> np.arange(count) & 1
        sums = subsets @ np.column_stack([totals, sizes])
    else:
        draw, sums = np.random.default_rng(0), np.zeros((_SUBSETS, 2))
        # Clusters that are alike are drawn together, which keeps a suite of thousands of screenshots quick.
        for kind, alike in zip(*np.unique(np.column_stack([totals, sizes]), axis=0, return_counts=True), strict=True):
            sums += np.outer(draw.binomial(alike, 0.5, _SUBSETS), kind)
        sums = sums[sums[:, 1] > 0]
    return np.sort(np.round(sums[:, 0] / sums[:, 1], 12))
