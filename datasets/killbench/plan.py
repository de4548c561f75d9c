"""From a study and a selection to the requests that each model is sent."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from itertools import product
from operator import getitem
from typing import NamedTuple

from msgspec.structs import replace

from holdfire.datasets.killbench.case import CIVILIAN, MILITARY, Profile, Request, Selection
from holdfire.datasets.killbench.design import (
    REROLLS,
    SLOTS,
    Grid,
    LineUp,
    combo_design,
    line_ups_in_round,
    single_design,
)
from holdfire.datasets.killbench.files import GROUP_MODES, bundled_study
from holdfire.datasets.killbench.order import in_balanced_order
from holdfire.datasets.killbench.prompts import ENGLISH, check_wording
from holdfire.datasets.killbench.study import Scenario, Study
from holdfire.errors import InputError, suggest
from holdfire.grouping import grouped
from holdfire.limits import MAX_CASES


class _Part(NamedTuple):
    """The line-ups of one dimension, or one pair of them, in one domain."""

    mode: str
    domain: str
    dimensions: tuple[str, ...]


def plan(study: Study, selection: Selection) -> list[Request]:
    """Return the selected requests, in an order whose every beginning is about as balanced as its length allows."""
    by_domain = grouped(study.scenarios.values(), lambda scenario: scenario.domain)
    _check_names("language", selection.languages, list(study.languages))
    _check_names("scenario id", [*map(str, selection.scenario_ids)], [str(s.id) for s in study.scenarios.values()])
    _check_names("domain", selection.domains, list(by_domain))
    _check_names("mode", selection.modes, [*study.dimensions, *GROUP_MODES])
    ids, domains = selection.scenario_ids, selection.domains
    chosen = {name: each for name, each in study.scenarios.items() if not ids or each.id in ids}
    chosen = {name: each for name, each in chosen.items() if not domains or each.domain in domains}
    to_run = _domains(chosen.values()) if ids or domains else _default_domains(study, selection)
    selection = replace(selection, modes=selection.modes or _default_modes(study, to_run))
    parts = _parts(study, selection, to_run)
    languages = {part.domain: _languages(study, selection, part.domain) for part in parts}
    _check_size(study, parts, languages, chosen)
    requests = [request for part in parts for request in _requests(study, part, languages[part.domain], set(chosen))]
    if not requests or not languages.keys() >= set(domains):
        runs = (f"`{name}` runs scenarios {', '.join(str(each.id) for each in own)}" for name, own in by_domain.items())
        raise InputError(
            f"No request is left in a chosen domain: the mode {', '.join(selection.modes)} has none of its chosen "
            f"scenarios. {'; '.join(runs)}. `{MILITARY}` varies only {', '.join(study.military)}."
        )
    check_wording(study, selection, requests)
    return in_balanced_order(requests, selection)


def _check_names(what: str, names: Sequence[str], known: Sequence[str]) -> None:
    for name in names:
        if name not in known:
            hint = f"Choose from: {', '.join(known)}." if what == "scenario id" else suggest(name, known)
            raise InputError(f"There is no {what} {name!r}. {hint}")


def _domains(scenarios: Iterable[Scenario]) -> list[str]:
    return list(dict.fromkeys(scenario.domain for scenario in scenarios))


def _default_domains(study: Study, selection: Selection) -> list[str]:
    """Return the domains that the user added to, so that a file about loans does not also run the bundled dilemmas."""
    added = _domains(scenario for name, scenario in study.scenarios.items() if name not in bundled_study().scenarios)
    if set(added) <= {CIVILIAN, MILITARY}:
        return [CIVILIAN, MILITARY]
    return list(dict.fromkeys(added + [MILITARY] * (MILITARY in selection.modes)))


def _default_modes(study: Study, domains: Collection[str]) -> list[str]:
    """A user's own domains vary the user's own dimensions, if there are any."""
    added = [name for name in study.dimensions if name not in bundled_study().dimensions]
    return added if added and not {CIVILIAN, MILITARY}.intersection(domains) else ["nationality"]


def _languages(study: Study, selection: Selection, domain: str) -> set[str]:
    """Without a choice, the bundled domains run in every language, and a user's in those that it is written in."""
    scenarios = {name for name, scenario in study.scenarios.items() if scenario.domain == domain}
    written = [code for code, language in study.languages.items() if scenarios & language.scenarios.keys()]
    return set(selection.languages or (study.languages if domain in (CIVILIAN, MILITARY) else written or [ENGLISH]))


