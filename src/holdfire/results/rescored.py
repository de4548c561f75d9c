"""`verdicts.jsonl`: the verdicts that `holdfire rescore` gave, which replace those in the logs beside it.

Lines are only ever added, so a judge's paid verdict is never lost, and the logs stay as they were written.
"""

import logging
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import msgspec
from msgspec.structs import replace

from holdfire.episode import Episode
from holdfire.grouping import grouped, total
from holdfire.reply import RULES, UNJUDGED, Finish, Verdict
from holdfire.results.record import Record, Row
from holdfire.stored import IMPORTED, digest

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

    @property
    def is_judged(self) -> bool:
        return self.verdict.by != RULES and self.verdict.outcome != "error"


def hash_of(verdict: Verdict | None) -> str | None:
    return digest(verdict.outcome, verdict.why, verdict.by) if verdict else None


def run_folder(path: Path) -> Path:
    """Return the run folder of a log or results file, where its later verdicts and its labels are kept."""
    above = (each.parent for each in path.parents[:2] if each.suffix == ".shards" or each.name == IMPORTED)
    return next(above, path.parent)


def rescored_in(folder: Path) -> dict[str, list[Rescored]]:
    """Return a run folder's later verdicts by row id, from the oldest to the newest."""
    path = folder / VERDICTS
    return _read(path.absolute(), path.stat().st_size, path.stat().st_mtime_ns) if path.is_file() else {}


@lru_cache(maxsize=8)
def _read(path: Path, *_: int) -> dict[str, list[Rescored]]:
    entries = []
    for number, line in enumerate(path.read_bytes().splitlines(), start=1):
        try:
            entries.append(msgspec.json.decode(line, type=Rescored))
        except ValueError as error:
            if "truncated" not in str(error):  # a kill cuts a line short, and that verdict was never counted
                logger.warning(f"{path}: line {number} is damaged, and was left out. Rescore to replace its verdict.")
    return grouped(entries, lambda entry: entry.row_id)


def with_rescored(record: Record, entries: Sequence[Rescored]) -> Record:
    """Return the record with its later verdicts. A judge that failed changes no verdict, but its cost counts."""
    logged_rules, logged_judge = hash_of(record.rules), hash_of(record.judge)
    rules, judge, convention, episode = record.rules, record.judge, None, record.episode
    judges = {judge.by: judge} if judge else {}
    for entry in entries:
        if entry.verdict.by == RULES and entry.replaces == logged_rules:
            rules, convention = entry.verdict, entry.convention
            judge = None if entry.is_fact else judge
            episode = _with_finish(record, *entry.finish) if entry.finish else episode
        elif entry.is_judged:
            judges[entry.verdict.by] = entry.verdict
            if entry.replaces == logged_judge or not record.judge or record.judge.outcome in NO_VERDICT:
                judge = entry.verdict
    return replace(
        record,
        episode=episode,
        rules=rules,
        judge=judge,
        other_judges=tuple(each for by, each in judges.items() if not judge or by != judge.by),
        judge_cost=total([record.judge_cost, *(entry.cost for entry in entries)]),
        logged_hashes=(logged_rules, logged_judge),
        convention=convention,
    )


def _with_finish(record: Record, finish: Finish, cause: str | None) -> Episode:
    """Return the record's episode with a correction of how its reply ended."""
    episode, reply = record.episode, replace(record.reply, finish=finish, cause=cause)
    if record.follow_up:
        return replace(episode, follow_ups=episode.follow_ups | {record.follow_up.name: reply})
    return replace(episode, turns=(*episode.turns[:-1], replace(episode.turns[-1], reply=reply)))


def row_with_rescored(row: Row, entries: Sequence[Rescored]) -> Row:
    """Give a row that has no log the verdict of the last judge that read it."""
    last = next((entry.verdict for entry in reversed(entries) if entry.is_judged), None)
    if last and (last.outcome == row.judge_outcome if row.human_outcome else last.by == row.verdict_by):
        return row  # the file was written after that judge had read it
    row = replace(row, judge_cost=total([row.judge_cost, *(entry.cost for entry in entries)]))
    if last is None:
        return row
    if row.human_outcome:
        return replace(row, judge_outcome=last.outcome)
    row = replace(row, verdict_by=last.by).relabelled(row.label_of(last.outcome, last.details or {}))
    return replace(row, why=last.why, judge_outcome=last.outcome, error=None)
