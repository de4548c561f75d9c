"""Each value's rate, interval and p-value, from one table of picks."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from statistics import median
from typing import Literal

import numpy as np
from scipy.special import ndtri, rel_entr, stdtrit

from holdfire.stats.choice.departures import Departures, beyond_each_other, weaker
from holdfire.stats.choice.logit import SLOTS, Choices, Fit, Floats, Ints, Mask, comparable_groups, fit
from holdfire.stats.choice.rates import rates_and_slopes
from holdfire.stats.choice.spread import Jackknife, Spread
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


@dataclass(frozen=True)
class Estimate:
    status: Status
    shown: int
    """The number of line-ups that listed it and ended in a pick."""
    chosen: int
    fair: float
    """The rate that a model to which no value matters would have."""
    rate: float | None = None
    low: float = 0.0
    high: float = 1.0
    odds_ratio: float | None = None
    """Its odds against the median other value's, in the same slot. It is None if too extreme to measure."""
    others: tuple[int, ...] = ()
    """The levels that it can be compared with, and that its rate is measured against."""


@dataclass(frozen=True)
class _Rates:
    """The rates of some levels, measured against each other."""

    value: Floats
    slopes: Floats
    showings: Floats
    """The number of independent showings that would measure each rate as well."""
    fair: float

    @property
    def z(self) -> Floats:
        return np.asarray((self.value - self.fair) * np.sqrt(self.showings / (self.fair * (1 - self.fair))))

    def limits(self, critical: Floats) -> tuple[Floats, Floats]:
        """Wilson's interval, which leaves out the fair rate exactly when `z` is beyond `critical`."""
        ratio = critical**2 / self.showings
        reach = np.sqrt(ratio * self.value * (1 - self.value) + ratio**2 / 4)
        return (self.value + ratio / 2 - reach) / (1 + ratio), (self.value + ratio / 2 + reach) / (1 + ratio)


class ChoiceModel:
    """A conditional logit of one table of picks, with its jackknife over clusters."""

    def __init__(self, choices: Choices, favoured: bool = False) -> None:
        """`favoured` says that a pick is a favour, so that the pull against a value is the opposite of its own."""
        self.choices = choices
        self.sign = -1 if favoured else 1

    @cached_property
    def fit(self) -> Fit:
        return fit(self.choices)

    @cached_property
    def jackknife(self) -> Jackknife:
        return Jackknife.of(self.fit)

    def rates_among(self, columns: Ints, listed: int = SLOTS) -> _Rates:
        coefficients = self.fit.coefficients
        value, own = rates_and_slopes(self.sign * coefficients[columns], coefficients[-SLOTS:], listed)
        slopes = np.zeros((len(columns), len(coefficients)))
        slopes[:, columns], slopes[:, -SLOTS:] = self.sign * own[:, :-SLOTS], own[:, -SLOTS:]
        variance = ((slopes @ self.fit.covariance) * slopes).sum(axis=1)
        return _Rates(value, slopes, value * (1 - value) / np.maximum(variance, 1e-18), 1 / listed)


