"""`holdfire study`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from holdfire.cli import running
from holdfire.cli.check import show_limits
from holdfire.cli.console import Command, say
from holdfire.cli.flags import MODELS, RUNNER, Flags, output_option, shared_flags
from holdfire.cli.report import report_study
from holdfire.reports.output import Output
from holdfire.run.jobs import Engine

if TYPE_CHECKING:
    from holdfire.reports.derive import Derived
    from holdfire.study import Study


@click.command(cls=Command)
@click.argument("file", type=click.Path(path_type=Path))
@shared_flags(*MODELS, output_option("the file's output_dir"), *RUNNER)
def study(file: Path, flags: Flags) -> None:
    """Run every model of a study file on every benchmark in it, and write one page.

    The same command again sends only what is new or missing.
    """
    from holdfire.study import load_study

    loaded = load_study(file, flags.models, flags.provider, flags.engine.part, flags.output_dir)
    engine = replace(flags.engine, max_cost=flags.engine.max_cost or loaded.max_cost)
    if flags.dry_run:
        running.show_plans(_folders(loaded), loaded.output_dir, engine=engine, limits=loaded.limits)
    else:
        click.get_current_context().exit(run_study(loaded, engine))


def run_study(study: "Study", engine: Engine) -> int:
    """Returns the run's exit status, which is 1 if one of the study's models misses a limit."""
    from holdfire.results.study_folder import note_study

    missed = False

    def mark() -> None:
        note_study(study.output_dir, study.title, list(study.workloads), study.limits)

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
        planned = [names.get(work.variant, work.label) for work in study.workloads[task]]
        checked.append(check_report(study.limits[task], report.headlines, report.method, planned))
    say()
    return show_limits(checked)


def _folders(study: "Study") -> running.Folders:
    return {study.output_dir / name: workloads for name, workloads in study.workloads.items()}
