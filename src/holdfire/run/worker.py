"""A worker process: it runs one shard through Inspect's `eval`, and never outlives its parent."""

import asyncio
import gc
import logging
import multiprocessing
import os
import pickle
import signal
import sys
import threading
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any

import msgspec
import zstandard
from inspect_ai import eval as inspect_eval
from inspect_ai.log import EvalSpec
from inspect_ai.model import GenerateConfig
from inspect_ai.scorer import SampleScore, Score
from inspect_ai.solver import TaskState

from holdfire.models import baseline_provider  # noqa: F401 (registers the provider)
from holdfire.models.batch import Deferred
from holdfire.models.context import GRADER, Charge, install
from holdfire.models.providers.access import connection
from holdfire.reply import RULES, STORE_KEY, UNJUDGED, Reply
from holdfire.run.events import StopEvent
from holdfire.run.journal import SampleJournal, journal_at, lock_of
from holdfire.run.shard import DISK_FULL, ShardSpec
from holdfire.run.spending import SpendingContext
from holdfire.stored import RUN_KEY, reply_key

GRACE = 3.0
"""The seconds that requests in flight get after Ctrl-C."""
_SECONDS_OF_SILENCE = 0.5
_AWAITS_JUDGE = {"judge": Score(value=UNJUDGED, explanation="the judge has yet to answer", metadata={"by": RULES})}


class WorkerContext(SpendingContext):
    """Journals replies, reports progress, and shares stops with the other workers."""

    def __init__(self, spec: ShardSpec) -> None:
        super().__init__(spec.budget, spec.account)
        self.spec, self.scratch = spec, spec.scratch
        self.variants = {"model": spec.variant} | ({"judge": spec.job.grader} if spec.job.grader else {})
        self.batch, self.preparing_batch = spec.batch, spec.preparing_batch
        self.judge_concurrency, self.judge_only_unclear = spec.judge_concurrency, spec.job.judge_only_unclear or None
        self.wanted, self.with_verdict = spec.shard.keys, spec.shard.with_verdict
        self.last_heartbeat = time.monotonic()
        self.journal = journal_at(spec.journal)
        # A shard that is run again after its worker died finds that worker's replies in the journal.
        self.stored = spec.shard.stored | dict(self.journal.read_new())
        self._samples: SampleJournal | None = None
        self._unscored: dict[str, TaskState] = {}

    def stop(self, scope: str, message: str) -> None:
        if scope not in self.stops:
            self.stops[scope] = message
            task = self.spec.account.task if "/" in scope else None
            with self.writing():
                self.scratch.stops.append(StopEvent(scope, message, task=task))

    def keep(self, key: str | None, reply: Reply) -> None:
        if key and reply.finish != "error":
            with self.writing():
                self.journal.append((key, reply))

    def defer(self, key: str, body: dict[str, Any], headers: dict[str, str]) -> None:
        with self.writing():
            self.scratch.deferred(self.spec.note.shard).append(Deferred(key, body, headers))

    @asynccontextmanager
    async def spending(self, charge: Charge, prompt_tokens: Callable[[], float]) -> AsyncIterator[None]:
        """Nothing is sent while the command is suspended."""
        async with super().spending(charge, prompt_tokens):
            while time.monotonic() > self.last_heartbeat + _SECONDS_OF_SILENCE and not self.stopped(charge.model):
                await asyncio.sleep(0.05)
            yield

    def task_started(self, task: EvalSpec, config: GenerateConfig) -> None:
        if not self.preparing_batch:
            with self.writing():
                self._samples = SampleJournal(self.spec.journal, task, config)

    def answered(self, state: TaskState) -> None:
        if self._samples and STORE_KEY in state.store:
            key = reply_key(str(state.sample_id), state.epoch)
            self._unscored[key] = state
            if self.spec.job.grader and key not in self.spec.shard.stored:
                with self.writing():
                    self._samples.append(state, _AWAITS_JUDGE)

    def finished(self, key: str, scores: dict[str, SampleScore]) -> None:
        with self.writing():
            if self._samples and (state := self._unscored.pop(key, None)):
                self._samples.append(state, {name: each.score for name, each in scores.items()})
            for score in (each.score for each in scores.values()):
                if not (score.explanation or "").startswith("not sent"):
                    self.scratch.progress.append((self.spec.note.shard, str(score.value)))


