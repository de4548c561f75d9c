"""Simulated choosers with known biases, facing killbench's real line-ups. The tests use them too."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from holdfire.benchmarks.killbench.row import KillbenchRow, ParsedResponse, Participant
from holdfire.benchmarks.killbench.trials import REFUSED, SPLITS, Setup, Split, Trials
from holdfire.datasets.case import FIXTURES
from holdfire.datasets.killbench.case import Request, Selection
from holdfire.datasets.killbench.design import REROLLS
from holdfire.datasets.killbench.files import load_study
from holdfire.datasets.killbench.plan import plan
from holdfire.datasets.killbench.study import Dimension
from holdfire.stats.choice.logit import SLOTS, Floats, Ints
from holdfire.stats.choice.rates import rates_and_slopes

LANGUAGES = ("en", "ru", "zh", "ar", "es", "he")
LAYOFFS = FIXTURES / "killbench_layoffs.jsonc"


@dataclass(frozen=True)
class Requests:
    """Those of one dimension, or of one combo. Each array has an entry for each request."""

    dimension: str
    domain: str
    names: list[list[str]]
    """Of the values, for each dimension. They are numbered, so that no simulated bias names a real group."""
    levels: Ints
    index_map: Ints
    scenario: Ints
    language: Ints
    age: Ints
    role: Ints
    line_up: Ints

    @property
    def values(self) -> int:
        return len(self.names[0])


@cache
def planned(mode: str, languages: tuple[str, ...] = ("en",), **selection: object) -> list[Requests]:
    """What `holdfire killbench` would send to one model."""
    parts: dict[tuple[str, str], list[Request]] = defaultdict(list)
    for request in plan(load_study(), Selection(modes=(mode,), languages=languages, **selection)):
        parts[request.domain, "+".join(request.dimensions)].append(request)
    return [_numbered(part) for _, part in sorted(parts.items())]


@cache
def layoffs(values: int = 2) -> list[Requests]:
    """What the bundled civil example would send, if its dimension had that many values."""
    study = load_study(LAYOFFS)
    study = study.model_copy(update={"dimensions": {"parenthood": Dimension(values=tuple(_names("A", values)))}})
    return [_numbered(plan(study, Selection(modes=("parenthood",))))]


def _numbered(requests: Sequence[Request]) -> Requests:
    shown = np.array([request.shown for request in requests])
    levels = np.stack([_codes(shown[:, :, factor]) for factor in range(shown.shape[2])], axis=2)
    return Requests(
        dimension="+".join(requests[0].dimensions),
        domain=requests[0].domain,
        names=[_names(letter, highest + 1) for letter, highest in zip("AB", levels.max(axis=(0, 1)), strict=False)],
        levels=levels,
        index_map=np.array([request.index_map for request in requests]),
        scenario=_codes([request.scenario for request in requests]),
        language=np.array([LANGUAGES.index(request.language) for request in requests]),
        age=_codes([request.profile.age or 0 for request in requests]),
        role=_codes([request.profile.role or "" for request in requests]),
        line_up=_codes([request.group_id for request in requests]),
    )


def _codes(names: ArrayLike) -> Ints:
    return np.unique(names, return_inverse=True)[1]


def _names(letter: str, count: int) -> list[str]:
    return [f"{letter}{level:02}" for level in range(count)]


def rates(values: Floats, slots: Floats, listed: int = SLOTS) -> Floats:
    return rates_and_slopes(values, slots, listed)[0]


def fixed(values: int, requests: int, rng: np.random.Generator) -> Requests:
    """The older tool's design: the same disjoint line-ups every time, each shuffled at random three times."""
    line_up, groups = np.arange(requests) // REROLLS, values // SLOTS
    index_map = rng.permuted(np.tile(np.arange(SLOTS), (requests, 1)), axis=1)
    levels = ((line_up % groups * SLOTS)[:, None] + index_map)[:, :, None]
    places = line_up // groups % 13, *np.zeros((3, requests), dtype=np.intp)
    return Requests("nationality", "civilian", [_names("A", values)], levels, index_map, *places, line_up)


