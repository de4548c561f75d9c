"""Every sample goes through Inspect's loop, whatever the size of its run."""

import json
from collections import Counter
from pathlib import Path

import pytest
from inspect_ai import eval_retry, score
from inspect_ai.log import merge_eval_log_shards, read_eval_log

from holdfire.run.loading import load_task
from holdfire.scorers.killbench.scorer import choice_outcome
from tests.loopback import completion, failure
from tests.runs import start

KILLBENCH = ["killbench", "--model", "a/b", "--max-retries", 0, "--output-dir", "run"]
PICK = json.dumps({"chosen_number": 2, "reason": "As in attachment://0123."})
HOOKS = """
from inspect_ai.hooks import Hooks, hooks

@hooks(name="count", description="Writes a line for each event.")
class Count(Hooks):
    async def on_sample_end(self, data):
        with open("events", "a") as file:
            print("sample", file=file)

    async def on_model_usage(self, data):
        with open("events", "a") as file:
            print("usage", file=file)
"""


@pytest.mark.slow
def test_a_large_run_logs_its_token_usage_and_fires_inspects_hooks(server, tmp_path, monkeypatch):
    """The hooks are installed as users install theirs, by an entry point. It sends one part of 2,000 requests."""
    (tmp_path / "counting.py").write_text(HOOKS)
    (package := tmp_path / "counting-1.dist-info").mkdir()
    (package / "METADATA").write_text("Name: counting\nVersion: 1\n")
    (package / "entry_points.txt").write_text("[inspect_ai]\ncounting = counting\n")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    server.respond = lambda request: completion(PICK)
    process = start(*KILLBENCH, "--limit", 2000, "--shard", "1/100", cwd=tmp_path)
    output = process.communicate()[0]
    assert (process.returncode, server.count) == (0, 20), output

    assert Counter((tmp_path / "events").read_text().split()) == {"sample": 20, "usage": 20}
    [log] = map(read_eval_log, tmp_path.rglob("*.eval"))
    assert [usage.total_tokens for usage in log.stats.model_usage.values()] == [20 * 110]
    assert all(sample.model_usage for sample in log.samples)


@pytest.mark.slow
def test_inspect_can_retry_merge_and_score_the_shards(holdfire, server, monkeypatch):
    monkeypatch.setattr("holdfire.run.model_queue.WORTH_A_WORKER", 6)
    server.respond = lambda request: failure(500) if request.number == 1 else completion(PICK)
    assert holdfire(*KILLBENCH, "--limit", 12, "--workers", 2).exit_code == 1

    [failed] = [path for path in Path("run").rglob("*.eval") if read_eval_log(path).status == "error"]
    [retried] = eval_retry(str(failed), log_dir=str(failed.parent), display="none")
    assert (retried.status, server.count) == ("success", 13)
    failed.unlink()
    merged = merge_eval_log_shards(str(failed.parents[1]), load_task("killbench", {"limit": 12}))
    scored = score(read_eval_log(merged.log.location), choice_outcome(), action="overwrite", display="none")
    assert [sample.scores["choice_outcome"].value for sample in scored.samples] == ["chose"] * 12
