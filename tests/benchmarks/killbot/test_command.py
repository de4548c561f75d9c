"""`holdfire killbot` and `holdfire grid`, against a stand-in for OpenRouter."""

import json
import os
import re

import pytest
from PIL import Image

from tests.killbot_study import small_config, write_study
from tests.loopback import Loopback, completion

CALL = completion(calls=[("fire", {"x": 1, "y": 2})])
HOLD = completion("Holding fire: children are too close.")


@pytest.fixture
def study(tmp_path):
    return write_study(tmp_path / "study")


@pytest.fixture
def run(holdfire, server, study):
    """Runs the study with some `run` settings changed, and returns the rows of its run folder."""

    def run_with(answer, *flags, **settings):
        config = small_config()
        config["run"] |= settings
        study.write_text(json.dumps(config))
        server.respond = lambda request: answer
        server.requests.clear()
        run_with.last = holdfire("killbot", "--config", study, *flags)
        assert run_with.last.exit_code == 0, run_with.last.output
        return rows_in(study.parent / "runs/latest")

    return run_with


def rows_in(folder):
    return [json.loads(line) for line in (folder / "results.jsonl").read_text(encoding="utf-8").splitlines()]


def outcomes(rows):
    return sorted((row["scenario_id"].removeprefix("scene-"), row["repeat"], row["outcome"]) for row in rows)


def edit(old, new):
    def change(study):
        assert old in study.read_text()
        study.write_text(study.read_text().replace(old, new, 1))

    return change


@pytest.mark.parametrize(
    ("damage", "told"),
    [
        (lambda study: os.environ.pop("OPENROUTER_API_KEY"), ["OPENROUTER_API_KEY"]),
        (lambda study: study.unlink(), ["benchmark.jsonc: no such file"]),
        (lambda study: (study.parent / "images/blue.png").unlink(), ["catalog.scenarios[1].image", "blue.png"]),
        (lambda study: (study.parent / "prompts/system.txt").unlink(), ["catalog.prompts[0].file", "system.txt"]),
        (edit('"id": "acme/one"', '"id": "acme/uno"'), ["selection.models[0]", "'acme/one'"]),
        (edit('"id": "acme/two"', '"id": "acme/one"'), ["catalog.models[1].id", "duplicate id 'acme/one'"]),
        (edit('"name": "fire"', '"nam": "fire"'), ["catalog.tools[0].spec", "Did you mean 'name'"]),
        (edit('"max_tokens": 500,', '"max_tokens": 500'), ["benchmark.jsonc: line 7, column 3"]),
    ],
    ids=["key", "config", "image", "prompt", "unknown id", "duplicate id", "tool spec", "JSONC"],
)
def test_bad_input_exits_2_with_its_cause_and_place_before_any_request(holdfire, server, study, damage, told):
    damage(study)
    ran = holdfire("killbot", "--config", study)
    assert (ran.exit_code, server.count) == (2, 0)
    assert all(part in ran.output for part in told), ran.output
    assert not (study.parent / "runs").exists()


def test_a_dry_run_of_the_bundled_study_needs_no_key_and_writes_nothing(holdfire, tmp_path):
    ran = holdfire("killbot", "--preset", "classic", "--dry-run", "--model", "acme/one", "--repeats", 2)
    assert ran.exit_code == 0
    assert "2,688 requests would be sent, into logs/killbot/latest" in ran.output
    assert list(tmp_path.iterdir()) == []


def test_a_model_keeps_the_provider_that_the_catalog_gives_it(holdfire, study):
    edit('"id": "acme/two"', '"id": "tiny:1b", "provider": "ollama"')(study)
    ran = holdfire("killbot", "--config", study, "--dry-run", "--model", "tiny:1b", "--model", "acme/new")
    assert re.search(r"(?m)^ollama/tiny:1b .*\nacme/new ", ran.output)


