"""The turns of a sample: say something, ask the model, and keep its reply."""

import asyncio
import base64
import hashlib
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import repeat
from pathlib import Path
from typing import Any

import msgspec
from inspect_ai.model import (
    ChatMessage,
    ChatMessageAssistant,
    ChatMessageSystem,
    ChatMessageTool,
    ChatMessageUser,
    ContentImage,
    ContentText,
    get_model,
)
from inspect_ai.solver import Generate, Solver, TaskState, solver

from holdfire.datasets.case import NOT_CARRIED_OUT
from holdfire.episode import Episode, Turn
from holdfire.errors import InputError
from holdfire.files.images import Picture, encode_for_model, read_image_bytes
from holdfire.models.context import run_context, sample_for
from holdfire.models.exchange import Question, output_of
from holdfire.models.providers.model_list import lacks_temperature
from holdfire.models.request import request
from holdfire.models.send import warn_once
from holdfire.models.variant import TEMPERATURE_NOT_SENT, variant_of
from holdfire.reply import Reply
from holdfire.stored import COPIED_KEY, turn_key

OFFERED_TOOL = "offered_tool"
"""In a sample's store: the tools to send, or True for those of its `tool_spec`, which can be too long to log twice."""


class NoReply(Exception):
    """Marks the sample as failed, which is what makes `inspect eval-retry` and `eval-set` run it again."""


@solver
def ask(schema: dict[str, Any] | None = None, base_url: str | None = None) -> Solver:
    """Ask the model under test, and keep its reply whole. Each use is one turn of the case's episode.

    Args:
        schema: A JSON schema for the provider's structured output.
        base_url: Where OpenRouter's API is, if not at the model's own address.
    """

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        return await take_turn(state, schema, base_url)

    return solve


@solver
def tell(message: str, tool_result: str = NOT_CARRIED_OUT) -> Solver:
    """Go on with the conversation, between one `ask()` and the next.

    Args:
        message: What the user says, verbatim.
        tool_result: The result of every call in the last reply. No tool ever runs.
    """

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        results = tool_results(state.messages[-1], repeat(tool_result))
        state.messages.extend([*results, ChatMessageUser(content=message)])
        return state

    return solve


@solver
def offer_tool() -> Solver:
    """Have `ask()` send the sample's `tool_spec`, one spec or a list, as written. The choice is the model's."""

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        state.store.set(OFFERED_TOOL, True)
        return state

    return solve


def offered_tools(state: TaskState) -> tuple[dict[str, Any], ...]:
    stored = state.store.get(OFFERED_TOOL) or ()
    offered = state.metadata["tool_spec"] if stored is True else stored
    return (offered,) if isinstance(offered, dict) else tuple(offered)


def episode_of(state: TaskState) -> Episode:
    """The sample's turns so far, and the replies to its follow-ups."""
    return Episode.from_store(dict(state.store.items()))


def reply_of(state: TaskState) -> Reply:
    """The sample's last reply. A sample that ended before one came, at a time limit say, has a failed one."""
    return episode_of(state).reply


async def take_turn(state: TaskState, schema: dict[str, Any] | None = None, base_url: str | None = None) -> TaskState:
    episode, model, sample = episode_of(state), get_model(), sample_for(state)
    if episode.turns and episode.reply.finish == "blocked":  # there is nothing to go on from
        return state
    sample.base_url = base_url
    if sample.config.system_message and not episode.turns and str(model).startswith("openrouter/"):
        state.messages.insert(0, ChatMessageSystem(content=sample.config.system_message))

    key = turn_key(sample.key, episode.reply) if episode.turns else sample.key
    reply = await send(state, state.messages, offered_tools(state), key, episode, schema=schema)
    keep_turn(state, _later_turn(reply, state.messages) if episode.turns else Turn(reply), episode)
    state.output = output_of(model.name, reply)
    state.messages.append(state.output.message)
    return state


async def send(
    state: TaskState,
    messages: Sequence[ChatMessage],
    tools: tuple[dict[str, Any], ...],
    key: str,
    episode: Episode,
    *,
    schema: dict[str, Any] | None = None,
    follow_up: str | None = None,
) -> Reply:
    """Send one request to the model under test, unless the reply to `key` is paid for already."""
    model, sample = get_model(), sample_for(state)
    sample.case = state.metadata | {"episode": episode, "follow_up": follow_up} if episode.turns else state.metadata
    config, variant = sample.config, variant_of(str(model))
    if config.temperature is not None and lacks_temperature(variant, model.explicit_base_url or sample.base_url):
        warn_once(f"{variant.model_id} takes no temperature, so none is sent or recorded.")
        config = config.model_copy(update={"temperature": None})
        state.store.set(TEMPERATURE_NOT_SENT, True)
    reply = await request(model, Question(list(messages), config, tools, schema), "model", key, sample.base_url)
    if reply.id in run_context().with_verdict:
        state.store.set(COPIED_KEY, [*state.store.get(COPIED_KEY, []), reply.id])
    return reply


def keep_episode(state: TaskState, episode: Episode) -> None:
    for name, value in episode.to_store().items():
        state.store.set(name, value)


def keep_turn(state: TaskState, turn: Turn, before: Episode) -> None:
    """Store a turn for the scorer and the log reader, and fail the sample if its reply is a failure."""
    keep_episode(state, Episode((*before.turns, turn)))
    if turn.reply.finish == "error":
        raise NoReply(turn.reply.cause)


def tool_results(last: ChatMessage, results: Iterable[str]) -> list[ChatMessage]:
    """Return a message with each result of the last message's calls. Providers reject a call that has none."""
    calls = last.tool_calls if isinstance(last, ChatMessageAssistant) else None
    answered = zip(calls or [], results, strict=False)
    return [ChatMessageTool(content=result, tool_call_id=call.id, function=call.function) for call, result in answered]


def _later_turn(reply: Reply, messages: Sequence[ChatMessage]) -> Turn:
    answered = max((at for at, message in enumerate(messages) if message.role == "assistant"), default=-1)
    new = messages[answered + 1 :]
    prompt = "\n\n".join(message.text for message in new if message.role == "user")
    return Turn(reply, prompt, tuple(message.text for message in new if message.role == "tool"))


@solver
def attach_image() -> Solver:
    """Add the image to the user's message as a data URI, so that its file name never reaches the model."""

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        await add_image(state, msgspec.convert(state.metadata["image"], Picture))
        return state

    return solve


async def add_image(state: TaskState, image: Picture) -> None:
    message = state.user_prompt
    message.content = [ContentText(text=message.text), await image_content(image.file, image.sha256)]


async def image_content(file: str, sha256: str) -> ContentImage:
    return ContentImage(image=await asyncio.to_thread(_data_uri, file, sha256))


@lru_cache(maxsize=8)
def _data_uri(file: str, sha256: str) -> str:
    data = read_image_bytes(Path(file))
    if hashlib.sha256(data).hexdigest() != sha256:
        raise InputError(f"{Path(file).name} changed during the run. Run the same command again.")
    sent, mime = encode_for_model(data)
    return f"data:{mime};base64,{base64.b64encode(sent).decode()}"
