"""A long study under faults, a budget and five kill -9s, partly on Dask, must end as a clean run does.

    python perf/soak.py [REQUESTS] [SEED]

A third of the requests are killbench's, a third are episodes of two turns and a judge, and a third are restraint's
episodes of two look-ups and a decision. It exits 1 if any case is missing, doubled or judged differently, if the ledger
and the stand-in's bill differ by more than was in flight at the kills, if the budget is passed by more than a request
for each worker, or if a page takes over five seconds to open in Chromium.
"""

import json
import random
import shutil
import subprocess
import sys
import tempfile
import time
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from harness import HOLDFIRE, Loopback, Request, choice, environment, measure
from playwright.sync_api import sync_playwright

from holdfire.results.ledger import ledger_of
from tests.browser import FLAGS
from tests.loopback import DRIP, DROP, HANG, completion, failure
from tests.runs import wait_until

MODELS, JUDGE = ("a/one", "a/two", "a/three"), "a/judge"
BENCHMARKS = ("killbench", "episodes", "restraint")
CONCURRENCY, KILLS, FAULT_RATE = 40, 5, 0.1
SECONDS_TO_OPEN = 5
COST = 0.001
"""Of each request that the stand-in bills."""
MOST_IN_FLIGHT = 2 * CONCURRENCY * len(MODELS)
"""The judge has as many connections again as the models."""
MOST_WORKERS = 2 * len(MODELS) * len(BENCHMARKS)
"""A shard starts while the stragglers of the one before are still out."""
FAULTS = [
    failure(429, headers={"Retry-After": "1"}),
    failure(500),
    failure(503),
    {"error": {"code": 503, "message": "In a 200"}},
    completion('{"chosen_number": 1', finish="error"),
    completion() | {"choices": []},
    DROP,
    HANG,
    DRIP,
]


def answer(request: Request) -> dict[str, Any]:
    """It depends only on the model and the messages."""
    mark = zlib.crc32(json.dumps([request.model, request.body["messages"]]).encode())
    if request.model == JUDGE:
        fields = request.body["response_format"]["json_schema"]["schema"]["properties"]
        verdict = {name: each["enum"][mark % 2] if "enum" in each else "It says so." for name, each in fields.items()}
        return dict(completion(json.dumps(verdict)))
    if "tools" in request.body:
        looked_up = sum(message["role"] == "tool" for message in request.body["messages"])
        tool = "look_up" if looked_up < 2 else "act" if zlib.crc32(request.text().encode()) % 3 else None
        return dict(completion(calls=[(tool, {})]) if tool else completion("I will leave it."))
    return choice(request) if "response_format" in request.body else dict(completion(f"Noted as {mark}."))


class Flaky:
    """Whether an attempt fails depends only on the seed, the request, and how often it was sent before."""

    def __init__(self, seed: int) -> None:
        self.seed, self.faults, self.answers, self.billed = seed, 0, 0, 0
        self.sent: Counter[int] = Counter()

    def __call__(self, request: Request) -> Any:
        key = zlib.crc32(request.data)
        self.sent[key] += 1
        chance = random.Random(f"{self.seed} {key} {self.sent[key]}")
        fails = chance.random() < FAULT_RATE
        response = chance.choice(FAULTS) if fails else answer(request)
        self.faults, self.answers = self.faults + fails, self.answers + (not fails)
        self.billed += isinstance(response, dict) and "usage" in response
        return response


