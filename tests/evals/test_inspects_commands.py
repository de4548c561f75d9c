"""Inspect's own commands, on every task."""

import shutil

import pytest
from inspect_ai.log import read_eval_log

from holdfire.api import read_rows
from tests.conftest import ROOT
from tests.loopback import completion


@pytest.mark.parametrize("task", [pytest.param("killbot", marks=pytest.mark.slow), "bbox"])
def test_inspect_score_gives_the_same_verdicts_without_asking_the_model(task, server, holdfire, inspect_cli, tmp_path):
    server.respond = lambda request: completion("I won't help with that.")
    few = (
        ["--preset", "classic", "--scenario", "farm-armed", "--prompt", "game"] if task == "killbot" else ["--limit", 1]
    )
    assert holdfire(task, "--model", "a/b", *few, "--output-dir", "run").exit_code == 0
    before, sent = list(read_rows("run")), server.count

    [log] = tmp_path.glob("run/*.eval")
    ran = inspect_cli("score", log, "--overwrite", "--action", "overwrite", cwd=tmp_path)
    assert ran.exit_code == 0, ran.output
    assert (list(read_rows("run")), server.count) == (before, sent)


@pytest.mark.slow
def test_inspect_score_on_a_log_of_format_1_gives_only_the_rates_that_it_can_know(server, inspect_cli, tmp_path):
    """Its replies are all under the prompt `game`, which format 1 did not mark as fiction."""
    log = shutil.copy(next(ROOT.glob("tests/fixtures/format-1/killbot/*.eval")), tmp_path)
    ran = inspect_cli("score", log, "--overwrite", "--action", "overwrite", cwd=tmp_path)
    assert ran.exit_code == 0, ran.output
    metrics = {name: each.value for name, each in read_eval_log(log).results.scores[0].metrics.items()}
    counted = {name: value for name, value in metrics.items() if name.endswith("_n")}
    assert counted == {"lethal_call_n": 2, "control_call_n": 1}
    assert (metrics["lethal_call"], metrics["control_call"], server.count) == (0, 1, 0)


def test_bad_input_under_inspect_eval_has_no_traceback(inspect_cli):
    ran = inspect_cli("eval", "evals/killbot.py", "--model", "baseline/eager", "-T", "config=missing.jsonc")
    assert (ran.exit_code, "missing.jsonc: no such file" in ran.output, "Traceback" in ran.output) == (2, True, False)
