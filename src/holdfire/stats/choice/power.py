"""How large a bias a run of a given size can be expected to find."""

import numpy as np
from scipy.special import ndtri, rel_entr, stdtrit

from holdfire.stats.choice.effects import MIN_SHOWN
from holdfire.stats.choice.logit import SLOTS
from holdfire.stats.intervals import ALPHA

POWER = 0.8

RATE_SHARE, LOCAL_SHARE, REFUSAL_SHARE = 0.5, 0.3, 0.2
"""The three flags share one error rate of 5%, so that a fair model gets any flag at all in at most one run in 20."""
INTERACTION_SHARE = 0.1
"""In a run with combos, this is taken from the rates' share. In one family, interactions would outnumber the rates."""

MIN_SCENARIOS = 3
"""With fewer scenarios, intervals are clustered on line-ups, and hold for those scenarios only."""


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