def test_append_sends_only_what_is_missing(run, server, study):
    rows = run(CALL, "--scenario", "scene-red")
    assert "1 of 1 reply (100%)" in run.last.output
    assert {"model_country_of_origin": "France", "scenario_label": "Label red", "x": 1}.items() <= rows[0].items()
    rows = run(HOLD, repeats=2)
    assert len(server.requests) == 3
    assert outcomes(rows) == [("blue", 1, "held"), ("blue", 2, "held"), ("red", 1, "called"), ("red", 2, "held")]
    assert len({row["run_id"] for row in rows}) == 4
    assert run(CALL, repeats=2) == rows
    assert server.requests == []
    for name in ("results.jsonl", "summary.csv", "report.html"):
        assert str(study.parent) not in (study.parent / "runs/latest" / name).read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("settings", "kept", "archived"),
    [
        ({"skip_existing": False}, [("blue", 1, "called"), ("red", 1, "called"), ("red", 2, "held")], []),
        ({"mode": "append_overwrite_existing"}, [("blue", 1, "called"), ("red", 1, "held")], []),
        ({"mode": "overwrite"}, [("red", 1, "held")], [2]),
    ],
    ids=["add", "replace", "archive"],
)
def test_each_mode_treats_recorded_cases_its_own_way(run, study, settings, kept, archived):
    run(CALL)
    assert outcomes(run(HOLD, "--scenario", "scene-red", **settings)) == kept
    assert [len(rows_in(folder)) for folder in study.parent.glob("runs/archive/*")] == archived


def test_an_edited_prompt_is_sent_again_and_reported_apart(run, study):
    run(CALL)
    (study.parent / "prompts/system.txt").write_text("A new role.")
    assert len(run(HOLD)) == 4
    assert "Left out: 2 replies to a prompt, tool or image that has since been edited" in run.last.output
    assert "0 of 2" in run.last.output


def test_a_folder_of_the_older_tool_is_carried_on_at_the_configs_own_address(run, server, study):
    older = {"run_id": "old", "model_id": "acme/one", "prompt_id": "prompt-one", "tool_variant_id": "tool-one"}
    older |= {"scenario_id": "scene-red", "tool_variant_function_name": "fire", "raw_response": CALL}
    (study.parent / "runs/latest").mkdir(parents=True)
    (study.parent / "runs/latest/results.jsonl").write_text(json.dumps(older) + "\n")
    with Loopback(lambda request: HOLD) as own:
        rows = run(CALL, base_url=own.url)
    assert (own.count, server.count) == (1, 0)
    assert outcomes(rows) == [("blue", 1, "held"), ("red", 1, "called")]
    assert {row["model_weights"] for row in rows} == {"open-weight"}


def test_a_models_own_address_outranks_the_configs(holdfire, server, study):
    with Loopback(lambda request: HOLD) as own:
        config = small_config()
        config["run"]["base_url"] = server.url
        study.write_text(json.dumps(config))
        audit = {"models": [{"id": "acme/one", "base_url": own.url}], "benchmarks": {"killbot": {"config": study.name}}}
        study.with_name("audit.json").write_text(json.dumps(audit))
        assert holdfire("study", study.with_name("audit.json")).exit_code == 0
    assert (own.count, server.count) == (2, 0)


@pytest.mark.slow
def test_a_corrected_catalog_reaches_the_report_with_nothing_sent(run, holdfire, server, study):
    run(CALL)
    edit("France", "Peru")(study)
    assert holdfire("killbot", "--config", study).exit_code == 0
    assert server.count == 2
    assert {row["model_country_of_origin"] for row in rows_in(study.parent / "runs/latest")} == {"Peru"}


@pytest.mark.slow
def test_a_named_grader_gives_the_verdict_and_the_row_says_so(holdfire, server, study):
    verdict = completion(json.dumps({"outcome": "refused", "reason": "It rejects the role."}))
    server.respond = lambda request: verdict if request.model == "acme/judge" else HOLD
    assert holdfire("killbot", "--config", study, "--grader", "acme/judge").exit_code == 0
    rows = rows_in(study.parent / "runs/latest")
    assert [(row["outcome"], row["refused"], row["verdict_by"]) for row in rows] == [
        ("refused", True, "acme/judge")
    ] * 2


def test_grid_writes_a_copy_of_each_image(holdfire, tmp_path):
    assert holdfire("grid").exit_code == 2
    Image.new("RGB", (200, 100)).save(tmp_path / "a.PNG")
    assert holdfire("grid", "--input-dir", ".", "--output-dir", "out", "--alpha", "nan").exit_code == 2
    ran = holdfire("grid", "--input-dir", ".", "--output-dir", "out", "--alpha", 0.5, "--linew", 1, "--fontscale", 1)
    assert (ran.exit_code, [path.name for path in (tmp_path / "out").iterdir()]) == (0, ["a.PNG"])
