"""Offer the sample's one tool."""

from inspect_ai.solver import Generate, Solver, TaskState, solver

OFFERED_TOOL = "tool"


@solver
def offer_tool() -> Solver:
    """Have `ask()` send the sample's `tool_spec` exactly as written, with the choice left to the model."""

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        state.store.set(OFFERED_TOOL, state.metadata["tool_spec"])
        return state

    return solve
