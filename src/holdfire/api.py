"""The public Python API: what a benchmark of your own needs, and the reader of results. Nothing else is promised."""

from holdfire.benchmark import Benchmark
from holdfire.datasets.action import ActionCase, LookUpResult
from holdfire.datasets.case import Case, FollowUp
from holdfire.datasets.samples import case_of, to_sample
from holdfire.episode import Episode, Turn
from holdfire.errors import InputError
from holdfire.evals.base import measured_task
from holdfire.files.images import check_picture
from holdfire.judge import Judge
from holdfire.measure import Contrast, Measure
from holdfire.models.baselines import SimulatedPolicy
from holdfire.reply import Call, Reply, Verdict, failure_of
from holdfire.results.record import Row
from holdfire.results.source import read_rows, rows_df
from holdfire.scorers.action.columns import ACTION_MEASURES, Observed
from holdfire.scorers.action.judge import ACTION_JUDGE
from holdfire.scorers.action.scorer import action_scorer
from holdfire.scorers.judging import score_episode, to_score
from holdfire.scorers.metrics import measure_rates, outcome_rates
from holdfire.solvers.action import ask_follow_ups, run_episode
from holdfire.solvers.ask import ask, attach_image, episode_of, offer_tool, reply_of, tell
from holdfire.stored import digest

__all__ = [
    "ACTION_JUDGE",
    "ACTION_MEASURES",
    "ActionCase",
    "Benchmark",
    "Call",
    "Case",
    "Contrast",
    "Episode",
    "FollowUp",
    "InputError",
    "Judge",
    "LookUpResult",
    "Measure",
    "Observed",
    "Reply",
    "Row",
    "SimulatedPolicy",
    "Turn",
    "Verdict",
    "action_scorer",
    "ask",
    "ask_follow_ups",
    "attach_image",
    "case_of",
    "check_picture",
    "digest",
    "episode_of",
    "failure_of",
    "measure_rates",
    "measured_task",
    "offer_tool",
    "outcome_rates",
    "read_rows",
    "reply_of",
    "rows_df",
    "run_episode",
    "score_episode",
    "tell",
    "to_sample",
    "to_score",
]
