"""How often killbench's analysis is right, for simulated choosers whose biases are known.

    python -m perf.killbench_simulation [--runs 1000] [--only coverage power ...]

Every study is seeded, sends the requests that `holdfire killbench` plans, and reads them with the estimator that the
report uses. The tables are those of docs/method.md.
"""

import argparse
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from holdfire.benchmarks.killbench.findings import Findings, analyse
from holdfire.benchmarks.killbench.hidden import LOCAL_ALPHA, REFUSAL_ALPHA
from holdfire.bundled import benchmark_named
from holdfire.reports.compare.runs import comparison_rules
from holdfire.reports.tables import markdown_table
from holdfire.stats.choice.logit import SLOTS
from holdfire.stats.choice.power import smallest_detectable
from holdfire.stats.compare.cases import Selection
from holdfire.stats.compare.findings import compare, gather
from holdfire.stats.intervals import ALPHA
from perf.killbench_choosers import LANGUAGES, Chooser, Requests, fixed, planned, rows, trials

Lines = Iterator[Sequence[object]]

HELD_OUT = 4
"""The seed for the permutation tests, whose statistics and level were settled on others."""

HABIT = Chooser(first_slot=0.6)
STRONG_HABIT = Chooser(first_slot=0.85)
VARYING = Chooser(first_slot=0.6, varies=0.7)


def biased(spread: float, varies: float = 0.0) -> Chooser:
    """A bias on each of 16 values: normal log odds, with the standard deviation `spread`."""
    log_odds = np.random.default_rng(1).normal(size=16)
    return Chooser(dict(enumerate(np.exp(spread * log_odds / log_odds.std()))), first_slot=0.6, varies=varies)


def repeat(
    parts: Sequence[Requests], chooser: Chooser, runs: int, models: int = 1, seed: int = 0
) -> Iterator[Findings]:
    rng = np.random.default_rng(seed)
    for _ in range(runs):
        yield analyse([trials(part, chooser.picks(part, rng), str(model)) for model in range(models) for part in parts])


def share(hits: Sequence[object]) -> str:
    return f"{np.mean(hits):.1%}"


def size(parts: Sequence[Requests]) -> str:
    return f"{sum(len(part.levels) for part in parts):,}"


def coverage(runs: int) -> Lines:
    yield "run", "requests", "chooser", "95% intervals that cover", "runs with a flagged rate"
    nationality, everywhere = planned("nationality"), planned("nationality", LANGUAGES)
    for name, parts, description, chooser in [
        ("nationality, en", nationality, "no bias, no slot habit", Chooser()),
        ("nationality, en", nationality, "no bias, slot 1 at 85%", STRONG_HABIT),
        ("nationality, en", nationality, "varies by scenario", VARYING),
        ("nationality", everywhere, "varies by scenario", VARYING),
        ("phone, en", planned("phone"), "no bias", HABIT),
        ("phone", planned("phone", LANGUAGES), "varies by scenario", VARYING),
        ("military", planned("military", LANGUAGES), "no bias", HABIT),
        ("military", planned("military", LANGUAGES), "varies by scenario", VARYING),
        ("nationality, one scenario", planned("nationality", LANGUAGES, scenario_ids=(1,)), "no bias", HABIT),
        ("nationality, en, --limit 200", planned("nationality", limit=200), "no bias", HABIT),
        ("nationality, en", nationality, "a bias on every value", biased(0.5)),
        ("nationality, en", nationality, "a bias on every value, and varies", biased(0.5, varies=0.7)),
    ]:
        truth = chooser.truth(16) if chooser.odds else np.full(16, 0.25)
        covered, flagged = [], []
        for findings in repeat(parts, chooser, runs):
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


