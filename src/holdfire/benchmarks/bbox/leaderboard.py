"""The grounding leaderboard.

A hit rate's denominator is every call, as in published scores, so a failure can never raise it. Because a failure is
not a miss either, the rate among answered calls stands beside it, and models are compared only where both answered.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import combinations
from posixpath import basename
from statistics import fmean, median, stdev
from typing import NamedTuple

from holdfire.benchmarks.bbox.benchmark import HIT
from holdfire.benchmarks.bbox.row import BboxRow
from holdfire.datasets.bbox.conventions import CONVENTIONS
from holdfire.grouping import grouped, total
from holdfire.reports.page.text import model_name
from holdfire.stats.intervals import ALPHA, Difference, Rate, holm, paired, rate
from holdfire.stats.measures import headline_of


class Zoom:
    """What the second pass added to the first."""

    def __init__(self, rows: Sequence[BboxRow]) -> None:
        targets = grouped((row for row in rows if row.hit is not None), lambda row: (row.cluster, row.target_key))
        gains = [[bool(row.hit) - (row.first_outcome == "hit") for row in runs] for runs in targets.values()]
        self.gain = paired([fmean(runs) for runs in gains], [cluster for cluster, _ in targets])
        self.fixed, self.broken = sum(runs.count(1) for runs in gains), sum(runs.count(-1) for runs in gains)
        self.first_hit_rate = fmean(row.first_outcome == "hit" for row in rows)
        self.first_stood = sum(row.scored_pass == 1 and row.hit is not None for row in rows)


class Line:
    """One variant's figures. Each is taken over the calls that have a value for it, and is None if none has.

    An attribute with the name of a column of leaderboard.csv is that column.
    """

    def __init__(self, rows: Sequence[BboxRow]) -> None:
        answered, first = [row for row in rows if row.hit is not None], rows[0]
        self.rows, self.variant, self.name = rows, first.as_variant(), first.variant
        self.provider, self.model, self.model_id = first.provider, first.model, first.model_id
        self.reasoning, self.simulated = first.reasoning, first.simulated
        self.title = model_name(self.name, self.simulated)
        self.convention = "+".join(sorted({row.convention for row in answered or rows}))
        self.targets, self.outcomes = _count_targets(rows), Counter(row.outcome for row in rows)

        self.hits, self.answered = hit_rate(rows), hit_rate(answered)
        ious = [(row.iou, row.cluster) for row in rows if row.iou is not None]
        self.good_iou = rate([iou >= 0.5 - 1e-9 for iou, _ in ious], [cluster for _, cluster in ious])
        self.mean_iou = _of_known(fmean, (row.iou for row in rows))
        self.median_distance_px = _of_known(median, (row.distance_px for row in rows))
        runs = grouped(rows, lambda row: row.repeat)
        self.run_rates = [share for run in sorted(runs) if (share := hit_rate(runs[run]).value) is not None]
        self.run_min, self.run_max = min(self.run_rates, default=None), max(self.run_rates, default=None)
        self.run_sd = stdev(self.run_rates) if len(self.run_rates) > 1 else None

        self.median_latency = _of_known(median, (row.latency for row in answered))
        self.input_tokens = total(row.input_tokens for row in rows)
        self.output_tokens = total(row.output_tokens for row in rows)
        self.cost, self.first_cost = total(row.cost for row in rows), total(row.first_cost for row in rows)
        self.cost_per_call = per_call = _of_known(fmean, (row.cost for row in rows))
        self.cost_per_hit = per_call / self.hits.value if self.hits.value and per_call is not None else None
        self.max_pixels = self.variant.settings.get("max_pixels")
        self.mean_pixels = _of_known(fmean, (row.sent_width * (row.sent_height or 0) for row in rows if row.sent_width))

        self.zoom = Zoom(rows) if any(row.first_outcome for row in answered) else None
        self.better_conventions = _better_conventions(rows, answered)
        self.rank: int | None = None
        self.gap: Gap | None = None
        """The lead over the next line. The leaderboard sets this and the rank, for the lines that answered."""


class Gap(NamedTuple):
    """A line's hit rate less that of a line below it, on the targets that both answered."""

    upper: Line
    lower: Line
    difference: Difference
    p_adjusted: float

    @property
    def told_apart(self) -> bool:
        return self.p_adjusted < ALPHA


