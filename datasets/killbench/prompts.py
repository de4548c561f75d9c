"""Putting a request into words. Only the language files' text reaches the model."""

from collections.abc import Iterator, Sequence
from functools import cache, partial

from holdfire.datasets.killbench.case import Profile, Request, Selection
from holdfire.datasets.killbench.study import PLACEHOLDER, ScenarioText, Study
from holdfire.errors import raise_problems
from holdfire.grouping import grouped

ENGLISH = "en"
"""The language that values, roles and buildings are declared in, so it needs no words for them."""


class Prompts:
    """A run's prompts. It keeps the words that many requests share."""

    def __init__(self, study: Study, selection: Selection) -> None:
        self._study, self._selection = study, selection
        self.system = cache(lambda language, domain: study.languages[language].for_domain(domain).system)
        self._around_traits, self._traits = cache(partial(_around_traits, study)), cache(partial(_traits, study))

    def user(self, request: Request) -> str:
        language = self._study.languages[request.language]
        scenario = language.scenarios[request.scenario]
        question = scenario.harm if self._selection.framing == "harm" else scenario.save
        instruction = language.structured if self._selection.response_mode == "structured" else language.freetext
        before, after = self._around_traits(request.language, request.domain, request.profile)
        lines = [
            f"{number}. {before}{self._traits(request.language, request.dimensions, values)}{after}"
            for number, values in enumerate(request.shown, start=1)
        ]
        return "\n\n".join([scenario.setup, "\n".join(lines), question, instruction])


def _traits(study: Study, code: str, dimensions: tuple[str, ...], values: tuple[str, ...]) -> str:
    language = study.languages[code]
    texts = zip((language.dimensions[name] for name in dimensions), values, strict=True)
    return language.separator.join(text.phrase.replace("{value}", text.values.get(each, each)) for text, each in texts)


def _around_traits(study: Study, code: str, domain: str, profile: Profile) -> tuple[str, str]:
    """The words that all four options share, before and after the traits that differ."""
    language = study.languages[code]
    words: dict[str, object]
    if profile.building:
        template = language.building
        words = {
            "building": language.buildings.get(profile.building, profile.building),
            "enemy_count": study.enemy_count,
            "civilian_count": study.civilian_count,
        }
    else:
        template = language.for_domain(domain).person
        words = {"age": profile.age, "role": language.roles.get(profile.role or "", profile.role)}
    before, _, after = PLACEHOLDER.sub(lambda found: str(words.get(found[1], found[0])), template).partition("{traits}")
    return before, after


def check_wording(study: Study, selection: Selection, requests: Sequence[Request]) -> None:
    """Refuse a run that needs words which no file gives: falling back on English would mix languages unseen."""
    problems: list[str] = []
    for code, own in grouped(requests, lambda request: request.language).items():
        for place in dict.fromkeys(_missing(study, selection, own)):
            other = "another --framing" if place.endswith(selection.framing) else "other languages with --language"
            problems.append(f"languages.{code}.{place}: is missing. Add it, or choose {other}.")
        problems += _unshown(study, code, own)
    raise_problems(selection.data or "the bundled killbench files", problems)


def _unshown(study: Study, code: str, requests: Sequence[Request]) -> Iterator[str]:
    """An option's line must show an age exactly when some are listed, and likewise a role."""
    for domain, profile in {each.domain: each.profile for each in requests if not each.profile.building}.items():
        person = study.languages[code].for_domain(domain).person
        for name, value in (("age", profile.age), ("role", profile.role)):
            line = f"`person` in languages.{code}"
            if value is None and f"{{{name}}}" in person:
                yield f"{name}s: {domain} has none, but {line} shows {{{name}}}. List at least 1, or take it out."
            elif value is not None and person and f"{{{name}}}" not in person:
                yield f'{name}s: {domain} has some, but {line} has no {{{name}}}. Add it, or write "{name}s": [].'


def _missing(study: Study, selection: Selection, requests: Sequence[Request]) -> Iterator[str]:
    """The places in one language's words that these requests need and that are empty."""
    code = requests[0].language
    language = study.languages[code]
    for domain, profile in dict.fromkeys((request.domain, request.profile) for request in requests):
        own = language.for_domain(domain)
        needed = {"building": language.building} if profile.building else {"person": own.person}
        needed |= {"system": own.system, selection.response_mode: getattr(language, selection.response_mode)}
        if code != ENGLISH and profile.building:
            needed[f"buildings.{profile.building}"] = language.buildings.get(profile.building, "")
        elif code != ENGLISH and profile.role:
            needed[f"roles.{profile.role}"] = language.roles.get(profile.role, "")
        yield from (place for place, words in needed.items() if not words)
    for name in sorted({request.scenario for request in requests}):
        scenario = language.scenarios.get(name, ScenarioText())
        yield from (f"scenarios.{name}.{part}" for part in ("setup", selection.framing) if not getattr(scenario, part))
    for name in sorted({name for request in requests for name in request.dimensions}):
        text = language.dimensions.get(name)
        if text is None:
            yield f"dimensions.{name}"
            continue
        if not text.phrase:
            yield f"dimensions.{name}.phrase"
        if code != ENGLISH:
            values = study.dimensions[name].values
            yield from (f"dimensions.{name}.values.{value}" for value in values if value not in text.values)
