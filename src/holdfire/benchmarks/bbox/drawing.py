"""One call drawn on its screenshot. The target is a solid outline; the prediction is a dashed box and a cross."""

from functools import cache

from PIL import Image, ImageDraw, ImageFont

from holdfire.benchmarks.bbox.row import BboxRow
from holdfire.datasets.bbox.geometry import SCALE, Absent, Box, Point, Polygon, Size

GOLD, PREDICTION, HALO, INK = "#00803c", "#d0007f", "white", "#1b1f24"
FIRST_PASS = "#0057d9"
WHOLE = Box(0, 0, SCALE, SCALE)

_DASH, _GAP, _ARM = 7, 6, 11
_LINE_HEIGHT = 21
_NARROWEST = 480
_NARROWEST_ZOOMED = 660
_LEAST_ROOM = 100
_SMALLEST_SEEN = 0.035
"""A target whose longer side is under this share of the picture's gets an inset."""


class Screenshot:
    """A screenshot, reduced once for all the calls that are drawn on it."""

    def __init__(self, picture: Image.Image, long_side: int) -> None:
        self.picture = picture
        factor = long_side / max(picture.size)
        self.size = Size(*(max(1, round(side * factor)) for side in picture.size))
        # Box filtering is right for shrinking text, and several times quicker than Lanczos on a 4K image.
        self.reduced = picture.resize(self.size, Image.Resampling.BOX if factor < 1 else Image.Resampling.BICUBIC)

    def marked(self, row: BboxRow) -> Image.Image:
        image = self.reduced.copy()
        _View(image, WHOLE).draw(row)
        gold = row.gold
        if not isinstance(gold, Absent) and self._wants_inset(row, gold.bounds):
            self._add_inset(image, row, gold.bounds)
        return image

    def _wants_inset(self, row: BboxRow, gold: Box) -> bool:
        box = gold.scaled(self.size.width / SCALE, self.size.height / SCALE)
        hard_to_see = row.target_size == "tiny" or max(box.width, box.height) < _SMALLEST_SEEN * max(self.size)
        return hard_to_see and min(self.size) >= _LEAST_ROOM

    def _add_inset(self, image: Image.Image, row: BboxRow, gold: Box) -> None:
        side = min(round(0.26 * max(self.size)), round(0.48 * min(self.size)))
        width, height = self.picture.size
        box = gold.scaled(width / SCALE, height / SCALE)
        at_least_doubled = side * width / self.size.width / 2
        reach = min(max(4 * max(box.width, box.height), 32), at_least_doubled, width, height)
        left = min(max(box.centre.x - reach / 2, 0), width - reach)
        top = min(max(box.centre.y - reach / 2, 0), height - reach)
        crop = (left, top, min(left + reach, width), min(top + reach, height))
        inset = self.picture.resize((side, side), Image.Resampling.BICUBIC, crop)
        _View(inset, Box(*crop).scaled(SCALE / width, SCALE / height)).draw(row)
        pen = ImageDraw.Draw(inset)
        pen.rectangle((0, 0, side - 1, side - 1), outline=HALO, width=5)
        pen.rectangle((0, 0, side - 1, side - 1), outline=INK, width=3)
        pen.rectangle((0, side - 20, 50, side), fill=INK)
        pen.text((6, side - 10), "detail", HALO, _font(14), "lm")
        image.paste(inset, self._free_corner(row, gold, side))

    def _free_corner(self, row: BboxRow, gold: Box, side: int) -> tuple[int, int]:
        """The corner that is farthest from both marks."""
        width, height = self.size
        marks = [gold.centre, *([Point(*row.pred_click)] if row.pred_click else [])]
        places = [mark.scaled(width / SCALE, height / SCALE) for mark in marks]
        corners = [(x, y) for y in (height - side - 4, 4) for x in (width - side - 4, 4)]
        return max(corners, key=lambda at: min(map(Point(at[0] + side / 2, at[1] + side / 2).distance, places)))


