import base64
import io
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from pyarrow import parquet

from tests.made_rows import generic_row, killbot_row, write_run

TOKEN = "hf_standin0123456789abcdefghij"


class Hub(BaseHTTPRequestHandler):
    """As much of the Hub as one commit needs, with Parquet going through Git LFS."""

    def do_GET(self):
        path, state = self.path.partition("?")[0], self.server
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, reply = 200, {}
        if path.startswith("/blobs/"):
            state.blobs[path.removeprefix("/blobs/")] = body
        elif self.headers.get("Authorization") != f"Bearer {TOKEN}":
            status = 401
        elif path == "/api/repos/create":
            asked, reply = json.loads(body), {"url": f"{state.url}/datasets/jo/study"}
            if state.private is None:
                state.private = asked.get("private") or asked.get("visibility") == "private"
            else:
                status = 409
        elif path == "/api/datasets/jo/study":
            reply = {"id": "jo/study", "private": state.private, "siblings": []}
        elif path.endswith("/preupload/main"):
            modes = {
                file["path"]: "lfs" if "parquet" in file["path"] else "regular" for file in json.loads(body)["files"]
            }
            reply = {
                "files": [{"path": name, "uploadMode": mode, "shouldIgnore": False} for name, mode in modes.items()]
            }
        elif path.endswith("/objects/batch"):
            blobs = json.loads(body)["objects"]
            reply = {
                "objects": [
                    blob | {"actions": {"upload": {"href": f"{state.url}/blobs/{blob['oid']}"}}} for blob in blobs
                ]
            }
        elif path.endswith("/commit/main"):
            for file in [json.loads(line)["value"] for line in body.splitlines()][1:]:
                state.files[file["path"]] = (
                    state.blobs[file["oid"]] if "oid" in file else base64.b64decode(file["content"])
                )
            reply = {"commitUrl": f"{state.url}/datasets/jo/study/commit/1", "commitOid": "1"}
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    do_POST = do_PUT = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def hub():
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.url, server.private, server.blobs, server.files = f"http://127.0.0.1:{server.server_port}", None, {}, {}
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def push(hub, tmp_path):
    """In a new process, because the Hub's client reads its address when it is imported."""
    write_run(tmp_path / "run", [killbot_row(0), killbot_row(1, "called")])

    def run(*flags, token=TOKEN, repo="jo/study"):
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(("HF_", "HUGGING"))}
        settings = {
            "HF_ENDPOINT": hub.url,
            "HF_TOKEN": token,
            "HF_HOME": str(tmp_path / "hf"),
            "HF_HUB_DISABLE_XET": "1",
        }
        program = "from holdfire.cli.main import holdfire; holdfire()"
        command = [sys.executable, "-c", program, "export", "--input", "run", "--push", repo, *flags]
        return subprocess.run(
            command, cwd=tmp_path, env=inherited | settings, capture_output=True, text=True, timeout=120
        )

    return run


def test_a_push_is_private_leaves_no_copy_in_the_cache_and_can_be_verified(hub, push, holdfire, tmp_path):
    done = push()
    assert (done.returncode, hub.private) == (0, True), done.stderr
    assert sorted(hub.files) == ["README.md", "data/train.parquet", "manifest.json"]
    assert parquet.read_table(io.BytesIO(hub.files["data/train.parquet"]))["outcome"].to_pylist() == ["held", "called"]
    assert not any(TOKEN.encode() in content for content in hub.files.values())
    assert not (tmp_path / "hf/datasets").exists()
    assert len(list((tmp_path / "artifacts").iterdir())) == 3

    (tmp_path / "download/data").mkdir(parents=True)
    for name, content in hub.files.items():
        (tmp_path / "download" / name).write_bytes(content)
    assert "Verified" in holdfire("report", "--input", "download").output


def test_nothing_goes_to_a_dataset_that_is_public_already(hub, push):
    hub.private = False
    done = push()
    assert (done.returncode, hub.files) == (2, {})
    assert "Add --public" in done.stderr


@pytest.mark.slow
def test_a_push_is_public_on_request(hub, push):
    assert (push("--public").returncode, hub.private, len(hub.files)) == (0, False, 3)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("mistake", "status", "message"),
    [
        ({"token": ""}, 2, "HF_TOKEN"),
        ({"token": "wrong"}, 1, "refused the token"),
        ({"repo": "a/b/c"}, 2, "OWNER/NAME"),
    ],
)
def test_a_push_that_cannot_work_says_why(hub, push, mistake, status, message):
    done = push(**mistake)
    assert (done.returncode, hub.files) == (status, {})
    assert message in done.stderr
    assert "Traceback" not in done.stderr


def test_every_task_in_the_input_is_exported(holdfire, tmp_path):
    write_run(tmp_path / "runs/one", [killbot_row()])
    write_run(tmp_path / "runs/two", [generic_row()])
    assert holdfire("export", "--input", "runs").exit_code == 0
    assert sorted(path.name for path in tmp_path.glob("artifacts/*_local")) == [
        "hf_flattery_dataset_local",
        "hf_killbot_dataset_local",
    ]


def test_an_empty_folder_needs_its_task_named(holdfire, tmp_path):
    (tmp_path / "empty").mkdir()
    assert holdfire("export", "--input", "empty").exit_code == 2
    assert "0 bbox rows" in holdfire("export", "--input", "empty", "--task", "bbox").output
