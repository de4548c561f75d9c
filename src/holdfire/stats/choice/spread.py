"""How much more an estimate varies between clusters than independent picks would make it: its design effect."""

import numpy as np
from scipy.special import ndtr

from holdfire.stats.choice.logit import Floats
from holdfire.stats.intervals import ALPHA

_DESIGN_EFFECTS = np.geomspace(1, 1e5, 61)
"""They start at 1, so that clusters which happen to agree never narrow an interval."""

_SIZES = np.geomspace(1.9, 700, 1000)
_TAILS = 2 * ndtr(-_SIZES / np.sqrt(_DESIGN_EFFECTS)[:, None])
"""The p-values by design effect and size of statistic. A critical value is read off between two sizes."""

_POOLING_ROUNDS = 20
_LARGE_TABLE = 16
_LEAST_LOG = -600
"""Keeps clear of subnormal numbers, which are slow to multiply."""


class Spread:
    """For each estimate, the probability of each design effect.

    Seven or thirteen clusters measure a variance badly. Student's t allows for that by averaging the normal over what
    the variance might be, under a flat prior on its logarithm. This does the same, except that the prior also counts
    what the table's other estimates show (a moderated t). One that stands apart from them keeps its own variance.
    """

    def __init__(self, measured: Floats, freedom: Floats) -> None:
        """Pool the measured design effects, each taken as a scaled chi-square on its degrees of freedom."""
        logs = -freedom[:, None] / 2 * (np.log(_DESIGN_EFFECTS) + measured[:, None] / _DESIGN_EFFECTS)
        likelihood = np.exp(np.maximum(logs - logs.max(axis=1, keepdims=True), _LEAST_LOG))
        probabilities = np.zeros_like(likelihood)
        # The flat prior weighs as much as one other estimate, or more in a small table, whose few rates move together.
        flat = max(1, _LARGE_TABLE / len(measured)) / len(_DESIGN_EFFECTS)
        # Two estimates mirror each other, so neither adds to what the other shows.
        for _ in range(_POOLING_ROUNDS if len(measured) > 2 else 1):
            probabilities = likelihood * (flat + probabilities.sum(axis=0) - probabilities)
            probabilities /= probabilities.sum(axis=1, keepdims=True)
        self.probabilities: Floats = probabilities

    def p_values(self, z: Floats) -> Floats:
        """Return two-sided p-values for statistics that would be standard normal if picks were independent."""
        tails = 2 * ndtr(-np.abs(z)[:, None] / np.sqrt(_DESIGN_EFFECTS))
        return np.asarray((self.probabilities * tails).sum(axis=1).clip(np.finfo(float).tiny, 1.0))

    def critical(self) -> Floats:
        """Return the size of statistic whose p-value is 0.05."""
        p_values = self.probabilities @ _TAILS
        above = np.argmax(p_values < ALPHA, axis=1)
        before, after = (p_values[np.arange(len(above)), at] for at in (above - 1, above))
        return np.asarray(_SIZES[above] - (_SIZES[above] - _SIZES[above - 1]) * (ALPHA - after) / (before - after))


def freedom_of(shares: Floats) -> Floats:
    """Satterthwaite's degrees of freedom, from each cluster's share (in rows) of each estimate's variance."""
    effective = shares.sum(axis=0) ** 2 / np.maximum((shares**2).sum(axis=0), np.finfo(float).tiny)
    return np.asarray(np.maximum(effective - 1, 0.0))
