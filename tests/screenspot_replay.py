"""ScreenSpot-Pro in its published layout, on blank screenshots, and a provider that gives the published replies."""

import base64
import io
import json
import struct
import zlib
from functools import cache

from PIL import Image

from tests.loopback import completion

_AFTER_HEADER = 33


def published(reference_data):
    with (reference_data / "screenspot-pro-replies.jsonl").open(encoding="utf-8") as file:
        return [json.loads(line) for line in file]


@cache
def _blank(size, mode):
    encoded = io.BytesIO()
    Image.new(mode, size, "white").save(encoded, "PNG")
    return encoded.getvalue()


def _mark(entry):
    return struct.pack(">I", zlib.crc32(entry["id"].encode()) >> 1)


def write_suite(folder, entries, mode="RGB"):
    """Instructions repeat, so `replay` knows an entry by its image's pixel density. A text chunk would be removed."""
    for entry in entries:
        blank, density = _blank(tuple(entry["img_size"]), mode), b"pHYs" + _mark(entry) * 2 + b"\0"
        chunk = struct.pack(">I", len(density) - 4) + density + struct.pack(">I", zlib.crc32(density))
        path = folder / "images" / entry["img_filename"]
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(blank[:_AFTER_HEADER] + chunk + blank[_AFTER_HEADER:])
    annotations = [{key: entry[key] for key in entry if key not in ("reply", "published_hit")} for entry in entries]
    (folder / "annotations").mkdir()
    (folder / "annotations" / "all.json").write_text(json.dumps(annotations, indent=2))
    return folder


def replay(entries):
    replies = {_mark(entry): entry["reply"] for entry in entries}

    def respond(request):
        [url] = [part["image_url"]["url"] for part in request.body["messages"][-1]["content"] if "image_url" in part]
        chunk = base64.b64decode(url.partition(",")[2][:400])[_AFTER_HEADER:]
        return completion(replies[chunk[8:12]])

    return respond
