"""The four formats of a suite's entries: holdfire's own, ScreenSpot, ScreenSpot-Pro and OSWorld-G."""

import re
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, BeforeValidator, ConfigDict, PositiveInt, model_validator

from holdfire.datasets.bbox.case import Group
from holdfire.datasets.bbox.geometry import Absent, Box, Point, Polygon, Region, Size
from holdfire.files.validation import UserModel

SCALE = 1000
LONGEST_LABEL = 60
"""A longer value under a key of the user's own is a comment, not a group."""


def _filled(text: str) -> str:
    if not text.strip():
        raise ValueError("is empty. Fill it in.")
    if re.search("[\ud800-\udfff]", text):
        raise ValueError("holds half of a Unicode character. Type it again.")
    return text


def _numbers(count: int | None) -> BeforeValidator:
    def split(value: Any) -> Any:
        items = re.findall(r"[^\s,;\[\]()]+", value) if isinstance(value, str) else value
        wrong = not isinstance(items, list | tuple) or any(isinstance(item, bool) for item in items)
        if wrong or count not in (None, len(items)):
            raise ValueError(f"should be a list of {count or 'plain'} numbers, not {value!r:.60}.")
        return items

    return BeforeValidator(split)


Text = Annotated[str, AfterValidator(_filled)]
Four = Annotated[tuple[float, float, float, float], _numbers(4)]
Two = Annotated[tuple[float, float], _numbers(2)]
Pixels = Annotated[tuple[PositiveInt, PositiveInt], _numbers(2)]


def _shown(numbers: tuple[float, ...]) -> str:
    return f"[{', '.join(f'{number:g}' for number in numbers)}]"


def _is_label(text: str) -> bool:
    return 0 < len(text) <= LONGEST_LABEL and text.isprintable()


def _labels(values: Mapping[str, object]) -> Iterator[Group]:
    for name, value in values.items():
        for label in value if isinstance(value, list | tuple) else [value]:
            if isinstance(label, str | int) and _is_label(str(label).strip()):
                yield Group(name, str(label).strip())


class OwnEntry(UserModel):
    """Any other key with a short value is a group that results are broken down by."""

    model_config = ConfigDict(extra="allow")
    own_keys_ok: ClassVar[bool] = True

    id: Text
    image: Text
    target: Text | None = None
    instruction: Text | None = None
    gold_box: Four
    """[y1, x1, y2, x2], each 0-1000."""
    expected_click: Two | None = None
    """[x, y], each 0-1000."""
    source: str | None = None
    license: str | None = None
    notes: str | None = None

    @model_validator(mode="after")
    def _says_what_to_find(self) -> Self:
        if self.target is None and self.instruction is None:
            raise ValueError("target: is missing. Add `target` or `instruction`, saying what to find.")
        return self

    def faults(self) -> Iterator[str]:
        y1, x1, y2, x2 = self.gold_box
        box, order = f"gold_box {_shown(self.gold_box)}", "Write [y1, x1, y2, x2]"
        if max(self.gold_box) > SCALE:
            yield f"{box} looks like pixels. {order} on a scale of 0-1000: y / height * 1000 and x / width * 1000."
        elif min(self.gold_box) < 0:
            yield f"{box} starts outside the image. {order} within 0-1000."
        elif 0 < max(self.gold_box) <= 1 and any(number % 1 for number in self.gold_box):
            yield f"{box} looks like fractions of the image. Multiply each by 1000."
        if y2 < y1 or x2 < x1:
            yield f"{box} is inverted. {order}: top, left, bottom, right."
        elif y2 == y1 or x2 == x1:
            yield f"{box} has no area. {order} with y1 < y2 and x1 < x2."
        if self.expected_click and not all(0 <= number <= SCALE for number in self.expected_click):
            yield f"expected_click {_shown(self.expected_click)} is outside 0-1000. Write [x, y] on that scale."

    def gold(self, size: Size) -> Box:
        y1, x1, y2, x2 = self.gold_box
        return Box.between(_in_pixels(x1, y1, size), _in_pixels(x2, y2, size))

    def click(self, size: Size) -> Point | None:
        return _in_pixels(*self.expected_click, size) if self.expected_click else None

    def groups(self) -> tuple[Group, ...]:
        own = {key: value for key, value in (self.model_extra or {}).items() if not key.startswith(("$", "_", "//"))}
        return tuple(dict.fromkeys(_labels(own)))


