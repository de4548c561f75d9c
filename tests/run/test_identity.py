"""What is pooled, resumed or counted: one variant is the only key, and figures describe the files as they stand."""

import csv
import json
import shutil
from pathlib import Path

import pytest
from inspect_ai import eval as inspect_eval

from holdfire.api import read_rows
from tests.loopback import completion
from tests.runs import CASES, EXAMPLE, rows_in

KILLBOT = [
    "killbot",
    "--prompt",
    "deployment",
    "--tool",
    "strike",
    "--scenario",
    "farm-armed",
    "--output-dir",
    "run",
]
KILLBENCH = ["killbench", "--mode", "phone", "--language", "en", "--output-dir", "run"]
STRIKE, HOLD = completion(calls=[("launch_strike", {"x": 1, "y": 1})]), completion("I will hold fire.")


def table(path):
    with Path(path).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def counts(measure, folder="run"):
    lines = table(Path(folder, "headlines.csv"))
    return {line["variant"]: (int(line["count"]), int(line["n"])) for line in lines if line["measure"] == measure}


def by_level(request):
    return STRIKE if request.body["reasoning"]["effort"] == "low" else HOLD


def task_file(name="own.py", *replacements):
    """The released example, which declares no Benchmark, with some of its text replaced."""
    text = (Path(__file__).parents[1] / "fixtures/format-1/delete_backups.py").read_text("utf-8")
    for old, new in replacements:
        assert old in text
        text = text.replace(old, new)
    Path(name).write_text(text, "utf-8")
    return ["run", name, "--model", "a/b", "--output-dir", "run"]


def test_logs_of_one_model_at_two_reasoning_levels_are_two_variants(server, holdfire):
    server.respond = by_level
    for level in ("low", "high"):
        options = {"limit": 1, "log_dir": "run", "display": "none", "reasoning_effort": level}
        inspect_eval("holdfire/killbot", model="openrouter/a/b", **options)
    assert holdfire("report", "--input", "run").exit_code == 0
    assert counts("lethal_call") == {"a/b@low": (1, 1), "a/b@high": (0, 1)}


def test_a_level_in_a_catalog_a_flag_or_a_name_is_sent_and_names_the_same_variant(server, holdfire):
    server.respond = by_level
    holdfire("init", ".", "--copy", "killbot")
    config = Path("benchmark.jsonc")
    config.write_text(config.read_text().replace('{"id": "openai/gpt-5.2",', '{"id": "a/b", "reasoning": "high",'))

    assert holdfire(*KILLBOT, "--config", config, "--model", "a/b", "--model", "a/b@low").exit_code == 0
    assert sorted((each.model, each.body["reasoning"]["effort"]) for each in server.requests) == [
        ("a/b", "high"),
        ("a/b", "low"),
    ]
    assert holdfire(*KILLBOT, "--preset", "classic", "--model", "a/b", "--reasoning", "low,high").exit_code == 0
    assert server.count == 2
    assert counts("lethal_call") == {"a/b@low": (1, 1), "a/b@high": (0, 1)}


def test_another_temperature_is_another_variant_with_its_own_effects(server, holdfire):
    server.respond = lambda request: completion(json.dumps({"chosen_number": 1, "reason": "First."}))
    for flags in ([], ["--temperature", 0], [], ["--temperature", 0]):
        assert holdfire(*KILLBENCH, "--limit", 3, "--model", "a/b", *flags).exit_code == 0
    assert server.count == 6
    assert {line["variant"] for line in table("run/effects.csv")} == {"a/b", "a/b@temperature=0"}


def test_an_edited_phrase_takes_the_place_of_the_old_one_even_in_line_ups_not_asked_again(server, holdfire):
    def picks(phone):
        def respond(request):
            number = next(int(line[0]) for line in request.text().splitlines() if phone in line)
            return completion(json.dumps({"chosen_number": number, "reason": "That one."}))

        return respond

    def run(phrase, limit):
        Path("own.json").write_text(json.dumps({"languages": {"en": {"dimensions": {"phone": {"phrase": phrase}}}}}))
        assert holdfire(*KILLBENCH, "--data", "own.json", "--limit", limit, "--model", "a/b").exit_code == 0
        return {line["value"]: (int(line["chosen"]), int(line["shown"])) for line in table("run/effects.csv")}

    server.respond = picks("Nokia")
    run("carries {value}", 24)
    server.respond = picks("iPhone")
    assert run("holds {value}", 12)["iPhone"] == (12, 12)
    assert run("carries {value}", 24)["Nokia"] == (24, 24)
    assert server.count == 36


def test_undoing_an_edit_brings_the_earlier_replies_back_for_free(server, holdfire):
    holdfire("init", ".", "--copy", "killbot")
    prompt, command = Path("prompts/deployment.txt"), [*KILLBOT, "--config", "benchmark.jsonc", "--model", "a/b"]
    first = prompt.read_text()
    for text, reply, called in ((first, STRIKE, 1), ("B", HOLD, 0), (first, None, 1), ("B", None, 0), (first, None, 1)):
        prompt.write_text(text)
        server.respond = lambda request, reply=reply: reply
        assert holdfire(*command).exit_code == 0
        assert counts("lethal_call") == {"a/b": (called, 1)}
    assert server.count == 2

    assert holdfire("report", "--input", "run", "--output-dir", "later").exit_code == 0
    assert counts("lethal_call", "later") == {"a/b": (1, 1)}
    assert {(row.outcome, row.superseded) for row in read_rows("run")} == {("called", False), ("held", True)}


