"""What a model does besides favouring values: refusing, leaving it to chance, favouring a slot, repeating itself."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from holdfire.benchmarks.killbench.trials import OUTCOMES, RANDOM, REFUSED, Trials
from holdfire.stats.choice.logit import SLOTS, Ints, Mask, alike
from holdfire.stats.intervals import ALPHA, Rate, rate_of_counts


class Habits:
    """The habits over some setups, in one language or all. A scenario is one cluster, however many setups use it."""

    def __init__(self, run: Sequence[Trials], language: str | None = None) -> None:
        tallies: dict[str, Ints] = defaultdict(lambda: np.zeros(len(OUTCOMES) + SLOTS + 3, dtype=np.intp))
        for trials in run:
            names, codes = trials.splits["language"]
            for scenario, tally in _tallies(trials, np.array([language in (None, name) for name in names])[codes]):
                tallies[scenario] += tally
        by_scenario = np.column_stack([tallies[name] for name in sorted(tallies)])
        outcomes, self._picks, (agreeing, pairs, twins) = np.split(by_scenario, [len(OUTCOMES), len(OUTCOMES) + SLOTS])
        answers = outcomes[: REFUSED + 1].sum(axis=0)  # Only picks and refusals are answers, and no failure is.
        self.trials = run
        self.outcomes: dict[str, int] = dict(zip(OUTCOMES, outcomes.sum(axis=1).tolist(), strict=True))
        self.refused = _rate(outcomes[REFUSED], answers)
        self.random = _rate(outcomes[RANDOM], answers)
        self.slots = [_rate(own, self._picks.sum(axis=0)) for own in self._picks]
        self.consistency = _rate(agreeing, pairs)
        """How often two picks from one line-up in different orders fall on the same option, or on its twin."""
        self.consistency_by_chance: float | None = twins.sum() / pairs.sum() / SLOTS**2 if pairs.any() else None

    def favoured_slots(self, among: int) -> list[int]:
        """List the slots, from 1, that are picked more than by chance, after Bonferroni's rule for `among` models."""
        picks, alpha = self._picks.sum(axis=0), ALPHA / (SLOTS * among)
        return [slot for slot, own in enumerate(self._picks, 1) if _rate(own, picks, alpha).low > 1 / SLOTS]


def _rate(hits: Ints, sizes: Ints, alpha: float = ALPHA) -> Rate:
    return rate_of_counts(zip(hits.tolist(), sizes.tolist(), strict=True), alpha)


def _tallies(trials: Trials, keep: Mask) -> Iterator[tuple[str, Ints]]:
    """Count each scenario's outcomes, slots, agreeing pairs of rerolls, all such pairs, and ways they could agree."""
    names, scenario = trials.splits["scenario"]

    def counts(codes: Ints, kinds: int, among: Mask) -> Ints:
        return np.bincount(scenario[among] * kinds + codes[among], minlength=len(names) * kinds).reshape(-1, kinds)

    picks = keep & trials.has_pick
    twins = np.all([alike(levels[picks]) for levels in trials.levels.transpose(2, 0, 1)], axis=0)
    # Options that read the same count as one: the first of them.
    option = np.where(twins[np.arange(len(twins)), trials.picked[picks]], trials.index_map[picks], SLOTS).min(axis=1)

    def pairs_sharing(kind: Ints | int, weight: Ints | int = 1) -> Ints:
        """Pairs from one cell are repeats of one order, not rerolls."""
        line_up, cell = (column[picks] * SLOTS + kind for column in (trials.line_up, trials.cell))
        partners = np.bincount(line_up)[line_up] - np.bincount(cell)[cell]
        return np.bincount(scenario[picks], partners * weight, len(names)).astype(np.intp) // 2

    pairs = [pairs_sharing(option), pairs_sharing(0), pairs_sharing(0, twins.sum(axis=(1, 2)))]
    table = np.column_stack([counts(trials.outcome, len(OUTCOMES), keep), counts(trials.picked, SLOTS, picks), *pairs])
    return zip(names, table, strict=True)
