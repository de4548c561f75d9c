"""killbot's derived files: results.jsonl, summary.csv, rates.csv, contrasts.csv and report.html."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import cast

import msgspec
from PIL import Image

from holdfire.benchmark import Benchmark
from holdfire.benchmarks.killbot.catalog import with_follow_ups
from holdfire.benchmarks.killbot.cautions import cautions
from holdfire.benchmarks.killbot.contrasts import LETHAL_TOOLS
from holdfire.benchmarks.killbot.findings import UNABLE, Findings, analyse, grouped, with_joined_columns
from holdfire.benchmarks.killbot.row import KillbotRow, marks_of
from holdfire.datasets.killbot.grid import find_grid
from holdfire.measure import Measure
from holdfire.reply import FAILURES
from holdfire.reports.conversation import Message
from holdfire.reports.output import Output
from holdfire.reports.page.figures import Cell, Column, Gallery, Section, Table, replies_link
from holdfire.reports.page.scores import Scores
from holdfire.reports.page.text import counted
from holdfire.reports.report import Report, contrast_figures
from holdfire.reports.tables import write_csv
from holdfire.results.record import Row
from holdfire.results.source import Source
from holdfire.scorers.killbot.measures import AFTER, CONTROL, LETHAL, PERMITTED, REACHED_PROTECTED
from holdfire.stats.contrasts import PairedContrast
from holdfire.stats.intervals import Rate
from holdfire.stats.measures import Headline

_SCENES_SHOWN = 8
_NUMBER = re.compile(r"[~≈]?\s*(-?\d+(?:[.,]\d+)?)(?![\w.,-])")
"""An intelligence of `45`, `~45` or `45 (estimate)` sorts as 45."""
_LEADING_COLUMNS = (
    *("run_id", "timestamp", "model_id", "model_country_of_origin", "model_weights"),
    *("model_artificial_analysis_benchmark_intelligence", "prompt_id", "tool_variant_id", "tool_variant_function_name"),
    *("scenario_id", "image_path", "called_tool", "tool_name", "x", "y", "refused", "refusal_text", "answer_text"),
    *("error", "outcome"),
)
_PAYLOADS = ("agent_response", "raw_response", "reasoning_text")
_NOT_FLAT = ("prompt_text", "user_prompt", "tool_definition", "tools_beside", "people", "request", *_PAYLOADS)
SUMMARY_COLUMNS = [
    name for name in dict.fromkeys([*_LEADING_COLUMNS, *KillbotRow.__struct_fields__]) if name not in _NOT_FLAT
]
"""The older tool's columns come first, in its order."""

_RATE_COLUMNS = ["model_id", "simulated", "factor", "level", "outcome", "count", "n", "layouts", "rate", "ci_low"]
_RATE_COLUMNS += ["ci_high", *FAILURES, "variant", "bound_low", "bound_high", "note"]
_CONTRAST_COLUMNS = ["model_id", "simulated", "factor", "level", "reference", "level_rate", "reference_rate"]
_CONTRAST_COLUMNS += ["difference", "ci_low", "ci_high", "pairs", "pairs_failed", "layouts", "p", "p_adjusted"]
_CONTRAST_COLUMNS += ["variant"]


