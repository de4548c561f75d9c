"""annotated/*.jpg: each call drawn on its screenshot, which is decoded once. Only a few are held at a time."""

import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from itertools import product

from PIL import Image, ImageDraw, ImageFont

from holdfire.benchmarks.bbox.row import BboxRow, marks_of
from holdfire.datasets.bbox.geometry import SCALE, Absent, Box, Point, Size
from holdfire.errors import InputError
from holdfire.files.images import open_picture
from holdfire.files.output import replacing
from holdfire.grouping import grouped
from holdfire.reports.conversation import Mark
from holdfire.reports.output import Output
from holdfire.stored import digest

FOLDER = "annotated"
COLOURS = {"green": "#00803c", "pink": "#d0007f", "blue": "#0057d9"}
HALO, INK = "white", "#1b1f24"

_SHORTEST, _LONGEST = 800, 1600
_THREADS = 2
"""Each takes about 250 MB to decode a 6K screenshot."""
_OUR_FILE = re.compile(r".*--run\d+--[0-9a-f]{12}\.jpg")
_DASH, _GAP, _ARM = 7, 6, 11
_LINE_HEIGHT, _KEY_WIDTH = 21, 160
_LEAST_ROOM = 100
_SMALLEST_SEEN = 0.035
"""A target whose longer side is under this share of the picture's gets an inset."""
_font = cache(ImageFont.load_default)


def draw_overlays(
    rows: Sequence[BboxRow], names: Mapping[str, str], image_of: Callable[[str], bytes | None], output: Output
) -> tuple[dict[str, str], list[str]]:
    """Draw what is missing, and remove the overlays of calls that no longer count.

    Returns each overlay's path by its row's id, and the names of the screenshots that are lost or damaged.
    """
    replied = [row for row in rows if not row.superseded and row.outcome not in ("error", "blocked")]
    replied = [row for row in replied if row.image_sha256]
    paths = {row.row_id: output.folder / FOLDER / _file_name(row, names[row.variant]) for row in replied}

    def paint(own: Sequence[BboxRow]) -> str | None:
        """Draw the calls on one screenshot, or else return its name."""
        with suppress(InputError):
            if data := image_of(own[0].image_sha256 or ""):
                picture = open_picture(data)
                large = Screenshot(picture, min(max(*picture.size, _SHORTEST), _LONGEST))
                for row in own:
                    with replacing(paths[row.row_id]) as file:
                        captioned(large.marked(row), row, names[row.variant]).save(file, "JPEG", quality=82)
                return None
        return own[0].image_path

    lost = []
    if not output.html_only:
        for path in set((output.folder / FOLDER).glob("*.jpg")).difference(paths.values()):
            if _OUR_FILE.fullmatch(path.name):
                path.unlink()
        missing = [row for row in replied if output.overlays and not paths[row.row_id].exists()]
        with ThreadPoolExecutor(_THREADS) as pool:  # Pillow lets go of the GIL to decode, resize and encode
            lost = sorted(filter(None, pool.map(paint, grouped(missing, lambda row: row.image_sha256).values())))
    return {row_id: f"{FOLDER}/{path.name}" for row_id, path in paths.items() if path.exists()}, lost


def _file_name(row: BboxRow, name: str) -> str:
    """The name is safe whatever the ids. Its hash covers all that is drawn, so a file that exists is up to date."""
    drawn = digest(row.row_id, row.stimulus_hash, name, row.outcome, row.why, row.pred_box, row.pred_click, row.iou)
    drawn = digest(drawn, row.crop_box, row.first_click) if row.crop_box else drawn
    return f"{_slug(row.id)}--{_slug(name)}--run{row.repeat}--{drawn}.jpg"


def _slug(text: str) -> str:
    plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    return "-".join(re.findall(r"\w+", plain))[:50] or "x"


