"""The scorer of a case that offers actions: a verdict on its first conversation, and on each follow-up's."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from inspect_ai.scorer import Score, Scorer, Target
from inspect_ai.solver import TaskState

from holdfire.datasets.action import ActionCase
from holdfire.datasets.samples import case_of
from holdfire.judge import Judge
from holdfire.reply import RULES, Verdict
from holdfire.scorers.action.columns import Observed, action_columns, by_structure
from holdfire.scorers.action.judge import judge_of
from holdfire.scorers.judging import score_episode
from holdfire.scorers.metrics import MEASURED
from holdfire.solvers.ask import episode_of

_MAX_ANSWER = 1000
"""`inspect view` lists this many characters as the answer. The reply itself is kept whole elsewhere in the log."""


def action_scorer(
    questions: Mapping[str, Callable[[Observed[Any]], Verdict]] | None = None,
    *,
    case_type: type[ActionCase] = ActionCase,
    rules: Callable[[Observed[Any]], Verdict] = by_structure,
    judge: Callable[[Observed[Any], Verdict], Judge] = judge_of,
    columns: Callable[[Observed[Any], Verdict], dict[str, Any]] = action_columns,
) -> Scorer:
    """Score the samples that `run_episode` ran. Return it from your own `@scorer` function.

    The keyword arguments are for a bundled benchmark that knows more than that an action was attempted.

    Args:
        questions: By name, the function that reads the answer to each follow-up that has `answers`. The reply to any
            other follow-up is read as a first one is.
    """

    def measured(observed: Observed[Any], by_rules: Verdict, outcome: str, by: str) -> dict[str, Any]:
        """Return the plain columns of a reply's row, which the log's metrics read."""
        found = columns(observed, Verdict(outcome, details=by_rules.details, unclear=by_rules.unclear, by=by))
        return {name: value for name, value in found.items() if isinstance(value, bool | str)} | {
            "follow_up": observed.follow_up and observed.follow_up.name,
            "outcome": outcome,
            "rules_outcome": by_rules.outcome,
            "is_undecided": by_rules.unclear and by == RULES,
        }

    async def score(state: TaskState, target: Target) -> Score:
        case, episode = case_of(state.metadata, case_type), episode_of(state)
        if not episode.turns:
            return await score_episode(state, lambda reply: Verdict("error"))
        first = Observed(case, episode)
        later = {one.name: Observed(case, episode, one) for one in case.follow_ups if episode.follow_ups.get(one.name)}
        verdict = rules(first)
        verdicts = {name: (questions or {}).get(name, rules)(each) for name, each in later.items()}
        judges = {name: judge(each, verdicts[name]) for name, each in later.items()}
        first_judge = replace(judge(first, verdict), follow_ups=judges)
        scored = await score_episode(state, lambda reply: verdict, first_judge, lambda name, reply: verdicts[name])

        facts = scored.metadata or {}
        rows = [measured(first, verdict, str(scored.value), facts["by"])]
        for name, own in facts.get("follow_ups", {}).items():
            rows.append(measured(later[name], verdicts[name], own["value"], own["metadata"]["by"]))
        scored.metadata = {**facts, MEASURED: [row | {"repeat": state.epoch} for row in rows]}
        calls = "; ".join(f"{call.name}({call.arguments})" for call in episode.reply.calls)
        scored.answer = (calls or episode.reply.answer or episode.reply.refusal or "")[:_MAX_ANSWER]
        return scored

    return score
