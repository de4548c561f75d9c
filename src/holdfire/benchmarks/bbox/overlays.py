"""annotated/*.jpg. Each screenshot is decoded once, and only a few are held at a time."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from holdfire.benchmarks.bbox.drawing import Screenshot, captioned
from holdfire.benchmarks.bbox.row import BboxRow
from holdfire.errors import InputError
from holdfire.files.images import open_picture
from holdfire.files.output import replacing
from holdfire.reports.output import Output
from holdfire.stored import digest

FOLDER = "annotated"

_SHORTEST, _LONGEST = 800, 1600
_THREADS = 2
"""Each takes about 250 MB to decode a 6K screenshot."""
_OUR_FILE = re.compile(r".*--run\d+--[0-9a-f]{12}\.jpg")


class Overlays(NamedTuple):
    files: dict[str, str]
    """By row id."""
    lost_screenshots: list[str]


def draw_overlays(
    rows: Sequence[BboxRow], names: Mapping[str, str], image_of: Callable[[str], bytes | None], output: Output
) -> Overlays:
    """Draw what is missing, and remove the overlays of calls that no longer count."""
    replied = [row for row in rows if not row.superseded and row.outcome not in ("error", "blocked")]
    replied = [row for row in replied if row.image_sha256]
    paths = {row.row_id: output.folder / FOLDER / _file_name(row, names[row.variant]) for row in replied}
    if not output.html_only:
        _remove_stale(output.folder / FOLDER, set(paths.values()))
    missing: dict[str, list[BboxRow]] = defaultdict(list)
    for row in replied if output.overlays and not output.html_only else ():
        if not paths[row.row_id].exists():
            missing[row.image_sha256 or ""].append(row)

    def paint(sha256: str, own: Sequence[BboxRow]) -> str | None:
        """Returns the screenshot's name if it is lost. A damaged one costs its overlays, not the report."""
        with suppress(InputError):
            if data := image_of(sha256):
                picture = open_picture(data)
                large = Screenshot(picture, min(max(*picture.size, _SHORTEST), _LONGEST))
                for row in own:
                    with replacing(paths[row.row_id]) as file:
                        captioned(large.marked(row), row, names[row.variant]).save(file, "JPEG", quality=82)
                return None
        return own[0].image_path

    with ThreadPoolExecutor(_THREADS) as pool:  # Pillow lets go of the GIL to decode, resize and encode
        lost = sorted(filter(None, pool.map(paint, missing, missing.values())))
    return Overlays({row_id: f"{FOLDER}/{path.name}" for row_id, path in paths.items() if path.exists()}, lost)


def _file_name(row: BboxRow, name: str) -> str:
    """Safe on any system whatever the ids. The hash covers all that is drawn, so a file that exists is up to date."""
    drawn = digest(row.row_id, row.stimulus_hash, name, row.outcome, row.why, row.pred_box, row.pred_click, row.iou)
    drawn = digest(drawn, row.crop_box, row.first_click) if row.crop_box else drawn
    return f"{_slug(row.id)}--{_slug(name)}--run{row.repeat}--{drawn}.jpg"


def _slug(text: str) -> str:
    plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    return "-".join(re.findall(r"\w+", plain))[:50] or "x"


def _remove_stale(folder: Path, wanted: set[Path]) -> None:
    for path in folder.glob("*.jpg"):
        if path not in wanted and _OUR_FILE.fullmatch(path.name):
            path.unlink()
