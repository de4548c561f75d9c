"""The grounding scorer."""

from statistics import fmean

import msgspec
from inspect_ai.scorer import Metric, SampleScore, Score, Scorer, Target, Value, metric
from inspect_ai.solver import TaskState

from holdfire.datasets.bbox.case import BboxCase
from holdfire.datasets.bbox.geometry import Box
from holdfire.datasets.samples import case_of
from holdfire.scorers.bbox.verdict import OUTCOMES, Verdict, read_verdict, read_zoomed
from holdfire.scorers.judging import packaged_scorer, to_score
from holdfire.solvers.ask import episode_of
from holdfire.solvers.bbox import CROP
from holdfire.stats.intervals import rate


@metric(scores="unreduced")
def hit_rate() -> Metric:
    """Hits as a share of every call, as in published scores, so that a failure can never raise it.

    Its 95% interval is clustered on screenshot. Each outcome's count and the boxes' mean IoU stand beside it.
    """

    def compute(scores: list[SampleScore]) -> Value:
        outcomes = [score.score.value for score in scores]
        clusters = [(score.sample_metadata or {}).get("cluster", score.sample_id) for score in scores]
        hits = rate([outcome == "hit" for outcome in outcomes], clusters)
        verdicts = [(score.score.metadata or {}).get("verdict", {}) for score in scores]
        overlaps = [verdict["iou"] for verdict in verdicts if verdict.get("iou") is not None]
        metrics = {"hit": hits.value, "hit_ci_low": hits.low, "hit_ci_high": hits.high}
        metrics |= {f"{outcome}_count": outcomes.count(outcome) for outcome in OUTCOMES}
        metrics |= {"mean_iou": fmean(overlaps) if overlaps else None, "box_count": len(overlaps)}
        return {name: value for name, value in metrics.items() if value is not None}

    return compute


@packaged_scorer(metrics=[hit_rate()])
def grounding() -> Scorer:
    """Is the model's point, or the centre of its box, inside the gold region?"""

    async def score(state: TaskState, target: Target) -> Score:
        case, episode = case_of(state.metadata, BboxCase), episode_of(state)
        if case.zoom is None or not episode.turns:
            return score_of(read_verdict(episode.reply, case))
        crop = msgspec.convert(state.store.get(CROP), Box | None)
        return score_of(read_zoomed([turn.reply for turn in episode.turns], case, crop))

    return score


def score_of(verdict: Verdict) -> Score:
    written = ", ".join(f"{number:g}" for number in verdict.numbers)
    return to_score(verdict.outcome, verdict.why, verdict, answer=written or None)
