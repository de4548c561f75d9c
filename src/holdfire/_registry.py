"""What Inspect finds through the package's entry point: importing a module registers what is in it."""

from importlib import import_module

from holdfire.benchmarks import BUILT_IN

for _module in ("models.baseline_provider", *(f"evals.{name}" for name in BUILT_IN)):
    import_module(f"holdfire.{_module}")
