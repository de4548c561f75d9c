"""Every derived file of a grounding run."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import cast

import msgspec

from holdfire.benchmark import Benchmark
from holdfire.benchmarks.bbox import text as words
from holdfire.benchmarks.bbox.figures import cost_figures, leaderboard_table, misses_gallery
from holdfire.benchmarks.bbox.files import LEADING_COLUMNS, write_leaderboard
from holdfire.benchmarks.bbox.leaderboard import Leaderboard, labels_of
from holdfire.benchmarks.bbox.overlays import draw_overlays
from holdfire.benchmarks.bbox.row import RAW_COLUMNS, BboxRow, without_raw
from holdfire.files.scrub import scrub
from holdfire.reports.output import Output
from holdfire.reports.page.figures import Finding, Section, Table
from holdfire.reports.page.scores import Scores, limit_findings
from holdfire.reports.page.text import counted, listed, model_name
from holdfire.reports.report import Report, facet_name
from holdfire.results.record import Row
from holdfire.results.source import Source


class BboxReport(Report):
    table = "results.csv"
    digits = 1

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
        self._suites = {row.suite for row in calls}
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

    @cached_property
    def board(self) -> Leaderboard:
        return Leaderboard(self._rows)

    def write_files(self, scores: Scores) -> None:
        write_leaderboard(self.output.folder, self.board, self.notes(scores))

    def facets(self, row: Row) -> Iterable[tuple[str, str]]:
        row = cast(BboxRow, row)
        return [("target size", row.target_size), *((facet_name(name), value) for name, value in labels_of(row))]

    def concern(self, row: Row) -> int:
        """Misses come first, by how far off they are as a share of the screenshot's diagonal. Hits come last."""
        row = cast(BboxRow, row)
        off = (row.distance_px or 0) / math.hypot(row.image_width or 1, row.image_height or 0)
        return 2 + round(198 * min(off, 1)) if row.outcome == "miss" else int(not row.hit)

    def pictures(self) -> Mapping[str, object]:
        return super().pictures() if self.output.overlays else {}

    def scorecard(self, scores: Scores) -> Table:
        return leaderboard_table(self.board, scores)

    def findings(self, scores: Scores, breakdowns: Sequence[Table]) -> Iterable[Finding]:
        return [*map(Finding, words.headline(self.board)), *limit_findings(scores.limits)]

    def notes(self, scores: Scores) -> list[str]:
        origins, board = self.source.origins(self.benchmark.name), self.board
        caveats = dict.fromkeys(str(note) for origin in origins for note in origin.task_metadata.get("notes", []))
        zooms = [words.zoom_text(line, line.zoom) for line in board.lines if line.zoom]
        notes = [*words.advice(board), *zooms, *words.cautions(board), *caveats]
        if others := sorted(self._suites.difference(board.suites)):
            cure = "To count them in place of these, run their command again. No recorded target is asked twice."
            notes.append(f"This folder also holds replies to another suite ({listed(others)}), in no figure. {cure}")
        if lost := self._overlays.lost_screenshots:
            notes.append(f"No overlays were drawn on {counted(len(lost), 'screenshot')} not found: {listed(lost, 3)}.")
        return notes

    def sections(self, scores: Scores, breakdowns: Sequence[Table]) -> Iterator[Section]:
        worst = sorted((row for row in self._rows if row.outcome == "miss"), key=self.concern, reverse=True)
        if worst and self.output.overlays:
            yield Section("The worst misses", figures=[misses_gallery(worst, scores)])
        if breakdowns:
            yield Section("On which targets", figures=breakdowns)
        yield Section("Cost, speed and precision", figures=list(cost_figures(self.board, scores)))


def _shareable(row: BboxRow, output: Output) -> BboxRow:
    row = row if output.include_raw else without_raw(row)
    return msgspec.structs.replace(row, error=scrub(row.error), why=scrub(row.why)) if row.error else row


REPORT = BboxReport
