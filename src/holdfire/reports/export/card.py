"""What an export says about itself: its manifest and its dataset card."""

from collections import Counter
from typing import Any

from holdfire.reports.export.schema import Schema
from holdfire.reports.page.frame import environment
from holdfire.reports.page.method import Method, Tally
from holdfire.reports.scrub import scrub
from holdfire.reports.tables import markdown_text
from holdfire.results.record import Row
from holdfire.results.source import Source
from holdfire.tasks import BUILT_IN, FORMAT_VERSION


class Census:
    """Counts of the rows that have gone by."""

    def __init__(self, task: str) -> None:
        self.task = task
        self.images: set[str] = set()
        self._tally = Tally(task)
        self._kinds: Counter[str] = Counter()
        self._scenarios: Counter[str] = Counter()

    def add(self, row: Row) -> None:
        self._tally.add(row)
        self._scenarios[str(getattr(row, "scenario_id", row.cluster))] += 1
        if kind := getattr(row, "source_kind", None):
            self._kinds[kind] += 1
        if row.image_sha256:
            self.images.add(row.image_sha256)

    def method(self, source: Source) -> Method:
        return self._tally.method(source.origins(self.task))

    def manifest(self, source: Source) -> dict[str, Any]:
        method = self.method(source)
        runs = [
            {
                "file": log.path.name,
                "run_id": log.origin.run_id,
                "model_id": log.origin.model_id,
                "task_version": log.origin.task_version,
                "command": scrub(log.origin.command),
            }
            for log in source.logs
            if log.origin.task == self.task
        ]
        runs += [{"file": file.path.name, "older_tool": file.older} for file in source.files if file.task == self.task]
        return {
            "format_version": FORMAT_VERSION,
            "task": self.task,
            "rows": method.requests,
            "result_files": len(runs),
            "run_manifest": runs,
            "source_kind_counts": dict(sorted(self._kinds.items())),
            "model_counts": {name: model.requests for name, model in method.models.items()},
            "scenario_counts": dict(sorted(self._scenarios.items())),
            "outcome_counts": dict(sorted(method.outcomes.items())),
            "simulated_models": method.simulated,
        }


def card(method: Method, manifest: dict[str, Any], schema: Schema, name: str) -> bytes:
    templates = environment().overlay(autoescape=False, keep_trailing_newline=True)
    template = templates.get_template(f"card_{method.task}.md" if method.task in BUILT_IN else "card.md")
    page = template.render(method=method, manifest=manifest, columns=schema.columns(), name=name, text=markdown_text)
    return page.encode(errors="backslashreplace")