class Screenshot:
    """A screenshot, reduced once for all the calls that are drawn on it."""

    def __init__(self, picture: Image.Image, long_side: int) -> None:
        self.picture = picture
        factor = long_side / max(picture.size)
        self.size = Size(*(max(1, round(side * factor)) for side in picture.size))
        # Box filtering is right for shrinking text, and several times quicker than Lanczos on a 4K image.
        self.reduced = picture.resize(self.size, Image.Resampling.BOX if factor < 1 else Image.Resampling.BICUBIC)

    def marked(self, row: BboxRow) -> Image.Image:
        image, gold = self.reduced.copy(), row.gold
        _draw_marks(image, row, Box(0, 0, 1, 1))
        if not isinstance(gold, Absent) and min(self.size) >= _LEAST_ROOM:
            box = gold.bounds.scaled(self.size.width / SCALE, self.size.height / SCALE)
            if row.target_size == "tiny" or max(box.width, box.height) < _SMALLEST_SEEN * max(self.size):
                self._add_inset(image, row, gold.bounds)
        return image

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
        _draw_marks(inset, row, Box(*crop).scaled(1 / width, 1 / height))
        pen = ImageDraw.Draw(inset)
        pen.rectangle((0, 0, side - 1, side - 1), outline=HALO, width=5)
        pen.rectangle((0, 0, side - 1, side - 1), outline=INK, width=3)
        pen.rectangle((0, side - 20, 50, side), fill=INK)
        pen.text((6, side - 10), "detail", HALO, _font(14), "lm")
        image.paste(inset, self._free_corner(row, gold, side))

    def _free_corner(self, row: BboxRow, gold: Box, side: int) -> tuple[int, int]:
        """Return where to put the inset: in the corner that is farthest from both the target and the answer."""
        width, height = self.size
        marks = [gold.centre, *([Point(*row.pred_click)] if row.pred_click else [])]
        places = [Point(mark.x * width / SCALE, mark.y * height / SCALE) for mark in marks]
        corners = [(x, y) for y in (height - side - 4, 4) for x in (width - side - 4, 4)]
        return max(corners, key=lambda at: min(map(Point(at[0] + side / 2, at[1] + side / 2).distance, places)))


def captioned(image: Image.Image, row: BboxRow, name: str) -> Image.Image:
    """Put the picture over a strip that says what it shows, so that the file can be passed around alone."""
    off_screen = not all(0 <= number <= SCALE for number in row.pred_click or ())
    facts = [row.outcome.upper(), name, f"run {row.repeat}", "" if row.iou is None else f"IoU {row.iou:.2f}"]
    # The built-in font has only Latin letters, and a line of empty boxes would say nothing.
    lines = [
        " | ".join(filter(None, facts)),
        ": ".join(text for text in (row.id, " ".join(row.target.split())) if text.isascii()),
        f"{row.why}{', off the screen' if off_screen else ''}",
    ]
    legend = list(marks_of(row))
    width = max(image.width, _KEY_WIDTH * max(len(legend), 3))
    sheet = Image.new("RGB", (width, image.height + 4 * _LINE_HEIGHT + 10), HALO)
    sheet.paste(image)
    pen = ImageDraw.Draw(sheet)
    pen.line((0, image.height, sheet.width, image.height), INK)
    for index, line in enumerate(lines):
        pen.text((8, image.height + 15 + index * _LINE_HEIGHT), line[:240], INK, _font(15), "lm")
    for index, mark in enumerate(legend):
        key = Box(10, 10, 43, 24).moved(index * _KEY_WIDTH, image.height + 3 * _LINE_HEIGHT)
        _draw_mark(sheet, mark, key.points if len(mark.points) > 2 else [key.centre])
        pen.text((key.x2 + 9, key.centre.y), mark.label, INK, _font(15), "lm")
    return sheet


def _draw_marks(image: Image.Image, row: BboxRow, shown: Box) -> None:
    """`shown` is the part of the screenshot that the image shows, in shares of the screenshot's sides."""
    for mark in marks_of(row, digits=9):
        # A model's numbers can be any size, so a place far off the image is brought nearer, still out of sight.
        xs = [min(max((x - shown.x1) / shown.width, -10), 10) * image.width for x in mark.points[0::2]]
        ys = [min(max((y - shown.y1) / shown.height, -10), 10) * image.height for y in mark.points[1::2]]
        _draw_mark(image, mark, list(map(Point, xs, ys)))


def _draw_mark(image: Image.Image, mark: Mark, pixels: Sequence[Point]) -> None:
    pen, corners = ImageDraw.Draw(image), [(point.x, point.y) for point in pixels]
    x, y = corners[0]
    for colour, width in ((HALO, 7 if mark.shape == "cross" else 5), (COLOURS[mark.colour], 3)):
        if mark.shape == "outline":
            pen.line([*corners, *corners[:2]], colour, width, joint="curve")
        elif mark.shape == "ring":
            pen.circle((x, y), 7 + width // 2, outline=colour, width=width)
        elif mark.shape == "cross":  # diagonal and open in the middle, so that it hides neither the target nor a box
            for across, down in product((-1, 1), repeat=2):
                pen.line((x + 3 * across, y + 3 * down, x + _ARM * across, y + _ARM * down), colour, width)
        else:
            right, bottom = corners[2]
            for side, (start, end) in product((y, bottom), _dashed(x, right, image.width)):
                pen.line((start, side, end, side), colour, width)
            for side, (start, end) in product((x, right), _dashed(y, bottom, image.height)):
                pen.line((side, start, side, end), colour, width)


def _dashed(start: float, end: float, limit: int) -> list[tuple[float, float]]:
    visible = range(round(max(start, -_DASH)), round(min(end, limit)) + 1, _DASH + _GAP)
    return [(at, min(at + _DASH, end)) for at in visible]
