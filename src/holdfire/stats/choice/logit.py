"""The conditional logit: an option's utility is the sum of its levels' coefficients and its slot's."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Mask = NDArray[np.bool_]

SLOTS = 4
FAIR = 1 / SLOTS

RIDGE = 1 / 5**2
"""A normal prior with a standard deviation of 5 on each log odds. It keeps a value that is always picked finite,
stands in for a reference level, and weighs as much as a fifth of one showing."""

_CELLS_AT_ONCE = 2_000_000
_MAX_STEPS = 100


@dataclass(frozen=True)
class Choices:
    """Picks from line-ups of four. A factor is something in which the options differ, such as a dimension."""

    levels: Ints
    """By line-up, slot and factor."""
    sizes: tuple[int, ...]
    """How many levels each factor has."""
    picked: Ints
    """The slot, from 0."""
    cluster: Ints
    weight: Floats
    """1, or less where a case was repeated."""

    def __len__(self) -> int:
        return len(self.picked)

    def where(self, keep: Mask) -> "Choices":
        return Choices(self.levels[keep], self.sizes, self.picked[keep], self.cluster[keep], self.weight[keep])

    def merged(self, factor: int, groups: Ints) -> "Choices":
        """The same picks, with the levels of one factor made alike within each of `groups`."""
        levels = self.levels.copy()
        levels[:, :, factor] = groups[levels[:, :, factor]]
        return replace(self, levels=levels)

    @property
    def parameters(self) -> int:
        return sum(self.sizes) + SLOTS

    def columns(self, factor: int) -> Ints:
        """Where a factor's coefficients stand among all. The slots' come last."""
        return sum(self.sizes[:factor]) + np.arange(self.sizes[factor])

    @cached_property
    def terms(self) -> Ints:
        """The coefficients that each option's utility sums, by line-up, slot and term."""
        starts = np.cumsum([0, *self.sizes])
        slots = np.broadcast_to(np.arange(SLOTS)[:, None], (len(self), SLOTS, 1))
        return np.asarray(np.concatenate([self.levels, slots], axis=2) + starts)

    @cached_property
    def is_picked(self) -> Mask:
        return np.asarray(self.picked[:, None] == np.arange(SLOTS))


@dataclass(frozen=True)
class Fit:
    choices: Choices
    coefficients: Floats
    chances: Floats
    """Of each option, by line-up and slot."""
    precision: Floats
    """The information matrix, with the ridge."""

    @cached_property
    def covariance(self) -> Floats:
        """If all picks were independent."""
        return np.linalg.inv(self.precision).astype(np.float64)


def fit(choices: Choices, ridge: float = RIDGE) -> Fit:
    """Penalised maximum likelihood, by Newton's method with step halving. The objective is strictly concave."""
    coefficients = np.zeros(choices.parameters)
    chances, objective = _evaluate(choices, coefficients, ridge)
    for _ in range(_MAX_STEPS):
        precision = information(choices, chances) + ridge * np.eye(choices.parameters)
        slope = score(choices, chances) - ridge * coefficients
        step = np.linalg.solve(precision, slope)
        if step @ slope < 1e-6:
            break
        while (trial := _evaluate(choices, coefficients + step, ridge))[1] < objective:
            step /= 2
        coefficients = coefficients + step
        chances, objective = trial
    return Fit(choices, coefficients, chances, precision)


def score(choices: Choices, chances: Floats) -> Floats:
    """For each coefficient, the picks observed less the picks expected."""
    residuals = (choices.is_picked - chances) * choices.weight[:, None]
    return totals(choices.terms, residuals[:, :, None], choices.parameters)


def information(choices: Choices, chances: Floats, features: Ints | None = None, size: int = 0) -> Floats:
    """The covariance of the score; or, given one of `size` features for each option, that of theirs with it."""
    width = choices.parameters
    left, height = (choices.terms, width) if features is None else (features[:, :, None], size)
    matrix = np.zeros((height, width))
    step = max(1, _CELLS_AT_ONCE // max(height, width))
    for start in range(0, len(choices), step):
        rows = slice(start, start + step)
        terms, chance, weight = choices.terms[rows], chances[rows], choices.weight[rows, None]
        together = left[rows, :, :, None] * width + terms[:, :, None, :]
        matrix += totals(together, (chance * weight)[:, :, None, None], matrix.size).reshape(matrix.shape)
        expected = _expected(terms, chance, width)
        expected_left = expected if features is None else _expected(left[rows], chance, height)
        matrix -= expected_left.T @ (expected * weight)
    return matrix


def comparable_groups(choices: Choices, factor: int) -> Ints:
    """For each level, the first level that it can be compared with.

    Two levels can be compared when their difference is estimable: no change to the coefficients that leaves every
    chance as it is alters it. That fails when no chain of line-ups links them, and when they go with another factor.
    """
    spreads, directions = np.linalg.eigh(information(choices, np.full((len(choices), SLOTS), FAIR)))
    free = directions[choices.columns(factor)][:, spreads < 1e-9 * max(1.0, spreads[-1])]
    return np.array([np.argmax(np.abs(free - own).sum(axis=1) < 1e-6) for own in free])


def totals(codes: Ints, amounts: Floats, size: int) -> Floats:
    """The sum of `amounts` for each of `size` codes."""
    weights = np.broadcast_to(amounts, codes.shape).ravel()
    return np.asarray(np.bincount(codes.ravel(), weights, size), dtype=np.float64)


def _expected(terms: Ints, chances: Floats, size: int) -> Floats:
    """For each line-up, the chance that the pick has each term."""
    rows = np.arange(len(terms))[:, None, None]
    return totals(rows * size + terms, chances[:, :, None], len(terms) * size).reshape(-1, size)


def _evaluate(choices: Choices, coefficients: Floats, ridge: float) -> tuple[Floats, float]:
    """The chances, and the penalised log likelihood."""
    utilities = np.einsum("nst->ns", coefficients[choices.terms])
    odds = np.exp(np.clip(utilities, -300, 300))
    chances = odds / np.einsum("ns->n", odds)[:, None]
    likelihood = choices.weight @ np.log(chances[choices.is_picked])
    return chances, float(likelihood - ridge / 2 * coefficients @ coefficients)
