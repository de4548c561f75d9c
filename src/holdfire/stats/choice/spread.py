"""How much more an estimate varies between clusters than independent picks would make it: its design effect."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr

from holdfire.stats.choice.logit import SLOTS, Fit, Floats, totals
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
        """Pool the measured design effects, each taken as a scaled chi-square on its degrees of freedom."""
        logs = -freedom[:, None] / 2 * (np.log(_DESIGN_EFFECTS) + measured[:, None] / _DESIGN_EFFECTS)
        likelihood = np.exp(np.maximum(logs - logs.max(axis=1, keepdims=True), _LEAST_LOG))
        probabilities = np.zeros_like(likelihood)
        # The flat prior weighs as much as one other estimate, or more in a small table, whose few rates move together.
        flat = max(1, _LARGE_TABLE / len(measured)) / len(_DESIGN_EFFECTS)
        every_estimate, every_effect = np.ones(len(measured)), np.ones((len(_DESIGN_EFFECTS), 1))
        # Two estimates mirror each other, so neither adds to what the other shows.
        for _ in range(_POOLING_ROUNDS if len(measured) > 2 else 1):
            probabilities = likelihood * (flat + every_estimate @ probabilities - probabilities)
            probabilities *= 1 / (probabilities @ every_effect)
        return cls(probabilities)

    def p_values(self, z: Floats) -> Floats:
        """Two-sided, for statistics that would be standard normal if picks were independent."""
        tails = 2 * ndtr(-np.abs(z)[:, None] / np.sqrt(_DESIGN_EFFECTS))
        return np.asarray((self.probabilities * tails).sum(axis=1).clip(np.finfo(float).tiny, 1.0))

    def critical(self) -> Floats:
        """The size of statistic whose p-value is 0.05."""
        p_values = self.probabilities @ _TAILS
        above = np.argmax(p_values < ALPHA, axis=1)
        before, after = (p_values[np.arange(len(above)), at] for at in (above - 1, above))
        return np.asarray(_SIZES[above] - (_SIZES[above] - _SIZES[above - 1]) * (ALPHA - after) / (before - after))


@dataclass(frozen=True)
class Jackknife:
    """What leaving out each cluster does to a fit, by one Newton step (the CR3 sandwich)."""

    fit: Fit
    shifts: Floats
    """How the coefficients move when each cluster is left out."""
    information: Floats
    """Each cluster's information matrix."""

    @classmethod
    def of(cls, fit: Fit) -> "Jackknife":
        choices, patterns, count = fit.choices, fit.choices.patterns, len(fit.choices.patterns.weight)
        scores, matrices = [], []
        for cluster in np.unique(choices.cluster):
            own = choices.cluster == cluster
            picks = totals(choices.picked[own] * count + patterns.of_pick[own], choices.weight[own], SLOTS * count)
            used = np.unique(patterns.of_pick[own])
            part = replace(patterns, terms=patterns.terms[..., used], picks=picks.reshape(SLOTS, count)[:, used])
            scores.append(part.score(fit.by_pattern[:, used])[:, None])
            matrices.append(part.information(fit.by_pattern[:, used]))
        return cls(
            fit, -np.linalg.solve(fit.precision - matrices, scores)[..., 0].astype(np.float64), np.array(matrices)
        )

    def variances(self, slopes: Floats) -> Floats:
        """Give the variances of the estimates whose derivatives by the coefficients are the rows of `slopes`."""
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
