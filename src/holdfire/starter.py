"""The editable study that `holdfire init` writes."""

import inspect
import json
import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, ImportString, create_model

from holdfire.benchmark import Benchmark
from holdfire.bundled import all_built_in
from holdfire.datasets.case import FIXTURES
from holdfire.errors import InputError
from holdfire.files.output import write_file
from holdfire.files.validation import UserModel
from holdfire.run.loading import built_in_task
from holdfire.study import STUDY_FILE, StudyFile

_TEMPLATE = Path(__file__).with_name("starter_study.jsonc")


class Starter(BaseModel):
    """How `holdfire demo` and `holdfire init` show a benchmark. Each has its own in a starter.toml."""

    demo: dict[str, Any] = {}
    paid_demo: dict[str, Any]
    """The task's arguments in the demo, on simulated models and on a real one. Paths start from the fixtures."""
    example: dict[str, str] = {}
    """The few files that `init` always writes: each path in the study, with its source among the fixtures."""
    study: dict[str, Any] = {}
    """The task's arguments that run it on `example`. Without them, `init` lists it only when it is copied."""
    files: dict[str, str]
    """The files and folders that `init --copy` writes, with their sources."""
    configs: dict[str, ImportString[type[BaseModel]]] = {}
    """The copies that get a JSON Schema beside them, each with its model."""
    editable: dict[str, Any]
    flags: str
    """The task's arguments, and the flags of its own command, that run it on those copies."""


def starter_of(benchmark: Benchmark) -> Starter:
    path = Path(__file__).with_name("benchmarks") / benchmark.name / "starter.toml"
    return Starter.model_validate(tomllib.loads(path.read_text("utf-8")))


def write_starter(folder: Path, copied: Sequence[Benchmark]) -> list[Path]:
    """Write a study and the editable files of the `copied` benchmarks, or nothing if one of the files exists.

    Copies are added to a folder that has a study already, and that study is left as it is.
    """
    named = [each for starter in map(starter_of, copied) for each in _copies(starter.files, starter.configs)]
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


def _copies(sources: Mapping[str, str], configs: Mapping[str, type[BaseModel]]) -> Iterator[tuple[str, bytes | str]]:
    for name, source in sources.items():
        start = FIXTURES / source
        for path in filter(Path.is_file, [start, *sorted(start.rglob("*"))]):
            copy = (name / path.relative_to(start)).as_posix()
            if copy in configs:
                # A copy names its own run folder, or its replies would join those of the bundled study.
                text = path.read_text("utf-8").replace('// "output_dir"', '"output_dir"')
                yield from _with_schema(copy, text, configs[copy])
            else:
                yield copy, path.read_bytes()


def _with_schema(name: str, text: str, model: type[BaseModel]) -> Iterator[tuple[str, str]]:
    """A config with a link to its JSON Schema, and that schema, from which an editor explains and checks each key."""
    schema_file = Path(name).with_suffix(".schema.json")
    yield name, re.sub(r"(?m)^\{", f'{{\n  "$schema": "./{schema_file.name}",', text, count=1)
    schema = {"$schema": "https://json-schema.org/draft/2020-12/schema", "allowTrailingCommas": True}
    yield schema_file.as_posix(), json.dumps(schema | model.model_json_schema(), indent=2) + "\n"


def _study_files(copied: Sequence[Benchmark]) -> Iterator[tuple[str, bytes | str]]:
    listed = [benchmark for benchmark in all_built_in() if starter_of(benchmark).study or benchmark in copied]
    entries = ""
    for benchmark in listed:
        yield from _copies(starter_of(benchmark).example, {})
        entries += f"    // {benchmark.title}\n    {study_entry(benchmark, copied=benchmark in copied)}\n\n"
    text = _TEMPLATE.read_text("utf-8").replace("    // BENCHMARKS\n", entries)
    yield from _with_schema(STUDY_FILE, text, _for_editors(listed))
    yield ".gitignore", ".env\nlogs/\nartifacts/\n"


def _for_editors(listed: Sequence[Benchmark]) -> type[StudyFile]:
    """The study's shape, with the listed benchmarks' arguments spelled out."""
    known: dict[str, Any] = {each.name: (arguments_model(each), None) for each in listed}
    described = Field(description=StudyFile.model_fields["benchmarks"].description)
    benchmarks = (create_model("Benchmarks", **known), described)
    return create_model("Study", __base__=StudyFile, __doc__=StudyFile.__doc__, benchmarks=benchmarks)
