"""Starting workers, on this machine or on a Dask cluster. Nothing here is slow to import."""

import multiprocessing
import os
import pickle
import re
import subprocess
import sys
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import TYPE_CHECKING, Any

from holdfire.errors import InputError

if TYPE_CHECKING:
    from holdfire.run.shard import ShardSpec

WITHOUT_SDKS = "HOLDFIRE_WITHOUT_SDKS"
_CAN_FORK = "forkserver" in multiprocessing.get_all_start_methods()
_PROVIDER_SETTING = re.compile(
    r"(OPENROUTER|OLLAMA|OPENAI|AZURE|AZUREAI|GOOGLE|GEMINI|ANTHROPIC)_|.*_(API_KEY|BASE_URL)$"
)


def warm_up(simulated: bool = False) -> None:
    """Start the fork server now, so that it imports Inspect while this process plans the run.

    For `simulated` models it leaves out the providers' SDKs, unless Inspect is imported and other runs may follow.
    """
    if _CAN_FORK:
        from multiprocessing import forkserver

        if simulated and "inspect_ai" not in sys.modules:
            os.environ[WITHOUT_SDKS] = "1"
        forkserver.set_forkserver_preload(["holdfire.run.preload"])
        forkserver.ensure_running()


class Launcher:
    """Starts workers on this machine."""

    def cores(self) -> int:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1

    def start(self, spec: "ShardSpec") -> "Worker":
        from holdfire.run.worker import main

        warm_up()
        needs_sdk = any(each and not each.simulated for each in (spec.variant, spec.job.grader))
        forks = _CAN_FORK and not (needs_sdk and WITHOUT_SDKS in os.environ)
        context = multiprocessing.get_context("forkserver") if forks else multiprocessing.get_context("spawn")
        process = context.Process(target=main, args=(spec, dict(os.environ)))
        process.start()
        return process

    def close(self) -> None:
        """The fork server ends with this process."""


class ClusterLauncher(Launcher):
    """Starts workers on a Dask cluster. The run folder must have the same path on every machine."""

    def __init__(self, address: str, folder: Path) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise InputError('--scheduler needs Dask. Install it from the checkout: pip install ".[dask]"') from None
        try:
            self._client: Any = Client(address, timeout=15, set_as_default=False)  # type: ignore[no-untyped-call]
            self._client.wait_for_workers(1, timeout=30)
            sees_folder = self._client.run(os.path.isdir, str(folder))
        except (OSError, ValueError, ImportError) as error:
            hint = "Start a scheduler there, and workers that have holdfire installed."
            raise InputError(f"--scheduler {address}: {error}. {hint}") from None
        if blind := [worker for worker, sees in sees_folder.items() if not sees]:
            raise InputError(f"{folder}: the Dask worker {blind[0]} can't see it. Put the run on shared storage.")

    def cores(self) -> int:
        return max(1, sum(self._client.nthreads().values()))

    def start(self, spec: "ShardSpec") -> "Worker":
        settings = {name: value for name, value in os.environ.items() if _PROVIDER_SETTING.match(name)}
        pickled, directory = pickle.dumps(spec), Path.cwd()

        def run_shard() -> int:  # It takes no arguments, since Dask would print them, keys and all.
            """Inspect runs one evaluation in a process, and Dask's workers may not fork, so this starts a new one."""
            from distributed import secede

            secede()  # type: ignore[no-untyped-call]  # holdfire decides how many run at once, and not Dask
            command = [sys.executable, "-P", "-m", "holdfire.run.worker"]
            cwd = directory if directory.is_dir() else None
            with subprocess.Popen(command, stdin=subprocess.PIPE, cwd=cwd, env=os.environ | settings) as process:
                assert process.stdin
                process.stdin.write(pickled)
                process.stdin.flush()
                return process.wait()

        key = f"holdfire-{spec.note.run_id}-{spec.note.shard}-{os.urandom(4).hex()}"
        return _RemoteWorker(self._client.submit(run_shard, key=key))

    def close(self) -> None:
        self._client.close()


class _RemoteWorker:
    def __init__(self, future: Any) -> None:
        self._future = future

    @property
    def exitcode(self) -> int | None:
        try:
            return int(self._future.result(timeout=10)) if self._future.done() else None
        except Exception:  # the worker that ran it, or that held its result, died
            return 1

    def kill(self) -> None:
        """Dask can't end a running task. The process ends itself when the command lets go of its lock."""
        self._future.cancel()


Worker = BaseProcess | _RemoteWorker
