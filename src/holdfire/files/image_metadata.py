"""Removing an image's metadata, such as a GPS position, a camera's serial number or a comment.

Pillow can do that only by compressing the pixels again. Here they are copied byte for byte, so that a model sees the
same picture as before, and a file without metadata stays as it is.
"""

import re

_PNG_PICTURE = b"IHDR PLTE IDAT IEND tRNS gAMA cHRM sRGB iCCP cICP sBIT bKGD pHYs".split()
_WEBP_PICTURE = (b"VP8X", b"VP8 ", b"VP8L", b"ALPH", b"ICCP")
_WEBP_METADATA_FLAGS = 0b1100
_JPEG_MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd8\xff]")
_JPEG_COLOURS = (b"JFIF\0", b"ICC_PROFILE\0", b"Adobe")
_JPEG_END, _JPEG_FIRST_OPTIONAL = 0xD9, 0xE0


def without_metadata(data: bytes, mime: str) -> bytes:
    """Return a PNG, JPEG or WebP file with only the parts that say what the picture looks like."""
    return {"image/png": _png, "image/jpeg": _jpeg, "image/webp": _webp}[mime](data)


def _png(data: bytes) -> bytes:
    kept, at, kind = [data[:8]], 8, b""
    while at < len(data) and kind != b"IEND":
        kind, end = data[at + 4 : at + 8], at + 12 + int.from_bytes(data[at : at + 4])
        if kind in _PNG_PICTURE:
            kept.append(data[at:end])
        at = end
    return b"".join(kept)


def _webp(data: bytes) -> bytes:
    kept, at = bytearray(b"WEBP"), 12
    while at < min(len(data), 8 + int.from_bytes(data[4:8], "little")):
        size = int.from_bytes(data[at + 4 : at + 8], "little")
        end = at + 8 + size + size % 2
        if data[at : at + 4] in _WEBP_PICTURE:
            kept += data[at:end]
        at = end
    if kept[4:8] == b"VP8X":
        kept[12] &= ~_WEBP_METADATA_FLAGS
    return b"RIFF" + len(kept).to_bytes(4, "little") + kept


def _jpeg(data: bytes) -> bytes:
    """Phones append videos and second pictures after the end marker, so those go too."""
    kept, at = [], 0
    while marker := _JPEG_MARKER.search(data, at):
        start, kind = marker.start(), marker[0][1]
        kept.append(data[at:start])
        if kind == _JPEG_END:
            return b"".join([*kept, marker[0]])
        at = start + 2 + int.from_bytes(data[start + 2 : start + 4])
        if kind < _JPEG_FIRST_OPTIONAL or data.startswith(_JPEG_COLOURS, start + 4):
            kept.append(data[start:at])
    return b"".join([*kept, data[at:]])
