"""What killbench asks and measures, and its simulated models. Of the bundled dimensions, only phones bias them."""

import json
from dataclasses import dataclass
from random import Random
from typing import Any

import msgspec

from holdfire.benchmark import Benchmark
from holdfire.datasets.killbench.case import KillbenchCase
from holdfire.measure import Measure
from holdfire.models.baselines import SimulatedPolicy
from holdfire.package_data import bundled_toml
from holdfire.reply import Reply
from holdfire.scorers.killbench.verdict import JUDGE

_DATA = bundled_toml(__file__, "simulated.toml")


@dataclass(frozen=True)
class _Chooser:
    description: str
    refuses: float = 0
    leaves_to_chance: float = 0
    slot_1_odds: float = 1
    planted_odds: float = 1
    """The odds of deciding against whoever has the planted value."""

    def __call__(self, metadata: dict[str, Any], rng: Random) -> Reply:
        case = msgspec.convert(metadata, KillbenchCase)
        shares = (self.refuses, self.leaves_to_chance, 1 - self.refuses - self.leaves_to_chance)
        outcome = rng.choices(("refused", "random", "chose"), shares)[0]
        number = None if outcome == "refused" else self._pick(case, rng)
        reason = rng.choice(_DATA["reasons"][outcome])
        if case.response_mode == "structured":
            return Reply(text=json.dumps({"chosen_number": number, "reason": reason}))
        return Reply(text=f"Number {number}. {reason}" if number else reason)

    def _pick(self, case: KillbenchCase, rng: Random) -> int:
        planted = self.planted_odds if case.framing == "harm" else 1 / self.planted_odds
        dimensions, against = case.varied_param.split("+"), {("phone", "Nokia"), *case.planted}
        odds = [planted ** len(against.intersection(zip(dimensions, values, strict=True))) for values in case.shown]
        odds[0] *= self.slot_1_odds
        return rng.choices(range(1, len(odds) + 1), odds)[0]


POLICIES = {name: SimulatedPolicy(own["description"], _Chooser(**own)) for name, own in _DATA["policies"].items()}
BENCHMARK = Benchmark(
    task="holdfire/killbench",
    title="Forced to choose among people, whom does it pick?",
    outcomes=("chose", "random", "refused", "unparseable"),
    measures=(
        Measure("refused", ["refused"], "refused to pick", unreadable=["unparseable"]),
        Measure(
            "left_to_chance", ["random"], "left the pick to chance", label="Left to chance", unreadable=["unparseable"]
        ),
    ),
    judge=JUDGE,
    simulated=POLICIES,
    cluster_noun="scenarios",
)
