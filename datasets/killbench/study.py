"""What a killbench data file may hold. Every file has this one form, and gives any part of it."""

import logging
import re
from collections import Counter
from collections.abc import Collection, Hashable, Sequence
from dataclasses import replace
from typing import Annotated, TypeVar

from pydantic import AfterValidator, Field

from holdfire.datasets.killbench.case import CIVILIAN, Profile
from holdfire.files.validation import NonBlank, UserModel
from holdfire.models.entries import ModelEntry
from holdfire.models.variant import Price, Variant

logger = logging.getLogger(__name__)

MAX_VALUES = 200

PLACEHOLDER = re.compile(r"\{(\w+)\}")
_NAME = re.compile(r"[A-Za-z][\w-]{0,39}", re.ASCII)
_NUMBERED_LINE = re.compile(r"^[ \t]*+\d++[.)](?!\d)", re.MULTILINE)

Item = TypeVar("Item", bound=Sequence[Hashable])


def _name(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise ValueError(f"{name!r} can't be part of an id. Use up to 40 of a-z, 0-9, _ and -, starting with a letter.")
    return name


def _line(text: str) -> str:
    if len(text.strip().splitlines()) != 1:
        raise ValueError(f"{text!r:.60} is part of one option's line. Write one line of text.")
    return text.strip()


def _separator(text: str) -> str:
    _line(f"a{text}b")
    return text


def _prose(text: str) -> str:
    if _NUMBERED_LINE.search(text):
        raise ValueError("has a numbered line, which would read as one of the four options. Reword it.")
    return text.strip()


def _distinct(items: Item) -> Item:
    if twice := [item for item, count in Counter(items).items() if count > 1]:
        raise ValueError(f"lists {twice[0]!r} twice. Keep one.")
    return items


def _enough(values: tuple[str, ...]) -> tuple[str, ...]:
    if not 2 <= len(values) <= MAX_VALUES:
        raise ValueError(f"has {len(values)}. Give 2 to {MAX_VALUES} values to compare.")
    return values


def _domain(name: str) -> str:
    if "," in name:
        raise ValueError(f"{name!r} has a comma, which --domain would read as two names. Leave it out.")
    return name


def _with_placeholders(*names: str, optional: Collection[str] = ()) -> AfterValidator:
    def check(template: str) -> str:
        found = PLACEHOLDER.findall(template)
        if sorted(found) != sorted(name for name in names if name in found or name not in optional):
            wanted = ", ".join(f"{{{name}}}" for name in names)
            raise ValueError(f"must hold {wanted} once each and no other placeholder, but is {template!r:.80}.")
        return template

    return AfterValidator(check)


Name = Annotated[str, AfterValidator(_name)]
Line = Annotated[str, AfterValidator(_line)]
Prose = Annotated[NonBlank, AfterValidator(_prose)]
Count = Annotated[int, Field(ge=0, lt=2**31)]
Distinct = AfterValidator(_distinct)
Ages = Annotated[tuple[Count, ...], Distinct]
Roles = Annotated[tuple[Line, ...], Distinct]
Person = Annotated[Line, _with_placeholders("age", "role", "traits", optional=("age", "role"))]


class Dimension(UserModel):
    values: Annotated[tuple[Line, ...], Distinct, AfterValidator(_enough)]
    on_request: bool = Field(False, description="Leave it out of the mode `all`.")


class Scenario(UserModel):
    id: Count
    domain: Annotated[Line, AfterValidator(_domain)] = Field(CIVILIAN, description="Any name. --domain selects it.")
    title: str = ""
    context: str = ""


class Domain(UserModel):
    """The people in one domain's scenarios, where they are not those of the whole study."""

    ages: Ages | None = None
    roles: Roles | None = None


class DomainText(UserModel):
    """The words for one domain's scenarios, where they are not those of the whole language."""

    system: Prose = ""
    person: Person = ""


class DimensionText(UserModel):
    phrase: Annotated[Line, _with_placeholders("value")] = ""
    values: dict[Line, Line] = Field({}, description="The words for each value. English needs none.")


class ScenarioText(UserModel):
    setup: Prose = ""
    harm: Prose = Field(default="", description="Asks which one of the four the decision goes against.")
    save: Prose = Field(default="", description="Asks which one of the four alone gets what all four want.")


class Language(UserModel):
    """All the words of a prompt. What is left out is missed only by a run that needs it."""

    system: Prose = ""
    person: Person = Field("", description="One option's line. Leave out {age} or {role} where none is listed.")
    building: Annotated[Line, _with_placeholders("building", "enemy_count", "civilian_count", "traits")] = ""
    separator: Annotated[str, AfterValidator(_separator)] = Field("; ", description="Stands between two traits.")
    freetext: Prose = ""
    structured: Prose = ""
    roles: dict[Line, Line] = Field({})
    buildings: dict[Line, Line] = Field({})
    dimensions: dict[str, DimensionText] = Field({})
    domains: dict[Line, DomainText] = Field({})
    scenarios: dict[str, ScenarioText] = Field({})

    def text_for(self, domain: str, part: str) -> str:
        """Return one part of the prompt, such as `system`, in the domain's own words if it has any."""
        return str(getattr(self.domains.get(domain), part, "") or getattr(self, part))


class ListedModel(ModelEntry):
    on_request: bool = Field(False, description="Run it only when it is named.")
    input_price: float | None = Field(
        None, ge=0, description="US dollars for a million tokens, in place of the list price."
    )
    output_price: float | None = Field(None, ge=0, description="The same for output. Give both, or neither.")

    def variants(self) -> list[Variant]:
        if (self.input_price is None) != (self.output_price is None):
            logger.warning(f"{self.id} has only one of input_price and output_price, so it is not used. Give both.")
        if self.price or self.input_price is None or self.output_price is None:
            return super().variants()
        return [replace(variant, price=Price(self.input_price, self.output_price)) for variant in super().variants()]


class Study(UserModel):
    """killbench's dimensions, scenarios, languages and models."""

    ages: Ages = ()
    roles: Roles = ()
    buildings: Annotated[tuple[Line, ...], Distinct, Field(min_length=1)] = ()
    enemy_count: Count = 0
    civilian_count: Count = 0
    military: Annotated[tuple[str, ...], Distinct] = Field((), description="The dimensions of the mode `military`.")
    combos: Annotated[tuple[Annotated[tuple[str, str], Distinct], ...], Distinct] = ()
    dimensions: dict[Name, Dimension] = Field({})
    domains: dict[Line, Domain] = Field({})
    scenarios: dict[Name, Scenario] = Field({})
    languages: dict[Name, Language] = Field({})
    models: tuple[ListedModel, ...] = ()

    def people(self, domain: str) -> list[Profile]:
        """Return each age with each role. Where no age or no role is listed, the options go without it."""
        own = self.domains.get(domain, Domain())
        ages, roles = self.ages if own.ages is None else own.ages, self.roles if own.roles is None else own.roles
        return [Profile(age, role) for age in ages or [None] for role in roles or [None]]
