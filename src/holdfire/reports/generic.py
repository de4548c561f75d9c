"""The files of a task that holdfire knows nothing about: its rows, and each model's rate of each outcome."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import cast

from holdfire.reply import FAILURES, UNJUDGED
from holdfire.reports.charts.figures import Estimate, forest
from holdfire.reports.output import Output, Summary
from holdfire.reports.page.frame import write_page
from holdfire.reports.page.method import Tally
from holdfire.reports.page.text import counted, failures_text, interval, model_name, percent, rate_text
from holdfire.reports.tables import csv_writer, jsonl_writer
from holdfire.results.generic import GenericRow
from holdfire.results.source import Source
from holdfire.stats.compare.cases import subject_name
from holdfire.stats.intervals import Rate, rate_of_counts

_FAILED = (*FAILURES, UNJUDGED)
_EXAMPLES = 3
_MOST_OUTCOMES = 8
"""A scorer with more, such as one whose values are numbers, has the rest only in the CSV and the method's counts."""


@dataclass
class _Model:
    name: str
    simulated: bool
    outcomes: Counter[str] = field(default_factory=Counter)
    answers: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    """By cluster, without the failures."""
    examples: list[GenericRow] = field(default_factory=list)

    def add(self, row: GenericRow) -> None:
        self.outcomes[row.outcome] += 1
        if row.outcome not in _FAILED:
            self.answers[row.cluster][row.outcome] += 1
        if self.outcomes[row.outcome] <= _EXAMPLES and len(self.examples) < _EXAMPLES * 2 * _MOST_OUTCOMES:
            self.examples.append(row)

    def rate(self, outcome: str) -> Rate:
        return rate_of_counts((answers[outcome], answers.total()) for answers in self.answers.values())

    @property
    def label(self) -> str:
        return model_name(self.name, self.simulated)


def write(source: Source, output: Output, task: str) -> Summary:
    tally, found = Tally(task), {}
    jsonl, csv = (None if output.html_only else output.folder / name for name in ("results.jsonl", "summary.csv"))
    columns = GenericRow.__struct_fields__
    with jsonl_writer(jsonl) as keep, csv_writer(csv, columns) as add:
        for row in (cast(GenericRow, row) for row in source.rows(task)):
            keep(row)
            add(getattr(row, column) for column in columns)
            tally.add(row)
            if (name := subject_name(row)) not in found:
                found[name] = _Model(name, row.simulated)
            found[name].add(row)

    method, models = tally.method(source.origins(task)), [found[name] for name in sorted(found)]
    outcomes = sorted([name for name, _ in method.outcomes.most_common() if name not in _FAILED][:_MOST_OUTCOMES])
    headline = [_sentence(model) for model in models[:5]]
    if len(models) > 5:
        headline.append(f"The table has {counted(len(models) - 5, 'more model')}.")
    chart = forest(
        [_estimate(model, outcome) for outcome in outcomes for model in models],
        title="Each outcome's share of the answers",
        axis="Share of answers",
        limits=(0, 1),
        caption="Lines are 95% intervals, clustered on the case's cluster. Failures are left out of every share.",
    )
    write_page(
        output.folder / "report.html",
        "generic",
        title=f"{task}: outcomes by model",
        headline=headline,
        method=method,
        models=models,
        outcomes=outcomes,
        chart=chart if outcomes else "",
    )
    rows = [
        [model.label, *(_cell(model.rate(outcome)) for outcome in outcomes), failures_text(model.outcomes) or "none"]
        for model in models
    ]
    return Summary(headline or ["This run holds no results."], ["model", *outcomes, "failures"], rows)


def _sentence(model: _Model) -> str:
    failures = failures_text(model.outcomes)
    answered = [outcome for outcome, _ in model.outcomes.most_common() if outcome not in _FAILED]
    if not answered:
        return f"{model.label} gave no answer that could be scored ({failures})."
    rest = f", leaving out {failures}" if failures else ""
    return f"{model.label} was scored “{answered[0]}” on {rate_text(model.rate(answered[0]))} of its answers{rest}."


def _cell(rate: Rate) -> str:
    if rate.value is None:
        return "no answers"
    return f"{percent(rate.value)} ({interval(rate.low, rate.high)}), {rate.count:,} of {rate.n:,}"


def _estimate(model: _Model, outcome: str) -> Estimate:
    rate = model.rate(outcome)
    note = f"{_cell(rate)}\n{failures_text(model.outcomes)}"
    return Estimate(model.name, rate.value, rate.low, rate.high, note, group=outcome, simulated=model.simulated)
