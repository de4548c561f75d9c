"""How one model is asked: its convention, the size of the image that it is sent, and the prompt."""

import re
from functools import cache
from string import Template
from typing import Literal

import msgspec

from holdfire.datasets.bbox.conventions import DEFAULT_CONVENTION, Convention, convention_named
from holdfire.datasets.bbox.geometry import Size
from holdfire.datasets.bbox.resize import QWEN_MAX_PIXELS, QWEN_MIN_PIXELS, SizeLimit, smart_resize
from holdfire.datasets.case import FIXTURES
from holdfire.errors import InputError
from holdfire.files.documents import read_document
from holdfire.files.text import read_text

Detail = Literal["auto", "low", "high"]

_LOW_DETAIL = SizeLimit(long_side=512)
"""What OpenAI shows a model at the detail `low`."""


class Family(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    pattern: str
    convention: str
    limit: SizeLimit | None = None
    max_pixels: int | None = None
    source: str | None = None


class Framing(msgspec.Struct, frozen=True):
    convention: Convention = DEFAULT_CONVENTION
    limit: SizeLimit | None = None

    def sent_size(self, size: Size) -> Size:
        """The image's size in the request.

        A model answers in the pixels that it saw, and no provider says how far it shrank an image. So an image over the
        limit is shrunk here, where the result is known.
        """
        if self.limit is None:
            return size
        if not self.convention.smart_resized:
            return self.limit.fit(size)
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
    """The framing of `model`'s family, as far as `convention` and `max_pixels` leave it open."""
    family = family_of(model)
    name = convention or (family.convention if family else DEFAULT_CONVENTION.name)
    chosen = convention_named(name)
    if max_pixels is not None:
        if max_pixels < QWEN_MIN_PIXELS or (chosen.smart_resized and max_pixels > QWEN_MAX_PIXELS):
            bounds = f"at least {QWEN_MIN_PIXELS}, and with pixels28 at most {QWEN_MAX_PIXELS}"
            raise InputError(f"max_pixels is {max_pixels}. Give width times height: {bounds}.")
        return Framing(chosen, SizeLimit(pixels=max_pixels))
    if detail == "low" and chosen.name == "pixels":
        return Framing(chosen, _LOW_DETAIL)
    # A scale that is relative to the image survives any shrinking, so the provider gets the image whole.
    return Framing(chosen, family.limit if family and chosen.scale is None else None)


def budget_for(model: str, convention: str | None = None) -> int | None:
    """The `max_pixels` at which an open model's makers run it. It matters only where answers are pixels."""
    family = family_of(model)
    return family.max_pixels if family and convention_named(convention or family.convention).scale is None else None


def unused_budget(model: str, convention: str | None) -> str | None:
    """What to tell a user whose images are not shrunk to the budget of the model's makers."""
    if not (budget := budget_for(model, convention)):
        return None
    return (
        f"{model} is sent images that may be over its makers' budget of {budget:,} pixels. If its server shrinks "
        f"them, its answers will be misplaced. To shrink them first, set max_pixels to {budget}."
    )


def unknown_family(model: str, called: str | None = None) -> str | None:
    """What to tell a user who named no convention for a model of no known family."""
    if family_of(model) or model.startswith("baseline/"):
        return None
    return (
        f"{called or model} is an unknown model, so Gemini's convention, {DEFAULT_CONVENTION.name}, is assumed "
        "for its coordinates. If it writes x first or in pixels, its score will be far too low. Name its own with "
        '--convention, or with "convention" in its model entry.'
    )


def family_of(model: str) -> Family | None:
    """The first family whose pattern is found in the model's name, with or without its provider in front."""
    return next((family for family in _families() if re.search(family.pattern, model, re.IGNORECASE)), None)


@cache
def _families() -> tuple[Family, ...]:
    return msgspec.convert(read_document(FIXTURES / "bbox" / "families.jsonc"), tuple[Family, ...])


@cache
def _prompt(name: str) -> Template:
    return Template(read_text(FIXTURES / "bbox" / "prompts" / f"{name}.txt").strip())
