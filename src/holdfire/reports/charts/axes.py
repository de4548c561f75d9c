"""Axes with round ticks, and the room that text takes where no font is at hand to measure it."""

import math
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

LINE = 15
"""The height of a line of text."""

_WORD = re.compile(r"[^ /-]*[ /-]+|[^ /-]+")


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    ticks: list[float]
    log: bool = False

    def position(self, value: float, start: float, end: float) -> float:
        """Where `value` falls between two coordinates, or the nearer of them if it is off the axis."""
        scale = math.log10 if self.log else float
        share = (scale(min(max(value, self.low), self.high)) - scale(self.low)) / (scale(self.high) - scale(self.low))
        return round(start + share * (end - start), 1)


def linear_axis(values: Sequence[float], steps: int, limits: tuple[float, float] | None = None) -> Axis:
    """An axis of at most about `steps` round steps, over `limits` or else just wide enough for `values`."""
    low, high = limits or (min(values, default=0), max(values, default=1))
    if high - low < 1e-9:
        high = low + (abs(low) or 1)
    rough = (high - low) / steps
    magnitude = 10 ** math.floor(math.log10(rough))
    factors = (1, 2, 2.5, 5, 10) if rough > 0.1 else (1, 2, 5, 10)  # 2.5% would not be a whole percentage
    step = next(magnitude * factor for factor in factors if magnitude * factor >= rough * 0.999)
    first, last = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
    ticks = [round(index * step, 12) for index in range(first, last + 1)]
    if limits:
        return Axis(low, high, [tick for tick in ticks if low - 1e-9 <= tick <= high + 1e-9])
    return Axis(ticks[0], ticks[-1], ticks)


def log_axis(values: Sequence[float], steps: int) -> Axis:
    """Round ticks around positive `values`: 1, 2, 5 where that makes few enough, or else powers of ten."""
    first, last = math.floor(math.log10(min(values)) - 0.01), math.ceil(math.log10(max(values)) + 0.01)
    fine = [factor * 10.0**power for power in range(first, last + 1) for factor in (1, 2, 5)]
    low = max(tick for tick in fine if tick < min(values) * 0.99)
    high = min(tick for tick in fine if tick > max(values) * 1.01)
    ticks = [tick for tick in fine if low <= tick <= high]
    if len(ticks) > steps + 1:
        powers = [tick for tick in fine[::3] if low <= tick <= high]
        ticks = powers[:: math.ceil(len(powers) / (steps + 1))]
    return Axis(low, high, ticks, log=True)


def text_width(text: str, size: float = 12.5) -> float:
    """A slight overestimate for Helvetica and its look-alikes."""
    return size * sum(map(_ems, text))


def wrap(text: str, width: float, size: float = 12.5) -> list[str]:
    """Lines no wider than `width`, broken after a space, a slash or a hyphen where there is one."""
    lines: list[str] = []
    for paragraph in text.splitlines():
        lines.append("")
        for word in _WORD.findall(paragraph):
            for piece in [word] if text_width(word.rstrip(), size) <= width + 0.01 else word:
                if lines[-1] and text_width((lines[-1] + piece).rstrip(), size) > width + 0.01:
                    lines.append("")
                lines[-1] += piece
    return [line.strip() for line in lines]


def _ems(letter: str) -> float:
    if letter in " ijlftrI.,:;'()[]/|!-":
        return 0.32
    if letter in "mwMW%@—→" or unicodedata.east_asian_width(letter) in "WF":
        return 0.95
    return 0.72 if letter.isupper() else 0.58
