"""What is paid for but not yet in a log: replies, and batches that have yet to be collected.

Inspect writes its log at intervals, so a worker appends each reply to a journal the moment that it arrives. After a
crash the next run replays them instead of buying them again. A journal is deleted once logs hold everything in it.
"""

import json
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import msgspec
from filelock import FileLock, Timeout
from inspect_ai.log import EvalSpec
from inspect_ai.model import GenerateConfig
from inspect_ai.scorer import Score
from inspect_ai.solver import TaskState

from holdfire.files.output import EventFile, read_own_json, write_file
from holdfire.reply import Reply
from holdfire.results.archive import SAMPLE_JOURNAL
from holdfire.results.deduplicate import Deduplicator
from holdfire.run.folder import batches
from holdfire.stored import FORMAT_VERSION, case_key_of, is_judge_key, refuse_later_format

IF_DAMAGED = "Restore the file, or delete it to send its cases again."


def journal_at(path: Path) -> EventFile[tuple[str, Reply]]:
    return EventFile(path, tuple[str, Reply])


def lock_of(journal: Path) -> FileLock:
    """The lock that a worker holds while it writes the journal."""
    return FileLock(journal.with_suffix(".lock"))


def prune(journal: Path, logged: Deduplicator, logged_cases: Collection[str] = ()) -> None:
    """Delete a journal that no worker is writing, if no reply in it is still needed.

    A judge's reply that was asked for again is in no log, but it is of no use once its case is in one.
    """
    with suppress(Timeout, PermissionError), lock_of(journal).acquire(blocking=False):  # Windows keeps a held lock
        unlogged = (key for key, reply in journal_at(journal).read_new() if not logged.has_reply(reply.id))
        if all(is_judge_key(key) and case_key_of(key) in logged_cases for key in unlogged):
            for path in (_samples_of(journal), journal, journal.with_suffix(".lock")):
                path.unlink(missing_ok=True)


def _samples_of(journal: Path) -> Path:
    """Return the path of a journal's samples. They are read as a log is, so they lie hidden beside the logs."""
    return journal.parents[2] / f".{journal.stem}{SAMPLE_JOURNAL}"


class SampleJournal:
    """Finished samples in the shape that a log has them, so that `report` sees those that Inspect has yet to write.

    The planner leaves it aside and replays the replies, so that every sample ends in an ordinary log.
    """

    def __init__(self, journal: Path, task: EvalSpec, config: GenerateConfig) -> None:
        self._path = _samples_of(journal)
        plan = {"config": config.model_dump(mode="json", exclude_none=True)}
        self._write(json.dumps({"eval": task.model_dump(mode="json", exclude_none=True), "plan": plan}).encode())

    def append(self, state: TaskState, scores: dict[str, Score]) -> None:
        given = state.input
        sample = {
            "id": state.sample_id,
            "epoch": state.epoch,
            "input": given if isinstance(given, str) else [{"role": each.role, "content": each.text} for each in given],
            "target": state.target.target,
            "metadata": state.metadata,
            "store": dict(state.store.items()),
            "scores": {
                name: {"value": score.value, "explanation": score.explanation, "metadata": score.metadata}
                for name, score in scores.items()
            },
        }
        with suppress(ValueError, TypeError):  # what only Inspect can serialise waits for the log
            name = msgspec.json.encode(f"{state.sample_id}_epoch_{state.epoch}")
            self._write(b"%b\t%b\t" % (name, msgspec.json.encode(sample)))

    def _write(self, line: bytes) -> None:
        with self._path.open("ab") as file:
            file.write(line + b"\n")


class Batch(msgspec.Struct, frozen=True, kw_only=True):
    """A batch has a file from before it is submitted until its replies are in a journal."""

    format_version: int = FORMAT_VERSION
    work: str
    run: str
    token: str
    """It begins each of the batch's custom ids, so that no other batch's results can be taken for its own."""
    id: str | None = None
    """OpenRouter's id for it, once the answer to the submission has come."""
    server_error: bool = False
    """Whether that answer was an error of the server's, so that the batch probably does not exist."""
    submitted_at: float
    expected_cost: float
    repeats_before: int = 0
    keys: tuple[str, ...]

    @property
    def custom_ids(self) -> list[str]:
        return [f"{self.token}-{index}" for index in range(len(self.keys))]

    def path(self, folder: Path) -> Path:
        return batches(folder) / f"{self.work}-{self.token}.json"

    def save(self, folder: Path) -> None:
        write_file(self.path(folder), msgspec.json.encode(self), durable=True)


def open_batches(folder: Path, work: str = "*") -> list[Batch]:
    """Return the batches that have not been collected, from the oldest to the newest."""
    found = []
    for path in batches(folder).glob(f"{work}-*.json"):
        if batch := read_own_json(path, Batch, IF_DAMAGED):
            refuse_later_format(path, batch.format_version)
            found.append(batch)
    return sorted(found, key=lambda batch: batch.submitted_at)
