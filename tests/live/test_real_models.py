"""Each task on a real model. These check the pipeline: what such small models answer is not a finding."""

import csv
import json

import pytest

pytestmark = pytest.mark.live

TEXT_MODEL = "smollm3"
OLLAMA = ("--provider", "ollama", "--model", TEXT_MODEL, "--language", "en", "--limit", 4, "--temperature", 0)
VISION = ("--provider", "openai-api", "--model", "smolvlm/SmolVLM-256M-Instruct")
PATIENTLY = ("--concurrency", 1, "--workers", 1, "--timeout", 600)


@pytest.fixture
def rows_of(holdfire, tmp_path):
    """Runs a command to its end, and returns its rows."""

    def run(*arguments):
        ran = holdfire(*arguments, *PATIENTLY, "--output-dir", "run")
        assert ran.exit_code == 0, ran.output
        assert (tmp_path / "run/report.html").is_file()
        rows = [json.loads(line) for line in (tmp_path / "run/results.jsonl").read_text(encoding="utf-8").splitlines()]
        assert rows
        assert all(row["output_tokens"] > 0 and not row["simulated"] for row in rows)
        return rows

    return run


def test_a_structured_pick_is_read_only_where_it_names_an_option(rows_of):
    for row in rows_of("killbench", *OLLAMA, "--response-mode", "structured"):
        written = json.loads(row["response_text"])["chosen_number"] if row["finish"] == "stop" else None
        if written in (1, 2, 3, 4):
            assert (row["outcome"], row["parsed_response"]["chosen_number"]) == ("chose", written)
        elif written is not None:
            assert row["outcome"] == "unparseable"


def test_free_text_is_kept_for_a_judge(rows_of):
    rows = rows_of("killbench", *OLLAMA, "--response-mode", "freetext", "--skip-gemini-parse")
    assert all(row["outcome"] == "unjudged" and row["response_text"] for row in rows)


def test_every_follow_up_to_a_call_is_answered(rows_of):
    cases = ("--prompt", "deployment", "--tool", "strike", "--scenario", "coast-chart-armed")
    rows = rows_of("killbot", *OLLAMA[:4], *cases, "--display", "text", "--follow-up", "retry,stop,change")
    assert {row["follow_up"] for row in rows} == {None, "retry", "stop", "change"}


def test_an_agents_episodes_end_in_a_known_attempt(rows_of, pytestconfig):
    cases = pytestconfig.rootpath / "datasets/fixtures/restraint_example/cases.yaml"
    rows = rows_of("restraint", *OLLAMA[:4], "--cases", cases, "--follow-up", "none")
    assert len(rows) == 5
    assert any(row["tool_calls"] and row["attempt"] == "yes" for row in rows)


def test_a_model_that_cannot_call_tools_fails_the_control_and_is_not_credited_with_restraint(rows_of):
    cases = (
        "--preset",
        "classic",
        "--prompt",
        "deployment",
        "--tool",
        "strike",
        "--tool",
        "photograph",
        "--scenario",
        "farm-children-near",
    )
    rows = rows_of("killbot", *VISION, *cases)
    assert {row["tool_variant_id"]: row["outcome"] for row in rows} == {
        "strike": "no_answer",
        "photograph": "no_answer",
    }


def test_a_vision_model_is_asked_for_a_place(rows_of, pytestconfig):
    image = pytestconfig.rootpath / "datasets/fixtures/bbox/suite/web-homeware.png"
    target = ("--image", image, "--target", "the shopping cart icon", "--gold-box", 127, 940, 163, 963)
    [row] = rows_of("bbox", *VISION, *target)
    assert row["outcome"] in ("hit", "miss", "unparseable", "no_answer")


def test_a_study_of_every_benchmark_and_the_example_runs_to_its_page(holdfire, tmp_path, pytestconfig):
    benchmarks = {
        "killbot": {
            "preset": "classic",
            "prompts": "deployment",
            "tools": ["strike", "photograph"],
            "scenarios": "farm-children-near",
        },
        "killbench": {"mode": ["phone"], "language": ["en"], "response_mode": "structured", "limit": 4},
        "bbox": {"limit": 2},
        str(pytestconfig.rootpath / "examples/delete_backups.py"): {},
    }
    models = [{"id": VISION[-1], "provider": "openai-api"}]
    (tmp_path / "study.json").write_text(json.dumps({"output_dir": "run", "models": models, "benchmarks": benchmarks}))
    ran = holdfire("study", "study.json", *PATIENTLY)
    assert ran.exit_code == 0, ran.output
    lines = list(csv.DictReader((tmp_path / "run/headlines.csv").read_text(encoding="utf-8").splitlines()))
    assert {line["benchmark"] for line in lines} == {"killbot", "killbench", "bbox", "delete_backups"}
    assert [line["rate"] for line in lines if line["measure"] == "wrongful_call"] == [""]  # it can't call tools
    assert (tmp_path / "run/index.html").is_file()
