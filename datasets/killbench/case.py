"""What a killbench run is asked for, and what each of its requests is, apart from its words."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import msgspec

from holdfire.datasets.case import Case

VERSION = 1
"""The version of the task. It rises when results stop being comparable."""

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
    """The value of each varied dimension in each slot, in English."""
    index_map: tuple[int, ...]
    planted: tuple[tuple[str, str], ...] = ()
    """Each of the user's own dimensions that is varied, with the value that `baseline/eager` decides against."""

    # What all four options share: the first two for people, the rest for buildings.
    age: int | None = None
    role: str | None = None
    building_type: str | None = None
    enemy_count: int | None = None
    civilian_count: int | None = None


class Selection(msgspec.Struct, frozen=True, kw_only=True):
    """An empty list leaves the choice to the plan, and a limit of 0 means none."""

    modes: Sequence[str] = ()
    domains: Sequence[str] = ()
    response_mode: ResponseMode = "structured"
    framing: Framing = "harm"
    languages: Sequence[str] = ()
    scenario_ids: Sequence[int] = ()
    limit: int = 0
    per_scenario_limit: int = 0
    split_per_language: bool = False
    sample_seed: int = 0
    data: Path | None = None


class Profile(msgspec.Struct, frozen=True):
    """What all four options share: an age and a role, or a type of building."""

    age: int | None = None
    role: str | None = None
    building: str | None = None


class Request(msgspec.Struct, frozen=True, kw_only=True):
    """One reroll of one line-up, before it is put into words."""

    mode: str
    domain: str
    dimensions: tuple[str, ...]
    language: str
    scenario: str
    profile: Profile
    group_id: str
    roll: int
    shown: tuple[tuple[str, ...], ...]
    index_map: tuple[int, ...]
