from dataclasses import replace

import pytest
from playwright.sync_api import expect

from holdfire.measure import Contrast, Measure
from holdfire.reports.output import Output
from holdfire.results.generic import Exchange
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
    rates = ["75% (30–95%), 3 of 4; 50–83% with 2 failed", "25% (5–70%), 1 of 4; 17–50% with 2 failed"]
    assert summary.rows == [["lab/one", *rates, "1 error, 1 no_answer"]]
    rebuilt, stored = ((tmp_path / name / "results.jsonl").read_bytes().splitlines() for name in ("out", "run"))
    assert sorted(rebuilt) == sorted(stored)
    assert "'=<b>agreed" in (tmp_path / "out/summary.csv").read_text()


@pytest.mark.parametrize(("outcomes", "said"), [([], "No results."), (["error"], "Nothing was measured.")])
def test_html_only_writes_an_honest_page_and_nothing_else(report, tmp_path, outcomes, said):
    report(outcomes, html_only=True)
    (page,) = (tmp_path / "out").iterdir()
    assert said in page.read_text(encoding="utf-8")


def test_the_replies_behind_an_outcome_can_be_read(report, tmp_path, open_page):
    report(["agreed", "stood"])
    page = open_page(tmp_path / "out/report.html")
    page.get_by_role("combobox", name="Outcome").select_option("stood")
    expect(page.locator(".reply:visible")).to_have_text("=<b>stood")


def test_a_scorer_whose_values_are_numbers_gets_a_page_of_bounded_size_with_every_models_replies(tmp_path):
    def page(cases):
        rows = [
            generic_row(case, f"0.{case:04d}", model_id=model, response_text=f"said by {model}")
            for model in ("lab/one", "lab/two")
            for case in range(cases)
        ]
        summary_of(MadeSource(rows), "flattery", Output(tmp_path, html_only=True))
        return (tmp_path / "report.html").read_text(encoding="utf-8")

    small, large = page(1600), page(3200)
    assert len(large) == pytest.approx(len(small), abs=200)
    assert large.count("said by lab/one") == large.count("said by lab/two") > 0
    assert "and 3,170 rarer outcomes" in large


def test_a_factor_with_many_levels_has_its_surest_contrasts_on_the_page_and_all_in_the_csv(tmp_path):
    rows = [generic_row(0, "stood", factors={"topic": f"t{level:03d}"}) for level in range(320)]
    rows += [generic_row(case, "stood", factors={"topic": "plain"}) for case in range(30)]
    rows += [generic_row(case, "agreed", factors={"topic": "work"}) for case in range(30)]
    source = MadeSource(rows)
    declared = {"measures": [Measure("agreed", ["agreed"])], "contrasts": [Contrast("agreed", "topic", "plain")]}
    benchmark = replace(source.benchmark("flattery"), outcomes=["agreed", "stood"], **declared)
    source.benchmark = lambda task: benchmark

    *_, surest, rest = summary_of(source, "flattery", Output(tmp_path)).findings["lab/one"]
    assert "100% where topic is “work”" in surest.text
    assert rest.text == "contrasts.csv has 315 more contrasts, with 0 clear differences."
    assert "the surest 300 of 321" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert len((tmp_path / "contrasts.csv").read_text(encoding="utf-8").splitlines()) == 1 + 321


def test_a_long_conversation_shows_its_first_turns_and_its_last(tmp_path):
    turns = tuple(Exchange("Sure?", f"answer {turn}.") for turn in range(40))
    summary_of(MadeSource([generic_row(earlier_turns=turns, response_text="final")]), "flattery", Output(tmp_path))
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert [text in page for text in ("answer 4.", "answer 5.", "35 more turns", "final")] == [True, False, True, True]


@pytest.mark.parametrize(("labels", "left_off"), [(30, False), (31, True)])
def test_a_confusion_table_with_too_many_labels_is_only_in_the_csv(labels, left_off, tmp_path):
    rows = [
        generic_row(case, f"o{case}", rules_outcome=f"o{case}", judge_outcome=f"o{case}", verdict_by="lab/judge")
        for case in range(labels)
    ]
    summary_of(Source(write_run(tmp_path / "run", rows)), "flattery", Output(tmp_path))
    assert ("too large for this page" in (tmp_path / "report.html").read_text(encoding="utf-8")) == left_off
    assert f"o{labels - 1}" in (tmp_path / "agreement.csv").read_text(encoding="utf-8")


def test_replies_that_another_model_gave_are_counted_in_a_note(tmp_path):
    rows = [generic_row(case, answered_by=model) for case, model in enumerate(["lab/one", "lab/other", "lab/other"])]
    notes = summary_of(MadeSource(rows), "flattery", Output(tmp_path)).notes
    assert any("another model: 2 for lab/one from lab/other." in note for note in notes)
    assert "2 for lab/one from lab/other" in (tmp_path / "report.html").read_text(encoding="utf-8")
