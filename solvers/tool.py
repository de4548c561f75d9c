"""Offer the sample's inert tools."""

from typing import Any

from inspect_ai.solver import Generate, Solver, TaskState, solver

OFFERED_TOOL = "offered_tool"
"""In a sample's store: the tools to send, or True for those of its `tool_spec`, which can be too long to log twice."""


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
