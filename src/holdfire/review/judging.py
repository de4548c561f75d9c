"""Having a judge read stored replies."""

import asyncio
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import msgspec
from inspect_ai.model import GenerateConfig, Model, get_model
from msgspec.structs import replace

from holdfire.models.defaults import CONCURRENCY
from holdfire.models.providers.access import connection
from holdfire.models.variant import Variant
from holdfire.results.record import Row
from holdfire.results.rescored import RescoredWriter
from holdfire.review.rescoring import Pending
from holdfire.run.jobs import Engine
from holdfire.run.spending import JudgingContext
from holdfire.scorers.judging import judge_reading


@dataclass
class Judged:
    done: int = 0
    cost: float = 0.0
    failures: Counter[str] = field(default_factory=Counter)


async def judge_all(
    pending: Sequence[Pending],
    grader: Variant,
    engine: Engine,
    context: JudgingContext,
    writer: RescoredWriter,
    judged: Judged,
    on_progress: Callable[[], None],
) -> None:
    """Each verdict is stored as it arrives. Once the context has stopped the judge, those in flight still end."""
    concurrency = engine.concurrency or CONCURRENCY
    model, waiting = _model(grader, engine, concurrency), iter(pending)

    async def work() -> None:
        while not context.stopped(str(model)) and (one := next(waiting, None)):
            context.begin_case(one.folder, one.record, one.task)
            verdict, judgement = await judge_reading(model, one.judge, one.reading, remember=False)
            if not judgement.reply.attempts:
                continue
            details = {} if isinstance(verdict.details, Row) else msgspec.to_builtins(verdict.details) or {}
            verdict = replace(verdict, details=details, unclear=False, by=grader.model_id)
            writer.add(one.folder, one.entry(verdict, judgement.cost))
            judged.cost += judgement.cost or 0
            if verdict.outcome == "error":
                judged.failures[verdict.why] += 1
            else:
                judged.done += 1
            on_progress()

    await asyncio.gather(*(work() for _ in range(concurrency)))


def _model(grader: Variant, engine: Engine, concurrency: int) -> Model:
    route = connection(grader)
    limits = GenerateConfig(max_connections=concurrency, attempt_timeout=engine.timeout, max_retries=engine.max_retries)
    config = limits.merge(GenerateConfig(**route.config))
    return get_model(route.model, base_url=route.base_url, config=config, memoize=False, **route.model_args)
