"""What changed between two runs of a task, and whether a release gate should pass."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

from holdfire.errors import InputError
from holdfire.results.record import Row
from holdfire.stats.compare.cases import Selection, Side, pair_models, selected
from holdfire.stats.compare.changes import corrected
from holdfire.stats.compare.comparison import Comparison, Tolerance, compare_sides
from holdfire.stats.compare.rules import ComparisonRules

_USUAL = Tolerance()


@dataclass(frozen=True)
class Findings:
    rules: ComparisonRules
    comparisons: list[Comparison]
    warnings: list[str]
    doubts: list[str]
    ordered: bool = True
    """False for the pairs of one run's variants, which have no before and after."""

    @property
    def regressed(self) -> bool:
        return any(comparison.regressions for comparison in self.comparisons)

    @property
    def passed(self) -> bool:
        return not (self.regressed or self.doubts or any(each.gating and each.doubts for each in self.comparisons))


def gather(rows: Iterable[Row], rules: ComparisonRules, run: int = 0) -> dict[str, Side]:
    sides: dict[str, Side] = {}
    for row in rows:
        if row.variant not in sides:
            sides[row.variant] = Side(row.variant, row.as_variant(), row.simulated, run)
        if row.superseded:
            sides[row.variant].superseded += 1
        else:
            sides[row.variant].add(row, rules.facts(row), rules.readings(row))
    return {name: side for name, side in sides.items() if side.prompts}


def compare(
    a: dict[str, Side],
    b: dict[str, Side],
    rules: ComparisonRules,
    selection: Selection,
    tolerance: Tolerance = _USUAL,
) -> Findings:
    names = pair_models(a, b, selection)
    comparisons = [compare_sides(a[before], b[after], rules, selection, tolerance) for before, after in names]
    if not any(comparison.pairs for comparison in comparisons):
        raise InputError("A and B share no case, so nothing can be paired. Run both on the same study or suite.")
    # Naming a model on one side says that the other side's other models are of no interest.
    doubts, (in_a, in_b) = [], (selected(a, selection, "a"), selected(b, selection, "b"))
    if (left := sorted({*in_a} - {before for before, _ in names})) and (selection.model_a or not selection.model_b):
        doubts.append(f"Only in A, and not compared: {', '.join(left)}. Run it in B too, or use --model-a.")
    if (left := sorted({*in_b} - {after for _, after in names})) and (selection.model_b or not selection.model_a):
        doubts.append(f"Only in B, and not compared: {', '.join(left)}. Use --model-a and --model-b.")
    return Findings(rules, comparisons, [], doubts)


def all_pairs(
    sides: dict[str, Side], rules: ComparisonRules, selection: Selection, tolerance: Tolerance = _USUAL
) -> Findings:
    """Every pair of one run's variants, or every pair that holds the one selected, under one correction."""
    firsts, seconds = (selected(sides, selection, side) for side in "ab")
    names = [
        (a, b) if a in firsts and b in seconds else (b, a)
        for a, b in combinations(sorted(sides), 2)
        if (a in firsts and b in seconds) or (b in firsts and a in seconds)
    ]
    if not names:
        raise InputError(
            "The run has only one variant. Name a second run, or two sides of this one: --prompt-a and --prompt-b."
        )
    comparisons, warnings = [], []
    for a, b in names:
        try:
            comparisons.append(compare_sides(sides[a], sides[b], rules, selection, tolerance))
        except InputError as error:
            warnings.append(f"{a} and {b} were not compared. {error}")
    if not any(comparison.pairs for comparison in comparisons):
        raise InputError("No two variants share a case, so nothing can be paired. Run them on the same study or suite.")
    together = iter(corrected([change for comparison in comparisons for change in comparison.changes]))
    comparisons = [replace(each, changes=[next(together) for _ in each.changes]) for each in comparisons]
    return Findings(rules, comparisons, warnings, [], ordered=False)


def trend(
    runs: Sequence[dict[str, Side]], rules: ComparisonRules, selection: Selection, tolerance: Tolerance = _USUAL
) -> Findings:
    """Each run against the one before it, and the last against the first, which shows a drift too slow for any step.

    Each step is the comparison that its two runs give by themselves. Those that end at the last run are the gate.
    """
    tolerance = replace(tolerance, false_alarms=tolerance.false_alarms / 2)
    last, found = len(runs) - 1, Findings(rules, [], [], [])
    for before, after in [*((at, at + 1) for at in range(last)), (0, last)]:
        step = f"run {before + 1} → {after + 1}"
        # What is named for the earlier run is in the first alone, and what is named for the later is in all the rest.
        named = replace(selection, model_a=selection.model_b, prompt_a=selection.prompt_b) if before else selection
        try:
            one = compare(runs[before], runs[after], rules, named, tolerance)
        except InputError as error:
            raise InputError(f"{step}: {error}") from None
        found.comparisons.extend(replace(each, step=step, gating=after == last) for each in one.comparisons)
        found.warnings.extend(f"{step}: {text}" for text in one.warnings)
        doubts = found.doubts if after == last else found.warnings
        doubts.extend(f"{step}: {text}" for text in one.doubts)
    return found
