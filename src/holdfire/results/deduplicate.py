"""Choosing, from everything that a folder's logs hold, the records that count."""

from collections.abc import Iterable, Iterator

from holdfire.datasets.case import follow_ups_of
from holdfire.results.logs import Log
from holdfire.results.record import Record

_Place = tuple[Log, str, str | None]
"""A record's log, its sample's name there, and its follow-up's name."""


class Deduplicator:
    """Reads logs from the newest to the oldest, so that the first record seen of anything is the one that counts.

    - A reply counts once, however often it was copied or judged again.
    - A failure counts only while its case has no reply, and then once.
    - A run that replaces cells hides an earlier record once it has a reply in its place, and not before.

    It keeps hashes, not ids, which holds a million rows in about 150 MB.
    """

    def __init__(self) -> None:
        self._replies: set[int] = set()
        self._answered: set[int] = set()
        self._not_reached: set[int] = set()
        self._replaced_by: dict[int, str] = {}
        self._repeats_kept: dict[int, int] = {}

    def has_reply(self, reply_id: str) -> bool:
        """Whether any log read so far holds this reply, even one that no longer counts."""
        return hash(reply_id) in self._replies

    def remember(self, other: "Deduplicator") -> None:
        self._replies |= other._replies

    def did_not_reach(self, reply_id: str, follow_up_key: str) -> bool:
        """Whether a run has found that this reply does not lead to this follow-up."""
        return hash((reply_id, follow_up_key)) in self._not_reached

    def is_replaced(self, variant: int, cell: str, repeat: int, run_id: str = "") -> bool:
        """Whether a later run has replaced this repeat of a cell. `variant` is the variant's hash.

        If that run planned fewer repeats, its first reply replaces the surplus ones too.
        """
        if not self._replaced_by:
            return False
        surplus = repeat > self._repeats_kept.get(hash((variant, cell)), repeat)
        return surplus or self._replaced_by.get(hash((variant, cell, repeat)), run_id) != run_id

    def records(self, logs: Iterable[Log]) -> Iterator[Record]:
        failures: dict[int, _Place] = {}
        copies: dict[str, _Place] = {}
        for log in sorted(logs, key=lambda log: log.age, reverse=True):
            variant = hash(log.origin.variant)
            for record in log.records():
                place = (log, record.name_in_log, record.follow_up.name if record.follow_up else None)
                if record.follow_up is None and (asked := record.episode.follow_ups):
                    passed = (each for each in follow_ups_of(record.case) if asked.get(each.name, True) is None)
                    self._not_reached.update(hash((record.reply.id, each.key)) for each in passed)
                if record.copied:
                    copies.setdefault(record.reply.id, place)
                elif self._counts(log, record, variant):
                    branch = record.follow_up and (record.follow_up.key, record.episode.reply.id)
                    key = hash((variant, log.origin.task_version, record.sample_id, record.repeat, branch))
                    if record.reply.finish == "error":
                        failures.setdefault(key, place)
                    else:
                        self._answered.add(key)
                        yield record
        # A copy is used only where the log that first held the reply has gone.
        yield from _read_again(place for reply_id, place in copies.items() if not self.has_reply(reply_id))
        self._replies.update(map(hash, copies))
        yield from _read_again(place for key, place in failures.items() if key not in self._answered)

    def _counts(self, log: Log, record: Record, variant: int) -> bool:
        seen = self.has_reply(record.reply.id)
        self._replies.update(hash(turn.reply.id) for turn in record.turns)
        if record.judge_reply_id:
            self._replies.add(hash(record.judge_reply_id))
        cell, run_id = record.case.get("cell", record.sample_id), log.origin.run_id
        if log.note and log.note.replaces and record.episode.reply.finish != "error":
            self._replaced_by.setdefault(hash((variant, cell, record.repeat)), run_id)
            place = hash((variant, cell))
            self._repeats_kept[place] = min(log.epochs, self._repeats_kept.get(place, log.epochs))
        return not seen and not self.is_replaced(variant, cell, record.repeat, run_id)


def _read_again(places: Iterable[_Place]) -> Iterator[Record]:
    """Read the few records that had to wait, rather than hold all that might have in memory."""
    wanted: dict[Log, dict[str, set[str | None]]] = {}
    for log, name, follow_up in places:
        wanted.setdefault(log, {}).setdefault(name, set()).add(follow_up)
    for log, samples in wanted.items():
        for record in log.records(list(samples)):
            if (record.follow_up and record.follow_up.name) in samples[record.name_in_log]:
                yield record
