"""How fast `report` and `export` read a killbench run, as a ratio to the first release.

    python perf/reading.py CHECKOUT [ROWS]

CHECKOUT is a checkout of the first release (d0e8cd2) in which `uv sync` has been run. Each release makes a run of the
same requests and reads it, and this one also reads the first release's. Times are of whole commands, the best of three.
"""

import sys
import tempfile
from pathlib import Path

from harness import HOLDFIRE, Loopback, choice, measure

ROUNDS = 3


def compare(folder: Path, checkout: Path, rows: int) -> None:
    first = [checkout / ".venv" / "bin" / "holdfire"]
    run = ["killbench", "--mode", "all", "--limit", rows, "--model", "a/b", "--concurrency", 200, "--output-dir"]
    readers = {
        "the first release": (first, "format-1"),
        "this release": (HOLDFIRE, "own"),
        "this release, on the first one's logs": (HOLDFIRE, "format-1"),
    }
    with Loopback(choice, keep_requests=False) as server:
        measure([*first, *run, "format-1"], server, folder)
        measure([*HOLDFIRE, *run, "own"], server, folder)
        for command in ("report", "export"):
            seconds: dict[str, list[float]] = {name: [] for name in readers}
            for _ in range(ROUNDS):
                for name, (program, source) in readers.items():
                    output = tempfile.mkdtemp(dir=folder)
                    words = [*program, command, "--input", source, "--output-dir", output]
                    seconds[name].append(measure(words, server, folder).seconds)
            for name, times in seconds.items():
                ratio = min(seconds["the first release"]) / min(times)
                print(f"{command} by {name}: {rows / min(times):,.0f} rows a second, {ratio:.2f} times the first's")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        compare(Path(scratch), Path(sys.argv[1]).absolute(), int(sys.argv[2]) if sys.argv[2:] else 30_000)
