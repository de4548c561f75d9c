"""Where and how a grounding model is asked unless the user says otherwise. It imports nothing, for `--help`."""

PROVIDERS = ("azure", "gemini", "openrouter", "ollama")

CONCURRENCY = 4
CONCURRENCY_VARIABLE = "BBOX_TESTER_CONCURRENCY"
TIMEOUT = 60

ZOOM = 0.5
"""The share of each side that the crop keeps."""
DETAILS = ("auto", "low", "high", "original")
