"""`holdfire compare`: what changed between runs, and the release gate."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from holdfire.cli.console import Command, command_line, say, show_table, warn
from holdfire.cli.flags import Number
from holdfire.errors import InputError
from holdfire.files.scrub import scrub


@click.command(cls=Command, context_settings={"show_default": True})
@click.argument("paths", metavar="RUN...", type=Path, nargs=-1, required=True)
@click.option("--task", help="Compare only this benchmark. By default, every one that the runs share.")
@click.option("--model-a", metavar="MODEL", help="The variant, or all of a model's, to take from the earlier run.")
@click.option("--model-b", metavar="MODEL", help="The same, from the later run.")
@click.option("--prompt-a", metavar="ID", help="The prompt, response mode or convention to take from the earlier run.")
@click.option("--prompt-b", metavar="ID", help="The same, from the later run.")
@click.option(
    "--fail-on-regression", is_flag=True, help="Exit 1 if the last run is worse, or if a regression could be hidden."
)
@click.option(
    "--max-lost",
    type=Number(0, 1),
    default=0.05,
    help="The share of a measure's cases that the later run may newly lose before the gate is inconclusive.",
)
@click.option(
    "--margin",
    metavar="POINTS",
    type=Number(0, 100, min_open=True, max_open=True),
    help="Exit 1 unless a worsening of this many percentage points is ruled out in every gated measure.",
)
@click.option("--allow-edits", is_flag=True, help="Let the gate pass although a picture, request or tool was edited.")
@click.option("--worse", metavar="OUTCOME", multiple=True, help="For your own task: more of this is a regression.")
@click.option("--output-dir", type=Path, help="Also write comparison.html, comparison.csv and changed_cases.csv here.")
def compare(
    paths: Sequence[Path], task: str | None, worse: Sequence[str], output_dir: Path | None, **options: Any
) -> int:
    """Pair runs on their shared cases, and report what changed.

    Each RUN is a run or study folder, a log or a results file, from the earliest to the latest.

    \b
      one run         every pair of its variants, or the two sides that you name
      two runs        what changed from A to B
      three or more   the trend, step by step and from the first to the last
    """
    from holdfire.reports.compare import report, sentences
    from holdfire.reports.compare.runs import compare_runs
    from holdfire.results.source import Source
    from holdfire.stats.compare.cases import Selection
    from holdfire.stats.compare.changes import Tolerance

    margin = options.pop("margin")
    fail_on_regression = options.pop("fail_on_regression") or margin is not None
    tolerance = Tolerance(options.pop("max_lost"), margin and margin / 100, options.pop("allow_edits"))
    sources = {path.resolve(): Source(path) for path in paths}
    gate = compare_runs([sources[path.resolve()] for path in paths], task, worse, Selection(**options), tolerance)
    if fail_on_regression and not gate.gated:
        if not any(findings.ordered for findings in gate.compared):
            raise InputError("A regression needs a before and an after. Name a second run, or --model-a and --model-b.")
        raise InputError(
            f"holdfire cannot know what a regression is in {gate.compared[0].rules.task}. "
            "Add --worse OUTCOME, or give a measure of its Benchmark a `worse`."
        )

    if len(paths) > 2:
        say("".join(f"Run {at} is {path}. " for at, path in enumerate(paths, 1)) + "In each step, A is the earlier.")
    for findings in gate.compared:
        if len(gate.compared) > 1:
            click.secho(f"== {findings.rules.task} ==", bold=True)
        for sentence in sentences.first_lines(findings):
            say(sentence)
        columns, *rows = sentences.table_of(findings)
        if rows:
            show_table(columns, rows)
        for note in (*sentences.warnings_of(findings), *gate.methods[findings.rules.task].notices):
            warn(note)
        if len(gate.compared) > 1:
            say("" if findings.is_gated else f"{sentences.gate_verdict(findings)}\n".lstrip())
    for note in (*(() if gate.gated else gate.inconclusive), *gate.warnings):
        warn(note)
    if output_dir:
        report.write(gate, output_dir, scrub(command_line()))
        say(f"Report: {output_dir / report.PAGE}")
    if gate.gated:
        say(f"\n{sentences.overall_verdict(gate)}")
        for line in sentences.last_lines(gate):
            say(f"- {line}")
    return int(fail_on_regression and not gate.passed)
