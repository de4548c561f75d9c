"""The seven ways in which models write a place as numbers."""

from collections.abc import Sequence

import msgspec

from holdfire.datasets.bbox.geometry import Box, Point, Size
from holdfire.datasets.bbox.resize import smart_resize
from holdfire.errors import InputError, suggest


class Convention(msgspec.Struct, frozen=True):
    """An order and a scale. `size` is the upright image's; `sent` is its size in the request, if that differs."""

    name: str
    y_first: bool = False
    scale: int | None = None
    """The number at the right and bottom edges, or None for pixels."""
    smart_resized: bool = False

    def extent(self, sent: Size) -> Size:
        """The x at the right edge and the y at the bottom edge."""
        if self.scale is not None:
            return Size(self.scale, self.scale)
        return smart_resize(sent) if self.smart_resized else sent

    def read(self, numbers: Sequence[float], size: Size, sent: Size | None = None, *, xy: bool = False) -> Point | Box:
        """Two numbers as a point, or four as a box, in the image's pixels. `xy`: they are known to be x first."""
        xs, ys = numbers[0::2], numbers[1::2]
        if self.y_first and not xy:
            xs, ys = ys, xs
        extent = self.extent(sent or size)
        points = [
            Point(x * size.width / extent.width, y * size.height / extent.height) for x, y in zip(xs, ys, strict=True)
        ]
        return points[0] if len(points) == 1 else Box.between(*points)

    def write(self, place: Point | Box, size: Size, sent: Size | None = None) -> list[float]:
        """The numbers that `read` turns into `place`."""
        extent = self.extent(sent or size)
        corners = [place] if isinstance(place, Point) else [Point(place.x1, place.y1), Point(place.x2, place.y2)]
        numbers: list[float] = []
        for corner in corners:
            x, y = corner.x * extent.width / size.width, corner.y * extent.height / size.height
            numbers += (y, x) if self.y_first else (x, y)
        return numbers


CONVENTIONS = {
    convention.name: convention
    for convention in (
        Convention("yx1000", y_first=True, scale=1000),
        Convention("xy1000", scale=1000),
        Convention("pixels"),
        Convention("pixels28", smart_resized=True),
        Convention("xy100", scale=100),
        Convention("xy1", scale=1),
        Convention("yx1024", y_first=True, scale=1024),
    )
}
DEFAULT_CONVENTION = CONVENTIONS["yx1000"]
"""The convention of a model of no known family. It is also how suites and command lines write a gold box."""


def convention_named(name: str) -> Convention:
    if convention := CONVENTIONS.get(name.strip().lower()):
        return convention
    raise InputError(f"unknown convention {name!r}. {suggest(name, list(CONVENTIONS))}")
