"""Finding the runs that a command is about."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from holdfire.benchmark import Benchmark
from holdfire.errors import InputError, suggest
from holdfire.results.exports import find_exports
from holdfire.results.logs import Log
from holdfire.results.rescored import run_folder
from holdfire.results.source import Source
from holdfire.results.study_folder import run_folders_in


@dataclass
class Run:
    """The rows that one task has in a source."""

    source: Source
    task: str

    @cached_property
    def benchmark(self) -> Benchmark:
        return self.source.benchmark(self.task)

    @property
    def logs(self) -> list[Log]:
        return self.source.logs_of(self.task)

    @cached_property
    def folder(self) -> Path:
        """The folder for its labels. That is the one that was named, unless the run is a single folder inside it."""
        paths = [log.path for log in self.logs] + [file.path for file in self.source.files_of(self.task)]
        folders = set(map(run_folder, paths))
        return folders.pop() if len(folders) == 1 else self.source.folder


def run_folders(path: Path) -> list[Path]:
    """Return a study's run folders, or else the one folder."""
    if not path.exists():
        raise InputError(f"{path}: no such folder. Name a run folder or a study's.")
    if find_exports(path):
        raise InputError(
            f"{path} is an export, whose verdicts can't change. Name the run folder that it was made from."
        )
    if not path.is_dir():
        hint = f"For a results file by itself, make one first: holdfire report --input {path} --output-dir FOLDER"
        raise InputError(f"{path} is a file. Name its run folder. {hint}")
    return run_folders_in(path) or [path]


def runs_in(path: Path, benchmark: str | None = None) -> list[Run]:
    runs = [Run(source, task) for source in map(Source, run_folders(path)) for task in source.tasks]
    if not runs:
        raise InputError(f"{path} holds no results. Name a run folder or a study's.")
    chosen = [run for run in runs if not benchmark or run.task == benchmark]
    if benchmark and not chosen:
        raise InputError(f"{path} holds no benchmark {benchmark!r}. {suggest(benchmark, [run.task for run in runs])}")
    return chosen
