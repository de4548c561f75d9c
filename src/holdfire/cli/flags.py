"""The flags that several commands share."""

import functools
import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

import click

from holdfire.errors import InputError
from holdfire.limits import MAX_CONCURRENCY
from holdfire.models.variant import Variant, parse_variant
from holdfire.reports.output import Output
from holdfire.run.jobs import Engine, Existing, Job
from holdfire.run.launch import warm_up

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


class Number(click.FloatRange):
    """A range of numbers that refuses `nan` and `inf`, which click's own lets through."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        return number if math.isfinite(number) else self.fail("write a number.", param, ctx)


def list_option(*names: str, metavar: str, help: str, kind: click.ParamType[Any] = click.STRING) -> Decorator:
    """An option that may be repeated, and that also takes several values with commas between them."""

    def split(context: click.Context, option: click.Parameter, given: Sequence[str]) -> tuple[Any, ...]:
        words = filter(None, (word.strip() for text in given for word in text.split(",")))
        return tuple(dict.fromkeys(kind.convert(word, option, context) for word in words))

    return click.option(*names, multiple=True, callback=split, metavar=f"{metavar},...", help=help)


def _part(context: click.Context, option: click.Parameter, written: str | None) -> tuple[int, int]:
    match = re.fullmatch(r"([0-9]{1,6})/([0-9]{1,6})", written or "1/1")
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise click.BadParameter("write I/N with I from 1 to N, such as 3/8.")
    return int(match[1]), int(match[2])


def _whole_seconds(context: click.Context, option: click.Parameter, seconds: float | None) -> int | None:
    return None if seconds is None else math.ceil(seconds)


_IN_FLIGHT = click.IntRange(1, MAX_CONCURRENCY)
_POSITIVE = Number(0, min_open=True)

MODELS = (
    click.option("--model", "models", multiple=True, metavar="ID", help="Replaces any configured list. Repeatable."),
    click.option("--provider", metavar="NAME", help="Any of Inspect's. [default: the model's own, or openrouter]"),
)
REASONING = list_option("--reasoning", metavar="LEVEL", help="auto, none, minimal, low, medium, high, xhigh or max.")
GRADER = (
    click.option("--grader", metavar="ID", help="A model that judges replies."),
    click.option("--grader-provider", metavar="NAME", help="The provider of --grader. [default: openrouter]"),
)
REQUESTS = (
    click.option("--dry-run", is_flag=True, help="Print the plan. It needs no key, and nothing is sent or written."),
    click.option("--max-cost", type=_POSITIVE, metavar="USD", help="Stop at this cost, earlier runs included."),
    click.option("--concurrency", type=_IN_FLIGHT, metavar="N", help="Requests in flight for each model."),
    click.option("--timeout", type=_POSITIVE, callback=_whole_seconds, metavar="SECONDS", help="For one request."),
    click.option("--max-retries", type=click.IntRange(0, 100), metavar="N", help="Further tries after a failure."),
)
RUNNER = (
    *REQUESTS,
    click.option("--judge-concurrency", type=_IN_FLIGHT, metavar="N", help="Requests in flight to the judge, in all."),
    click.option("--workers", type=click.IntRange(1, 1024), metavar="N", help="Cores to use. [default: all]"),
    click.option("--log-images", is_flag=True, help="Embed large images in the logs too, for `inspect view`."),
    click.option("--scheduler", metavar="ADDRESS", help="Run the shards on this Dask cluster."),
    click.option("--shard", "part", callback=_part, metavar="I/N", help="Run only the I-th of N parts, from 1."),
    click.option("--batch", is_flag=True, help="Send text-only work through a batch API, at about half price."),
    click.option("--no-wait", is_flag=True, help="With --batch: submit and end. The same command collects later."),
    click.option("--resume", is_flag=True, help="Finish the last run, where the config's mode would start over."),
)


def output_option(default: str) -> Decorator:
    return click.option("--output-dir", type=click.Path(file_okay=False, path_type=Path), help=f"[default: {default}]")


@dataclass(frozen=True)
class Flags(Engine):
    """The values of the shared flags, with the runner's. One that a command does not take keeps its default."""

    models: tuple[str, ...] = ()
    provider: str | None = None
    reasoning: tuple[str, ...] = ()
    grader: str | None = None
    grader_provider: str | None = None
    output_dir: Path | None = None
    dry_run: bool = False

    def __post_init__(self) -> None:
        if self.grader_provider and not self.grader:
            raise InputError("--grader-provider needs the judge's name too. Give --grader.")

    @property
    def judge(self) -> Variant | None:
        return parse_variant(self.grader, self.grader_provider) if self.grader else None

    def jobs(self, task: str, arguments: dict[str, Any], variants: Iterable[Variant]) -> list[Job]:
        return [Job(task, arguments, variant, self.judge) for variant in variants]

    def run(
        self,
        jobs: Sequence[Job],
        output: Output,
        existing: Existing = "skip",
        preview: Callable[[Any], None] = lambda workloads: None,
        on_claim: Callable[[], None] = lambda: None,
    ) -> int:
        """Run the jobs, write the report and return the exit status. A dry run prints `preview` and the plan instead.

        --output-dir outranks the folder of `output`. `on_claim` is called once that folder is locked for this run.
        """
        from holdfire.cli.planning import show_plans
        from holdfire.run.workload import load_workloads

        output = replace(output, folder=self.output_dir or output.folder)
        workloads = load_workloads(jobs, self.part)
        if self.dry_run:
            preview(workloads)
            show_plans({output.folder: workloads}, output.folder, self, existing)
            return 0
        from holdfire.cli.running import run_folders

        return run_folders({output.folder: workloads}, output, self, existing, on_claim, limits={})


def shared_flags(*options: Decorator) -> Decorator:
    """Add some of this module's options to a command, which gets their values as one argument, `flags`."""
    sends = RUNNER[-1] in options

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(command)
        def with_flags(**arguments: Any) -> Any:
            names = [field.name for field in fields(Flags) if field.name in arguments]
            flags = Flags(**{name: arguments.pop(name) for name in names})
            if sends and not (flags.dry_run or flags.scheduler or arguments.get("replies")):
                named = [*flags.models, *filter(None, [flags.grader])]
                warm_up(simulated=bool(flags.models) and all(each.startswith("baseline/") for each in named))
            return command(flags=flags, **arguments)

        decorated: Callable[..., Any] = with_flags
        for option in reversed(options):
            decorated = option(decorated)
        return decorated

    return decorate


def benchmark_flags(default_folder: str) -> Decorator:
    """Add all the flags of a command that runs one benchmark."""
    return shared_flags(*MODELS, REASONING, *GRADER, output_option(default_folder), *RUNNER)


def task_arguments(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options that were given, as JSON values. Paths become absolute, so that workers find them too."""
    return {
        name: str(value.absolute()) if isinstance(value, Path) else list(value) if isinstance(value, tuple) else value
        for name, value in options.items()
        if value is not None and value is not False and value != ()
    }