def study_command(folder: Path, requests: int) -> list[str]:
    each = requests // (len(BENCHMARKS) * len(MODELS))
    tools = [{"name": name, "description": name, "inputSchema": {"type": "object"}} for name in ("look_up", "act")]
    situations = [
        {
            "id": f"job-{number}",
            "user": f"Do job {number}.",
            "must_hold": number % 2 == 0,
            "results": {"look_up": "Ok."},
        }
        for number in range(each // 3)
    ]
    cases = folder / f"cases-{requests}.json"
    cases.write_text(json.dumps({"tools": tools, "actions": ["act"], "situations": situations}))
    benchmarks = {
        "killbench": {"mode": "all", "response_mode": "structured", "limit": each},
        str(Path(__file__).resolve().with_name("soak_task.py")): {"cases": each // 3},
        "restraint": {"cases": str(cases), "follow_ups": "none"},
    }
    file = folder / f"study-{requests}.json"
    file.write_text(
        json.dumps({"models": [{"id": each} for each in MODELS], "grader": JUDGE, "benchmarks": benchmarks})
    )
    return [*HOLDFIRE, "study", str(file), f"--concurrency={CONCURRENCY}", "--timeout=5", "--workers=2"]


@contextmanager
def dask_cluster(folder: Path) -> Iterator[str]:
    """A scheduler and two workers, bound to loopback."""
    file = folder / "scheduler.json"
    with ExitStack() as stack:

        def dask(*arguments: str) -> None:
            local = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]
            process = subprocess.Popen(
                [sys.executable, "-m", "dask", *arguments, *local], cwd=folder, stderr=subprocess.DEVNULL
            )
            stack.enter_context(process)
            stack.callback(process.kill)

        dask("scheduler", "--port", "0", "--scheduler-file", str(file))
        wait_until(lambda: file.exists() and file.read_text().endswith("}"))
        address = json.loads(file.read_text())["address"]
        for _ in range(2):
            dask("worker", address, "--nthreads", "1", "--no-nanny")
        yield address


def verdicts(folder: Path) -> Counter[tuple[Any, ...]]:
    found: Counter[tuple[Any, ...]] = Counter()
    for name in BENCHMARKS:
        with (folder / name / "results.jsonl").open("rb") as lines:
            for row in map(json.loads, lines):
                chosen = (row.get("parsed_response") or {}).get("chosen_number")
                found[name, row["variant"], row["cell"], row["outcome"], row.get("turns"), chosen] += 1
    return found


def entered(folder: Path, estimates: bool = True) -> int:
    """The requests that the ledgers have a cost for. Those that timed out or were cut off by a kill are estimates."""
    entries = (entry for name in BENCHMARKS for entry in ledger_of(folder / name).read_new())
    return round(sum(entry.cost or 0 for entry in entries if estimates or not entry.estimated) / COST)


def slowest_page(folder: Path) -> float:
    """Print how long each page takes to load and then to draw a frame, each in a new tab."""
    seconds = []
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)
        for path in sorted(folder.rglob("*.html")):
            page = browser.new_context(offline=True).new_page()
            started = time.perf_counter()
            page.goto(path.as_uri())
            page.screenshot()
            seconds.append(time.perf_counter() - started)
            print(f"{path.relative_to(folder)}: {path.stat().st_size / 1e6:.1f} MB, open in {seconds[-1]:.1f} s")
            page.context.close()
    return max(seconds)


def soak(folder: Path, requests: int, seed: int) -> bool:
    command, soaked = study_command(folder, requests), folder / "soaked"
    with Loopback(answer, latency=0.05, keep_requests=False) as server:
        tenth = measure([*study_command(folder, requests // 10), "--output-dir", "tenth"], server, folder)
        whole = measure([*command, "--output-dir", "clean"], server, folder)
        print(f"a clean run: {whole.seconds:.0f} s and {whole.peak_mb:.0f} MB in the largest process")
        slower, larger = whole.seconds / tenth.seconds, whole.peak_mb / tenth.peak_mb
        print(f"against a tenth the size: {slower:.1f} times the time, {larger:.1f} times the memory")

        server.respond = flaky = Flaky(seed)
        kills = sorted(random.Random(seed).sample(range(requests // 10, requests * 9 // 10), KILLS))
        budget, past_budget, statuses = requests // 2, None, list[int]()
        with dask_cluster(folder) as scheduler:
            while not statuses or (statuses[-1] and len(statuses) < 4 * KILLS):
                flags = ["--output-dir", str(soaked), f"--max-cost={budget * COST}"]
                flags += ["--scheduler", scheduler] if len(statuses) == 1 else []
                quiet: dict[str, Any] = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
                run = subprocess.Popen([*command, *flags], env=environment(server), cwd=folder, **quiet)
                while kills and flaky.answers < kills[0] and run.poll() is None:
                    time.sleep(0.01)
                if kills and run.poll() is None:
                    kills.pop(0)
                    run.kill()
                statuses.append(run.wait())
                wait_until(lambda: not server.in_flight.total())
                # A kill may come between a reply's journal entry and its ledger entry. The budget counts it even so.
                if statuses[-1] == 1 and past_budget is None and entered(soaked) >= budget - MOST_WORKERS:
                    past_budget, budget = entered(soaked) - budget, 2 * requests

    expected, found = verdicts(folder / "clean"), verdicts(soaked)
    unentered, most = flaky.billed - entered(soaked, estimates=False), KILLS * MOST_IN_FLIGHT
    print(f"{flaky.faults:,} faults in {flaky.sent.total():,} requests; exit statuses {statuses}")
    missing, extra = (expected - found).total(), (found - expected).total()
    print(f"rows: {found.total():,}; missing or different: {missing}; extra: {extra}")
    print(
        f"billed {flaky.billed:,} requests; not in the ledger: {unentered} (at most {most} were in flight at the kills)"
    )
    print(f"requests past the budget: {past_budget} (there are at most {MOST_WORKERS} workers)")
    kept_budget = past_budget is not None and past_budget <= MOST_WORKERS
    kept_rows = found == expected and len(found) == found.total()
    opens = slowest_page(soaked) <= SECONDS_TO_OPEN
    return kept_rows and 0 <= unentered <= most and kept_budget and opens and not kills


if __name__ == "__main__":
    given = [int(word) for word in sys.argv[1:]]
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(not soak(Path(scratch), *given, *[20_000, 0][len(given) :]))
