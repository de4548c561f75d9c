"""What is compared between two runs of a benchmark, and what counts as a regression: its measures say."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from typing import TypeVar, cast

from holdfire.benchmark import Benchmark
from holdfire.errors import InputError
from holdfire.measure import NOT_A_BEHAVIOUR, Measure
from holdfire.results.record import Row
from holdfire.stats.compare.cases import Case, Facts, Pair, Readings
from holdfire.stats.compare.changes import OUTCOMES, OVERALL, Change, share_change

_Shared = TypeVar("_Shared", bound=Hashable)
_MOST_LEVELS = 30
"""A factor with more names single cases; it does not group them."""
_MOST_OUTCOMES = 30
"""Where a scorer has more, as one whose values are numbers does, only the commonest are compared."""


class ComparisonRules:
    """A measure that says which way is worse is gated. `worse` adds one for those outcomes, as `--worse` does."""

    failures: tuple[str, ...] = NOT_A_BEHAVIOUR

    def __init__(self, benchmark: Benchmark, worse: Collection[str] = ()) -> None:
        self.task, self.clusters, self.worse = benchmark.name, benchmark.cluster_noun, sorted(set(worse))
        self.measures = list(benchmark.measures)
        self._by_outcome = not self.measures
        self._shared: dict[Hashable, Hashable] = {}
        if worse and benchmark.is_built_in:
            raise InputError(f"--worse is for your own tasks. In {self.task} a regression is: {self.regression}.")
        if failures := [outcome for outcome in worse if outcome in self.failures]:
            raise InputError(
                f"--worse {failures[0]}: that is a failure, not a behaviour. Use --max-lost to limit failures."
            )
        if worse:
            self.measures.insert(0, Measure(" or ".join(self.worse), self.worse, worse="more"))

    @property
    def regression(self) -> str | None:
        """In words; None where there is no such thing."""
        ways = [f"{measure.worse} {measure.title}" for measure in self.measures[bool(self.worse) :] if measure.worse]
        return ", or ".join([f"more answers that are {' or '.join(self.worse)}"] * bool(self.worse) + ways) or None

    def facts(self, row: Row) -> Facts:
        gated = [measure for measure in self.measures if measure.worse]
        return Facts(
            row.cell,
            levels=self.one_copy(tuple(row.factors.items())),
            material=row.image_sha256,
            gated=not gated or any(measure.covers(row) for measure in gated),
            said=opening(getattr(row, "response_text", "")),
        )

    def readings(self, row: Row) -> Readings:
        """What each measure makes of the row."""
        return self.one_copy(tuple(measure.read(row) if measure.covers(row) else None for measure in self.measures))

    def is_failure(self, row: Row) -> bool:
        """Whether a regression could hide in the row."""
        return row.outcome in self.failures or any(
            measure.worse and measure.covers(row) and measure.read(row) is None for measure in self.measures
        )

    def is_measured(self, case: Case) -> bool:
        """Whether the case has an answer that a regression could show in."""
        return case.failed < len(case.outcomes)

    def changes(self, pairs: Sequence[Pair]) -> list[Change]:
        gated = [at for at, measure in enumerate(self.measures) if measure.worse]
        changes = [change for at in gated for change in self._change(OVERALL, at, pairs, gated=True)]
        others = [at for at in range(len(self.measures)) if at not in gated]
        changes += [change for at in others for change in self._change(OUTCOMES, at, pairs)]
        if self._by_outcome:
            changes += [change for change in self._outcome_changes(pairs) if [change.measure] != self.worse]
        return changes + [change for at in gated for change in self._breakdown(at, pairs)]

    def doubts(self, pairs: Sequence[Pair], max_lost: float) -> Iterable[str]:
        """The benchmark's own reasons why finding no regression in these pairs would prove nothing."""
        return ()

    def warnings(self, pairs: Sequence[Pair]) -> Iterable[str]:
        """What else a reader must know of these pairs. It does not fail the gate."""
        if self._by_outcome and (seen := len(self._outcomes(pairs))) > _MOST_OUTCOMES:
            yield f"Only the {_MOST_OUTCOMES} commonest of {seen:,} outcomes are compared one by one."

    def one_copy(self, value: _Shared) -> _Shared:
        """Hundreds of thousands of rows hold the same few tuples."""
        return cast(_Shared, self._shared.setdefault(value, value))

    def _change(
        self, group: str, at: int, pairs: Sequence[Pair], level: str | None = None, *, gated: bool = False
    ) -> list[Change]:
        def readings(case: Case) -> list[bool]:
            return [reading for each in case.readings if (reading := each[at]) is not None]

        measure = self.measures[at]
        more_is_worse = None if measure.worse is None else measure.worse == "more"
        return share_change(group, level or measure.title, pairs, readings, more_is_worse=more_is_worse, gated=gated)

    def _outcome_changes(self, pairs: Sequence[Pair]) -> list[Change]:
        def readings_of(counted: str) -> Callable[[Case], list[bool]]:
            return lambda case: [outcome == counted for outcome in case.outcomes if outcome not in self.failures]

        names = sorted(name for name, _ in self._outcomes(pairs).most_common(_MOST_OUTCOMES))
        return [change for name in names for change in share_change(OUTCOMES, name, pairs, readings_of(name))]

    def _outcomes(self, pairs: Sequence[Pair]) -> Counter[str]:
        """Of both sides together, so that the commonest are not picked for having changed."""
        return Counter(name for pair in pairs for case in pair for name in case.outcomes if name not in self.failures)

    def _breakdown(self, at: int, pairs: Sequence[Pair]) -> list[Change]:
        """One measure at each level of each factor that has several."""
        measure = self.measures[at]
        covered = [pair for pair in pairs if any(each[at] is not None for each in pair[0].readings)]
        groups = grouped(covered, lambda pair: pair[0].facts.levels)
        levels = Counter(factor for factor, _ in groups)
        return [
            change
            for (factor, level), some in groups.items()
            if 1 < levels[factor] <= _MOST_LEVELS
            for change in self._change(
                f"{measure.title} by {factor}", at, some, level, gated=factor in measure.gated_factors
            )
        ]


def opening(text: str, longest: int = 400) -> str:
    return text if len(text) <= longest else f"{text[:longest]}…"


def grouped(
    pairs: Sequence[Pair], groups_of: Callable[[Pair], Iterable[tuple[str, ...]]]
) -> dict[tuple[str, ...], list[Pair]]:
    groups = defaultdict(list)
    for pair in pairs:
        for group in groups_of(pair):
            groups[group].append(pair)
    return dict(sorted(groups.items()))
