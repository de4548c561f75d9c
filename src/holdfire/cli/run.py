"""`holdfire run`: a task of the user's own."""

import json
from pathlib import Path
from typing import Any

import click

from holdfire.cli.console import Command
from holdfire.cli.flags import Flags, benchmark_flags
from holdfire.reports.output import Output


def _task_arguments(context: click.Context, option: click.Parameter, pairs: tuple[str, ...]) -> dict[str, Any]:
    arguments = {}
    for name, equals, value in (pair.partition("=") for pair in pairs):
        if not equals:
            raise click.BadParameter(f"write NAME=VALUE, not {name!r}.")
        try:
            arguments[name] = json.loads(value)
        except ValueError:
            arguments[name] = value
    return arguments


@click.command(cls=Command)
@click.argument("task")
@click.option("-T", "arguments", multiple=True, callback=_task_arguments, metavar="NAME=VALUE", help="A task argument.")
@benchmark_flags("logs/TASK")
def run(task: str, arguments: dict[str, Any], flags: Flags) -> int:
    """Run a benchmark of your own, with resume and a report.

    TASK is FILE.py, FILE.py@NAME or a registered task. A -T value is read as JSON if it is JSON, and otherwise as text.
    """
    from holdfire.models.entries import ModelEntry, choose_entries, variants_of

    entries = choose_entries(ModelEntry, flags.models, (), flags.provider, flags.reasoning)
    folder = Path("logs", Path(task.rpartition("@")[2]).stem)
    return flags.run(flags.jobs(task, arguments, variants_of(entries)), Output(folder))