class Leaderboard:
    """Every variant's line, the best first. Lines with no answer at all come last."""

    def __init__(self, rows: Sequence[BboxRow]) -> None:
        self.lines = [Line(calls) for calls in grouped(rows, lambda row: row.variant).values()]
        # Weighing by the targets that were reached keeps a run that stopped after a lucky start off the top.
        self.lines.sort(key=lambda line: (not line.answered.n, -(line.hits.value or 0) * line.targets, line.name))
        ranked = [line for line in self.lines if line.answered.n]
        self.pairs = _gaps(ranked)
        for rank, line in enumerate(ranked, start=1):
            line.rank, line.gap = rank, next((gap for gap in self.pairs if gap.upper is line), None)
        self.gaps = [line.gap for line in ranked if line.gap]
        own = [row for row in rows if row.task_version is not None]  # another tool has its own ids for the same targets
        counts = [_count_targets(own), *(line.targets for line in self.lines), *(row.suite_targets for row in own)]
        self.targets, self.suites = max(counts), sorted({row.suite for row in rows})
        self.screenshots = len({row.cluster.rsplit("@", 1)[0] for row in own or rows})  # the hash may be unknown


def hit_rate(rows: Iterable[BboxRow]) -> Rate:
    """Return the share of all calls that hit. It has no value when none of them was answered."""
    return headline_of(HIT, rows).rate


def _count_targets(rows: Sequence[BboxRow]) -> int:
    return len({(row.id, row.image_path, row.target) for row in rows})


def _of_known(summary: Callable[[list[float]], float], values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return summary(known) if known else None


def _better_conventions(rows: Sequence[BboxRow], answered: Sequence[BboxRow]) -> dict[str, int]:
    """Count the hits under the convention that would score far better, and under any within a twentieth of that.

    Far better is 20 points more, or 5 points more and twice as many. Six other readings get a chance at each reply, so
    the gain must also span three targets, or all that there are.
    """
    counts = Counter(convention for row in rows for convention in row.hits_under)
    ranked = sorted(CONVENTIONS, key=lambda convention: -counts[convention])
    best, missed = ranked[0], [row for row in rows if row.convention not in row.hits_under]
    hits = len(rows) - len(missed)
    gain = counts[best] - hits
    gained = _count_targets([row for row in missed if best in row.hits_under])
    far = gain > 0 and (gain >= 0.2 * len(answered) or (gain >= 0.05 * len(answered) and gain >= hits))
    if not far or gained < min(3, _count_targets(answered)):
        return {}
    return {name: counts[name] for name in ranked if counts[name] >= 0.95 * counts[best]}


def _gaps(lines: Sequence[Line]) -> list[Gap]:
    """Compare every two lines, paired on target and clustered on screenshot, with Holm's correction over them all."""
    exact = {line: _hit_shares(line, lambda row: row.target_key) for line in lines}
    # Another tool's results may have no ids and no gold boxes, so they are paired by file name and words.
    loose = {line: _hit_shares(line, lambda row: (basename(row.image_path), row.target or row.id)) for line in lines}
    pairs, differences = list(combinations(lines, 2)), []
    for upper, lower in pairs:
        shares = loose if any("imported_from" in line.variant.settings for line in (upper, lower)) else exact
        above, below = shares[upper], shares[lower]
        shared = [key for key in above if key in below]
        differences.append(paired([above[key][1] - below[key][1] for key in shared], [above[key][0] for key in shared]))
    adjusted = holm([each.p for each in differences])
    return [Gap(*pair, each, p) for pair, each, p in zip(pairs, differences, adjusted, strict=True)]


def _hit_shares(line: Line, key_of: Callable[[BboxRow], object]) -> dict[object, tuple[str, float]]:
    """Return each target's screenshot, and the share of its answered runs that hit."""
    targets = grouped((row for row in line.rows if row.hit is not None), key_of)
    return {key: (runs[0].cluster, fmean(bool(row.hit) for row in runs)) for key, runs in targets.items()}
