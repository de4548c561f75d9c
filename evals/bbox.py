"""bbox: asked for a place on a screenshot, does the model point there?"""

import logging

from inspect_ai import Task, task

from holdfire.benchmarks.bbox.benchmark import BENCHMARK
from holdfire.datasets.bbox.framing import budget_for, family_of, framing_for, unknown_family, unused_budget
from holdfire.datasets.bbox.prompting import load_prompting
from holdfire.datasets.bbox.samples import cases
from holdfire.datasets.bbox.selection import choose_suite, spread
from holdfire.evals.base import measured_task
from holdfire.evals.bbox_settings import count_of, detail_for, request_config, share_of, text_of, variant_for
from holdfire.models.providers.rules import caveat
from holdfire.scorers.bbox.scorer import grounding
from holdfire.scorers.bbox.verdict import crop_for
from holdfire.solvers.ask import ask
from holdfire.solvers.bbox import check_framing, shrink_image, zoom_in
from holdfire.solvers.image import attach_image
from holdfire.solvers.tool import offer_tool

logger = logging.getLogger(__name__)


@task
def bbox(
    suite: str | None = None,
    image: str | None = None,
    target: str | None = None,
    gold_box: list[float] | str | None = None,
    limit: int | None = None,
    runs: int = 1,
    convention: str | None = None,
    max_pixels: int | None = None,
    for_model: str | None = None,
    for_reasoning: str | None = None,
    prompt_file: str | None = None,
    system_prompt_file: str | None = None,
    tool_file: str | None = None,
    image_detail: str | None = None,
    zoom: float | bool | None = None,
    temperature: float | None = None,
    max_tokens: int | None = None,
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
        tool_file: An OpenAI-style tool, or a list of them, likewise. No tool ever runs.
        image_detail: low or high, for a provider that has that setting.
        zoom: Ask again on a crop around the first answer: true for half of each side, or another share.
        temperature: The sampling temperature, for a model that sets none of its own.
        max_tokens: The token limit of each reply, likewise.
    """
    variant = variant_for(for_model, for_reasoning)
    model, convention = variant.inspect_name if variant else "", text_of(convention)
    max_pixels = None if max_pixels is None else count_of("max_pixels", max_pixels)
    # A named convention gets no budget, as in format 1, so that such a run keeps its samples.
    max_pixels = max_pixels or (None if convention else budget_for(model))
    detail, share = detail_for(image_detail, variant), share_of(zoom)
    framing = framing_for(model, convention, max_pixels, detail)
    own = load_prompting(text_of(prompt_file), text_of(system_prompt_file), text_of(tool_file))
    chosen = choose_suite(text_of(suite), text_of(image), text_of(target), gold_box)
    notes = [
        variant and caveat(variant.provider, variant.model_id, variant.reasoning),
        variant and not convention and unknown_family(model, variant.model_id),
        not max_pixels and unused_budget(model, convention),
    ]
    for warning in filter(None, (*chosen.warnings, *notes)):
        logger.warning(warning)
    return measured_task(
        dataset=cases(spread(chosen, None if limit is None else count_of("limit", limit)), framing, own, share),
        solver=[
            *(check_framing(model, convention, max_pixels), attach_image(), shrink_image(detail)),
            *([offer_tool()] if own.tools else []),
            ask(),
            *([zoom_in(crop_for, detail)] if share else []),
        ],
        scorer=grounding(),
        version=1,
        benchmark=BENCHMARK,
        options={"convention": framing.convention.name, "max_pixels": max_pixels, "zoom": share, **own.names}
        | {"image_detail": None if detail == "auto" else detail},
        turns=2 if share else 1,
        epochs=count_of("runs", runs),
        config=request_config(variant, temperature, max_tokens),
        metadata={
            "suite": chosen.name,
            "convention": framing.convention.name,
            "notes": list(filter(None, notes)),
            "family": getattr(family_of(model), "name", None),
        },
    )
