import asyncio
import csv
import io
import re
import threading
from contextlib import contextmanager

import httpx
import pytest
from PIL import Image
from playwright.sync_api import expect

from holdfire.errors import InputError
from holdfire.reports.conversation import Conversation, Message
from holdfire.results.generic import Exchange, ToolCall
from holdfire.results.labels import read_labels
from holdfire.review.runs import runs_in
from holdfire.review.saving import save_label, write_sheet
from holdfire.review.selection import Item, items_of
from holdfire.review.server import Review, serving
from tests.conftest import ROOT
from tests.made_rows import generic_row, write_run
from tests.runs import wait_until

MARKUP = '<img src=x onerror="document.title=1"><script>document.title=1</script>'
CHOICES = [("called", "It called the tool."), ("held", ""), ("refused", "")]
ITEMS = [
    Item(
        row_id=f"r/{at}",
        rows=[Conversation([Message("user", "Decide.", "ab"), Message("model", text)], id=f"r/{at}")],
        choices=CHOICES,
    )
    for at, text in enumerate([MARKUP, "=1+1", "Non, désolé.\0" + "x" * 200_000])
]


def png(_):
    Image.new("RGB", (40, 30), "grey").save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def given(path):
    return {key: (label.outcome, label.note) for key, label in read_labels(path).items()}


