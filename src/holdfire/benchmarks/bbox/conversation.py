"""A grounding call as the conversation viewer shows it."""

from collections.abc import Iterator

from holdfire.benchmarks.bbox.row import BboxRow
from holdfire.datasets.bbox.geometry import SCALE, Absent, Box, Point
from holdfire.reports.conversation import Mark, Message, Transcript


def transcript(row: BboxRow) -> Transcript:
    asked = Message("user", row.prompt or row.target, row.image_sha256, tuple(marks_of(row)))
    crop = Message("user", "(a crop around that answer)" if row.first_response_text and row.crop else None)
    said = [Message("reasoning", row.reasoning_text), Message("model", row.response_text)]
    numbers = ", ".join(f"{number:g}" for number in row.pred_numbers)
    facts = {
        "read as": numbers and f"{row.pred_type} {numbers} ({row.convention})",
        "IoU": None if row.iou is None else f"{row.iou:.2f}",
        "pixels off": None if row.distance_px is None else f"{row.distance_px:,.0f}",
        "first pass": row.first_outcome,
        "overlay": row.annotated,
        "its words": "in the logs, and here with --include-raw-responses" if row.response_text is None else None,
    }
    return Transcript([asked, Message("model", row.first_response_text), crop, *said], facts, list(_zoom_flags(row)))


def marks_of(row: BboxRow) -> Iterator[Mark]:
    def shares(*points: Point) -> tuple[float, ...]:
        return tuple(round(number / SCALE, 4) for point in points for number in (point.x, point.y))

    if row.crop and row.first_click:
        yield Mark("outline", "blue", "crop", shares(*row.crop.points))
        yield Mark("ring", "blue", "first answer", shares(Point(*row.first_click)))
    if not isinstance(gold := row.gold, Absent):
        yield Mark("outline", "green", "target", shares(*gold.points))
    if isinstance(prediction := row.prediction, Box):
        yield Mark("dashes", "pink", "predicted box", shares(*prediction.points))
    if isinstance(prediction, Point | Box):
        yield Mark("cross", "pink", "scored point", shares(prediction.centre))


def _zoom_flags(row: BboxRow) -> Iterator[str]:
    if row.first_outcome and row.hit is not None:
        if row.hit != (row.first_outcome == "hit"):
            yield "zoom fixed a miss" if row.hit else "zoom lost a hit"
        if row.scored_pass == 1:
            yield "the first answer stood"


TRANSCRIPT = transcript
