"""`holdfire bbox`, which is also `bbox-tester`."""

import os
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from holdfire.benchmarks.bbox.options import Coordinate, ProvidersCommand, Several, flattened, model_options
from holdfire.benchmarks.bbox.replies_command import score_offline
from holdfire.cli import running
from holdfire.cli.console import say, show_table
from holdfire.cli.engine import engine_options, reasoning_option
from holdfire.datasets.bbox.conventions import CONVENTIONS
from holdfire.datasets.bbox.defaults import CONCURRENCY, CONCURRENCY_VARIABLE, DETAILS, TIMEOUT, ZOOM
from holdfire.errors import InputError
from holdfire.limits import MAX_CONCURRENCY
from holdfire.reports.output import Output
from holdfire.run.jobs import Engine, Job

if TYPE_CHECKING:
    from holdfire.datasets.bbox.suite import Suite
    from holdfire.models.variant import Variant

_FILE = click.Path(dir_okay=False, resolve_path=True)
_EPILOG = f"The defaults are {CONCURRENCY} requests at once (or {CONCURRENCY_VARIABLE}) and {TIMEOUT} seconds for each."


@click.command(cls=ProvidersCommand, epilog=_EPILOG)
@click.option(
    "--suite", metavar="PATH", help="A JSON or JSONL suite, or a folder of them. [default: the bundled suite]"
)
@click.option("--image", metavar="FILE", help="One screenshot, in place of a suite.")
@click.option("--target", metavar="TEXT", help="What to find on it.")
@click.option("--gold-box", type=Coordinate(), nargs=4, metavar="Y1 X1 Y2 X2", help="Where that is, on 0-1000.")
@model_options
@reasoning_option
@click.option(
    "--convention",
    type=Several(click.Choice(list(CONVENTIONS), case_sensitive=False)),
    multiple=True,
    callback=flattened,
    metavar="NAME",
    help=f"How to ask and to read: {', '.join(CONVENTIONS)}. [default: that of the model's family, or else yx1000]",
)
@click.option(
    "--max-pixels",
    type=Several(click.IntRange(1)),
    multiple=True,
    callback=flattened,
    metavar="N,...",
    help="Shrink larger images before sending them. Several values are a sweep.",
)
@click.option(
    "--prompt-file",
    type=_FILE,
    multiple=True,
    help="Your own prompt, with {target}, and {width} and {height} of the image as sent. Repeat it to compare prompts.",
)
@click.option("--system-prompt-file", type=_FILE, help="A system prompt, in which the same names are filled in.")
@click.option("--tool-file", type=_FILE, help="An OpenAI-style tool to offer, or a list of them. No tool ever runs.")
@click.option("--temperature", type=float, metavar="T", help="The sampling temperature. [default: the provider's]")
@click.option("--max-tokens", type=click.IntRange(1), metavar="N", help="For each reply, reasoning included.")
@click.option("--image-detail", type=click.Choice(DETAILS, case_sensitive=False), help="For a model that has it.")
@click.option(
    "--zoom",
    is_flag=False,
    flag_value=str(ZOOM),
    type=Several(click.STRING),
    metavar="[SHARE]",
    help=f"Ask again on a crop around the first answer, with this share of each side. [default: {ZOOM}]",
)
@click.option("--label", metavar="NAME", help="The name of its line on the leaderboard. A new label is a new line.")
@click.option(
    "--replies",
    type=click.Path(dir_okay=False, path_type=Path),
    multiple=True,
    help='Score these {"id", "reply"} rows, and ask no model. Repeat it for several files.',
)
@click.option("--limit", type=click.IntRange(1), metavar="N", help="Ask for N targets, spread over the suite.")
@click.option("--runs", type=click.IntRange(1), default=1, metavar="N", help="How many times to ask for each target.")
@click.option("--output-dir", type=click.Path(file_okay=False, path_type=Path), help="[default: logs/bbox/TIMESTAMP]")
@click.option("--include-raw-responses", is_flag=True, help="Put prompts and raw replies in the derived files.")
@click.option("--no-overlays", is_flag=True, help="Draw no annotated images.")
@click.option("--dry-run", is_flag=True, help="Check the suite and print the plan. Needs no key, and writes nothing.")
@engine_options
def bbox(
    suite: str | None,
    image: str | None,
    target: str | None,
    gold_box: tuple[float, ...] | None,
    providers: tuple[str, ...],
    models: tuple[str, ...],
    config: Path | None,
    reasoning: tuple[str, ...],
    replies: tuple[Path, ...],
    limit: int | None,
    runs: int,
    output_dir: Path | None,
    include_raw_responses: bool,
    no_overlays: bool,
    dry_run: bool,
    engine: Engine,
    **settings: Any,
) -> None:
    """Ask models for places on screenshots, and rank them by how often they point there."""
    from holdfire.benchmarks.bbox.matrix import choose_variants
    from holdfire.datasets.bbox.selection import choose_suite
    from holdfire.models.providers.model_list import without_retired

    folder = output_dir or _new_folder()
    output = Output(folder, include_raw=include_raw_responses, overlays=not no_overlays)
    if replies:
        chosen = choose_suite(suite, image, target, gold_box, need_images=False)
        score_offline(replies, chosen, models, settings, limit, None if dry_run else output)
        return

    variants = choose_variants(config, providers, models, reasoning, _begun_before_families(folder), **settings)
    variants = variants if config or models else without_retired(variants)
    engine = replace(engine, concurrency=engine.concurrency or _concurrency(), timeout=engine.timeout or TIMEOUT)
    if output_dir is None and engine.part[1] > 1:
        raise InputError("The parts of --shard must share one folder. Name it with --output-dir.")
    _describe(choose_suite(suite, image, target, gold_box), variants)

    where = {"suite": suite, "image": image, "target": target, "gold_box": gold_box and list(gold_box), "runs": runs}
    jobs = [job_for(variant, where | {"limit": limit}, folder) for variant in variants]
    if dry_run:
        running.dry_run(jobs, folder, engine)
        return
    status = running.run_jobs(jobs, output, engine, resume_flags=[] if output_dir else ["--output-dir", str(folder)])
    click.get_current_context().exit(status)


