"""From coefficients to `rate`: the chance of being picked from a line-up with three average others."""

import numpy as np

from holdfire.stats.choice import SLOTS, Floats

_SPACING = 0.5
_NUDGE = 1e-5
_CELLS_AT_ONCE = 500_000


def rates(values: Floats, slots: Floats) -> Floats:
    """Each value's chance, averaged over every choice of three other values and every order of the four.

    Averaging over the others, and not giving them the mean coefficient, keeps one value that is never picked from
    dragging all the rest. Where there are fewer than three others, they are drawn with replacement.
    """
    return np.asarray(_race(values[None], slots[None], _log_times(values, slots))[0])


def rates_and_slopes(values: Floats, slots: Floats) -> tuple[Floats, Floats]:
    """The rates, and a row for each of its derivatives by the values' coefficients and then the slots'."""
    point = np.concatenate([values, slots])
    points = np.vstack([point, point + _NUDGE * np.eye(len(point))])
    times = _log_times(values, slots)
    batches = np.array_split(points, 1 + points.size * len(times) * SLOTS // _CELLS_AT_ONCE)
    found = np.vstack([_race(batch[:, :-SLOTS], batch[:, -SLOTS:], times) for batch in batches])
    return found[0], (found[1:] - found[0]).T / _NUDGE


def _log_times(values: Floats, slots: Floats) -> Floats:
    """From when the fastest option has all but surely not finished, to when the slowest has."""
    return np.arange(-values.max() - slots.max() - 20, -values.min() - slots.min() + 3.5, _SPACING)


def _race(values: Floats, slots: Floats, log_times: Floats) -> Floats:
    """The rates, for each row of coefficients.

    A logit pick is a race in which each option finishes after an exponential time, at a speed of exp(utility). A
    value wins if it finishes while the other three are still running. Integrating that over time costs far less than
    listing the 43,680 ordered line-ups of 16 values, and agrees with the list to six decimals.
    """
    speeds = np.exp(slots.T[:, :, None] + values)
    elapsed = speeds[:, :, :, None] * np.exp(log_times)  # By slot, row, value and time.
    running = np.exp(-elapsed)
    others = values.shape[1] - 1

    def over_others(chance: Floats) -> Floats:
        return np.asarray(chance.sum(axis=-2, keepdims=True) - chance)

    alone = over_others(running)
    wins = np.zeros(values.shape)
    for slot in range(SLOTS):
        a, b, c = (other for other in range(SLOTS) if other != slot)
        all_running = alone[a] * alone[b] * alone[c]
        draws = others**3
        if others >= 3:
            # Inclusion and exclusion take out the draws in which one value fills two slots.
            all_running -= over_others(running[a] * running[b]) * alone[c]
            all_running -= over_others(running[a] * running[c]) * alone[b]
            all_running -= over_others(running[b] * running[c]) * alone[a]
            all_running += 2 * over_others(running[a] * running[b] * running[c])
            draws = others * (others - 1) * (others - 2)
        wins += (elapsed[slot] * running[slot] * all_running).sum(axis=-1) * _SPACING / draws
    return np.clip(wins / SLOTS, 1e-9, 1 - 1e-9)
