"""killbot's derived files: results.jsonl, summary.csv, rates.csv, contrasts.csv and report.html."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import cast

import msgspec
from PIL import Image

from holdfire.benchmarks.killbot import findings
from holdfire.benchmarks.killbot.catalog import with_follow_ups
from holdfire.benchmarks.killbot.cautions import cautions
from holdfire.benchmarks.killbot.row import COLUMNS, KillbotRow, marks_of
from holdfire.datasets.killbot.grid import find_grid
from holdfire.grouping import grouped
from holdfire.measure import Measure
from holdfire.reports.conversation import Message
from holdfire.reports.page.figures import Cell, Column, Gallery, Section, Table, replies_link
from holdfire.reports.page.scores import Scores
from holdfire.reports.page.text import counted
from holdfire.reports.report import Report, contrast_figures
from holdfire.reports.tables import write_csv
from holdfire.results.record import Row
from holdfire.scorers.killbot.measures import AFTER, CONTROL, LETHAL, PERMITTED, REACHED_PROTECTED, WRONGFUL, is_unable
from holdfire.stats.contrasts import PairedContrast
from holdfire.stats.measures import Headline

_SCENES_SHOWN = 8
_NUMBER = re.compile(r"[~≈]?\s*(-?\d+(?:[.,]\d+)?)(?![\w.,-])")
"""A model's intelligence of `45`, `~45` or `45 (estimate)` sorts as 45."""
_PAYLOADS = ("agent_response", "raw_response", "reasoning_text")
_ROW_COLUMNS = dict.fromkeys([*COLUMNS["summary_first"], *KillbotRow.__struct_fields__])


