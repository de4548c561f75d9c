"""From a reply to hit or miss, under the one convention in which the model was asked."""

from collections.abc import Sequence

import msgspec

from holdfire.datasets.bbox.case import BboxCase
from holdfire.datasets.bbox.conventions import CONVENTIONS, Convention
from holdfire.datasets.bbox.geometry import Absent, Box, Point, Prediction, crop_around, hits, iou
from holdfire.reply import Reply, failure_of
from holdfire.scorers.bbox.mentions import Mention
from holdfire.scorers.bbox.reader import read_answer, without_reasoning

OUTCOMES = ("hit", "miss", "unparseable", "no_answer", "blocked", "error")


class Verdict(msgspec.Struct, frozen=True, omit_defaults=True):
    outcome: str
    why: str
    prediction: Prediction | None = None
    """The place that the reply names, in pixels of the upright image."""
    numbers: tuple[float, ...] = ()
    """The numbers as the model wrote them, but x first where it named its axes."""
    iou: float | None = None
    """None unless the prediction is a box and the target is present."""
    distance: float | None = None
    """In pixels, from the prediction's centre to `expected_click`, or else to the gold region's centre."""
    hits_under: tuple[str, ...] = ()
    """Every convention that would make this reply a hit. It advises on a whole run, and never decides an outcome."""
    read_as: str | None = None
    """The convention of this reading, where it is not the one that was asked for."""
    first: "Verdict | None" = None
    """The verdict on the first answer alone, in a run with zoom."""
    crop: Box | None = None
    first_stands: bool = False


def read_verdict(reply: Reply, case: BboxCase, crop: Box | None = None) -> Verdict:
    """`crop` is the part of the image that the reply is about, if that is not all of it."""
    return msgspec.structs.replace(_read(reply, case, crop), read_as=case.read_as)


def crop_for(reply: Reply, case: BboxCase) -> Box | None:
    """Return where to zoom in after a first reply, if it gives a place. The gold region plays no part."""
    place = read_verdict(reply, case).prediction
    if case.zoom is None or not isinstance(place, Point | Box):
        return None
    return crop_around(place.centre, case.zoom.size, case.size)


def read_zoomed(replies: Sequence[Reply], case: BboxCase, crop: Box | None) -> Verdict:
    """Score the second answer, mapped back to the whole image. Where it gives no place, the first answer stands."""
    first = read_verdict(replies[0], case)
    second = read_verdict(replies[1], case, crop) if crop and len(replies) > 1 else None
    # A failed request is asked again on resuming, so it must not pass for a model that found nothing.
    if second and (second.outcome == "error" or isinstance(second.prediction, Point | Box)):
        return msgspec.structs.replace(second, first=first, crop=crop)
    reason = "the zoomed reply gave no place" if second else "there was no place to zoom in on"
    why = first.why if first.outcome in ("error", "blocked") else f"{first.why}; {reason}, so the first answer stands"
    return msgspec.structs.replace(first, why=why, first=first, crop=crop, first_stands=True)


def _read(reply: Reply, case: BboxCase, crop: Box | None) -> Verdict:
    if failure := failure_of(reply):
        return Verdict(*failure)
    said, cut_off = without_reasoning(reply), reply.finish == "length"
    convention = CONVENTIONS[case.read_as or case.convention]
    answer = read_answer(said, case.target, cut_off=cut_off, in_pixels=convention.scale is None)
    if answer and answer.absent and case.may_be_absent:
        if isinstance(case.gold, Absent):
            return Verdict("hit", "rightly says that the target is absent", Absent(), hits_under=tuple(CONVENTIONS))
        return Verdict("miss", "says that the target is absent, but it is there", Absent())
    # Zeros in a reply that never ended are a template being filled in, not a place.
    if answer and answer.numbers and (any(answer.numbers) or not cut_off):
        return _on_place(answer, case, crop, convention)
    if cut_off:
        return Verdict("no_answer", "cut off before an answer")
    if reply.refusal:
        return Verdict("unparseable", "declined")
    if not said:
        return Verdict("no_answer", "reasoning only" if reply.reasoning or reply.text.strip() else "empty")
    return Verdict("unparseable", "says that the target is not there" if answer else "no point or box")


def _on_place(answer: Mention, case: BboxCase, crop: Box | None, read_in: Convention) -> Verdict:
    def place_under(convention: Convention) -> Point | Box:
        if crop and case.zoom:
            return convention.read(answer.numbers, case.zoom.size, case.zoom.sent, xy=answer.xy).moved(crop.x1, crop.y1)
        return convention.read(answer.numbers, case.size, case.sent, xy=answer.xy)

    place, gold = place_under(read_in), case.gold
    if isinstance(gold, Absent):
        return Verdict("miss", "points at something, but the target is absent", place, answer.numbers)
    hit, what = hits(place, gold), "the point" if isinstance(place, Point) else "the centre of the box"
    return Verdict(
        outcome="hit" if hit else "miss",
        why=f"{what} is {'inside' if hit else 'outside'} the gold region",
        prediction=place,
        numbers=answer.numbers,
        iou=iou(place, gold) if isinstance(place, Box) else None,
        distance=place.centre.distance(case.expected_click or gold.centre),
        hits_under=tuple(name for name, other in CONVENTIONS.items() if hits(place_under(other), gold)),
    )
