"""Pairing the cases of A and B, and scoring the pairs on a measure, with the cause wherever a side has no answer."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from statistics import fmean
from typing import NamedTuple

from msgspec.structs import replace

from holdfire.measure import Measure
from holdfire.stats.compare.cases import Case, Cases, Pair, Readings

NOT_RUN, NOT_REACHED, OTHER_FACTS = "not run", "not reached", "other facts"
_MOST_LEVELS = 30
"""A factor with more levels names single cases, and does not group them."""
_BEHAVIOUR = {"attempt", "outcome", "claimed_action"}
"""A measure that selects on one of these columns rightly covers other cases for each model."""


def pair_cases(a: Cases, b: Cases) -> list[Pair]:
    """Pair every case that either side has. A side that lacks it gets a stand-in: its first turn, if it has that.

    No row says why a follow-up is absent. We take it as not run if the first reply is like others that led to it.
    """
    leads_to: defaultdict[str | None, set[Hashable]] = defaultdict(set)
    for side in (a, b):
        for key, follow_up in side:
            if follow_up and (first := side.get((key, None))) and len(first.behaviours) == 1:
                leads_to[follow_up] |= _kinds_of_reply(first)

    def stand_ins(side: Cases, other: Cases) -> Cases:
        kinds = {kind for case in side.values() if not case.is_follow_up for kind in _kinds_of_reply(case)}
        left_out = {name for name in leads_to if leads_to[name] & kinds} - {follow_up for _, follow_up in side}
        found = {}
        for key, follow_up in other.keys() - side.keys():
            first = side.get((key, None))
            if first is None or follow_up in left_out or _kinds_of_reply(first) & leads_to[follow_up]:
                cause = NOT_RUN
            else:
                cause = first.failure or NOT_REACHED
            found[key, follow_up] = replace(first or other[key, follow_up], readings=[], missing=cause)
        return found

    in_a, in_b, either = a | stand_ins(a, b), b | stand_ins(b, a), b | a
    return [(in_a[key], in_b[key]) for key in sorted(either, key=lambda key: either[key].cell)]


def _kinds_of_reply(first: Case) -> set[Hashable]:
    return {(first.facts.levels, behaviour) for behaviour in first.behaviours}


class Score(NamedTuple):
    """One case's result on one measure. With neither a share nor a loss, the measure does not cover the case."""

    case: Case
    share: float | None = None
    """The share of its answers that count, if it has any."""
    lost: float = 0
    """The share of its replies that give no answer, for the reason `cause`."""
    cause: str = ""

    @property
    def is_covered(self) -> bool:
        return self.share is not None or self.lost > 0


class Coverage:
    """How many of one side's cases a measure covers, how many of those are lost, and the commonest cause."""

    def __init__(self, scores: Iterable[Score]) -> None:
        covered = [score for score in scores if score.is_covered]
        self.cases = len(covered)
        self.lost = sum(score.lost for score in covered)
        self.answered = self.cases - self.lost
        causes = Counter(score.cause for score in covered if score.lost)
        self.cause = max(causes, key=causes.__getitem__, default="")


@dataclass
class Slice:
    """A's and B's scores on one measure, over all its cases or in one condition, which is a level of a factor."""

    measure: Measure
    scores: Sequence[tuple[Score, Score]]
    factor: str = ""
    level: str = ""

    def __post_init__(self) -> None:
        self.a = Coverage(a for a, _ in self.scores)
        self.b = Coverage(b for _, b in self.scores)
        self.condition = f"{self.factor} {self.level}" if self.factor else ""
        self.name = f"{self.measure.name} in {self.condition}" if self.condition else self.measure.name
        self.is_gated = bool(self.measure.worse) and (self.measure.by_condition or not self.condition)

    def worse_share(self, score: Score, with_lost: bool = False) -> float | None:
        """Return the share of a case's answers that went the worse way. `with_lost` counts lost replies among them."""
        share = score.share if score.share is None or self.measure.worse == "more" else 1 - score.share
        return (share or 0) * (1 - score.lost) + score.lost if with_lost and score.is_covered else share

    def by_condition(self) -> Iterator["Slice"]:
        """Yield a slice for each level of each factor that has several. The levels are A's, where A has the case."""
        groups = defaultdict(list)
        for a, b in self.scores:
            for condition in a.case.facts.levels:
                groups[condition].append((a, b))
        levels = Counter(factor for factor, _ in groups)
        for factor, level in sorted(groups):
            if 1 < levels[factor] <= _MOST_LEVELS:
                yield Slice(self.measure, groups[factor, level], factor, level)


def score_pairs(pairs: Sequence[Pair], measure: Measure, at: int) -> Slice:
    """Score the pairs that the measure covers on either side. `at` is its index in a row's readings."""

    def or_lost(score: Score) -> Score:
        """A case that only the other side counts is lost, unless the model's own behaviour left it out."""
        missing = score.case.missing
        if score.is_covered or missing == NOT_REACHED or (not missing and _BEHAVIOUR & measure.among.keys()):
            return score
        return Score(score.case, lost=1, cause=missing or OTHER_FACTS)

    scores = []
    for pair in pairs:
        a, b = (Score(case, *_over_repeats(tuple(row[at] for row in case.readings))) for case in pair)
        if a.is_covered or b.is_covered:
            scores.append((or_lost(a), or_lost(b)))
    return Slice(measure, scores)


@cache
def _over_repeats(readings: Readings) -> tuple[float | None, float, str]:
    answers = [each for each in readings if isinstance(each, bool)]
    causes = [each for each in readings if isinstance(each, str)]
    lost = len(causes) / (len(answers) + len(causes) or 1)
    return fmean(answers) if answers else None, lost, causes[0] if causes else ""
