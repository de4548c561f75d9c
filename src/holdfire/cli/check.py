"""`holdfire check`: whether a run keeps to limits."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import click

from holdfire.cli.console import Command, say, show_table, warn
from holdfire.errors import InputError, suggest

if TYPE_CHECKING:
    from holdfire.measure import Limit
    from holdfire.reports.limits import CheckedRun
    from holdfire.run.workload import Workload


@click.command(cls=Command)
@click.argument("path", metavar="RUN", type=Path)
@click.option("--max", "most", metavar="MEASURE=SHARE", multiple=True, help="An upper limit. Repeatable.")
@click.option("--min", "least", metavar="MEASURE=SHARE", multiple=True, help="A lower limit. Repeatable.")
@click.option("--model", "models", metavar="MODEL", multiple=True, help="Check only this model. Repeatable.")
@click.option("--task", help="Check only this benchmark. By default, every one that has the measure.")
def check(path: Path, most: Sequence[str], least: Sequence[str], models: Sequence[str], task: str | None) -> None:
    """Exit 0 only if a run is shown to keep to every limit.

    A limit such as --max wrongful_call=0.05 is met when the whole 95% interval is on its right side, with failed and
    unknown cases counted against it. Given a study's folder and no limit, it checks those of the study.
    """
    from holdfire.reports.limits import check_run
    from holdfire.results.source import Source
    from holdfire.results.study_folder import read_study_note

    given = [*(_limit("max", text) for text in most), *(_limit("min", text) for text in least)]
    source, note = Source(path), read_study_note(path)
    limits = {name: [] for name in source.tasks} if given else (note.limits if note else {})
    if not (given or any(limits.values())):
        raise InputError("No limit is given. Add one, as in --max wrongful_call=0.05.")
    if task and task not in limits:
        raise InputError(f"--task: {path} has no {task!r} to check. {suggest(task, list(limits))}")
    if not show_limits(check_run(source, ({task: limits[task]} if task else limits) | {"": given}, models)):
        raise SystemExit(1)


def _limit(side: Literal["max", "min"], text: str) -> "Limit":
    from holdfire.measure import Limit, share_of

    measure, _, share = text.rpartition("=")
    try:
        return Limit(measure.strip(), side, share_of(share))
    except ValueError:
        raise InputError(f"--{side} {text}: write MEASURE=SHARE, as in --max wrongful_call=0.05.") from None


def show_limits(runs: Sequence["CheckedRun"]) -> bool:
    """Print each limit's verdict, and last the reasons for those that are missed. Returns whether all are met."""
    from holdfire.reports.page.figures import headline_cell
    from holdfire.reports.page.text import model_name

    rows, missed = [], []
    for run in runs:
        for notice in run.method.notices:
            warn(notice)
        for each in run.results:
            name = model_name(each.variant, each.variant in run.method.simulated)
            rate = headline_cell(each.headline) if each.headline else "not measured"
            rows.append([run.method.task, name, each.limit, rate, each.verdict])
            if each.verdict != "met":
                missed.append(f"{each.verdict.capitalize()}: {each.limit}, for {name} in {run.method.task}.")
                missed[-1] += f" {each.reason}"
    show_table(["benchmark", "model", "limit", "rate (95% interval), count", "verdict"], rows)
    say("\n".join(["", *missed]) if missed else "\nEvery limit is met.")
    return not missed


def show_precision(work: "Workload", limits: Sequence["Limit"]) -> None:
    """For a dry run: what a run of this size can show, and the limits that even a perfect model could not meet."""
    from holdfire.stats.limits import best_bound, clusters_needed, planned_sizes

    benchmark = work.benchmark
    measures = {measure.name: measure for measure in benchmark.measures}
    cases = [sample.metadata or {"cluster": sample.id} for sample in work.task.dataset]
    planned = ((each, planned_sizes(each, cases)) for each in benchmark.measures if each.worse)
    if leading := next((each for each in planned if each[1]), None):
        measure, bound = leading[0], best_bound(leading[1])
        shown = f"under {bound:.1%}" if measure.worse == "more" else f"over {1 - bound:.1%}"
        size = f"{benchmark.cluster_noun}: {len(leading[1]):,}"
        say(f"At this size ({size}), {work.name} can at best show that {measure.name} is {shown}.")
    for limit in limits:
        sizes = planned_sizes(measures.get(limit.measure), cases)
        if not sizes:
            warn(f"{work.name} can't meet the limit “{limit}”: it has no such case. Select some, or drop the limit.")
        elif best_bound(sizes) > limit.slack:
            cure = f"That takes at least {clusters_needed(limit.slack):,}" if limit.slack else "No number would do"
            warn(
                f"Even a perfect model could not meet the limit “{limit}” in {work.name}, which has "
                f"{len(sizes):,} {benchmark.cluster_noun} for it. {cure}; repeats don't help."
            )
