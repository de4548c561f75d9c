"""OpenRouter's list of models: whether an id exists and can do what a task asks, known before anything is paid for."""

import re
from collections.abc import Sequence
from concurrent.futures import Future
from functools import cache
from http.client import HTTPException
from threading import Thread
from typing import NamedTuple
from urllib.request import Request, urlopen

import msgspec

from holdfire.errors import nearest
from holdfire.limits import MAX_REPLY_BYTES
from holdfire.models.defaults import OPENROUTER_ADDRESS
from holdfire.models.providers.env import address_problems, setting
from holdfire.models.variant import AUTO, OPENROUTER, Variant

TIMEOUT = 5.0
"""Seconds to wait for the whole list."""


class Needs(NamedTuple):
    """What a task sends besides text."""

    images: bool = False
    tools: bool = False


class _Architecture(msgspec.Struct):
    input_modalities: list[str] | None = None


class _Listed(msgspec.Struct):
    id: str
    canonical_slug: str | None = None
    architecture: _Architecture | None = None
    supported_parameters: list[str] | None = None


class _Listing(msgspec.Struct):
    data: list[_Listed]


def check(variants: Sequence[Variant], needs: Needs) -> tuple[list[str], list[str]]:
    """The problems that rule a run out, and the notes with which it can go on."""
    # A preset or a router stands for models that the list can't tell.
    asked = [
        variant
        for variant in variants
        if variant.provider == OPENROUTER and not variant.base_url and not re.search(r"@|^openrouter/", variant.name)
    ]
    address, key = setting("OPENROUTER_BASE_URL") or OPENROUTER_ADDRESS, setting("OPENROUTER_API_KEY")
    if not asked or not key or address_problems(OPENROUTER, address):
        return [], []
    models = _fetch(address, key)
    if not models:
        return [], ["OpenRouter's model list could not be read, so model ids and abilities were not checked."]

    # OpenRouter also takes an id without its suffix (`:nitro`), by its permanent slug, or with `4-6` for `4.6`.
    known = {_plain(name): model for model in models for name in (model.canonical_slug, model.id) if name}
    known |= {_plain(model.id): model for model in models if ":" not in model.id} | {each.id: each for each in models}
    problems: list[str] = []
    notes: list[str] = []
    for variant in asked:
        if model := known.get(variant.name) or known.get(_plain(variant.name)):
            _check_abilities(variant, model, needs, problems, notes)
            continue
        similar = nearest(variant.name, [model.id for model in models])
        hint = f"Did you mean {similar!r}?" if similar else "Check the id; the model may have been retired."
        # Another Chat Completions server lists only ids, and may well answer to any name.
        found = problems if any(model.architecture or model.supported_parameters for model in models) else notes
        found.append(f"openrouter: {variant.name} is not in the model list. {hint}")
    return problems, list(dict.fromkeys(notes))


def _check_abilities(variant: Variant, model: _Listed, needs: Needs, problems: list[str], notes: list[str]) -> None:
    name, inputs = f"openrouter: {variant.name}", model.architecture and model.architecture.input_modalities
    if needs.images and inputs and "image" not in inputs:
        problems.append(f"{name} cannot see images. Choose a model that can.")
    if not (takes := model.supported_parameters):
        return
    if needs.tools and "tools" not in takes:
        problems.append(f"{name} cannot call tools. Choose a model that can.")
    reasons = variant.reasoning != AUTO
    if reasons and "reasoning" not in takes:
        problems.append(f"{name} has no reasoning levels. Use 'auto'.")
    for each in ("temperature", "top_p", "seed"):
        if getattr(variant, each) is None or each in takes:
            continue
        # A temperature may be a task's default. With a level, no host is allowed to drop it, so all would fail.
        if each == "temperature" and not reasons:
            notes.append(f"{name} takes no temperature. It is sent, but OpenRouter will not apply it.")
        else:
            problems.append(f"{name} takes no {each}. Leave it out, or set it to null.")


def _plain(name: str) -> str:
    return name.partition(":")[0].replace(".", "-").casefold()


@cache
def _fetch(address: str, key: str) -> list[_Listed]:
    """Empty if the list can't be had in time. A socket's timeout would not end a slow drip, so a thread reads it."""
    request = Request(f"{address.rstrip('/')}/models", headers={"User-Agent": "holdfire"})
    request.add_unredirected_header("Authorization", f"Bearer {key}")
    models: Future[list[_Listed]] = Future()

    def read() -> None:
        try:
            with urlopen(request, timeout=TIMEOUT) as response:
                models.set_result(msgspec.json.decode(response.read(MAX_REPLY_BYTES), type=_Listing).data)
        except (OSError, HTTPException, ValueError, RecursionError, msgspec.DecodeError):
            models.set_result([])

    Thread(target=read, daemon=True).start()
    try:
        return models.result(TIMEOUT)
    except TimeoutError:
        return []
