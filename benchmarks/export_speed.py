"""How fast a run exports, reader included, and in how much memory.

python benchmarks/export_speed.py RUN_FOLDER
"""

import resource
import sys
import tempfile
import time
from pathlib import Path

from holdfire.reports.export.dataset import export
from holdfire.results.source import Source


def main(path: str) -> None:
    for task in Source(path).tasks:
        with tempfile.TemporaryDirectory() as scratch:
            wall, cpu = time.perf_counter(), time.process_time()
            rows = export(Source(path), task, Path(scratch)).rows
            wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
        print(f"{task}: {rows:,} rows, {rows / wall:,.0f} a second, {rows / cpu:,.0f} a CPU second, peak {peak:.0f} MB")


if __name__ == "__main__":
    main(sys.argv[1])
