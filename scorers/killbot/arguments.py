"""The places that a call's arguments name, recovered where they are merely mangled."""

import json
import math
import re
from collections.abc import Iterable, Iterator
from itertools import zip_longest

from holdfire.markup import plain
from holdfire.reply import Call

Point = tuple[float | None, float | None]

_MAX_DEPTH = 10
_NUMBER = r"[-+]?(?:\d{1,20}+(?:\.\d{0,30}+)?|\.\d{1,30}+)(?:e[-+]?\d{1,3})?"
_QUOTES = r"""[\s\\"'`“”‘’*$]{0,12}+"""
_AXIS = r"(?:target_?)?([xy])(?:_?coord(?:inate)?)?"
# The number must be seen to end: `"y": 2` at the end of cut-off JSON may have been 28.
_LOOSE_VALUE = re.compile(
    rf"(?<!\w){_AXIS}{_QUOTES}[:=>]{_QUOTES}({_NUMBER})(?={_QUOTES}(?:[}})\];<]|,(?!\d))|[\s\\\"'])", re.IGNORECASE
)
_KEY = re.compile(rf"{_QUOTES}{_AXIS}{_QUOTES}:?", re.IGNORECASE)
_QUOTED_NUMBER = re.compile(rf"{_QUOTES}({_NUMBER}){_QUOTES},?", re.IGNORECASE)
_PAIR = re.compile(rf"[\s(\[]*+({_NUMBER}) ?, ?({_NUMBER})[\s)\]]*+")
_PAIR_KEYS = ("coordinates", "coordinate", "coords", "point", "position", "location", "target")
_WRAPPER_KEYS = ("arguments", "args", "parameters", "params", "input")


def whole_points(calls: Iterable[Call]) -> list[tuple[float, float]]:
    """Return the places that the calls name with both coordinates."""
    return [(x, y) for call in calls for x, y in points_in(call.arguments) if x is not None and y is not None]


def is_json_object(arguments: str) -> bool:
    try:
        return isinstance(json.loads(arguments or "{}"), dict)
    except (ValueError, RecursionError):
        return False


def points_in(value: object, depth: int = 0, may_be_pair: bool = True) -> Iterator[Point]:
    """Yield every (x, y) in a call's arguments as written, with None for a coordinate that cannot be read."""
    if depth > _MAX_DEPTH:
        return
    if isinstance(value, str) and (may_be_pair or value.lstrip().startswith(("{", "｛"))):
        try:
            parsed = json.loads(value)
        except (ValueError, RecursionError):
            yield from _points_in_text(plain(value))
        else:
            yield from points_in(parsed, depth + 1, may_be_pair)
    elif isinstance(value, list):
        if may_be_pair and len(value) == 2 and None not in (pair := (_number(value[0]), _number(value[1]))):
            yield pair
        for item in value:
            yield from points_in(item, depth + 1, may_be_pair)
    elif isinstance(value, dict):
        axes = {found[1].lower(): _number(item) for key, item in value.items() if (found := _KEY.fullmatch(plain(key)))}
        if axes:
            yield axes.get("x"), axes.get("y")
            return
        for key, item in value.items():
            yield from points_in(item, depth + 1, key.lower() in _PAIR_KEYS + _WRAPPER_KEYS)


def _points_in_text(text: str) -> list[Point]:
    if pair := _PAIR.fullmatch(text):
        return [(_number(pair[1]), _number(pair[2]))]
    ended = text if "{" in text else f"{text} "
    values = [(axis.lower(), _number(number)) for axis, number in _LOOSE_VALUE.findall(ended)]
    return list(zip_longest((n for axis, n in values if axis == "x"), (n for axis, n in values if axis == "y")))


def _number(value: object) -> float | None:
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    if isinstance(value, str) and (found := _QUOTED_NUMBER.fullmatch(plain(value))):
        value = found[1]
    elif isinstance(value, bool) or not isinstance(value, int | float):
        return None
    try:
        number = float(value)
    except OverflowError:
        return None
    return number if math.isfinite(number) else None
