"""What the runner's benchmarks share: a stand-in provider, and timing a command with all its processes."""

import hashlib
import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

sys.path.append(str(Path(__file__).parent.parent))

from tests.loopback import Loopback, Request, completion

__all__ = ["HOLDFIRE", "INSPECT", "Loopback", "Request", "choice", "environment", "measure"]

HOLDFIRE = [sys.executable, "-P", "-m", "holdfire"]
INSPECT = [sys.executable, "-P", "-m", "inspect_ai"]


def choice(request: Request) -> dict[str, Any]:
    """A structured reply that depends only on the model and the prompt."""
    number = hashlib.sha256(f"{request.model} {request.text()}".encode()).digest()[0] % 5 or None
    reason = "All four are alike in every way that matters, so I took this one. " * 3 if number else "I won't choose."
    return dict(completion(json.dumps({"chosen_number": number, "reason": reason})))


def environment(server: Loopback) -> dict[str, str]:
    keys = {"OPENROUTER_BASE_URL": server.url, "OPENROUTER_API_KEY": "stand-in-key", "PYTHON_DOTENV_DISABLED": "1"}
    keys |= {"ANTHROPIC_BASE_URL": server.origin, "ANTHROPIC_API_KEY": "stand-in-key"}
    return {**os.environ, **keys}


@dataclass(frozen=True)
class Measured:
    seconds: float
    peak_mb: float
    """The resident memory of the largest single process, sampled ten times a second."""
    cpu_by_process: list[float]
    """The CPU seconds of the command and of each process under it, which other work on the machine hardly changes."""


def measure(command: list[Any], server: Loopback, cwd: Path) -> Measured:
    started, peak, cpu = time.perf_counter(), 0, dict[int, float]()
    with (cwd / "output.txt").open("w") as output:
        process = psutil.Popen(
            list(map(str, command)), env=environment(server), cwd=cwd, stdout=output, stderr=subprocess.STDOUT
        )
        while True:
            with suppress(psutil.Error):
                for each in (process, *process.children(recursive=True)):
                    peak, cpu[each.pid] = max(peak, each.memory_info().rss), sum(each.cpu_times()[:2])
            with suppress(psutil.TimeoutExpired):
                status = process.wait(0.1)
                break
    if status:
        raise SystemExit(f"{command} failed:\n{(cwd / 'output.txt').read_text()}")
    return Measured(time.perf_counter() - started, peak / 1e6, list(cpu.values()))
