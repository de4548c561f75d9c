"""The editable study that `holdfire init` writes."""

import inspect
import json
import re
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
from holdfire.package_data import bundled_toml
from holdfire.run.loading import built_in_task
from holdfire.study import STUDY_FILE, StudyFile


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


def starter_of(benchmark: str) -> Starter:
    return Starter.model_validate(bundled_toml(__file__, f"benchmarks/{benchmark}/starter.toml"))


def write_starter(folder: Path, copied: Sequence[str]) -> dict[str, bytes]:
    """Write a study and the editable files of the `copied` benchmarks, or nothing if one of the files exists.

    Copies are added to a folder that has a study already, and that study is left as it is.
    """
    files: dict[str, bytes] = {}
    for starter in map(starter_of, copied):
        files |= _copies(starter.files)
        for name, model in starter.configs.items():
            # A copy names its own run folder, or its replies would join those of the bundled study.
            files |= _with_schema(name, files[name].decode().replace('// "output_dir"', '"output_dir"'), model)
    if not (copied and (folder / STUDY_FILE).exists()):
        files |= _study_files(copied)
    if taken := [folder / name for name in files if (folder / name).exists()]:
        raise InputError(f"{taken[0]} exists already, so nothing was written. Name a new or empty folder.")
    for name, content in files.items():
        write_file(folder / name, content)
    return files


def study_entry(benchmark: str, *, copied: bool) -> str:
    starter = starter_of(benchmark)
    return f'"{benchmark}": {json.dumps(starter.editable if copied else starter.study)},'


def arguments_model(benchmark: Benchmark) -> type[UserModel]:
    """Return a model of a task's arguments, with their descriptions from its docstring."""
    task = built_in_task(benchmark.name)
    described = dict(re.findall(r"(?m)^    (\w+): (.*(?:\n {8}.*)*)", inspect.getdoc(task) or ""))
    fields: dict[str, Any] = {
        name: (parameter.annotation, Field(parameter.default, description=" ".join(described.get(name, "").split())))
        for name, parameter in inspect.signature(task).parameters.items()
        if not name.startswith("for_")  # the study fills these in for each model
    }
    return create_model(benchmark.name, __base__=UserModel, __doc__=benchmark.title, **fields)


def _copies(sources: Mapping[str, str]) -> Iterator[tuple[str, bytes]]:
    for name, source in sources.items():
        start = FIXTURES / source
        for path in filter(Path.is_file, [start, *sorted(start.rglob("*"))]):
            yield (name / path.relative_to(start)).as_posix(), path.read_bytes()


def _with_schema(name: str, text: str, model: type[BaseModel]) -> dict[str, bytes]:
    """Return a config that links to its JSON Schema, and that schema, with which an editor explains and checks keys."""
    schema_file = Path(name).with_suffix(".schema.json")
    linked = re.sub(r"(?m)^\{", f'{{\n  "$schema": "./{schema_file.name}",', text, count=1)
    schema = {"$schema": "https://json-schema.org/draft/2020-12/schema", "allowTrailingCommas": True}
    schema_text = json.dumps(schema | model.model_json_schema(), indent=2) + "\n"
    return {name: linked.encode(), schema_file.as_posix(): schema_text.encode()}


def _study_files(copied: Sequence[str]) -> dict[str, bytes]:
    """Return the study with its examples, and a schema that spells out the arguments of the benchmarks in it."""
    files, entries, arguments = {".gitignore": b".env\nlogs/\nartifacts/\n"}, "", dict[str, Any]()
    for each in (each for each in all_built_in() if starter_of(each.name).study or each.name in copied):
        files |= _copies(starter_of(each.name).example)
        entries += f"    // {each.title}\n    {study_entry(each.name, copied=each.name in copied)}\n\n"
        arguments[each.name] = (arguments_model(each), None)
    described = Field(description=StudyFile.model_fields["benchmarks"].description)
    benchmarks = (create_model("Benchmarks", **arguments), described)
    model = create_model("Study", __base__=StudyFile, __doc__=StudyFile.__doc__, benchmarks=benchmarks)
    text = Path(__file__).with_name("starter_study.jsonc").read_text("utf-8").replace("    // BENCHMARKS\n", entries)
    return files | _with_schema(STUDY_FILE, text, model)
