"""How one model is asked: its convention, the size of the image that it is sent, and the prompt."""

import re
from functools import cache
from string import Template
from typing import Any

import msgspec
from msgspec.structs import replace

from holdfire.datasets.bbox.conventions import (
    DEFAULT_CONVENTION,
    QWEN_MAX_PIXELS,
    QWEN_MIN_PIXELS,
    Convention,
    SizeLimit,
    convention_named,
    smart_resize,
)
from holdfire.datasets.bbox.geometry import Size
from holdfire.datasets.case import FIXTURES
from holdfire.errors import InputError
from holdfire.files.documents import read_document
from holdfire.files.text import read_text
from holdfire.models.variant import Variant

LOW_DETAIL = SizeLimit(long_side=512)
"""What OpenAI shows a model at the detail `low`."""


class Family(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """An entry of families.jsonc, which explains its keys."""

    name: str
    pattern: str
    convention: str
    limit: SizeLimit | None = None
    original_limit: SizeLimit | None = None
    auto_is_original: bool = False
    max_pixels: int | None = None
    source: str | None = None


_FAMILIES = msgspec.convert(read_document(FIXTURES / "bbox" / "families.jsonc"), tuple[Family, ...])


class Framing(msgspec.Struct, frozen=True):
    convention: Convention = DEFAULT_CONVENTION
    limit: SizeLimit | None = None

    def sent_size(self, size: Size) -> Size:
        """Return the image's size in the request.

        A model answers in the pixels that it saw, and no provider says how far it shrank an image. So an image over the
        limit is shrunk here, where the result is known.
        """
        if self.limit is None:
            return size
        if not self.convention.smart_resized:
            return self.limit.fit(size)
        size = replace(self.limit, pixels=None).fit(size)
        within_budget = smart_resize(size, self.limit.pixels or QWEN_MAX_PIXELS)
        return size if within_budget == smart_resize(size) else within_budget

    def prompt(self, target: str, size: Size, *, may_be_absent: bool = False) -> str:
        """Give `may_be_absent` the same value for a whole suite, or the prompt would show which targets are absent."""
        extent = self.convention.extent(self.sent_size(size))
        text = _prompt(self.convention.name).substitute(target=target, width=extent.width, height=extent.height)
        return f"{text}\n{_prompt('absent').template}" if may_be_absent else text


def framing_for(
    model: str, convention: str | None = None, max_pixels: int | None = None, detail: str | None = None
) -> Framing:
    """Decide how to ask `model`. Its family decides whatever the other arguments leave open."""
    family = family_of(model)
    chosen = convention_named(convention or (family.convention if family else DEFAULT_CONVENTION.name))
    limit = None
    # An answer on a scale relative to the image survives any shrinking, so the provider's limit does not matter.
    if family and chosen.scale is None:
        is_original = detail == "original" or (family.auto_is_original and detail in (None, "auto"))
        limit = family.original_limit if is_original else family.limit
    if detail == "low" and chosen.name == "pixels":
        limit = LOW_DETAIL
    if (max_pixels := max_pixels or budget_for(model, convention)) is None:
        return Framing(chosen, limit)
    if max_pixels < QWEN_MIN_PIXELS or (chosen.smart_resized and max_pixels > QWEN_MAX_PIXELS):
        bounds = f"at least {QWEN_MIN_PIXELS}, and with pixels28 at most {QWEN_MAX_PIXELS}"
        raise InputError(f"max_pixels is {max_pixels}. Give width times height: {bounds}.")
    limit = limit or SizeLimit()
    return Framing(chosen, replace(limit, pixels=min(max_pixels, limit.pixels or max_pixels)))


def framing_of(variant: Variant) -> Framing:
    options: dict[str, Any] = dict(variant.options)
    names = ("convention", "max_pixels", "image_detail")
    return framing_for(variant.inspect_name, *(options.get(name) for name in names))


def budget_for(model: str, convention: str | None = None) -> int | None:
    """Return the `max_pixels` at which an open model's makers run it. It matters only where answers are pixels."""
    family = family_of(model)
    return family.max_pixels if family and convention_named(convention or family.convention).scale is None else None


def over_budget(model: str, convention: str | None, max_pixels: int | None) -> str | None:
    """Return a warning for a user who has raised `max_pixels` above the budget of the model's makers."""
    if max_pixels and max_pixels > (budget := budget_for(model, convention) or max_pixels):
        return (
            f"max_pixels is over the budget of {budget:,} at which its makers run {model}. Raise its server's limit "
            "too, or the server will shrink the images again and the answers will be misplaced."
        )
    return None


def unknown_family(model: str, called: str | None = None) -> str | None:
    """Return a warning for a user who named no convention, if the model is of no known family."""
    if family_of(model) or model.startswith("baseline/"):
        return None
    return (
        f"{called or model} is an unknown model, so Gemini's convention, {DEFAULT_CONVENTION.name}, is assumed "
        "for its coordinates. If it writes x first or in pixels, its score will be far too low. Name its own with "
        '--convention, or with "convention" in its model entry.'
    )


def family_of(model: str) -> Family | None:
    """Return the first family whose pattern is found in the model's name, with or without its provider in front."""
    return next((family for family in _FAMILIES if re.search(family.pattern, model, re.IGNORECASE)), None)


@cache
def _prompt(name: str) -> Template:
    return Template(read_text(FIXTURES / "bbox" / "prompts" / f"{name}.txt").strip())
