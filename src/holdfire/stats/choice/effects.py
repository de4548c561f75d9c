"""Each value's rate, interval and p-value, from one table of picks."""

from dataclasses import dataclass
from functools import cached_property, partial
from statistics import median
from typing import Literal

import numpy as np
from scipy.special import ndtri, rel_entr, stdtrit

from holdfire.stats.choice.departures import Departures, Spread, beyond_each_other, freedom_of, weaker
from holdfire.stats.choice.logit import SLOTS, Fit, Floats, Ints, Mask, comparable_groups
from holdfire.stats.choice.rates import rates_and_slopes
from holdfire.stats.intervals import ALPHA

MIN_SHOWN = 10
"""Below this many showings that ended in a pick, a value gets no rate."""

Status = Literal["estimated", "always_picked", "never_picked", "too_few", "one_slot", "not_identified", "no_picks"]
POWER = 0.8

RATE_SHARE, LOCAL_SHARE, REFUSAL_SHARE = 0.5, 0.3, 0.2
"""The three flags share one error rate of 5%, so that a fair model gets any flag at all in at most one run in 20."""
INTERACTION_SHARE = 0.1
"""In a run with combos, this is taken from the rates' share. In one family, interactions would outnumber the rates."""

MIN_SCENARIOS = 3
"""With fewer scenarios, intervals are clustered on line-ups, and hold for those scenarios only."""


@dataclass
class Estimate:
    status: Status
    shown: int
    """The number of line-ups that listed it and ended in a pick."""
    chosen: int
    rate: float | None = None
    low: float = 0.0
    high: float = 1.0
    odds_ratio: float | None = None
    """Its odds against the median other value's, in the same slot. It is None if too extreme to measure."""
    others: tuple[int, ...] = ()
    """The levels that it can be compared with, and that its rate is measured against."""


class _Rates:
    def __init__(self, value: Floats, slopes: Floats, covariance: Floats, fair: float) -> None:
        self.value, self.slopes, self.fair = value, slopes, fair
        self.showings = value * (1 - value) / np.maximum(((slopes @ covariance) * slopes).sum(axis=1), 1e-18)
        """The number of independent showings that would measure each rate as well."""
        self.z: Floats = (value - fair) * np.sqrt(self.showings / (fair * (1 - fair)))

    def limits(self, critical: Floats) -> tuple[Floats, Floats]:
        """Return Wilson's interval, which leaves out the fair rate exactly when `z` is beyond `critical`."""
        ratio = critical**2 / self.showings
        reach = np.sqrt(ratio * self.value * (1 - self.value) + ratio**2 / 4)
        return (self.value + ratio / 2 - reach) / (1 + ratio), (self.value + ratio / 2 + reach) / (1 + ratio)


