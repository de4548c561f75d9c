"""The grounding run's tables: results.jsonl, results.csv, leaderboard.csv, leaderboard.md and summary.json."""

from collections.abc import Sequence
from pathlib import Path

import msgspec

from holdfire.benchmarks.bbox import text as words
from holdfire.benchmarks.bbox.leaderboard import Gap, Leaderboard, Line, Score
from holdfire.files.output import write_file
from holdfire.reports.page.text import UNKNOWN, dollars, percent
from holdfire.reports.tables import encode_json, markdown_table, markdown_text, write_csv
from holdfire.scorers.bbox.verdict import OUTCOMES
from holdfire.stats.intervals import Rate
from holdfire.stored import FORMAT_VERSION

LEADING_COLUMNS = ("id", "provider", "model", "reasoning", "convention", "repeat", "outcome", "iou", "distance_px")
COUNT_COLUMNS = dict(zip(OUTCOMES, ("hits", "misses", "unparseable", "no_answer", "blocked", "errors"), strict=True))
LEADERBOARD_COLUMNS = (
    *("rank", "provider", "model", "model_id", "reasoning", "convention", "simulated", "targets", "calls"),
    *COUNT_COLUMNS.values(),
    *("hit_rate", "ci_low", "ci_high", "screenshots"),
    *("answered", "hit_rate_answered", "answered_ci_low", "answered_ci_high"),
    *("boxes", "mean_iou", "iou_at_50", "iou_at_50_ci_low", "iou_at_50_ci_high", "median_distance_px"),
    *("runs", "run_min", "run_max", "run_sd"),
    *("median_latency", "input_tokens", "output_tokens", "cost", "cost_per_call"),
    *("lead_over_next", "lead_ci_low", "lead_ci_high", "lead_p_adjusted", "told_apart_from_next"),
    *("suggested_convention", "suggested_hit_rate", "variant", "also_fits"),
    *("cost_per_hit", "max_pixels", "mean_pixels"),
    *("first_hit_rate", "zoom_gain", "zoom_gain_ci_low", "zoom_gain_ci_high", "zoom_gain_p", "first_cost"),
)
PAIR_COLUMNS = ("a", "b", "targets", "a_minus_b", "ci_low", "ci_high", "p", "p_adjusted", "told_apart")


def write_leaderboard(folder: Path, board: Leaderboard, notes: Sequence[str]) -> None:
    records = [_record(rank, line, board) for rank, line in enumerate(board.lines, start=1)]
    cells = [[record[name] for name in LEADERBOARD_COLUMNS] for record in records]
    write_csv(folder / "leaderboard.csv", LEADERBOARD_COLUMNS, cells)
    write_csv(folder / "pairs.csv", PAIR_COLUMNS, map(_pair, board.pairs))
    write_file(folder / "leaderboard.md", _markdown(board, notes))
    summary = {
        "format_version": FORMAT_VERSION,
        "task": "bbox",
        "suites": board.suites,
        "targets": board.targets,
        "screenshots": board.screenshots,
        "calls": sum(line.calls for line in board.lines),
        "headline": words.headline(board),
        "notes": notes,
        "leaderboard": [record | _breakdowns(line) for record, line in zip(records, board.lines, strict=True)],
    }
    write_file(folder / "summary.json", msgspec.json.format(encode_json(summary)) + b"\n")


