"""One measure on both sides, and what can be said about its change."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import Literal

from holdfire.stats.compare.cases import Pair
from holdfire.stats.compare.matching import Entry
from holdfire.stats.intervals import ALPHA, Difference, holm, paired

OVERALL, OUTCOMES = "Overall", "Outcomes"

Finding = Literal["worse", "better", "changed", "unconfirmed", "no clear change"]


@dataclass(frozen=True)
class Change:
    group: str
    measure: str
    a: float
    b: float
    difference: Difference
    """B minus A."""
    direction: Literal["worse", "better", "changed"] = "changed"
    """What the change is, if it is real."""
    gated: bool = False
    """Whether getting worse is a regression."""
    least_p: float = 0
    """What `difference.p` would be if every case had changed."""
    p_adjusted: float = 1
    family: str = ""
    """Those that are corrected together. Without one, the gated changes are a family, and each other group is one."""
    worst: float | None = None
    """How much worse B may be, by the interval and with its lost cases counted against it."""
    place: str = ""
    """What the gate calls it, as in `wrongful_call in scene medics`."""
    condition: str = ""
    """Set where it is one condition's part of a measure."""
    cases: Sequence[Pair] = field(default=(), compare=False, repr=False)
    """Those that changed."""

    @property
    def corrected_with(self) -> str | None:
        return self.family or (None if self.gated else self.group)

    @property
    def overall(self) -> bool:
        """Whether it is of the whole run, and not of one level or value."""
        return self.group in (OVERALL, OUTCOMES)

    @property
    def name(self) -> str:
        return self.measure if self.overall else f"{self.group}: {self.measure}"

    @property
    def could_miss(self) -> float:
        """The largest worsening that the runs don't rule out."""
        return max(0.0, self.worst) if self.worst is not None else max(-self.difference.low, self.difference.high)

    @property
    def confirmed(self) -> bool:
        return self.p_adjusted < ALPHA

    @property
    def finding(self) -> Finding:
        if self.confirmed:
            return self.direction
        return "unconfirmed" if self.difference.p < ALPHA else "no clear change"


def share_change(group: str, measure: str, entries: Sequence[Entry], worse: str | None = None) -> list[Change]:
    """The change in a share, in which each case weighs the same however often it was repeated.

    A case that one side lost is left out on both. One that only one side reached counts for that side, unpaired.
    The list is empty unless both sides have an answer.
    """
    kept = [each for each in entries if all(side.share is not None or not side.lost for side in (each.a, each.b))]
    shares = [(each.a.share, each.b.share) for each in kept]
    a, b = ([share for pair in shares if (share := pair[side]) is not None] for side in (0, 1))
    if not (a and b):
        return []
    differences = [len(kept) * each for each in contributions(shares)]
    found = paired(differences, [each.cases[0].cluster for each in kept], max(1.0, *map(abs, differences)))
    found = replace(found, value=fmean(b) - fmean(a), low=max(-1.0, found.low), high=min(1.0, found.high))
    changed = [each.cases for each in kept if (each.a.share or 0) != (each.b.share or 0)]
    change = Change(group, measure, fmean(a), fmean(b), found, cases=changed)
    if worse and abs(change.b - change.a) > 1e-12:
        change = replace(change, direction="worse" if (change.b > change.a) == (worse == "more") else "better")
    return [change]


def contributions(shares: Sequence[tuple[float | None, float | None]]) -> list[float]:
    """Each case's part in B's mean less A's. With every case paired, that is its difference over their number.

    A case that only one side has enters by its distance from the mean of both sides, which is as likely to have either
    sign if they are alike.
    """
    a, b = ([share for pair in shares if (share := pair[side]) is not None] for side in (0, 1))
    if not (a and b):
        return [0.0] * len(shares)
    centre = 0.0 if len(a) == len(b) == len(shares) else fmean(a + b)

    def part(share: float | None, cases: int) -> float:
        return 0.0 if share is None else (share - centre) / cases

    return [part(after, len(b)) - part(before, len(a)) for before, after in shares]


def corrected(changes: Sequence[Change]) -> list[Change]:
    """With Holm's correction within each family."""
    families: dict[str | None, list[int]] = defaultdict(list)
    for index, change in enumerate(changes):
        families[change.corrected_with].append(index)
    adjusted: dict[int, float] = {}
    for family in families.values():
        adjusted.update(zip(family, holm([changes[index].difference.p for index in family]), strict=True))
    return [replace(change, p_adjusted=adjusted[index]) for index, change in enumerate(changes)]
