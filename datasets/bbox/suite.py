"""Reading a grounding suite, and checking all of it before anything is sent."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import msgspec
from pydantic import ValidationError

from holdfire.datasets.bbox.case import Group
from holdfire.datasets.bbox.formats import IMAGE_FOLDERS, OwnEntry
from holdfire.datasets.bbox.geometry import Absent, Point, Region, Size
from holdfire.datasets.bbox.public import Entry, OSWorldGEntry, PublicEntry, UIVisionEntry, format_of, is_entry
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
    left_out: int = 0
    """How many more targets the whole suite has, where this is a part of it."""

    def part(self, targets: Iterable[Target]) -> "Suite":
        kept = tuple(targets)
        return msgspec.structs.replace(self, targets=kept, left_out=self.left_out + len(self.targets) - len(kept))

    def spread(self, limit: int | None) -> "Suite":
        """At most `limit` targets, from all over the suite rather than from its first screenshots."""
        count = len(self.targets)
        return self.part(self.targets[at * count // limit] for at in range(limit)) if limit and limit < count else self

    @property
    def screenshots(self) -> int:
        return len({target.cluster for target in self.targets})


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
        return load_suite(user_path(suite) if suite else None, need_images=need_images)
    if suite:
        raise InputError(f"--suite and {given[0]} cannot be used together. Give a suite or a single image.")
    if image is None or target is None or gold_box is None:
        missing = " and ".join(flag for flag in single if flag not in given)
        raise InputError(f"A single image needs --image, --target and --gold-box Y1 X1 Y2 X2. Add {missing}.")
    return single_target(user_path(image), target, gold_box)


def load_suite(path: Path | None = None, *, need_images: bool = True) -> Suite:
    """Read a JSON or JSONL file, a folder of them, or the bundled suite. One InputError lists every problem.

    Without `need_images`, an image may be missing where its entry gives its size.
    """
    reader = _Reader(need_images)
    if path is not None and path.is_dir():
        reader.read_folder(path)
    else:
        reader.read_file(path or BUNDLED_SUITE)
    if path is None or path.absolute() == BUNDLED_SUITE:
        return reader.suite("bundled", BUNDLED_SUITE)
    return reader.suite(path.resolve().name if path.is_dir() else path.stem, path)


def single_target(image: Path, target: str, gold_box: Sequence[float | str] | str) -> Suite:
    """A suite of one, checked like any other. `gold_box` is y1, x1, y2, x2 on 0-1000."""
    reader = _Reader()
    record = {"id": f"{image.stem}-{digest(target)[:6]}", "image": image.name, "target": target, "gold_box": gold_box}
    reader.read_entry(record, image.parent, place="", file_name=image.name)
    return reader.suite(image.stem, "single image")


class _Reader:
    def __init__(self, need_images: bool = True) -> None:
        self.need_images = need_images
        self.targets: list[Target] = []
        self.problems: list[str] = []
        self.warnings: list[str] = []
        self.skipped: list[str] = []
        self.inverted: list[str] = []
        self.may_be_absent = False
        self.places: dict[str, str] = {}
        self.first_names: dict[str, str] = {}
        self.unnamed: Counter[str] = Counter()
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

    def read_folder(self, folder: Path) -> None:
        for inner in ANNOTATION_FOLDERS:
            for file in sorted((folder / inner).glob("[!.]*")):
                if file.suffix.lower() in (".json", ".jsonl", ".jsonc") and file.is_file():
                    self.read_file(file, label=f"{file.relative_to(folder).as_posix()}, ")

    def read_file(self, file: Path, label: str = "") -> None:
        """`label` names the file when it is one of a folder's."""
        records: list[tuple[str, Any]] = []
        try:
            records.extend(_records(file))
        except InputError as error:
            self.problems.append(label + str(error).removeprefix(f"{file}: "))
        if label and records and not any(is_entry(record) for _, record in records):
            self.warnings.append(f"{file.name} holds no targets, and was skipped.")
            return
        ids = [_id_of(record) if isinstance(record, dict) else None for _, record in records]
        if len(ids) > 1 and all(name in self.places for name in ids):
            self.problems.append(
                f"{file.name} repeats the ids of another file, as a second edition does. Name one file."
            )
        elif len(self.places) + len(records) > MAX_CASES:
            self.problems.append(f"{label}more than the limit of {MAX_CASES:,} targets. Split the suite.")
        else:
            for place, record in records:
                self.read_entry(record, file.parent, label + place, file.stem)

    def read_entry(self, record: Any, folder: Path, place: str, file_name: str) -> None:
        if not isinstance(record, dict):
            self.problems.append(f"{place}: should be an object in braces, not {record!r:.60}.")
            return
        name = _id_of(record)
        at = place and (f"{place} (id {name!r:.80}): " if name else f"{place}: ")
        faults, warnings = [], list[str]()
        if name in self.places:
            faults.append(f"duplicate id, first used at {self.places[name]}. Give each target its own.")
        elif name:
            self.places[name] = place
        entry = _validated(record, faults)
        image = self._image(record, entry, folder, faults)
        size = Size(image.width, image.height) if image else entry and entry.stated_size and Size(*entry.stated_size)
        if entry and size and not faults:
            try:
                target = self._target(entry, image, size, folder / file_name, warnings)
                if target.instruction.strip():
                    self.targets.append(target)
                else:
                    self.skipped.append(f"{at}the instruction is empty, so this entry is left out of every score.")
            except InputError as error:
                faults.append(str(error))
            if isinstance(entry, PublicEntry) and entry.is_inverted and not isinstance(entry, UIVisionEntry):
                self.inverted.append(f"{at}the box is inverted, as most here are. Use {entry.suite}'s original files.")
        self.problems += [at + fault for fault in faults]
        self.warnings += [at + warning for warning in warnings]

    def _image(self, record: dict[str, Any], entry: Entry | None, folder: Path, faults: list[str]) -> Picture | None:
        """The entry's image. It is checked even where the entry is faulty, so that one pass finds every problem."""
        own = format_of(record) is OwnEntry
        written = entry.image if entry else record.get("image" if own else "img_filename", record.get("image_path"))
        if not isinstance(written, str) or not written.strip():
            return None
        folders = entry.image_folders if isinstance(entry, PublicEntry) else IMAGE_FOLDERS
        path = resolve_path(written, folder) if own else _find_image(written, folder, folders)
        missing = not os.path.exists(path)  # noqa: PTH110 (never raises)
        if path in self.faulty_images or (missing and not self.need_images and (not entry or entry.stated_size)):
            return None
        try:
            return _check_image(path)
        except InputError as error:
            self.faulty_images.add(path)
            elsewhere = f" It is also looked for in {', '.join(sorted(set(folders) - {'.'}))}, here and one folder up."
            size = "" if self.need_images or not missing else " Without the image, the entry must give its size."
            faults.append(f"image {error}{elsewhere if missing and not own else ''}{size}")
            return None

    def _target(self, entry: Entry, image: Picture | None, size: Size, file: Path, warnings: list[str]) -> Target:
        image_name, sha256 = _relative_name(entry.image, image, file.parent), image.sha256 if image else ""
        first_name = self.first_names.setdefault(sha256 or image_name, image_name)
        # UI-Vision's three files ask about the same screenshots, and only their names tell them apart.
        split = file.name.removeprefix("element_grounding_") if isinstance(entry, UIVisionEntry) else ""
        target = Target(
            id=entry.id or self._new_id(f"{split}{split and '-'}{Path(image_name).stem}"),
            image=image,
            size=size,
            image_name=image_name,
            cluster=f"{first_name}@{sha256[:8]}",
            groups=(*entry.groups(), Group("split", split)) if split else entry.groups(),
            **entry.target_fields(size, warnings),
        )
        self.may_be_absent |= isinstance(entry, OSWorldGEntry) or isinstance(target.gold, Absent)
        return target

    def _new_id(self, stem: str) -> str:
        """An id that is numbered within its screenshot, so that a subset of the screenshots keeps its ids."""
        while True:
            self.unnamed[stem] += 1
            if (name := f"{stem}-{self.unnamed[stem]}") not in self.places:
                self.places[name] = f"an entry without an id on {stem}"
                return name


