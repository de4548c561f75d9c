"""The row of one grounding call. Places are on the suite's own scale of 0-1000: boxes y first, points x first."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Self

import msgspec

from holdfire.datasets.bbox.case import BboxCase, Group
from holdfire.datasets.bbox.conventions import CONVENTIONS, convention_named
from holdfire.datasets.bbox.geometry import SCALE, Absent, Box, Point, Polygon, Prediction, Region, Size
from holdfire.reply import FAILURES, Reply
from holdfire.reports.conversation import Conversation, Mark, Message
from holdfire.results.record import Record, Row, RowFormat, row_columns
from holdfire.scorers.bbox.verdict import Verdict

SIZE_LIMITS = {"tiny": 0.00025, "small": 0.001, "medium": 0.01}
"""The share of the screenshot's area that each size stays under."""
UNKNOWN_SIZE = "unknown"
SIZES = (*SIZE_LIMITS, "large", "absent", UNKNOWN_SIZE)
OFFLINE = "offline"
"""The provider of replies that holdfire did not ask for."""
RAW_COLUMNS = ("prompt", "response_text", "reasoning_text", "first_response_text", "raw_response")

_FROM_CASE = ("suite", "suite_targets", "target", "groups", "source", "license", "notes")
_SHORTEST_QUOTE = 6
_QUOTE = 24
_LONGEST_ERROR = 400
_LABELS = {
    "hit": "It points at the target, or rightly says that the target is absent.",
    "miss": "It points somewhere else, or wrongly says that the target is absent.",
    "unparseable": "It gives no point or box.",
}


class BboxRow(Row, frozen=True, kw_only=True):
    id: str
    suite: str
    suite_targets: int = 1
    model: str
    """`model_id` without its provider."""
    convention: str
    """The convention in which the reply was read. `options` has the one in which it was asked."""
    target: str
    target_size: str
    groups: tuple[Group, ...] = ()
    image_path: str
    image_width: int | None = None
    """The sizes are None where another tool's results don't give them."""
    image_height: int | None = None
    sent_width: int | None = None
    sent_height: int | None = None
    gold_type: str
    gold_box: tuple[float, ...] | None = None
    """Where the gold region is a polygon, this is the box around it."""
    gold_polygon: tuple[float, ...] | None = None
    expected_click: tuple[float, ...] | None = None
    pred_type: str | None = None
    pred_box: tuple[float, ...] | None = None
    pred_click: tuple[float, ...] | None = None
    """The point that was scored: for a box, its centre."""
    pred_numbers: tuple[float, ...] = ()
    """The numbers as the model wrote them, in the convention's own scale."""
    hit: bool | None = None
    """It is None for a failure, which is neither a hit nor a miss."""
    iou: float | None = None
    distance_px: float | None = None
    hits_under: tuple[str, ...] = ()
    """The conventions under which the reply would hit. With zoom, that is the first reply."""
    scored_pass: int | None = None
    """It is 2, or 1 where the first answer stands. This and the columns down to `crop_box` are set only with zoom."""
    first_outcome: str | None = None
    first_click: tuple[float, ...] | None = None
    first_cost: float | None = None
    first_latency: float | None = None
    crop_box: tuple[float, ...] | None = None
    source: str | None = None
    license: str | None = None
    notes: str | None = None
    annotated: str | None = None
    """The overlay's path within the run folder, which the report sets."""
    prompt: str | None = None
    response_text: str | None = None
    reasoning_text: str | None = None
    first_response_text: str | None = None
    raw_response: dict[str, Any] | None = None

    def stimulus_parts(self) -> Iterable[tuple[str, str]]:
        """The target is the same for every variant. The prompt and the image as sent are each variant's own."""
        if self.task_version is None:
            return []
        target = f"{self.suite} {self.id}"
        asked = f"{self.model_id} {self.reasoning} {self.label} {sorted(self.options.items())}"
        return [
            (target, f"{self.gold_box} {self.gold_polygon} {self.expected_click} {self.target}"),
            *([(f"{target} image", self.image_sha256)] if self.image_sha256 else []),
            (f"{target} for {asked}", f"{self.task_version} {self.stimulus_hash}"),
        ]

    def label_choices(self) -> Mapping[str, str]:
        return _LABELS

    def relabelled(self, label: str) -> Self:
        return msgspec.structs.replace(self, outcome=label, hit=label == "hit" if label in _LABELS else None)

    @property
    def target_key(self) -> tuple[object, ...]:
        """A key that two variants' calls on one target share."""
        return self.id, self.image_path, self.target, self.gold_box, self.gold_polygon

    @property
    def labels(self) -> list[tuple[str, str]]:
        """Each group that the row is in: the suite's own, then its source and the suite itself."""
        own = [(group.name, group.value) for group in self.groups]
        labels = dict.fromkeys([*own, ("source", self.source), ("suite", self.suite)])
        return [(name, value) for name, value in labels if value]

    @property
    def gold(self) -> Region:
        """The gold region, on 0-1000."""
        if self.gold_polygon:
            return Polygon.from_xy(self.gold_polygon)
        return Box.from_yxyx(self.gold_box) if self.gold_box else Absent()


