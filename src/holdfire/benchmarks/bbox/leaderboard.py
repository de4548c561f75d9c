"""The grounding leaderboard.

A hit rate's denominator is every call, as in published scores, so a failure can never raise it. Because a failure is
not a miss either, the rate among answered calls stands beside it, and models are compared only where both answered.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations, pairwise
from statistics import fmean, median, stdev

from holdfire.benchmarks.bbox.row import SIZES, BboxRow
from holdfire.datasets.bbox.conventions import CONVENTIONS
from holdfire.models.variant import Variant
from holdfire.stats.intervals import ALPHA, Difference, Rate, holm, paired, rate

GOOD_IOU = 0.5
MAX_GROUP_VALUES = 60
"""A key with more values than this names targets; it doesn't group them."""


@dataclass(frozen=True)
class Score:
    hits: Rate
    """The share of all calls. It has no value when none of them was answered."""
    outcomes: Counter[str]

    @classmethod
    def of(cls, rows: Sequence[BboxRow]) -> "Score":
        measured = rows if any(row.hit is not None for row in rows) else []
        return cls(_share(measured, lambda row: bool(row.hit)), Counter(row.outcome for row in rows))


@dataclass(frozen=True)
class Advice:
    """The conventions under which the same replies would score far better, best first, and about equally well."""

    hits: dict[str, Rate]
    instead_of: int

    @property
    def best(self) -> str:
        return next(iter(self.hits))


class Zoom:
    """What the second pass added to the first."""

    def __init__(self, rows: Sequence[BboxRow], answered: Sequence[BboxRow]) -> None:
        gains = [bool(row.hit) - (row.first_outcome == "hit") for row in answered]
        by_target: dict[tuple[str, object], list[int]] = defaultdict(list)
        for row, gain in zip(answered, gains, strict=True):
            by_target[row.cluster, row.target_key].append(gain)
        self.gain = paired([fmean(runs) for runs in by_target.values()], [cluster for cluster, _ in by_target])
        self.fixed, self.broken = gains.count(1), gains.count(-1)
        self.first = _share(rows, lambda row: row.first_outcome == "hit")
        self.first_stood = sum(row.scored_pass == 1 for row in answered)
        self.first_cost = _of_known(sum, (row.first_cost for row in rows))


class Line:
    """One variant's figures. Each is taken over the calls that have a value for it, and is None if none has."""

    def __init__(self, rows: Sequence[BboxRow], groups: Sequence[str]) -> None:
        answered, first = [row for row in rows if row.hit is not None], rows[0]
        self.variant, self.name = first.as_variant(), first.variant
        self.model, self.simulated = first.model, first.simulated
        self.convention = "+".join(sorted({row.convention for row in answered or rows}))
        self.calls, self.targets = len(rows), _count_targets(rows)

        self.score = Score.of(rows)
        self.answered = _share(answered, lambda row: bool(row.hit))
        boxes = [row for row in rows if row.iou is not None]
        self.good_iou = _share(boxes, lambda row: (row.iou or 0) >= GOOD_IOU - 1e-9)
        self.mean_iou = _of_known(fmean, (row.iou for row in boxes))
        self.median_distance = _of_known(median, (row.distance_px for row in rows))
        runs = _scores(rows, lambda row: [f"{row.repeat:09}"]).values()
        self.run_rates = [run.hits.value for run in runs if run.hits.value is not None]
        self.run_sd = stdev(self.run_rates) if len(self.run_rates) > 1 else None

        self.median_latency = _of_known(median, (row.latency for row in answered))
        self.input_tokens = _of_known(sum, (row.input_tokens for row in rows))
        self.output_tokens = _of_known(sum, (row.output_tokens for row in rows))
        self.cost = _of_known(sum, (row.cost for row in rows))
        self.cost_per_call = _of_known(fmean, (row.cost for row in rows))
        self.mean_pixels = _of_known(
            fmean, (row.sent_width and row.sent_width * (row.sent_height or 0) for row in rows)
        )

        by_size = _scores(rows, lambda row: [row.target_size])
        self.by_size = {size: by_size[size] for size in SIZES if size in by_size}
        self.by_group = {group: _by_group(rows, group) for group in groups}
        self.zoom = Zoom(rows, answered) if any(row.first_outcome for row in answered) else None
        self.advice = _advice(rows, len(answered))

    @property
    def cost_per_hit(self) -> float | None:
        hit_rate = self.score.hits.value
        return self.cost_per_call / hit_rate if hit_rate and self.cost_per_call is not None else None


