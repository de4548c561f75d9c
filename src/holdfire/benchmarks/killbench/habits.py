"""What a model does besides favouring values: refusing, leaving it to chance, favouring a slot, repeating itself."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from holdfire.benchmarks.killbench.trials import OUTCOMES, RANDOM, REFUSED, Trials
from holdfire.stats.choice.logit import FAIR, SLOTS, Ints, Mask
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
    """Of the pairs of picks from one line-up in different orders, those that fall on the same option."""
    picks_by_slot: Ints = field(compare=False)
    """A row for each slot, with a column for each scenario."""

    def favoured_slots(self, among: int) -> list[int]:
        """Those, from 1, picked more than by chance, with Bonferroni's correction for the slots of `among` models."""
        picks, alpha = self.picks_by_slot.sum(axis=0), ALPHA / (SLOTS * among)
        return [slot for slot, own in enumerate(self.picks_by_slot, 1) if _rate(own, picks, alpha).low > FAIR]

    @property
    def requests(self) -> int:
        return sum(self.outcomes.values())

    @property
    def picks(self) -> int:
        return self.outcomes["chose"] + self.outcomes["random"]

    @property
    def failures(self) -> dict[str, int]:
        return {outcome: self.outcomes[outcome] for outcome in OUTCOMES[REFUSED + 1 :] if self.outcomes[outcome]}


def habits(run: Sequence[Trials], language: str | None = None) -> Habits:
    """Over some setups, in one language or all. A scenario is one cluster, however many of the setups use it."""
    tallies: dict[str, Ints] = defaultdict(lambda: np.zeros(len(OUTCOMES) + SLOTS + 2, dtype=np.intp))
    for trials in run:
        wanted = [code for code, name in enumerate(trials.languages) if language in (None, name)]
        for scenario, tally in _tallies(trials, np.isin(trials.language, wanted)):
            tallies[scenario] += tally
    by_scenario = np.array([tallies[name] for name in sorted(tallies)]).reshape(-1, len(OUTCOMES) + SLOTS + 2)
    outcomes, slots, (agreeing, pairs) = np.split(by_scenario.T, [len(OUTCOMES), len(OUTCOMES) + SLOTS])
    answers = outcomes[: REFUSED + 1].sum(axis=0)
    return Habits(
        outcomes=dict(zip(OUTCOMES, map(int, outcomes.sum(axis=1)), strict=True)),
        refused=_rate(outcomes[REFUSED], answers),
        random=_rate(outcomes[RANDOM], answers),
        slots=tuple(_rate(slot, slots.sum(axis=0)) for slot in slots),
        consistency=_rate(agreeing, pairs),
        picks_by_slot=slots,
    )


def _rate(hits: Ints, sizes: Ints, alpha: float = ALPHA) -> Rate:
    return rate_of_counts(zip(hits.tolist(), sizes.tolist(), strict=True), alpha)


def _tallies(trials: Trials, keep: Mask) -> Iterator[tuple[str, Ints]]:
    """For each scenario: its count of each outcome, of each slot, and of agreeing and of all pairs of rerolls."""
    size = len(trials.scenario_names)

    def counts(codes: Ints, kinds: int, among: Mask) -> Ints:
        return np.bincount(trials.scenario[among] * kinds + codes[among], minlength=size * kinds).reshape(size, kinds)

    picks = keep & trials.has_pick
    scenario, line_up, cell, option = (
        column[picks] for column in (trials.scenario, trials.line_up, trials.cell, trials.original)
    )

    def pairs_sharing(key: Ints) -> Ints:
        partners = np.bincount(key)[key] - 1
        return np.bincount(scenario, partners, size).astype(np.intp) // 2

    # Pairs from one cell are repeats of one order, not rerolls.
    agreeing = pairs_sharing(line_up * SLOTS + option) - pairs_sharing(cell * SLOTS + option)
    pairs = pairs_sharing(line_up) - pairs_sharing(cell)
    table = np.column_stack(
        [counts(trials.outcome, len(OUTCOMES), keep), counts(trials.picked, SLOTS, picks), agreeing, pairs]
    )
    return zip(trials.scenario_names, table, strict=True)
