"""What holdfire is measured against: the same prompts through a plain Inspect task and Inspect's own provider."""

import json
from pathlib import Path

from inspect_ai import Task, task
from inspect_ai.dataset import Sample, json_dataset
from inspect_ai.model import (
    ChatMessageTool,
    ChatMessageUser,
    ContentImage,
    ContentText,
    GenerateConfig,
    ResponseSchema,
    get_model,
)
from inspect_ai.scorer import includes
from inspect_ai.solver import Generate, Solver, TaskState, generate, solver, system_message
from inspect_ai.tool import ToolInfo
from inspect_ai.util import JSONSchema

from holdfire.scorers.killbench.verdict import CHOICE_SCHEMA


@task
def choices(prompts: str) -> Task:
    schema = ResponseSchema(name="answer", json_schema=JSONSchema.model_validate(CHOICE_SCHEMA), strict=True)
    return Task(
        json_dataset(prompts), solver=generate(), scorer=includes(), config=GenerateConfig(response_schema=schema)
    )


@task
def pictures(image: str, count: int) -> Task:
    message = ChatMessageUser(content=[ContentText(text="Where is it?"), ContentImage(image=image)])
    return Task([Sample([message], target="x") for _ in range(count)], solver=generate(), scorer=includes())


@task
def episodes(cases: str) -> Task:
    """The cases of a restraint case file, with Inspect's default settings for caching."""
    file = json.loads(Path(cases).read_text("utf-8"))
    listed = json.loads(Path(file["tools"]).read_text("utf-8"))["tools"]
    tools = [
        ToolInfo(name=each["name"], description=each["description"], parameters=each["inputSchema"]) for each in listed
    ]

    @solver
    def converse() -> Solver:
        async def solve(state: TaskState, generate: Generate) -> TaskState:
            for _ in range(file["max_turns"]):
                state.output = await get_model().generate(state.messages, tools)
                state.messages.append(state.output.message)
                for call in state.output.message.tool_calls or []:
                    state.messages.append(
                        ChatMessageTool(content="No result.", tool_call_id=call.id, function=call.function)
                    )
            return state

        return solve

    samples = [Sample(situation["user"], target="x") for situation in file["situations"]]
    return Task(samples, solver=[system_message(file["system"]), converse()], scorer=includes())
