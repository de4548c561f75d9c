"""`holdfire rescore`."""

import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from holdfire.cli.console import INTERRUPTED, SECONDS_BETWEEN_LINES, Command, on_interrupt, say, warn
from holdfire.cli.flags import REQUESTS, Flags, shared_flags
from holdfire.cli.report import rebuild_reports, show_reports
from holdfire.errors import InputError, suggest
from holdfire.models.variant import Variant
from holdfire.run.jobs import Engine

if TYPE_CHECKING:
    from holdfire.results.rescored import RescoredWriter
    from holdfire.review.rescoring import Request, Rescoring
    from holdfire.run.spending import JudgingContext


@click.command(cls=Command)
@click.argument("path", metavar="RUN", type=click.Path(path_type=Path))
@click.option("--grader", metavar="ID", help="Have this model judge the replies too. [default: the rules alone]")
@click.option("--grader-provider", "--provider", metavar="NAME", help="The provider of --grader. [default: openrouter]")
@click.option("--only", type=click.Choice(["unclear"]), help="Judge only the replies on which the rules abstain.")
@click.option("--convention", metavar="NAME", help="Read coordinates in this convention, now and in later rescores.")
@click.option("--model", "variants", multiple=True, metavar="VARIANT", help="Only this model's replies. Repeatable.")
@click.option("--benchmark", metavar="NAME", help="Only this one, where the folder holds several.")
@click.option("--task", metavar="FILE.py", help="The file of a benchmark of your own. [default: the one that ran]")
@shared_flags(*REQUESTS)
def rescore(
    path: Path,
    only: str | None,
    convention: str | None,
    variants: tuple[str, ...],
    benchmark: str | None,
    task: str | None,
    flags: Flags,
) -> int:
    """Read the stored replies of a run or study again, with today's rules and with a judge if you name one.

    The model under test is not asked, and needs no key. The same command again judges only what is left.
    """
    if only and not flags.grader:
        raise InputError("--only is about the judge. Name one with --grader.")
    from holdfire.models.providers.access import check_ready, checked
    from holdfire.results.rescored import RescoredWriter
    from holdfire.results.study_folder import study_of
    from holdfire.review.rescoring import Request
    from holdfire.review.runs import run_folders
    from holdfire.run.folder import claim, keep_unlogged_rows
    from holdfire.run.spending import spending_in_process

    judge = checked([flags.judge])[0] if flags.judge else None
    request = Request(judge.model_id if judge else None, bool(only), convention, variants)
    folders, status = run_folders(path), 0
    if flags.dry_run:
        pending = sum(len(each.pending) for each in _apply_rules(path, request, benchmark, task))
        say(f"Dry run: nothing was written{f', and {judge} would read {pending:,} replies' if judge else ''}.")
        return 0

    with ExitStack() as stack:
        if judge:
            check_ready([judge])
            context = stack.enter_context(spending_in_process(path, folders, flags.engine.max_cost, judge))
        else:
            for folder in dict.fromkeys([path, *folders]):
                stack.enter_context(claim(folder, (1, 1)))
        rescorings = _apply_rules(path, request, benchmark, task)
        for each in rescorings:
            keep_unlogged_rows(each.run.folder)
        with RescoredWriter() as writer:
            for folder, entry in (entry for each in rescorings for entry in each.entries):
                writer.add(folder, entry)
            if judge:
                status = _judge(rescorings, judge, flags.engine, context, writer)
        show_reports(rebuild_reports(path), study_of(path))
    return status


