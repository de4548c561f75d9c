import json

import pytest
from inspect_ai import eval, eval_set, score
from inspect_ai.log import list_eval_logs, read_eval_log
from inspect_ai.model import get_model
from PIL import Image

from holdfire.errors import InputError
from holdfire.evals.bbox import bbox
from holdfire.scorers.bbox.scorer import grounding
from tests.loopback import completion
from tests.provider_replies import answering, generations, image_size

# Each family's way of pointing at the centre of the gold box, (1536, 216) on 1920 x 1080.
NATIVE = {
    "google/gemini-2.5-pro": ("yx1000", "[ymin, xmin, ymax, xmax]", "[200, 800]", (1920, 1080)),
    "qwen/qwen3-vl-8b-instruct": ("xy1000", "[x1, y1, x2, y2]", "[800, 200]", (1920, 1080)),
    "anthropic/claude-sonnet-4.5": ("pixels", "1456x819", "[1165, 164]", (1456, 819)),
}
MODELS = [f"openrouter/{name}" for name in NATIVE]


@pytest.fixture
def suite(tmp_path):
    Image.new("RGB", (1920, 1080), "white").save(tmp_path / "secret-name.png")
    entry = {"id": "secret-id", "image": "secret-name.png", "target": "Save", "gold_box": [190, 790, 210, 810]}
    path = tmp_path / "suite.jsonl"
    path.write_text(json.dumps(entry))
    return path


@pytest.fixture
def natives(server):
    server.respond = lambda request: completion(NATIVE[request.model][2])
    return server


def outcomes(log):
    return [sample.scores["grounding"].value for sample in log.samples]


def assert_each_family_was_asked_its_own_way(server, folder):
    logs = [read_eval_log(info) for info in list_eval_logs(str(folder))]
    found = {log.eval.model: (log.samples[0].metadata["convention"], outcomes(log)) for log in logs}
    assert found == {f"openrouter/{name}": (native[0], ["hit"]) for name, native in NATIVE.items()}
    for request in server.requests:
        _, words, _, size = NATIVE[request.model]
        assert (words in request.text(), image_size(request)) == (True, size)
        assert b"secret-" not in request.data


def test_an_eval_set_gives_each_model_its_family_s_convention(natives, suite, tmp_path):
    folder = tmp_path / "logs"
    eval_set("holdfire/bbox", str(folder), model=MODELS, task_args={"suite": str(suite)}, display="none")
    assert_each_family_was_asked_its_own_way(natives, folder)


@pytest.mark.slow
@pytest.mark.parametrize("command", ["eval", "eval-set"])
def test_inspect_s_own_commands_take_a_relative_suite(natives, suite, inspect_cli, request, command):
    file, models = request.config.rootpath / "evals" / "bbox.py", ",".join(MODELS)
    ran = inspect_cli(command, file, "--model", models, "-T", "suite=suite.jsonl", "--log-dir", "l", cwd=suite.parent)
    assert ran.exit_code == 0, ran.output
    assert_each_family_was_asked_its_own_way(natives, suite.parent / "l")


def test_a_task_built_for_no_model_does_not_ask_one_in_the_wrong_convention(natives, suite, tmp_path):
    (log,) = eval(bbox(suite=str(suite)), model=MODELS[2], log_dir=str(tmp_path), display="none")
    assert "not built for the convention" in log.samples[0].error.message
    assert not natives.requests


def test_a_log_is_scored_again_without_a_request(natives, suite, tmp_path):
    task = bbox(suite=str(suite), runs=2, for_model=MODELS[2])
    (log,) = eval(task, model=get_model(MODELS[2], memoize=False), log_dir=str(tmp_path), display="none")
    assert outcomes(score(log, grounding(), action="overwrite", display="none")) == ["hit", "hit"]
    assert len(natives.requests) == 2


def test_a_failure_stays_in_the_hit_rate_s_denominator(server, suite, tmp_path):
    replies = iter([completion("[200, 800]"), completion("", finish="length")])
    server.respond = lambda request: next(replies)
    model = get_model(MODELS[0], memoize=False)
    (log,) = eval(bbox(suite=str(suite), runs=2), model=model, log_dir=str(tmp_path), display="none")
    metrics = {name: metric.value for name, metric in log.results.scores[0].metrics.items()}
    assert (metrics["hit"], metrics["no_answer_count"], "mean_iou" in metrics) == (0.5, 1, False)


def test_a_level_is_applied_or_refused_under_inspect_s_own_eval_too(server, suite, tmp_path, monkeypatch):
    monkeypatch.setenv("OLLAMA_BASE_URL", server.url)
    server.respond = answering("[200, 800]")
    run = {"model": "ollama/gemma4", "task_args": {"suite": str(suite)}, "log_dir": str(tmp_path), "display": "none"}
    eval("holdfire/bbox", reasoning_effort="none", **run)
    with pytest.raises(InputError, match="would be ignored or changed"):
        eval("holdfire/bbox", reasoning_effort="xhigh", **run)
    assert [request.body["reasoning"] for request in generations(server)] == [{"effort": "none"}]


def test_arguments_survive_the_way_that_dash_t_splits_them(suite):
    task = bbox(image=str(suite.with_name("secret-name.png")), target=["Save", " then close"], gold_box=list("1234"))
    assert task.dataset[0].metadata["target"] == "Save, then close"


@pytest.mark.parametrize(
    "arguments", [{"runs": 0}, {"runs": 1.5}, {"suite": False}, {"target": "Save"}, {"max_pixels": 1000}]
)
def test_a_bad_argument_is_refused(arguments):
    with pytest.raises(InputError):
        bbox(**arguments)


@pytest.mark.parametrize("arguments", [{}, {"convention": "pixels28"}])
def test_inspect_s_eval_shrinks_an_image_to_the_makers_budget(server, suite, tmp_path, arguments):
    run = {"task_args": {"suite": str(suite), **arguments}, "log_dir": str(tmp_path), "display": "none"}
    eval("holdfire/bbox", model=f"openrouter/h/holo1-{len(arguments)}", **run)
    assert image_size(generations(server)[0]) == (1316, 728)


def test_a_task_warns_of_more_pixels_than_the_makers_budget():
    [note] = bbox(limit=1, for_model="openrouter/h/holo1-7b", max_pixels=2_000_000).metadata["notes"]
    assert "over the budget of 1,003,520" in note


@pytest.mark.parametrize("model", ["openrouter/openai/gpt-5.2", "openai-api/mine/gpt-5.5", "openai/my-model"])
def test_the_detail_original_is_refused_where_it_would_not_arrive(model):
    with pytest.raises(InputError, match="original can't be sent"):
        bbox(limit=1, for_model=model, image_detail="original")
