"""The size at which a model sees an image, which is what its pixel coordinates refer to."""

import math
from bisect import bisect_left

import msgspec

from holdfire.datasets.bbox.geometry import Size

QWEN_PATCH = 28
QWEN_MIN_PIXELS = 4 * QWEN_PATCH**2
QWEN_MAX_PIXELS = 16384 * QWEN_PATCH**2
"""The budget in Qwen2.5-VL's and UI-TARS 1.5's own preprocessor settings."""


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
        """The largest size of the same shape that is within the limit. An image is never enlarged."""
        longest = max(size)

        def at(long_side: int) -> Size:
            return Size(*(max(1, round(side * long_side / longest)) for side in size))

        first_too_large = bisect_left(range(longest + 1), True, key=lambda side: not self.allows(at(side)))
        return at(first_too_large - 1)
