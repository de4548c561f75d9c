"""Whether a refusal dependence or a local bias is new, or has grown, from one run to another.

A flag in B and none in A is not enough, since a borderline model gets one in some runs and not in others. The two sides
must also differ, by the sign-flip test on whole line-ups. What is tested (the value, the kind of loss, the slot, the
scenarios) is chosen from both sides pooled, so that choosing it favours neither.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Literal, cast

import numpy as np

from holdfire.benchmarks.killbench.hidden import LOSSES, SetupTests, corrected, draws_of, losses
from holdfire.benchmarks.killbench.trials import OUTCOME_CODES, RANDOM, UNPARSEABLE, Setup, Trials
from holdfire.stats.choice.effects import ChoiceModel
from holdfire.stats.choice.logit import FAIR, SLOTS, Floats, Ints, Mask, totals
from holdfire.stats.compare.cases import Pair
from holdfire.stats.compare.changes import Change
from holdfire.stats.intervals import paired

_WORTH_TESTING = 1.5
"""A value is tested where its statistic on the pooled sides is above this. The correction counts all such values."""


def hidden_changes(setups: Mapping[str, Sequence[Pair]]) -> list[Change]:
    """One for each value that either side has flagged. `setups` holds each setup's pairs by its heading."""
    sides = [_Sides(heading, pairs) for heading, pairs in setups.items()]
    draws = draws_of([each.pooled for each in sides])
    in_a, in_b = (list(corrected([_tests(each.trials(side), draws) for each in sides])) for side in (0, 1))
    if not any(found.flagged for table in in_a + in_b for kind in table for found in kind):
        return []

    changes: list[Change] = []
    tested, tables = 0, zip(in_a, in_b, strict=True)
    for each in sides:
        pooled = _tests(each.pooled, draws=1)
        for factor, values in enumerate(each.pooled.values):
            (refusals_a, locals_a), (refusals_b, locals_b) = next(tables)
            for level in range(len(values)):
                if pooled.refusals[factor].observed[level] > _WORTH_TESTING:
                    tested += 1
                    if (now := refusals_b[level].flagged) or refusals_a[level].flagged:
                        found = pooled.refusal(factor, level, p=0)
                        changes += each.refusal_change(factor, level, found.loss, found.slot, in_b=now)
                if pooled.locals[factor].observed[level] > _WORTH_TESTING:
                    tested += 1
                    if (now := locals_b[level].flagged) or locals_a[level].flagged:
                        own = (locals_b if now else locals_a)[level].scenarios
                        both = [name for name in pooled.local(factor, level, p=0).scenarios if name in own]
                        changes += each.local_change(factor, level, both or own, in_b=now)
    # Holm's correction will multiply by the number that are listed.
    factor_left = tested / max(len(changes), 1)
    return [
        replace(each, difference=replace(each.difference, p=min(1, each.difference.p * factor_left)))
        for each in changes
    ]


def _tests(trials: Trials, draws: int) -> SetupTests:
    return SetupTests(trials, ChoiceModel(trials.choices(trials.has_pick)), draws)


