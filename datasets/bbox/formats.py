"""The formats of a suite's entries: holdfire's own, and those of the public suites."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self

from pydantic import BeforeValidator, ConfigDict, Field, PositiveInt, create_model, model_validator

from holdfire.datasets.bbox.case import Group
from holdfire.datasets.bbox.conventions import DEFAULT_CONVENTION
from holdfire.datasets.bbox.geometry import SCALE, Absent, Box, Polygon, Region, Size, box_faults, polygon_faults
from holdfire.errors import InputError
from holdfire.files.validation import NonBlank, UserModel
from holdfire.package_data import bundled_toml

LONGEST_LABEL = 60
"""A longer value under a key of the user's own is a comment, not a group."""
_LAYOUTS = bundled_toml(__file__, "public_suites.toml")
MAX_OVERHANG = 0.05
"""How far a public box may poke out, as a share of the image's side, before it is taken for a misreading."""
ROUNDING = 0.5
"""A region that pokes out by less than this many pixels was only rounded so."""


class Layout(NamedTuple):
    """A table of public_suites.toml, which explains these keys."""

    suite: str
    marks: Sequence[Sequence[str]] = ()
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
    layout: ClassVar[Layout] = Layout("holdfire", marks=(["gold_box"], ["gold_polygon"]), image_folders=())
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
            yield from (f"gold_polygon {fault}" for fault in polygon_faults(self.gold_polygon))
        if self.expected_click and not all(0 <= number <= SCALE for number in self.expected_click):
            yield f"expected_click {_shown(self.expected_click)} is outside 0-1000. Write [x, y] on that scale."

    def target_fields(self, size: Size, warnings: list[str]) -> dict[str, Any]:
        """Return the fields of a Target that the format decides, in pixels. Any doubt is added to `warnings`."""
        gold: object = Absent()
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


def _shown(numbers: tuple[float, ...]) -> str:
    return f"[{', '.join(f'{number:g}' for number in numbers)}]"


class PublicEntry(UserModel):
    """Each suite has a subclass, which reads these fields from the suite's own keys."""

    own_keys_ok: ClassVar[bool] = True
    layout: ClassVar[Layout]

    id: NonBlank | None = None
    instruction: str | None
    """Some published entries have an empty one."""
    image: NonBlank
    stated_size: Pixels | None = None
    bbox: Four

    def region(self) -> Region:
        """Return the gold region as it is written."""
        return _corner_and_size(*self.bbox) if self.layout.box == "corner and size" else Box(*self.bbox)

    @property
    def is_inverted(self) -> bool:
        return isinstance(box := self.region(), Box) and min(box.width, box.height) < 0

    def faults(self) -> Iterator[str]:
        if isinstance(box := self.region(), Box) and self.layout.box != "fractions":
            corners = (box.x1, box.y1, box.x2, box.y2)
            if max(corners) <= 2 and any(number % 1 for number in corners):
                yield f"the box looks like fractions of the image. Use {self.layout.suite}'s original files, in pixels."

    def target_fields(self, size: Size, warnings: list[str]) -> dict[str, Any]:
        """Return the fields of a Target that the format decides. What had to be adjusted is added to `warnings`."""
        annotated, gold = Size(*self.stated_size or size), self.region()
        # A box in fractions that pokes out is a little over 1. One in pixels that ends before 2 would be no target.
        if self.layout.box == "fractions" and max(self.bbox) < 2:
            gold = Box(*self.bbox).scaled(*annotated)
        if self.is_inverted and isinstance(gold, Box):
            warnings.append("the box has its corners swapped, and was read as the box between them.")
            gold = Box.between(*gold.points[::2])
        if not isinstance(gold, Absent):
            gold = _clamped(_rescaled(gold, annotated, size, warnings), size, warnings)
        groups = groups_of({key: getattr(self, key) for key in self.layout.groups})
        return {"instruction": self.instruction or "", "gold": gold, "source": self.layout.suite, "groups": groups}


