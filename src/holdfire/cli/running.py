"""A real run: lock its folders, plan, send, and report. Commands import it late, since it needs nearly everything."""

import shlex
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import cache
from pathlib import Path

import click

from holdfire.cli.check import show_limits
from holdfire.cli.console import ARGUMENTS, INTERRUPTED, command_line, on_interrupt, say, warn
from holdfire.cli.planning import Folders, check_flags, make_plans, show_estimates, show_warnings
from holdfire.cli.progress import progress_display
from holdfire.cli.report import show_reports
from holdfire.files.output import write_file
from holdfire.models.providers.access import check_ready
from holdfire.models.providers.model_list import lacks_temperature
from holdfire.reports.derive import Derived, derive
from holdfire.reports.output import Output
from holdfire.reports.study import write_reports
from holdfire.results.definitions import add_definitions
from holdfire.results.finding import keep_unlogged_rows
from holdfire.results.record import RunNote
from holdfire.results.source import Source
from holdfire.results.study_folder import note_study
from holdfire.run.batch_rounds import BatchRounds
from holdfire.run.dispatch import Dispatcher, Ending
from holdfire.run.folder import archive, claim, in_use, last_run, new_run_id
from holdfire.run.invocation import Invocation
from holdfire.run.jobs import Engine, Existing
from holdfire.run.launch import ClusterLauncher, Launcher
from holdfire.run.plan import Plan
from holdfire.run.workload import Workload
from holdfire.study import Study, planning_of


def run_benchmark(
    workloads: list[Workload], output: Output, engine: Engine, existing: Existing, on_claim: Callable[[], None]
) -> int:
    """Run it and write its report. The status is 0 if every case has a verdict, 1 if not, and 130 after Ctrl-C."""

    def report() -> None:
        show_reports(derive(output.folder, output, workloads[0].name))

    return run_folders({output.folder: workloads}, output.folder, engine, report, existing, on_claim)


def run_study(study: Study, engine: Engine) -> int:
    """Run a study and return its exit status, which is 1 if one of the study's models misses a limit."""
    missed = False

    def mark() -> None:
        note_study(study.output_dir, study.title, list(study.workloads), study.limits)

    def report() -> None:
        nonlocal missed
        reports = write_reports(study.output_dir, Output(study.output_dir))
        show_reports(reports, study.output_dir)
        missed = bool(study.limits) and not _meets_limits(study, reports)

    return run_folders(study.folders, study.output_dir, engine, report, on_claim=mark) or int(missed)


def _meets_limits(study: Study, reports: Sequence[Derived]) -> bool:
    """A model that was taken out of the study stays on its page, but no longer decides its exit status."""
    checked = []
    for report in (each for each in reports if each.task in study.limits):
        task = report.task
        names = {variant: name for name, variant in Source(study.output_dir / task).variants(task).items()}
        planned = [names.get(work.variant, work.label) for work in study.workloads[task]]
        checked.append(report.scores.with_limits(study.limits[task], planned))
    say()
    return show_limits(checked)


def run_folders(
    folders: Folders,
    root: Path,
    engine: Engine,
    report: Callable[[], None],
    existing: Existing = "skip",
    on_claim: Callable[[], None] = lambda: None,
) -> int:
    """Run the benchmarks side by side, under one budget. `root` is the one folder, or the study's around them."""
    check_flags(folders, engine, existing)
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
        plans = make_plans(folders, root, kept, engine)
        if may_be_done:
            _check_ready(
                [[work for work in workloads if work.todo or work.in_batches] for workloads in folders.values()], engine
            )
        show_warnings(plans)
        for plan in plans:
            add_definitions(plan.folder, plan.task, plan.definitions, plan.workloads[0].files)
            planning_of(plan.task).keep_metadata(plan.folder, plan.workloads[0].task.metadata or {})
        if root not in folders:
            show_estimates(plans, engine)
        ending = _send(plans, root, engine, resume_flags)
        if engine.part[1] == 1:
            report()
    if engine.part[1] > 1:
        if in_use(root):
            say(f"Other parts are still running. The last to end writes the report in {root}.")
        else:
            report()
    _advise(ending, resume_flags)
    return INTERRUPTED if ending.interrupted else int(bool(ending.errors or ending.unsent or ending.in_batches))


def _advise(ending: Ending, resume_flags: Sequence[str]) -> None:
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


def _check_ready(benchmarks: Sequence[list[Workload]], engine: Engine) -> None:
    notes = []
    for workloads in filter(None, benchmarks):
        sent = {
            name for sample in workloads[0].task.dataset for name, value in (sample.metadata or {}).items() if value
        }
        # Only an entry's own level and temperature can rule its model out.
        variants = [
            replace(work.variant, reasoning=work.job.variant.reasoning, temperature=work.job.variant.temperature)
            for work in workloads
        ]
        needs = {"images": "image" in sent, "tools": "tool_spec" in sent, "batch": engine.batch}
        notes += check_ready(variants, **needs)
        notes += check_ready([work.grader for work in workloads if work.grader])
        notes += [
            f"{work.label} takes no temperature, so none is sent or recorded."
            for work in workloads
            if work.task.config.temperature is not None
            and (work.variant.temperature is None or lacks_temperature(work.variant, work.variant.base_url))
        ]
    for note in dict.fromkeys(notes):
        say(f"Note: {note}")


def _send(plans: list[Plan], root: Path, engine: Engine, resume_flags: Sequence[str]) -> Ending:
    """`resume_flags` are those that the user must add to the command so that it does not start over."""

    def once(show: Callable[[str], None]) -> Callable[[str], None]:
        more = f" Add {shlex.join(resume_flags)} to it." if resume_flags else ""
        return cache(lambda message: show(message + more * ("same command" in message)))

    note = RunNote(run_id=plans[0].resumes or new_run_id(), command=command_line(), planned=0)
    launcher = ClusterLauncher(engine.scheduler, root.absolute()) if engine.scheduler else Launcher()
    command = Invocation(root, engine, launcher, note, once(say), once(warn))
    with closing(launcher), on_interrupt(command.interrupt):
        for plan in plans:
            _describe(plan)
            if plan.existing != "skip":
                write_file(last_run(plan.folder), note.run_id)
        plans = BatchRounds(plans, command).run()
        with progress_display() as show:
            return Dispatcher(plans, command).run(show)


def _describe(plan: Plan) -> None:
    requests = [count for work in plan.workloads for count in work.requests_left.values()]
    pending = len(requests)
    waiting = sum(len(work.in_batches) for work in plan.workloads)
    recorded = sum(work.total for work in plan.workloads) - pending - waiting
    in_batches = f", {waiting:,} in batches" if waiting else ""
    say(f"{plan.task}: {pending:,} to send{in_batches} and {recorded:,} already recorded, in {plan.folder}")
    if sum(requests) > pending:
        say(f"With their later turns, those to send take at most {sum(requests):,} requests.")
