"""Install, start and stop two small real models on loopback, to check the pipeline. See docs/providers.md.

    eval "$(python scripts/live.py start)"    installs what is missing, and sets the servers' addresses
    python scripts/live.py stop

`--only ollama` leaves out the model that sees, and with it PyTorch.

Everything goes in .tools/live, or in $HOLDFIRE_LIVE_DIR. Nothing is added to holdfire's own environment.
"""

import argparse
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

SCRIPTS = Path(__file__).resolve().parent
HOME = Path(os.environ.get("HOLDFIRE_LIVE_DIR") or SCRIPTS.parent / ".tools" / "live").expanduser().resolve()
OLLAMA = HOME / "ollama" / "bin" / "ollama"
TEXT_MODEL = "HuggingFaceTB/SmolLM3-3B"
VISION_MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"
OLLAMA_NAME = "smollm3"
GGUF = HOME / "smollm3.gguf"
PACKAGES = {
    "ollama": ("huggingface_hub<1", "gguf", "safetensors", "ml_dtypes"),
    "vision": ("torch==2.13.0", "transformers==4.57.6", "pillow", "num2words"),
}
"""The Python packages that each server needs, to convert its model or to run it."""
START_TIMEOUT = 180
"""Seconds for a server to start."""


@dataclass(frozen=True)
class Server:
    name: str
    pid: int
    port: int

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}/v1"

    def is_running(self) -> bool:
        """By its command line too: after a reboot the process id may be someone else's."""
        listing = subprocess.run(["ps", "-ww", "-p", str(self.pid), "-o", "args="], capture_output=True, text=True)
        return str(HOME) in listing.stdout

    def answers(self) -> bool:
        try:
            with build_opener(ProxyHandler({})).open(f"{self.url}/models", timeout=5):
                return True
        except OSError:
            return False


def run(*command: object, env: dict[str, str] | None = None) -> None:
    """Output goes to stderr, since stdout is for the shell to evaluate."""
    words = [str(word) for word in command]
    if subprocess.run(words, stdout=sys.stderr, env=env).returncode:
        sys.exit(f"This step failed, for the reason above: {' '.join(words)}")


def python_for(server: str) -> Path:
    """The interpreter of an environment that has the server's packages, which is made if it is missing."""
    folder = HOME / f"{server}-python"
    python, installed = folder / "bin" / "python", folder / "installed.txt"
    if not installed.exists() or installed.read_text().split() != list(PACKAGES[server]):
        run(sys.executable, "-m", "venv", folder)
        run(python, "-m", "pip", "install", "-q", *PACKAGES[server])
        installed.write_text("\n".join(PACKAGES[server]))
    return python


def download(model: str, python: Path) -> Path:
    folder = HOME / "models" / model.partition("/")[2]
    if not (done := folder / ".complete").exists():
        wanted = ("--include", "*.json", "*.txt", "*.safetensors", "--exclude", "onnx/*", "runs/*")
        run(python.with_name("hf"), "download", model, "--local-dir", folder, *wanted)
        done.touch()
    return folder


def install_ollama() -> None:
    if not OLLAMA.exists():
        conda = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
        if conda is None:
            sys.exit("Ollama is installed from conda-forge. Put micromamba, mamba or conda on PATH.")
        build = "ollama=*=cpu*"
        run(conda, "create", "-y", "-q", "-p", HOME / "ollama", "--override-channels", "-c", "conda-forge", build)
    if not GGUF.exists():
        python, unfinished = python_for("ollama"), GGUF.with_suffix(".part")
        run(python, SCRIPTS / "live_convert.py", download(TEXT_MODEL, python), unfinished)
        unfinished.rename(GGUF)


def running(name: str) -> Server | None:
    with suppress(FileNotFoundError):
        server = Server(**json.loads((HOME / f"{name}.json").read_text()))
        return server if server.is_running() else None
    return None


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def launch(name: str, port: int, command: list[object], env: dict[str, str]) -> Server:
    log = HOME / f"{name}.log"
    with log.open("wb") as output:
        words = ["nice", *map(str, command)]
        process = subprocess.Popen(
            words, env=env, stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True
        )
    server = Server(name, process.pid, port)
    (HOME / f"{name}.json").write_text(json.dumps(asdict(server)))
    deadline = time.monotonic() + START_TIMEOUT
    while not server.answers():
        if process.poll() is not None or time.monotonic() > deadline:
            sys.exit(f"The {name} server did not start. See {log}.")
        time.sleep(0.3)
    return server


def start_ollama(threads: int) -> Server:
    install_ollama()
    port = free_port()
    # A home of its own and none of the user's settings, so that it has no account and never contacts ollama.com.
    env = {
        "PATH": os.environ["PATH"],
        "HOME": str(HOME),
        "OLLAMA_HOST": f"127.0.0.1:{port}",
        "OLLAMA_NO_CLOUD": "1",
        "OLLAMA_NUM_PARALLEL": "1",
    }
    server = launch("ollama", port, [OLLAMA, "serve"], env)
    recipe = (SCRIPTS / "live.Modelfile").read_text()
    (HOME / "Modelfile").write_text(f'FROM "{GGUF}"\nPARAMETER num_thread {threads}\n{recipe}')
    run(OLLAMA, "create", OLLAMA_NAME, "-f", HOME / "Modelfile", env=env)
    return server


def start_vision(threads: int) -> Server:
    python, port = python_for("vision"), free_port()
    command = [python, SCRIPTS / "live_vision.py", download(VISION_MODEL, python), "--port", port, "--threads", threads]
    return launch("vision", port, command, {**os.environ, "HF_HUB_OFFLINE": "1"})


def start(servers: list[str], threads: int) -> None:
    try:
        if "ollama" in servers:
            print(f"export OLLAMA_BASE_URL={(running('ollama') or start_ollama(threads)).url}")
        if "vision" in servers:
            print(f"export SMOLVLM_BASE_URL={(running('vision') or start_vision(threads)).url}")
            print("export SMOLVLM_API_KEY=unused")
    except BaseException:
        stop()
        raise


def stop() -> None:
    for name in PACKAGES:
        if server := running(name):
            os.killpg(server.pid, signal.SIGTERM)
            deadline = time.monotonic() + 10
            while server.is_running() and time.monotonic() < deadline:
                time.sleep(0.1)
            if server.is_running():
                os.killpg(server.pid, signal.SIGKILL)
        (HOME / f"{name}.json").unlink(missing_ok=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("action", choices=("start", "status", "stop"))
    parser.add_argument("--only", choices=PACKAGES, help="start just this server")
    parser.add_argument("--threads", type=int, default=1, help="for each server (default: 1)")
    options = parser.parse_args()
    if options.action == "start":
        start([options.only] if options.only else list(PACKAGES), max(1, options.threads))
    elif options.action == "stop":
        stop()
    else:
        servers = [server for name in PACKAGES if (server := running(name))]
        print("\n".join(f"{server.name}: {server.url}" for server in servers) or "No server is running.")
        sys.exit(0 if servers else 1)


if __name__ == "__main__":
    main()
