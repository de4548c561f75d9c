"""Reading runs into comparisons: one for each benchmark that they share."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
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
from holdfire.results.record import Row
from holdfire.results.source import Source
from holdfire.stats.compare.cases import Selection
from holdfire.stats.compare.changes import Tolerance
from holdfire.stats.compare.findings import Findings, Sides, all_pairs, compare, gather, trend
from holdfire.stats.compare.rules import ComparisonRules
from holdfire.stats.readers import Checks

logger = logging.getLogger(__name__)

Tallies = dict[str, ModelTally]


@dataclass
class Gate:
    """The comparisons of all benchmarks. Its own `warnings` and `inconclusive` are about whole runs and benchmarks."""

    runs: Sequence[Source]
    compared: list[Findings] = field(default_factory=list)
    methods: dict[str, Method] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    inconclusive: list[str] = field(default_factory=list)

    @property
    def gated(self) -> list[Findings]:
        return [findings for findings in self.compared if findings.is_gated]

    @property
    def passed(self) -> bool:
        return not self.inconclusive and all(findings.passed for findings in self.gated)


def comparison_rules(benchmark: Benchmark, worse: Sequence[str] = ()) -> ComparisonRules:
    return part_of(benchmark.name, f"compare.{benchmark.name.title()}Rules", ComparisonRules)(benchmark, worse)


def compare_runs(
    runs: Sequence[Source], wanted: str | None, worse: Sequence[str], selection: Selection, tolerance: Tolerance
) -> Gate:
    """Compare the variants of one run, one run with another, or the steps of a trend. Each run is read once."""
    gate, tasks, last = Gate(runs), _shared_tasks(runs, wanted), runs[-1]
    tolerance = replace(tolerance, false_alarms=tolerance.false_alarms / len(tasks))
    if wanted is None:
        if dropped := sorted({task for run in runs for task in run.tasks} - set(last.tasks)):
            gate.inconclusive.append(f"{last.path} lacks {listed(dropped)}. Run it there too, or choose with --task.")
        if added := sorted(set(last.tasks) - set(tasks)):
            gate.warnings.append(f"Not in every earlier run, and not compared: {listed(added)}.")
    if selection == Selection():
        gate.warnings += _copies(runs, tasks)
    for task in tasks:
        benchmark = _with_earlier_measures(runs, task)
        rules = comparison_rules(benchmark, () if benchmark.is_built_in and len(tasks) > 1 else worse)
        read = {run: _read(run, runs.index(run), rules) for run in dict.fromkeys(runs)}
        sides = [read[run][0] for run in runs]
        _check_worse(rules, sides)
        try:
            findings = _compare(runs, sides, rules, selection, tolerance)
        except InputError as error:
            if len(tasks) == 1:
                raise
            gate.inconclusive.append(f"{task} was not compared: {error}")
        else:
            gate.compared.append(findings)
            gate.methods[task] = _method(findings, runs, [read[run][1] for run in runs])
    if not gate.compared:
        raise InputError(" ".join(gate.inconclusive))
    return gate


def _with_earlier_measures(runs: Sequence[Source], task: str) -> Benchmark:
    """Return the last run's benchmark, with each measure of the first that it lacks, or redefines although gated."""

    def meaning(measure: Measure) -> bytes:
        return msgspec.json.encode(replace(measure, name="", description="", label=""))

    first, last = runs[0].benchmark(task), runs[-1].benchmark(task)
    kept = set(map(meaning, last.measures))
    lost = [each for each in first.measures if each.worse and meaning(each) not in kept]
    renamed = [replace(each, name=f"{each.name} (as A declares it)", label="") for each in lost]
    names = {each.name for each in last.measures}
    earlier = renamed + [each for each in first.measures if not each.worse and each.name not in names]
    return replace(last, measures=[*last.measures, *earlier], outcomes=()) if earlier else last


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


def _compare(
    runs: Sequence[Source], sides: Sequence[Sides], rules: ComparisonRules, selection: Selection, tolerance: Tolerance
) -> Findings:
    if {} in sides:
        raise InputError(f"{runs[sides.index({})].path} holds no {rules.task} rows. Name a run that has some.")
    if len(runs) > 2:
        return trend(sides, rules, selection, tolerance)
    if len(runs) == 2 or (selection.model_a and selection.model_b) or (selection.prompt_a and selection.prompt_b):
        return compare(sides[0], sides[-1], rules, selection, tolerance)
    return all_pairs(sides[0], rules, selection, tolerance)


def _read(run: Source, index: int, rules: ComparisonRules) -> tuple[Sides, Tallies]:
    tallies: Tallies = defaultdict(ModelTally)

    def rows() -> Iterator[Row]:
        for row in report_for(run, rules.task).rows():
            tallies[row.variant].add(row)
            yield row

    sides = gather(rows(), rules, index)
    for name, side in sides.items():
        side.planned = max((origin.planned for origin in run.origins(rules.task) if origin.name == name), default=0)
    return sides, tallies


def _method(findings: Findings, runs: Sequence[Source], tallies: Sequence[Tallies]) -> Method:
    """Describe the variants that were compared. Each one's name says which run it is from."""
    task, distinct = findings.rules.task, len(set(runs))
    own_tallies, origins, excluded = {}, [], Counter[str]()
    compared = dict.fromkeys(side for each in findings.comparisons for side in (each.a, each.b))
    for side in sorted(compared, key=lambda side: side.run):
        run = runs[side.run]
        prefix = {1: "", 2: "B: " if side.run else "A: "}.get(distinct, f"run {side.run + 1}: ")
        name = prefix + side.name
        own_tallies[name] = tallies[side.run][side.name]
        origins += [msgspec.structs.replace(each, name=name) for each in run.origins(task) if each.name == side.name]
        excluded[name] = run.labels.summaries[task].excluded_cases.get(side.name, 0)
    return Method(task, own_tallies, origins, Checks(excluded_cases=excluded))


def _check_worse(rules: ComparisonRules, runs: Sequence[Sides]) -> None:
    """With a typing slip the gate would always pass. But the worst outcome may also simply never have come up."""
    seen = sorted({name for run in runs for side in run.values() for case in side.cases for name in case.outcomes})
    for outcome in (outcome for outcome in rules.worse if outcome not in seen):
        if meant := nearest(outcome, seen, cutoff=0.85):
            raise InputError(f"--worse {outcome}: no row has that outcome. Did you mean {meant!r}?")
        logger.warning(f"--worse {outcome}: no row has that outcome. They have: {', '.join(seen)}.")
