"""`holdfire study`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from holdfire.cli import running
from holdfire.cli.check import show_limits
from holdfire.cli.console import Command, say
from holdfire.cli.engine import engine_options
from holdfire.cli.report import report_study
from holdfire.reports.output import Output
from holdfire.run.jobs import Engine

if TYPE_CHECKING:
    from holdfire.reports.derive import Derived
    from holdfire.study import Study


@click.command(cls=Command)
@click.argument("file", type=click.Path(path_type=Path))
@click.option(
    "--model",
    "models",
    multiple=True,
    metavar="ID",
    help="Run this model in place of the file's list. One that is listed keeps its settings. Repeatable.",
)
@click.option("--provider", help="The provider of the models under test. [default: each entry's, or openrouter]")
@click.option("--output-dir", type=click.Path(file_okay=False, path_type=Path), help="[default: the file's output_dir]")
@click.option("--dry-run", is_flag=True, help="Print the plan and its cost; send nothing and write nothing.")
@engine_options
def study(
    file: Path, models: tuple[str, ...], provider: str | None, output_dir: Path | None, dry_run: bool, engine: Engine
) -> None:
    """Run every model of a study file on every benchmark in it, and write one page.

    The same command again sends only what is new or missing.
    """
    if not dry_run:
        running.warm_up(engine)
    from holdfire.study import load_study

    loaded = load_study(file, models, provider, engine.part, output_dir)
    engine = replace(engine, max_cost=engine.max_cost or loaded.max_cost)
    if dry_run:
        running.show_plans(_folders(loaded), loaded.output_dir, engine=engine, limits=loaded.limits)
    else:
        click.get_current_context().exit(run_study(loaded, engine))


def run_study(study: "Study", engine: Engine) -> int:
    """Returns the run's exit status, which is 1 if one of the study's models misses a limit."""
    from holdfire.results.study_folder import note_study

    missed = False

    def mark() -> None:
        note_study(study.output_dir, study.title, list(study.works), study.limits)

    def report() -> None:
        nonlocal missed
        reports = report_study(study.output_dir, Output(study.output_dir))
        missed = bool(study.limits) and not _meets_limits(study, reports)

    return running.run_folders(_folders(study), study.output_dir, engine, report, on_claim=mark) or int(missed)


def _meets_limits(study: "Study", reports: Sequence["Derived"]) -> bool:
    """A model that was taken out of the study stays on its page, but no longer decides its exit status."""
    from holdfire.reports.limits import check_report
    from holdfire.results.source import Source

    checked = []
    for report in (each for each in reports if each.benchmark.name in study.limits):
        task = report.benchmark.name
        names = {variant: name for name, variant in Source(study.output_dir / task).variants(task).items()}
        planned = [names.get(work.variant, work.label) for work in study.works[task]]
        checked.append(check_report(study.limits[task], report.headlines, report.method, planned))
    say()
    return show_limits(checked)


def _folders(study: "Study") -> running.Folders:
    return {study.output_dir / name: works for name, works in study.works.items()}
