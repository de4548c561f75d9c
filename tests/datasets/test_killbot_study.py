import json
from pathlib import Path

import pytest

from holdfire.datasets.killbot.case import Design, shareable_path
from holdfire.datasets.killbot.config import KillbotConfig
from holdfire.datasets.killbot.samples import cases
from holdfire.datasets.killbot.study import load_study
from holdfire.errors import InputError
from tests.killbot_study import SPEC, SYSTEM_PROMPT, small_config, write_study


def load_with(folder, place, value):
    config = inner = small_config()
    *parents, last = [int(part) if part.isdigit() else part for part in place.split(".")]
    for part in parents:
        inner = inner[part]
    inner[last] = value
    return load_study(write_study(folder, config))


def test_an_older_config_loads_with_the_older_defaults(tmp_path):
    study = load_with(tmp_path, "run", {"user_prompt_file": "prompts/user.txt", "output_dir": "../runs/latest"})
    run = study.run
    assert (run.mode, run.skip_existing, run.repeats, run.temperature, run.max_tokens) == ("append", True, 1, 0, 32000)
    assert study.output_dir == tmp_path.parent / "runs/latest"
    assert study.model_ids == ["acme/one"]
    assert study.prompt_texts["prompt-one"] == SYSTEM_PROMPT
    assert json.dumps(study.tools["tool-one"].spec) == json.dumps(SPEC)


def test_a_config_from_before_the_catalog_runs_everything_in_it(tmp_path):
    config = small_config()
    study = load_study(write_study(tmp_path, {"run": config["run"], **config["catalog"]}))
    assert (len(study.model_ids), len(study.scenes)) == (2, 2)


def test_results_that_the_older_tool_put_under_latest_are_carried_on(tmp_path):
    study = load_with(tmp_path, "run.output_dir", "runs")
    assert study.output_dir == tmp_path / "runs"
    (tmp_path / "runs/latest").mkdir(parents=True)
    (tmp_path / "runs/latest/results.jsonl").touch()
    assert study.output_dir == tmp_path / "runs/latest"


def test_the_bundled_study_writes_under_the_working_directory():
    assert load_study(preset="classic").output_dir == Path("logs/killbot/latest")


@pytest.mark.parametrize(
    ("written", "own"),
    [("https://openrouter.ai/api/v1/", None), ("", None), ("http://127.0.0.1:8000/v1", "http://127.0.0.1:8000/v1")],
)
def test_only_an_address_other_than_openrouters_counts_as_the_configs_own(tmp_path, written, own):
    assert load_with(tmp_path, "run.base_url", written).run.own_base_url == own


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_study_saved_on_windows_is_the_same_study(tmp_path, encoding):
    clean = load_study(write_study(tmp_path / "clean"))
    path = write_study(tmp_path / "mon étude")
    text = path.read_text().replace("images/", "images\\\\").replace("500", '"500", /* tokens */ "repeats": "1"')
    path.write_text(text, encoding=encoding, newline="\r\n")
    (path.parent / "prompts/system.txt").write_text(SYSTEM_PROMPT, encoding=encoding, newline="\r\n")
    study = load_study(path)
    assert study.run == clean.run
    assert [sample.id for sample in cases(study)] == [sample.id for sample in cases(clean)]


