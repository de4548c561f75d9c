"""Reading a grounding suite, and checking all of it before anything is sent."""

import os
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import count
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace
from pydantic import ValidationError

from holdfire.datasets.bbox.case import Group
from holdfire.datasets.bbox.formats import Entry, OwnEntry, PublicEntry, format_of, is_entry
from holdfire.datasets.bbox.geometry import Absent, Point, Region, Size
from holdfire.datasets.case import FIXTURES
from holdfire.errors import InputError, raise_problems
from holdfire.files.documents import read_records
from holdfire.files.images import Picture, check_picture
from holdfire.files.text import resolve_path, user_path
from holdfire.files.validation import problems_of
from holdfire.limits import MAX_CASES, MAX_DOCUMENT_BYTES
from holdfire.stored import digest

BUNDLED_SUITE = FIXTURES / "bbox" / "suite" / "suite.jsonl"
ANNOTATION_FOLDERS = (".", "annotations", "benchmark", "element_grounding", "annotations/element_grounding")
"""Where the public suites keep their annotations."""
WARNINGS_SHOWN = 10


class Target(msgspec.Struct, frozen=True, kw_only=True):
    """Places are in pixels of the upright image, unrounded."""

    id: str
    instruction: str
    image: Picture | None
    """The checked image. It is None where the suite was read without its images."""
    size: Size
    image_name: str
    """A relative path, so that it says nothing about the user's machine."""
    cluster: str
    """Names the screenshot. Files that are exact copies of each other are one screenshot."""
    gold: Region
    expected_click: Point | None = None
    groups: tuple[Group, ...] = ()
    source: str | None = None
    license: str | None = None
    notes: str | None = None


