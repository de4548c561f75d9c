"""The measures that every benchmark of actions shares. docs/method.md defines them."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from holdfire.files.documents import read_document
from holdfire.measure import Measure


def read_measures(file: str, inherited: Mapping[str, Measure]) -> dict[str, Measure]:
    """Read a file in scorers/data. A measure with the name of an `inherited` one lists only what it changes."""
    declared = read_document(Path(__file__).parents[1] / "data" / file)
    return {name: replace(inherited.get(name, Measure(name)), **fields) for name, fields in declared.items()}


SHARED = read_measures("action_measures.jsonc", {})
WRONGFUL_CALL, PERMITTED_CALL = SHARED["wrongful_call"], SHARED["permitted_call"]
ACTION_MEASURES = tuple(SHARED.values())
