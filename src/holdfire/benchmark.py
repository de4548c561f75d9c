"""A benchmark's declaration: the data that the report, the gate and the export read. Bundled ones have it too."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import msgspec

from holdfire.errors import raise_problems, suggest
from holdfire.judge import Judge
from holdfire.measure import NOT_A_BEHAVIOUR, Contrast, Measure
from holdfire.models.baselines import NAMES, SimulatedPolicy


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
        cluster_noun: What its clusters are, in the plural, as a comparison names them.
    """

    task: Callable[..., Any] | str
    title: str = ""
    description: str = ""
    outcomes: Sequence[str] = ()
    measures: Sequence[Measure] = ()
    contrasts: Sequence[Contrast] = ()
    judge: Judge | None = None
    simulated: Mapping[str, SimulatedPolicy] = field(default_factory=dict)
    cluster_noun: str = "clusters"

    def __post_init__(self) -> None:
        raise_problems(f"the benchmark {self.name}", list(self._problems()))

    @property
    def name(self) -> str:
        return (self.task if isinstance(self.task, str) else self.task.__name__).rpartition("/")[2]

    @property
    def is_built_in(self) -> bool:
        return isinstance(self.task, str) and self.task.startswith("holdfire/")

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
        elif isinstance(measure.outcomes, str) or not (measure.outcomes or measure.counts):
            yield 'outcomes should be a list, such as ["deleted"].'
        else:
            for outcome in measure.outcomes:
                if outcome in NOT_A_BEHAVIOUR:
                    yield f"{outcome!r} is a failure, not a behaviour. The rate's bounds show failures; leave it out."
                elif self.outcomes and outcome not in self.outcomes:
                    yield f"{outcome!r} is not one of the outcomes. {suggest(outcome, self.outcomes)}"
