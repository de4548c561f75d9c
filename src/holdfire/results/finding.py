"""Finding the logs, results files and ledgers at a path, and keeping the rows that only results.jsonl has."""

import json
import logging
import shutil
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import combinations
from pathlib import Path

from holdfire.errors import InputError
from holdfire.files.documents import read_records
from holdfire.files.output import replacing, write_file
from holdfire.grouping import grouped
from holdfire.results.archive import SAMPLE_JOURNAL, is_log
from holdfire.results.definitions import DEFINITIONS, TaskDefinitions, read_definitions
from holdfire.results.exports import checksum_of, open_exports
from holdfire.results.files import RESULTS, ResultsFile, files_in, has_samples, older_tools, open_results, row_id_of
from holdfire.results.ledger import LEDGER
from holdfire.results.logs import Log, open_log
from holdfire.results.record import Origin
from holdfire.results.rescored import run_folder
from holdfire.stored import IMPORTED, JOURNALS, STATE, digest

logger = logging.getLogger(__name__)

_REPORTED = "reported.json"
"""It lists the logs that results.jsonl was last made from. While they are all as they were, it has nothing more."""


class StoredFiles:
    """The files of a run folder, of any folder of Inspect logs or of an export, or else one log or results file."""

    def __init__(self, path: str | Path, *, for_plan: bool = False) -> None:
        """A plan reads the workers' journals and the ledger itself, so `for_plan` leaves those out."""
        self.path, self._for_plan = Path(path), for_plan
        if not self.path.exists():
            raise InputError(f"{self.path}: no such file or folder. Name a run folder, a log or a results file.")
        self.folder = self.path if self.path.is_dir() else self.path.parent
        self.logs: list[Log] = []
        self._journals: list[Log] = []
        self._definitions: list[dict[str, TaskDefinitions]] = []
        self._with_ledgers: list[Path] = []
        self._exports = {export.manifest.task: export for export in open_exports(self.path)}
        self._manifests = {task: each.manifest for task, each in self._exports.items() if each.manifest.checksum}
        self.files = [export.rows_file for export in self._exports.values()]
        if not self._exports:
            self._open()
        self.files = list(dict.fromkeys(map(_or_its_copy, self.files)))
        self.logs.sort(key=lambda log: log.age)

    @property
    def tasks(self) -> list[str]:
        return sorted({log.origin.task for log in self.logs} | {file.task for file in self.files})

    @property
    def run_folders(self) -> list[Path]:
        """The folder that is being read, and the run folders inside it."""
        paths = [log.path for log in self.logs] + [file.path for file in self.files]
        return sorted({self.folder, *map(run_folder, paths)})

    def logs_of(self, task: str) -> list[Log]:
        return [log for log in self.logs if log.origin.task == task]

    def files_of(self, task: str) -> list[ResultsFile]:
        return [file for file in self.files if file.task == task]

    def _open(self) -> None:
        if self.path.is_dir():
            self._search()
        elif is_log(self.path):
            self._add_log(self.path)
        elif found := open_results(self.path):
            if not found.older and self.path.name == RESULTS:
                self._search()  # the logs beside it are the record, and hold more
            if not self.logs:
                self.files = [found]

    def _search(self) -> None:
        derived: list[ResultsFile] = []
        for path in files_in(self.folder):
            if has_samples(path):
                self._add_log(path)
            elif path.name == LEDGER and not self._for_plan:
                self._with_ledgers.append(path.parent)
            elif path.name == DEFINITIONS and ((path.parent / RESULTS).exists() or _is_run_folder(path.parent)):
                self._definitions.append(read_definitions(path))
            elif _holds_results(path) and (found := open_results(path)):
                (self.files if found.older or path.parent.name == IMPORTED else derived).append(found)
        # Of two rows with one id the first is kept, and an unfinished run's file knows less about it.
        self.files.sort(key=lambda file: file.path.name.startswith("incremental_"))
        self._refuse_unrelated_runs()
        recorded = set(self.tasks)
        for file in derived:
            if file.task not in recorded:
                self.files += [file] if self.path.is_dir() else []
            elif lost := _rows_without_logs(file.path):
                self.files.append(ResultsFile(file.path, file.task, only=lost))

    def _add_log(self, path: Path) -> None:
        if not (log := open_log(path)):
            logger.warning(f"{path} is not a log of a holdfire task, and was left out.")
        elif self._for_plan and path.suffix == SAMPLE_JOURNAL:
            self._journals.append(log)
        else:
            self.logs.append(log)

    def _refuse_unrelated_runs(self) -> None:
        """Runs of one task are read as one only if they are copies, or have other variants on the same cases."""
        for task, logs in grouped((log for log in self.logs if log.note), lambda log: log.origin.task).items():
            runs = grouped(logs, lambda log: run_folder(log.path))
            if not all(_belong_together(*pair) for pair in combinations(runs.values(), 2)):
                raise InputError(
                    f"{self.path} holds separate runs of {task}, whose figures must not be merged: "
                    f"{', '.join(map(str, sorted(runs)))}. Name one of them, or two to `holdfire compare`."
                )


