import msgspec
import pytest

from holdfire.benchmarks.bbox.row import BboxRow, size_of, without_raw
from holdfire.datasets.bbox.geometry import Absent, Box, Point, Polygon, Size
from holdfire.reply import Reply
from tests.bbox_calls import ERROR, HIT, PROMPT, call


def test_a_box_is_recorded_in_the_suites_own_order_whatever_the_convention():
    row = call("save", "[160, 40, 320, 120]", convention="pixels")
    assert (row.gold_box, row.pred_box, row.pred_click) == ((100, 200, 300, 600), (100, 200, 300, 400), (300, 200))
    assert (row.pred_numbers, row.hit, row.iou, row.distance_px) == ((160, 40, 320, 120), True, 0.5, 80)


def test_a_point_has_no_iou_and_is_measured_from_the_expected_click():
    row = call("save", "[200, 400]", expected_click=Point(317, 76))
    assert (row.pred_type, row.iou, row.distance_px, row.expected_click) == ("point", None, 5, (396.25, 190))


@pytest.mark.parametrize(("reply", "hit"), [(ERROR, None), ("", None), ("I like buttons.", False)])
def test_a_failure_is_neither_hit_nor_miss(reply, hit):
    row = call("save", reply)
    assert (row.hit, row.pred_type) == (hit, None)


def test_polygons_and_absent_targets_survive_the_results_file():
    polygon = call(1, HIT, gold=Polygon((Point(0, 0), Point(400, 0), Point(0, 400))))
    absent = call(2, "not present", gold=Absent(), may_be_absent=True)
    assert msgspec.json.decode(msgspec.json.encode([polygon, absent]), type=list[BboxRow]) == [polygon, absent]
    assert polygon.gold == Polygon((Point(0, 0), Point(500, 0), Point(0, 1000)))
    assert (absent.gold, absent.pred_type, absent.hit, absent.target_size) == (Absent(), "absent", True, "absent")


@pytest.mark.parametrize(("side", "size"), [(15, "tiny"), (16, "small"), (32, "medium"), (100, "large")])
def test_size_is_a_share_of_the_screenshot(side, size):
    assert size_of(Box(0, 0, side, side), Size(1000, 1000)) == size


@pytest.mark.parametrize("quoted", [PROMPT, PROMPT[10:50], "my secret"])
def test_an_error_that_quotes_the_prompt_or_reply_is_cut_short(quoted):
    row = without_raw(call("save", Reply(text="my secret", finish="blocked", cause=f"flagged:{quoted}")))
    assert row.error == row.why == "flagged:[quotation left out]"
    assert (row.prompt, row.response_text) == (None, None)