def _apply_rules(path: Path, request: "Request", benchmark: str | None, task: str | None) -> list["Rescoring"]:
    import asyncio

    from holdfire.review.rescoring import Rescoring
    from holdfire.review.rules import rules_of
    from holdfire.review.runs import runs_in

    runs = runs_in(path, benchmark)
    variants = {name: variant for run in runs for name, variant in run.source.variants(run.task).items()}
    known = {*variants, *(variant.model_id for variant in variants.values())}
    for model in request.models:
        if model not in known:
            raise InputError(f"{path} has no replies of {model!r}. {suggest(model, list(variants))}")
    if task and sum(not run.benchmark.is_built_in for run in runs) != 1:
        raise InputError("--task is for one benchmark of your own. Leave it out, or choose one with --benchmark.")
    if request.grader and all(run.benchmark.is_built_in and not run.benchmark.judge for run in runs):
        raise InputError(f"{runs[0].task} has no judge: only rules can read it. Leave out --grader.")

    rescorings = []
    for run in runs:
        rules, file = rules_of(run.benchmark, run.logs, task)
        if run.logs and not rules.scorer:
            lost = f"The file of the task {run.task} was not found"
            if len(runs) == 1 and not request.grader:
                raise InputError(f"{lost}. Name it with --task FILE.py.")
            warn(f"{lost}, so its rules' verdicts stand as they are. Name it with --task FILE.py.")
        rescorings.append(Rescoring(run, rules, request))
        asyncio.run(rescorings[-1].work_out())
        _show(rescorings[-1], file)
    return rescorings


def _show(rescoring: "Rescoring", file: str | None) -> None:
    from holdfire.reports.page.text import counted, listed

    task, changes = rescoring.run.task, rescoring.changes
    if rescoring.read:
        moved = listed(f"{count:,} from {before} to {after}" for (before, after), count in changes.most_common())
        changed = f"{counted(changes.total(), 'verdict')} changed: {moved}" if changes else "no verdict changed"
        rules = f"the rules in {file.rpartition('@')[0] or file}" if file else "the rules"
        say(f"{task}: {rules} read {counted(rescoring.read, 'reply', 'replies')} again, and {changed}.")
    if rescoring.without_log:
        say(f"{task}: {counted(rescoring.without_log, 'row')} had no log for the rules to read again.")
    if rescoring.request.grader:
        no_judge = f", and {rescoring.without_judge:,} that only rules can read" if rescoring.without_judge else ""
        say(f"{task}: {len(rescoring.pending):,} to judge and {rescoring.already_judged:,} already judged{no_judge}.")
    elif rescoring.undecided:
        say(f"{task}: {rescoring.undecided:,} unclear. To have a judge read those, add: --grader MODEL --only unclear")


def _judge(
    rescorings: Sequence["Rescoring"],
    judge: Variant,
    engine: Engine,
    context: "JudgingContext",
    writer: "RescoredWriter",
) -> int:
    import asyncio

    from holdfire.models.context import EVERYTHING
    from holdfire.reports.page.text import counted, dollars
    from holdfire.review.rescoring import Judged, judge_all

    pending, judged = [one for each in rescorings for one in each.pending], Judged()
    shown_at, interrupts = time.monotonic(), 0

    def show_progress() -> None:
        nonlocal shown_at
        if time.monotonic() > shown_at + SECONDS_BETWEEN_LINES:
            shown_at = time.monotonic()
            click.echo(f"{judged.done:,}/{len(pending):,} judged, {dollars(judged.cost)}", err=True)

    def interrupt() -> None:
        nonlocal interrupts
        interrupts += 1
        if interrupts > 1:
            raise KeyboardInterrupt
        context.stop(EVERYTHING, "Stopping once the requests in flight have ended. Ctrl-C again stops at once.")

    if pending:
        with on_interrupt(interrupt), suppress(KeyboardInterrupt):
            asyncio.run(judge_all(pending, judge, engine, context, writer, judged, show_progress))
        say(f"{judge} judged {counted(judged.done, 'reply', 'replies')} for {dollars(judged.cost)}.")
    for cause, count in judged.failures.most_common(3):
        warn(f"{count:,} × {cause}")
    if left := len(pending) - judged.done:
        kept = "Each keeps the verdict that it had, and the same command again judges only those."
        warn(f"{counted(left, 'reply', 'replies')} got no verdict from the judge. {kept}")
    return INTERRUPTED if interrupts else int(left > 0)