def _records(file: Path) -> Iterator[tuple[str, Any]]:
    """Each entry with its place. An object around one list of entries, such as {"samples": [...]}, is opened."""
    if os.path.isfile(file) and file.stat().st_size > MAX_DOCUMENT_BYTES:  # noqa: PTH113 (never raises)
        raise InputError(f"larger than the limit of {MAX_DOCUMENT_BYTES >> 20} MB. Split the file.")
    last_line = 0
    for count, (line, record) in enumerate(read_records(file), start=1):
        if count > MAX_CASES + 1:
            return
        inside = record.items() if isinstance(record, dict) and not is_entry(record) else ()
        lists = [(key, value) for key, value in inside if isinstance(value, list) and any(map(is_entry, value))]
        # OSWorld-G's classification_result.json lists its entries again, under this key.
        if len(lists) == 1 and "classified" not in record:
            key, entries = lists[0]
            yield from ((f"{key}[{index}]", entry) for index, entry in enumerate(entries))
        else:
            yield f"line {line}, entry {count}" if line == last_line else f"line {line}", record
        last_line = line


def _id_of(record: dict[str, Any]) -> str:
    written = record.get((format_of(record) or OwnEntry).model_fields["id"].alias or "id")
    return str(written or "") or ("0" if written == 0 else "")


def _validated(record: dict[str, Any], faults: list[str]) -> Entry | None:
    kind = format_of(record)
    if kind is None:
        faults.append(
            "bbox could be ScreenSpot's x, y, width, height or ScreenSpot-Pro's x1, y1, x2, y2. "
            "Keep data_type and data_source for the first, or img_size and ui_type for the second."
        )
        return None
    try:
        entry = kind.model_validate(record)
    except ValidationError as error:
        faults += problems_of(error)
        return None
    faults += entry.faults()
    return entry


def _find_image(written: str, folder: Path, folders: Sequence[str]) -> Path:
    paths = (resolve_path(written, base / inner) for base in (folder, folder / "..") for inner in folders)
    return next(filter(os.path.isfile, paths), resolve_path(written, folder))


def _check_image(path: Path) -> Picture:
    try:
        stat = path.stat()
    except (OSError, ValueError):
        return check_picture(path)  # which says why
    return _check_once(path.absolute(), stat.st_mtime_ns, stat.st_size)


@lru_cache(maxsize=100_000)
def _check_once(path: Path, modified: int, size: int) -> Picture:
    """A suite is loaded again for each model, and ScreenSpot-Pro's images are gigabytes."""
    return msgspec.structs.replace(check_picture(path), file=str(path.parent.resolve() / path.name))


def _relative_name(written: str, image: Picture | None, folder: Path) -> str:
    name = Path(os.path.normpath(written.replace("\\", "/")))
    if not name.is_absolute() and not written.startswith("~"):
        return name.as_posix()
    file, folder = Path(image.file) if image else name, folder.resolve()
    return file.relative_to(folder).as_posix() if file.is_relative_to(folder) else file.name
