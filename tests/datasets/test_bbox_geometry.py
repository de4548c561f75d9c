import pytest
from hypothesis import given
from hypothesis import strategies as st

from holdfire.datasets.bbox.geometry import Absent, Box, Point, Polygon, hits, iou

coordinates = st.floats(-1000, 10_000).map(lambda number: round(number, 2))
points = st.builds(Point, coordinates, coordinates)
boxes = st.builds(Box.between, points, points)

ELL = Polygon(tuple(Point(*xy) for xy in [(0, 0), (10, 0), (10, 2), (2, 2), (2, 10), (0, 10)]))


@given(boxes, boxes)
def test_iou_is_symmetric_and_within_0_and_1(a, b):
    assert iou(a, b) == iou(b, a)
    assert 0 <= iou(a, b) <= 1


@given(boxes)
def test_a_box_matches_itself_unless_it_has_no_area(box):
    assert iou(box, box) == (1 if box.area else 0)


@given(boxes, boxes, points)
def test_a_rectangular_polygon_behaves_as_its_box(gold, box, point):
    polygon = Polygon(gold.points)
    assert polygon.overlap(box) == pytest.approx(gold.overlap(box), abs=1e-4)
    assert polygon.contains(point) == gold.contains(point)


def test_iou_of_a_known_pair():
    assert iou(Box(0, 0, 4, 4), Box(2, 2, 6, 6)) == pytest.approx(4 / 28)


def test_an_edge_counts_even_after_a_change_of_scale_has_rounded_it():
    assert 0.1 * 3 > 0.3
    assert Box(0, 0, 0.3, 1).contains(Point(0.1 * 3, 1))
    assert not Box(0, 0, 0.3, 1).contains(Point(0.3001, 1))


@pytest.mark.parametrize(
    ("x", "y", "inside"), [(1, 1, True), (10, 2, True), (2, 6, True), (5, 5, False), (-1, 2, False)]
)
def test_a_concave_polygon_holds_its_sides_but_not_its_hollow(x, y, inside):
    assert ELL.contains(Point(x, y)) is inside


def test_a_concave_polygon_s_area_centre_and_overlap():
    assert ELL.area == 36
    assert (ELL.centre.x, ELL.centre.y) == pytest.approx((29 / 9, 29 / 9))
    assert iou(Box(1, 1, 5, 5), ELL) == pytest.approx(7 / 45)


def test_a_box_hits_by_its_centre_and_not_by_a_corner():
    assert hits(Box(-100, -100, 110, 110), Box(0, 0, 10, 10))
    assert not hits(Box(9, 9, 30, 30), Box(0, 0, 10, 10))


def test_only_absent_hits_absent():
    assert hits(Absent(), Absent())
    assert not hits(Point(1, 1), Absent())
    assert not hits(Absent(), ELL)


def test_a_polygon_whose_sides_cross_overlaps_by_the_points_that_hit_it():
    bow_tie = Polygon.from_xy([0, 0, 6, 6, 6, 0, 0, 3])  # a triangle of area 3 on the left, and one of 12 on the right
    assert iou(Box(0, 0, 6, 6), bow_tie) == pytest.approx(15 / 36)
    assert iou(Box(0, 0, 2, 3), bow_tie) == pytest.approx(3 / 18)