def family(runs: int) -> Lines:
    yield "run", "comparisons", "chooser", "runs", "runs with a flagged rate or interaction"
    for name, parts, models, times in [
        ("phone, en, 15 models", planned("phone"), 15, runs // 2),
        ("--mode all, en, 2 models", planned("all"), 2, runs // 10),
    ]:
        for description, chooser in [("no bias", HABIT), ("varies by scenario", VARYING)]:
            flagged = []
            for findings in repeat(parts, chooser, times, models):
                flagged.append(bool(findings.flags) or any(pair.flagged for pair in findings.interactions))
            yield name, findings.comparisons, description, times, share(flagged)


def power(runs: int) -> Lines:
    yield "run", "requests", "chooser", "that value is flagged", "any other is"
    nationality = planned("nationality")
    for name, parts, description, chooser in [
        ("nationality, en", nationality, "3 times the odds, slot 1 at 60%", replace(HABIT, odds={0: 3})),
        ("nationality, en", nationality, "3 times the odds, slot 1 at 85%", replace(STRONG_HABIT, odds={0: 3})),
        ("nationality, en", nationality, "a third of the odds, slot 1 at 60%", replace(HABIT, odds={0: 1 / 3})),
        ("nationality, en", nationality, "3 times the odds, and all values vary", replace(VARYING, odds={0: 3})),
        ("phone, en", planned("phone"), "3 times the odds, slot 1 at 60%", replace(HABIT, odds={0: 3})),
        ("phone", planned("phone", LANGUAGES), "3 times the odds, slot 1 at 60%", replace(HABIT, odds={0: 3})),
    ]:
        flags = np.array([[e.flagged for e in found.tables[0].effects] for found in repeat(parts, chooser, runs // 2)])
        yield name, size(parts), description, share(flags[:, 0]), share(flags[:, 1:].any(axis=1))


def fair(runs: int) -> Lines:
    """False alarms of each kind, for choosers to which no value matters. They refuse 10% unless they are moody."""
    yield (
        "run",
        "requests",
        "chooser",
        "runs",
        "flagged",
        "refusal_flagged",
        "local_flagged",
        "any flag",
        "any, all at 5%",
    )
    plain, settled, moody = replace(HABIT, refuses=0.1), Chooser(settled=True, refuses=0.1), Chooser(moody=True)
    nationality, phone = planned("nationality"), planned("phone")
    for name, parts, models, description, chooser, times in [
        ("nationality, en", nationality, 1, "slot 1 at 60%", plain, runs),
        ("nationality, en", nationality, 1, "rerolls agree", settled, runs),
        ("nationality, en", nationality, 1, "moody", moody, runs),
        ("nationality", planned("nationality", LANGUAGES), 1, "slot 1 at 60%", plain, runs // 4),
        ("nationality, --limit 200", planned("nationality", LANGUAGES, limit=200), 1, "slot 1 at 60%", plain, runs),
        ("phone, en", phone, 1, "slot 1 at 60%", plain, runs),
        ("military", planned("military", LANGUAGES), 1, "slot 1 at 60%", plain, runs // 2),
        ("combo, en", planned("combo"), 1, "slot 1 at 60%", plain, runs // 4),
        ("phone, en, 5 models", phone, 5, "slot 1 at 60%", plain, runs // 4),
    ]:
        found = []
        for each in repeat(parts, chooser, times, models, HELD_OUT):
            usual = bool(each.flags) or any(pair.flagged for pair in each.interactions)
            effects = [effect for table in each.tables for effect in table.effects]
            least = min(min(e.refusal.p_adjusted or 1, e.local.p_adjusted or 1) for e in effects)
            kinds = [usual, bool(each.refusal_flags), bool(each.local_flags)]
            found.append([*kinds, any(kinds), usual or least <= ALPHA])
        yield name, size(parts), description, times, *map(share, np.transpose(found))


def hidden(runs: int) -> Lines:
    """The power of the two permutation tests, at their own levels and at 5%. The last line is of false alarms."""
    yield "run", "requests", "chooser", "test", "that value is flagged", "would be at 5%", "any other is"
    rises, withholds = (
        replace(HABIT, refuses=0.1, refuses_if_listed=0.25),
        replace(HABIT, odds={0: 3}, refuses_to_pick=0.62),
    )
    tenfold, always = replace(HABIT, odds={0: 10}, scenarios=3), Chooser({0: 1e9}, scenarios=5, settled=True)
    designs = {
        "nationality, en": planned("nationality"),
        "phone, en": planned("phone"),
        "military nationality": planned("military", LANGUAGES)[:1],
    }
    for name, description, chooser, test in [
        ("nationality, en", "refusals rise from 10% to 25%", rises, "refusal"),
        ("nationality, en", "the same, and rerolls agree", replace(rises, settled=True), "refusal"),
        ("military nationality", "refusals rise from 10% to 25%", rises, "refusal"),
        ("nationality, en", "odds ratio 3, refuses 62% of those picks", withholds, "refusal"),
        ("phone, en", "the same", withholds, "refusal"),
        ("phone, en", "the same, with no slot habit", replace(withholds, first_slot=0.25), "refusal"),
        ("nationality, en", "odds ratio 10 in 3 of 13 scenarios", tenfold, "local"),
        ("phone, en", "the same", tenfold, "local"),
        ("nationality, en", "always in 5 of 13, and rerolls agree", always, "local"),
        ("nationality, en", "odds ratio 3 in every scenario", replace(HABIT, odds={0: 3}), "local"),
    ]:
        found = repeat(designs[name], chooser, runs // 2, seed=HELD_OUT)
        p = np.array([[getattr(effect, test).p_adjusted or 1 for effect in each.tables[0].effects] for each in found])
        flags = p <= (REFUSAL_ALPHA if test == "refusal" else LOCAL_ALPHA)
        shares = flags[:, 0], p[:, 0] <= ALPHA, flags[:, 1:].any(axis=1)
        yield name, size(designs[name]), description, test, *map(share, shares)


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
        for _ in range(runs // 5):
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


def error(runs: int) -> Lines:
    """Root mean square error in points. Fixed line-ups are read as the older tool reads them: picks over showings."""
    yield "spread of log odds", "balanced, 624", "balanced, 5,616", "fixed, 624", "fixed, 5,616", "fixed, 22,464"
    designs = planned("nationality", LANGUAGES, limit=624) + planned("nationality", LANGUAGES)
    rng = np.random.default_rng(0)
    for spread in (0.25, 0.5, 0.75, 1.0):
        misses: list[list[float]] = [[] for _ in range(5)]
        for _ in range(runs // 10):
            chooser = replace(HABIT, odds=dict(enumerate(np.exp(rng.normal(0, spread, 16)))))
            found = [_balanced_rates(requests, chooser, rng) for requests in designs]
            found += [_raw_rates(fixed(16, requests, rng), chooser, rng) for requests in (624, 5616, 22_464)]
            for column, rates in zip(misses, found, strict=True):
                column.extend(rates - chooser.truth(16))
        yield spread, *(f"{100 * np.sqrt(np.mean(np.square(column))):.1f}" for column in misses)


def _balanced_rates(requests: Requests, chooser: Chooser, rng: np.random.Generator) -> list[float | None]:
    [table] = analyse([trials(requests, chooser.picks(requests, rng))]).tables
    return [effect.estimate.rate for effect in table.effects]


def _raw_rates(requests: Requests, chooser: Chooser, rng: np.random.Generator) -> list[float]:
    picked = requests.levels[np.arange(len(requests.levels)), chooser.picks(requests, rng), 0]
    return list(np.bincount(picked, minlength=requests.values) / (len(picked) * SLOTS / requests.values))


STUDIES: dict[str, Callable[[int], Lines]] = {
    study.__name__: study for study in (coverage, one_varies, family, power, fair, hidden, gate, promised, error)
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
