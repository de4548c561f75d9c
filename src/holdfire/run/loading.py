"""From a task's name to the Task."""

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

from holdfire.errors import InputError, suggest
from holdfire.tasks import BUILT_IN, FORMAT_KEY


def load_task(name: str, args: dict[str, Any]) -> Task:
    file, _, function = name.partition("@")
    if (short := name.removeprefix("holdfire/")) in BUILT_IN:
        task = _call(getattr(import_module(f"holdfire.evals.{short}"), short), name, args)
    elif file.lower().endswith(".py"):
        task = _call(_from_file(Path(file), function), name, args)
    else:
        try:
            task = registry_create("task", name, **args)
        except LookupError:
            raise InputError(f"There is no task {name!r}. Name a .py file, or one of {', '.join(BUILT_IN)}.") from None
    if FORMAT_KEY not in (task.metadata or {}):
        raise InputError(f"{name}: the task must be built with holdfire.api.measured_task (see docs/extending.md).")
    return task


def _call(factory: Callable[..., Task], name: str, args: dict[str, Any]) -> Task:
    signature = inspect.signature(factory)
    try:
        signature.bind(**args)
    except TypeError as error:
        raise InputError(f"{name}: {error}. Its arguments are: {', '.join(signature.parameters) or 'none'}.") from None
    return factory(**args)


def _from_file(path: Path, function: str) -> Callable[..., Task]:
    if not path.is_file():
        raise InputError(f"{path}: no such file. Name the file that holds the @task.")
    path = path.absolute()
    names = [info.name for info in list_tasks(path.name, root_dir=path.parent)]
    if function not in names and (function or len(names) != 1):
        raise InputError(f"{path}: name one @task, as {path.name}@NAME. {suggest(function, names)}")
    spec = importlib.util.spec_from_file_location(f"holdfire_task_{path.stem}", path)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))  # its sibling modules, as under `inspect eval`
    spec.loader.exec_module(module)
    cloudpickle.register_pickle_by_value(module)  # workers can't import it by name
    return cast(Callable[..., Task], getattr(module, function or names[0]))
