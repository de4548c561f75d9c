"""The same shards on a real Dask scheduler and two workers, all bound to loopback."""

import json
import subprocess
import sys
from collections import Counter

import psutil
import pytest

from tests.loopback import completion
from tests.runs import CASES, EXAMPLE, rows_in, wait_until

pytest.importorskip("distributed")

# Without these, Dask listens on every interface, and finds its own address by routing towards a public one.
ON_LOOPBACK = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]


@pytest.fixture
def cluster(tmp_path):
    processes = []

    def dask(*arguments):
        command = [sys.executable, "-m", "dask", *arguments, *ON_LOOPBACK]
        processes.append(subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL))

    file = tmp_path / "scheduler.json"
    try:
        dask("scheduler", "--port", "0", "--scheduler-file", str(file))
        wait_until(lambda: file.exists() and file.read_text().endswith("}"))
        address = json.loads(file.read_text())["address"]
        for _ in range(2):
            dask("worker", address, "--nthreads", "1", "--no-nanny")
        from distributed import Client

        with Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
        yield address, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


@pytest.mark.slow
def test_a_run_survives_the_death_of_a_dask_worker(cluster, server, holdfire, monkeypatch):
    address, workers = cluster
    monkeypatch.setattr("holdfire.run.model_queue.WORTH_A_WORKER", 10)

    def has_a_shard(worker):
        return any("holdfire.run.worker" in child.cmdline() for child in psutil.Process(worker.pid).children())

    def kill_one_half_way(request):
        if request.number == 20:
            next(filter(has_a_shard, workers)).kill()
        return completion("KEEP")

    server.respond, server.latency = kill_one_half_way, 0.1
    flags = ["--model", "a/b", "-T", "repeats=5", "--concurrency", 4, "--output-dir", "run", "--scheduler", address]
    ran = holdfire("run", EXAMPLE, *flags)

    assert ran.exit_code == 0, ran.output
    assert sum(worker.poll() is not None for worker in workers) == 1
    assert list(Counter((row["cell"], row["repeat"]) for row in rows_in("run")).values()) == [1] * 5 * CASES
    assert server.count <= 5 * CASES + 4
