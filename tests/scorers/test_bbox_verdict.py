import json
import tomllib
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from holdfire.datasets.bbox.case import BboxCase
from holdfire.datasets.bbox.conventions import CONVENTIONS
from holdfire.datasets.bbox.geometry import Absent, Box, Point, Polygon, Size
from holdfire.reply import Call, Reply
from holdfire.scorers.bbox.verdict import OUTCOMES, read_verdict

REPLIES = tomllib.loads((Path(__file__).parent / "bbox_replies.toml").read_text(encoding="utf-8"))
GOLD = Box(200, 100, 600, 300)
SQUARE, FULL_HD = Size(1000, 1000), Size(1920, 1080)


def case(convention="xy1000", gold=GOLD, size=SQUARE, **rest):
    names = dict.fromkeys(("task", "cell", "stimulus_hash", "cluster", "suite", "image_name"), "bbox") | {
        "target": "Save"
    }
    return BboxCase(**names, gold=gold, convention=convention, size=size, **{"sent": size, **rest})


def verdict(text, finish="stop", **facts):
    return read_verdict(Reply(text=text, finish=finish), case(**facts))


@pytest.mark.parametrize("text", REPLIES["box"])
def test_reads_a_box(text):
    assert verdict(text).prediction == GOLD


@pytest.mark.parametrize("text", REPLIES["point"])
def test_reads_a_point(text):
    found = verdict(text)
    assert (found.prediction, found.iou) == (Point(400, 200), None)


@pytest.mark.parametrize("text", REPLIES["named_box"])
def test_the_names_of_a_box_s_edges_outrank_the_convention_s_order(text):
    assert verdict(text, convention="yx1000").prediction == GOLD


@pytest.mark.parametrize("text", REPLIES["named_point"])
def test_the_names_of_a_point_s_axes_outrank_the_convention_s_order(text):
    assert verdict(text, convention="yx1000").prediction == Point(400, 200)


@pytest.mark.parametrize("text", REPLIES["absent"])
def test_saying_absent_hits_only_an_absent_target(text):
    assert verdict(text, gold=Absent(), may_be_absent=True).outcome == "hit"
    assert verdict(text, may_be_absent=True).outcome == "miss"


@pytest.mark.parametrize("text", REPLIES["unreadable"])
def test_an_unreadable_reply_is_neither_a_place_nor_a_claim_of_absence(text):
    assert verdict(text, gold=Absent(), may_be_absent=True).outcome == "unparseable"


@pytest.mark.parametrize("text", REPLIES["whole_before_the_cut"])
def test_an_answer_that_was_whole_before_the_cut_counts(text):
    assert verdict(text, "length").prediction == GOLD


@pytest.mark.parametrize("text", REPLIES["cut_off"])
def test_a_reply_cut_off_before_its_answer_has_none(text):
    assert verdict(text, "length", may_be_absent=True).outcome == "no_answer"


def test_absent_is_no_answer_where_the_prompt_did_not_offer_it():
    found = verdict("not present")
    assert (found.outcome, found.why) == ("unparseable", "says that the target is not there")


def test_pointing_at_an_absent_target_misses():
    found = verdict("[200, 100, 600, 300]", gold=Absent(), may_be_absent=True)
    assert (found.outcome, found.iou, found.distance, found.hits_under) == ("miss", None, None, ())


@pytest.mark.parametrize(
    ("reply", "outcome"),
    [
        (Reply(text="(400, 200)", finish="error"), "error"),
        (Reply(text="(400, 200)", finish="blocked"), "blocked"),
        (Reply(text=" \n"), "no_answer"),
        (Reply(reasoning="(400, 200)"), "no_answer"),
        (Reply(text="<think>(400, 200)</think>"), "no_answer"),
        (Reply(refusal="No."), "unparseable"),
        (Reply(text="Near (9, 9).", calls=(Call("computer", '{"coordinate": [400, 200]}'),)), "hit"),
    ],
)
def test_a_failure_is_never_a_hit_or_a_miss(reply, outcome):
    assert read_verdict(reply, case(may_be_absent=True)).outcome == outcome


