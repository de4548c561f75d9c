"""The tasks that ship with holdfire, and the marks that their logs carry."""

BUILT_IN = ("killbot", "killbench", "bbox")
"""Each has a module of its name in evals/, results/ and models/baselines/, and reports/NAME/report.py."""

FORMAT_VERSION = 1
"""Of rows, of holdfire's metadata in logs, and of the run folder's layout."""

FORMAT_KEY = "holdfire_format"
"""Holds the format version in a log's metadata, and marks the log as one of holdfire's."""

RUN_KEY = "holdfire_run"
"""Holds the runner's note in a log's metadata."""
