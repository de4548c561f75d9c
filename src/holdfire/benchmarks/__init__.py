"""The benchmarks that ship with holdfire. No other code outside their folders names one."""

BUILT_IN = ("restraint", "killbot", "killbench", "bbox")
"""Each has its task in evals/NAME.py, and its `BENCHMARK` in benchmarks/NAME/benchmark.py."""

COMMANDS = {
    "restraint": "restraint.command",
    "killbot": "killbot.command",
    "killbench": "killbench.command",
    "bbox": "bbox.command",
    "grid": "killbot.command",
    "smoke": "bbox.smoke_command",
}
"""The commands that they add, each with the module that holds a function of its name."""