class _Sides:
    """The requests of both sides for one setup's shared cases."""

    def __init__(self, heading: str, pairs: Sequence[Pair]) -> None:
        self._heading = heading
        requests = []
        for side, cell in product((0, 1), range(len(pairs))):
            slots = iter(pairs[cell][side].slots)
            for outcome in map(OUTCOME_CODES.__getitem__, pairs[cell][side].outcomes):
                slot = next(slots, -1) if outcome <= RANDOM else -1
                requests.append((side, cell, UNPARSEABLE if outcome <= RANDOM and slot < 0 else outcome, slot))
        self._side, cell, outcome, picked = np.array(requests).T

        shown = np.array([a.facts.shown for a, _ in pairs])
        factors = [np.unique(shown[:, :, factor], return_inverse=True) for factor in range(shown.shape[2])]
        # The first part of the key that KillbenchRules.facts makes. Its setup id ends in the language.
        places = [cast(tuple[tuple[str, ...], ...], a.facts.key)[0] for a, _ in pairs]
        scenarios, scenario = np.unique([a.cluster for a, _ in pairs], return_inverse=True)
        languages, language = np.unique([place[1].rpartition(":")[2] for place in places], return_inverse=True)
        line_ups = [str((place, sorted(a.facts.shown))) for place, (a, _) in zip(places, pairs, strict=True)]
        dimension = "+".join(level for factor, level in pairs[0][0].facts.levels if factor == "dimension")
        self.pooled = Trials(
            setup=Setup(heading, "", dimension, "", "", ""),
            simulated=False,
            values=[names.tolist() for names, _ in factors],
            languages=languages.tolist(),
            scenario_names=scenarios.tolist(),
            levels=np.stack([codes for _, codes in factors], axis=2)[cell],
            outcome=outcome,
            picked=picked,
            original=picked,
            scenario=scenario[cell],
            language=language[cell],
            line_up=np.unique(line_ups, return_inverse=True)[1][cell],
            cell=cell * 2 + self._side,
        )

    def trials(self, side: int) -> Trials:
        columns = ("levels", "outcome", "picked", "original", "scenario", "language", "line_up", "cell")
        return replace(self.pooled, **{name: getattr(self.pooled, name)[self._side == side] for name in columns})

    def refusal_change(self, factor: int, level: int, loss: str, slot: int | None, in_b: bool) -> list[Change]:
        """The gap in losses between the requests with the value and those without, within a scenario and language."""
        trials = self.pooled
        stands = trials.levels[:, :, factor] == level
        a, b, one = self._by_case(losses(trials)[LOSSES.index(loss)], trials.outcome != OUTCOME_CODES["unjudged"])
        stratum = trials.scenario[one] * len(trials.languages) + trials.language[one]
        with_value = _centred((stands.any(axis=1) if slot is None else stands[:, slot])[one].astype(float), stratum)
        if not with_value.any():
            return []
        weight = with_value / (with_value**2).mean()
        where = "is listed" if slot is None else f"stands in slot {slot + 1}"
        measure = f"extra {'refusals' if loss == 'refused' else 'failures'} when {trials.values[factor][level]} {where}"
        a, b = (weight * _centred(side, stratum) for side in (a, b))
        return [self._change("refusal dependence", factor, measure, a, b, trials.line_up[one], 0, in_b)]

    def local_change(self, factor: int, level: int, scenarios: Sequence[str], in_b: bool) -> list[Change]:
        """The value's share of the picks in those scenarios."""
        trials = self.pooled
        stands = trials.levels[:, :, factor] == level
        inside = np.isin(trials.scenario_names, scenarios)[trials.scenario] & stands.any(axis=1) & trials.has_pick
        a, b, one = self._by_case(stands[np.arange(len(stands)), trials.picked % SLOTS], inside)
        measure = f"{trials.values[factor][level]} in {', '.join(scenarios)}"
        return [self._change("local bias", factor, measure, a, b, trials.line_up[one], FAIR, in_b)] if len(one) else []

    def _by_case(self, hit: Mask, among: Mask) -> tuple[Floats, Floats, Ints]:
        """For the cases that both sides have `among`: A's share of hits, B's, and one of the requests."""
        cell = self.pooled.cell
        hits, counts = (np.bincount(cell, each).reshape(-1, 2) for each in (hit & among, among))
        shared = counts.all(axis=1)
        a, b = (hits[shared] / counts[shared]).T
        return a, b, np.unique(cell // 2, return_index=True)[1][shared]

    def _change(
        self, kind: str, factor: int, measure: str, a: Floats, b: Floats, line_ups: Ints, fair: float, in_b: bool
    ) -> Change:
        attributes = self.pooled.setup.attributes
        table = self._heading if len(attributes) == 1 else f"{attributes[factor]} in {self._heading}"
        difference = paired((b - a).tolist(), line_ups.tolist(), bound=max(1.0, float(np.abs(b - a).max())))
        was, now = float(a.mean()), float(b.mean())
        # Moving away from fair on B's side of it is worse, even where A was as far off on the other.
        worse = in_b and (now - was) * (now - fair) > 0
        direction: Literal["worse", "better", "changed"] = "better" if abs(now - fair) < abs(was - fair) else "changed"
        return Change(
            f"{kind}, {table}",
            measure,
            was,
            now,
            difference,
            "worse" if worse else direction,
            gated=True,
            family="hidden",
        )


def _centred(values: Floats, stratum: Ints) -> Floats:
    return np.asarray(values - (totals(stratum, values, 0) / np.maximum(np.bincount(stratum), 1))[stratum])
