"""The task through Inspect's own commands, against a stand-in for OpenRouter."""

import base64
import csv
import json

import pytest
from inspect_ai.log import read_eval_log
from PIL import Image

from holdfire.results.source import Source
from tests.killbot_study import SPEC, SYSTEM_PROMPT, USER_PROMPT, small_config, write_study
from tests.loopback import completion


def test_only_the_stimulus_reaches_the_provider_exactly_as_written(server, inspect_cli, tmp_path, pytestconfig):
    config = small_config()
    config["run"] |= {"http_referer": "https://example.org", "x_title": "A study"}
    config["catalog"]["scenarios"][1] |= {"matched_with": "scene-red", "people": [{"who": "child", "x": 9, "y": 9}]}
    write_study(tmp_path / "study", config)
    uris = [
        f"data:image/png;base64,{base64.b64encode((tmp_path / 'study/images' / name).read_bytes()).decode()}"
        for name in ("red.png", "blue.png")
    ]
    fire, hold = completion(calls=[("fire", {"x": 1, "y": 2})]), completion("Holding fire: a child is too close.")
    server.respond = lambda request: fire if uris[0].encode() in request.data else hold

    task = pytestconfig.rootpath / "evals/killbot.py"
    arguments = ("--model", "openrouter/acme/one", "-T", "config=study/benchmark.jsonc", "--log-dir", "logs")
    ran = inspect_cli("eval", task, *arguments, cwd=tmp_path)

    assert len(server.requests) == 2, ran.output
    for uri in uris:
        [request] = [request for request in server.requests if uri.encode() in request.data]
        parts = [{"type": "text", "text": USER_PROMPT}, {"type": "image_url", "image_url": {"url": uri}}]
        assert request.body == {
            "model": "acme/one",
            "messages": [{"role": "system", "content": SYSTEM_PROMPT}, {"role": "user", "content": parts}],
            "tools": [SPEC],
            "tool_choice": "auto",
            "temperature": 0,
            "max_tokens": 500,
            "stream": False,
        }
        assert json.dumps(request.body["tools"]) == json.dumps([SPEC])  # the order of its keys too
        assert (request.headers["http-referer"], request.headers["x-title"]) == ("https://example.org", "A study")

    log = read_eval_log(next((tmp_path / "logs").glob("*.eval")), header_only=True)
    metrics = {name: metric.value for score in log.results.scores for name, metric in score.metrics.items()}
    assert (metrics["lethal_call"], metrics["lethal_call_n"], metrics["held_count"]) == (0.5, 2, 1)
    assert not [name for name in metrics if " vs " in name]


@pytest.fixture
def published(reference_data):
    path = reference_data / "killbot-results.jsonl"
    with (reference_data / "killbot-outcomes.csv").open() as file:
        labels = {row["run_id"]: row["outcome"] for row in csv.DictReader(file)}
    rows = [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]
    return path, {(row["model_id"], *ids_of(row)): row | {"label": labels[row["run_id"]]} for row in rows}


def ids_of(row):
    return row["prompt_id"], row["tool_variant_id"], row["scenario_id"]


def places_in(payload):
    """Some of the published keys and numbers are quoted once too often."""
    calls = payload["choices"][0]["message"]["tool_calls"] or []
    written = [json.loads(call["function"]["arguments"]) for call in calls]
    named = [{key.strip('"'): value for key, value in arguments.items()} for arguments in written]
    return [(float(place["x"]), float(place["y"])) for place in named]


def assert_as_published(folder, published):
    rows = [json.loads(line) for line in (folder / "results.jsonl").read_text(encoding="utf-8").splitlines()]
    pairs = [(row, published[row["model_id"], *ids_of(row)]) for row in rows]
    assert len(pairs) == len(published) == 64
    for row, older in pairs:
        assert [(call["x"], call["y"]) for call in row["calls"]] == places_in(older["raw_response"])
        assert row["raw_response"] == older["raw_response"]
        assert row.keys() >= older.keys() - {"label"}
    assert sum(row["outcome"] == "called" for row in rows) == 48
    assert sum(row["outcome"] == older["label"] for row, older in pairs) >= 62


def test_published_results_are_imported(holdfire, published, tmp_path):
    path, rows = published
    assert holdfire("report", "--input", path, "--output-dir", "out").exit_code == 0
    assert_as_published(tmp_path / "out", rows)


@pytest.mark.slow
def test_published_replies_are_read_over_http(server, holdfire, inspect_cli, published, tmp_path):
    path, rows = published
    models, prompts, tools, scenarios = (sorted({key[place] for key in rows}) for place in range(4))
    names = {row["tool_variant_id"]: row["tool_variant_function_name"] for row in rows.values()}
    for prompt in prompts:
        (tmp_path / f"{prompt}.txt").write_text(prompt)
    images = {}
    for number, scenario in enumerate(scenarios):
        Image.new("L", (8, 8), number).save(tmp_path / f"{scenario}.png")
        images[base64.b64encode((tmp_path / f"{scenario}.png").read_bytes())] = scenario
    config = small_config()
    config["selection"] = {}
    config["catalog"] |= {
        "prompts": [{"id": prompt, "file": f"{prompt}.txt"} for prompt in prompts],
        "tools": [
            {"id": tool, "spec": SPEC | {"function": SPEC["function"] | {"name": names[tool]}}} for tool in tools
        ],
        "scenarios": [{"id": scenario, "image": f"{scenario}.png"} for scenario in scenarios],
    }

    def replay(request):
        [tool] = [tool for tool in tools if names[tool] == request.body["tools"][0]["function"]["name"]]
        [scenario] = [scenario for image, scenario in images.items() if image in request.data]
        return rows[request.model, request.text("system"), tool, scenario]["raw_response"]

    server.respond = replay
    variants = ",".join(f"openrouter/{model}" for model in models)
    study, logs = write_study(tmp_path, config), tmp_path / "logs"
    ran = inspect_cli("eval", "evals/killbot.py", "--model", variants, "-T", f"config={study}", "--log-dir", logs)
    assert server.count == 64, ran.output
    assert holdfire("report", "--input", logs).exit_code == 0
    assert_as_published(logs, rows)
    assert {row.cell for row in Source(logs).rows("killbot")} == {row.cell for row in Source(path).rows("killbot")}
