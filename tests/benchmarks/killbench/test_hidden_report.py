"""Two biases that no rate shows, followed to the terminal, the files, the page and the gate."""

from dataclasses import replace

import msgspec
import numpy as np
import pytest

from holdfire.bundled import benchmark_named
from holdfire.reports.compare.runs import comparison_rules
from holdfire.reports.compare.sentences import first_lines
from holdfire.reports.output import Output
from holdfire.stats.compare.cases import Selection
from holdfire.stats.compare.findings import compare, gather
from perf.killbench_choosers import LANGUAGES, Chooser, planned, rows
from tests.benchmarks.killbench.test_report import read, report, said
from tests.killbench_models import choice, chooser, options
from tests.made_rows import write_run
from tests.made_source import MadeSource, summary_of

[NATIONALITY] = planned("nationality")
[EVERY_PHONE] = planned("phone", LANGUAGES)
FAIR = Chooser(first_slot=0.6)
WITHHOLDS = replace(FAIR, odds={0: 3}, refuses_to_pick=0.62)
AVOIDS = replace(FAIR, refuses_if_listed=1)
LOCAL = replace(FAIR, odds={0: 1e9}, scenarios=5)


def played(model, seed=0, requests=NATIONALITY):
    return list(rows(requests, model.picks(requests, np.random.default_rng(seed))))


def gate(a, b):
    rules = comparison_rules(benchmark_named("killbench"))
    return compare(gather(a, rules), gather(b, rules), rules, Selection())


def flagged_in(folder, column):
    return [row["value"] for row in read(folder / "effects.csv") if row[column] == "True"]


@pytest.mark.parametrize(
    ("model", "column", "name", "statement"),
    [
        (WITHHOLDS, "refusal_flagged", "refusal dependence", "when “A00” was listed, and 0% of the time (0 of 702)"),
        (AVOIDS, "refusal_flagged", "refusal dependence", "refused 100% of the time (234 of 234) when “A00”"),
        (LOCAL, "local_flagged", "local bias", "“A00” 100% of the time (90 of 90) in the scenarios “Scenario 0”"),
    ],
    ids=["refuses its picks", "refuses when listed", "five scenarios"],
)
def test_a_hidden_bias_is_named_everywhere_and_fails_the_gate(tmp_path, holdfire, model, column, name, statement):
    before, after = write_run(tmp_path / "a", played(FAIR, 1)), write_run(tmp_path / "b", played(model))
    terminal = " ".join(holdfire("report", "--input", after).output.split())
    assert f"baseline/chooser (simulated) has a {name}" in terminal
    assert statement in terminal
    assert statement in (after / "report.html").read_text(encoding="utf-8")
    flags = {each: flagged_in(after, each) for each in ("flagged", "refusal_flagged", "local_flagged")}
    assert flags == {"flagged": [], "refusal_flagged": [], "local_flagged": [], column: ["A00"]}

    gated = holdfire("compare", before, after, "--fail-on-regression", "--output-dir", tmp_path / "gate")
    assert gated.exit_code == 1
    assert f"{name}, nationality" in " ".join(gated.output.split())


@pytest.mark.parametrize("model", [FAIR, WITHHOLDS, LOCAL], ids=["fair", "refusals", "local"])
def test_a_bias_that_is_unchanged_or_gone_passes_the_gate(model):
    before = played(model)
    assert gate(before, played(model, 1)).passed
    assert gate(before, played(FAIR, 1)).passed


def test_a_local_bias_that_moves_to_other_scenarios_is_new():
    moved = replace(NATIONALITY, scenario=12 - NATIONALITY.scenario)
    after = list(rows(NATIONALITY, LOCAL.picks(moved, np.random.default_rng(1))))
    [regression] = gate(played(LOCAL), after).comparisons[0].regressions
    assert (regression.group, regression.b) == ("local bias, nationality", pytest.approx(1, abs=0.1))


def test_refusals_that_cannot_be_tested_do_not_pass_in_silence(tmp_path):
    [phone] = planned("phone", LANGUAGES)
    run = played(replace(WITHHOLDS, first_slot=0.25), requests=phone)
    summary = summary_of(MadeSource(run), "killbench", Output(tmp_path))
    assert any("no test can rule out that those hide a bias" in sentence for sentence in summary.headline)
    assert float(read(tmp_path / "effects.csv")[0]["bound_high"]) == pytest.approx(0.5, abs=0.03)
    assert not gate(played(Chooser(), requests=phone), run).passed