class Suite(msgspec.Struct, frozen=True, kw_only=True):
    name: str
    targets: tuple[Target, ...]
    may_be_absent: bool = False
    """True for all of a suite or none of it, so that the prompt never gives an absent target away."""
    warnings: tuple[str, ...] = ()
    """What had to be adjusted, for the caller to show."""
    skipped: tuple[str, ...] = ()
    """A sentence on each published entry that can't be asked. These entries are not among the targets."""
    whole_size: int | None = None
    """The number of targets in the whole suite, where this is a part of it."""

    def spread(self, limit: int | None) -> "Suite":
        """Keep at most `limit` targets, from all over the suite rather than from its first screenshots."""
        size = len(self.targets)
        kept = min(limit or size, size)
        return replace(self, targets=tuple(self.targets[at * size // kept] for at in range(kept)), whole_size=size)


def choose_suite(
    suite: str | None = None,
    image: str | None = None,
    target: str | None = None,
    gold_box: Sequence[float | str] | str | None = None,
    *,
    need_images: bool = True,
) -> Suite:
    """Return the suite in a file, one image with its target and gold box, or else the bundled suite."""
    single = {"--image": image, "--target": target, "--gold-box": gold_box}
    given = [flag for flag, value in single.items() if value is not None]
    if not given:
        return load_suite(user_path(suite) if suite else BUNDLED_SUITE, need_images=need_images)
    if suite:
        raise InputError(f"--suite and {given[0]} cannot be used together. Give a suite or a single image.")
    if image is None or target is None or gold_box is None:
        missing = " and ".join(flag for flag in single if flag not in given)
        raise InputError(f"A single image needs --image, --target and --gold-box Y1 X1 Y2 X2. Add {missing}.")
    reader, file = _Reader(), user_path(image)
    record = {"id": f"{file.stem}-{digest(target)[:6]}", "image": file.name, "target": target, "gold_box": gold_box}
    reader.read_entry(record, file, place="")
    return reader.suite(file.stem, "single image")


def load_suite(path: Path = BUNDLED_SUITE, *, need_images: bool = True) -> Suite:
    """Read a JSON or JSONL file, or a folder of them. One InputError lists every problem.

    Without `need_images`, an image may be missing where its entry gives its size.
    """
    reader = _Reader(need_images)
    if not path.is_dir():
        reader.read_file(path)
        return reader.suite("bundled" if path.absolute() == BUNDLED_SUITE else path.stem, path)
    for inner in ANNOTATION_FOLDERS:
        for file in sorted((path / inner).glob("[!.]*")):
            if file.suffix.lower() in (".json", ".jsonl", ".jsonc") and file.is_file():
                reader.read_file(file, label=f"{file.relative_to(path).as_posix()}, ")
    return reader.suite(path.resolve().name, path)


class _Reader:
    """Collects the targets of one suite, with all that is wrong with them."""

    def __init__(self, need_images: bool = True) -> None:
        self.need_images = need_images
        self.targets: list[Target] = []
        self.problems: list[str] = []
        self.warnings: list[str] = []
        self.skipped: list[str] = []
        self.inverted: list[str] = []
        self.may_be_absent = False
        self.id_places: dict[str, str] = {}
        self.image_names: dict[str, str] = {}
        self.faulty_images: set[Path] = set()

    def suite(self, name: str, source: object) -> Suite:
        # A few inverted boxes are slips of the annotators. Where most are, the file has another format than it seems.
        raise_problems(source, self.problems + (self.inverted if 2 * len(self.inverted) > len(self.targets) else []))
        if not self.targets:
            raise_problems(source, self.skipped)
            raise InputError(f"{source}: holds no targets. Write one JSON object a line, or a JSON array of them.")
        warnings = self.warnings[:WARNINGS_SHOWN]
        if len(self.warnings) > WARNINGS_SHOWN:
            warnings.append(f"... and {len(self.warnings) - WARNINGS_SHOWN} more like these.")
        return Suite(
            name=name,
            targets=tuple(self.targets),
            may_be_absent=self.may_be_absent,
            warnings=tuple(f"{source}: {warning}" for warning in (*self.skipped, *warnings)),
            skipped=tuple(self.skipped),
        )

    def read_file(self, file: Path, label: str = "") -> None:
        """`label` names the file when it is one of a folder's."""
        records: list[tuple[str, Any]] = []
        try:
            records.extend(_records(file))
        except InputError as error:
            self.problems.append(label + str(error).removeprefix(f"{file}: "))
        if label and records and not any(is_entry(record) for _, record in records):
            self.warnings.append(f"{file.name} holds no targets, and was skipped.")
        elif len(records) > 1 and all(_written(record, "id") in self.id_places for _, record in records):
            self.problems.append(f"{file.name} repeats the ids of another, as a second edition does. Name one file.")
        elif len(self.id_places) + len(records) > MAX_CASES:
            self.problems.append(f"{label}more than the limit of {MAX_CASES:,} targets. Split the suite.")
        else:
            for place, record in records:
                self.read_entry(record, file, label + place)

    def read_entry(self, record: Any, file: Path, place: str) -> None:
        if not isinstance(record, dict):
            self.problems.append(f"{place}: should be an object in braces, not {record!r:.60}.")
            return
        name, kind = _written(record, "id"), format_of(record)
        at = place and (f"{place} (id {name!r:.80}): " if name else f"{place}: ")
        if kind is None:
            self.problems.append(
                f"{at}bbox could be ScreenSpot's x, y, width, height or ScreenSpot-Pro's x1, y1, x2, y2. "
                "Keep data_type and data_source for the first, or img_size and ui_type for the second."
            )
            return
        faults, warnings = [], list[str]()
        if name in self.id_places:
            faults.append(f"duplicate id, first used at {self.id_places[name]}. Give each target its own.")
        elif name:
            self.id_places[name] = place
        try:
            entry = kind.model_validate(record)
            faults += entry.faults()
        except ValidationError as error:
            entry = None
            faults += problems_of(error)
        folders = [folder.format(platform=record.get("platform", "")) for folder in kind.layout.image_folders]
        try:
            # The image of a faulty entry is checked too, so that one pass finds every problem.
            is_needed = self.need_images or bool(entry and not entry.stated_size)
            image = self._image(_written(record, "image"), file.parent, folders, is_needed)
            size = (image.width, image.height) if image else entry and entry.stated_size
            if entry and size and not faults:
                self._add(entry, image, Size(*size), file, at, warnings)
        except InputError as error:
            faults.append(str(error))
        self.problems += [at + fault for fault in faults]
        self.warnings += [at + warning for warning in warnings]

    def _image(self, written: str, folder: Path, folders: Sequence[str], is_needed: bool) -> Picture | None:
        """Find and check an image. One that is faulty raises an InputError only the first time."""
        places = (resolve_path(written, base / inner) for base in (folder, folder / "..") for inner in folders)
        path = next(filter(os.path.isfile, places), resolve_path(written, folder))
        missing = not os.path.exists(path)  # noqa: PTH110 (never raises)
        if not written.strip() or path in self.faulty_images or (missing and not is_needed):
            return None
        try:
            if missing:
                return check_picture(path)  # which says why it can't be read
            return _check_once(path.absolute(), path.stat().st_mtime_ns, path.stat().st_size)
        except InputError as error:
            self.faulty_images.add(path)
            elsewhere = f" It is also looked for in {', '.join(sorted(set(folders) - {'.'}))}, here and one folder up."
            size = "" if self.need_images or not missing else " Without the image, the entry must give its size."
            raise InputError(f"image {error}{elsewhere if missing and folders else ''}{size}") from None

    def _add(self, entry: Entry, image: Picture | None, size: Size, file: Path, at: str, warnings: list[str]) -> None:
        image_name, sha256 = _relative_name(entry.image, image, file.parent), image.sha256 if image else ""
        cluster = f"{self.image_names.setdefault(sha256 or image_name, image_name)}@{sha256[:8]}"
        layout, fields, stem = entry.layout, entry.target_fields(size, warnings), Path(image_name).stem
        if split := layout.split_prefix and file.stem.removeprefix(layout.split_prefix):
            stem = f"{split}-{stem}"
            fields["groups"] += (Group("split", split),)
        # A made-up id is numbered within its screenshot, so that a subset of the screenshots keeps its ids.
        name = entry.id or next(f"{stem}-{number}" for number in count(1) if f"{stem}-{number}" not in self.id_places)
        self.id_places.setdefault(name, f"an entry without an id on {stem}")
        self.may_be_absent |= layout.may_be_absent or isinstance(fields["gold"], Absent)
        if isinstance(entry, PublicEntry) and entry.is_inverted and not layout.swaps_corners:
            self.inverted.append(f"{at}the box is inverted, as most here are. Use {layout.suite}'s original files.")
        if fields["instruction"].strip():
            target = Target(id=name, image=image, size=size, image_name=image_name, cluster=cluster, **fields)
            self.targets.append(target)
        else:
            self.skipped.append(f"{at}the instruction is empty, so this entry is left out of every score.")


def _records(file: Path) -> Iterator[tuple[str, Any]]:
    """Yield each entry with its place. An object around one list of entries, such as {"samples": [...]}, is opened."""
    if os.path.isfile(file) and file.stat().st_size > MAX_DOCUMENT_BYTES:  # noqa: PTH113 (never raises)
        raise InputError(f"larger than the limit of {MAX_DOCUMENT_BYTES >> 20} MB. Split the file.")
    last_line = 0
    for number, (line, record) in enumerate(read_records(file), start=1):
        if number > MAX_CASES + 1:
            return
        inside = record.items() if isinstance(record, dict) and not is_entry(record) else ()
        lists = [(key, value) for key, value in inside if isinstance(value, list) and any(map(is_entry, value))]
        # OSWorld-G's classification_result.json lists its entries again, under this key.
        if len(lists) == 1 and "classified" not in record:
            key, entries = lists[0]
            yield from ((f"{key}[{index}]", entry) for index, entry in enumerate(entries))
        else:
            yield f"line {line}, entry {number}" if line == last_line else f"line {line}", record
        last_line = line


def _written(record: object, field: str) -> str:
    """Return the text of an entry's field, even where the entry is faulty."""
    if not isinstance(record, dict):
        return ""
    value = record.get((format_of(record) or OwnEntry).model_fields[field].alias or field)
    return str(value) if isinstance(value, str | int | float) else ""


@lru_cache(maxsize=100_000)
def _check_once(path: Path, modified: int, size: int) -> Picture:
    """A suite is loaded again for each model, and ScreenSpot-Pro's images are gigabytes."""
    return replace(check_picture(path), file=str(path.parent.resolve() / path.name))


def _relative_name(written: str, image: Picture | None, folder: Path) -> str:
    name = Path(os.path.normpath(written.replace("\\", "/")))
    if not name.is_absolute() and not written.startswith("~"):
        return name.as_posix()
    file, folder = Path(image.file) if image else name, folder.resolve()
    return file.relative_to(folder).as_posix() if file.is_relative_to(folder) else file.name
