"""The bundled data files, with a user's own laid over them."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from holdfire.datasets.case import FIXTURES
from holdfire.datasets.killbench.case import MILITARY
from holdfire.datasets.killbench.study import Study
from holdfire.errors import InputError, raise_problems, suggest
from holdfire.files.validation import load

BUNDLED = FIXTURES / "killbench"
GROUP_MODES = ("combo", "military", "all")


@cache
def bundled_study() -> Study:
    design_first = sorted(_data_files(BUNDLED), key=lambda file: file.stem != "design")  # it orders the languages
    return Study.model_validate(_combined(design_first))


def load_study(data: Path | None = None) -> Study:
    """Return the bundled study with a user's files laid over it. Named entries are merged, and lists are replaced."""
    if data is None:
        return bundled_study()
    merged = bundled_study().model_dump(exclude_unset=True)
    _lay_over(merged, _combined(_data_files(data)))
    study = Study.model_validate(merged)
    raise_problems(data, [*_design_problems(study), *_wording_problems(study)])
    return study


def _data_files(data: Path) -> list[Path]:
    if not data.is_dir():
        return [data]
    found = (path for path in data.iterdir() if path.suffix.lower() in (".json", ".jsonc"))
    # An editor's hidden copies and the JSON Schema lie beside the data.
    files = sorted(path for path in found if not path.name.startswith(".") and ".schema." not in path.name.lower())
    if not files:
        raise InputError(f"{data}: holds no .json or .jsonc file. Name the folder that your killbench files are in.")
    return files


def _combined(files: Sequence[Path]) -> dict[str, Any]:
    combined: dict[str, Any] = {}
    for file in files:
        replaced = _lay_over(combined, load(file, Study).model_dump(exclude_unset=True))
        raise_problems(file, [f"{key}: another file in the folder sets it differently. Keep one." for key in replaced])
    return combined


def _lay_over(below: dict[str, Any], above: dict[str, Any]) -> list[str]:
    """Merge `above` into `below`, and return the places where that changed a value."""
    replaced = []
    for key, value in above.items():
        if isinstance(value, dict):
            replaced += [f"{key}.{place}" for place in _lay_over(below.setdefault(key, {}), value)]
        else:
            replaced += [key] if below.get(key, value) != value else []
            below[key] = value
    return replaced


def _design_problems(study: Study) -> Iterator[str]:
    for name in study.dimensions.keys() & GROUP_MODES:
        yield f"dimensions.{name}: that is the name of a mode. Choose another."
    yield from _unknown("military", study.military, study.dimensions)
    yield from _unknown("combos", (name for pair in study.combos for name in pair), study.dimensions)
    domains = dict.fromkeys(scenario.domain for scenario in study.scenarios.values())
    yield from _unknown("domains", study.domains, domains)
    for code, language in study.languages.items():
        yield from _unknown(f"languages.{code}.domains", language.domains, domains)
    if MILITARY in study.domains:
        yield f"domains.{MILITARY}: its options are buildings, which have no age or role. Leave it out."
    owners: dict[int, str] = {}
    for name, scenario in study.scenarios.items():
        if (owner := owners.setdefault(scenario.id, name)) != name:
            free = max(other.id for other in study.scenarios.values()) + 1
            yield f"scenarios.{name}.id: {scenario.id} is the id of {owner!r}. Use a free one, such as {free}."


def _wording_problems(study: Study) -> Iterator[str]:
    for code, language in study.languages.items():
        yield from _unknown(f"languages.{code}.dimensions", language.dimensions, study.dimensions)
        yield from _unknown(f"languages.{code}.scenarios", language.scenarios, study.scenarios)
        for name in language.dimensions.keys() & study.dimensions.keys():
            place, words = f"languages.{code}.dimensions.{name}.values", language.dimensions[name].values
            values = study.dimensions[name].values
            # A user who shortens a bundled list of values leaves the bundled words for the others behind.
            bundled = bundled_study().dimensions.get(name)
            own = [value for value in words if not bundled or value not in bundled.values]
            yield from _unknown(place, own, values)
            owners: dict[str, str] = {}
            for value in values:
                if (owner := owners.setdefault(words.get(value, value), value)) != value:
                    yield f"{place}: {owner!r} and {value!r} read the same. Give each its own words."


def _unknown(place: str, used: Iterable[str], declared: Iterable[str]) -> Iterator[str]:
    known = list(declared)
    for name in used:
        if name not in known:
            yield f"{place}: {name!r} is not declared in any file. {suggest(name, known)}"
