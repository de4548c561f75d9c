"""The entries of the public suites as they are published, and how an entry's keys tell its format."""

import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

from pydantic import create_model, model_validator

from holdfire.datasets.bbox.formats import Four, Labels, Layout, Many, OwnEntry, Pixels, groups_of
from holdfire.datasets.bbox.geometry import Absent, Box, Polygon, Region, Size
from holdfire.errors import InputError
from holdfire.files.validation import NonBlank, UserModel

_LAYOUTS = tomllib.loads(Path(__file__).with_name("public_suites.toml").read_text(encoding="utf-8"))
MAX_OVERHANG = 0.05
"""How far a public box may poke out, as a share of the image's side, before it is taken for a misreading."""
ROUNDING = 0.5
"""A region that pokes out by less than this many pixels was only rounded so."""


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
    if keys & {"gold_box", "gold_polygon"}:
        return OwnEntry
    if keys & {"box_type", "box_coordinates"}:
        return _FORMATS["OSWorld-G"]
    if {"image_path", "prompt_to_evaluate"} <= keys:
        return _FORMATS["UI-Vision"]
    if {"image_path", "grounding_type"} <= keys:
        return _FORMATS["MMBench-GUI"]
    if {"image", "bbox", "resolution"} <= keys:
        return _FORMATS["GroundUI"]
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
