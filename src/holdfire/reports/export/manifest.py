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
from holdfire.reports.derive import Figures, headline_lines, report_for
from holdfire.reports.export.privacy import Privacy
from holdfire.reports.output import Output
from holdfire.reports.page.frame import environment
from holdfire.reports.scrub import credentials, scrub, without_values
from holdfire.reports.tables import encode_json, markdown_text
from holdfire.results.files import row_format
from holdfire.results.record import Origin, Row
from holdfire.results.source import Source
from holdfire.stored import FORMAT_VERSION

_PACKAGES = ("holdfire", "inspect-ai", "datasets", "numpy", "scipy")


class Description:
    """Builds the manifest and the card from one task's rows, as they are exported."""

    def __init__(self, source: Source, task: str) -> None:
        self.images: set[str] = set()
        self._source, self._task, self._card_columns = source, task, row_format(task).card_columns
        self._report = report_for(source, task, Output(source.folder, html_only=True, overlays=False))
        self._figures = Figures(self._report)
        self._outcomes: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)
        """By variant and kind of row, since unlike rows are never counted together."""
        self._counts: dict[str, Counter[str]] = {name: Counter() for name in ("source_kind", "model", "scenario")}
        self._levels: defaultdict[str, set[str]] = defaultdict(set)
        self._has_attempts = False

    def add(self, row: Row) -> None:
        self._figures.add(row)
        kind = getattr(row, "kind", f"follow-up {row.follow_up}" if row.follow_up else "")
        self._outcomes[row.variant, "superseded" if row.superseded else kind][row.outcome] += 1
        self._counts["model"][row.model_id] += 1
        self._counts["scenario"][str(getattr(row, "scenario_id", row.cluster))] += 1
        if kind := getattr(row, "source_kind", None):
            self._counts["source_kind"][kind] += 1
        for factor, level in row.factors.items():
            self._levels[factor].add(level)
        for column in self._card_columns:
            self._levels[column].add(getattr(row, column))
        self._has_attempts |= getattr(row, "attempt", None) is not None
        if row.image_sha256:
            self.images.add(row.image_sha256)

    def manifest(self, privacy: Privacy) -> dict[str, Any]:
        """Return all that the rows and their source tell. Call it once, after the last row."""
        source, task, benchmark = self._source, self._task, self._report.benchmark
        self._headlines, self._method = self._figures.finish()
        runs = list(_runs(source, task))
        manifest = {
            "format_version": FORMAT_VERSION,
            "versions": {name: version(name) for name in _PACKAGES},
            "task": task,
            "task_versions": self._method.versions,
            "rows": self._method.requests + self._method.superseded.total(),
            "result_files": len(runs),
            "run_manifest": runs,
            **{f"{name}_counts": dict(sorted(counts.items())) for name, counts in self._counts.items()},
            "variant_counts": {name: model.outcomes.total() for name, model in self._method.models.items()},
            "outcome_counts": dict(sorted(self._method.outcomes.items())),
            "simulated_models": self._method.simulated,
            "benchmark": {name: getattr(benchmark, name) for name in Declaration.__struct_fields__},
            "headlines": headline_lines(self._headlines, self._method),
            "input_files": privacy.cleaned_files(msgspec.to_builtins(source.input_files(task))),
            "origins": _shareable_origins(source, task),
            "spending": source.spending(task),
            "labels": source.labels.summaries[task],
        }
        return privacy.without_credentials(json.loads(encode_json(manifest)))

    def card(self, manifest: dict[str, Any], **variables: object) -> bytes:
        """Return the dataset card. Call it after `manifest`."""
        templates = environment().overlay(autoescape=False, keep_trailing_newline=True)
        page = templates.select_template([f"card_{self._task}.md", "card.md"]).render(
            method=self._method,
            benchmark=self._report.benchmark,
            headlines=self._headlines,
            counts=dict(sorted(self._outcomes.items())),
            levels={factor: sorted(levels) for factor, levels in sorted(self._levels.items())},
            has_attempts=self._has_attempts,
            manifest=manifest,
            text=markdown_text,
            **variables,
        )
        return without_values(page, credentials()).encode(errors="backslashreplace")


def _runs(source: Source, task: str) -> Iterator[dict[str, Any]]:
    for log in (log for log in source.logs if log.origin.task == task):
        origin = log.origin
        names = {"file": log.path.name, "run_id": origin.run_id, "model_id": origin.variant.model_id}
        yield names | {"task_version": origin.task_version, "command": scrub(origin.command)}
    yield from ({"file": file.path.name, "older_tool": file.older} for file in source.files if file.task == task)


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
