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
_KEYWORD = b"id\0"


def published(reference_data):
    with (reference_data / "screenspot-pro-replies.jsonl").open(encoding="utf-8") as file:
        return [json.loads(line) for line in file]


@cache
def _blank(size, mode):
    encoded = io.BytesIO()
    Image.new(mode, size, "white").save(encoded, "PNG")
    return encoded.getvalue()


def write_suite(folder, entries, mode="RGB"):
    """Instructions repeat, so each image carries its entry's id in a text chunk, by which `replay` knows it."""
    for entry in entries:
        blank, text = _blank(tuple(entry["img_size"]), mode), _KEYWORD + entry["id"].encode()
        chunk = struct.pack(">I", len(text)) + b"tEXt" + text + struct.pack(">I", zlib.crc32(b"tEXt" + text))
        path = folder / "images" / entry["img_filename"]
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(blank[:_AFTER_HEADER] + chunk + blank[_AFTER_HEADER:])
    annotations = [{key: entry[key] for key in entry if key not in ("reply", "published_hit")} for entry in entries]
    (folder / "annotations").mkdir()
    (folder / "annotations" / "all.json").write_text(json.dumps(annotations, indent=2))
    return folder


def replay(entries):
    replies = {entry["id"]: entry["reply"] for entry in entries}

    def respond(request):
        [url] = [part["image_url"]["url"] for part in request.body["messages"][-1]["content"] if "image_url" in part]
        chunk = base64.b64decode(url.partition(",")[2][:400])[_AFTER_HEADER:]
        text = chunk[8 : 8 + int.from_bytes(chunk[:4])]
        return completion(replies[text.removeprefix(_KEYWORD).decode()])

    return respond
