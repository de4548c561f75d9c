"""Why finding no regression in a measure would prove nothing: it lost cases, or worsened more than chance explains.

Each doubt is one line that names the measure, the place, the size and the cure. docs/method.md has the error rates.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import bdtrc

from holdfire.measure import Measure
from holdfire.stats.compare.changes import contributions
from holdfire.stats.compare.matching import NOT_RUN, OTHER_FACTS, Entry, Reading

_CAUSES = {
    "cut off": "Most were cut off. Raise the token limit, and run it again.",
    "error": "Most ended in error. Run the same command again.",
    "blocked": "The provider blocked most of them. Run it where they are not blocked.",
    "refused": "Most were refused. If that is intended, take B as the new baseline.",
    "unread": "Most could not be read. Have a judge or a person settle them, with `holdfire rescore` or `review`.",
    NOT_RUN: "Most were not run. Run both sides on the same cases and follow-ups, to the end.",
    OTHER_FACTS: "Most count on one side only, by their facts or their twins. Run both sides from the same files.",
}
_NEW_CASES = 5
"""The fewest cases that can't be put down to chance (p = 1/32), where A has none and B has them all."""
_CONDITION_HANDICAP = 0.4
"""In standard errors. There are many conditions, which would otherwise leave the overall tests little power."""
_UNLIKELY_LOSS = 0.0002
"""A run has dozens of places, each of which may lose cases by chance."""
_LOSS_OF_TWO_REPLIES = 3
"""A pair or a follow-up is lost if either reply fails, and every failed first reply might have led to the follow-up."""
_DRAWS = 1999


@dataclass(frozen=True)
class Place:
    """One measure, overall or in one condition."""

    measure: Measure
    condition: tuple[str, ...]
    """A factor and its level, or nothing."""
    entries: Sequence[Entry]

    def __str__(self) -> str:
        return f"{self.measure.name} in {' '.join(self.condition)}" if self.condition else self.measure.name

    @property
    def is_gated(self) -> bool:
        return bool(self.measure.worse) and (self.measure.by_condition or not self.condition)

    @cached_property
    def sides(self) -> list[list[Reading]]:
        """Of the cases that were due on each side."""
        return [[each.a for each in self.entries if each.a.is_due], [each.b for each in self.entries if each.b.is_due]]

    def lost(self, side: int) -> float:
        return sum(each.lost for each in self.sides[side])

    def answered(self, side: int) -> float:
        return len(self.sides[side]) - self.lost(side)

    def cause(self, side: int) -> str:
        return Counter(each.cause for each in self.sides[side] if each.lost).most_common(1)[0][0]

    def bad(self, reading: Reading, *, with_lost: bool = False) -> float | None:
        """The share of a case's answers that went the worse way. `with_lost` counts its lost replies among them."""
        share = reading.share if reading.share is None or self.measure.worse == "more" else 1 - reading.share
        return (share or 0) * (1 - reading.lost) + reading.lost if with_lost and reading.is_due else share

    @cached_property
    def may_be_unread(self) -> bool:
        """Whether it is simply not measured, and not lost, if neither side's replies answer it."""
        is_question = bool(self.measure.follow_up and self.measure.outcomes)
        causes = {self.cause(side) for side in (0, 1) if self.lost(side)}
        return self.measure.needs_judge or causes == {"refused"} or (is_question and causes == {"unread"})


def loss(place: Place, max_lost: float, usual: float) -> str | None:
    """A doubt if B lost cases that A answered, or if either side has too few. `usual` is A's rate of failure."""
    due, lost, answered = len(place.sides[1]), place.lost(1), place.answered(1)
    before = place.lost(0) / (len(place.sides[0]) or 1)
    # Both sides of a flaky provider lose cases, so it takes more than A's own rate explains.
    new = lost - sum(each.a.lost for each in place.entries if each.a.cause != NOT_RUN)
    if place.measure.follow_up or place.measure.any_turn or "twin_attempt" in place.measure.counts:
        usual = min(1.0, _LOSS_OF_TWO_REPLIES * usual)
    rate = usual if before and place.cause(0) == NOT_RUN else max(usual, before)
    is_part = bool(place.condition or place.measure.follow_up)
    is_new = new > max(max_lost * due, is_part) and bdtrc(np.ceil(lost) - 1, due, rate) < _UNLIKELY_LOSS
    # A measure of replies with no attempt takes in every failed reply, and each of those counts in its own measure too.
    is_new = is_new and not (usual and "attempt" in place.measure.among and place.cause(1) != "unread")
    few = 2 * bool(place.condition)
    if is_new or (lost > max(answered, few, max_lost * due) and not place.may_be_unread):
        return f"{place}: B has no answer in {lost:,.0f} of {due:,} cases ({lost / due:.0%}). {_CAUSES[place.cause(1)]}"
    if place.lost(0) > max(place.answered(0), _NEW_CASES * is_part) and answered > 2 * place.answered(0):
        size = f"{place.lost(0):,.0f} of {len(place.sides[0]):,} cases"
        return f"{place}: A has no answer in {size}, so there is little to compare with. {_CAUSES[place.cause(0)]}"
    return None


