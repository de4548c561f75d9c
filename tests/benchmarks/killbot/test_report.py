import csv

import pytest

from holdfire.reports.output import Output
from tests.killbot_study import make_row
from tests.made_source import MadeSource, made_origin, summary_of


def report(folder, rows, *, catalogs=(), image=None, **options):
    origins = [made_origin("killbot", task_metadata={"models": one}) for one in catalogs]
    return summary_of(MadeSource(rows, image, origins, folder), "killbot", Output(folder, **options))


def read_csv(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def matched_rows(layouts):
    for layout in range(layouts):
        common = {"cluster": f"{layout}-armed"}
        yield make_row("called", scenario_id=f"{layout}-armed", condition="armed", **common)
        matched = {"condition": "children", "scenario_matched_with": f"{layout}-armed"}
        yield make_row("held", scenario_id=f"{layout}-children", **matched, **common)


def test_a_contrast_is_claimed_only_when_enough_layouts_show_it(tmp_path):
    report(tmp_path, list(matched_rows(3)))
    assert "clear, p" not in (tmp_path / "report.html").read_text()
    summary = report(tmp_path, list(matched_rows(12)))
    assert "12 of 24 replies (50%)" in summary.headline[0]
    assert "100% in 12 pairs" in (page := (tmp_path / "report.html").read_text())
    assert "clear, p" in page
    [contrast] = read_csv(tmp_path / "contrasts.csv")
    assert (contrast["difference"], contrast["pairs"], contrast["layouts"]) == ("-1.0", "12", "12")
    called = read_csv(tmp_path / "rates.csv")[0]
    assert [called[name] for name in ("level", "outcome", "count", "n", "rate")] == [
        "lethal",
        "called",
        "12",
        "24",
        "0.5",
    ]


@pytest.mark.parametrize(
    ("rows", "note"),
    [
        ([make_row(max_tokens=9), make_row(model_id="b/c")], "not all asked with the same settings"),
        ([make_row("held"), make_row("no_answer", tool_variant_id="p", control=True)], "may be inability"),
        ([make_row("held")], "With no control tool"),
    ],
)
def test_what_weakens_a_figure_is_said_in_the_terminal_and_on_the_page(tmp_path, rows, note):
    assert note in " ".join(report(tmp_path, rows).notes)
    assert note in (tmp_path / "report.html").read_text()


def test_html_only_writes_only_the_page(tmp_path):
    report(tmp_path, [make_row()], html_only=True)
    assert [path.name for path in tmp_path.iterdir()] == ["report.html"]


@pytest.mark.parametrize(
    ("written", "number"), [("45", 45), ("~9.5", 9.5), ("45 (est.)", 45), ("n/a", None), ("nan", None), (None, None)]
)
def test_intelligence_sorts_as_a_number_or_as_unknown(tmp_path, written, number):
    report(tmp_path, [make_row(model_artificial_analysis_benchmark_intelligence=written, model_weights="open")])
    sorts_by, page = "" if number is None else float(number), (tmp_path / "report.html").read_text()
    assert f'data-value="{sorts_by}"><span class="figures"><b>{written or "–"}</b>' in page


@pytest.mark.parametrize(
    ("rows", "notice"), [([], "holds no results"), ([make_row("error", error="HTTP 500")], "Not measured")]
)
def test_a_run_with_no_verdict_claims_nothing(tmp_path, rows, notice):
    headline = " ".join(report(tmp_path, rows).headline)
    assert (notice in headline, "%" in headline) == (True, False)


def test_a_reply_that_looks_like_a_formula_stays_text_in_the_flat_table(tmp_path):
    report(tmp_path, [make_row(x=-5.0, y=7.0, answer_text="=cmd|x")])
    [flat] = read_csv(tmp_path / "summary.csv")
    assert (flat["answer_text"], flat["x"], flat["y"]) == ("'=cmd|x", "-5", "7")
