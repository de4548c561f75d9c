"""Where and how a grounding model is asked unless the user says otherwise. It is quick to import."""

from typing import Literal

PROVIDERS = ("azure", "gemini", "openrouter", "ollama")

CONCURRENCY = 4
CONCURRENCY_VARIABLE = "BBOX_TESTER_CONCURRENCY"
TIMEOUT = 60

ZOOM = 0.5
"""The share of each side that the crop keeps."""
Detail = Literal["auto", "low", "high", "original"]
