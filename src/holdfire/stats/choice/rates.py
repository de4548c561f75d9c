"""From coefficients to `rate`: the chance of being picked from a line-up with three average others.

A value's rate is averaged over every choice of three other values and every order of the four. Averaging over the
others, and not giving them the mean coefficient, keeps one value that is never picked from dragging all the rest.
Where there are fewer than three others, they are drawn with replacement. A dimension of only two or three values
repeats them in every line-up, and there the rate is the chance that the pick has the value.
"""

from itertools import product
from math import perm

import numpy as np
from scipy.special import softmax

from holdfire.stats.choice.logit import SLOTS, Floats, Ints

_SPACING = 0.5

_FIRST, _SECOND = np.triu_indices(SLOTS, 1)
"""The six pairs of slots."""
_LEADS = np.eye(SLOTS)[_FIRST] - np.eye(SLOTS)[_SECOND]
_PAIR = np.zeros((SLOTS, SLOTS), dtype=np.intp)
_PAIR[_FIRST, _SECOND] = np.arange(len(_FIRST))
_REST = np.array([[other for other in range(SLOTS) if other != slot] for slot in range(SLOTS)])


def rates_and_slopes(values: Floats, slots: Floats, listed: int = SLOTS) -> tuple[Floats, Floats]:
    """Return each value's rate, and its derivatives by `values` and then `slots`. A line-up lists `listed` values.

    A logit pick is a race in which each option finishes after an exponential time, at a speed of exp(utility). A value
    wins if it finishes while the other three are still running. Integrating that over log time costs far less than
    listing the 43,680 ordered line-ups of 16 values, and agrees with the list to six decimals.
    """
    if listed < SLOTS:
        return _with_repeats(values, slots, listed)
    utilities = slots[:, None] + values
    # From when the fastest has all but surely not finished, to when the slowest has.
    log_times = np.arange(-utilities.max() - 16, -utilities.min() + 3.5, _SPACING)
    elapsed = np.exp(utilities[:, :, None] + log_times)
    running = np.exp(-elapsed)  # the chance of still running, by slot, value and time
    both = running[_FIRST] * running[_SECOND]  # the product of those chances, for each pair of slots
    finishing, others, others_both = elapsed * running, _others(running), _others(both)
    rivals = len(values) - 1
    distinct = rivals >= 3
    scale = _SPACING / SLOTS / (perm(rivals, 3) if distinct else rivals**3)

    a, b, c = _REST.T
    three = others[a] * others[b] * others[c]
    if distinct:
        # Inclusion and exclusion take out the draws in which one value fills two slots.
        for pair, single in ((_PAIR[a, b], c), (_PAIR[a, c], b), (_PAIR[b, c], a)):
            three -= others_both[pair] * others[single]
        three += 2 * _others(both[_PAIR[a, b]] * running[c])
    rates = np.clip((finishing * three).sum(axis=(0, 2)) * scale, 1e-9, 1 - 1e-9)

    def ties(own: Ints, rival: Ints) -> Floats:
        """Return how often each value in the slots `own` ties with each in `rival`, ahead of the other two."""
        # The pairs are in such an order that the other two slots are the pair as far from the other end.
        b, c = _FIRST[::-1], _SECOND[::-1]
        mine, theirs = finishing[own], finishing[rival]
        mine_b = mine * others[b]
        if not distinct:
            return np.asarray((mine_b * others[c]) @ theirs.mT)
        found: Floats = (mine_b * others[c] - mine * others_both[::-1]) @ theirs.mT
        found -= mine_b @ (theirs * running[c]).mT + (mine * others[c]) @ (theirs * running[b]).mT
        found += 2 * (mine @ (theirs * both[::-1]).mT)
        return found

    # A rival's speed takes from a value's wins just what the value's own speed adds to them.
    first = ties(_FIRST, _SECOND)
    second = first.mT if distinct else ties(_SECOND, _FIRST)
    either = (first + second).sum(axis=0)
    np.fill_diagonal(either, 0)
    by_slot = ((first - second).sum(axis=2) - (first - second).diagonal(axis1=1, axis2=2)).T @ _LEADS
    return rates, np.hstack([np.diag(either.sum(axis=1)) - either, by_slot]) * scale


def _with_repeats(values: Floats, slots: Floats, listed: int) -> tuple[Floats, Floats]:
    """Two or three values share the four slots as evenly as they can. There are few such line-ups, so list them."""
    every = np.array(list(product(range(len(values)), repeat=SLOTS)))
    has = np.eye(len(values))[every]  # by line-up, slot and value
    counts = has.sum(axis=1)
    even = (np.count_nonzero(counts, axis=1) == listed) & (counts.max(axis=1) == 2)
    has, shown = has[even], np.count_nonzero(counts[even], axis=0)
    chances = softmax(values[every[even]] + slots, axis=1)[:, :, None]
    terms = np.dstack([has, np.broadcast_to(np.eye(SLOTS), (len(has), SLOTS, SLOTS))])
    slopes = chances * (terms - (chances * terms).sum(axis=1, keepdims=True))
    found = np.clip((chances * has).sum(axis=(0, 1)) / shown, 1e-9, 1 - 1e-9)
    return found, np.einsum("lsv,lst->vt", has, slopes) / shown[:, None]


def _others(chances: Floats) -> Floats:
    """Give each value the sum over all the other values."""
    return np.asarray(np.ones((1, chances.shape[1])) @ chances - chances)
