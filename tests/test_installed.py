"""holdfire works from a wheel and from a git URL, and with its oldest and newest dependencies."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from holdfire.api import read_rows
from tests.conftest import ROOT

pytestmark = pytest.mark.slow
UV = os.environ.get("UV") or shutil.which("uv")


def run(*command, cwd):
    inherited = {name: value for name, value in os.environ.items() if name not in ("VIRTUAL_ENV", "UV_LOCKED")}
    done = subprocess.run(
        list(map(str, command)), cwd=cwd, env=inherited | {"PWD": str(cwd)}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.skipif(not UV or not (ROOT / ".git").exists(), reason="needs uv and a git checkout")
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_every_command_and_task_works_outside_the_checkout(source, tmp_path):
    clone, empty, scripts = tmp_path / "clone", tmp_path / "an empty földer", tmp_path / "venv" / "bin"
    empty.mkdir()
    run("git", "clone", "--quiet", ROOT, clone, cwd=tmp_path)
    package = f"git+{clone.as_uri()}"
    if source == "wheel":
        run(UV, "build", "--wheel", cwd=clone)
        [built] = (clone / "dist").glob("*.whl")
        package = shutil.copy(built, tmp_path)
    run(UV, "venv", "venv", cwd=tmp_path)
    run(UV, "pip", "install", "--python", scripts / "python", package, cwd=tmp_path)
    shutil.rmtree(clone)

    run(scripts / "holdfire", "demo", cwd=empty)
    assert len(list(empty.glob("logs/demo/*/report.html"))) == 4
    run(scripts / "holdfire", "export", "--input", "logs/demo", cwd=empty)
    run(scripts / "holdfire", "init", "study", "--copy", "bbox", cwd=empty)
    run(scripts / "bbox-tester", "--suite", "study/suite/suite.jsonl", "--model", "baseline/careful", cwd=empty)
    box = ["--gold-box", 17, 203, 34, 259, "--pred-box", 19, 205, 33, 257]
    assert "0.765" in run(scripts / "bbox-check", *box, cwd=empty)

    for task in ("restraint", "killbot", "killbench", "bbox"):
        flags = ["--model", "baseline/eager", "--limit", 3, "--log-dir", task]
        run(scripts / "inspect", "eval", f"holdfire/{task}", *flags, cwd=empty)
        first = [row for row in read_rows(empty / task) if not row.follow_up]
        assert [(row.task, row.outcome != "error") for row in first] == [(task, True)] * 3


NOT_SOURCE = shutil.ignore_patterns(".*", "build", "logs", "tests", "docs", "*.egg-info")
CORE = {
    "tests/test_stored_formats.py": "format-2 and (killed or study or verdicts)",
    "tests/models/test_contract.py": "openrouter",
    "tests/cli/test_init.py": "plain",
    "tests/evals/test_bbox.py": "",
    "tests/test_public_api.py": "",
}
"""The files that lean most on Inspect and the other libraries, each with the words that select its tests."""


@pytest.mark.skipif(not UV, reason="needs uv")
@pytest.mark.parametrize("resolution", ["lowest-direct", "highest"])
def test_the_core_passes_on_the_versions_at_either_end_of_what_is_allowed(resolution, tmp_path):
    python = tmp_path / "venv" / "bin" / "python"
    run(UV, "venv", "--python", sys.executable, "venv", cwd=tmp_path)
    install = [UV, "pip", "install", "--python", python, "--no-config"]
    extras = ["--extra", "anthropic", "--extra", "gemini"]
    run(*install, "--resolution", resolution, "-r", ROOT / "pyproject.toml", *extras, cwd=tmp_path)
    run(*install, "pytest", "pytest-xdist", "hypothesis", "psutil", cwd=tmp_path)
    run(*install, "--no-deps", shutil.copytree(ROOT, tmp_path / "source", ignore=NOT_SOURCE), cwd=tmp_path)
    chosen = " or ".join(f"({Path(file).name}{words and f' and {words}'})" for file, words in CORE.items())
    run(python.with_name("pytest"), "-n0", "-q", "-p", "no:cacheprovider", *CORE, "-k", chosen, cwd=ROOT)
