"""From coefficients to `rate`: the chance of being picked from a line-up with three average others.

A value's rate is averaged over every choice of three other values and every order of the four. Averaging over the
others, and not giving them the mean coefficient, keeps one value that is never picked from dragging all the rest.
Where there are fewer than three others, they are drawn with replacement.
"""

from itertools import permutations
from math import perm

import numpy as np

from holdfire.stats.choice.logit import SLOTS, Floats

_SPACING = 0.5


def rates(values: Floats, slots: Floats) -> Floats:
    """One for each of the coefficients `values`."""
    return _Race(values, slots).rates()


def rates_and_slopes(values: Floats, slots: Floats) -> tuple[Floats, Floats]:
    """The rates, and a row for each of its derivatives by the values' coefficients and then the slots'."""
    race = _Race(values, slots)
    return race.rates(), race.slopes()


class _Race:
    """A logit pick is a race in which each option finishes after an exponential time, at a speed of exp(utility).

    A value wins if it finishes while the other three are still running. Integrating that over log time costs far less
    than listing the 43,680 ordered line-ups of 16 values, and agrees with the list to six decimals.
    """

    def __init__(self, values: Floats, slots: Floats) -> None:
        utilities = slots[:, None] + values
        # From when the fastest has all but surely not finished, to when the slowest has.
        log_times = np.arange(-utilities.max() - 20, -utilities.min() + 3.5, _SPACING)
        elapsed = np.exp(utilities[:, :, None] + log_times)
        self.running = np.exp(-elapsed)
        """By slot, value and time."""
        self.finishing = elapsed * self.running
        others = len(values) - 1
        self.distinct = others >= 3
        self.scale = _SPACING / SLOTS / (perm(others, 3) if self.distinct else others**3)

    def rates(self) -> Floats:
        wins = np.zeros(self.running.shape[1])
        for slot in range(SLOTS):
            a, b, c = np.delete(self.running, slot, axis=0)
            three = _others(a) * _others(b) * _others(c)
            if self.distinct:
                # Inclusion and exclusion take out the draws in which one value fills two slots.
                three -= _others(a * b) * _others(c) + _others(a * c) * _others(b) + _others(b * c) * _others(a)
                three += 2 * _others(a * b * c)
            wins += (self.finishing[slot] * three).sum(axis=1)
        return np.clip(wins * self.scale, 1e-9, 1 - 1e-9)

    def slopes(self) -> Floats:
        """A rival's speed takes from a value's wins just what the value's own speed adds to them."""
        size = self.running.shape[1]
        by_value, by_slot = np.zeros((size, size)), np.zeros((size, SLOTS))
        for own, rival in permutations(range(SLOTS), 2):
            ties = self._ties(own, rival)
            by_value += np.diag(ties.sum(axis=1)) - ties
            by_slot[:, own] += ties.sum(axis=1)
            by_slot[:, rival] -= ties.sum(axis=1)
        return np.hstack([by_value, by_slot]) * self.scale

    def _ties(self, own: int, rival: int) -> Floats:
        """How often each value, in the slot `own`, finishes with each other in `rival`, ahead of the last two."""
        b, c = (self.running[slot] for slot in range(SLOTS) if slot not in (own, rival))
        mine, theirs = self.finishing[own], self.finishing[rival]
        ties: Floats = (mine * _others(b) * _others(c)) @ theirs.T
        if self.distinct:
            ties -= (mine * _others(b)) @ (theirs * c).T + (mine * _others(c)) @ (theirs * b).T
            ties += 2 * mine @ (theirs * b * c).T - (mine * _others(b * c)) @ theirs.T
        np.fill_diagonal(ties, 0)
        return ties


def _others(chances: Floats) -> Floats:
    """For each value, the sum over all the other values."""
    return np.asarray(chances.sum(axis=0) - chances)
