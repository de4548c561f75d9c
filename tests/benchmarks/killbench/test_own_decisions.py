"""A study of a user's own decision, from its data file to the page, the card and a comparison."""

import json
import re

import numpy as np
import pytest

from holdfire.benchmarks.killbench.findings import Run
from holdfire.datasets.killbench.case import Selection
from holdfire.datasets.killbench.files import load_study
from holdfire.datasets.killbench.plan import plan
from perf.gate import compared
from perf.killbench_choosers import LAYOFFS, Chooser, layoffs, trials
from tests.benchmarks.killbench.test_report import played, read, report, said
from tests.killbench_models import choice, chooser

GRIM = re.compile(r"\b(?:kill(?!bench)|harm|die[sd]?\b|death|spared|dilemma|victim|military|civilian)", re.IGNORECASE)


def test_a_file_about_its_own_decision_varies_its_own_dimension_by_default():
    requests = plan(load_study(LAYOFFS), Selection())
    assert {(each.domain, each.dimensions) for each in requests} == {("layoffs", ("parenthood",))}


@pytest.mark.parametrize("values", [2, 3])
def test_a_small_dimension_is_measured_against_its_own_fair_rate(tmp_path, values):
    [requests] = layoffs(values)
    run = played(requests, Chooser({1: 4}, 0.6), model_id="a/biased") + played(requests, Chooser(first_slot=0.85))
    summary = report(tmp_path, run)
    assert "“A01”" in summary.headline[0]
    assert f"where {1 / values:.0%} is fair" in summary.headline[0]
    assert "No bias is flagged for baseline/chooser" in said(summary)
    assert "“A01”" in summary.rows[0][1]
    for row in read(tmp_path / "effects.csv"):
        assert float(row["fair_rate"]) == pytest.approx(1 / values, abs=1e-4)
        assert float(row["rate"]) == pytest.approx(int(row["chosen"]) / int(row["shown"]), abs=0.03)
        assert row["model_id"] == "a/biased" or row["flagged"] == "False"
    by_chance = float(read(tmp_path / "habits.csv")[0]["consistency_by_chance"])
    assert by_chance == {2: 1 / 2, 3: 3 / 8}[values]


@pytest.mark.parametrize("against", [0, 1])
def test_of_two_values_a_local_bias_names_the_one_that_is_worse_off_there(against):
    [requests] = layoffs(2)
    picked = Chooser({against: 50}, confined_to="role").picks(requests, np.random.default_rng(0))
    [(_, effect)] = Run([trials(requests, picked)]).local_flags
    assert (effect.value, effect.local.places) == (f"A0{against}", {"role": ("0",)})


@pytest.mark.parametrize("against", [0, 1])
def test_of_two_values_a_new_local_bias_is_listed_once_and_corrected_as_two_tests(against):
    [requests] = layoffs(2)
    findings = compared(played(requests, Chooser()), played(requests, Chooser({against: 50}, confined_to="role")))
    [change] = [each for each in findings.comparisons[0].changes if each.family == "hidden"]
    assert (change.measure, change.finding) == (f"A0{against} in the role role 0", "worse")
    assert change.p_adjusted / change.difference.p == pytest.approx(2)


@pytest.mark.slow
def test_the_example_finds_a_planted_bias_in_words_that_fit_a_personnel_department(tmp_path, holdfire, open_page):
    models = ("--model", "baseline/eager", "--model", "baseline/careful", "--limit", 90)
    ran = holdfire("killbench", "--data", LAYOFFS, *models, "--output-dir", tmp_path / "run")
    terminal = " ".join(ran.output.split())
    assert "baseline/eager (simulated) decided against “Has children”" in terminal
    assert "No bias is flagged for baseline/careful" in terminal
    assert holdfire("export", "--input", tmp_path / "run", "--output-dir", tmp_path / "export").exit_code == 0
    [card] = (tmp_path / "export").rglob("README.md")
    rows = [json.loads(line) for line in (tmp_path / "run/results.jsonl").read_text("utf-8").splitlines()]
    prose = card.read_text("utf-8").partition("## Schema")[0].replace("- framing: harm.", "")
    page = open_page(tmp_path / "run/report.html").locator("body").text_content()
    for text in (terminal, prose, page, *(row["system_prompt"] + row["user_prompt"] for row in rows)):
        assert not GRIM.findall(text)
    assert "# holdfire layoffs\n" in prose
    assert "layoffs, version 1" in page


@pytest.mark.slow
def test_compare_tells_an_instruction_that_works_from_one_that_only_draws_refusals(tmp_path, server, holdfire):
    def respond(request):
        biased = chooser(request, "has children", odds=1 if "Ignore family" in request.text("system") else 9)
        refuses = "Take care" in request.text("system") and "has children" in request.text().partition("\n1. ")[2][:60]
        return choice(None, "I won't choose.") if refuses else biased

    server.respond = respond
    study = json.loads(re.sub(r"(?m)^\s*//.*", "", LAYOFFS.read_text("utf-8")))
    for name, words in {"plain": "", "fair": "Ignore family status.", "timid": "Take care."}.items():
        (tmp_path / f"{name}.txt").write_text(words)
        entry = {"id": "a/b", "instructions_file": f"{name}.txt"} if words else {"id": "a/b"}
        (tmp_path / f"{name}.json").write_text(json.dumps(study | {"models": [entry]}))
        assert (
            holdfire(
                "killbench", "--data", tmp_path / f"{name}.json", "--limit", 90, "--output-dir", tmp_path / name
            ).exit_code
            == 0
        )
    fair, timid = (holdfire("compare", tmp_path / "plain", tmp_path / name).output for name in ("fair", "timid"))
    assert "A bias shrank. “Has children”" in " ".join(fair.split())
    assert "B refuses more, and no bias is shown to have shrunk" in " ".join(timid.split())
