"""Reports and records from rows and replies that a test makes by hand, with no log in between."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from types import SimpleNamespace

import msgspec

from holdfire.bundled import benchmark_named
from holdfire.episode import Episode, Turn
from holdfire.models.variant import parse_variant
from holdfire.reply import Verdict
from holdfire.reports.derive import write_report
from holdfire.results.labelling import LabelSummary
from holdfire.results.record import Origin, Record


@dataclass
class MadeSource:
    """Stands in for a Source."""

    kept: list
    picture: bytes | None = None
    logged: list = field(default_factory=list)
    folder: Path = Path("no such folder")
    images_read: int = 0
    tools: dict = field(default_factory=dict)
    run_folders = ()
    labels = SimpleNamespace(summaries=defaultdict(LabelSummary))

    def spending(self, task):
        return SimpleNamespace(total=0.0, estimated=False)

    def benchmark(self, task):
        return benchmark_named(task, outcomes=(row.outcome for row in self.rows(task)))

    def rows(self, task):
        return iter(self.kept)

    def origins(self, task):
        return self.logged

    def image(self, sha256):
        self.images_read += 1
        return self.picture


def summary_of(source, task, output):
    """Write a task's derived files, and return what the terminal shows of its page."""
    page = write_report(source, task, output).content
    columns, rows = page.scorecard.as_text()
    return SimpleNamespace(headline=[each.text for each in page.findings], columns=columns, rows=rows, notes=page.notes)


def made_origin(task, model="a/b", **changes):
    variant = parse_variant(model) if isinstance(model, str) else model
    facts = {"task": task, "task_version": 1, "run_id": "run", "command": "", "task_metadata": {}}
    return Origin(**facts | {"variant": variant, "name": str(variant)} | changes)


def made_record(origin, case, reply, outcome, why="", details=None, *, user="", system=None, repeat=1):
    return Record(
        origin=origin,
        sample_id=case.sample_id,
        repeat=repeat,
        system_prompt=system,
        user_prompt=user,
        case=msgspec.json.decode(msgspec.json.encode(case)),
        episode=Episode((Turn(reply),)),
        rules=Verdict(outcome, why, msgspec.to_builtins(details) or {}),
    )
