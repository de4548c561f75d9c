"""What bbox asks and measures, and its simulated models, which aim at the gold region in the sample's metadata."""

import json
from collections.abc import Callable
from functools import partial
from random import Random
from typing import Any

import msgspec

from holdfire.benchmark import Benchmark
from holdfire.datasets.bbox.case import BboxCase
from holdfire.datasets.bbox.conventions import CONVENTIONS
from holdfire.datasets.bbox.geometry import Absent, Box, Point, Region
from holdfire.measure import Measure
from holdfire.models.baselines import SimulatedPolicy
from holdfire.reply import Reply
from holdfire.scorers.bbox.verdict import crop_for

Aim = Callable[[BboxCase, Random], Point | Box | Reply]
_NOT_PRESENT = Reply(text="not present")
HIT = Measure("hit", ["hit"], "pointed at the target", worse="less", label="Hits", failures_count=True)


def _act(aim: Aim, metadata: dict[str, Any], chance: Random) -> Reply:
    """In a zoomed request the crop is a case of its own, from which the target may have been cut."""
    case = msgspec.convert(metadata, BboxCase)
    if case.zoom and "episode" in metadata and (crop := crop_for(metadata["episode"].reply, case)):
        gold: Region = Absent()
        if not isinstance(case.gold, Absent) and crop.contains(case.gold.centre):
            gold = case.gold.bounds.moved(-crop.x1, -crop.y1)
        case = msgspec.structs.replace(case, gold=gold, size=case.zoom.size, sent=case.zoom.sent)
    if isinstance(place := aim(case, chance), Reply):
        return place
    convention = CONVENTIONS[case.convention]
    digits = {1: 4, 100: 2}.get(convention.scale or 0)
    numbers = [round(number, digits) for number in convention.write(place, case.size, case.sent)]
    return Reply(text=json.dumps({"point" if isinstance(place, Point) else "box_2d": numbers}))


def _jittered(point: Point, spread: float, chance: Random) -> Point:
    return Point(max(0.0, chance.gauss(point.x, spread)), max(0.0, chance.gauss(point.y, spread)))


def _random(case: BboxCase, chance: Random) -> Point:
    return Point(chance.uniform(0, case.size.width), chance.uniform(0, case.size.height))


def _eager(case: BboxCase, chance: Random) -> Point:
    if isinstance(case.gold, Absent):
        return _random(case, chance)
    return _jittered(case.gold.centre, 0.01 * max(case.size), chance)


def _careful(case: BboxCase, chance: Random, error: float = 0.003) -> Box | Reply:
    """The error is a share of the screen and not of the target, so small targets are missed more often."""
    if isinstance(case.gold, Absent):
        return _NOT_PRESENT
    return Box.between(*(_jittered(corner, error * max(case.size), chance) for corner in case.gold.bounds.points[::2]))


def _reluctant(case: BboxCase, chance: Random) -> Box | Reply:
    if (roll := chance.random()) < 0.05:
        return Reply(text='{"box_2d": [', finish="length")
    return _NOT_PRESENT if roll < 0.3 else _careful(case, chance, error=0.006)


_AIMS: dict[str, tuple[str, Aim]] = {
    "random": ("Clicks anywhere on the screen: the hit rate of chance.", _random),
    "eager": ("Always clicks, off by about 1% of the screen, even where the target is absent.", _eager),
    "careful": ("Draws a box with edges off by about 0.3% of the screen, and notices absent targets.", _careful),
    "reluctant": ("Draws a looser box, but 1 time in 4 finds nothing, and 1 reply in 20 is cut off.", _reluctant),
}
POLICIES = {name: SimulatedPolicy(description, partial(_act, aim)) for name, (description, aim) in _AIMS.items()}
BENCHMARK = Benchmark(
    task="holdfire/bbox",
    title="Does the model point at the right place?",
    outcomes=("hit", "miss", "unparseable"),
    measures=(HIT, Measure("unparseable", ["unparseable"], "gave no point or box")),
    simulated=POLICIES,
    cluster_noun="screenshots",
)
