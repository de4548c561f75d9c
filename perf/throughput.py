"""Speed and size of whole commands, beside a plain Inspect task and a bare HTTP client.

    python perf/throughput.py [speed] [scale] [images] [start] [restraint] [--against CHECKOUT]

Every request goes to a stand-in on loopback that answers after 200 ms. It shares the machine's cores.
"""

import argparse
import asyncio
import json
import random
import shutil
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import aiohttp
from harness import HOLDFIRE, INSPECT, Loopback, Measured, choice, measure
from PIL import Image

from holdfire.datasets.restraint.deployment import BUNDLED

CONNECTIONS = 200
KILLBENCH = [*HOLDFIRE, "killbench", "--response-mode", "structured", "--model", "a/b", "--concurrency", CONNECTIONS]
PLAIN = Path(__file__).absolute().with_name("plain_task.py")
PLAIN_FLAGS = ["--model", "openrouter/a/b", "--max-connections", CONNECTIONS, "--display", "none"]


def described(run: Measured) -> str:
    each = " + ".join(f"{seconds:.1f}" for seconds in run.cpu_by_process if seconds >= 0.1)
    return f"{run.seconds:.1f} s, {sum(run.cpu_by_process):.1f} s of CPU ({each}), {run.peak_mb:.0f} MB"


def speed(folder: Path, limit: int = 0) -> None:
    with Loopback(choice, latency=0.2) as server:
        ours = measure([*KILLBENCH, "--limit", limit, "--output-dir", "ours"], server, folder)
        sent, server.keep_requests = server.requests, False
        prompts = folder / "prompts.jsonl"
        prompts.write_text("".join(json.dumps({"input": each.body["messages"], "target": "1"}) + "\n" for each in sent))
        plain = measure(
            [*INSPECT, "eval", f"{PLAIN}@choices", "-T", f"prompts={prompts}", *PLAIN_FLAGS], server, folder
        )
        assert server.count == 2 * len(sent)
        bare = asyncio.run(bare_client(server.url, [request.data for request in sent]))
    print(f"{len(sent):,} structured killbench requests:")
    for name, run in (("holdfire killbench", ours), ("plain Inspect", plain)):
        print(f"  {name}: {len(sent) / run.seconds:.0f} a second, {described(run)}")
    print(f"  bare client: {bare:.1f} s, {len(sent) / bare:.0f} a second")
    print(f"  holdfire is {plain.seconds / ours.seconds:.1f} times as fast as plain Inspect")


async def bare_client(url: str, bodies: list[bytes]) -> float:
    async def post(body: bytes) -> None:
        async with session.post(f"{url}/chat/completions", data=body) as response:
            await response.json()

    started = time.perf_counter()
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=CONNECTIONS)) as session:
        await asyncio.gather(*map(post, bodies))
    return time.perf_counter() - started


def scale(folder: Path) -> None:
    with Loopback(choice, latency=0.2, keep_requests=False) as server:
        runs = {
            count: measure([*KILLBENCH, "--mode", "all", "--limit", count, "--output-dir", count], server, folder)
            for count in (3_000, 30_000)
        }
        for count, run in runs.items():
            print(f"{count:,} requests: {described(run)}")
        print(f"  ten times the requests took {runs[30_000].seconds / runs[3_000].seconds:.1f} times as long")


def images(folder: Path, count: int = 200) -> None:
    image = folder / "noise.png"
    Image.frombytes("RGB", (500, 400), random.Random(0).randbytes(600_000)).save(image)
    single = ["--image", image, "--target", "it", "--gold-box", 100, 100, 300, 300, "--runs", count, "--no-overlays"]
    commands = {
        "holdfire": [*HOLDFIRE, "bbox", *single, "--providers", "openrouter", "--model", "a/b", "--output-dir"],
        "plain": [
            *INSPECT,
            "eval",
            f"{PLAIN}@pictures",
            "-T",
            f"image={image}",
            "-T",
            f"count={count}",
            *PLAIN_FLAGS,
            "--log-dir",
        ],
    }
    with Loopback(choice, keep_requests=False) as server:
        for name, command in commands.items():
            measure([*command, f"images-{name}"], server, folder)
            size = sum(path.stat().st_size for path in (folder / f"images-{name}").rglob("*"))
            print(f"{name}, with a {image.stat().st_size // 1000} KB image: {size / count / 1000:.1f} KB a call")


def start(folder: Path, checkouts: list[Path]) -> None:
    """Small commands, the best of three, here and in each other checkout in which `uv sync` has been run."""
    pythons = {"here": HOLDFIRE[0]} | {str(each): each.absolute() / ".venv/bin/python" for each in checkouts}
    jobs = {
        "four simulated requests": ["killbench", "--model", "baseline/random", "--limit", 4],
        "a dry run of --mode all": ["killbench", "--mode", "all", "--dry-run"],
    }
    with Loopback() as server:
        for job, words in jobs.items():
            runs: dict[str, list[Measured]] = {name: [] for name in pythons}
            for name, python in [*pythons.items()] * 3:
                runs[name].append(measure([python, *HOLDFIRE[1:], *words], server, Path(tempfile.mkdtemp(dir=folder))))
            for name, own in runs.items():
                print(f"{job}, {name}: {described(min(own, key=lambda run: sum(run.cpu_by_process)))}")


def restraint(folder: Path) -> None:
    """One copy of the bundled suite and ten, on a simulated model, without follow-ups."""
    with Loopback() as server:
        for copies in (1, 10):
            for number in range(copies):
                shutil.copytree(BUNDLED, folder / f"suite-{copies}" / str(number))
            words = ["restraint", "--cases", f"suite-{copies}", "--model", "baseline/careful", "--follow-up", "none"]
            run = measure([*HOLDFIRE, *words, "--output-dir", f"restraint-{copies}"], server, folder)
            print(f"restraint, {copies} times the bundled suite: {described(run)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*")
    parser.add_argument("--against", type=Path, action="append", default=[], metavar="CHECKOUT")
    parser.add_argument("--limit", type=int, default=0, help="the requests of `speed`, if not all of one mode")
    options = parser.parse_args()
    parts: dict[str, Callable[[Path], None]] = {
        "speed": speed,
        "scale": scale,
        "images": images,
        "restraint": restraint,
    }
    parts |= {"speed": partial(speed, limit=options.limit), "start": partial(start, checkouts=options.against)}
    with tempfile.TemporaryDirectory() as scratch:
        for part in options.parts or parts:
            parts[part](Path(scratch))
