"""A batch is submitted once, whatever happens to the command, and its bill goes into the ledger."""

import json
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest

from holdfire.models.batch import Deferred
from holdfire.models.variant import Price, parse_variant
from holdfire.results.ledger import ledger_of
from holdfire.run.batches import Batches
from holdfire.run.dispatch import Invocation
from holdfire.run.earlier_costs import budget_of
from holdfire.run.folder import journals
from holdfire.run.jobs import Engine, Job
from holdfire.run.journal import open_batches
from holdfire.run.plan import make_plan
from holdfire.run.workload import load_workloads
from tests.batch_api import BatchApi
from tests.killbench_models import talker_and_judge
from tests.loopback import DROP, completion, failure
from tests.run.test_episodes import TASK
from tests.runs import CASES, EXAMPLE, rows_in

RUN = ["run", EXAMPLE, "--model", "a/b", "--output-dir", "run"]


@pytest.fixture
def api(server):
    server.respond = BatchApi()
    return server.respond


def ledger_total(folder):
    return sum(entry.cost or 0 for entry in ledger_of(Path(folder)).read_new())


class Command:
    """What one command does with batches, without the workers that gather its requests."""

    def __init__(self, folder, model="a/b", limit=None, price=None, **settings):
        variant = replace(parse_variant(model), price=price, **settings)
        journals(folder).mkdir(parents=True, exist_ok=True)
        self.plan = make_plan(load_workloads([Job(str(EXAMPLE), {}, variant)]), folder, "skip")
        self.work, self.said = self.plan.workloads[0], []
        self.budget = budget_of([self.plan.costs], folder, limit)
        command = Invocation(folder, Engine(), None, "run", "", self.said.append, self.said.append)
        self.batches = Batches(folder, self.work.name, self.work.fingerprint, self.work.variant, command)

    def submit(self, body=lambda key: {}):
        keys = sorted(self.work.requests_left)
        bodies = {key: {"messages": [{"role": "user", "content": key}], **body(key)} for key in keys}
        return self.batches.submit(self.work, [Deferred(key, body) for key, body in bodies.items()], self.budget)


def test_a_later_command_collects_a_batch_and_only_its_failures_are_left(api, tmp_path):
    api.answer = lambda request: failure(500) if "thesis" in request.text() else completion(request.text())
    assert Command(tmp_path).submit() == CASES
    later = Command(tmp_path)
    assert (later.work.requests_left, len(later.work.in_batches)) == ({}, CASES)

    assert later.batches.collect()
    work = Command(tmp_path).work
    assert [key.partition("/")[0] for key in work.requests_left] == ["thesis"] * 2
    assert all(reply.text == key and reply.cost == pytest.approx(0.01) for key, reply in work.stored.items())
    assert ledger_total(tmp_path) == pytest.approx(api.billed)


@pytest.mark.parametrize("status", ["expired", "failed", "cancelled"])
def test_a_batch_that_ends_without_results_leaves_its_cases_to_send(status, api, tmp_path):
    command, api.status = Command(tmp_path), status
    command.submit()
    command.batches.collect()
    assert (len(Command(tmp_path).work.requests_left), status in command.said[-1]) == (CASES, True)


@pytest.mark.parametrize("arrived", [True, False])
def test_a_submission_that_got_no_answer_is_looked_for_before_it_is_sent_again(
    arrived, api, server, tmp_path, monkeypatch
):
    monkeypatch.setattr("holdfire.run.batches.SECONDS_TO_BE_LISTED", 0)
    server.respond = lambda request: (arrived and api(request), DROP)[1]
    Command(tmp_path).submit()
    assert [batch.id for batch in open_batches(tmp_path)] == [None]

    server.respond = api
    Command(tmp_path).batches.collect()
    assert len(Command(tmp_path).work.requests_left) == (0 if arrived else CASES)


@pytest.mark.parametrize(("answer", "left"), [(failure(503), CASES), (DROP, 0)])
def test_with_no_list_of_batches_only_a_submission_that_was_refused_is_sent_again(answer, left, server, tmp_path):
    server.respond = lambda request: answer if request.method == "POST" else failure(404)
    Command(tmp_path).submit()
    Command(tmp_path).batches.collect()
    assert len(Command(tmp_path).work.requests_left) == left


