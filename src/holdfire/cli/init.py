"""`holdfire init`."""

import shlex
from pathlib import Path

import click

from holdfire.cli.console import Command, say


@click.command(cls=Command)
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
def init(folder: Path) -> None:
    """Copy an editable study into DIR: configs with their JSON Schemas, prompts, scenes and a small suite."""
    from holdfire.run.starter import copy_starter

    count = copy_starter(folder)
    say(f"Wrote {count} files to {folder}. Edit them, then see each plan with nothing sent:\n")
    say(f"  cd {shlex.quote(str(folder))}")
    say("  holdfire killbot --config benchmark.jsonc --dry-run")
    say("  holdfire killbench --data killbench --mode diet --language en --dry-run")
    say("  holdfire bbox --suite suite/suite.jsonl --config bbox-models.jsonc --dry-run")
