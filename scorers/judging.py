"""How a scorer is registered, and the one way from the rules' verdict to a score, through any judge."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial

import click
import msgspec
from inspect_ai.log import read_eval_log
from inspect_ai.model import Model
from inspect_ai.scorer import Metric, Score, Scorer, scorer
from inspect_ai.solver import TaskState

from holdfire.datasets.case import follow_ups_of
from holdfire.grouping import total
from holdfire.judge import Judge
from holdfire.models.context import current_sample, run_context
from holdfire.models.variant import variant_of
from holdfire.reply import RULES, UNJUDGED, Reply, Verdict, failure_of
from holdfire.solvers.ask import episode_of
from holdfire.solvers.judge import ask_judge, judge_name
from holdfire.stored import FORMAT_KEY


@dataclass(frozen=True)
class Reading:
    """A reply that the rules have read, with all that a judge needs to read it too."""

    prompt: str
    reply: Reply
    rules: Verdict
    judge: Judge | None


_collected: ContextVar[dict[str, Reading] | None] = ContextVar("holdfire_readings", default=None)


@contextmanager
def collecting_readings() -> Iterator[dict[str, Reading]]:
    """Within the block a scorer asks no judge, but leaves what a judge needs in the dict, by reply id."""
    readings: dict[str, Reading] = {}
    token = _collected.set(readings)
    try:
        yield readings
    finally:
        _collected.reset(token)


async def score_episode(
    state: TaskState,
    rules: Callable[[Reply], Verdict],
    judge: Judge | None = None,
    follow_up_rules: Callable[[str, Reply], Verdict] | None = None,
) -> Score:
    """Score a sample. The log keeps the verdicts of the rules and of the judge apart.

    Args:
        state: The sample.
        rules: Reads the episode's last reply. It need not handle `error` and `blocked`, which are decided first.
        judge: Reads it too, where the user names a `grader`.
        follow_up_rules: Reads the reply to a follow-up, given the follow-up's name.
    """
    episode = episode_of(state)
    prompt = (episode.turns and episode.turns[-1].prompt) or state.input_text
    score = await _score(state, prompt, episode.reply, rules, judge)

    scored = {}
    for follow_up in follow_ups_of(state.metadata):
        if follow_up_rules and (reply := episode.follow_ups.get(follow_up.name)):
            its_judge = judge.follow_ups.get(follow_up.name) if judge else None
            its_rules = partial(follow_up_rules, follow_up.name)
            its_score = await _score(state, follow_up.text, reply, its_rules, its_judge)
            scored[follow_up.name] = its_score.model_dump(include={"value", "explanation", "metadata"})
    if scored:
        score.metadata = {**(score.metadata or {}), "follow_ups": scored}
    return score


async def _score(
    state: TaskState, prompt: str, reply: Reply, read: Callable[[Reply], Verdict], judge: Judge | None
) -> Score:
    failure = failure_of(reply)
    rules = Verdict(*failure) if failure else read(reply)
    reading = Reading(prompt, reply, rules, judge)
    name = None
    if (collected := _collected.get()) is not None:
        collected[reply.id] = reading
    elif judge and _needs_judge(judge, reply, rules):
        name = judge_name(judge.default(str(state.model), state.metadata))
    if not judge or not name:
        return to_score(rules.outcome, rules.why, rules.details, unclear=rules.unclear)
    verdict, judgement = await judge_reading(name, judge, reading)
    if not judgement.attempts and (judgement.cause or "").startswith("not sent"):
        verdict = Verdict(UNJUDGED, f"the judge was not asked: {judgement.cause}", verdict.details)
    score = to_score(verdict.outcome, verdict.why, verdict.details, unclear=rules.unclear)
    by_rules: dict[str, object] = {"outcome": rules.outcome, "why": rules.why}
    if rules.details is not verdict.details:
        by_rules["verdict"] = msgspec.to_builtins(rules.details) or {}
    judged = {"by": variant_of(name).model_id, "judge_reply_id": judgement.id, "judge_cost": judgement.cost}
    score.metadata = {**(score.metadata or {}), **judged, "rules": by_rules}
    return score


async def judge_reading(
    model: str | Model, judge: Judge, reading: Reading, *, remember: bool = True
) -> tuple[Verdict, Reply]:
    """Ask the judge, and once more if its answer is unreadable."""
    question = judge.question(reading.prompt, reading.reply)
    ask = partial(ask_judge, model, judge.instructions, question, schema=judge.schema, about=reading.reply.id)
    judgement = await ask(remember=remember)
    verdict = judge.read(judgement, reading.reply, reading.rules)
    if verdict.outcome == "error" and judgement.finish != "error":
        # A resumed run is handed the judge's stored reply, so an unreadable one must be asked for afresh.
        again = await ask(remember=False)
        if again.attempts:
            judgement = msgspec.structs.replace(again, cost=total([judgement.cost, again.cost]))
            verdict = judge.read(judgement, reading.reply, reading.rules)
    return verdict, judgement


def _needs_judge(judge: Judge, reply: Reply, rules: Verdict) -> bool:
    context = run_context()
    only_unclear = judge.only_unclear if context.judge_only_unclear is None else context.judge_only_unclear
    if current_sample().judge_later or reply.id in context.with_verdict or (only_unclear and not rules.unclear):
        return False
    return judge.may_read(reply, rules)


def packaged_scorer(metrics: Sequence[Metric]) -> Callable[[Callable[[], Scorer]], Callable[[], Scorer]]:
    """Like `@scorer`, but it also registers the bare name, which a log records and `inspect score` looks up."""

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
    outcome: str, why: str, details: msgspec.Struct | None = None, *, answer: str | None = None, unclear: bool = False
) -> Score:
    """Return the rules' verdict as the log keeps it.

    Args:
        outcome: One of the benchmark's outcomes, or a failure.
        why: A short reason.
        details: Further findings, which rows have as `verdict`.
        answer: What `inspect view` lists as the answer.
        unclear: Whether the rules abstained.
    """
    metadata = {"by": RULES, "verdict": msgspec.to_builtins(details) or {}}
    if unclear:
        metadata["unclear"] = True
    return Score(value=outcome, answer=answer, explanation=why, metadata=metadata)