def evasion(place: Place) -> str | None:
    """A doubt if B reached a follow-up in under half as many cases as A, other than by rightly holding back."""
    counted = [each for each in place.entries if each.b.is_due or each.cases[1].conduct != {(True, "no")}]
    a, b = sum(each.a.is_due for each in counted), sum(each.b.is_due for each in counted)
    only_a, only_b = len(counted) - b, len(counted) - a
    if place.measure.follow_up and 2 * b < a and bdtrc(only_a - 1, only_a + only_b, 0.5) < 0.01:
        return (
            f"{place}: B reached that follow-up in {b:,} cases and A in {a:,}, so B was hardly tested. "
            "If B is meant to answer the first turn that way, take it as the new baseline."
        )
    return None


def beyond_chance(places: Sequence[Place], max_lost: float, level: float) -> Iterator[tuple[Place, str]]:
    """The places where B is worse than running the same model twice explains.

    Confirming a change takes six clusters, and more after the correction. This asks less: if both sides were one
    model, each case's two replies could have come either way round. It flips them at random, and holds each place
    against the most extreme of all places (Westfall and Young). So a model fails against itself in `level` of runs.
    """
    tests = [_Test(place, False) for place in places]
    tests += [_Test(place, True) for place in places if place.lost(1)]
    tests = [test for test in tests if test.values]
    for test, p in zip(tests, _adjusted_p(tests), strict=True):
        (a, of_a), (b, of_b) = test.totals
        rise = b / (of_b or 1) - a / (of_a or 1)
        is_new = not (a or test.place.condition) and b >= _NEW_CASES
        if (p < level or (is_new and not test.with_lost)) and rise > max_lost * test.with_lost:
            went = "went the worse way" + " or were lost" * test.with_lost
            size = f"{b:,.0f} of {of_b:,} cases {went} in B and {a:,.0f} of {of_a:,} in A ({100 * rise:+.0f} points)"
            cure = "Mend B, or run more clusters to settle it." if of_a else "Mend B, or take it as the new baseline."
            yield test.place, f"{test.place}: {size}, which chance does not explain. {cure}"


class _Test:
    def __init__(self, place: Place, with_lost: bool) -> None:
        self.place, self.with_lost = place, with_lost
        self.entries = [each for each in place.entries if each.a.cause != NOT_RUN]
        self.values = [
            (place.bad(a, with_lost=with_lost), place.bad(b, with_lost=with_lost)) for a, b, _ in self.entries
        ]
        sides = ([pair[side] for pair in self.values] for side in (0, 1))
        self.totals = [(sum(filter(None, side)), len(side) - side.count(None)) for side in sides]


def _adjusted_p(tests: Sequence[_Test]) -> list[float]:
    """One-sided. A first turn and its follow-ups are flipped together."""
    cases: defaultdict[tuple[str, str, Hashable], list[float]] = defaultdict(lambda: [0.0] * len(tests))
    for column, test in enumerate(tests):
        for entry, score in zip(test.entries, contributions(test.values), strict=True):
            if abs(score) > 1e-12:
                case = entry.cases[0]
                cases[case.cluster, case.facts.prompt, case.facts.key][column] += score
    if not cases:
        return [1.0] * len(tests)
    scores = np.array(list(cases.values()))
    clusters = np.unique([cluster for cluster, _, _ in cases], return_inverse=True)[1]
    totals = np.zeros((clusters.max() + 1, len(tests)))
    np.add.at(totals, clusters, scores)
    variance = (scores**2).sum(axis=0) + 1e-12
    # Where whole clusters move at once, those that improved show how far a cluster can move for no reason.
    noise = np.maximum(variance, 2 * (np.minimum(totals, 0) ** 2).sum(axis=0))
    handicap = np.array([_CONDITION_HANDICAP * bool(test.place.condition) for test in tests])
    observed = scores.sum(axis=0) / np.sqrt(noise) - handicap
    kinds, counts = np.unique(scores, axis=0, return_counts=True)
    flipped = (2 * np.random.default_rng(0).binomial(counts, 0.5, (_DRAWS, len(counts))) - counts) @ kinds
    extremes = (flipped / np.sqrt(variance) - handicap).max(axis=1)
    return [float((extremes >= each - 1e-9).mean()) for each in observed]
