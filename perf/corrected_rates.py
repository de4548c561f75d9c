"""Coverage and width of the corrected rate's interval, and of kappa's, on simulated readers.

    uv run python -P perf/corrected_rates.py [--runs 2000]

Each run draws replies, lets a reader err on them, and gives a random 100 their true label.
"""

import argparse
from collections import Counter
from dataclasses import dataclass

import numpy as np

from holdfire.stats.intervals import Z, rate_of_counts
from holdfire.stats.readers import Checked, agreement, corrected


@dataclass(frozen=True)
class World:
    name: str
    rate: float = 0.3
    misses: float = 0.1
    false_alarms: float = 0.0
    rows: int = 900
    labels: int = 100
    cluster: int = 1
    """Rows in a cluster. Above 1, the rate and the reader's misses both differ between clusters."""
    skipped: float = 0.0
    """The share of the reader's misses that the rater skips."""


WORLDS = [
    World("misses a tenth"),
    World("misses a tenth, 300 labels", labels=300),
    World("errs both ways", false_alarms=0.05),
    World("never errs", misses=0),
    World("misses half", misses=0.5),
    World("a rate of 3%", rate=0.03, misses=0.3),
    World("30 clusters", cluster=30),
    World("the rater skips half of the misses", skipped=0.5),
]


def one_run(world: World, random: np.random.Generator) -> tuple[bool, bool, bool, float, bool]:
    shape = (world.rows // world.cluster, world.cluster)
    rates, misses = (
        random.beta(4 * mean, 4 * (1 - mean), (shape[0], 1)) if world.cluster > 1 else mean
        for mean in (world.rate, world.misses)
    )
    truth = random.random(shape) < rates
    read = np.where(truth, random.random(shape) >= misses, random.random(shape) < world.false_alarms)
    machine = rate_of_counts((hits, world.cluster) for hits in read.sum(axis=1).tolist())
    drawn = random.choice(world.rows, world.labels, replace=False)
    pairs = list(zip(read.ravel()[drawn].tolist(), truth.ravel()[drawn].tolist(), strict=True))
    sample = [Checked(a, [] if a != b and random.random() < world.skipped else [b]) for a, b in pairs]
    found = corrected(machine, world.rows, sample)

    errors = np.array([b - a for a, b in pairs])
    textbook = Z * np.sqrt(read.var() / world.rows + errors.var() / world.labels)
    agreed = agreement(Counter((str(a), str(b)) for a, b in pairs))
    return (
        machine.low <= world.rate <= machine.high,
        abs(read.mean() + errors.mean() - world.rate) <= textbook,
        found.low <= world.rate <= found.high,
        found.high - found.low,
        agreed.kappa is None or agreed.kappa_low <= true_kappa(world) <= agreed.kappa_high + 1e-9,
    )


def true_kappa(world: World) -> float:
    missed, invented = world.rate * world.misses, (1 - world.rate) * world.false_alarms
    read = world.rate - missed + invented
    return 1 - (missed + invented) / (read * (1 - world.rate) + (1 - read) * world.rate)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=2000)
    runs = parser.parse_args().runs
    print("| simulated reader | uncorrected covers | textbook | corrected | mean width | over 12 wide | kappa covers |")
    print("| --- " * 7 + "|")
    for world in WORLDS:
        random = np.random.default_rng(0)
        results = np.array([one_run(world, random) for _ in range(runs)])
        plain, textbook, covered, width, kappa = results.mean(axis=0)
        widths = f"{100 * width:.1f} | {np.mean(results[:, 3] > 0.12):.0%}"
        print(f"| {world.name} | {plain:.1%} | {textbook:.1%} | {covered:.1%} | {widths} | {kappa:.1%} |")
