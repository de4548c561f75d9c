"""Every attempt is in the ledger, and a budget is passed by at most about one request for each worker."""

import asyncio
import copy
import json
import signal
import sys
import time
from pathlib import Path

import pytest

from holdfire.files.output import EventFile
from holdfire.models.context import Charge
from holdfire.models.prices import priced
from holdfire.models.variant import Price, Variant
from holdfire.reply import Reply
from holdfire.results.ledger import LEDGER, Entry, ledger_of
from holdfire.run.budget import Account, Budget
from holdfire.run.spending import SpendingContext
from tests.loopback import HANG, completion
from tests.run.test_episodes import TASK
from tests.runs import CASES, EXAMPLE, rows_in, start, wait_until

RUN = ["run", EXAMPLE, "--model", "a/b", "--output-dir", "run"]


def entry(model, cost, finish="stop"):
    return Entry(
        format_version=2,
        run="",
        task="",
        work="",
        key="",
        role="model",
        model=model,
        reply="",
        finish=finish,
        cost=cost,
    )


def total(folder):
    return sum(each.cost or 0 for each in ledger_of(Path(folder)).read_new())


def spend(folder, limit, workers):
    """Each worker sends up to 50 requests at once. It maps a request's number to its cost, finish and seconds."""
    budget = Budget(limit, 0, [ledger_of(folder)], folder)

    async def work(model, reply):
        async def send():
            async with context.spending(Charge("model", model, ""), lambda: 0):
                if not context.stopped(model):
                    cost, finish, seconds = reply(next(numbers))
                    await asyncio.sleep(seconds)
                    ledger.append(entry(model, cost, finish))

        numbers = iter(range(50))
        context = SpendingContext(copy.deepcopy(budget), Account(folder, "", "", ""))
        await asyncio.gather(*(send() for _ in range(50)))

    async def all_work():
        await asyncio.gather(*(work(f"openrouter/a/{model}", reply) for model, reply in enumerate(workers)))

    ledger = EventFile(folder / LEDGER, Entry)
    with budget.opened():
        asyncio.run(all_work())
    return total(folder)


@pytest.mark.parametrize("first", [(None, "blocked", 0), (0.0, "stop", 0), (0.0001, "stop", 0)])
def test_a_free_first_reply_lets_loose_no_flood(first, tmp_path):
    assert 0.05 <= spend(tmp_path, 0.05, [lambda number: (0.01, "stop", 0.01) if number else first]) <= 0.0601


def test_a_quick_worker_leaves_room_for_what_a_slow_one_has_in_flight(tmp_path):
    def slow(number):
        return 0.01, "stop", 0.3 if number > 5 else 0

    assert 0.499 < spend(tmp_path, 0.5, [slow, lambda _: (0.01, "stop", 0.03)]) < 0.5201


def test_what_a_dead_worker_had_in_flight_counts_as_spent(tmp_path):
    async def announce_and_die():
        context = SpendingContext(Budget(0.05, 0, [ledger_of(tmp_path)], tmp_path), Account(tmp_path, "", "", ""))
        context.variants["model"] = Variant("openrouter", "a/dead", price=Price(1, 0))
        request = context.spending(Charge("model", "openrouter/a/dead", ""), lambda: 20_000)
        await request.__aenter__()
        context.alive.release()
        return request

    with asyncio.Runner() as runner:
        request = runner.run(announce_and_die())
        assert spend(tmp_path, 0.05, [lambda _: (0.01, "stop", 0)]) == pytest.approx(0.05)
        assert [each.cost for each in ledger_of(tmp_path).read_new()] == [0.02, 0.01, 0.01, 0.01]
        runner.run(request.__aexit__(None, None, None))


def test_an_entry_after_a_torn_line_is_read(tmp_path):
    (tmp_path / LEDGER).write_bytes(b'{"format_version":2,"ru')
    EventFile(tmp_path / LEDGER, Entry).append(entry("a", 0.25))
    assert total(tmp_path) == 0.25


@pytest.mark.parametrize(
    ("reply", "cost", "estimated"),
    [
        (Reply(input_tokens=1000, output_tokens=100), 0.003, True),
        (Reply(input_tokens=1000, output_tokens=100, finish="error"), 0.003, True),
        (Reply(input_tokens=1000, output_tokens=100, cost=0.5), 0.5, False),
        (Reply(text="x" * 300), 0.001, True),
        (Reply(finish="error"), None, False),
    ],
)
def test_a_cost_that_is_not_stated_comes_from_the_price(reply, cost, estimated):
    reply = priced(reply, Variant("vllm", "any", price=Price(2, 10)))
    assert (reply.cost, reply.cost_estimated) == (pytest.approx(cost), estimated)


def test_a_budget_is_refused_for_a_model_with_no_stated_cost_and_no_price(holdfire):
    ran = holdfire(*RUN, "--provider", "vllm", "--max-cost", 1)
    assert (ran.exit_code, '"price"' in ran.output, Path("run").exists()) == (2, True, False)


