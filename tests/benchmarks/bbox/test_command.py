import json
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

from holdfire.datasets.bbox import framing
from tests.loopback import HANG, completion
from tests.provider_replies import answering, generations
from tests.runs import start, wait_until

ONE_TARGET = ("--image", "screen.png", "--target", "Save, please", "--gold-box", 100, 200, 300, 600)


@pytest.fixture(autouse=True)
def screen(tmp_path):
    Image.new("RGB", (960, 540), "white").save(tmp_path / "screen.png")


def results(folder):
    return [json.loads(line) for line in (folder / "results.jsonl").read_text(encoding="utf-8").splitlines()]


def test_a_dry_run_needs_no_key_and_writes_nothing(holdfire, tmp_path):
    ran = holdfire("bbox", *ONE_TARGET, "--providers", "azure", "ollama", "--runs", 2, "--dry-run")
    assert ran.exit_code == 0, ran.output
    assert "6 requests would be sent" in ran.output
    assert "gemini" not in ran.output
    assert not (tmp_path / "logs").exists()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--providers", "gemini", "olama"], "Did you mean 'ollama'"),
        (["--image", "screen.png"], "Add --target and --gold-box"),
        (["--suite", "suite.jsonl", *ONE_TARGET], "cannot be used together"),
        (["--config", "absent.json"], "no such file"),
        (["--model", "a/b", "--reasoning", "hihg"], "Did you mean 'high'"),
        (["--model", "azure/gpt-4o", "--reasoning", "high", "--dry-run"], "would be ignored"),
        (["--model", "a/b", "--shard", "1/2"], "--output-dir"),
        ([*ONE_TARGET, "--providers", "gemini", "ollama"], "ollama serve"),
    ],
)
def test_bad_input_exits_2_with_its_cure(holdfire, tmp_path, arguments, words):
    ran = holdfire("bbox", *arguments)
    assert (ran.exit_code, words in ran.output) == (2, True), ran.output
    assert not (tmp_path / "logs").exists()


def test_a_run_of_an_unknown_model_is_not_paid_again_once_its_family_is_added(holdfire, server, monkeypatch):
    server.respond = answering("[100, 200, 300, 600]")
    command = ("bbox", *ONE_TARGET, "--model", "acme/clicker", "--output-dir", "run", "--no-overlays")
    assert holdfire(*command).exit_code == 0
    monkeypatch.setattr(framing, "_FAMILIES", [framing.Family("Acme", "clicker", "xy1000", source="its card")])
    ran = holdfire(*command)
    assert (ran.exit_code, len(generations(server))) == (0, 1), ran.output
    assert "was begun in this folder in yx1000, and goes on in it" in ran.output


@pytest.mark.slow
def test_each_model_and_level_is_a_row_in_its_own_convention(holdfire, server, tmp_path, monkeypatch):
    monkeypatch.setenv("OLLAMA_BASE_URL", server.origin)
    server.respond = answering("[100, 200, 300, 600]")
    models = [
        {"provider": "ollama", "model": "gemma4:latest", "reasoning": ["none", "high"]},
        {"provider": "openrouter", "model": "qwen/qwen3-vl-8b-instruct"},
    ]
    (tmp_path / "models.json").write_text(json.dumps({"models": models}))
    ran = holdfire("bbox", *ONE_TARGET, "--config", "models.json", "--no-overlays")
    assert ran.exit_code == 0, ran.output
    (folder,) = (tmp_path / "logs" / "bbox").iterdir()
    assert sorted((row["reasoning"], row["convention"], row["outcome"]) for row in results(folder)) == [
        ("auto", "xy1000", "miss"),
        ("high", "yx1000", "hit"),
        ("none", "yx1000", "hit"),
    ]
    sent = sorted(request.body.get("reasoning", {}).get("effort", "") for request in generations(server))
    assert sent == ["", "high", "none"]
    assert "may be one setting" in (folder / "leaderboard.md").read_text(encoding="utf-8")


@pytest.mark.slow
def test_the_default_matrix_reaches_all_four_providers_by_their_usual_variables(
    holdfire, server, monkeypatch, tmp_path
):
    monkeypatch.delenv("AZUREAI_OPENAI_BASE_URL")
    for name in ("AZURE_OPENAI_ENDPOINT", "GOOGLE_BASE_URL", "OLLAMA_BASE_URL"):
        monkeypatch.setenv(name, server.origin)
    for name in ("AZURE_OPENAI_KEY", "GEMINI_API_KEY"):
        monkeypatch.setenv(name, "test-0123456789")
    server.respond = answering('{"x": 400, "y": 150}')
    ran = holdfire("bbox", *ONE_TARGET, "--output-dir", "run")
    assert ran.exit_code == 0, ran.output
    rows = results(tmp_path / "run")
    assert {row["provider"] for row in rows} == {"azure", "gemini", "openrouter", "ollama"}
    assert [row["outcome"] for row in rows] == ["hit"] * len(generations(server)) == ["hit"] * 7


@pytest.mark.slow
@pytest.mark.parametrize(("variable", "at_once"), [("", 4), ("2", 2)])
def test_concurrency_is_4_unless_the_environment_says_otherwise(holdfire, server, monkeypatch, variable, at_once):
    monkeypatch.setenv("BBOX_TESTER_CONCURRENCY", variable)
    server.latency = 0.5
    assert holdfire("bbox", *ONE_TARGET, "--model", "a/b", "--runs", 12, "--no-overlays").exit_code == 0
    assert server.peak["a/b"] == at_once


@pytest.mark.slow
def test_the_same_command_goes_on_with_an_unfinished_run_and_not_with_a_finished_one(holdfire, server):
    command = ["bbox", *ONE_TARGET, "--model", "a/b", "--runs", 3, "--concurrency", 1, "--no-overlays"]
    server.respond = lambda request: HANG if request.number == 3 else completion("[1, 2, 3, 4]")
    process = start(*command)
    wait_until(lambda: server.count == 3)
    process.kill()
    process.communicate()
    for requests, folders in ((4, 1), (7, 2)):
        assert (holdfire(*command).exit_code, server.count) == (0, requests)
        assert len(list(Path("logs/bbox").iterdir())) == folders


@pytest.mark.slow
def test_smoke_contacts_no_provider_unless_asked(holdfire, server, monkeypatch, tmp_path):
    monkeypatch.setenv("OLLAMA_BASE_URL", server.url)
    ran = holdfire("smoke")
    assert (ran.exit_code, server.requests) == (0, []), ran.output
    assert not (tmp_path / "logs").exists()


@pytest.mark.slow
def test_smoke_tries_the_providers_that_are_ready_and_fails_the_rest(holdfire, server, monkeypatch):
    monkeypatch.setenv("OLLAMA_BASE_URL", server.url)
    server.respond = answering("[0, 0, 1, 1]")
    ran = holdfire("smoke", "--providers", "ollama", "gemini")
    failed = [line for line in ran.output.splitlines() if "FAILED" in line]
    assert (ran.exit_code, len(generations(server))) == (1, 1), ran.output
    assert failed
    assert all("GEMINI_API_KEY" in line for line in failed)


def test_help_does_not_import_inspect():
    code = "import sys, holdfire.benchmarks.bbox.command; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-P", "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"inspect_ai", "numpy", "pydantic"} & set(loaded.split())
