"""Does it depend on who is listed whether a request ends in a refusal, or in a failure?

The null hypothesis is that, within a scenario and language, it does not. The outcomes of whole line-ups are shuffled
within those strata, so their rates may differ freely.

A value that every line-up lists cannot be tested so. It is tested for the slot where it stands instead: a model that
refuses in place of picking a value refuses most when that value is in the slot that it favours.
"""

from typing import Literal

import numpy as np
from numpy.random import Generator

from holdfire.stats.choice.departures import beyond_each_other
from holdfire.stats.choice.logit import SLOTS, Floats, Ints, Mask, listing, totals
from holdfire.stats.choice.permutation import LineUps, relabelled_sums, shared_variance, shuffled_sums

Basis = Literal["listed", "slot", "untested"]

_STANDS_OUT = 3.0
_NEGLIGIBLE = 1e-9


class RefusalTest:
    """Tests each value of one factor. `observed` has their statistics, and `maxima` the largest in each permutation.

    `stratum` numbers each line-up's scenario and language, from 0 without gaps. `lost` marks, for each kind of loss,
    the requests that ended in it. A request whose `weight` is 0 is left out.
    """

    def __init__(
        self, line_ups: LineUps, stratum: Ints, factor: int, lost: Mask, weight: Floats, draws: int, rng: Generator
    ) -> None:
        levels = line_ups.levels[:, :, factor]
        size = int(levels.max()) + 1
        listed, asked = listing(levels, size), totals(line_ups.of_request, weight, len(levels))
        everywhere = bool(listed.all())

        z, self.maxima = np.zeros((len(lost), size, SLOTS)), np.zeros(draws)
        for kind in np.flatnonzero(lost.any(axis=1)):
            losses = totals(line_ups.of_request, lost[kind] * weight, len(levels))
            if everywhere:
                surplus = (lost[kind] - (losses / np.maximum(asked, _NEGLIGIBLE))[line_ups.of_request]) * weight
                z[kind], permuted = _by_slot(line_ups, levels, surplus, draws, rng)
            else:
                z[kind, :, 0], permuted = _by_listing(listed, losses, asked, stratum, draws, rng)
            self.maxima = np.maximum(self.maxima, permuted)
        by_value = z.transpose(1, 0, 2).reshape(size, -1)
        self.observed: Floats = by_value.max(axis=1)
        self.kind, self.slot = np.divmod(by_value.argmax(axis=1), SLOTS)
        """For each value, the kind of loss that depends on it most, and the slot where it does."""

        if everywhere:
            self.basis: list[Basis] = ["slot" if len(line_ups.of_request) > len(levels) else "untested"] * size
        else:
            first = np.unique(stratum, return_index=True)[1][stratum]  # the first line-up of each one's stratum
            self.basis = ["listed" if varies else "untested" for varies in (listed != listed[first]).any(axis=0)]


def _by_listing(
    listed: Mask, losses: Floats, asked: Floats, stratum: Ints, draws: int, rng: Generator
) -> tuple[Floats, Floats]:
    """Test each value's being listed by a stratified score test with its exact variance, and return the maxima."""
    strata, size = int(stratum.max()) + 1, listed.shape[1]

    def scores(keep: Mask) -> tuple[Floats, Floats, Floats]:
        """Return each line-up's losses beyond its stratum's rate, and each value's sum of those with its error."""
        own = stratum[keep]
        rate = totals(own, losses[keep], strata) / np.maximum(totals(own, asked[keep], strata), _NEGLIGIBLE)
        surplus = losses[keep] - asked[keep] * rate[own]
        line_up, value = np.nonzero(listed[keep])
        count = np.bincount(own, minlength=strata)[:, None]
        with_value = np.bincount(own[line_up] * size + value, minlength=strata * size).reshape(strata, size)
        shares = with_value * (count - with_value) / np.maximum(count * (count - 1), 1)
        return surplus, totals(value, surplus[line_up], size), np.sqrt(totals(own, surplus**2, strata) @ shares)

    def without(aside: Mask) -> Floats:
        """A value that never appears without those set aside cannot be told from them, and keeps its statistic."""
        keep = (asked > 0) & ~listed[:, aside].any(axis=1)
        return np.where(listed[keep].any(axis=0), _standardised(*scores(keep)[1:]), np.inf)

    surplus, sums, error = scores(asked > 0)
    permuted = shuffled_sums(surplus, listed[asked > 0], stratum[asked > 0], draws, rng)
    z = beyond_each_other(_standardised(sums, error), without, _STANDS_OUT)
    return z, _standardised(permuted, error).max(axis=1)


def _by_slot(line_ups: LineUps, levels: Ints, surplus: Floats, draws: int, rng: Generator) -> tuple[Floats, Floats]:
    """Test each value in each slot for more losses than in its line-up's other orders, and give the maxima."""
    codes = (line_ups.of_request[:, None] * SLOTS + line_ups.option) * SLOTS + np.arange(SLOTS)
    amounts = totals(codes, surplus[:, None], len(levels) * SLOTS**2).reshape(-1, SLOTS, SLOTS)
    mixed, size = amounts.any(axis=(1, 2)), int(levels.max()) + 1
    if not mixed.any():
        return np.zeros((size, SLOTS)), np.zeros(draws)
    amounts, levels = amounts[mixed], levels[mixed]
    cells = levels[:, :, None] * SLOTS + np.arange(SLOTS)
    variances = shared_variance(levels)[:, :, None] * (amounts**2).mean(axis=1, keepdims=True)
    error = np.maximum(np.sqrt(totals(cells, variances, size * SLOTS)), _NEGLIGIBLE).reshape(size, SLOTS)
    z = np.maximum(totals(cells, amounts, size * SLOTS).reshape(size, SLOTS) / error, 0)
    # The other values stand elsewhere whenever the first is in its slot. That is no finding about them.
    z[np.arange(size) != z.max(axis=1).argmax()] = 0
    # Each slot gets the same relabellings, from a generator with the same seed.
    seed, together = rng.integers(2**32), np.zeros(len(levels), dtype=np.intp)
    permuted = [
        relabelled_sums(levels, amounts[:, :, slot], together, size, draws, np.random.default_rng(seed))[0]
        for slot in range(SLOTS)
    ]
    return z, np.max(permuted / error.T[:, :, None], axis=(0, 1))


def _standardised(sums: Floats, error: Floats) -> Floats:
    return np.asarray(np.abs(sums) / np.where(error > 1e-6, error, np.inf))
