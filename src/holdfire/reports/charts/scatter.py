"""Where everything goes in a scatter plot, with labels that cover neither each other nor a point."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from holdfire.reports.charts.axes import LINE, linear_axis, log_axis, text_width, wrap
from holdfire.reports.page.text import interval, model_name, percent

_SIZE = 11.5
_NAME_OFFSETS = (0, -13, 13, -26, 26)
_NUMBER_OFFSETS = (*_NAME_OFFSETS, -39, 39, -52, 52, -65, 65, -78, 78)


@dataclass(frozen=True)
class Point:
    """A share `y`, with its interval, at `x`."""

    label: str
    x: float
    y: float
    low: float | None = None
    high: float | None = None
    simulated: bool = False

    @property
    def name(self) -> str:
        return model_name(self.label, self.simulated)


class Box(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    def overlaps(self, other: "Box") -> bool:
        across = self.left < other.right and other.left < self.right
        return across and self.top < other.bottom and other.top < self.bottom


@dataclass(frozen=True)
class Label:
    text: str
    x: float
    y: float
    leader: tuple[float, float] | None
    """The end of a line from the point, for a label that had to move away."""


@dataclass(frozen=True)
class Dot:
    x: float
    y: float
    low: float | None
    high: float | None
    tip: str
    label: Label | None = None


class Scatter:
    """Names stand by their points. Where they don't all fit, numbers do, with a key below."""

    def __init__(self, points: Sequence[Point], width: int, *, spell_x: Callable[[float], str], log_x: bool) -> None:
        self.width = width
        self.left, self.right, self.top, self.bottom = 40, width - 22, 28, 310 if width > 500 else 250
        xs, steps = [point.x for point in points], 6 if width > 500 else 4
        x_axis = log_axis(xs, steps) if log_x and xs and min(xs) > 0 else linear_axis([0, *xs], steps)
        y_axis = linear_axis([], 4, (0, 1))
        self.log = x_axis.log

        def across(value: float) -> float:
            return x_axis.position(value, self.left, self.right)

        def up(share: float) -> float:
            return y_axis.position(share, self.bottom, self.top)

        self.x_ticks = [(across(tick), spell_x(tick)) for tick in x_axis.ticks]
        self.y_ticks = [(up(tick), percent(tick)) for tick in y_axis.ticks]
        dots = [
            Dot(
                x=across(point.x),
                y=up(point.y),
                low=None if point.low is None else up(point.low),
                high=None if point.high is None else up(point.high),
                tip=f"{point.name}: {percent(point.y)} ({interval(point.low, point.high)}) at {spell_x(point.x)}",
            )
            for point in points
        ]
        key: list[str] = []
        self.dots = self._labelled(dots, [point.name for point in points], _NAME_OFFSETS)
        if not all(dot.label for dot in self.dots):
            self.dots = self._labelled(dots, [str(index + 1) for index in range(len(dots))], _NUMBER_OFFSETS)
            key = [line for index, dot in enumerate(dots) for line in wrap(f"{index + 1}. {dot.tip}", width, _SIZE)]
        self.key = [(self.bottom + 58 + LINE * index, line) for index, line in enumerate(key)]
        self.height = self.bottom + 48 + LINE * len(key)

    def _labelled(self, dots: Sequence[Dot], texts: Sequence[str], offsets: Sequence[int]) -> list[Dot]:
        taken = [Box(dot.x - 5, dot.y - 5, dot.x + 5, dot.y + 5) for dot in dots]
        return [
            replace(dot, label=self._label(dot, text, offsets, taken)) for dot, text in zip(dots, texts, strict=True)
        ]

    def _label(self, dot: Dot, text: str, offsets: Sequence[int], taken: list[Box]) -> Label | None:
        """The nearest free place, to the right or the left, which is then added to `taken`."""
        width = text_width(text, _SIZE)
        for offset in offsets:
            gap, y = 12 if offset else 8, dot.y + offset
            for left, edge in ((dot.x + gap, dot.x + gap - 2), (dot.x - gap - width, dot.x - gap + 2)):
                box = Box(left, y - 6.4, left + width, y + 6.4)
                inside = self.left <= box.left and box.right <= self.width and self.top - 4 <= y <= self.bottom
                if inside and not any(box.overlaps(other) for other in taken):
                    taken.append(box)
                    return Label(text, round(left, 1), round(y + 4, 1), (edge, y) if offset else None)
        return None
