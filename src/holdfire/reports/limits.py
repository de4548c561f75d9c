"""Holding a run against limits, for `holdfire check` and for a study."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from holdfire.errors import InputError, raise_problems
from holdfire.measure import Limit
from holdfire.reports.derive import Figures, report_for
from holdfire.reports.output import Output
from holdfire.reports.page.method import Method
from holdfire.results.source import Source
from holdfire.stats.compare.cases import variants_named
from holdfire.stats.limits import LimitResult, check_limits, limit_problems
from holdfire.stats.measures import Headline


@dataclass(frozen=True)
class CheckedRun:
    """The limits of one benchmark."""

    method: Method
    results: list[LimitResult]


def check_report(
    limits: Sequence[Limit], headlines: Sequence[Headline], method: Method, variants: Iterable[str] | None = None
) -> CheckedRun:
    """Without `variants`, it checks every one that was planned, whether or not it has a reply."""
    variants = method.planned if variants is None else variants
    return CheckedRun(method, check_limits(limits, variants, headlines, method.unanswered))


def check_run(source: Source, limits: dict[str, list[Limit]], models: Sequence[str]) -> list[CheckedRun]:
    """Check a stored run, and write nothing. The limits under the name "" apply to each benchmark with that measure."""
    anywhere = limits.get("", [])
    read = {task: _read(source, task) for task in limits if task}
    measures = {
        task: {each.name: each for each in (*source.benchmark(task).measures, *(one.measure for one in headlines))}
        for task, (headlines, _) in read.items()
    }
    for limit in anywhere:
        fitting = [own[limit.measure] for own in measures.values() if limit.measure in own]
        known = fitting or [measure for own in measures.values() for measure in own.values()]
        raise_problems(f"--{limit.side} {limit.measure}={limit.share:g}", list(limit_problems(limit, known)))
    variants = {name: variant for task in read for name, variant in source.variants(task).items()}
    chosen = [name for model in models for name in variants_named(variants, model, "--model", str(source.path))]
    checked = [
        check_report(own, *read[task], list(dict.fromkeys(chosen)) or None)
        for task in read
        if (own := [*limits[task], *(limit for limit in anywhere if limit.measure in measures[task])])
    ]
    if not checked or not all(each.results for each in checked):
        raise InputError(f"{source.path} lacks the results that the limits are for. Run the benchmark first.")
    return checked


def _read(source: Source, task: str) -> tuple[list[Headline], Method]:
    """The figures as the run's own report has them."""
    report = report_for(source, task, Output(source.folder, html_only=True, overlays=False))
    figures = Figures(report)
    for row in report.prepare(source.rows(task)):
        figures.add(row)
    return figures.finish()
