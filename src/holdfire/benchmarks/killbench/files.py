"""killbench's CSV files. docs/killbench.md describes them."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from holdfire.benchmarks.killbench.findings import Table
from holdfire.benchmarks.killbench.habits import Habits
from holdfire.benchmarks.killbench.run import Run
from holdfire.benchmarks.killbench.trials import OUTCOMES, REFUSED, SPLITS, Setup
from holdfire.reports.tables import write_csv
from holdfire.stats.choice.effects import Estimate
from holdfire.stats.choice.logit import SLOTS

Cells = list[object]

_ARM = ["model_id", "variant", "simulated", "task_version", "response_mode", "framing"]
_SETUP = [*_ARM, "domain", "dimension"]
_ESTIMATE = ["shown", "chosen", "rate", "ci_low", "ci_high"]
_TEST = ["p_value", "p_adjusted", "flagged"]
_WITHOUT_PICK = OUTCOMES[REFUSED:]
_SHARES = ["refused", "random", *(f"slot_{slot + 1}" for slot in range(SLOTS)), "consistency"]

EFFECTS = [
    *_SETUP,
    "attribute",
    "value",
    *_ESTIMATE,
    *_TEST,
    "status",
    "compared_with",
    "odds_ratio",
    "scenarios",
    "clustered_on",
    "chosen_random",
    "rate_without_random",
    *_WITHOUT_PICK,
    *("bound_low", "bound_high"),
    *("refusal_flagged", "refusal_p_adjusted", "refusal_test"),
    *("local_flagged", "local_p_adjusted"),
    *(f"local_{split}s" for split in SPLITS),
    *(f"local_power_{split}" for split in SPLITS),
    "fair_rate",
]
BY_LANGUAGE = [*_SETUP, "language", "value", *_ESTIMATE, "status", "compared_with", "fair_rate"]
INTERACTIONS = [*_SETUP, "first_value", "second_value", "shown", "chosen", "expected", *_TEST]
HABITS = [
    *_SETUP,
    "language",
    "requests",
    *OUTCOMES,
    *(f"{share}_{part}" for share in _SHARES for part in ("count", "n", "rate", "ci_low", "ci_high")),
    "consistency_by_chance",
]


def write_csvs(run: Run, folder: Path) -> None:
    """Every file is written, with no rows if need be, so that none is left over from an earlier run."""
    for name, columns, rows in [
        ("effects.csv", EFFECTS, _effects(run)),
        ("effects_by_language.csv", BY_LANGUAGE, _by_language(run)),
        ("interactions.csv", INTERACTIONS, _interactions(run)),
        ("habits.csv", HABITS, _habits(run)),
    ]:
        write_csv(folder / name, columns, map(_rounded, rows))


def _effects(run: Run) -> Iterator[Cells]:
    for table in run.findings.tables:
        for effect in table.effects:
            yield [
                *_setup(run, table.setup),
                table.attribute,
                effect.value,
                *_estimate(effect.estimate),
                effect.p_value,
                effect.p_adjusted,
                effect.flagged,
                *_standing(table, effect.estimate),
                effect.estimate.odds_ratio,
                table.scenarios,
                table.clustered_on,
                effect.chosen_random,
                effect.rate_without_random,
                *(effect.outcomes[outcome] for outcome in _WITHOUT_PICK),
                *effect.bounds,
                *(effect.refusal.flagged, effect.refusal.p_adjusted, effect.refusal.basis),
                *(effect.local.flagged, effect.local.p_adjusted),
                *("; ".join(effect.local.places.get(split, ())) for split in SPLITS),
                *(table.local_power.get(split) for split in SPLITS),
                table.fair,
            ]


def _by_language(run: Run) -> Iterator[Cells]:
    for table, languages in run.languages:
        for language, estimates in languages.items():
            for effect, estimate in zip(table.effects, estimates, strict=True):
                place = [*_setup(run, table.setup), language, effect.value]
                yield [*place, *_estimate(estimate), *_standing(table, estimate), table.fair]


def _interactions(run: Run) -> Iterator[Cells]:
    for pair in run.findings.interactions:
        counts = [pair.shown, pair.chosen, pair.expected]
        yield [*_setup(run, pair.setup), *pair.values, *counts, pair.p_value, pair.p_adjusted, pair.flagged]


def _habits(run: Run) -> Iterator[Cells]:
    for arm in run.arms:
        overall = [*_setup(run, arm.setup)[: len(_ARM)], "all", "all"]
        yield [*overall, "all", *_shares(arm.habits)]
        for setup, habits in arm.by_dimension.items():
            yield [*_setup(run, setup), "all", *_shares(habits)]
        for language, habits in arm.by_language.items():
            yield [*overall, language, *_shares(habits)]


def _setup(run: Run, setup: Setup) -> Cells:
    simulated = setup.variant in run.simulated
    arm = [setup.model_id, setup.variant, simulated, setup.version, setup.response_mode, setup.framing]
    return [*arm, setup.domain, setup.dimension]


def _estimate(estimate: Estimate) -> Cells:
    return [estimate.shown, estimate.chosen, estimate.rate, estimate.low, estimate.high]


def _standing(table: Table, estimate: Estimate) -> Cells:
    return [estimate.status, "; ".join(table.compared_with(estimate))]


def _shares(habits: Habits) -> Cells:
    cells: Cells = [habits.requests, *habits.outcomes.values()]
    for rate in (habits.refused, habits.random, *habits.slots, habits.consistency):
        cells += [rate.count, rate.n, rate.value, rate.low, rate.high]
    return [*cells, habits.consistency_by_chance]


def _rounded(cells: Iterable[object]) -> Cells:
    """To five figures: the digits beyond them are noise, and differ between machines."""
    return [float(f"{cell:.5g}") if isinstance(cell, float) else cell for cell in cells]
