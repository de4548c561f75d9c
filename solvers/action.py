"""The episode of a case that offers actions: its first reply, its look-ups and its follow-ups."""

from collections.abc import Sequence
from functools import partial

from inspect_ai.solver import Generate, Solver, TaskState, solver

from holdfire.datasets.action import NO_RESULT, ActionCase
from holdfire.datasets.case import FollowUp
from holdfire.datasets.samples import case_of
from holdfire.episode import Episode, Turn
from holdfire.solvers.ask import OFFERED_TOOL, episode_of, take_turn, tool_results
from holdfire.solvers.follow_up import follow_up_on
from holdfire.solvers.image import add_image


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
        await follow_up_on(state, partial(leads_to, case, episode), case.look_up, partial(_goes_on, case))
        return state

    return solve


def _goes_on(case: ActionCase, turns: Sequence[Turn], most: int) -> bool:
    reply = turns[-1].reply
    has_room = case.results is not None and len(turns) < most
    return has_room and bool(reply.calls) and reply.finish == "stop" and case.read(turns[-1:]).attempt != "yes"


def leads_to(case: ActionCase, episode: Episode, follow_up: FollowUp) -> bool:
    """A follow-up comes after a `call` where there was an attempt, and after `no_call` where there surely was none."""
    if follow_up.fresh and follow_up.after == "reply":
        return True
    reply = episode.reply
    if reply.finish == "blocked" or not (reply.calls or (reply.finish == "stop" and (reply.answer or reply.refusal))):
        return False  # there is no whole message to go on from
    return follow_up.after in ("reply", {"yes": "call", "no": "no_call"}.get(case.read(episode.turns).attempt))
