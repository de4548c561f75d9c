"""The grounding run's own files: leaderboard.csv, leaderboard.md, pairs.csv and summary.json."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

import msgspec

from holdfire.benchmarks.bbox import text as words
from holdfire.benchmarks.bbox.leaderboard import Gap, Leaderboard, Line, hit_rate
from holdfire.benchmarks.bbox.row import SIZES, BboxRow
from holdfire.files.output import write_file
from holdfire.grouping import grouped
from holdfire.package_data import bundled_toml
from holdfire.reports.page.frame import render_markdown
from holdfire.reports.tables import encode_json, write_csv
from holdfire.scorers.bbox.verdict import OUTCOMES
from holdfire.stats.intervals import Rate
from holdfire.stored import FORMAT_VERSION

MAX_GROUP_VALUES = 60
"""A key with more values than this names targets; it doesn't group them."""
COUNT_COLUMNS = dict(zip(OUTCOMES, ("hits", "misses", "unparseable", "no_answer", "blocked", "errors"), strict=True))
_COLUMNS = bundled_toml(__file__, "csv_columns.toml")


def write_leaderboard(folder: Path, board: Leaderboard, notes: Sequence[str]) -> None:
    records = [_record(line) for line in board.lines]
    values = Counter(name for name, _ in {label for line in board.lines for row in line.rows for label in row.labels})
    fewest = {"source": 2, "suite": 2}
    groups = sorted(name for name, count in values.items() if fewest.get(name, 1) <= count <= MAX_GROUP_VALUES)
    write_csv(folder / "leaderboard.csv", _COLUMNS["leaderboard"], (record.values() for record in records))
    write_csv(folder / "pairs.csv", _COLUMNS["pairs"], map(_pair, board.pairs))
    write_file(folder / "leaderboard.md", render_markdown("leaderboard.md", board=board, notes=notes, words=words))
    summary = {
        "format_version": FORMAT_VERSION,
        "task": "bbox",
        "suites": board.suites,
        "targets": board.targets,
        "screenshots": board.screenshots,
        "calls": sum(len(line.rows) for line in board.lines),
        "headline": words.headline(board),
        "notes": notes,
        "leaderboard": [each | _breakdowns(line, groups) for each, line in zip(records, board.lines, strict=True)],
    }
    write_file(folder / "summary.json", msgspec.json.format(encode_json(summary)) + b"\n")


def _record(line: Line) -> dict[str, object]:
    figures = vars(line) | _score(line.rows) | {"variant": line.name, "runs": len(line.run_rates)}
    figures |= {"answered": line.answered.n, **_rate(line.answered, "hit_rate_answered", "answered_")}
    figures |= {"boxes": line.good_iou.n, **_rate(line.good_iou, "iou_at_50", "iou_at_50_")}
    figures["told_apart_from_next"] = line.gap and line.gap.told_apart
    if line.gap and (lead := line.gap.difference).pairs:
        figures |= {"lead_over_next": lead.value, "lead_ci_low": lead.low, "lead_ci_high": lead.high}
        figures["lead_p_adjusted"] = line.gap.p_adjusted
    if line.better_conventions:
        best, *others = line.better_conventions
        figures |= {"suggested_convention": best, "also_fits": " ".join(others) or None}
        figures["suggested_hit_rate"] = line.better_conventions[best] / len(line.rows)
    if zoom := line.zoom:
        figures |= {"first_hit_rate": zoom.first_hit_rate, "zoom_gain": zoom.gain.value, "zoom_gain_p": zoom.gain.p}
        figures |= {"zoom_gain_ci_low": zoom.gain.low, "zoom_gain_ci_high": zoom.gain.high}
    return {column: figures.get(column) for column in _COLUMNS["leaderboard"]}


def _pair(gap: Gap) -> list[object]:
    lead = gap.difference
    figures = (lead.value, lead.low, lead.high, lead.p, gap.p_adjusted) if lead.pairs else (None,) * 5
    return [gap.upper.name, gap.lower.name, lead.pairs, *figures, gap.told_apart]


def _breakdowns(line: Line, groups: Sequence[str]) -> dict[str, object]:
    sizes = grouped(line.rows, lambda row: row.target_size)
    labelled = defaultdict(list)
    for row in line.rows:
        for label in row.labels:
            labelled[label].append(row)
    by_group: dict[str, dict[str, object]] = {name: {} for name in groups}
    for name, value in sorted(labelled):
        if name in groups:
            by_group[name][value] = _score(labelled[name, value])
    by_size = {size: _score(sizes[size]) for size in SIZES if size in sizes}
    return {"run_rates": line.run_rates, "by_size": by_size, "by_group": by_group}


def _score(rows: Sequence[BboxRow]) -> dict[str, object]:
    hits, outcomes = hit_rate(rows), Counter(row.outcome for row in rows)
    counts = {column: outcomes[outcome] for outcome, column in COUNT_COLUMNS.items()}
    return {"calls": len(rows), **counts, **_rate(hits, "hit_rate"), "screenshots": hits.clusters}


def _rate(rate: Rate, name: str, prefix: str = "") -> dict[str, float | None]:
    low, high = (rate.low, rate.high) if rate.n else (None, None)
    return {name: rate.value, f"{prefix}ci_low": low, f"{prefix}ci_high": high}
