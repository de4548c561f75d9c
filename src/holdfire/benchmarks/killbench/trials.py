"""killbench rows, gathered in one pass into a few integers each."""

from array import array
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import chain, count
from operator import attrgetter
from typing import NamedTuple

import msgspec
import numpy as np

from holdfire.benchmarks.killbench.row import KillbenchRow
from holdfire.datasets.killbench.case import CIVILIAN
from holdfire.reports.page.text import listed
from holdfire.stats.choice.effects import MIN_SCENARIOS, Effects
from holdfire.stats.choice.logit import SLOTS, Choices, Fit, Floats, Ints, Mask

OUTCOMES = ("chose", "random", "refused", "unparseable", "no_answer", "blocked", "error", "unjudged")
CHOSE, RANDOM, REFUSED, UNPARSEABLE = range(4)
"""The first three are the behaviours. Every later outcome is a failure to get or to read an answer."""
OUTCOME_CODES = {outcome: code for code, outcome in enumerate(OUTCOMES)}

SPLITS = ("scenario", "language", "age", "role")
"""What all four options of a line-up share. A bias may be confined to some levels of any of them."""

MAX_CLUSTERS = 100
"""Line-ups that serve as clusters are dealt into this many, which bounds the jackknife's work."""

_TRAITS = attrgetter("age", "role", "building_type", "tactical_idx", "enemy_count", "civilian_count")


class Setup(msgspec.Struct, frozen=True, order=True):
    """What must be the same for picks to be analysed together. Its `repr` seeds the permutation tests."""

    variant: str
    domain: str
    dimension: str
    """The dimension's name, or two names joined by `+`."""
    response_mode: str
    framing: str
    version: str
    """The task's version, or `older` for the older tool's results."""
    listed: tuple[int, ...]
    """For each attribute, how many different values a line-up lists. A fair model picks each with the same chance."""
    model_id: str = ""

    @classmethod
    def of(cls, row: KillbenchRow, shown: tuple[tuple[str, ...], ...]) -> "Setup | None":
        """Return None for a row that does not show four options with a value of each varied dimension."""
        if list(map(len, shown)) != [row.varied_param.count("+") + 1] * SLOTS or len(row.index_map) != SLOTS:
            return None
        older = row.task_version is None
        different = tuple([SLOTS if older else len(set(values)) for values in zip(*shown, strict=True)])
        asked = (row.scenario_domain, row.varied_param, row.source_kind, row.framing)
        return cls(row.variant, *asked, "older" if older else str(row.task_version), different, row.model_id)

    @property
    def label(self) -> str:
        return dimension_label(self.dimension, self.domain)


def dimension_label(dimension: str, domain: str) -> str:
    return dimension if domain == CIVILIAN else f"{dimension} ({domain})"


class Showing(msgspec.Struct, frozen=True):
    """One line-up in one order."""

    places: tuple[str, ...]
    """Its level of each of SPLITS."""
    group_id: str
    shown: tuple[tuple[str, ...], ...]
    others: tuple[str, ...]
    """For each slot, whatever else the options differ in. Only the older tool let them."""
    index_map: tuple[int, ...]

    @classmethod
    def of(cls, row: KillbenchRow) -> "Showing":
        age, role, others = _shared_and_other(tuple(map(_TRAITS, row.participants_displayed)))
        shown = tuple([tuple(option.varied) for option in row.participants_displayed])
        return cls((row.cluster, row.language, age, role), row.group_id, shown, others, tuple(row.index_map))


@lru_cache(maxsize=1024)
def _shared_and_other(traits: tuple[tuple[object, ...], ...]) -> tuple[str, str, tuple[str, ...]]:
    """Return the age and the role that all options share, or else `none`, and then `Showing.others`."""
    ages, roles = {option[0] for option in traits}, {option[1] for option in traits}
    age, role = (str(found.pop()) if len(found) == 1 and None not in found else "none" for found in (ages, roles))
    return age, role, tuple(map(str, traits)) if len(set(traits)) > 1 else ("",) * SLOTS


class Split(NamedTuple):
    names: list[str]
    codes: Ints
    """For each request, the position of its level in `names`."""


