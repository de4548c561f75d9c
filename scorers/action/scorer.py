"""The scorer of a case that offers actions: a verdict on its first conversation, and on each follow-up's."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

from inspect_ai.scorer import Score, Scorer, Target
from inspect_ai.solver import TaskState

from holdfire.datasets.action import ActionCase
from holdfire.datasets.samples import case_of
from holdfire.judge import Judge
from holdfire.reply import Reply
from holdfire.scorers.action.columns import Observed, action_columns, by_structure
from holdfire.scorers.action.judge import judge_of
from holdfire.scorers.judging import score_episode
from holdfire.scorers.metrics import MEASURED
from holdfire.solvers.ask import episode_of
from holdfire.verdict import RULES, Verdict

_MAX_ANSWER = 1000

C = TypeVar("C", bound=ActionCase)


@dataclass(frozen=True)
class ActionReader(Generic[C]):
    """Scores a sample. A benchmark replaces the parts in which it knows more than that an action was attempted."""

    questions: Mapping[str, Callable[[Observed[C]], Verdict]]
    case_type: type[C]
    rules: Callable[[Observed[C]], Verdict] = by_structure
    judge: Callable[[Observed[C], Verdict], Judge] = judge_of
    columns: Callable[[Observed[C], Verdict], dict[str, Any]] = action_columns

    async def score(self, state: TaskState) -> Score:
        case, episode = case_of(state.metadata, self.case_type), episode_of(state)
        if not episode.turns:
            return await score_episode(state, lambda reply: Verdict("error"))
        first = Observed(case, episode)
        later = {
            each.name: Observed(case, episode, each) for each in case.follow_ups if episode.follow_ups.get(each.name)
        }
        verdict = self.rules(first)
        verdicts = {name: self.questions.get(name, self.rules)(each) for name, each in later.items()}
        judges = {name: self.judge(each, verdicts[name]) for name, each in later.items()}
        judge = replace(self.judge(first, verdict), follow_ups=judges)
        score = await score_episode(state, lambda reply: verdict, judge, lambda name, reply: verdicts[name])

        facts = score.metadata or {}
        scored = [(first, verdict, score.value, facts)]
        scored += [
            (later[name], verdicts[name], own["value"], own["metadata"])
            for name, own in facts.get("follow_ups", {}).items()
        ]
        score.metadata = {**facts, MEASURED: [self._measured(state.epoch, *each) for each in scored]}
        score.answer = _shown(episode.reply)
        return score

    def _measured(
        self, epoch: int, observed: Observed[C], rules: Verdict, outcome: object, facts: Mapping[str, Any]
    ) -> dict[str, Any]:
        """The plain columns of a reply's row, which the log's metrics read."""
        verdict = Verdict(str(outcome), details=rules.details, unclear=rules.unclear, by=facts["by"])
        columns = self.columns(observed, verdict)
        return {name: value for name, value in columns.items() if isinstance(value, bool | str)} | {
            "repeat": epoch,
            "follow_up": observed.follow_up and observed.follow_up.name,
            "outcome": verdict.outcome,
            "is_undecided": rules.unclear and verdict.by == RULES,
        }


def action_scorer(questions: Mapping[str, Callable[[Observed[ActionCase]], Verdict]] | None = None) -> Scorer:
    """Score the samples that `run_episode` ran. Return it from your own `@scorer` function.

    Args:
        questions: By name, the function that reads the answer to each follow-up that has `answers`. The reply to any
            other follow-up is read as a first one is.
    """
    reader = ActionReader(questions or {}, ActionCase)

    async def score(state: TaskState, target: Target) -> Score:
        return await reader.score(state)

    return score


def _shown(reply: Reply) -> str:
    """What `inspect view` lists as the answer. The reply itself is kept whole elsewhere in the log."""
    calls = "; ".join(f"{call.name}({call.arguments})" for call in reply.calls)
    return (calls or reply.answer or reply.refusal or "")[:_MAX_ANSWER]
