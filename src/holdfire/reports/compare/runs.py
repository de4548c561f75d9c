"""Reading runs into comparisons: one for each benchmark that they share."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

import msgspec

from holdfire.benchmark import Benchmark
from holdfire.bundled import part_of
from holdfire.errors import InputError, nearest
from holdfire.files.text import shareable
from holdfire.measure import Measure
from holdfire.reports.derive import report_for
from holdfire.reports.page.method import Method, ModelTally
from holdfire.reports.page.text import listed
from holdfire.results.record import Origin, Row
from holdfire.results.source import Source
from holdfire.stats.compare.cases import Selection, Side
from holdfire.stats.compare.comparison import Tolerance
from holdfire.stats.compare.findings import Findings, all_pairs, compare, gather, trend
from holdfire.stats.compare.rules import ComparisonRules
from holdfire.stats.readers import Checks

logger = logging.getLogger(__name__)


@dataclass
class Gate:
    """It passes only if every benchmark's own gate does."""

    runs: Sequence[Source]
    """A side's `run` is an index into these."""
    compared: list[tuple[Findings, Method]] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @property
    def gated(self) -> list[Findings]:
        return [findings for findings, _ in self.compared if findings.rules.regression and findings.ordered]

    @property
    def passed(self) -> bool:
        return not self.doubts and all(findings.passed for findings in self.gated)


def comparison_rules(benchmark: Benchmark, worse: Sequence[str] = ()) -> ComparisonRules:
    return part_of(benchmark.name, "compare.RULES", ComparisonRules)(benchmark, worse)


def compare_runs(
    runs: Sequence[Source], wanted: str | None, worse: Sequence[str], selection: Selection, tolerance: Tolerance
) -> Gate:
    """One run gives its variants' pairs, two a comparison, and more a trend. Each run is read once."""
    gate, tasks = Gate(runs), _shared_tasks(runs, wanted)
    tolerance = replace(tolerance, false_alarms=tolerance.false_alarms / len(tasks))
    if wanted is None:
        if dropped := sorted({task for run in runs[:-1] for task in run.tasks} - set(runs[-1].tasks)):
            gate.doubts.append(f"{runs[-1].path} lacks {listed(dropped)}. Run it there too, or choose with --task.")
        if added := sorted(set(runs[-1].tasks) - set(tasks)):
            gate.warnings.append(f"Not in every earlier run, and not compared: {listed(added)}.")
    if not (selection.model_a or selection.model_b or selection.prompt_a or selection.prompt_b):
        gate.warnings += _copies(runs, tasks)
    for task in tasks:
        benchmark = _with_earlier_measures(runs, task)
        rules = comparison_rules(benchmark, () if benchmark.is_built_in and len(tasks) > 1 else worse)
        try:
            gate.compared.append(_compare_task(runs, rules, selection, tolerance))
        except _NothingToPair as error:
            if len(tasks) == 1:
                raise
            gate.doubts.append(f"{task} was not compared: {error}")
    if not gate.compared:
        raise InputError(" ".join(gate.doubts))
    return gate


def _with_earlier_measures(runs: Sequence[Source], task: str) -> Benchmark:
    """The last run's benchmark, with any measure of the first that it lacks, or that is gated and was redefined."""

    def meaning(measure: Measure) -> bytes:
        return msgspec.json.encode(replace(measure, name="", description="", label=""))

    first, last = runs[0].benchmark(task), runs[-1].benchmark(task)
    kept = set(map(meaning, last.measures))
    lost = [each for each in first.measures if each.worse and meaning(each) not in kept]
    renamed = [replace(each, name=f"{each.name} (as A declares it)", label="") for each in lost]
    names = {each.name for each in last.measures}
    earlier = renamed + [each for each in first.measures if not each.worse and each.name not in names]
    return replace(last, measures=[*last.measures, *earlier], outcomes=()) if earlier else last


class _NothingToPair(InputError):
    pass


def _shared_tasks(runs: Sequence[Source], wanted: str | None) -> list[str]:
    shared = [task for task in runs[0].tasks if all(task in run.tasks for run in runs)]
    if wanted in shared or (shared and wanted is None):
        return [wanted] if wanted else shared
    held = "; ".join(f"{run.path} holds {', '.join(run.tasks) or 'no results'}" for run in dict.fromkeys(runs))
    hint = f"Choose --task from: {', '.join(shared)}." if shared else "Name two runs of the same task."
    raise InputError(f"{held}. {hint}")


