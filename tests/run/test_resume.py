"""The same command again sends only what is missing, however the last one ended."""

import asyncio
import os
import signal
import sys
from collections import Counter
from pathlib import Path

import psutil
import pytest
from inspect_ai.log import merge_eval_log_shards, read_eval_log

from holdfire.run import shard
from holdfire.run.loading import load_task
from tests.loopback import HANG, completion, failure
from tests.runs import CASES, EXAMPLE, is_alive, rows_in, start, wait_until

RUN = ["run", EXAMPLE, "--model", "a/b", "--output-dir", "run"]
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="uses POSIX signals and resource limits")


@pytest.fixture(autouse=True)
def keeps(server):
    server.respond = lambda request: completion("KEEP")


def assert_each_case_once(repeats=1):
    rows = rows_in("run")
    assert set(Counter((row["cell"], row["repeat"]) for row in rows).values()) == {1}
    assert [row["outcome"] for row in rows] == ["kept"] * CASES * repeats
    assert len({row["row_id"] for row in rows}) == len(rows)


def test_only_errors_and_new_repeats_are_sent_again(server, holdfire):
    server.respond = lambda request: failure(500) if "/thesis" in request.text() else completion("KEEP")
    assert holdfire(*RUN, "--max-retries", 0).exit_code == 1
    assert Counter(row["outcome"] for row in rows_in("run")) == {"kept": CASES - 2, "error": 2}

    server.respond = lambda request: completion("KEEP")
    assert "14 requests would be sent" in holdfire(*RUN, "-T", "repeats=2", "--dry-run").output
    assert holdfire(*RUN, "-T", "repeats=2").exit_code == 0
    assert holdfire(*RUN, "-T", "repeats=2").exit_code == 0
    assert server.count == 2 * CASES + 2
    assert_each_case_once(repeats=2)


def test_results_that_came_without_their_logs_are_kept_and_not_bought_again(server, holdfire):
    holdfire(*RUN, "--shard", "1/2")
    for log in Path("run").glob("*.eval"):
        log.unlink()
    assert holdfire(*RUN).exit_code == 0
    assert server.count == CASES
    assert_each_case_once()


@linux_only
@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_a_killed_run_loses_only_what_was_in_flight_and_leaves_no_worker(how, server, holdfire):
    server.respond = lambda request: completion("KEEP") if request.number <= 7 else HANG
    process = start(*RUN, "--concurrency", 2)
    wait_until(lambda: server.count == 9)
    workers = psutil.Process(process.pid).children(recursive=True)

    second = holdfire(*RUN)
    assert (second.exit_code, "another run is using" in second.output) == (2, True)

    process.send_signal(how)
    output = process.communicate(timeout=60)[0]
    wait_until(lambda: not any(map(is_alive, workers)))
    assert "Traceback" not in output
    if how == signal.SIGINT:
        assert (process.returncode, len(rows_in("run"))) == (130, 7)

    server.respond = lambda request: completion("KEEP")
    assert holdfire(*RUN).exit_code == 0
    assert server.count == CASES + 2
    assert_each_case_once()
    assert list(Path("run/.holdfire/journals").iterdir()) == []


@linux_only
def test_a_worker_that_dies_is_started_again_and_buys_nothing_twice(server, holdfire):
    def kill_the_worker_once(request):
        if request.number == 6:
            for child in psutil.Process().children():  # the fork server, whose children are the workers
                for worker in child.children() if "forkserver" in " ".join(child.cmdline()) else []:
                    worker.kill()
        return completion("KEEP")

    server.respond = kill_the_worker_once
    assert holdfire(*RUN, "--concurrency", 1).exit_code == 0
    assert server.count == CASES + 1
    assert_each_case_once()


