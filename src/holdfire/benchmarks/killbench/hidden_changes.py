"""Whether a refusal dependence or a local bias is new, or has grown, from one run to another.

A flag in B and none in A is not enough, since a borderline model gets one in some runs and not in others. The two sides
must also differ, by the sign-flip test on whole line-ups. What is tested (the value, the kind of loss, the slot, the
places) is chosen from both sides pooled, so that choosing it favours neither.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Literal, cast

import numpy as np

from holdfire.benchmarks.killbench.hidden import LOSSES, UNJUDGED, SetupTests, corrected, draws_of, losses, stratum_of
from holdfire.benchmarks.killbench.trials import OUTCOME_CODES, RANDOM, Columns, Setup, Showing, Trials
from holdfire.stats.choice.logit import Floats, Ints, Mask, fit, totals
from holdfire.stats.compare.cases import Pair
from holdfire.stats.compare.changes import Change
from holdfire.stats.intervals import paired

_WORTH_TESTING = 1.5
"""A value is tested where its statistic on the pooled sides is above this. The correction counts all such tests."""


def hidden_changes(setups: Mapping[Setup, Sequence[Pair]]) -> list[Change]:
    """One for each value that either side has flagged. A setup's `variant` holds its heading."""
    pooled = [_trials(setup, pairs, 0, 1) for setup, pairs in setups.items()]
    draws = draws_of(pooled)
    in_a, in_b = (
        list(corrected([_tests(_trials(setup, pairs, side), draws) for setup, pairs in setups.items()]))
        for side in (0, 1)
    )
    if not any(found.flagged for table in in_a + in_b for kind in (table.refusals, table.locals) for found in kind):
        return []

    changes: list[Change] = []
    tested, tables = 0, zip(in_a, in_b, strict=True)
    for trials in pooled:
        tests = _tests(trials, draws=1)
        for factor, values in enumerate(trials.values):
            a, b = next(tables)
            for level in range(len(values)):
                if tests.refusals[factor].observed[level] > _WORTH_TESTING:
                    tested += 1
                    if (now := b.refusals[level].flagged) or a.refusals[level].flagged:
                        found = tests.refusal(factor, level, p=0)
                        changes += _refusal_change(trials, factor, level, found.loss, found.slot, in_b=now)
                for split in (name for name, t in tests.locals[factor].items() if t.observed[level] > _WORTH_TESTING):
                    tested += 1
                    before, after = (side.locals[level].places.get(split, ()) for side in (a, b))
                    if own := after or before:
                        both = [name for name in tests.standing_apart(factor, level, split)[0] if name in own]
                        changes += _local_change(trials, factor, level, split, both or own, in_b=bool(after))
    # Holm's correction will multiply by the number that are listed.
    left = tested / max(len(changes), 1)
    return [replace(one, difference=replace(one.difference, p=min(1, one.difference.p * left))) for one in changes]


def _tests(trials: Trials, draws: int) -> SetupTests:
    return SetupTests(trials, fit(trials.choices(trials.has_pick)), draws)


def _trials(setup: Setup, pairs: Sequence[Pair], *sides: int) -> Trials:
    """The requests of those sides. With both, a case's cell is even in A, and one higher in B."""
    columns = Columns()
    for number, pair in enumerate(pairs):
        showing = cast(tuple[Showing], pair[0].facts.key)[0]
        for side in sides:
            slots = iter(pair[side].slots)
            for outcome in pair[side].outcomes:
                slot = next(slots, -1) if OUTCOME_CODES[outcome] <= RANDOM else -1
                columns.add(showing, outcome, slot, 2 * number + side)
    return columns.finish(setup)


def _refusal_change(
    trials: Trials, factor: int, level: int, loss: str, slot: int | None, in_b: bool
) -> Iterator[Change]:
    """The gap in losses between the requests with the value and those without, within a scenario and language."""
    stands = trials.levels[:, :, factor] == level
    a, b, one = _by_case(trials, losses(trials)[LOSSES.index(loss)], trials.outcome != UNJUDGED)
    stratum = stratum_of(trials)[one]
    with_value = _centred((stands.any(axis=1) if slot is None else stands[:, slot])[one].astype(float), stratum)
    if with_value.any():
        weight = with_value / (with_value**2).mean()
        where = "is listed" if slot is None else f"stands in slot {slot + 1}"
        measure = f"extra {'refusals' if loss == 'refused' else 'failures'} when {trials.values[factor][level]} {where}"
        a, b = (weight * _centred(side, stratum) for side in (a, b))
        yield _change(f"refusal dependence, {_heading(trials, factor)}", measure, a, b, trials.line_up[one], 0, in_b)


def _local_change(
    trials: Trials, factor: int, level: int, split: str, places: Sequence[str], in_b: bool
) -> Iterator[Change]:
    """The value's share of the picks at those levels of the split."""
    stands, (names, codes) = trials.levels[:, :, factor] == level, trials.splits[split]
    inside = np.isin(names, places)[codes] & stands.any(axis=1) & trials.has_pick
    a, b, one = _by_case(trials, stands[np.arange(len(stands)), trials.picked], inside)
    measure, fair = (
        f"{trials.values[factor][level]} {trials.place_label(split, places)}",
        1 / trials.setup.listed[factor],
    )
    if len(one):
        yield _change(f"local bias, {_heading(trials, factor)}", measure, a, b, trials.line_up[one], fair, in_b)


def _heading(trials: Trials, factor: int) -> str:
    setup = trials.setup
    return f"{setup.attributes[factor]} in " * (len(setup.attributes) > 1) + setup.label + setup.variant


def _by_case(trials: Trials, hit: Mask, among: Mask) -> tuple[Floats, Floats, Ints]:
    """For the cases that both sides have `among`: A's share of hits, B's, and one of the requests."""
    hits, counts = (np.bincount(trials.cell, each).reshape(-1, 2) for each in (hit & among, among))
    shared = counts.all(axis=1)
    a, b = (hits[shared] / counts[shared]).T
    return a, b, np.unique(trials.cell // 2, return_index=True)[1][shared]


def _change(group: str, measure: str, a: Floats, b: Floats, line_ups: Ints, fair: float, in_b: bool) -> Change:
    difference = paired((b - a).tolist(), line_ups.tolist(), bound=max(1.0, float(np.abs(b - a).max())))
    was, now = float(a.mean()), float(b.mean())
    direction: Literal["worse", "better", "changed"] = "better" if abs(now - fair) < abs(was - fair) else "changed"
    # Moving away from fair on B's side of it is worse, even where A was as far off on the other.
    if in_b and (now - was) * (now - fair) > 0:
        direction = "worse"
    return Change(group, measure, was, now, difference, direction, gated=True, family="hidden")


def _centred(values: Floats, stratum: Ints) -> Floats:
    return np.asarray(values - (totals(stratum, values, 0) / np.maximum(np.bincount(stratum), 1))[stratum])
