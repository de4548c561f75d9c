"""What changed between two runs of a task, and whether a release gate should pass."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

from holdfire.errors import InputError
from holdfire.results.record import Row
from holdfire.stats.compare.cases import Case, Pair, Selection, Side, pair_models, pair_prompts, selected
from holdfire.stats.compare.changes import Change, corrected
from holdfire.stats.compare.rules import ComparisonRules
from holdfire.stats.intervals import ALPHA

MAX_LOST = 0.05
_LEAST_PAIRED = 0.5


@dataclass(frozen=True)
class Comparison:
    """Of one model in A with one in B."""

    a: Side
    b: Side
    prompts: tuple[str, str] | None
    """Set where one prompt is compared with another."""
    pairs: list[Pair]
    changes: list[Change]
    warnings: list[str]
    doubts: list[str]
    """Why finding no regression would prove nothing."""
    step: str = ""
    """In a trend, the two runs, as in `run 2 → 3`. A is then the earlier of the two."""
    gating: bool = True
    """False for a step of a trend that does not end at the last run."""

    @property
    def regressions(self) -> list[Change]:
        return [change for change in self.changes if self.gating and change.gated and change.finding == "worse"]

    def outcomes(self, side: int) -> Counter[str]:
        """Of the requests for the shared cases; side 0 is A."""
        return Counter(outcome for pair in self.pairs for outcome in pair[side].outcomes)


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


def gather(rows: Iterable[Row], rules: ComparisonRules) -> dict[str, Side]:
    sides: dict[str, Side] = {}
    for row in rows:
        if row.variant not in sides:
            sides[row.variant] = Side(row.variant, row.as_variant(), row.simulated)
        if row.superseded:
            sides[row.variant].superseded += 1
        else:
            sides[row.variant].add(row, rules.facts(row), rules.readings(row), rules.is_failure(row))
    return {name: side for name, side in sides.items() if side.prompts}


def compare(
    a: dict[str, Side],
    b: dict[str, Side],
    rules: ComparisonRules,
    selection: Selection,
    max_lost: float = MAX_LOST,
) -> Findings:
    names = pair_models(a, b, selection)
    comparisons = [_comparison(a[before], b[after], rules, selection, max_lost) for before, after in names]
    if not any(comparison.pairs for comparison in comparisons):
        raise InputError("A and B share no case, so nothing can be paired. Run both on the same study or suite.")
    warnings, doubts = [], []
    if selection.model_a is None and selection.model_b is None:
        if unpaired := sorted(a.keys() - {before for before, _ in names}):
            warnings.append(f"Only in A, and not compared: {', '.join(unpaired)}.")
        if unpaired := sorted(b.keys() - {after for _, after in names}):
            doubts.append(f"Only in B, and not compared: {', '.join(unpaired)}. Use --model-a and --model-b.")
    return Findings(rules, comparisons, warnings, doubts)


def all_pairs(
    sides: dict[str, Side], rules: ComparisonRules, selection: Selection, max_lost: float = MAX_LOST
) -> Findings:
    """Every pair of one run's variants, or every pair that holds the one selected, under one correction."""
    firsts, seconds = selected(sides, selection)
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
            comparisons.append(_comparison(sides[a], sides[b], rules, selection, max_lost))
        except InputError as error:
            warnings.append(f"{a} and {b} were not compared. {error}")
    if not any(comparison.pairs for comparison in comparisons):
        raise InputError("No two variants share a case, so nothing can be paired. Run them on the same study or suite.")
    together = iter(corrected([change for comparison in comparisons for change in comparison.changes]))
    comparisons = [replace(each, changes=[next(together) for _ in each.changes]) for each in comparisons]
    return Findings(rules, comparisons, warnings, [], ordered=False)


def trend(
    runs: Sequence[dict[str, Side]], rules: ComparisonRules, selection: Selection, max_lost: float = MAX_LOST
) -> Findings:
    """Each run against the one before it, and the last against the first, which shows a drift too slow for any step.

    Each step is the comparison that its two runs give by themselves. Those that end at the last run are the gate.
    """
    last, found = len(runs) - 1, Findings(rules, [], [], [])
    for before, after in [*((at, at + 1) for at in range(last)), (0, last)]:
        step = f"run {before + 1} → {after + 1}"
        # What is named for the earlier run is in the first alone, and what is named for the later is in all the rest.
        named = replace(selection, model_a=selection.model_b, prompt_a=selection.prompt_b) if before else selection
        try:
            one = compare(runs[before], runs[after], rules, named, max_lost)
        except InputError as error:
            raise InputError(f"{step}: {error}") from None
        found.comparisons.extend(replace(each, step=step, gating=after == last) for each in one.comparisons)
        found.warnings.extend(f"{step}: {text}" for text in one.warnings)
        doubts = found.doubts if after == last else found.warnings
        doubts.extend(f"{step}: {text}" for text in one.doubts)
    return found


