"""OpenRouter's list of models: which ids exist, what each can do and what it costs. Reading the list is free."""

import logging
import re
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import msgspec

from holdfire.errors import nearest
from holdfire.models.providers.env import address_problems, fetch, setting
from holdfire.models.variant import AUTO, LEVELS, OPENROUTER, OPENROUTER_ADDRESS, Price, Variant

logger = logging.getLogger(__name__)


class _Architecture(msgspec.Struct):
    input_modalities: list[str] | None = None


class _Reasoning(msgspec.Struct):
    mandatory: bool | None = None
    supported_efforts: list[str | None] | None = None


class _Listed(msgspec.Struct):
    id: str
    canonical_slug: str | None = None
    architecture: _Architecture | None = None
    supported_parameters: list[str] | None = None
    reasoning: _Reasoning | None = None
    pricing: dict[str, Any] | None = None

    def lacks(self, parameter: str) -> bool:
        return parameter not in (self.supported_parameters or [parameter])


class _Listing(msgspec.Struct):
    data: list[_Listed]


def problems(variant: Variant, images: bool, tools: bool, batch: bool) -> Iterator[str]:
    """Yield what rules the model out, by the list, for a run that sends images, tools or batches."""
    name, models = f"openrouter: {variant.name}", _list_for(variant) or {}
    if not (model := _find(variant)):
        if is_retired(variant):
            yield str(unchecked(variant))
        return
    inputs = model.architecture and model.architecture.input_modalities
    if images and inputs and "image" not in inputs:
        yield f"{name} cannot see images. Choose a model that can."
    has_batches = any(each.endswith(":batch") for each in models)
    if batch and has_batches and f"{model.id.partition(':')[0]}:batch" not in models:
        yield f"{name} takes no batches. Run it without --batch."
    if rules := model.reasoning:
        offered = {*(rules.supported_efforts or LEVELS), AUTO, "none"} - ({"none"} if rules.mandatory else set())
        if variant.reasoning not in offered:
            levels = ", ".join(level for level in LEVELS if level in offered)
            yield f"{name} has no reasoning level {variant.reasoning!r}. Choose from: {levels}."
    if tools and model.lacks("tools"):
        yield f"{name} cannot call tools. Choose a model that can."
    if variant.reasoning != AUTO and model.lacks("reasoning"):
        yield f"{name} has no reasoning levels. Use 'auto'."
    for each in ("temperature", "top_p", "seed"):
        if getattr(variant, each) is not None and model.lacks(each):
            yield f"{name} takes no {each}. Leave it out, or set it to null."


def unchecked(variant: Variant) -> str | None:
    """Say why the model's abilities could not be checked against the list, if they could not."""
    if (models := _list_for(variant)) is None or _find(variant):
        return None
    if not models:
        return "OpenRouter's model list could not be read, so model ids and abilities were not checked."
    similar = nearest(variant.name, [model.id for model in models.values()])
    hint = f"Did you mean {similar!r}?" if similar else "Check the id; the model may have been retired."
    return f"openrouter: {variant.name} is not in the model list. {hint}"


def without_retired(defaults: Sequence[Variant]) -> list[Variant]:
    """Return the default models that still exist. If none does, all are returned, and `problems` will name them."""
    if not (current := [variant for variant in defaults if not is_retired(variant)]):
        return list(defaults)
    for name in dict.fromkeys(variant.name for variant in defaults if variant not in current):
        logger.warning(f"{name} is skipped: it is one of the default models, but OpenRouter no longer lists it.")
    return current


def is_retired(variant: Variant) -> bool:
    """Whether OpenRouter lacks the model. Another Chat Completions server lists only ids, and may answer to any."""
    models = _list_for(variant) or {}
    is_openrouter = any(each.architecture or each.supported_parameters for each in models.values())
    return is_openrouter and not _find(variant)


def lacks_temperature(variant: Variant, base_url: str | None) -> bool:
    """Whether the model takes no temperature, by the list. At another `base_url` the list can't tell."""
    model = None if base_url else _find(variant)
    return bool(model and model.lacks("temperature"))


def listed_price(variant: Variant, suffix: str = "") -> Price | None:
    """The list's price for the model, or for its variant with a suffix such as `:batch`."""
    model = _find(variant)
    priced = model and (_list_for(variant) or {}).get(model.id + suffix)
    pricing = (priced and priced.pricing) or {}
    try:
        rates = [pricing["prompt"], pricing["completion"], *map(pricing.get, ("input_cache_read", "input_cache_write"))]
        price = Price._make(None if rate is None else float(rate) * 1e6 for rate in rates)
        return price if min(price.input, price.output) >= 0 else None  # a price that varies is listed as -1
    except (KeyError, TypeError, ValueError):
        return None


def _list_for(variant: Variant) -> dict[str, _Listed] | None:
    """Return None where the list can't tell: at another address, or for a preset or a router."""
    if variant.provider != OPENROUTER or variant.base_url or re.search(r"@|^openrouter/", variant.name):
        return None
    address, key = setting("OPENROUTER_BASE_URL") or OPENROUTER_ADDRESS, setting("OPENROUTER_API_KEY")
    return _fetch(address, key) if key and not address_problems(OPENROUTER, address) else None


def _find(variant: Variant) -> _Listed | None:
    models = _list_for(variant) or {}
    return models.get(variant.name) or models.get(_plain(variant.name))


def _plain(name: str) -> str:
    return name.partition(":")[0].replace(".", "-").casefold()


@cache
def _fetch(address: str, key: str) -> dict[str, _Listed]:
    """The models under each of their names. It is empty if the list can't be had in time."""
    listing = fetch(f"{address.rstrip('/')}/models", _Listing, key) or _Listing([])
    # OpenRouter also takes an id without its suffix (`:nitro`), by its permanent slug, or with `4-6` for `4.6`.
    listed = sorted(listing.data, key=lambda model: ":" not in model.id)
    names = {_plain(name): model for model in listed for name in (model.canonical_slug, model.id) if name}
    return names | {model.id: model for model in listed}
