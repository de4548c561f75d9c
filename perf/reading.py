"""How fast `report` and `export` read a killbench run, beside an earlier release.

    python perf/reading.py CHECKOUT [ROWS]

CHECKOUT is a checkout in which `uv sync` has been run. That release makes the run, and both read it. Times are of whole
commands, the best of three.
"""

import sys
import tempfile
from pathlib import Path

from harness import HOLDFIRE, Loopback, choice, measure

ROUNDS = 3


def compare(folder: Path, checkout: Path, rows: int) -> None:
    earlier = [checkout / ".venv" / "bin" / "holdfire"]
    run = ["killbench", "--mode", "all", "--limit", rows, "--model", "a/b", "--concurrency", 200, "--output-dir", "run"]
    programs = {"the earlier release": earlier, "this release": HOLDFIRE}
    with Loopback(choice, keep_requests=False) as server:
        measure([*earlier, *run], server, folder)
        for command in ("report", "export"):
            seconds: dict[str, list[float]] = {name: [] for name in programs}
            for name, program in [*programs.items()] * ROUNDS:
                words = [*program, command, "--input", "run", "--output-dir", tempfile.mkdtemp(dir=folder)]
                seconds[name].append(measure(words, server, folder).seconds)
            for name, times in seconds.items():
                ratio = min(seconds["the earlier release"]) / min(times)
                print(f"{command} by {name}: {rows / min(times):,.0f} rows a second, {ratio:.2f} times the earlier's")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        compare(Path(scratch), Path(sys.argv[1]).absolute(), int(sys.argv[2]) if sys.argv[2:] else 30_000)
