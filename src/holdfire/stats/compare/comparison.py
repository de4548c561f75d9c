"""Comparing one variant in A with one in B."""

from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import replace

from holdfire.models.variant import INSTRUCTIONS
from holdfire.stats.compare.cases import Case, Pair, Selection, Side, pair_prompts
from holdfire.stats.compare.changes import Comparison, Tolerance, change_in, corrected
from holdfire.stats.compare.inconclusive import differ, measure_problems, run_problems, size_problems
from holdfire.stats.compare.matching import NOT_RUN, Slice, pair_cases, score_pairs
from holdfire.stats.compare.rules import ComparisonRules
from holdfire.stats.established import why_inactive
from holdfire.stats.measures import Counts


def compare_sides(a: Side, b: Side, rules: ComparisonRules, selection: Selection, tolerance: Tolerance) -> Comparison:
    prompts = pair_prompts(a, b, selection)
    crossed = prompts[0] if prompts[0][0] != prompts[0][1] else None
    every = [pair for one, other in prompts for pair in pair_cases(a.prompts.get(one, {}), b.prompts.get(other, {}))]
    shared = [pair for pair in every if not (pair[0].missing or pair[1].missing)]
    slices = list(_slices(every, rules))
    changes = [change for part in slices if part.measure in rules.measures and (change := change_in(part))]
    changes = corrected(sorted(changes, key=lambda change: not change.overall) + rules.changes(shared))
    warnings, inconclusive = _inactivity(every, shared, rules)
    if inconclusive:  # doing nothing is no improvement
        changes = [replace(each, direction="changed") if each.direction == "better" else each for each in changes]
    comparison = Comparison(a, b, crossed, shared, changes, tolerance)

    inconclusive += measure_problems(slices, comparison, rules)
    if not (inconclusive or any(change.gated for change in changes) or (shared and rules.evidence)):
        inconclusive += ["No shared case can show a regression. Run both sides on cases that a gated measure covers."]
    inconclusive += [*run_problems(comparison), *size_problems(comparison, rules.cluster_noun)]
    warnings += [*_unlike_stimuli(comparison), *_unlike_settings(a, b), *_left_out(every, slices, comparison)]
    return replace(comparison, warnings=warnings, inconclusive=inconclusive)


def _slices(pairs: Sequence[Pair], rules: ComparisonRules) -> Iterator[Slice]:
    """Yield each measure overall and, if the gate watches it, in each condition."""
    for at, measure in enumerate((*rules.measures, *rules.evidence)):
        if (whole := score_pairs(pairs, measure, at)).scores:
            yield whole
            if measure.worse or measure in rules.evidence:
                yield from whole.by_condition()


def _inactivity(every: Sequence[Pair], shared: Sequence[Pair], rules: ComparisonRules) -> tuple[list[str], list[str]]:
    """Say if a side's low rates may show only that it can't act, or doesn't. Returns the lines for A and for B."""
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


def _unlike_stimuli(comparison: Comparison) -> Iterator[str]:
    def shown(case: Case) -> str | None:
        return case.facts.material if comparison.prompts else case.stimulus_hash

    pairs = comparison.pairs
    if differing := [a.cell for a, b in pairs if differ(shown(a), shown(b))]:
        yield (
            f"The stimuli differ in {len(differing):,} of {len(pairs):,} shared cases, such as {differing[0]}: "
            "a prompt, tool or image is not the same on both sides, and a change may come from that."
        )
    if unknown := sum(not (a.stimulus_hash and b.stimulus_hash) for a, b in pairs):
        yield f"The stimuli of {unknown:,} shared cases cannot be checked: an older tool's rows have no hash."


def _unlike_settings(a: Side, b: Side) -> Iterator[str]:
    """Name each setting that can make a change something other than the model's own."""

    def settings(side: Side) -> Mapping[str, Set[object]]:
        own = {name.replace("max_tokens", "token limit"): {value} for name, value in side.variant.settings.items()}
        return {"task version": side.versions, "judge": side.judges or {"the rules"}, **own}

    def spelled(values: Set[object]) -> str:
        return ", ".join(sorted("not set" if value is None else str(value) for value in values))

    in_a, in_b = settings(a), settings(b)
    for name in sorted({*in_a, *in_b}):
        before, after = in_a.get(name, {None}), in_b.get(name, {None})
        if before != after and name == INSTRUCTIONS:
            yield "The two sides have different instructions, so a change shows their effect."
        elif before != after:
            yield f"The {name} differs: {spelled(before)} in A, {spelled(after)} in B."


def _left_out(every: Sequence[Pair], slices: Sequence[Slice], comparison: Comparison) -> Iterator[str]:
    for name, side, other in (("A", comparison.a, 1), ("B", comparison.b, 0)):
        if alone := sum(pair[other].missing == NOT_RUN for pair in every):
            yield f"Cases that are only in {name}, and left out: {alone:,}."
        if side.superseded:
            yield f"Replies in {name} to a stimulus that was then edited are left out: {side.superseded:,}."
    compared = {change.gate_name for change in comparison.changes}
    overall = [part for part in slices if part.is_gated and not part.condition]
    if unread := [part.name for part in overall if part.name not in compared or part.b.lost > part.b.answered]:
        yield f"Not measured on both sides: {', '.join(unread)}."
    worse = [change for change in comparison.changes if change.finding == "worse"]
    if worse and not any(change.gated for change in worse):
        yield f"Worse in part of the run, though not overall: {'; '.join(change.name for change in worse)}."
