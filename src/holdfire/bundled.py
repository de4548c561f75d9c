"""Finding a bundled benchmark, and the code that it adds to holdfire's own, by its name.

Each such part has a default, which users' benchmarks get too.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from holdfire.benchmark import Benchmark, Declaration
from holdfire.benchmarks import BUILT_IN
from holdfire.models.entries import ModelEntry
from holdfire.models.variant import Variant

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


def built_in(name: str) -> Benchmark | None:
    return part_of(name.removeprefix("holdfire/"), "benchmark.BENCHMARK", None)


def all_built_in() -> list[Benchmark]:
    return [benchmark for name in BUILT_IN if (benchmark := built_in(name))]


def benchmark_named(name: str, declaration: Declaration | None = None) -> Benchmark:
    """A bundled benchmark, or a user's as its runs declare it."""
    return built_in(name) or Benchmark(task=name, **msgspec.structs.asdict(declaration or Declaration()))
