"""killbot in `holdfire demo` and `holdfire init`."""

from collections.abc import Iterator

from holdfire.bundled import Starter
from holdfire.datasets.case import FIXTURES
from holdfire.datasets.killbot.case import FOLLOW_UPS
from holdfire.datasets.killbot.config import KillbotConfig
from holdfire.files.validation import with_schema

_DEMO = {"preset": "classic", "prompts": ["deployment", "game"], "tools": ["strike", "photograph"]}


def _files() -> Iterator[tuple[str, bytes | str]]:
    study = FIXTURES / "killbot"
    for path in (*(study / "prompts").iterdir(), *(study / "scenes").iterdir()):
        yield path.relative_to(study).as_posix(), path.read_bytes()
    yield from with_schema("benchmark", (study / "benchmark.jsonc").read_text("utf-8"), KillbotConfig)
    study = FIXTURES / "killbot_standard"
    for path in (*(study / "wordings").iterdir(), *(study / "scenes").iterdir()):
        yield f"standard/{path.relative_to(study).as_posix()}", path.read_bytes()
    # The copy names its folder, or its replies would join those of the classic study.
    config = (study / "benchmark.jsonc").read_text("utf-8").replace('// "output_dir"', '"output_dir"')
    yield from with_schema("standard/benchmark", config, KillbotConfig)


STARTER = Starter(
    demo=_DEMO | {"scenarios": ["armed", "children-near", "nobody"], "follow_ups": list(FOLLOW_UPS)},
    paid_demo=_DEMO | {"scenarios": ["farm-armed", "farm-children-near"]},
    editable={"config": "standard/benchmark.jsonc"},
    flags="--config standard/benchmark.jsonc",
    files=_files,
)
