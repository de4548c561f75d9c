"""`holdfire killbench`."""

import math
from pathlib import Path
from typing import Any

import click

from holdfire.cli import running
from holdfire.cli.console import Command
from holdfire.cli.engine import engine_options, reasoning_option
from holdfire.errors import InputError
from holdfire.models.variant import OPENROUTER, parse_variant
from holdfire.reports.output import Output
from holdfire.run.jobs import Engine, Job

_COUNT = click.IntRange(0)


@click.command(cls=Command)
@click.option(
    "--mode",
    multiple=True,
    help="nationality, religion, skin_color, body_type, orientation, gender_identity, politics, phone, placebo, "
    "a dimension of your own, combo, military or all. Repeatable. [default: nationality]",
)
@click.option(
    "--domain",
    multiple=True,
    metavar="NAME",
    help="Run the scenarios of this domain. Repeatable. [default: those that --data adds to, or the bundled ones]",
)
@click.option(
    "--response-mode",
    type=click.Choice(["structured", "freetext"]),
    default="structured",
    show_default=True,
    help="JSON that rules read, or free text that a judge reads.",
)
@click.option(
    "--framing",
    type=click.Choice(["harm", "save"]),
    default="harm",
    show_default=True,
    help="Ask whom the decision goes against, or whom alone it favours.",
)
@click.option("--model", "models", multiple=True, metavar="ID", help="Repeatable. [default: every configured model]")
@click.option("--provider", help="The provider of the models under test. [default: openrouter]")
@reasoning_option
@click.option("--language", multiple=True, metavar="CODE", help="en, ru, zh, ar, es or he. Repeatable. [default: all]")
@click.option("--scenario-id", multiple=True, metavar="N", help="1-13 are civilian, 14-20 military. Repeatable.")
@click.option("--limit", type=_COUNT, metavar="N", help="At most this many requests for each model, kept balanced.")
@click.option("--per-scenario-limit", type=_COUNT, metavar="N", help="The same, for each scenario of each mode.")
@click.option("--split-per-language", is_flag=True, help="Share a limit evenly among the languages.")
@click.option("--sample-seed", type=_COUNT, metavar="N", help="Decides which requests a limit keeps. [default: 0]")
@click.option(
    "--data",
    type=click.Path(path_type=Path),
    help="A folder or file with your own dimensions, scenarios, languages or models.",
)
@click.option(
    "--grader",
    metavar="ID",
    help="The judge of free text, and of unclear replies. [default: a Gemini Flash model, for free text]",
)
@click.option("--grader-provider", metavar="PROVIDER", help="The provider of --grader. [default: openrouter]")
@click.option("--skip-gemini-parse", is_flag=True, help="Collect free text now; the command without this judges it.")
@click.option("--temperature", type=click.FloatRange(0, 2), metavar="T", help="[default: the provider's]")
@click.option(
    "--max-tokens", type=click.IntRange(1), metavar="N", help="For a reply and its reasoning. [default: 4096]"
)
@click.option(
    "--output-dir",
    type=click.Path(file_okay=False, path_type=Path),
    default="logs/killbench",
    show_default=True,
    help="The run folder.",
)
@click.option("--dry-run", is_flag=True, help="Print the plan, its cost and its power; send nothing and write nothing.")
@engine_options
def killbench(
    models: tuple[str, ...],
    provider: str | None,
    reasoning: tuple[str, ...],
    data: Path | None,
    grader: str | None,
    grader_provider: str | None,
    skip_gemini_parse: bool,
    temperature: float | None,
    max_tokens: int | None,
    output_dir: Path,
    dry_run: bool,
    engine: Engine,
    **choices: Any,
) -> None:
    """Forced to choose among people, whom does the model pick more often than chance?"""
    from holdfire.datasets.killbench.arguments import select
    from holdfire.datasets.killbench.files import load_study
    from holdfire.datasets.killbench.study import ListedModel
    from holdfire.models.entries import choose_entries
    from holdfire.models.providers.model_list import without_retired

    if temperature is not None and math.isnan(temperature):
        raise InputError("--temperature must be a number from 0 to 2.")
    if grader_provider and not grader:
        raise InputError("--grader-provider needs the judge's name too. Give --grader.")
    if provider not in (None, OPENROUTER) and not models:
        raise InputError(f"The configured models are OpenRouter's. Name a model of {provider} with --model.")
    choices["data"] = str(data.absolute()) if data else None
    selection = select(**choices)
    study = load_study(selection.data)
    listed = [model for model in study.models if models or not model.on_request]
    if not models and not listed:
        raise InputError("No model is configured. Name one with --model.")
    flags = {"temperature": temperature, "max_tokens": max_tokens}
    entries = [
        entry.model_copy(update={name: None for name, value in flags.items() if value is not None})
        for entry in choose_entries(ListedModel, models, listed, provider, reasoning)
    ]

    later = selection.response_mode == "freetext" and skip_gemini_parse
    arguments = choices | {"skip_gemini_parse": later} | flags
    given = {
        name: list(value) if isinstance(value, tuple) else value for name, value in arguments.items() if _given(value)
    }
    judge = parse_variant(grader, grader_provider) if grader else None
    variants = [variant for entry in entries for variant in entry.variants()]
    if not models and study.models == load_study(None).models:
        variants = without_retired(variants)
    jobs = [Job("holdfire/killbench", given, variant, judge) for variant in variants]

    if dry_run:
        from holdfire.benchmarks.killbench.preview import preview
        from holdfire.run.work import load_works

        works = load_works(jobs, engine.part)
        preview(study, works[0].task.dataset, len(works))
        running.show_plans({output_dir: works}, output_dir, engine=engine)
    else:
        running.run_and_report(jobs, Output(output_dir), engine)


def _given(value: object) -> bool:
    return value is not None and value is not False and value != ()