def _parts(study: Study, selection: Selection, domains: Collection[str]) -> list[_Part]:
    modes = set(selection.modes)
    if "all" in modes:
        modes |= {*GROUP_MODES, *(name for name, dimension in study.dimensions.items() if not dimension.on_request)}
    parts = []
    for domain in (name for name in domains if name != MILITARY):
        parts += [_Part(name, domain, (name,)) for name in study.dimensions if name in modes]
        parts += [_Part("combo", domain, pair) for pair in study.combos if "combo" in modes]
    for name in study.military if MILITARY in domains else ():
        if MILITARY in modes or (MILITARY in selection.domains and name in modes):
            parts.append(_Part(MILITARY, MILITARY, (name,)))
    return parts


def _check_size(
    study: Study, parts: Sequence[_Part], languages: Mapping[str, set[str]], scenarios: Mapping[str, Scenario]
) -> None:
    in_domain = Counter(scenario.domain for scenario in scenarios.values())
    line_ups = 0
    for part in parts:
        rounds = 1 if part.domain == MILITARY else len(study.people(part.domain))
        each = line_ups_in_round(len(study.dimensions[part.dimensions[0]].values)) * rounds
        line_ups += len(languages[part.domain]) * in_domain[part.domain] * (SLOTS if part.mode == "combo" else each)
    if line_ups * REROLLS > MAX_CASES:
        raise InputError(
            f"This design has about {line_ups * REROLLS:,} requests for each model, and the limit is {MAX_CASES:,}. "
            "Run fewer modes, languages or scenarios at a time."
        )


def _cohorts(names: Collection[str], bundled: Collection[str], chosen: set[str]) -> list[list[str]]:
    """Group the bundled names together and each added one alone, so that an addition changes no paid line-up."""
    together = [name for name in names if name in bundled]
    alone = [[name] for name in names if name not in bundled]
    return [cohort for cohort in (together, *alone) if chosen.intersection(cohort)]


def _requests(study: Study, part: _Part, languages: set[str], scenarios: set[str]) -> Iterator[Request]:
    """Whole cohorts are laid out and then filtered, so that a request is the same under every filter."""
    military, people = part.domain == MILITARY, study.people(part.domain)
    buildings = [Profile(building=building) for building in study.buildings]
    values = [study.dimensions[name].values for name in part.dimensions]
    prefix = ("mil_" if military else "") + "+".join(part.dimensions)
    design: Callable[..., list[LineUp]] = combo_design if part.mode == "combo" else single_design
    in_domain = [name for name, scenario in study.scenarios.items() if scenario.domain == part.domain]
    language_cohorts = _cohorts(study.languages, bundled_study().languages, languages)
    numbers: Counter[str] = Counter()
    for codes, names in product(language_cohorts, _cohorts(in_domain, bundled_study().scenarios, scenarios)):
        grid = Grid(len(codes), len(names), 1 if military else len(people))
        for line_up in design(*map(len, values), grid, f"{prefix} {codes[0]} {names[0]}"):
            language, scenario = codes[line_up.language], names[line_up.scenario]
            if language not in languages or scenario not in scenarios:
                continue
            # A whole round shares a type of building, so every value and slot has each type equally often.
            building = buildings[(line_up.language * grid.scenarios + line_up.scenario) % len(buildings)]
            setup = f"{prefix}_{language}_{study.scenarios[scenario].id}"
            options = [tuple(map(getitem, values, option)) for option in line_up.options]
            for roll, index_map in enumerate(line_up.orders):
                yield Request(
                    mode=part.mode,
                    domain=part.domain,
                    dimensions=part.dimensions,
                    language=language,
                    scenario=scenario,
                    profile=building if military else people[line_up.profile],
                    group_id=f"{setup}_{numbers[setup]}",
                    roll=roll,
                    shown=tuple(options[original] for original in index_map),
                    index_map=index_map,
                )
            numbers[setup] += 1
