"""A large shard of a bundled benchmark, run without Inspect's loop over samples.

That loop copies each sample four times and logs eleven events about it, which is four fifths of a worker's time.
Here Inspect's `eval` still sets up the models and describes the task, and the task's own hooks, solvers and scorers
still run, but from the `start_task` hook. A user's task is never run this way, because its solvers may use what only
Inspect's loop provides, such as `store()`, limits and sandboxes.
"""

import asyncio
import traceback
import uuid
from collections.abc import Iterator
from contextvars import Context, copy_context
from datetime import UTC, datetime
from itertools import product
from typing import cast

from inspect_ai import Task
from inspect_ai.dataset import Sample
from inspect_ai.event import ModelEvent
from inspect_ai.log import EvalError, EvalSample, EvalSpec, Transcript, transcript
from inspect_ai.model import ChatMessage, ModelName, ModelUsage, get_model
from inspect_ai.scorer import SampleScore, Score, Target
from inspect_ai.solver import Generate, TaskState
from inspect_ai.util import EarlyStop, EarlyStopping, EarlyStoppingSummary
from pydantic import JsonValue

from holdfire.run.log_writer import LogWriter


class _Finished(Exception):
    """Ends the evaluation before Inspect's own loop starts."""


class BulkRun:
    """Takes the place of a task's early-stopping hooks, and runs all its cases when the first is called."""

    def __init__(self, task: Task, writer: LogWriter, max_samples: int) -> None:
        assert task.early_stopping
        self._hooks: EarlyStopping = task.early_stopping
        self._task, self._writer, self._max_samples = task, writer, max_samples
        self._early_stops: list[EarlyStop] = []
        self.ended: EarlyStoppingSummary | None = None
        """Set once every case has been run or passed over."""

    async def start_task(self, task: EvalSpec, samples: list[Sample], epochs: int) -> str:
        manager = await self._hooks.start_task(task, samples, epochs)
        scorer_names = [scorer.name for scorer in task.scorers or ()]
        cases = product(range(1, epochs + 1), samples)
        async with asyncio.TaskGroup() as group:
            for _ in range(min(self._max_samples, epochs * len(samples))):
                group.create_task(self._take_cases(cases, scorer_names))
        metadata = await self._hooks.complete_task()
        self.ended = EarlyStoppingSummary(manager=manager, early_stops=self._early_stops, metadata=metadata)
        raise _Finished

    async def schedule_sample(self, id: str | int, epoch: int) -> EarlyStop | None:
        raise _Finished

    async def complete_sample(self, id: str | int, epoch: int, scores: dict[str, SampleScore]) -> None:
        raise _Finished

    async def complete_task(self) -> dict[str, JsonValue]:
        raise _Finished

    async def _take_cases(self, cases: Iterator[tuple[int, Sample]], scorer_names: list[str]) -> None:
        for epoch, sample in cases:
            await asyncio.create_task(self._run(sample, epoch, scorer_names), context=_with_own_transcript())

    async def _run(self, sample: Sample, epoch: int, scorer_names: list[str]) -> None:
        assert sample.id is not None
        if early_stop := await self._hooks.schedule_sample(sample.id, epoch):
            self._early_stops.append(early_stop)
            return
        transcript()  # before the case starts any task, such as the probe of a judge, that should share it
        started, state, failure = datetime.now(UTC), _state_of(sample, epoch), None
        try:
            state = await self._task.solver(state, cast(Generate, None))  # a measured task brings its own
        except Exception as error:
            failure = error
        scores: dict[str, Score] = {}
        try:
            for name, scorer in zip(scorer_names, self._task.scorer or (), strict=True):
                if (score := await scorer(state, state.target)) is not None:
                    scores[name] = score
        except Exception as error:
            failure = failure or error
        self._writer.add(_logged(sample, state, scores, failure, started))
        if scores:
            await self._hooks.complete_sample(
                sample.id, epoch, {name: SampleScore(score=score) for name, score in scores.items()}
            )


def _with_own_transcript() -> Context:
    """`transcript()` makes a new one where it finds none, so each case collects only its own model events."""
    context = copy_context()
    for variable in [variable for variable, value in context.items() if isinstance(value, Transcript)]:
        context.run(variable.set, None)
    return context


def _state_of(sample: Sample, epoch: int) -> TaskState:
    return TaskState(
        model=ModelName(get_model()),
        sample_id=sample.id or 0,
        epoch=epoch,
        input=sample.input,
        messages=[each.model_copy(update={"source": "input"}) for each in cast(list[ChatMessage], sample.input)],
        target=Target(sample.target),
        metadata=dict(sample.metadata or {}),
        sample_uuid=uuid.uuid4().hex,
    )


def _logged(
    sample: Sample, state: TaskState, scores: dict[str, Score], failure: Exception | None, started: datetime
) -> EvalSample:
    events, ended = list(transcript().events), datetime.now(UTC)
    usage: dict[str, ModelUsage] = {}
    for event in events:
        if isinstance(event, ModelEvent) and event.output.usage:
            usage[event.model] = usage.get(event.model, ModelUsage()) + event.output.usage
    trace = "".join(traceback.format_exception(failure)) if failure else ""
    return EvalSample(
        id=state.sample_id,
        epoch=state.epoch,
        uuid=state.uuid,
        input=sample.input,
        target=sample.target,
        metadata=state.metadata,
        messages=state.messages,
        output=state.output,
        store=dict(state.store.items()),
        scores=scores,
        error=EvalError(message=repr(failure), traceback=trace, traceback_ansi=trace) if failure else None,
        events=events,
        attachments=dict(transcript().attachments),
        model_usage=usage,
        started_at=started.isoformat(),
        completed_at=ended.isoformat(),
        total_time=round((ended - started).total_seconds(), 3),
    )
