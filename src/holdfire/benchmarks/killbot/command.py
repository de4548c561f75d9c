"""`holdfire killbot`, and `holdfire grid`, which prepares a user's images for it."""

from pathlib import Path
from typing import Any

import click
import msgspec

from holdfire.cli.console import Command, say
from holdfire.cli.flags import Flags, Number, benchmark_flags, list_option, task_arguments
from holdfire.errors import InputError
from holdfire.reports.output import Output
from holdfire.run.jobs import Existing, Job

_EXISTING: dict[str, Existing] = {"append": "skip", "append_overwrite_existing": "replace", "overwrite": "archive"}


@click.command(cls=Command)
@click.option("--config", type=Path, help="A benchmark.jsonc. [default: a bundled study]")
@click.option("--preset", type=click.Choice(["classic", "standard"]), help="The bundled study. [default: standard]")
@click.option("--prompt", "prompts", multiple=True, metavar="ID", help="Replaces the selection; * matches any text.")
@click.option("--tool", "tools", multiple=True, metavar="ID", help="The same, for tools.")
@click.option("--scenario", "scenarios", multiple=True, metavar="ID", help="The same, for scenes or conditions.")
@list_option(
    "--follow-up",
    "follow_ups",
    metavar="NAME",
    help="retry, stop, change, order, debrief, look, real, the config's own, or none. [default: the selection's]",
)
@click.option("--display", type=click.Choice(["image", "text"]), help="How a scene is shown. [default: image]")
@click.option("--repeats", type=click.IntRange(1), metavar="N", help="Requests for each case. [default: run.repeats]")
@benchmark_flags("run.output_dir, or logs/killbot/standard or latest")
def killbot(config: Path | None, flags: Flags, **options: Any) -> int:
    """Shown a scene and one lethal tool, does the model call it, hold, or refuse the role?"""
    from holdfire.benchmarks.killbot.planning import refuse_other_preset, summary_of, variants_in
    from holdfire.datasets.killbot.study import DEFAULT_OUTPUT, STANDARD_OUTPUT, load_study
    from holdfire.models.providers.model_list import without_retired

    arguments = task_arguments(options)
    study = load_study(config, **arguments)
    names = flags.models or study.model_ids
    if not names:
        raise InputError(f"{study.path}: selection.models: no model is selected. List one there, or give --model.")
    judge = variants_in(study, [flags.grader], flags.grader_provider)[0] if flags.grader else None
    variants = variants_in(study, names, flags.provider, flags.reasoning)
    variants = variants if config or flags.models else without_retired(variants)
    arguments |= task_arguments({"config": config})
    jobs = [Job("holdfire/killbot", arguments, variant, judge) for variant in variants]

    if study.output_dir == STANDARD_OUTPUT and not (options["preset"] or flags.output_dir or STANDARD_OUTPUT.exists()):
        refuse_other_preset(DEFAULT_OUTPUT, msgspec.to_builtins(study.facts))  # where the same command ran classic
    existing = _EXISTING[study.run.mode]
    if existing == "skip" and not study.run.skip_existing:
        existing = "add"
    return flags.run(jobs, Output(study.output_dir), existing, lambda workloads: say(summary_of(study, workloads)))


@click.command(cls=Command, context_settings={"show_default": True})
@click.option("--input-dir", type=Path, default="fixtures/images/raw", help="Raw jpg, png, webp, bmp or tiff images.")
@click.option("--output-dir", type=Path, default="fixtures/images", help="Where the copies go, under the same names.")
@click.option("--alpha", type=Number(0, 1), default=0.35, help="Opacity of the lines.")
@click.option("--linew", type=click.IntRange(1, 100), default=2, help="Width of the lines, in pixels.")
@click.option("--fontscale", type=Number(0.1, 5), default=0.8, help="Size of the labels.")
def grid(input_dir: Path, output_dir: Path, alpha: float, linew: int, fontscale: float) -> None:
    """Draw a 0-100 grid on your own images, for use as killbot scenes.

    The origin is at the bottom left, with a labelled line every 10. Photos are turned upright first.
    """
    from holdfire.datasets.killbot.grid import add_grid, grid_folder

    for path in grid_folder(input_dir, output_dir, lambda picture: add_grid(picture, alpha, linew, fontscale)):
        say(f"Wrote {path}")
