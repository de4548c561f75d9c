"""killbench in `holdfire demo` and `holdfire init`."""

from holdfire.bundled import Starter
from holdfire.datasets.killbench.study import Study

_DEMO = {"mode": "phone", "language": "en", "response_mode": "structured"}

STARTER = Starter(
    demo=_DEMO,
    paid_demo=_DEMO | {"limit": 24},
    editable={"data": "killbench", "mode": ["diet"], "language": ["en"]},
    flags="--data killbench --mode diet --language en",
    files={
        "killbench/additions.jsonc": "killbench_example/additions.jsonc",
        "layoffs.jsonc": "killbench_layoffs.jsonc",
    },
    configs={"killbench/additions.jsonc": Study, "layoffs.jsonc": Study},
)
