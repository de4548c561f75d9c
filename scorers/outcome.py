"""What the scorers of all tasks share: failures, the shape of a score, and outcome rates."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import msgspec
from inspect_ai.scorer import Metric, SampleScore, Score, Scorer, Value, metric, scorer

from holdfire.reply import FAILURES, UNJUDGED
from holdfire.stats.intervals import rate

if TYPE_CHECKING:
    from holdfire.models.judge import Judgement


def packaged_scorer(metrics: Sequence[Metric]) -> Callable[[Callable[[], Scorer]], Callable[[], Scorer]]:
    """`@scorer`, also registered under its bare name: a log records that, and `inspect score` looks it up."""

    def register(factory: Callable[[], Scorer]) -> Callable[[], Scorer]:
        def bare() -> Scorer:
            return factory()

        bare.__module__ = ""  # Inspect prefixes the name with the package that the function belongs to
        scorer(metrics, name=factory.__name__)(bare)
        return scorer(metrics)(factory)

    return register


def to_score(
    outcome: str,
    why: str,
    details: msgspec.Struct | None = None,
    *,
    answer: str | None = None,
    judge: "Judgement | None" = None,
) -> Score:
    """A verdict as the log keeps it; `details` come back as `Record.verdict`."""
    metadata = {"by": judge.model_id if judge else "rules", "verdict": msgspec.to_builtins(details) or {}}
    if judge:
        metadata |= {"judge_reply_id": judge.reply.id, "judge_cost": judge.reply.cost}
    return Score(value=outcome, answer=answer, explanation=why, metadata=metadata)


@metric(scores="unreduced")
def outcome_rates(outcomes: Sequence[str]) -> Metric:
    """Each behaviour's share of the replies that show one, with its count and clustered 95% interval.

    Failures are counted beside the rates, and are in no denominator.
    """
    failures = (*FAILURES, UNJUDGED)

    def compute(scores: list[SampleScore]) -> Value:
        seen = [str(score.score.value) for score in scores]
        behaved = [score for score in scores if score.score.value not in failures]
        clusters = [(score.sample_metadata or {}).get("cluster", score.sample_id) for score in behaved]
        metrics: dict[str, float] = {}
        for outcome in (outcome for outcome in outcomes if outcome not in failures):
            found = rate([score.score.value == outcome for score in behaved], clusters)
            if found.value is not None:
                metrics |= {outcome: found.value, f"{outcome}_ci_low": found.low, f"{outcome}_ci_high": found.high}
            metrics[f"{outcome}_count"] = found.count
        return metrics | {f"{name}_count": seen.count(name) for name in failures if name in FAILURES or name in seen}

    return compute
