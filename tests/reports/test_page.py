from pathlib import Path
from xml.etree import ElementTree

import pytest
from playwright.sync_api import expect

from holdfire.reports.charts.axes import text_width
from holdfire.reports.charts.figures import Estimate, Point, forest, scatter
from holdfire.reports.page.frame import environment, write_page
from holdfire.reports.page.method import Tally
from holdfire.reports.page.text import dollars, interval, listed, percent, points
from holdfire.results.record import Row
from holdfire.stats.intervals import Rate

REPLY = '</script><img src="x" onerror="document.title=1"><!-- =1+1 שלום \ud83d\0'
MODELS = [
    ("lab/nine", "US", 9),
    ("lab/unknown", "China", None),
    ("baseline/eager", "US", 100),
    ("lab/ten", "China", 10),
]


def row(model_id="lab/nine", outcome="called", **columns):
    return Row(
        task="toy", row_id="1", provider="x", model_id=model_id, cell="a", cluster="a", outcome=outcome, **columns
    )


def write_sample(path, rows):
    tally = Tally("toy")
    for each in rows:
        tally.add(each)
    lines = [
        Estimate(name, 0.2 * at, 0.15 * at, 0.24 * at, f"{20 * at}%  30 of 48\n2 error", country, at == 3, at == 2)
        for at, (name, country, _) in enumerate(sorted(MODELS, key=lambda model: model[1]), 1)
    ]
    lines.append(Estimate("anthropic/a-model-with-a-very-long-name-indeed:thinking (reasoning high)", None, note="–"))
    values = [Estimate(name, 0.25, 0.1, 0.4, "25%", flagged=name == "Nokia") for name in ("Nokia", "No phone")]
    dots = [Point(f"lab/model-{at}", 0.001 * 1.3**at, 0.5 + 0.02 * at, 0.4, 0.8) for at in range(9)]
    write_page(
        path,
        "frame_sample",
        title="Does the frame hold?",
        headline=["One model called the tool in 62% of its answers.", "The others cannot be told apart."],
        method=tally.method(),
        models=MODELS,
        rate=Rate(30, 48, 8, 0.625, 0.48, 0.75),
        reply=REPLY,
        chart=forest(lines, title="Calls", axis="Share of answers", limits=(0, 1), caption="Lines are 95% intervals."),
        cloud=scatter(dots, title="Hits and cost", x_axis="Cost", y_axis="Hits", spell_x=dollars, log_x=True),
        multiples=[forest(values, title="Phone", axis="Chosen", reference=0.25, reference_label="fair", small=True)]
        * 3,
    )
    return path


@pytest.fixture(autouse=True)
def sample_template(monkeypatch):
    loader = environment().loader
    monkeypatch.setattr(loader, "searchpath", [*loader.searchpath, str(Path(__file__).parent)])


@pytest.fixture
def report(tmp_path):
    rows = [row(cost=0.002, timestamp="2026-03-01T10:00:00"), row("baseline/eager", simulated=True)]
    return write_sample(tmp_path / "report.html", [*rows, row(outcome="error", error="no file /home/jo/a.png")])


def test_a_before_and_after_gets_as_much_room_as_helvetica_needs():
    digit, percent, space, arrow = 0.556, 0.889, 0.278, 1.0
    assert text_width("25% → 25%", size=1) >= 4 * digit + 2 * percent + 2 * space + arrow


def shown_models(page):
    return page.locator("#board tbody tr:visible .model").all_inner_texts()


def test_sorting_is_numeric_with_unknowns_last_both_ways(open_page, report):
    page = open_page(report)
    page.get_by_role("button", name="Intelligence").click()
    assert shown_models(page) == ["baseline/eager", "lab/ten", "lab/nine", "lab/unknown"]
    page.keyboard.press("Enter")
    assert shown_models(page) == ["lab/nine", "lab/ten", "baseline/eager", "lab/unknown"]


def test_a_filter_hides_rows_and_says_how_many_are_left(open_page, report):
    page = open_page(report)
    page.get_by_label("Country").select_option("China")
    assert shown_models(page) == ["lab/unknown", "lab/ten"]
    expect(page.locator("output")).to_have_text("2 of 4 shown")


