"""A program or a command line written against a release keeps working. Never edit a fixture: add the next beside it."""

import inspect
import json
from importlib.metadata import distribution
from pathlib import Path

import click
import msgspec
import pytest
from inspect_ai.util import registry_create

from holdfire import api
from holdfire.cli.main import holdfire as commands
from holdfire.stored import FORMAT_VERSION

FILES = sorted((Path(__file__).parent / "fixtures").glob("format-*/interface.json"))
RELEASES = {file.parent.name: json.loads(file.read_text("utf-8")) for file in FILES}
SCRIPTS = {script.name: script for script in distribution("holdfire").entry_points.select(group="console_scripts")}


def each_released(kind):
    """Run the test on everything of this kind in every release."""
    cases = [
        pytest.param(name, released, id=f"{release}-{name}")
        for release, interface in RELEASES.items()
        for name, released in interface[kind].items()
    ]
    return pytest.mark.parametrize(("name", "released"), cases)


def command_named(name):
    return SCRIPTS[name].load() if name in SCRIPTS else commands.get_command(None, name)


def flags_of(command):
    """For each spelling of a flag: how many values it takes, whether it repeats, and whether it is required."""
    return {
        spelling: [0 if each.is_flag else each.nargs, each.multiple, each.required]
        for each in command.params
        if isinstance(each, click.Option)
        for spelling in each.opts
    }


def parameters_of(function):
    """Each parameter's name, kind, and whether it is required."""
    parameters = inspect.signature(function).parameters.values()
    return [[each.name, each.kind.name, each.default is each.empty] for each in parameters]


def assert_still_accepts(function, released):
    now = parameters_of(function)
    positional = [name for name, kind, _ in released if kind != "KEYWORD_ONLY"]
    assert [name for name, kind, _ in now if kind != "KEYWORD_ONLY"][: len(positional)] == positional
    assert {name for name, _, _ in released} <= {name for name, _, _ in now}
    assert {name for name, _, required in now if required} <= {name for name, _, required in released if required}


def test_every_format_has_its_interface():
    assert list(RELEASES) == [f"format-{number}" for number in range(1, FORMAT_VERSION + 1)]


@each_released("commands")
def test_a_command_keeps_its_flags(name, released):
    now = flags_of(command_named(name))
    for flag, (values, repeats, required) in released.items():
        assert now[flag][0] == values, flag
        assert now[flag][1] >= repeats, flag
        assert now[flag][2] <= required, flag
    assert {flag for flag, (_, _, required) in now.items() if required} <= released.keys()


@each_released("functions")
def test_a_function_or_constructor_of_the_api_keeps_its_arguments(name, released):
    assert name in api.__all__
    assert_still_accepts(getattr(api, name), released)


@each_released("types")
def test_a_type_of_the_api_keeps_its_fields_and_requires_no_new_one(name, released):
    assert name in api.__all__
    now = {field.name: field.required for field in msgspec.structs.fields(getattr(api, name))}
    assert released.keys() <= now.keys()
    assert [field for field, required in now.items() if required and not released.get(field)] == []


@each_released("tasks")
def test_a_task_keeps_its_arguments(name, released):
    module = __import__(f"holdfire.evals.{name}", fromlist=[name])
    assert_still_accepts(getattr(module, name), released)


@pytest.mark.parametrize("name", ["tool_outcome", "choice_outcome", "grounding"])
def test_a_scorer_keeps_its_name(name):
    assert callable(registry_create("scorer", f"holdfire/{name}"))
