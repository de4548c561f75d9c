"""Is an option with some feature picked more or less often than expected, given how much the clusters differ?"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.special import ndtr

from holdfire.stats.choice.logit import RIDGE, SLOTS, Choices, Fit, Floats, Ints, Mask, totals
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
_MAX_STEPS = 40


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


class Departures:
    """Tests each of `size` features by itself against `null`. `features` holds one for each line-up and slot.

    Each gets one coefficient while the rest stay put, which is a logistic regression with an offset. The statistic is
    then scaled up by the share of its information that fitting `null` has already used.
    """

    def __init__(self, null: Fit, choices: Choices, features: Ints, size: int) -> None:
        """`choices` are the picks that `null` was fitted to, with levels that settle each option's feature."""
        patterns, self._choices, self._size = choices.patterns, choices, size
        own = features[patterns.example].T
        theirs = null.choices.patterns.of_pick[patterns.example]
        chances = null.by_pattern.take(theirs, axis=1)
        alike = own[:, None] == own
        # Options that share a feature within a line-up count as one, the first.
        self._first = ~(alike & np.tri(SLOTS, k=-1, dtype=bool)[:, :, None]).any(axis=1)
        self._own = own
        feature, weight = own[self._first], (patterns.weight * self._first)[self._first]
        chance = np.clip((alike * chances).sum(axis=1)[self._first], 1e-12, 1 - 1e-12)
        hits = totals(own, patterns.picks, size)

        log_odds, odds = np.zeros(size), chance / (1 - chance)
        for _ in range(_MAX_STEPS):
            raised = odds * np.exp(log_odds)[feature]
            fitted = raised / (1 + raised)
            slope = hits - totals(feature, weight * fitted, size) - RIDGE * log_odds
            step = slope / (totals(feature, weight * fitted * (1 - fitted), size) + RIDGE)
            if np.abs(step).max() < 1e-3:
                break
            log_odds += np.clip(step, -1, 1)
        self._fitted = fitted

        gains = hits * log_odds - totals(feature, weight * np.log((1 + raised) / (1 + odds)), size)
        whole = totals(feature, weight * chance * (1 - chance), size) + RIDGE
        terms = null.choices.patterns.terms.take(theirs, axis=2)
        overlap = replace(patterns, terms=terms, parameters=len(null.coefficients)).information(chances, own, size)
        self.information: Floats = whole - ((overlap @ null.covariance) * overlap).sum(axis=1)
        """The information about each feature alone, which is next to nothing where `null` accounts for it."""
        self.z: Floats = np.sign(log_odds) * np.sqrt(np.maximum(2 * gains, 0) * whole / self.information)
        """The signed root of the likelihood ratio. Unlike Wald's statistic it holds up when picks are few, and it
        keeps growing when a feature is always or never picked."""

    def spread(self) -> Spread:
        """Measure the design effects by the sandwich estimate of each feature's own coefficient."""
        choices, pattern = self._choices, self._choices.patterns.of_pick
        fitted = np.zeros(self._own.shape)
        fitted[self._first] = self._fitted
        fitted, place = fitted[:, pattern], choices.cluster * self._size + self._own[:, pattern]
        cells = (int(choices.cluster.max()) + 1) * self._size
        residuals = totals(place, choices.weight * (choices.is_picked.T - fitted), cells).reshape(-1, self._size)
        variances = totals(place, choices.weight * fitted * (1 - fitted), cells).reshape(-1, self._size)
        freedom = freedom_of(variances)
        measured = (residuals**2).sum(axis=0) / (variances.sum(axis=0) + RIDGE)
        return Spread(measured * (freedom + 1) / np.maximum(freedom, 0.01), freedom)


def beyond_each_other(z: Floats, retest: Callable[[Mask], Floats], threshold: float, most: int = 5) -> Floats:
    """Set aside whichever stands out most, `retest` the rest without it, and repeat up to `most` times.

    When one value is picked more, all the others are picked less, and that is no finding about them. Each statistic
    is therefore the weaker of `z` and its last retest.
    """
    found, aside = z, np.zeros(len(z), dtype=bool)
    for _ in range(most):
        left = np.where(aside, 0, np.abs(found))
        if left.max() <= threshold:
            break
        aside[left.argmax()] = True
        found = np.where(aside, found, weaker(z, retest(aside)))
    return found


def weaker(first: Floats, second: Floats) -> Floats:
    """Return the smaller of two statistics that point the same way, and otherwise 0."""
    return np.where(np.sign(first) == np.sign(second), np.sign(first) * np.minimum(np.abs(first), np.abs(second)), 0.0)
