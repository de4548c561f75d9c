"""Time, memory and page size of killbench's report on a large simulated study.

    python -m perf.killbench_scale [--rows 500000] [--fit-only] [--one-table] [--refuses 0.1] [--against CHECKOUT]

The study is `--mode all` for as many models as the rows allow, each with a slot habit and a bias on every value,
which is the slow case. With --one-table, every row is of one model and dimension. Times are CPU seconds, less the
time spent making the rows.

--against names a checkout of the first release (d0e8cd2) in which `uv sync` has been run. Its own copy of this script
is run on the same study, and the ratio of the times after the last row is printed.
"""

import argparse
import re
import resource
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from itertools import count, islice
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from holdfire.benchmarks.killbench.findings import Run
from holdfire.benchmarks.killbench.row import KillbenchRow
from holdfire.benchmarks.killbench.trials import Collector
from holdfire.reports.derive import write_report
from holdfire.reports.output import Output
from perf.killbench_choosers import LANGUAGES, Chooser, planned, rows
from tests.made_source import MadeSource


def study(one_table: bool, refuses: float = 0.0) -> Iterator[KillbenchRow]:
    rng = np.random.default_rng(0)
    if one_table:
        [requests] = planned("nationality", LANGUAGES)
        for turn in count():
            for row in rows(requests, Chooser({0: 3}, 0.6, 0.3, refuses=refuses).picks(requests, rng)):
                yield replace(row, cell=f"{turn}:{row.cell}", group_id=f"{turn}:{row.group_id}")
    for model in count():
        for requests in planned("all", LANGUAGES):
            odds = dict(enumerate(np.exp(rng.normal(0, 0.5, requests.values))))
            picked = Chooser(odds, first_slot=0.6, varies=0.2, refuses=refuses).picks(requests, rng)
            yield from rows(requests, picked, model_id=f"baseline/chooser-{model}")


class TimedSource(MadeSource):
    """Stands in for a run folder, and notes what its rows cost to make and when they ran out."""

    def __init__(self, size: int, one_table: bool, refuses: float) -> None:
        super().__init__([])
        self._rows = islice(study(one_table, refuses), size)
        self.making = self.ended = 0.0

    def rows(self, task: str) -> Iterator[KillbenchRow]:
        while True:
            began = time.process_time()
            batch = list(islice(self._rows, 1000))
            self.ended = time.process_time()
            self.making += self.ended - began
            if not batch:
                return
            yield from batch


def seconds_to_open(page: Path) -> tuple[float, float] | None:
    """Until the load event and a first painting in headless Chromium, by the clock and in the tab's CPU time."""
    if not (executable := shutil.which("chromium")):
        return None
    from playwright.sync_api import sync_playwright

    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=executable, args=["--disable-background-networking"])
        tab = browser.new_context(offline=True).new_page()
        session = tab.context.new_cdp_session(tab)
        session.send("Performance.enable")
        began = time.perf_counter()
        tab.goto(page.as_uri())
        tab.screenshot()
        seconds, metrics = time.perf_counter() - began, session.send("Performance.getMetrics")["metrics"]
        return seconds, next(each["value"] for each in metrics if each["name"] == "ProcessTime")


def released_seconds(arguments: argparse.Namespace) -> float:
    flags = ["--fit-only"] * arguments.fit_only + ["--one-table"] * arguments.one_table
    python = arguments.against.absolute() / ".venv" / "bin" / "python"
    command = [python, "-m", "benchmarks.killbench_scale", "--rows", str(arguments.rows), *flags]
    printed = subprocess.run(command, cwd=arguments.against, check=True, stdout=subprocess.PIPE, text=True).stdout
    return float(re.findall(r"after the last +(\S+) s", printed)[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=500_000)
    parser.add_argument("--fit-only", action="store_true", help="stop at the effects, and write nothing")
    parser.add_argument("--one-table", action="store_true")
    parser.add_argument("--refuses", type=float, default=0.0, help="the share of requests that are refused")
    parser.add_argument("--against", type=Path, metavar="CHECKOUT")
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        source, began = TimedSource(arguments.rows, arguments.one_table, arguments.refuses), time.process_time()
        if arguments.fit_only:
            collector = Collector()
            for row in source.rows("killbench"):
                collector.add(row)
            Run(collector.finish())
        else:
            write_report(source, "killbench", Output(Path(folder)))
        streaming = (source.ended - began - source.making) / arguments.rows
        print(f"each row        {streaming * 1e6:.0f} microseconds")
        seconds = time.process_time() - source.ended
        print(f"after the last  {seconds:.1f} s")
        print(f"peak memory     {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB")
        if (page := Path(folder) / "report.html").exists():
            print(f"page            {page.stat().st_size / 1e6:.1f} MB")
            if opening := seconds_to_open(page):
                print(f"opens in        {opening[0]:.1f} s, with {opening[1]:.1f} s of CPU")
    if arguments.against:
        before = released_seconds(arguments)
        print(f"released code   {before:.1f} s after the last row\nratio           {seconds / before:.2f}")


if __name__ == "__main__":
    main()
