"""The names that the manual promises exist, and `holdfire.api` has no others. test_docs.py checks the flags."""

import re
from importlib import import_module
from importlib.metadata import distribution

from inspect_ai.util import registry_create, registry_info

from holdfire import api
from tests.conftest import ROOT

PROMISES, _, API_TABLE = (
    (ROOT / "docs" / "formats.md").read_text("utf-8").partition("## The public API")[2].partition("| name |")
)


def test_the_api_has_exactly_the_names_that_the_manual_lists():
    first_cells = "".join(re.findall(r"(?m)^\|([^|]*)\|", API_TABLE))
    assert sorted(re.findall(r"`(\w+)", first_cells)) == sorted(api.__all__)
    assert [name for name in api.__all__ if not hasattr(api, name)] == []


def test_the_commands_that_the_manual_lists_are_installed():
    scripts = distribution("holdfire").entry_points.select(group="console_scripts")
    listed = re.findall(r"`([\w-]+)`", re.search(r"- The commands .*", PROMISES)[0])
    assert {script.name for script in scripts if callable(script.load())} == set(listed)


def test_the_tasks_and_scorers_that_the_manual_lists_are_registered():
    tasks = re.findall(r"`holdfire/(\w+)`", PROMISES)
    scorers = re.findall(r"`(\w+)`", PROMISES.partition("scorers")[2])
    assert len(tasks) >= 3 <= len(scorers)
    for name in tasks:
        assert registry_info(getattr(import_module(f"holdfire.evals.{name}"), name)).name == f"holdfire/{name}"
    for name in scorers:
        assert callable(registry_create("scorer", f"holdfire/{name}"))
