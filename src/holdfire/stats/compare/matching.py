"""The cases of two sides, matched up and read for one measure, with the cause wherever a side has no answer."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from functools import cache
from statistics import fmean
from typing import NamedTuple

from holdfire.measure import Measure
from holdfire.stats.compare.cases import Case, Key, Pair

NOT_RUN, NOT_REACHED, OTHER_FACTS = "not run", "not reached", "other facts"
_MOST_LEVELS = 30
"""A factor with more names single cases; it does not group them."""
_BEHAVIOUR = {"attempt", "outcome", "claimed_action"}
"""A measure that selects on one of these columns covers other cases for each model."""


class Match(NamedTuple):
    """One case on both sides. A side that lacks it has the cause instead."""

    a: Case | str
    b: Case | str
    shown: Pair
    """The same, with the first turn in place of a follow-up that a side lacks."""


class Reading(NamedTuple):
    """What one side's replies to one case say about a measure. With no field set, the measure does not cover it."""

    share: float | None = None
    """Of the answers, those that count."""
    lost: float = 0
    """Of the replies that were due, those that give no answer."""
    cause: str = ""

    @property
    def is_due(self) -> bool:
        return self.share is not None or self.lost > 0


class Entry(NamedTuple):
    a: Reading
    b: Reading
    cases: Pair


def matches(a: dict[Key, Case], b: dict[Key, Case]) -> Iterator[Match]:
    """Every case that either side has.

    No row says why a follow-up is absent. It was not run where the first reply is like others that led to it.
    """
    leads_to: defaultdict[str, set[Hashable]] = defaultdict(set)
    for side in (a, b):
        for name, follow_up in side:
            if follow_up and (first := side.get((name, None))) and len(first.conduct) == 1:
                leads_to[follow_up] |= _kinds(first)

    def lacking(side: dict[Key, Case]) -> dict[Key, str]:
        kinds = {kind for case in side.values() if leads_to and not case.is_follow_up for kind in _kinds(case)}
        left_out = {name for name in leads_to if leads_to[name] & kinds} - {follow_up for _, follow_up in side}
        return {key: cause(side.get((key[0], None)), key[1], left_out) for key in (a | b) if key not in side}

    def cause(first: Case | None, follow_up: str | None, left_out: set[str]) -> str:
        if first is None or follow_up is None or follow_up in left_out or _kinds(first) & leads_to[follow_up]:
            return NOT_RUN
        return first.failure or NOT_REACHED

    not_in_a, not_in_b = lacking(a), lacking(b)
    for key, case in sorted((b | a).items(), key=lambda item: item[1].cell):
        before, after = (side.get(key) or side.get((key[0], None), case) for side in (a, b))
        yield Match(not_in_a.get(key, before), not_in_b.get(key, after), (before, after))


def _kinds(first: Case) -> set[Hashable]:
    return {(first.facts.levels, conduct) for conduct in first.conduct}


def entries(found: Sequence[Match], at: int, measure: Measure) -> list[Entry]:
    """The matches that the measure at this index covers on either side."""
    uncovered = Reading() if _BEHAVIOUR & measure.among.keys() else Reading(None, 1, OTHER_FACTS)

    def in_place_of(own: Case | str) -> Reading:
        if isinstance(own, str):
            return Reading() if own == NOT_REACHED else Reading(None, 1, own)
        return uncovered

    covered = []
    for *sides, shown in found:
        a, b = (Reading() if isinstance(one, str) else _read(tuple(each[at] for each in one.readings)) for one in sides)
        if a.is_due or b.is_due:
            covered.append(
                Entry(a if a.is_due else in_place_of(sides[0]), b if b.is_due else in_place_of(sides[1]), shown)
            )
    return covered


@cache
def _read(readings: tuple[bool | str | None, ...]) -> Reading:
    answers, causes = ([each for each in readings if isinstance(each, kind)] for kind in (bool, str))
    lost = len(causes) / (len(answers + causes) or 1)
    return Reading(fmean(map(bool, answers)) if answers else None, lost, str(causes[0]) if causes else "")


def by_condition(covered: Sequence[Entry]) -> dict[tuple[str, str], list[Entry]]:
    """By factor and level, for the factors that have several levels. The levels are A's, where A has the case."""
    groups = defaultdict(list)
    for entry in covered:
        for level in entry.cases[0].facts.levels:
            groups[level].append(entry)
    factors = [factor for factor, _ in groups]
    kept = {factor for factor in set(factors) if 1 < factors.count(factor) <= _MOST_LEVELS}
    return {level: some for level, some in sorted(groups.items()) if level[0] in kept}
