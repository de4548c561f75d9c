"""What bbox adds to the page: its leaderboard, the worst misses, and the hit rate against what it costs."""

import math
from collections.abc import Callable, Iterator, Sequence

from holdfire.benchmarks.bbox.leaderboard import Leaderboard, Line
from holdfire.benchmarks.bbox.row import BboxRow, marks_of
from holdfire.benchmarks.bbox.text import gap_text, name_of
from holdfire.reports.conversation import Message
from holdfire.reports.page.figures import Cell, Column, Gallery, Scatter, Table, rate_cell, replies_link
from holdfire.reports.page.scores import Scores
from holdfire.reports.page.text import counted, difference_text, dollars, interval, listed, shortened

_MISSES_SHOWN = 8


def leaderboard_table(board: Leaderboard, scores: Scores) -> Table:
    table = Table("Leaderboard")
    for line in board.lines:
        name, gap = name_of(line), board.gap_below(line)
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


def misses_gallery(worst: Sequence[BboxRow], scores: Scores) -> Gallery:
    """Each target once, from its worst miss."""
    rows: dict[object, BboxRow] = {}
    for row in worst:
        rows.setdefault(row.target_key, row)
    tiles = [
        (
            Message("user", None, row.image_sha256, tuple(marks_of(row))),
            f"“{shortened(row.target, 80)}”, by {scores.names[row.variant]}",
            replies_link(outcome="miss", id=row.row_id),
        )
        for row in list(rows.values())[:_MISSES_SHOWN]
    ]
    return Gallery("Farthest from the target", tiles, "The list of conversations has every call, the worst first.")


def cost_figures(board: Leaderboard, scores: Scores) -> Iterator[Table | Scatter]:
    table = Table("For each model", "The cost of a hit is the mean cost of a call over the hit rate.")
    for line in board.lines:
        name, latency, runs = name_of(line), line.median_latency, line.run_rates
        for title, amount in {"Cost": line.cost, "Cost of a hit": line.cost_per_hit}.items():
            if amount is not None:
                table.put(name, Column(title), Cell(dollars(amount), value=amount))
        if latency is not None:
            table.put(name, Column("Median latency"), Cell(f"{latency:.2f} s", value=latency))
        if line.good_iou.n:
            table.put(name, Column("Boxes with IoU ≥ 0.5"), rate_cell(line.good_iou))
        if line.run_sd is not None:
            table.put(name, Column("Hits from run to run"), Cell(interval(min(runs), max(runs)), value=line.run_sd))
    yield table
    costs = {name_of(line): line.cost_per_call and 1000 * line.cost_per_call for line in board.lines}
    yield from _hits_against(board.lines, scores, "the cost of 1,000 calls", costs, dollars)
    latencies = {name_of(line): line.median_latency for line in board.lines}
    yield from _hits_against(board.lines, scores, "the median latency", latencies, "{:.3g} s".format)
    for lines in board.sweeps:
        pixels = {name_of(line): line.mean_pixels and line.mean_pixels / 1e6 for line in lines}
        yield from _hits_against(lines, scores, "the pixels sent", pixels, "{:.3g} MP".format)


def _hits_against(
    lines: Sequence[Line], scores: Scores, what: str, xs: dict[str, float | None], spell: Callable[[float], str]
) -> Iterator[Scatter]:
    """On a log scale. A line without the quantity is named, and never drawn at zero."""
    hits = {name_of(line): scores.cell(line.name, scores.measures["hit"]) for line in lines}
    known = {name: x for name, x in xs.items() if x and hits[name].interval}
    if len(known) > 1:
        low = math.floor(math.log10(min(known.values())))
        high = max(low + 1, math.ceil(math.log10(max(known.values()))))
        points = {
            name: (Cell(spell(x), value=(math.log10(x) - low) / (high - low)), hits[name]) for name, x in known.items()
        }
        absent = listed(name for name in xs if name not in known)
        caption = absent and f"Not drawn, since that is zero or unknown, or no call was answered: {absent}."
        ticks = [spell(10.0**power) for power in range(low, high + 1)]
        yield Scatter(
            f"Hit rate against {what}", f"{what.capitalize()} (log scale)", "Hit rate", points, caption, ticks
        )
