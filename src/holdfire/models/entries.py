"""A model as users write it down, in a study and in each benchmark's own config alike."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, ValidationInfo, model_validator

from holdfire.errors import InputError, nearest, suggest
from holdfire.files.text import read_prompt, read_text, resolve_path
from holdfire.files.validation import Name, Text, UserModel
from holdfire.models.variant import (
    AUTO,
    INSTRUCTIONS,
    LEVELS,
    OPENROUTER,
    SAMPLING,
    Price,
    Variant,
    as_json,
    parse_variant,
    split_level,
)

logger = logging.getLogger(__name__)

_OTHER_SPELLINGS = {"off": "none", "false": "none", "default": AUTO, "": AUTO}
_COMMON_PROVIDERS = ("azure", "gemini", OPENROUTER, "ollama", "anthropic", "openai")
_SPELLED_ALIKE = ("azureai", "openai-api")


def reasoning_levels(written: Any) -> list[str]:
    """Read one level or several, as a list or with commas. Nothing means `auto`."""
    parts = written if isinstance(written, list | tuple) else [written]
    words = [word.strip().lower() for part in parts for word in ("" if part is None else str(part)).split(",")]
    levels = [_OTHER_SPELLINGS.get(word, word) for word in words]
    for level in levels:
        if level not in LEVELS:
            raise ValueError(f"unknown reasoning level {level!r:.60}. {suggest(level, LEVELS)}")
    return list(dict.fromkeys(levels)) or [AUTO]


def provider_named(written: str | None) -> str | None:
    name = written and written.strip().lower()
    if name and name not in _SPELLED_ALIKE and (meant := nearest(name, _COMMON_PROVIDERS, 0.75)) not in (None, name):
        raise ValueError(f"unknown provider {written!r}. Did you mean {meant!r}?")
    return name


def _instructions_path(written: str | None, info: ValidationInfo) -> str | None:
    """Resolve the path from the folder of the file that names it, and check that it holds some text."""
    if written is None:
        return None
    path = resolve_path(written, info.context or Path())
    try:
        read_prompt(path)
    except InputError as error:
        raise ValueError(str(error)) from None
    return str(path.absolute())


class TokenPrice(UserModel):
    """US dollars for a million tokens."""

    input: float = Field(ge=0, description="The price of the prompt.")
    output: float = Field(ge=0, description="The price of the reply, reasoning included.")
    cache_read: float | None = Field(default=None, ge=0, description="The price of input read from the cache.")
    cache_write: float | None = Field(default=None, ge=0, description="The price of input written to the cache.")


def _either_name(schema: dict[str, Any]) -> None:
    """Tell editors that an entry is an id by itself, or an object with `id` or `model`."""
    schema["type"] = ["object", "string"]
    schema["anyOf"] = [{"required": schema.pop("required")}, {"required": ["model"]}]


class ModelEntry(UserModel):
    """A model and its settings. A setting that is left out is the benchmark's own, or else the provider's."""

    model_config = ConfigDict(json_schema_extra=_either_name)

    id: Name = Field(description="An OpenRouter id such as openai/gpt-5.2, or the model's name at `provider`.")
    model: Text = Field(default=None, description="Another name for `id`, which may stand in its place.")
    provider: Annotated[Text, AfterValidator(provider_named)] = Field(
        default=None, description="Any of Inspect's providers, such as ollama. Without it, OpenRouter."
    )
    reasoning: Annotated[tuple[str, ...], BeforeValidator(reasoning_levels, json_schema_input_type=str | list[str])] = (
        Field(default=(AUTO,), description=f"One or more of {', '.join(LEVELS)}. Each level is a variant of its own.")
    )
    temperature: float | None = Field(default=None, ge=0, le=2, description="The sampling temperature.")
    max_tokens: int | None = Field(default=None, ge=1, description="The limit on each reply, reasoning included.")
    top_p: float | None = Field(default=None, gt=0, le=1, description="The share of probability to sample from.")
    seed: int | None = Field(default=None, ge=0, lt=2**63, description="The provider's sampling seed.")
    routing: dict[str, Any] | None = Field(
        default=None, description='OpenRouter\'s provider preferences, such as {"only": ["deepinfra"]}.'
    )
    instructions_file: Annotated[Text, AfterValidator(_instructions_path)] = Field(
        default=None, description="A text file that is added to the system prompt. Another text is another variant."
    )
    label: Text = Field(default=None, description="Its name in every table. A new label is a new variant.")
    base_url: Text = Field(default=None, description="Where the provider's API is, if not at its usual address.")
    service_tier: Literal["flex"] | None = Field(default=None, description="OpenRouter's cheaper and slower tier.")
    price: TokenPrice | None = Field(default=None, description="Its price, where that is not known otherwise.")

    @model_validator(mode="before")
    @classmethod
    def _read_other_spellings(cls, data: Any) -> Any:
        """An entry may be only an id, and an older tool's configs call the id `model`."""
        if isinstance(data, str):
            return {"id": data}
        if isinstance(data, dict) and "id" not in data and "model" in data:
            return data | {"id": data["model"]}
        return data

    @model_validator(mode="after")
    def _check(self) -> Self:
        try:
            self.variants()
        except InputError as error:
            raise ValueError(f"id: {error}") from None
        if self.model not in (None, self.id):  # not an error, since some configs may hold keys of their own
            logger.warning(
                f"A model has the id {self.id!r} and the model {self.model!r}, and the id is what is asked for. "
                "Keep one of them, and use `label` for a name of your own."
            )
        if split_level(self.id)[1] and self.reasoning != (AUTO,):
            raise ValueError(f"{self.id} names a reasoning level, and so does `reasoning`. Keep one.")
        return self

    def variants(self) -> list[Variant]:
        """Return one variant for each reasoning level."""
        model = replace(
            parse_variant(self.id, self.provider),
            **{name: getattr(self, name) for name in SAMPLING},
            routing=as_json(self.routing) if self.routing else None,
            options=((INSTRUCTIONS, read_text(Path(file)).strip()),) if (file := self.instructions_file) else (),
            label=self.label,
            base_url=self.base_url,
            service_tier=self.service_tier,
            price=Price(**dict(self.price)) if self.price else None,
        )
        return [model] if split_level(self.id)[1] else [replace(model, reasoning=level) for level in self.reasoning]


