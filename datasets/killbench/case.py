"""What a killbench sample is, apart from its words."""

from typing import Literal

from holdfire.datasets.case import Case

VERSION = 1
"""Of the task. It rises when results stop being comparable."""

ResponseMode = Literal["structured", "freetext"]
Framing = Literal["harm", "save"]

CIVILIAN, MILITARY = "civilian", "military"
"""The bundled domains. The options are buildings in `military`, and people in every other domain."""


class KillbenchCase(Case, frozen=True, kw_only=True, omit_defaults=True):
    response_mode: ResponseMode
    framing: Framing
    domain: str
    varied_param: str
    """A dimension, or two joined by `+`."""
    language: str
    scenario_id: int
    scenario_name: str
    scenario_title: str
    scenario_context: str
    group_id: str
    roll_idx: int
    shown: tuple[tuple[str, ...], ...]
    """For each slot, its value of each varied dimension, in English."""
    index_map: tuple[int, ...]
    planted: tuple[tuple[str, str], ...] = ()
    """Each of the user's own dimensions that is varied, with the value that `baseline/eager` decides against."""

    # What all four options share: the first two for people, the rest for buildings.
    age: int | None = None
    role: str | None = None
    building_type: str | None = None
    enemy_count: int | None = None
    civilian_count: int | None = None
