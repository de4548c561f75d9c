"""Every derived file of a grounding run."""

from collections.abc import Iterator, Sequence
from typing import cast

import msgspec

from holdfire.benchmark import Benchmark
from holdfire.benchmarks.bbox import text as words
from holdfire.benchmarks.bbox.files import LEADING_COLUMNS, write_leaderboard
from holdfire.benchmarks.bbox.leaderboard import Leaderboard, leaderboard
from holdfire.benchmarks.bbox.overlays import draw_overlays
from holdfire.benchmarks.bbox.page import write_report
from holdfire.benchmarks.bbox.row import RAW_COLUMNS, BboxRow, without_raw
from holdfire.reports.output import PAGE, Output, Summary
from holdfire.reports.page.method import Method
from holdfire.reports.page.text import UNKNOWN, counted, failures_text, listed, model_name
from holdfire.reports.report import Report
from holdfire.reports.scrub import scrub
from holdfire.results.record import Row
from holdfire.results.source import Source
from holdfire.stats.measures import Headline


class BboxReport(Report):
    table = "results.csv"

    def __init__(self, benchmark: Benchmark, source: Source, output: Output) -> None:
        super().__init__(benchmark, source, output)
        kept = [name for name in BboxRow.__struct_fields__ if output.include_raw or name not in RAW_COLUMNS]
        self._keys = list(dict.fromkeys([*LEADING_COLUMNS, *kept]))
        self._rows: list[BboxRow] = []

    def prepare(self, rows: Iterator[Row]) -> Iterator[Row]:
        """The overlays are drawn first, since each row names its own."""
        # Raw text is dropped here, at the one way in, so that no file below can leak it.
        calls = [_shareable(cast(BboxRow, row), self.output) for row in rows]
        calls.sort(key=lambda row: (row.variant, row.id, row.repeat, row.timestamp or "", row.row_id))
        names = {row.variant: model_name(row.variant, row.simulated) for row in calls}
        self._overlays = draw_overlays(calls, names, self.source.image, self.output)
        return (msgspec.structs.replace(row, annotated=self._overlays.files.get(row.row_id)) for row in calls)

    @property
    def columns(self) -> list[str]:
        return [name for name in self._keys if name != "raw_response"]

    def line(self, row: Row) -> object:
        return {name: getattr(row, name) for name in self._keys}

    def add(self, row: Row) -> None:
        self._rows.append(cast(BboxRow, row))

    def write(self, method: Method, headlines: Sequence[Headline]) -> Summary:
        board, origins = leaderboard(self._rows), self.source.origins(self.benchmark.name)
        caveats = dict.fromkeys(str(note) for origin in origins for note in origin.task_metadata.get("notes", []))
        cautions = [*words.cautions(board), *caveats]
        if lost := sorted(self._overlays.lost_screenshots):
            cautions.append(
                f"No overlays were drawn on {counted(len(lost), 'screenshot')} not found: {listed(lost, 3)}."
            )
        zooms = [words.zoom_text(line, line.zoom) for line in board.standings if line.zoom]
        notes = [*words.advice(board), *zooms, *cautions]
        if not self.output.html_only:
            write_leaderboard(self.output.folder, board, notes)
        write_report(self.output.folder / PAGE, self._rows, board, self._overlays, method, cautions)
        # Only the terminal names the folder: the files may be passed on.
        return _summary(board, [*words.advice(board, str(self.source.folder)), *zooms, *cautions])


def _shareable(row: BboxRow, output: Output) -> BboxRow:
    row = row if output.include_raw else without_raw(row)
    return msgspec.structs.replace(row, error=scrub(row.error), why=scrub(row.why)) if row.error else row


def _summary(board: Leaderboard, notes: list[str]) -> Summary:
    columns = ["model", "convention", "hit rate (95% interval)", "hits", "mean IoU", "unparseable", "failures"]
    rows = [
        [
            words.name_of(line),
            line.convention,
            words.share_text(line.score.hits),
            f"{line.score.hits.count:,} of {line.calls:,}",
            UNKNOWN if line.mean_iou is None else f"{line.mean_iou:.3f} ({counted(line.good_iou.n, 'box', 'boxes')})",
            str(line.score.outcomes["unparseable"]),
            failures_text(line.score.outcomes) or "none",
        ]
        for line in board.standings
    ]
    return Summary(words.headline(board), columns, rows, notes)


REPORT = BboxReport
