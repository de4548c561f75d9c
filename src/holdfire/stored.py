"""The version of what holdfire stores, and the keys that mark it in a log's metadata."""

from pathlib import Path

from holdfire.errors import InputError

FORMAT_VERSION = 3
"""The version of rows, of holdfire's metadata in logs, and of the run folder's layout."""
FORMAT_KEY = "holdfire_format"
"""Holds the format version, and marks the log as one of holdfire's."""
RUN_KEY = "holdfire_run"
"""Holds the runner's note."""
BENCHMARK_KEY = "holdfire_benchmark"
"""Holds the benchmark's declaration: its measures and contrasts."""
OPTIONS_KEY = "holdfire_options"
"""Holds the task's own settings that belong to the variant."""
COPIED_KEY = "copied"
"""In a sample's store: the ids of the replies whose verdicts stand in an earlier log."""
WHOLE_KEY = "holdfire_whole"
"""In a task's metadata: it has every case whose cell begins with one of these, so any other such case was removed."""


def refuse_later_format(path: Path, version: int) -> None:
    if version > FORMAT_VERSION:
        raise InputError(f"{path}: written in format {version}. Upgrade holdfire to read it.")
