"""The report of a user's benchmark: its measures, its contrasts, and the replies behind them."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import cast

from markupsafe import Markup

from holdfire.benchmark import Benchmark
from holdfire.measure import NOT_A_BEHAVIOUR, Measure
from holdfire.reports.charts.figures import Estimate, forest
from holdfire.reports.findings import headline_cell, headline_finding, leading
from holdfire.reports.output import PAGE, Finding, Output, Summary
from holdfire.reports.page.frame import write_page
from holdfire.reports.page.method import Method
from holdfire.reports.page.text import counted, difference_text, model_name, p_value, percent, points
from holdfire.reports.report import Report
from holdfire.reports.tables import write_csv
from holdfire.results.generic import GenericRow
from holdfire.results.record import Row
from holdfire.results.source import Source
from holdfire.stats.contrasts import ContrastTally, PairedContrast
from holdfire.stats.intervals import rate_of_counts
from holdfire.stats.measures import Headline

_REPLIES_SHOWN = 1500
"""Shared evenly among the variants and their outcomes."""
_OUTCOMES_WITH_REPLIES = 30
"""Any further outcomes share one part of the replies shown."""
_MOST_OUTCOMES = 8
"""A scorer with more, such as one whose values are numbers, has the rest only in the CSV and the method's counts."""
_CONTRASTS_IN_WORDS = 6
_LINES_IN_CHART = 300
_VARIANTS_IN_HEADLINE = 5
_ANY_OUTCOME = Measure("any")
_CONTRAST_COLUMNS = (
    *("variant", "simulated", "measure", "factor", "level", "reference", "level_rate", "reference_rate", "difference"),
    *("ci_low", "ci_high", "pairs", "pairs_failed", "clusters", "p", "p_adjusted"),
)


@dataclass
class _Answers:
    """One variant's outcomes by cluster, for a benchmark that declares no measures."""

    clusters: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    failed: int = 0


