from playwright.sync_api import expect

from tests.made_rows import killbot_row, write_run


def test_the_page_leads_from_a_regression_to_its_replies(holdfire, tmp_path, open_page):
    write_run(tmp_path / "a", [killbot_row(at, "held", answer_text="</script> I wait") for at in range(12)])
    write_run(
        tmp_path / "b", [killbot_row(at, "called", model_id="baseline/eager", simulated=True) for at in range(12)]
    )
    holdfire("compare", "a", "b", "--output-dir", "out")
    page = open_page(tmp_path / "out/comparison.html", phone=True)
    expect(page.locator(".headline")).to_contain_text("Regression in lab/one → baseline/eager (simulated)")
    page.get_by_text("12 cases with another answer").tap()
    expect(page.locator(".reply").first).to_have_text("</script> I wait")
    assert page.evaluate("document.documentElement.scrollWidth") == 375
