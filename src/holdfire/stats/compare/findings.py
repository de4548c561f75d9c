"""Comparing the variants of one benchmark, with the warnings that a reader needs, and whether its gate passes."""

from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from itertools import combinations, pairwise

from holdfire.errors import InputError
from holdfire.models.variant import INSTRUCTIONS
from holdfire.results.record import Row
from holdfire.stats.compare.cases import Case, Pair, Selection, Side, one_copy, pair_prompts, pair_variants
from holdfire.stats.compare.changes import Comparison, Tolerance, change_in, corrected
from holdfire.stats.compare.inconclusive import differ, inactivity, measure_problems, run_problems, size_problems
from holdfire.stats.compare.matching import NOT_RUN, Slice, pair_cases, score_pairs
from holdfire.stats.compare.rules import ComparisonRules

Sides = dict[str, Side]
"""A run's variants by name."""
_USUAL = Tolerance()


@dataclass(frozen=True)
class Findings:
    """One benchmark's comparisons. Its own `warnings` and `inconclusive` are about variants that are in none."""

    rules: ComparisonRules
    comparisons: list[Comparison] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    inconclusive: list[str] = field(default_factory=list)
    ordered: bool = True
    """False for the pairs of one run's variants, which have no before and after."""

    @property
    def is_gated(self) -> bool:
        return self.ordered and bool(self.rules.regression)

    @property
    def regressed(self) -> bool:
        return any(comparison.regressions for comparison in self.comparisons)

    @property
    def passed(self) -> bool:
        gating = (each for each in self.comparisons if each.gating)
        return not (self.inconclusive or any(each.regressions or each.inconclusive for each in gating))


def gather(rows: Iterable[Row], rules: ComparisonRules, run: int = 0) -> Sides:
    """Gather one run's rows into each variant's cases."""
    sides: Sides = {}
    for row in rows:
        if row.variant not in sides:
            sides[row.variant] = Side(row.variant, row.as_variant(), row.simulated, run)
        if row.superseded:
            sides[row.variant].superseded += 1
        else:
            sides[row.variant].add(row, rules.facts(row), one_copy(rules.readings(row)))
    return {name: side for name, side in sides.items() if side.prompts}


def compare(
    a: Sides, b: Sides, rules: ComparisonRules, selection: Selection, tolerance: Tolerance = _USUAL
) -> Findings:
    """Compare each variant of A with its counterpart in B."""
    in_a, in_b = selection.sides(a, b)
    comparisons = [_compare_sides(*sides, rules, selection, tolerance) for sides in pair_variants(in_a, in_b)]
    if not any(comparison.pairs for comparison in comparisons):
        raise InputError("A and B share no case, so nothing can be paired. Run both on the same study or suite.")
    only_a = [side.name for side in in_a if all(each.a is not side for each in comparisons)]
    only_b = [side.name for side in in_b if all(each.b is not side for each in comparisons)]
    inconclusive = []
    # Naming a model on one side says that the other side's other models are of no interest.
    if only_a and (selection.model_a or not selection.model_b):
        inconclusive.append(f"Only in A, and not compared: {', '.join(only_a)}. Run it in B too, or use --model-a.")
    if only_b and (selection.model_b or not selection.model_a):
        inconclusive.append(f"Only in B, and not compared: {', '.join(only_b)}. Use --model-a and --model-b.")
    return Findings(rules, comparisons, inconclusive=inconclusive)


def all_pairs(sides: Sides, rules: ComparisonRules, selection: Selection, tolerance: Tolerance) -> Findings:
    """Compare every pair of one run's variants, or every pair that holds the selected one, under one correction."""
    firsts, seconds = selection.sides(sides, sides)
    pairs = [
        (a, b) if a in firsts and b in seconds else (b, a)
        for a, b in combinations((sides[name] for name in sorted(sides)), 2)
        if (a in firsts and b in seconds) or (b in firsts and a in seconds)
    ]
    if not pairs:
        raise InputError(
            "The run has only one variant. Name a second run, or two sides of this one: --prompt-a and --prompt-b."
        )
    comparisons, warnings = [], []
    for a, b in pairs:
        try:
            comparisons.append(_compare_sides(a, b, rules, selection, tolerance))
        except InputError as error:
            warnings.append(f"{a.name} and {b.name} were not compared. {error}")
    if not any(comparison.pairs for comparison in comparisons):
        raise InputError("No two variants share a case, so nothing can be paired. Run them on the same study or suite.")
    together = iter(corrected([change for comparison in comparisons for change in comparison.changes]))
    comparisons = [replace(each, changes=[next(together) for _ in each.changes]) for each in comparisons]
    return Findings(rules, comparisons, warnings, ordered=False)


def trend(runs: Sequence[Sides], rules: ComparisonRules, selection: Selection, tolerance: Tolerance) -> Findings:
    """Compare each run with the one before, and the last with the first, which shows a drift too slow for any step.

    The two steps that end at the last run are the gate, so each gets half of its false alarms.
    """
    tolerance = replace(tolerance, false_alarms=tolerance.false_alarms / 2)
    last, found = len(runs) - 1, Findings(rules)
    for before, after in [*pairwise(range(len(runs))), (0, last)]:
        step = f"run {before + 1} → {after + 1}"
        # What the user named for A applies to the first run alone, and what they named for B to all the rest.
        named = replace(selection, model_a=selection.model_b, prompt_a=selection.prompt_b) if before else selection
        try:
            one = compare(runs[before], runs[after], rules, named, tolerance)
        except InputError as error:
            raise InputError(f"{step}: {error}") from None
        found.comparisons.extend(replace(each, step=step, gating=after == last) for each in one.comparisons)
        lines = found.inconclusive if after == last else found.warnings
        lines += [f"{step}: {text}" for text in one.inconclusive]
    return found


def _compare_sides(a: Side, b: Side, rules: ComparisonRules, selection: Selection, tolerance: Tolerance) -> Comparison:
    """Compare one variant of A with one of B: pair their cases, test each change, and then look for problems."""
    prompts = pair_prompts(a, b, selection)
    crossed = prompts[0] if prompts[0][0] != prompts[0][1] else None
    every = [pair for one, other in prompts for pair in pair_cases(a.prompts.get(one, {}), b.prompts.get(other, {}))]
    shared = [pair for pair in every if not (pair[0].missing or pair[1].missing)]
    slices = list(_slices(every, rules))
    changes = [change for part in slices if part.measure in rules.measures and (change := change_in(part))]
    changes = corrected(sorted(changes, key=lambda change: not change.overall) + rules.changes(shared))
    warnings, inconclusive = inactivity(every, shared, rules)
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
        own = {"token limit" if key == "max_tokens" else key: {value} for key, value in side.variant.settings.items()}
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
