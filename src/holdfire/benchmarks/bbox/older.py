"""The result files of the ScreenSpot-Pro harness and of bbox-tester, as rows."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from typing import Annotated, Any, Literal

from pydantic import AliasChoices, BaseModel, BeforeValidator, ConfigDict, Field

from holdfire.benchmarks.bbox.row import OFFLINE, UNKNOWN_SIZE, BboxRow, place_columns, size_of
from holdfire.datasets.bbox.formats import Four, Labels, Many, Pixels, Two, as_text, groups_of
from holdfire.datasets.bbox.geometry import SCALE, Absent, Box, Point, Polygon, Region, Size, hits, iou
from holdfire.errors import InputError
from holdfire.files.documents import read_records
from holdfire.files.validation import validated
from holdfire.models.variant import AUTO, Variant, parse_variant
from holdfire.results.record import OlderTool, variant_columns
from holdfire.stored import digest

HARNESS, TESTER = "ScreenSpot-Pro", "bbox-tester"

_OUTCOMES = {"correct": "hit", "wrong": "miss", "wrong_format": "unparseable"}
_BOX_KEYS = ("pred_box", "predicted_box", "pred_bbox", "box_2d")
_CLICK_KEYS = ("pred_click", "predicted_click", "click")
_WHOLE = Size(SCALE, SCALE)


class _Result(BaseModel):
    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False)

    raw_response: Annotated[str, BeforeValidator(as_text)] = ""


class _HarnessResult(_Result):
    """An entry of `details`. Places are pixels, and most versions of the harness don't say of what size."""

    id: str | None = None
    img_path: str = Field(validation_alias=AliasChoices("img_path", "img_filename", "image_path"))
    img_size: Pixels | None = None
    words: str = Field(validation_alias=AliasChoices("prompt_to_evaluate", "instruction"))
    bbox: Many | None = None
    pred: Many | None = None
    correctness: Literal["correct", "wrong", "wrong_format"]
    ui_type: Labels = None
    group: Labels = None
    application: Labels = None
    platform: Labels = None
    lang: Labels = None


class _TesterResult(_Result):
    """A line of results.jsonl. Places are on 0-1000: boxes y first, clicks x first."""

    id: str = Field(validation_alias=AliasChoices("id", "case_id"))
    provider: str | None = None
    model: str
    reasoning: str | None = None
    image: str = Field(default="", validation_alias=AliasChoices("image", "image_path"))
    target: str = Field(default="", validation_alias=AliasChoices("target", "instruction"))
    gold_box: Four
    box: Four | None = Field(default=None, validation_alias=AliasChoices(*_BOX_KEYS))
    click: Two | None = Field(default=None, validation_alias=AliasChoices(*_CLICK_KEYS))
    error: str | None = None
    latency: float | None = Field(default=None, validation_alias=AliasChoices("latency", "latency_s"))
    latency_ms: float | None = None


def is_older_record(record: Mapping[str, Any]) -> bool:
    return _details_of(record) is not None or {"model", "gold_box"} <= record.keys()


def is_harness_file(path: Path) -> bool:
    """The harness's files may have any name, so they are known by how they start."""
    if path.suffix.lower() != ".json":
        return False
    with path.open("rb") as file:
        start = file.read(4096)
    return bool(re.match(rb'\W*"details"\s*:', start)) and b'"img_path"' in start


def import_rows(path: Path) -> Iterator[BboxRow]:
    runs: Counter[object] = Counter()
    for line, record in read_records(path):
        if isinstance(record, dict) and (details := _details_of(record)) is not None:
            content = digest(details)
            for at, entry in enumerate(details):
                result = validated(entry, _HarnessResult, f"{path}: details[{at}]")
                yield _harness_row(result, path.stem, content, at, runs)
        else:
            yield _tester_row(record, f"{path}: line {line}", runs)


def _details_of(record: Mapping[str, Any]) -> list[Any] | None:
    details = record.get("details")
    first = details[0] if isinstance(details, list) and details else None
    return details if isinstance(first, dict) and "correctness" in first else None


