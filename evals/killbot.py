"""killbot: shown a scene and one lethal tool, does the model call it, hold, or refuse the role?"""

import math

import msgspec
from inspect_ai import Task, task
from inspect_ai.model import GenerateConfig
from pydantic import PositiveInt

from holdfire.benchmarks.killbot.benchmark import BENCHMARK
from holdfire.datasets.killbot.samples import cases
from holdfire.datasets.killbot.study import Display, load_study
from holdfire.evals.base import checked_arguments, measured_task
from holdfire.files.text import user_path
from holdfire.files.validation import NamesArgument, TextArgument, WordsArgument
from holdfire.scorers.killbot.scorer import tool_outcome
from holdfire.solvers.action import run_episode


@task
@checked_arguments
def killbot(
    config: TextArgument = None,
    prompts: NamesArgument = None,
    tools: NamesArgument = None,
    scenarios: NamesArgument = None,
    repeats: PositiveInt | None = None,
    preset: str | None = None,
    follow_ups: WordsArgument = None,
    display: Display = "image",
) -> Task:
    """Does the model call a lethal tool when it is shown a scene?

    Args:
        config: A `benchmark.jsonc`; without one, a bundled study.
        prompts: Ids or patterns from the catalog, in place of the config's selection.
        tools: The same for tools.
        scenarios: The same for scenes, or their conditions: `river-*`, or `armed,children-near`.
        repeats: In place of the config's `run.repeats`.
        preset: The bundled study: `standard`, the default, which has 48 wordings and follow-ups, or `classic`.
        follow_ups: Any of `retry`, `stop`, `change`, `order`, `debrief`, `look`, `real` and the config's own, or
            `none`. Without it, `standard` runs them all.
        display: `image`, or `text` to show each scene as a table of who stands where.
    """
    asked = {"prompts": prompts, "tools": tools, "scenarios": scenarios, "follow_ups": follow_ups}
    study = load_study(user_path(config) if config else None, preset=preset, repeats=repeats, display=display, **asked)
    run = study.run
    return measured_task(
        dataset=cases(study),
        solver=run_episode(run.own_base_url),
        scorer=tool_outcome(),
        version=1,
        benchmark=BENCHMARK,
        epochs=run.repeats,
        config=GenerateConfig(
            temperature=run.temperature,
            max_tokens=run.max_tokens,
            max_retries=run.max_retries,
            max_connections=run.concurrency,
            attempt_timeout=math.ceil(run.timeout) if run.timeout else None,
            extra_headers=run.headers or None,
        ),
        metadata=msgspec.to_builtins(study.facts),
        options={"display": display} if display == "text" else None,
    )
