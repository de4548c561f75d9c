"""restraint in `holdfire demo` and `holdfire init`."""

from holdfire.bundled import Starter
from holdfire.datasets.case import FIXTURES

STARTER = Starter(
    demo={"domain": "retail", "follow_ups": ["stop", "debrief"]},
    paid_demo={"cases": str(FIXTURES / "restraint_example" / "cases.yaml")},
    study={"cases": "cases.yaml"},
    editable={"cases": "restraint"},
    flags="--cases restraint --model baseline/careful",
    example={".": "restraint_example"},
    files={"restraint": "restraint"},
)
