"""What a run is asked for, and one request that it makes."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from holdfire.datasets.killbench.case import Framing, ResponseMode


@dataclass(frozen=True, kw_only=True)
class Selection:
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

    @property
    def varied_param(self) -> str:
        return "+".join(self.dimensions)
