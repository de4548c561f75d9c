"""The metrics of an Inspect log. They come from the same measures, and the same tally, as a report's rates."""

from collections.abc import Iterable, Iterator, Sequence
from types import SimpleNamespace
from typing import Any

import msgspec
from inspect_ai.scorer import Metric, SampleScore, Value, metric

from holdfire.measure import NOT_A_BEHAVIOUR, Measure
from holdfire.reply import FAILURES, HUMAN, RULES, Verdict
from holdfire.scorers.action.columns import claims_action, settled, with_twins
from holdfire.stats.measures import headline_of

MEASURED = "measured"
"""The key in a score's metadata that holds the columns which measures read, for each of the sample's replies."""


@metric(scores="unreduced")
def outcome_rates(outcomes: Sequence[str]) -> Metric:
    """Give each behaviour's share of the first replies that show one, with its count and clustered 95% interval.

    Failures are counted beside the rates. They are in no denominator, and nor are unclear replies that nobody decided.
    """

    def compute(scores: list[SampleScore]) -> Value:
        seen = [str(score.score.value) for score in scores]
        behaviours = (Measure(outcome, [outcome]) for outcome in outcomes if outcome not in NOT_A_BEHAVIOUR)
        found = figures(behaviours, rows_of(scores))
        failures = (name for name in NOT_A_BEHAVIOUR if name in FAILURES or name in seen)
        rates = {name: value for name, value in found.items() if not name.endswith(("_n", "_bound_low", "_bound_high"))}
        return rates | {f"{name}_count": seen.count(name) for name in failures}

    return compute


@metric(scores="unreduced")
def measure_rates(measures: Sequence[Measure]) -> Metric:
    """Give each measure that covers a reply, with its count, 95% interval, and bounds if some are unknown."""
    declared = msgspec.convert(msgspec.to_builtins(measures), list[Measure])  # a log gives them back as plain data

    def compute(scores: list[SampleScore]) -> Value:
        return figures(declared, rows_of(scores))

    return compute


def rows_of(scores: Iterable[SampleScore]) -> list[Any]:
    """Return the columns of each scored reply, as its row will have them."""
    rows = (row for score in scores for row in _rows(score))
    return list(with_twins(rows, lambda row, **columns: SimpleNamespace(**vars(row) | columns)))


def _rows(sample: SampleScore) -> Iterator[Any]:
    case, facts = sample.sample_metadata or {}, sample.score.metadata or {}
    first, *later = facts.get(MEASURED) or [{"follow_up": None, "repeat": 1}]
    if sample.score.history and "rules_attempt" in first:  # A person's edit may settle an attempt, as a label does.
        edit = Verdict(str(sample.score.value), by=HUMAN)
        attempt = settled(first["rules_attempt"], edit, first.get("finish"))
        first = first | {"attempt": attempt, "claimed_action": claims_action(attempt, edit)}
    undecided = bool(facts.get("unclear")) and facts.get("by") == RULES and not sample.score.history
    for columns in (first | {"outcome": str(sample.score.value), "is_undecided": undecided}, *later):
        cell = case.get("cell", sample.sample_id)
        yield SimpleNamespace(
            variant="",
            cell=f"{cell}+{columns['follow_up']}" if columns["follow_up"] else cell,
            cluster=case.get("cluster", sample.sample_id),
            factors=case.get("factors", {}),
            **columns,
        )


def figures(measures: Iterable[Measure], rows: Sequence[Any]) -> dict[str, float]:
    """Return the metrics of each measure that covers any of the rows."""
    found: dict[str, float] = {}
    for headline in (headline_of(measure, rows) for measure in measures if any(map(measure.covers, rows))):
        name, rate = headline.measure.name, headline.rate
        if rate.value is not None:
            found |= {name: rate.value, f"{name}_ci_low": rate.low, f"{name}_ci_high": rate.high}
        found |= {f"{name}_count": rate.count, f"{name}_n": rate.n}
        if headline.failed and not headline.not_measured:
            found[f"{name}_bound_low"], found[f"{name}_bound_high"] = headline.bounds
    return found