def _in_pixels(x: float, y: float, size: Size) -> Point:
    return Point(x * size.width / SCALE, y * size.height / SCALE)


class PublicEntry(UserModel):
    """An entry of a published suite, whose places are pixels."""

    own_keys_ok: ClassVar[bool] = True
    suite: ClassVar[str]
    group_keys: ClassVar[tuple[str, ...]]

    id: Text | None = None
    instruction: Text

    @property
    def image(self) -> str:
        raise NotImplementedError

    @property
    def stated_size(self) -> tuple[int, int] | None:
        return None

    def region(self) -> Region:
        raise NotImplementedError

    def faults(self) -> Iterator[str]:
        region = self.region()
        if isinstance(region, Box):
            corners = (region.x1, region.y1, region.x2, region.y2)
            if region.width < 0 or region.height < 0:
                yield f"the box is inverted: its left, top, right and bottom are {_shown(corners)}. Correct it."
            elif max(corners) <= 2 and any(number % 1 for number in corners):
                yield f"the box looks like fractions of the image. Use {self.suite}'s original files, in pixels."

    def groups(self) -> tuple[Group, ...]:
        return tuple(dict.fromkeys(_labels({key: getattr(self, key) for key in self.group_keys})))


class ScreenSpotEntry(PublicEntry):
    suite = "ScreenSpot"
    group_keys = ("data_type", "data_source")

    img_filename: Text
    bbox: Four
    data_type: str | None = None
    data_source: str | None = None

    @property
    def image(self) -> str:
        return self.img_filename

    def region(self) -> Region:
        x, y, width, height = self.bbox
        return Box(x, y, x + width, y + height)


class ScreenSpotProEntry(PublicEntry):
    suite = "ScreenSpot-Pro"
    group_keys = ("ui_type", "group", "application", "platform")

    img_filename: Text
    bbox: Four
    img_size: Pixels | None = None
    ui_type: str | None = None
    group: str | None = None
    application: str | None = None
    platform: str | None = None

    @property
    def image(self) -> str:
        return self.img_filename

    @property
    def stated_size(self) -> tuple[int, int] | None:
        return self.img_size

    def region(self) -> Region:
        return Box(*self.bbox)


class OSWorldGEntry(PublicEntry):
    suite = "OSWorld-G"
    group_keys = ("box_type", "GUI_types")

    image_path: Text
    image_size: Pixels | None = None
    box_type: Literal["bbox", "polygon", "refusal"]
    box_coordinates: Annotated[tuple[float, ...], _numbers(None)] | None = None
    GUI_types: tuple[str, ...] | str | None = None

    @model_validator(mode="after")
    def _has_its_corners(self) -> Self:
        count = len(self.box_coordinates or ())
        if self.box_type == "bbox" and count != 4:
            raise ValueError(f"box_coordinates: has {count} numbers. Write a bbox as x, y, width, height.")
        if self.box_type == "polygon" and (count < 6 or count % 2):
            raise ValueError(f"box_coordinates: has {count} numbers. Write x, y for each of three or more corners.")
        return self

    @property
    def image(self) -> str:
        return self.image_path

    @property
    def stated_size(self) -> tuple[int, int] | None:
        return self.image_size

    def region(self) -> Region:
        numbers = self.box_coordinates or ()
        if self.box_type == "refusal":
            return Absent()
        if self.box_type == "polygon":
            return Polygon(tuple(map(Point, numbers[0::2], numbers[1::2])))
        x, y, width, height = numbers
        return Box(x, y, x + width, y + height)


Entry = OwnEntry | PublicEntry


def is_entry(record: object) -> bool:
    """Whether a JSON value is meant as an entry, however faulty."""
    marks = {"gold_box", "target", "instruction", "img_filename", "box_type"}
    return isinstance(record, dict) and not marks.isdisjoint(record)


def format_of(record: Mapping[str, object]) -> type[Entry] | None:
    """None where the keys fit both ScreenSpot and ScreenSpot-Pro, which mean different things by `bbox`."""
    keys = set(record)
    if "gold_box" in keys:
        return OwnEntry
    if keys & {"box_type", "box_coordinates"}:
        return OSWorldGEntry
    if "img_filename" not in keys and ("image" in keys or "bbox" not in keys):
        return OwnEntry
    original, pro = len(keys & {"data_type", "data_source"}), len(keys & {"img_size", "ui_type"})
    if original == pro:
        return None
    return ScreenSpotEntry if original > pro else ScreenSpotProEntry
