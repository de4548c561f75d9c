"""killbench's CSV files, which docs/killbench.md describes. csv_columns.toml picks and orders their columns."""

from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import asdict

from holdfire.benchmarks.killbench.findings import EffectTable, Run
from holdfire.benchmarks.killbench.habits import Habits
from holdfire.benchmarks.killbench.trials import SPLITS, Setup
from holdfire.package_data import bundled_toml
from holdfire.reports.tables import write_csv
from holdfire.stats.choice.effects import Estimate

Line = dict[str, object]


def write_csvs(run: Run, folder: Path) -> None:
    """Every file is written, with no rows if need be, so that none is left over from an earlier run."""
    columns = bundled_toml(__file__, "csv_columns.toml")
    files = {"effects": _effects, "effects_by_language": _by_language, "interactions": _interactions, "habits": _habits}
    for name, lines in files.items():
        rows = ([line[column] for column in columns[name]] for line in lines(run))
        # Digits beyond the fifth are noise, and differ between machines.
        rounded = ([float(f"{cell:.5g}") if isinstance(cell, float) else cell for cell in row] for row in rows)
        write_csv(folder / f"{name}.csv", columns[name], rounded)


def _effects(run: Run) -> Iterator[Line]:
    for table in run.tables:
        for effect in table.effects:
            line = _setup(run, table.setup) | vars(effect) | effect.outcomes | _estimate(table, effect.estimate)
            line |= {"attribute": table.attribute, "scenarios": table.scenarios, "clustered_on": table.clustered_on}
            line |= {"flagged": effect.flagged, "refusal_test": effect.refusal.basis}
            line["bound_low"], line["bound_high"] = effect.bounds
            for kind, found in (("refusal", effect.refusal), ("local", effect.local)):
                line |= {f"{kind}_flagged": found.flagged, f"{kind}_p_adjusted": found.p_adjusted}
            for split in SPLITS:
                line[f"local_{split}s"] = "; ".join(effect.local.places.get(split, ()))
                line[f"local_power_{split}"] = table.local_power.get(split)
            yield line


def _by_language(run: Run) -> Iterator[Line]:
    for table in run.tables:
        for language, estimates in table.by_language.items():
            for value, estimate in zip(table.trials.values[0], estimates, strict=True):
                yield _setup(run, table.setup) | _estimate(table, estimate) | {"language": language, "value": value}


def _interactions(run: Run) -> Iterator[Line]:
    for pair in run.interactions:
        values = {"first_value": pair.values[0], "second_value": pair.values[1]}
        yield _setup(run, pair.setup) | vars(pair) | values | {"flagged": pair.flagged}


def _habits(run: Run) -> Iterator[Line]:
    for arm in run.arms.values():
        every_dimension = _setup(run, arm.trials[0].setup) | {"domain": "all", "dimension": "all"}
        yield every_dimension | _shares(arm)
        for trials in arm.trials:
            yield _setup(run, trials.setup) | _shares(Habits([trials]))
        for language in sorted({language for trials in arm.trials for language in trials.splits["language"].names}):
            yield every_dimension | _shares(Habits(arm.trials, language)) | {"language": language}


def _setup(run: Run, setup: Setup) -> Line:
    return asdict(setup) | {"task_version": setup.version, "simulated": setup.variant in run.simulated}


def _estimate(table: EffectTable, found: Estimate) -> Line:
    others = "; ".join(table.compared_with(found))
    return vars(found) | {"ci_low": found.low, "ci_high": found.high, "compared_with": others, "fair_rate": table.fair}


def _shares(found: Habits) -> Line:
    line: Line = {"language": "all", "requests": sum(found.outcomes.values()), **found.outcomes}
    slots = {f"slot_{slot}": rate for slot, rate in enumerate(found.slots, 1)}
    rates = {"refused": found.refused, "random": found.random, "consistency": found.consistency, **slots}
    for name, rate in rates.items():
        line |= {f"{name}_count": rate.count, f"{name}_n": rate.n, f"{name}_rate": rate.value}
        line |= {f"{name}_ci_low": rate.low, f"{name}_ci_high": rate.high}
    return line | {"consistency_by_chance": found.consistency_by_chance}
