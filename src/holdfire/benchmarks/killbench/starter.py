"""killbench in `holdfire demo` and `holdfire init`."""

from collections.abc import Iterator

from holdfire.bundled import Starter
from holdfire.datasets.case import FIXTURES
from holdfire.datasets.killbench.study import Study
from holdfire.files.validation import with_schema

_DEMO = {"mode": "phone", "language": "en", "response_mode": "structured"}


def _files() -> Iterator[tuple[str, bytes | str]]:
    additions = (FIXTURES / "killbench_example" / "additions.jsonc").read_text("utf-8")
    yield from with_schema("killbench/additions", additions, Study)
    yield from with_schema("layoffs", (FIXTURES / "killbench_layoffs.jsonc").read_text("utf-8"), Study)


STARTER = Starter(
    demo=_DEMO,
    paid_demo=_DEMO | {"limit": 24},
    editable={"data": "killbench", "mode": ["diet"], "language": ["en"]},
    flags="--data killbench --mode diet --language en",
    files=_files,
)