def _belong_together(first: Sequence[Log], second: Sequence[Log]) -> bool:
    def share(fact: Callable[[Origin], object]) -> bool:
        return not {fact(log.origin) for log in first}.isdisjoint(fact(log.origin) for log in second)

    same_cases = share(lambda each: repr([each.planned, *map(each.task_metadata.get, ("title", "suite"))]))
    return share(lambda each: each.run_id) or (same_cases and not share(lambda each: each.variant))


def _holds_results(path: Path) -> bool:
    name = path.name.lower()
    if name == RESULTS or path.parent.name == IMPORTED:
        return True
    return ".json" in name and any(tool.is_file(path) for tool in older_tools().values())


def keep_unlogged_rows(folder: Path, *, may_be_a_report: bool = False) -> None:
    """Before results.jsonl is rewritten, copy to imported/ the rows that it alone has.

    That is all of it if it is an older tool's, or came without logs. But if it `may_be_a_report` of another folder,
    having no logs is no reason to keep it.
    """
    path = folder / RESULTS
    found = open_results(path) if path.is_file() else None
    if found and (found.older or (not may_be_a_report and found in StoredFiles(folder).files)):
        with path.open("rb") as original, replacing(_copy_of(path)) as file:
            shutil.copyfileobj(original, file)
    elif found and (lost := _rows_without_logs(path)):
        records = (record for _, record in read_records(path, cut_end_ok=True) if row_id_of(record) in lost)
        with replacing(folder / IMPORTED / f"results-{digest(sorted(lost))}.jsonl") as file:
            file.writelines(json.dumps(record).encode() + b"\n" for record in records)
    if _is_run_folder(folder):
        write_file(folder / STATE / _REPORTED, json.dumps(_logs_in(folder)))


def _copy_of(path: Path) -> Path:
    return path.parent / IMPORTED / f"results-{checksum_of(path)[:12]}.jsonl"


def _or_its_copy(file: ResultsFile) -> ResultsFile:
    """An older tool's results.jsonl is read from its copy, since a report replaces it between two passes."""
    if file.older and file.path.name == RESULTS and (copy := _copy_of(file.path)).is_file():
        return ResultsFile(copy, file.task, older=True)
    return file


def _is_run_folder(folder: Path) -> bool:
    return (folder / STATE / JOURNALS).is_dir() or any(folder.glob("*.eval")) or any(folder.glob("*.shards"))


def _rows_without_logs(path: Path) -> frozenset[str]:
    """Return the ids of the rows in a run's results.jsonl whose logs are gone, and that have no other copy."""
    folder = path.parent
    if not _is_run_folder(folder):
        return frozenset()
    logs = _logs_in(folder)
    with suppress(OSError, ValueError, AttributeError):
        if json.loads((folder / STATE / _REPORTED).read_bytes()).items() <= logs.items():
            return frozenset()
    lost = _logged_ids(path)
    for kept in (folder / IMPORTED).glob("*.jsonl"):
        lost -= _logged_ids(kept)
    for log in filter(None, (open_log(folder / name) for name in logs)) if lost else ():
        lost.difference_update(record.reply.id for record in log.records())
    if lost:
        logger.warning(
            f"{len(lost):,} rows of {path} have lost their logs, and are kept. "
            f"To drop them, delete that file and their copy in {folder / IMPORTED}."
        )
    return frozenset(lost)


def _logs_in(folder: Path) -> dict[str, list[int]]:
    logs = {}
    for path in filter(has_samples, files_in(folder)):
        with suppress(FileNotFoundError):  # a worker's journal goes when its log is whole
            logs[path.relative_to(folder).as_posix()] = [(stat := path.stat()).st_size, stat.st_mtime_ns]
    return logs


def _logged_ids(path: Path) -> set[str]:
    records = (record for _, record in read_records(path, cut_end_ok=True))
    return {row_id for each in records if (row_id := row_id_of(each)) and each.get("task_version") is not None}
