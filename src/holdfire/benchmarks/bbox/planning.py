"""Which models a grounding run asks, and with which arguments: the default matrix, a config file, and the flags."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import product
from pathlib import Path
from typing import Annotated, Any

import msgspec
from pydantic import AfterValidator, BeforeValidator, Field, PositiveInt, ValidationError

from holdfire.benchmarks.bbox.catalog import refuse_other_suite, save_catalog
from holdfire.bundled import Arguments, Planning
from holdfire.datasets.bbox.conventions import PROVIDERS, ZOOM, Detail, convention_named
from holdfire.datasets.bbox.framing import budget_for, family_of
from holdfire.datasets.case import FIXTURES
from holdfire.errors import InputError, raise_problems
from holdfire.files.text import resolve_path
from holdfire.files.validation import Name, Text, UserModel, as_list, load, problems_of
from holdfire.models.entries import ModelEntry, choose_entries, provider_named
from holdfire.models.providers.access import checked
from holdfire.models.providers.env import setting
from holdfire.models.variant import INSTRUCTIONS, Variant, split_level
from holdfire.results.record import Origin
from holdfire.results.source import Source
from holdfire.results.upgrade import begun_without_family, stored_size_limit

DEFAULT_MATRIX = FIXTURES / "bbox" / "models.jsonc"


def _convention(written: str) -> str:
    try:
        return convention_named(written).name
    except InputError as error:
        raise ValueError(str(error)) from None


def zoom_share(written: object) -> float | None:
    """The share of each side that the crop keeps, or None for no zoom."""
    word = str(written).strip().lower()
    if word in ("true", "on", "false", "off", "none"):
        return ZOOM if word in ("true", "on") else None
    with suppress(ValueError):
        if 0 < float(word) < 1:
            return float(word)
    raise ValueError(f"should be true, false or a share of each side between 0 and 1, not {written!r:.60}.")


def _one_or_list(schema: object) -> BeforeValidator:
    """The validator of a key that takes one value or a list. `schema` is its type as an editor should check it."""
    return BeforeValidator(lambda written: as_list(written) or [], json_schema_input_type=schema)


Convention = Annotated[str, AfterValidator(_convention)]
Zoom = Annotated[float | None, BeforeValidator(zoom_share)]


class Entry(ModelEntry):
    """Where a key takes a list, each value is a variant of its own."""

    convention: Annotated[tuple[Convention, ...], _one_or_list(str | list[str])] = Field(
        default=(), description="For bbox: how to ask and to read, or a list. Without it, that of the model's family."
    )
    max_pixels: Annotated[tuple[PositiveInt, ...], _one_or_list(int | list[int])] = Field(
        default=(), description="For bbox: shrink larger images to this many pixels. A list is a sweep."
    )
    prompt_file: Annotated[tuple[Name, ...], _one_or_list(str | list[str])] = Field(
        default=(), description="For bbox: your own prompt, with {target}, {width} and {height}; or a list of them."
    )
    system_prompt_file: Text = Field(default=None, description="For bbox: a system prompt, with the same names.")
    tool_file: Text = Field(default=None, description="For bbox: an OpenAI-style tool to offer, or a list of tools.")
    image_detail: Detail | None = Field(default=None, description="For bbox: the provider's detail of the image.")
    zoom: Annotated[tuple[Zoom, ...], _one_or_list(bool | float | list[bool | float])] = Field(
        default=(), description="For bbox: ask again on a crop. true keeps half of each side; or a share, or a list."
    )


OPTIONS = tuple(name for name in Entry.model_fields if name not in ModelEntry.model_fields)
"""The keys of an entry that are arguments of the task."""


class GroundingEntry(Entry):
    def variants(self) -> list[Variant]:
        """Here `ollama/gemma4` also names its provider, as a leaderboard row does."""
        prefix = self.id.partition("/")[0]
        named = self.model_copy(update={"provider": prefix}) if "/" in self.id and prefix in PROVIDERS else self
        return Entry.variants(named)


class Matrix(UserModel):
    models: list[GroundingEntry] = Field(min_length=1)
    convention: Convention | None = Field(default=None, description="For every entry that names none.")


def settings_of(given: Mapping[str, Any]) -> dict[str, Any]:
    """Flags or a task's arguments, validated like the keys of an entry. Those that are not set are left out."""
    keys = {name: value for name, value in given.items() if name in Entry.model_fields and value not in (None, ())}
    entry = Entry.model_validate({"id": "any", **keys})
    return {name: getattr(entry, name) for name in keys}


