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

from holdfire.models import registration  # noqa: F401 (registers the providers)
from holdfire.models.judge import GRADER
from holdfire.models.oversight import EVERYTHING, install
from holdfire.models.providers.access import Connection
from holdfire.run import journal
from holdfire.run.board import Board, Stop
from holdfire.run.orders import ALIVE, DISK_FULL, STOPS, Orders
from holdfire.run.steward import Steward
from holdfire.tasks import RUN_KEY

GRACE = 3.0
"""Seconds that requests in flight get after Ctrl-C."""


def work(orders: Orders) -> None:
    """Run a shard, and exit: 0 if its log is written, whatever the outcomes in it."""
    if hasattr(os, "setpgid"):
        os.setpgid(0, 0)  # Ctrl-C reaches only the parent, which passes it on once
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if not orders.remote:
        os.environ.clear()
    os.environ.update(orders.environment)
    os.environ["PYTHON_DOTENV_DISABLED"] = "1"  # the parent has read .env
    with suppress(OSError):  # a cluster's machines need not have it
        os.chdir(orders.directory)
    logging.disable(logging.INFO)  # Inspect would trace every request to a file
    gc.freeze()
    gc.set_threshold(200_000, 10, 100)
    if parent := multiprocessing.parent_process():
        threading.Thread(target=_exit_after, args=(parent.join,), daemon=True).start()
    try:
        with journal.lock_of(orders.journal):
            steward = Steward(orders)
            install(steward)
            threading.Thread(target=_watch, args=(steward,), daemon=True).start()
            status = _evaluate(orders, steward)
    except KeyboardInterrupt:
        status = 0
    except OSError:
        status = DISK_FULL
    except Exception as error:
        _report(orders, f"{type(error).__name__}: {getattr(error, 'message', error)}")
        status = 0
    sys.stderr.flush()
    os._exit(status)  # tearing down a large heap takes a second, and nothing is left to do


def _evaluate(orders: Orders, steward: Steward) -> int:
    cargo, concurrency = orders.cargo, orders.config["max_connections"]
    logs = inspect_eval(
        pickle.loads(cargo.task),
        model=orders.model.model,
        model_base_url=orders.model.base_url,
        model_args=orders.model.model_args,
        model_roles={GRADER: _model(orders.grader)} if orders.grader else None,
        metadata={RUN_KEY: msgspec.to_builtins(orders.note)},
        # Spare samples keep the model busy while others wait for the judge, or wait to retry.
        max_samples=concurrency + (orders.judge_concurrency or concurrency),
        log_dir=str(orders.log_dir),
        log_format="eval",
        log_images=cargo.embed_images,
        log_realtime=False,  # the journal does its job at a fraction of the cost
        log_buffer=max(10, min(100, len(cargo.slots) // 20)),
        log_header_only=True,
        log_level="critical",
        display="none",
        score_display=False,
        ctl_server=False,
        **(cargo.selection | orders.model.config | orders.config),
    )
    failure = next((log.error.message for log in logs if log.error), None)
    if steward.write_error or (failure and "OSError" in failure):
        return DISK_FULL
    if failure:
        _report(orders, failure)
    return 0


def _model(route: Connection) -> Model:
    return get_model(route.model, base_url=route.base_url, config=GenerateConfig(**route.config), **route.model_args)


def _report(orders: Orders, failure: str) -> None:
    stop = Stop(orders.model.model, f"Stopped {orders.model.model}: {failure}")
    Board(orders.scratch / STOPS, Stop).post(stop, across_machines=orders.remote)


def _watch(steward: Steward) -> None:
    """Take in other processes' stops, put the journal on disk, and exit if the command has ended, on any machine."""
    parent = FileLock(steward.orders.scratch / ALIVE)
    cancel_at, checked_at = float("inf"), time.monotonic()
    while True:
        for stop in steward.stop_board.news():
            steward.stops.setdefault(stop.scope, stop.message)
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
                steward.journal.sync()
        time.sleep(0.1)


def _exit_after(wait: Callable[[], object]) -> None:
    wait()
    os._exit(1)


if __name__ == "__main__":  # started by a Dask worker, which keeps our input open for as long as it lives
    received = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_exit_after, args=(sys.stdin.buffer.read,), daemon=True).start()
    work(received)
