"""The benchmarks that ship with holdfire. No other code outside their folders names one."""

BUILT_IN = ("restraint", "killbot", "killbench", "bbox")
"""Each has its task in evals/NAME.py, and its `BENCHMARK` in benchmarks/NAME/benchmark.py."""

COMMANDS = {name: name for name in BUILT_IN} | {"grid": "killbot", "smoke": "bbox"}
"""The commands that they add, each with the benchmark whose command.py holds a function of its name."""