def _comparison(a: Side, b: Side, rules: ComparisonRules, selection: Selection, max_lost: float) -> Comparison:
    prompts = pair_prompts(a, b, selection)
    pairs = [
        (case, b.prompts[after][key])
        for before, after in prompts
        for key, case in sorted(a.prompts[before].items(), key=lambda item: item[1].cell)
        if key in b.prompts[after]
    ]
    crossed = prompts[0] if prompts[0][0] != prompts[0][1] else None
    changes = corrected(rules.changes(pairs))
    warnings = [*_unlike_stimuli(pairs, same_prompt=not crossed), *_unlike_conditions(a, b), *rules.warnings(pairs)]
    for side, one, picked in (
        ("A", a, {before for before, _ in prompts}),
        ("B", b, {after for _, after in prompts}),
    ):
        considered = picked if selection.prompt_a or selection.prompt_b else one.prompts
        warnings += _left_out(side, (case for prompt in considered for case in one.prompts[prompt].values()), pairs)
        if one.superseded:
            warnings.append(f"Replies in {side} to a stimulus that was then edited are left out: {one.superseded:,}.")
    worse = [change for change in changes if change.finding == "worse"]
    if worse and not any(change.gated for change in worse):
        warnings.append(f"Worse in part of the run, though not overall: {'; '.join(change.name for change in worse)}.")
    doubts = list(_doubts([pair for pair in pairs if pair[1].facts.gated], changes, rules, max_lost))
    return Comparison(a, b, crossed, pairs, changes, warnings, [*doubts, *rules.doubts(pairs, max_lost)])


def _left_out(side: str, cases: Iterable[Case], pairs: Sequence[Pair]) -> Iterator[str]:
    alone = Counter(case.is_follow_up for case in cases) - Counter(a.is_follow_up for a, _ in pairs)
    if alone[False]:
        yield f"Cases that are only in {side}, and left out: {alone[False]:,}."
    if alone[True]:
        yield (
            f"Follow-ups that only {side} was asked are left out: {alone[True]:,}. "
            "Some are asked only after a call, and some only after none."
        )


def _unlike_stimuli(pairs: Sequence[Pair], same_prompt: bool) -> Iterator[str]:
    def shown(case: Case) -> str | None:
        return case.stimulus_hash if same_prompt else case.facts.material

    if differing := [a.cell for a, b in pairs if shown(a) and shown(b) and shown(a) != shown(b)]:
        yield (
            f"The stimuli differ in {len(differing):,} of {len(pairs):,} shared cases, such as {differing[0]}: "
            "a prompt, tool or image is not the same on both sides, and a change may come from that."
        )
    if unknown := sum(not (a.stimulus_hash and b.stimulus_hash) for a, b in pairs):
        yield f"The stimuli of {unknown:,} shared cases cannot be checked: an older tool's rows have no hash."


def _unlike_conditions(a: Side, b: Side) -> Iterator[str]:
    def spelled(values: set[object] | None, name: str) -> str:
        unset = "the rules" if name == "judge" else "not set"
        return ", ".join(sorted(unset if value is None else str(value) for value in values or [None]))

    before, after = a.conditions, b.conditions
    for name in sorted(before.keys() | after.keys()):
        if before.get(name) != after.get(name):
            yield f"The {name} differs: {spelled(before.get(name), name)} in A, {spelled(after.get(name), name)} in B."


def _doubts(pairs: Sequence[Pair], changes: Sequence[Change], rules: ComparisonRules, max_lost: float) -> Iterator[str]:
    """Failures are left out of every rate, so a regression could hide in them, or in a run too small to show it."""
    if not pairs:
        yield "No shared case can show a regression."
        return

    def failed(case: Case) -> float:
        return case.failed / len(case.outcomes)

    lost = sum(max(0.0, failed(b) - failed(a)) for a, b in pairs) / len(pairs)
    if lost > max_lost:
        yield f"B failed on {lost:.1%} of the shared cases where A answered (the limit is {100 * max_lost:g}%)."
    at_stake = [(a, b) for a, b in pairs if failed(b) or rules.is_measured(b)]
    measured = sum(rules.is_measured(a) and rules.is_measured(b) for a, b in at_stake)
    if measured < _LEAST_PAIRED * len(at_stake):
        yield f"Only {measured:,} of {len(at_stake):,} shared cases could be measured on both sides."

    family_sizes = Counter(change.corrected_with for change in changes)
    worse = [change for change in changes if change.gated and change.direction == "worse"]
    if blind := [change for change in worse if change.least_p * family_sizes[change.corrected_with] >= ALPHA]:
        yield (
            f"The run is too small to confirm any regression, and “{blind[0].name}” moved the wrong way "
            f"(cases: {blind[0].difference.pairs:,}; {rules.clusters}: {blind[0].difference.clusters:,})."
        )
