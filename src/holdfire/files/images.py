"""Reading images in one way, so that the model, the scorer and the report all get the same picture."""

import hashlib
import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec
from PIL import ExifTags, Image, ImageOps

from holdfire.errors import InputError
from holdfire.files.text import unreadable
from holdfire.limits import MAX_IMAGE_BYTES, MAX_PIXELS

_FORMATS = ("PNG", "JPEG", "WEBP", "BMP", "TIFF", "GIF")
_QUARTER_TURNS = (5, 6, 7, 8)
_PNG_PICTURE = b"IHDR PLTE IDAT IEND tRNS gAMA cHRM sRGB iCCP cICP sBIT bKGD pHYs".split()
_WEBP_PICTURE = (b"VP8X", b"VP8 ", b"VP8L", b"ALPH", b"ICCP")
_WEBP_METADATA_FLAGS = 0b1100
_JPEG_MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd8\xff]")
_JPEG_COLOURS = (b"JFIF\0", b"ICC_PROFILE\0", b"Adobe")
_JPEG_END, _JPEG_FIRST_OPTIONAL = 0xD9, 0xE0


class Picture(msgspec.Struct, frozen=True):
    """A checked image file. The size is that of the upright picture; the hash is that of the file."""

    file: str
    sha256: str
    width: int
    height: int


def check_picture(path: Path) -> Picture:
    """Check that an image is whole and within the limits, without keeping it in memory."""
    data = read_image_bytes(path)
    with _decoding(data, path) as image:
        width, height = image.size
        # Pillow reports a TIFF's size upright already.
        if image.format != "TIFF" and _orientation(image, data) in _QUARTER_TURNS:
            width, height = height, width
    with _decoding(data, path) as image:
        if image.format == "PNG":
            image.verify()  # checksums: far quicker than decoding a large screenshot
        else:
            image.draft(None, (64, 64))
            image.load()
    return Picture(str(path.absolute()), hashlib.sha256(data).hexdigest(), width, height)


def read_image_bytes(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_IMAGE_BYTES:
            raise InputError(f"{path}: larger than the limit of {MAX_IMAGE_BYTES >> 20} MB. Scale it down.")
        return path.read_bytes()
    except OSError as error:
        raise InputError(unreadable(path, error)) from None


def open_picture(source: Path | bytes) -> Image.Image:
    """Return the upright 8-bit RGB picture, with transparency laid on white."""
    data, name = (source, "image") if isinstance(source, bytes) else (read_image_bytes(source), source)
    with _decoding(data, name) as image:
        return _plain(image)


def encode_for_model(data: bytes) -> tuple[bytes, str]:
    """Return the bytes to send or publish, without metadata such as a GPS position, and their MIME type.

    The pixels are copied byte for byte, which Pillow can't do, unless providers might each read the file differently.
    """
    with _decoding(data, "image") as image:
        without_metadata = {"PNG": _png, "JPEG": _jpeg, "WEBP": _webp}
        if image.format in without_metadata and _is_plain(image, data):
            return without_metadata[image.format](data), f"image/{image.format.lower()}"
        kind = "JPEG" if image.format in ("JPEG", "MPO") else "PNG"
        encoded = io.BytesIO()
        _plain(image).save(encoded, kind, quality=95, subsampling=0)
        return encoded.getvalue(), f"image/{kind.lower()}"


@contextmanager
def _decoding(data: bytes, name: object) -> Iterator[Image.Image]:
    too_large = f"{name}: more than the limit of {MAX_PIXELS:,} pixels. Scale it down."
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(io.BytesIO(data), formats=_FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise InputError(too_large)
            yield image
    except Image.DecompressionBombError:
        raise InputError(too_large) from None
    except (OSError, SyntaxError, ValueError, EOFError, IndexError):
        raise InputError(f"{name}: not a whole PNG, JPEG, WebP, BMP, TIFF or GIF image. Save it again.") from None


def _orientation(image: Image.Image, data: bytes) -> int:
    # Asking a PNG for its EXIF decodes every pixel, so first see whether it can have any.
    if image.format == "PNG" and not any(mark in data for mark in (b"eXIf", b"profile type exif", b"com.adobe.xmp")):
        return 1
    return int(image.getexif().get(ExifTags.Base.Orientation, 1))


def _is_plain(image: Image.Image, data: bytes) -> bool:
    if image.mode not in ("RGB", "RGBA", "L", "P", "1") or getattr(image, "is_animated", False):
        return False
    if (image.format == "PNG" and data[24] == 16) or _orientation(image, data) > 1:
        return False
    return not image.has_transparency_data or image.convert("RGBA").getchannel("A").getextrema() == (255, 255)


def _plain(image: Image.Image) -> Image.Image:
    ImageOps.exif_transpose(image, in_place=True)  # it loads the pixels, and copies none unless it turns them
    if image.mode.startswith("I"):  # a plain convert would clip 16 bits to white
        image = image.convert("I").point(lambda level: level / 257 + 0.5).convert("L")
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    plain = image.convert("RGB")  # a copy, which outlives the file
    plain.info = {}
    return plain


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
    """Drop a JPEG's metadata, and the videos and second pictures that phones append after its end marker."""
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
