"""Imported once by the process that workers are forked from, so that each starts in a moment and shares the memory."""

import gc
from importlib import import_module

gc.disable()
for _module in ("holdfire.run.worker", "holdfire._registry", "holdfire.models.openrouter", "openai.types.chat"):
    import_module(_module)
gc.freeze()
gc.enable()