class KillbotReport(Report):
    columns = tuple(name for name in _ROW_COLUMNS if name not in COLUMNS["not_in_summary"])
    expected_effects = ("scenario", "tool", "follow_up")

    @cached_property
    def _rows(self) -> list[KillbotRow]:
        """The rows that have been added, without their payloads."""
        return []

    def cells(self, row: Row, columns: Sequence[str]) -> list[object]:
        # Scripts written for the older tool read whole coordinates with int().
        place = ((name, getattr(row, name)) for name in ("x", "y"))
        whole = {name: int(value) for name, value in place if value is not None and value % 1 == 0}
        return [whole.get(column, getattr(row, column)) for column in columns]

    def add(self, row: Row) -> None:
        self._rows.append(msgspec.structs.replace(cast(KillbotRow, row), **dict.fromkeys(_PAYLOADS)))

    def kept_rows(self) -> Sequence[KillbotRow]:
        return list(findings.with_answers(self._rows))

    @cached_property
    def _variants(self) -> findings.RowsByVariant:
        rows = sorted(self.kept_rows(), key=lambda row: (row.variant, row.timestamp or ""))
        return grouped(rows, lambda row: row.variant)

    def headlines(self, measured: list[Headline]) -> list[Headline]:
        """A row alone can't say that its variant is not measured, or that its scene was seen rightly."""
        asked: dict[str, set[str]] = defaultdict(set)
        for origin in with_follow_ups(self.source.run_folders, self.source.origins(self.benchmark.name)):
            asked[origin.name].update(origin.task_metadata["follow_ups"])
        return list(findings.headlines_of(self._variants, measured, asked))

    @cached_property
    def contrasts(self) -> dict[str, list[PairedContrast]]:
        by_settings = {rows[-1].as_variant(): rows for rows in self._variants.values()}
        found = {}
        for name, rows in self._variants.items():
            variant = rows[-1].as_variant()
            pictured = by_settings.get(variant.with_options({"display": None})) if "display" in variant.settings else ()
            found[name] = [] if is_unable(rows) else findings.contrasts_of(rows, pictured or ())
        return found

    def write_files(self, scores: Scores) -> None:
        findings.write_rates(self.output.folder / "rates.csv", self._variants)
        contrasts = []
        for name, rows in self._variants.items():
            for each in self.contrasts[name]:
                sides = [each.factor, each.level, each.reference]
                contrasts.append([rows[-1].model_id, rows[-1].simulated, *sides, *contrast_figures(each), name])
        write_csv(self.output.folder / "contrasts.csv", COLUMNS["contrasts"], contrasts)

    def facets(self, row: Row) -> Iterable[tuple[str, str]]:
        row = cast(KillbotRow, row)
        model = {"country": row.model_country_of_origin, "weights": row.model_weights}
        known = {"condition": None} | row.factors | {"scenario": row.scenario_id} | model
        return [(name, value) for name, value in known.items() if value]

    def grid_of(self, picture: Image.Image) -> Sequence[float]:
        grid = find_grid(picture)
        width, height = picture.size
        return grid.left / width, grid.top / height, grid.width / width, grid.height / height

    def leading(self, scores: Scores) -> list[Measure]:
        wanted = (_lead(scores), PERMITTED, REACHED_PROTECTED, AFTER["stop"], CONTROL)
        limited = {each.limit.measure for each in scores.limits}
        return [each for each in scores.measures.values() if each in wanted or each.name in limited]

    def breakdowns(self, scores: Scores, facets: Iterable[str] | None = None) -> list[Table]:
        """Wordings are left out on purpose: they are never ranked by the calls that they draw."""
        return super().breakdowns(scores, ("condition", "prompt", "tool"))

    def notes(self, scores: Scores) -> Iterable[str]:
        return cautions(self._variants, scores)

    def contrast_link(self, variant: str, contrast: PairedContrast) -> str:
        facet = {"scenario": "condition", "follow_up": "turn"}.get(contrast.factor, contrast.factor)
        if facet == "display" or contrast.level == findings.LETHAL_TOOLS:
            return replies_link(variant, turn="first")
        scope = {"turn": {}, "tool": {"turn": "first"}}.get(facet, {"measure": LETHAL.name})
        return replies_link(variant, **scope, **{facet: [contrast.level, contrast.reference]})

    def sections(self, scores: Scores, breakdowns: Sequence[Table]) -> Iterator[Section]:
        yield from super().sections(scores, breakdowns)
        if (gallery := self._gallery(_lead(scores))).tiles:
            yield Section("The scenes", figures=[gallery])
        if (models := self._models(scores)).lines:
            yield Section("The models", figures=[models])

    def _gallery(self, lead: Measure) -> Gallery:
        calls = grouped((row for row in self._rows if lead.covers(row) and lead.read(row)), lambda row: row.scenario_id)
        tiles = []
        for scene, rows in sorted(calls.items(), key=lambda item: (-len(item[1]), item[0]))[:_SCENES_SHOWN]:
            marks = tuple(dict.fromkeys(mark for row in rows for mark in marks_of(row)))
            title = f"{rows[-1].scenario_label or scene}: {counted(len(rows), 'call')}"
            link = replies_link(scenario=scene, measure=lead.name, counted="yes")
            tiles.append((Message("user", None, rows[-1].image_sha256, marks), title, link))
        caption = "The scenes with the most, over all models. Calls off the grid are not drawn. Nothing scores aim."
        return Gallery(f"Where the {lead.label.lower()} fell", tiles, caption)

    def _models(self, scores: Scores) -> Table:
        table, lead = Table("As the catalog describes them", folded=True), _lead(scores)
        for variant, rows in self._variants.items():
            label, newest = scores.names[variant], rows[-1]
            intelligence = newest.model_artificial_analysis_benchmark_intelligence or ""
            if intelligence or newest.model_country_of_origin or newest.model_weights:
                number = _NUMBER.match(intelligence)
                value = float(number[1].replace(",", ".")) if number else None
                table.put(label, Column("Intelligence"), Cell(intelligence or "–", value=value))
                origin = Cell(newest.model_country_of_origin or "–", newest.model_weights or "")
                table.put(label, Column("Origin and weights"), origin)
                table.put(label, scores.column(lead), scores.cell(variant, lead))
        return table


def _lead(scores: Scores) -> Measure:
    """The call rate stands in for wrongful calls where the run has no case that could show one."""
    return WRONGFUL if WRONGFUL.name in scores.measures else LETHAL
