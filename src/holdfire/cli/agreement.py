"""`holdfire agreement`."""

from pathlib import Path

import click

from holdfire.cli.console import Command, say, show_table
from holdfire.cli.report import rebuild_reports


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
        method, folder = report.method, report.page.parent
        write_agreement(folder, method.checks, always=True)
        click.secho(f"== {report.benchmark.name} ==", bold=True)
        if not method.checks.pairs:
            say("No reply has had two readers. Add one with `holdfire review` or `holdfire rescore --grader`.")
        for _, columns, rows in method.check_tables:
            show_table(columns, rows)
            say()
        for note in method.notices:
            say(f"Note: {note}")
        say(f"Written: {folder / AGREEMENT} and {report.page}\n")
