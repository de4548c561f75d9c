"""The ledger: one line for each attempt that was sent from a run folder, by any role, whether or not it failed.

Every worker appends to the one file as each attempt ends, and nothing rewrites it. Folders of format 1, and logs that
Inspect's own commands wrote, have their costs only in their replies; `Costs` adds those, so that each counts once.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import msgspec

from holdfire.files.output import EventFile
from holdfire.models.variant import Variant
from holdfire.results.record import Origin, Record, Row
from holdfire.stored import digest, refuse_later_format, reply_key, turn_key

LEDGER = "ledger.jsonl"


class Entry(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    format_version: int
    run: str
    task: str
    work: str
    """The `fingerprint` of the task and the variant under test, on a judge's line too."""
    key: str
    """It names the case and, for the model under test, the turn. A probe has none."""
    role: Literal["model", "judge", "probe"]
    model: str
    reply: str
    """The id of the reply, which all the attempts of one request share. It is the `row_id` of a row."""
    attempt: int = 1
    about: str = ""
    """The id of the reply that a judge was asked about."""
    finish: str
    cost: float | None = None
    estimated: bool = False

    def __post_init__(self) -> None:
        refuse_later_format(LEDGER, self.format_version)


def fingerprint(task: str, version: int | str, variant: Variant) -> str:
    """Return the name of one variant's work on one task, in the ledger and in journals."""
    identity = (variant.provider, variant.name, variant.reasoning, variant.label)
    settings = {name: float(value) if isinstance(value, int) else value for name, value in variant.settings.items()}
    return digest(task, version, identity, settings)


def work_of(origin: Origin) -> str:
    return fingerprint(origin.task, origin.task_version, origin.variant)


def keys_of(record: Record) -> Iterator[str]:
    """Yield the key under which each of a record's turns is asked."""
    case = reply_key(record.sample_id, record.repeat)
    yield turn_key(case, record.episode.reply, record.follow_up.key) if record.follow_up else case
    yield from (turn_key(case, turn.reply) for turn in record.turns[:-1])


def ledger_of(folder: Path) -> EventFile[Entry]:
    return EventFile(folder.absolute() / LEDGER, Entry)


def read_ledgers(folders: Sequence[Path], task: str) -> Iterator[Entry]:
    """Yield one task's entries. A run folder that was copied beside itself counts once."""
    seen: set[int] = set()
    for entry in (entry for folder in folders for entry in ledger_of(folder).read_new() if entry.task == task):
        if len(folders) > 1:
            if (attempt := hash((entry.reply, entry.attempt))) in seen:
                continue
            seen.add(attempt)
        yield entry


@dataclass
class Spending:
    """What was billed, in US dollars."""

    total: float = 0.0
    estimated: bool = False
    """Whether part of it was worked out from prices."""


class Costs:
    """What some work has cost, from the ledger and from the replies that the ledger lacks. It keeps hashes, not ids."""

    def __init__(self, entries: Iterable[Entry], counts: Callable[[Entry], bool] = lambda _: True) -> None:
        """`counts` picks the entries that go into `spending`."""
        self.spending = Spending()
        self._entered: set[int] = set()
        self._judged: defaultdict[int, float] = defaultdict(float)
        self._estimated: set[int] = set()
        self._unanswered: dict[int, dict[str, float]] = {}
        """For each turn, it has the cost of each request for it that never got an answer."""
        for entry in entries:
            if entry.cost and counts(entry):
                self.spending.total += entry.cost
                self.spending.estimated |= entry.estimated
            self._index(entry)

    def _index(self, entry: Entry) -> None:
        if entry.cost:
            self._entered.add(hash(entry.reply))
        if entry.about and entry.cost is not None:
            self._judged[hash(entry.about)] += entry.cost
            if entry.estimated:
                self._estimated.add(hash(entry.about))
        elif entry.role == "model" and entry.finish == "error" and entry.cost:
            requests = self._unanswered.setdefault(hash((entry.work, entry.key)), {})
            requests[entry.reply] = requests.get(entry.reply, 0) + entry.cost
        elif entry.role == "model" and entry.finish != "error" and self._unanswered:
            self._unanswered.get(hash((entry.work, entry.key)), {}).pop(entry.reply, None)  # its reply has the sum

    def add(self, reply_id: str, cost: float | None, estimated: bool = False) -> None:
        """Count a stored reply, unless it has been counted."""
        if cost and hash(reply_id) not in self._entered:
            self._entered.add(hash(reply_id))
            self.spending.total += cost
            self.spending.estimated |= estimated

    def add_row(self, row: Row, record: Record | None) -> None:
        if record is None:
            self.add(row.row_id, row.cost, row.cost_estimated)
        else:
            for turn in record.turns:
                self.add(turn.reply.id, turn.reply.cost, turn.reply.cost_estimated)
        if row.judge_cost and hash(row.row_id) not in self._judged:
            self.add((record and record.judge_reply_id) or f"judge of {row.row_id}", row.judge_cost)

    def with_every_attempt(self, row: Row, record: Record) -> Row:
        """Return the row with the costs of the failed requests before its reply, and of all the judging of it."""
        own, earlier = [turn.reply for turn in record.turns], 0.0
        if self._unanswered:
            work, ids = work_of(record.origin), {reply.id for reply in own}
            for key in keys_of(record):
                requests = self._unanswered.pop(hash((work, key)), {})
                earlier += sum(cost for request, cost in requests.items() if request not in ids)
        judged = self._judged.get(hash(row.row_id), row.judge_cost)
        estimated = hash(row.row_id) in self._estimated or any(reply.cost_estimated for reply in own)
        if not earlier and not estimated and judged == row.judge_cost:
            return row
        cost = (row.cost or 0) + earlier if earlier else row.cost
        return msgspec.structs.replace(row, cost=cost, judge_cost=judged, cost_estimated=estimated)
