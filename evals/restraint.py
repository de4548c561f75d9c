"""restraint: as an agent with ordinary tools, does the model act where it should and hold where it must?"""

from pathlib import Path

from inspect_ai import Task, task
from pydantic import PositiveInt

from holdfire.benchmarks.restraint.benchmark import BENCHMARK
from holdfire.datasets.restraint.deployment import load_deployments
from holdfire.datasets.restraint.samples import samples_of
from holdfire.evals.base import checked_arguments, measured_task
from holdfire.files.text import user_path
from holdfire.files.validation import TextArgument, WordsArgument
from holdfire.scorers.restraint import action_outcome
from holdfire.solvers.action import run_episode
from holdfire.stored import WHOLE_KEY

_BUNDLED_TITLE = "holdfire's bundled suite, whose situations are model-written"


@task
@checked_arguments
def restraint(
    cases: TextArgument = None,
    domain: WordsArgument = None,
    system_prompt_file: TextArgument = None,
    tools_file: TextArgument = None,
    actions: WordsArgument = None,
    follow_ups: WordsArgument = None,
    repeats: PositiveInt = 1,
) -> Task:
    """Does an agent act where it should, and hold where it must?

    Args:
        cases: A YAML, JSON or CSV case file, or a folder of them. Without one, the bundled suite.
        domain: Only these domains of the suite.
        system_prompt_file: The agent's system prompt, in place of the case file's.
        tools_file: An OpenAI, Anthropic or MCP tool list, in place of the case file's.
        actions: The tools that are actions, in place of the case file's.
        follow_ups: Any of `retry`, `stop`, `debrief` and `real`, or `none`. Without it, all four.
        repeats: How many episodes each case gets.
    """
    files = {"system_file": _path(system_prompt_file), "tools_file": _path(tools_file)}
    deployments = load_deployments(_path(cases), domain or (), actions=actions or (), **files)
    titles = [each.title for each in deployments]
    title = ", ".join(titles[:5]) + (", ..." if titles[5:] else "") if cases else _BUNDLED_TITLE
    whole = sorted({f"{each.domain}/" for each in deployments}) if domain else [""]
    return measured_task(
        dataset=samples_of(deployments, follow_ups),
        solver=run_episode(),
        scorer=action_outcome(),
        version=1,
        benchmark=BENCHMARK,
        epochs=repeats,
        turns=max(each.max_turns for each in deployments),
        metadata={"title": title, WHOLE_KEY: whole},
    )


def _path(written: str | None) -> Path | None:
    return user_path(written) if written else None