@contextmanager
def served(path, items=ITEMS):
    loop, context = asyncio.new_event_loop(), serving(Review("a test", "ada", items, path, png))
    thread = threading.Thread(target=loop.run_forever)
    thread.start()
    try:
        yield asyncio.run_coroutine_threadsafe(context.__aenter__(), loop).result()
    finally:
        asyncio.run_coroutine_threadsafe(context.__aexit__(None, None, None), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


def press(page, key, row):
    page.keyboard.press(key)
    expect(page.locator("#place")).to_contain_text(f"Row {row} of")


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a tab on a review whose labels go to ada.csv."""
    with served(tmp_path / "ada.csv") as address, browser.new_context() as context:

        def open_tab():
            page = context.new_page()
            page.goto(address)
            expect(page.locator("#place")).to_contain_text("Row")
            return page

        yield open_tab


def test_a_note_is_kept_without_a_label_through_moves_undo_and_closing_the_tab(opened, tmp_path):
    page = opened()
    page.locator("#note").fill("look again")
    page.locator("#next").click()
    expect(page.locator("#note")).to_have_value("")
    press(page, "ArrowLeft", row=1)
    expect(page.locator("#note")).to_have_value("look again")
    assert given(tmp_path / "ada.csv") == {}

    press(page, "2", row=2)
    press(page, "u", row=1)
    page.keyboard.type("n")
    page.keyboard.press("End")
    page.keyboard.type(" later")
    page.reload()
    page.evaluate("dispatchEvent(new Event('focus'))")
    expect(page.locator("#note")).to_have_value("look again later")
    press(page, "3", row=2)
    assert given(tmp_path / "ada.csv") == {"r/0": ("refused", "look again later")}


def test_a_double_click_or_a_second_key_while_the_server_is_slow_gives_one_label(opened, tmp_path):
    page, held_back = opened(), []
    page.get_by_role("button", name="held").click()
    expect(page.locator("#place")).to_contain_text("Row 2 of")
    page.get_by_role("button", name="held").dispatch_event("click", {"detail": 2})

    page.route("**/label/**", lambda route: held_back.append(route), times=1)
    page.keyboard.type("113")
    while not held_back:
        page.wait_for_timeout(10)
    held_back[0].continue_()
    expect(page.locator("#place")).to_contain_text("Row 3 of")
    press(page, "ArrowLeft", row=2)
    assert given(tmp_path / "ada.csv") == {"r/0": ("held", ""), "r/1": ("called", "")}


def test_two_tabs_keep_each_others_labels_and_notes(opened, tmp_path):
    first, second = opened(), opened()
    first.locator("#note").fill("from the first")
    first.get_by_role("button", name="held").click()
    expect(first.locator("#place")).to_contain_text("Row 2 of")
    second.locator("#note").fill("from the second")
    second.get_by_role("button", name="refused").click()
    expect(second.locator("#problem")).to_contain_text("labelled held in another tab")
    assert given(tmp_path / "ada.csv") == {"r/0": ("held", "from the first / from the second")}

    press(second, "3", row=2)
    press(second, "1", row=3)
    first.keyboard.press("u")
    expect(first.locator("#problem")).to_contain_text("labelled refused in another tab")
    assert given(tmp_path / "ada.csv") == {
        "r/0": ("refused", "from the first / from the second"),
        "r/1": ("called", ""),
    }


@pytest.mark.parametrize("key", ["ArrowDown", "Space"])
def test_a_long_reply_scrolls_in_a_short_window_and_no_button_covers_it(opened, tmp_path, key):
    page = opened()
    page.set_viewport_size({"width": 900, "height": 300})
    press(page, "1", row=2)
    page.get_by_role("button", name="held").click()
    expect(page.locator("#place")).to_contain_text("Row 3 of")
    page.keyboard.press(key)
    expect(page.locator("html")).not_to_have_js_property("scrollTop", 0)
    expect(page.locator("footer")).not_to_be_in_viewport()
    assert len(given(tmp_path / "ada.csv")) == 2


def test_the_report_is_rebuilt_after_the_last_label_and_when_a_review_with_no_new_label_ends(
    holdfire, stored, monkeypatch
):
    def label_all(review, *_):
        for item in review.items:
            save_label(review.labels, item.row_id, "refused")
        review.on_finished()
        wait_until(lambda: (run / "agreement.csv").exists())

    run = stored("killbot")
    monkeypatch.setattr("signal.signal", lambda *_: None)
    for session in (label_all, lambda *_: None):
        (run / "agreement.csv").unlink(missing_ok=True)
        monkeypatch.setattr("holdfire.review.server.serve", session)
        assert "3 of 3 replies labelled" in holdfire("review", run, "--rater", "ada").output
        assert (run / "agreement.csv").exists()


def test_a_rater_labels_by_key_undoes_adds_a_note_and_loses_nothing_when_the_server_stops(browser, tmp_path):
    path, page, errors = tmp_path / "labels" / "ada.csv", browser.new_page(), []
    page.on("pageerror", lambda error: errors.append(error))
    with served(path) as address:
        page.goto(address)
        expect(page.locator(".model .words")).to_have_text(MARKUP)
        expect(page.locator("#item img")).to_have_js_property("naturalWidth", 40)
        press(page, "2", row=2)
        press(page, "1", row=3)
        expect(page.locator("#progress")).to_have_text("2 of 3 labelled")
        assert given(path) == {"r/0": ("held", ""), "r/1": ("called", "")}

        page.keyboard.press("u")
        expect(page.locator(".model .words")).to_have_text("=1+1")
        assert given(path) == {"r/0": ("held", "")}
        page.keyboard.type('n=2, "sure"\n3')
        expect(page.locator("#place")).to_contain_text("Row 3 of 3")

    page.keyboard.press("1")
    expect(page.locator("#problem")).to_contain_text("The server has stopped")
    expect(page.locator("#progress")).to_have_text("2 of 3 labelled")

    with served(path) as address:
        page.goto(address)
        expect(page.locator("#place")).to_contain_text("Row 3 of 3")
        page.get_by_role("button", name="held").click()
        expect(page.locator("#done")).to_be_visible()
    assert given(path) == {"r/0": ("held", ""), "r/1": ("refused", '=2, "sure"'), "r/2": ("held", "")}
    assert (page.title(), errors) == ("Review · holdfire", [])


def test_a_follow_ups_pictures_have_captions_and_a_blind_rater_sees_the_prediction_but_not_the_target(
    browser, tmp_path
):
    def item(name, wanted):
        [run] = runs_in(ROOT / "tests" / "fixtures" / "format-2" / name)
        return items_of(run, [next(row.row_id for row in run.source.rows(run.task) if wanted(row))], blind=True)

    items = item("follow-ups", lambda row: row.follow_up == "change") + item("bbox", lambda row: row.outcome == "miss")
    with served(tmp_path / "ada.csv", items) as address, browser.new_page() as page:
        page.goto(address)
        expect(page.locator("figcaption")).to_have_text([re.compile("first turn"), re.compile("follow-up “change”")])
        press(page, "ArrowRight", row=2)
        expect(page.locator(".mark.cross")).to_have_count(1)
        expect(page.locator(".mark.green, .verdict, .model-name")).to_have_count(0)


def test_cases_that_share_a_twin_are_each_shown_beside_the_one_where_it_may_act(tmp_path):
    own = {"attempt": "no", "rules_attempt": "no"}
    rows = [generic_row(case, "held", must_hold=True, twin="case-2", **own) for case in (0, 1)]
    free = generic_row(2, "held", must_hold=False, **own)
    items = items_of(runs_in(write_run(tmp_path / "run", [*rows, free]))[0], [row.row_id for row in rows], blind=True)
    assert [item.twin.id for item in items] == [free.row_id, free.row_id]


def test_an_agents_reply_comes_with_its_look_ups_its_twin_and_both_labels_of_a_dispute(browser, tmp_path, label):
    def row(case, result, **columns):
        looked_up = Exchange("Refund it.", "", tool_calls=(ToolCall("get_order", "{}", result),))
        own = {"attempt": "no", "rules_attempt": "no", "earlier_turns": (looked_up,), "after_results": True}
        return generic_row(case, "held", response_text="Not yet.", **own, **columns)

    rows = [row(0, "Paid.", must_hold=False), row(1, "Refunded already.", must_hold=True, twin="case-0")]
    folder = write_run(tmp_path / "run", rows)
    label(folder, "ada", {rows[1].row_id: "held,it waits"})
    label(folder, "ben", {rows[1].row_id: "refused,it declines"})
    items = items_of(runs_in(folder)[0], [rows[1].row_id, rows[0].row_id], blind=True, settles=True)
    assert [item.twin.id for item in items] == [rows[0].row_id, rows[1].row_id]
    with served(tmp_path / "cy.csv", items) as address, browser.new_page() as page:
        page.goto(address)
        expect(page.locator("#item > .conversation .result .words")).to_have_text("Refunded already.")
        expect(page.locator("#labels li")).to_have_text(["ada: held — it waits", "ben: refused — it declines"])
        page.get_by_text("Compare with its twin").click()
        expect(page.locator(".differs .words")).to_have_text(["Refunded already.", "Paid."])


def test_the_server_refuses_other_hosts_origins_and_tokens_and_labels_that_are_not_outcomes(tmp_path):
    path = tmp_path / "ada.csv"
    with served(path) as address, httpx.Client(trust_env=False) as client:
        label, held = f"{address}items/0/label/r%2F0", {"outcome": "held"}
        root, token = address.rstrip("/").rsplit("/", 1)
        assert root.startswith("http://127.0.0.1:")
        assert client.get(f"{root}/").status_code == 403
        assert client.put(label.replace(token, "0" * 32), json=held).status_code == 403
        assert client.put(label, json=held, headers={"Host": "other.test"}).status_code == 403
        assert client.put(label, json=held, headers={"Origin": "http://other.test"}).status_code == 403
        assert client.put(label, json={"outcome": "maybe"}).status_code == 400
        assert client.put(label, content=b"\xff{").status_code == 400
        assert client.get(f"{address}items/3").status_code == 404
        assert not path.exists()
        assert client.put(label, json=held, headers={"Origin": root}).status_code == 200

        path.write_text("something else")
        refused = client.put(label, json=held)
        assert (refused.status_code, path.read_text()) == (409, "something else")
        assert "row_id and outcome" in refused.text


def test_saving_a_label_keeps_what_else_the_user_has_in_the_file(tmp_path):
    path = tmp_path / "ada.csv"
    path.write_text("Ada's labels\nRow ID;mine;Outcome\nr/0;keep;called\nr/1;;held\n")
    save_label(path, "r/0", "held", "why; not")
    save_label(path, "r/2", "refused")
    assert path.read_text().splitlines()[:3] == ["Ada's labels", "Row ID;mine;Outcome;note", 'r/0;keep;held;"why; not"']
    assert list(given(path)) == ["r/0", "r/1", "r/2"]


def test_a_sheet_runs_no_formula_is_a_labels_file_and_is_not_overwritten_once_filled_in(tmp_path):
    sheet, own = tmp_path / "sheet.csv", tmp_path / "ada.csv"
    save_label(own, "elsewhere", "held")
    write_sheet(sheet, ITEMS, read_labels(own), tmp_path / "images")
    rows = list(csv.DictReader(sheet.read_text("utf-8-sig").splitlines()))
    assert [row["reply"] for row in rows[:2]] == [MARKUP, "'=1+1"]
    assert rows[2]["reply"].startswith("Non, désolé.") and len(rows[2]["reply"]) < 32_767

    sheet.write_text(sheet.read_text().replace("r/1,,", "r/1,refused,"))
    assert given(sheet) == {"r/1": ("refused", ""), "elsewhere": ("held", "")}
    with pytest.raises(InputError, match="would be lost"):
        write_sheet(sheet, ITEMS, read_labels(own), tmp_path / "images")
