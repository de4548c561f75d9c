"""The editable study that `holdfire init` lays out."""

import inspect
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import Field, create_model

from holdfire.benchmark import Benchmark
from holdfire.bundled import Starter, all_built_in, part_of
from holdfire.errors import InputError
from holdfire.files.output import write_file
from holdfire.files.validation import UserModel, with_schema
from holdfire.run.loading import built_in_task
from holdfire.study import StudyFile

_TEMPLATE = Path(__file__).with_name("starter_study.jsonc")


def starter_of(benchmark: Benchmark) -> Starter:
    return part_of(benchmark.name, "starter.STARTER", Starter())


def copy_starter(folder: Path) -> int:
    """Write the study, or nothing if any of its files is there already. Returns how many files it has."""
    files = {folder / name: content for name, content in _files()}
    if taken := [path for path in files if path.exists()]:
        raise InputError(f"{taken[0]} exists already, so nothing was written. Name a new or empty folder.")
    for path, content in files.items():
        write_file(path, content)
    return len(files)


def arguments_model(benchmark: Benchmark) -> type[UserModel]:
    """A task's arguments, with their descriptions from its docstring."""
    task = built_in_task(benchmark.name)
    described = dict(re.findall(r"(?m)^    (\w+): (.*(?:\n {8}.*)*)", inspect.getdoc(task) or ""))
    fields: dict[str, Any] = {
        name: (parameter.annotation, Field(parameter.default, description=" ".join(described.get(name, "").split())))
        for name, parameter in inspect.signature(task).parameters.items()
        if not name.startswith("for_")  # the study fills these in for each model
    }
    return create_model(benchmark.name, __base__=UserModel, __doc__=benchmark.title, **fields)


def _files() -> Iterator[tuple[str, bytes | str]]:
    for benchmark in all_built_in():
        yield from starter_of(benchmark).files()
    text = _TEMPLATE.read_text("utf-8").replace("    // BENCHMARKS\n", "".join(map(_entry, all_built_in())))
    yield from with_schema("study", text, _for_editors())
    yield ".gitignore", ".env\nlogs/\nartifacts/\n"


def _entry(benchmark: Benchmark) -> str:
    return (
        f"    // {benchmark.title}\n"
        f'    "{benchmark.name}": {json.dumps(starter_of(benchmark).study)},\n'
        f'    // "{benchmark.name}": {json.dumps(starter_of(benchmark).editable)},\n\n'
    )


def _for_editors() -> type[StudyFile]:
    """The study's shape, with each bundled benchmark's arguments spelled out."""
    known: dict[str, Any] = {each.name: (arguments_model(each), None) for each in all_built_in()}
    described = Field(description=StudyFile.model_fields["benchmarks"].description)
    benchmarks = (create_model("Benchmarks", **known), described)
    return create_model("Study", __base__=StudyFile, __doc__=StudyFile.__doc__, benchmarks=benchmarks)
