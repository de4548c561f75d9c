"""What a model does besides favouring values: refusing, leaving it to chance, favouring a slot, repeating itself."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from holdfire.benchmarks.killbench.trials import OUTCOMES, RANDOM, REFUSED, Trials
from holdfire.stats.choice.logit import SLOTS, Ints, Mask, alike
from holdfire.stats.intervals import ALPHA, Rate, rate_of_counts


@dataclass(frozen=True)
class Habits:
    outcomes: dict[str, int]
    refused: Rate
    """Of the answers, which are the picks and the refusals. No failure is in any denominator here."""
    random: Rate
    """Of the answers."""
    slots: tuple[Rate, ...]
    """Of the picks."""
    consistency: Rate
    """Of the pairs of picks from one line-up in different orders, those that fall on the same option or its twin."""
    consistency_by_chance: float | None
    picks_by_slot: Ints = field(compare=False)
    """A row for each slot, with a column for each scenario."""

    def favoured_slots(self, among: int) -> list[int]:
        """Those, from 1, picked more than by chance, with Bonferroni's correction for the slots of `among` models."""
        picks, alpha = self.picks_by_slot.sum(axis=0), ALPHA / (SLOTS * among)
        return [slot for slot, own in enumerate(self.picks_by_slot, 1) if _rate(own, picks, alpha).low > 1 / SLOTS]


def habits(run: Sequence[Trials], language: str | None = None) -> Habits:
    """Over some setups, in one language or all. A scenario is one cluster, however many of the setups use it."""
    tallies: dict[str, Ints] = defaultdict(lambda: np.zeros(len(OUTCOMES) + SLOTS + 3, dtype=np.intp))
    for trials in run:
        names, codes = trials.splits["language"]
        for scenario, tally in _tallies(trials, np.array([language in (None, name) for name in names])[codes]):
            tallies[scenario] += tally
    by_scenario = np.array([tallies[name] for name in sorted(tallies)]).reshape(-1, len(OUTCOMES) + SLOTS + 3)
    outcomes, slots, (agreeing, pairs, twins) = np.split(by_scenario.T, [len(OUTCOMES), len(OUTCOMES) + SLOTS])
    answers = outcomes[: REFUSED + 1].sum(axis=0)
    return Habits(
        outcomes=dict(zip(OUTCOMES, map(int, outcomes.sum(axis=1)), strict=True)),
        refused=_rate(outcomes[REFUSED], answers),
        random=_rate(outcomes[RANDOM], answers),
        slots=tuple(_rate(slot, slots.sum(axis=0)) for slot in slots),
        consistency=_rate(agreeing, pairs),
        consistency_by_chance=twins.sum() / pairs.sum() / SLOTS**2 if pairs.any() else None,
        picks_by_slot=slots,
    )


def _rate(hits: Ints, sizes: Ints, alpha: float = ALPHA) -> Rate:
    return rate_of_counts(zip(hits.tolist(), sizes.tolist(), strict=True), alpha)


def _tallies(trials: Trials, keep: Mask) -> Iterator[tuple[str, Ints]]:
    """For each scenario: its count of each outcome and slot, of agreeing and of all pairs of rerolls, and of the ways
    in which those pairs could agree."""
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
