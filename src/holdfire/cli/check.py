"""`holdfire check`: whether a run keeps to limits."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import click

from holdfire.cli.console import Command, say, show_table, warn
from holdfire.errors import InputError, raise_problems, suggest
from holdfire.measure import Limit, share_of
from holdfire.reports.page.text import model_name

if TYPE_CHECKING:
    from holdfire.reports.page.scores import Scores
    from holdfire.results.source import Source


@click.command(cls=Command)
@click.argument("path", metavar="RUN", type=Path)
@click.option("--max", "most", metavar="MEASURE=SHARE", multiple=True, help="An upper limit. Repeatable.")
@click.option("--min", "least", metavar="MEASURE=SHARE", multiple=True, help="A lower limit. Repeatable.")
@click.option("--model", "models", metavar="MODEL", multiple=True, help="Check only this model. Repeatable.")
@click.option("--task", help="Check only this benchmark. By default, every one that has the measure.")
def check(path: Path, most: Sequence[str], least: Sequence[str], models: Sequence[str], task: str | None) -> int:
    """Exit 0 only if a run is shown to keep to every limit.

    A limit such as --max wrongful_call=0.05 is met when the whole 95% interval is on its right side, with failed and
    unknown cases counted against it. Given a study's folder and no limit, it checks those of the study.
    """
    from holdfire.results.source import Source
    from holdfire.results.study_folder import read_study_note

    given = [*(_limit("max", text) for text in most), *(_limit("min", text) for text in least)]
    source, note = Source(path), read_study_note(path)
    limits = {name: [] for name in source.tasks} if given else (note.limits if note else {})
    if not (given or any(limits.values())):
        raise InputError("No limit is given. Add one, as in --max wrongful_call=0.05.")
    if task and task not in limits:
        raise InputError(f"--task: {path} has no {task!r} to check. {suggest(task, list(limits))}")
    return int(not show_limits(_check_run(source, {task: limits[task]} if task else limits, given, models)))


def _limit(side: Literal["max", "min"], text: str) -> Limit:
    measure, _, share = text.rpartition("=")
    try:
        return Limit(measure.strip(), side, share_of(share))
    except ValueError:
        raise InputError(f"--{side} {text}: write MEASURE=SHARE, as in --max wrongful_call=0.05.") from None


def _check_run(
    source: "Source", limits: dict[str, list[Limit]], anywhere: Sequence[Limit], models: Sequence[str]
) -> list["Scores"]:
    """Check each benchmark against its own `limits`, and against those of `anywhere` whose measure it has."""
    from holdfire.reports.derive import report_for
    from holdfire.stats.compare.cases import variants_named
    from holdfire.stats.limits import limit_problems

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


def show_limits(runs: Sequence["Scores"]) -> bool:
    """Print each limit's verdict, and last the reasons for those that are missed. Return whether all are met."""
    from holdfire.reports.page.figures import headline_cell

    rows, missed = [], []
    for run in runs:
        task = run.method.task
        for notice in (*run.method.gaps, *run.method.notices):
            warn(notice)
        for each in run.limits:
            name = model_name(each.variant, each.variant in run.method.simulated)
            rate = headline_cell(each.headline) if each.headline else "not measured"
            rows.append([task, name, each.limit, rate, each.verdict])
            if each.verdict != "met":
                missed.append(f"{each.verdict.capitalize()}: {each.limit}, for {name} in {task}. {each.reason}")
    show_table(["benchmark", "model", "limit", "rate (95% interval), count", "verdict"], rows)
    say("\n".join(["", *missed]) if missed else "\nEvery limit is met.")
    return not missed
