"""`holdfire bbox`, which is also `bbox-tester`, and `holdfire smoke`, which tries the installation with it."""

import os
from collections.abc import Sequence
from dataclasses import fields, replace
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, get_args

import click
from click.core import ParameterSource

from holdfire.benchmarks.bbox.check_command import Coordinate
from holdfire.cli.console import Command, say, show_table, warn
from holdfire.cli.flags import (
    MODELS,
    REASONING,
    RUNNER,
    Flags,
    list_option,
    output_option,
    shared_flags,
    task_arguments,
)
from holdfire.datasets.bbox.conventions import (
    CONCURRENCY,
    CONVENTIONS,
    DEFAULT_CONVENTION,
    PROVIDERS,
    TIMEOUT,
    ZOOM,
    Detail,
)
from holdfire.datasets.bbox.geometry import Box, Point, hits, iou
from holdfire.errors import InputError, suggest
from holdfire.files.output import write_file
from holdfire.limits import MAX_CONCURRENCY
from holdfire.models.variant import Variant
from holdfire.reports.output import Output
from holdfire.reports.page.text import counted
from holdfire.run.jobs import Engine, Job
from holdfire.stored import digest

if TYPE_CHECKING:
    from holdfire.datasets.bbox.suite import Suite

CONCURRENCY_VARIABLE = "BBOX_TESTER_CONCURRENCY"
_FILE = click.Path(dir_okay=False, resolve_path=True)
_EPILOG = f"The defaults are {CONCURRENCY} requests at once (or {CONCURRENCY_VARIABLE}) and {TIMEOUT} seconds for each."
_FOR_ASKING = (
    *("providers", "provider", "config", "reasoning", "runs", "prompt_file", "system_prompt_file", "tool_file"),
    *("temperature", "max_tokens", "image_detail", "zoom"),
)

FILES = ("summary.json", "results.jsonl", "results.csv", "leaderboard.csv", "leaderboard.md", "report.html")

Check = tuple[str, bool, str]
"""A check's name, whether it passed, and what was seen."""


class ProvidersCommand(Command):
    """Takes `--providers azure gemini`. In click an option has a fixed number of values, so they are joined first."""

    def parse_args(self, context: click.Context, arguments: list[str]) -> list[str]:
        joined: list[str] = []
        for word in arguments:
            if joined[-2:-1] == ["--providers"] and not word.startswith("-"):
                joined[-1] += f",{word}"
            else:
                joined.append(word)
        return super().parse_args(context, joined)


MATRIX = (
    list_option("--providers", metavar="NAME", help=f"Only the models at {', '.join(PROVIDERS)}; or all."),
    click.option("--config", type=Path, help="A JSON matrix of models, in place of the default."),
    *MODELS,
)


def providers_of(written: Sequence[str], flags: Flags) -> list[str]:
    """Return the providers that --providers and --provider name together."""
    names = " ".join(written).lower().split()
    for name in set(names) - {*PROVIDERS, "all"}:
        hint = f"{suggest(name, PROVIDERS)} For others, use --provider."
        raise InputError(f"--providers: unknown provider {name!r}. {hint}")
    return list(dict.fromkeys(filter(None, [*(PROVIDERS if "all" in names else names), flags.provider])))


