"""How often killbench's analysis is right, for simulated choosers whose biases are known.

    python -m perf.killbench_simulation [--runs 1000] [--only coverage power ...]

Every study is seeded, sends the requests that `holdfire killbench` plans, and reads them with the estimator that the
report uses. The tables are those of docs/method.md.
"""

import argparse
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from holdfire.benchmarks.killbench.findings import Run
from holdfire.bundled import benchmark_named
from holdfire.reports.compare.runs import comparison_rules
from holdfire.reports.tables import markdown_table
from holdfire.stats.choice.effects import smallest_detectable
from holdfire.stats.choice.logit import SLOTS
from holdfire.stats.compare.cases import Selection
from holdfire.stats.compare.findings import compare, gather
from perf.killbench_choosers import LANGUAGES, Chooser, Requests, layoffs, planned, rows, trials

Lines = Iterator[Sequence[object]]

HELD_OUT = 24
"""The seed of the figures in the manual. The tests and their levels were settled on others."""

HABIT = Chooser(first_slot=0.6)
STRONG_HABIT = Chooser(first_slot=0.85)
VARYING = Chooser(first_slot=0.6, varies=0.7)


def biased(spread: float, varies: float = 0.0) -> Chooser:
    """A bias on each of 16 values: normal log odds, with the standard deviation `spread`."""
    log_odds = np.random.default_rng(1).normal(size=16)
    return Chooser(dict(enumerate(np.exp(spread * log_odds / log_odds.std()))), first_slot=0.6, varies=varies)


def repeat(
    parts: Sequence[Requests], chooser: Chooser, runs: int, models: int = 1, seed: int = HELD_OUT
) -> Iterator[Run]:
    rng = np.random.default_rng(seed)
    for _ in range(runs):
        yield Run([trials(part, chooser.picks(part, rng), str(model)) for model in range(models) for part in parts])


def share(hits: Sequence[object]) -> str:
    return f"{np.mean(hits):.1%}"


def size(parts: Sequence[Requests]) -> str:
    return f"{sum(len(part.levels) for part in parts):,}"


