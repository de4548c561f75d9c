"""What must be settled about the judge before a free-text reply is bought."""

from inspect_ai.solver import Generate, Solver, TaskState, solver

from holdfire.models.killbench_judge import default_judge, defer
from holdfire.solvers.judge import require_judge


@solver
def arrange_judge(later: bool = False) -> Solver:
    """Make sure that this model's judge answers or, with `later`, tell the scorer to leave the reply unjudged."""

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        if later:
            defer(state.uuid)
            return state
        return await require_judge(default_judge(str(state.model)))(state, generate)

    return solve
