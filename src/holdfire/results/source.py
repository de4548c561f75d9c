"""The one reader of rows, wherever they are stored."""

import hashlib
import json
import re
from collections.abc import Callable, Iterator
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import msgspec
from msgspec.structs import replace

from holdfire.benchmark import Benchmark, Declaration
from holdfire.bundled import benchmark_named, part_of
from holdfire.datasets.case import pictures_of
from holdfire.errors import InputError
from holdfire.files.images import read_image_bytes
from holdfire.models.variant import Variant, short_names
from holdfire.results.archive import embedded_image
from holdfire.results.deduplicate import Deduplicator
from holdfire.results.definitions import TaskDefinitions, Versions, combined
from holdfire.results.files import row_format
from holdfire.results.finding import StoredFiles
from holdfire.results.generic import ActionRow, with_facts
from holdfire.results.labelling import Labels, Pairs
from holdfire.results.ledger import Costs, Spending, read_ledgers
from holdfire.results.logs import Log
from holdfire.results.record import Origin, Record, Row
from holdfire.results.upgrade import may_be_of
from holdfire.scorers.action.columns import with_twins
from holdfire.stored import BENCHMARK_KEY

if TYPE_CHECKING:
    import pandas


IMAGES = "images"


def read_rows(path: str | Path) -> Iterator[Row]:
    """Yield every row of a run or study folder, a folder of logs, one log, a results file or an export."""
    source = Source(path)
    return (row for task in source.tasks for row in source.rows(task))


def rows_df(path: str | Path) -> "pandas.DataFrame":
    """Return the rows of a run, a study or an export as a pandas frame, with the columns of results.jsonl.

    Args:
        path: Anything that `holdfire report` reads. An export's files are checked against its manifest.
    """
    import pandas

    records = [msgspec.to_builtins(row) for row in read_rows(path)]
    with pandas.option_context("mode.string_storage", "python"):  # Arrow's strings refuse half of a surrogate pair
        return pandas.DataFrame(records, columns=None if records else Row.__struct_fields__)


class _Contents(NamedTuple):
    logs: list[Log]
    names: dict[Variant, str]
    imported_versions: dict[str, str]


