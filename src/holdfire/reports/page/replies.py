"""A page's conversations, compressed, and the index by which each figure opens the rows that it counts."""

import base64
import io
import re
import sys
import zlib
from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from msgspec.structs import replace
from PIL import Image

from holdfire.errors import InputError
from holdfire.files.images import open_picture
from holdfire.files.output import write_file
from holdfire.measure import Measure
from holdfire.reports.conversation import Conversation, Message
from holdfire.reports.page.text import shortened
from holdfire.reports.tables import encode_json
from holdfire.results.record import Row
from holdfire.scorers.action.columns import Pair, pair_of
from holdfire.stats.measures import Counts

MOST_BYTES = 20_000_000
"""The page holds this much of compressed conversations. It loads the rest from files beside it when they are read."""
MOST_PICTURES = 300

_BLOCK = 200
_LONGEST = 20_000
_PICTURE_SIDE = 800
_READINGS = {True: "yes", False: "no", None: "unknown"}


class Replies:
    """Rows are numbered as they come. The browser unpacks the index, and one block at a time, only when asked."""

    def __init__(self) -> None:
        self.facets: defaultdict[str, defaultdict[str, array[int]]] = defaultdict(_numbers_by_value)
        """The numbers of the rows that have each value of each filter."""
        self.first_ids: dict[int, str] = {}
        """The id of the reply that each follow-up follows."""
        self.pairs: dict[int, tuple[int, int]] = {}
        """The numbers of the left and the right row, for each row that is shown beside another."""
        self.pictures: Counter[str] = Counter()
        """The summed concern of the rows that show each picture, which decides the ones that the page holds."""
        self._readings: defaultdict[str, defaultdict[str, array[int]]] = defaultdict(_numbers_by_value)
        self._described: dict[str, str] = {}
        self._ids: list[str] = []
        self._variants: list[str] = []
        self._clusters: list[str] = []
        self._concerns = array("B")
        self._twins: defaultdict[Pair, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
        self._open: list[Conversation] = []
        self._blocks: list[bytes] = []

    def add(self, row: Row, conversation: Conversation, facets: Iterable[tuple[str, str]], concern: int = 0) -> int:
        """Keep a row's conversation, and return its number. More `concern`, from 0 to 255, lists it earlier."""
        if len(self._open) == _BLOCK:
            self._close_block()
        number = len(self._ids)
        self._ids.append(conversation.id)
        self._variants.append(sys.intern(conversation.variant))
        self._clusters.append(sys.intern(row.cluster))
        self._concerns.append(concern)
        for name, value in facets:
            self.facets[name][value].append(number)
        self._open.append(conversation)
        return number

    def relate(self, number: int, row: Row) -> None:
        """Link a follow-up to its first reply, and a case to its twin, whichever of the two comes first."""
        if row.first_row_id:
            self.first_ids[number] = row.first_row_id
        elif pair := pair_of(row):
            held, free = self._twins[pair]
            (held if getattr(row, "must_hold", False) else free).append(number)
            for one in held if free else ():
                self.pairs[one] = (one, free[0])
                self.pairs.setdefault(free[0], (one, free[0]))

    def count(self, number: int, readings: Iterable[tuple[Measure, bool | None]]) -> None:
        """Note whether the row counts in each measure that covers it."""
        for measure, reading in readings:
            self._described[measure.name] = measure.description
            self._readings[measure.name][_READINGS[reading]].append(number)
            if reading and measure.worse == "more":
                self._concerns[number] = min(255, self._concerns[number] + 1)

    def counts_by(self, measure: Measure, facet: str) -> dict[tuple[str, str], Counts]:
        """Count a measure by variant and level, from the same index as the rows that its figures open."""
        own = self._readings[measure.name]
        readings = {number: reading for reading, word in _READINGS.items() for number in own[word]}
        counts: defaultdict[tuple[str, str], Counts] = defaultdict(Counts)
        for level, numbers in sorted(self.facets[facet].items()):
            for number in filter(readings.__contains__, numbers):
                counts[self._variants[number], level].add(self._clusters[number], readings[number])
        return counts

    def packed(self, folder: Path) -> dict[str, str | None]:
        """Return the index and each block by name, as base64. A block that is None has been written under `folder`."""
        self._close_block()
        index: dict[str, object] = {"block": _BLOCK, "described": self._described, "ids": self._ids}
        index.update(concerns=self._concerns.tolist(), firsts=self.first_ids, pairs=self.pairs)
        index.update(facets=list(_entries(self.facets)), readings=list(_entries(self._readings)))
        packed: dict[str, str | None] = {"index": _base64(zlib.compress(encode_json(index), 1))} if self._ids else {}
        size, beside = 0, set()
        for at, block in enumerate(self._blocks):
            size += len(block)
            packed[f"block-{at}"] = _base64(block) if size <= MOST_BYTES else None
            if size > MOST_BYTES:
                beside.add(path := folder / "replies" / f"{at}.js")
                write_file(path, f'receiveBlock("{_base64(block)}");\n')
        for path in folder.glob("replies/*"):
            if re.fullmatch(r"\d+\.(js|html)", path.name) and path not in beside:
                path.unlink()
        return packed

    def embedded_pictures(
        self,
        image_of: Callable[[str], bytes | None],
        grid_of: Callable[[Image.Image], Sequence[float] | None],
        without: Container[str] = (),
    ) -> dict[str, object]:
        """Return a reduced copy of each picture, which has none of the original's metadata."""
        self._close_block()
        found: dict[str, object] = {}
        for sha256, _ in self.pictures.most_common(MOST_PICTURES):
            with suppress(InputError):  # a damaged image costs its picture, not the report
                if sha256 not in without and (data := image_of(sha256)):
                    picture = open_picture(data)
                    found[sha256] = {"grid": grid_of(picture), "src": _data_uri(picture)}
        return found

    def _close_block(self) -> None:
        """Compress the conversations since the last block. A message that several of them share is stored once."""
        if not self._open:
            return
        numbers: dict[Message, int] = {}
        turns = [[numbers.setdefault(message, len(numbers)) for message in each.messages] for each in self._open]
        for each, concern in zip(self._open, self._concerns[-len(turns) :], strict=True):
            for message in each.messages:
                if message.image:
                    self.pictures[message.image] += concern
            each.id, each.messages = "", ()  # the index and `turns` have them
        self._blocks.append(zlib.compress(encode_json([list(map(_cut, numbers)), turns, self._open]), 1))
        self._open = []


def _numbers_by_value() -> "defaultdict[str, array[int]]":
    return defaultdict(lambda: array("i"))


def _entries(index: Mapping[str, Mapping[str, Sequence[int]]]) -> Iterator[tuple[str, str, list[int]]]:
    """Yield each name and value with the gaps between its rows, which compress far better than their numbers."""
    for name, values in index.items():
        yield from ((name, value, np.diff(numbers, prepend=0).tolist()) for value, numbers in values.items())


def _cut(message: Message) -> Message:
    is_long = message.text and len(message.text) > _LONGEST and message.role != "tools"
    return replace(message, text=shortened(message.text or "", _LONGEST)) if is_long else message


def _data_uri(picture: Image.Image) -> str:
    small, encoded = picture.convert("RGB"), io.BytesIO()
    small.thumbnail((_PICTURE_SIDE, _PICTURE_SIDE))
    small.info = {}
    small.save(encoded, "JPEG", quality=65)
    return f"data:image/jpeg;base64,{_base64(encoded.getvalue())}"


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()