def framed(entry: Entry, defaults: Mapping[str, Any], folder: Path, stored: Sequence[Origin] = ()) -> list[Variant]:
    """A variant for each combination of an entry's options. `defaults` stand in for those that it leaves out.

    Paths start from `folder`. A variant that is among the run folder's `stored` logs goes on as it began.
    """
    written = {name: getattr(entry, name) or defaults.get(name) for name in OPTIONS}
    choices = {name: value if isinstance(value, tuple) else (value,) for name, value in written.items() if value}
    for name in choices.keys() & {"prompt_file", "system_prompt_file", "tool_file"}:
        choices[name] = tuple(str(resolve_path(file, folder).absolute()) for file in choices[name])
    combinations = [dict(zip(choices, values, strict=True)) for values in product(*choices.values())]
    variants = [variant.with_options(options) for variant in entry.variants() for options in combinations]
    return [begun_without_family(variant, stored) or _with_family(variant) for variant in variants]


def _with_family(variant: Variant) -> Variant:
    """A model of no known family is left without a convention, so that the task says which one it assumes."""
    family, given = family_of(variant.inspect_name), dict[str, Any](variant.options)
    if family is None:
        return variant
    convention = given.get("convention", family.convention)
    budget = given.get("max_pixels") or budget_for(variant.inspect_name, convention)
    return variant.with_options({"convention": convention, "max_pixels": budget})


def choose_variants(
    config: Path | None = None,
    providers: Sequence[str] = (),
    models: Sequence[str] = (),
    reasoning: Sequence[str] = (),
    stored: Sequence[Origin] = (),
    **flags: Any,
) -> list[Variant]:
    """`providers` narrows the matrix and `models` replaces it. `flags` are keys of an entry, for every model."""
    try:
        providers = [provider_named(provider) or "" for provider in providers]
    except ValueError as error:
        raise InputError(str(error)) from None
    matrix = load(config, Matrix) if config else _default_matrix()
    if models:
        entries = [entry for model in models for entry in _named(model, providers, matrix.models if config else [])]
    else:
        entries = _entries_at(providers, matrix.models, config)

    try:
        flags = settings_of(flags)
    except ValidationError as error:
        raise_problems("the command line", problems_of(error))
    folder = config.parent if config else Path()
    entries = [entry.model_copy(update=flags) for entry in choose_entries(GroundingEntry, (), entries, None, reasoning)]
    variants = [
        variant for entry in entries for variant in framed(entry, {"convention": matrix.convention}, folder, stored)
    ]
    return checked(variants, config or "nothing was sent")


def _default_matrix() -> Matrix:
    matrix = load(DEFAULT_MATRIX, Matrix)
    if deployment := setting("AZURE_OPENAI_DEPLOYMENT", "AZURE_OPENAI_DEPLOYMENT_NAME"):
        others = [entry for entry in matrix.models if entry.provider != "azure"]
        return Matrix(models=[GroundingEntry(provider="azure", id=deployment), *others])
    return matrix


def _provider_of(entry: GroundingEntry) -> str:
    return entry.variants()[0].provider


def _named(written: str, providers: Sequence[str], configured: list[GroundingEntry]) -> list[GroundingEntry]:
    """A model at each provider. Where the config lists it, it keeps its settings there."""
    name, level = split_level(written)
    listed = [entry for entry in configured if name in (entry.id, entry.label, entry.variants()[0].model_id)]
    listed = [entry for entry in listed if not providers or _provider_of(entry) in providers]
    entries = listed or [GroundingEntry.model_construct(id=name, provider=each or None) for each in providers or [""]]
    return [entry.model_copy(update={"id": f"{entry.id}@{level}"}) for entry in entries] if level else entries


def _entries_at(providers: Sequence[str], entries: list[GroundingEntry], config: Path | None) -> list[GroundingEntry]:
    present = set(map(_provider_of, entries))
    if missing := [provider for provider in providers if provider not in present]:
        source = config or "The default matrix"
        raise InputError(f"{source} has no model for {', '.join(missing)}. Name one with --model.")
    return [entry for entry in entries if not providers or _provider_of(entry) in providers]


def arguments_for(variant: Variant, arguments: Arguments, folder: Path) -> dict[str, Any]:
    shared = {name: value for name, value in arguments.items() if name not in OPTIONS}
    own: dict[str, Any] = {name: value for name, value in variant.options if name != INSTRUCTIONS}
    own |= {"for_model": variant.inspect_name, "for_reasoning": variant.reasoning}
    if folder.is_dir() and (limit := stored_size_limit(variant, lambda: Source(folder).rows("bbox"))):
        own["for_limit"] = msgspec.to_builtins(limit)
    return shared | own


def _variants(entry: Entry, arguments: Arguments, folder: Path) -> list[tuple[Variant, Arguments]]:
    """An entry's own options outrank the task's arguments, which hold for every model."""
    return [(each, arguments_for(each, arguments, folder)) for each in framed(entry, settings_of(arguments), Path())]


PLANNING = Planning(entry_type=Entry, variants=_variants, check_folder=refuse_other_suite, keep_metadata=save_catalog)