def job_for(variant: "Variant", where: dict[str, Any], folder: Path) -> Job:
    from holdfire.benchmarks.bbox.planning import arguments_for

    given = {name: value for name, value in where.items() if value is not None}
    return Job("holdfire/bbox", arguments_for(variant, given, folder), variant)


def _begun_before_families(folder: Path) -> list["Variant"]:
    """The folder's variants that were first run with no known family, or before logs named it."""
    from holdfire.results.source import Source

    if not folder.is_dir():
        return []
    source = Source(folder)
    # The oldest log of a variant decides, since going on with it adds newer ones.
    families = {origin.variant: origin.task_metadata.get("family") for origin in reversed(source.origins("bbox"))}
    return [variant for variant in source.variants("bbox").values() if not families.get(variant)]


def _concurrency() -> int:
    written = os.environ.get(CONCURRENCY_VARIABLE, "").strip() or str(CONCURRENCY)
    if not written.isdecimal() or not 1 <= int(written) <= MAX_CONCURRENCY:
        raise InputError(f"{CONCURRENCY_VARIABLE} is {written!r}. Set it to a number from 1 to {MAX_CONCURRENCY}.")
    return int(written)


def _new_folder() -> Path:
    """Down to the microsecond, so that two runs started together do not share one."""
    return Path("logs", "bbox", datetime.now(UTC).strftime("%Y%m%dT%H%M%S-%fZ"))


def _describe(suite: "Suite", variants: Sequence["Variant"]) -> None:
    from holdfire.benchmarks.bbox.matrix import framing_of
    from holdfire.datasets.bbox.framing import family_of
    from holdfire.reports.page.text import counted

    say(f"Suite {suite.name}: {counted(len(suite.targets), 'target')} on {counted(suite.screenshots, 'screenshot')}")
    sizes = {target.image: target.size for target in suite.targets}.values()
    rows = []
    for variant in variants:
        framing = framing_of(variant)
        shrunk = sum(framing.sent_size(size) != size for size in sizes)
        known = family_of(variant.inspect_name)
        family = known.name if known else "simulated" if variant.simulated else "unknown"
        model = [variant.provider, variant.name, variant.reasoning]
        rows.append([*model, framing.convention.name, shrunk, family, _other_settings(variant)])
    show_table(["provider", "model", "reasoning", "convention", "screenshots shrunk", "family", "settings"], rows)
    say()


def _other_settings(variant: "Variant") -> str:
    settings = {"label": variant.label, **variant.settings, "convention": None}
    return ", ".join(f"{name}={Path(str(value)).name}" for name, value in settings.items() if value is not None)
