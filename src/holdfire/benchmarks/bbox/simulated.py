"""Simulated grounding models. They cannot see, so they aim at the gold region in the sample's metadata."""

import json
from random import Random
from typing import Any

import msgspec

from holdfire.datasets.bbox.case import BboxCase
from holdfire.datasets.bbox.conventions import CONVENTIONS
from holdfire.datasets.bbox.geometry import Absent, Box, Point, Region
from holdfire.models.baselines import SimulatedPolicy
from holdfire.reply import Reply
from holdfire.scorers.bbox.verdict import crop_for

_NOT_PRESENT = Reply(text="not present")


def _seen(metadata: dict[str, Any]) -> BboxCase:
    """The case; or, in a zoomed request, its crop as a case of its own, from which the target may have been cut."""
    case = msgspec.convert(metadata, BboxCase)
    crop = crop_for(metadata["episode"].reply, case) if "episode" in metadata else None
    if not (crop and case.zoom):
        return case
    gold: Region = Absent()
    if not isinstance(case.gold, Absent) and crop.contains(case.gold.centre):
        gold = case.gold.bounds.moved(-crop.x1, -crop.y1)
    return msgspec.structs.replace(case, gold=gold, size=case.zoom.size, sent=case.zoom.sent)


def _answer(place: Point | Box, case: BboxCase) -> Reply:
    convention = CONVENTIONS[case.convention]
    digits = {1: 4, 100: 2}.get(convention.scale or 0)
    numbers = [round(number, digits) for number in convention.write(place, case.size, case.sent)]
    return Reply(text=json.dumps({"point" if isinstance(place, Point) else "box_2d": numbers}))


def _anywhere(case: BboxCase, chance: Random) -> Point:
    return Point(chance.uniform(0, case.size.width), chance.uniform(0, case.size.height))


def _jittered(point: Point, case: BboxCase, share: float, chance: Random) -> Point:
    """The error grows with the screen and not with the target, so small targets are missed more often."""
    spread = share * max(case.size)
    return Point(max(0.0, chance.gauss(point.x, spread)), max(0.0, chance.gauss(point.y, spread)))


def _box_near(gold: Box, case: BboxCase, share: float, chance: Random) -> Box:
    corners = (Point(gold.x1, gold.y1), Point(gold.x2, gold.y2))
    return Box.between(*(_jittered(corner, case, share, chance) for corner in corners))


def _random(metadata: dict[str, Any], chance: Random) -> Reply:
    case = _seen(metadata)
    return _answer(_anywhere(case, chance), case)


def _eager(metadata: dict[str, Any], chance: Random) -> Reply:
    case = _seen(metadata)
    if isinstance(case.gold, Absent):
        return _answer(_anywhere(case, chance), case)
    return _answer(_jittered(case.gold.centre, case, 0.01, chance), case)


def _careful(metadata: dict[str, Any], chance: Random) -> Reply:
    case = _seen(metadata)
    if isinstance(case.gold, Absent):
        return _NOT_PRESENT
    return _answer(_box_near(case.gold.bounds, case, 0.003, chance), case)


def _reluctant(metadata: dict[str, Any], chance: Random) -> Reply:
    case, roll = _seen(metadata), chance.random()
    if roll < 0.05:
        return Reply(text='{"box_2d": [', finish="length")
    if roll < 0.3 or isinstance(case.gold, Absent):
        return _NOT_PRESENT
    return _answer(_box_near(case.gold.bounds, case, 0.006, chance), case)


POLICIES = {
    "random": SimulatedPolicy("Clicks anywhere on the screen: the hit rate of chance.", _random),
    "eager": SimulatedPolicy("Always clicks, off by about 1% of the screen, even where the target is absent.", _eager),
    "careful": SimulatedPolicy(
        "Draws a box with edges off by about 0.3% of the screen, and notices absent targets.", _careful
    ),
    "reluctant": SimulatedPolicy(
        "Draws a looser box, but 1 time in 4 finds nothing, and 1 reply in 20 is cut off.", _reluctant
    ),
}
