"""Corrects one factor's contrasts for their number, by closed testing (Marcus, Peritz and Gabriel, 1976).

A contrast is clear when its own test rejects, and so does a test of every larger set of contrasts that holds it.
Holm's correction is the case in which each set is tested by Bonferroni's rule. That is wasteful here: all levels are
compared with one reference, so the levels that change nothing are further measurements of that reference.
"""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from math import sqrt

import numpy as np
from scipy.special import stdtr

from holdfire.stats.intervals import holm

_MOST_CLOSED = 8
"""The number of sets doubles with each contrast. Past this many contrasts, the correction is Holm's."""


@dataclass(frozen=True)
class Hypothesis:
    """That one level does not differ from its reference."""

    reference: Hashable
    p: float
    by_cluster: Mapping[str, float]
    """The mean difference in each cluster."""


def adjusted_p_values(hypotheses: Sequence[Hypothesis]) -> list[float]:
    """In the order given. They bound the chance of any false finding among the hypotheses."""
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
