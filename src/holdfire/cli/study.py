"""`holdfire study`."""

from dataclasses import replace
from pathlib import Path

import click

from holdfire.cli.console import Command
from holdfire.cli.flags import MODELS, RUNNER, Flags, output_option, shared_flags


@click.command(cls=Command)
@click.argument("file", type=click.Path(path_type=Path))
@shared_flags(*MODELS, output_option("the file's output_dir"), *RUNNER)
def study(file: Path, flags: Flags) -> int:
    """Run every model of a study file on every benchmark in it, and write one page.

    The same command again sends only what is new or missing.
    """
    from holdfire.study import load_study

    loaded = load_study(file, flags.models, flags.provider, flags.engine.part, flags.output_dir)
    engine = replace(flags.engine, max_cost=flags.engine.max_cost or loaded.max_cost)
    if flags.dry_run:
        from holdfire.cli.planning import show_plans

        show_plans(loaded.folders, loaded.output_dir, engine, limits=loaded.limits)
        return 0
    from holdfire.cli.running import run_study

    return run_study(loaded, engine)
