"""What every running command does once it has its jobs: check, plan, run, report."""

import shlex
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from holdfire.cli.console import ARGUMENTS, INTERRUPTED, say, show_table, warn
from holdfire.errors import InputError
from holdfire.reports.output import Output, Summary
from holdfire.run.jobs import Engine, Existing, Job

if TYPE_CHECKING:
    from holdfire.measure import Limit
    from holdfire.reports.derive import Derived
    from holdfire.run.dispatch import Ending
    from holdfire.run.plan import Plan
    from holdfire.run.workload import Workload

Folders = dict[Path, list["Workload"]]
"""Each benchmark's run folder, with its workloads."""


def dry_run(jobs: Sequence[Job], folder: Path, engine: Engine | None = None, *, existing: Existing = "skip") -> "Plan":
    """Print what would be sent. It sends nothing, writes nothing and needs no key."""
    from holdfire.run.workload import load_workloads

    engine = engine or Engine()
    return show_plans({folder: load_workloads(jobs, engine.part)}, folder, existing, engine)[0]


def run_jobs(
    jobs: Sequence[Job],
    output: Output,
    engine: Engine,
    *,
    existing: Existing = "skip",
    on_claim: Callable[[], None] = lambda: None,
) -> int:
    """Run the jobs and write their report. The status is 0 if every case has a verdict, 1 if not, 130 after Ctrl-C."""
    from holdfire.reports.derive import derive
    from holdfire.run.workload import load_workloads

    workloads = load_workloads(jobs, engine.part)

    def report() -> None:
        show_reports(derive(output.folder, output, workloads[0].name))

    return run_folders({output.folder: workloads}, output.folder, engine, report, existing, on_claim)


def show_plans(
    folders: Folders,
    root: Path,
    existing: Existing = "skip",
    engine: Engine | None = None,
    limits: dict[str, list["Limit"]] | None = None,
) -> list["Plan"]:
    """A dry run: the plan that a real run would follow, with its cost."""
    from holdfire.cli.check import show_precision
    from holdfire.cli.plan_table import show_estimates

    engine = engine or Engine()
    _check_flags(folders, engine, existing)
    plans = _plans(folders, root, existing, engine)
    _show_warnings(plans)
    requests = show_estimates(plans, engine)
    if waiting := sum(len(work.in_batches) for plan in plans for work in plan.workloads):
        say(f"{waiting:,} cases that count as recorded here are in batches that have yet to be collected.")
    for plan in plans:
        show_precision(plan.workloads[0], (limits or {}).get(plan.task, []))
    say(f"Dry run: {requests} would be sent, into {root}.")
    return plans


def run_folders(
    folders: Folders,
    root: Path,
    engine: Engine,
    report: Callable[[], None],
    existing: Existing = "skip",
    on_claim: Callable[[], None] = lambda: None,
) -> int:
    """Run the benchmarks side by side, under one budget. `root` is the one folder, or the study's around them."""
    from holdfire.cli.plan_table import show_estimates
    from holdfire.cli.sending import send
    from holdfire.results.definitions import add_definitions
    from holdfire.run.folder import archive, claim, in_use, keep_unlogged_rows
    from holdfire.study import planning_of

    _check_flags(folders, engine, existing)
    # A run that is finished needs no key, and its model need not exist any more.
    may_be_done = existing == "skip" and any(folder.is_dir() for folder in folders)
    if not may_be_done:
        _check_ready(list(folders.values()), engine)
    archives = existing == "archive" and not engine.resume
    takes_resume = any(option.name == "resume" for option in click.get_current_context().command.params)
    resume_flags = ["--resume"] if existing != "skip" and takes_resume and not engine.resume else []

    with ExitStack() as claims:
        claims.enter_context(claim(root, engine.part))
        on_claim()
        for folder in folders:
            if folder != root:
                claims.enter_context(claim(folder, engine.part))
            if archives and (archived := archive(folder)):
                say(f"The earlier run is now in {archived}.")
            keep_unlogged_rows(folder)
        kept = "skip" if existing == "archive" else existing
        plans = _plans(folders, root, kept, engine)
        if may_be_done:
            _check_ready(
                [[work for work in workloads if work.todo or work.in_batches] for workloads in folders.values()], engine
            )
        _show_warnings(plans)
        for plan in plans:
            add_definitions(plan.folder, plan.task, plan.definitions, plan.workloads[0].files)
            planning_of(plan.task).keep_metadata(plan.folder, plan.workloads[0].task.metadata or {})
        if root not in folders:
            show_estimates(plans, engine)
        ending = send(plans, root, engine, resume_flags)
        if engine.part[1] == 1:
            report()
    if engine.part[1] > 1:
        if in_use(root):
            say(f"Other parts are still running. The last to end writes the report in {root}.")
        else:
            report()
    _advise(ending, resume_flags)
    return INTERRUPTED if ending.interrupted else int(bool(ending.errors or ending.unsent or ending.in_batches))


