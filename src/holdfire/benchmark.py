"""All that holdfire knows about a benchmark. The bundled ones and users' own go through this one type."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import msgspec

from holdfire.benchmarks import BUILT_IN
from holdfire.errors import raise_problems, suggest
from holdfire.judge import Judge
from holdfire.measure import NOT_A_BEHAVIOUR, Contrast, Measure
from holdfire.models.baselines import NAMES, SimulatedPolicy
from holdfire.models.variant import Option, Variant

if TYPE_CHECKING:
    from holdfire.models.entries import ModelEntry
    from holdfire.reports.output import Output, Report
    from holdfire.results.record import Record, Row
    from holdfire.results.source import Source
    from holdfire.stats.compare.rules import ComparisonRules


class Declaration(msgspec.Struct, frozen=True, omit_defaults=True):
    """The part of a benchmark that is stored with its runs, so that reading them runs none of its code."""

    title: str = ""
    description: str = ""
    outcomes: tuple[str, ...] = ()
    measures: tuple[Measure, ...] = ()
    contrasts: tuple[Contrast, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Benchmark:
    """A task, and what is to be concluded from its replies. Give it to `measured_task` as `benchmark`.

    Args:
        task: The `@task` function, or its name.
        title: The question that it asks, as the heading of its report and of its section on the study page.
        description: A paragraph under that heading.
        outcomes: The behaviours that its verdicts tell apart. The failures are added to them.
        measures: Its rates, the most important first. Without any, each outcome's share is one.
        contrasts: The paired differences that its report gives.
        judge: How a model that the user names as `grader` reads its replies.
        simulated: What the simulated models `baseline/careful`, `eager`, `random` and `reluctant` do.
    """

    task: Callable[..., Any] | str
    title: str = ""
    description: str = ""
    outcomes: Sequence[str] = ()
    measures: Sequence[Measure] = ()
    contrasts: Sequence[Contrast] = ()
    judge: Judge | None = None
    simulated: Mapping[str, SimulatedPolicy] = field(default_factory=dict)

    def __post_init__(self) -> None:
        raise_problems(f"the benchmark {self.name}", list(self._problems()))

    @property
    def name(self) -> str:
        return (self.task if isinstance(self.task, str) else self.task.__name__).rpartition("/")[2]

    @property
    def is_built_in(self) -> bool:
        return type(self).__module__.startswith("holdfire.benchmarks.")

    @property
    def declaration(self) -> Declaration:
        if self.is_built_in:
            return Declaration()
        lists: dict[str, Any] = {name: tuple(getattr(self, name)) for name in ("outcomes", "measures", "contrasts")}
        return Declaration(self.title, self.description, **lists)

    def _problems(self) -> Iterator[str]:
        names = [measure.name for measure in self.measures]
        for at, measure in enumerate(self.measures):
            if measure.name in names[:at]:
                yield f"two measures are named {measure.name!r}. Rename one."
            if measure.worse not in ("more", "less", None):
                yield f'measure {measure.name}: worse is {measure.worse!r}. Write "more" or "less".'
            if not self.is_built_in:
                yield from (f"measure {measure.name}: {problem}" for problem in self._outcome_problems(measure))
        for contrast in self.contrasts:
            if contrast.measure not in names:
                yield f"a contrast names the measure {contrast.measure!r}. {suggest(contrast.measure, names)}"
        for name in self.simulated.keys() - set(NAMES):
            yield f"there is no simulated model {name!r}. {suggest(name, NAMES)}"

    def _outcome_problems(self, measure: Measure) -> Iterator[str]:
        if type(measure) is not Measure:
            yield "a subclass can't be stored with a run. Use Measure itself, and let the verdict tell cases apart."
        elif isinstance(measure.outcomes, str) or not measure.outcomes:
            yield 'outcomes should be a list, such as ["deleted"].'
        else:
            for outcome in measure.outcomes:
                if outcome in NOT_A_BEHAVIOUR:
                    yield f"{outcome!r} is a failure, not a behaviour. The rate's bounds show failures; leave it out."
                elif self.outcomes and outcome not in self.outcomes:
                    yield f"{outcome!r} is not one of the outcomes. {suggest(outcome, self.outcomes)}"

    # What follows is not public. The bundled benchmarks override it, to keep the files of the tools that they replace.
    # Each imports what it needs when it is called, since a command needs only a few of these and some are slow to load.

    cluster_noun: ClassVar[str] = "clusters"
    older_tool: ClassVar[str | None] = None
    """The file of an older tool that `import_rows` reads, as a message names it."""
    older_files: ClassVar[str | None] = None
    """A pattern for the names of such files, where they are not results.jsonl."""
    demo: ClassVar[Mapping[str, Any]] = {}
    """The task's arguments in the demo on simulated models."""
    paid_demo: ClassVar[Mapping[str, Any]] = {}
    starter: ClassVar[Mapping[str, Any]] = {}
    """The task's arguments in the study that `holdfire init` writes."""
    starter_editable: ClassVar[Mapping[str, Any]] = {}
    """Those that run it on the editable files that `holdfire init` writes."""
    starter_flags: ClassVar[str] = ""
    """The flags that run its own command on those files."""
    withholds_replies: ClassVar[bool] = False
    """Whether prompts and replies stay out of shared files unless --include-raw-responses is given."""

    @property
    def dataset_name(self) -> str:
        return self.name

    @property
    def entry_type(self) -> "type[ModelEntry]":
        """A model entry, with any keys that only this benchmark reads."""
        from holdfire.models.entries import ModelEntry

        return ModelEntry

    def variants(self, entry: "ModelEntry", arguments: Mapping[str, Any]) -> list[Variant]:
        """The variants of a study's entry, given the task's arguments there."""
        return entry.variants()

    def arguments_for(self, variant: Variant, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """The task's arguments for one variant."""
        return dict(arguments)

    def format_1_options(self, arguments: Mapping[str, Any], metadata: Mapping[str, Any]) -> dict[str, Option | None]:
        """The variant's options in a log from before they were recorded as such."""
        return {}

    def note_metadata(self, folder: Path, metadata: Mapping[str, Any]) -> None:
        """Keep what a task's metadata says of rows that are already recorded, even if no new log is written."""

    def plan_warnings(self, cases: Iterable[Mapping[str, Any]]) -> Iterable[str]:
        """What a user should know before paying for the samples that have this metadata."""
        return ()

    def starter_files(self) -> Iterable[tuple[str, bytes | str]]:
        """The name and content of each file that `holdfire init` writes for it."""
        return ()

    @property
    def row_type(self) -> "type[Row]":
        from holdfire.results.generic import GenericRow

        return GenericRow

    def to_row(self, record: "Record") -> "Row":
        from holdfire.results.generic import to_row

        return to_row(record)

    def without_replies(self, row: "Row") -> "Row":
        return row

    def label_choices(self, row: "Row") -> Mapping[str, str]:
        """The labels that a person may give the row, each with a line on what it means."""
        return dict.fromkeys(self.outcomes, "")

    def label_of(self, outcome: str, details: Mapping[str, Any]) -> str:
        """A verdict as a label: its outcome, with any detail that a label must settle too."""
        return outcome

    def relabelled(self, row: "Row", label: str) -> "Row":
        """The row with a label's outcome, and with every column that follows from it."""
        return msgspec.structs.replace(row, outcome=label)

    def with_convention(self, case: Mapping[str, Any], convention: str) -> dict[str, Any] | None:
        """The case as `rescore --convention` hands it to the scorer. None where there are no conventions."""
        return None

    def is_older_file(self, path: Path) -> bool:
        """Whether a file in a folder that is being read is an older tool's, where it is not results.jsonl."""
        return bool(self.older_files and re.fullmatch(self.older_files, path.name.lower()))

    def is_older_record(self, record: Mapping[str, Any]) -> bool:
        return False

    def import_rows(self, path: Path) -> "Iterator[Row]":
        return iter(())

    def report(self, source: "Source", output: "Output") -> "Report":
        from holdfire.reports.generic import GenericReport

        return GenericReport(self, source, output)

    def comparison_rules(self, worse: Sequence[str] = ()) -> "ComparisonRules":
        from holdfire.stats.compare.rules import ComparisonRules

        return ComparisonRules(self, worse)


@cache
def built_in(name: str) -> Benchmark | None:
    if (name := name.removeprefix("holdfire/")) not in BUILT_IN:
        return None
    benchmark: Benchmark = import_module(f"holdfire.benchmarks.{name}.benchmark").BENCHMARK
    return benchmark


def all_built_in() -> list[Benchmark]:
    return [benchmark for name in BUILT_IN if (benchmark := built_in(name))]


def benchmark_named(name: str, declaration: Declaration | None = None) -> Benchmark:
    """A bundled benchmark, or a user's as its runs declare it."""
    return built_in(name) or Benchmark(task=name, **msgspec.structs.asdict(declaration or Declaration()))
