"""A run's progress: a table that redraws on a terminal, and plain lines anywhere else."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

import click
from rich.console import Console
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from holdfire.cli.console import SECONDS_BETWEEN_LINES, plain
from holdfire.run.model_queue import Progress


def _figures(progress: Progress) -> list[str]:
    left = "" if progress.seconds_left is None else f"{timedelta(seconds=round(progress.seconds_left))} left"
    return [
        f"{progress.done:,}/{progress.total:,} done",
        f"{progress.errors:,} errors",
        f"{progress.per_second:.1f}/s",
        f"${progress.cost:.4f}" if progress.cost < 1 else f"${progress.cost:,.2f}",
        left,
    ]


def _table(models: list[Progress]) -> Table:
    table = Table.grid(padding=(0, 2))
    for progress in models:
        bar = ProgressBar(progress.total, progress.done, width=16)
        table.add_row(Text(plain(progress.label)), bar, *_figures(progress))
    return table


@contextmanager
def progress_display() -> Iterator[Callable[[list[Progress]], None]]:
    latest: list[Progress] = []
    shown_at = time.monotonic()
    shown: dict[str, tuple[int, int]] = {}

    def print_lines(*, unchanged_too: bool) -> None:
        for progress in latest:
            if unchanged_too or shown.get(progress.label) != (progress.done, progress.errors):
                shown[progress.label] = (progress.done, progress.errors)
                click.echo(f"{plain(progress.label)}: {', '.join(filter(None, _figures(progress)))}", err=True)

    def update(models: list[Progress]) -> None:
        nonlocal shown_at
        latest[:] = models
        if not on_terminal and time.monotonic() > shown_at + SECONDS_BETWEEN_LINES:
            shown_at = time.monotonic()
            print_lines(unchanged_too=False)

    if on_terminal := sys.stderr.isatty():
        with Live(console=Console(stderr=True), get_renderable=lambda: _table(latest), refresh_per_second=4):
            yield update
    else:
        yield update
        print_lines(unchanged_too=True)
