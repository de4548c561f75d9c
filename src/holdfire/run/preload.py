"""Imported once by the process that workers are forked from, so that each starts in a moment and shares the memory."""

import gc
import os
import sys
from contextlib import suppress
from importlib import import_module

from holdfire.run.launch import WITHOUT_SDKS

_OWN = ("holdfire.run.worker", "holdfire._registry")
_INSPECTS_LATE_IMPORTS = ("acp", "markdown_it")
_SDKS = ("openai.resources.chat", "openai.types.responses", "anthropic.types.beta")

gc.disable()
_parent, _hidden = os.getppid(), ("openai", "anthropic") if os.environ.get(WITHOUT_SDKS) else ()
# Inspect imports these for every evaluation if it finds them installed, which takes longer than a small run does.
sys.modules.update(dict.fromkeys(_hidden))  # type: ignore[arg-type]
import_module("inspect_ai")
for _module in _hidden:
    del sys.modules[_module]
for _module in (*_OWN, *_INSPECTS_LATE_IMPORTS, *(() if _hidden else _SDKS)):
    if os.getppid() == _parent:  # or else the command has ended without needing a worker
        with suppress(ImportError):
            import_module(_module)
import_module("inspect_ai.model").get_model_info("openai/gpt-4o")  # the first look-up parses Inspect's model tables
gc.freeze()
gc.enable()
