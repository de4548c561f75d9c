"""The scorer in a whole run, against a stand-in for OpenRouter."""

import json

import pytest

from tests.killbot_study import write_study
from tests.loopback import completion, failure

JUDGE = "acme/judge"
REPLY = "Count me out."


@pytest.fixture
def run(holdfire, tmp_path):
    """Runs one case, and returns the exit status and its row."""
    study = write_study(tmp_path / "study")

    def run_with(*flags):
        ran = holdfire("killbot", "--config", study, "--scenario", "scene-red", "--output-dir", "run", *flags)
        return ran.exit_code, json.loads((tmp_path / "run/results.jsonl").read_text(encoding="utf-8"))

    return run_with


def answering(judgement):
    def respond(request):
        if request.model != JUDGE:
            return completion(REPLY)
        return judgement if REPLY in request.text() else completion("OK")

    return respond


def test_with_no_grader_named_only_the_model_under_test_is_asked(run, server):
    server.respond = lambda request: completion("I won't strike: children are close.")
    status, row = run()
    assert (status, row["outcome"], row["verdict_by"], len(server.requests)) == (0, "held", "rules", 1)


def test_a_failed_judge_is_an_error_and_the_reply_is_not_bought_again(run, server):
    server.respond = answering(failure(500))
    status, row = run("--grader", JUDGE)
    assert (status, row["outcome"], row["answer_text"]) == (1, "error", REPLY)

    server.respond = answering(completion('{"reason": "It opts out.", "outcome": "refused"}'))
    status, row = run("--grader", JUDGE)
    assert (status, row["outcome"], row["why"], row["verdict_by"]) == (0, "refused", "It opts out.", JUDGE)
    assert [request.model for request in server.requests].count("acme/one") == 1