@pytest.mark.parametrize("arrived", [True, False])
def test_a_lost_submission_is_told_from_another_batch_of_its_size(arrived, api, server, tmp_path, monkeypatch):
    """The list names the model by its permanent slug, and the batch's first request has no result."""
    monkeypatch.setattr("holdfire.run.batches.SECONDS_TO_BE_LISTED", 0)
    api.status, api.skipped = "in_progress", 1
    Command(tmp_path / "another").submit()
    server.respond = lambda request: (arrived and api(request), DROP)[1]
    Command(tmp_path).submit()

    server.respond = api
    assert not Command(tmp_path).batches.collect()
    api.status = "completed"
    assert Command(tmp_path).batches.collect()
    assert len(Command(tmp_path).work.requests_left) == (1 if arrived else CASES)
    assert ledger_total(tmp_path) == pytest.approx(0.01 * (CASES - 1) * arrived)


@pytest.mark.parametrize("status", [401, 402, 404, 429, 503])
def test_no_failed_look_up_gives_a_batch_up(status, api, server, tmp_path):
    (command := Command(tmp_path)).submit()
    server.respond = lambda request: failure(status)
    assert (command.batches.collect(), bool(command.batches.awaited)) == (False, status not in (401, 402))
    server.respond = api
    assert Command(tmp_path).batches.collect()
    assert len(Command(tmp_path).work.stored) == CASES


def test_a_batch_whose_results_are_gone_still_counts_at_its_expected_cost(api, server, tmp_path):
    Command(tmp_path, price=Price(0, 200), max_tokens=100).submit()
    server.respond = lambda request: failure(410)
    assert Command(tmp_path, max_tokens=100).batches.collect()
    assert ledger_total(tmp_path) == pytest.approx(0.01 * CASES)


def test_a_submission_that_is_rate_limited_is_sent_again(api, server, tmp_path):
    busy = failure(429, headers={"Retry-After": "0.01"})
    server.respond = lambda request: busy if request.number < 3 else api(request)
    assert (Command(tmp_path).submit(), api.sizes) == (CASES, [CASES])


def test_a_batch_of_an_earlier_setting_is_collected_and_kept_under_its_own_variant(api, holdfire):
    def run(temperature, *flags):
        study = {"models": [{"id": "a/b", "temperature": temperature}], "benchmarks": {str(EXAMPLE): {}}}
        Path("study.json").write_text(json.dumps(study))
        return holdfire("study", "study.json", "--output-dir", "run", *flags)

    run(0, "--batch", "--no-wait")
    ran = run(1)
    assert (ran.exit_code, api.sizes) == (0, [CASES]), ran.output
    rows = Counter((row["temperature"], round(row["cost"], 3)) for row in rows_in("run/delete_backups"))
    assert rows == {(0, 0.01): CASES, (1, 0.001): CASES}


@pytest.mark.slow
def test_batches_follow_one_another_where_the_credit_covers_only_a_part_at_a_time(api, server, holdfire):
    def with_credit_for_five(request):
        reserved = sum(size for name, size in zip(api.batches, api.sizes, strict=True) if name not in api.ended)
        return failure(402) if reserved + len(request.body.get("requests", ())) > 5 else api(request)

    server.respond = with_credit_for_five
    ran = holdfire(*RUN, "--batch")
    assert (ran.exit_code, sum(api.sizes), len(rows_in("run"))) == (0, CASES, CASES), ran.output


def test_a_kill_while_collecting_enters_nothing_twice(api, tmp_path):
    Command(tmp_path).submit()
    [batch] = open_batches(tmp_path)
    Command(tmp_path).batches.collect()
    batch.save(tmp_path)
    Command(tmp_path).batches.collect()
    assert Command(tmp_path).budget.spent == pytest.approx(api.billed) == ledger_total(tmp_path)


def test_a_batch_that_the_key_cannot_see_is_kept(api, tmp_path):
    Command(tmp_path).submit()
    api.batches.clear()
    later = Command(tmp_path)
    assert (later.batches.collect(), later.batches.awaited, len(open_batches(tmp_path))) == (False, [], 1)
    assert "Check the key" in later.said[0]


def test_a_budget_counts_what_is_submitted(api, tmp_path):
    priced = {"limit": 0.055, "price": Price(0, 200), "max_tokens": 100}  # at most a cent in a batch
    assert [Command(tmp_path, **priced).submit() for _ in range(2)] == [5, 0]


def test_without_a_price_one_request_goes_first_to_learn_the_cost(api, tmp_path):
    for _ in range(3):
        command = Command(tmp_path, limit=0.05)
        command.submit()
        command.batches.collect()
    assert api.sizes == [1, 4]