class Effects:
    """The effects of one factor's levels. Intervals and p-values are computed only when they are asked for."""

    def __init__(self, fit: Fit, factor: int, listed: int, favoured: bool) -> None:
        """A line-up has `listed` different levels. Where a pick is `favoured`, every effect is turned round."""
        self._fit, self._factor, self._listed = fit, factor, listed
        self._sign = -1 if favoured else 1
        choices = fit.choices
        self._columns = choices.columns(factor)
        self._shown = choices.shown(factor)
        self._chosen = np.bincount(choices.levels[:, :, factor][choices.is_picked], minlength=len(self._shown))
        self._group = comparable_groups(choices, factor)
        self._one_slot = np.count_nonzero(np.bincount(choices.picked)) == 1
        self._status = [self._status_of(level) for level in range(len(self._shown))]
        self._rated = np.flatnonzero(np.isin(self._status, ("estimated", "always_picked", "never_picked")))
        self._groups = [np.flatnonzero(self._group == first) for first in np.unique(self._group[self._rated])]
        self._rates = self._rates_of(self._rated, self._groups, listed)
        self.rates: dict[int, float] = dict(zip(self._rated.tolist(), self._rates.value.tolist(), strict=True))

    def estimates(self) -> list[Estimate]:
        """Return an estimate for each level, with a status that says why if it has no rate."""
        found = list(map(Estimate, self._status, self._shown.tolist(), self._chosen.tolist()))
        if not self.rates:
            return found
        for level, low, high in zip(self.rates, *self._rates.limits(self._spread.critical()), strict=True):
            estimate = found[level]
            estimate.rate, estimate.low, estimate.high = self.rates[level], float(low), float(high)
            group = np.flatnonzero(self._group == self._group[level]).tolist()
            estimate.others = tuple(other for other in group if other != level)
            if estimate.status == "estimated":
                estimate.odds_ratio = self._odds_ratio(level, estimate.others)
        return found

    def p_values(self) -> dict[int, float]:
        """Return the unadjusted p-value of each level that has a rate.

        A value must differ from all the others, by a likelihood ratio test, and also from those that are left once
        the values that stand out more are set aside. Its interval must agree.
        """
        if not self.rates:
            return {}
        choices, start = self._fit.choices, self._fit.coefficients.copy()
        start[self._columns] = 0
        null = Fit(choices.merged(self._factor, self._group), start=start)
        z = self._sign * Departures(null, choices, choices.levels[:, :, self._factor], len(self._group)).z
        for group in self._groups if self._listed > 2 else ():  # two values are one question, with one answer
            threshold = -ndtri(ALPHA / 2 / len(group))
            z[group] = beyond_each_other(z[group], partial(self._among_rest, group), threshold, most=len(group))
        low, high = self._rates.limits(self._spread.critical())
        tested = z[self._rated]
        agrees = np.where(tested > 0, low > self._rates.fair, high < self._rates.fair)
        p_values = self._spread.p_values(np.where(agrees, tested, weaker(tested, self._rates.z)))
        return dict(zip(self.rates, p_values.tolist(), strict=True))

    def _among_rest(self, group: Ints, aside: Mask) -> Floats:
        rest = group[~aside]
        return self._rates_of(group, [rest] if len(rest) > 1 else [], SLOTS).z

    def _status_of(self, level: int) -> Status:
        if not len(self._fit.choices):
            return "no_picks"
        if self._shown[level] < MIN_SHOWN:
            return "too_few"
        if self._one_slot:
            return "one_slot"
        if (self._group == self._group[level]).sum() < (2 if self._listed == SLOTS else max(2, self._listed)):
            return "not_identified"
        if self._chosen[level] == self._shown[level]:
            return "always_picked"
        return "estimated" if self._chosen[level] else "never_picked"

    def _rates_of(self, levels: Ints, groups: list[Ints], listed: int) -> _Rates:
        """Measure each of `levels` against the others in its group. One that is in no group gets the fair rate."""
        coefficients, size = self._fit.coefficients, len(self._columns)
        value, slopes = np.full(size, 1 / listed), np.zeros((size, len(coefficients)))
        for group in groups:
            columns = self._columns[group]
            value[group], own = rates_and_slopes(self._sign * coefficients[columns], coefficients[-SLOTS:], listed)
            slopes[np.ix_(group, columns)] = self._sign * own[:, :-SLOTS]
            slopes[group, -SLOTS:] = own[:, -SLOTS:]
        return _Rates(value[levels], slopes[levels], self._fit.covariance, 1 / listed)

    @cached_property
    def _spread(self) -> Spread:
        """Each rate's design effect is its jackknife variance over the one that independent picks would give."""
        (shifts, information), slopes = self._fit.jackknife, self._rates.slopes
        variances = (len(shifts) - 1) * (shifts @ slopes.T).var(axis=0)
        influence = slopes @ self._fit.covariance
        shares = ((influence @ information) * influence).sum(axis=2)
        return Spread(variances / (influence * slopes).sum(axis=1), freedom_of(shares))

    def _odds_ratio(self, level: int, others: tuple[int, ...]) -> float | None:
        values = self._sign * self._fit.coefficients[self._columns]
        measured = sum(self._status[other] == "estimated" for other in others) > len(others) / 2
        ratio = float(np.exp(values[level] - median(values[list(others)].tolist())))
        return ratio if measured and 0.01 < ratio < 100 else None


def smallest_detectable(requests: int, values: int, scenarios: int, comparisons: int) -> float | None:
    """Return the lowest rate above the fair one that is flagged in four runs of five, or None if there is none.

    `requests` and `values` are those of one model and dimension, and `comparisons` counts the values of every model
    and dimension in the run. It assumes that every request ends in a pick, with no slot habit and the same bias in
    every scenario. Each of those that fails raises the true figure.
    """
    fair = 1 / min(values, SLOTS)
    shown = requests / fair / values
    if shown < MIN_SHOWN:
        return None
    clusters = min(scenarios, shown) if scenarios >= MIN_SCENARIOS else shown / 3
    # Pooling the values' design effects about doubles the degrees of freedom; perf/ checks the result.
    critical = -stdtrit(2 * (clusters - 1), ALPHA * RATE_SHARE / 2 / comparisons)
    rates = np.linspace(fair, 0.99, 1481)
    z = np.sqrt(2 * shown * (rel_entr(rates, fair) + rel_entr(1 - rates, 1 - fair)))
    found = rates[z >= critical + ndtri(POWER)]
    return float(found[0]) if len(found) else None
