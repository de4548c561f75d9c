"""The comparisons of all the variants of one benchmark, and whether its gate passes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations, pairwise

from holdfire.errors import InputError
from holdfire.results.record import Row
from holdfire.stats.compare.cases import Selection, Side, one_copy, pair_variants
from holdfire.stats.compare.changes import Comparison, Tolerance, corrected
from holdfire.stats.compare.comparison import compare_sides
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
    comparisons = [compare_sides(*sides, rules, selection, tolerance) for sides in pair_variants(in_a, in_b)]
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
            comparisons.append(compare_sides(a, b, rules, selection, tolerance))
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
        (found.inconclusive if after == last else found.warnings).extend(f"{step}: {text}" for text in one.inconclusive)
    return found
