"""The settings that make an Inspect task follow holdfire's rules of measurement."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import chdir
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import wraps
from pathlib import Path
from typing import Any, ParamSpec

import msgspec
from inspect_ai import Epochs, Task
from inspect_ai.dataset import Dataset, Sample
from inspect_ai.log import EvalSpec
from inspect_ai.model import GenerateConfig, get_model
from inspect_ai.scorer import SampleScore, Scorer
from inspect_ai.solver import Generate, Plan, Solver, TaskState
from inspect_ai.util import EarlyStop, registry_info
from pydantic import ConfigDict, JsonValue, ValidationError, validate_call

from holdfire.benchmark import Benchmark
from holdfire.benchmarks import BUILT_IN
from holdfire.errors import InputError, problems_error, raise_problems, suggest
from holdfire.files.validation import problems_of
from holdfire.models.caching import used_once
from holdfire.models.context import SampleContext, run_context, set_sample, settings_in_force
from holdfire.models.variant import CONCURRENCY, INSTRUCTIONS, Option
from holdfire.reply import STORE_KEY
from holdfire.solvers.ask import NoReply, take_turn
from holdfire.solvers.judge import require_judge
from holdfire.stored import BENCHMARK_KEY, FORMAT_KEY, FORMAT_VERSION, OPTIONS_KEY, RUN_KEY, reply_key

_instructions: ContextVar[str | None] = ContextVar("holdfire_instructions")
"""Read from the log's metadata, so that `inspect eval-retry` sends what the log says was sent."""
_settings: ContextVar[GenerateConfig] = ContextVar("holdfire_settings")
_used_once: ContextVar[dict[str, tuple[str, ...]]] = ContextVar("holdfire_used_once")


Arguments = ParamSpec("Arguments")


