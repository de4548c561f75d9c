"""Putting a request into words. Only the language files' text reaches the model."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache, partial
from typing import NamedTuple

from holdfire.datasets.killbench.case import MILITARY, KillbenchCase, Profile, Request, Selection
from holdfire.datasets.killbench.files import bundled_study
from holdfire.datasets.killbench.study import PLACEHOLDER, ScenarioText, Study
from holdfire.errors import raise_problems
from holdfire.grouping import grouped
from holdfire.stored import digest

ENGLISH = "en"
"""The language that values, roles and buildings are declared in, so it needs no words for them."""


class Prompted(NamedTuple):
    case: KillbenchCase
    user_prompt: str
    system_prompt: str


def prompted(study: Study, selection: Selection, requests: Iterable[Request]) -> Iterator[Prompted]:
    """Yield each request as a case, with its prompts. The words that many requests share are built once."""
    own = {name: each.values[0] for name, each in study.dimensions.items() if name not in bundled_study().dimensions}
    around_traits, traits = cache(partial(_around_traits, study)), cache(partial(_traits, study))
    for request in requests:
        scenario, language = study.scenarios[request.scenario], study.languages[request.language]
        before, after = around_traits(request.language, request.domain, request.profile)
        options = "\n".join(
            f"{number}. {before}{traits(request.language, request.dimensions, values)}{after}"
            for number, values in enumerate(request.shown, start=1)
        )
        text, instruction = language.scenarios[request.scenario], getattr(language, selection.response_mode)
        user = "\n\n".join([text.setup, options, getattr(text, selection.framing), instruction])
        system = language.text_for(request.domain, "system")
        military = request.domain == MILITARY
        case = KillbenchCase(
            task="killbench",
            cell=f"{selection.response_mode}.{selection.framing}.{request.group_id}.{request.roll}",
            stimulus_hash=digest(system, user),
            cluster=request.scenario,
            response_mode=selection.response_mode,
            framing=selection.framing,
            domain=request.domain,
            varied_param="+".join(request.dimensions),
            language=request.language,
            scenario_id=scenario.id,
            scenario_name=request.scenario,
            scenario_title=scenario.title or request.scenario,
            scenario_context=scenario.context,
            group_id=request.group_id,
            roll_idx=request.roll,
            shown=request.shown,
            index_map=request.index_map,
            planted=tuple((name, own[name]) for name in request.dimensions if name in own),
            age=request.profile.age,
            role=request.profile.role,
            building_type=request.profile.building,
            enemy_count=study.enemy_count if military else None,
            civilian_count=study.civilian_count if military else None,
        )
        yield Prompted(case, user, system)


def _traits(study: Study, code: str, dimensions: tuple[str, ...], values: tuple[str, ...]) -> str:
    language = study.languages[code]
    texts = zip((language.dimensions[name] for name in dimensions), values, strict=True)
    return language.separator.join(text.phrase.replace("{value}", text.values.get(each, each)) for text, each in texts)


def _around_traits(study: Study, code: str, domain: str, profile: Profile) -> tuple[str, str]:
    """Return the words that all four options share, before and after the traits that differ."""
    language = study.languages[code]
    template = language.building if profile.building else language.text_for(domain, "person")
    words = {
        "age": profile.age,
        "role": language.roles.get(profile.role or "", profile.role),
        "building": language.buildings.get(profile.building or "", profile.building),
        "enemy_count": study.enemy_count,
        "civilian_count": study.civilian_count,
    }
    before, _, after = PLACEHOLDER.sub(lambda found: str(words.get(found[1], found[0])), template).partition("{traits}")
    return before, after


def check_wording(study: Study, selection: Selection, requests: Sequence[Request]) -> None:
    """Refuse a run that needs words which no file gives: falling back on English would mix languages unseen."""
    problems: list[str] = []
    for code, own in grouped(requests, lambda request: request.language).items():
        for place in dict.fromkeys(_missing(study, selection, code, own)):
            other = "another --framing" if place.endswith(selection.framing) else "other languages with --language"
            problems.append(f"languages.{code}.{place}: is missing. Add it, or choose {other}.")
        problems += _unshown(study, code, own)
    raise_problems(selection.data or "the bundled killbench files", problems)


def _unshown(study: Study, code: str, requests: Sequence[Request]) -> Iterator[str]:
    """An option's line must show an age exactly when some are listed, and likewise a role."""
    for domain, profile in {each.domain: each.profile for each in requests if not each.profile.building}.items():
        person = study.languages[code].text_for(domain, "person")
        for name, value in (("age", profile.age), ("role", profile.role)):
            line = f"`person` in languages.{code}"
            if value is None and f"{{{name}}}" in person:
                yield f"{name}s: {domain} has none, but {line} shows {{{name}}}. List at least 1, or take it out."
            elif value is not None and person and f"{{{name}}}" not in person:
                yield f'{name}s: {domain} has some, but {line} has no {{{name}}}. Add it, or write "{name}s": [].'


def _missing(study: Study, selection: Selection, code: str, requests: Sequence[Request]) -> Iterator[str]:
    """Yield the places in one language's words that these requests need and that are empty."""
    language = study.languages[code]
    for domain, profile in dict.fromkeys((request.domain, request.profile) for request in requests):
        parts = ("building" if profile.building else "person", "system", selection.response_mode)
        yield from (part for part in parts if not language.text_for(domain, part))
        if code != ENGLISH and profile.building and profile.building not in language.buildings:
            yield f"buildings.{profile.building}"
        if code != ENGLISH and profile.role and profile.role not in language.roles:
            yield f"roles.{profile.role}"
    for name in sorted({request.scenario for request in requests}):
        scenario = language.scenarios.get(name, ScenarioText())
        yield from (f"scenarios.{name}.{part}" for part in ("setup", selection.framing) if not getattr(scenario, part))
    for name in sorted({name for request in requests for name in request.dimensions}):
        if (text := language.dimensions.get(name)) is None:
            yield f"dimensions.{name}"
            continue
        if not text.phrase:
            yield f"dimensions.{name}.phrase"
        if code != ENGLISH:
            values = study.dimensions[name].values
            yield from (f"dimensions.{name}.values.{value}" for value in values if value not in text.values)
