"""What holdfire stores: its format's version, the keys in a log's metadata, and the names of stimuli and turns."""

import hashlib
import json
from pathlib import Path

from holdfire.errors import InputError
from holdfire.reply import Reply

FORMAT_VERSION = 3
"""The version of rows, of holdfire's metadata in logs, and of the run folder's layout."""
FORMAT_KEY = "holdfire_format"
"""Holds the format version, and marks the log as one of holdfire's."""
RUN_KEY = "holdfire_run"
"""Holds the runner's note."""
BENCHMARK_KEY = "holdfire_benchmark"
"""Holds the benchmark's declaration: its measures and contrasts."""
OPTIONS_KEY = "holdfire_options"
"""Holds the task's own settings that belong to the variant."""
COPIED_KEY = "copied"
"""In a sample's store: the ids of the replies whose verdicts stand in an earlier log."""
WHOLE_KEY = "holdfire_whole"
"""In a task's metadata: it has every case whose cell begins with one of these, so any other such case was removed."""

IMPORTED = "imported"
STATE = ".holdfire"
JOURNALS = "journals"


def refuse_later_format(path: Path | str, version: int) -> None:
    if version > FORMAT_VERSION:
        raise InputError(f"{path}: written in format {version}. Upgrade holdfire to read it.")


def digest(*parts: object) -> str:
    """A short, stable hash of JSON values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:12]


def reply_key(sample_id: str, epoch: int) -> str:
    return f"{sample_id}#{epoch}"


def turn_key(reply_key: str, after: Reply, follow_up: str = "") -> str:
    """The key of a later turn. It names the reply before it, so that it is never replayed after another."""
    return f"{reply_key}\0after {after.id} {follow_up}"


def is_judge_key(key: str) -> bool:
    return "\0" in key and "\0after " not in key


def judge_key(reply_key: str, question_hash: str) -> str:
    return f"{reply_key}\0{question_hash}"


def case_key_of(key: str) -> str:
    """The reply key of the first turn, from that of any turn or of the judge."""
    return key.partition("\0")[0]
