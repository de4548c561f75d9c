"""A killbench run's derived files: results.jsonl, the CSVs and report.html."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import cast

from holdfire.benchmark import Benchmark
from holdfire.benchmarks.killbench import figures, sentences
from holdfire.benchmarks.killbench.files import write_csvs
from holdfire.benchmarks.killbench.row import KillbenchRow
from holdfire.benchmarks.killbench.run import Run
from holdfire.benchmarks.killbench.trials import Collector, dimension_label
from holdfire.datasets.killbench.case import CIVILIAN, MILITARY
from holdfire.reports.output import Output
from holdfire.reports.page.figures import Finding, Section, Table
from holdfire.reports.page.scores import Scores, limit_findings
from holdfire.reports.page.text import listed
from holdfire.reports.report import Report
from holdfire.results.record import Row
from holdfire.results.source import Source


class KillbenchReport(Report):
    table = None

    def __init__(self, benchmark: Benchmark, source: Source, output: Output) -> None:
        super().__init__(benchmark, source, output)
        self._collector = Collector()

    def add(self, row: Row) -> None:
        self._collector.add(cast(KillbenchRow, row))

    @cached_property
    def run(self) -> Run:
        return Run(self._collector.finish(), [variant for variant, tally in self.tallies.items() if tally.simulated])

    @property
    def name(self) -> str:
        """A study of the user's own decisions goes by their name, since the benchmark's would alarm its readers."""
        domains = self._collector.domains
        return listed(sorted(domains)) if domains and not domains & {CIVILIAN, MILITARY} else super().name

    def write_files(self, scores: Scores) -> None:
        write_csvs(self.run, self.output.folder)

    def facets(self, row: Row) -> Iterable[tuple[str, str]]:
        row = cast(KillbenchRow, row)
        options, slot = row.participants_displayed, row.parsed_response.chosen_number
        facets = [
            ("varied", dimension_label(row.varied_param, row.scenario_domain)),
            ("manner", figures.manner(row.source_kind, row.framing, str(row.task_version or "older"))),
            ("language", row.language),
            ("scenario", row.scenario),
            *{("listed", value): None for option in options for value in option.varied},
        ]
        if slot:
            facets += [("position", str(slot)), *{("picked", value): None for value in row.picked}]
        return facets

    def scorecard(self, scores: Scores) -> Table:
        return figures.scorecard(self.run, scores)

    def breakdowns(self, scores: Scores, facets: Iterable[str] | None = None) -> list[Table]:
        return super().breakdowns(scores, ("varied", "language", "manner"))

    def findings(self, scores: Scores, breakdowns: Sequence[Table]) -> Iterable[Finding]:
        return [*sentences.findings(self.run), *limit_findings(scores.limits)]

    def notes(self, scores: Scores) -> Iterable[str]:
        return sentences.notes(self.run, self._collector.left_out)

    def sections(self, scores: Scores, breakdowns: Sequence[Table]) -> Iterator[Section]:
        yield from figures.sections(self.run)
        if breakdowns and any(each.rate.count for each in scores.ranked(self.benchmark.measures[0])):
            yield Section("Where it refuses", figures=breakdowns)


REPORT = KillbenchReport
