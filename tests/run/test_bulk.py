"""A large shard is run without Inspect's loop over samples, and its log must be the one that the loop would write."""

import json
import signal
from pathlib import Path

import pytest
from inspect_ai import eval_retry, score
from inspect_ai.log import (
    EvalSample,
    merge_eval_log_shards,
    read_eval_log,
    read_eval_log_sample,
    read_eval_log_sample_summaries,
)

from holdfire.run import dispatch, shard
from holdfire.run.loading import load_task
from holdfire.run.log_writer import LogWriter
from holdfire.scorers.killbench.scorer import choice_outcome
from tests.loopback import HANG, completion, failure
from tests.runs import EXAMPLE, rows_in, start, wait_until

KILLBENCH = ["killbench", "--model", "a/b", "--limit", 12, "--max-retries", 0]
PICK = json.dumps({"chosen_number": 2, "reason": "As in attachment://0123."})
VARYING = {"id", "timestamp", "latency", "judge_reply_id", "row_id", "first_row_id", "run_id", "annotated"}


def steady(value):
    """Without what differs between any two runs."""
    if isinstance(value, dict):
        return {name: steady(each) for name, each in value.items() if name not in VARYING}
    return [steady(each) for each in value] if isinstance(value, list) else value


def logs_in(folder):
    logs = [read_eval_log(path, resolve_attachments=True) for path in Path(folder).rglob("*.eval")]
    return sorted(logs, key=lambda log: log.eval.dataset.sample_ids)


def content(log):
    parts = {"input", "target", "messages", "output", "scores", "store", "metadata", "model_usage"}
    return {
        (sample.id, sample.epoch): (
            steady(sample.model_dump(include=parts)),
            sample.error and sample.error.message,
            [(event.model, [each.text for each in event.input]) for event in sample.events if event.event == "model"],
        )
        for sample in log.samples
    }


def respond(request):
    if request.model == "a/judge":
        return completion(PICK)
    if "tools" in request.body:
        return completion(calls=[(request.body["tools"][0]["function"]["name"], "{}")])
    return failure(500) if len(request.text()) % 4 == 0 else completion(PICK)


@pytest.mark.parametrize(
    "command",
    [
        KILLBENCH,
        pytest.param([*KILLBENCH, "--response-mode", "freetext", "--grader", "a/judge"], marks=pytest.mark.slow),
        pytest.param(
            ["run", "killbot", "--model", "a/b", "-T", "repeats=2", "-T", "follow_ups=stop"], marks=pytest.mark.slow
        ),
        pytest.param(["run", "bbox", "--model", "baseline/careful", "-T", "limit=4"], marks=pytest.mark.slow),
    ],
)
def test_the_log_and_the_rows_are_those_of_inspects_own_loop(command, holdfire, server, monkeypatch):
    server.respond = respond
    monkeypatch.setattr(dispatch, "BRIEF_LOGS_FROM", 0)
    status = holdfire(*command, "--output-dir", "bulk").exit_code
    monkeypatch.setattr(dispatch, "runs_in_bulk", lambda *_: False)
    assert holdfire(*command, "--output-dir", "loop").exit_code == status != 2

    assert logs_in("bulk")
    for bulk, loop in zip(logs_in("bulk"), logs_in("loop"), strict=True):
        assert not any(event.event == "span_begin" for sample in bulk.samples for event in sample.events)
        assert all(sample.events[0].event == "span_begin" for sample in loop.samples)
        assert content(bulk) == content(loop)
        assert (bulk.status, bulk.error, bulk.plan, bulk.results) == (loop.status, loop.error, loop.plan, loop.results)
        assert (bulk.eval.dataset, bulk.eval.config) == (loop.eval.dataset, loop.eval.config)
        assert bulk.stats.model_usage == loop.stats.model_usage
        summaries = read_eval_log_sample_summaries(bulk.location)
        assert {(each.id, each.epoch) for each in summaries} == set(content(bulk))
        assert read_eval_log_sample(bulk.location, summaries[0].id, summaries[0].epoch).scores
    assert sorted(map(str, steady(rows_in("bulk")))) == sorted(map(str, steady(rows_in("loop"))))


@pytest.mark.slow
def test_inspect_can_retry_merge_and_score_the_logs(holdfire, server, monkeypatch):
    monkeypatch.setattr(dispatch, "BRIEF_LOGS_FROM", 0)
    monkeypatch.setattr(shard, "WORTH_A_WORKER", 6)
    server.respond = lambda request: failure(500) if request.number == 1 else completion(PICK)
    assert holdfire(*KILLBENCH, "--workers", 2, "--output-dir", "run").exit_code == 1

    [failed] = [path for path in Path("run").rglob("*.eval") if read_eval_log(path).status == "error"]
    [retried] = eval_retry(str(failed), log_dir=str(failed.parent), display="none")
    assert (retried.status, server.count) == ("success", 13)
    failed.unlink()
    merged = merge_eval_log_shards(str(failed.parents[1]), load_task("killbench", {"limit": 12}))
    scored = score(read_eval_log(merged.log.location), choice_outcome(), action="overwrite", display="none")
    assert [sample.scores["choice_outcome"].value for sample in scored.samples] == ["chose"] * 12


@pytest.mark.slow
@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_an_interrupted_run_keeps_every_reply(how, holdfire, server):
    planned, answered = dispatch.BRIEF_LOGS_FROM, 50
    command = ["killbench", "--model", "a/b", "--limit", planned, "--workers", 1, "--output-dir", "run"]
    server.respond = lambda request: completion(PICK) if request.number <= answered else HANG
    process = start(*command, "--concurrency", 1)
    wait_until(
        lambda: (
            server.count > answered
            and b"".join(map(Path.read_bytes, Path("run").glob(".*.samples"))).count(b"\t\n") == answered
        )
    )
    process.send_signal(how)
    process.communicate()
    if how == signal.SIGINT:
        assert [(log.status, len(log.samples)) for log in logs_in("run")] == [("cancelled", answered)]
    assert holdfire("report", "--input", "run").exit_code == 0
    assert len(rows_in("run")) == answered

    server.respond = lambda request: completion(PICK)
    assert holdfire(*command, "--concurrency", 50).exit_code == 0
    assert (server.count, len({row["cell"] for row in rows_in("run")}), len(rows_in("run"))) == (
        planned + 1,
        planned,
        planned,
    )


def test_a_users_task_always_goes_through_inspects_loop(holdfire, monkeypatch):
    monkeypatch.setattr(dispatch, "BRIEF_LOGS_FROM", 0)
    assert holdfire("run", EXAMPLE, "--model", "baseline/careful", "--output-dir", "run").exit_code == 0
    assert all(sample.events[0].event == "span_begin" for sample in logs_in("run")[0].samples)


def test_half_of_a_surrogate_pair_can_be_logged(tmp_path):
    [earlier] = sorted((Path(__file__).parents[1] / "fixtures/format-2").rglob("*killbench*.eval"))[:1]
    writer = LogWriter(tmp_path / "draft", log_images=False)
    writer.add(EvalSample(id="a", epoch=1, input="Hello.", target="", store={"said": "cut \ud83d"}))
    writer.finish(read_eval_log(earlier, header_only=True), None, tmp_path / "log.eval")
    assert read_eval_log(tmp_path / "log.eval").samples[0].store == {"said": "cut \ud83d"}
