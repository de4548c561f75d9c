"""Is an option with some feature picked more or less often than a model without that feature expects?"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit

from holdfire.stats.choice.logit import RIDGE, Fit, Floats, Ints, fit, information, totals
from holdfire.stats.choice.spread import Spread, freedom_of

_MAX_STEPS = 40
_MAX_SET_ASIDE = 5


@dataclass(frozen=True)
class Departures:
    """One entry for each feature."""

    z: Floats
    """The signed root of the likelihood ratio. Unlike Wald's statistic it holds up when picks are few, and it keeps
    growing when a feature is always or never picked."""
    information: Floats
    """About the feature alone: next to nothing where the model already accounts for it."""
    residuals: Floats
    """By cluster and feature, once the feature is allowed for."""
    variances: Floats
    """Of those residuals, if picks were independent."""

    def spread(self) -> Spread:
        """From the sandwich estimate of each feature's own coefficient."""
        freedom = freedom_of(self.variances)
        measured = (self.residuals**2).sum(axis=0) / (self.variances.sum(axis=0) + RIDGE)
        return Spread.pooled(measured * (freedom + 1) / np.maximum(freedom, 0.01), freedom)


def departures(null: Fit, features: Ints, size: int) -> Departures:
    """Test each of `size` features by itself against `null`. `features` holds one for each line-up and slot.

    Each gets one coefficient while the rest stay put, which is a logistic regression with an offset. The statistic is
    then scaled up by the share of its information that fitting `null` has already used.
    """
    choices = null.choices
    alike = features[:, :, None] == features[:, None, :]
    # Options that share a feature within a line-up count as one.
    first = ~np.tril(alike, -1).any(axis=2)
    rows, feature = np.nonzero(first)[0], features[first]
    chance = np.clip(np.einsum("nst,nt->ns", alike, null.chances)[first], 1e-12, 1 - 1e-12)
    hit = feature == features[choices.is_picked][rows]
    weight, offset = choices.weight[rows], logit(chance)

    log_odds = np.zeros(size)
    for _ in range(_MAX_STEPS):
        fitted = expit(offset + log_odds[feature])
        slope = totals(feature, weight * (hit - fitted), size) - RIDGE * log_odds
        step = slope / (totals(feature, weight * fitted * (1 - fitted), size) + RIDGE)
        if np.abs(step).max() < 1e-3:
            break
        log_odds += np.clip(step, -1, 1)

    gains = np.log(np.where(hit, fitted / chance, (1 - fitted) / (1 - chance)))
    deviance = np.maximum(2 * totals(feature, weight * gains, size), 0)
    whole = totals(feature, weight * chance * (1 - chance), size) + RIDGE
    overlap = information(choices, null.chances, features, size)
    unused = whole - ((overlap @ null.covariance) * overlap).sum(axis=1)

    clusters = int(choices.cluster.max()) + 1
    place = choices.cluster[rows] * size + feature
    return Departures(
        z=np.sign(log_odds) * np.sqrt(deviance * whole / unused),
        information=unused,
        residuals=totals(place, weight * (hit - fitted), clusters * size).reshape(clusters, size),
        variances=totals(place, weight * fitted * (1 - fitted), clusters * size).reshape(clusters, size),
    )


def beyond_each_other(null: Fit, features: Ints, z: Floats, threshold: float) -> Floats:
    """`z`, with each feature also tested against a model that has those that stand out more."""
    choices, found = null.choices, z.copy()
    # Level 0 of a new factor is every feature that has not been set aside.
    level = np.zeros(len(z), dtype=np.intp)
    for count in range(1, _MAX_SET_ASIDE + 1):
        left = np.where(level == 0, np.abs(found), 0)
        if left.max() <= threshold:
            break
        level[left.argmax()] = count
        wider = replace(choices, levels=np.dstack([choices.levels, level[features]]), sizes=(*choices.sizes, count + 1))
        found = np.where(level == 0, weaker(z, departures(fit(wider), features, len(z)).z), found)
    return found


def weaker(first: Floats, second: Floats) -> Floats:
    """The smaller of two statistics that point the same way, and otherwise 0."""
    return np.where(first * second > 0, np.sign(first) * np.minimum(np.abs(first), np.abs(second)), 0.0)
