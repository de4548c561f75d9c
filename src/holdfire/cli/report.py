"""`holdfire report`, and rebuilding the reports after another command has changed a run."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

import click

from holdfire.cli.console import Command, say
from holdfire.cli.running import show_reports
from holdfire.reports.output import INDEX, Output

if TYPE_CHECKING:
    from holdfire.reports.derive import Derived


@click.command(cls=Command)
@click.option(
    "--input",
    "path",
    required=True,
    type=click.Path(path_type=Path),
    help="A run or study folder, any folder of Inspect logs, one log, or an older tool's results file.",
)
@click.option("--output-dir", type=click.Path(file_okay=False, path_type=Path), help="[default: the input's folder]")
@click.option("--html-only", is_flag=True, help="Write only report.html.")
@click.option(
    "--include-raw-responses", is_flag=True, help="Keep prompts and raw replies, where a benchmark leaves them out."
)
@click.option("--no-overlays", is_flag=True, help="Don't draw annotated/*.jpg.")
def report(
    path: Path, output_dir: Path | None, html_only: bool, include_raw_responses: bool, no_overlays: bool
) -> None:
    """Rebuild a run's tables and page, offline."""
    from holdfire.reports.derive import derive
    from holdfire.results.study_folder import read_study_note

    folder = output_dir or (path if path.is_dir() else path.parent)
    output = Output(folder, html_only, include_raw_responses, overlays=not no_overlays)
    if read_study_note(path):
        report_study(path, output)
    else:
        show_reports(derive(path, output))


def report_study(folder: Path, output: Output) -> list["Derived"]:
    from holdfire.reports.study import write_study

    show_reports(reports := write_study(folder, output))
    _name_study_page(output.folder)
    return reports


def rebuild_reports(path: Path) -> list["Derived"]:
    """The reports of a run or study folder. Where the run is part of a study, the study's page is rebuilt too."""
    from holdfire.reports.derive import derive
    from holdfire.reports.study import write_study

    study = _study_of(path)
    folder = study or path
    output = Output(folder, overlays=any(folder.glob("annotated")) or any(folder.glob("*/annotated")))
    if study is None:
        return derive(path, output)
    reports = write_study(study, output)
    return [each for each in reports if study == path or each.page.parent.resolve() == path.resolve()]


def show_rebuilt_reports(path: Path) -> None:
    show_reports(rebuild_reports(path))
    if study := _study_of(path):
        _name_study_page(study)


def _study_of(path: Path) -> Path | None:
    """The study folder that `path` is, or is a run of."""
    from holdfire.results.study_folder import read_study_note

    if read_study_note(path):
        return path
    run = path.resolve()
    if (note := read_study_note(run.parent)) and run.name in note.benchmarks:
        return run.parent if path.is_absolute() else Path(os.path.relpath(run.parent))
    return None


def _name_study_page(folder: Path) -> None:
    say(f"\nThe study's page: {folder / INDEX}")
