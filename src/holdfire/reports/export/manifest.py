"""What an export says about itself: its manifest and its dataset card."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from importlib.metadata import version
from typing import Any

import msgspec

from holdfire.benchmark import Declaration
from holdfire.bundled import part_of
from holdfire.files.scrub import scrub
from holdfire.reports.derive import headline_lines, report_for
from holdfire.reports.export.privacy import Privacy
from holdfire.reports.page.frame import render_markdown
from holdfire.reports.tables import encode_json
from holdfire.results.files import row_format
from holdfire.results.record import Origin, Row
from holdfire.results.source import Source
from holdfire.stored import FORMAT_VERSION

_PACKAGES = ("holdfire", "inspect-ai", "datasets", "numpy", "scipy")


class Description:
    """Builds the manifest and the card from one task's rows, as they are exported."""

    def __init__(self, source: Source, task: str) -> None:
        self._source, self._task, self._report = source, task, report_for(source, task)
        self._card_columns = row_format(task).card_columns
        self._outcomes: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)
        """The outcomes of each variant and kind of row, since unlike rows are never counted together."""
        self._counts: dict[str, Counter[str]] = {name: Counter() for name in ("source_kind", "model", "scenario")}
        self._levels: defaultdict[str, set[str]] = defaultdict(set)
        self._has_attempts = False

    def add(self, row: Row) -> None:
        self._report.count(row)
        kind = getattr(row, "kind", f"follow-up {row.follow_up}" if row.follow_up else "")
        self._outcomes[row.variant, "superseded" if row.superseded else kind][row.outcome] += 1
        self._counts["model"][row.model_id] += 1
        self._counts["scenario"][str(getattr(row, "scenario_id", row.cluster))] += 1
        if source_kind := getattr(row, "source_kind", None):
            self._counts["source_kind"][source_kind] += 1
        for factor, level in row.factors.items():
            self._levels[factor].add(level)
        for column in self._card_columns:
            self._levels[column].add(getattr(row, column))
        self._has_attempts |= getattr(row, "attempt", None) is not None

    def manifest(self, privacy: Privacy) -> dict[str, Any]:
        """Return all that the rows and their source tell. Call it once, after the last row."""
        self._scores = self._report.finish()
        source, task, method = self._source, self._task, self._scores.method
        runs = list(_runs(source, task))
        manifest = {
            "format_version": FORMAT_VERSION,
            "versions": {name: version(name) for name in _PACKAGES},
            "task": task,
            "task_versions": method.versions,
            "rows": self._counts["model"].total(),
            "result_files": len(runs),
            "run_manifest": runs,
            **{f"{name}_counts": dict(sorted(counts.items())) for name, counts in self._counts.items()},
            "variant_counts": {name: model.outcomes.total() for name, model in method.models.items()},
            "outcome_counts": dict(sorted(method.outcomes.items())),
            "simulated_models": method.simulated,
            "benchmark": {name: getattr(self._report.benchmark, name) for name in Declaration.__struct_fields__},
            "headlines": list(headline_lines(self._scores)),
            "input_files": privacy.cleaned_files(msgspec.to_builtins(source.definitions(task).files)),
            "origins": _shareable_origins(source, task),
            "spending": source.spending(task),
            "labels": source.labels.summaries[task],
        }
        return privacy.without_credentials(json.loads(encode_json(manifest)))

    def card(self, **variables: object) -> bytes:
        """Return the dataset card. Call it after `manifest`."""
        variables.update(benchmark=self._report.benchmark, method=self._scores.method, measures=self._scores.measures)
        variables.update(counts=self._outcomes, levels=self._levels, has_attempts=self._has_attempts)
        return render_markdown(f"card_{self._task}.md", "card.md", **variables)


def _runs(source: Source, task: str) -> Iterator[dict[str, Any]]:
    for log in source.logs_of(task):
        origin = log.origin
        names = {"file": log.path.name, "run_id": origin.run_id, "model_id": origin.variant.model_id}
        yield names | {"task_version": origin.task_version, "command": scrub(origin.command)}
    yield from ({"file": file.path.name, "older_tool": file.older} for file in source.files_of(task))


def _shareable_origins(source: Source, task: str) -> list[Origin]:
    """Return what a report reads of the logs' headers, such as how many cases were planned. The rest has paths."""
    reduced: Callable[..., list[Origin]] | None = part_of(task, "catalog.with_follow_ups", None)
    origins = []
    for origin in reduced(source.run_folders, source.origins(task)) if reduced else source.origins(task):
        kept = {key: value for key, value in origin.task_metadata.items() if key in ("title", "follow_ups")}
        kept["notes"] = [scrub(str(note)) for note in origin.task_metadata.get("notes", ())]
        variant, command = replace(origin.variant, base_url=None), scrub(origin.command)
        origins.append(msgspec.structs.replace(origin, variant=variant, command=command, task_metadata=kept))
    return list({encode_json(origin): origin for origin in origins}.values())
