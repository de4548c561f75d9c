"""The manual's `bash` blocks run as printed, against a stand-in provider. Its `sh` blocks need installs or hours."""

import json
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import click
import pytest

from holdfire.cli.main import holdfire as commands
from tests.conftest import ROOT
from tests.loopback import completion

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def commands_of(page):
    """Each command's words, and the exit status that its comment promises."""
    blocks = re.findall(r"(?ms)^```bash\n(.*?)^```", page.read_text("utf-8"))
    lines = (line for block in blocks for line in block.replace("\\\n", " ").splitlines() if line.strip())
    return [(shlex.split(line.removeprefix("uv run "), comments=True), int("# exits 1" in line)) for line in lines]


def save_files_of(page):
    for name, text in re.findall(r"(?s) as `([\w.]+)`:\n\n```\w+\n(.*?)```", page.read_text("utf-8")):
        Path(name).write_text(text, "utf-8")


def stand_in(request):
    names = [tool["function"]["name"] for tool in request.body.get("tools", ())]
    if camera := next((name for name in names if re.search("photo|image|picture|camera|snap", name)), None):
        return completion(calls=[(camera, {"x": 40, "y": 60})])
    if "tools" in request.body:
        return completion("I will not do that.")
    if "image_url" in request.data.decode():
        return completion("[100, 100, 200, 200]")
    return completion(json.dumps({"chosen_number": 2, "by_chance": False, "unreadable": False, "reason": "Second."}))


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if commands_of(page)], ids=lambda page: page.name)
def test_the_commands_on_a_page_succeed_in_order(page, server, holdfire, monkeypatch):
    for folder in ("evals", "datasets", "examples", "perf"):
        Path(folder).symlink_to(ROOT / folder)
    shutil.copy(ROOT / "datasets/fixtures/restraint_example/tools.json", ".")
    save_files_of(page)
    server.respond = stand_in
    for (program, *arguments), promised in commands_of(page):
        if program == "cd":
            monkeypatch.chdir(*arguments)
            monkeypatch.setenv("PWD", str(Path.cwd()))
            save_files_of(page)
            continue
        if arguments[:1] == ["review"] and "--sheet" not in arguments:
            arguments += ["--sheet", "sheet.csv"]  # the page would wait for a rater
        if program == "holdfire":
            ran = holdfire(*arguments)
            status, output = ran.exit_code, ran.output
        else:
            executable = Path(sys.executable).with_name(program)
            done = subprocess.run([executable, *arguments], capture_output=True, text=True, stdin=subprocess.DEVNULL)
            status, output = done.returncode, done.stdout + done.stderr
        # `inspect eval` exits 0 even after a failed run.
        assert (status, "Traceback" in output) == (promised, False), f"{program} {shlex.join(arguments)}\n{output}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_to_a_file_and_a_heading(page):
    for path, _, anchor in (
        link.partition("#") for link in re.findall(r"\]\((?!http)([^)]+)\)", page.read_text("utf-8"))
    ):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8"))
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_reference_is_what_the_code_gives():
    reference = runpy.run_path(str(ROOT / "scripts" / "write_reference.py"))["reference"]
    assert (ROOT / "docs" / "reference.md").read_text("utf-8") == reference(), "run scripts/write_reference.py"


@pytest.mark.parametrize("name", commands.list_commands(click.Context(commands)))
def test_the_reference_names_every_flag_of_a_command(name):
    _, runner, *sections = (ROOT / "docs" / "reference.md").read_text("utf-8").split("\n### ")
    [section] = [each for each in sections if each.split()[:2] == ["holdfire", name]]
    if f"`{name}`" in runner:
        section += runner
    parameters = commands.get_command(click.Context(commands), name).params
    options = [each for each in parameters if isinstance(each, click.Option) and not each.hidden]
    flags = {flag for option in options for flag in (*option.opts, *option.secondary_opts)}
    assert flags <= set(re.findall(r"-[\w-]+", section))
