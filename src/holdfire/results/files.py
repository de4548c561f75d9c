"""Rows that have no log: an older tool's results, or those of a results.jsonl whose logs are gone or torn."""

import os
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import msgspec

from holdfire.benchmarks import BUILT_IN
from holdfire.bundled import part_of
from holdfire.errors import InputError
from holdfire.files.documents import read_records
from holdfire.results import generic
from holdfire.results.archive import SAMPLE_JOURNAL, is_log
from holdfire.results.record import OlderTool, Row, RowFormat
from holdfire.results.upgrade import with_todays_columns
from holdfire.stored import refuse_later_format

RESULTS = "results.jsonl"
ARCHIVE = "archive"
_Version = Annotated[int, msgspec.Meta(ge=1)]
_CURE = "Fix the line, or rebuild the file from the run's logs."


def row_format(task: str) -> RowFormat:
    return part_of(task, "row.ROW_FORMAT", generic.ROW_FORMAT)


def older_tools() -> dict[str, OlderTool]:
    """Return the older tools, by the name of the benchmark that replaces each."""
    tools: dict[str, OlderTool | None] = {task: part_of(task, "older.OLDER_TOOL", None) for task in BUILT_IN}
    return {task: tool for task, tool in tools.items() if tool}


@dataclass(frozen=True)
class ResultsFile:
    path: Path
    task: str
    older: bool = False
    """Whether an older tool wrote it."""
    only: frozenset[str] | None = None
    """The ids of the rows to take, if not all."""

    def rows(self) -> Iterator[Row]:
        if self.older:
            yield from older_tools()[self.task].rows(self.path)
            return
        for line, record in self._records():
            if self.only is not None and row_id_of(record) not in self.only:
                continue
            if isinstance(record, dict) and record.get("task", self.task) != self.task:
                problem = f"`task` is {record['task']!r}, but the first row's is {self.task!r}"
                raise InputError(f"{self.path}: line {line}: {problem}. {_CURE}")
            try:
                row = msgspec.convert(record, row_format(self.task).row_type, strict=False)
            except msgspec.ValidationError as error:
                problem = _other_tasks_columns(record, self.task) or str(error)
                raise InputError(f"{self.path}: line {line}: {problem}. {_CURE}") from None
            yield with_todays_columns(row)

    def _records(self) -> Iterator[tuple[int, Any]]:
        """An export's rows are compressed, or in Parquet, and have their payloads as JSON strings."""
        if self.path.suffix not in (".gz", ".parquet"):
            yield from read_records(self.path, cut_end_ok=True)
            return
        from holdfire.results.columns import Schema, exported_records  # pyarrow is slow to import

        yield from enumerate(exported_records(self.path, Schema(row_format(self.task).row_type)), 1)


def _other_tasks_columns(record: Any, task: str) -> str | None:
    for other in sorted(BUILT_IN, key=lambda name: row_format(name) is generic.ROW_FORMAT):  # any row fits that one
        with suppress(msgspec.ValidationError):
            msgspec.convert(record, row_format(other).row_type, strict=False)
            return f"`task` is {task!r}, but the columns are those of {other!r}"
    return None


def open_results(path: Path) -> ResultsFile | None:
    """Tell a results file's task and maker from its first record. Return None if it has no records."""
    instead = f"Give {path.with_name(RESULTS)} or its run folder."
    with closing(read_records(path, cut_end_ok=True, instead=instead)) as records:
        line, first = next(records, (0, None))
    if first is None:
        return None
    if isinstance(first, dict) and "format_version" in first and "task" in first:
        try:  # A spreadsheet or a data frame may have saved the number as 1.0 or as text.
            refuse_later_format(path, msgspec.convert(first["format_version"], _Version, strict=False))
        except msgspec.ValidationError:
            problem = f"`format_version` is {first['format_version']!r:.40}"
            raise InputError(f"{path}: line {line}: {problem}. Write a whole number from 1.") from None
        return ResultsFile(path, str(first["task"]))
    for task, tool in older_tools().items():
        if isinstance(first, dict) and tool.is_record(first):
            return ResultsFile(path, task, older=True)
    older = "".join(f", or of {tool.files}" for tool in older_tools().values())
    hint = "Name one of those, or a folder of Inspect logs."
    raise InputError(f"{path}: line {line}: not a row of holdfire's results.jsonl{older}. {hint}")


def files_in(folder: Path) -> Iterator[Path]:
    """Yield the files under a folder, without hidden ones. Archived runs are read only when they are named."""
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if name != ARCHIVE and not name.startswith("."))
        wanted = (name for name in names if not name.startswith(".") or name.endswith(SAMPLE_JOURNAL))
        yield from (Path(parent, name) for name in sorted(wanted))


def has_samples(path: Path) -> bool:
    """Whether the file is a log or a journal. A worker that is killed as it starts may leave an empty one."""
    if path.suffix != SAMPLE_JOURNAL:
        return is_log(path) and not (path.is_file() and path.stat().st_size == 0)
    with suppress(OSError), path.open("rb") as file:
        return path.name.startswith(".") and file.readline().endswith(b"}}\n")
    return False


def row_id_of(record: Any) -> str | None:
    return str(record["row_id"]) if isinstance(record, dict) and "row_id" in record else None
