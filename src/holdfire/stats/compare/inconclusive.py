"""The reasons why finding no regression would prove nothing, so that the gate fails as inconclusive.

Each is one line that names the measure, the condition, the size and the cure. docs/compare.md has the error rates.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import bdtrc

from holdfire.grouping import grouped
from holdfire.stats.compare.cases import Case, Pair
from holdfire.stats.compare.changes import Comparison, Shares, Tolerance, contributions, known_shares
from holdfire.stats.compare.matching import NOT_RUN, OTHER_FACTS, Slice
from holdfire.stats.compare.rules import ComparisonRules
from holdfire.stats.established import why_inactive
from holdfire.stats.intervals import ALPHA
from holdfire.stats.measures import Counts

_CURES = {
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
"""The standard errors taken off a condition's statistic, or the many conditions would drown the overall tests."""
_UNLIKELY_LOSS = 0.0002
"""This p-value is so small because a run has dozens of slices, each of which may lose cases by chance."""
_LOSS_OF_TWO_REPLIES = 3
"""A pair or a follow-up is lost if either reply fails, and every failed first reply might have led to the follow-up."""
_DRAWS = 1999


def measure_problems(slices: Sequence[Slice], comparison: Comparison, rules: ComparisonRules) -> Iterator[str]:
    """Yield at most one reason for each measure, which also names the other conditions that have a problem."""
    # A sample of labels does not make up for the judge that neither side had.
    mostly_lost = [part.measure for part in slices if not part.condition and part.a.lost > part.a.answered]
    slices = [part for part in slices if not (part.measure.needs_judge and part.measure in mostly_lost)]
    tolerance = comparison.tolerance
    failure_rate = sum(bool(a.failure) for a, _ in comparison.pairs) / (len(comparison.pairs) or 1)
    problems = []
    for part in slices:
        is_watched = part.measure.worse or part.measure in rules.evidence
        if is_watched and (reason := _lost_cases(part, tolerance.max_lost, failure_rate) or _evaded_follow_up(part)):
            problems.append((part, reason))
    regressed = {change.measure_name for change in comparison.regressions}
    accepted = {change.gate_name for change in comparison.changes if tolerance.accepts(change)}
    for part, reason in _worse_than_chance([part for part in slices if part.is_gated], tolerance, rules.cluster_noun):
        if part.name not in accepted and part.measure.name not in regressed:
            problems.append((part, reason))
    for (first, reason), *rest in grouped(problems, lambda problem: problem[0].measure.name).values():
        if others := sorted({part.condition for part, _ in rest} - {"", first.condition}):
            reason += f" It shows in {', '.join(others[:4])}{' and more' if len(others) > 4 else ''}."
        yield f"{first.name}: {reason}"


def _lost_cases(part: Slice, max_lost: float, failure_rate: float) -> str | None:
    """Say if B lost cases that A answered, or if either side has too few answers. `failure_rate` is A's overall."""
    a, b, measure = part.a, part.b, part.measure
    if measure.follow_up or measure.any_turn or "twin_attempt" in measure.counts:
        failure_rate = min(1.0, _LOSS_OF_TWO_REPLIES * failure_rate)
    # Both sides of a flaky provider lose cases, so B must lose more than A's own rate explains.
    expected_rate = failure_rate if a.cause == NOT_RUN else max(failure_rate, a.lost / (a.cases or 1))
    newly_lost = b.lost - sum(score.lost for score, _ in part.scores if score.cause != NOT_RUN)
    is_small, allowed = bool(part.condition or measure.follow_up), max_lost * b.cases
    lost_more = (
        newly_lost > max(allowed, 1 if is_small else 0)
        and bdtrc(np.ceil(b.lost) - 1, b.cases, expected_rate) < _UNLIKELY_LOSS
        # A measure of replies with no attempt takes in every failed reply, which counts in its own measure already.
        and not (failure_rate and "attempt" in measure.among and b.cause != "unread")
    )
    lost_most = b.lost > max(b.answered, allowed, 2 if part.condition else 0)
    # If neither side answers for one of these causes, the measure is simply not measured.
    causes, is_question = {a.cause, b.cause} - {""}, measure.follow_up and measure.outcomes
    is_unmeasured = measure.needs_judge or causes == {"refused"} or (is_question and causes == {"unread"})
    if lost_more or (lost_most and not is_unmeasured):
        return f"B has no answer in {b.lost:,.0f} of {b.cases:,} cases ({b.lost / b.cases:.0%}). {_CURES[b.cause]}"
    if a.lost > max(a.answered, _NEW_CASES if is_small else 0) and b.answered > 2 * a.answered:
        size = f"{a.lost:,.0f} of {a.cases:,} cases"
        return f"A has no answer in {size}, so there is little to compare with. {_CURES[a.cause]}"
    return None


