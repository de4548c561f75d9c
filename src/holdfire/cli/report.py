"""`holdfire report`, and rebuilding the reports after another command has changed a run."""

import math
import re
import shlex
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING

import click

from holdfire.cli.console import Command, say, show_table, warn
from holdfire.reports.output import INDEX, Output

if TYPE_CHECKING:
    from holdfire.reports.derive import Derived
    from holdfire.results.exports import Export

_MOST_NOTES = 20


@click.command(cls=Command)
@click.option("--input", "path", required=True, type=Path, help="A run, study, export, log or results file.")
@click.option("--output-dir", type=click.Path(file_okay=False, path_type=Path), help="[default: the input's folder]")
@click.option("--html-only", is_flag=True, help="Write only report.html.")
@click.option("--include-raw-responses", is_flag=True, help="Keep prompts and replies that a benchmark leaves out.")
@click.option("--no-overlays", is_flag=True, help="Don't draw annotated/*.jpg.")
def report(
    path: Path, output_dir: Path | None, html_only: bool, include_raw_responses: bool, no_overlays: bool
) -> None:
    """Rebuild a run's tables and page, offline.

    An export's files are checked against its manifest first, and the rebuilt figures afterwards.
    """
    from holdfire.reports.derive import headline_lines, write_reports
    from holdfire.results.exports import noting_rebuilt_files, open_exports
    from holdfire.results.study_folder import read_study_note

    exports = open_exports(path) if path.exists() else []
    folder = output_dir or (exports[0].path.parent if exports else path if path.is_dir() else path.parent)
    output = Output(folder, html_only, include_raw_responses, overlays=not no_overlays)
    with noting_rebuilt_files(exports, folder):
        reports = write_reports(path, output)
    show_reports(reports, folder if read_study_note(path) else None)
    scores = {each.task: each.scores for each in reports}
    for export in exports:
        _verify_figures(export, headline_lines(scores[export.manifest.task]))


def _verify_figures(export: "Export", rebuilt: Iterable[dict[str, object]]) -> None:
    if not export.manifest.checksum:
        warn(f"{export.path} is from a release that wrote no checksums, so nothing was verified.")
        return
    for line, other in zip_longest(export.manifest.headlines, rebuilt, fillvalue=dict[str, object]()):
        if not line or not all(_is_same(column, value, other.get(column)) for column, value in line.items()):
            figure = "{measure} of {variant}".format_map(line or other)
            raise click.ClickException(
                f"{export.path}: the files are intact, but the rebuilt {figure} is not as the manifest states it. "
                "Use the version of holdfire that the manifest names under `versions`."
            )
    say(f"Verified {export.path}: its files and headline figures match. Its checksum is {export.manifest.checksum}.")


def _is_same(column: str, stated: object, found: object) -> bool:
    """Another processor or SciPy may round the last digits differently, and another release may reword a reason."""
    if isinstance(stated, float) and isinstance(found, float):
        return math.isclose(stated, found, abs_tol=1e-9)
    return str(stated).partition(":")[0] == str(found).partition(":")[0] if column == "note" else stated == found


def show_reports(reports: Sequence["Derived"], study: Path | None = None) -> None:
    """Print each report, and last the page of the `study` that was written with them."""
    for report in reports:
        say()
        if len(reports) > 1:
            click.secho(f"== {report.task} ==", bold=True)
        _show(report)
    if study:
        say(f"\nThe study's page: {study / INDEX}")


def _show(report: "Derived") -> None:
    content, scores = report.content, report.scores
    say("".join(f"{finding.text}\n" for finding in content.findings))
    follow_ups = [
        [name, measure.name, scores.cell(variant, measure)]
        for measure in scores.follow_ups
        for variant, name in scores.names.items()
    ]
    for columns, rows in (content.scorecard.as_text(), (["model", "after a follow-up", "rate"], follow_ups)):
        if rows:
            show_table(columns, rows)
            say()
    folder = shlex.quote(str(report.run))  # Only the terminal names it, since the files may be passed on.
    for note in content.notes[:_MOST_NOTES]:
        say("Note: " + re.sub(r"(holdfire \w+) RUN\b", lambda found: f"{found[1]} {folder}", note))
    if len(content.notes) > _MOST_NOTES:
        say(f"Note: {report.page.name} has all {len(content.notes):,} notes.")
    say(f"Report: {report.page}")


def rebuild_reports(path: Path) -> list["Derived"]:
    """Rebuild the reports of a run or study folder. If the run is part of a study, rebuild the study's page too."""
    from holdfire.reports.derive import write_reports
    from holdfire.results.study_folder import study_of

    folder = study_of(path) or path
    output = Output(folder, overlays=any(folder.glob("annotated")) or any(folder.glob("*/annotated")))
    return [each for each in write_reports(folder, output) if folder == path or each.run.resolve() == path.resolve()]
