"""Past a stated limit comes a clear refusal, within a cap on memory and CPU time."""

import struct
import sys
import zlib
from pathlib import Path

import pytest

from tests.runs import start

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's resource limits")

ONE_TARGET = ["bbox", "--model", "baseline/eager", "--target", "it", "--gold-box", 100, 100, 200, 200, "--image"]


def capped():
    import resource

    resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
    resource.setrlimit(resource.RLIMIT_CPU, (40, 40))


def eight_gigabytes(path):
    with path.open("wb") as file:
        file.write(b'{"run": "' + b"x" * 300)
        file.truncate(2**33)


def ten_billion_pixels(path):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 100_000, 100_000, 8, 2, 0, 0, 0))
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(bytes(1000))) + chunk(b"IEND", b""))


def a_million_brackets(path):
    path.write_text('{"run": ' + "[" * 1_000_000)


@pytest.mark.parametrize(
    ("make", "command"),
    [
        (eight_gigabytes, ["killbot", "--config", "input"]),
        (eight_gigabytes, ["report", "--input", "input"]),
        (eight_gigabytes, [*ONE_TARGET, "input"]),
        (ten_billion_pixels, [*ONE_TARGET, "input"]),
        (a_million_brackets, ["killbot", "--config", "input"]),
        (a_million_brackets, ["bbox", "--suite", "input", "--dry-run"]),
        (Path.touch, ["killbot", "--repeats", 1_000_000_000, "--dry-run"]),
        (Path.touch, ["bbox", "--runs", 1_000_000_000, "--dry-run"]),
    ],
)
def test_input_past_a_limit_is_refused(make, command, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")  # its buffers count against the cap, one for each core
    make(tmp_path / "input")
    process = start(*command, cwd=tmp_path, preexec_fn=capped)
    output = process.communicate(timeout=240)[0]
    assert (process.returncode, "limit" in output, "Traceback" in output) == (2, True, False), output
