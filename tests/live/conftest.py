"""Real local models, from scripts/live.py. The first run installs them."""

import subprocess
import sys

import pytest


@pytest.fixture(scope="session")
def addresses(pytestconfig):
    """Servers that were running already are left running."""
    script = [sys.executable, str(pytestconfig.rootpath / "scripts" / "live.py")]
    were_running = subprocess.run([*script, "status"], capture_output=True).returncode == 0
    exports = subprocess.run([*script, "start"], stdout=subprocess.PIPE, text=True, check=True).stdout
    yield dict(line.removeprefix("export ").split("=", 1) for line in exports.splitlines())
    if not were_running:
        subprocess.run([*script, "stop"], check=True)


@pytest.fixture(autouse=True)
def live_servers(offline, addresses, monkeypatch):
    for name, value in addresses.items():
        monkeypatch.setenv(name, value)