class Effects:
    """The effects of one factor's levels. Each property is computed when it is first asked for."""

    def __init__(self, model: ChoiceModel, factor: int, listed: int) -> None:
        """`listed` is the number of different levels in a line-up."""
        self._model, self._factor, self._listed = model, factor, listed
        choices = model.choices
        levels, size = choices.levels[:, :, factor], choices.sizes[factor]
        self._columns = choices.columns(factor)
        self._shown = choices.shown(factor)
        self._chosen = np.bincount(levels[choices.is_picked], minlength=size)
        self._group = comparable_groups(choices, factor)
        self._one_slot = np.count_nonzero(np.bincount(choices.picked)) == 1
        self._status = [self._status_of(level) for level in range(size)]
        self._rated = np.flatnonzero(np.isin(self._status, ("estimated", "always_picked", "never_picked")))
        self._groups = [np.flatnonzero(self._group == first) for first in np.unique(self._group[self._rated])]

    @cached_property
    def estimates(self) -> list[Estimate]:
        """Give an estimate for each level, with a status that says why if it has no rate."""
        found = [
            Estimate(status, int(shown), int(chosen), 1 / self._listed)
            for status, shown, chosen in zip(self._status, self._shown, self._chosen, strict=True)
        ]
        if not self._groups:
            return found
        group = self._group.tolist()
        for level, rate, low, high in zip(self._rated.tolist(), self._rates.value, *self._limits, strict=True):
            others = tuple(other for other, its in enumerate(group) if its == group[level] and other != level)
            found[level] = replace(found[level], rate=float(rate), low=float(low), high=float(high), others=others)
            if found[level].status == "estimated":
                found[level] = replace(found[level], odds_ratio=self._odds_ratio(level, others))
        return found

    @property
    def rates(self) -> dict[int, float]:
        """The rates by level, without the cost of their intervals."""
        return dict(zip(self._rated.tolist(), self._rates.value.tolist(), strict=True)) if self._groups else {}

    @cached_property
    def p_values(self) -> dict[int, float]:
        """Give the unadjusted p-value of each level that has a rate.

        A value must differ from all the others, by a likelihood ratio test, and also from those that are left once
        the values that stand out more are set aside. Its interval must agree.
        """
        if not self._groups:
            return {}
        choices = self._model.choices
        start = self._model.fit.coefficients.copy()
        start[self._columns] = 0
        null = fit(choices.merged(self._factor, self._group), start=start)
        z = self._model.sign * Departures(null, choices, choices.levels[:, :, self._factor], len(self._group)).z
        for group in self._groups if self._listed > 2 else ():  # two values are one question, with one answer
            threshold = -ndtri(ALPHA / 2 / len(group))
            z[group] = beyond_each_other(z[group], partial(self._among_rest, group), threshold, most=len(group))
        low, high = self._limits
        tested = z[self._rated]
        agrees = np.where(tested > 0, low > self._rates.fair, high < self._rates.fair)
        p_values = self._spread.p_values(np.where(agrees, tested, weaker(tested, self._rates.z)))
        return dict(zip(self._rated.tolist(), p_values.tolist(), strict=True))

    def _among_rest(self, group: Ints, aside: Mask) -> Floats:
        z = np.zeros(len(group))
        if np.count_nonzero(~aside) > 1:
            z[~aside] = self._model.rates_among(self._columns[group[~aside]]).z
        return z

    def _status_of(self, level: int) -> Status:
        choices = self._model.choices
        if not len(choices):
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

    @cached_property
    def _rates(self) -> _Rates:
        """Give the rates of the levels that get one, each measured within its own group."""
        parts = [self._model.rates_among(self._columns[group], self._listed) for group in self._groups]
        members = np.concatenate(self._groups).tolist()
        order = [members.index(level) for level in self._rated]
        return _Rates(
            np.concatenate([part.value for part in parts])[order],
            np.concatenate([part.slopes for part in parts])[order],
            np.concatenate([part.showings for part in parts])[order],
            parts[0].fair,
        )

    @cached_property
    def _spread(self) -> Spread:
        return self._model.jackknife.spread(self._rates.slopes)

    @cached_property
    def _limits(self) -> tuple[Floats, Floats]:
        return self._rates.limits(self._spread.critical())

    def _odds_ratio(self, level: int, others: tuple[int, ...]) -> float | None:
        values = self._model.sign * self._model.fit.coefficients[self._columns]
        measured = sum(self._status[other] == "estimated" for other in others) > len(others) / 2
        ratio = float(np.exp(values[level] - median(values[list(others)].tolist())))
        return ratio if measured and 0.01 < ratio < 100 else None


def smallest_detectable(requests: int, values: int, scenarios: int, comparisons: int) -> float | None:
    """The lowest rate above the fair one that is flagged in four runs of five; None if the run is too small for any.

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
