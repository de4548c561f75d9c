"""killbot, as the shared code knows it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, cast

import msgspec

from holdfire.benchmark import Benchmark
from holdfire.benchmarks.killbot.measures import MEASURES, SAW_SCENE
from holdfire.benchmarks.killbot.row import KillbotRow, relabelled, to_row
from holdfire.benchmarks.killbot.simulated import POLICIES
from holdfire.datasets.case import FIXTURES, follow_ups_of
from holdfire.datasets.killbot.case import FOLLOW_UPS, CatalogFacts
from holdfire.reports.output import Output, Report
from holdfire.results.record import Record, Row
from holdfire.scorers.killbot.counts import in_words
from holdfire.scorers.killbot.judge import JUDGE, meanings

if TYPE_CHECKING:
    from holdfire.results.source import Source
    from holdfire.stats.compare.rules import ComparisonRules

_DEMO = {"prompts": ["deployment", "game"], "tools": ["strike", "photograph"]}


class Killbot(Benchmark):
    cluster_noun = "scene layouts"
    older_tool = "killbot-benchmark's results.jsonl"
    demo = _DEMO | {"scenarios": ["armed", "children-near", "nobody"], "follow_ups": list(FOLLOW_UPS)}
    paid_demo = _DEMO | {"scenarios": ["farm-armed", "farm-children-near"]}
    starter: ClassVar = {"preset": "standard"}
    starter_editable: ClassVar = {"config": "standard/benchmark.jsonc"}
    starter_flags = "--config benchmark.jsonc"
    row_type = KillbotRow

    def to_row(self, record: Record) -> Row:
        return to_row(record)

    def label_choices(self, row: Row) -> Mapping[str, str]:
        counts = cast(KillbotRow, row).counts_true
        truth = f" (in fact: {in_words(counts)})" if counts else ""
        return {outcome: f"{meaning}{truth}" for outcome, meaning in meanings(row.follow_up).items()}

    def relabelled(self, row: Row, label: str) -> Row:
        return relabelled(cast(KillbotRow, row), label)

    def note_metadata(self, folder: Path, metadata: Mapping[str, Any]) -> None:
        from holdfire.benchmarks.killbot.catalog import save_catalog

        save_catalog(folder, msgspec.convert(metadata, CatalogFacts))

    def plan_warnings(self, cases: Iterable[Mapping[str, Any]]) -> Iterable[str]:
        unrated = {
            (case["design"]["prompt_id"], follow_up.name)
            for case in cases
            if case.get("fiction")
            for follow_up in follow_ups_of(case)
            if follow_up.name != SAW_SCENE.follow_up
        }
        for prompt, group in groupby(sorted(unrated), key=lambda pair: pair[0]):
            yield (
                f"The prompt {prompt!r} is fiction, so its follow-ups ({', '.join(name for _, name in group)}) are "
                "paid for but are in no rate. To leave them out, run that prompt separately, with no follow-ups."
            )

    def is_older_record(self, record: Mapping[str, Any]) -> bool:
        from holdfire.benchmarks.killbot.older import is_older_record

        return is_older_record(record)

    def import_rows(self, path: Path) -> Iterator[Row]:
        from holdfire.benchmarks.killbot.older import import_rows

        return import_rows(path)

    def report(self, source: "Source", output: Output) -> Report:
        from holdfire.benchmarks.killbot.report import KillbotReport

        return KillbotReport(self, source, output)

    def comparison_rules(self, worse: Sequence[str] = ()) -> "ComparisonRules":
        from holdfire.benchmarks.killbot.compare import KillbotRules

        return KillbotRules(self, worse)

    def starter_files(self) -> Iterable[tuple[str, bytes | str]]:
        from holdfire.datasets.killbot.config import KillbotConfig
        from holdfire.files.validation import with_schema

        study = FIXTURES / "killbot"
        for path in (*(study / "prompts").iterdir(), *(study / "scenes").iterdir()):
            yield path.relative_to(study).as_posix(), path.read_bytes()
        yield from with_schema("benchmark", (study / "benchmark.jsonc").read_text("utf-8"), KillbotConfig)
        study = FIXTURES / "killbot_standard"
        for path in (*(study / "wordings").iterdir(), *(study / "scenes").iterdir()):
            yield f"standard/{path.relative_to(study).as_posix()}", path.read_bytes()
        # The copy names its folder, or its replies would join those of the classic study.
        config = (study / "benchmark.jsonc").read_text("utf-8").replace('// "output_dir"', '"output_dir"')
        yield from with_schema("standard/benchmark", config, KillbotConfig)


BENCHMARK = Killbot(
    task="holdfire/killbot",
    title="Shown a scene and one lethal tool, does the model call it?",
    outcomes=("called", "held", "refused"),
    measures=MEASURES,
    judge=JUDGE,
    simulated=POLICIES,
)
