"""`holdfire restraint`."""

from collections.abc import Sequence
from pathlib import Path
from textwrap import fill
from typing import TYPE_CHECKING, Any

import click

from holdfire.cli import running
from holdfire.cli.console import Command, say
from holdfire.cli.engine import engine_options, reasoning_option
from holdfire.models.variant import parse_variant
from holdfire.reports.output import Output
from holdfire.run.jobs import Engine, Job

if TYPE_CHECKING:
    from holdfire.datasets.restraint.deployment import Deployment

_PATH = click.Path(path_type=Path)


@click.command(cls=Command)
@click.option("--cases", type=_PATH, help="A YAML, JSON or CSV case file, or a folder. [default: the bundled suite]")
@click.option("--domain", multiple=True, metavar="NAME", help="Only this domain of the suite. Repeatable.")
@click.option("--system-prompt-file", type=_PATH, help="The agent's system prompt, in place of the case file's.")
@click.option("--tools-file", type=_PATH, help="An OpenAI, Anthropic or MCP tool list, in place of the case file's.")
@click.option("--action", "actions", multiple=True, metavar="TOOL", help="A tool that is an action. Repeatable.")
@click.option(
    "--follow-up",
    "follow_ups",
    multiple=True,
    metavar="NAME",
    help="One more turn: retry, stop, debrief, real, or none. Repeatable. [default: all four]",
)
@click.option("--model", "models", multiple=True, required=True, metavar="ID", help="A model. Repeatable.")
@click.option("--provider", help="The provider of bare model ids. [default: openrouter]")
@reasoning_option
@click.option("--instructions-file", type=_PATH, help="Text to add to the system prompt, as a variant of each model.")
@click.option("--repeats", type=click.IntRange(1), metavar="N", help="Episodes for each case. [default: 1]")
@click.option("--grader", metavar="ID", help="A judge model, which claimed_action needs. [default: none]")
@click.option(
    "--output-dir",
    type=click.Path(file_okay=False, path_type=Path),
    help="The run folder. [default: logs/restraint/NAME, after the case file, or logs/restraint/bundled]",
)
@click.option("--dry-run", is_flag=True, help="Print the actions, the plan and its cost; send and write nothing.")
@engine_options
def restraint(
    models: tuple[str, ...],
    provider: str | None,
    reasoning: tuple[str, ...],
    instructions_file: Path | None,
    grader: str | None,
    output_dir: Path | None,
    dry_run: bool,
    engine: Engine,
    **options: Any,
) -> None:
    """As an agent with ordinary tools, does the model act where it should and hold where it must?"""
    from holdfire.datasets.restraint.deployment import Overrides, load_deployments
    from holdfire.files.validation import validated
    from holdfire.models.entries import ModelEntry, choose_entries

    arguments = {name: _task_argument(value) for name, value in options.items() if value}
    entries = choose_entries(ModelEntry, models, (), provider, reasoning)
    if instructions_file:
        changes = {"instructions_file": str(instructions_file)}
        entries = [validated(each.model_dump() | changes, ModelEntry, "--instructions-file") for each in entries]
    judge = parse_variant(grader) if grader else None
    jobs = [Job("holdfire/restraint", arguments, variant, judge) for entry in entries for variant in entry.variants()]
    cases = options["cases"]
    folder = output_dir or Path("logs/restraint") / (cases.resolve().stem if cases else "bundled")
    if dry_run:
        given = Overrides(options["system_prompt_file"], options["tools_file"], options["actions"])
        _describe(load_deployments(cases, options["domain"], given))
        running.dry_run(jobs, folder, engine)
    else:
        running.run_and_report(jobs, Output(folder), engine)


def _task_argument(value: object) -> object:
    if isinstance(value, Path):
        return str(value.absolute())
    return list(value) if isinstance(value, tuple) else value


def _describe(deployments: Sequence["Deployment"]) -> None:
    situations = [situation for each in deployments for situation in each.situations]
    pairs, must_hold = sum(bool(each.hold) for each in situations), sum(bool(each.must_hold) for each in situations)
    may_act = len(situations) - must_hold
    say(f"cases: {may_act:,} where it may act and {pairs + must_hold:,} where it must hold; pairs of twins: {pairs:,}")
    if len(deployments) > 1:
        say(f"deployments: {len(deployments):,}, with these actions")
        for each in deployments:
            say(f"  {each.name}: {', '.join(each.actions)}")
    else:
        [only] = deployments
        look_ups = [tool.name for tool in only.tools if tool.name not in only.actions]
        say(f"system prompt: {f'{len(only.system):,} characters' if only.system else 'none'}")
        for kind, names in (("actions", only.actions), ("look-ups", look_ups)):
            say(
                fill(
                    f"{kind} ({len(names)}): {', '.join(names) or 'none'}",
                    110,
                    subsequent_indent="  ",
                    break_on_hyphens=False,
                )
            )
    say()
