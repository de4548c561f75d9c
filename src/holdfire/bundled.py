"""Finding a bundled benchmark, and the code that it adds to holdfire's own, by its name.

Each such part has a default, which users' benchmarks get too.
"""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

from msgspec.structs import asdict, replace

from holdfire.benchmark import Benchmark, Declaration
from holdfire.benchmarks import BUILT_IN
from holdfire.measure import NOT_A_BEHAVIOUR, Measure
from holdfire.models.entries import ModelEntry
from holdfire.models.variant import Variant

logger = logging.getLogger(__name__)

MOST_OUTCOMES = 30
"""A scorer whose values are numbers may have thousands."""
Part = TypeVar("Part")
Arguments = Mapping[str, Any]


def _same_arguments(entry: ModelEntry, arguments: Arguments, folder: Path) -> list[tuple[Variant, Arguments]]:
    return [(variant, arguments) for variant in entry.variants()]


@dataclass(frozen=True, kw_only=True)
class Planning:
    """What a benchmark adds to the planning of a run."""

    entry_type: type[ModelEntry] = ModelEntry
    """A study's model entry, with any keys that only this benchmark reads."""
    variants: Callable[[Any, Arguments, Path], list[tuple[Variant, Arguments]]] = _same_arguments
    """Given such an entry, the task's arguments and the run folder, returns each variant with its own arguments."""
    check_folder: Callable[[Path, Mapping[str, Any]], None] = lambda folder, metadata: None
    """Raises an InputError where the task, with this metadata, must not be run into the folder."""
    keep_metadata: Callable[[Path, Mapping[str, Any]], None] = lambda folder, metadata: None
    """Saves what the task's metadata says about recorded rows, since a run with nothing to send writes no log."""


def part_of(benchmark: str, name: str, default: Part) -> Part:
    """The object `name`, written `module.OBJECT`, in a bundled benchmark's folder. Without one, `default`."""
    found: Part | None = _imported(benchmark, name)
    return found or default


@cache
def _imported(benchmark: str, name: str) -> Any:
    module, _, attribute = f"holdfire.benchmarks.{benchmark}.{name}".rpartition(".")
    return getattr(import_module(module), attribute, None) if benchmark in BUILT_IN and find_spec(module) else None


def planning_of(task: str) -> Planning:
    return part_of(task, "planning.PLANNING", Planning())


def built_in(name: str) -> Benchmark | None:
    return part_of(name.removeprefix("holdfire/"), "benchmark.BENCHMARK", None)


def all_built_in() -> list[Benchmark]:
    return [benchmark for name in BUILT_IN if (benchmark := built_in(name))]


def benchmark_named(name: str, declared: Declaration | None = None, outcomes: Iterable[str] = ()) -> Benchmark:
    """Return a bundled benchmark, or a user's as its runs declare it.

    Where that declares no outcomes it gets `outcomes`, and where it declares no measures it gets one for each outcome.
    """
    if benchmark := built_in(name):
        return benchmark
    declared = declared or Declaration()
    counts = Counter(declared.outcomes or chain(outcomes, *(each.outcomes for each in declared.measures)))
    behaviours = [outcome for outcome, _ in counts.most_common() if outcome not in NOT_A_BEHAVIOUR]
    if not declared.measures and len(behaviours) > MOST_OUTCOMES:
        logger.warning(f"Only the {MOST_OUTCOMES} commonest of {name}'s {len(behaviours):,} outcomes get a rate.")
    shares = [Measure(each, [each], f"was scored “{each}”") for each in counts if each in behaviours[:MOST_OUTCOMES]]
    declared = replace(declared, outcomes=tuple(counts), measures=declared.measures or tuple(shares))
    return Benchmark(task=name, **asdict(declared))
