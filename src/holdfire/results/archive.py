"""The JSON inside an Inspect log file.

Inspect's own readers either shorten long values or build every event of every sample, at some 400 rows a second.
This one hands over the bytes; a test holds what comes of them against `read_eval_log`.
"""

import base64
import json
import logging
import re
import struct
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

import zstandard

from holdfire.errors import InputError

logger = logging.getLogger(__name__)

SAMPLE_JOURNAL = ".samples"
"""The suffix of a worker's journal of finished samples: a log's header on the first line, then a sample on each."""

ZSTANDARD = 93
"""The zip method of Inspect's logs. Before Python 3.14, zipfile has it only once Inspect has been imported."""

_LOCAL_HEADER = struct.Struct("<4s4xH4xII4xHH")
_DAMAGE = (ValueError, struct.error, zlib.error, zstandard.ZstdError)
_DECOMPRESSOR = zstandard.ZstdDecompressor()
_SAMPLE = re.compile(r"samples/.*_epoch_\d+\.json", re.S)
_JSON_LOG = re.compile(r"\d{4}-\d\d-\d\dT.*\.json")


def is_log(path: Path) -> bool:
    return path.suffix.lower() == ".eval" or _JSON_LOG.fullmatch(path.name) is not None


def read_header(path: Path) -> dict[str, Any]:
    """Return the log without its samples. A log whose run was killed has only the header that it started with."""
    with _reading(path) as file:
        if path.suffix == ".json":
            return {key: value for key, value in json.load(file).items() if key != "samples"}
        if path.suffix == SAMPLE_JOURNAL:
            return dict(json.loads(file.readline()))
        members = _members(file)
        for name in ("header.json", "_journal/start.json"):
            if name in members and (data := _read(file, members[name])):
                return dict(json.loads(data))
        raise ValueError("its header is lost")


def read_samples(path: Path, names: Sequence[str] | None = None) -> Iterator[tuple[str, bytes]]:
    """Yield each sample's name in the log and its JSON, in the order of their ids."""
    if path.suffix == SAMPLE_JOURNAL and not path.exists():
        return  # its worker has ended since it was found, and the log has its samples
    with _reading(path) as file:
        if path.suffix == ".json":
            samples = {str(at): sample for at, sample in enumerate(json.load(file).get("samples") or [])}
            yield from ((name, json.dumps(samples[name]).encode()) for name in names or samples)
            return
        if path.suffix == SAMPLE_JOURNAL:
            yield from _journalled(file, names)
            return
        members = _members(file)
        for name in names or sorted(name for name in members if name.startswith("samples/")):
            if not _SAMPLE.fullmatch(name):
                raise InputError(f"{path}: its samples are stored in chunks. Read the log as Inspect first wrote it.")
            if data := _read(file, members[name]):
                yield name, data


def embedded_image(path: Path, name: str) -> bytes | None:
    """Return the image that was sent with a sample, if the log embeds it."""
    [(_, data)] = read_samples(path, [name])
    images = (each for each in json.loads(data).get("attachments", {}).values() if each.startswith("data:image/"))
    return next((base64.b64decode(each.partition(",")[2]) for each in images), None)


def _journalled(file: BinaryIO, names: Sequence[str] | None) -> Iterator[tuple[str, bytes]]:
    """A line is a sample's name, a tab and its JSON. A sample that was written twice counts as last written."""
    lines = (line.partition(b"\t") for line in file if line.endswith(b"}\t\n"))  # others were cut short by a crash
    samples = {name.decode(): data for name, _, data in lines}
    yield from ((name, samples[name]) for name in names or sorted(samples))


@contextmanager
def _reading(path: Path) -> Iterator[BinaryIO]:
    try:
        with path.open("rb") as file:
            yield file
    except (OSError, KeyError, *_DAMAGE) as error:
        hint = "Restore it, or move it out of the folder: the rows that results.jsonl has of it are kept."
        raise InputError(f"{path}: not a readable Inspect log ({error}). {hint}") from None


def _members(file: BinaryIO) -> dict[str, zipfile.ZipInfo]:
    """Return a zip archive's members. Of a sample that was written twice, the last is kept."""
    try:
        with zipfile.ZipFile(file) as archive:
            return {member.filename: member for member in archive.infolist()}
    except (zipfile.BadZipFile, *_DAMAGE):
        if not (members := {member.filename: member for member in _walk(file)}):
            raise ValueError("it is not a zip archive") from None
        logger.warning(f"{file.name} is cut off. The samples before the cut were read.")
        return members


def _walk(file: BinaryIO) -> Iterator[zipfile.ZipInfo]:
    """Yield the whole members of a zip archive that has lost the index at its end."""
    size, at = file.seek(0, 2), 0
    while at + _LOCAL_HEADER.size <= size:
        file.seek(at)
        mark, method, crc, length, name_length, extra_length = _LOCAL_HEADER.unpack(file.read(_LOCAL_HEADER.size))
        name, extra = file.read(name_length), file.read(extra_length)
        if length == 0xFFFFFFFF:  # Zip64 has the lengths in the extra field
            length = int.from_bytes(extra[12:20], "little")
        end = at + _LOCAL_HEADER.size + name_length + extra_length + length
        if mark != b"PK\x03\x04" or end > size:
            return
        member = zipfile.ZipInfo(name.decode(errors="replace"))
        member.header_offset, member.compress_type, member.compress_size, member.CRC = at, method, length, crc
        yield member
        at = end


def _read(file: BinaryIO, member: zipfile.ZipInfo) -> bytes | None:
    """Return a member's content, or None if it is damaged."""
    with suppress(*_DAMAGE):
        file.seek(member.header_offset)
        *_, name_length, extra_length = _LOCAL_HEADER.unpack(file.read(_LOCAL_HEADER.size))
        data = file.read(name_length + extra_length + member.compress_size)[name_length + extra_length :]
        if member.compress_type == ZSTANDARD:
            data = _DECOMPRESSOR.decompressobj(read_across_frames=True).decompress(data)
        elif member.compress_type == zipfile.ZIP_DEFLATED:
            data = zlib.decompress(data, -zlib.MAX_WBITS)
        if zlib.crc32(data) == member.CRC:
            return data
    logger.warning(f"{file.name} is damaged in places. The rest of it was read.")
    return None
