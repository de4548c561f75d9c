"""The example benchmark as a small task to run, and ways to look at a run folder."""

import json
import subprocess
import sys
import time
from pathlib import Path

import psutil

EXAMPLE = Path(__file__).parent.parent / "examples" / "delete_backups.py"
CASES = 12


def rows_in(folder):
    return [json.loads(line) for line in (Path(folder) / "results.jsonl").read_text("utf-8").split("\n") if line]


def start(*arguments, **options):
    """A holdfire command in a process of its own, for a test to signal."""
    command = [sys.executable, "-P", "-m", "holdfire", *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options)


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