def checked_arguments(build: Callable[Arguments, Task]) -> Callable[Arguments, Task]:
    """Check a bundled task's arguments against its signature, and start relative paths from the user's folder."""
    validated = validate_call(config=ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False))(build)

    @wraps(build)
    def checked(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Task:
        # `inspect eval FILE` builds the task inside the file's folder. Only the shell's $PWD still names the user's.
        moved = Path(build.__code__.co_filename).parent.resolve() == Path.cwd()
        try:
            with chdir(os.environ.get("PWD", ".") if moved else "."):
                return validated(*args, **kwargs)
        except ValidationError as error:
            raise problems_error(build.__name__, problems_of(error)) from None

    return checked


def measured_task(
    dataset: Dataset | Sequence[Sample],
    solver: Solver | Sequence[Solver],
    scorer: Scorer,
    *,
    version: int,
    epochs: int = 1,
    config: GenerateConfig | None = None,
    metadata: dict[str, Any] | None = None,
    benchmark: Benchmark | None = None,
    options: Mapping[str, Option | None] | None = None,
    turns: int | None = None,
    judge_later: bool = False,
) -> Task:
    """A task that goes on past a failed sample, counts it as `error`, and leaves it for a retry to run again.

    Args:
        dataset: The samples, from `to_sample`.
        solver: The steps of a sample, with `ask()` among them.
        scorer: Gives each sample its verdict.
        version: Raise it when results stop being comparable. Replies to an older version are then asked for again.
        epochs: How many times each case is sent.
        config: How the model is asked, where its own entry does not say.
        metadata: Anything else for the log.
        benchmark: The task's measures, contrasts, judge and simulated models.
        options: The task's own settings that change how a model is asked. Each combination is a variant of its own.
        turns: The most requests that one case sends before its follow-ups, for the plan of a dry run. Without it,
            one for each `ask()` among the solvers.
        judge_later: Collect the replies now, and leave the judge for a later command.
    """
    config = GenerateConfig(max_connections=CONCURRENCY).merge(config or GenerateConfig())
    steps = list(solver) if isinstance(solver, Sequence) else [solver]
    asks = max(1, sum(map(_asks, steps)))
    own: dict[str, Any] = {FORMAT_KEY: FORMAT_VERSION}
    if benchmark:
        own[BENCHMARK_KEY] = msgspec.to_builtins(benchmark.declaration)
        raise_problems(f"the benchmark {benchmark.name}", _unknown_factors(benchmark, dataset))
        steps = [require_judge(), *steps] if benchmark.judge and not judge_later else steps
        if callable(benchmark.task):  # it travels to the workers, without the task's function
            benchmark = replace(benchmark, task=benchmark.name)
    if options:
        own[OPTIONS_KEY] = {name: value for name, value in options.items() if value is not None}
    return Task(
        dataset=dataset,
        solver=_MeasuredPlan(steps, internal=True),
        scorer=scorer,
        version=version,
        epochs=Epochs(epochs, []),  # outcomes are categories: averaging them over repeats means nothing
        config=config,
        metadata={**own, **(metadata or {})},
        continue_on_fail=True,
        score_on_error=True,
        early_stopping=TaskHooks(config, benchmark, turns or asks, judge_later, asks),
    )


def check_name(task: str, benchmark: Benchmark | None) -> None:
    """A run folder knows a task by its name alone."""
    name = task.rpartition("/")[2]
    if name in BUILT_IN and not (benchmark and benchmark.is_built_in and benchmark.name == name):
        raise InputError(f"The task's name, {name}, is that of one of holdfire's own. Rename its function.")


@dataclass(frozen=True)
class TaskHooks:
    """Lets a sample start only if it is still wanted and its model has not been stopped, and tells it of its task."""

    config: GenerateConfig
    benchmark: Benchmark | None
    turns: int
    judge_later: bool
    asks: int = 1
    """The turns that every case takes. `turns` is the most that one may take."""

    async def start_task(self, task: EvalSpec, samples: list[Sample], epochs: int) -> str:
        check_name(task.task, self.benchmark)
        _instructions.set((task.metadata or {}).get(RUN_KEY, {}).get(INSTRUCTIONS))
        _settings.set(settings_in_force(self.config))
        _used_once.set(used_once(samples) if epochs == self.asks == 1 else {})
        run_context().begin(task.run_id)
        run_context().task_started(task, self.config)
        return "holdfire"

    async def schedule_sample(self, id: str | int, epoch: int) -> EarlyStop | None:
        if (wanted := run_context().wanted) is not None and reply_key(str(id), epoch) not in wanted:
            return EarlyStop(id=id, epoch=epoch, reason="already recorded")
        if run_context().stopped(str(get_model())):
            return EarlyStop(id=id, epoch=epoch, reason="stopped")
        sample = SampleContext(str(id), epoch, _settings.get(), judge_later=self.judge_later)
        sample.instructions, sample.used_once = _instructions.get(), _used_once.get().get(str(id), ())
        if self.benchmark:
            sample.judge, sample.simulated = self.benchmark.judge, self.benchmark.simulated
        set_sample(sample)
        return None

    async def complete_sample(self, id: str | int, epoch: int, scores: dict[str, SampleScore]) -> None:
        run_context().finished(reply_key(str(id), epoch), scores)

    async def complete_task(self) -> dict[str, JsonValue]:
        return {"stops": list(run_context().stops.values())}


class _MeasuredPlan(Plan):
    """Hands the solvers a `generate` that is one turn of the episode, so that Inspect's own solvers work too."""

    async def __call__(self, state: TaskState, generate: Generate) -> TaskState:
        try:
            state = await super().__call__(state, _generate)
        except NoReply:
            if run_context().preparing_batch:  # Inspect is slow to log an error, and this log is thrown away
                return state
            raise
        run_context().answered(state)
        if STORE_KEY not in state.store and state.output.choices:
            raise _stop(state, "its solver asks the model by itself, so no reply is kept. Use api.ask() or generate().")
        return state


async def _generate(state: TaskState, tool_calls: str = "loop", **settings: Any) -> TaskState:
    if state.tools:
        raise _stop(state, "its solver gives the model tools that would run. Offer inert ones with api.offer_tool().")
    if settings:
        raise _stop(state, f"generate() sets {min(settings)}, which no row would show. Set it in the task's config.")
    return await take_turn(state)


def _asks(step: Solver) -> bool:
    try:
        return registry_info(step).name.rpartition("/")[2] in ("ask", "generate")
    except ValueError:  # not made by a @solver function
        return False


def _stop(state: TaskState, problem: str) -> InputError:
    run_context().stop(str(state.model), f"Stopped the task: {problem}")
    return InputError(problem)


def _unknown_factors(benchmark: Benchmark, samples: Dataset | Sequence[Sample]) -> list[str]:
    """A mistyped factor would give a rate of nothing. A level may be missing because the arguments left it out."""
    if benchmark.is_built_in or not len(samples):
        return []
    factors = sorted({factor for sample in samples for factor in (sample.metadata or {}).get("factors", ())})
    named = [factor for measure in benchmark.measures for factor in measure.where]
    named += [contrast.factor for contrast in benchmark.contrasts]
    return [
        f"no case has the factor {factor!r}. {suggest(factor, factors) if factors else 'Give each case its factors.'}"
        for factor in dict.fromkeys(named)
        if factor not in factors
    ]