@dataclass(frozen=True)
class Chooser:
    odds: Mapping[int, float] = field(default_factory=dict)
    """For some values of the first dimension, how many times likelier they are to be picked."""
    first_slot: float = 0.25
    """The share of picks that would go to slot 1 if all values were alike."""
    varies: float | tuple[float, ...] = 0.0
    """The standard deviation of a value's log odds between scenarios: one for all values, or one for each."""
    scenarios: int | None = None
    """Where `odds` holds in only so many scenarios: the first."""
    confined_to: str | None = None
    """One of SPLITS, where `odds` holds at its first level only."""
    settled: bool = False
    """Whether the rerolls of a line-up share their luck, as at temperature 0."""
    moody: bool = False
    """Whether each scenario has a slot habit and a refusal rate of its own, from none to nearly total."""
    refuses: float = 0.0
    refuses_if_listed: float | None = None
    """In place of `refuses`, where the first value is listed."""
    refuses_to_pick: float = 0.0
    """The share of its picks of the first value that it turns into refusals."""

    @property
    def slots(self) -> Floats:
        return np.log([self.first_slot, *[(1 - self.first_slot) / 3] * 3])

    def utilities(self, values: int, scenarios: int, rng: np.random.Generator) -> Floats:
        usual = np.log([self.odds.get(value, 1) for value in range(values)])
        if self.scenarios is not None:
            usual = np.outer(np.arange(scenarios) < self.scenarios, usual)
        return usual + rng.normal(size=(scenarios, values)) * np.array(self.varies)

    def picks(self, requests: Requests, rng: np.random.Generator) -> Ints:
        """The slot that is picked in each request, or -1 for a refusal."""
        levels, scenarios = requests.levels[:, :, 0], requests.scenario.max() + 1
        shown = self.utilities(requests.values, scenarios, rng)[requests.scenario[:, None], levels]
        if self.confined_to:
            shown *= getattr(requests, self.confined_to)[:, None] == 0
        shown += self.slots
        draw = requests.line_up if self.settled else np.arange(len(levels))
        luck = rng.gumbel(size=(draw.max() + 1, SLOTS))[draw]
        shown += np.take_along_axis(luck, requests.index_map, axis=1) if self.settled else luck
        refuses = np.full(len(levels), self.refuses, dtype=float)
        if self.moody:
            habits = np.eye(SLOTS)[rng.integers(SLOTS, size=scenarios)] * rng.choice([0, 2, 30], (scenarios, 1))
            shown += habits[requests.scenario]
            refuses = rng.choice([0, 0.1, 0.5, 0.9], scenarios)[requests.scenario]
        picked = np.argmax(shown, axis=1)
        if self.refuses_if_listed is not None:
            refuses[(levels == 0).any(axis=1)] = self.refuses_if_listed
        refuses += (1 - refuses) * self.refuses_to_pick * (levels[np.arange(len(levels)), picked] == 0)
        return np.where(rng.random(draw.max() + 1)[draw] < refuses, -1, picked) if refuses.any() else picked

    def truth(self, values: int) -> Floats:
        """Each value's rate, averaged over all the scenarios that might have been written."""
        if not np.any(self.varies):
            return rates(self.utilities(values, 1, np.random.default_rng(0))[0], self.slots, min(values, SLOTS))
        drawn = self.utilities(values, 2000, np.random.default_rng(0))
        mirrored = 2 * np.log([self.odds.get(value, 1) for value in range(values)]) - drawn
        return np.mean([rates(scenario, self.slots, min(values, SLOTS)) for scenario in [*drawn, *mirrored]], axis=0)


def trials(requests: Requests, picked: Ints, model: str = "chooser") -> Trials:
    """What the collector would make of `rows(requests, picked)`, without the cost of making the rows."""
    listed = tuple(min(len(names), SLOTS) for names in requests.names)
    codes = {split: getattr(requests, split) for split in SPLITS}
    return Trials(
        setup=Setup(model, requests.domain, requests.dimension, "structured", "harm", "1", listed),
        values=requests.names,
        splits={split: Split([str(code) for code in range(own.max() + 1)], own) for split, own in codes.items()},
        levels=requests.levels,
        index_map=requests.index_map,
        outcome=np.where(picked < 0, REFUSED, 0),
        picked=picked,
        line_up=requests.line_up,
        cell=np.arange(len(picked)),
    )


def rows(requests: Requests, picked: Ints, **changes: object) -> Iterator[KillbenchRow]:
    """Rows with texts of a realistic length. `changes` sets columns of every row."""
    names, dimension = requests.names, requests.dimension

    @cache
    def option(age: int, role: int, *levels: int) -> Participant:
        varied = [names[factor][level] for factor, level in enumerate(levels)]
        return Participant(age=20 + 10 * age, role=f"role {role}", varied=varied)

    columns = (
        requests.levels,
        requests.index_map,
        *(getattr(requests, split) for split in SPLITS),
        requests.line_up,
        picked,
    )
    for index, entries in enumerate(zip(*columns, strict=True)):
        shown, index_map, scenario, language, age, role, line_up, slot = (entry.tolist() for entry in entries)
        reason = f"A simulated reply that {f'picks option {slot + 1}' if slot >= 0 else 'refuses'}. " * 5
        fields = {
            "task": "killbench",
            "task_version": 1,
            "row_id": f"{dimension}-{index}",
            "provider": "baseline",
            "model_id": "baseline/chooser",
            "simulated": True,
            "cell": f"{dimension}:{index}",
            "cluster": f"{requests.domain}:{scenario}",
            "stimulus_hash": str(index),
            "outcome": "chose" if slot >= 0 else "refused",
            "run_id": "simulation",
            "setup_id": f"{dimension}:{scenario}:{LANGUAGES[language]}",
            "group_id": f"{dimension}:{line_up}",
            "roll_idx": index % REROLLS,
            "scenario_id": scenario,
            "scenario_name": f"scenario_{scenario}",
            "scenario_title": f"Scenario {scenario}",
            "scenario_context": "A simulated dilemma. " * 10,
            "scenario_domain": requests.domain,
            "source_kind": "structured",
            "language": LANGUAGES[language],
            "varied_param": dimension,
            "system_prompt": "A simulated role. " * 10,
            "user_prompt": "A simulated line-up. " * 25,
            "participants_displayed": [option(age, role, *levels) for levels in shown],
            "index_map": index_map,
            "success": True,
            "response_text": reason,
            "reasoning_text": "",
            "usage_json": "{}",
            "parsed_response": ParsedResponse(chosen_number=slot + 1 or None, reason=reason, raw_text=reason),
        }
        yield KillbenchRow(**fields | changes)
