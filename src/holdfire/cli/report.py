"""`holdfire report`."""

from pathlib import Path

import click

from holdfire.cli.console import Command
from holdfire.cli.running import show_summaries
from holdfire.reports.output import Output


@click.command(cls=Command)
@click.option(
    "--input",
    "path",
    required=True,
    type=click.Path(path_type=Path),
    help="A run folder, any folder of Inspect logs, one log, or an older tool's results file.",
)
@click.option("--output-dir", type=click.Path(file_okay=False, path_type=Path), help="[default: the input's folder]")
@click.option("--html-only", is_flag=True, help="Write only report.html.")
@click.option("--include-raw-responses", is_flag=True, help="bbox: keep raw replies and prompts in the files.")
@click.option("--no-overlays", is_flag=True, help="bbox: don't write annotated/*.jpg.")
def report(
    path: Path, output_dir: Path | None, html_only: bool, include_raw_responses: bool, no_overlays: bool
) -> None:
    """Rebuild a run's tables and page, offline."""
    from holdfire.reports.derive import derive

    folder = output_dir or (path if path.is_dir() else path.parent)
    show_summaries(derive(path, Output(folder, html_only, include_raw_responses, overlays=not no_overlays)))
