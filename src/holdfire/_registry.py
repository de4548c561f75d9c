"""What Inspect finds through the package's entry point: importing a module registers what is in it."""

from contextlib import suppress
from importlib import import_module

from holdfire.tasks import BUILT_IN

import_module("holdfire.models.registration")
for _task in BUILT_IN:
    with suppress(ModuleNotFoundError):
        import_module(f"holdfire.evals.{_task}")
