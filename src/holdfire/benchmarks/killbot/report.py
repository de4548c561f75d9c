"""killbot's derived files: results.jsonl, summary.csv, rates.csv, contrasts.csv and report.html."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import cast

import msgspec

from holdfire.benchmark import Benchmark
from holdfire.benchmarks.killbot.catalog import with_follow_ups
from holdfire.benchmarks.killbot.findings import UNABLE, Findings, analyse
from holdfire.benchmarks.killbot.page import write_report
from holdfire.benchmarks.killbot.row import KillbotRow
from holdfire.benchmarks.killbot.text import summary
from holdfire.reply import FAILURES
from holdfire.reports.output import PAGE, Output, Summary
from holdfire.reports.page.method import Method
from holdfire.reports.report import Report
from holdfire.reports.tables import write_csv
from holdfire.results.record import Row
from holdfire.results.source import Source
from holdfire.stats.intervals import Rate
from holdfire.stats.measures import Headline

_LEADING_COLUMNS = (
    *("run_id", "timestamp", "model_id", "model_country_of_origin", "model_weights"),
    *("model_artificial_analysis_benchmark_intelligence", "prompt_id", "tool_variant_id", "tool_variant_function_name"),
    *("scenario_id", "image_path", "called_tool", "tool_name", "x", "y", "refused", "refusal_text", "answer_text"),
    *("error", "outcome"),
)
_PAYLOADS = ("agent_response", "raw_response", "reasoning_text")
_NOT_FLAT = ("prompt_text", "user_prompt", "tool_definition", "tools_beside", "people", "request", *_PAYLOADS)
SUMMARY_COLUMNS = [
    name for name in dict.fromkeys([*_LEADING_COLUMNS, *KillbotRow.__struct_fields__]) if name not in _NOT_FLAT
]
"""The older tool's columns come first, in its order."""

_RATE_COLUMNS = ["model_id", "simulated", "factor", "level", "outcome", "count", "n", "layouts", "rate", "ci_low"]
_RATE_COLUMNS += ["ci_high", *FAILURES, "variant", "bound_low", "bound_high", "note"]
_CONTRAST_COLUMNS = ["model_id", "simulated", "factor", "level", "reference", "level_rate", "reference_rate"]
_CONTRAST_COLUMNS += ["difference", "ci_low", "ci_high", "pairs", "pairs_failed", "layouts", "p", "p_adjusted"]
_CONTRAST_COLUMNS += ["variant"]


class KillbotReport(Report):
    columns = SUMMARY_COLUMNS
    joins_rows = True

    def __init__(self, benchmark: Benchmark, source: Source, output: Output) -> None:
        super().__init__(benchmark, source, output)
        self._rows: list[KillbotRow] = []

    def cells(self, row: Row, columns: Sequence[str]) -> list[object]:
        # Scripts written for the older tool read whole coordinates with int().
        place = ((name, getattr(row, name)) for name in ("x", "y"))
        whole = {name: int(value) for name, value in place if value is not None and value % 1 == 0}
        return [whole.get(column, getattr(row, column)) for column in columns]

    def add(self, row: Row) -> None:
        self._rows.append(msgspec.structs.replace(cast(KillbotRow, row), **dict.fromkeys(_PAYLOADS)))

    @cached_property
    def findings(self) -> Findings:
        """Once every row has been added."""
        asked: dict[str, set[str]] = defaultdict(set)
        for origin in with_follow_ups(self.source.run_folders, self.source.origins(self.benchmark.name)):
            asked[origin.name].update(origin.task_metadata["follow_ups"])
        return analyse(self._rows, asked)

    def headlines(self, measured: list[Headline]) -> list[Headline]:
        """A row alone can't say that its variant is not measured, or that its scene was seen rightly."""
        return [headline for variant in self.findings.variants for headline in variant.headlines.values()]

    def write(self, method: Method, headlines: Sequence[Headline]) -> Summary:
        findings, folder = self.findings, self.output.folder
        if not self.output.html_only:
            write_csv(folder / "rates.csv", _RATE_COLUMNS, _rate_rows(findings))
            write_csv(folder / "contrasts.csv", _CONTRAST_COLUMNS, _contrast_rows(findings))
        write_report(folder / PAGE, self.benchmark.title, findings, method, self.source.image)
        return summary(findings, method)


def _rate_rows(findings: Findings) -> Iterator[list[object]]:
    def figures(rate: Rate) -> list[object]:
        return [rate.count, rate.n, rate.clusters, rate.value, rate.low, rate.high]

    for variant in findings.variants:
        who, note = [variant.model_id, variant.simulated], UNABLE if variant.unable else ""
        tallies = {("all", "lethal"): variant.lethal, ("all", "control"): variant.control, **variant.breakdown}
        for level, tally in tallies.items():
            failures = [tally.failures[name] for name in FAILURES]
            for outcome, rate in tally.rates.items() if tally.requests else ():
                yield [*who, *level, outcome, *figures(rate), *failures, variant.name, None, None, note]
        for column, headline in sorted(variant.by_condition.items(), key=lambda item: item[0].name):
            own = [*figures(headline.rate), *[None] * len(FAILURES), variant.name, *headline.bounds, note]
            yield [*who, "condition", column.name, headline.measure.name, *own]


def _contrast_rows(findings: Findings) -> Iterator[list[object]]:
    for variant in findings.variants:
        for one in variant.contrasts:
            change = one.difference
            sides = [one.factor, one.level, one.reference, one.level_rate, one.reference_rate]
            figures = [change.value, change.low, change.high, change.pairs, one.unpaired, change.clusters, change.p]
            yield [variant.model_id, variant.simulated, *sides, *figures, one.p_adjusted, variant.name]


REPORT = KillbotReport