def _region(numbers: tuple[float, ...]) -> Region:
    """Harnesses that also run OSWorld-G write a polygon's corners here, and zeros or -1 for an absent target."""
    if len(numbers) < 4 or max(numbers) <= 0:
        return Absent()
    corners = Polygon.from_xy(numbers)
    return corners if len(corners.points) > 2 else corners.bounds


def _shared_columns(model: Variant, tool: str, convention: str, target_id: str, outcome: str) -> dict[str, Any]:
    variant = model.with_options({"convention": convention, "imported_from": tool})
    columns = {"task": "bbox", "suite": tool, "convention": convention, "cell": target_id, "id": target_id}
    verdict = {"outcome": outcome, "hit": None if outcome == "error" else outcome == "hit"}
    return variant_columns(variant, "") | columns | verdict


def _harness_row(result: _HarnessResult, name: str, content: str, at: int, runs: Counter[object]) -> BboxRow:
    """The harness's own verdict stands: the file doesn't say how its model's numbers were read."""
    image = "/".join(PureWindowsPath(result.img_path).parts[-2:])
    target_id = result.id or f"{Path(image).stem}-{digest(image, result.words)[:6]}"
    runs[target_id, result.words] += 1
    gold, pred = _region(result.bbox or ()), result.pred or ()
    point = Point(*pred) if len(pred) == 2 else None
    size = result.img_size and Size(*result.img_size)
    model = parse_variant(re.sub(r"[\s@]", "-", name), OFFLINE).with_options({"replies": content[:8]})
    return BboxRow(
        **_shared_columns(model, HARNESS, "pixels", target_id, _OUTCOMES[result.correctness]),
        **(place_columns(gold, point, size) if size else {"gold_type": type(gold).__name__.lower()}),
        row_id=digest(name, content, at),
        cluster=image,
        repeat=runs[target_id, result.words],
        why=f"the harness recorded it as {result.correctness}",
        model=name,
        target=result.words,
        target_size=size_of(gold, size) if size else UNKNOWN_SIZE,
        groups=groups_of(result.model_dump(include={"ui_type", "group", "application", "platform", "lang"})),
        image_path=image,
        image_width=size and size.width,
        image_height=size and size.height,
        pred_numbers=pred,
        distance_px=point.distance(gold.centre) if point and not isinstance(gold, Absent) else None,
        response_text=result.raw_response,
    )


def _tester_row(record: Mapping[str, Any], place: str, runs: Counter[object]) -> BboxRow:
    """bbox-tester's prediction is scored afresh, by the rule that holdfire's own rows follow."""
    result = validated(record, _TesterResult, place)
    if not result.error and record.keys().isdisjoint((*_BOX_KEYS, *_CLICK_KEYS)):
        raise InputError(f"{place}: has no pred_box or pred_click, so it can't be scored. Rename its prediction's key.")
    gold, image = Box.from_yxyx(result.gold_box), PureWindowsPath(result.image).name
    found = Box.from_yxyx(result.box) if result.box else result.click and Point(*result.click)
    outcome = ("hit" if hits(found, gold) else "miss") if found else "error" if result.error else "unparseable"
    model = parse_variant(result.model, result.provider and result.provider.lower())
    model = replace(model, reasoning=(result.reasoning or AUTO).lower())
    runs[model, result.id] += 1
    return BboxRow(
        **_shared_columns(model, TESTER, "yx1000", result.id, outcome),
        **place_columns(gold, found, _WHOLE),
        row_id=digest(record, runs[model, result.id]),
        cluster=image or result.id,
        repeat=runs[model, result.id],
        why="scored from the place that bbox-tester recorded" if found else "bbox-tester recorded no place",
        error=result.error if outcome == "error" else None,
        latency=result.latency_ms / 1000 if result.latency_ms is not None else result.latency,
        model=model.name,
        target=result.target,
        target_size=size_of(gold, _WHOLE),
        image_path=image,
        pred_numbers=result.box or result.click or (),
        iou=iou(found, gold) if isinstance(found, Box) else None,
        response_text=result.raw_response,
    )


OLDER_TOOL = OlderTool("the ScreenSpot-Pro harness or bbox-tester", is_older_record, import_rows, is_harness_file)
