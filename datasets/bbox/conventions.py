"""The seven ways in which models write a place as numbers, and the size of the image that the numbers refer to."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from typing import Literal

import msgspec

from holdfire.datasets.bbox.geometry import Box, Point, Size
from holdfire.errors import InputError, suggest

QWEN_PATCH = 28
QWEN_MIN_PIXELS = 4 * QWEN_PATCH**2
QWEN_MAX_PIXELS = 16384 * QWEN_PATCH**2
"""The budget in Qwen2.5-VL's and UI-TARS 1.5's own preprocessor settings."""
PROVIDERS = ("azure", "gemini", "openrouter", "ollama")
CONCURRENCY = 4
TIMEOUT = 60
ZOOM = 0.5
"""The share of each side that the crop keeps."""
Detail = Literal["auto", "low", "high", "original"]


def smart_resize(size: Size, max_pixels: int = QWEN_MAX_PIXELS) -> Size:
    """Qwen2-VL's rule: each side to the nearest multiple of 28 (ties to even), then scaled into the pixel budget."""
    patches = [round(side / QWEN_PATCH) for side in size]
    pixels = math.prod(patches) * QWEN_PATCH**2
    if pixels > max_pixels:
        shrink = math.sqrt(size.width * size.height / max_pixels)
        patches = [max(1, math.floor(side / shrink / QWEN_PATCH)) for side in size]
    elif pixels < QWEN_MIN_PIXELS:
        grow = math.sqrt(QWEN_MIN_PIXELS / (size.width * size.height))
        patches = [math.ceil(side * grow / QWEN_PATCH) for side in size]
    return Size(patches[0] * QWEN_PATCH, patches[1] * QWEN_PATCH)


class SizeLimit(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The largest image that a provider passes to its model without shrinking it."""

    long_side: int | None = None
    short_side: int | None = None
    pixels: int | None = None
    patches: int | None = None
    patch: int = 1
    """The side of one patch, in pixels; a part of a patch counts as a whole one."""

    def allows(self, size: Size) -> bool:
        patches = math.ceil(size.width / self.patch) * math.ceil(size.height / self.patch)
        measured = (
            (max(size), self.long_side),
            (min(size), self.short_side),
            (size.width * size.height, self.pixels),
            (patches, self.patches),
        )
        return all(limit is None or value <= limit for value, limit in measured)

    def fit(self, size: Size) -> Size:
        """Return the largest size of the same shape that is within the limit. An image is never enlarged."""
        longest = max(size)

        def at(long_side: int) -> Size:
            return Size(*(max(1, round(side * long_side / longest)) for side in size))

        first_too_large = bisect_left(range(longest + 1), True, key=lambda side: not self.allows(at(side)))
        return at(first_too_large - 1)


class Convention(msgspec.Struct, frozen=True):
    """An order and a scale. `size` is the upright image's; `sent` is its size in the request, if that differs."""

    name: str
    y_first: bool = False
    scale: int | None = None
    """The number at the right and bottom edges, or None for pixels."""
    smart_resized: bool = False

    def extent(self, sent: Size) -> Size:
        """Return the x at the right edge and the y at the bottom edge."""
        if self.scale is not None:
            return Size(self.scale, self.scale)
        return smart_resize(sent) if self.smart_resized else sent

    def read(self, numbers: Sequence[float], size: Size, sent: Size | None = None, *, xy: bool = False) -> Point | Box:
        """Read two numbers as a point, or four as a box, in the image's pixels. With `xy` they are x first."""
        xs, ys = numbers[0::2], numbers[1::2]
        if self.y_first and not xy:
            xs, ys = ys, xs
        extent = self.extent(sent or size)
        points = [
            Point(x * size.width / extent.width, y * size.height / extent.height) for x, y in zip(xs, ys, strict=True)
        ]
        return points[0] if len(points) == 1 else Box.between(*points)

    def write(self, place: Point | Box, size: Size, sent: Size | None = None) -> list[float]:
        """Return the numbers that `read` turns into `place`."""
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
