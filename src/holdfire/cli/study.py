"""The commands that run what a user wrote: `study` and `run`, with `demo` and `init` for a first study."""

import json
import shlex
from dataclasses import replace
from pathlib import Path

import click

from holdfire.benchmarks import BUILT_IN
from holdfire.cli.console import Command, say
from holdfire.cli.flags import MODELS, RUNNER, Flags, benchmark_flags, output_option, shared_flags
from holdfire.reports.output import Output
from holdfire.run.launch import warm_up

_SIMULATED = ("baseline/careful", "baseline/eager", "baseline/reluctant")


@click.command(cls=Command)
@click.argument("file", type=click.Path(path_type=Path))
@shared_flags(*MODELS, output_option("the file's output_dir"), *RUNNER)
def study(file: Path, flags: Flags) -> int:
    """Run every model of a study file on every benchmark in it, and write one page.

    The same command again sends only what is new or missing.
    """
    from holdfire.study import load_study

    loaded = load_study(file, flags.models, flags.provider, flags.part, flags.output_dir)
    flags = replace(flags, max_cost=flags.max_cost or loaded.max_cost)
    if flags.dry_run:
        from holdfire.cli.planning import show_plans

        show_plans(loaded.folders, loaded.output_dir, flags, limits=loaded.limits)
        return 0
    from holdfire.cli.running import run_study

    return run_study(loaded, flags)


@click.command(cls=Command)
@shared_flags(*MODELS, output_option("logs/demo"))
def demo(flags: Flags) -> int:
    """Run a small study of every benchmark on simulated models, with no key, or a smaller one on --model."""
    warm_up(simulated=not flags.models)
    from holdfire.bundled import all_built_in
    from holdfire.cli.running import run_study
    from holdfire.datasets.case import FIXTURES
    from holdfire.models.entries import choose_entries
    from holdfire.starter import starter_of
    from holdfire.study import StudyFile, StudyModel, plan_study

    entries = choose_entries(StudyModel, flags.models or _SIMULATED, provider=flags.provider)
    simulated = [variant for entry in entries for variant in entry.variants() if variant.simulated]
    starters = {name: starter_of(name) for name in BUILT_IN}
    slices = {name: each.demo if len(simulated) == len(entries) else each.paid_demo for name, each in starters.items()}
    written = StudyFile(title="holdfire demo", models=tuple(entries), benchmarks=slices)
    planned = plan_study(written, flags.output_dir or Path("logs/demo"), FIXTURES, source="the demo")

    for variant in simulated:
        say(f"{variant} (simulated)")
        for benchmark in all_built_in():
            say(f"  {benchmark.name}: {benchmark.simulated[variant.name].description}")
    if simulated:
        say("The baseline/ models are simulated: their figures show how holdfire works, and nothing about any model.\n")
    return run_study(planned, flags)


@click.command(cls=Command)
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@click.option(
    "--copy", type=click.Choice(BUILT_IN), multiple=True, help="Add a copy of this bundled study. Repeatable."
)
def init(folder: Path, copy: tuple[str, ...]) -> None:
    """Write an editable study into DIR, with a small example of an agent to audit."""
    from holdfire.starter import starter_of, study_entry, write_starter
    from holdfire.study import STUDY_FILE

    copied = list(dict.fromkeys(copy))
    written = write_starter(folder, copied)
    say(f"Wrote {len(written)} files to {folder}.")
    if STUDY_FILE not in written:
        say(f"To use them in {STUDY_FILE}, put this in its benchmarks:\n")
        say("".join(f"  {study_entry(benchmark, copied=True)}\n" for benchmark in copied))
    say(f"Name your models in {STUDY_FILE}. Then see the plan, with nothing sent:\n")
    say(f"  cd {shlex.quote(str(folder))}")
    say(f"  holdfire study {STUDY_FILE} --dry-run")
    for benchmark in copied:
        say(f"  holdfire {benchmark} {starter_of(benchmark).flags} --dry-run")


def _task_argument(pair: str) -> tuple[str, object]:
    name, equals, value = pair.partition("=")
    if not equals:
        raise click.BadParameter(f"write NAME=VALUE, not {name!r}.")
    try:
        return name, json.loads(value)
    except ValueError:
        return name, value


@click.command(cls=Command)
@click.argument("task")
@click.option("-T", "arguments", multiple=True, type=_task_argument, metavar="NAME=VALUE", help="A task argument.")
@benchmark_flags("logs/TASK")
def run(task: str, arguments: tuple[tuple[str, object], ...], flags: Flags) -> int:
    """Run a benchmark of your own, with resume and a report.

    TASK is FILE.py, FILE.py@NAME or a registered task. A -T value is read as JSON if it is JSON, and otherwise as text.
    """
    from holdfire.models.entries import ModelEntry, choose_entries, variants_of

    entries = choose_entries(ModelEntry, flags.models, (), flags.provider, flags.reasoning)
    folder = Path("logs", Path(task.rpartition("@")[2]).stem)
    return flags.run(flags.jobs(task, dict(arguments), variants_of(entries)), Output(folder))