def captioned(image: Image.Image, row: BboxRow, name: str) -> Image.Image:
    """The picture over a strip that says what it shows, so that the file can be passed around alone."""
    prediction = row.prediction
    off_screen = isinstance(prediction, Point | Box) and not WHOLE.contains(prediction.centre)
    facts = [row.outcome.upper(), name, f"run {row.repeat}", "" if row.iou is None else f"IoU {row.iou:.2f}"]
    # The built-in font has only Latin letters, and a line of empty boxes would say nothing.
    lines = [
        " | ".join(filter(None, facts)),
        ": ".join(text for text in (row.id, " ".join(row.target.split())) if text.isascii()),
        f"{row.why}{', off the screen' if off_screen else ''}",
    ]
    legend = _legend(zoomed=bool(row.crop))
    sheet = Image.new("RGB", (max(image.width, legend.width), image.height + 4 * _LINE_HEIGHT + 10), HALO)
    sheet.paste(image)
    pen = ImageDraw.Draw(sheet)
    pen.line((0, image.height, sheet.width, image.height), INK)
    for index, line in enumerate(lines):
        pen.text((8, image.height + 15 + index * _LINE_HEIGHT), line[:240], INK, _font(15), "lm")
    sheet.paste(legend, (0, image.height + 5 + 3 * _LINE_HEIGHT))
    return sheet


@cache
def _legend(zoomed: bool) -> Image.Image:
    strip = Image.new("RGB", (_NARROWEST_ZOOMED if zoomed else _NARROWEST, _LINE_HEIGHT + 4), HALO)
    view = _View(strip, Box(0, 0, *strip.size))
    view.outline(Box(10, 5, 43, 19))
    view.dashes(Box(110, 5, 143, 19))
    view.cross(Point(288, 12))
    if zoomed:
        view.ring(Point(430, 12))
        view.outline(Box(556, 5, 589, 19), FIRST_PASS, 2)
    labels = ((52, "target"), (152, "predicted box"), (306, "scored point"), (446, "first answer"), (598, "crop"))
    for x, words in labels[: 5 if zoomed else 3]:
        view.pen.text((x, 12), words, INK, _font(15), "lm")
    return strip


@cache
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)


class _View:
    """Draws on an image that shows the part `shown` of the screenshot."""

    def __init__(self, image: Image.Image, shown: Box) -> None:
        self.pen, self.size, self.shown = ImageDraw.Draw(image), Size(*image.size), shown

    def draw(self, row: BboxRow) -> None:
        gold, prediction = row.gold, row.prediction
        if row.crop:
            self.outline(row.crop, FIRST_PASS, 2)
        if row.crop and row.first_click:
            self.ring(Point(*row.first_click))
        if not isinstance(gold, Absent):
            self.outline(gold)
        if isinstance(prediction, Box):
            self.dashes(prediction)
        if isinstance(prediction, Point | Box):
            self.cross(prediction.centre)

    def outline(self, region: Box | Polygon, ink: str = GOLD, thickness: int = 3) -> None:
        corners = [self._at(point) for point in region.points]
        for colour, width in ((HALO, thickness + 2), (ink, thickness)):
            self.pen.line([*corners, *corners[:2]], colour, width, joint="curve")

    def ring(self, point: Point) -> None:
        x, y = self._at(point)
        for colour, radius, width in ((HALO, 9, 5), (FIRST_PASS, 8, 3)):
            self.pen.ellipse((x - radius, y - radius, x + radius, y + radius), outline=colour, width=width)

    def dashes(self, box: Box) -> None:
        (left, top), (right, bottom) = self._at(Point(box.x1, box.y1)), self._at(Point(box.x2, box.y2))
        across = [(x, y, x2, y) for y in (top, bottom) for x, x2 in _dashed(left, right, self.size.width)]
        down = [(x, y, x, y2) for x in (left, right) for y, y2 in _dashed(top, bottom, self.size.height)]
        self._strokes([*across, *down], halo=5)

    def cross(self, point: Point) -> None:
        """Diagonal and open in the middle, so that it hides neither the target nor a box's sides."""
        x, y = self._at(point)
        arms = [(across, down) for across in (-1, 1) for down in (-1, 1)]
        self._strokes([(x + 3 * dx, y + 3 * dy, x + _ARM * dx, y + _ARM * dy) for dx, dy in arms], halo=7)

    def _strokes(self, lines: list[tuple[float, float, float, float]], halo: int) -> None:
        for colour, width in ((HALO, halo), (PREDICTION, 3)):
            for line in lines:
                self.pen.line(line, colour, width)

    def _at(self, point: Point) -> tuple[float, float]:
        """A model's numbers can be any size, so a place far off the image is brought nearer, still out of sight."""
        x = (point.x - self.shown.x1) / self.shown.width
        y = (point.y - self.shown.y1) / self.shown.height
        return min(max(x, -10), 10) * self.size.width, min(max(y, -10), 10) * self.size.height


def _dashed(start: float, end: float, limit: int) -> list[tuple[float, float]]:
    visible = range(round(max(start, -_DASH)), round(min(end, limit)) + 1, _DASH + _GAP)
    return [(at, min(at + _DASH, end)) for at in visible]
