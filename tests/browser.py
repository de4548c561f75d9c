"""Reports in a real headless Chromium, and in Firefox.

    def test_sorting(open_page, tmp_path):
        page = open_page(tmp_path / "report.html")  # a Playwright page; pass phone=True for a small touch screen

The test fails if the page logs an error or asks the network for anything. The page's content policy forbids `eval`,
so wait with Playwright's `expect`, not `wait_for_function`.
"""

import json
import os
import shutil
import socket
import subprocess
import time

import pytest

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
DESKTOP = {"viewport": {"width": 1280, "height": 900}}
PHONE = {"viewport": {"width": 375, "height": 740}, "has_touch": True, "is_mobile": True}


# Playwright keeps an event loop running while it is open, which would break any later test that starts its own.
@pytest.fixture(scope="module")
def browser():
    names = [os.environ.get("HOLDFIRE_CHROMIUM", ""), "chromium", "chromium-browser", "google-chrome"]
    executable = next(filter(None, map(shutil.which, filter(None, names))), None)
    if executable is None:
        pytest.skip("no Chromium: put `chromium` on PATH, or set HOLDFIRE_CHROMIUM")
    playwright = pytest.importorskip("playwright.sync_api", reason="playwright is not installed")
    with playwright.sync_playwright() as driver:
        chromium = driver.chromium.launch(executable_path=executable, args=FLAGS)
        yield chromium
        chromium.close()


@pytest.fixture
def open_page(browser):
    problems, contexts = [], []

    def open_file(path, phone=False):
        address = path.absolute().as_uri()

        def check_request(request):
            if not request.url.startswith(("file:", "data:", "blob:")):
                problems.append(f"request for {request.url}")

        contexts.append(browser.new_context(offline=True, **(PHONE if phone else DESKTOP)))
        page = contexts[-1].new_page()
        page.on("console", lambda message: problems.append(message.text) if message.type == "error" else None)
        page.on("pageerror", lambda error: problems.append(str(error)))
        page.on("request", check_request)
        page.goto(address)
        return page

    yield open_file
    for context in contexts:
        context.close()
    assert problems == []


@pytest.fixture
def in_firefox(tmp_path):
    """Opens a file and returns what a JavaScript function gives. Playwright can't drive Debian's Firefox, so this
    speaks its own protocol, Marionette, in which a message is its length, a colon and JSON."""
    if not (executable := shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.skip("no Firefox: put `firefox-esr` on PATH")
    profile = tmp_path / "firefox"
    profile.mkdir()
    (profile / "user.js").write_text('user_pref("marionette.port", 0);\n')
    command = [executable, "--headless", "--marionette", "--no-remote", "--profile", profile]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env=os.environ | {"HOME": str(profile)}, **quiet) as firefox:
        try:
            port, deadline = profile / "MarionetteActivePort", time.monotonic() + 120
            while not (port.exists() and port.read_text()):
                assert firefox.poll() is None, "Firefox ended"
                assert time.monotonic() < deadline, "Firefox did not start"
                time.sleep(0.1)
            with socket.create_connection(("127.0.0.1", int(port.read_text())), 120) as connection:
                yield _marionette(connection.makefile("rwb"))
        finally:
            firefox.terminate()


def _marionette(stream):
    def receive():
        return json.loads(stream.read(int(b"".join(iter(lambda: stream.read(1) or b":", b":")))))

    def send(command, **arguments):
        message = json.dumps([0, 1, f"WebDriver:{command}", arguments]).encode()
        stream.write(b"%d:%s" % (len(message), message))
        stream.flush()
        *_, error, result = receive()
        assert not error, error
        return result

    def evaluate(path, function):
        send("Navigate", url=path.absolute().as_uri())
        return send("ExecuteScript", script=f"return ({function})()", args=[])["value"]

    receive()
    send("NewSession", timeouts={"script": 120_000})
    return evaluate
