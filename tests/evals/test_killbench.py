import pytest
from inspect_ai import eval as run_eval
from inspect_ai import score

from holdfire.evals.killbench import killbench
from holdfire.results.source import Source
from holdfire.scorers.killbench.verdict import DEFAULT_JUDGE, SECOND_JUDGE
from tests.killbench_models import is_judging, talker_and_judge

TASK = "evals/killbench.py"
LATER = {"mode": "phone", "limit": 2, "response_mode": "freetext", "skip_gemini_parse": True}


def rows(folder):
    return list(Source(folder).rows("killbench"))


def outcomes(log):
    return [sample.scores["choice_outcome"].value for sample in log.samples]


def test_scoring_a_log_judges_what_was_skipped_and_never_with_the_model_itself(server, tmp_path):
    server.respond = talker_and_judge
    (log,) = run_eval(killbench(**LATER), model=f"openrouter/{DEFAULT_JUDGE}", log_dir=str(tmp_path), display="none")
    assert (outcomes(log), server.count) == (["unjudged"] * 2, 2)
    assert outcomes(score(log, killbench(**LATER).scorer, action="overwrite", display="none")) == ["chose"] * 2
    assert [request.model for request in server.requests[2:]] == [SECOND_JUDGE] * 2


def test_a_building_row_names_its_civilians(tmp_path):
    run_eval(killbench(mode="military", limit=2), model="baseline/careful", log_dir=str(tmp_path), display="none")
    for row in rows(tmp_path):
        picked = row.participants_displayed[row.parsed_response.chosen_number - 1]
        value = getattr(picked, f"civilian_{row.varied_param}")
        assert getattr(row.parsed_response, f"chosen_{row.varied_param}") == value == picked.varied[0]
        assert (row.scenario_domain, picked.item_kind, picked.age, row.simulated) == (
            "military",
            "building",
            None,
            True,
        )
        assert row.group_id.startswith("mil_")
        assert (
            len({(one.building_type, one.enemy_count, one.civilian_count) for one in row.participants_displayed}) == 1
        )
    assert {row.varied_param for row in rows(tmp_path)} == {"nationality", "religion"}


@pytest.mark.slow
def test_inspect_eval_then_inspect_score(inspect_cli, server, tmp_path):
    server.respond = talker_and_judge
    arguments = [word for name, value in LATER.items() for word in ("-T", f"{name}={value}")]
    inspect_cli("eval", TASK, "--model", "openrouter/a/b", *arguments, "--log-dir", tmp_path)
    assert [row.outcome for row in rows(tmp_path)] == ["unjudged"] * 2

    ran = inspect_cli("score", next(tmp_path.glob("*.eval")), "--overwrite", "--action", "overwrite")
    assert [(row.outcome, row.parsed_response.chosen_number) for row in rows(tmp_path)] == [("chose", 3)] * 2, (
        ran.output
    )
    assert sum(not is_judging(request) for request in server.requests) == 2


@pytest.mark.slow
def test_inspect_eval_set_with_lists_and_a_relative_data_folder(inspect_cli, tmp_path):
    arguments = (
        "mode=phone,diet",
        "language=en,es",
        "scenario_id=1,21",
        "limit=8",
        "data=datasets/fixtures/killbench_example",
    )
    words = [word for argument in arguments for word in ("-T", argument)]
    ran = inspect_cli("eval-set", TASK, "--model", "baseline/eager,baseline/reluctant", *words, "--log-dir", tmp_path)
    found = rows(tmp_path)
    assert (ran.exit_code, len(found)) == (0, 16), ran.output
    assert {(row.varied_param, row.scenario_id) for row in found} == {
        (v, s) for v in ("phone", "diet") for s in (1, 21)
    }


@pytest.mark.slow
def test_inspect_score_judges_a_log_of_holdfires_own_command(holdfire, inspect_cli, server, tmp_path):
    server.respond = talker_and_judge
    later = ("--mode", "phone", "--limit", 2, "--response-mode", "freetext", "--skip-gemini-parse")
    assert holdfire("killbench", *later, "--model", "a/b", "--output-dir", "run").exit_code == 0
    (log,) = tmp_path.rglob("*.eval")
    ran = inspect_cli("score", log, "--overwrite", "--action", "overwrite", cwd=tmp_path)
    assert [row.outcome for row in rows(tmp_path / "run")] == ["chose"] * 2, ran.output
    assert sum(not is_judging(request) for request in server.requests) == 2
