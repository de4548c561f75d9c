"""The conditional logit: an option's utility is the sum of its levels' coefficients and its slot's."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Mask = NDArray[np.bool_]

SLOTS = 4

RIDGE = 1 / 5**2
"""A normal prior with a standard deviation of 5 on each log odds. It keeps a value that is always picked finite,
stands in for a reference level, and weighs as much as a fifth of one showing."""

_CELLS_AT_ONCE = 2_000_000
_MAX_STEPS = 100


@dataclass(frozen=True)
class Choices:
    """Picks from line-ups of four. A factor is something in which the options differ, such as a dimension."""

    levels: Ints
    """Each option's levels, by line-up, slot and factor."""
    sizes: tuple[int, ...]
    """How many levels each factor has."""
    picked: Ints
    """The slot that was picked, from 0."""
    cluster: Ints
    weight: Floats
    """Each pick's weight, which is 1, or less where a case was repeated."""

    def __len__(self) -> int:
        return len(self.picked)

    def shown(self, factor: int) -> Ints:
        """Count the line-ups that list each level."""
        return np.asarray(listing(self.levels[:, :, factor], self.sizes[factor]).sum(axis=0))

    def merged(self, factor: int, groups: Ints) -> "Choices":
        """Return the same picks, with the levels of one factor made alike within each of `groups`."""
        levels = self.levels.copy()
        levels[:, :, factor] = groups[levels[:, :, factor]]
        return replace(self, levels=levels)

    @property
    def parameters(self) -> int:
        return sum(self.sizes) + SLOTS

    def columns(self, factor: int) -> Ints:
        """Return where a factor's coefficients stand among all. The slots' come last."""
        return sum(self.sizes[:factor]) + np.arange(self.sizes[factor])

    @cached_property
    def patterns(self) -> "Patterns":
        key, room = np.zeros(len(self), dtype=np.intp), 1
        for factor, size in enumerate(self.sizes):
            for slot in range(SLOTS):
                if room * size > 2**62:  # Renumber the keys before they overflow.
                    key, room = np.unique(key, return_inverse=True)[1], len(key)
                key, room = key * size + self.levels[:, slot, factor], room * size
        _, example, of_pick = np.unique(key, return_index=True, return_inverse=True)
        count = len(example)
        slots = np.broadcast_to(np.arange(SLOTS)[:, None], (1, SLOTS, count))
        terms = np.concatenate([self.levels[example].T, slots]) + np.cumsum([0, *self.sizes])[:, None, None]
        picks = totals(self.picked * count + of_pick, self.weight, SLOTS * count).reshape(SLOTS, count)
        return Patterns(np.ascontiguousarray(terms), picks, of_pick, example, self.parameters)

    @cached_property
    def is_picked(self) -> Mask:
        return np.asarray(self.picked[:, None] == np.arange(SLOTS))


