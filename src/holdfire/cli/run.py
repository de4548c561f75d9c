"""`holdfire run`: a task of the user's own."""

import json
from pathlib import Path

import click

from holdfire.cli.console import Command
from holdfire.cli.flags import Flags, benchmark_flags
from holdfire.reports.output import Output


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
