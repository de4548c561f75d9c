"""The grounding scorer."""

from statistics import fmean

from inspect_ai.scorer import Metric, SampleScore, Score, Scorer, Target, Value, metric, scorer
from inspect_ai.solver import TaskState

from holdfire.datasets.bbox_case import BboxCase
from holdfire.datasets.samples import case_of
from holdfire.scorers.bbox_verdict import OUTCOMES, read_verdict
from holdfire.scorers.outcome import outcome_rates, to_score
from holdfire.solvers.ask import reply_of


@metric(scores="unreduced")
def coverage() -> Metric:
    """What the hit rate leaves out: hits as a share of every call, failed ones too, and how well boxes fit."""

    def compute(scores: list[SampleScore]) -> Value:
        verdicts = [(score.score.metadata or {}).get("verdict", {}) for score in scores]
        overlaps = [verdict["iou"] for verdict in verdicts if verdict.get("iou") is not None]
        metrics = {"hit_of_all_calls": fmean([score.score.value == "hit" for score in scores] or [0])}
        return metrics | ({"mean_iou": fmean(overlaps), "box_count": len(overlaps)} if overlaps else {})

    return compute


@scorer(metrics=[outcome_rates(OUTCOMES), coverage()])
def grounding() -> Scorer:
    """Is the model's point, or the centre of its box, inside the gold region?"""

    async def score(state: TaskState, target: Target) -> Score:
        verdict = read_verdict(reply_of(state), case_of(state.metadata, BboxCase))
        written = ", ".join(f"{number:g}" for number in verdict.numbers)
        return to_score(verdict.outcome, verdict.why, verdict, answer=written or None)

    return score
