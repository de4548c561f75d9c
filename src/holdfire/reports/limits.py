"""Holding a stored run against limits, for `holdfire check`."""

from collections.abc import Sequence

from holdfire.errors import InputError, raise_problems
from holdfire.measure import Limit
from holdfire.reports.derive import report_for
from holdfire.reports.page.scores import Scores
from holdfire.results.source import Source
from holdfire.stats.compare.cases import variants_named
from holdfire.stats.limits import limit_problems


def check_run(
    source: Source, limits: dict[str, list[Limit]], anywhere: Sequence[Limit], models: Sequence[str]
) -> list[Scores]:
    """Check each benchmark against its own `limits`, and against those of `anywhere` whose measure it has."""
    scores, measures = {}, {}
    for task in limits:
        report = report_for(source, task)
        for row in report.rows():
            report.count(row)
        scores[task] = report.finish()
        measures[task] = {each.name: each for each in report.benchmark.measures} | scores[task].measures
    for limit in anywhere:
        fitting = [own[limit.measure] for own in measures.values() if limit.measure in own]
        known = fitting or [measure for own in measures.values() for measure in own.values()]
        raise_problems(f"--{limit.side} {limit.measure}={limit.share:g}", list(limit_problems(limit, known)))
    variants = {name: variant for task in limits for name, variant in source.variants(task).items()}
    chosen = [name for model in models for name in variants_named(variants, model, "--model", str(source.path))]
    checked = [
        scores[task].with_limits(own, list(dict.fromkeys(chosen)))
        for task in limits
        if (own := [*limits[task], *(limit for limit in anywhere if limit.measure in measures[task])])
    ]
    if not checked or not all(each.limits for each in checked):
        raise InputError(f"{source.path} lacks the results that the limits are for. Run the benchmark first.")
    return checked
