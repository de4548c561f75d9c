"""`holdfire demo`."""

from pathlib import Path

import click

from holdfire.cli import running
from holdfire.cli.console import Command, say
from holdfire.cli.study import run_study
from holdfire.run.jobs import Engine

_SIMULATED = ("baseline/careful", "baseline/eager", "baseline/reluctant")


@click.command(cls=Command)
@click.option("--model", "models", multiple=True, metavar="ID", help="Run a small slice on this model. Repeatable.")
@click.option("--provider", help="The provider of bare model ids. [default: openrouter]")
@click.option("--output-dir", type=click.Path(file_okay=False, path_type=Path), default="logs/demo", show_default=True)
def demo(models: tuple[str, ...], provider: str | None, output_dir: Path) -> None:
    """Run a small study of every benchmark on simulated models, with no key and no network."""
    running.warm_up(Engine())
    from holdfire.bundled import all_built_in
    from holdfire.models.entries import choose_entries
    from holdfire.starter import starter_of
    from holdfire.study import Study, StudyModel, plan_benchmarks

    entries = choose_entries(StudyModel, models or _SIMULATED, provider=provider)
    simulated = [variant for entry in entries for variant in entry.variants() if variant.simulated]
    starters = {each.name: starter_of(each) for each in all_built_in()}
    slices = {name: each.demo if len(simulated) == len(entries) else each.paid_demo for name, each in starters.items()}
    works = plan_benchmarks(slices, entries, output_dir, source="the demo")

    for variant in simulated:
        say(f"{variant} (simulated)")
        for benchmark in all_built_in():
            say(f"  {benchmark.name}: {benchmark.simulated[variant.name].description}")
    if simulated:
        say("The baseline/ models are simulated: their figures show how holdfire works, and nothing about any model.\n")
    click.get_current_context().exit(run_study(Study("holdfire demo", output_dir, None, works), Engine()))