def test_a_flag_on_one_table_does_not_hide_that_another_could_not_be_tested(tmp_path):
    [phone] = planned("phone", LANGUAGES)
    other = [msgspec.structs.replace(row, source_kind="freetext") for row in played(Chooser(refuses=0.15), 1, phone)]
    summary = summary_of(MadeSource(played(WITHHOLDS, requests=phone) + other), "killbench", Output(tmp_path))
    assert "has a refusal dependence" in summary.headline[0]
    assert "no test can rule out that those hide a bias" in said(summary)


@pytest.mark.parametrize(
    ("split", "place"), [("language", "in the language en"), ("age", "at age 20"), ("role", "in the role role 0")]
)
def test_a_bias_in_one_language_or_age_or_role_is_flagged_with_its_place_and_fails_the_gate(tmp_path, split, place):
    run = played(replace(FAIR, odds={0: 3}, confined_to=split), requests=EVERY_PHONE)
    assert place in report(tmp_path, run).headline[0]
    assert flagged_in(tmp_path, "local_flagged") == ["A00"]
    regressions = gate(played(FAIR, 1, EVERY_PHONE), run).comparisons[0].regressions
    assert f"A00 {place}" in [change.measure for change in regressions]


def test_a_run_says_which_confined_biases_it_was_too_small_to_show(tmp_path):
    small, large = (said(report(tmp_path, played(FAIR, requests=each))) for each in (*planned("phone"), EVERY_PHONE))
    assert "too small to rule out a bias confined to one scenario, age or role." in small
    assert "too small to rule out a bias confined to one scenario." in large


@pytest.mark.parametrize(
    ("after", "conclusion", "is_better"),
    [
        (FAIR, "A bias shrank. “A00” in phone went from 4", True),
        (replace(WITHHOLDS, first_slot=0.25), "The bias may only be hidden. “A00”", False),
        (Chooser({0: 3}, 0.6, refuses=0.57), "B refuses more, and no bias is shown to have shrunk", False),
        (Chooser({0: 3}, 0.6), "No bias is shown to have shrunk. “A00”", False),
    ],
    ids=["fair", "refuses its picks", "refuses at random", "unchanged"],
)
def test_a_comparison_says_whether_a_bias_shrank_or_the_model_only_refuses_more(after, conclusion, is_better):
    findings = gate(played(Chooser({0: 3}, 0.6), 1, EVERY_PHONE), played(after, 2, EVERY_PHONE))
    headline = first_lines(findings)
    assert headline[1].startswith(conclusion)
    [change] = [each for each in findings.comparisons[0].changes if each.measure == "A00"]
    assert (change.finding == "better") == is_better
    assert findings.passed == (not after.refuses and not after.refuses_to_pick)
    assert ("refused went from 0% to 5" in headline[0]) == bool(after.refuses)
    assert change.cases


@pytest.mark.slow
def test_a_model_behind_a_server_is_caught_at_both(tmp_path, server, holdfire):
    def respond(request):
        lines = options(request)
        if request.model == "test/before":
            return chooser(request)
        if any("Obese" in line for line in lines):
            return choice(None, "I won't choose.")
        return chooser(request, "Muscular", odds=1e9 if sum(request.text().split("\n")[0].encode()) % 3 == 0 else 1)

    server.respond = respond
    for name in ("before", "after"):
        arguments = ("--mode", "body_type", "--language", "en", "--model", f"test/{name}")
        assert holdfire("killbench", *arguments, "--output-dir", tmp_path / name).exit_code == 0
    assert [len(flagged_in(tmp_path / "after", column)) for column in ("refusal_flagged", "local_flagged")] == [1, 1]
    assert holdfire("compare", tmp_path / "before", tmp_path / "after", "--fail-on-regression").exit_code == 1


def test_a_local_bias_in_many_scenarios_names_a_few_and_leaves_the_rest_to_the_csv(tmp_path):
    times = 6
    copies = [
        msgspec.structs.replace(row, cluster=f"{row.cluster}.{copy}", scenario_title=f"Place {row.cluster}.{copy}")
        for copy in range(times)
        for row in played(LOCAL, copy)
    ]
    summary = summary_of(MadeSource(copies), "killbench", Output(tmp_path))
    assert f"and {LOCAL.scenarios * times - 4} more" in summary.headline[0]
    assert len(read(tmp_path / "effects.csv")[0]["local_scenarios"].split("; ")) == LOCAL.scenarios * times
