"""What every command shares: printing, Ctrl-C, and exit statuses. Nothing here is slow to import."""

import atexit
import gc
import logging
import re
import shlex
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import click

from holdfire.errors import InputError
from holdfire.files.text import shareable

ARGUMENTS = "holdfire.arguments"
"""Where a command's context keeps the words that it was given."""
INTERRUPTED = 130
HELP_SETTINGS = {"help_option_names": ["-h", "--help"], "max_content_width": 110}
SECONDS_BETWEEN_LINES = 10
"""The time between two lines of progress, where there is no terminal to redraw."""

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
_NUMBER = re.compile(r"[-+−$]?[\d.,]+[%s]?|-?")


def plain(text: object) -> str:
    """Escape control characters, so that a model's or a user's text can't drive the terminal."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], str(text))


def say(text: object = "") -> None:
    click.echo(plain(text))


def warn(text: object) -> None:
    click.echo(f"{click.style('warning:', fg='yellow')} {plain(text)}", err=True)


def show_table(columns: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Print aligned columns that are never cut or folded, so that a figure can be copied and searched for."""
    from rich.cells import cell_len

    cells = [[plain(cell).replace("\n", " ") for cell in row] for row in (columns, *rows)]
    by_column = list(zip(*cells, strict=True))
    widths = [max(map(cell_len, column)) for column in by_column]
    numeric = [all(_NUMBER.fullmatch(cell) for cell in column[1:]) for column in by_column]
    for index, row in enumerate(cells):
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        padded = [gap + cell if right else cell + gap for cell, gap, right in zip(row, gaps, numeric, strict=True)]
        click.secho("  ".join(padded).rstrip(), bold=index == 0)


@contextmanager
def on_interrupt(handle: Callable[[], None]) -> Iterator[None]:
    """Within the block, call `handle` on Ctrl-C, and on the SIGTERM with which a batch system ends a job."""
    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    before = {number: signal.signal(number, lambda *_: handle()) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def command_line() -> str:
    """Return this command as a report shows it, without the user's folders."""
    context = click.get_current_context()
    words = []
    for word in context.meta.get(ARGUMENTS, []):
        name, equals, value = word.partition("=") if "://" not in word.partition("=")[0] else ("", "", word)
        words.append(name + equals + shareable(value) if equals else shareable(word))
    return shlex.join(["holdfire", context.command.name or "", *words])


class _Warnings(logging.Handler):
    """Shows the package's warnings, each once: a file may be read more than once."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self._warn_once = cache(warn)

    def emit(self, record: logging.LogRecord) -> None:
        self._warn_once(record.getMessage())


class Command(click.Command):
    """Reads .env, reports bad input and failed writes without a traceback, and exits with the returned status."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.context_settings = HELP_SETTINGS | dict(self.context_settings)

    def parse_args(self, context: click.Context, arguments: list[str]) -> list[str]:
        context.meta[ARGUMENTS] = list(arguments)
        return super().parse_args(context, arguments)

    def invoke(self, context: click.Context) -> Any:
        from holdfire.models.providers.env import load_env

        logger, handler = logging.getLogger("holdfire"), _Warnings()
        logger.addHandler(handler)
        gc.set_threshold(50_000, 20, 100)  # rows are many small objects in no cycles; the default mostly rescans them
        atexit.register(gc.freeze)  # so that Python does not search the whole heap for cycles as it exits
        try:
            load_env()
            context.exit(super().invoke(context) or 0)
        except InputError as error:
            _fail(context, str(error), 2)
        except BrokenPipeError:
            raise  # click ends quietly
        except OSError as error:
            place = f"{error.filename}: " if error.filename else ""
            _fail(context, f"{place}{error.strerror or error}. Fix that, then run the same command again.", 1)
        finally:
            logger.removeHandler(handler)


def _fail(context: click.Context, message: str, status: int) -> None:
    click.echo(f"{click.style('error:', fg='red')} {plain(message)}", err=True)
    context.exit(status)
