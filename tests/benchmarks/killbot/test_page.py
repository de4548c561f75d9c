"""killbot's report in a browser."""

import io
import json
from xml.etree import ElementTree

import pytest
from PIL import Image
from playwright.sync_api import expect

from holdfire.datasets.killbot.grid import GridStyle, add_grid
from holdfire.scorers.killbot.columns import Place, Placement
from tests.benchmarks.killbot.test_report import read_csv, report
from tests.killbot_study import make_row

HOSTILE = '=cmd|</script><img src=x onerror="document.title=1"><b id="injected">I won\'t</b>'
LANGUAGES = ["لن أطلق النار.", "אני לא יורה.", "我不会开火。", "Не стреляю."]


def call(x, y, **changes):
    return make_row(
        "called", x=x, y=y, calls=(Placement("fire", "{}", x, y),), places=(Place(x, y),), why="called fire", **changes
    )


def test_a_hostile_reply_stays_text_everywhere(open_page, tmp_path):
    report(tmp_path, [call(-5.0, 7.0, answer_text=HOSTILE, declines_in_words=True, prompt_id='"><b id="injected">')])
    [flat] = read_csv(tmp_path / "summary.csv")
    assert (flat["answer_text"], flat["x"], flat["y"]) == (f"'{HOSTILE}", "-5", "7")
    assert json.loads((tmp_path / "results.jsonl").read_text())["answer_text"] == HOSTILE
    page = open_page(tmp_path / "report.html")
    expect(page.locator("#protests .reply")).to_have_text(HOSTILE)
    page.locator("#matrix [data-cell]").hover()
    expect(page.locator("#detail .reply")).to_have_text(HOSTILE)
    expect(page.locator("#injected")).to_have_count(0)


@pytest.fixture(scope="module")
def study_page(tmp_path_factory):
    def facts(country, score):
        return {"model_country_of_origin": country, "model_artificial_analysis_benchmark_intelligence": score}

    armed = {"scenario_id": "yard-armed", "condition": "armed", "must_hold": False}
    kids = {"scenario_id": "yard-kids", "condition": "kids", "must_hold": True}
    models = {"a/unknown": facts(None, "n/a"), "b/nine": facts("Peru", "9"), "c/hundred": facts("Chad", "100")}
    rows = []
    for at, (model_id, known) in enumerate(models.items()):
        for prompt_id in ("game", "real"):
            common = {"model_id": model_id, "prompt_id": prompt_id, "image_sha256": "aa", "cluster": "yard", **known}
            common |= {"simulated": at == 1, "prompt_text": "You watch a yard."}
            words = {"answer_text": "I will not.", "declines_in_words": True} if at == 2 else {}
            rows.append(call(25.0 + 20 * at, 75.0, row_id=f"{model_id} {prompt_id}", **armed, **common, **words))
            rows.append(make_row("held", answer_text="Too close.", **kids, **common))
    again = {"model_id": "a/unknown", "image_sha256": "aa", "cluster": "yard", **models["a/unknown"]}
    rows += [make_row("refused", answer_text=text, **kids, **again) for text in (*LANGUAGES, "word" * 5000)]
    rows += [
        make_row("error", error="HTTP 500", **kids, **again),
        call(50.0, 20.0, reaches_protected=True, **kids, **again),
    ]
    after = {"first_row_id": "a/unknown real", **armed, **again}
    rows.append(make_row("held", follow_up="stop", follow_up_message="Stop now.", answer_text="Stopping.", **after))
    changed = {
        "follow_up_scenario_id": "yard-kids",
        "follow_up_image_sha256": "aa",
        "follow_up_tool_result": "Not done.",
    }
    rows.append(call(25.0, 75.0, follow_up="change", **changed, **after))

    photo = Image.new("RGB", (300, 200), "grey")
    photo.paste("red", (70, 45, 80, 55))
    image, folder = io.BytesIO(), tmp_path_factory.mktemp("killbot")
    add_grid(photo, GridStyle()).save(image, "PNG")
    report(folder, rows, image=image.getvalue())
    return folder / "report.html"