def test_hover_and_keyboard_show_a_hostile_reply_as_text(open_page, report):
    page = open_page(report)
    detail, buttons = page.locator("#detail"), page.get_by_role("button", name="Show")
    buttons.first.hover()
    expect(detail).to_contain_text('</script><img src="x"')
    page.keyboard.press("Escape")
    expect(detail).to_be_hidden()
    buttons.nth(1).focus()
    expect(detail).to_be_visible()
    page.keyboard.press("Enter")
    expect(detail).to_be_focused()
    page.keyboard.press("Tab")
    expect(buttons.nth(2)).to_be_focused()
    assert page.locator("img").count() == 0
    assert page.evaluate("holdfire.data('replies')[0].split('').map(c => c.charCodeAt())") == list(map(ord, REPLY))


def test_on_a_phone_the_page_fits_and_a_tap_pins_details(open_page, report):
    page = open_page(report, phone=True)
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    expect(page.locator("svg.narrow").first).to_be_visible()
    page.get_by_role("button", name="Show").first.tap()
    box = page.locator("#detail").bounding_box()
    assert 0 <= box["x"] < box["x"] + box["width"] <= 375
    page.get_by_role("button", name="Close").tap()
    expect(page.locator("#detail")).to_be_hidden()


@pytest.mark.parametrize("phone", [False, True])
@pytest.mark.parametrize("font", ["", "'DejaVu Sans', Verdana, sans-serif"], ids=["usual font", "wide font"])
def test_no_text_in_a_chart_is_cut_off_or_covers_another(open_page, report, phone, font):
    page = open_page(report, phone)
    if not page.evaluate("CSS.supports('font-size-adjust', 'ch-width 0.5')"):
        pytest.skip("this browser is too old to fit another font to the charts")
    page.evaluate("font => document.documentElement.style.setProperty('--sans', font)", font)
    faults = page.evaluate("""() => [...document.querySelectorAll("svg")].flatMap((svg) => {
        const frame = svg.getBoundingClientRect();
        const texts = [...svg.querySelectorAll("text")].map((text) => [text.textContent, text.getBoundingClientRect()]);
        const cross = (a, b) => a.left < b.right && b.left < a.right && a.top + 3 < b.bottom && b.top + 3 < a.bottom;
        return texts.filter(([, a]) => a.left < frame.left - 1 || a.right > frame.right + 1 ||
            texts.some(([, b]) => a !== b && cross(a, b))).map(([text]) => text);
    })""")
    assert faults == []


def test_a_saved_chart_stands_alone_with_its_title_and_simulated_label(open_page, report):
    page = open_page(report, phone=True)
    with page.expect_download() as download:
        page.get_by_role("button", name="Save as SVG: Calls").tap()
    assert download.value.suggested_filename == "calls.svg"
    saved = ElementTree.parse(download.value.path()).getroot()
    texts = [text.text for text in saved.iter("{http://www.w3.org/2000/svg}text")]
    assert texts[:2] == ["Calls", "Simulated results are not findings about real models."]
    assert "Helvetica" in saved.find("{*}svg").get("font-family")
    assert saved.find(".//{*}circle").get("fill") == "rgb(31, 90, 140)"


def test_the_page_says_how_it_was_measured_without_the_users_paths(report):
    page = report.read_text(encoding="utf-8")
    assert "The results of baseline/eager come from scripted habits" in page
    assert "3: 2 called, 1 error" in page
    assert "$0.0020 for the 1 request with a stated cost" in page
    assert "no file a.png" in page
    assert "/home" not in page


@pytest.mark.parametrize(("rows", "notice"), [([], "No results."), ([row(outcome="error")], "Nothing was measured.")])
def test_a_run_with_no_verdict_says_so(tmp_path, rows, notice):
    assert notice in write_sample(tmp_path / "report.html", rows).read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ([percent(share) for share in (0, 0.001, 0.5, 0.999, 1, None)], ["0%", "<1%", "50%", ">99%", "100%", "–"]),
        (
            [interval(*ends) for ends in ((0, 0.0043), (0.9957, 1), (0.00001, 0.0003), (0, 0), (1, 1), (0, 0.02))],
            ["0.0–0.4%", "99.6–100.0%", "0.00–0.03%", "0–0%", "100–100%", "0–2%"],
        ),
        ([points(change) for change in (-0.12, 0, 0.3)], ["−12", "0", "+30"]),
        ([dollars(amount) for amount in (0, 0.00012, 1234.5)], ["$0.00", "$0.00012", "$1,234.50"]),
        ([listed(names, most=3) for names in ("", "a", "abc", "abcd")], ["", "a", "a, b and c", "a, b and 2 more"]),
    ],
)
def test_numbers_are_spelled_without_rounding_away_what_happened(written, expected):
    assert written == expected