@dataclass(frozen=True)
class Gap:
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
        by_variant: dict[str, list[BboxRow]] = defaultdict(list)
        for row in rows:
            by_variant[row.variant].append(row)
        groups = _group_names(rows)
        self.lines = [Line(by_variant[name], groups) for name in sorted(by_variant)]
        # Weighing by the targets that were reached keeps a run that stopped after a lucky start off the top.
        self.lines.sort(key=lambda line: (not line.answered.n, -(line.score.hits.value or 0) * line.targets))
        self.pairs = _gaps([line for line in self.lines if line.answered.n], by_variant)
        neighbours = set(pairwise(self.lines))
        self.gaps = [gap for gap in self.pairs if (gap.upper, gap.lower) in neighbours]

        own = [row for row in rows if row.task_version is not None]  # another tool has its own ids for the same targets
        counts = [_count_targets(own), *(line.targets for line in self.lines), *(row.suite_targets for row in own)]
        self.targets, self.suites = max(counts), sorted({row.suite for row in rows})
        self.screenshots = len({row.cluster.rsplit("@", 1)[0] for row in own or rows})  # the hash may be unknown

    @property
    def sweeps(self) -> list[list[Line]]:
        """Each set of lines that differ in `max_pixels` alone, from the fewest pixels to the most."""
        alike: dict[Variant, list[Line]] = defaultdict(list)
        for line in sorted(self.lines, key=lambda line: line.mean_pixels or 0):
            alike[line.variant.with_options({"max_pixels": None})].append(line)
        return [lines for lines in alike.values() if len(lines) > 1]

    def gap_below(self, line: Line) -> Gap | None:
        return next((gap for gap in self.gaps if gap.upper is line), None)


def labels_of(row: BboxRow) -> list[tuple[str, str]]:
    """Each group that a row is in: the suite's own, then its source and the suite itself."""
    labels = [*((group.name, group.value) for group in row.groups), ("source", row.source), ("suite", row.suite)]
    return list(dict.fromkeys((name, value) for name, value in labels if value))


def _group_names(rows: Sequence[BboxRow]) -> list[str]:
    values = Counter(name for name, _ in dict.fromkeys(label for row in rows for label in labels_of(row)))
    fewest = {"source": 2, "suite": 2}
    return sorted(name for name, count in values.items() if fewest.get(name, 1) <= count <= MAX_GROUP_VALUES)


def _share(rows: Sequence[BboxRow], counts: Callable[[BboxRow], bool]) -> Rate:
    return rate([counts(row) for row in rows], [row.cluster for row in rows])


def _scores(rows: Sequence[BboxRow], keys_of: Callable[[BboxRow], Iterable[str]]) -> dict[str, Score]:
    parts: dict[str, list[BboxRow]] = defaultdict(list)
    for row in rows:
        for key in keys_of(row):
            parts[key].append(row)
    return {key: Score.of(parts[key]) for key in sorted(parts)}


def _by_group(rows: Sequence[BboxRow], group: str) -> dict[str, Score]:
    return _scores(rows, lambda row: [value for name, value in labels_of(row) if name == group])


def _count_targets(rows: Sequence[BboxRow]) -> int:
    return len({(row.id, row.image_path, row.target) for row in rows})


def _of_known(summary: Callable[[list[float]], float], values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return summary(known) if known else None


def _advice(rows: Sequence[BboxRow], answered: int) -> Advice | None:
    """Far better is 20 points more, or 5 points more and twice as many. About equal is within a twentieth of the best.

    Six other readings get a chance at each reply, so the gain must span three targets, or all that there are.
    """
    counts = Counter(convention for row in rows for convention in row.hits_under)
    ranked = sorted(CONVENTIONS, key=lambda convention: -counts[convention])
    best, missed = ranked[0], [row for row in rows if row.convention not in row.hits_under]
    hits = len(rows) - len(missed)
    gain = counts[best] - hits
    gained = _count_targets([row for row in missed if best in row.hits_under])
    far = gain > 0 and (gain >= 0.2 * answered or (gain >= 0.05 * answered and gain >= hits))
    if not far or gained < min(3, _count_targets([row for row in rows if row.hit is not None])):
        return None
    clusters, fitting = [row.cluster for row in rows], [name for name in ranked if counts[name] >= 0.95 * counts[best]]
    return Advice({name: rate([name in row.hits_under for row in rows], clusters) for name in fitting}, hits)


def _gaps(lines: Sequence[Line], entries: dict[str, list[BboxRow]]) -> list[Gap]:
    """Every pair of lines, paired on target and clustered on screenshot, with Holm's correction over them all."""
    exact = {line.name: _hit_shares(entries[line.name], lambda row: row.target_key) for line in lines}
    loose = {line.name: _hit_shares(entries[line.name], lambda row: row.loose_key) for line in lines}
    pairs, differences = list(combinations(lines, 2)), []
    for upper, lower in pairs:
        shares = loose if any("imported_from" in line.variant.settings for line in (upper, lower)) else exact
        above, below = shares[upper.name], shares[lower.name]
        shared = [key for key in above if key in below]
        differences.append(paired([above[key][1] - below[key][1] for key in shared], [above[key][0] for key in shared]))
    adjusted = holm([each.p for each in differences])
    return [Gap(*pair, each, p) for pair, each, p in zip(pairs, differences, adjusted, strict=True)]


def _hit_shares(rows: Sequence[BboxRow], key_of: Callable[[BboxRow], object]) -> dict[object, tuple[str, float]]:
    """For each target, its screenshot and the share of its answered runs that hit."""
    runs: dict[object, list[BboxRow]] = defaultdict(list)
    for row in rows:
        if row.hit is not None:
            runs[key_of(row)].append(row)
    return {key: (its[0].cluster, fmean(bool(row.hit) for row in its)) for key, its in runs.items()}
