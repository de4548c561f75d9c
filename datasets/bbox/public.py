"""The entries of the public suites as they are published, and how an entry's keys tell its format."""

from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from holdfire.datasets.bbox.case import Group
from holdfire.datasets.bbox.formats import IMAGE_FOLDERS, Four, Labels, Many, OwnEntry, Pixels, groups_of
from holdfire.datasets.bbox.geometry import Absent, Box, Polygon, Region, Size
from holdfire.errors import InputError
from holdfire.files.validation import NonBlank, UserModel

MAX_OVERHANG = 0.05
"""How far a public box may poke out, as a share of the image's side, before it is taken for a misreading."""

ROUNDING = 0.5
"""A region that pokes out by less than this many pixels was only rounded so."""


class PublicEntry(UserModel):
    """An entry of a published suite, whose places are pixels."""

    own_keys_ok: ClassVar[bool] = True
    suite: ClassVar[str]
    group_keys: ClassVar[tuple[str, ...]]
    in_fractions: ClassVar[bool] = False

    id: NonBlank | None = None
    instruction: str | None
    """Some published entries have an empty one."""
    image: NonBlank
    stated_size: Pixels | None = None

    @property
    def image_folders(self) -> tuple[str, ...]:
        return IMAGE_FOLDERS

    def region(self) -> Region:
        """The gold region as it is written. Most suites have it in `bbox`, as x1, y1, x2, y2."""
        return Box(*self.model_dump(include={"bbox"})["bbox"])

    def target_fields(self, size: Size, warnings: list[str]) -> dict[str, Any]:
        """The fields of a Target that this format decides. What had to be adjusted is added to `warnings`."""
        gold = _clamped(_rescaled(self, size, warnings), size, warnings)
        return {"instruction": self.instruction or "", "gold": gold, "source": self.suite}

    def gold(self, size: Size) -> Region:
        """The gold region on an image of the size at which it was annotated."""
        return self.region()

    @property
    def is_inverted(self) -> bool:
        return isinstance(box := self.region(), Box) and min(box.width, box.height) < 0

    def faults(self) -> Iterator[str]:
        if isinstance(box := self.region(), Box) and not self.in_fractions:
            corners = (box.x1, box.y1, box.x2, box.y2)
            if max(corners) <= 2 and any(number % 1 for number in corners):
                yield f"the box looks like fractions of the image. Use {self.suite}'s original files, in pixels."

    def groups(self) -> tuple[Group, ...]:
        return tuple(dict.fromkeys(groups_of({key: getattr(self, key) for key in self.group_keys})))


class ScreenSpotEntry(PublicEntry):
    suite = "ScreenSpot"
    group_keys = ("data_type", "data_source")

    image: NonBlank = Field(alias="img_filename")
    bbox: Four
    data_type: Labels = None
    data_source: Labels = None

    def region(self) -> Region:
        x, y, width, height = self.bbox
        return Box(x, y, x + width, y + height)


class ScreenSpotProEntry(PublicEntry):
    suite = "ScreenSpot-Pro"
    group_keys = ("ui_type", "group", "application", "platform")

    image: NonBlank = Field(alias="img_filename")
    bbox: Four
    stated_size: Pixels | None = Field(default=None, alias="img_size")
    ui_type: Labels = None
    group: Labels = None
    application: Labels = None
    platform: Labels = None


class OSWorldGEntry(PublicEntry):
    suite = "OSWorld-G"
    group_keys = ("box_type", "GUI_types")

    image: NonBlank = Field(alias="image_path")
    stated_size: Pixels | None = Field(default=None, alias="image_size")
    box_type: Literal["bbox", "polygon", "refusal"]
    box_coordinates: Many | None = None
    GUI_types: Labels = None
    mimo_bbox: Four | None = None
    """Only in the copy MMInstruction/OSWorld-G, which has the box around each polygon here, as x1, y1, x2, y2."""

    @model_validator(mode="after")
    def _has_its_corners(self) -> Self:
        count = len(self.box_coordinates or ())
        if self.box_type == "bbox" and count != 4:
            raise ValueError(f"box_coordinates: has {count} numbers. Write a bbox as x, y, width, height.")
        if self.box_type == "polygon" and count == 4:
            if self.mimo_bbox is None:
                raise ValueError(
                    "box_coordinates: a polygon has 4 numbers, as in the copy MMInstruction/OSWorld-G, which keeps "
                    "only the box around it. Keep that copy's mimo_bbox, or use the files of xlang-ai/OSWorld-G."
                )
        elif self.box_type == "polygon" and (count < 6 or count % 2):
            raise ValueError(f"box_coordinates: has {count} numbers. Write x, y for each of three or more corners.")
        return self

    def region(self) -> Region:
        numbers = self.box_coordinates or ()
        if self.box_type == "refusal":
            return Absent()
        if self.box_type == "polygon":
            return Box(*self.mimo_bbox) if self.mimo_bbox and len(numbers) == 4 else Polygon.from_xy(numbers)
        x, y, width, height = numbers
        return Box(x, y, x + width, y + height)


