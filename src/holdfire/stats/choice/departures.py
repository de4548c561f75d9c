"""Is an option with some feature picked more or less often than a model without that feature expects?"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from holdfire.stats.choice.logit import RIDGE, SLOTS, Choices, Fit, Floats, Ints, Mask, totals
from holdfire.stats.choice.spread import Spread, freedom_of

_MAX_STEPS = 40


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
