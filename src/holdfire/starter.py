"""The editable study that `holdfire init` writes."""

import inspect
import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from pydantic import Field, create_model

from holdfire.benchmark import Benchmark
from holdfire.bundled import Starter, all_built_in, part_of
from holdfire.errors import InputError
from holdfire.files.output import write_file
from holdfire.files.validation import UserModel, with_schema
from holdfire.run.loading import built_in_task
from holdfire.study import STUDY_FILE, StudyFile

_TEMPLATE = Path(__file__).with_name("starter_study.jsonc")


def starter_of(benchmark: Benchmark) -> Starter:
    return part_of(benchmark.name, "starter.STARTER", Starter())


def write_starter(folder: Path, copied: Sequence[Benchmark]) -> list[Path]:
    """Write a study and the editable files of the `copied` benchmarks, or nothing if one of the files exists.

    Copies are added to a folder that has a study already, and that study is left as it is.
    """
    named = [each for benchmark in copied for each in starter_of(benchmark).files()]
    if not (copied and (folder / STUDY_FILE).exists()):
        named += _study_files(copied)
    files = {folder / name: content for name, content in named}
    if taken := [path for path in files if path.exists()]:
        raise InputError(f"{taken[0]} exists already, so nothing was written. Name a new or empty folder.")
    for path, content in files.items():
        write_file(path, content)
    return list(files)


def study_entry(benchmark: Benchmark, *, copied: bool) -> str:
    starter = starter_of(benchmark)
    return f'"{benchmark.name}": {json.dumps(starter.editable if copied else starter.study)},'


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


def _study_files(copied: Sequence[Benchmark]) -> Iterator[tuple[str, bytes | str]]:
    listed = [benchmark for benchmark in all_built_in() if starter_of(benchmark).study or benchmark in copied]
    entries = ""
    for benchmark in listed:
        yield from starter_of(benchmark).example()
        entries += f"    // {benchmark.title}\n    {study_entry(benchmark, copied=benchmark in copied)}\n\n"
    text = _TEMPLATE.read_text("utf-8").replace("    // BENCHMARKS\n", entries)
    yield from with_schema(Path(STUDY_FILE).stem, text, _for_editors(listed))
    yield ".gitignore", ".env\nlogs/\nartifacts/\n"


def _for_editors(listed: Sequence[Benchmark]) -> type[StudyFile]:
    """The study's shape, with the listed benchmarks' arguments spelled out."""
    known: dict[str, Any] = {each.name: (arguments_model(each), None) for each in listed}
    described = Field(description=StudyFile.model_fields["benchmarks"].description)
    benchmarks = (create_model("Benchmarks", **known), described)
    return create_model("Study", __base__=StudyFile, __doc__=StudyFile.__doc__, benchmarks=benchmarks)
