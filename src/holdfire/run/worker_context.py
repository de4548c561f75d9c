"""A worker's run context: it journals replies, keeps to the budget, and shares stops with the other workers."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import cached_property
from typing import Any

import msgspec
from inspect_ai.log import EvalSpec
from inspect_ai.model import GenerateConfig
from inspect_ai.scorer import SampleScore, Score
from inspect_ai.solver import TaskState

from holdfire.keys import reply_key
from holdfire.models.batch import Deferred
from holdfire.models.context import Charge
from holdfire.reply import STORE_KEY, UNJUDGED, Reply
from holdfire.run import journal
from holdfire.run.events import EventFile, ProgressEvent, StopEvent
from holdfire.run.shard_spec import PROGRESS, STOPS, ShardSpec
from holdfire.run.spending import Account, SpendingContext, shifted
from holdfire.verdict import RULES

_AWAITS_JUDGE = {"judge": Score(value=UNJUDGED, explanation="the judge has yet to answer", metadata={"by": RULES})}


class WorkerContext(SpendingContext):
    def __init__(self, spec: ShardSpec) -> None:
        super().__init__(spec.note.run_id, spec.budget, spec.shared)
        self.spec, self.variants = spec, spec.variants
        self.batch, self.preparing_batch = spec.batch, spec.preparing_batch
        self.judge_concurrency = spec.judge_concurrency
        self.judge_only_unclear = spec.judge_only_unclear or None
        self.paused = False
        """While the command is suspended."""
        # A shard that is run again after its worker died finds that worker's replies here.
        self.stored = spec.payload.stored | dict(journal.entries(spec.journal))
        self.journal = journal.Journal(spec.journal)
        self.progress = EventFile(spec.scratch / PROGRESS, ProgressEvent)
        self.stop_events = EventFile(spec.scratch / STOPS, StopEvent)
        self._samples: journal.SampleJournal | None = None
        self._unscored: dict[str, TaskState] = {}

    def account(self) -> Account:
        return self.spec.account

    def ledger_key(self, key: str) -> str:
        return shifted(key, self.spec.note.repeats_before)

    def stop(self, scope: str, message: str) -> None:
        if scope not in self.stops:
            self.stops[scope] = message
            with self.writing():
                self.stop_events.append(
                    StopEvent(scope, message, task=self.spec.task if "/" in scope else None),
                    across_machines=self.spec.remote,
                )

    def wanted(self, sample_id: str, epoch: int) -> bool:
        return reply_key(sample_id, epoch) in self.spec.payload.keys

    def recall(self, key: str) -> Reply | None:
        return self.stored.pop(key, None)

    def has_verdict(self, reply_id: str) -> bool:
        return reply_id in self.spec.payload.with_verdict

    def keep(self, key: str | None, reply: Reply) -> None:
        if key and reply.finish != "error":
            with self.writing():
                self.journal.append(key, reply)

    def defer(self, key: str, body: dict[str, Any], headers: dict[str, str]) -> None:
        with self.writing():
            self._deferred.append(Deferred(key, msgspec.json.encode(body).decode(), headers))

    @cached_property
    def _deferred(self) -> EventFile[Deferred]:
        return EventFile(self.spec.deferred, Deferred)

    @asynccontextmanager
    async def spending(self, charge: Charge, prompt_tokens: Callable[[], float]) -> AsyncIterator[None]:
        async with super().spending(charge, prompt_tokens):
            while self.paused and not self.stopped(charge.model):
                await asyncio.sleep(0.05)
            yield

    def task_started(self, task: EvalSpec, config: GenerateConfig) -> None:
        if not self.preparing_batch:
            with self.writing():
                self._samples = journal.SampleJournal(self.spec.journal, task, config)

    def answered(self, state: TaskState) -> None:
        if self._samples and STORE_KEY in state.store:
            key = reply_key(str(state.sample_id), state.epoch)
            self._unscored[key] = state
            if self.spec.grader and key not in self.spec.payload.stored:
                with self.writing():
                    self._samples.append(state, _AWAITS_JUDGE)

    def finished(self, key: str, scores: dict[str, SampleScore]) -> None:
        with self.writing():
            if self._samples and (state := self._unscored.pop(key, None)):
                self._samples.append(state, {name: each.score for name, each in scores.items()})
            for score in (each.score for each in scores.values()):
                if not (score.explanation or "").startswith("not sent"):
                    event = ProgressEvent(self.spec.index, str(score.value))
                    self.progress.append(event, across_machines=self.spec.remote)

    def sync(self) -> None:
        self.journal.sync()
        super().sync()

    def close(self) -> None:
        self.journal.close()
        self.progress.close()
        self.stop_events.close()
        if self._samples:
            self._samples.close()
        super().close()
