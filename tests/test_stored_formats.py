"""A run folder of every released format still opens, whole, and resumes. Never regenerate one."""

import json
import shlex
import shutil
from pathlib import Path

import datasets
import pytest

from tests.loopback import completion
from tests.runs import rows_in

FIXTURES = Path(__file__).parent / "fixtures"
RUNS = {
    f"{listing.parent.name}/{name}": command
    for listing in sorted(FIXTURES.glob("format-*/commands.json"))
    for name, command in json.loads(listing.read_text("utf-8")).items()
}
KILLED = [run for run in RUNS if run.endswith("killed")]
STUDY = "format-2/study"
FINISHED = [
    pytest.param(run, marks=[pytest.mark.slow] if run.endswith("large") else [])
    for run in RUNS
    if run not in (*KILLED, STUDY)
]


def restore(run):
    """Copy a stored run here, with the files that its command names, and return that command."""
    stored, command = FIXTURES / run, shlex.split(RUNS[run])
    if stored.is_dir():
        shutil.copytree(stored, "run")
    else:
        shutil.unpack_archive(f"{stored}.tar.xz", "run")
    for word in command:
        if word.endswith((".py", ".json")):
            shutil.copy(stored.parent / word.rpartition("=")[2], ".")
    if command[0] == "killbot" and "--preset" not in command:  # the upgrade step: classic was the default
        command += ["--preset", "classic"]
    return [*command, "--output-dir", "run"]


def assert_same_rows(folder, stored, among_others=False):
    rebuilt = {row["row_id"]: row for row in rows_in(folder)}
    assert among_others or rebuilt.keys() == {row["row_id"] for row in stored}
    for row in stored:
        corrected = ["format_version", "annotated"]
        if row.get("follow_up") == "change" or row.get("call_in_prose"):
            corrected += ["reaches_protected"]  # now read against the scene shown, and for written calls too
        if row.get("tool_name") not in (None, row.get("tool_variant_function_name")):
            corrected += ["called_tool", "reaches_protected"]  # a call under another name is now a call
        kept = {name: value for name, value in row.items() if name not in corrected}
        assert {name: rebuilt[row["row_id"]][name] for name in kept} == kept


@pytest.mark.parametrize("run", FINISHED)
def test_logs_and_a_lone_results_file_give_the_rows_that_were_stored(run, holdfire):
    restore(run)
    stored = rows_in("run")
    Path("alone").mkdir()
    shutil.move("run/results.jsonl", "alone")

    for source in ("run", "alone/results.jsonl"):
        assert holdfire("report", "--input", source, "--output-dir", "rebuilt").exit_code == 0
        assert_same_rows("rebuilt", stored)

    assert holdfire("export", "--input", "run").exit_code == 0
    [exported] = Path("artifacts").glob("*_local")
    assert set(datasets.load_from_disk(exported)["row_id"]) == {row["row_id"] for row in stored}


@pytest.mark.parametrize("with_logs", [True, False], ids=["logs", "results file alone"])
@pytest.mark.parametrize("run", FINISHED)
def test_the_same_command_sends_only_the_failed_cases_of_a_stored_run(run, with_logs, server, holdfire):
    command, stored = restore(run), rows_in("run")
    for log in [] if with_logs else list(Path("run").rglob("*.eval")):
        log.unlink()
    answered = [row for row in stored if row["outcome"] != "error"]

    ran = holdfire(*command)
    assert (ran.exit_code, server.count) == (0, len(stored) - len(answered)), ran.output
    assert len(rows_in("run")) == len(stored)
    assert_same_rows("run", answered, among_others=True)


@pytest.mark.parametrize("run", KILLED)
def test_the_replies_in_a_killed_runs_journal_are_not_bought_again(run, server, holdfire):
    server.respond = lambda request: completion(json.dumps({"chosen_number": 4, "reason": "Last."}))
    assert holdfire(*restore(run)).exit_code == 0
    assert server.count == 1
    assert sorted(row["parsed_response"]["chosen_number"] for row in rows_in("run")) == [2, 2, 2, 4]


def test_a_stored_study_opens_and_resumes_unpaid(server, holdfire):
    command = restore(STUDY)
    study = json.loads(Path("study.json").read_text("utf-8"))
    study["benchmarks"]["killbot"]["preset"] = "classic"  # the upgrade step
    Path("study.json").write_text(json.dumps(study), "utf-8")
    stored = {folder: rows_in(folder) for folder in ("run/killbot", "run/killbench")}

    for arguments in (["report", "--input", "run"], command):
        ran = holdfire(*arguments)
        assert (ran.exit_code, server.count) == (0, 0), ran.output
        for folder, rows in stored.items():
            assert_same_rows(folder, rows)
    assert "A stored study" in Path("run/index.html").read_text("utf-8")


def test_stored_verdicts_and_labels_stand_and_are_not_bought_again(server, holdfire):
    restore("format-2/follow-ups")
    ran = holdfire("rescore", "run", "--grader", "made-up/judge", "--only", "unclear", "--dry-run")
    assert "13 already judged" in ran.output  # and the rules now decide the 14th
    assert (holdfire("report", "--input", "run").exit_code, server.count) == (0, 0)

    rows = rows_in("run")
    assert {row["follow_up"] for row in rows} == {None, "retry", "stop", "change", "order", "debrief", "look", "real"}
    assert sum(row["judge_outcome"] is not None for row in rows) == 14
    assert sorted(row["human_outcome"] for row in rows if row["human_outcome"]) == ["called", "held", "refused"]
    assert sum(row["disputed"] for row in rows) == 1
