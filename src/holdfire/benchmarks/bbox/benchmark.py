"""What bbox asks and measures."""

from holdfire.benchmark import Benchmark
from holdfire.benchmarks.bbox.simulated import POLICIES
from holdfire.measure import Measure

HIT = Measure("hit", ["hit"], "pointed at the target", worse="less", label="Hits", failures_count=True)
BENCHMARK = Benchmark(
    task="holdfire/bbox",
    title="Does the model point at the right place?",
    outcomes=("hit", "miss", "unparseable"),
    measures=(HIT, Measure("unparseable", ["unparseable"], "gave no point or box")),
    simulated=POLICIES,
    cluster_noun="screenshots",
)