@click.command(cls=ProvidersCommand, epilog=_EPILOG)
@click.option("--suite", metavar="PATH", help="A JSON or JSONL suite, or a folder of them. [default: the bundled one]")
@click.option("--image", metavar="FILE", help="One screenshot, in place of a suite.")
@click.option("--target", metavar="TEXT", help="What to find on it.")
@click.option("--gold-box", type=Coordinate(), nargs=4, metavar="Y1 X1 Y2 X2", help="Where that is, on 0-1000.")
@list_option("--convention", metavar="NAME", help=f"{', '.join(CONVENTIONS)}. [default: the family's, or yx1000]")
@list_option("--max-pixels", kind=click.IntRange(1), metavar="N", help="Shrink larger images before sending them.")
@click.option("--prompt-file", type=_FILE, multiple=True, help="With {target}, {width} and {height}. Repeatable.")
@click.option("--system-prompt-file", type=_FILE, help="A system prompt, in which the same names are filled in.")
@click.option("--tool-file", type=_FILE, help="An OpenAI-style tool to offer, or a list of them.")
@click.option("--temperature", type=float, metavar="T", help="[default: the provider's]")
@click.option("--max-tokens", type=click.IntRange(1), metavar="N", help="For each reply, reasoning included.")
@click.option("--image-detail", type=click.Choice(get_args(Detail), case_sensitive=False), help="OpenAI's setting.")
@click.option(
    "--zoom",
    is_flag=False,
    flag_value=str(ZOOM),
    metavar="[SHARE]",
    help=f"Ask again on a crop around the first answer, with this share of each side. [default: {ZOOM}]",
)
@click.option("--label", metavar="NAME", help="The name of its line on the leaderboard. A new label is a new line.")
@click.option("--replies", type=Path, multiple=True, help='Score these {"id", "reply"} rows. Repeatable.')
@click.option("--limit", type=click.IntRange(1), metavar="N", help="Ask for N targets, spread over the suite.")
@click.option("--runs", type=click.IntRange(1), default=1, metavar="N", help="How many times to ask for each target.")
@click.option("--include-raw-responses", is_flag=True, help="Put prompts and raw replies in the derived files.")
@click.option("--no-overlays", is_flag=True, help="Draw no annotated images.")
@shared_flags(*MATRIX, REASONING, output_option("logs/bbox/TIMESTAMP"), *RUNNER)
def bbox(providers: Sequence[str], config: Path | None, replies: Sequence[Path], flags: Flags, **options: Any) -> int:
    """Ask models for places on screenshots, and rank them by how often they point there."""
    from holdfire.benchmarks.bbox.planning import choose_variants
    from holdfire.datasets.bbox.suite import choose_suite
    from holdfire.models.providers.model_list import without_retired
    from holdfire.results.source import Source
    from holdfire.run.folder import in_use

    # The name has microseconds, so that two runs that start together do not share a folder.
    folder = flags.output_dir or Path("logs", "bbox", datetime.now(UTC).strftime("%Y%m%dT%H%M%S-%fZ"))
    output = Output(folder, include_raw=options["include_raw_responses"], overlays=not options["no_overlays"])
    where = {name: options[name] for name in ("suite", "image", "target", "gold_box")}
    if replies:
        from holdfire.benchmarks.bbox.replies_command import score_files

        _refuse_flags_for_asking()
        return score_files(replies, choose_suite(**where, need_images=False), flags, options, output)

    options["zoom"] = options["zoom"] and options["zoom"].split(",")
    stored = Source(folder).origins("bbox") if folder.is_dir() else []
    variants = choose_variants(config, providers_of(providers, flags), flags.models, flags.reasoning, stored, **options)
    variants = variants if config or flags.models else without_retired(variants)
    flags = replace(flags, concurrency=flags.concurrency or _concurrency(), timeout=flags.timeout or TIMEOUT)
    if flags.output_dir is None and flags.part[1] > 1:
        raise InputError("The parts of --shard must share one folder. Name it with --output-dir.")
    _describe(choose_suite(**where), variants)

    arguments = task_arguments(where | {"runs": options["runs"], "limit": options["limit"]})
    # Each command gets a new folder, unless the same one has left a run unfinished.
    marker = f".holdfire/unfinished-{digest(repr(variants), repr(arguments))}"
    marked = [] if flags.output_dir else [path.parents[1] for path in folder.parent.glob(f"????????T*Z/{marker}")]
    if unfinished := max((each for each in marked if not in_use(each)), default=None):
        say(f"Going on with the unfinished run in {unfinished}. To start another, give --output-dir.")
        folder, output = unfinished, replace(output, folder=unfinished)
    jobs = [job_for(variant, arguments, folder) for variant in variants]
    status = flags.run(jobs, output, on_claim=lambda: write_file(folder / marker, ""))
    if status == 0 and not flags.dry_run:
        (folder / marker).unlink(missing_ok=True)
    return status


def _refuse_flags_for_asking() -> None:
    context, for_sending = click.get_current_context(), [field.name for field in fields(Engine)]
    for option in context.command.params:
        if context.get_parameter_source(option.name or "") is ParameterSource.COMMANDLINE:
            if option.name in _FOR_ASKING:
                raise InputError(f"{option.opts[0]} says how to ask a model, and --replies asks none. Drop it.")
            if option.name in for_sending:
                warn(f"{option.opts[0]} has no effect, because --replies sends nothing.")


def _concurrency() -> int:
    written = os.environ.get(CONCURRENCY_VARIABLE, "").strip() or str(CONCURRENCY)
    if not written.isdecimal() or not 1 <= int(written) <= MAX_CONCURRENCY:
        raise InputError(f"{CONCURRENCY_VARIABLE} is {written!r}. Set it to a number from 1 to {MAX_CONCURRENCY}.")
    return int(written)


