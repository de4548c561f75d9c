"""Inspect's own commands, on every task."""

import pytest

from holdfire.api import read_rows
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


def test_bad_input_under_inspect_eval_has_no_traceback(inspect_cli):
    ran = inspect_cli("eval", "evals/killbot.py", "--model", "baseline/eager", "-T", "config=missing.jsonc")
    assert (ran.exit_code, "missing.jsonc: no such file" in ran.output, "Traceback" in ran.output) == (2, True, False)
