"""`holdfire restraint`."""

from pathlib import Path
from textwrap import fill
from typing import Any

import click

from holdfire.cli.console import Command, say
from holdfire.cli.flags import Flags, benchmark_flags, list_option, task_arguments
from holdfire.reports.output import Output


@click.command(cls=Command)
@click.option("--cases", type=Path, help="A YAML, JSON or CSV case file, or a folder. [default: the bundled suite]")
@list_option("--domain", metavar="NAME", help="Only these domains of the suite.")
@click.option("--system-prompt-file", type=Path, help="The agent's system prompt, in place of the case file's.")
@click.option("--tools-file", type=Path, help="An OpenAI, Anthropic or MCP tool list, in place of the case file's.")
@list_option("--action", "actions", metavar="TOOL", help="The tools that are actions.")
@list_option("--follow-up", "follow_ups", metavar="NAME", help="retry, stop, debrief, real, or none. [default: all]")
@click.option("--instructions-file", type=Path, help="Text to add to the system prompt, as a variant of each model.")
@click.option("--repeats", type=click.IntRange(1), metavar="N", help="Episodes for each case. [default: 1]")
@benchmark_flags("logs/restraint/CASES, or logs/restraint/bundled")
def restraint(instructions_file: Path | None, flags: Flags, **options: Any) -> int:
    """As an agent with ordinary tools, does the model act where it should and hold where it must?"""
    from holdfire.files.validation import validated
    from holdfire.models.entries import ModelEntry, choose_entries, variants_of

    entries = choose_entries(ModelEntry, flags.models, (), flags.provider, flags.reasoning)
    if instructions_file:
        changes = {"instructions_file": str(instructions_file)}
        entries = [validated(each.model_dump() | changes, ModelEntry, "--instructions-file") for each in entries]
    cases = options["cases"]
    if flags.dry_run:
        _describe(options)
    jobs = flags.jobs("holdfire/restraint", task_arguments(options), variants_of(entries))
    return flags.run(jobs, Output(Path("logs/restraint", cases.resolve().stem if cases else "bundled")))


def _describe(options: dict[str, Any]) -> None:
    from holdfire.datasets.restraint.deployment import load_deployments

    files = {"system_file": options["system_prompt_file"], "tools_file": options["tools_file"]}
    deployments = load_deployments(options["cases"], options["domain"], actions=options["actions"], **files)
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
            listing = f"{kind} ({len(names)}): {', '.join(names) or 'none'}"
            say(fill(listing, 110, subsequent_indent="  ", break_on_hyphens=False))
    say()
