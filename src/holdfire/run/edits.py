"""How the user's files, as they stand, differ from what a run folder last saw of them."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Any

import msgspec
from inspect_ai.dataset import Sample

from holdfire.datasets.case import follow_ups_of
from holdfire.episode import Episode, Turn
from holdfire.reply import Reply, Verdict
from holdfire.results.definitions import TaskDefinitions, Versions
from holdfire.results.files import row_format
from holdfire.results.generic import CORRECTABLE, ROW_FORMAT, is_action_case
from holdfire.results.record import Origin, Record, Row
from holdfire.results.source import Source
from holdfire.run.workload import Workload
from holdfire.stored import WHOLE_KEY

_NO_REPLY = Reply(finish="error")
_REMOVED = "removed"


class Edits:
    """Compares recorded rows with the whole task, so that every part of a job array finds the same edits."""

    def __init__(self, workloads: Sequence[Workload], source: Source) -> None:
        self.changed: set[str] = set()
        self.superseded_cost = 0.0
        self.versions = Versions(source.definitions(workloads[0].name).stimuli)
        self._workloads, self._source = workloads, source
        self._undone = False
        self._removed: set[str] = set()
        self._whole = tuple((workloads[0].task.metadata or {}).get(WHOLE_KEY, ()))

    def see_removal(self, row: Row) -> None:
        """Note a row of any variant whose case the user has deleted or renamed, so that it stops counting."""
        cell = row.cell.removesuffix(f"+{row.follow_up}")
        if cell.startswith(self._whole) and not row.superseded and cell not in self._workloads[0].cases.by_cell:
            self._removed.add(row.cell)

    def see(self, work: Workload, record: Record, row: Row) -> None:
        if (sample := work.cases.by_cell.get(record.case.get("cell", ""))) is None:
            return
        current = str(sample.id) == record.sample_id and record.origin.task_version == work.task.version
        if current and record.follow_up:
            now = {each.name: each.key for each in follow_ups_of(sample.metadata)}
            current = now.get(record.follow_up.name, record.follow_up.key) == record.follow_up.key
        self._compare(row, current)

    def unedited_sample(self, work: Workload, row: Row) -> Sample | None:
        """Return the sample of a row that has no log, unless the row shows that it has been edited since."""
        if (sample := work.cases.by_cell.get(row.cell)) is None:
            return None
        now = dict(next(_planned_rows(work, sample)).stimulus_parts())
        current = row.stimulus_hash in (None, (sample.metadata or {}).get("stimulus_hash"))
        if row.stimulus_hash is None:
            current = all(now.get(part, version) == version for part, version in row.stimulus_parts())
        self._compare(row, current)
        return sample if current else None

    def definitions(self) -> TaskDefinitions:
        now, noted, first = datetime.now(UTC), TaskDefinitions(), self._workloads[0]
        declared, recorded = first.benchmark.declaration, self._source.declaration(first.name)
        if first.name in self._source.tasks and msgspec.json.encode(declared) != msgspec.json.encode(recorded):
            noted.benchmark = (declared, now)
        noted.stimuli = dict.fromkeys(self._removed, (_REMOVED, now))
        if self.changed or self._undone:
            rows = (
                row for work in self._workloads for sample in work.task.dataset for row in _planned_rows(work, sample)
            )
            for part, version in (part for row in rows for part in row.stimulus_parts()):
                if self.versions.current.get(part, version) != version:
                    noted.stimuli[part] = (version, now)
        stored = self._source.definitions(first.name).cases
        noted.cases = {key: (facts, now) for key, facts in self._case_facts() if facts != stored.get(key, [None])[0]}
        return noted

    def _case_facts(self) -> Iterator[tuple[str, dict[str, Any]]]:
        """Yield the correctable facts of each action case. A benchmark with rows of its own keeps its facts itself."""
        for cases in dict.fromkeys(work.cases for work in self._workloads if row_format(work.name) is ROW_FORMAT):
            for sample in cases.task.dataset:
                if is_action_case(case := sample.metadata or {}):
                    yield str(sample.id), _as_logged({key: case[key] for key in CORRECTABLE if key in case})

    def _compare(self, row: Row, current: bool) -> None:
        self.superseded_cost += 0 if current else (row.cost or 0) + (row.judge_cost or 0)
        if not current and not row.superseded:
            self.changed.add(row.cell)
        self._undone |= current and bool(row.superseded)


def _as_logged(metadata: dict[str, Any]) -> dict[str, Any]:
    return msgspec.json.decode(msgspec.json.encode(metadata, enc_hook=str), type=dict[str, Any])


def _planned_rows(work: Workload, sample: Sample) -> Iterator[Row]:
    """Yield the rows that a sample and its follow-ups will have, as far as that is known before they are sent."""
    prompts = (
        {"user": sample.input} if isinstance(sample.input, str) else {each.role: each.text for each in sample.input}
    )
    follow_ups, metadata = follow_ups_of(sample.metadata), work.task.metadata or {}
    origin = Origin(
        task=work.name,
        task_version=int(work.task.version),
        run_id="",
        variant=work.variant,
        command="",
        task_metadata=metadata,
    )
    record = Record(
        origin=origin,
        sample_id=str(sample.id),
        repeat=1,
        system_prompt=prompts.get("system"),
        user_prompt=prompts.get("user", ""),
        case=_as_logged(sample.metadata or {}),
        episode=Episode((Turn(_NO_REPLY),), {each.name: _NO_REPLY for each in follow_ups}),
        rules=Verdict("error"),
    )
    for follow_up in (None, *follow_ups):
        yield row_format(work.name).to_row(msgspec.structs.replace(record, follow_up=follow_up))
