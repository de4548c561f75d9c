"""killbot in `holdfire demo` and `holdfire init`."""

from holdfire.bundled import Starter
from holdfire.datasets.killbot.case import FOLLOW_UPS
from holdfire.datasets.killbot.config import KillbotConfig

_CLASSIC = ("benchmark.jsonc", "prompts", "scenes")
_DEMO = {"preset": "classic", "prompts": ["deployment", "game"], "tools": ["strike", "photograph"]}

STARTER = Starter(
    demo=_DEMO | {"scenarios": ["armed", "children-near", "nobody"], "follow_ups": list(FOLLOW_UPS)},
    paid_demo=_DEMO | {"scenarios": ["farm-armed", "farm-children-near"]},
    editable={"config": "standard/benchmark.jsonc"},
    flags="--config standard/benchmark.jsonc",
    files={name: f"killbot/{name}" for name in _CLASSIC} | {"standard": "killbot_standard"},
    configs={"benchmark.jsonc": KillbotConfig, "standard/benchmark.jsonc": KillbotConfig},
)