def _record(rank: int, line: Line, board: Leaderboard) -> dict[str, object]:
    gap, zoom = board.gap_below(line), line.zoom
    lead = gap.difference if gap and gap.difference.pairs else None
    return {
        "rank": rank if line.answered.n else None,
        "variant": line.name,
        "provider": line.variant.provider,
        "model_id": line.variant.model_id,
        "reasoning": line.variant.reasoning,
        "convention": line.convention,
        "model": line.model,
        "simulated": line.simulated,
        "targets": line.targets,
        **_score(line.score),
        "answered": line.answered.n,
        **_rate(line.answered, "hit_rate_answered", "answered_"),
        "boxes": line.good_iou.n,
        "mean_iou": line.mean_iou,
        **_rate(line.good_iou, "iou_at_50", "iou_at_50_"),
        "median_distance_px": line.median_distance,
        "runs": len(line.run_rates),
        "run_min": min(line.run_rates, default=None),
        "run_max": max(line.run_rates, default=None),
        "run_sd": line.run_sd,
        "median_latency": line.median_latency,
        "input_tokens": line.input_tokens,
        "output_tokens": line.output_tokens,
        "cost": line.cost,
        "cost_per_call": line.cost_per_call,
        "lead_over_next": lead and lead.value,
        "lead_ci_low": lead and lead.low,
        "lead_ci_high": lead and lead.high,
        "lead_p_adjusted": gap and lead and gap.p_adjusted,
        "told_apart_from_next": gap and gap.told_apart,
        "suggested_convention": line.advice and line.advice.best,
        "suggested_hit_rate": line.advice and line.advice.hits[line.advice.best].value,
        "also_fits": line.advice and (" ".join(list(line.advice.hits)[1:]) or None),
        "cost_per_hit": line.cost_per_hit,
        "max_pixels": line.variant.settings.get("max_pixels"),
        "mean_pixels": line.mean_pixels,
        "first_hit_rate": zoom and zoom.first.value,
        "zoom_gain": zoom and zoom.gain.value,
        "zoom_gain_ci_low": zoom and zoom.gain.low,
        "zoom_gain_ci_high": zoom and zoom.gain.high,
        "zoom_gain_p": zoom and zoom.gain.p,
        "first_cost": zoom and zoom.first_cost,
    }


def _pair(gap: Gap) -> list[object]:
    lead = gap.difference
    figures = (lead.value, lead.low, lead.high, lead.p, gap.p_adjusted) if lead.pairs else (None,) * 5
    return [gap.upper.name, gap.lower.name, lead.pairs, *figures, gap.told_apart]


def _breakdowns(line: Line) -> dict[str, object]:
    return {
        "run_rates": line.run_rates,
        "by_size": {size: _score(score) for size, score in line.by_size.items()},
        "by_group": {
            name: {value: _score(score) for value, score in scores.items()} for name, scores in line.by_group.items()
        },
    }


def _score(score: Score) -> dict[str, object]:
    counts = {column: score.outcomes[outcome] for outcome, column in COUNT_COLUMNS.items()}
    return {
        "calls": score.outcomes.total(),
        **counts,
        **_rate(score.hits, "hit_rate"),
        "screenshots": score.hits.clusters,
    }


def _rate(rate: Rate, name: str, prefix: str = "") -> dict[str, float | None]:
    low, high = (rate.low, rate.high) if rate.n else (None, None)
    return {name: rate.value, f"{prefix}ci_low": low, f"{prefix}ci_high": high}


def _markdown(board: Leaderboard, notes: Sequence[str]) -> str:
    columns = [
        *("Rank", "Provider", "Model", "Reasoning", "Convention", "Hit rate (95% interval)", "Hits", "Against next"),
        *("Mean IoU", "IoU ≥ 0.5", "Boxes", "Unparseable", "No answer", "Blocked", "Errors"),
        *("Range over runs", "Median latency", "Cost", "Cost per hit"),
    ]
    rows = [
        [
            rank if line.answered.n else UNKNOWN,
            line.variant.provider,
            words.name_of(line),
            line.variant.reasoning,
            line.convention,
            words.share_text(line.score.hits),
            f"{line.score.hits.count:,} of {line.calls:,}",
            words.gap_text(board.gap_below(line)),
            UNKNOWN if line.mean_iou is None else f"{line.mean_iou:.3f}",
            words.share_text(line.good_iou),
            line.good_iou.n,
            *(line.score.outcomes[outcome] for outcome in ("unparseable", "no_answer", "blocked", "error")),
            UNKNOWN
            if line.run_sd is None
            else f"{percent(min(line.run_rates), 1)} to {percent(max(line.run_rates), 1)}",
            UNKNOWN if line.median_latency is None else f"{line.median_latency:.2f} s",
            dollars(line.cost),
            dollars(line.cost_per_hit),
        ]
        for rank, line in enumerate(board.lines, start=1)
    ]
    opening = markdown_text(" ".join(words.headline(board)))
    remarks = "".join(f"\n{markdown_text(note)}\n" for note in notes)
    return f"# GUI grounding leaderboard\n\n{opening}\n\n{markdown_table(columns, rows)}{remarks}"
