"""Finding the logs, results files and ledgers at a path, without reading their rows."""

import logging
from collections.abc import Callable, Sequence
from itertools import combinations
from pathlib import Path

from holdfire.errors import InputError
from holdfire.grouping import grouped
from holdfire.results.archive import SAMPLE_JOURNAL, is_log
from holdfire.results.definitions import DEFINITIONS, TaskDefinitions, read_definitions
from holdfire.results.exports import open_exports
from holdfire.results.files import (
    IMPORTED,
    RESULTS,
    ResultsFile,
    files_in,
    has_samples,
    is_run_folder,
    older_tools,
    open_results,
    rows_without_logs,
)
from holdfire.results.ledger import LEDGER
from holdfire.results.logs import Log, open_log
from holdfire.results.record import Origin
from holdfire.results.rescored import run_folder

logger = logging.getLogger(__name__)


class StoredFiles:
    """The files of a run folder, of any folder of Inspect logs or of an export, or else one log or results file."""

    def __init__(self, path: str | Path, *, journalled: bool = True) -> None:
        """Without `journalled`, it leaves out the samples that a live or killed worker has yet to put in a log."""
        self.path, self._journalled = Path(path), journalled
        if not self.path.exists():
            raise InputError(f"{self.path}: no such file or folder. Name a run folder, a log or a results file.")
        self.folder = self.path if self.path.is_dir() else self.path.parent
        self.logs: list[Log] = []
        self._left_out: list[Log] = []
        self._definitions: list[dict[str, TaskDefinitions]] = []
        self._ledgers: list[Path] = []
        self._exports = {export.manifest.task: export for export in open_exports(self.path)}
        self._manifests = {task: each.manifest for task, each in self._exports.items() if each.manifest.checksum}
        self.files = [export.rows_file for export in self._exports.values()]
        if not self._exports:
            self._open()
        self.logs.sort(key=lambda log: log.age)

    @property
    def tasks(self) -> list[str]:
        return sorted({log.origin.task for log in self.logs} | {file.task for file in self.files})

    @property
    def run_folders(self) -> list[Path]:
        """The folder that is being read, and the run folders inside it."""
        paths = [log.path for log in self.logs] + [file.path for file in self.files]
        return sorted({self.folder, *map(run_folder, paths)})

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
            elif path.name == LEDGER:
                self._ledgers.append(path)
            elif path.name == DEFINITIONS and ((path.parent / RESULTS).exists() or is_run_folder(path.parent)):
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
            elif lost := rows_without_logs(file.path):
                self.files.append(ResultsFile(file.path, file.task, older=False, only=lost))

    def _add_log(self, path: Path) -> None:
        if not (log := open_log(path)):
            logger.warning(f"{path} is not a log of a holdfire task, and was left out.")
        elif self._journalled or path.suffix != SAMPLE_JOURNAL:
            self.logs.append(log)
        else:
            self._left_out.append(log)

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


def is_only_record(folder: Path) -> bool:
    """Whether the folder's results.jsonl came without logs, so that writing it again could lose what it holds."""
    files = StoredFiles(folder).files if (folder / RESULTS).exists() else []
    return any(file.path == folder / RESULTS and file.only is None for file in files)


def _holds_results(path: Path) -> bool:
    name = path.name.lower()
    if name == RESULTS or path.parent.name == IMPORTED:
        return True
    return ".json" in name and any(tool.is_file(path) for tool in older_tools().values())
