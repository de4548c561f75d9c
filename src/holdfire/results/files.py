"""Rows that have no log: an older tool's results, or those of a results.jsonl whose logs are gone or torn."""

import hashlib
import json
import logging
import os
import shutil
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from holdfire.benchmarks import BUILT_IN
from holdfire.bundled import part_of
from holdfire.errors import InputError
from holdfire.files.documents import read_records
from holdfire.files.output import replacing, write_file
from holdfire.results import generic
from holdfire.results.archive import SAMPLE_JOURNAL, is_log
from holdfire.results.logs import open_log
from holdfire.results.record import OlderTool, Row, RowFormat
from holdfire.results.upgrade import with_todays_columns
from holdfire.stored import refuse_later_format

logger = logging.getLogger(__name__)

RESULTS = "results.jsonl"
IMPORTED = "imported"
ARCHIVE = "archive"
STATE = ".holdfire"
JOURNALS = "journals"
_REPORTED = "reported.json"
"""Lists the logs that results.jsonl was last made from. While they are all as they were, it has nothing more."""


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
    older: bool
    """Written by an older tool, not by holdfire."""
    only: frozenset[str] | None = None
    """The ids of the rows to take, if not all."""

    def rows(self) -> Iterator[Row]:
        if self.older:
            yield from older_tools()[self.task].rows(self.path)
            return
        for line, record in self._records():
            if self.only is not None and _row_id(record) not in self.only:
                continue
            try:
                row = msgspec.convert(record, row_format(self.task).row_type, strict=False)
            except msgspec.ValidationError as error:
                raise self._error(line, _other_task(record, self.task) or str(error)) from None
            if row.task != self.task:
                raise self._error(line, f"`task` is {row.task!r}, but the first row's is {self.task!r}")
            yield with_todays_columns(row)

    def _records(self) -> Iterator[tuple[int, Any]]:
        """An export's rows are compressed, or in Parquet, and have their payloads as JSON strings."""
        if self.path.suffix not in (".gz", ".parquet"):
            yield from read_records(self.path, cut_end_ok=True)
            return
        from holdfire.results.columns import Schema, exported_records  # pyarrow is slow to import

        yield from enumerate(exported_records(self.path, Schema(row_format(self.task).row_type)), 1)

    def _error(self, line: int, problem: str) -> InputError:
        return InputError(
            f"{self.path}: line {line}: {problem}. Fix the line, or rebuild the file from the run's logs."
        )


def _other_task(record: Any, task: str) -> str | None:
    """Say so if a record is no row of `task` because it belongs to another task."""
    if isinstance(record, dict) and record.get("task", task) != task:
        return f"`task` is {record['task']!r}, but the first row's is {task!r}"
    for other in sorted(BUILT_IN, key=lambda name: row_format(name) is generic.ROW_FORMAT):  # any row fits that one
        with suppress(msgspec.ValidationError):
            msgspec.convert(record, row_format(other).row_type, strict=False)
            return f"`task` is {task!r}, but the columns are those of {other!r}"
    return None


def open_results(path: Path) -> ResultsFile | None:
    """Tell a results file's task and maker from its first record. Return None if it has no records."""
    with closing(
        read_records(path, cut_end_ok=True, instead=f"Give {path.with_name(RESULTS)} or its run folder.")
    ) as records:
        line, first = next(records, (0, None))
    if first is None:
        return None
    if isinstance(first, dict) and "format_version" in first and "task" in first:
        _check_version(path, line, first["format_version"])
        return ResultsFile(path, str(first["task"]), older=False)
    for task, tool in older_tools().items():
        if isinstance(first, dict) and tool.is_record(first):
            return ResultsFile(path, task, older=True)
    older = "".join(f", or of {tool.files}" for tool in older_tools().values())
    raise InputError(
        f"{path}: line {line}: not a row of holdfire's results.jsonl{older}. "
        "Name one of those, or a folder of Inspect logs."
    )


def _check_version(path: Path, line: int, written: object) -> None:
    """A spreadsheet or a data frame may have saved the number as 1.0 or as text."""
    try:
        version = msgspec.convert(written, int, strict=False)
    except msgspec.ValidationError:
        version = 0
    if version < 1:
        raise InputError(f"{path}: line {line}: `format_version` is {written!r:.40}. Write a whole number from 1.")
    refuse_later_format(path, version)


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


def is_run_folder(folder: Path) -> bool:
    return (folder / STATE / JOURNALS).is_dir() or any(folder.glob("*.eval")) or any(folder.glob("*.shards"))


def rows_without_logs(path: Path) -> frozenset[str]:
    """Return the ids of the rows in a run's results.jsonl whose logs are gone, and that have no other copy."""
    folder = path.parent
    if not is_run_folder(folder):
        return frozenset()
    logs = _logs_in(folder)
    with suppress(OSError, ValueError, AttributeError):
        if json.loads((folder / STATE / _REPORTED).read_bytes()).items() <= logs.items():
            return frozenset()
    lost = _logged_ids(path)
    for kept in (folder / IMPORTED).glob("*.jsonl"):
        lost -= _logged_ids(kept)
    for log in filter(None, (open_log(folder / name) for name in logs)) if lost else ():
        lost.difference_update(record.reply.id for _, record in log.records())
    if lost:
        logger.warning(
            f"{len(lost):,} rows of {path} have lost their logs, and are kept. "
            f"To drop them, delete that file and their copy in {folder / IMPORTED}."
        )
    return frozenset(lost)


def keep_imported(folder: Path, *, only_record: bool = False) -> None:
    """Before results.jsonl is rewritten, copy to imported/ the rows that it alone has.

    That is all of it if it is an older tool's, or if the caller knows it to be its rows' `only_record`.
    """
    path = folder / RESULTS
    if found := open_results(path) if path.is_file() else None:
        whole = found.older or only_record
        if whole or (lost := rows_without_logs(path)):
            with path.open("rb") as original:
                content = hashlib.file_digest(original, "sha256")
                content.update(b"" if whole else str(sorted(lost)).encode())  # it may lose other rows' logs later
                original.seek(0)
                with replacing(folder / IMPORTED / f"results-{content.hexdigest()[:12]}.jsonl") as copy:
                    if whole:
                        shutil.copyfileobj(original, copy)
                    else:
                        records = (record for _, record in read_records(path, cut_end_ok=True))
                        copy.writelines(json.dumps(each).encode() + b"\n" for each in records if _row_id(each) in lost)
    if is_run_folder(folder):
        write_file(folder / STATE / _REPORTED, json.dumps(_logs_in(folder)))


def _logs_in(folder: Path) -> dict[str, list[int]]:
    logs = {}
    for path in filter(has_samples, files_in(folder)):
        with suppress(FileNotFoundError):  # a worker's journal goes when its log is whole
            logs[path.relative_to(folder).as_posix()] = [(stat := path.stat()).st_size, stat.st_mtime_ns]
    return logs


def _row_id(record: Any) -> str | None:
    return str(record["row_id"]) if isinstance(record, dict) and "row_id" in record else None


def _logged_ids(path: Path) -> set[str]:
    records = (record for _, record in read_records(path, cut_end_ok=True))
    return {row_id for each in records if (row_id := _row_id(each)) and each.get("task_version") is not None}
