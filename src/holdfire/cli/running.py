"""A real run: lock its folders, plan, send, and report. Commands import it late, since it needs nearly everything."""

import shlex
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import click

from holdfire.bundled import planning_of
from holdfire.cli.check import show_limits
from holdfire.cli.console import ARGUMENTS, INTERRUPTED, command_line, on_interrupt, say, warn
from holdfire.cli.planning import Folders, Limits, check_flags, make_plans, show_estimates, show_warnings
from holdfire.cli.progress import run_with_progress
from holdfire.cli.report import show_reports
from holdfire.files.output import write_file
from holdfire.models.providers.access import check_ready
from holdfire.models.providers.model_list import lacks_temperature
from holdfire.reports.derive import derive, write_reports
from holdfire.reports.output import Output
from holdfire.results.definitions import add_definitions
from holdfire.results.finding import keep_unlogged_rows
from holdfire.results.source import Source
from holdfire.results.study_folder import note_study
from holdfire.run.batch_rounds import BatchRounds
from holdfire.run.dispatch import Dispatcher, Invocation
from holdfire.run.folder import archive, claim, in_use, last_run, new_run_id
from holdfire.run.jobs import Engine, Existing
from holdfire.run.launch import ClusterLauncher, Launcher
from holdfire.run.model_queue import ModelQueue
from holdfire.run.plan import Plan
from holdfire.run.workload import Workload
from holdfire.study import Study


def run_study(study: Study, engine: Engine) -> int:
    note = partial(note_study, study.output_dir, study.title, list(study.workloads), study.limits)
    return run_folders(study.folders, Output(study.output_dir), engine, "skip", note, study.limits)


def run_folders(
    folders: Folders, output: Output, engine: Engine, existing: Existing, on_claim: Callable[[], None], limits: Limits
) -> int:
    """Run the benchmarks side by side under one budget, and report. `output` has the one folder, or the study's.

    The status is 130 after Ctrl-C, 1 if a case has no verdict or a model misses a limit, and otherwise 0.
    """
    root = output.folder
    check_flags(folders, engine, existing)
    # A run that is finished needs no key, and its model need not exist any more.
    may_be_done = existing == "skip" and any(folder.is_dir() for folder in folders)
    if not may_be_done:
        _check_ready(list(folders.values()), engine)
    takes_resume = any(option.name == "resume" for option in click.get_current_context().command.params)
    needs_resume = existing != "skip" and takes_resume and not engine.resume

    with ExitStack() as claims:
        claims.enter_context(claim(root, engine.part))
        on_claim()
        for folder in folders:
            if folder != root:
                claims.enter_context(claim(folder, engine.part))
            if existing == "archive" and not engine.resume and (archived := archive(folder)):
                say(f"The earlier run is now in {archived}.")
            keep_unlogged_rows(folder)
        plans = make_plans(folders, root, "skip" if existing == "archive" else existing, engine)
        if may_be_done:
            _check_ready([[work for work in own if work.todo or work.in_batches] for own in folders.values()], engine)
        show_warnings(plans)
        for plan in plans:
            add_definitions(plan.folder, plan.task, plan.definitions, plan.workloads[0].files)
            planning_of(plan.task).keep_metadata(plan.folder, plan.workloads[0].task.metadata or {})
        if root not in folders:
            show_estimates(plans, engine)
        dispatcher = _send(plans, root, engine, needs_resume)
        if engine.part[1] > 1:
            claims.close()
        if engine.part[1] > 1 and in_use(root):
            say(f"Other parts are still running. The last to end writes the report in {root}.")
            meets_limits = True
        else:
            meets_limits = _report(folders, output, limits)
    is_complete = _advise(dispatcher.queues, needs_resume)
    return INTERRUPTED if dispatcher.command.interrupts else int(not (is_complete and meets_limits))


def _report(folders: Folders, output: Output, limits: Limits) -> bool:
    """Return whether the limits are met. A model that was taken out of a study stays on its page, but has none."""
    if workloads := folders.get(output.folder):
        show_reports(derive(output.folder, output, workloads[0].name))
        return True
    reports = write_reports(output.folder, output)
    show_reports(reports, output.folder)
    if not limits:
        return True
    checked = []
    for report in (each for each in reports if each.task in limits):
        folder = output.folder / report.task
        names = {variant: name for name, variant in Source(folder).variants(report.task).items()}
        planned = [names.get(work.variant, work.label) for work in folders[folder]]
        checked.append(report.scores.with_limits(limits[report.task], planned))
    say()
    return show_limits(checked)


def _advise(queues: Sequence[ModelQueue], needs_resume: bool) -> bool:
    """Say how to get the verdicts that are missing, and return whether every case has one."""
    asked = [queue for queue in queues if not queue.work.only_replays]
    errors, unsent = sum(each.failed for each in asked), sum(each.left + each.work.held_back for each in asked)
    again = "The same command again"
    if needs_resume:
        context = click.get_current_context()
        words = ["holdfire", context.command.name or "", *context.meta.get(ARGUMENTS, []), "--resume"]
        again = f"The same command again would start over. `{shlex.join(words)}`"
    if errors or unsent:
        counts = f"{errors:,} ended in error and {unsent:,} were not collected"
        warn(f"Not every case has a verdict: {counts}. {again} sends only those.")
    if waiting := sum(len(queue.work.in_batches) for queue in queues):
        warn(f"{waiting:,} cases are in batches that have not ended. {again} collects them.")
    return not (errors or unsent or waiting)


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


def _send(plans: list[Plan], root: Path, engine: Engine, needs_resume: bool) -> Dispatcher:
    def once(show: Callable[[str], None]) -> Callable[[str], None]:
        more = " Add --resume to it." if needs_resume else ""
        return cache(lambda message: show(message + more if "same command" in message else message))

    run_id = plans[0].resumes or new_run_id()
    launcher = ClusterLauncher(engine.scheduler, root.absolute()) if engine.scheduler else Launcher()
    command = Invocation(root, engine, launcher, run_id, command_line(), once(say), once(warn))
    with closing(launcher), on_interrupt(command.interrupt):
        for plan in plans:
            _describe(plan)
            if plan.existing != "skip":
                write_file(last_run(plan.folder), run_id)
        dispatcher = Dispatcher(BatchRounds(plans, command).run(), command)
        run_with_progress(dispatcher)
    return dispatcher


def _describe(plan: Plan) -> None:
    requests = [count for work in plan.workloads for count in work.requests_left.values()]
    pending = len(requests)
    waiting = sum(len(work.in_batches) for work in plan.workloads)
    recorded = sum(work.total for work in plan.workloads) - pending - waiting
    in_batches = f", {waiting:,} in batches" if waiting else ""
    say(f"{plan.task}: {pending:,} to send{in_batches} and {recorded:,} already recorded, in {plan.folder}")
    if sum(requests) > pending:
        say(f"With their later turns, those to send take at most {sum(requests):,} requests.")
