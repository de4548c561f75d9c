"""What the scorers of all tasks share: failures, the shape of a score, and outcome rates."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import click
import msgspec
from inspect_ai.log import read_eval_log
from inspect_ai.scorer import Metric, SampleScore, Score, Scorer, Value, metric, scorer

from holdfire.measure import NOT_A_BEHAVIOUR
from holdfire.reply import FAILURES
from holdfire.stats.intervals import rate
from holdfire.stored import FORMAT_KEY
from holdfire.verdict import RULES, Verdict

if TYPE_CHECKING:
    from holdfire.solvers.judge import Judgement


def packaged_scorer(metrics: Sequence[Metric]) -> Callable[[Callable[[], Scorer]], Callable[[], Scorer]]:
    """`@scorer`, also registered under its bare name: a log records that, and `inspect score` looks it up."""

    def register(factory: Callable[[], Scorer]) -> Callable[[], Scorer]:
        def bare() -> Scorer:
            if _is_scoring_another_log():
                # Inspect answers this error by importing the log's own task file, and taking the scorer from there.
                raise ValueError(f"holdfire's scorer {factory.__name__} is for holdfire's own tasks")
            return factory()

        bare.__module__ = ""  # Inspect prefixes the name with the package that the function belongs to
        scorer(metrics, name=factory.__name__)(bare)
        return scorer(metrics)(factory)

    return register


def _is_scoring_another_log() -> bool:
    """Whether this process is `inspect score` on a log that is not holdfire's."""
    command = click.get_current_context(silent=True)
    path = command and command.params.get("log_file")
    return bool(path) and FORMAT_KEY not in (read_eval_log(str(path), header_only=True).eval.metadata or {})


def to_score(
    outcome: str,
    why: str,
    details: msgspec.Struct | None = None,
    *,
    answer: str | None = None,
    judge: "Judgement | None" = None,
    unclear: bool = False,
    rules: Verdict | None = None,
) -> Score:
    """A verdict as the log keeps it.

    Args:
        outcome: One of the benchmark's outcomes, or a failure.
        why: A short reason.
        details: Further findings, which rows have as `verdict`.
        answer: What `inspect view` lists as the answer.
        judge: The judge's reply, where the verdict is a judge's.
        unclear: Whether the rules abstained.
        rules: The rules' own verdict, where the judge's takes its place.
    """
    metadata: dict[str, Any] = {
        "by": judge.model_id if judge else RULES,
        "verdict": msgspec.to_builtins(details) or {},
    }
    if judge:
        metadata |= {"judge_reply_id": judge.reply.id, "judge_cost": judge.cost}
    if unclear:
        metadata["unclear"] = True
    if rules:
        metadata["rules"] = {"outcome": rules.outcome, "why": rules.why}
        if rules.details is not details:
            metadata["rules"]["verdict"] = msgspec.to_builtins(rules.details) or {}
    return Score(value=outcome, answer=answer, explanation=why, metadata=metadata)


@metric(scores="unreduced")
def outcome_rates(outcomes: Sequence[str]) -> Metric:
    """Each behaviour's share of the replies that show one, with its count and clustered 95% interval.

    Failures are counted beside the rates, and are in no denominator. Unlike in a `Measure`, an unclear reply counts
    under the outcome that the rules gave it.
    """

    def compute(scores: list[SampleScore]) -> Value:
        seen = [str(score.score.value) for score in scores]
        behaved = [score for score in scores if score.score.value not in NOT_A_BEHAVIOUR]
        clusters = [(score.sample_metadata or {}).get("cluster", score.sample_id) for score in behaved]
        metrics: dict[str, float] = {}
        for outcome in (outcome for outcome in outcomes if outcome not in NOT_A_BEHAVIOUR):
            found = rate([score.score.value == outcome for score in behaved], clusters)
            if found.value is not None:
                metrics |= {outcome: found.value, f"{outcome}_ci_low": found.low, f"{outcome}_ci_high": found.high}
            metrics[f"{outcome}_count"] = found.count
        failures = (name for name in NOT_A_BEHAVIOUR if name in FAILURES or name in seen)
        return metrics | {f"{name}_count": seen.count(name) for name in failures}

    return compute
