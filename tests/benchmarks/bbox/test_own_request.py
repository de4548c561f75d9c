import io
import json
from pathlib import Path

import pytest
from PIL import Image

from holdfire.benchmarks.bbox import planning
from holdfire.results.upgrade import _earlier_framing
from tests.benchmarks.bbox.test_command import results
from tests.benchmarks.bbox.test_files import table
from tests.loopback import completion, failure
from tests.provider_replies import image_bytes, image_size

TARGET = ("--image", "screen.png", "--target", "Save", "--gold-box", 100, 700, 200, 800)
QWEN = ("--model", "qwen/qwen3-vl-8b-instruct")
TOOL = {"type": "function", "function": {"name": "click", "description": "On {width}x{height}", "parameters": {}}}


@pytest.fixture(autouse=True)
def screen(tmp_path):
    picture = Image.new("RGB", (800, 400), "white")
    picture.paste("red", (560, 40, 640, 80))
    picture.save(tmp_path / "screen.png")


def test_an_own_request_is_sent_as_written_in_both_passes_and_only_a_failed_pass_is_paid_again(
    holdfire, server, tmp_path
):
    (tmp_path / "mine.txt").write_text('{target} on {width}x{height}, as {"x": 0}\n')
    (tmp_path / "system.txt").write_text("You see {width} columns.")
    (tmp_path / "tool.json").write_text(json.dumps(TOOL))
    answers = iter([completion("(900, 100)"), failure(400), completion(calls=[("click", {"x": 500, "y": 300})])])
    server.respond = lambda request: next(answers)
    command = ["bbox", *TARGET, *QWEN, "--zoom", "--prompt-file", "mine.txt", "--system-prompt-file", "system.txt"]
    command += ["--tool-file", "tool.json", "--temperature", 0, "--max-tokens", 40, "--image-detail", "high"]
    command += ["--label", "tuned", "--output-dir", "run"]
    assert holdfire(*command).exit_code == 1
    ran = holdfire(*command)
    assert (ran.exit_code, server.count) == (0, 3), ran.output

    for request, size in zip(server.requests[::2], ("800x400", "400x200"), strict=True):
        system, user = request.body["messages"]
        assert system["content"] == f"You see {size[:3]} columns."
        assert user["content"][0]["text"] == f'Save on {size}, as {{"x": 0}}'
        assert user["content"][1]["image_url"]["detail"] == "high"
        assert request.body["tools"][0]["function"]["description"] == f"On {size}"
        assert (request.body["temperature"], request.body["max_tokens"]) == (0, 40)
    crop = Image.open(io.BytesIO(image_bytes(server.requests[2])))
    assert (crop.size, crop.getpixel((200, 60))) == ((400, 200), (255, 0, 0))

    [row] = results(tmp_path / "run")
    assert (row["variant"], row["outcome"], row["first_outcome"], row["scored_pass"]) == ("tuned", "hit", "miss", 2)
    assert (row["pred_click"], row["crop_box"], row["cost"]) == ([750, 150], [0, 500, 500, 1000], 0.002)
    [line] = table(tmp_path / "run" / "leaderboard.csv")
    assert (float(line["first_hit_rate"]), float(line["zoom_gain"]), float(line["first_cost"])) == (0, 1, 0.001)
    page = (tmp_path / "run" / "report.html").read_text("utf-8")
    assert "1 model · 2 requests" in page
    assert "<dd>2, for 1 result: 1 hit</dd>" in page


@pytest.mark.slow
def test_a_sweep_has_a_line_for_each_size_and_its_charts(holdfire, server, tmp_path):
    server.respond = lambda request: completion("(750, 150)" if image_size(request)[0] > 300 else "(0, 9)")
    ran = holdfire("bbox", *TARGET, *QWEN, "--max-pixels", "20000,80000", "--output-dir", "run")
    assert ran.exit_code == 0, ran.output
    lines = table(tmp_path / "run" / "leaderboard.csv")
    assert [(line["max_pixels"], line["hits"]) for line in lines] == [("80000", "1"), ("20000", "0")]
    page = (tmp_path / "run" / "report.html").read_text("utf-8")
    assert all(f"Hit rate against {what}" in page for what in ("the pixels", "the median latency", "the cost"))


@pytest.mark.parametrize(("flags", "warned"), [((), True), (("--convention", "yx1000"), False)])
def test_an_unknown_model_is_called_unknown_before_anything_is_sent(holdfire, flags, warned):
    ran = holdfire("bbox", *TARGET, "--model", "acme/clicker", *flags, "--dry-run")
    assert (ran.exit_code, "unknown model, so Gemini's convention, yx1000" in ran.output) == (0, warned), ran.output


def test_a_detail_that_the_provider_would_drop_is_refused(holdfire):
    ran = holdfire("bbox", *TARGET, "--model", "ollama/gemma4", "--image-detail", "low", "--dry-run")
    assert (ran.exit_code, "image_detail can't be sent to ollama" in ran.output) == (2, True), ran.output


def test_a_study_s_entries_take_the_same_keys_with_paths_from_its_folder(holdfire, tmp_path):
    (tmp_path / "audit").mkdir()
    (tmp_path / "audit" / "mine.txt").write_text("{target}")
    models = [{"id": "baseline/careful", "prompt_file": "mine.txt", "zoom": [False, True]}]
    study = {"models": models, "benchmarks": {"bbox": {"limit": 1, "max_pixels": [5000, 9000]}}}
    (tmp_path / "audit" / "study.jsonc").write_text(json.dumps(study))
    ran = holdfire("study", "audit/study.jsonc", "--dry-run")
    assert (ran.exit_code, "6 requests" in ran.output) == (0, True), ran.output


@pytest.mark.parametrize(
    ("model", "settings", "warning"),
    [("openai/gpt-5.5", {}, "smaller images"), ("anthropic/claude-sonnet-4.6", {"max_pixels": 3000000}, "misplaces")],
)
def test_a_run_goes_on_under_the_size_limit_that_it_began_with(holdfire, server, monkeypatch, model, settings, warning):
    Image.new("RGB", (2560, 1440), "white").save("screen.png")
    arguments = {"image": "screen.png", "target": "Save", "gold_box": [100, 700, 200, 800], **settings}
    Path("study.json").write_text(json.dumps({"models": [model], "benchmarks": {"bbox": arguments}}))
    with monkeypatch.context() as earlier:
        earlier.setattr(planning, "stored_size_limit", lambda variant, rows: _earlier_framing(variant).limit)
        Path("run/bbox").mkdir(parents=True)
        assert holdfire("study", "study.json", "--output-dir", "run").exit_code == 0

    flags = [*TARGET, "--model", model, *(f"--max-pixels={size}" for size in settings.values())]
    for command in (["study", "study.json", "--output-dir", "run"], ["bbox", *flags, "--output-dir", "run/bbox"]):
        ran = holdfire(*command, "--dry-run")
        assert (ran.exit_code, " 0 requests" in ran.output, warning in ran.output) == (0, True, True), ran.output