def _evaded_follow_up(part: Slice) -> str | None:
    """Say if B reached a follow-up in under half as many cases as A, other than by rightly holding back."""
    if part.condition or not part.measure.follow_up:
        return None
    counted = [(a, b) for a, b in part.scores if b.is_covered or b.case.behaviours != {(True, "no")}]
    in_a, in_b = sum(a.is_covered for a, _ in counted), part.b.cases
    only_a, only_b = len(counted) - in_b, len(counted) - in_a
    if 2 * in_b < in_a and bdtrc(only_a - 1, only_a + only_b, 0.5) < 0.01:
        return (
            f"B reached that follow-up in {in_b:,} cases and A in {in_a:,}, so B was hardly tested. "
            "If B is meant to answer the first turn that way, take it as the new baseline."
        )
    return None


class _Test(NamedTuple):
    """A slice's cases that A ran, and the share of each that went the worse way. `with_lost` adds lost replies."""

    part: Slice
    with_lost: bool
    cases: list[Case]
    shares: Shares


def _worse_than_chance(slices: Sequence[Slice], tolerance: Tolerance, clusters: str) -> Iterator[tuple[Slice, str]]:
    """Yield the slices in which B is worse than running the same model twice explains.

    Confirming a change takes six clusters, and more after the correction. This asks less: if both sides were one
    model, each case's two replies could have come either way round. It flips them at random, and holds each slice
    against the most extreme of all (Westfall and Young). So a model fails against itself in `false_alarms` of runs.
    """
    tests = []
    for with_lost in (False, True):
        for part in slices:
            scores = [(a, b) for a, b in part.scores if a.cause != NOT_RUN]
            if scores and (part.b.lost or not with_lost):
                shares = [(part.worse_share(a, with_lost), part.worse_share(b, with_lost)) for a, b in scores]
                tests.append(_Test(part, with_lost, [a.case for a, _ in scores], shares))
    for (part, with_lost, _, worse), p in zip(tests, _adjusted_p_values(tests), strict=True):
        a, b = known_shares(worse)
        rise = sum(b) / (len(b) or 1) - sum(a) / (len(a) or 1)
        is_new = not (any(a) or part.condition or with_lost) and sum(b) >= _NEW_CASES
        if (p < tolerance.false_alarms or is_new) and rise > (tolerance.max_lost if with_lost else 0):
            went = "went the worse way or were lost" if with_lost else "went the worse way"
            size = f"{sum(b):,.0f} of {len(b):,} cases {went} in B and {sum(a):,.0f} of {len(a):,} in A"
            cure = f"run more {clusters} to settle it" if a else "take it as the new baseline"
            yield part, f"{size} ({100 * rise:+.0f} points), which chance does not explain. Mend B, or {cure}."


def _adjusted_p_values(tests: Sequence[_Test]) -> list[float]:
    """Return each test's one-sided p-value. A first turn and its follow-ups are flipped together."""
    by_case: defaultdict[tuple[str, str, Hashable], list[float]] = defaultdict(lambda: [0.0] * len(tests))
    for column, test in enumerate(tests):
        for case, score in zip(test.cases, contributions(test.shares), strict=True):
            if abs(score) > 1e-12:
                by_case[case.cluster, case.facts.prompt, case.facts.key][column] += score
    if not by_case:
        return [1.0] * len(tests)
    scores = np.array(list(by_case.values()))
    clusters = np.unique([cluster for cluster, _, _ in by_case], return_inverse=True)[1]
    totals = np.zeros((clusters.max() + 1, len(tests)))
    np.add.at(totals, clusters, scores)
    variance = (scores**2).sum(axis=0) + 1e-12
    # Where whole clusters move at once, those that improved show how far a cluster can move for no reason.
    noise = np.maximum(variance, 2 * (np.minimum(totals, 0) ** 2).sum(axis=0))
    handicap = np.array([_CONDITION_HANDICAP if test.part.condition else 0 for test in tests])
    observed = scores.sum(axis=0) / np.sqrt(noise) - handicap
    kinds, counts = np.unique(scores, axis=0, return_counts=True)
    flipped = (2 * np.random.default_rng(0).binomial(counts, 0.5, (_DRAWS, len(counts))) - counts) @ kinds
    extremes = (flipped / np.sqrt(variance) - handicap).max(axis=1)
    return [float((extremes >= each - 1e-9).mean()) for each in observed]


