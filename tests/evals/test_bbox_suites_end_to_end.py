"""From a suite on disk, through a provider on loopback, to the derived files."""

import base64
import io
import json

import pytest
from PIL import ExifTags, Image

from tests.loopback import completion

MODEL = ("--providers", "openrouter", "--model", "stand-in/model")


def rows_in(folder):
    return [json.loads(line) for line in (folder / "results.jsonl").read_text().splitlines()]


def find_the_black_patch(request):
    [url] = [part["image_url"]["url"] for part in request.body["messages"][-1]["content"] if "image_url" in part]
    with Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))) as seen:
        left, top, right, bottom = seen.convert("L").point(lambda level: 255 * (level < 100)).getbbox()
        shares = (top / seen.height, left / seen.width, bottom / seen.height, right / seen.width)
    return completion(str([1000 * share for share in shares]))


@pytest.mark.slow
def test_the_model_the_score_and_the_overlay_have_the_same_picture(tmp_path, server, holdfire):
    upright, exif = Image.new("L", (800, 400), 200), Image.Exif()
    upright.paste(0, (160, 40, 480, 120))
    exif[ExifTags.Base.Orientation] = 6
    upright.rotate(90, expand=True).save(tmp_path / "turned.jpg", exif=exif)
    upright.convert("CMYK").save(tmp_path / "cmyk.png", "JPEG")
    upright.convert("I").point(lambda level: level * 257).convert("I;16").save(tmp_path / "deep é.PNG")
    clear = Image.new("RGBA", upright.size)
    clear.putalpha(upright.point(lambda level: 255 * (level == 0)))
    clear.save(tmp_path / "clear.png")
    names = ("turned.jpg", "cmyk.png", "deep é.PNG", "clear.png")
    entries = [{"id": name, "image": name, "target": "the patch", "gold_box": [100, 200, 300, 600]} for name in names]
    (tmp_path / "suite.json").write_text(json.dumps(entries))
    server.respond = find_the_black_patch

    assert holdfire("bbox", "--suite", "suite.json", *MODEL, "--output-dir", "run").exit_code == 0
    rows = rows_in(tmp_path / "run")
    assert [row["iou"] for row in rows] == pytest.approx([1] * 4, abs=0.02)
    for row in rows:
        with Image.open(tmp_path / "run" / row["annotated"]) as overlay:
            assert overlay.getpixel((220, 80))[0] < 40
            assert overlay.getpixel((600, 300))[0] > 180


@pytest.mark.slow
def test_osworld_g_is_scored_and_a_corrected_target_is_asked_again(tmp_path, server, holdfire):
    (tmp_path / "images").mkdir()
    Image.new("RGB", (100, 100), "white").save(tmp_path / "images" / "a.png")
    regions = {"bbox": [10, 10, 20, 20], "polygon": [0, 0, 100, 0, 0, 100], "refusal": [0, 0, 0, 0]}

    def run():
        entries = [
            {"id": kind, "image_path": "a.png", "instruction": f"a {kind}", "box_type": kind, "box_coordinates": region}
            for kind, region in regions.items()
        ]
        (tmp_path / "OSWorld-G.json").write_text(json.dumps(entries))
        ran = holdfire("bbox", "--suite", "OSWorld-G.json", *MODEL, "--output-dir", "run")
        assert ran.exit_code == 0, ran.output
        return {row["id"]: row["outcome"] for row in rows_in(tmp_path / "run") if not row["superseded"]}

    server.respond = lambda request: completion("not present" if "a refusal" in request.text() else "[700, 700]")
    assert run() == {"bbox": "miss", "polygon": "miss", "refusal": "hit"}
    regions["bbox"] = [60, 60, 20, 20]
    assert run() == {"bbox": "hit", "polygon": "miss", "refusal": "hit"}
    assert (server.count, len(list((tmp_path / "run" / "annotated").iterdir()))) == (4, 3)
