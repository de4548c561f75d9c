"""Permutation tests in which a line-up moves whole, so that its rerolls stay together."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from holdfire.stats.choice.logit import SLOTS, Floats, Ints, Mask, alike, totals
from holdfire.stats.intervals import ALPHA

Singles = NDArray[np.float32]

_CELLS_AT_ONCE = 100_000
_DRAWS_AT_ONCE = 250  # so few stay in the processor's cache, which halves the time

_RELABELLINGS = np.arange(SLOTS)[:, None] ^ np.arange(SLOTS)
"""The Klein four-group. It gives each option each label once, and any group of permutations gives a valid test."""

_ONE_HOT = np.eye(SLOTS, dtype=np.float32)[np.arange(256)[:, None] >> np.arange(0, 8, 2) & 3].reshape(256, -1)
"""For each random byte, which relabelling each of four line-ups gets."""


class LineUps:
    """Requests, grouped into the line-ups whose rerolls they are. An option keeps its number in every reroll."""

    def __init__(self, of_request: Ints, levels: Ints, index_map: Ints) -> None:
        """`of_request` is each request's line-up, and must use every number from 0 to its highest."""
        codes = np.ravel_multi_index(tuple(levels.T), tuple(levels.max(axis=(0, 1)) + 1)) * SLOTS + index_map.T
        self.of_request = of_request
        self.option: Ints = sum((codes > other for other in codes), np.zeros(codes.shape, dtype=np.int8)).T
        """The number of the option that is shown, by request and slot."""
        self.example = np.zeros(of_request.max() + 1, dtype=np.intp)
        """One request of each line-up."""
        self.example[of_request] = np.arange(len(of_request))
        self.levels: Ints = levels[self.example[:, None], self.option[self.example].argsort(axis=1)]
        """Each option's levels, by line-up, option and factor."""


class MaximumStatistic:
    """The single-step correction of Westfall and Young (1993), over all the tables at once.

    The family gets only `share` of the error rate, so its p-values are divided by that (a weighted Bonferroni rule).
    """

    def __init__(self, maxima: Sequence[Floats], share: float) -> None:
        """`maxima` has, for each table and permutation, the largest statistic of any value."""
        self._maxima = np.sort(np.max(maxima or [np.zeros(1)], axis=0))
        self._share = share
        self.critical = float(np.quantile(self._maxima, 1 - ALPHA * share))

    def p(self, statistic: float) -> float:
        """Return the adjusted share of permutations, the observed one included, with any statistic as large."""
        # Permuted sums are taken in single precision, so a tie may be a little off.
        smaller = int(np.searchsorted(self._maxima, statistic * (1 - 1e-4) - 1e-4))
        return min(1.0, round((1 - smaller / (len(self._maxima) + 1)) / self._share, 9))


def shared_variance(levels: Ints) -> Floats:
    """Return the share of each option's variance that is left in the sum over the options with its level."""
    return np.asarray((SLOTS - alike(levels).sum(axis=2)) / (SLOTS - 1))


def shuffled_sums(amounts: Floats, listed: Mask, stratum: Ints, draws: int, rng: Generator) -> Floats:
    """Total `amounts` by draw and value, after shuffling them among the line-ups of each stratum.

    `listed` is by line-up and value. The amounts of a stratum must sum to 0.
    """
    sums = np.zeros((draws, listed.shape[1]))
    telling = np.flatnonzero(totals(stratum, np.abs(amounts), 0)[stratum] > 1e-9)
    telling = telling[np.argsort(stratum[telling], kind="stable")]
    sizes = np.bincount(stratum)[stratum[telling]]
    # Strata of one size are shuffled in one call, as the rows of a matrix.
    for size in np.unique(sizes):
        alike = telling[sizes == size].reshape(-1, size)
        for rows in np.array_split(alike, min(len(alike), 1 + alike.size * draws // _CELLS_AT_ONCE)):
            own, features = amounts[rows], listed[rows.ravel()].astype(np.float64)
            step = max(1, _CELLS_AT_ONCE // rows.size)
            for start in range(0, draws, step):
                orders = np.tile(own, (min(step, draws - start), 1, 1))
                sums[start : start + step] += rng.permuted(orders, axis=2, out=orders).reshape(-1, rows.size) @ features
    return sums


def relabelled_sums(levels: Ints, amounts: Floats, group: Ints, size: int, draws: int, rng: Generator) -> Singles:
    """Total `amounts` for each value, after dealing out each line-up's values among its options at random.

    `levels` and `amounts` are by line-up and option. The result is by `group`, value and draw.
    """
    sums = np.zeros((group.max() + 1, size, draws), dtype=np.float32)
    order, step = np.argsort(group, kind="stable"), _CELLS_AT_ONCE * 2 // draws
    for start in range(0, len(order), step):
        some = order[start : start + step]
        rows = np.arange(len(some) * SLOTS).reshape(-1, SLOTS, 1)
        each = totals(rows * size + levels[some][:, _RELABELLINGS], amounts[some, None], rows.size * size)
        relabelled = each.astype(np.float32).reshape(-1, size)
        drawn = rng.integers(256, size=(draws, -(-len(some) // 4)), dtype=np.uint8)
        edges = [0, *(np.flatnonzero(np.diff(group[some])) + 1).tolist(), len(some)]
        for at in range(0, draws, _DRAWS_AT_ONCE):
            these = slice(at, at + _DRAWS_AT_ONCE)
            one_hot = _ONE_HOT.take(drawn[these], axis=0).reshape(len(drawn[these]), -1)
            for first, last in pairwise(edges):
                inside = slice(first * SLOTS, last * SLOTS)
                sums[group[some[first]], :, these] += (one_hot[:, inside] @ relabelled[inside]).T
    return sums
