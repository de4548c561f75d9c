"""`verdicts.jsonl`: the verdicts that `holdfire rescore` gave, which replace those in the logs beside it.

Lines are only ever added, so a judge's paid verdict is never lost, and the logs stay as they were written.
"""

import logging
import os
from collections.abc import Sequence
from contextlib import ExitStack
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO

import msgspec
from msgspec.structs import replace

from holdfire.episode import Episode
from holdfire.reply import UNJUDGED, Finish, Reply
from holdfire.results.record import Record, Row
from holdfire.stored import digest
from holdfire.verdict import RULES, Verdict

logger = logging.getLogger(__name__)

VERDICTS = "verdicts.jsonl"
NO_VERDICT = ("error", UNJUDGED)
"""The outcomes of a judge that failed, or was never asked."""


class Rescored(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One reader's later verdict on one reply."""

    row_id: str
    timestamp: str
    verdict: Verdict
    replaces: str | None = None
    """The hash of the log's own verdict from this kind of reader. If the log is scored again, it outranks this."""

    convention: str | None = None
    """The coordinate convention that the rules were told to read the reply in."""
    is_fact: bool = False
    """The rules found what is not open to opinion, such as a call, so no earlier judge's verdict counts."""
    finish: tuple[Finish, str | None] | None = None
    """How the reply ended and why, where the provider's payload shows that the log has it wrong."""

    cost: float | None = None
    question: str | None = None
    """The hash of all that the judge was sent."""


def hash_of(verdict: Verdict | None) -> str | None:
    return digest(verdict.outcome, verdict.why, verdict.by) if verdict else None


def run_folder(path: Path) -> Path:
    """Return the run folder of a log or results file, where its later verdicts and its labels are kept."""
    return next(
        (each.parent for each in path.parents[:2] if each.suffix == ".shards" or each.name == "imported"), path.parent
    )


def rescored_in(folder: Path) -> dict[str, list[Rescored]]:
    """Return a run folder's later verdicts by row id, from the oldest to the newest."""
    path = folder / VERDICTS
    if not path.is_file():
        return {}
    status = path.stat()
    return _read(path.absolute(), status.st_size, status.st_mtime_ns)


@lru_cache(maxsize=8)
def _read(path: Path, *_: int) -> dict[str, list[Rescored]]:
    found: dict[str, list[Rescored]] = {}
    with path.open("rb") as file:
        for number, line in enumerate(file, start=1):
            try:
                entry = msgspec.json.decode(line, type=Rescored) if line.strip() else None
            except ValueError:
                logger.warning(
                    f"{path}: line {number} is damaged, and was left out. Rescore to give its verdict again."
                )
                continue
            if entry:
                found.setdefault(entry.row_id, []).append(entry)
    return found


def with_rescored(record: Record, entries: Sequence[Rescored]) -> Record:
    """Return the record with its later verdicts. A judge that failed changes no verdict, but its cost counts."""
    logged = (hash_of(record.rules), hash_of(record.judge))
    rules, judge, convention, finish = record.rules, record.judge, None, None
    judges = {judge.by: judge} if judge else {}
    for entry in entries:
        if entry.verdict.by == RULES and entry.replaces == logged[0]:
            rules, convention, finish = entry.verdict, entry.convention, entry.finish or finish
            judge = None if entry.is_fact else judge
        elif entry.verdict.by != RULES and entry.verdict.outcome != "error":
            judges[entry.verdict.by] = entry.verdict
            if entry.replaces == logged[1] or not record.judge or record.judge.outcome in NO_VERDICT:
                judge = entry.verdict
    costs = [cost for cost in (record.judge_cost, *(entry.cost for entry in entries)) if cost is not None]
    if finish:
        record = replace(record, episode=_with_reply(record, replace(record.reply, finish=finish[0], cause=finish[1])))
    return replace(
        record,
        rules=rules,
        judge=judge,
        other_judges=tuple(each for by, each in judges.items() if not judge or by != judge.by),
        judge_cost=sum(costs) if costs else None,
        logged_hashes=logged,
        convention=convention,
    )


def _with_reply(record: Record, reply: Reply) -> Episode:
    """Return the record's episode with `reply` in the place of the record's own."""
    episode = record.episode
    if record.follow_up:
        return replace(episode, follow_ups=episode.follow_ups | {record.follow_up.name: reply})
    return replace(episode, turns=(*episode.turns[:-1], replace(episode.turns[-1], reply=reply)))


def row_with_rescored(row: Row, entries: Sequence[Rescored]) -> Row:
    """Return a row that has no log with the verdict of the last judge that read it."""
    verdicts = [entry.verdict for entry in entries if entry.verdict.by != RULES and entry.verdict.outcome != "error"]
    last = verdicts[-1] if verdicts else None
    if last and (last.outcome == row.judge_outcome if row.human_outcome else last.by == row.verdict_by):
        return row  # the file was written after that judge had read it
    if costs := [entry.cost for entry in entries if entry.cost is not None]:
        row = replace(row, judge_cost=(row.judge_cost or 0) + sum(costs))
    if last is None:
        return row
    if row.human_outcome:
        return replace(row, judge_outcome=last.outcome)
    row = replace(row, verdict_by=last.by).relabelled(row.label_of(last.outcome, last.details or {}))
    return replace(row, why=last.why, judge_outcome=last.outcome, error=None)


class RescoredWriter(ExitStack):
    """Adds to the file of each run folder. A verdict is with the operating system before `add` returns."""

    def __init__(self) -> None:
        super().__init__()
        self._files: dict[Path, BinaryIO] = {}

    def add(self, folder: Path, entry: Rescored) -> None:
        if folder not in self._files:
            _drop_torn_line(folder / VERDICTS)
            self._files[folder] = self.enter_context((folder / VERDICTS).open("ab"))
            self.callback(os.fsync, self._files[folder].fileno())
        self._files[folder].write(msgspec.json.encode(entry) + b"\n")
        self._files[folder].flush()


def _drop_torn_line(path: Path) -> None:
    """A kill or a full disk may have left half a line at the end. One that lacks only its line end is whole."""
    whole, _, last = (path.read_bytes() if path.exists() else b"").rpartition(b"\n")
    if last.strip():
        try:
            msgspec.json.decode(last)
        except ValueError:
            os.truncate(path, len(whole) + bool(whole))
        else:
            with path.open("ab") as file:
                file.write(b"\n")