def to_row(record: Record) -> BboxRow:
    case, reply = msgspec.convert(record.case, BboxCase), record.reply
    verdict = msgspec.convert({"outcome": record.outcome, "why": record.verdict.why, **record.details}, Verdict)
    gold, place, size = case.gold, verdict.prediction, case.size
    return BboxRow(
        **row_columns(record),
        **{name: getattr(case, name) for name in _FROM_CASE},
        id=case.cell,
        model=record.origin.variant.model_id.removeprefix(f"{record.origin.variant.provider}/"),
        convention=verdict.read_as or case.convention,
        target_size=size_of(gold, size),
        image_path=case.image_name,
        image_width=size.width,
        image_height=size.height,
        sent_width=case.sent.width,
        sent_height=case.sent.height,
        **place_columns(gold, place, size),
        expected_click=_click(case.expected_click, size),
        pred_numbers=verdict.numbers,
        hit=None if record.outcome in FAILURES else record.outcome == "hit",
        iou=verdict.iou,
        distance_px=verdict.distance,
        hits_under=(verdict.first or verdict).hits_under,
        **_zoom_columns(verdict, record.turns[0].reply, size),
        prompt=record.user_prompt or None,
        response_text=_said(reply),
        reasoning_text=reply.all_reasoning,
        raw_response=reply.raw,
    )


def place_columns(gold: Region, place: Prediction | None, size: Size) -> dict[str, Any]:
    return {
        "gold_type": type(gold).__name__.lower(),
        "gold_box": None if isinstance(gold, Absent) else _on_scale("yx1000", size, gold.bounds),
        "gold_polygon": _on_scale("xy1000", size, *gold.points) if isinstance(gold, Polygon) else None,
        "pred_type": None if place is None else type(place).__name__.lower(),
        "pred_box": _on_scale("yx1000", size, place) if isinstance(place, Box) else None,
        "pred_click": _click(place, size),
    }


def _zoom_columns(verdict: Verdict, first_reply: Reply, size: Size) -> dict[str, Any]:
    if verdict.first is None:
        return {}
    return {
        "scored_pass": 1 if verdict.first_stands else 2,
        "first_outcome": verdict.first.outcome,
        "first_click": _click(verdict.first.prediction, size),
        "first_cost": first_reply.cost,
        "first_latency": first_reply.latency,
        "crop_box": verdict.crop and _on_scale("yx1000", size, verdict.crop),
        "first_response_text": _said(first_reply),
    }


def _said(reply: Reply) -> str:
    calls = [f"{call.name}({call.arguments})" for call in reply.calls]
    return "\n".join(filter(None, [reply.text or reply.refusal, *calls]))


def _click(place: Prediction | None, size: Size) -> tuple[float, ...] | None:
    return _on_scale("xy1000", size, place.centre) if isinstance(place, Point | Box) else None


def _on_scale(convention: str, size: Size, *places: Point | Box) -> tuple[float, ...]:
    # Nine decimals drop only the noise of scaling there and back, so a suite's own numbers come out as written.
    return tuple(round(number, 9) for place in places for number in CONVENTIONS[convention].write(place, size))


def size_of(gold: Region, size: Size) -> str:
    if isinstance(gold, Absent):
        return "absent"
    share = gold.area / (size.width * size.height)
    return next((name for name, limit in SIZE_LIMITS.items() if share < limit), "large")


def without_raw(row: BboxRow) -> BboxRow:
    """Return the row without its reply or prompt, even where a provider's error message quotes them."""
    changes: dict[str, str | None] = dict.fromkeys(RAW_COLUMNS)
    if row.error:
        texts = [text for text in (row.prompt, row.response_text, row.reasoning_text, row.first_response_text) if text]
        changes |= {"error": _up_to_quote(row.error, texts), "why": _up_to_quote(row.why, texts)}
    return msgspec.structs.replace(row, **changes)


def _up_to_quote(message: str, texts: list[str]) -> str:
    quotable = [(text, min(len(text), _QUOTE)) for text in texts if len(text) >= _SHORTEST_QUOTE]
    for at in range(min(len(message), _LONGEST_ERROR)):
        if any(at + length <= len(message) and message[at : at + length] in text for text, length in quotable):
            return f"{message[:at]}[quotation left out]"
    return message[:_LONGEST_ERROR]


def _with_convention(case: Mapping[str, Any], convention: str) -> dict[str, Any]:
    name = convention_named(convention).name
    return {**case, "read_as": None if name == case["convention"] else name}


ROW_FORMAT = RowFormat(BboxRow, to_row, without_replies=without_raw, with_convention=_with_convention)


def transcript(row: BboxRow) -> Conversation:
    asked = Message("user", row.prompt or row.target, row.image_sha256, tuple(marks_of(row)))
    crop = Message("user", "(a crop around that answer)" if row.first_response_text and row.crop_box else None)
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
    flags = []
    if row.first_outcome and row.hit is not None:
        if row.hit != (row.first_outcome == "hit"):
            flags.append("zoom fixed a miss" if row.hit else "zoom lost a hit")
        if row.scored_pass == 1:
            flags.append("the first answer stood")
    return Conversation([asked, Message("model", row.first_response_text), crop, *said], facts, flags)


def marks_of(row: BboxRow, digits: int = 4) -> Iterator[Mark]:
    def shares(*points: Point) -> tuple[float, ...]:
        return tuple(round(number / SCALE, digits) for point in points for number in (point.x, point.y))

    if row.crop_box and row.first_click:
        yield Mark("outline", "blue", "crop", shares(*Box.from_yxyx(row.crop_box).points))
        yield Mark("ring", "blue", "first answer", shares(Point(*row.first_click)))
    if not isinstance(gold := row.gold, Absent):
        yield Mark("outline", "green", "target", shares(*gold.points))
    if row.pred_box:
        yield Mark("dashes", "pink", "predicted box", shares(*Box.from_yxyx(row.pred_box).points))
    if row.pred_click:
        yield Mark("cross", "pink", "scored point", shares(Point(*row.pred_click)))
