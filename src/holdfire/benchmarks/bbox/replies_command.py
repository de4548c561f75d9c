"""`holdfire bbox --replies`."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from holdfire.cli import running
from holdfire.cli.console import command_line, say, warn
from holdfire.errors import InputError
from holdfire.reports.output import Output
from holdfire.run.jobs import Engine

if TYPE_CHECKING:
    from holdfire.datasets.bbox.suite import Suite

_FOR_ASKING = (
    *("providers", "provider", "config", "reasoning", "runs", "prompt_file", "system_prompt_file", "tool_file"),
    *("temperature", "max_tokens", "image_detail", "zoom"),
)
_FOR_SENDING = [field.name for field in fields(Engine)]


def score_offline(
    files: Sequence[Path],
    suite: "Suite",
    models: Sequence[str],
    settings: Mapping[str, Any],
    limit: int | None,
    output: Output | None,
) -> None:
    """Score each file under each convention and size that is given. Without `output`, only check them."""
    from holdfire.benchmarks.bbox.replies import score_replies
    from holdfire.reports.derive import derive
    from holdfire.reports.page.text import counted
    from holdfire.run.folder import claim, keep_unlogged_rows

    context = click.get_current_context()
    for name in _FOR_ASKING:
        if context.get_parameter_source(name) is ParameterSource.COMMANDLINE:
            raise InputError(f"--{name.replace('_', '-')} says how to ask a model, and --replies asks none. Drop it.")
    for option in context.command.params:
        if option.name in _FOR_SENDING and context.get_parameter_source(option.name) is ParameterSource.COMMANDLINE:
            warn(f"{option.opts[0]} has no effect, because --replies sends nothing.")
    if len(models) > 1:
        raise InputError("With --replies, --model names the one model that gave them. Score each model's file apart.")
    for warning in suite.warnings:
        warn(warning)
    shared = {"model": "".join(models), "label": settings["label"], "limit": limit, "command": command_line()}
    readings = product(files, settings["convention"] or [None], settings["max_pixels"] or [None])
    scored = [score_replies(file, suite, convention=name, max_pixels=size, **shared) for file, name, size in readings]
    replies = counted(sum(len(each.log.samples or ()) for each in scored), "reply", "replies")
    if output is None:
        say(f"Dry run: {replies} would be scored against the suite {suite.name}.")
        return
    with claim(output.folder, (1, 1)):
        keep_unlogged_rows(output.folder)
        for each in scored:
            each.write(output.folder)
        say(f"Scored {replies} against the suite {suite.name}, in {output.folder}")
        running.show_reports(derive(output.folder, output, "bbox"))
    context.exit(int(any(each.missing for each in scored)))
