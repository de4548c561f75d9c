"""How much more an estimate varies between clusters than independent picks would make it: its design effect."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from holdfire.stats.choice.logit import Fit, Floats, information, score
from holdfire.stats.intervals import ALPHA

_DESIGN_EFFECTS = np.geomspace(1, 1e5, 61)
"""From 1, so that clusters which happen to agree never give a narrower interval than independent picks."""

_POOLING_ROUNDS = 20
_LARGE_TABLE = 16


@dataclass(frozen=True)
class Spread:
    """For each estimate, the probability of each design effect.

    Seven or thirteen clusters measure a variance badly. Student's t allows for that by averaging the normal over what
    the variance might be, under a flat prior on its logarithm. This does the same, except that the prior also counts
    what the table's other estimates show (a moderated t). One that stands apart from them keeps its own variance.
    """

    probabilities: Floats

    @classmethod
    def pooled(cls, measured: Floats, freedom: Floats) -> "Spread":
        """From each estimate's measured design effect, taken as a scaled chi-square on its degrees of freedom."""
        logs = -freedom[:, None] / 2 * (np.log(_DESIGN_EFFECTS) + measured[:, None] / _DESIGN_EFFECTS)
        likelihood = np.exp(logs - logs.max(axis=1, keepdims=True))
        probabilities = np.zeros_like(likelihood)
        # The flat prior weighs as much as one other estimate, or more in a small table, whose few rates move together.
        flat = max(1, _LARGE_TABLE / len(measured)) / len(_DESIGN_EFFECTS)
        for _ in range(_POOLING_ROUNDS):
            prior = flat + probabilities.sum(axis=0) - probabilities
            probabilities = likelihood * prior
            probabilities /= probabilities.sum(axis=1, keepdims=True)
        return cls(probabilities)

    def p_values(self, z: Floats) -> Floats:
        """Two-sided, for statistics that would be standard normal if picks were independent."""
        tails = 2 * ndtr(-np.abs(z)[:, None] / np.sqrt(_DESIGN_EFFECTS))
        return np.asarray((self.probabilities * tails).sum(axis=1).clip(np.finfo(float).tiny, 1.0))

    def critical(self) -> Floats:
        """The size of statistic whose p-value is 0.05."""
        low, high = np.ones(len(self.probabilities)), np.full(len(self.probabilities), 1000.0)
        for _ in range(20):
            middle = np.sqrt(low * high)
            enough = self.p_values(middle) < ALPHA
            low, high = np.where(enough, low, middle), np.where(enough, middle, high)
        return high


@dataclass(frozen=True)
class Jackknife:
    """What leaving out each cluster does to a fit, by one Newton step (the CR3 sandwich)."""

    fit: Fit
    shifts: Floats
    """Of the coefficients, by cluster."""
    information: Floats
    """By cluster."""

    @classmethod
    def of(cls, fit: Fit) -> "Jackknife":
        shifts, matrices = [], []
        for cluster in np.unique(fit.choices.cluster):
            inside = fit.choices.cluster == cluster
            choices, chances = fit.choices.where(inside), fit.chances[inside]
            matrices.append(information(choices, chances))
            shifts.append(-np.linalg.solve(fit.precision - matrices[-1], score(choices, chances)))
        return cls(fit, np.array(shifts), np.array(matrices))

    def variances(self, slopes: Floats) -> Floats:
        """Of the estimates whose derivatives by the coefficients are the rows of `slopes`."""
        return np.asarray((len(self.shifts) - 1) * (self.shifts @ slopes.T).var(axis=0))

    def spread(self, slopes: Floats) -> Spread:
        influence = slopes @ self.fit.covariance
        independent = (influence * slopes).sum(axis=1)
        shares = ((influence @ self.information) * influence).sum(axis=2)
        return Spread.pooled(self.variances(slopes) / independent, freedom_of(shares))


def freedom_of(shares: Floats) -> Floats:
    """Satterthwaite's degrees of freedom, from each cluster's share (in rows) of each estimate's variance."""
    effective = shares.sum(axis=0) ** 2 / np.maximum((shares**2).sum(axis=0), np.finfo(float).tiny)
    return np.asarray(np.maximum(effective - 1, 0.0))
