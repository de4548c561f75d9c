"""`holdfire init`."""

import shlex
from pathlib import Path

import click

from holdfire.benchmarks import BUILT_IN
from holdfire.cli.console import Command, say


@click.command(cls=Command)
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@click.option(
    "--copy", type=click.Choice(BUILT_IN), multiple=True, help="Add a copy of this bundled study. Repeatable."
)
def init(folder: Path, copy: tuple[str, ...]) -> None:
    """Write an editable study into DIR, with a small example of an agent to audit."""
    from holdfire.bundled import benchmark_named
    from holdfire.starter import starter_of, study_entry, write_starter
    from holdfire.study import STUDY_FILE

    copied = [benchmark_named(name) for name in dict.fromkeys(copy)]
    written = write_starter(folder, copied)
    say(f"Wrote {len(written)} files to {folder}.")
    if folder / STUDY_FILE not in written:
        say(f"To use them in {STUDY_FILE}, put this in its benchmarks:\n")
        say("".join(f"  {study_entry(benchmark, copied=True)}\n" for benchmark in copied))
    say(f"Name your models in {STUDY_FILE}. Then see the plan, with nothing sent:\n")
    say(f"  cd {shlex.quote(str(folder))}")
    say(f"  holdfire study {STUDY_FILE} --dry-run")
    for benchmark in copied:
        say(f"  holdfire {benchmark.name} {starter_of(benchmark).flags} --dry-run")
