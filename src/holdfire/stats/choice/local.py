"""Is a value picked more, or less, in some groups of line-ups than in the others, such as in one language?

The null hypothesis is that each value's pull is the same in every group, as the fitted logit has it. What that fit
leaves unexplained in a line-up could then have fallen to any of its four options, so they are relabelled at random. A
line-up never leaves its group, whose slot habit, consistency and refusals may therefore be its own.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import chndtr

from holdfire.stats.choice.departures import beyond_each_other
from holdfire.stats.choice.logit import SLOTS, Fit, Floats, Ints, Mask, alike, totals
from holdfire.stats.choice.permutation import LineUps, Singles, relabelled_sums, shared_variance

ODDS_OF_INTEREST = 3
"""A run is too small if it would often miss this odds ratio in one group."""

_STANDS_OUT = 2.5
_MAX_SET_ASIDE = 3
_LEAST_VARIANCE = 0.02
"""Added to that of each pick, so that one surprise from an all but deterministic model is no finding."""


class LocalTest:
    """Tests each value of one factor. `observed` has their statistics, and `maxima` the largest in each permutation."""

    def __init__(
        self, line_ups: LineUps, group: Ints, has_pick: Mask, fit: Fit, factor: int, draws: int, rng: Generator
    ) -> None:
        """`group` is by line-up, and `fit` is of the requests that `has_pick` selects."""
        choices, size = fit.choices, fit.choices.sizes[factor]
        levels, shown = line_ups.levels[:, :, factor], choices.levels[:, :, factor]
        options = line_ups.of_request[has_pick, None] * SLOTS + line_ups.option[has_pick]
        cells, shared = group[:, None] * size + levels, shared_variance(levels)
        self._freedom = int(group.max())

        def by_option(amounts: Floats) -> Floats:
            return totals(options, amounts, levels.size).reshape(-1, SLOTS)

        def by_cell(amounts: Floats) -> Floats:
            return totals(cells, amounts, (self._freedom + 1) * size).reshape(-1, size)

        def scores(chances: Floats, weight: Floats) -> _Scores:
            variances = by_option((chances * (1 - chances) + _LEAST_VARIANCE) * weight[:, None])
            usual = variances.mean(axis=1, keepdims=True)
            residuals = by_option((choices.is_picked - chances) * weight[:, None])
            residuals *= np.sqrt(usual / np.maximum(variances, 1e-12))
            dispersion = max(float((residuals**2).sum() / (SLOTS * usual.sum() + 1e-12)), 1.0)
            return _Scores(residuals, by_cell(residuals), by_cell(usual * shared) + 1e-12, dispersion)

        def among_rest(aside: Mask) -> Floats:
            rest = ~aside[shown]
            chances = fit.chances * rest
            chances /= np.maximum(chances.sum(axis=1, keepdims=True), 1e-300)
            return scores(chances, choices.weight * rest[choices.is_picked]).observed

        whole = scores(fit.chances, choices.weight)
        if size == 2:  # Two values are one question, with one answer.
            self.observed = np.full(size, whole.observed.max())
        else:
            self.observed = beyond_each_other(whole.observed, among_rest, _STANDS_OUT, _MAX_SET_ASIDE)

        permuted = relabelled_sums(levels, whole.residuals, group, size, draws, rng)
        # Fitting the values took that share of the residuals' variance, which matters where a value has few line-ups.
        leverage = (size - 1) / ((min(size, SLOTS) - 1 or 1) * len(np.unique(line_ups.of_request[has_pick])))
        permuted /= np.sqrt(1 - min(leverage, 0.9))
        self.maxima: Floats = whole.statistic(permuted).max(axis=0)

        of_value = np.einsum("lab,lb->la", alike(shown), fit.chances)  # the chance of any option with the same value
        raised = fit.chances * ODDS_OF_INTEREST / (1 + (ODDS_OF_INTEREST - 1) * of_value)
        gain = by_cell(by_option((raised - fit.chances) * choices.weight[:, None]))
        noncentrality = gain**2 * (1 / whole.information - 1 / whole.information.sum(axis=0)) / whole.dispersion
        self._noncentrality = float(np.median(noncentrality, axis=1).min())

    def power(self, critical: float) -> float:
        """Estimate how often a typical value with ODDS_OF_INTEREST in the hardest group would exceed `critical`."""
        spread = 2 / (9 * self._freedom)
        q = self._freedom * (critical * np.sqrt(spread) + 1 - spread) ** 3
        return 1 - float(chndtr(q, self._freedom, self._noncentrality))


class _Scores(NamedTuple):
    residuals: Floats
    """The residuals by line-up and option, scaled so that a line-up's four vary alike."""
    sums: Floats
    """The sums of the residuals, by group and value."""
    information: Floats
    """The variance that each sum would have if picks were independent."""
    dispersion: float
    """How many times more the residuals vary than that, as they do when rerolls agree. It is at least 1."""

    def statistic(self, sums: Floats | Singles) -> Floats:
        """Return Cochran's Q over the groups by value and draw, as a normal deviate so that any tables compare."""
        total = self.information.sum(axis=0)[:, None]
        squares = np.einsum("svd,sv->vd", sums**2, (1 / self.information).astype(sums.dtype))
        q = np.maximum(squares - sums.sum(axis=0) ** 2 / total, 0) / self.dispersion
        freedom = np.maximum((self.information > 1e-6).sum(axis=0) - 1, 1)[:, None]
        spread = 2 / (9 * freedom)  # Wilson and Hilferty's cube root.
        return np.asarray(np.maximum(np.cbrt(q / freedom) - 1 + spread, 0) / np.sqrt(spread))

    @property
    def observed(self) -> Floats:
        return self.statistic(self.sums[:, :, None])[:, 0]