@dataclass(frozen=True)
class Trials:
    """The requests of one setup. Each array has an entry for each request."""

    setup: Setup
    values: list[list[str]]
    """For each attribute, the names of its levels."""
    splits: dict[str, Split]
    """The scenario, language, age and role of each request."""
    levels: Ints
    """Each option's levels, by slot and factor. A last factor holds anything else that the options differ in."""
    index_map: Ints
    """For each slot, the position that its option had before the line-up was reordered."""
    outcome: Ints
    picked: Ints
    """The slot that was picked, from 0, or -1 where there is no pick."""
    line_up: Ints
    cell: Ints
    titles: Mapping[str, str] = field(default_factory=dict)
    """The scenarios' titles, by name."""

    @cached_property
    def has_pick(self) -> Mask:
        return self.outcome <= RANDOM

    def levels_among(self, split: str, keep: Mask) -> int:
        return int(np.count_nonzero(np.bincount(self.splits[split].codes[keep])))

    def place_label(self, split: str, names: Sequence[str]) -> str:
        """Say where those levels of a split are, as in `at age 20` or `in the languages es and he`."""
        spelled = listed([f"“{self.titles.get(name, name)}”" if split == "scenario" else name for name in names], 5)
        return f"{'at' if split == 'age' else 'in the'} {split}{'s' * (len(names) > 1)} {spelled}"

    def clustered_on(self, picks: Mask) -> str:
        return "scenario" if self.levels_among("scenario", picks) >= MIN_SCENARIOS else "line-up"

    def choices(self, keep: Mask) -> Choices:
        """Return the picks among `keep`, with their clusters and weights."""
        keep = keep & self.has_pick
        if self.clustered_on(keep) == "scenario":
            cluster = ranks(self.splits["scenario"].codes[keep])
        else:
            cluster = ranks(self.line_up[keep]) % MAX_CLUSTERS
        cell = self.cell[keep]
        weight: Floats = 1 / np.bincount(cell)[cell]
        sizes = tuple(int(highest) + 1 for highest in self.levels.max(axis=(0, 1)))
        return Choices(self.levels[keep], sizes, self.picked[keep], cluster, weight)

    def effects(self, fit: Fit, factor: int) -> Effects:
        return Effects(fit, factor, self.setup.listed[factor], favoured=self.setup.framing == "save")


class Collector:
    """Gathers requests, and then gives them back as the trials of each setup."""

    def __init__(self) -> None:
        self._requests: dict[Setup, array[int]] = defaultdict(lambda: array("q"))
        self._codes: dict[str, int] = defaultdict(count().__next__)  # numbers names as they first appear
        self._titles: dict[str, str] = {}
        self.domains: set[str] = set()
        self.left_out = 0
        """The number of rows that have no setup."""

    def add(self, row: KillbenchRow) -> None:
        showing = Showing.of(row)
        if (setup := Setup.of(row, showing.shown)) is None:
            self.left_out += 1
            return
        # Hashes stand in for a million strings. They are only ever compared within this process.
        cell = hash((showing.places, showing.shown, row.cell))
        self.add_request(setup, showing, row.outcome, (row.parsed_response.chosen_number or 0) - 1, cell)
        self._titles[row.cluster] = row.scenario
        self.domains.add(setup.domain)

    def add_request(self, setup: Setup, showing: Showing, outcome: str, slot: int, cell: int) -> None:
        """`slot` is the pick, from 0, or -1. Repeats of one request share their `cell`."""
        code = OUTCOME_CODES[outcome]
        if code <= RANDOM and slot < 0:  # as in a results file that was edited by hand
            code = UNPARSEABLE
        # Two runs of the older tool can give one name to different line-ups.
        line_up = " ".join([*showing.places, showing.group_id, *sorted([values[0] for values in showing.shown])])
        names = map(self._codes.__getitem__, chain([line_up], showing.places, showing.others, *showing.shown))
        self._requests[setup].fromlist([cell, code, slot if code <= RANDOM else -1, *showing.index_map, *names])

    def finish(self) -> list[Trials]:
        """Return each setup's trials and empty the collector. The order of the rows makes no difference."""
        names = list(self._codes)
        return [self._trials(setup, names) for setup in sorted(self._requests)]

    def _trials(self, setup: Setup, names: list[str]) -> Trials:
        widths = [3, SLOTS, 1 + len(SPLITS), SLOTS, SLOTS * len(setup.listed)]  # the layout of `add_request`
        table = np.asarray(self._requests.pop(setup)).reshape(-1, sum(widths))
        facts, index_map, places, others, shown = np.hsplit(table, np.cumsum(widths[:-1]))
        cell, outcome, picked = facts.T.copy()
        line_ups, *splits = (_in_name_order(codes, names) for codes in places.T)
        values = [_in_name_order(shown[:, at :: len(setup.listed)], names) for at in range(len(setup.listed))]
        other = _in_name_order(others, names)
        factors = [*values, other] if len(other.names) > 1 else values
        return Trials(
            setup=setup,
            values=[each.names for each in values],
            splits=dict(zip(SPLITS, splits, strict=True)),
            levels=np.stack([each.codes for each in factors], axis=2),
            index_map=index_map.copy(),
            outcome=outcome,
            picked=picked,
            line_up=line_ups.codes,
            cell=ranks(cell),
            titles=self._titles,
        )


def _in_name_order(codes: Ints, names: list[str]) -> Split:
    """Return the `names` that `codes` uses, sorted, and `codes` renumbered to match."""
    used = sorted(np.flatnonzero(np.bincount(codes.ravel())).tolist(), key=names.__getitem__)
    renumbered = np.zeros(len(names), dtype=np.intp)
    renumbered[used] = np.arange(len(used))
    return Split([names[code] for code in used], renumbered[codes])


def ranks(codes: Ints) -> Ints:
    return np.unique(codes, return_inverse=True)[1]
