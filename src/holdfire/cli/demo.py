"""`holdfire demo`."""

from pathlib import Path

import click

from holdfire.cli.console import Command, say
from holdfire.cli.flags import MODELS, Flags, output_option, shared_flags
from holdfire.run.launch import warm_up

_SIMULATED = ("baseline/careful", "baseline/eager", "baseline/reluctant")


@click.command(cls=Command)
@shared_flags(*MODELS, output_option("logs/demo"))
def demo(flags: Flags) -> int:
    """Run a small study of every benchmark on simulated models, with no key, or a smaller one on --model."""
    warm_up(simulated=not flags.models)
    from holdfire.bundled import all_built_in
    from holdfire.cli.running import run_study
    from holdfire.models.entries import choose_entries
    from holdfire.starter import starter_of
    from holdfire.study import Study, StudyModel, plan_benchmarks

    output_dir = flags.output_dir or Path("logs/demo")
    entries = choose_entries(StudyModel, flags.models or _SIMULATED, provider=flags.provider)
    simulated = [variant for entry in entries for variant in entry.variants() if variant.simulated]
    starters = {each.name: starter_of(each) for each in all_built_in()}
    slices = {name: each.demo if len(simulated) == len(entries) else each.paid_demo for name, each in starters.items()}
    workloads = plan_benchmarks(slices, entries, output_dir, source="the demo")

    for variant in simulated:
        say(f"{variant} (simulated)")
        for benchmark in all_built_in():
            say(f"  {benchmark.name}: {benchmark.simulated[variant.name].description}")
    if simulated:
        say("The baseline/ models are simulated: their figures show how holdfire works, and nothing about any model.\n")
    study = Study("holdfire demo", output_dir, None, workloads)
    return run_study(study, flags.engine)