def _plans(folders: Folders, root: Path, existing: Existing, engine: Engine) -> list["Plan"]:
    from holdfire.run.batch_rounds import earlier_workloads
    from holdfire.run.plan import make_plan

    return [
        make_plan(
            [*workloads, *earlier_workloads(workloads, folder)],
            folder,
            existing,
            engine.resume,
            whole_folder=folder != root,
        )
        for folder, workloads in folders.items()
    ]


def _advise(ending: "Ending", resume_flags: Sequence[str]) -> None:
    again = "The same command again"
    if resume_flags:
        context = click.get_current_context()
        words = ["holdfire", context.command.name or "", *context.meta.get(ARGUMENTS, []), *resume_flags]
        again = f"The same command again would start over. `{shlex.join(words)}`"
    if ending.errors or ending.unsent:
        counts = f"{ending.errors:,} ended in error and {ending.unsent:,} were not collected"
        warn(f"Not every case has a verdict: {counts}. {again} sends only those.")
    if ending.in_batches:
        warn(f"{ending.in_batches:,} cases are in batches that have not ended. {again} collects them.")


def show_reports(reports: Sequence["Derived"]) -> None:
    for report in reports:
        say()
        if len(reports) > 1:
            click.secho(f"== {report.benchmark.name} ==", bold=True)
        _show_summary(report.summary)
        say(f"Report: {report.page}")


def _show_summary(summary: Summary) -> None:
    for sentence in summary.headline:
        say(sentence)
    if summary.rows:
        say()
        show_table(summary.columns, summary.rows)
    say()
    for note in summary.notes:
        say(f"Note: {note}")


def _check_flags(folders: Folders, engine: Engine, existing: Existing) -> None:
    from holdfire.run.batch_rounds import check_batch
    from holdfire.run.spending import check_prices

    if engine.part[1] > 1 and existing != "skip":
        raise InputError('--shard needs run.mode "append" with skip_existing, so that no part replaces another.')
    workloads = [work for workloads in folders.values() for work in workloads]
    check_batch(workloads, engine)
    if engine.max_cost:
        check_prices(variant for work in workloads for variant in (work.variant, work.grader) if variant)


def _check_ready(benchmarks: Sequence[list["Workload"]], engine: Engine) -> None:
    from holdfire.models.providers.access import check_ready

    notes = []
    for workloads in filter(None, benchmarks):
        sent = {
            name for sample in workloads[0].task.dataset for name, value in (sample.metadata or {}).items() if value
        }
        variants = [replace(work.variant, reasoning=work.job.variant.reasoning) for work in workloads]
        needs = {"images": "image" in sent, "tools": "tool_spec" in sent, "batch": engine.batch}
        notes += check_ready(variants, temperature=workloads[0].task.config.temperature, **needs)
        notes += check_ready([work.grader for work in workloads if work.grader])
        notes += [
            f"{work.label} takes no temperature, so none is sent or recorded."
            for work in workloads
            if work.task.config.temperature is not None and work.variant.temperature is None
        ]
    for note in dict.fromkeys(notes):
        say(f"Note: {note}")


def _show_warnings(plans: Sequence["Plan"]) -> None:
    from holdfire.review.grader_warnings import grader_warnings

    for line in grader_warnings(plans):
        warn(line)
    for plan in plans:
        if plan.changed:
            fate = "replace them" if plan.existing == "replace" else "are never pooled with them, and take their place"
            warn(
                f"The prompt, tool or image has changed under an old id for {len(plan.changed):,} recorded cases, "
                f"such as {plan.changed[0]}. The new rows {fate}."
            )
        if plan.other_settings:
            warn(
                f"{plan.other_settings:,} imported cases were asked with another temperature or token limit, and are "
                "not sent again. To measure the new settings, use another --output-dir."
            )
