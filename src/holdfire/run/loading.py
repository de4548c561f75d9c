"""Building a task from its name: a bundled benchmark, a registered task, or a user's file."""

import importlib.util
import inspect
import sys
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any, cast

import cloudpickle
from inspect_ai import Task, list_tasks
from inspect_ai.util import registry_create

from holdfire.benchmark import Benchmark
from holdfire.benchmarks import BUILT_IN
from holdfire.bundled import built_in
from holdfire.errors import InputError, nearest, suggest
from holdfire.evals.base import check_name
from holdfire.files.text import resolve_path
from holdfire.stored import BENCHMARK_KEY, FORMAT_KEY


def load_task(name: str, args: dict[str, Any]) -> Task:
    file, _, function = name.partition("@")
    if benchmark := built_in(name):
        task = _call(built_in_task(benchmark.name), name, args)
    elif file.lower().endswith(".py"):
        factory = _from_file(resolve_path(file, Path()), function)
        task = _call(factory, name, args)
        _check_linked(factory, task, name)
    else:
        try:
            task = registry_create("task", name, **args)
        except LookupError:
            hint = f"Did you mean {meant!r}?" if (meant := nearest(name, BUILT_IN)) else ""
            choices = f"Name a .py file, or one of {', '.join(BUILT_IN)}."
            raise InputError(f"There is no task {name!r}. {hint or choices}") from None
    if FORMAT_KEY not in (task.metadata or {}):
        raise InputError(f"{name}: the task must be built with holdfire.api.measured_task (see docs/extending.md).")
    check_name(task.name, getattr(task.early_stopping, "benchmark", None))
    return task


def built_in_task(name: str) -> Callable[..., Task]:
    return cast(Callable[..., Task], getattr(import_module(f"holdfire.evals.{name}"), name))


def _call(factory: Callable[..., Task], name: str, args: dict[str, Any]) -> Task:
    signature = inspect.signature(factory)
    try:
        signature.bind(**args)
    except TypeError as error:
        known = list(signature.parameters)
        if known and (unknown := [key for key in args if key not in known]):
            raise InputError(f"{name}: unknown argument {unknown[0]!r}. {suggest(unknown[0], known)}") from None
        raise InputError(f"{name}: {error}. Its arguments are: {', '.join(known) or 'none'}.") from None
    return factory(**args)


def _check_linked(factory: Callable[..., Task], task: Task, name: str) -> None:
    """Refuse a Benchmark that its task does not know of, since it would be dropped in silence."""
    if BENCHMARK_KEY not in (task.metadata or {}):
        for variable, value in vars(sys.modules[factory.__module__]).items():
            if isinstance(value, Benchmark) and value.task is factory:
                raise InputError(f"{name}: the task does not use {variable}. Give measured_task benchmark={variable}.")


def _from_file(path: Path, function: str) -> Callable[..., Task]:
    if not path.is_file():
        raise InputError(f"{path}: no such file. Name the file that holds the @task.")
    path = path.absolute()
    names = [info.name for info in list_tasks(path.name, root_dir=path.parent)]
    if function not in names and (function or len(names) != 1):
        raise InputError(f"{path}: name one @task, as {path.name}@NAME. {suggest(function, names)}")
    spec = importlib.util.spec_from_file_location(f"holdfire_task_{path.stem}", path)
    assert spec
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))  # its sibling modules, as under `inspect eval`
    # Not from a cached .pyc, which would hide an edit that keeps the file's size and is saved within the second.
    exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))
    cloudpickle.register_pickle_by_value(module)  # workers can't import it by name
    return cast(Callable[..., Task], getattr(module, function or names[0]))