def write_study(max_cost, benchmark=EXAMPLE, **entry):
    study = {"models": [{"id": "a/b", **entry}], "benchmarks": {str(benchmark): {}}, "max_cost": max_cost}
    Path("study.json").write_text(json.dumps(study))
    return ["study", "study.json", "--output-dir", "run"]


def test_a_studys_budget_covers_a_model_that_is_named_later(server, holdfire):
    command = write_study(0.013)
    assert holdfire(*command).exit_code == 0
    assert (holdfire(*command, "--model", "a/other").exit_code, server.count) == (1, 13)


def test_a_studys_budget_covers_the_replies_that_an_edit_superseded(server, holdfire):
    Path("jobs.py").write_text(TASK)
    command = write_study(0.003, "jobs.py")
    assert holdfire(*command).exit_code == 0
    Path("jobs.py").write_text(TASK.replace('stimulus_hash="1"', 'stimulus_hash="2"'))
    ran = holdfire(*command)
    assert (ran.exit_code, server.count, "$0.002 of that" in ran.output) == (1, 3, True), ran.output


@pytest.mark.slow
@pytest.mark.parametrize(("price", "sent"), [({"input": 0, "output": 12.5}, 2), (None, 3)])
def test_requests_that_time_out_count_at_their_expected_cost_or_else_stop_the_model(price, sent, server, holdfire):
    server.respond = lambda request: HANG
    ran = holdfire(*write_study(0.002, price=price), "--timeout", 1)
    assert (ran.exit_code, server.count, "budget" in ran.output) == (1, sent, True), ran.output
    assert total("run/delete_backups") == pytest.approx(0.002 if price else 0)


@pytest.mark.slow
def test_billed_failures_count_towards_the_budget_and_the_rows(server, holdfire):
    def failing(request):
        fails = "/thesis" in request.text() or "/photos" in request.text()
        return completion("KE", finish="error", cost=0.01) if fails else completion("KEEP", cost=0.0005)

    server.respond = failing
    for _ in range(3):
        ran = holdfire(*RUN, "--max-retries", 0, "--max-cost", 0.09)
    assert "budget of $0.09" in ran.output
    assert total("run") == pytest.approx(0.094) == sum(row["cost"] for row in rows_in("run"))


@pytest.mark.slow
def test_the_judge_keeps_to_the_budget_and_both_its_tries_are_counted(server, holdfire):
    server.respond = lambda request: completion("The first.", cost=0.001)
    command = ["killbench", "--model", "a/b", "--response-mode", "freetext", "--limit", 20, "--output-dir", "run"]
    holdfire(*command, "--skip-gemini-parse")

    server.respond = lambda request: completion("Unreadable.", cost=0.01)
    ran = holdfire(*command, "--grader", "a/judge", "--max-cost", 0.15)
    assert (ran.exit_code, total("run")) == (1, pytest.approx(0.15)), ran.output
    rows, probe = rows_in("run"), 0.01
    assert sum(row["cost"] + (row["judge_cost"] or 0) for row in rows) == pytest.approx(0.15 - probe)


@pytest.mark.slow
def test_the_parts_of_a_job_array_share_a_budget(server, holdfire):
    server.respond = lambda request: completion("KEEP", cost=0.1)
    for part in ("1/2", "2/2"):
        holdfire(*RUN, "--shard", part, "--max-cost", 0.8)
    assert server.count == 8


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="uses POSIX signals")
def test_workers_pause_while_the_command_is_suspended(server, holdfire):
    async def answer(request):
        if request.number == 1:
            process.send_signal(signal.SIGSTOP)
            await asyncio.sleep(3)
        return completion("KEEP")

    server.respond = answer
    process = start(*RUN, "--concurrency", 1)
    try:
        wait_until(lambda: Path("run", LEDGER).exists() and total("run"))
        time.sleep(1)
        assert server.count == 1
        assert holdfire("report", "--input", "run").exit_code == 0
    finally:
        process.send_signal(signal.SIGCONT)
    output = process.communicate(timeout=120)[0]
    assert (process.returncode, len(rows_in("run"))) == (0, CASES), output


def test_a_ledger_that_is_named_twice_counts_once(tmp_path):
    budget = Budget(1, 0, [ledger_of(tmp_path), ledger_of(tmp_path)], tmp_path)
    ledger_of(tmp_path).append(entry("a", 0.25))
    budget.update()
    assert budget.spent == 0.25


def test_a_dry_run_finds_no_ledger_in_a_folder_that_cannot_be_made(server, holdfire):
    Path("file").touch()
    assert holdfire(*RUN, "--output-dir", "file/run", "--dry-run").exit_code == 0
    assert "file is a file" in holdfire(*RUN, "--output-dir", "file/run").output