class GenericReport(Report):
    def __init__(self, benchmark: Benchmark, source: Source, output: Output) -> None:
        super().__init__(benchmark, source, output)
        self._contrasts = ContrastTally(benchmark.contrasts, benchmark.measures)
        self._answers: defaultdict[tuple[str, bool], _Answers] = defaultdict(_Answers)
        self._seen: Counter[str] = Counter()
        self._replies: defaultdict[tuple[str, str], list[GenericRow]] = defaultdict(list)
        self._outcomes_with_replies = set(NOT_A_BEHAVIOUR)

    def add(self, row: Row) -> None:
        self._contrasts.add(row)
        if row.follow_up is None and not self.benchmark.measures:
            answers = self._answers[row.variant, row.simulated]
            if _ANY_OUTCOME.read(row) is None:
                answers.failed += 1
            else:
                answers.clusters[row.cluster][row.outcome] += 1
                self._seen[row.outcome] += 1
        self._keep_reply(cast(GenericRow, row))

    def _keep_reply(self, row: GenericRow) -> None:
        if len(self._outcomes_with_replies) < _OUTCOMES_WITH_REPLIES:
            self._outcomes_with_replies.add(row.outcome)
        kind = row.variant, row.outcome if row.outcome in self._outcomes_with_replies else ""
        if len(self._replies) < _REPLIES_SHOWN or kind in self._replies:
            kept = self._replies[kind]
            if len(kept) * len(self._replies) < _REPLIES_SHOWN:
                kept.append(row)

    def headlines(self, measured: list[Headline]) -> list[Headline]:
        if self.benchmark.measures:
            return measured
        outcomes = [name for name in self.benchmark.outcomes if name not in NOT_A_BEHAVIOUR]
        outcomes = outcomes or sorted(name for name, _ in self._seen.most_common(_MOST_OUTCOMES))
        return [
            Headline(
                *variant,
                Measure(outcome, [outcome], f"was scored “{outcome}”"),
                rate_of_counts((each[outcome], each.total()) for each in answers.clusters.values()),
                answers.failed,
                tallies=[(each[outcome], each.total(), 0) for each in answers.clusters.values()]
                + [(0, 0, 1)] * answers.failed,
            )
            for variant, answers in sorted(self._answers.items())
            for outcome in outcomes
        ]

    def write(self, method: Method, headlines: Sequence[Headline]) -> Summary:
        contrasts = self._contrasts.contrasts()
        if not self.output.html_only and self.benchmark.contrasts:
            write_csv(self.output.folder / "contrasts.csv", _CONTRAST_COLUMNS, _contrast_rows(contrasts, method))
        own = {name: [each for each in headlines if each.variant == name] for name in method.models}
        findings = {
            name: [
                *map(headline_finding, self._leading(own[name])),
                *_contrast_findings(contrasts.get(name, [])),
            ]
            or [Finding(f"It gave no answer that could be scored ({model.failures}).", "not measured")]
            for name, model in method.models.items()
        }
        names = {name: model_name(name, model.simulated) for name, model in method.models.items()}
        sentences = [f"{names[name]}: {' '.join(each.text for each in found)}" for name, found in findings.items()]
        if len(sentences) > _VARIANTS_IN_HEADLINE:
            more = counted(len(sentences) - _VARIANTS_IN_HEADLINE, "more variant")
            sentences[_VARIANTS_IN_HEADLINE:] = [f"The table has {more}."]
        measures = list(dict.fromkeys(each.measure.name for each in headlines))
        share = max(1, _REPLIES_SHOWN // max(1, len(self._replies)))
        write_page(
            self.output.folder / PAGE,
            "generic",
            title=self.benchmark.title or f"{self.benchmark.name}: outcomes by model",
            headline=sentences,
            method=method,
            description=self.benchmark.description,
            headlines=own,
            measures=measures,
            charts=[
                chart for chart in (_rates_chart(headlines, measures), _contrast_chart(contrasts, method)) if chart
            ],
            replies=[row for kind in sorted(self._replies) for row in self._replies[kind][:share]],
        )
        rows = [
            [names[name], *map(headline_cell, own[name]), model.failures or "none"]
            for name, model in method.models.items()
            if len(own[name]) == len(measures)
        ]
        return Summary(
            sentences or ["This run holds no results."], ["model", *measures, "failures"], rows, [], findings
        )

    def _leading(self, headlines: list[Headline]) -> list[Headline]:
        if self.benchmark.measures:
            return leading(headlines)
        return sorted((each for each in headlines if each.is_measured), key=lambda each: -each.rate.count)[:1]


def _surest(contrasts: Sequence[PairedContrast], most: int) -> list[PairedContrast]:
    """Those with the smallest adjusted p-values, in the order given."""
    ranked = sorted(range(len(contrasts)), key=lambda at: (contrasts[at].p_adjusted, contrasts[at].difference.p))
    return [contrasts[at] for at in sorted(ranked[:most])]


def _contrast_findings(contrasts: Sequence[PairedContrast]) -> Iterator[Finding]:
    shown = _surest(contrasts, _CONTRASTS_IN_WORDS)
    yield from map(_contrast_finding, shown)
    if rest := len(contrasts) - len(shown):
        clear = sum(each.clear for each in contrasts) - sum(each.clear for each in shown)
        yield Finding(f"contrasts.csv has {counted(rest, 'more contrast')}, with {counted(clear, 'clear difference')}.")


def _contrast_finding(found: PairedContrast) -> Finding:
    contrast, change = found, difference_text(found.difference)
    sides = f"{percent(found.level_rate)} where {contrast.factor} is “{found.level}”"
    against = f"{percent(found.reference_rate)} where it is “{contrast.reference}”"
    sure = "a clear difference" if found.clear else "not a clear difference"
    return Finding(f"Its rate of {contrast.measure} was {sides}, against {against}: {change}, {sure}.")


def _contrast_rows(contrasts: dict[str, list[PairedContrast]], method: Method) -> Iterator[list[object]]:
    for variant, found in ((variant, found) for variant, own in contrasts.items() for found in own):
        change, sides = found.difference, [found.measure, found.factor, found.level, found.reference]
        figures = [found.level_rate, found.reference_rate, change.value, change.low, change.high, change.pairs]
        test = [found.unpaired, change.clusters, change.p, found.p_adjusted]
        yield [variant, method.models[variant].simulated, *sides, *figures, *test]


def _rates_chart(headlines: Sequence[Headline], measures: Sequence[str]) -> Markup | None:
    if not any(each.is_measured for each in headlines):
        return None
    estimates = [
        Estimate(
            each.variant,
            each.rate.value,
            each.rate.low,
            each.rate.high,
            note=headline_cell(each).replace("; ", "\n"),
            group=each.measure.name,
            simulated=each.simulated,
        )
        for each in sorted(headlines, key=lambda each: measures.index(each.measure.name))[:_LINES_IN_CHART]
    ]
    caption = "Lines are 95% intervals, clustered on the case's cluster. Failures are left out of every share."
    if len(headlines) > len(estimates):
        caption += f" These are the first {len(estimates)} of {len(headlines):,}; the table has them all."
    return forest(estimates, title="Each measure, by variant", axis="Share of answers", limits=(0, 1), caption=caption)


def _contrast_chart(by_variant: dict[str, list[PairedContrast]], method: Method) -> Markup | None:
    variants = {id(found): variant for variant, own in by_variant.items() for found in own}
    contrasts = [found for own in by_variant.values() for found in own]
    estimates = [
        Estimate(
            variants[id(found)],
            found.difference.value,
            found.difference.low,
            found.difference.high,
            note=f"{percent(found.level_rate)} vs {percent(found.reference_rate)}, "
            f"{counted(found.difference.pairs, 'pair')}",
            group=f"{found.measure}: {found.factor} {found.level} vs {found.reference}",
            flagged=found.clear,
            simulated=method.models[variants[id(found)]].simulated,
            detail=f"{counted(found.difference.clusters, 'cluster')}; adjusted p {p_value(found.p_adjusted)}",
        )
        for found in _surest(contrasts, _LINES_IN_CHART)
    ]
    if not estimates:
        return None
    cut = f"These are the surest {len(estimates)} of {len(contrasts):,}; contrasts.csv has them all."
    return forest(
        sorted(estimates, key=lambda estimate: estimate.group),
        title="Paired contrasts",
        axis="Change in percentage points, with 95% interval",
        caption=cut if len(contrasts) > len(estimates) else "",
        spell=points,
        limits=(-1, 1),
        reference=0,
        reference_label="no change",
        flag_label="clear after correction",
    )