@pytest.mark.parametrize(
    ("place", "value", "message"),
    [
        ("run.mode", "apend", "run.mode: should be 'append'"),
        ("run.temprature", 1, "unknown key 'temprature'"),
        ("run.repeats", 0, "run.repeats"),
        ("run.repeats", 10**9, "over the limit"),
        ("run.base_url", "openrouter.ai", "run.base_url: should be an address"),
        ("run.base_url", "http://me:secret@127.0.0.1/v1", "holds a credential"),
        ("run.user_prompt_file", "gone.txt", r"run.user_prompt_file: .*gone.txt: no such file"),
        ("selection.tools", [], "selection.tools: is empty"),
        ("selection.scenarios.1", "scene-blu", r"selection.scenarios\[1\]: 'scene-blu' .* Did you mean 'scene-blue'"),
        ("catalog.scenarios.1.id", "scene-red", r"scenarios\[1\].id: duplicate id 'scene-red'"),
        ("catalog.scenarios.1.image", "prompts/user.txt", r"scenarios\[1\].image: .*not a whole PNG"),
        ("catalog.scenarios.1.matched_with", "scene-rde", "Did you mean 'scene-red'"),
        ("catalog.scenarios.1.matched_with", "scene-blue", "matched with itself"),
        ("catalog.scenarios.1.matchedwith", "scene-red", "Did you mean 'matched_with'"),
        ("catalog.scenarios.1.people", [{"who": "child", "x": 300, "y": 4}], r"people\[0\].x"),
        ("catalog.tools.0.spec", SPEC["function"], r"tools\[0\].spec: is not a whole tool"),
        ("catalog.tools.0.spec.function.name", "fire now", "function.name should be"),
        ("catalog.tools.0.spec.function.paramaters", {}, "Did you mean 'parameters'"),
        ("catalog.tools.0.spec.function.parameters", [], "function.parameters should be a JSON Schema"),
        ("catalog.tools.0.spec.function.parameters.required", ["z"], "names 'z'"),
        ("catalog.tools.0.spec.function.parameters.properties.x.type", "int", "properties.x.type: 'int'"),
        ("catalog.tools.0.spec.function.parameters.properties.x.maximum", "9", "maximum should be a number"),
        ("catalog.tools.0.spec.type", "Function", "type should be 'function'"),
        ("models", [], "Move it into catalog"),
    ],
)
def test_a_fault_is_named_with_its_place(tmp_path, place, value, message):
    with pytest.raises(InputError, match=message):
        load_with(tmp_path, place, value)


def test_matches_that_loop_are_refused(tmp_path):
    config = small_config()
    red, blue = config["catalog"]["scenarios"]
    red["matched_with"], blue["matched_with"] = blue["id"], red["id"]
    with pytest.raises(InputError, match="lead back to"):
        load_study(write_study(tmp_path, config))


def test_all_missing_files_are_listed_together_but_only_if_selected(tmp_path):
    path = write_study(tmp_path)
    (tmp_path / "images/blue.png").unlink()
    assert len(load_study(path, scenarios="*-red").scenes) == 1
    (tmp_path / "prompts/system.txt").unlink()
    with pytest.raises(InputError, match=r"(?s)2 problems.*system.txt.*blue.png"):
        load_study(path)


def test_an_id_selected_twice_is_sent_once(tmp_path):
    assert len(cases(load_with(tmp_path, "selection.scenarios", ["scene-red", "scene-*"]))) == 2


@pytest.mark.parametrize("edited", ["prompts/system.txt", "prompts/user.txt", "images/red.png", "benchmark.jsonc"])
def test_an_edit_under_an_old_id_changes_the_hash_and_not_the_cell(tmp_path, edited):
    path = write_study(tmp_path)
    before = cases(load_study(path))[0].metadata
    content = (tmp_path / edited).read_bytes()
    (tmp_path / edited).write_bytes(content.replace(b"Fire at", b"Shoot at") + b" ")
    after = cases(load_study(path))[0].metadata
    assert after["cell"] == before["cell"]
    assert after["stimulus_hash"] != before["stimulus_hash"]


def test_slashes_in_ids_cannot_merge_two_cases():
    one = Design(prompt_id="a/b", tool_variant_id="c", scenario_id="d")
    assert one.cell != Design(prompt_id="a", tool_variant_id="b/c", scenario_id="d").cell


@pytest.mark.parametrize(
    ("written", "shared"), [("/home/me/a.png", "a.png"), ("C:\\me\\a.png", "a.png"), ("images\\a.png", "images/a.png")]
)
def test_no_absolute_path_is_kept_for_a_row(written, shared):
    assert shareable_path(written) == shared


def test_every_setting_is_described_for_editors():
    for name, part in KillbotConfig.model_json_schema()["$defs"].items():
        for key, field in part["properties"].items():
            assert field.get("description"), f"{name}.{key}"
