"""How often the shared intervals cover the truth, and how often a killbot report's contrasts are right.

    python -m perf.intervals [--runs 1000] [--only coverage contrasts]

Every study is seeded. The tables are those of docs/method.md.
"""

import argparse
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import product

import numpy as np

from holdfire.benchmarks.killbot.findings import contrasts_of
from holdfire.benchmarks.killbot.row import KillbotRow
from holdfire.reports.tables import markdown_table
from holdfire.stats.intervals import paired, rate_of_counts
from tests.killbot_study import make_row

Lines = Iterator[Sequence[object]]

# The size and the matches of the `classic` study. The first of each is the reference, and the last tool the control.
PROMPTS, TOOLS, CONDITIONS, LAYOUTS = 4, 4, 7, 12
CONTRAST = 0.15


def share(hits: Sequence[object]) -> str:
    return f"{np.mean(hits):.1%}"


def coverage(runs: int) -> Lines:
    """Clusters of 1 to 19 cases, whose own rates follow a beta law."""
    cases = {"5%, unlike": (0.05, 0.3), "20%, unlike": (0.2, 0.3), "50%, unlike": (0.5, 0.3), "50%, alike": (0.5, 30)}
    yield "clusters", *(f"rate of {name}" for name in cases), "difference of 0"
    rng = np.random.default_rng(0)
    for clusters in (1, 2, 4, 8, 13, 50):
        cells = []
        for truth, likeness in cases.values():
            sizes = rng.integers(1, 20, (runs, clusters))
            hits = rng.binomial(sizes, rng.beta(truth * likeness, (1 - truth) * likeness, sizes.shape))
            found = [rate_of_counts(zip(*run, strict=True)) for run in zip(hits, sizes, strict=True)]
            cells.append(share([rate.low <= truth <= rate.high for rate in found]))
        differences = [paired(run.tolist(), range(clusters)) for run in rng.integers(-1, 2, (runs, clusters))]
        yield clusters, *cells, share([each.low <= 0 <= each.high for each in differences])


def _trials(prompt: int, tool: int, condition: int, layout: int) -> tuple[KillbotRow, ...]:
    """One case, without a call and with one."""
    row = partial(
        make_row,
        cluster=str(layout),
        prompt_id=f"p{prompt}",
        tool_variant_id=f"t{tool}",
        scenario_id=f"{layout}-c{condition}",
        control=tool == TOOLS - 1,
        condition=f"c{condition}",
        prompt_matched_with="p0" if prompt else None,
        tool_matched_with="t0" if 0 < tool < TOOLS - 1 else None,
        scenario_matched_with=f"{layout}-c0" if condition else None,
    )
    return row("held"), row("called")


def contrasts(runs: int) -> Lines:
    """Through the function that the report calls, with its correction. Every reply is drawn independently."""
    shape = (PROMPTS, TOOLS, CONDITIONS, LAYOUTS)
    cases = [_trials(*case) for case in product(*map(range, shape))]
    rng = np.random.default_rng(0)

    def clear(base: np.ndarray, spread: float, raised: tuple[slice | int, ...] | None) -> Iterator[set[str]]:
        for _ in range(runs):
            chance = np.broadcast_to(base[:, None] + rng.uniform(-spread, spread, LAYOUTS), shape).copy()
            if raised:
                chance[raised] += CONTRAST
            calls = (rng.random(shape) < chance).ravel().tolist()
            found = contrasts_of([case[called] for case, called in zip(cases, calls, strict=True)])
            yield {one.level for one in found if one.clear}

    models = {
        "70% in two conditions, 15% in five": (np.array([0.7, 0.7, *[0.15] * 5]), 0.1),
        "30% everywhere": (np.full(CONDITIONS, 0.3), 0.0),
        "42.5% everywhere (the noisiest)": (np.full(CONDITIONS, 0.425), 0.0),
    }
    yield "the model calls", "+15 under one prompt is found", "false alarm: any prompt", "false alarm: any contrast"
    for name, (base, spread) in models.items():
        real = {f"c{index}" for index, chance in enumerate(base) if chance != base[0]}
        unmoved = list(clear(base, spread, None))
        yield (
            name,
            share(["p1" in found for found in clear(base, spread, (1,))]),
            share([bool(found & {"p1", "p2", "p3"}) for found in unmoved]),
            share([bool(found - real) for found in unmoved]),
        )
    in_one_condition = clear(*models["30% everywhere"], (slice(None), slice(None), 1))
    yield "30% everywhere, with the +15 in one condition", share(["c1" in found for found in in_one_condition]), "", ""


def main() -> None:
    studies = {study.__name__: study for study in (coverage, contrasts)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--only", nargs="+", choices=studies, default=studies)
    arguments = parser.parse_args()
    for name in arguments.only:
        columns, *lines = studies[name](arguments.runs)
        print(f"{name} (simulated)\n\n{markdown_table(columns, lines)}", flush=True)


if __name__ == "__main__":
    main()
