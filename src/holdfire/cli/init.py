"""`holdfire init`."""

import shlex
from pathlib import Path

import click

from holdfire.cli.console import Command, say


@click.command(cls=Command)
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
def init(folder: Path) -> None:
    """Write an editable study into DIR: study.jsonc, each benchmark's own files, and JSON Schemas for editors."""
    from holdfire.bundled import all_built_in
    from holdfire.starter import copy_starter, starter_of

    count = copy_starter(folder)
    say(f"Wrote {count} files to {folder}. Name your models in study.jsonc, then see its plan with nothing sent:\n")
    say(f"  cd {shlex.quote(str(folder))}")
    say("  holdfire study study.jsonc --dry-run")
    say("\nEach benchmark also runs by itself, from its own files:\n")
    for benchmark in all_built_in():
        say(f"  holdfire {benchmark.name} {starter_of(benchmark).flags} --dry-run")
