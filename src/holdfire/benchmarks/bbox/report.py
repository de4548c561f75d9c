"""Every derived file of a grounding run, and what bbox adds to the page."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import cast

from msgspec.structs import replace

from holdfire.benchmark import Benchmark
from holdfire.benchmarks.bbox.files import write_leaderboard
from holdfire.benchmarks.bbox.leaderboard import Leaderboard, Line
from holdfire.benchmarks.bbox.overlays import draw_overlays
from holdfire.benchmarks.bbox.row import RAW_COLUMNS, BboxRow, marks_of, without_raw
from holdfire.benchmarks.bbox.text import gap_text, headline, remarks
from holdfire.files.scrub import scrub
from holdfire.grouping import grouped
from holdfire.reports.conversation import Message
from holdfire.reports.output import Output
from holdfire.reports.page.figures import (
    Cell,
    Column,
    Finding,
    Gallery,
    Scatter,
    Section,
    Table,
    rate_cell,
    replies_link,
)
from holdfire.reports.page.scores import Scores, limit_findings
from holdfire.reports.page.text import counted, difference_text, dollars, interval, listed, model_name, shortened
from holdfire.reports.report import Report, facet_name
from holdfire.results.record import Row
from holdfire.results.source import Source

LEADING_COLUMNS = ("id", "provider", "model", "reasoning", "convention", "repeat", "outcome", "iou", "distance_px")
_MISSES_SHOWN = 8


class BboxReport(Report):
    table = "results.csv"
    digits = 1

    def __init__(self, benchmark: Benchmark, source: Source, output: Output) -> None:
        super().__init__(benchmark, source, output)
        kept = [name for name in BboxRow.__struct_fields__ if output.include_raw or name not in RAW_COLUMNS]
        self._keys = list(dict.fromkeys([*LEADING_COLUMNS, *kept]))
        self._rows: list[BboxRow] = []

    def rows(self) -> Iterator[Row]:
        """The overlays are drawn first, since each row names its own."""
        rows = cast(Iterator[BboxRow], super().rows())
        # Raw text is dropped here, at the one way in, so that no file below can leak it.
        calls = [row if self.output.include_raw else without_raw(row) for row in rows]
        calls = [replace(row, error=scrub(row.error), why=scrub(row.why)) if row.error else row for row in calls]
        calls.sort(key=lambda row: (row.variant, row.id, row.repeat, row.timestamp or "", row.row_id))
        self._suites = {row.suite for row in calls}
        names = {row.variant: model_name(row.variant, row.simulated) for row in calls}
        files, self._lost_screenshots = draw_overlays(calls, names, self.source.image, self.output)
        return (replace(row, annotated=files.get(row.row_id)) for row in calls)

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
        return [("target size", row.target_size), *((facet_name(name), value) for name, value in row.labels)]

    def concern(self, row: Row) -> int:
        """Misses come first, by how far off they are as a share of the screenshot's diagonal. Hits come last."""
        row = cast(BboxRow, row)
        off = (row.distance_px or 0) / math.hypot(row.image_width or 1, row.image_height or 0)
        return 2 + round(198 * min(off, 1)) if row.outcome == "miss" else int(not row.hit)

    def pictures(self) -> Mapping[str, object]:
        return super().pictures() if self.output.overlays else {}

    def scorecard(self, scores: Scores) -> Table:
        table = Table("Leaderboard")
        for line in self.board.lines:
            name, gap = line.title, line.gap
            for measure in scores.measures.values():
                table.put(name, scores.column(measure), scores.cell(line.name, measure))
            if gap:
                lead = difference_text(gap.difference, 1) if gap.difference.pairs else ""
                table.put(name, Column("Against the next"), Cell(gap_text(gap), lead, value=gap.difference.value))
            if line.mean_iou is not None:
                boxes = counted(line.good_iou.n, "box", "boxes")
                table.put(name, Column("Mean IoU"), Cell(f"{line.mean_iou:.3f}", boxes, value=line.mean_iou))
            table.put(name, Column("Convention"), Cell(line.convention))
        return table

    def findings(self, scores: Scores, breakdowns: Sequence[Table]) -> Iterable[Finding]:
        return [*map(Finding, headline(self.board)), *limit_findings(scores.limits)]

    def notes(self, scores: Scores) -> list[str]:
        origins, board = self.source.origins(self.benchmark.name), self.board
        caveats = dict.fromkeys(str(note) for origin in origins for note in origin.task_metadata.get("notes", []))
        notes = [*remarks(board), *caveats]
        if others := sorted(self._suites.difference(board.suites)):
            cure = "Run a suite's command again to count every reply to its targets. None is asked twice."
            notes.append(f"This folder also holds replies to another suite ({listed(others)}), in no figure. {cure}")
        if lost := self._lost_screenshots:
            notes.append(f"No overlays were drawn on {counted(len(lost), 'screenshot')} not found: {listed(lost, 3)}.")
        return notes

    def sections(self, scores: Scores, breakdowns: Sequence[Table]) -> Iterator[Section]:
        worst = sorted((row for row in self._rows if row.outcome == "miss"), key=self.concern, reverse=True)
        if worst and self.output.overlays:
            yield Section("The worst misses", figures=[_misses_gallery(worst, scores)])
        if breakdowns:
            yield Section("On which targets", figures=breakdowns)
        yield Section("Cost, speed and precision", figures=list(_cost_figures(self.board, scores)))


