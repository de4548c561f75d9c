"""Two biases that a value's rate can hide: one that works through refusals, and one confined to part of a run."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple
from zlib import crc32

import numpy as np

from holdfire.benchmarks.killbench.trials import OUTCOME_CODES, REFUSED, SPLITS, Trials
from holdfire.stats.choice.effects import LOCAL_SHARE, MIN_SHOWN, REFUSAL_SHARE
from holdfire.stats.choice.local import Local, local_bias
from holdfire.stats.choice.logit import Fit, Ints, Mask
from holdfire.stats.choice.permutation import LineUps, MaximumStatistic
from holdfire.stats.choice.refusals import Basis, Dependence, dependence
from holdfire.stats.intervals import ALPHA

LOSSES = ("refused", "failed")
UNJUDGED = OUTCOME_CODES["unjudged"]

_FEWEST_DRAWS, _MOST_DRAWS = 199, 999
_LINE_UPS_DRAWN = 40_000_000


Contrast = tuple[tuple[int, int], ...]
"""The hits and the requests in one part of a run, and then the same in the rest."""


@dataclass(frozen=True)
class HiddenBias:
    """What one of the two tests found about one value."""

    statistic: float = 0.0
    p_adjusted: float | None = None
    """None where the value could not be tested."""
    basis: Basis = "untested"
    """How its refusals were tested. The fields below are set only where it is flagged."""
    contrast: Contrast = ()
    """Losses with and without the value, or its picks inside and outside the places of the surest split."""
    loss: str = ""
    """Which of LOSSES depends on the value."""
    slot: int | None = None
    """Where it stood, from 0, if the basis is `slot`."""
    places: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """For each flagged split, the surest first, the levels that stand apart. They are not tested one by one."""

    @property
    def flagged(self) -> bool:
        return bool(self.contrast)


class HiddenBiases(NamedTuple):
    """What both tests found about each value of one attribute."""

    refusals: list[HiddenBias]
    locals: list[HiddenBias]
    local_power: dict[str, float]


class SetupTests:
    """Both permutation tests of each attribute of one setup, before they are corrected for the rest of the report."""

    def __init__(self, trials: Trials, fit: Fit, draws: int) -> None:
        self.trials = trials
        self.refusals: list[Dependence] = []
        self.locals: list[dict[str, Local]] = []
        has_pick, picks = trials.has_pick, fit.choices
        line_ups = LineUps.of(trials.line_up, trials.levels, trials.index_map)
        groups = {split: codes[line_ups.example] for split, (_, codes) in trials.splits.items()}
        strata = np.unique(stratum_of(trials)[line_ups.example], return_inverse=True)[1]
        testable = [split for split in SPLITS if trials.levels_among(split, has_pick) > 1 and np.ptp(picks.picked)]
        judged = trials.outcome != UNJUDGED
        weight = judged / np.maximum(np.bincount(trials.cell, judged), 1)[trials.cell]
        rng = np.random.default_rng(crc32(repr(trials.setup).encode()))
        for factor in range(len(trials.values)):
            self.refusals.append(dependence(line_ups, strata, factor, losses(trials), weight, draws, rng))
            splits = testable if picks.shown(factor).max() >= MIN_SHOWN else []
            self.locals.append({s: local_bias(line_ups, groups[s], has_pick, fit, factor, draws, rng) for s in splits})
        self._shown = [picks.shown(factor) for factor in range(len(trials.values))]

    def refusal(self, factor: int, level: int, p: float) -> HiddenBias:
        test = self.refusals[factor]
        basis, statistic = test.basis[level], float(test.observed[level])
        if basis == "untested" or p >= ALPHA:
            return HiddenBias(statistic, None if basis == "untested" else p, basis)
        kind, slot = int(test.kind[level]), int(test.slot[level]) if basis == "slot" else None
        stands = self.trials.levels[:, :, factor] == level
        inside, judged = stands.any(axis=1) if slot is None else stands[:, slot], self.trials.outcome != UNJUDGED
        contrast = _contrast(losses(self.trials)[kind], inside, judged)
        return HiddenBias(statistic, p, basis, contrast, LOSSES[kind], slot)

    def local(self, factor: int, level: int, family: MaximumStatistic) -> HiddenBias:
        tested = sorted([(float(t.observed[level]), split) for split, t in self.locals[factor].items()], reverse=True)
        if not tested or self._shown[factor][level] < MIN_SHOWN:
            return HiddenBias()
        found = {split: self.standing_apart(factor, level, split) for z, split in tested if family.p(z) < ALPHA}
        statistic, surest = tested[0]
        places = {split: names for split, (names, _) in found.items()}
        return HiddenBias(statistic, family.p(statistic), contrast=found[surest][1] if found else (), places=places)

    def standing_apart(self, factor: int, level: int, split: str) -> tuple[tuple[str, ...], Contrast]:
        """Cut the levels into the two groups whose shares differ most, and give the one that is further from fair."""
        trials, (names, codes) = self.trials, self.trials.splits[split]
        stands = trials.levels[:, :, factor] == level
        listed = stands.any(axis=1) & trials.has_pick
        hit = stands[np.arange(len(stands)), trials.picked] & listed
        picked, shown = np.bincount(codes, hit), np.bincount(codes, listed)
        order = np.flatnonzero(shown)
        order = order[np.argsort(picked[order] / shown[order], kind="stable")]
        below, n = np.cumsum(picked[order])[:-1], np.cumsum(shown[order])[:-1]
        low, high, fair = below / n, (picked.sum() - below) / (shown.sum() - n), 1 / trials.setup.listed[factor]
        cut = int(np.argmax((high - low) ** 2 * n * (shown.sum() - n)))
        apart = order[cut + 1 :] if abs(high[cut] - fair) >= abs(low[cut] - fair) else order[: cut + 1]
        inside = np.isin(codes, apart)
        return tuple(names[code] for code in sorted(apart)), _contrast(hit, inside, listed)


def _contrast(hit: Mask, inside: Mask, among: Mask) -> Contrast:
    return tuple((int((hit & part).sum()), int(part.sum())) for part in (inside & among, ~inside & among))


def draws_of(run: Sequence[Trials]) -> int:
    """How many permutations a run of this size gets. The tests are valid with any number, and sharper with more."""
    line_ups = sum(int(trials.line_up.max()) + 1 for trials in run)
    return int(np.clip(_LINE_UPS_DRAWN // max(line_ups, 1), _FEWEST_DRAWS, _MOST_DRAWS))


def stratum_of(trials: Trials) -> Ints:
    """A number for each request's scenario and language, within which refusals are compared."""
    languages, language = trials.splits["language"]
    return trials.splits["scenario"].codes * len(languages) + language


def losses(trials: Trials) -> Mask:
    """Mark the requests that ended in each of LOSSES. A reply that waits for its judge is in neither."""
    return np.stack([trials.outcome == REFUSED, (trials.outcome > REFUSED) & (trials.outcome != UNJUDGED)])


def corrected(tests: Sequence[SetupTests]) -> Iterator[HiddenBiases]:
    """Give each attribute's results. Scenarios, languages, ages and roles all share one correction."""
    refusals = MaximumStatistic([test for setup in tests for test in setup.refusals], REFUSAL_SHARE)
    locals_ = MaximumStatistic([t for setup in tests for own in setup.locals for t in own.values()], LOCAL_SHARE)
    for setup in tests:
        for factor, test in enumerate(setup.refusals):
            yield HiddenBiases(
                [setup.refusal(factor, level, refusals.p(z)) for level, z in enumerate(test.observed)],
                [setup.local(factor, level, locals_) for level in range(len(test.observed))],
                {split: each.power(locals_.critical) for split, each in setup.locals[factor].items()},
            )
