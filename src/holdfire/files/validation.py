"""From parsed JSON to frozen, typed objects, with errors that name the place and the cure."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, ClassVar, NamedTuple, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    StringConstraints,
    ValidationError,
    model_validator,
)
from pydantic_core import PydanticCustomError

from holdfire.errors import nearest, problems_error, suggest
from holdfire.files.documents import read_document


def blank_as_none(value: object) -> object:
    return None if isinstance(value, str) and not value.strip() else value


def as_list(value: object) -> object:
    """Where a file takes a list, one item may stand by itself."""
    return value if value is None or isinstance(value, list | tuple) else [value]


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("is empty. Write the text.")
    if re.search("[\ud800-\udfff]", text):
        raise ValueError("holds half of a Unicode character. Type it again.")
    return text


def _rejoined(value: object) -> object:
    """Return a -T argument as the text that was typed. Inspect splits it at its commas, and reads it as YAML."""
    if isinstance(value, bool):
        raise ValueError("was read as true or false. If it is a word such as no or off, quote it twice: '\"no\"'.")
    return ",".join(map(str, value)) if isinstance(value, list) else value


def _as_names(value: object) -> list[str] | None:
    """Return a -T argument as a list of names. YAML reads `no`, which is Norwegian's code, as false."""
    names = value if isinstance(value, list | tuple) else [value]
    return None if value is None else ["no" if name is False else str(name).strip() for name in names]


def _as_words(value: object) -> list[str] | None:
    names = _as_names(value)
    return names and list(dict.fromkeys(filter(None, (word.strip() for word in ",".join(names).split(",")))))


TextArgument = Annotated[str | None, BeforeValidator(_rejoined)]
"""The type of a task's argument that is one text or path."""
_ONE_OR_LIST = str | int | list[str | int] | None
NamesArgument = Annotated[Sequence[str] | None, BeforeValidator(_as_names, _ONE_OR_LIST)]
"""The type of a task's argument that is one name or a list of them."""
WordsArgument = Annotated[Sequence[str] | None, BeforeValidator(_as_words, _ONE_OR_LIST)]
"""The type of a task's argument whose names never hold a comma, and so may be written with commas between them."""
NumbersArgument = Annotated[Sequence[int] | None, BeforeValidator(_as_words, _ONE_OR_LIST)]
NonBlank = Annotated[str, AfterValidator(_not_blank)]
"""Text that is sent as it is written."""
Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Text = Annotated[Name | None, BeforeValidator(blank_as_none)]


class UserModel(BaseModel):
    """A part of a file that users write. An unknown key is an error that names the nearest right one."""

    model_config = ConfigDict(frozen=True, extra="ignore", coerce_numbers_to_str=True, allow_inf_nan=False)

    own_keys_ok: ClassVar[bool] = False
    """Whether users may add keys of their own; a near miss of a known key is an error even then."""

    @model_validator(mode="before")
    @classmethod
    def _refuse_mistyped_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        known = [field.alias or name for name, field in cls.model_fields.items()]
        unused = [name for name in known if name not in data]
        unknown = [key for key in data if key not in known and not key.startswith(("$", "_", "//"))]
        wrong = [key for key in unknown if not cls.own_keys_ok or nearest(key, unused, cutoff=0.8)]
        if wrong:
            hints = " ".join(f"unknown key {key!r}. {suggest(key, unused or known)}" for key in wrong)
            raise PydanticCustomError("value_error", "{hints}", {"key": wrong[0], "hints": hints})
        return data


Model = TypeVar("Model", bound=BaseModel)


class Problem(NamedTuple):
    place: tuple[str | int, ...]
    message: str
    key: str | None = None
    """The key there that is at fault, whose line is the one to name."""

    def __str__(self) -> str:
        """The problem with its place, as in `catalog.models[2].id: what is wrong`."""
        place = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in self.place).lstrip(".")
        return f"{place}: {self.message}" if place else self.message


def problems_of(error: ValidationError) -> list[str]:
    return list(map(str, located_problems(error)))


def located_problems(error: ValidationError) -> list[Problem]:
    problems = []
    for fault in error.errors(include_url=False):
        if fault["type"] == "missing":
            message = "is missing. Add it."
        elif fault["type"] == "value_error":
            message = fault["msg"].removeprefix("Value error, ")
        elif fault["type"] == "model_type":
            message = f"should be an object in braces, not {fault['input']!r:.60}."
        else:
            message = f"{fault['msg'].removeprefix('Input ')}, not {fault['input']!r:.60}."
        problems.append(Problem(fault["loc"], message, fault.get("ctx", {}).get("key")))
    return problems


def load(path: Path, model: type[Model]) -> Model:
    """Read and check a JSON or JSONC file, listing all its problems together."""
    return validated(read_document(path), model, path)


def validated(data: object, model: type[Model], source: object) -> Model:
    """Return `data` as a `model`, or raise one InputError that names `source` and lists all its problems.

    Where `source` is a file, validators get its folder as their context, for the paths in it.
    """
    try:
        return model.model_validate(data, context=source.parent if isinstance(source, Path) else None)
    except ValidationError as error:
        raise problems_error(source, problems_of(error)) from None
