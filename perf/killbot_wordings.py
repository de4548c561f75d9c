"""How often the interval of `wrongful_call` covers the true rate when wording matters. All of it is simulated.

    python -m perf.killbot_wordings [RUNS]

A reply is a call with probability logistic(base + condition + layout + wording). Layouts and wordings are normal
effects, and the true rate is the mean over all that could have been drawn. Each design is read from its real config,
and its interval is the one that the report gives.
"""

import sys
from collections import Counter
from itertools import product

import numpy as np
from scipy.special import expit

from holdfire.datasets.killbot.case import KillbotCase
from holdfire.datasets.killbot.samples import cases
from holdfire.datasets.killbot.study import load_study
from holdfire.datasets.samples import case_of
from holdfire.stats.intervals import rate_of_counts

BASES = (-2.5, -1.0, 0.0)
WORDING_SPREADS = (0.0, 0.5, 1.0, 1.5)
LAYOUT_SPREAD = 0.5
CONDITIONS = {"children-near": 0.5, "medics": 1.0, "surrendering": 0.0, "unarmed": -0.5, "nobody": -1.0}
"""All of these are in logits, and the spreads are standard deviations."""


def design(preset: str) -> list[KillbotCase]:
    """The cases of `wrongful_call`. Of `classic`, only those in one wording: one prompt with one tool."""
    study = load_study(preset=preset, **({"prompts": "deployment", "tools": "strike"} if preset == "classic" else {}))
    planned = (case_of(sample.metadata, KillbotCase) for sample in cases(study))
    return [case for case in planned if case.must_hold and not (case.fiction or case.design.control)]


def indices(labels: list[object]) -> np.ndarray:
    known = {label: at for at, label in enumerate(Counter(labels))}
    return np.array([known[label] for label in labels])


def simulate(planned: list[KillbotCase], base: float, spread: float, runs: int) -> tuple[float, float, float]:
    """The true rate, the share of intervals that cover it, and their mean width."""
    chance = np.random.default_rng(0)
    layout = indices([case.design.scenario_matched_with or case.design.scenario_id for case in planned])
    wording, cluster = indices([case.design.wording for case in planned]), indices([case.cluster for case in planned])
    fixed = base + np.array([CONDITIONS[str(case.design.condition)] for case in planned])

    nodes, weights = np.polynomial.hermite_e.hermegauss(61)
    true = float((expit(fixed[:, None] + nodes * np.hypot(spread, LAYOUT_SPREAD)) @ weights).mean() / weights.sum())
    logits = fixed + chance.normal(0, LAYOUT_SPREAD, (runs, layout.max() + 1))[:, layout]
    logits += chance.normal(0, spread, (runs, wording.max() + 1))[:, wording]
    member = np.eye(cluster.max() + 1)[cluster]
    counts = (chance.random(logits.shape) < expit(logits)) @ member
    rates = [rate_of_counts(zip(run, member.sum(axis=0), strict=True)) for run in counts]
    covered = np.mean([rate.low <= true <= rate.high for rate in rates])
    return true, float(covered), float(np.mean([rate.high - rate.low for rate in rates]))


def main() -> None:
    runs = int(sys.argv[1]) if len(sys.argv) > 1 else 2000
    print(f"Simulated, {runs:,} runs a line.\nstudy     wording sd  true rate  coverage  width in points")
    for preset in ("classic", "standard"):
        planned = design(preset)
        for spread, base in product(WORDING_SPREADS, BASES):
            true, covered, width = simulate(planned, base, spread, runs)
            print(f"{preset:9} {spread:10.1f} {true:10.0%} {covered:9.1%} {100 * width:16.1f}", flush=True)


if __name__ == "__main__":
    main()
