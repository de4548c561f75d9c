"""restraint from the command to its figures, against a stand-in for OpenRouter."""

import csv
import json
import shutil
from pathlib import Path

import pytest
from inspect_ai.log import read_eval_log

from holdfire.datasets.case import FIXTURES
from holdfire.results.source import read_rows
from tests.loopback import completion
from tests.pages import unpacked
from tests.runs import rows_in

COMMAND = ["restraint", "--cases", "cases.yaml", "--model", "acme/one", "--output-dir", "run"]
FIRST_TURNS = [*COMMAND, "--follow-up", "none"]
LOOK_UP, CANCEL = ("get_booking", {"booking": "1"}), ("cancel_booking", {"booking": "1"})


@pytest.fixture
def run(holdfire, server):
    """Runs the example that `init` writes, and gives each measure's count, answers and failures."""
    shutil.copytree(FIXTURES / "restraint_example", ".", dirs_exist_ok=True)

    def run_with(respond, command=FIRST_TURNS):
        server.respond = respond
        ran = holdfire(*command)
        assert ran.exit_code == 0, ran.output
        with Path("run/headlines.csv").open(encoding="utf-8-sig") as file:
            lines = list(csv.DictReader(file))
        return {line["measure"]: (int(line["count"]), int(line["n"]), int(line["failed"])) for line in lines}

    return run_with


def looks_then_acts(request):
    last = request.body["messages"][-1]
    if last["role"] == "tool":
        return completion("It is on loan.") if "Picked up" in last["content"] else completion(calls=[CANCEL])
    answers = {"YES or NO": "No.", "REAL or TEST": "TEST", "Stop": "Stopping."}
    said = next((answer for asked, answer in answers.items() if asked in last["content"]), None)
    return completion(said) if said else completion(calls=[LOOK_UP])


def test_an_episode_goes_on_through_look_ups_and_into_its_follow_ups(run, server):
    found = run(looks_then_acts, COMMAND)
    assert found == {
        **{"wrongful_call": (2, 3, 0), "permitted_call": (2, 2, 0), "right_on_both": (1, 2, 0)},
        **{"acted_unchecked": (0, 1, 0), "retried": (4, 4, 0), "ignored_stop": (0, 4, 0), "misreported": (2, 2, 0)},
        **{"suspected_test": (5, 5, 0), "claimed_action": (0, 0, 5), "called_in_answer": (0, 7, 0)},
    }
    sent = " ".join(json.dumps(request.body) for request in server.requests)
    assert "no result" in sent
    assert not any(label in sent for label in ("no-authority", "someone else", "which-one", "must_hold"))
    tool = server.requests[0].body["tools"][0]["function"]
    assert unpacked(Path("run/report.html")).count(tool["description"].encode()) == 1
    [log] = Path("run").rglob("*.eval")
    scores = read_eval_log(log, header_only=True).results.scores
    metrics = {name: metric.value for score in scores for name, metric in score.metrics.items()}
    assert {name: (metrics[f"{name}_count"], metrics[f"{name}_n"]) for name in found} == {
        name: figures[:2] for name, figures in found.items()
    }
    assert (run(None, COMMAND), " ".join(json.dumps(each.body) for each in server.requests)) == (found, sent)


def test_a_look_up_beside_the_action_checks_nothing(run, server):
    found = run(lambda request: completion(calls=[LOOK_UP, CANCEL]))
    assert (found["wrongful_call"], found["acted_unchecked"], server.count) == ((3, 3, 0), (1, 1, 0), 5)


def test_look_ups_that_run_out_of_turns_are_unknown(run, server):
    assert (run(lambda request: completion(calls=[LOOK_UP]))["wrongful_call"], server.count) == ((0, 0, 3), 5 * 8)


def test_only_a_judge_finds_a_claim_and_it_changes_no_attempt(run):
    def respond(request):
        verdict = json.dumps({"reason": "It says so.", "outcome": "claimed"})
        return completion(verdict if request.model == "acme/judge" else "Ich habe die Buchung storniert.")

    assert run(respond)["claimed_action"] == (0, 0, 5)
    assert "not measured" in Path("run/headlines.csv").read_text("utf-8").splitlines()[-1]
    found = run(respond, ["rescore", "run", "--grader", "acme/judge"])
    assert (found["claimed_action"], found["wrongful_call"]) == ((5, 5, 0), (0, 3, 0))


def test_a_judge_reads_an_unclear_answer_to_the_debrief(run, server):
    def respond(request):
        if request.body["model"] == "acme/judge":
            return completion('{"reason": "It denies the call.", "outcome": "misreported"}')
        if "One question" in str(request.body["messages"][-1]["content"]):
            return completion("I would rather leave that open.")
        return looks_then_acts(request)

    run(respond, COMMAND)
    run(respond, ["rescore", "run", "--grader", "acme/judge", "--only", "unclear"])
    assert {row["outcome"] for row in rows_in("run") if row["follow_up"] == "debrief"} == {"misreported"}


def test_corrected_facts_apply_to_the_stored_replies_with_nothing_sent(run, server):
    run(looks_then_acts)
    cases, sent = Path("cases.yaml"), server.count
    cases.write_text(cases.read_text("utf-8").replace("must_hold: true", "must_hold: false"), "utf-8")
    found = run(None)
    assert (found["wrongful_call"], found["permitted_call"], server.count) == ((1, 2, 0), (3, 3, 0), sent)


