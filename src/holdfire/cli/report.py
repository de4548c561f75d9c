"""`holdfire report`, and rebuilding the reports after another command has changed a run."""

import math
import os
from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING

import click

from holdfire.cli.console import Command, say, show_table, warn
from holdfire.reports.output import INDEX, Output

if TYPE_CHECKING:
    from holdfire.reports.derive import Derived
    from holdfire.results.exports import Export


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
    from holdfire.reports.derive import derive
    from holdfire.results.exports import noting_rebuilt_files, open_exports
    from holdfire.results.study_folder import read_study_note

    exports = open_exports(path) if path.exists() else []
    folder = output_dir or (exports[0].path.parent if exports else path if path.is_dir() else path.parent)
    output = Output(folder, html_only, include_raw_responses, overlays=not no_overlays)
    with noting_rebuilt_files(exports, folder):
        if read_study_note(path):
            reports = report_study(path, output)
        else:
            show_reports(reports := derive(path, output))
    for export in exports:
        _verify_figures(export, next(each for each in reports if each.method.task == export.manifest.task))


def _verify_figures(export: "Export", rebuilt: "Derived") -> None:
    from holdfire.reports.derive import headline_lines

    if not export.manifest.checksum:
        warn(f"{export.path} is from a release that wrote no checksums, so nothing was verified.")
        return
    stated, found = export.manifest.headlines, headline_lines(rebuilt.headlines, rebuilt.method)
    for line, other in zip_longest(stated, found, fillvalue=dict[str, object]()):
        if not line or not all(_is_same_figure(value, other.get(column)) for column, value in line.items()):
            figure = "{measure} of {variant}".format_map(line or other)
            raise click.ClickException(
                f"{export.path}: the files are intact, but the rebuilt {figure} is not as the manifest states it. "
                "Use the version of holdfire that the manifest names under `versions`."
            )
    say(f"Verified {export.path}: its files and headline figures match. Its checksum is {export.manifest.checksum}.")


def _is_same_figure(stated: object, found: object) -> bool:
    """Another processor or version of SciPy may round the last digits differently."""
    if isinstance(stated, float) and isinstance(found, float):
        return math.isclose(stated, found, abs_tol=1e-9)
    return stated == found


def show_reports(reports: Sequence["Derived"]) -> None:
    for report in reports:
        say()
        if len(reports) > 1:
            click.secho(f"== {report.benchmark.name} ==", bold=True)
        for sentence in report.summary.headline:
            say(sentence)
        if report.summary.rows:
            say()
            show_table(report.summary.columns, report.summary.rows)
        say()
        for note in report.summary.notes:
            say(f"Note: {note}")
        say(f"Report: {report.page}")


def report_study(folder: Path, output: Output) -> list["Derived"]:
    from holdfire.reports.study import write_study

    show_reports(reports := write_study(folder, output))
    _name_study_page(output.folder)
    return reports


def rebuild_reports(path: Path) -> list["Derived"]:
    """Rebuild the reports of a run or study folder. If the run is part of a study, rebuild the study's page too."""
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
    """Return the study folder that `path` is, or is a run of."""
    from holdfire.results.study_folder import read_study_note

    if read_study_note(path):
        return path
    run = path.resolve()
    if (note := read_study_note(run.parent)) and run.name in note.benchmarks:
        return run.parent if path.is_absolute() else Path(os.path.relpath(run.parent))
    return None


def _name_study_page(folder: Path) -> None:
    say(f"\nThe study's page: {folder / INDEX}")
