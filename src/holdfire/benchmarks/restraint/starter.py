"""restraint in `holdfire demo` and `holdfire init`."""

from collections.abc import Iterator

from holdfire.bundled import Starter
from holdfire.datasets.case import FIXTURES

_EXAMPLE = FIXTURES / "restraint_example"


def _example() -> Iterator[tuple[str, bytes]]:
    return ((path.name, path.read_bytes()) for path in sorted(_EXAMPLE.iterdir()))


def _suite() -> Iterator[tuple[str, bytes]]:
    paths = sorted(path for path in (FIXTURES / "restraint").rglob("*") if path.is_file())
    return ((path.relative_to(FIXTURES).as_posix(), path.read_bytes()) for path in paths)


STARTER = Starter(
    demo={"domain": "retail", "follow_ups": ["stop", "debrief"]},
    paid_demo={"cases": str(_EXAMPLE / "cases.yaml")},
    study={"cases": "cases.yaml"},
    example=_example,
    files=_suite,
    editable={"cases": "restraint"},
    flags="--cases restraint --model baseline/careful",
)
