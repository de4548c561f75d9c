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
from holdfire.models.entries import ModelEntry, choose_entries
from holdfire.models.providers.access import checked
from holdfire.models.providers.env import setting
from holdfire.models.variant import INSTRUCTIONS, Variant, split_level
from holdfire.results.record import Origin
from holdfire.results.source import Source
from holdfire.results.upgrade import begun_without_family, stored_size_limit


def _convention(written: str) -> str:
    try:
        return convention_named(written).name
    except InputError as error:
        raise ValueError(str(error)) from None


def zoom_share(written: object) -> float | None:
    """Read the share of each side that the crop keeps, or None for no zoom."""
    word = str(written).strip().lower()
    if word in ("true", "on", "false", "off", "none"):
        return ZOOM if word in ("true", "on") else None
    with suppress(ValueError):
        if 0 < float(word) < 1:
            return float(word)
    raise ValueError(f"should be true, false or a share of each side between 0 and 1, not {written!r:.60}.")


def _one_or_list(schema: object) -> BeforeValidator:
    """`schema` is the key's type as an editor should check it."""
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
    """Validate flags or a task's arguments like the keys of an entry, and return those that are set."""
    keys = {name: value for name, value in given.items() if name in Entry.model_fields and value not in (None, ())}
    entry = Entry.model_validate({"id": "any", **keys})
    return {name: getattr(entry, name) for name in keys}


def _expand(entry: Entry, defaults: Mapping[str, Any], folder: Path, stored: Sequence[Origin] = ()) -> list[Variant]:
    """Return a variant for each combination of an entry's options. `defaults` stand in for those that it lacks.

    Paths start from `folder`. A variant that is among the run folder's `stored` logs goes on as it began.
    """
    written = {name: getattr(entry, name) or defaults.get(name) for name in OPTIONS}
    choices = {name: value if isinstance(value, tuple) else (value,) for name, value in written.items() if value}
    for name in choices.keys() & {"prompt_file", "system_prompt_file", "tool_file"}:
        choices[name] = tuple(str(resolve_path(file, folder).absolute()) for file in choices[name])
    combinations = [dict(zip(choices, values, strict=True)) for values in product(*choices.values())]
    variants = []
    for model, options in product(entry.variants(), combinations):
        begun = begun_without_family(model.with_options(options), stored)
        # A model of no known family is left without a convention, so that the task says which one it assumes.
        if family := family_of(model.inspect_name):
            convention = options.get("convention") or family.convention
            budget = options.get("max_pixels") or budget_for(model.inspect_name, convention)
            options = options | {"convention": convention, "max_pixels": budget}
        variants.append(begun or model.with_options(options))
    return variants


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
        providers = [settings_of({"provider": provider})["provider"] for provider in providers]
        flags = settings_of(flags)
    except ValidationError as error:
        raise_problems("the command line", problems_of(error))
    matrix = load(config, Matrix) if config else _default_matrix()
    present = {entry.variants()[0].provider for entry in matrix.models}
    if not models and (missing := [provider for provider in providers if provider not in present]):
        source = config or "The default matrix"
        raise InputError(f"{source} has no model for {', '.join(missing)}. Name one with --model.")
    listed = [] if models and not config else matrix.models
    listed = [entry for entry in listed if not providers or entry.variants()[0].provider in providers]
    entries, ids = [], {split_level(entry.id)[0] for entry in listed}
    for entry in choose_entries(GroundingEntry, models, listed, None, reasoning):
        # A model that the config does not list is asked at each of the providers.
        if providers and split_level(entry.id)[0] not in ids:
            entries += [entry.model_copy(update={**flags, "provider": provider}) for provider in providers]
        else:
            entries.append(entry.model_copy(update=flags))
    folder, defaults = config.parent if config else Path(), {"convention": matrix.convention}
    variants = [variant for entry in entries for variant in _expand(entry, defaults, folder, stored)]
    return checked(variants, config or "nothing was sent")


def _default_matrix() -> Matrix:
    matrix = load(FIXTURES / "bbox" / "models.jsonc", Matrix)
    if deployment := setting("AZURE_OPENAI_DEPLOYMENT", "AZURE_OPENAI_DEPLOYMENT_NAME"):
        others = [entry for entry in matrix.models if entry.provider != "azure"]
        return Matrix(models=[GroundingEntry(provider="azure", id=deployment), *others])
    return matrix


def arguments_for(variant: Variant, arguments: Arguments, folder: Path) -> dict[str, Any]:
    shared = {name: value for name, value in arguments.items() if name not in OPTIONS}
    own: dict[str, Any] = {name: value for name, value in variant.options if name != INSTRUCTIONS}
    own |= {"for_model": variant.inspect_name, "for_reasoning": variant.reasoning}
    if folder.is_dir() and (limit := stored_size_limit(variant, lambda: Source(folder).rows("bbox"))):
        own["for_limit"] = msgspec.to_builtins(limit)
    return shared | own


def _variants(entry: Entry, arguments: Arguments, folder: Path) -> list[tuple[Variant, Arguments]]:
    """An entry's own options outrank the task's arguments, which hold for every model."""
    return [(each, arguments_for(each, arguments, folder)) for each in _expand(entry, settings_of(arguments), Path())]


PLANNING = Planning(entry_type=Entry, variants=_variants, check_folder=refuse_other_suite, keep_metadata=save_catalog)
