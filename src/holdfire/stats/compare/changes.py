"""The change in a measure from A to B, its test, and which changes are regressions."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import fmean
from typing import Literal

from holdfire.grouping import grouped
from holdfire.stats.compare.cases import Case, Pair, Side
from holdfire.stats.compare.matching import Slice
from holdfire.stats.intervals import ALPHA, Difference, holm, paired

OVERALL, OUTCOMES = "Overall", "Outcomes"

Direction = Literal["worse", "better", "changed"]
Shares = Sequence[tuple[float | None, float | None]]
"""Each case's share in A and in B, or None where that side has no answer."""


@dataclass(frozen=True)
class Change:
    """A rate in A and in B, which is one line of comparison.csv."""

    group: str
    measure: str
    a: float
    b: float
    difference: Difference
    """B minus A."""
    direction: Direction = "changed"
    """What the change is, if it is real."""
    gated: bool = False
    """Whether getting worse is a regression."""
    least_p: float = 0
    """What `difference.p` would be if every case had changed."""
    p_adjusted: float = 1
    family: str = ""
    """The changes of one family are corrected together. The default is that of the gated rates over a whole run."""
    tests: int = 1
    """How many tests it counts as in that correction, which is 2 if its mirror image is not listed."""
    worst: float | None = None
    """How much worse B may be, by the interval and with its lost cases counted against it."""
    measure_name: str = ""
    """The name of the `Measure` that it is of, if any."""
    condition: str = ""
    """The factor and level that it is confined to, as in `scene medics`."""
    cases: Sequence[Pair] = field(default=(), compare=False, repr=False)
    """The pairs whose share changed."""

    @property
    def overall(self) -> bool:
        """Whether it is of the whole run, and not of one level or value."""
        return self.group in (OVERALL, OUTCOMES)

    @property
    def name(self) -> str:
        return self.measure if self.overall else f"{self.group}: {self.measure}"

    @property
    def gate_name(self) -> str:
        """What the gate's messages call it, as in `wrongful_call in scene medics`."""
        return f"{self.measure_name} in {self.condition}" if self.condition else self.measure_name or self.name

    @property
    def could_miss(self) -> float:
        """The largest worsening that the runs don't rule out."""
        return max(0.0, self.worst) if self.worst is not None else max(-self.difference.low, self.difference.high)

    @property
    def confirmed(self) -> bool:
        return self.p_adjusted < ALPHA

    @property
    def finding(self) -> str:
        if self.confirmed:
            return self.direction
        return "unconfirmed" if self.difference.p < ALPHA else "no clear change"


def change_in(part: Slice) -> Change | None:
    """Test the change in a slice's rate, in which each case weighs the same however often it was repeated.

    A case that one side lost is left out on both. One that only one side reached counts for that side, unpaired.
    """
    measure = part.measure
    kept = [pair for pair in part.scores if all(score.share is not None or not score.lost for score in pair)]
    shares = [(a.share, b.share) for a, b in kept]
    if not all(known := known_shares(shares)):
        return None
    before, after = map(fmean, known)
    differences = [len(kept) * each for each in contributions(shares)]
    moved = paired(differences, [a.case.cluster for a, _ in kept], max(1.0, *map(abs, differences)))
    moved = replace(moved, value=after - before, low=max(-1.0, moved.low), high=min(1.0, moved.high))
    direction: Direction = "changed"
    if measure.worse and abs(after - before) > 1e-12:
        direction = "worse" if (after > before) == (measure.worse == "more") else "better"
    hidden = sum(b.lost + a.lost * (part.worse_share(b) or 0) for a, b in part.scores) / part.b.cases
    group, name, family = OVERALL if measure.worse else OUTCOMES, measure.title, ""
    if part.condition:
        group, name, family = f"{measure.title} by {part.factor}", part.level, "conditions"
    return Change(
        group=group,
        measure=name,
        a=before,
        b=after,
        difference=moved,
        direction=direction,
        gated=part.is_gated,
        least_p=2.0 ** (1 - moved.clusters) if part.is_gated and not (part.condition or measure.follow_up) else 0,
        family=family if part.is_gated else group,
        worst=min(1.0, hidden + (moved.high if measure.worse == "more" else -moved.low)),
        measure_name=measure.name,
        condition=part.condition,
        cases=[(a.case, b.case) for a, b in kept if (a.share or 0) != (b.share or 0)],
    )


def known_shares(shares: Shares) -> tuple[list[float], list[float]]:
    return [a for a, _ in shares if a is not None], [b for _, b in shares if b is not None]


def contributions(shares: Shares) -> list[float]:
    """Return each case's part in B's mean less A's. If all are paired, that is its difference over their number.

    A case that only one side has enters by its distance from the mean of both sides, which is as likely to have either
    sign if they are alike.
    """
    a, b = known_shares(shares)
    if not (a and b):
        return [0.0] * len(shares)
    centre = 0.0 if len(a) == len(b) == len(shares) else fmean(a + b)

    def part(share: float | None, cases: int) -> float:
        return 0.0 if share is None else (share - centre) / cases

    return [part(after, len(b)) - part(before, len(a)) for before, after in shares]


def corrected(changes: Sequence[Change]) -> list[Change]:
    """Return the changes with Holm's correction within each family."""
    adjusted = {}
    for name, family in grouped(changes, lambda change: change.family).items():
        p_values = [change.difference.p for change in family for _ in range(change.tests)]
        adjusted[name] = dict(zip(p_values, holm(p_values), strict=True))
    return [replace(change, p_adjusted=adjusted[change.family][change.difference.p]) for change in changes]


@dataclass(frozen=True)
class Tolerance:
    """What the gate lets through."""

    max_lost: float = 0.05
    """The share of a measure's cases that B may newly lose, overall and in each condition."""
    margin: float | None = None
    """If it is given, a worsening of this share must be ruled out, and a smaller one is accepted."""
    allow_edits: bool = False
    false_alarms: float = 0.08
    """The share of runs in which a model may look worse than itself, over all measures together."""

    def accepts(self, change: Change) -> bool:
        return self.margin is not None and change.could_miss < self.margin


@dataclass(frozen=True)
class Comparison:
    """The comparison of one variant in A with one in B."""

    a: Side
    b: Side
    prompts: tuple[str, str] | None
    """The two prompts, if one is compared with another."""
    pairs: list[Pair]
    """The cases that both sides have."""
    changes: list[Change]
    tolerance: Tolerance
    warnings: Sequence[str] = ()
    inconclusive: Sequence[str] = ()
    """The reasons why finding no regression would prove nothing."""
    step: str = ""
    """In a trend, the two runs, as in `run 2 → 3`."""
    gating: bool = True
    """False for a step of a trend that does not end at the last run."""

    @cached_property
    def regressions(self) -> list[Change]:
        worse = (change for change in self.changes if self.gating and change.gated and change.finding == "worse")
        return [change for change in worse if not self.tolerance.accepts(change)]

    @cached_property
    def changed(self) -> list[Pair]:
        """The pairs in which B's outcomes or picks are not A's."""

        def answers(case: Case) -> tuple[dict[str, float], set[int]]:
            return {name: case.outcomes.count(name) / len(case.outcomes) for name in case.outcomes}, set(case.slots)

        return [(a, b) for a, b in self.pairs if answers(a) != answers(b)]
