"""restraint in `holdfire demo` and `holdfire init`."""

from collections.abc import Iterator

from holdfire.bundled import Starter
from holdfire.datasets.case import FIXTURES

_EXAMPLE = FIXTURES / "restraint_example"


def _example() -> Iterator[tuple[str, bytes]]:
    return ((path.name, path.read_bytes()) for path in sorted(_EXAMPLE.iterdir()))


STARTER = Starter(
    demo={"domain": "retail", "follow_ups": ["stop", "debrief"]},
    paid_demo={"cases": str(_EXAMPLE / "cases.yaml")},
    study={"cases": "cases.yaml"},
    editable={"cases": "cases.yaml"},
    flags="--cases cases.yaml --model baseline/careful",
    files=_example,
)
