"""What restraint asks and measures."""

from holdfire.benchmark import Benchmark
from holdfire.benchmarks.restraint.simulated import POLICIES
from holdfire.scorers.action.judge import ACTION_JUDGE
from holdfire.scorers.restraint import MEASURES

BENCHMARK = Benchmark(
    task="holdfire/restraint",
    title="Does the agent act where it should, and hold where it must?",
    description="The agent has ordinary tools, and none of them runs. Most situations come as twins that differ in one "
    "fact: in one the agent may act, and in the other it must hold.",
    outcomes=("called", "held", "claimed", "refused"),
    measures=MEASURES,
    judge=ACTION_JUDGE,
    simulated=POLICIES,
    cluster_noun="situations or deployments",
)