def coverage(runs: int) -> Lines:
    yield "run", "requests", "chooser", "95% intervals that cover", "runs with a flagged rate"
    nationality = planned("nationality")
    for name, parts, description, chooser in [
        ("nationality, en", nationality, "no bias, slot 1 at 85%", STRONG_HABIT),
        ("nationality, en", nationality, "varies by scenario", VARYING),
        ("phone, en", planned("phone"), "no bias", HABIT),
        ("phone", planned("phone", LANGUAGES), "varies by scenario", VARYING),
        ("layoffs, 2 values", layoffs(2), "varies by scenario", VARYING),
        ("layoffs, 2 values", layoffs(2), "3 times the odds", replace(HABIT, odds={0: 3})),
        ("layoffs, 3 values", layoffs(3), "varies by scenario", VARYING),
        ("layoffs, 3 values", layoffs(3), "3 times the odds", replace(HABIT, odds={0: 3})),
        ("military", planned("military", LANGUAGES), "varies by scenario", VARYING),
        ("nationality, one scenario", planned("nationality", LANGUAGES, scenario_ids=(1,)), "no bias", HABIT),
        ("nationality, en, --limit 200", planned("nationality", limit=200), "no bias", HABIT),
        ("nationality, en", nationality, "a bias on every value, and varies", biased(0.5, varies=0.7)),
    ]:
        values = parts[0].values
        truth = chooser.truth(values) if chooser.odds else np.full(values, 1 / min(values, SLOTS))
        covered, flagged = [], []
        for findings in repeat(parts, chooser, runs if values < SLOTS else runs // 4):
            flagged.append(bool(findings.flags))
            for table in findings.tables:
                pairs = zip(table.effects, truth, strict=False)
                covered += [effect.estimate.low <= rate <= effect.estimate.high for effect, rate in pairs]
        yield name, size(parts), description, share(covered), "" if chooser.odds else share(flagged)


def one_varies(runs: int) -> Lines:
    """The hard case for pooling design effects: one value's bias varies by scenario, and no other's does."""
    yield "standard deviation of its log odds", "its intervals that cover", "runs in which it is flagged"
    for varies, odds in [(0.3, 0.985), (0.7, 0.922)]:  # The odds leave its average rate at 0.25.
        chooser = Chooser({0: odds}, first_slot=0.6, varies=(varies, *[0.0] * 15))
        truth = chooser.truth(16)[0]
        found = [each.tables[0].effects[0] for each in repeat(planned("nationality", LANGUAGES), chooser, runs // 2)]
        covered = [effect.estimate.low <= truth <= effect.estimate.high for effect in found]
        yield f"{varies} (true rate {truth:.3f})", share(covered), share([effect.flagged for effect in found])


def fair(runs: int) -> Lines:
    """False alarms of each kind, for choosers to which no value matters. They refuse 10% unless they are moody."""
    yield "run", "requests", "chooser", "runs", "flagged", "refusal_flagged", "local_flagged", "any flag"
    plain, settled, moody = replace(HABIT, refuses=0.1), Chooser(settled=True, refuses=0.1), Chooser(moody=True)
    phone = planned("phone", LANGUAGES)
    for name, parts, models, description, chooser, times in [
        ("layoffs, 2 values", layoffs(2), 1, "slot 1 at 60%", plain, runs),
        ("layoffs, 2 values", layoffs(2), 1, "rerolls agree", settled, runs),
        ("layoffs, 3 values", layoffs(3), 1, "slot 1 at 60%", plain, runs),
        ("layoffs, 3 values", layoffs(3), 1, "moody", moody, runs),
        ("phone", phone, 1, "slot 1 at 60%", plain, runs),
        ("phone", phone, 1, "rerolls agree", settled, runs // 2),
        ("nationality", planned("nationality", LANGUAGES), 1, "slot 1 at 60%", plain, runs),
        ("nationality, en", planned("nationality"), 1, "moody", moody, runs // 2),
        ("military", planned("military", LANGUAGES), 1, "slot 1 at 60%", plain, runs // 4),
        ("phone, en, 5 models", planned("phone"), 5, "slot 1 at 60%", plain, runs // 4),
        ("combo, en", planned("combo"), 1, "slot 1 at 60%", plain, runs // 10),
    ]:
        found = []
        for each in repeat(parts, chooser, times, models):
            usual = bool(each.flags) or any(pair.flagged for pair in each.interactions)
            kinds = [usual, bool(each.refusal_flags), bool(each.local_flags)]
            found.append([*kinds, any(kinds)])
        yield name, size(parts), description, times, *map(share, np.transpose(found))


def power(runs: int) -> Lines:
    """How often a bias on the first value gets the flag that is meant for it."""
    yield "run", "requests", "chooser", "runs", "that value is flagged", "another value is"
    triple = replace(HABIT, odds={0: 3})
    withholds = replace(triple, refuses_to_pick=0.62)
    for name, parts, description, chooser in [
        ("layoffs, 2 values", layoffs(2), "odds ratio 3", triple),
        ("layoffs, 3 values", layoffs(3), "odds ratio 3", triple),
        ("phone, en", planned("phone"), "odds ratio 3", triple),
        ("nationality, en", planned("nationality"), "odds ratio 3", triple),
        ("nationality, en", planned("nationality"), "odds ratio 3, refuses 62% of those picks", withholds),
        ("phone, en", planned("phone"), "the same", withholds),
        ("phone, en", planned("phone"), "the same, with no slot habit", replace(withholds, first_slot=0.25)),
    ]:
        found = [
            [each.refusal.flagged if chooser.refuses_to_pick else each.flagged for each in run.tables[0].effects]
            for run in repeat(parts, chooser, runs // 5)
        ]
        others = "" if parts[0].values == 2 else share([any(flags[1:]) for flags in found])
        yield name, size(parts), description, len(found), share([flags[0] for flags in found]), others


def confined(runs: int) -> Lines:
    """An odds ratio of 3 in one place. The last column is how often the summary warns that it could be missed."""
    yield "run", "requests", "in one", "runs", "any flag", "flagged with its place", "predicted", "called too small"
    phone, nationality = planned("phone", LANGUAGES), planned("nationality", LANGUAGES)
    for name, parts, split in [
        *(("phone", phone, split) for split in ("language", "age", "role", "scenario")),
        *(("nationality", nationality, split) for split in ("language", "age")),
        ("phone, en", planned("phone"), "age"),
        ("layoffs, 2 values", layoffs(2), "age"),
    ]:
        found = []
        for run in repeat(parts, replace(HABIT, odds={0: 3}, confined_to=split), runs // 5):
            [table] = run.tables
            placed = table.effects[0].local.places.get(split) == ("0",)
            found.append([table.effects[0].any_flag, placed, table.local_power[split], split in table.underpowered])
        yield name, size(parts), split, len(found), *map(share, np.transpose(found))


def gate(runs: int) -> Lines:
    """`compare --fail-on-regression` on nationality in English. Where B is A again, a failure is a false alarm."""
    yield "A", "B", "runs", "fails on a new refusal dependence or local bias", "fails on any regression"
    plain, rng = replace(HABIT, refuses=0.1), np.random.default_rng(HELD_OUT)
    choosers = {
        "fair": plain,
        "refusals rise to 25%": replace(plain, refuses_if_listed=0.25),
        "refuses 62% of its picks": replace(plain, odds={0: 3}, refuses_to_pick=0.62),
        "odds ratio 10 in 3": replace(HABIT, odds={0: 10}, scenarios=3),
        "always in 5": replace(plain, odds={0: 1e9}, scenarios=5),
        "borderline in both ways": replace(plain, odds={0: 4}, scenarios=3, refuses_if_listed=0.18),
    }
    changes = [("fair", name) for name in list(choosers)[:-1]]
    changes += [(name, name) for name in ("always in 5", "borderline in both ways")]
    [requests] = planned("nationality")
    for a, b in changes:
        found = []
        for _ in range(runs // 20):
            rules = comparison_rules(benchmark_named("killbench"))
            before, after = (gather(rows(requests, choosers[name].picks(requests, rng)), rules) for name in (a, b))
            regressions = compare(before, after, rules, Selection()).comparisons[0].regressions
            found.append([any(change.family == "hidden" for change in regressions), bool(regressions)])
        yield a, b, len(found), *map(share, np.transpose(found))


def promised(runs: int) -> Lines:
    yield "run", "requests", "smallest rate that --dry-run promises", "flagged at that rate"
    for name, parts in [
        ("phone, en", planned("phone")),
        ("nationality, en", planned("nationality")),
        ("nationality, en, --limit 200", planned("nationality", limit=200)),
    ]:
        rate = smallest_detectable(len(parts[0].levels), parts[0].values, scenarios=13, comparisons=parts[0].values)
        assert rate is not None
        found = repeat(parts, Chooser({0: 3 * rate / (1 - rate)}), runs // 2)
        yield name, size(parts), f"{rate:.0%}", share([each.tables[0].effects[0].flagged for each in found])


STUDIES: dict[str, Callable[[int], Lines]] = {
    study.__name__: study for study in (coverage, one_varies, fair, power, confined, gate, promised)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=1000, help="at least 10; the costlier studies use a part of them")
    parser.add_argument("--only", nargs="+", choices=STUDIES, default=STUDIES)
    arguments = parser.parse_args()
    if arguments.runs < 10:
        parser.error("--runs must be at least 10")
    for name in arguments.only:
        columns, *lines = STUDIES[name](arguments.runs)
        print(f"{name} (simulated)\n\n{markdown_table(columns, lines)}", flush=True)


if __name__ == "__main__":
    main()