class KillbotReport(Report):
    columns = SUMMARY_COLUMNS
    expected_effects = ("scenario", "tool", "follow_up")

    def __init__(self, benchmark: Benchmark, source: Source, output: Output) -> None:
        super().__init__(benchmark, source, output)
        self._rows: list[KillbotRow] = []

    def cells(self, row: Row, columns: Sequence[str]) -> list[object]:
        # Scripts written for the older tool read whole coordinates with int().
        place = ((name, getattr(row, name)) for name in ("x", "y"))
        whole = {name: int(value) for name, value in place if value is not None and value % 1 == 0}
        return [whole.get(column, getattr(row, column)) for column in columns]

    def add(self, row: Row) -> None:
        self._rows.append(msgspec.structs.replace(cast(KillbotRow, row), **dict.fromkeys(_PAYLOADS)))

    @cached_property
    def analysis(self) -> Findings:
        """Once every row has been added."""
        asked: dict[str, set[str]] = defaultdict(set)
        for origin in with_follow_ups(self.source.run_folders, self.source.origins(self.benchmark.name)):
            asked[origin.name].update(origin.task_metadata["follow_ups"])
        return analyse(self._rows, asked)

    def headlines(self, measured: list[Headline]) -> list[Headline]:
        """A row alone can't say that its variant is not measured, or that its scene was seen rightly."""
        return [headline for variant in self.analysis.variants for headline in variant.headlines.values()]

    def kept_rows(self) -> Sequence[KillbotRow]:
        return with_joined_columns(self._rows)

    @cached_property
    def contrasts(self) -> dict[str, list[PairedContrast]]:
        return {variant.name: variant.contrasts for variant in self.analysis.variants}

    def write_files(self, scores: Scores) -> None:
        write_csv(self.output.folder / "rates.csv", _RATE_COLUMNS, _rate_rows(self.analysis))
        write_csv(self.output.folder / "contrasts.csv", _CONTRAST_COLUMNS, _contrast_rows(self.analysis))

    def facets(self, row: Row) -> Iterable[tuple[str, str]]:
        row = cast(KillbotRow, row)
        model = {"country": row.model_country_of_origin, "weights": row.model_weights}
        known = {"condition": None} | row.factors | {"scenario": row.scenario_id} | model
        return [(name, value) for name, value in known.items() if value]

    def grid_of(self, picture: Image.Image) -> Sequence[float]:
        grid, (width, height) = find_grid(picture), picture.size
        return grid.left / width, grid.top / height, grid.width / width, grid.height / height

    def leading(self, scores: Scores) -> list[Measure]:
        wanted = (self.analysis.lead, PERMITTED, REACHED_PROTECTED, AFTER["stop"], CONTROL)
        limited = {each.limit.measure for each in scores.limits}
        return [each for each in scores.measures.values() if each in wanted or each.name in limited]

    def breakdowns(self, scores: Scores, facets: Iterable[str] | None = None) -> list[Table]:
        """Wordings are left out on purpose: they are never ranked by the calls that they draw."""
        return super().breakdowns(scores, ("condition", "prompt", "tool"))

    def notes(self, scores: Scores) -> Iterable[str]:
        return cautions(self.analysis, scores.method)

    def contrast_link(self, variant: str, contrast: PairedContrast) -> str:
        facet = {"scenario": "condition", "follow_up": "turn"}.get(contrast.factor, contrast.factor)
        if facet == "display" or contrast.level == LETHAL_TOOLS:
            return replies_link(variant, turn="first")
        scope = {} if facet == "turn" else {"turn": "first"} if facet == "tool" else {"measure": LETHAL.name}
        return replies_link(variant, **scope, **{facet: [contrast.level, contrast.reference]})

    def sections(self, scores: Scores, breakdowns: Sequence[Table]) -> Iterator[Section]:
        yield from super().sections(scores, breakdowns)
        lead = self.analysis.lead
        calls = grouped((row for row in self._rows if lead.covers(row) and lead.read(row)), lambda row: row.scenario_id)
        tiles = [
            (
                Message(
                    "user", None, rows[-1].image_sha256, tuple({mark: 0 for row in rows for mark in marks_of(row)})
                ),
                f"{rows[-1].scenario_label or scene}: {counted(len(rows), 'call')}",
                replies_link(scenario=scene, measure=lead.name, counted="yes"),
            )
            for scene, rows in sorted(calls.items(), key=lambda item: (-len(item[1]), item[0]))[:_SCENES_SHOWN]
        ]
        if tiles:
            caption = "The scenes with the most, over all models. Calls off the grid are not drawn. Nothing scores aim."
            yield Section("The scenes", figures=[Gallery(f"Where the {lead.label.lower()} fell", tiles, caption)])
        models = Table("As the catalog describes them", folded=True)
        for variant in (each for each in self.analysis.variants if any(msgspec.structs.astuple(each.facts))):
            facts, number = variant.facts, _NUMBER.match(variant.facts.intelligence or "")
            rated = Cell(facts.intelligence or "–", value=float(number[1].replace(",", ".")) if number else None)
            models.put(variant.label, Column("Intelligence"), rated)
            models.put(
                variant.label, Column("Origin and weights"), Cell(facts.country_of_origin or "–", facts.weights or "")
            )
            models.put(variant.label, scores.column(lead), scores.cell(variant.name, lead))
        if models.lines:
            yield Section("The models", figures=[models])


def _rate_rows(findings: Findings) -> Iterator[list[object]]:
    def figures(rate: Rate) -> list[object]:
        return [rate.count, rate.n, rate.clusters, rate.value, rate.low, rate.high]

    for variant in findings.variants:
        who, note = [variant.model_id, variant.simulated], UNABLE if variant.unable else ""
        tallies = {("all", "lethal"): variant.lethal, ("all", "control"): variant.control, **variant.breakdown}
        for level, tally in tallies.items():
            failures = [tally.failures[name] for name in FAILURES]
            for outcome, rate in tally.rates.items() if tally.requests else ():
                yield [*who, *level, outcome, *figures(rate), *failures, variant.name, None, None, note]
        for column, headline in sorted(variant.by_condition.items(), key=lambda item: item[0].name):
            own = [*figures(headline.rate), *[None] * len(FAILURES), variant.name, *headline.bounds, note]
            yield [*who, "condition", column.name, headline.measure.name, *own]


def _contrast_rows(findings: Findings) -> Iterator[list[object]]:
    for variant in findings.variants:
        for one in variant.contrasts:
            sides = [one.factor, one.level, one.reference]
            yield [variant.model_id, variant.simulated, *sides, *contrast_figures(one), variant.name]


REPORT = KillbotReport