class OSWorldGEntry(PublicEntry):
    box_type: Literal["bbox", "polygon", "refusal"]
    box_coordinates: Many | None = None
    bbox: Four | None = None  # type: ignore[assignment]

    @model_validator(mode="after")
    def _has_its_corners(self) -> Self:
        count = len(self.box_coordinates or ())
        if self.box_type == "bbox" and count != 4:
            raise ValueError(f"box_coordinates: has {count} numbers. Write a bbox as x, y, width, height.")
        if self.box_type == "polygon" and count == 4 and self.bbox is None:
            raise ValueError(
                "box_coordinates: a polygon has 4 numbers, as in the copy MMInstruction/OSWorld-G, which keeps "
                "only the box around it. Keep that copy's mimo_bbox, or use the files of xlang-ai/OSWorld-G."
            )
        if self.box_type == "polygon" and (count < 4 or count % 2):
            raise ValueError(f"box_coordinates: has {count} numbers. Write x, y for each of three or more corners.")
        return self

    def region(self) -> Region:
        numbers = self.box_coordinates or ()
        if self.box_type == "polygon":
            return super().region() if len(numbers) == 4 else Polygon.from_xy(numbers)
        return Absent() if self.box_type == "refusal" else _corner_and_size(*numbers)


def _entry_type(layout: Layout) -> type[PublicEntry]:
    base = OSWorldGEntry if layout.suite == "OSWorld-G" else PublicEntry
    labels: dict[str, Any] = {key: (Labels, None) for key in layout.groups if key not in base.model_fields}
    aliases = {"alias_generator": lambda field: layout.keys.get(field, field)}
    kind: type[PublicEntry] = create_model(layout.suite, __base__=base, __cls_kwargs__=aliases, **labels)
    kind.layout = layout
    return kind


_FORMATS = {suite: _entry_type(Layout(suite, **layout)) for suite, layout in _LAYOUTS.items()}
Entry = OwnEntry | PublicEntry


def is_entry(record: object) -> bool:
    """Whether a JSON value is meant as an entry, however faulty."""
    marks = {"gold_box", "target", "instruction", "img_filename", "box_type", "prompt_to_evaluate"}
    return isinstance(record, dict) and not marks.isdisjoint(record)


def format_of(record: Mapping[str, object]) -> type[Entry] | None:
    """Return the entry's format, or None if its keys fit both ScreenSpot and ScreenSpot-Pro, whose `bbox` differs."""
    keys = set(record)
    kinds: list[type[Entry]] = [OwnEntry, *_FORMATS.values()]
    for kind in kinds:
        if any(map(keys.issuperset, kind.layout.marks)):
            return kind
    if "img_filename" not in keys and ("image" in keys or "bbox" not in keys):
        return OwnEntry
    original, pro = len(keys & {"data_type", "data_source"}), len(keys & {"img_size", "ui_type"})
    return None if original == pro else _FORMATS["ScreenSpot" if original > pro else "ScreenSpot-Pro"]


def _corner_and_size(x: float, y: float, width: float, height: float) -> Box:
    return Box(x, y, x + width, y + height)


def _rescaled(region: Box | Polygon, annotated: Size, size: Size, warnings: list[str]) -> Box | Polygon:
    """Return the region on an image that may have been scaled since it was annotated."""
    if annotated == size:
        return region
    across, down = size.width / annotated.width, size.height / annotated.height
    mismatch = f"the image is {size.width}x{size.height}, but was annotated at {annotated.width}x{annotated.height}"
    if abs(across / down - 1) > 0.01:
        raise InputError(f"{mismatch}, which is another shape. Use the original image.")
    warnings.append(f"{mismatch}; the gold region was scaled with it.")
    return region.scaled(across, down)


def _clamped(region: Box | Polygon, size: Size, warnings: list[str]) -> Box | Polygon:
    box, (width, height) = region.bounds, size
    inside = Box(max(box.x1, 0.0), max(box.y1, 0.0), min(box.x2, float(width)), min(box.y2, float(height)))
    if inside == box:
        return region
    overhang = max(-box.x1 / width, -box.y1 / height, box.x2 / width - 1, box.y2 / height - 1)
    where = f"the gold region ({box.x1:g}, {box.y1:g}) to ({box.x2:g}, {box.y2:g})"
    if overhang > MAX_OVERHANG or inside.width <= 0 or inside.height <= 0:
        raise InputError(f"{where} lies well outside its {width}x{height} image. Check the image and the numbers.")
    # Moving a polygon's corner would tilt its sides, and so change which points hit.
    action = "and was clamped" if isinstance(region, Box) else "and was left as it is"
    if max(-box.x1, -box.y1, box.x2 - width, box.y2 - height) >= ROUNDING:
        warnings.append(f"{where} pokes outside its {width}x{height} image, {action}.")
    return inside if isinstance(region, Box) else region
