"""bbox in `holdfire demo` and `holdfire init`."""

import json
from collections.abc import Iterator

from holdfire.benchmarks.bbox.matrix import DEFAULT_MATRIX, Matrix
from holdfire.bundled import Starter
from holdfire.datasets.case import FIXTURES
from holdfire.files.validation import with_schema

_STARTER_SCREENSHOTS = 2


def _files() -> Iterator[tuple[str, bytes | str]]:
    yield from with_schema("bbox-models", DEFAULT_MATRIX.read_text("utf-8"), Matrix)
    suite = FIXTURES / "bbox" / "suite"
    lines = (suite / "suite.jsonl").read_text("utf-8").splitlines(keepends=True)
    images = list(dict.fromkeys(json.loads(line)["image"] for line in lines))[:_STARTER_SCREENSHOTS]
    yield "suite/suite.jsonl", "".join(line for line in lines if json.loads(line)["image"] in images)
    for name in (*images, "LICENSE.md"):
        yield f"suite/{name}", (suite / name).read_bytes()


STARTER = Starter(
    paid_demo={"limit": 8},
    editable={"suite": "suite/suite.jsonl"},
    flags="--suite suite/suite.jsonl --config bbox-models.jsonc",
    files=_files,
)
