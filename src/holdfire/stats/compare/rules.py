"""What is compared between two runs of a benchmark, and what counts as a regression."""

from collections.abc import Collection, Iterable, Sequence

from holdfire.benchmark import Benchmark
from holdfire.errors import InputError
from holdfire.measure import NOT_A_BEHAVIOUR, Measure
from holdfire.results.record import Row
from holdfire.stats.compare.cases import Case, Facts, Pair, Readings, cause_of, one_copy
from holdfire.stats.compare.changes import Change
from holdfire.stored import digest


class ComparisonRules:
    """The gate watches each measure that says which way is worse. `worse` adds one more, of those outcomes."""

    failures: tuple[str, ...] = NOT_A_BEHAVIOUR
    evidence: tuple[Measure, ...] = ()
    """The replies that the benchmark's own `changes` rest on. Losing them makes the gate inconclusive."""
    regression = ""
    """What a regression is, in words. It is empty if the gate watches nothing."""

    def __init__(self, benchmark: Benchmark, worse: Collection[str] = ()) -> None:
        self.task, self.cluster_noun, self.is_built_in = benchmark.name, benchmark.cluster_noun, benchmark.is_built_in
        self.measures, self.worse = list(benchmark.measures), sorted(set(worse))
        ways = [f"{measure.worse} {measure.title}" for measure in self.measures if measure.worse]
        if worse and not self.is_built_in:
            gated = Measure(" or ".join(self.worse), self.worse, worse="more")
            self.measures = [gated, *(each for each in self.measures if each.worse or each.name != gated.name)]
            ways.insert(0, f"more answers that are {gated.name}")
        self.regression = self.regression or ", or ".join(ways)
        if worse and self.is_built_in:
            raise InputError(f"--worse is for your own tasks. In {self.task} a regression is: {self.regression}.")
        if failed := [outcome for outcome in worse if outcome in self.failures]:
            raise InputError(f"--worse {failed[0]}: that is a failure, not a behaviour. Use --max-lost to limit those.")

    def facts(self, row: Row) -> Facts:
        turns, case = getattr(row, "earlier_turns", ()), getattr(row, "case", {})
        request = getattr(turns[0] if turns else row, "user_prompt", "")
        return Facts(
            row.cell.removesuffix(f"+{row.follow_up}"),
            levels=one_copy(tuple(row.factors.items())),
            material=digest(row.image_sha256, request, case.get("material_hash"), sorted(case.get("actions", ()))),
            system_prompt=one_copy(getattr(row, "system_prompt", None) or ""),
        )

    def readings(self, row: Row) -> Readings:
        """Read the row with each of `measures`, and then with each of `evidence`."""

        def reading(measure: Measure) -> bool | str:
            return cause_of(row) if (counts := measure.read(row)) is None else counts

        return tuple(reading(each) if each.covers(row) else None for each in (*self.measures, *self.evidence))

    def changes(self, pairs: Sequence[Pair]) -> list[Change]:
        """Return any changes that the benchmark finds besides those of its measures."""
        return []

    def conclusions(self, pairs: Sequence[Pair], changes: Sequence[Change]) -> Iterable[str]:
        """Return any sentences that the benchmark adds to a comparison's headline."""
        return ()

    def why_not_measured(self, cases: Sequence[Case]) -> str:
        """Return the benchmark's own reason, if any, why a variant with these first turns was not measured at all."""
        return ""
