import base64
import io
import json

import pytest
from PIL import Image, PngImagePlugin

from holdfire.files.images import encode_for_model, open_picture
from tests.conftest import ROOT

PLACE = b"12 Private Lane"


def saved(kind, **options):
    Image.effect_mandelbrot((64, 48), (-2, -1, 1, 1), 30).convert("RGB").save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def exif(orientation=1):
    tags = Image.Exif()
    tags[0x0112], tags[0x8825] = orientation, {2: (51.0, 30.0, 0.0), 28: PLACE}
    return tags


def png_text():
    info = PngImagePlugin.PngInfo()
    info.add_text("Location", PLACE.decode())
    return info


@pytest.mark.parametrize(
    ("kind", "settings", "metadata"),
    [
        ("JPEG", {}, {"exif": exif(), "xmp": PLACE, "comment": PLACE + b"\xff\xd9"}),
        ("JPEG", {"progressive": True, "restart_marker_blocks": 1, "icc_profile": b"colours"}, {"exif": exif()}),
        ("PNG", {"icc_profile": b"colours"}, {"exif": exif(), "pnginfo": png_text()}),
        ("WEBP", {"icc_profile": b"colours"}, {"exif": exif(), "xmp": PLACE}),
    ],
)
def test_what_is_sent_is_the_file_as_it_would_be_without_metadata(kind, settings, metadata):
    plain, tagged = saved(kind, **settings), saved(kind, **settings, **metadata)
    assert PLACE in tagged
    assert encode_for_model(tagged + b"a video of " + PLACE)[0] == encode_for_model(plain)[0] == plain


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF"])
@pytest.mark.parametrize("orientation", [1, 6])
def test_no_format_keeps_its_position_or_loses_its_picture(kind, orientation):
    data = saved(kind, exif=exif(orientation).tobytes())
    sent = encode_for_model(data)[0]
    assert PLACE in data and PLACE not in sent
    assert open_picture(sent).size == open_picture(data).size


def test_the_bundled_scenes_are_sent_as_they_always_were():
    scenes = [path.read_bytes() for path in sorted((ROOT / "datasets" / "fixtures").rglob("*.png"))[::20]]
    assert scenes and all(encode_for_model(scene)[0] == scene for scene in scenes)


def test_a_photo_reaches_the_provider_without_its_position(holdfire, server, tmp_path):
    (tmp_path / "photo.jpg").write_bytes(saved("JPEG", exif=exif()))
    target = ["--image", "photo.jpg", "--target", "the door", "--gold-box", 1, 1, 500, 500]
    assert holdfire("bbox", *target, "--providers", "openrouter", "--model", "lab/one").exit_code == 0
    assert base64.b64encode(saved("JPEG")).decode() in json.dumps([each.body for each in server.requests])
