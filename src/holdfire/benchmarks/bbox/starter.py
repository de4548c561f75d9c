"""bbox in `holdfire demo` and `holdfire init`."""

from holdfire.benchmarks.bbox.matrix import Matrix
from holdfire.bundled import Starter

STARTER = Starter(
    paid_demo={"limit": 8},
    editable={"suite": "suite/suite.jsonl"},
    flags="--suite suite/suite.jsonl --config bbox-models.jsonc",
    files={"bbox-models.jsonc": "bbox/models.jsonc", "suite": "bbox/suite"},
    configs={"bbox-models.jsonc": Matrix},
)
