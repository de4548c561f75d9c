"""holdfire's two providers, as Inspect knows them."""

from inspect_ai.model import ModelAPI, modelapi

from holdfire.models.variant import BASELINE

OPENROUTER_CLIENT = "holdfire-openrouter"


@modelapi(name=BASELINE)
def baseline() -> type[ModelAPI]:
    from holdfire.models.baseline_provider import Baseline

    return Baseline


@modelapi(name=OPENROUTER_CLIENT)
def openrouter_client() -> type[ModelAPI]:
    from holdfire.models.openrouter import OpenRouterClient

    return OpenRouterClient
