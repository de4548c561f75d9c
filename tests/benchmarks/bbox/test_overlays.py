import io
import json
import re

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageColor

from holdfire.benchmarks.bbox.overlays import COLOURS, Screenshot
from holdfire.datasets.bbox.geometry import Absent, Box, Point, Polygon, Size
from holdfire.reports.output import Output
from tests.bbox_calls import ERROR, HIT, MISS, SIZE, Run, call, calls, write

GOLD, PREDICTION = COLOURS["green"], COLOURS["pink"]


def where(row, colour):
    """Which pixels of the marked screenshot have this colour, by y and then x."""
    marked = Screenshot(Image.new("RGB", SIZE, "silver"), SIZE.width).marked(row)
    return (np.asarray(marked) == ImageColor.getrgb(colour)).all(axis=2)


def overlays(folder):
    return sorted((folder / "annotated").iterdir())


def test_gold_is_solid_and_the_prediction_is_dashed():
    row = call(1, MISS)
    assert where(row, GOLD)[40, 160:480].all()
    assert 0.4 < where(row, PREDICTION)[280, 560:720].mean() < 0.8


def test_the_cross_is_centred_on_the_scored_point():
    ys, xs = where(call(1, "[750, 250]"), PREDICTION).nonzero()
    assert (xs.mean(), ys.mean()) == pytest.approx((200, 300), abs=1)


def test_only_a_tiny_target_gets_an_inset_and_it_covers_neither_mark():
    tiny = call(1, "[50, 50]", gold=Box(780, 380, 786, 386))
    gold = where(tiny, GOLD)
    assert gold[380, 780:786].all()
    assert where(tiny, PREDICTION)[:40, :60].any()
    assert gold[:200].sum(axis=1).max() > 30
    assert not where(call(1, HIT), GOLD)[130:].any()


def test_the_overlay_shows_the_upright_picture(tmp_path):
    sideways, exif, stored = Image.new("RGB", (400, 800), "white"), Image.Exif(), io.BytesIO()
    sideways.paste("black", (0, 0, 400, 100))
    exif[ExifTags.Base.Orientation] = 6
    sideways.save(stored, "JPEG", exif=exif)
    write(Run([call(1, HIT)], stored.getvalue()), Output(tmp_path))
    with Image.open(overlays(tmp_path)[0]) as overlay:
        assert (overlay.getpixel((760, 300)), overlay.getpixel((40, 300))) == ((0, 0, 0), (255, 255, 255))


def test_any_prediction_and_any_gold_can_be_drawn(tmp_path):
    rows = [
        call(1, "[-900000, -900000, 9000000, 9000000]", gold=Box(0, 0, 2, 2)),
        call(2, "[5, 5, 5, 5]", gold=Box(800, 400, 800, 400)),
        call(3, HIT, gold=Polygon((Point(-3, 0), Point(9, 0), Point(0, 9)))),
        call(4, "not present", gold=Absent(), may_be_absent=True),
    ]
    write(Run(rows), Output(tmp_path))
    assert len(overlays(tmp_path)) == 4


@pytest.mark.parametrize("size", [Size(1, 1), Size(3, 4000), Size(20, 12)])
def test_any_shape_of_screenshot_can_be_drawn_on(size):
    row = call(1, HIT, gold=Box(0, 0, size.width / 100, size.height / 100), size=size, sent=size)
    assert max(Screenshot(Image.new("RGB", size), 800).marked(row).size) == 800


def test_file_names_are_safe_and_distinct_whatever_the_ids(tmp_path):
    ids = ["../../up", "a/b", "a:b", "A:B", "CON", "按钮", "开关", "x" * 400, ".hidden\n"]
    write(Run([call(name, HIT, "a/b:free") for name in ids]), Output(tmp_path))
    names = [path.name for path in overlays(tmp_path)]
    assert len({name.lower() for name in names}) == len(ids)
    assert all(re.fullmatch(r"\w[\w-]{,130}\.jpg", name, re.ASCII) for name in names)
    listed = [json.loads(line)["annotated"] for line in (tmp_path / "results.jsonl").read_text().splitlines()]
    assert sorted(listed) == [f"annotated/{name}" for name in names]


def test_a_screenshot_is_read_once_for_its_overlays_and_once_for_the_page(tmp_path):
    run = Run(calls("a/one", [HIT, MISS, ERROR]) + calls("b/two", [HIT]))
    write(run, Output(tmp_path))
    assert (run.images_read, len(overlays(tmp_path))) == (2, 3)


def test_a_rebuild_keeps_current_overlays_and_the_users_files_and_removes_stale_ones(tmp_path):
    kept, dropped = call("kept", HIT), call("stale", HIT)
    write(Run([kept, dropped]), Output(tmp_path))
    current = overlays(tmp_path)[0]
    current.write_bytes(b"not drawn again")
    (tmp_path / "annotated" / "mine.jpg").touch()
    write(Run([kept]), Output(tmp_path))
    assert [path.name for path in overlays(tmp_path)] == [current.name, "mine.jpg"]
    assert current.read_bytes() == b"not drawn again"


def test_no_overlays_reads_no_screenshot(tmp_path):
    run = Run(calls("a/one", [HIT]))
    write(run, Output(tmp_path, overlays=False))
    assert (run.images_read, (tmp_path / "annotated").exists()) == (0, False)
