"""`holdfire killbot`."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click
import msgspec

from holdfire.cli import running
from holdfire.cli.console import Command, say
from holdfire.cli.engine import engine_options, reasoning_option
from holdfire.errors import InputError
from holdfire.models.variant import OPENROUTER, Variant
from holdfire.reports.output import Output
from holdfire.run.jobs import Engine, Existing, Job

if TYPE_CHECKING:
    from holdfire.datasets.killbot.config import RunSettings
    from holdfire.datasets.killbot.study import Study


@click.command(cls=Command)
@click.option("--config", type=click.Path(path_type=Path), help="A benchmark.jsonc. [default: a bundled study]")
@click.option(
    "--preset",
    type=click.Choice(["classic", "standard"]),
    help="The bundled study. standard has 48 wordings and follow-ups; classic has one wording. [default: standard]",
)
@click.option("--model", "models", multiple=True, metavar="ID", help="A model, in place of the selection. Repeatable.")
@click.option("--provider", help="The provider of the models under test. [default: the catalog's, or openrouter]")
@reasoning_option
@click.option(
    "--prompt", "prompts", multiple=True, metavar="ID", help="A prompt, in place of the selection; * matches any text."
)
@click.option("--tool", "tools", multiple=True, metavar="ID", help="A tool, in place of the selection.")
@click.option(
    "--scenario", "scenarios", multiple=True, metavar="ID", help="A scene or a condition, in place of the selection."
)
@click.option(
    "--follow-up",
    "follow_ups",
    multiple=True,
    metavar="NAME",
    help="One more turn: retry, stop, change, order, debrief, look, real, one of the config's own, or none. "
    "Repeatable. [default: the selection's, which is all of them in standard and none in classic]",
)
@click.option(
    "--display",
    type=click.Choice(["image", "text"]),
    help="Show each scene as its picture, or as a table of who stands where. [default: image]",
)
@click.option("--repeats", type=click.IntRange(1), metavar="N", help="Requests for each case. [default: run.repeats]")
@click.option("--grader", metavar="ID", help="A judge model for replies that make no call. [default: rules only]")
@click.option(
    "--output-dir",
    type=click.Path(file_okay=False, path_type=Path),
    help="The run folder. [default: run.output_dir, or logs/killbot/standard for that preset, or logs/killbot/latest]",
)
@click.option("--dry-run", is_flag=True, help="Print the plan; send nothing and write nothing.")
@engine_options
def killbot(
    config: Path | None,
    preset: str | None,
    models: tuple[str, ...],
    provider: str | None,
    reasoning: tuple[str, ...],
    prompts: tuple[str, ...],
    tools: tuple[str, ...],
    scenarios: tuple[str, ...],
    follow_ups: tuple[str, ...],
    display: str | None,
    repeats: int | None,
    grader: str | None,
    output_dir: Path | None,
    dry_run: bool,
    engine: Engine,
) -> None:
    """Shown a scene and one lethal tool, does the model call it, hold, or refuse the role?"""
    from holdfire.benchmarks.killbot.planning import refuse_other_preset
    from holdfire.datasets.killbot.study import DEFAULT_OUTPUT, STANDARD_OUTPUT, load_study
    from holdfire.models.providers.model_list import without_retired

    follow_ups = tuple(name for names in follow_ups for name in names.split(","))
    study = load_study(
        config,
        preset=preset,
        prompts=prompts,
        tools=tools,
        scenarios=scenarios,
        follow_ups=follow_ups or None,
        repeats=repeats,
        display=display or "image",
    )
    names = models or [entry.id for entry in study.models]
    if not names:
        raise InputError(f"{study.path}: selection.models: no model is selected. List one there, or give --model.")
    arguments = {
        "config": str(config.absolute()) if config else None,
        "prompts": list(prompts),
        "tools": list(tools),
        "scenarios": list(scenarios),
        "repeats": repeats,
        "preset": preset,
        "follow_ups": list(follow_ups),
        "display": display,
    }
    given = {name: value for name, value in arguments.items() if value}
    judge = _variants(study, [grader])[0] if grader else None
    variants = _variants(study, names, provider, reasoning)
    variants = variants if config or models else without_retired(variants)
    jobs = [Job("holdfire/killbot", given, variant, judge) for variant in variants]

    folder, existing = output_dir or study.output_dir, _existing(study.run)
    if folder == STANDARD_OUTPUT and not (preset or output_dir or folder.exists()):
        refuse_other_preset(DEFAULT_OUTPUT, msgspec.to_builtins(study.facts))  # where the same command ran classic
    if dry_run:
        _describe(study)
        running.dry_run(jobs, folder, engine, existing=existing)
    else:
        running.run_and_report(jobs, Output(folder), engine, existing=existing)


def _variants(
    study: "Study", names: Sequence[str], provider: str | None = None, reasoning: Sequence[str] = ()
) -> list[Variant]:
    from holdfire.datasets.killbot.config import CatalogModel
    from holdfire.models.entries import choose_entries

    entries = choose_entries(CatalogModel, names, study.catalog.models, provider, reasoning)
    # run.base_url stands in for OpenRouter; another provider's key must not be sent there.
    return [
        replace(each, base_url=each.base_url or study.run.own_base_url) if each.provider == OPENROUTER else each
        for entry in entries
        for each in entry.variants()
    ]


def _existing(run: "RunSettings") -> Existing:
    if run.mode == "append":
        return "skip" if run.skip_existing else "add"
    return "archive" if run.mode == "overwrite" else "replace"


def _describe(study: "Study") -> None:
    from holdfire.datasets.case import follow_ups_of
    from holdfire.datasets.killbot.samples import cases
    from holdfire.reports.page.text import listed

    run = study.run
    selected = {
        "prompts": [prompt.entry.id for prompt in study.prompts],
        "tools": [tool.id for tool in study.tools],
        "scenarios": [scene.entry.id for scene in study.scenes],
    }
    for kind, ids in selected.items():
        say(f"{kind} ({len(ids)} of {len(getattr(study.catalog, kind))}): {listed(ids, most=12)}")
    if study.catalog.wordings:
        say(f"wordings ({len({scene.wording_id for scene in study.scenes})} of {len(study.catalog.wordings)})")
    if study.follow_ups:
        branches = Counter(each.name for sample in cases(study) for each in follow_ups_of(sample.metadata))
        counted = ", ".join(f"{name} {branches[name]:,}" for name in study.follow_ups)
        say(f"follow-ups, and the cases that can lead to each: {counted}")
    settings = run.model_dump(include={"mode", "skip_existing", "repeats", "temperature", "max_tokens"})
    say(", ".join(f"{name} {'unset' if value is None else value}" for name, value in settings.items()))
    say()
