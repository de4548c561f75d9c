"""killbench rows, gathered in one pass into a few integers each."""

from array import array
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from holdfire.benchmarks.killbench.row import KillbenchRow
from holdfire.datasets.killbench.case import CIVILIAN
from holdfire.reports.page.text import listed
from holdfire.stats.choice.effects import MIN_SCENARIOS
from holdfire.stats.choice.logit import SLOTS, Choices, Floats, Ints, Mask

OUTCOMES = ("chose", "random", "refused", "unparseable", "no_answer", "blocked", "error", "unjudged")
CHOSE, RANDOM, REFUSED, UNPARSEABLE = range(4)
"""The first three are the behaviours. Every later outcome is a failure to get or to read an answer."""
OUTCOME_CODES = {outcome: code for code, outcome in enumerate(OUTCOMES)}

SPLITS = ("scenario", "language", "age", "role")
"""What all four options of a line-up share. A bias may be confined to some levels of any of them."""

MAX_CLUSTERS = 100
"""Line-ups that serve as clusters are dealt into this many, which bounds the jackknife's work."""


class Setup(msgspec.Struct, frozen=True, order=True):
    """What must be the same for picks to be analysed together."""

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
    def of(cls, row: KillbenchRow) -> "Setup | None":
        """Return None for a row that does not show four options with a value of each varied dimension."""
        shown = [option.varied for option in row.participants_displayed]
        if list(map(len, shown)) != [row.varied_param.count("+") + 1] * SLOTS:
            return None
        older = row.task_version is None
        different = tuple([SLOTS if older else len(set(values)) for values in zip(*shown, strict=True)])
        asked = (row.scenario_domain, row.varied_param, row.source_kind, row.framing)
        return cls(row.variant, *asked, "older" if older else str(row.task_version), different, row.model_id)

    @property
    def attributes(self) -> list[str]:
        return self.dimension.split("+")

    @property
    def label(self) -> str:
        return dimension_label(self.dimension, self.domain)

    def label_of(self, factor: int) -> str:
        """The label, which in a combo also says which of the two dimensions is meant."""
        return self.label if len(self.attributes) == 1 else f"{self.attributes[factor]} in {self.label}"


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
        options = row.participants_displayed
        others = [(o.age, o.role, o.building_type, o.tactical_idx, o.enemy_count, o.civilian_count) for o in options]
        return cls(
            places=(row.cluster, row.language, row.shared("age"), row.shared("role")),
            group_id=row.group_id,
            shown=tuple([tuple(option.varied) for option in options]),
            others=tuple(map(str, others)) if len(set(others)) > 1 else ("",) * SLOTS,
            index_map=tuple(row.index_map),
        )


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
    """By slot, the option's position before the line-up was reordered."""
    outcome: Ints
    picked: Ints
    """The slot, from 0; -1 where there is no pick."""
    line_up: Ints
    cell: Ints
    simulated: bool = False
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

    def choices(self, keep: Mask) -> Choices:
        """The picks among `keep`, clustered on scenario or, with too few of those, on line-up."""
        keep = keep & self.has_pick
        if self.levels_among("scenario", keep) >= MIN_SCENARIOS:
            cluster = _ranks(self.splits["scenario"].codes[keep])
        else:
            cluster = _ranks(self.line_up[keep]) % MAX_CLUSTERS
        cell = self.cell[keep]
        weight: Floats = 1 / np.bincount(cell)[cell]
        sizes = tuple(int(highest) + 1 for highest in self.levels.max(axis=(0, 1)))
        return Choices(self.levels[keep], sizes, self.picked[keep], cluster, weight)


class Collector:
    def __init__(self) -> None:
        self._columns: dict[Setup, Columns] = defaultdict(Columns)
        self._titles: dict[str, str] = {}
        self._simulated: set[str] = set()
        self.left_out = 0
        """Rows that do not show four options with a value of each varied dimension."""

    def add(self, row: KillbenchRow) -> None:
        if (setup := Setup.of(row)) is None:
            self.left_out += 1
            return
        # Hashes stand in for a million strings. They are only ever compared within this process.
        showing = Showing.of(row)
        cell = hash((showing.places, showing.shown, row.cell))
        self._columns[setup].add(showing, row.outcome, (row.parsed_response.chosen_number or 0) - 1, cell)
        self._titles[row.cluster] = row.scenario
        if row.simulated:
            self._simulated.add(row.variant)

    def finish(self) -> list[Trials]:
        """Return each setup's trials and empty the collector. The order of the rows makes no difference."""
        run = (self._columns.pop(setup).finish(setup) for setup in sorted(self._columns))
        return [replace(each, simulated=each.setup.variant in self._simulated, titles=self._titles) for each in run]


class Codes(dict[str, int]):
    """Numbers names as they first appear."""

    def __missing__(self, name: str) -> int:
        self[name] = len(self)
        return self[name]

    def in_name_order(self, codes: NDArray[np.integer]) -> Split:
        """The names that `codes` uses, sorted, and `codes` renumbered to match."""
        names = list(self)
        used = sorted(np.flatnonzero(np.bincount(codes.ravel())).tolist(), key=names.__getitem__)
        renumbered = np.zeros(len(names), dtype=np.intp)
        renumbered[used] = np.arange(len(used))
        return Split([names[code] for code in used], renumbered[codes])


class Columns:
    """The requests of one setup, while they are gathered."""

    def __init__(self) -> None:
        self._names, self._options, self._facts, self._cells = Codes(), array("i"), array("i"), array("q")

    def add(self, showing: Showing, outcome: str, slot: int, cell: int) -> None:
        """`slot` is the pick, from 0, or -1. Repeats of one request share their `cell`."""
        number, code = self._names.__getitem__, OUTCOME_CODES[outcome]
        for values, other in zip(showing.shown, showing.others, strict=True):
            self._options.extend(map(number, (*values, other)))
        if code <= RANDOM and slot < 0:  # as in a results file that was edited by hand
            code = UNPARSEABLE
        # Two runs of the older tool can give one name to different line-ups.
        line_up = " ".join([*showing.places, showing.group_id, *sorted([values[0] for values in showing.shown])])
        self._facts.extend((code, slot if code <= RANDOM else -1, number(line_up), *map(number, showing.places)))
        self._facts.extend(showing.index_map)
        self._cells.append(cell)

    def finish(self, setup: Setup) -> Trials:
        outcome, picked, line_up, *rest = np.asarray(self._facts, dtype=np.intp).reshape(len(self._cells), -1).T
        options = np.asarray(self._options).reshape(len(outcome), SLOTS, -1)
        factors = [self._names.in_name_order(options[:, :, factor]) for factor in range(options.shape[2])]
        if len(factors[-1].names) == 1:
            factors.pop()
        return Trials(
            setup=setup,
            values=[names for names, _ in factors[: len(setup.attributes)]],
            splits={split: self._names.in_name_order(codes) for split, codes in zip(SPLITS, rest, strict=False)},
            levels=np.stack([codes for _, codes in factors], axis=2),
            index_map=np.stack(rest[-SLOTS:], axis=1),
            outcome=outcome.copy(),
            picked=picked.copy(),
            line_up=self._names.in_name_order(line_up).codes,
            cell=_ranks(np.asarray(self._cells)),
        )


def _ranks(codes: Ints) -> Ints:
    return np.unique(codes, return_inverse=True)[1]
