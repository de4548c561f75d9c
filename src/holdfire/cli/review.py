"""`holdfire review` and `holdfire agreement`: labelling replies, and how far their readers agree."""

import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import click

from holdfire.cli.console import Command, say, show_table
from holdfire.cli.report import rebuild_reports
from holdfire.errors import InputError
from holdfire.reports.page.text import counted
from holdfire.results.labels import labels_path, read_labels


@click.command(cls=Command)
@click.argument("path", metavar="RUN", type=click.Path(path_type=Path))
@click.option("--rater", required=True, metavar="NAME", help="Whose labels these are. They go to labels/NAME.csv.")
@click.option(
    "--sample",
    type=click.IntRange(1),
    metavar="N",
    help="Draw this many replies at random; every rater gets the same ones. [default: 100]",
)
@click.option(
    "--only",
    type=click.Choice(["unclear", "disputed"]),
    help="In place of a random sample: the replies on which the rules abstain, or those to settle between raters.",
)
@click.option("--row", "row_ids", multiple=True, metavar="ID", help="In place of a sample: this row. Repeatable.")
@click.option("--redraw", is_flag=True, help="Draw the sample again, from a run that has grown. No label is lost.")
@click.option(
    "--sheet",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE.csv",
    help="Write a spreadsheet to fill in, in place of the page.",
)
@click.option("--benchmark", metavar="NAME", help="Which one, where the folder holds several.")
@click.option("--blind/--no-blind", default=True, help="Hide the model and the other verdicts. [default: blind]")
@click.option(
    "--port", type=click.IntRange(0, 65535), default=0, metavar="N", help="On 127.0.0.1. [default: any free one]"
)
@click.option("--no-browser", is_flag=True, help="Only print the page's address.")
def review(
    path: Path, rater: str, sheet: Path | None, benchmark: str | None, blind: bool, port: int, **options: Any
) -> None:
    """Label a run's replies yourself, on a local page or in a spreadsheet.

    A label outranks the rules and the judge. With 100 labels from a random sample, reports also give rates that are
    corrected for the reader's error.
    """
    no_browser, only = options.pop("no_browser"), options["only"]
    if options["row_ids"] and (only or options["sample"]):
        raise InputError("--row names the rows itself. Leave out --only and --sample.")
    if options["redraw"] and (only or options["row_ids"]):
        raise InputError("--redraw is for the random sample. Leave out --only and --row.")
    if sheet and sheet.suffix.lower() != ".csv":
        raise InputError(f"--sheet {sheet}: the sheet is a CSV file. End its name in .csv.")
    from holdfire.results.finding import keep_unlogged_rows
    from holdfire.results.source import IMAGES
    from holdfire.review.runs import runs_in
    from holdfire.review.saving import write_sheet
    from holdfire.review.selection import choose_rows, items_of

    run, *others = runs_in(path, benchmark)
    if others:
        names = ", ".join(each.task for each in (run, *others))
        raise InputError(f"{path} holds several benchmarks. Name one with --benchmark: {names}.")
    labels = labels_path(run.folder, rater, settles=only == "disputed")
    given = read_labels(labels, drafts_too=True)
    chosen = choose_rows(run, settled=list(given), **options)
    if not chosen:
        say(f"{run.folder} has no {f'{only} ' if only else ''}replies to label.")
        return
    items = items_of(run, chosen, blind=blind, settles=only == "disputed")
    keep_unlogged_rows(run.folder)
    replies = counted(len(items), "reply", "replies")

    if sheet:
        write_sheet(sheet, items, given, run.folder / IMAGES)
        say(f"Wrote {replies} to {sheet}. Fill in the outcome column, save it as {labels} (CSV, UTF-8), and run:")
        say(f"  holdfire agreement {path}")
        return

    from holdfire.review.server import Review, serve

    def announce(address: str) -> None:
        say(f"{replies} of {run.task} for {rater}. Each label is saved at once in {labels}.")
        say(f"Open {address}")
        say("Press Ctrl-C when you are done.")
        if sys.stdout.isatty() and not no_browser:
            click.launch(address)

    for stop in (signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)):  # the second is a terminal that closes
        signal.signal(stop, lambda *_: signal.raise_signal(signal.SIGINT))
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell ignores it in a background job
    background = ThreadPoolExecutor(1)
    rebuild = partial(background.submit, rebuild_reports, path)
    with suppress(KeyboardInterrupt):
        serve(Review(run.task, rater, items, labels, run.source.image, rebuild), port, announce)
    background.shutdown(cancel_futures=True)
    # An earlier review may have been killed before it could rebuild them, so this does not wait for a new label.
    reports = rebuild_reports(path) if labels.exists() else []
    saved = read_labels(labels)
    say(f"\n{sum(item.row_id.casefold() in saved for item in items):,} of {replies} labelled.")
    for report in reports:
        say(f"Report: {report.page}")
    if reports:
        say(f"To see how far the readers agree: holdfire agreement {path}")


@click.command(cls=Command)
@click.argument("run", type=click.Path(path_type=Path))
def agreement(run: Path) -> None:
    """Say how far the rules, the judges and the raters of a run or study agree.

    It prints agreement, Cohen's kappa and a confusion table for each pair, and brings agreement.csv and the report up
    to date.
    """
    from holdfire.reports.checks import AGREEMENT, write_agreement
    from holdfire.review.runs import runs_in

    runs_in(run)  # refuses a folder with no results
    for report in rebuild_reports(run):
        method, folder = report.scores.method, report.page.parent
        write_agreement(folder, method.checks, always=True)
        click.secho(f"== {report.task} ==", bold=True)
        if not method.checks.pairs:
            say("No reply has had two readers. Add one with `holdfire review` or `holdfire rescore --grader`.")
        for _, columns, rows in method.check_tables:
            show_table(columns, rows)
            say()
        for note in method.notices:
            say(f"Note: {note}")
        say(f"Written: {folder / AGREEMENT} and {report.page}\n")
