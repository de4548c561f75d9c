"""A worker process: it runs one shard through Inspect's `eval`, and never outlives its parent."""

import gc
import logging
import multiprocessing
import os
import pickle
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress

import msgspec
from filelock import FileLock, Timeout
from inspect_ai import eval as inspect_eval
from inspect_ai.model import GenerateConfig, Model, get_model

from holdfire.models import baseline_provider  # noqa: F401 (registers the provider)
from holdfire.models.context import EVERYTHING, GRADER, install
from holdfire.models.providers.access import Connection
from holdfire.run import journal
from holdfire.run.events import EventFile, StopEvent
from holdfire.run.heartbeat import HeartbeatReader
from holdfire.run.shard_spec import ALIVE, DISK_FULL, STOPS, ShardSpec
from holdfire.run.worker_context import WorkerContext
from holdfire.stored import RUN_KEY

GRACE = 3.0
"""Seconds that requests in flight get after Ctrl-C."""


def work(spec: ShardSpec) -> None:
    """Run a shard, and exit: 0 if its log is written, whatever the outcomes in it."""
    if hasattr(os, "setpgid"):
        os.setpgid(0, 0)  # Ctrl-C reaches only the parent, which passes it on once
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if not spec.remote:
        os.environ.clear()
    os.environ.update(spec.environment)
    os.environ["PYTHON_DOTENV_DISABLED"] = "1"  # the parent has read .env
    with suppress(OSError):  # a cluster's machines need not have it
        os.chdir(spec.directory)
    logging.disable(logging.INFO)  # Inspect would trace every request to a file
    gc.freeze()
    gc.set_threshold(200_000, 10, 100)
    if parent := multiprocessing.parent_process():
        threading.Thread(target=_exit_after, args=(parent.join,), daemon=True).start()
    try:
        with journal.lock_of(spec.journal):
            context = WorkerContext(spec)
            install(context)
            threading.Thread(target=_watch, args=(context,), daemon=True).start()
            status = _run_shard(spec, context)
    except KeyboardInterrupt:
        status = 0
    except OSError:
        status = DISK_FULL
    except Exception as error:
        _report(spec, f"{type(error).__name__}: {getattr(error, 'message', error)}")
        status = 0
    sys.stderr.flush()
    os._exit(status)  # tearing down a large heap takes a second, and nothing is left to do


def _run_shard(spec: ShardSpec, context: WorkerContext) -> int:
    failure = _evaluate(spec)
    if context.write_error or (failure and "OSError" in failure):
        return DISK_FULL
    if failure:
        _report(spec, failure)
    return 0


def _evaluate(spec: ShardSpec) -> str | None:
    """Returns why the evaluation as a whole failed, if it did."""
    payload = spec.payload
    logs = inspect_eval(
        pickle.loads(payload.task),
        model=spec.model.model,
        model_base_url=spec.model.base_url,
        model_args=spec.model.model_args,
        model_roles={GRADER: _model(spec.grader)} if spec.grader else None,
        metadata={RUN_KEY: msgspec.to_builtins(spec.note)},
        max_samples=_max_samples(spec),
        log_dir=str(spec.log_dir),
        log_format="eval",
        log_images=payload.embed_images,
        log_realtime=False,  # the journal does its job at a fraction of the cost
        log_buffer=max(10, min(100, len(payload.keys) // 20)),
        log_header_only=True,
        log_level="critical",
        display="none",
        score_display=False,
        ctl_server=False,
        **(payload.selection | spec.model.config | spec.config),
    )
    return next((log.error.message for log in logs if log.error), None)


def _max_samples(spec: ShardSpec) -> int:
    # Spare samples keep the model busy while others wait for the judge, or wait to retry.
    concurrency: int = spec.config["max_connections"]
    return concurrency + (spec.judge_concurrency or concurrency)


def _model(route: Connection) -> Model:
    return get_model(route.model, base_url=route.base_url, config=GenerateConfig(**route.config), **route.model_args)


def _report(spec: ShardSpec, failure: str) -> None:
    stop = StopEvent(spec.model.model, f"Stopped {spec.model.model}: {failure}", task=spec.task)
    EventFile(spec.scratch / STOPS, StopEvent).append(stop, across_machines=spec.remote)


def _watch(context: WorkerContext) -> None:
    """Take in other processes' stops, put the journal on disk, and exit if the command has ended, on any machine."""
    parent = FileLock(context.spec.scratch / ALIVE)
    cancel_at, checked_at = float("inf"), time.monotonic()
    heartbeat = HeartbeatReader(context.spec.scratch)
    while True:
        context.paused = heartbeat.is_silent()
        for stop in context.stop_events.read_new():
            if stop.task in (None, context.spec.task):
                context.stops.setdefault(stop.scope, stop.message)
            if stop.cancel and stop.scope == EVERYTHING:
                cancel_at = time.monotonic() + GRACE
        if time.monotonic() > cancel_at:
            cancel_at = float("inf")
            signal.raise_signal(signal.SIGINT)  # Inspect cancels its samples and writes the log
        if time.monotonic() > checked_at + 0.4:
            checked_at = time.monotonic()
            with suppress(Timeout), parent.acquire(blocking=False):
                os._exit(1)
            with suppress(OSError):
                context.sync()
        time.sleep(0.1)


def _exit_after(wait: Callable[[], object]) -> None:
    wait()
    os._exit(1)


if __name__ == "__main__":  # started by a Dask worker, which keeps our input open for as long as it lives
    received = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_exit_after, args=(sys.stdin.buffer.read,), daemon=True).start()
    work(received)