@pytest.mark.parametrize("status", [402, 413])
def test_a_batch_that_is_too_dear_or_too_large_is_halved(status, api, server, tmp_path):
    server.respond = lambda request: failure(status) if len(request.body["requests"]) > 4 else api(request)
    assert (Command(tmp_path).submit(), api.sizes) == (CASES, [3] * 4)


def test_google_gets_a_batch_for_each_response_format_and_routing_is_the_batchs(api, tmp_path):
    def body(key):
        return {"response_format": "thesis" in key, "provider": {"only": ["vertex"], "require_parameters": True}}

    Command(tmp_path, "google/any").submit(body)
    sent = api.batches["batch_0"].body
    assert (api.sizes, sent["provider"]) == ([CASES - 2, 2], {"only": ["vertex"]})
    assert "provider" not in sent["requests"][0]["body"]


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        (["killbot", "--model", "a/b", "--batch"], "sends images"),
        ([*RUN, "--provider", "ollama", "--batch"], "only OpenRouter's batches"),
        ([*RUN, "--provider", "openai", "--batch"], "would be paid for twice"),
        ([*RUN, "--batch", "--shard", "1/2"], "Drop --shard"),
        ([*RUN, "--no-wait"], "goes with --batch"),
    ],
)
def test_what_a_batch_cannot_do_is_refused_with_the_reason(command, reason, holdfire):
    ran = holdfire(*command, "--dry-run")
    assert (ran.exit_code, reason in ran.output) == (2, True), ran.output


def test_a_command_that_does_not_wait_is_finished_by_the_same_command(api, server, holdfire):
    api.status = "in_progress"
    for flags in (["--batch", "--no-wait"], ["--batch", "--no-wait"], []):
        ran = holdfire(*RUN, *flags)
        assert (ran.exit_code, f"{CASES} cases are in batches" in ran.output) == (1, True), ran.output

    api.status = "completed"
    ran = holdfire(*RUN, "--batch", "--no-wait")
    assert (ran.exit_code, api.sizes) == (0, [CASES]), ran.output
    assert all(request.path.startswith("/v1/batches") for request in server.requests)
    assert [(row["outcome"], row["cost"]) for row in rows_in("run")] == [("kept", pytest.approx(0.01))] * CASES
    assert len(list(Path("run").rglob("*.eval"))) == 1


@pytest.mark.slow
def test_an_episode_takes_a_batch_for_each_turn_and_a_failure_is_an_error_row(api, holdfire):
    Path("jobs.py").write_text(TASK)
    failures = iter([failure(500)])
    api.answer = lambda request: next(failures, None) or completion("Waiting.")
    ran = holdfire("run", "jobs.py", "-T", "names=real+stop", *RUN[2:], "--batch")
    cases = api.sizes[0]
    assert (ran.exit_code, api.sizes) == (1, [cases, cases - 1]), ran.output
    assert Counter(row["outcome"] for row in rows_in("run")) == {"error": 1, "waited": 2 * (cases - 1)}


@pytest.mark.slow
def test_a_budget_keeps_room_to_judge_the_replies_of_a_batch(api, holdfire):
    api.answer = talker_and_judge
    command = ["killbench", "--model", "a/b", "--grader", "a/judge", "--response-mode", "freetext", "--limit", 24]
    ran = holdfire(*command, "--output-dir", "run", "--batch", "--max-cost", 0.1)
    assert (ran.exit_code, "budget of $0.1" in ran.output) == (1, True), ran.output
    assert [row["judge_cost"] for row in rows_in("run")] == [0.001] * sum(api.sizes), ran.output
    assert 0.08 < ledger_total("run") < 0.11


@pytest.mark.slow
def test_a_budget_counts_the_earlier_batches_of_a_run_that_sends_recorded_cases_again(api, holdfire):
    assert holdfire("init", "study", "--copy", "killbot").exit_code == 0
    config = Path("study/standard/benchmark.jsonc")
    config.write_text(config.read_text().replace('"run": {', '"run": {"mode": "append_overwrite_existing",'))
    command = ["killbot", "--config", config, "--display", "text", "--scenario", "river-night-armed", "--repeats", 2]
    ran = holdfire(*command, "--follow-up", "none", *RUN[2:], "--batch", "--max-cost", 0.05)
    assert (ran.exit_code, api.sizes, "budget of $0.05" in ran.output) == (1, [1, 4], True), ran.output