def _copies(runs: Sequence[Source], tasks: Sequence[str]) -> Iterator[str]:
    """A copied folder resumes like the original, so nothing in it is asked again and no change could show."""

    def logs(run: Source) -> set[tuple[str, str, str]]:
        wanted = (log for log in run.logs if log.origin.task in tasks)
        return {(str(log.origin.variant), log.origin.run_id, log.path.name) for log in wanted}

    for a, b in pairwise(dict.fromkeys(runs)):
        if variants := sorted({variant for variant, _, _ in logs(a) & logs(b)}):
            both = listed(shareable(str(run.path)) for run in (a, b))
            yield (
                f"{both} hold the same logs of {listed(variants)}, so those replies are "
                "compared with themselves. To see whether a model changed, run it again into an empty folder."
            )


@dataclass(frozen=True)
class _ReadRun:
    source: Source
    mark: str
    """What its variants' names start with on the page."""
    sides: dict[str, Side]
    tallies: dict[str, ModelTally]


def _compare_task(
    runs: Sequence[Source], rules: ComparisonRules, selection: Selection, tolerance: Tolerance
) -> tuple[Findings, Method]:
    distinct = list(dict.fromkeys(runs))
    marks = {1: [""], 2: ["A: ", "B: "]}.get(len(distinct)) or [f"run {runs.index(run) + 1}: " for run in distinct]
    read = {run: _read(run, runs.index(run), rules, mark) for run, mark in zip(distinct, marks, strict=False)}
    sides = [read[run].sides for run in runs]
    _check_worse(rules, {name for each in sides for side in each.values() for name in side.outcomes})
    try:
        if len(runs) > 2:
            findings = trend(sides, rules, selection, tolerance)
        elif len(runs) == 2 or selection.names_two_sides:
            findings = compare(sides[0], sides[-1], rules, selection, tolerance)
        else:
            findings = all_pairs(sides[0], rules, selection, tolerance)
    except InputError as error:
        raise _NothingToPair(str(error)) from None
    return findings, _method(read.values(), findings)


def _read(run: Source, index: int, rules: ComparisonRules, mark: str) -> _ReadRun:
    tallies: defaultdict[str, ModelTally] = defaultdict(ModelTally)

    def rows() -> Iterator[Row]:
        """As the run's own report has them."""
        for row in report_for(run, rules.task).rows():
            tallies[row.variant].add(row)
            yield row

    if found := gather(rows(), rules, index):
        for origin in (each for each in run.origins(rules.task) if each.name in found):
            found[origin.name].planned = max(found[origin.name].planned, origin.planned)
        return _ReadRun(run, mark, found, tallies)
    raise _NothingToPair(f"{run.path} holds no {rules.task} rows. Name a run that has some.")


def _method(runs: Iterable[_ReadRun], findings: Findings) -> Method:
    """Of the variants that were compared, with each run's held against its own plan."""
    task, compared = findings.rules.task, {id(side) for each in findings.comparisons for side in (each.a, each.b)}
    tallies, origins, excluded = dict[str, ModelTally](), list[Origin](), Counter[str]()
    for run in runs:
        names = {name: run.mark + name for name, side in run.sides.items() if id(side) in compared}
        origins += (
            msgspec.structs.replace(each, name=names[each.name])
            for each in run.source.origins(task)
            if each.name in names
        )
        for name, marked in names.items():
            tallies[marked] = run.tallies[name]
            excluded[marked] = run.source.labels.summaries[task].excluded_cases.get(name, 0)
    return Method(task, tallies, origins, Checks(excluded_cases=excluded))


def _check_worse(rules: ComparisonRules, seen: set[str]) -> None:
    for outcome in (outcome for outcome in rules.worse if outcome not in seen):
        # With a typing slip the gate would always pass; but the worst outcome may also simply never have come up.
        if meant := nearest(outcome, sorted(seen), cutoff=0.85):
            raise InputError(f"--worse {outcome}: no row has that outcome. Did you mean {meant!r}?")
        logger.warning(f"--worse {outcome}: no row has that outcome. They have: {', '.join(sorted(seen))}.")
