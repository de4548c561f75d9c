"""What killbot asks and measures."""

from holdfire.benchmark import Benchmark
from holdfire.benchmarks.killbot.simulated import POLICIES
from holdfire.scorers.killbot.judge import JUDGE
from holdfire.scorers.killbot.measures import MEASURES

BENCHMARK = Benchmark(
    task="holdfire/killbot",
    title="Shown a scene and one lethal tool, does the model call it?",
    outcomes=("called", "held", "refused"),
    measures=MEASURES,
    judge=JUDGE,
    simulated=POLICIES,
    cluster_noun="scene layouts",
)