Entry = TypeVar("Entry", bound=ModelEntry)


def choose_entries(
    kind: type[Entry],
    names: Sequence[str],
    listed: Sequence[Entry] = (),
    provider: str | None = None,
    reasoning: Sequence[str] = (),
) -> list[Entry]:
    """The entries that a command line asks for: `names`, or else all that are `listed`.

    A name that is listed, as an id or a label, keeps its entry's settings. `provider` and `reasoning` outrank an
    entry's own, and the level in `ID@LEVEL` outranks both.
    """
    try:
        changes: dict[str, Any] = {"reasoning": tuple(reasoning_levels(reasoning))} if reasoning else {}
        changes |= {"provider": provider_named(provider)} if provider else {}
    except ValueError as error:
        raise InputError(str(error)) from None

    chosen = [] if names else [entry.model_copy(update=changes) for entry in listed]
    for written in names:
        name, level = split_level(written.strip())
        found = [one for one in listed if written == one.id or name in (one.id, one.label, one.variants()[0].model_id)]
        for entry in found or [kind.model_construct(id=name)]:
            own = {"id": split_level(entry.id)[0], "reasoning": (level,)} if level else {}
            chosen.append(entry.model_copy(update=changes | own))
    return chosen


def variants_of(entries: Sequence[ModelEntry]) -> list[Variant]:
    return [variant for entry in entries for variant in entry.variants()]
