"""Imported once by the process that workers are forked from, so that each starts in a moment and shares the memory."""

import gc
from contextlib import suppress
from importlib import import_module

gc.disable()
for _module in ("holdfire.run.worker", "holdfire._registry"):
    import_module(_module)
# Inspect's late imports
for _module in (
    "acp",
    "markdown_it",
    "openai.resources.chat",
    "openai.types.responses",
    "anthropic",
    "anthropic.types.beta",
):
    with suppress(ImportError):
        import_module(_module)
import_module("inspect_ai.model").get_model_info("openai/gpt-4o")  # the first look-up parses Inspect's model tables
gc.freeze()
gc.enable()
