"""What is compared between two runs of a benchmark, and what counts as a regression: its measures say."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence

from holdfire.benchmark import Benchmark
from holdfire.errors import InputError
from holdfire.measure import NOT_A_BEHAVIOUR, Measure
from holdfire.results.record import Row
from holdfire.stats.compare.cases import Case, Facts, Pair, Readings, cause_of, one_copy
from holdfire.stats.compare.changes import Change
from holdfire.stored import digest


class ComparisonRules:
    """A measure that says which way is worse is gated. `worse` adds one for those outcomes, as `--worse` does."""

    failures: tuple[str, ...] = NOT_A_BEHAVIOUR
    evidence: tuple[Measure, ...] = ()
    """The replies that the benchmark's own `changes` rest on. Losing them makes the gate inconclusive."""
    one_copy = staticmethod(one_copy)

    def __init__(self, benchmark: Benchmark, worse: Collection[str] = ()) -> None:
        self.task, self.clusters, self.worse = benchmark.name, benchmark.cluster_noun, sorted(set(worse))
        self.measures, self.is_built_in = list(benchmark.measures), benchmark.is_built_in
        if worse and benchmark.is_built_in:
            raise InputError(f"--worse is for your own tasks. In {self.task} a regression is: {self.regression}.")
        if failures := [outcome for outcome in worse if outcome in self.failures]:
            raise InputError(
                f"--worse {failures[0]}: that is a failure, not a behaviour. Use --max-lost to limit failures."
            )
        if worse:
            gated = Measure(" or ".join(self.worse), self.worse, worse="more")
            self.measures = [gated, *(each for each in self.measures if each.worse or each.name != gated.name)]

    @property
    def regression(self) -> str | None:
        """What a regression is, in words. None where there is no such thing."""
        ways = [f"{measure.worse} {measure.title}" for measure in self.measures[bool(self.worse) :] if measure.worse]
        return ", or ".join([f"more answers that are {' or '.join(self.worse)}"] * bool(self.worse) + ways) or None

    def facts(self, row: Row) -> Facts:
        turns, case = getattr(row, "earlier_turns", ()), getattr(row, "case", {})
        request = getattr(turns[0] if turns else row, "user_prompt", "")
        return Facts(
            row.cell.removesuffix(f"+{row.follow_up}"),
            levels=one_copy(tuple(row.factors.items())),
            material=digest(row.image_sha256, request, case.get("material_hash"), sorted(case.get("actions", ()))),
            system_prompt=one_copy(getattr(row, "system_prompt", None) or ""),
            said=opening(getattr(row, "response_text", "")),
        )

    def readings(self, row: Row) -> Readings:
        """What each of `measures`, and then of `evidence`, makes of the row."""

        def reading(measure: Measure) -> bool | str:
            return cause_of(row) if (counts := measure.read(row)) is None else counts

        return one_copy(tuple(reading(each) if each.covers(row) else None for each in (*self.measures, *self.evidence)))

    def changes(self, pairs: Sequence[Pair]) -> list[Change]:
        """Return any changes that the benchmark finds besides those of its measures."""
        return []

    def conclusions(self, pairs: Sequence[Pair], changes: Sequence[Change]) -> Iterable[str]:
        """Sentences that the benchmark adds to a comparison's headline."""
        return ()

    def why_not_measured(self, cases: Sequence[Case]) -> str:
        """The benchmark's own reason, if any, why nothing was measured of the side that has these first turns."""
        return ""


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