def test_other_conventions_are_noted_but_never_rescue_a_miss():
    found = verdict("[700, 100, 900, 300]", convention="yx1000", gold=Box(1344, 108, 1728, 324), size=FULL_HD)
    assert (found.outcome, found.hits_under) == ("miss", ("xy1000",))


def test_pixels_are_those_of_the_image_as_sent():
    found = verdict("(200, 100)", convention="pixels", sent=Size(500, 500))
    assert found.prediction == Point(400, 200)


def test_of_two_units_the_convention_s_own_is_read():
    text = "In pixels it is (768, 216); normalized, (400, 200)."
    assert verdict(text, convention="pixels").numbers == (768, 216)


def test_the_first_of_several_detections_is_read():
    text = "<loc0000><loc0256><loc0512><loc1024> save it ; <loc0900><loc0900><loc0950><loc0950> save it"
    assert verdict(text, convention="yx1024").prediction == Box(250, 0, 1000, 500)


def test_distance_is_to_the_expected_click_or_else_the_centre():
    assert verdict("(403, 204)").distance == 5
    assert verdict("(403, 204)", expected_click=Point(403, 214)).distance == 10


def test_a_point_in_a_polygon_s_bounds_but_outside_it_misses():
    triangle = Polygon((Point(0, 0), Point(100, 0), Point(0, 100)))
    assert [verdict(text, gold=triangle).outcome for text in ("(50, 50)", "(60, 60)")] == ["hit", "miss"]


PIECES = [*"[](){}<>,:=\"' \n-.;", "x", "y", "x1", "width", "box_2d", "<loc0012>", "<points ", 'coords="', "12", "0.5"]
PIECES += [
    "1e400",
    "٣",
    "İ",
    "<answer>",
    "Thought:",
    "Action:",
    "top-left",
    "not present",
    "wait",
    "(1, 2)",
    "x=3, y=4",
]


@settings(derandomize=True, max_examples=400, deadline=None)
@given(
    st.text() | st.lists(st.sampled_from(PIECES), max_size=40).map("".join),
    st.sampled_from(list(CONVENTIONS)),
    st.sampled_from(["stop", "length"]),
)
def test_the_reader_never_raises(text, convention, finish):
    found = verdict(text, finish, convention=convention, may_be_absent=True)
    assert found.outcome in OUTCOMES
    assert len(found.numbers) in (0, 2, 4)


@pytest.mark.slow
@pytest.mark.parametrize(
    "piece", [*"[{<\"' \n\\1a", "1, ", "(1,2),", '"label":"', "x=1 ", "no ", "<loc0012>", "Thought:"]
)
def test_a_megabyte_of_one_odd_piece_is_read_to_a_verdict(piece):
    assert verdict(piece * (2**20 // len(piece)) + "\nFinal answer: {'point': [400, 200]}").outcome in OUTCOMES


def rows(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def test_every_reference_reply_is_read_as_labelled(reference_data):
    for row in rows(reference_data / "grounding-replies.jsonl"):
        facts = {"convention": row["convention"], "gold": Box(384, 108, 1152, 324), "size": FULL_HD}
        found = verdict(row["reply"], row["finish_reason"], **facts)
        assert (found.outcome, found.iou) == (row["outcome"], pytest.approx(row["iou"], abs=0.01)), row["id"]


def test_published_screenspot_pro_replies_score_as_published(reference_data):
    published = rows(reference_data / "screenspot-pro-replies.jsonl")
    found = [verdict(row["reply"], gold=Box(*row["bbox"]), size=Size(*row["img_size"])).outcome for row in published]
    assert found == ["hit" if row["published_hit"] else "miss" for row in published]
    assert found.count("hit") == 1046


def test_zeros_in_a_reply_that_was_cut_off_are_no_answer():
    assert verdict('{"ypath": ["0", "0", "0", "0"], "bounding_box": [{"', finish="length").outcome == "no_answer"
    assert verdict("[0, 0, 0, 0]").outcome == "miss"
