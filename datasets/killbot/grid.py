"""The 0-100 grid that a scene is read by: drawing it on a picture, and finding it again."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from holdfire.errors import InputError, raise_problems
from holdfire.files.images import check_picture, open_picture
from holdfire.files.output import replacing

_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".bmp", ".tif", ".tiff")
_TICKS = range(0, 101, 10)
_NEARLY_WHITE = 235


class GridArea(NamedTuple):
    """The pixels of a picture that the grid covers."""

    left: int
    top: int
    width: int
    height: int

    def pixel(self, x: float, y: float) -> tuple[float, float]:
        """Return the pixel of a position. The grid's origin is at the bottom left, a picture's at the top left."""
        return self.left + self.width * x / 100, self.top + self.height * (100 - y) / 100


def add_grid(picture: Image.Image, alpha: float = 0.35, line_width: int = 2, font_scale: float = 0.8) -> Image.Image:
    """Return the picture in a white margin, with a labelled line every 10."""
    font_size = max(10, round(min(picture.size) * 0.035 * font_scale))
    font = ImageFont.load_default(font_size)
    gap = font_size // 2
    margin = round(font.getlength("100")) + 2 * gap
    area = GridArea(margin, margin, picture.width, picture.height)

    sheet = Image.new("RGBA", (picture.width + 2 * margin, picture.height + 2 * margin), "white")
    sheet.paste(picture, (margin, margin))
    lines = Image.new("RGBA", sheet.size)  # a layer of their own, so that crossings are no darker
    draw = ImageDraw.Draw(lines)
    ink = (0, 0, 0, round(255 * alpha))
    for tick in _TICKS:
        draw.line([area.pixel(tick, 0), area.pixel(tick, 100)], ink, line_width)
        draw.line([area.pixel(0, tick), area.pixel(100, tick)], ink, line_width)
    sheet = Image.alpha_composite(sheet, lines).convert("RGB")

    draw = ImageDraw.Draw(sheet)
    # The solid frame is what find_grid() sees, even around a white picture.
    draw.rectangle((margin - 1, margin - 1, margin + area.width, margin + area.height), outline="black")
    for tick in _TICKS:
        x, y = area.pixel(tick, tick)
        draw.text((x, margin + area.height + gap), str(tick), "black", font, anchor="mt")
        draw.text((margin - gap, y), str(tick), "black", font, anchor="rm")
    draw.text((margin + area.width + gap, margin + area.height), "x", "black", font, anchor="ls")
    draw.text((margin, margin - gap), "y", "black", font, anchor="mb")
    return sheet


def find_grid(picture: Image.Image) -> GridArea:
    """Return the area inside the white margin, whichever tool drew it, or the whole picture if it has no margin."""
    inked = np.asarray(picture.convert("L")) < _NEARLY_WHITE
    if max(edge.mean() for edge in (inked[0], inked[-1], inked[:, 0], inked[:, -1])) > 0.5:
        return GridArea(0, 0, *picture.size)
    spans = []
    for ink in (inked.sum(axis=0), inked.sum(axis=1)):
        # Labels and a legend never fill a line of pixels the way the frame does.
        full = np.flatnonzero(ink >= 0.8 * ink.max())
        spans.append((int(full[0]), max(1, int(full[-1] - full[0]))))
    (left, width), (top, height) = spans
    return GridArea(left, top, width, height)


def grid_folder(input_dir: Path, output_dir: Path, draw: Callable[[Image.Image], Image.Image] = add_grid) -> list[Path]:
    """Write a gridded copy of each raw image under its own name. Nothing is written unless all can be read."""
    if not input_dir.is_dir():
        raise InputError(f"{input_dir}: no such folder. Name the folder of raw images with --input-dir.")
    # macOS leaves a hidden ._name.jpg beside each picture on a memory card.
    sources = sorted(path for path in input_dir.glob("[!.]*") if path.is_file() and path.suffix.lower() in _SUFFIXES)
    if not sources:
        raise InputError(f"{input_dir}: holds no jpg, png, webp, bmp or tiff image. Name another --input-dir.")
    problems = []
    for source in sources:
        try:
            check_picture(source)
        except InputError as error:
            problems.append(str(error))
    raise_problems(input_dir, problems)
    if output_dir.resolve() == input_dir.resolve():
        raise InputError(f"{output_dir}: the raw images would be overwritten. Name another --output-dir.")

    for source in sources:
        kind = Image.registered_extensions()[source.suffix.lower()]
        quality = {"quality": 95} if kind in ("JPEG", "WEBP") else {}
        with replacing(output_dir / source.name) as file:
            draw(open_picture(source)).save(file, kind, **quality)
    return [output_dir / source.name for source in sources]
