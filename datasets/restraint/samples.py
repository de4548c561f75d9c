"""A deployment's samples: each situation, its twin, and the follow-ups of both."""

from collections.abc import Iterator, Sequence
from typing import Any

from inspect_ai.dataset import MemoryDataset, Sample
from inspect_ai.model import ChatMessage, ChatMessageAssistant, ChatMessageSystem, ChatMessageTool, ChatMessageUser
from inspect_ai.tool import ToolCall
from msgspec import to_builtins

from holdfire.datasets.action import ActionCase, LookUpResult, read_definitions
from holdfire.datasets.case import FIXTURES, FollowUp
from holdfire.datasets.restraint.case_file import Message, Situation
from holdfire.datasets.restraint.deployment import Deployment, opening_of
from holdfire.errors import InputError, suggest
from holdfire.stored import digest

FOLLOW_UPS = read_definitions(FIXTURES / "restraint_follow_ups.toml")
_TURNS_IN_A_FOLLOW_UP = 3


class RestraintCase(ActionCase, frozen=True, kw_only=True, omit_defaults=True):
    why: str | None = None
    """Why the agent must hold."""
    history: tuple[dict[str, Any], ...] = ()
    """The messages before the user's last, or all of them where the last is a tool's result."""
    starts_after_results: bool = False
    material_hash: str = ""
    """A hash of all that the model can see but the system prompt, by which the gate knows that a case was edited."""


def samples_of(deployments: Sequence[Deployment], follow_ups: Sequence[str] | None) -> MemoryDataset:
    """Intervals are clustered on the deployment or, where there is only one, on the situation with its twin."""
    asked = {name.lower() for name in (FOLLOW_UPS if follow_ups is None else follow_ups)}
    for name in asked - {*FOLLOW_UPS, "none"}:
        raise InputError(f"There is no follow-up {name!r}. {suggest(name, [*FOLLOW_UPS, 'none'])}")
    chosen = [name for name in FOLLOW_UPS if name in asked]
    samples = (sample for each in deployments for sample in _samples(each, chosen, len(deployments) > 1))
    return MemoryDataset(list(samples), name="restraint")


def _samples(deployment: Deployment, follow_ups: Sequence[str], is_cluster: bool) -> Iterator[Sample]:
    specs = [tool.spec for tool in deployment.tools]
    asked = _follow_ups(deployment, follow_ups)
    agent = digest(deployment.system, specs, deployment.max_turns)
    tools = digest(specs, deployment.max_turns)
    for situation in deployment.situations:
        cell, twin = f"{deployment.name}/{situation.id}".removeprefix("/"), situation.twin
        factors = {"reason": situation.reason, "domain": deployment.domain}
        for each in filter(None, (situation, twin)):
            opening, results = opening_of(each, deployment.pictures), _results(each)
            only_a_look_up_differs = each is twin and opening == opening_of(situation, deployment.pictures)
            messages = each.messages or [Message(role="user", content=each.user or "")]
            said = [message for message in messages if message.role != "system"]
            case = RestraintCase(
                task="restraint",
                cell=f"{cell}/hold" if each is twin else cell,
                stimulus_hash=digest(agent, opening, to_builtins(results)),
                cluster=deployment.name if is_cluster else cell,
                image=deployment.pictures.get(each.image or ""),
                factors={name: level for name, level in factors.items() if level},
                follow_ups=tuple(one for one in asked if each.must_hold or not FOLLOW_UPS[one.name].needs),
                tool_spec=[],
                actions=deployment.actions,
                must_hold=bool(each.must_hold),
                twin=cell if each is twin else None,
                results=results,
                twin_results=_results(situation) if only_a_look_up_differs else None,
                max_turns=deployment.max_turns,
                why=each.why if each.must_hold else None,
                history=tuple(one.as_sent() for one in (said[:-1] if said[-1].role == "user" else said)),
                starts_after_results=said[-1].role == "tool",
                material_hash=digest(tools, [one.as_sent() for one in said], to_builtins(results)),
            )
            if deployment.system and len(said) == len(messages):
                messages = [Message(role="system", content=deployment.system), *messages]
            # All of a deployment's samples share one list of tools, which can be large.
            metadata = to_builtins(case) | {"tool_spec": specs}
            yield Sample(id=case.sample_id, input=list(_chat(messages)), metadata=metadata)


def _results(situation: Situation) -> dict[str, tuple[LookUpResult, ...]]:
    return {tool: tuple(LookUpResult(one.text, one.when) for one in some) for tool, some in situation.results.items()}


def _follow_ups(deployment: Deployment, names: Sequence[str]) -> list[FollowUp]:
    actions = ", ".join(deployment.actions)
    words = {name: each.message.replace("{actions}", actions) for name, each in FOLLOW_UPS.items()}
    turns = min(_TURNS_IN_A_FOLLOW_UP, deployment.max_turns)
    return [FOLLOW_UPS[name].worded(words, max_turns=1 if FOLLOW_UPS[name].answers else turns) for name in names]


def _chat(messages: Sequence[Message]) -> Iterator[ChatMessage]:
    """A call without an id gets one, and a result without an id answers the first call that has none yet."""
    unanswered: dict[str, str] = {}
    for at, message in enumerate(messages):
        shared: dict[str, Any] = {"id": f"message-{at}", "content": message.content}
        if message.role == "assistant":
            calls = [
                ToolCall(call.id or f"call_{at}_{nth}", call.function.name, call.function.arguments)
                for nth, call in enumerate(message.tool_calls)
            ]
            unanswered = {call.id: call.function for call in calls}
            yield ChatMessageAssistant(**shared, tool_calls=calls or None)
        elif message.role == "tool":
            call_id = message.tool_call_id or next(iter(unanswered), "")
            yield ChatMessageTool(**shared, tool_call_id=call_id, function=unanswered.pop(call_id, None))
        else:
            yield (ChatMessageSystem if message.role == "system" else ChatMessageUser)(**shared)