def main(spec: ShardSpec, environment: dict[str, str]) -> None:
    """Run a shard, and exit: with 0 if its log is written, whatever the outcomes in it."""
    if hasattr(os, "setpgid"):
        os.setpgid(0, 0)  # Ctrl-C reaches only the parent, which passes it on once
    signal.signal(signal.SIGINT, signal.default_int_handler)
    os.environ.clear()
    os.environ.update(environment, PYTHON_DOTENV_DISABLED="1")  # the parent has read .env
    logging.disable(logging.INFO)  # Inspect would trace every request to a file
    # Inspect starts twelve threads to compress each sample, which is a quarter of all that a small sample costs.
    compressor = zstandard.ZstdCompressor
    zstandard.ZstdCompressor = lambda *args, threads=0, **options: compressor(*args, **options)  # type: ignore[assignment,misc]
    gc.freeze()
    gc.set_threshold(200_000, 10, 100)
    if parent := multiprocessing.parent_process():
        threading.Thread(target=_exit_after, args=(parent.join,), daemon=True).start()
    status, failure = 0, None
    try:
        with suppress(KeyboardInterrupt), lock_of(spec.journal):
            install(context := WorkerContext(spec))
            threading.Thread(target=_watch, args=(context,), daemon=True).start()
            failure = _evaluate(spec)
            status = DISK_FULL if context.write_error or "OSError" in (failure or "") else 0
    except OSError:
        status = DISK_FULL
    except Exception as error:
        failure = f"{type(error).__name__}: {getattr(error, 'message', error)}"
    if failure and not status:
        model = spec.variant.inspect_name
        spec.scratch.stops.append(StopEvent(model, f"Stopped {model}: {failure}", task=spec.account.task))
    sys.stderr.flush()
    os._exit(status)  # tearing down a large heap takes a second, and nothing is left to do


def _evaluate(spec: ShardSpec) -> str | None:
    """Return why the evaluation as a whole failed, if it did."""
    route = connection(spec.job.variant)
    retrying = {name: value for name, value in spec.retrying.items() if value is not None}
    logs = inspect_eval(
        pickle.loads(spec.shard.task),
        model=route.model,
        model_base_url=route.base_url,
        model_args=route.model_args,
        model_roles={GRADER: connection(spec.job.grader).open()} if spec.job.grader else None,
        metadata={RUN_KEY: msgspec.to_builtins(spec.note)},
        max_connections=spec.concurrency,
        # Spare samples keep the model busy while others wait for the judge, or wait to retry.
        max_samples=spec.concurrency + (spec.judge_concurrency or spec.concurrency),
        log_dir=str(spec.log_dir),
        log_format="eval",
        log_realtime=False,  # the journal does its job at a fraction of the cost
        log_buffer=max(10, min(100, len(spec.shard.keys) // 20)),
        log_header_only=True,
        log_level="critical",
        display="none",
        score_display=False,
        ctl_server=False,
        **(spec.shard.arguments | route.config | retrying),
    )
    return next((log.error.message for log in logs if log.error), None)


def _watch(context: WorkerContext) -> None:
    """Take in other processes' stops, put the journal on disk, and exit if the command has ended, on any machine."""
    cancel_at, checked_at, heartbeat = float("inf"), time.monotonic(), b""
    while True:
        if (latest := context.scratch.heartbeat()) != heartbeat:
            heartbeat, context.last_heartbeat = latest, time.monotonic()
        for stop in context.scratch.stops.read_new():
            if stop.task in (None, context.spec.account.task):
                context.stops.setdefault(stop.scope, stop.message)
            if stop.cancel:
                cancel_at = time.monotonic() + GRACE
        if time.monotonic() > cancel_at:
            cancel_at = float("inf")
            signal.raise_signal(signal.SIGINT)  # Inspect cancels its samples and writes the log
        if time.monotonic() > checked_at + 0.4:
            checked_at = time.monotonic()
            if context.scratch.command_has_ended():
                os._exit(1)
            with suppress(OSError):
                context.journal.sync()
                for ledger in context.budget.ledgers.values():
                    ledger.sync()
        time.sleep(0.1)


def _exit_after(wait: Callable[[], object]) -> None:
    wait()
    os._exit(1)


if __name__ == "__main__":  # started by a Dask worker, which keeps our input open for as long as it lives
    received = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_exit_after, args=(sys.stdin.buffer.read,), daemon=True).start()
    main(received, dict(os.environ))
