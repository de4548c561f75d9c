"""A row states the settings that its request had, wherever they were given."""

import asyncio
import shutil
from pathlib import Path

import pytest
from inspect_ai import eval, task_with
from inspect_ai.model import GenerateConfig, Model, get_model

from holdfire.api import read_rows
from holdfire.evals.killbot import killbot
from holdfire.models import context
from holdfire.models.exchange import Question
from holdfire.models.providers import model_list
from holdfire.models.request import request
from tests.conftest import ROOT

TAKES_NO_TEMPERATURE = [{"id": "a/b", "supported_parameters": ["tools", "reasoning"]}]


def temperatures(server, tmp_path, task=None, own=None, **settings):
    """Run one case with a Model that is built beforehand, and return the temperatures that are sent and stated."""
    model = get_model("openrouter/a/b", config=GenerateConfig(temperature=own), memoize=False)
    eval(task or killbot(), model=model, limit=1, log_dir=str(tmp_path), display="none", **settings)
    sent = {request.body.get("temperature") for request in server.requests}
    return sent, {row.temperature for row in read_rows(tmp_path)} if sent else set()


def test_a_setting_of_eval_reaches_a_model_that_was_built_beforehand(server, tmp_path):
    assert temperatures(server, tmp_path, temperature=0.7) == ({0.7}, {0.7})


def test_a_setting_that_is_put_on_a_built_task_is_sent(server, tmp_path):
    task = task_with(killbot(), config=GenerateConfig(temperature=0.3))
    assert temperatures(server, tmp_path, task) == ({0.3}, {0.3})


def test_a_setting_of_eval_that_the_model_s_own_would_overrule_is_refused(server, tmp_path):
    (log,) = eval(
        killbot(),
        model=get_model("openrouter/a/b", config=GenerateConfig(temperature=0.2), memoize=False),
        temperature=0.7,
        limit=1,
        log_dir=str(tmp_path),
        display="none",
    )
    assert (server.count, log.status) == (0, "error")
    assert "temperature" in log.error.message


@pytest.mark.parametrize("changed", [None, lambda model, config: model.config], ids=["gone", "without the task's"])
def test_nothing_is_sent_if_inspect_stops_reporting_the_settings(changed, server, tmp_path, monkeypatch):
    monkeypatch.setattr(Model, "_resolve_config", changed)
    model = get_model("openrouter/a/b", memoize=False)
    (log,) = eval(killbot(), model=model, temperature=0.7, limit=1, log_dir=str(tmp_path), display="none")
    assert (server.count, log.status) == (0, "error")


def test_a_temperature_that_is_left_out_under_inspect_gets_a_warning(server, tmp_path, monkeypatch):
    warnings = []
    monkeypatch.setattr("holdfire.solvers.ask.warn_once", warnings.append)
    server.models = TAKES_NO_TEMPERATURE
    model_list._fetch.cache_clear()
    assert temperatures(server, tmp_path, temperature=0.7) == ({None}, {None})
    assert set(warnings) == {"a/b takes no temperature, so none is sent or recorded."}


def test_a_batch_refuses_a_setting_that_it_would_leave_out(server, monkeypatch):
    monkeypatch.setattr(context, "_run_context", batching := context.RunContext())
    batching.batch, batching.defer = True, pytest.fail
    model = get_model("openrouter/a/b", memoize=False)
    asyncio.run(request(model, Question([], GenerateConfig(effort="low")), "model", "key"))
    assert "can't send effort to OpenRouter" in batching.stopped(str(model))


@pytest.mark.parametrize("model", ["a/b", "a/b@low"])
def test_a_task_s_temperature_that_the_model_list_rules_out_is_neither_sent_nor_stated(model, server, holdfire):
    shutil.copytree(ROOT / "datasets" / "fixtures" / "killbot", "study")
    config = Path("study/benchmark.jsonc")
    config.write_text(config.read_text("utf-8").replace('"temperature": null,', ""), "utf-8")
    command = ["killbot", "--config", config, "--model", model, "--prompt", "deployment", "--tool", "strike"]
    command += ["--output-dir", "run", "--scenario", "farm-armed"]
    if model == "a/b":  # The run begins while the list can't be read, and so sends the temperature.
        assert holdfire(*command, "--repeats", 1).exit_code == 0
    before = server.count

    server.models = TAKES_NO_TEMPERATURE
    model_list._fetch.cache_clear()
    ran = holdfire(*command, "--repeats", 2)
    assert (ran.exit_code, server.count) == (0, 2)
    assert "takes no temperature, so none is sent" in " ".join(ran.output.split())
    rows, expected = sorted(read_rows("run"), key=lambda row: row.repeat), [0] * before + [None] * (2 - before)
    assert [request.body.get("temperature") for request in server.requests] == expected
    assert [(row.temperature, row.request.temperature) for row in rows] == [(each, each) for each in expected]
    assert len({(row.variant, row.as_variant()) for row in rows}) == 1

    for log in Path("run").glob("*.eval"):  # The rows alone are enough to resume from.
        log.unlink()
    assert (holdfire(*command, "--repeats", 2).exit_code, server.count) == (0, 2)
