"""A run's progress: a table that redraws on a terminal, and plain lines anywhere else."""

import sys
import time
from datetime import timedelta

import click
from rich.console import Console
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from holdfire.cli.console import SECONDS_BETWEEN_LINES, plain
from holdfire.run.dispatch import Dispatcher
from holdfire.run.model_queue import ModelQueue


def run_with_progress(dispatcher: Dispatcher) -> None:
    shown_at = time.monotonic()
    shown: dict[ModelQueue, int] = {}

    def label(queue: ModelQueue) -> str:
        return plain(f"{queue.work.name} {queue.work.label}" if len(dispatcher.plans) > 1 else queue.work.label)

    def print_line(queue: ModelQueue) -> None:
        shown[queue] = queue.done
        click.echo(f"{label(queue)}: {', '.join(_figures(queue))}", err=True)

    def print_changes() -> None:
        nonlocal shown_at
        if time.monotonic() > shown_at + SECONDS_BETWEEN_LINES:
            shown_at = time.monotonic()
            for queue in dispatcher.queues:
                if shown.get(queue) != queue.done:
                    print_line(queue)

    def table() -> Table:
        grid = Table.grid(padding=(0, 2))
        for queue in dispatcher.queues:
            grid.add_row(Text(label(queue)), ProgressBar(queue.work.total, queue.done, width=16), *_figures(queue))
        return grid

    if sys.stderr.isatty():
        with Live(table(), console=Console(stderr=True), refresh_per_second=4) as live:
            dispatcher.run(lambda: live.update(table()))
    else:
        dispatcher.run(print_changes)
        for queue in dispatcher.queues:
            print_line(queue)


def _figures(queue: ModelQueue) -> list[str]:
    speed = (len(queue.work.todo) - queue.left) / max((queue.ended or time.monotonic()) - queue.began, 1e-3)
    errors = queue.failed + sum(shard.outcomes["error"] for shard in queue.running)
    figures = [f"{queue.done:,}/{queue.work.total:,} done", f"{errors:,} errors", f"{speed:.1f}/s"]
    figures.append(f"${queue.cost:.4f}" if queue.cost < 1 else f"${queue.cost:,.2f}")
    if speed and not queue.ended:
        figures.append(f"{timedelta(seconds=round(queue.left / speed))} left")
    return figures