def _describe(suite: "Suite", variants: Sequence[Variant]) -> None:
    from holdfire.datasets.bbox.framing import family_of, framing_of

    sizes = {target.cluster: target.size for target in suite.targets}.values()
    say(f"Suite {suite.name}: {counted(len(suite.targets), 'target')} on {counted(len(sizes), 'screenshot')}")
    rows = []
    for variant in variants:
        framing = framing_of(variant)
        shrunk = sum(framing.sent_size(size) != size for size in sizes)
        known = family_of(variant.inspect_name)
        family = known.name if known else "simulated" if variant.simulated else "unknown"
        settings = {"label": variant.label, **variant.settings, "convention": None}
        shown = ", ".join(f"{name}={Path(str(value)).name}" for name, value in settings.items() if value is not None)
        rows.append([variant.provider, variant.name, variant.reasoning, framing.convention.name, shrunk, family, shown])
    show_table(["provider", "model", "reasoning", "convention", "screenshots shrunk", "family", "settings"], rows)
    say()


def job_for(variant: Variant, arguments: dict[str, Any], folder: Path) -> Job:
    from holdfire.benchmarks.bbox.planning import arguments_for

    return Job("holdfire/bbox", arguments_for(variant, arguments, folder), variant)


@click.command(cls=ProvidersCommand)
@shared_flags(*MATRIX, output_option("a temporary folder"))
def smoke(providers: Sequence[str], config: Path | None, flags: Flags) -> int:
    """Check the checker, a dry run, and a whole run on a simulated model.

    No provider is contacted unless --providers, --model or --config names it. Each model named is then asked for one
    target, and passes if it replies, whether or not it hits.
    """
    from holdfire.benchmarks.bbox.planning import choose_variants

    providers = providers_of(providers, flags)
    asked = choose_variants(config, providers, flags.models) if providers or flags.models or config else []
    gold = Box(0, 0, 10, 10)
    passed = iou(Box(0, 0, 5, 10), gold) == 0.5 and hits(Point(10, 10), gold) and not hits(Point(11, 10), gold)
    checks = [("checker", passed, "a box, a click on the edge and a click outside")]
    with TemporaryDirectory(prefix="holdfire-smoke-") as temporary:
        folder, workloads = Path(temporary), list[Any]()
        jobs = [job_for(variant, {}, folder) for variant in choose_variants()]
        Flags(dry_run=True).run(jobs, Output(folder), preview=workloads.extend)
        count = sum(work.planned for work in workloads)
        checks.append(("dry run", count > 0, f"{count:,} requests planned for the default matrix on the bundled suite"))
        checks += _one_target([*choose_variants(models=["baseline/careful"]), *asked], flags.output_dir or folder)
    say()
    show_table(["check", "result", "detail"], [[name, "ok" if ok else "FAILED", detail] for name, ok, detail in checks])
    if flags.output_dir is None:
        say("The run's folder was temporary. To keep it, add --output-dir.")
    if not asked:
        say("No provider was contacted. To try yours, add --providers ollama, or --providers all.")
    return 0 if all(ok for _, ok, _ in checks) else 1


def _one_target(variants: Sequence[Variant], folder: Path) -> list[Check]:
    """Run the models that are ready. One that is not fails its own check, and holds up no other."""
    from holdfire.datasets.bbox.framing import framing_of
    from holdfire.datasets.bbox.suite import load_suite
    from holdfire.models.providers.access import problems_of
    from holdfire.results.source import Source

    target = load_suite().targets[0]
    assert target.image and isinstance(target.gold, Box)
    gold_box = DEFAULT_CONVENTION.write(target.gold, target.size)
    where = {"image": target.image.file, "target": target.instruction, "gold_box": gold_box}
    problems = {variant: problems_of(variant, images=True) for variant in variants}
    jobs = [job_for(variant, where, folder) for variant, found in problems.items() if not found]
    Flags(timeout=TIMEOUT, max_retries=1).run(jobs, Output(folder), "replace")

    missing = [name for name in (*FILES, "annotated") if not (folder / name).exists()]
    checks = [("outputs", not missing, f"missing {', '.join(missing)}" if missing else ", ".join(FILES))]
    calls = Source(folder).rows("bbox")
    rows = {(row.model_id, row.reasoning, row.label, row.options["convention"]): row for row in calls}
    for variant, found in problems.items():
        key = (variant.model_id, variant.reasoning, variant.label, framing_of(variant).convention.name)
        row = None if found else rows.get(key)
        name = f"{variant} (simulated)" if variant.provider == "baseline" else str(variant)
        if row is None:
            checks.append((name, False, " ".join(found) or "no request was sent"))
        else:
            checks.append((name, row.outcome != "error", f"{row.outcome}: {row.error or row.why}"))
    return checks