@dataclass(frozen=True)
class Patterns:
    """The distinct ordered line-ups of some picks. A design has few, and a fit needs no more than their totals."""

    terms: Ints
    """The coefficients that each option's utility sums, by term, slot and pattern."""
    picks: Floats
    """The total weight of the picks, by slot and pattern."""
    of_pick: Ints
    """Each pick's pattern."""
    example: Ints
    """A pick of each pattern."""
    parameters: int

    @cached_property
    def weight(self) -> Floats:
        return np.asarray(self.picks.sum(axis=0))

    def score(self, chances: Floats) -> Floats:
        """Return each coefficient's picks observed less picks expected. `chances` is by slot and pattern."""
        return totals(self.terms, self.picks - chances * self.weight, self.parameters)

    def information(self, chances: Floats, features: Ints | None = None, size: int = 0) -> Floats:
        """Return the covariance of the score with itself, or with that of `features`, one of `size` for each option."""
        width = self.parameters
        left, height = (self.terms, width) if features is None else (features[None], size)
        matrix = np.zeros((height, width))
        step = max(1, _CELLS_AT_ONCE // max(height, width))
        for start in range(0, len(self.weight), step):
            some = slice(start, start + step)
            terms, chance, weight = self.terms[..., some], chances[:, some], self.weight[some]
            matrix += totals(left[:, None, :, some] * width + terms, chance * weight, matrix.size).reshape(matrix.shape)
            expected = _expected_terms(terms, chance * np.sqrt(weight), width)
            other = expected if features is None else _expected_terms(left[..., some], chance * np.sqrt(weight), height)
            matrix -= other.T @ expected
        return matrix


class Fit:
    """Penalised maximum likelihood, by Newton's method with step halving. The objective is strictly concave."""

    def __init__(self, choices: Choices, ridge: float = RIDGE, start: Floats | None = None) -> None:
        patterns = choices.patterns
        coefficients = np.zeros(choices.parameters) if start is None else start
        chances, objective = _evaluate(patterns, coefficients, ridge)
        for _ in range(_MAX_STEPS):
            self.precision: Floats = patterns.information(chances) + ridge * np.eye(choices.parameters)
            slope = patterns.score(chances) - ridge * coefficients
            step = np.linalg.solve(self.precision, slope)
            if step @ slope < 1e-6:
                break
            while (trial := _evaluate(patterns, coefficients + step, ridge))[1] < objective:
                step /= 2
            coefficients = coefficients + step
            chances, objective = trial
        self.choices, self.coefficients = choices, coefficients
        self.covariance: Floats = np.linalg.inv(self.precision).astype(np.float64)
        """The covariance that the coefficients would have if all picks were independent."""
        self.by_pattern = chances
        """The chance of each option, by slot and pattern."""
        self.chances: Floats = np.ascontiguousarray(chances.T).take(patterns.of_pick, axis=0)
        """The same chances, by pick and slot."""

    @cached_property
    def jackknife(self) -> tuple[Floats, Floats]:
        """How leaving out each cluster moves the coefficients in one Newton step (CR3), and its information."""
        choices, patterns = self.choices, self.choices.patterns
        scores, matrices = [], []
        for cluster in np.unique(choices.cluster):
            own = choices.cluster == cluster
            used, pattern = np.unique(patterns.of_pick[own], return_inverse=True)
            picks = totals(choices.picked[own] * len(used) + pattern, choices.weight[own], SLOTS * len(used))
            part = replace(patterns, terms=patterns.terms[..., used], picks=picks.reshape(SLOTS, -1))
            scores.append(part.score(self.by_pattern[:, used])[:, None])
            matrices.append(part.information(self.by_pattern[:, used]))
        return -np.linalg.solve(self.precision - matrices, scores)[..., 0].astype(np.float64), np.array(matrices)


def comparable_groups(choices: Choices, factor: int) -> Ints:
    """Give each level the first level that it can be compared with.

    Two levels can be compared when their difference is estimable: no change to the coefficients that leaves every
    chance as it is alters it. That fails when no chain of line-ups links them, and when they go with another factor.
    """
    patterns = choices.patterns
    spreads, directions = np.linalg.eigh(patterns.information(np.full(patterns.picks.shape, 1 / SLOTS)))
    free = directions[choices.columns(factor)][:, spreads < 1e-9 * max(1.0, spreads[-1])]
    return np.asarray(np.argmax(np.abs(free[:, None] - free).sum(axis=2) < 1e-6, axis=1))


def listing(levels: Ints, size: int) -> Mask:
    """Mark which of `size` levels each line-up lists."""
    listed = np.zeros((len(levels), size), dtype=bool)
    listed[np.arange(len(levels))[:, None], levels] = True
    return listed


def alike(levels: Ints) -> Mask:
    """Mark the pairs of options in each line-up that have the same level."""
    return np.asarray(levels[:, :, None] == levels[:, None])


def totals(codes: Ints, amounts: Floats, size: int) -> Floats:
    """Sum `amounts`, which are broadcast to the shape of `codes`, for each of `size` codes."""
    amounts = np.broadcast_to(amounts, codes.shape)
    return np.asarray(np.bincount(codes.ravel(), amounts.ravel(), size), dtype=np.float64)


def _expected_terms(terms: Ints, chances: Floats, size: int) -> Floats:
    """Return the chance, in each pattern, that the pick has each term."""
    count = terms.shape[-1]
    return totals(np.arange(count) * size + terms, chances, count * size).reshape(count, size)


def _evaluate(patterns: Patterns, coefficients: Floats, ridge: float) -> tuple[Floats, float]:
    """Return the chances, and the penalised log likelihood."""
    odds = np.exp(np.clip(coefficients.take(patterns.terms).sum(axis=0), -300, 300))
    chances = odds / odds.sum(axis=0)
    likelihood = np.vdot(patterns.picks, np.log(chances))
    return chances, float(likelihood - ridge / 2 * coefficients @ coefficients)
