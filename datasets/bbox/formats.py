"""An entry of a suite in holdfire's own format, and the field types that the public formats share with it."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Any, ClassVar, NamedTuple, Self

from pydantic import BeforeValidator, ConfigDict, Field, PositiveInt, model_validator

from holdfire.datasets.bbox.case import Group
from holdfire.datasets.bbox.conventions import DEFAULT_CONVENTION
from holdfire.datasets.bbox.geometry import (
    SCALE,
    Absent,
    Box,
    Polygon,
    Prediction,
    Size,
    box_faults,
    scale_faults,
)
from holdfire.files.validation import NonBlank, UserModel

LONGEST_LABEL = 60
"""A longer value under a key of the user's own is a comment, not a group."""


class Layout(NamedTuple):
    """A table of public_suites.toml, which explains these keys."""

    suite: str
    groups: Sequence[str] = ()
    keys: Mapping[str, str] = {}
    box: str = "corners"
    image_folders: Sequence[str] = (".", "images", "screenspot_imgs", "screenspotv2_image")
    may_be_absent: bool = False
    swaps_corners: bool = False
    split_prefix: str = ""


def _numbers(count: int | None) -> BeforeValidator:
    def split(value: Any) -> Any:
        items = re.findall(r"[^\s,;\[\]()]+", value) if isinstance(value, str) else value
        if count is None and isinstance(items, list) and all(isinstance(x, list) and len(x) == 2 for x in items):
            items = [number for pair in items for number in pair]
        wrong = not isinstance(items, list | tuple) or any(isinstance(item, bool) for item in items)
        if wrong or count not in (None, len(items)):
            raise ValueError(f"should be a list of {count or 'plain'} numbers, not {value!r:.60}.")
        return items

    return BeforeValidator(split)


Four = Annotated[tuple[float, float, float, float], _numbers(4)]
Two = Annotated[tuple[float, float], _numbers(2)]
Pixels = Annotated[tuple[PositiveInt, PositiveInt], _numbers(2)]
Many = Annotated[tuple[float, ...], _numbers(None)]
Labels = tuple[str, ...] | str | None


def as_text(reply: object) -> str:
    """Harnesses save a reply as text, as a list of one text, as parsed JSON, or as null."""
    if isinstance(reply, list) and len(reply) == 1 and isinstance(reply[0], str):
        reply = reply[0]
    text = "" if reply is None else reply if isinstance(reply, str) else json.dumps(reply, ensure_ascii=False)
    return text.encode(errors="replace").decode()  # half a surrogate pair can't be stored


def groups_of(values: Mapping[str, object]) -> tuple[Group, ...]:
    groups = []
    for name, value in values.items():
        for label in value if isinstance(value, list | tuple) else [value]:
            text = str(label).strip()
            if isinstance(label, str | int) and 0 < len(text) <= LONGEST_LABEL and text.isprintable():
                groups.append(Group(name, text))
    return tuple(dict.fromkeys(groups))


class OwnEntry(UserModel):
    """Any other key with a short value is a group that results are broken down by."""

    model_config = ConfigDict(extra="allow")
    own_keys_ok: ClassVar[bool] = True
    layout: ClassVar[Layout] = Layout("holdfire", image_folders=())
    id: NonBlank
    image: NonBlank
    target: NonBlank | None = None
    instruction: NonBlank | None = None
    gold_box: Four | None = None
    """[y1, x1, y2, x2], each 0-1000."""
    gold_polygon: Many | None = None
    """[[x, y], ...], each 0-1000."""
    absent: bool | None = None
    stated_size: Pixels | None = Field(default=None, alias="image_size")
    expected_click: Two | None = None
    """[x, y], each 0-1000."""
    source: str | None = None
    license: str | None = None
    notes: str | None = None

    @model_validator(mode="after")
    def _says_what_to_find(self) -> Self:
        if self.target is None and self.instruction is None:
            raise ValueError("target: is missing. Add `target` or `instruction`, saying what to find.")
        regions = sum([self.gold_box is not None, self.gold_polygon is not None, bool(self.absent)])
        if not regions:
            raise ValueError('gold_box: is missing. Add it, or `gold_polygon`, or "absent": true.')
        if regions > 1:
            raise ValueError('has more than one of `gold_box`, `gold_polygon` and "absent": true. Keep one.')
        return self

    def faults(self) -> Iterator[str]:
        if self.gold_box is not None:
            yield from (f"gold_box {_shown(self.gold_box)} {fault}" for fault in box_faults(self.gold_box))
        if self.gold_polygon is not None:
            yield from (f"gold_polygon {fault}" for fault in _polygon_faults(self.gold_polygon))
        if self.expected_click and not all(0 <= number <= SCALE for number in self.expected_click):
            yield f"expected_click {_shown(self.expected_click)} is outside 0-1000. Write [x, y] on that scale."

    def target_fields(self, size: Size, warnings: list[str]) -> dict[str, Any]:
        """Return the fields of a Target that the format decides, in pixels. Any doubt is added to `warnings`."""
        gold: Prediction | Polygon = Absent()
        if self.gold_box is not None:
            gold = DEFAULT_CONVENTION.read(self.gold_box, size)
        elif self.gold_polygon is not None:
            gold = Polygon.from_xy(self.gold_polygon).scaled(size.width / SCALE, size.height / SCALE)
        click = self.expected_click and DEFAULT_CONVENTION.read(self.expected_click, size, xy=True)
        if click and not (isinstance(gold, Box | Polygon) and gold.contains(click.centre)):
            warnings.append("expected_click is outside gold_box. It is [x, y], while gold_box starts with y.")
        own = {key: value for key, value in (self.model_extra or {}).items() if not key.startswith(("$", "_", "//"))}
        fields = {"instruction": self.target or self.instruction, "gold": gold, "groups": groups_of(own)}
        return fields | {"expected_click": click} | self.model_dump(include={"source", "license", "notes"})


def _polygon_faults(numbers: tuple[float, ...]) -> Iterator[str]:
    order = "Write [x, y] for each of three or more corners"
    if len(numbers) < 6 or len(numbers) % 2:
        yield f"has {len(numbers)} numbers. {order}."
        return
    yield from scale_faults(numbers, order)
    if not Polygon.from_xy(numbers).area:
        yield f"has no area. {order}, in their order around the target."


def _shown(numbers: tuple[float, ...]) -> str:
    return f"[{', '.join(f'{number:g}' for number in numbers)}]"