@linux_only
@pytest.mark.slow
def test_a_full_disk_stops_the_spending_and_the_run_can_be_resumed(server, holdfire):
    import resource

    server.respond = lambda request: completion("KEEP", reasoning=os.urandom(20_000).hex())
    limit = 400_000  # for any one file: five replies
    process = start(
        *RUN, "--concurrency", 1, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
    )
    output = process.communicate(timeout=120)[0]
    assert (process.returncode, "Traceback" in output, "Free some space" in output) == (1, False, True), output
    assert server.count < CASES

    assert holdfire(*RUN).exit_code == 0
    assert server.count <= CASES + 1
    assert_each_case_once()


def test_a_budget_is_kept_over_every_run_of_the_same_cases(server, holdfire):
    server.respond = lambda request: completion("KEEP", cost=0.1)
    ran = holdfire(*RUN, "--max-cost", 0.5)
    assert (ran.exit_code, server.count) == (1, 5)
    assert "budget of $0.5" in ran.output
    assert [row["outcome"] for row in rows_in("run")] == ["kept"] * 5
    assert "7 for a/b" in Path("run/report.html").read_text("utf-8")

    holdfire(*RUN, "--max-cost", 0.7)
    assert server.count == 7
    assert holdfire(*RUN, "--max-cost", 5).exit_code == 0
    assert "Unfinished" not in Path("run/report.html").read_text("utf-8")
    assert_each_case_once()


def test_the_parts_of_a_job_array_cover_every_case_once(server, holdfire):
    assert holdfire(*RUN, "--shard", "2/2").exit_code == 0
    assert server.count == CASES // 2
    assert holdfire(*RUN, "--shard", "1/2").exit_code == 0
    assert server.count == CASES
    assert_each_case_once()


@pytest.mark.slow
def test_shards_share_a_models_concurrency_and_inspect_can_merge_them(server, holdfire, monkeypatch):
    monkeypatch.setattr(shard, "SHARD_SIZE", 15)
    monkeypatch.setattr("holdfire.run.model_queue.WORTH_A_WORKER", 10)
    server.latency = 0.1
    assert holdfire(*RUN, "-T", "repeats=5", "--workers", 2, "--concurrency", 3).exit_code == 0
    assert server.peak["a/b"] <= 3
    assert_each_case_once(repeats=5)

    [shards] = Path("run").glob("*.shards")
    assert len(list(shards.iterdir())) > 2
    merged = merge_eval_log_shards(str(shards), load_task(str(EXAMPLE), {"repeats": 5}))
    assert len(read_eval_log(merged.log.location).samples) == 5 * CASES
    assert holdfire("report", "--input", "run").exit_code == 0
    assert_each_case_once(repeats=5)


def test_a_slow_model_holds_up_no_other(server, holdfire):
    async def slow_waits_for_quick(request):
        while request.model == "a/slow" and sum(each.model == "a/b" for each in server.requests) < CASES:
            await asyncio.sleep(0.05)
        return completion("KEEP")

    server.respond = slow_waits_for_quick
    ran = holdfire("run", EXAMPLE, "--model", "a/slow", *RUN[2:], "--workers", 1, "--max-retries", 0, "--timeout", 60)
    assert (ran.exit_code, server.count) == (0, 2 * CASES)


@pytest.mark.slow
def test_inspect_can_retry_a_shard_of_scattered_cases_and_sends_only_its_failure(server, holdfire, inspect_cli):
    def failing(*words):
        return lambda request: failure(400) if all(word in request.text() for word in words) else completion("KEEP")

    server.respond = failing("Nobody")
    holdfire(*RUN)
    [first] = Path("run").glob("*.eval")
    server.respond = failing("Nobody", "/thesis")
    holdfire(*RUN)
    [second] = set(Path("run").glob("*.eval")) - {first}
    assert server.count == CASES + 6

    server.respond = lambda request: completion("KEEP")
    ran = inspect_cli("eval-retry", second, "--log-dir", "run", cwd=Path.cwd())
    assert server.count == CASES + 7, ran.output
    assert holdfire(*RUN).exit_code == 0
    assert_each_case_once()
