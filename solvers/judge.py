"""Asking the model in the `grader` role, and making sure of it before paying for a reply that it must read."""

import asyncio
from typing import Any

from inspect_ai.model import ChatMessageSystem, ChatMessageUser, GenerateConfig, Model, get_model, model_roles
from inspect_ai.solver import Generate, Solver, TaskState, solver

from holdfire.episode import Episode, Turn
from holdfire.files.scrub import without_keys
from holdfire.judge import Judge
from holdfire.models.context import EVERYTHING, GRADER, current_sample, run_context
from holdfire.models.exchange import Question
from holdfire.models.providers.rules import unsent
from holdfire.models.request import not_sent, request
from holdfire.models.variant import variant_of
from holdfire.reply import Reply
from holdfire.solvers.ask import keep_turn
from holdfire.stored import digest, judge_key


def judge_name(default: str | None) -> str | None:
    """The Inspect name of the judge. Without a role or a default there is none: a model never grades itself unasked."""
    return str(get_model(role=GRADER)) if GRADER in model_roles() else default


async def ask_judge(
    name: str | Model, system: str, user: str, *, schema: dict[str, Any] | None, remember: bool = True, about: str = ""
) -> Reply:
    """Ask the judge that `judge_name` gave, or any model. A failure is a reply too, and is never raised."""
    try:
        judge = name if isinstance(name, Model) else get_model(role=GRADER, default=name)
    except Exception as error:  # a missing key or SDK, under a type that Inspect does not export
        return Reply(finish="error", cause=without_keys(str(error)), attempts=0)
    question = Question([ChatMessageSystem(content=system), ChatMessageUser(content=user)], _config(judge), (), schema)
    key = judge_key(current_sample().key, digest(str(name), system, user)) if remember else None
    return await request(judge, question, "judge", key, about=about)


@solver
def require_judge() -> Solver:
    """Probe the judge once, if there is one. Stop the run if it can't be reached then, or is stopped later."""

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        judge, context = current_sample().judge, run_context()
        name = judge and judge_name(judge.default(str(state.model), state.metadata))
        if not (judge and name):
            return state
        if name not in context.probes:
            context.probes[name] = asyncio.ensure_future(_probe(name, judge))
        if cause := await asyncio.shield(context.probes[name]) or context.stopped(name):
            if not context.stopped(str(state.model)):
                hint = "Fix that or name another judge; the model under test is not asked without one."
                context.stop(EVERYTHING, f"The judge {name} can't be reached: {cause.rstrip('.')}. {hint}")
            keep_turn(state, Turn(not_sent(cause)), Episode())
        return state

    return solve


async def _probe(name: str, judge: Judge) -> str | None:
    """Ask the judge as it will be asked later, with its instructions and schema. Return why it failed, if it did."""
    question = judge.question("Reply with OK.", Reply(text="OK"))
    probe = await ask_judge(name, judge.instructions, question, schema=judge.schema, remember=False)
    return probe.cause if probe.finish == "error" else None


def _config(judge: Model) -> GenerateConfig:
    """Return the judge's settings. The run's timeouts, retries and concurrency apply, but not the tested model's."""
    run = current_sample().config
    shared = {name: getattr(run, name) for name in ("max_retries", "attempt_timeout", "timeout", "max_connections")}
    # With a reasoning level no parameter is dropped on the way, and many reasoning models refuse a temperature.
    takes_none = judge.config.reasoning_effort or "temperature" in unsent(variant_of(str(judge)))
    return GenerateConfig(temperature=None if takes_none else 0, **shared).merge(judge.config)
