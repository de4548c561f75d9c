"""What the grounding task takes from the way it was started: the model, and arguments as `-T` delivers them."""

from dataclasses import replace
from typing import cast

from inspect_ai.model import GenerateConfig, get_model

from holdfire.benchmarks.bbox.matrix import zoom_share
from holdfire.datasets.bbox.defaults import CONCURRENCY, DETAILS, TIMEOUT
from holdfire.datasets.bbox.framing import Detail
from holdfire.errors import InputError, suggest
from holdfire.models.providers.access import settings_for
from holdfire.models.providers.rules import refusal
from holdfire.models.variant import AUTO, Variant, variant_of

_TAKE_DETAIL = ("openrouter", "openai", "azure", "openai-api", "baseline")


def variant_for(name: str | None, reasoning: str | None) -> Variant | None:
    """The model named, or else the one that Inspect is building the task for; None if there is neither."""
    if name is None:
        try:
            model = get_model()
        except ValueError:
            return None
        name, reasoning = str(model), model.config.reasoning_effort
    variant = replace(variant_of(name), reasoning=reasoning or AUTO)
    if refused := refusal(variant):
        raise InputError(refused)
    return variant


def request_config(variant: Variant | None, temperature: float | None, max_tokens: int | None) -> GenerateConfig:
    """The same request under Inspect's own commands as under `holdfire bbox`."""
    settings = {"temperature": temperature, "max_tokens": max_tokens} | (settings_for(variant) if variant else {})
    return GenerateConfig(max_connections=CONCURRENCY, timeout=TIMEOUT).merge(GenerateConfig.model_validate(settings))


def detail_for(written: object, variant: Variant | None) -> Detail:
    detail = str(written or "auto").strip().lower()
    if detail not in DETAILS:
        raise InputError(f"unknown image_detail {written!r}. {suggest(detail, DETAILS)}")
    if detail != "auto" and variant and variant.provider not in _TAKE_DETAIL:
        raise InputError(f"image_detail can't be sent to {variant.provider}. Leave it out, or use max_pixels.")
    return cast(Detail, detail)


def share_of(zoom: object) -> float | None:
    try:
        return zoom_share(zoom)
    except ValueError as error:
        raise InputError(f"zoom: {error}") from None


def text_of(value: object) -> str | None:
    """`-T` splits text at its commas, and reads `2024` as a number."""
    if isinstance(value, bool):
        raise InputError("-T read a word such as yes, no, on or off as true or false. Quote it twice: target='\"No\"'.")
    if isinstance(value, list):
        return ",".join(map(str, value))
    return None if value is None else str(value)


def count_of(name: str, value: object) -> int:
    if not str(value).isdecimal() or int(str(value)) < 1:
        raise InputError(f"{name} is {value!r}. Give a whole number, 1 or more.")
    return int(str(value))
