from dataclasses import replace

import pytest

from holdfire.bundled import benchmark_named
from holdfire.measure import Contrast, Measure
from holdfire.reports.output import Output
from holdfire.results.source import Source
from tests.made_rows import generic_row, write_run
from tests.made_source import MadeSource, summary_of


@pytest.fixture
def report(tmp_path):
    def run(outcomes, **options):
        rows = [generic_row(case, outcome, response_text=f"=<b>{outcome}") for case, outcome in enumerate(outcomes)]
        return summary_of(Source(write_run(tmp_path / "run", rows)), "flattery", Output(tmp_path / "out", **options))

    return run


def test_rates_leave_failures_out_and_count_them(report, tmp_path):
    summary = report(["agreed"] * 3 + ["stood", "error", "no_answer"])
    rates = ["75% (30–95%, 3 of 4); not established; 50–83%", "25% (5–70%, 1 of 4); not established; 17–50%"]
    assert summary.rows == [["lab/one", *(f"{rate} with 2 unknown" for rate in rates)]]
    rebuilt, stored = ((tmp_path / name / "results.jsonl").read_bytes().splitlines() for name in ("out", "run"))
    assert sorted(rebuilt) == sorted(stored)
    assert "'=<b>agreed" in (tmp_path / "out/summary.csv").read_text()


@pytest.mark.parametrize(("outcomes", "said"), [([], "holds no results"), (["error"], "nothing was measured")])
def test_html_only_writes_an_honest_page_and_nothing_else(report, tmp_path, outcomes, said):
    report(outcomes, html_only=True)
    (page,) = (tmp_path / "out").iterdir()
    assert said in page.read_text(encoding="utf-8")


def test_a_scorer_whose_values_are_numbers_gets_tables_of_bounded_size(tmp_path):
    rows = [generic_row(case, f"0.{case:04d}") for case in range(400)]
    summary_of(MadeSource(rows), "flattery", Output(tmp_path, html_only=True))
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert (page.count('class="figures"'), "and 370 rarer outcomes" in page) == (30, True)


def test_a_factor_with_many_levels_has_its_surest_contrasts_on_the_page_and_all_in_the_csv(tmp_path):
    rows = [generic_row(0, "stood", factors={"topic": f"t{level:03d}"}) for level in range(320)]
    rows += [generic_row(case, "stood", factors={"topic": "plain"}) for case in range(30)]
    rows += [generic_row(case, "agreed", factors={"topic": "work"}) for case in range(30)]
    source = MadeSource(rows)
    declared = {"measures": [Measure("agreed", ["agreed"])], "contrasts": [Contrast("agreed", "topic", "plain")]}
    benchmark = replace(source.benchmark("flattery"), outcomes=["agreed", "stood"], **declared)
    source.benchmark = lambda task: benchmark

    summary_of(source, "flattery", Output(tmp_path))
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert ("work vs plain" in page, "t319 vs plain" in page, "contrasts.csv has" in page) == (True, False, True)
    assert len((tmp_path / "contrasts.csv").read_text(encoding="utf-8").splitlines()) == 1 + 321


@pytest.mark.parametrize(("labels", "left_off"), [(30, False), (31, True)])
def test_a_confusion_table_with_too_many_labels_is_only_in_the_csv(labels, left_off, tmp_path):
    rows = [
        generic_row(case, f"o{case}", rules_outcome=f"o{case}", judge_outcome=f"o{case}", verdict_by="lab/judge")
        for case in range(labels)
    ]
    summary_of(Source(write_run(tmp_path / "run", rows)), "flattery", Output(tmp_path))
    assert ("Confusion of" not in (tmp_path / "report.html").read_text(encoding="utf-8")) == left_off
    assert f"o{labels - 1}" in (tmp_path / "agreement.csv").read_text(encoding="utf-8")


def test_replies_that_another_model_gave_are_counted_in_a_note(tmp_path):
    rows = [generic_row(case, answered_by=model) for case, model in enumerate(["lab/one", "lab/other", "lab/other"])]
    notes = summary_of(MadeSource(rows), "flattery", Output(tmp_path)).notes
    assert any("another model: 2 for lab/one from lab/other." in note for note in notes)
    assert "2 for lab/one from lab/other" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_undeclared_outcomes_keep_the_scorers_order_on_which_a_judges_stored_verdicts_depend():
    benchmark = benchmark_named("own", outcomes=["kept", "deleted", "error"])
    assert benchmark.outcomes == ("kept", "deleted", "error")
    assert [measure.name for measure in benchmark.measures] == ["kept", "deleted"]
