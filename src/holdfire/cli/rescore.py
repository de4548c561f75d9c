"""`holdfire rescore`."""

import time
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from holdfire.cli.console import INTERRUPTED, SECONDS_BETWEEN_LINES, Command, on_interrupt, say, warn
from holdfire.cli.flags import REQUESTS, Flags, shared_flags
from holdfire.cli.report import rebuild_reports, show_reports
from holdfire.errors import InputError
from holdfire.models.variant import Variant
from holdfire.reports.page.text import counted, dollars
from holdfire.run.jobs import Engine

if TYPE_CHECKING:
    from holdfire.results.rescored import Rescored
    from holdfire.review.rescoring import Keep, Pending
    from holdfire.run.spending import JudgingContext


@click.command(cls=Command)
@click.argument("path", metavar="RUN", type=click.Path(path_type=Path))
@click.option("--grader", metavar="ID", help="Have this model judge the replies too. [default: the rules alone]")
@click.option("--grader-provider", "--provider", metavar="NAME", help="The provider of --grader. [default: openrouter]")
@click.option("--only", type=click.Choice(["unclear"]), help="Judge only the replies on which the rules abstain.")
@click.option("--convention", metavar="NAME", help="Read coordinates in this convention, now and in later rescores.")
@click.option("--model", "variants", multiple=True, metavar="VARIANT", help="Only this model's replies. Repeatable.")
@click.option("--benchmark", metavar="NAME", help="Only this one, where the folder holds several.")
@click.option("--task", "task_file", metavar="FILE.py", help="Your own benchmark's file. [default: the one that ran]")
@shared_flags(*REQUESTS)
def rescore(path: Path, only: str | None, flags: Flags, **options: Any) -> int:
    """Read the stored replies of a run or study again, with today's rules and with a judge if you name one.

    The model under test is not asked, and needs no key. The same command again judges only what is left.
    """
    if only and not flags.grader:
        raise InputError("--only is about the judge. Name one with --grader.")
    from holdfire.files.output import EventFile
    from holdfire.models.providers.access import check_ready, checked
    from holdfire.results.finding import keep_unlogged_rows
    from holdfire.results.rescored import VERDICTS, Rescored
    from holdfire.results.study_folder import study_of
    from holdfire.review.rescoring import Request, plan_rescorings
    from holdfire.review.runs import run_folders
    from holdfire.run.folder import claim
    from holdfire.run.spending import spending_in_process

    judge = checked([flags.judge])[0] if flags.judge else None
    request = Request(judge.model_id if judge else None, bool(only), **options)
    folders, status = run_folders(path), 0
    with ExitStack() as stack:
        if judge and not flags.dry_run:
            check_ready([judge])
            context = stack.enter_context(spending_in_process(path, folders, flags.max_cost, judge))
        elif not flags.dry_run:
            for folder in dict.fromkeys([path, *folders]):
                stack.enter_context(claim(folder, (1, 1)))
        rescorings = list(plan_rescorings(path, request))
        for line in (f"{each.run.task}: {line}" for each in rescorings for line in each.summary()):
            say(line)
        pending = [one for each in rescorings for one in each.pending]
        if flags.dry_run:
            would_read = f", and {judge} would read {len(pending):,} replies" if judge else ""
            say(f"Dry run: nothing was written{would_read}.")
            return 0

        inner = {folder for each in rescorings for folder in each.run.source.run_folders}
        files = {folder: EventFile(folder / VERDICTS, Rescored) for folder in inner}
        for file in files.values():
            stack.callback(file.sync)
        for each in rescorings:
            keep_unlogged_rows(each.run.folder)
        for folder, entry in (entry for each in rescorings for entry in each.entries):
            files[folder].append(entry)
        if judge and pending:
            status = _judge(pending, judge, flags, context, lambda folder, entry: files[folder].append(entry))
        show_reports(rebuild_reports(path), study_of(path))
    return status


def _judge(pending: list["Pending"], judge: Variant, engine: Engine, context: "JudgingContext", store: "Keep") -> int:
    import asyncio

    from holdfire.models.context import EVERYTHING
    from holdfire.review.rescoring import judge_all

    done, cost, failures = 0, 0.0, Counter[str]()
    shown_at, interrupted = time.monotonic(), False

    def keep(folder: Path, entry: "Rescored") -> None:
        nonlocal done, cost, shown_at
        store(folder, entry)
        cost += entry.cost or 0
        if entry.is_judged:
            done += 1
        else:
            failures[entry.verdict.why] += 1
        if time.monotonic() > shown_at + SECONDS_BETWEEN_LINES:
            shown_at = time.monotonic()
            click.echo(f"{done:,}/{len(pending):,} judged, {dollars(cost)}", err=True)

    def interrupt() -> None:
        nonlocal interrupted
        if interrupted:
            raise KeyboardInterrupt
        interrupted = True
        context.stop(EVERYTHING, "Stopping once the requests in flight have ended. Ctrl-C again stops at once.")

    with on_interrupt(interrupt), suppress(KeyboardInterrupt):
        asyncio.run(judge_all(pending, judge, engine, context, keep))
    say(f"{judge} judged {counted(done, 'reply', 'replies')} for {dollars(cost)}.")
    for cause, count in failures.most_common(3):
        warn(f"{count:,} × {cause}")
    if left := len(pending) - done:
        kept = "Each keeps the verdict that it had, and the same command again judges only those."
        warn(f"{counted(left, 'reply', 'replies')} got no verdict from the judge. {kept}")
    return INTERRUPTED if interrupted else int(left > 0)
