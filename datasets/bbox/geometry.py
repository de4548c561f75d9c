"""Places on a screenshot. The origin is the top left; cases and verdicts use pixels of the upright image."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import msgspec

SCALE = 1000
"""Suites, command lines and rows write places from 0 to this."""

EDGE = 1e-6
"""Edges count. This much slack keeps a point that is exactly on one from being rounded off it by a change of scale."""


class Size(NamedTuple):
    width: int
    height: int


class Point(msgspec.Struct, frozen=True, tag="point"):
    x: float
    y: float

    @property
    def centre(self) -> "Point":
        return self

    def distance(self, other: "Point") -> float:
        return math.hypot(self.x - other.x, self.y - other.y)

    def moved(self, across: float, down: float) -> "Point":
        return Point(self.x + across, self.y + down)


class Box(msgspec.Struct, frozen=True, tag="box"):
    """The fields are its left, top, right and bottom."""

    x1: float
    y1: float
    x2: float
    y2: float

    @classmethod
    def between(cls, a: Point, b: Point) -> "Box":
        """Return the box with these two opposite corners, whichever they are."""
        return cls(min(a.x, b.x), min(a.y, b.y), max(a.x, b.x), max(a.y, b.y))

    @classmethod
    def from_yxyx(cls, numbers: Sequence[float]) -> "Box":
        """Read y1, x1, y2, x2, as suites and rows write a box. Swapped corners are put right."""
        y1, x1, y2, x2 = numbers
        return cls.between(Point(x1, y1), Point(x2, y2))

    @property
    def width(self) -> float:
        return self.x2 - self.x1

    @property
    def height(self) -> float:
        return self.y2 - self.y1

    @property
    def area(self) -> float:
        return self.width * self.height

    @property
    def centre(self) -> Point:
        return Point((self.x1 + self.x2) / 2, (self.y1 + self.y2) / 2)

    @property
    def bounds(self) -> "Box":
        return self

    @property
    def points(self) -> tuple[Point, ...]:
        return Point(self.x1, self.y1), Point(self.x2, self.y1), Point(self.x2, self.y2), Point(self.x1, self.y2)

    def contains(self, point: Point) -> bool:
        return self.x1 - EDGE <= point.x <= self.x2 + EDGE and self.y1 - EDGE <= point.y <= self.y2 + EDGE

    def overlap(self, box: "Box") -> float:
        width = min(self.x2, box.x2) - max(self.x1, box.x1)
        height = min(self.y2, box.y2) - max(self.y1, box.y1)
        return max(width, 0.0) * max(height, 0.0)

    def scaled(self, across: float, down: float) -> "Box":
        return Box(self.x1 * across, self.y1 * down, self.x2 * across, self.y2 * down)

    def moved(self, across: float, down: float) -> "Box":
        return Box(self.x1 + across, self.y1 + down, self.x2 + across, self.y2 + down)


class Polygon(msgspec.Struct, frozen=True, tag="polygon"):
    """Three or more corners in order, either way round. It may be concave."""

    points: tuple[Point, ...]

    @classmethod
    def from_xy(cls, numbers: Sequence[float]) -> "Polygon":
        """Read the x and y of each corner in turn."""
        return cls(tuple(map(Point, numbers[0::2], numbers[1::2])))

    @property
    def area(self) -> float:
        return float(_shape(self).area)

    @property
    def bounds(self) -> Box:
        xs, ys = [point.x for point in self.points], [point.y for point in self.points]
        return Box(min(xs), min(ys), max(xs), max(ys))

    @property
    def centre(self) -> Point:
        """The centre of mass, which lies outside some concave shapes."""
        return Point(*_shape(self).centroid.coords[0]) if self.area > EDGE else self.bounds.centre

    def contains(self, point: Point) -> bool:
        """Whether the point is on a side, or inside by the even-odd rule."""
        return bool(_shape(self).distance(_shape(point)) <= EDGE)

    def overlap(self, box: Box) -> float:
        return float(_shape(self, valid=True).intersection(_shape(box, valid=True)).area)

    def scaled(self, across: float, down: float) -> "Polygon":
        return Polygon(tuple(Point(point.x * across, point.y * down) for point in self.points))


class Absent(msgspec.Struct, frozen=True, tag="absent"):
    """The target is not on the screenshot: as a gold region, or as a model's answer."""


Region = Box | Polygon | Absent
Prediction = Point | Box | Absent


def hits(prediction: Prediction, gold: Region) -> bool:
    """Whether the point, or the centre of the box, is in the gold region. Only "absent" hits an absent target."""
    if isinstance(prediction, Absent) or isinstance(gold, Absent):
        return prediction == gold
    return gold.contains(prediction.centre)


def iou(box: Box, gold: Box | Polygon) -> float:
    """Return the intersection over the union, or 0 when neither has any area."""
    shared = gold.overlap(box)
    union = box.area + gold.overlap(gold.bounds) - shared  # Where sides cross, `area` lets the parts cancel.
    return min(shared / union, 1.0) if union > 0 else 0.0


def box_faults(numbers: Sequence[float]) -> Iterator[str]:
    """Yield what is wrong with a gold box that a user wrote, as words that follow its name."""
    y1, x1, y2, x2 = numbers
    order = "Write [y1, x1, y2, x2]"
    yield from _scale_faults(numbers, order)
    if y2 < y1 or x2 < x1:
        yield f"is inverted. {order}: top, left, bottom, right."
    elif y2 == y1 or x2 == x1:
        yield f"has no area. {order} with y1 < y2 and x1 < x2."


def polygon_faults(numbers: Sequence[float]) -> Iterator[str]:
    order = "Write [x, y] for each of three or more corners"
    if len(numbers) < 6 or len(numbers) % 2:
        yield f"has {len(numbers)} numbers. {order}."
        return
    yield from _scale_faults(numbers, order)
    if not Polygon.from_xy(numbers).area:
        yield f"has no area. {order}, in their order around the target."


def _scale_faults(numbers: Sequence[float], order: str) -> Iterator[str]:
    if max(numbers) > SCALE:
        yield f"looks like pixels. {order} on a scale of 0-1000: y / height * 1000 and x / width * 1000."
    elif min(numbers) < 0:
        yield f"starts outside the image. {order} within 0-1000."
    elif 0 < max(numbers) <= 1 and any(number % 1 for number in numbers):
        yield "looks like fractions of the image. Multiply each by 1000."


def crop_size(size: Size, share: float) -> Size:
    """Return the size of the crop for a zoomed second request, which keeps `share` of each side."""
    return Size(*(max(1, round(side * share)) for side in size))


def crop_around(centre: Point, crop: Size, size: Size) -> Box:
    """Return the crop in whole pixels, centred on the point and then shifted to stay inside the image."""
    left = min(max(round(centre.x - crop.width / 2), 0), size.width - crop.width)
    top = min(max(round(centre.y - crop.height / 2), 0), size.height - crop.height)
    return Box(left, top, left + crop.width, top + crop.height)


def _shape(place: Point | Box | Polygon, *, valid: bool = False) -> Any:
    """Return the place as Shapely's geometry. An intersection needs a `valid` one, whose sides don't cross."""
    import shapely  # It is slow to import, and most suites have only boxes.

    if isinstance(place, Point):
        return shapely.Point(place.x, place.y)
    polygon = shapely.Polygon(map(msgspec.structs.astuple, place.points))
    return shapely.make_valid(polygon) if valid else polygon
