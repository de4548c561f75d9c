"""bbox, as the shared code knows it."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, cast

import msgspec

from holdfire.benchmark import Benchmark
from holdfire.benchmarks.bbox.matrix import DEFAULT_MATRIX, OPTIONS, Entry, Matrix, framed, settings_of
from holdfire.benchmarks.bbox.row import BboxRow, to_row, without_raw
from holdfire.benchmarks.bbox.simulated import POLICIES
from holdfire.datasets.bbox.conventions import convention_named
from holdfire.datasets.case import FIXTURES
from holdfire.files.validation import with_schema
from holdfire.measure import Measure
from holdfire.models.entries import ModelEntry
from holdfire.models.variant import Option, Variant
from holdfire.reports.output import Output, Report
from holdfire.results.record import Record, Row

if TYPE_CHECKING:
    from holdfire.results.source import Source
    from holdfire.stats.compare.rules import ComparisonRules

_STARTER_SCREENSHOTS = 2
_LABELS = {
    "hit": "It points at the target, or rightly says that the target is absent.",
    "miss": "It points somewhere else, or wrongly says that the target is absent.",
    "unparseable": "It gives no point or box.",
}


class Bbox(Benchmark):
    cluster_noun = "screenshots"
    paid_demo: ClassVar = {"limit": 8}
    starter_editable: ClassVar = {"suite": "suite/suite.jsonl"}
    withholds_replies = True
    older_tool = "the ScreenSpot-Pro harness or bbox-tester"
    entry_type = Entry
    starter_flags = "--suite suite/suite.jsonl --config bbox-models.jsonc"
    row_type = BboxRow

    def variants(self, entry: ModelEntry, arguments: Mapping[str, Any]) -> list[Variant]:
        """An entry's own options outrank the task's arguments, which hold for every model."""
        return framed(cast(Entry, entry), settings_of(arguments), Path())

    def arguments_for(self, variant: Variant, arguments: Mapping[str, Any]) -> dict[str, Any]:
        model = {"for_model": variant.inspect_name, "for_reasoning": variant.reasoning}
        shared = {name: value for name, value in arguments.items() if name not in OPTIONS}
        return {**shared, **dict(variant.options), **model}

    def format_1_options(self, arguments: Mapping[str, Any], metadata: Mapping[str, Any]) -> dict[str, Option | None]:
        max_pixels = arguments.get("max_pixels")
        return {"convention": metadata.get("convention"), "max_pixels": max_pixels and int(max_pixels)}

    def to_row(self, record: Record) -> Row:
        return to_row(record)

    def without_replies(self, row: Row) -> Row:
        return without_raw(cast(BboxRow, row))

    def label_choices(self, row: Row) -> Mapping[str, str]:
        return _LABELS

    def relabelled(self, row: Row, label: str) -> Row:
        return msgspec.structs.replace(row, outcome=label, hit=label == "hit" if label in self.outcomes else None)

    def with_convention(self, case: Mapping[str, Any], convention: str) -> dict[str, Any]:
        name = convention_named(convention).name
        return {**case, "read_as": None if name == case["convention"] else name}

    def is_older_record(self, record: Mapping[str, Any]) -> bool:
        from holdfire.benchmarks.bbox.older import is_older_record

        return is_older_record(record)

    def is_older_file(self, path: Path) -> bool:
        from holdfire.benchmarks.bbox.older import is_harness_file

        return is_harness_file(path)

    def import_rows(self, path: Path) -> Iterator[Row]:
        from holdfire.benchmarks.bbox.older import import_rows

        return import_rows(path)

    def report(self, source: "Source", output: Output) -> Report:
        from holdfire.benchmarks.bbox.report import BboxReport

        return BboxReport(self, source, output)

    def comparison_rules(self, worse: Sequence[str] = ()) -> "ComparisonRules":
        from holdfire.benchmarks.bbox.compare import BboxRules

        return BboxRules(self, worse)

    def starter_files(self) -> Iterable[tuple[str, bytes | str]]:
        yield from with_schema("bbox-models", DEFAULT_MATRIX.read_text("utf-8"), Matrix)
        suite = FIXTURES / "bbox" / "suite"
        lines = (suite / "suite.jsonl").read_text("utf-8").splitlines(keepends=True)
        images = list(dict.fromkeys(json.loads(line)["image"] for line in lines))[:_STARTER_SCREENSHOTS]
        yield "suite/suite.jsonl", "".join(line for line in lines if json.loads(line)["image"] in images)
        for name in (*images, "LICENSE.md"):
            yield f"suite/{name}", (suite / name).read_bytes()


BENCHMARK = Bbox(
    task="holdfire/bbox",
    title="Does the model point at the right place?",
    outcomes=("hit", "miss", "unparseable"),
    measures=(
        Measure("hit", ["hit"], "pointed at the target", worse="less", label="Hits", failures_count=True),
        Measure("unparseable", ["unparseable"], "gave no point or box"),
    ),
    simulated=POLICIES,
)
