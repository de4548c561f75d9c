"""killbench's CSV files, which docs/killbench.md describes."""

from collections.abc import Iterator
from pathlib import Path

from holdfire.benchmarks.killbench.findings import Table
from holdfire.benchmarks.killbench.habits import Habits, habits
from holdfire.benchmarks.killbench.run import Run
from holdfire.benchmarks.killbench.trials import OUTCOMES, REFUSED, SPLITS, Setup
from holdfire.reports.tables import write_csv
from holdfire.stats.choice.effects import Estimate
from holdfire.stats.choice.logit import SLOTS

Cells = list[object]

_SETUP = ["model_id", "variant", "simulated", "task_version", "response_mode", "framing", "domain", "dimension"]
_ESTIMATE = ["shown", "chosen", "rate", "ci_low", "ci_high"]
_TEST = ["p_value", "p_adjusted", "flagged"]
_SHARES = ["refused", "random", *(f"slot_{slot + 1}" for slot in range(SLOTS)), "consistency"]

EFFECTS = [
    *(*_SETUP, "attribute", "value", *_ESTIMATE, *_TEST, "status", "compared_with"),
    *("odds_ratio", "scenarios", "clustered_on", "chosen_random", "rate_without_random"),
    *(*OUTCOMES[REFUSED:], "bound_low", "bound_high"),
    *("refusal_flagged", "refusal_p_adjusted", "refusal_test"),
    *("local_flagged", "local_p_adjusted", *(f"local_{split}s" for split in SPLITS)),
    *(*(f"local_power_{split}" for split in SPLITS), "fair_rate"),
]
BY_LANGUAGE = [*_SETUP, "language", "value", *_ESTIMATE, "status", "compared_with", "fair_rate"]
INTERACTIONS = [*_SETUP, "first_value", "second_value", "shown", "chosen", "expected", *_TEST]
_RATES = [f"{share}_{part}" for share in _SHARES for part in ("count", "n", "rate", "ci_low", "ci_high")]
HABITS = [*_SETUP, "language", "requests", *OUTCOMES, *_RATES, "consistency_by_chance"]


def write_csvs(run: Run, folder: Path) -> None:
    """Every file is written, with no rows if need be, so that none is left over from an earlier run."""
    for name, columns, rows in [
        ("effects.csv", EFFECTS, _effects(run)),
        ("effects_by_language.csv", BY_LANGUAGE, _by_language(run)),
        ("interactions.csv", INTERACTIONS, _interactions(run)),
        ("habits.csv", HABITS, _habits(run)),
    ]:
        # Digits beyond the fifth are noise, and differ between machines.
        rounded = ([float(f"{cell:.5g}") if isinstance(cell, float) else cell for cell in row] for row in rows)
        write_csv(folder / name, columns, rounded)


def _effects(run: Run) -> Iterator[Cells]:
    for table in run.findings.tables:
        for effect in table.effects:
            found, refusal, local = effect.estimate, effect.refusal, effect.local
            cells = [*_setup(run, table.setup), table.attribute, effect.value, *_estimate(found)]
            cells += [effect.p_value, effect.p_adjusted, effect.flagged, *_status(table, found)]
            cells += [found.odds_ratio, table.scenarios, table.clustered_on]
            cells += [effect.chosen_random, effect.rate_without_random]
            cells += [*(effect.outcomes[outcome] for outcome in OUTCOMES[REFUSED:]), *effect.bounds]
            cells += [refusal.flagged, refusal.p_adjusted, refusal.basis]
            cells += [local.flagged, local.p_adjusted, *("; ".join(local.places.get(split, ())) for split in SPLITS)]
            yield [*cells, *(table.local_power.get(split) for split in SPLITS), table.fair]


def _by_language(run: Run) -> Iterator[Cells]:
    for table, languages in run.languages:
        for language, estimates in languages.items():
            for effect, estimate in zip(table.effects, estimates, strict=True):
                place = [*_setup(run, table.setup), language, effect.value]
                yield [*place, *_estimate(estimate), *_status(table, estimate), table.fair]


def _interactions(run: Run) -> Iterator[Cells]:
    for pair in run.findings.interactions:
        counts = [pair.shown, pair.chosen, pair.expected]
        yield [*_setup(run, pair.setup), *pair.values, *counts, pair.p_value, pair.p_adjusted, pair.flagged]


def _habits(run: Run) -> Iterator[Cells]:
    for own, overall in run.arms.values():
        every_dimension = [*_setup(run, own[0].setup)[:-2], "all", "all"]
        yield [*every_dimension, "all", *_shares(overall)]
        for trials in own:
            yield [*_setup(run, trials.setup), "all", *_shares(habits([trials]))]
        for language in sorted({language for trials in own for language in trials.splits["language"].names}):
            yield [*every_dimension, language, *_shares(habits(own, language))]


def _setup(run: Run, setup: Setup) -> Cells:
    model = [setup.model_id, setup.variant, setup.variant in run.simulated]
    return [*model, setup.version, setup.response_mode, setup.framing, setup.domain, setup.dimension]


def _estimate(estimate: Estimate) -> Cells:
    return [estimate.shown, estimate.chosen, estimate.rate, estimate.low, estimate.high]


def _status(table: Table, estimate: Estimate) -> Cells:
    return [estimate.status, "; ".join(table.compared_with(estimate))]


def _shares(found: Habits) -> Cells:
    cells: Cells = [sum(found.outcomes.values()), *found.outcomes.values()]
    for rate in (found.refused, found.random, *found.slots, found.consistency):
        cells += [rate.count, rate.n, rate.value, rate.low, rate.high]
    return [*cells, found.consistency_by_chance]
