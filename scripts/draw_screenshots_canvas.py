"""A canvas of plain widgets that remembers where each one is, so that gold boxes are exact by construction."""

import json
from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

SMOOTHING = 2
"""Pillow doesn't antialias shapes, so everything is drawn this much larger and then reduced."""

ICON_GRID = 24
ICONS = json.loads((Path(__file__).parent / "draw_screenshots_icons.json").read_text())
"""Strokes on a 24 x 24 grid: three numbers are a circle (x, y, radius), and an even count is a line through points."""


@dataclass(frozen=True)
class Theme:
    page: str
    panel: str
    line: str
    ink: str
    faint: str
    accent: str


@dataclass(frozen=True)
class Widget:
    kind: str
    left: int
    top: int
    right: int
    bottom: int


@cache
def font(size: int) -> ImageFont.FreeTypeFont:
    """Pillow's own Aileron (CC0), so that no system font is needed."""
    loaded = ImageFont.load_default(size)
    assert isinstance(loaded, ImageFont.FreeTypeFont), "Pillow was built without FreeType"
    return loaded


class Canvas:
    """Takes positions in layout points, of which each is `density` pixels."""

    def __init__(self, width: int, height: int, density: int, theme: Theme) -> None:
        self.width, self.height, self.density, self.theme = width, height, density, theme
        self.zoom = density * SMOOTHING
        self.image = Image.new("RGB", (width * self.zoom, height * self.zoom), theme.page)
        self.pen = ImageDraw.Draw(self.image)
        self.widgets: dict[str, list[Widget]] = defaultdict(list)

    def finished(self) -> Image.Image:
        return self.image.reduce(SMOOTHING)

    def mark(self, name: str, kind: str, x: int, y: int, width: int, height: int) -> None:
        edges = (x, y, x + width, y + height)
        self.widgets[name].append(Widget(kind, *(edge * self.density for edge in edges)))

    def rect(self, x: int, y: int, width: int, height: int, fill: str, radius: int = 0, edge: str = "") -> None:
        zoom = self.zoom
        corners = (x * zoom, y * zoom, (x + width) * zoom - 1, (y + height) * zoom - 1)
        self.pen.rounded_rectangle(corners, radius * zoom, fill, edge or None, zoom)

    def line(self, points: list[tuple[float, float]], colour: str, width: float = 1) -> None:
        zoomed = [(x * self.zoom, y * self.zoom) for x, y in points]
        self.pen.line(zoomed, colour, round(width * self.zoom), joint="curve")

    def measure(self, words: str, size: int) -> int:
        return round(font(size * self.zoom).getlength(words) / self.zoom)

    def text(self, x: int, middle: int, words: str, size: int = 14, colour: str = "", anchor: str = "lm") -> None:
        place = (x * self.zoom, middle * self.zoom)
        self.pen.text(place, words, colour or self.theme.ink, font(size * self.zoom), anchor)

    def glyph(self, name: str, x: int, y: int, size: int, colour: str = "") -> None:
        unit, colour = size / ICON_GRID, colour or self.theme.ink
        weight = max(1.4, 1.6 * unit)
        for stroke in ICONS[name]:
            if len(stroke) == 3:
                cx, cy, radius = x + stroke[0] * unit, y + stroke[1] * unit, stroke[2] * unit
                corners = [edge * self.zoom for edge in (cx - radius, cy - radius, cx + radius, cy + radius)]
                self.pen.ellipse(corners, outline=colour, width=round(weight * self.zoom))
            else:
                points = zip(stroke[::2], stroke[1::2], strict=True)
                self.line([(x + across * unit, y + down * unit) for across, down in points], colour, weight)

    def icon(self, name: str, x: int, y: int, size: int = 20, colour: str = "", label: str = "") -> None:
        """An icon button: the glyph and a margin of 2 points."""
        self.glyph(name, x, y, size, colour)
        self.mark(label or f"{name} icon", "icon", x - 2, y - 2, size + 4, size + 4)

    def icons(self, names: list[str], x: int, y: int, size: int, step: int, colour: str = "") -> None:
        for index, name in enumerate(names):
            self.icon(name, x + index * step, y, size, colour)

    def links(self, labels: list[str], x: int, middle: int, size: int = 14, gap: int = 24, colour: str = "") -> int:
        """A row of text links; returns where it ends."""
        for label in labels:
            width = self.measure(label, size)
            self.text(x, middle, label, size, colour)
            self.mark(label, "text", x - 4, middle - size // 2 - 4, width + 8, size + 8)
            x += width + gap
        return x

    def button(self, label: str, x: int, y: int, width: int, height: int = 36, name: str = "") -> None:
        self.rect(x, y, width, height, self.theme.accent, 6)
        self.text(x + width // 2, y + height // 2, label, min(16, height // 2), "white", "mm")
        self.mark(name or label, "text", x, y, width, height)

    def field(self, hint: str, x: int, y: int, width: int, height: int = 36) -> None:
        self.rect(x, y, width, height, self.theme.page, 6, self.theme.line)
        self.text(x + 12, y + height // 2, hint, min(15, height // 2), self.theme.faint)
        self.mark(hint, "text", x, y, width, height)

    def checkbox(self, name: str, x: int, y: int, *, on: bool) -> None:
        self.rect(x, y, 16, 16, self.theme.accent if on else self.theme.page, 3, "" if on else self.theme.faint)
        if on:
            self.glyph("check", x + 1, y + 1, 14, "white")
        self.mark(f"{name} checkbox", "icon", x, y, 16, 16)

    def switch(self, name: str, x: int, y: int, *, on: bool) -> None:
        self.rect(x, y, 48, 28, self.theme.accent if on else self.theme.line, 14)
        self.rect(x + (23 if on else 3), y + 3, 22, 22, "white", 11)
        self.mark(f"{name} switch", "icon", x, y, 48, 28)

    def landscape(self, x: int, y: int, width: int, height: int) -> None:
        """A stand-in for a photograph."""
        self.rect(x, y, width, height, "#bfe0f5")
        sun = height // 6
        self.rect(x + width * 3 // 4, y + sun, sun, sun, "#ffd66b", sun // 2)
        ridges = {"#8aa9c4": (55, 30, 50, 22, 48, 40, 58), "#5f8f7b": (70, 56, 68, 60, 74, 62, 70)}
        for colour, peaks in (ridges | {"#3e6b55": (88, 82, 78, 84, 90, 86, 80)}).items():
            ridge = [(x + width * step / 6, y + height * peak / 100) for step, peak in enumerate(peaks)]
            outline = [*ridge, (x + width, y + height), (x, y + height)]
            self.pen.polygon([(across * self.zoom, down * self.zoom) for across, down in outline], colour)
