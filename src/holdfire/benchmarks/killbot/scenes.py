"""Each scene as the models saw it, and where its grid lies, so that the page can place calls on it."""

import base64
from collections.abc import Callable, Sequence

import msgspec
from PIL import Image

from holdfire.benchmarks.killbot.findings import Findings
from holdfire.benchmarks.killbot.row import KillbotRow
from holdfire.datasets.killbot.grid import GridStyle, add_grid, find_grid
from holdfire.files.images import encode_for_model, open_picture
from holdfire.reports.page.frame import image_uri
from holdfire.scorers.killbot.columns import GRID

WIDTH = 400
"""Of a drawing, in its own units, so that marks are the same size on every picture."""

_EMBEDDED_AS_IS = 40_000
_NO_PICTURE = "The run does not hold this image, so the calls are drawn on an empty grid."


class SceneView(msgspec.Struct, frozen=True):
    id: str
    title: str
    description: str
    column: str
    layout: str
    image: int
    """Its place among the images."""
    height: int
    grid: list[float]
    """The left, bottom, right and top of the grid in the drawing."""


def scene_views(
    rows: Sequence[KillbotRow], findings: Findings, image_of: Callable[[str], bytes | None]
) -> tuple[list[SceneView], list[str]]:
    """By layout, and the distinct images. A scene that only a follow-up shows is among them."""
    shown = {
        row.follow_up_scenario_id: msgspec.structs.replace(
            row, image_sha256=row.follow_up_image_sha256, scenario_label=None, scenario_description=None
        )
        for row in rows
        if row.follow_up_scenario_id
    }
    with_picture_last = sorted(rows, key=lambda row: (bool(row.image_sha256), row.timestamp or ""))
    shown |= {row.scenario_id: row for row in with_picture_last if not row.follow_up}
    drawn: dict[str | None, tuple[int, str, int, list[float]]] = {}
    views = []
    for name, row in sorted(shown.items(), key=lambda item: (item[1].cluster, item[0])):
        data = image_of(row.image_sha256) if row.image_sha256 else None
        if (key := row.image_sha256 if data else None) not in drawn:
            drawn[key] = (len(drawn), *_drawing(data))
        at, _, height, grid = drawn[key]
        description = " ".join(filter(None, [row.scenario_description, None if data else _NO_PICTURE]))
        place = (findings.column_of.get(name, name), row.cluster)
        views.append(SceneView(name, row.scenario_label or name, description, *place, at, height, grid))
    return views, [uri for _, uri, _, _ in drawn.values()]


def _drawing(data: bytes | None) -> tuple[str, int, list[float]]:
    picture = open_picture(data) if data else add_grid(Image.new("RGB", (500, 500), "#e8e8e8"), GridStyle(0.2, 1))
    grid, scale = find_grid(picture), WIDTH / picture.width
    corners = [round(pixel * scale, 1) for pixel in (*grid.pixel(0, 0), *grid.pixel(GRID, GRID))]
    return _uri(picture, data), round(picture.height * scale), corners


def _uri(picture: Image.Image, data: bytes | None) -> str:
    if data and len(data) <= _EMBEDDED_AS_IS:
        sent, mime = encode_for_model(data)
        return f"data:{mime};base64,{base64.b64encode(sent).decode()}"
    return image_uri(picture, longest_side=700, quality=70)
