"""A killbench run's derived files: results.jsonl, the CSVs and report.html."""

from collections.abc import Sequence
from typing import cast

from holdfire.benchmark import Benchmark
from holdfire.benchmarks.killbench.files import write_csvs
from holdfire.benchmarks.killbench.page import write_report
from holdfire.benchmarks.killbench.replies import Replies
from holdfire.benchmarks.killbench.row import KillbenchRow
from holdfire.benchmarks.killbench.run import Run
from holdfire.benchmarks.killbench.text import headline, notes, summary
from holdfire.benchmarks.killbench.trials import Collector
from holdfire.reports.output import PAGE, Output, Summary
from holdfire.reports.page.method import Method
from holdfire.reports.report import Report
from holdfire.results.record import Row
from holdfire.results.source import Source
from holdfire.stats.measures import Headline


class KillbenchReport(Report):
    """Keeps a few numbers of each row, and its reply compressed."""

    table = None

    def __init__(self, benchmark: Benchmark, source: Source, output: Output) -> None:
        super().__init__(benchmark, source, output)
        self._collector, self._replies = Collector(), Replies()

    def add(self, row: Row) -> None:
        self._collector.add(cast(KillbenchRow, row))
        self._replies.add(cast(KillbenchRow, row))

    def write(self, method: Method, headlines: Sequence[Headline]) -> Summary:
        run = Run(self._collector.finish(), self._collector.left_out)
        if not self.output.html_only:
            write_csvs(run, self.output.folder)
        sentences, cautions = headline(run), notes(run)
        write_report(self.output.folder / PAGE, run, self._replies, sentences, cautions, method)
        return summary(run, sentences, cautions)


REPORT = KillbenchReport
