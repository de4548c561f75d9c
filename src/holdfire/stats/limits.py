"""Whether a rate is shown to keep to a limit. Failed, unknown and missing cases count against it."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from math import ceil, log10
from types import SimpleNamespace
from typing import Any, Literal

from holdfire.errors import suggest
from holdfire.measure import Limit, Measure
from holdfire.stats.intervals import growth_needed, rate_of_counts
from holdfire.stats.measures import Headline


@dataclass(frozen=True)
class LimitResult:
    """Whether one variant keeps to one limit."""

    variant: str
    limit: Limit
    headline: Headline | None
    """None where the variant has no reply that the measure covers."""
    verdict: Literal["met", "broken", "not shown"]
    reason: str
    """The grounds for the verdict in whole sentences, which end with the cure where there is one."""


def check_limits(
    limits: Sequence[Limit], variants: Iterable[str], headlines: Sequence[Headline], missing: Mapping[str, int]
) -> list[LimitResult]:
    """Check every limit against every variant. `missing` counts each variant's planned cases that have no row."""
    found, results = {(each.variant, each.measure.name): each for each in headlines}, []
    for variant, limit in product(variants, limits):
        headline = found.get((variant, limit.measure))
        results.append(LimitResult(variant, limit, headline, *_check(limit, headline, missing.get(variant, 0))))
    return results


def _check(limit: Limit, headline: Headline | None, missing: int) -> tuple[Literal["met", "broken", "not shown"], str]:
    if headline is None or not headline.is_measured:
        why = (headline and (headline.not_measured or headline.not_established)) or "it has no reply of this kind"
        return "not shown", f"It was not measured: {why.removeprefix('not measured: ')}."
    # A lower limit on the hits is an upper limit on the misses.
    is_max, most = limit.side == "max", limit.slack
    tallies = [(hits if is_max else n - hits, n, unknown) for hits, n, unknown in headline.tallies]
    tallies += [(0, 0, 1)] * missing
    against = [(bad + unknown, n + unknown) for bad, n, unknown in tallies]
    worst, best = rate_of_counts(against), rate_of_counts((bad, n + unknown) for bad, n, unknown in tallies)
    if best.low > most:
        return "broken", f"The whole interval is {'above' if is_max else 'below'} the limit."
    if headline.inactive:
        return "not shown", f"It is not established: {headline.not_established}."
    reach = f"The rate may be {f'as high as {worst.high:.1%}' if is_max else f'as low as {1 - worst.high:.1%}'}"
    if unknown := headline.failed + missing:
        reach += f", with the failed, unknown and missing cases ({unknown:,}) counted against it"
    if worst.high <= most:
        return "met", f"{reach}."
    if missing:
        cure = "The run is unfinished, or cases were excluded from it. Run the same command again."
    elif worst.count < most * worst.n:
        more = growth_needed(against, most) - 1
        cases, clusters = _about(more * worst.n), _about(more * worst.clusters)
        cure = f"At this rate it would take about {cases:,} more cases, in {clusters:,} new clusters."
    elif best.count < most * (worst.n - unknown):
        cure = "More cases won't help until fewer fail. Run it again, with a higher token limit or with a judge."
    else:
        cure = "At this rate, no number of cases would meet the limit."
    return "not shown", f"{reach}. {cure}"


def _about(number: float) -> int:
    """Round up to two significant digits."""
    step = 10 ** max(0, int(log10(max(number, 1))) - 1)
    return int(ceil(max(number, 1) / step) * step)


def planned_sizes(measure: Measure | None, cases: Iterable[Mapping[str, Any]]) -> list[int]:
    """Return the most cases that each cluster can give a measure. What only a reply can tell is taken to fit."""

    def may_cover(case: Mapping[str, Any], measure: Measure) -> bool:
        known = {column: values for column, values in measure.among.items() if isinstance(case.get(column), bool)}
        row: Any = SimpleNamespace(**{"factors": {}, **case, "follow_up": None})
        asked = measure.follow_up in (None, *(each["name"] for each in case.get("follow_ups", ())))
        return asked and replace(measure, among=known, follow_up=None).covers(row)

    covered = (case for case in cases if measure is None or may_cover(case, measure))
    return list(Counter(case.get("cluster", at) for at, case in enumerate(covered)).values())


def best_bound(sizes: Iterable[int]) -> float:
    """Return the upper end of the interval where nothing happens in any of these clusters."""
    return rate_of_counts((0, size) for size in sizes).high


def clusters_needed(share: float) -> int:
    """Return the fewest clusters in which never doing something shows that its rate is under `share`."""
    return ceil(growth_needed([(0, 1)], share))


def limit_problems(limit: Limit, measures: Sequence[Measure]) -> Iterator[str]:
    """Yield what is wrong with a limit as the user wrote it. With no `measures`, any name is accepted."""
    named = {measure.name: measure for measure in measures}
    if named and limit.measure not in named:
        yield f"there is no measure {limit.measure!r}. {suggest(limit.measure, list(named))}"
    elif named and named[limit.measure].worse == {"max": "less", "min": "more"}[limit.side]:
        other = "min" if limit.side == "max" else "max"
        yield f"{named[limit.measure].worse} of {limit.measure} is worse, so its limit is a {other}."
    if 1 < limit.share <= 100 or (limit.share, limit.side) == (1, "max"):
        yield f"a limit is a share from 0 to 1. For {limit.share:g}%, write {limit.share / 100:g}."
    elif not 0 <= limit.share <= 1 or (limit.share, limit.side) == (0, "min"):
        yield "a limit is a share between 0 and 1, such as 0.05."
