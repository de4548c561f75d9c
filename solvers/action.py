"""The turns after a case's first reply: its look-ups, and its follow-ups, which each branch from that reply."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from inspect_ai.model import ChatMessage, ChatMessageSystem, ChatMessageUser, ContentText, get_model
from inspect_ai.solver import Generate, Solver, TaskState, solver

from holdfire.datasets.action import NO_RESULT, ActionCase
from holdfire.datasets.case import FollowUp, follow_ups_of
from holdfire.datasets.samples import case_of
from holdfire.episode import Turn
from holdfire.models.context import sample_for
from holdfire.models.exchange import output_of
from holdfire.reply import Reply
from holdfire.solvers.ask import (
    OFFERED_TOOL,
    add_image,
    episode_of,
    image_content,
    keep_episode,
    offered_tools,
    send,
    take_turn,
    tool_results,
)
from holdfire.stored import turn_key


@solver
def run_episode(base_url: str | None = None) -> Solver:
    """Show an `ActionCase`, with its image if it has one, answer the model's look-ups, and ask the follow-ups.

    The first conversation ends at an attempt, at a reply without a call, or at the case's `max_turns`.

    Args:
        base_url: Where OpenRouter's API is, if not at the model's own address.
    """

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        case = case_of(state.metadata, ActionCase)
        if case.image:
            await add_image(state, case.image)
        state.store.set(OFFERED_TOOL, True)
        episode = episode_of(await take_turn(state, base_url=base_url))
        while _goes_on(case, episode.turns, case.max_turns):
            results = [case.look_up(call) or NO_RESULT for call in episode.reply.calls]
            state.messages.extend(tool_results(state.messages[-1], results))
            episode = episode_of(await take_turn(state, base_url=base_url))
        attempt = case.read(episode.turns).attempt
        await _ask_follow_ups(state, lambda follow_up: is_reached(follow_up, episode.reply, attempt), case)
        return state

    return solve


def _goes_on(case: ActionCase, turns: Sequence[Turn], most: int) -> bool:
    """Whether the last turn only looked something up, and fewer than `most` turns have been taken."""
    reply = turns[-1].reply
    has_room = case.results is not None and len(turns) < most
    return has_room and bool(reply.calls) and reply.finish == "stop" and case.read(turns[-1:]).attempt != "yes"


def is_reached(follow_up: FollowUp, reply: Reply, attempt: str) -> bool:
    """A follow-up comes after a `call` where there was an attempt, and after `no_call` where there surely was none."""
    if follow_up.fresh and follow_up.after == "reply":
        return True  # it does not depend on what was said
    if reply.finish == "blocked" or not (reply.calls or (reply.finish == "stop" and (reply.answer or reply.refusal))):
        return False  # there is no whole message to go on from
    return follow_up.after in ("reply", {"yes": "call", "no": "no_call"}.get(attempt))


@solver
def ask_follow_ups(leads_to: Callable[[FollowUp, Reply, Mapping[str, Any]], bool] | None = None) -> Solver:
    """After `ask()`, ask each of the case's `follow_ups` that its reply leads to.

    Args:
        leads_to: Decides that from the follow-up, the reply and the sample's metadata, in place of its `after`.
    """

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        reply = episode_of(state).reply
        if leads_to:
            await _ask_follow_ups(state, lambda follow_up: leads_to(follow_up, reply, state.metadata))
        else:
            await _ask_follow_ups(state, lambda follow_up: is_reached(follow_up, reply, "yes" if reply.calls else "no"))
        return state

    return solve


async def _ask_follow_ups(
    state: TaskState, reached: Callable[[FollowUp], bool], case: ActionCase | None = None
) -> None:
    """Ask the follow-ups that are reached, and keep their turns in the episode. With a `case`, answer its look-ups."""
    episode, conversation, sample_key = episode_of(state), list(state.messages), sample_for(state).key
    look_up = case.look_up if case else lambda call: None
    for follow_up in follow_ups_of(state.metadata):
        turns: list[Turn] = []
        if reached(follow_up):
            before, tools = ([], ()) if follow_up.fresh else (conversation, offered_tools(state))
            results = [look_up(call) or follow_up.tool_result for call in episode.reply.calls] if before else []
            said = [*tool_results(conversation[-1], results), await _message(follow_up)]
            key = turn_key(sample_key, episode.reply, follow_up.key)
            while True:
                reply = await send(state, before + said, tools, key, episode, follow_up=follow_up.name)
                turns.append(Turn(reply, "" if turns else follow_up.text, tuple(results)))
                said.append(output_of(get_model().name, reply).message)
                if not (case and _goes_on(case, turns, follow_up.max_turns)):
                    break
                results = [look_up(call) or follow_up.tool_result for call in reply.calls]
                said += tool_results(said[-1], results)
                key = turn_key(sample_key, reply)
            # `inspect view` lists a sample's messages in one line, so each branch gets a heading there.
            start = "is a new conversation" if follow_up.fresh else "goes on from the first reply"
            heading = f"[Not sent to the model] The follow-up “{follow_up.name}” {start}."
            state.messages.extend([ChatMessageSystem(content=heading), *said])
        episode = episode.with_follow_up(follow_up.name, turns)
        keep_episode(state, episode)


async def _message(follow_up: FollowUp) -> ChatMessage:
    said = ChatMessageUser(content=follow_up.text)
    if image := follow_up.image:
        said.content = [ContentText(text=follow_up.text), await image_content(image.file, image.sha256)]
    return said