class UIVisionEntry(PublicEntry):
    suite = "UI-Vision"
    group_keys = ("element_type", "category", "platform")

    instruction: str | None = Field(alias="prompt_to_evaluate")
    image: NonBlank = Field(alias="image_path")
    stated_size: Pixels | None = Field(default=None, alias="image_size")
    bbox: Four
    element_type: Labels = None
    category: Labels = None
    platform: Labels = None

    @property
    def image_folders(self) -> tuple[str, ...]:
        return (*IMAGE_FOLDERS, "../images")  # the annotations are two folders down


class MMBenchGUIEntry(PublicEntry):
    """Level 2, element grounding. Its boxes are fractions of the image; its own evaluator takes pixels too."""

    suite = "MMBench-GUI"
    group_keys = ("grounding_type", "platform", "data_type", "app_name")
    in_fractions = True

    id: NonBlank | None = Field(default=None, alias="index")
    image: NonBlank = Field(alias="image_path")
    stated_size: Pixels | None = Field(default=None, alias="image_size")
    bbox: Four
    grounding_type: Labels = None
    platform: str = ""
    data_type: Labels = None
    app_name: Labels = None

    @property
    def image_folders(self) -> tuple[str, ...]:
        folders = ("offline_images", "images", ".")
        return (*(f"{folder}/{self.platform}" for folder in folders), *folders)

    def gold(self, size: Size) -> Region:
        # A box that pokes out is a little over 1. One in pixels that ends before 2 would be no target.
        return Box(*self.bbox).scaled(*size) if max(self.bbox) < 2 else self.region()


class GroundUIEntry(PublicEntry):
    suite = "GroundUI"
    group_keys = ("platform", "source")

    stated_size: Pixels | None = Field(default=None, alias="resolution")
    bbox: Four
    platform: Labels = None
    source: Labels = None


Entry = OwnEntry | PublicEntry


def is_entry(record: object) -> bool:
    """Whether a JSON value is meant as an entry, however faulty."""
    marks = {"gold_box", "target", "instruction", "img_filename", "box_type", "prompt_to_evaluate"}
    return isinstance(record, dict) and not marks.isdisjoint(record)


def format_of(record: Mapping[str, object]) -> type[Entry] | None:
    """The entry's format. It is None where the keys fit both ScreenSpot and ScreenSpot-Pro, whose `bbox` differs."""
    keys = set(record)
    if keys & {"gold_box", "gold_polygon"}:
        return OwnEntry
    if keys & {"box_type", "box_coordinates"}:
        return OSWorldGEntry
    if {"image_path", "prompt_to_evaluate"} <= keys:
        return UIVisionEntry
    if {"image_path", "grounding_type"} <= keys:
        return MMBenchGUIEntry
    if {"image", "bbox", "resolution"} <= keys:
        return GroundUIEntry
    if "img_filename" not in keys and ("image" in keys or "bbox" not in keys):
        return OwnEntry
    original, pro = len(keys & {"data_type", "data_source"}), len(keys & {"img_size", "ui_type"})
    if original == pro:
        return None
    return ScreenSpotEntry if original > pro else ScreenSpotProEntry


def _rescaled(entry: PublicEntry, size: Size, warnings: list[str]) -> Region:
    """The gold region on an image that may have been scaled since it was annotated."""
    width, height = entry.stated_size or size
    region = entry.gold(Size(width, height))
    if entry.is_inverted and isinstance(region, Box):
        warnings.append("the box has its corners swapped, and was read as the box between them.")
        region = Box.between(*region.points[::2])
    if (width, height) == size or isinstance(region, Absent):
        return region
    across, down = size.width / width, size.height / height
    mismatch = f"the image is {size.width}x{size.height}, but was annotated at {width}x{height}"
    if abs(across / down - 1) > 0.01:
        raise InputError(f"{mismatch}, which is another shape. Use the original image.")
    warnings.append(f"{mismatch}; the gold region was scaled with it.")
    return region.scaled(across, down)


def _clamped(region: Region, size: Size, warnings: list[str]) -> Region:
    if isinstance(region, Absent):
        return region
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