def _misses_gallery(worst: Sequence[BboxRow], scores: Scores) -> Gallery:
    """Show each target once, from its worst miss."""
    tiles = []
    for row, *_ in list(grouped(worst, lambda row: row.target_key).values())[:_MISSES_SHOWN]:
        picture = Message("user", None, row.image_sha256, tuple(marks_of(row)))
        caption = f"“{shortened(row.target, 80)}”, by {scores.names[row.variant]}"
        tiles.append((picture, caption, replies_link(outcome="miss", id=row.row_id)))
    return Gallery("Farthest from the target", tiles, "The list of conversations has every call, the worst first.")


def _cost_figures(board: Leaderboard, scores: Scores) -> Iterator[Table | Scatter]:
    table = Table("For each model", "The cost of a hit is the mean cost of a call over the hit rate.")
    for line in board.lines:
        name, latency, runs = line.title, line.median_latency, interval(line.run_min, line.run_max)
        for title, amount in {"Cost": line.cost, "Cost of a hit": line.cost_per_hit}.items():
            if amount is not None:
                table.put(name, Column(title), Cell(dollars(amount), value=amount))
        if latency is not None:
            table.put(name, Column("Median latency"), Cell(f"{latency:.2f} s", value=latency))
        if line.good_iou.n:
            table.put(name, Column("Boxes with IoU ≥ 0.5"), rate_cell(line.good_iou))
        if line.run_sd is not None:
            table.put(name, Column("Hits from run to run"), Cell(runs, value=line.run_sd))
    yield table
    costs = {line.title: line.cost_per_call and 1000 * line.cost_per_call for line in board.lines}
    yield from _hits_against(board.lines, scores, "the cost of 1,000 calls", costs, dollars)
    latencies = {line.title: line.median_latency for line in board.lines}
    yield from _hits_against(board.lines, scores, "the median latency", latencies, "{:.3g} s".format)
    by_pixels = sorted(board.lines, key=lambda line: line.mean_pixels or 0)
    for lines in grouped(by_pixels, lambda line: line.variant.with_options({"max_pixels": None})).values():
        pixels = {line.title: line.mean_pixels and line.mean_pixels / 1e6 for line in lines}
        yield from _hits_against(lines, scores, "the pixels sent", pixels, "{:.3g} MP".format)


def _hits_against(
    lines: Sequence[Line], scores: Scores, what: str, xs: dict[str, float | None], spell: Callable[[float], str]
) -> Iterator[Scatter]:
    """Yield a chart on a log scale, if it has two points. A line without the quantity is named, and not drawn."""
    hits = {line.title: scores.cell(line.name, scores.measures["hit"]) for line in lines}
    known = {name: x for name, x in xs.items() if x and hits[name].interval}
    if len(known) > 1:
        low = math.floor(math.log10(min(known.values())))
        high = max(low + 1, math.ceil(math.log10(max(known.values()))))
        shares = {name: (math.log10(x) - low) / (high - low) for name, x in known.items()}
        points = {name: (Cell(spell(x), value=shares[name]), hits[name]) for name, x in known.items()}
        absent = listed(name for name in xs if name not in known)
        caption = absent and f"Not drawn, since that is zero or unknown, or no call was answered: {absent}."
        ticks = [spell(10.0**power) for power in range(low, high + 1)]
        axis = f"{what.capitalize()} (log scale)"
        yield Scatter(f"Hit rate against {what}", axis, "Hit rate", points, caption, ticks)
