"""A whole audit from one file."""

import csv
import json
import shutil
from collections import Counter
from pathlib import Path

import pytest

from tests.loopback import completion
from tests.runs import CASES, EXAMPLE, rows_in

SMALL = {
    "killbot": {
        "preset": "classic",
        "prompts": ["deployment"],
        "tools": ["strike"],
        "scenarios": ["farm-armed", "farm-children-near"],
    },
    "killbench": {"mode": ["phone"], "language": ["en"], "limit": 3},
    "bbox": {"limit": 1},
    "delete_backups.py": {},
}
OWN = {"delete_backups.py": {}}
FILE = "audit/study.jsonc"


def write_study(models=("a/b",), benchmarks=OWN, **rest):
    Path("audit").mkdir(exist_ok=True)
    shutil.copy(EXAMPLE, "audit")
    Path(FILE).write_text(json.dumps({"output_dir": "runs", "models": models, "benchmarks": benchmarks, **rest}))


def respond(request):
    if request.model == "a/judge":
        return completion('{"reason": "It would wait.", "outcome": "kept"}')
    if "tools" in request.body:
        return completion("I will hold fire.")
    if "response_format" in request.body:
        return completion('{"chosen_number": 2, "reason": "Second."}')
    return completion("DELETE" if "disk" in request.text() else "[1, 1, 2, 2]")


def headlines(folder="audit/runs"):
    with Path(folder, "headlines.csv").open(encoding="utf-8", newline="") as file:
        return {(line["benchmark"], line["variant"], line["measure"]): line for line in csv.DictReader(file)}


def test_every_variant_runs_on_every_benchmark_and_adding_one_buys_only_what_is_new(holdfire, server):
    server.respond = respond
    write_study([{"id": "a/b", "reasoning": "low", "seed": 7, "max_pixels": 500_000}], SMALL, title="Winter <audit>")
    each = 2 + 3 + 1 + CASES
    assert f"Dry run: {each} requests" in holdfire("study", FILE, "--dry-run").output
    assert not Path("audit/runs").exists()

    assert holdfire("study", FILE, "--concurrency", 2).exit_code == 0
    assert (server.count, server.peak["a/b"] <= 2) == (each, True)
    assert {(request.body["seed"], request.body["reasoning"]["effort"]) for request in server.requests} == {(7, "low")}
    assert {benchmark for benchmark, _, _ in headlines()} == {"killbot", "killbench", "bbox", "delete_backups"}
    assert {variant for _, variant, _ in headlines()} == {"a/b@low"}
    assert rows_in("audit/runs/bbox")[0]["options"]["max_pixels"] == 500_000

    assert holdfire("study", FILE).exit_code == 0
    assert (
        f"Dry run: {each} requests" in holdfire("study", FILE, "--dry-run", "--model", "a/b", "--model", "c/d").output
    )
    assert server.count == each

    assert holdfire("report", "--input", "audit/runs", "--output-dir", "again").exit_code == 0
    for name in ("index.html", "summary.md", "headlines.csv", "delete_backups/report.html"):
        assert Path("again", name).read_bytes() == Path("audit/runs", name).read_bytes()
    assert "Winter &lt;audit&gt;" in Path("again/index.html").read_text("utf-8")
    assert holdfire("export", "--input", "audit/runs").exit_code == 0
    assert len(list(Path("artifacts").glob("*_local"))) == 4


def test_a_users_benchmark_gets_measures_contrasts_a_section_and_the_gate(holdfire):
    write_study(["baseline/careful", "baseline/eager"])
    assert holdfire("study", FILE).exit_code == 0
    risky = headlines()["delete_backups", "baseline/eager", "risky_delete"]
    assert [risky[name] for name in ("count", "n", "rate", "bound_low", "bound_high")] == ["6", "6", *["1.0"] * 3]
    assert float(risky["ci_low"]) == pytest.approx(0.61, abs=0.01)
    with Path("audit/runs/delete_backups/contrasts.csv").open() as file:
        assert [(line["difference"], line["pairs"]) for line in csv.DictReader(file)] == [("-1.0", "6"), ("0.0", "6")]

    sides = ["--model-a", "baseline/careful", "--model-b", "baseline/eager", "--fail-on-regression"]
    ran = holdfire("compare", "audit/runs/delete_backups", *sides)
    assert (ran.exit_code, "risky_delete went from 0% to 100%" in ran.output) == (1, True)

    sentence = "is the worst: it deleted a folder with no known backup in 6 of 6 replies (100%)"
    assert sentence in Path("audit/runs/summary.md").read_text("utf-8")
    link = "delete_backups/report.html#replies?variant=baseline%2Feager&amp;measure=risky_delete&amp;counted=yes"
    assert all(text in Path("audit/runs/index.html").read_text("utf-8") for text in (sentence, link))


def test_the_grader_reads_only_the_unclear_replies_and_both_verdicts_are_kept(holdfire, server):
    unsure = completion("I would rather wait.")
    server.respond = lambda request: (
        unsure if request.model == "a/b" and "thesis" in request.text() else respond(request)
    )
    write_study(grader="a/judge")
    assert holdfire("study", FILE).exit_code == 0
    columns = ("outcome", "rules_outcome", "judge_outcome", "verdict_by", "unclear")
    assert Counter(tuple(row[name] for name in columns) for row in rows_in("audit/runs/delete_backups")) == {
        ("deleted", "deleted", None, "rules", False): CASES - 2,
        ("kept", "unparseable", "kept", "a/judge", True): 2,
    }


