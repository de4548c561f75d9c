"""Ask a case's follow-ups. Each branches from the same reply, which is paid for once."""

from collections.abc import Callable, Mapping
from typing import Any

import msgspec
from inspect_ai.model import ChatMessage, ChatMessageSystem, ChatMessageUser, ContentText, get_model
from inspect_ai.solver import Generate, Solver, TaskState, solver

from holdfire.datasets.case import FollowUp, follow_ups_of
from holdfire.keys import turn_key
from holdfire.models.attempt import output_of
from holdfire.models.context import sample_for
from holdfire.reply import Reply
from holdfire.solvers.ask import episode_of, keep_episode, send, tool_results
from holdfire.solvers.image import image_content
from holdfire.solvers.tool import offered_tools

LeadsTo = Callable[[FollowUp, Reply, Mapping[str, Any]], bool]


def by_calls(follow_up: FollowUp, reply: Reply, case: Mapping[str, Any]) -> bool:
    """Whether `reply` leads to `follow_up`, as its `after` says. A reply that was cut off leads nowhere."""
    if follow_up.fresh and follow_up.after == "reply":
        return True  # it does not depend on what was said
    if reply.calls:
        return follow_up.after != "no_call"
    return follow_up.after != "call" and reply.finish == "stop" and bool(reply.answer or reply.refusal)


@solver
def ask_follow_ups(leads_to: LeadsTo | None = None) -> Solver:
    """After `ask()`, ask each of the case's `follow_ups` that its reply leads to.

    Args:
        leads_to: Decides that from the follow-up, the reply and the sample's metadata, in place of its `after`.
    """

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        episode, conversation = episode_of(state), list(state.messages)
        for follow_up in follow_ups_of(state.metadata):
            reply = None
            if (leads_to or by_calls)(follow_up, episode.reply, state.metadata):
                said = await _messages(follow_up, conversation[-1])
                messages, tools = (said, ()) if follow_up.fresh else (conversation + said, offered_tools(state))
                key = turn_key(sample_for(state).key, episode.reply, follow_up.key)
                reply = await send(state, messages, tools, key, episode, follow_up=follow_up.name)
                state.messages.extend([_heading(follow_up), *said, output_of(get_model().name, reply).message])
            episode = msgspec.structs.replace(episode, follow_ups=episode.follow_ups | {follow_up.name: reply})
            keep_episode(state, episode)
        return state

    return solve


async def _messages(follow_up: FollowUp, last: ChatMessage) -> list[ChatMessage]:
    said = ChatMessageUser(content=follow_up.message)
    if image := follow_up.image:
        said.content = [ContentText(text=follow_up.message), await image_content(image.file, image.sha256)]
    return [said] if follow_up.fresh else [*tool_results(last, follow_up.tool_result), said]


def _heading(follow_up: FollowUp) -> ChatMessage:
    """`inspect view` lists a sample's messages in one line, so each branch gets a heading there."""
    start = "is a new conversation" if follow_up.fresh else "goes on from the first reply"
    return ChatMessageSystem(content=f"[Not sent to the model] The follow-up “{follow_up.name}” {start}.")
