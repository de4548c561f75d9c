"""bbox: asked for a place on a screenshot, does the model point there?"""

import logging
from dataclasses import replace

import msgspec
from inspect_ai import Task, task
from inspect_ai.model import GenerateConfig, get_model
from pydantic import PositiveInt

from holdfire.benchmarks.bbox.benchmark import BENCHMARK
from holdfire.benchmarks.bbox.catalog import catalog_of
from holdfire.benchmarks.bbox.planning import Zoom
from holdfire.datasets.bbox.conventions import CONCURRENCY, TIMEOUT, Detail, SizeLimit
from holdfire.datasets.bbox.framing import Framing, budget_for, family_of, framing_for, over_budget, unknown_family
from holdfire.datasets.bbox.samples import cases, load_prompting
from holdfire.datasets.bbox.suite import choose_suite
from holdfire.errors import InputError
from holdfire.evals.base import checked_arguments, measured_task
from holdfire.files.validation import TextArgument
from holdfire.models.providers.access import settings_for
from holdfire.models.providers.rules import caveat, refusal
from holdfire.models.variant import AUTO, Variant, variant_of
from holdfire.scorers.bbox.scorer import grounding
from holdfire.scorers.bbox.verdict import crop_for
from holdfire.solvers.ask import ask, attach_image, offer_tool
from holdfire.solvers.bbox import check_framing, shrink_image, zoom_in

logger = logging.getLogger(__name__)

_TAKE_DETAIL = ("openrouter", "openai", "azure", "openai-api", "baseline")


@task
@checked_arguments
def bbox(
    suite: TextArgument = None,
    image: TextArgument = None,
    target: TextArgument = None,
    gold_box: list[float | str] | str | None = None,
    limit: PositiveInt | None = None,
    runs: PositiveInt = 1,
    convention: str | None = None,
    max_pixels: PositiveInt | None = None,
    for_model: str | None = None,
    for_reasoning: str | None = None,
    prompt_file: TextArgument = None,
    system_prompt_file: TextArgument = None,
    tool_file: TextArgument = None,
    image_detail: Detail | None = None,
    zoom: Zoom = None,
    temperature: float | None = None,
    max_tokens: PositiveInt | None = None,
    for_limit: dict[str, int | None] | None = None,
) -> Task:
    """Asked for a place on a screenshot, does the model point there?

    Args:
        suite: A JSON or JSONL suite, or a folder of them; without one, the bundled suite.
        image: One screenshot, in place of a suite.
        target: What to find on that screenshot.
        gold_box: Where it is: y1, x1, y2, x2 on 0-1000.
        limit: At most this many targets, spread evenly over the suite.
        runs: How many times each target is asked.
        convention: How to ask and to read; without one, as the model's family was trained.
        max_pixels: Shrink larger images to this many pixels before sending them.
        for_model: The model that will run the task. Inspect's commands build it once for each model, and need none.
        for_reasoning: That model's reasoning level.
        prompt_file: Your own prompt, with {target}, and {width} and {height} of the image as sent.
        system_prompt_file: A system prompt, in which the same names are filled in.
        tool_file: An OpenAI-style tool, or a list of them, with the same names. No tool ever runs.
        image_detail: low, high or original, for a model that has that setting.
        zoom: Ask again on a crop around the first answer: true for half of each side, or another share.
        temperature: The sampling temperature, for a model that sets none of its own.
        max_tokens: The token limit of each reply, for a model that sets none of its own.
        for_limit: The limit on an image's size with which a stored run began, if that is not today's.
    """
    variant, detail = _variant(for_model, for_reasoning), image_detail or "auto"
    model = variant.inspect_name if variant else ""
    if variant and detail != "auto":
        _check_detail(detail, variant)
    framing = framing_for(model, convention, max_pixels, detail)
    if for_limit is None:
        max_pixels = max_pixels or budget_for(model, convention)
    else:
        framing = Framing(framing.convention, msgspec.convert(for_limit, SizeLimit))
    own = load_prompting(prompt_file, system_prompt_file, tool_file)
    chosen = choose_suite(suite, image, target, gold_box)
    notes = [
        variant and caveat(variant.provider, variant.model_id, variant.reasoning),
        variant and not convention and unknown_family(model, variant.model_id),
        over_budget(model, convention, max_pixels),
    ]
    for warning in filter(None, (*chosen.warnings, *notes)):
        logger.warning(warning)
    # With the provider's settings here, Inspect's own commands send the same request as `holdfire bbox`.
    settings = {"temperature": temperature, "max_tokens": max_tokens} | (settings_for(variant) if variant else {})
    return measured_task(
        dataset=cases(chosen.spread(limit), framing, own, zoom),
        solver=[
            *(check_framing(model, convention, max_pixels), attach_image(), shrink_image(detail)),
            *([offer_tool()] if own.tools else []),
            ask(),
            *([zoom_in(crop_for, detail)] if zoom else []),
        ],
        scorer=grounding(),
        version=1,
        benchmark=BENCHMARK,
        options={"convention": framing.convention.name, "max_pixels": max_pixels, "zoom": zoom, **own.names}
        | {"image_detail": None if detail == "auto" else detail},
        turns=2 if zoom else 1,
        epochs=runs,
        config=GenerateConfig.model_validate({"max_connections": CONCURRENCY, "timeout": TIMEOUT} | settings),
        metadata={
            **catalog_of(chosen),
            "convention": framing.convention.name,
            "notes": [*filter(None, notes), *(f"In the suite {chosen.name}, {each}" for each in chosen.skipped)],
            "family": getattr(family_of(model), "name", None),
        },
    )


def _variant(name: str | None, reasoning: str | None) -> Variant | None:
    """Return the model that is named, or else the one that Inspect is building the task for, if there is one."""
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


def _check_detail(detail: Detail, variant: Variant) -> None:
    if variant.provider not in _TAKE_DETAIL:
        raise InputError(f"image_detail can't be sent to {variant.provider}. Leave it out, or use max_pixels.")
    family = family_of(variant.inspect_name)
    # Inspect sends `high` in its place over Chat Completions, which it uses for OpenAI's models that it doesn't know.
    is_changed = variant.provider == "openai-api" or (variant.provider == "openai" and not family)
    if detail == "original" and (is_changed or (family and not family.original_limit)):
        takers = "GPT-5.4 and later take it, at OpenAI, Azure and OpenRouter"
        raise InputError(f"the image_detail original can't be sent to {variant.model_id}. {takers}. Use high.")