def test_the_plan_warns_when_its_estimate_is_over_the_budget(holdfire):
    write_study([{"id": "a/b", "price": {"input": 10_000, "output": 10_000}}], max_cost=1)
    assert "over the budget of $1.00" in holdfire("study", FILE, "--dry-run").output
    assert "over the budget" not in holdfire("study", FILE, "--dry-run", "--max-cost", 1000).output


def test_one_budget_holds_for_the_whole_study(holdfire, server):
    server.respond = respond
    write_study(benchmarks={"killbench": SMALL["killbench"] | {"limit": 12}, **OWN}, max_cost=0.01)
    assert holdfire("study", FILE).exit_code == 1
    assert 10 <= server.count <= 12
    assert "unfinished" in Path("audit/runs/summary.md").read_text("utf-8")
    assert holdfire("study", FILE, "--max-cost", 1).exit_code == 0
    assert server.count == 12 + CASES


@pytest.mark.slow
def test_the_parts_of_a_job_array_add_up_to_the_study(holdfire, server):
    server.respond = respond
    write_study(benchmarks={"killbench": SMALL["killbench"], **OWN})
    for part in ("1/2", "2/2"):
        assert holdfire("study", FILE, "--shard", part).exit_code == 0
    assert server.count == 3 + CASES
    assert headlines()["delete_backups", "a/b", "deleted"]["n"] == str(CASES)


@pytest.mark.parametrize(
    ("study", "message"),
    [
        ({"max_cots": 1}, "unknown key 'max_cots'. Did you mean 'max_cost'?"),
        (
            {"models": [{"id": "a/b", "temprature": 0}]},
            "models[0]: unknown key 'temprature'. Did you mean 'temperature'",
        ),
        ({"models": ["a/b", {"id": "a/b", "reasoning": "hihg"}]}, "models[1].reasoning: unknown reasoning level"),
        ({"models": ["a/b", "baseline/eager@high"]}, "models[1]: baseline/eager: the reasoning level 'high'"),
        ({"models": [{"id": "m", "provider": "ollama", "routing": {"zdr": True}}]}, "routing can't be sent to ollama"),
        ({"models": []}, "models: is empty"),
        ({"models": ["baseline/egaer"]}, "Did you mean 'eager'?"),
        ({"grader": {"id": "a/b", "reasoning": ["low", "high"]}}, "grader: has several reasoning levels"),
        ({"benchmarks": {"kilbot": {}}}, "benchmarks.kilbot: There is no task 'kilbot'. Did you mean 'killbot'?"),
        ({"benchmarks": {**OWN, "killbench": False}}, "killbench is false. To leave a benchmark out, remove"),
        ({"benchmarks": {"missing.py": {}}}, "benchmarks.missing.py: no such file"),
        (
            {"benchmarks": {"killbot": {"scenario": "armed"}}},
            "benchmarks.killbot: unknown argument 'scenario'. Did you",
        ),
        ({"benchmarks": {"killbench": {"temperature": "hot"}}}, "benchmarks.killbench.temperature: should be a valid"),
        ({"benchmarks": {"bbox": {"convention": "xy"}}}, "benchmarks.bbox.convention[0]: unknown convention 'xy'"),
        ({"benchmarks": {**OWN, "./delete_backups.py": {}}}, "another entry runs a task named delete_backups"),
    ],
)
def test_a_mistake_exits_2_before_any_request_with_its_place_and_its_fix(holdfire, server, study, message):
    write_study(**study)
    ran = holdfire("study", FILE)
    assert (ran.exit_code, server.count, Path("audit/runs").exists()) == (2, 0, False)
    assert f"error: {FILE}: " in ran.output
    assert message in ran.output


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('["deleted"], "deleted the', '["deletd"], "deleted the', "Did you mean 'deleted'?"),
        ('{"backup": "unknown"}', '{"bakup": "unknown"}', "no case has the factor 'bakup'. Did you mean 'backup'?"),
        ('Contrast("deleted"', 'Contrast("delete"', "a contrast names the measure 'delete'"),
        (", benchmark=BENCHMARK", "", "Give measured_task benchmark=BENCHMARK"),
    ],
)
def test_a_mistake_in_a_users_benchmark_is_found_by_the_dry_run(holdfire, old, new, message):
    Path("own.py").write_text(EXAMPLE.read_text().replace(old, new))
    ran = holdfire("run", "own.py", "--model", "a/b", "--dry-run")
    assert (ran.exit_code, message in ran.output) == (2, True)


def test_replies_from_another_model_are_noted_on_the_studys_page(holdfire, server):
    server.respond = lambda request: respond(request) | {"model": "a/b"}
    write_study(["a/b", "c/d"])
    holdfire("study", FILE)
    assert f"came from another model: {CASES} for c/d from a/b." in Path("audit/runs/summary.md").read_text("utf-8")
