"""The flags that every running command shares."""

import functools
import math
import re
from collections.abc import Callable
from dataclasses import fields
from typing import Any

import click

from holdfire.limits import MAX_CONCURRENCY
from holdfire.run.jobs import Engine


def _part(context: click.Context, option: click.Parameter, written: str | None) -> tuple[int, int]:
    match = re.fullmatch(r"([0-9]{1,6})/([0-9]{1,6})", written or "1/1")
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise click.BadParameter("write I/N with I from 1 to N, such as 3/8.")
    return int(match[1]), int(match[2])


def _finite(context: click.Context, option: click.Parameter, number: float | None) -> float | None:
    if number is not None and not math.isfinite(number):
        raise click.BadParameter("write a number.")
    return number


def _whole_seconds(context: click.Context, option: click.Parameter, seconds: float | None) -> int | None:
    return None if _finite(context, option, seconds) is None else math.ceil(seconds or 1)


_IN_FLIGHT = click.IntRange(1, MAX_CONCURRENCY)
_POSITIVE = click.FloatRange(0, min_open=True)
_REQUESTS = [
    click.option("--concurrency", type=_IN_FLIGHT, metavar="N", help="Requests in flight for each model."),
    click.option("--timeout", type=_POSITIVE, callback=_whole_seconds, metavar="SECONDS", help="For one request."),
    click.option(
        "--max-retries", type=click.IntRange(0, 100), metavar="N", help="Requests after the first that fails."
    ),
]
_JUDGE_CONCURRENCY = click.option(
    "--judge-concurrency", type=_IN_FLIGHT, metavar="N", help="Requests in flight to the judge, in all."
)
_MAX_COST = click.option(
    "--max-cost",
    type=_POSITIVE,
    callback=_finite,
    metavar="USD",
    help="Stop once the planned cases have cost this much, counting earlier runs of them.",
)
_RUNNING = [
    click.option("--workers", type=click.IntRange(1, 1024), metavar="N", help="Cores to use. [default: all]"),
    click.option("--log-images", is_flag=True, help="Embed large images in the logs too, for `inspect view`."),
    click.option("--scheduler", metavar="ADDRESS", help="Run the shards on this Dask cluster."),
    click.option("--shard", "part", callback=_part, metavar="I/N", help="Run only the I-th of N parts, from 1."),
    click.option(
        "--batch", is_flag=True, help="Send text-only work through the provider's batch API, at about half price."
    ),
    click.option("--no-wait", is_flag=True, help="With --batch: submit and end. The same command collects later."),
    click.option(
        "--resume", is_flag=True, help="Finish the last run, where the config's mode would send recorded cases again."
    ),
]


reasoning_option = click.option(
    "--reasoning",
    multiple=True,
    metavar="LEVELS",
    help="auto, none, minimal, low, medium, high, xhigh or max; several with commas. Each is a variant of its own.",
)


def engine_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the shared flags to a command, which gets them as one argument, `engine`."""
    return _with_options(command, [*_REQUESTS, _JUDGE_CONCURRENCY, _MAX_COST, *_RUNNING])


def judge_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """The same for a command that asks only a judge, from its own process."""
    return _with_options(command, [*_REQUESTS, _MAX_COST])


def _with_options(command: Callable[..., Any], options: list[Any]) -> Callable[..., Any]:
    @functools.wraps(command)
    def with_engine(**arguments: Any) -> Any:
        engine = Engine(
            **{field.name: arguments.pop(field.name) for field in fields(Engine) if field.name in arguments}
        )
        return command(engine=engine, **arguments)

    return functools.reduce(lambda decorated, option: option(decorated), reversed(options), with_engine)