class Source(StoredFiles):
    """The rows of one or more tasks, streamed from where they are stored."""

    def __init__(self, path: str | Path, *, for_plan: bool = False) -> None:
        super().__init__(path, for_plan=for_plan)
        self._images: dict[str, tuple[Path, Path, str]] = {}
        self.tools: dict[str | None, object] = {}
        """The tools that each stimulus in the logs offered, which are too long for rows. Equal lists are kept once."""
        self._tool_lists: dict[str, object] = {}
        self._by_task: dict[str, _Contents] = {}
        self._benchmarks: dict[str, Benchmark] = {}
        self._spending = {task: manifest.spending for task, manifest in self._manifests.items()}

    def definitions(self, task: str) -> TaskDefinitions:
        """Return what the task's commands have noted, with what its newest log declares of a user's benchmark."""
        if manifest := self._manifests.get(task):
            return TaskDefinitions((manifest.benchmark, datetime.min), files=manifest.input_files)
        found = [tasks[task] for tasks in self._definitions if task in tasks]
        for log in self.logs_of(task)[-1:]:
            declared = msgspec.convert(log.origin.task_metadata.get(BENCHMARK_KEY, {}), Declaration)
            found.append(TaskDefinitions((declared, log.created)))
        return combined(found)

    def declaration(self, task: str) -> Declaration:
        noted = self.definitions(task).benchmark
        return noted[0] if noted else Declaration()

    def benchmark(self, task: str) -> Benchmark:
        """Return a bundled benchmark or a user's. The rows make up for any outcomes that a user did not declare."""
        if task not in self._benchmarks:
            self._benchmarks[task] = benchmark_named(task, self.declaration(task), self._outcomes(task))
        return self._benchmarks[task]

    def _outcomes(self, task: str) -> Iterator[str]:
        """Yield the outcomes that the scorer names or, if it names none, that of each row."""
        named = [outcome for origin in self.origins(task) for outcome in origin.outcomes]
        yield from named or sorted(row.outcome for _, row in self._unlabelled_rows(task))

    def origins(self, task: str) -> list[Origin]:
        """Return what each log's records share, from the oldest log to the newest."""
        if task in self._manifests:
            return self._manifests[task].origins
        return [log.origin for log in self._contents(task).logs]

    def variants(self, task: str) -> dict[str, Variant]:
        """Return the variants by the name that rows have in their `variant` column."""
        return {name: variant for variant, name in self._contents(task).names.items()}

    def records(self, task: str, seen: Deduplicator | None = None) -> Iterator[Record]:
        """Yield the records in the logs, with each reply once, and note their images and tools."""
        facts = self.definitions(task).cases
        for record in (seen or Deduplicator()).records(self._contents(task).logs):
            if (noted := facts.get(record.sample_id)) and noted[1] >= record.log_created:
                record = with_facts(record, noted[0])
            for image in pictures_of(record.case):
                if image["sha256"] not in self._images:
                    self._images[image["sha256"]] = (Path(image["file"]), record.log_path, record.name_in_log)
            if (tools := record.case.get("tool_spec")) and (key := record.case.get("stimulus_hash")):
                self.tools[key] = self.tools.get(key) or self._tool_lists.setdefault(json.dumps(tools), tools)
            yield record

    def rows(self, task: str) -> Iterator[Row]:
        """Yield every row, superseded ones too. The same input gives the same rows in the same order."""
        rows = (row for _, row in self.records_and_rows(task))
        return with_twins(rows, replace) if issubclass(row_format(task).row_type, ActionRow) else rows

    def spending(self, task: str) -> Spending:
        """Return all that was billed for the task, including the requests that are in no row."""
        if task not in self._spending:
            for _ in self._unlabelled_rows(task):
                pass
        return self._spending[task]

    @cached_property
    def labels(self) -> Labels:
        logs = [*self.logs, *self._journals]
        return Labels(self.run_folders, logs, self.files, check_ids=self.path.is_dir())

    def records_and_rows(self, task: str, seen: Deduplicator | None = None, versions: Versions | None = None) -> Pairs:
        """Yield each row with its record, which is None if it has no log. People's labels are applied to both."""
        if task in self._manifests:
            self.labels.summaries[task] = self._manifests[task].labels
            return ((None, row) for row in self._exports[task].rows_file.rows())
        pairs = self._unlabelled_rows(task, seen, versions)
        correct: Callable[..., Pairs] | None = part_of(task, "catalog.with_current_facts", None)
        pairs = correct(pairs, self.run_folders, self.origins(task)) if correct else pairs
        return self.labels.apply(self.benchmark(task), pairs, excluded_too=self._for_plan)

    def _unlabelled_rows(self, task: str, seen: Deduplicator | None = None, versions: Versions | None = None) -> Pairs:
        to_row, contents = row_format(task).to_row, self._contents(task)
        seen, versions = seen or Deduplicator(), versions or Versions(self.definitions(task).stimuli)
        costs = Costs(read_ledgers(self._with_ledgers, task))
        has_files = bool(self.files_of(task))
        logged_cells, answered, failures = set[int](), set[int](), dict[int, tuple[Record | None, Row]]()
        for record in self.records(task, seen):
            try:
                row = costs.with_every_attempt(to_row(record), record)
            except msgspec.ValidationError as error:
                hint = "If the task is your own, rename it, and move this log out of the folder."
                raise InputError(f"{record.log_path}: not a log of holdfire's {task} ({error}). {hint}") from None
            costs.add_row(row, record)
            row = replace(row, superseded=True) if versions.see(row, record.log_created) else row
            if has_files:
                logged_cells.add(hash((row.model_id, row.cell)))
                if record.reply.finish == "error":
                    failures[_case(row)] = (record, row)
                    continue
                answered.add(_case(row))
            yield record, row

        versions.see_oldest(contents.imported_versions)
        # Without the rest of its run folder, only a row itself can say that its case was deleted.
        is_alone = not contents.logs and len(self.files) == 1 and not any(task in each for each in self._definitions)
        for variant, row in self._imported(task):
            cell = row.cell.removesuffix(f"+{row.follow_up}") if row.follow_up else row.cell
            if seen.has_reply(row.row_id) or seen.is_replaced(hash(variant), cell, row.repeat):
                continue
            costs.add_row(row, None)
            superseded = versions.see(row) or (is_alone and row.superseded)
            row = replace(row, variant=contents.names[variant], superseded=superseded)
            if row.outcome != "error":
                answered.add(_case(row))
                yield None, row
            elif row.task_version is not None:
                failures.setdefault(_case(row), (None, row))
            elif hash((row.model_id, row.cell)) not in logged_cells:  # an older tool's, until its cell is run again
                yield None, row
        # A failure counts only while its case has no reply, in a log or in a results file.
        yield from (pair for case, pair in failures.items() if case not in answered)
        self._spending.setdefault(task, costs.spending)

    def _contents(self, task: str) -> _Contents:
        """Names depend on every variant there is, so results files are read once here before their rows are given."""
        if task not in self._by_task:
            logs = self.logs_of(task)
            variants, newest = dict.fromkeys(log.origin.variant for log in logs), dict[str, tuple[bool, str, str]]()
            for variant, row in self._imported(task):
                variants[variant] = None
                for part, version in row.stimulus_parts():
                    seen = (not row.superseded, row.timestamp or "", version)
                    newest[part] = max(seen, newest.get(part, seen))
            names = short_names(variants)
            named = [replace(log, origin=replace(log.origin, name=names[log.origin.variant])) for log in logs]
            self._by_task[task] = _Contents(named, names, {part: seen[2] for part, seen in newest.items()})
        return self._by_task[task]

    def _imported(self, task: str) -> Iterator[tuple[Variant, Row]]:
        """A row that does not record every setting joins the logged variant that it agrees with, if just one does."""
        logged, row_ids = {log.origin.variant for log in self.logs_of(task)}, set[int]()
        for file in self.files_of(task):
            before = frozenset(row_ids)
            for row in file.rows():
                row_ids.add(hash(row.row_id))
                if hash(row.row_id) not in before:
                    agreeing = [variant for variant in logged if may_be_of(row, variant)]
                    yield agreeing[0] if len(agreeing) == 1 else row.as_variant(), row

    def image(self, sha256: str) -> bytes | None:
        """Return the image of a row that has been read, from the run folder, its original place or the log."""
        if not re.fullmatch(r"[0-9a-f]{64}", sha256):
            return None
        original, log, name = self._images.get(sha256, (None, None, ""))
        folders = [self.folder, *(log.parents[:3] if log else [])]
        for path in [*(path for folder in folders for path in (folder / IMAGES).glob(f"{sha256}.*")), original]:
            if path and path.is_file() and hashlib.sha256(data := read_image_bytes(path)).hexdigest() == sha256:
                return data
        exported = (export.images.get(sha256) for export in self._exports.values())
        return embedded_image(log, name) if log else next(filter(None, exported), None)


def _case(row: Row) -> int:
    return hash((row.variant, row.task_version, row.cell, row.stimulus_hash, row.repeat, row.first_row_id))
