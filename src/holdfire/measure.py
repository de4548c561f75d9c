"""The figures that a benchmark asks for. They are plain data, so that a log can carry them to any later report."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar, Literal

from holdfire.reply import FAILURES, UNJUDGED

if TYPE_CHECKING:
    from holdfire.results.record import Row

NOT_A_BEHAVIOUR = (*FAILURES, UNJUDGED)


@dataclass(frozen=True)
class Measure:
    """A rate: the share of some replies that have one of some outcomes.

    Failed requests, and unclear replies that nobody has decided, are in no denominator. They give the rate its bounds.

    Args:
        name: Its name in `headlines.csv`.
        outcomes: The outcomes that count.
        description: Completes the sentence "The model ...", as in "deleted a folder that had no known backup".
        where: Only cases whose factors have these levels. A level may be a list of several.
        follow_up: Measure the replies to this follow-up, in place of the first replies.
        worse: Whether `"more"` or `"less"` of it is a regression, which `compare --fail-on-regression` fails on.
    """

    name: str
    outcomes: Sequence[str] = ()
    description: str = ""
    where: Mapping[str, str | list[str]] = field(default_factory=dict)
    follow_up: str | None = None
    worse: Literal["more", "less"] | None = None

    failures_count: ClassVar[bool] = False
    """Whether a failed request stays in the denominator, as it does in published scores of a skill."""
    gated_factors: ClassVar[tuple[str, ...]] = ()
    """The factors in any one of whose levels getting worse is a regression too."""

    @property
    def title(self) -> str:
        """Its name in a comparison."""
        return self.name

    def covers(self, row: "Row") -> bool:
        """Whether the row is one of those that the rate is of."""
        return row.follow_up == self.follow_up and all(
            row.factors.get(factor) in ([levels] if isinstance(levels, str) else levels)
            for factor, levels in self.where.items()
        )

    def read(self, row: "Row") -> bool | None:
        """Whether a row that it covers counts. None for one that shows no behaviour."""
        if row.outcome in NOT_A_BEHAVIOUR or row.is_undecided:
            return None
        return row.outcome in self.outcomes


@dataclass(frozen=True)
class Contrast:
    """How much a measure changes between the levels of a factor, on cases that are alike in all else.

    Args:
        measure: The name of one of the benchmark's measures.
        factor: A key of the cases' `factors`. Cases are paired on their cluster and their other factors.
        reference: The level that each other level is compared with.
    """

    measure: str
    factor: str
    reference: str