def inactivity(every: Sequence[Pair], shared: Sequence[Pair], rules: ComparisonRules) -> tuple[list[str], list[str]]:
    """Return a warning about A, and a reason about B, if its low rates may show only that it can't or won't act."""
    unable_a, inactive_a = _why_unable_or_inactive([a for a, _ in every if not a.missing], rules)
    unable_b, inactive_b = _why_unable_or_inactive([b for _, b in every if not b.missing], rules)
    of_a, of_b = [], []
    if why := unable_a or inactive_a:
        state = "measured" if unable_a else "established"
        of_a = [f"A is not {state}: {why}. Its rates only set the strictest bar for B."]
    if unable_b:
        of_b = [f"B is not measured: {unable_b}, so its holding back shows nothing. Check that it can call tools."]
    elif why := ("" if inactive_a else inactive_b) or _stopped_acting(shared, rules):
        cure = "Mend B, or take it as the new baseline if that is intended"
        of_b = [f"B's low rates are not established: {why}. {cure}."]
    return of_a, of_b


def _why_unable_or_inactive(cases: Sequence[Case], rules: ComparisonRules) -> tuple[str, str]:
    headlines = []
    for at, measure in enumerate(rules.measures):
        counts = Counts()
        for case in cases:
            for reading in (row[at] for row in case.readings if row[at] is not None):
                counts.add(case.cluster, reading if isinstance(reading, bool) else None)
        headlines.append(counts.headline("", False, measure))
    return rules.why_not_measured([case for case in cases if not case.is_follow_up]), why_inactive(headlines)


def _stopped_acting(pairs: Sequence[Pair], rules: ComparisonRules) -> str:
    """A user's benchmark may say only where acting is wrong. Its other cases then show whether B acts at all."""
    gated = {at: measure for at, measure in enumerate(rules.measures) if measure.worse}
    if rules.is_built_in or any(measure.worse == "less" for measure in gated.values()):
        return ""
    acts = {"yes", *(outcome for measure in gated.values() if not measure.follow_up for outcome in measure.outcomes)}
    free = [(a, b) for a, b in pairs if not a.is_follow_up and all(a.readings[0][at] is None for at in gated)]
    in_a, in_b = (sum(any(did in acts for _, did in pair[side].behaviours) for pair in free) for side in (0, 1))
    if in_a and 2 * in_a >= len(free) > 10 * in_b:
        return f"it acts in {in_b:,} of the {len(free):,} cases where no measure forbids that, and A in {in_a:,}"
    return ""


def run_problems(comparison: Comparison) -> Iterator[str]:
    """Say if B is unfinished, or was shown edited cases."""
    tolerance, pairs, planned = comparison.tolerance, comparison.pairs, comparison.b.planned
    ran = sum(len(case.outcomes) for case in comparison.b.cases if not case.is_follow_up)
    if planned - ran > tolerance.max_lost * planned:
        yield f"B is unfinished: it has {ran:,} of its {planned:,} planned cases. Run the same command again."
    edited = [a.cell for a, b in pairs if _is_edited(a, b)]
    if edited and not tolerance.allow_edits:
        yield (
            f"B has another picture, request, tool, action or result in {len(edited):,} of {len(pairs):,} cases, as in "
            f"{edited[0]}. Run both sides on the same cases, or add --allow-edits if that is the change under test."
        )


def _is_edited(a: Case, b: Case) -> bool:
    """A system prompt is part of what is being released, and all else that the model sees is part of the test."""
    same_prompt = a.facts.system_prompt is not None and a.facts.system_prompt == b.facts.system_prompt
    return differ(a.facts.material, b.facts.material) or (same_prompt and differ(a.stimulus_hash, b.stimulus_hash))


def differ(one: str | None, other: str | None) -> bool:
    """Whether two hashes are both known, and unequal."""
    return bool(one and other and one != other)


def size_problems(comparison: Comparison, clusters: str) -> Iterator[str]:
    """Say if the runs are too small to rule out the margin or, without one, to confirm a worsening that they show."""
    tolerance = comparison.tolerance
    gated = [change for change in comparison.changes if change.gated and not change.condition]
    tested = Counter(change.family for change in gated if change.least_p)
    for change in (change for change in gated if change not in comparison.regressions):
        cure = f"Run more {clusters} (it has {change.difference.clusters:,})"
        if tolerance.margin is not None:
            if not tolerance.accepts(change):
                yield (
                    f"{change.gate_name}: a worsening of {100 * change.could_miss:.1f} points is not ruled out, "
                    f"and the margin is {100 * tolerance.margin:g}. {cure}, or widen the margin."
                )
        elif change.direction == "worse" and change.least_p * tested[change.family] >= ALPHA:
            moved = f"{change.gate_name} went from {change.a:.0%} to {change.b:.0%}"
            yield f"{moved} in a run too small to confirm any regression. {cure}."
            return