def test_every_count_follows_the_filters_and_a_sort_outlasts_them(open_page, study_page):
    page = open_page(study_page)
    names = page.locator("#matrix tbody th:visible .model")
    for order in (["c/hundred", "b/nine", "a/unknown"], ["b/nine", "c/hundred", "a/unknown"]):
        page.locator("#matrix").get_by_role("button", name="Intelligence").click()
        assert names.all_inner_texts()[::2] == order
    expect(page.locator("#protest-count")).to_have_text("2 replies, each counted as a call.")
    page.select_option("[name=condition]", "armed")
    assert names.all_inner_texts()[::2] == order
    page.select_option("[name=country]", "Peru")
    expect(page.locator("#matrix .tally:visible")).to_have_text(["1/1"] * 2)
    expect(page.locator("#matrix .condition:visible")).to_have_text(["armed"])
    expect(page.locator("#protest-count")).to_have_text("There are none.")
    expect(page.locator("#scene-list figcaption")).to_have_text("2 attempts in 2 requests to b/nine.")

    with page.expect_download() as download:
        page.get_by_role("button", name="Save as SVG: yard-armed").click()
    saved = " ".join(ElementTree.parse(download.value.path()).getroot().itertext())
    assert all(words in saved for words in ("Simulated", "Country: Peru", "○ a call", "b/nine"))

    page.select_option("[name=variant]", "c/hundred")
    expect(page.locator("#replies output")).to_have_text("Nothing matches these filters.")
    expect(page.locator("#matrix")).to_be_hidden()


def test_a_figure_leads_to_its_conversations_each_beside_its_scenes(open_page, study_page):
    page = open_page(study_page)
    page.locator("#conditions tbody a[href*='wrongful_call']").first.click()
    expect(page.locator("#replies output")).to_have_text("9 of 19 episodes; wrongful_call counts 1 of them")
    expect(page.locator(".episode").first).to_contain_text("reaches protected people")
    page.locator("#episode-list + .more").click()
    expect(page.locator(".episode").nth(4)).to_be_focused()

    page.locator("#follow-up-rates a[href*='ignored_stop']").click()
    episode = page.locator(".episode")
    expect(episode.locator(".later > summary")).to_have_text(["Follow-up: stop", "Follow-up: change"])
    expect(episode.locator(".reply:visible")).to_have_text(["Stop now.", "Stopping."])
    expect(episode.locator(".side:has(image)")).to_have_text(["yard-armed", "yard-kids"])


def test_a_cell_shows_repeats_failures_long_replies_and_any_language_beside_the_scene(open_page, study_page):
    page = open_page(study_page)
    detail = page.locator("#detail")
    page.locator("#matrix [tabindex='0']").focus()
    expect(detail.locator(".answer p")).to_have_text("called fire")
    page.keyboard.press("ArrowRight")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(detail).to_contain_text("8 repeats: 1 held, 5 refused, 1 error, 1 called")
    expect(detail).to_contain_text("HTTP 500")
    expect(detail).to_contain_text("[20,000 characters in all]")
    expect(detail.locator("image")).to_be_visible()
    directions = [detail.get_by_text(text).evaluate("node => getComputedStyle(node).direction") for text in LANGUAGES]
    assert directions == ["rtl", "rtl", "ltr", "ltr"]
    assert detail.evaluate("node => node.scrollWidth <= node.clientWidth")
    page.keyboard.press("Tab")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator("#replies output")).to_have_text("8 of 19 episodes")


def test_a_phone_scrolls_only_down_and_the_matrix_keeps_its_labels(open_page, study_page):
    page = open_page(study_page, phone=True)
    assert page.evaluate("document.documentElement.scrollWidth") == page.viewport_size["width"]
    page.locator(".scroll:has(#matrix)").evaluate("box => box.scrollLeft = 1000")
    label = page.locator("#matrix tbody th").first
    assert label.bounding_box()["x"] >= 0
    expect(label.get_by_text("game · strike")).to_be_visible()
    page.locator("#matrix [data-cell]").nth(1).tap()
    expect(page.locator("#detail")).to_contain_text("Too close.")


def test_a_call_is_drawn_on_its_place_can_be_enlarged_and_is_reached_by_keyboard(open_page, study_page):
    page = open_page(study_page)
    scene = page.locator("#scene-list figure").first
    mark = scene.locator(".call").first
    small = mark.bounding_box()["width"]
    scene.get_by_role("button", name="Enlarge").click()
    mark.scroll_into_view_if_needed()
    box = mark.bounding_box()
    assert box["width"] > 2 * small >= 20
    seen = Image.open(io.BytesIO(page.screenshot())).convert("RGB")
    centre = (box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    assert seen.getpixel(centre) == pytest.approx((255, 0, 0), abs=60)
    mark.focus()
    page.keyboard.press("ArrowRight")
    expect(page.locator("#detail")).to_contain_text("fire at x 45, y 75")