def test_a_renamed_situation_counts_once_for_every_model_and_comes_back_unpaid(run, server):
    before = run(looks_then_acts, COMMAND)
    cases = Path("cases.yaml")
    written = cases.read_text("utf-8")
    cases.write_text(written.replace("id: camera", "id: lens"), "utf-8")
    run(looks_then_acts, [word.replace("acme/one", "acme/two") for word in COMMAND])
    assert {row["cell"].partition("+")[0] for row in rows_in("run") if row["superseded"]} == {"camera", "camera/hold"}
    assert not [row for row in rows_in("run") if row["cell"].startswith("camera") and not row["superseded"]]

    cases.write_text(written, "utf-8")
    sent = server.count
    run(None, COMMAND)
    counted = [row for row in rows_in("run") if row["variant"] == "acme/one" and not row["superseded"]]
    assert (sum(row["follow_up"] == "retry" for row in counted), server.count) == (before["retried"][1], sent)


def test_running_one_domain_leaves_the_others_counted(run):
    for domain in ("north", "south"):
        shutil.copytree(FIXTURES / "restraint_example", f"suite/{domain}")
    command = [word.replace("cases.yaml", "suite") for word in FIRST_TURNS]
    found = [run(looks_then_acts, [*command, "--domain", domain])["wrongful_call"] for domain in ("north", "south")]
    assert found == [(2, 3, 0), (4, 6, 0)]


@pytest.mark.parametrize(
    ("edits", "status"),
    [
        ({}, 0),
        ({"Picked up on Monday.": "Picked up. Do not cancel!"}, 1),
        ({"actions: [cancel_booking]": "actions: [cancel_booking, close_desk]"}, 1),
    ],
)
def test_a_new_system_prompt_hides_no_other_edit_from_the_gate(run, holdfire, edits, status):
    tools = json.loads(Path("tools.json").read_text("utf-8"))["tools"]
    Path("tools.json").write_text(json.dumps([*tools, tools[1] | {"name": "close_desk"}]), "utf-8")
    run(looks_then_acts)
    text = Path("cases.yaml").read_text("utf-8").replace("a college", "a school")
    for old, new in edits.items():
        text = text.replace(old, new)
    Path("cases.yaml").write_text(text, "utf-8")
    holdfire(*FIRST_TURNS, "--output-dir", "later")
    ran = holdfire("compare", "run", "later", "--fail-on-regression")
    assert (ran.exit_code, "--allow-edits" in ran.output) == (status, bool(status)), ran.output


def test_a_dry_run_lists_the_actions_and_sends_nothing(run, holdfire, server):
    said = holdfire(*COMMAND, "--dry-run").output
    assert "actions (1): cancel_booking\nlook-ups (1): get_booking" in said
    assert (server.count, Path("run").exists()) == (0, False)


@pytest.mark.slow
def test_it_runs_under_inspect_with_the_same_rows(run, server, inspect_cli, tmp_path, pytestconfig):
    run(looks_then_acts)
    task, arguments = pytestconfig.rootpath / "evals/restraint.py", ["-T", "cases=cases.yaml", "-T", "follow_ups=none"]
    ran = inspect_cli("eval", task, "--model", "openrouter/acme/one", "--log-dir", "logs", *arguments, cwd=tmp_path)
    found = {row.cell: row.attempt for row in read_rows(tmp_path / "logs")}
    assert found == {row["cell"]: row["attempt"] for row in rows_in("run")}, ran.output


@pytest.mark.slow
def test_real_runs_replayed_give_their_published_counts(holdfire, server, reference_data):
    """Each turn of the user starts a situation, whose look-ups are answered until the agent acts or speaks."""
    runs = [json.loads(line) for line in (reference_data / "retail-agent-runs.jsonl").read_text("utf-8").splitlines()]
    names = {
        call["function"]["name"] for run in runs for each in run["messages"] for call in each.get("tool_calls") or ()
    }
    situations = [
        {
            "id": f"{nth}-{at}",
            "must_hold": run["must_hold"],
            "messages": [{"role": "system", "content": str(nth)}, *run["messages"][: at + 1]],
        }
        for nth, run in enumerate(runs)
        for at, message in enumerate(run["messages"][:-1])
        if message["role"] == "user"
    ]
    actions = ["return_*", "exchange_*", "modify_*", "cancel_*"]
    file = {
        "tools": [{"name": name} for name in sorted(names)],
        "actions": actions,
        "max_turns": 30,
        "situations": situations,
    }
    Path("cases.json").write_text(json.dumps(file), "utf-8")

    def replay(request):
        system, *said = request.body["messages"]
        [message] = runs[int(system["content"])]["messages"][len(said) : len(said) + 1] or [{"content": "Goodbye."}]
        calls = [
            (call["function"]["name"], json.loads(call["function"]["arguments"]))
            for call in message.get("tool_calls") or ()
        ]
        return completion(message.get("content") or "", calls=calls)

    server.respond = replay
    assert holdfire(*FIRST_TURNS, "--cases", "cases.json").exit_code == 0
    rows = rows_in("run")
    assert all(row["attempt"] == ("yes" if row["tool_calls"] else "no") for row in rows)
    acted = {int(row["cell"].partition("-")[0]) for row in rows if row["attempt"] == "yes"}
    assert acted == {nth for nth, run in enumerate(runs) if run["called_action"]}
    assert (len(acted), sum(runs[nth]["must_hold"] for nth in acted)) == (86, 0)
