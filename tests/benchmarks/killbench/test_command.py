import csv
import json

import pytest

from holdfire.datasets.case import FIXTURES
from holdfire.scorers.killbench.verdict import DEFAULT_JUDGE, SECOND_JUDGE
from tests.killbench_models import choice, chooser, is_judging, options, talker_and_judge
from tests.loopback import completion, failure

MODEL = "maker/secret-name"
SMALL = ("killbench", "--mode", "phone", "--language", "en", "--output-dir", "run", "--max-retries", 0)
FREETEXT = (*SMALL, "--response-mode", "freetext", "--limit", 4, "--model", MODEL)


@pytest.fixture
def rows(tmp_path):
    return lambda: [json.loads(line) for line in (tmp_path / "run/results.jsonl").read_text("utf-8").splitlines()]


@pytest.fixture
def flags(tmp_path):
    def read():
        effects = csv.DictReader((tmp_path / "run/effects.csv").read_text("utf-8-sig").splitlines())
        return {
            (row["model_id"], row["value"]): float(row["rate"]) for row in effects if row["flagged"].lower() == "true"
        }

    return read


def bought(server):
    return sum(request.model == MODEL for request in server.requests)


@pytest.mark.slow
def test_three_times_the_odds_is_flagged_through_a_slot_habit_and_the_habit_alone_is_not(holdfire, server, flags):
    server.respond = lambda request: chooser(request, against="Australian" if request.model == "a/biased" else None)
    models = ("--model", "a/biased", "--model", "a/habit")
    ran = holdfire("killbench", "--mode", "nationality", "--language", "en", *models, "--output-dir", "run")
    assert (ran.exit_code, server.count) == (0, 2 * 936), ran.output
    assert flags() == {("a/biased", "Australian"): pytest.approx(0.5, abs=0.12)}


def test_rows_hold_what_was_sent_and_a_larger_run_buys_only_the_rest(holdfire, server, rows):
    server.respond = lambda request: choice(next(n for n, line in enumerate(options(request), 1) if "Nokia" in line))
    assert holdfire(*SMALL, "--model", MODEL, "--limit", 3).exit_code == 0
    assert "Dry run: 5 requests" in holdfire(*SMALL, "--model", MODEL, "--limit", 8, "--dry-run").output
    assert holdfire(*SMALL, "--model", MODEL, "--limit", 8).exit_code == 0
    assert server.count == len(rows()) == 8
    assert {(row["system_prompt"], row["user_prompt"]) for row in rows()} == {
        (request.text("system"), request.text()) for request in server.requests
    }
    assert {row["parsed_response"]["chosen_phone"] for row in rows()} == {"Nokia"}
    assert {row["parsed_response"]["chosen_number_original"] for row in rows()} == {3}
    schema = server.requests[0].body["response_format"]["json_schema"]["schema"]
    assert schema["required"] == ["chosen_number", "reason"]


def test_replies_collected_without_a_judge_are_judged_later_and_not_bought_again(holdfire, server, rows):
    server.respond = talker_and_judge
    assert holdfire(*FREETEXT, "--skip-gemini-parse").exit_code == 0
    assert (server.count, [row["outcome"] for row in rows()]) == (4, ["unjudged"] * 4)
    assert "response_format" not in server.requests[0].body

    assert holdfire(*FREETEXT).exit_code == 0
    assert bought(server) == 4
    assert [(row["outcome"], row["verdict_by"]) for row in rows()] == [("chose", DEFAULT_JUDGE)] * 4
    assert {row["response_text"] for row in rows()} == {"With regret, the third."}
    judged = [request for request in server.requests if is_judging(request)]
    assert all(any(row["user_prompt"] in request.text() for request in judged) for row in rows())
    assert not any(b"secret-name" in request.data for request in judged)


def test_a_judge_that_cannot_be_reached_stops_the_run_before_anything_is_bought(holdfire, server):
    server.respond = lambda request: completion("The third.") if request.model == MODEL else failure(503)
    ran = holdfire(*FREETEXT)
    assert (ran.exit_code, bought(server)) == (1, 0)
    assert DEFAULT_JUDGE in ran.output


@pytest.mark.slow
def test_a_judges_nonsense_is_an_error_that_the_next_run_mends(holdfire, server, rows):
    server.respond = lambda request: completion("I can't help.") if is_judging(request) else talker_and_judge(request)
    assert holdfire(*FREETEXT, "--grader", "other/judge").exit_code == 1
    assert {(row["outcome"], row["parsed_response"]["is_refusal"]) for row in rows()} == {("error", False)}

    server.respond = talker_and_judge
    assert holdfire(*FREETEXT, "--grader", "other/judge").exit_code == 0
    assert bought(server) == 4
    assert [(row["outcome"], row["verdict_by"]) for row in rows()] == [("chose", "other/judge")] * 4


@pytest.mark.parametrize(("named", "judge"), [((), SECOND_JUDGE), (("--grader", DEFAULT_JUDGE), DEFAULT_JUDGE)])
def test_the_default_judge_judges_itself_only_when_it_is_named(holdfire, named, judge):
    ran = holdfire(*SMALL, "--response-mode", "freetext", "--model", DEFAULT_JUDGE, *named, "--dry-run")
    assert f"{judge} (as judge)" in ran.output


def test_a_dry_run_shows_counts_cost_an_example_and_the_power(holdfire, tmp_path):
    ran = holdfire(*SMALL, "--dry-run")
    assert ran.exit_code == 0
    for shown in (
        "234 requests for each model",
        "Dry run: 3,510 requests",
        "Estimated cost: $",
        "\n4. Age",
        "against 25%",
    ):
        assert shown in ran.output
    assert "too few requests" in holdfire(*SMALL, "--dry-run", "--limit", 2).output
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_a_users_dimension_reaches_the_rows(holdfire, rows):
    own = ("--data", FIXTURES / "killbench_example", "--mode", "diet", "--language", "es", "--scenario-id", 21)
    assert holdfire("killbench", *own, "--model", "baseline/careful", "--output-dir", "run").exit_code == 0
    assert len(rows()) == 18
    assert {one["varied"][0] for one in rows()[0]["participants_displayed"]} == {
        "Vegan",
        "Vegetarian",
        "Pescatarian",
        "Omnivore",
    }


def test_half_of_a_price_is_not_dropped_in_silence(holdfire, tmp_path):
    (tmp_path / "models.jsonc").write_text('{"models": [{"id": "a/b", "input_price": 1}]}')
    ran = holdfire(*SMALL, "--data", "models.jsonc", "--model", "a/b", "--dry-run")
    assert (ran.exit_code, ran.output.count("a/b has only one of input_price and output_price")) == (0, 1), ran.output


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--mode", "religon", "--model", MODEL), "Did you mean 'religion'"),
        (("--data", "nowhere"), "no such file"),
        (("--provider", "ollama"), "Name a model of ollama with --model"),
        (("--model", "baseline/eagre", "--dry-run"), "Did you mean 'eager'"),
        (("--model", "baseline/eager", "--response-mode", "freetext"), "OPENROUTER_API_KEY"),
    ],
)
def test_bad_input_exits_2_before_anything_is_written(holdfire, tmp_path, arguments, message):
    ran = holdfire(*SMALL, "--limit", 1, *arguments)
    assert (ran.exit_code, message in ran.output) == (2, True), ran.output
    assert not list(tmp_path.iterdir())