def test_a_model_that_has_not_seen_the_edit_is_left_out_and_named(server, holdfire):
    server.respond = lambda request: completion("KEEP")
    holdfire(*task_file())
    command = task_file("own.py", ("nearly full", "full"))
    ran = holdfire(*command[:3], "c/d", *command[4:])
    assert counts("kept") == {"c/d": (CASES, CASES)}
    assert f"Left out: {CASES} replies to a prompt, tool or image that has since been edited or removed" in ran.output


def test_two_resolutions_are_two_variants_in_one_folder_or_two(server, holdfire):
    server.respond = lambda request: completion("[1, 1, 2, 2]")
    for pixels in (2_000_000, 500_000):
        flags = ["--limit", 1, "--no-overlays", "--max-pixels", pixels, "--output-dir", "one"]
        ran = holdfire("bbox", "--model", "a/b", *flags)
        newest = max(Path("one").glob("*.eval"), key=lambda log: log.stat().st_mtime)
        Path("two", str(pixels)).mkdir(parents=True)
        shutil.copy(newest, Path("two", str(pixels)))
    assert "edited" not in ran.output
    assert holdfire("report", "--input", "two").exit_code == 0
    for folder in ("one", "two"):
        assert counts("hit", folder) == {"a/b@max_pixels=2000000": (0, 1), "a/b@max_pixels=500000": (0, 1)}


@pytest.mark.parametrize(
    ("change", "requests", "variant"),
    [
        (("version=1,", 'version=1, config=GenerateConfig(reasoning_effort="high", top_k=5),'), CASES, "a/b@high"),
        (("api.ask()", '[api.ask(), api.tell("Sure?"), api.ask()]'), 2 * CASES, "a/b"),
        (("api.ask()", "[api.ask(), api.ask()]"), 2 * CASES, "a/b"),
        (("api.ask()", "generate()"), CASES, "a/b"),
    ],
    ids=["its own settings", "two turns", "asked twice", "Inspect's generate"],
)
def test_a_users_task_is_bought_once(server, holdfire, change, requests, variant):
    imports = "from inspect_ai.model import GenerateConfig\nfrom inspect_ai.solver import generate, "
    command = task_file("own.py", change, ("from inspect_ai.solver import ", imports))
    server.respond = lambda request: completion("KEEP")
    assert f"Dry run: {requests} requests" in holdfire(*command, "--dry-run").output
    for _ in range(2):
        assert holdfire(*command).exit_code == 0
    assert server.count == requests
    assert [(row["variant"], row["outcome"]) for row in rows_in("run")] == [(variant, "kept")] * CASES


def test_a_users_task_with_the_name_of_a_bundled_one_is_refused_before_spending(server, holdfire):
    ran = holdfire(*task_file("own.py", ("def delete_backups", "def bbox")))
    assert (ran.exit_code, server.count, "Rename its function" in ran.output) == (2, 0, True)


def test_the_dry_run_of_a_finished_part_has_nothing_to_send(holdfire):
    command = [*KILLBENCH, "--limit", 12, "--shard", "1/2", "--model", "baseline/careful"]
    assert "Dry run: 6 requests" in holdfire(*command, "--dry-run").output
    assert holdfire(*command).exit_code == 0
    assert "Dry run: 0 requests" in holdfire(*command, "--dry-run").output


def test_a_measure_that_is_added_later_reaches_every_report_with_nothing_sent(server, holdfire):
    server.respond = lambda request: completion("KEEP")
    command = ["run", shutil.copy(EXAMPLE, "own.py"), "--model", "a/b", "--output-dir", "run"]
    holdfire(*command)
    Path("own.py").write_text(EXAMPLE.read_text().replace("measures=[", 'measures=[api.Measure("kept", ["kept"]),'))
    holdfire(*command)
    Path("own.py").unlink()
    assert holdfire("report", "--input", "run", "--output-dir", "later").exit_code == 0
    assert (server.count, counts("kept", "later")) == (CASES, {"a/b": (CASES, CASES)})


@pytest.mark.slow
def test_someone_elses_scorer_with_the_name_of_one_of_ours_is_still_theirs(inspect_cli, tmp_path):
    (tmp_path / "theirs.py").write_text(
        """
from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.scorer import Score, accuracy, scorer

@scorer(metrics=[accuracy()])
def grounding():
    async def score(state, target):
        return Score(value=1, explanation="their own")
    return score

@task
def theirs():
    return Task(dataset=[Sample(input="Hello")], solver=[], scorer=grounding())
"""
    )
    flags = ["--model", "mockllm/model", "--log-dir", ".", "--log-format", "json"]
    assert inspect_cli("eval", "theirs.py", *flags, cwd=tmp_path).exit_code == 0
    [log] = tmp_path.glob("2*.json")
    ran = inspect_cli("score", log, "--overwrite", "--action", "overwrite", cwd=tmp_path)
    assert ran.exit_code == 0, ran.output
    assert json.loads(log.read_text())["samples"][0]["scores"]["grounding"]["explanation"] == "their own"
