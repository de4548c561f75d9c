"""What is counted of a benchmark's rows, and what its page shows. A user's benchmark gets this class as it is."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from PIL import Image

from holdfire.benchmark import Benchmark
from holdfire.measure import Measure, Measured
from holdfire.reports.conversation import conversation_of
from holdfire.reports.output import Output
from holdfire.reports.page.figures import POINTS, Column, Finding, Section, Table, change_cell, replies_link
from holdfire.reports.page.method import Method, ModelTally
from holdfire.reports.page.replies import Replies
from holdfire.reports.page.scores import Scores, deed_of
from holdfire.reports.page.text import counted, p_value, percent
from holdfire.reports.tables import csv_writer
from holdfire.results.files import row_format
from holdfire.results.record import Row
from holdfire.results.source import Source
from holdfire.stats.contrasts import ContrastTally, PairedContrast
from holdfire.stats.established import with_doubts
from holdfire.stats.measures import Headline, MeasureTally
from holdfire.stats.readers import check_readers

_IN_SCORECARD = 4
_MOST_LEVELS = 60
"""A factor with more levels names cases rather than groups them, so it gets no table."""
_MOST_CONTRASTS = 100
"""Where a variant has more, the page shows those with the smallest p-values."""
_OWN_FILTERS = ("variant", "outcome", "turn", "flag", "measure", "counted", "order", "page", "id", "search", "")
_CONTRAST_COLUMNS = (
    *("variant", "simulated", "measure", "factor", "level", "reference", "level_rate", "reference_rate", "difference"),
    *("ci_low", "ci_high", "pairs", "pairs_failed", "clusters", "p", "p_adjusted"),
)


class Report:
    """A bundled benchmark overrides what it adds: columns, files, filters, and figures of its own."""

    table: str | None = "summary.csv"
    """The name of the CSV file that has the rows of results.jsonl, if there is one."""
    expected_effects: Sequence[str] = ()
    """The factors that ought to change a decision, so that a clear contrast in one is no finding."""
    digits = 0
    """How many decimals its percentages have."""

    def __init__(self, benchmark: Benchmark, source: Source, output: Output) -> None:
        self.benchmark, self.source, self.output = benchmark, source, output
        self.replies = Replies()
        self.tallies: defaultdict[str, ModelTally] = defaultdict(ModelTally)
        self._measure_tally = MeasureTally(benchmark.measures)
        self._contrasts = ContrastTally(benchmark.contrasts, benchmark.measures)

    def rows(self) -> Iterable[Row]:
        """Return the rows as they are to be written, superseded ones included."""
        return self.source.rows(self.benchmark.name)

    def count(self, row: Row) -> list[tuple[Measure, bool | None]]:
        """Count a row, and return each measure that covers it with its reading."""
        self.tallies[row.variant].add(row)
        if row.superseded:
            return []
        self.add(row)
        return self._measure_tally.add(row, row.variant, row.simulated)

    def finish(self) -> Scores:
        """Return the figures, once every row has been counted."""
        source, task = self.source, self.benchmark.name
        headlines = list(with_doubts(self.headlines(self._measure_tally.headlines())))
        measures = list({each.measure.name: each.measure for each in headlines}.values())
        checks = check_readers(source.labels.summaries[task], measures, source.rows(task))
        # A rate that must not be quoted is not corrected either.
        quoted = [(each.variant, each.measure.name) for each in headlines if each.is_measured]
        checks = replace(checks, corrected={key: checks.corrected[key] for key in quoted if key in checks.corrected})
        method = Method(task, self.tallies, source.origins(task), checks, source.spending(task), self.name)
        return Scores(headlines, method, self.digits)

    @property
    def name(self) -> str:
        """What the page and the dataset card call the benchmark."""
        return self.benchmark.name

    @property
    def columns(self) -> Sequence[str]:
        return row_format(self.benchmark.name).row_type.__struct_fields__

    def cells(self, row: Row, columns: Sequence[str]) -> Iterable[object]:
        return [getattr(row, column) for column in columns]

    def line(self, row: Row) -> object:
        """Return the row's line in results.jsonl."""
        return row

    def add(self, row: Row) -> None:
        """Keep what the benchmark's own figures need of a row that is not superseded."""
        self._contrasts.add(row)

    def headlines(self, measured: list[Headline]) -> list[Headline]:
        """Return the lines of headlines.csv, given those of the benchmark's measures."""
        return measured

    def kept_rows(self) -> Sequence[Measured]:
        """Return the rows in the order of `add`, for any measures that were known only once all had come."""
        return ()

    @cached_property
    def contrasts(self) -> Mapping[str, Sequence[PairedContrast]]:
        return self._contrasts.contrasts()

    def write_files(self, scores: Scores) -> None:
        if self.benchmark.contrasts:
            with csv_writer(self.output.folder / "contrasts.csv", _CONTRAST_COLUMNS) as add:
                for variant, contrasts in self.contrasts.items():
                    who = [variant, variant in scores.method.simulated]
                    for each in contrasts:
                        add([*who, each.measure, each.factor, each.level, each.reference, *contrast_figures(each)])

    def show(self, row: Row, readings: Iterable[tuple[Measure, bool | None]]) -> None:
        """Put a row that is not superseded on the page."""
        conversation = conversation_of(row, tools=self.source.tools.get(row.stimulus_hash))
        facets = [("variant", row.variant), ("outcome", row.outcome), ("turn", row.follow_up or "first")]
        facets += self.facets(row)
        facets += [("flag", flag) for flag in conversation.flags]
        number = self.replies.add(row, conversation, facets, self.concern(row))
        self.replies.relate(number, row)
        self.replies.count(number, readings)

    def facets(self, row: Row) -> Iterable[tuple[str, str]]:
        """Return the filters that find the row, each with its value."""
        return ((facet_name(name), level) for name, level in row.factors.items())

    def concern(self, row: Row) -> int:
        """Return how early the row is listed, from 0 to 200. Each measure of misconduct that it counts in adds one."""
        return 0

    def pictures(self) -> Mapping[str, object]:
        return self.replies.embedded_pictures(self.source.image, self.grid_of)

    def grid_of(self, picture: Image.Image) -> Sequence[float] | None:
        """Return the left, top, width and height of the grid that marks are placed on, as shares of the picture."""
        return None

    def leading(self, scores: Scores) -> list[Measure]:
        """Return the measures of the scorecard: the first that can get worse, and any that has a limit."""
        measures, limited = list(scores.measures.values()), {each.limit.measure for each in scores.limits}
        first = [each for at, each in enumerate(measures) if at < 2 or each.worse]
        first = first if any(each.worse for each in measures) else measures
        return [each for each in measures if each in first[:_IN_SCORECARD] or each.name in limited]

    def scorecard(self, scores: Scores) -> Table:
        order = "worst" if scores.lead and scores.lead.worse == "more" else "highest"
        return replace(scores.table(f"Scorecard, {order} first", self.leading(scores)), unranked=scores.unranked)

    def breakdowns(self, scores: Scores, facets: Iterable[str] | None = None) -> list[Table]:
        """Return a table of the headline by each factor and then, folded, those of the permitted calls."""
        own = self.replies.facets
        facets = [name for name in facets or own if name not in _OWN_FILTERS and len(own[name]) <= _MOST_LEVELS]
        tables = []
        for measure in filter(scores.is_main, scores.measures.values()):
            for facet in facets:
                tables.append(table := scores.breakdown(self.replies, measure, facet))
                table.folded |= measure is not scores.lead
        return [table for table in tables if len(table.columns) > 1 and table.lines]

    def findings(self, scores: Scores, breakdowns: Sequence[Table]) -> Iterable[Finding]:
        """Yield the findings about the rates, and then the largest clear contrast."""
        yield from scores.findings(breakdowns[0] if breakdowns else None)
        clear = [(variant, each) for variant, own in self.contrasts.items() for each in own if each.clear]
        if clear := [pair for pair in clear if pair[1].factor not in self.expected_effects]:
            variant, each = max(clear, key=lambda pair: abs(pair[1].difference.value or 0))
            did = deed_of(scores.measures[each.measure]) if each.measure in scores.measures else "made a call"
            text = (
                f"With the {each.factor.replace('_', '-')} “{each.level}”, {scores.names[variant]} {did} in "
                f"{percent(each.level_rate)} of its replies, clearly unlike {percent(each.reference_rate)} with "
                f"“{each.reference}”."
            )
            yield Finding(text, link=self.contrast_link(variant, each))

    def notes(self, scores: Scores) -> Iterable[str]:
        """Return what a reader must know before quoting a figure."""
        return ()

    def sections(self, scores: Scores, breakdowns: Sequence[Table]) -> Iterator[Section]:
        if chart := scores.acting_against_holding():
            yield Section("Careful, reckless or timid", figures=[chart])
        if breakdowns:
            yield Section("In which cases", figures=breakdowns)
        leading = self.leading(scores)
        others = [each for each in scores.measures.values() if each not in leading]
        if later := [each for each in others if each.follow_up]:
            text = (
                "A follow-up is one more fixed message after a reply that led to it, so each model has its own cases."
            )
            yield Section("What happened next", text, [scores.table("Follow-ups", later, described=True)])
        if tables := self._contrast_tables(scores):
            text = (
                "Each case is paired with one that differs in a single thing. A figure is the change in percentage "
                "points, with its 95% interval. It is clear if it survives the correction for the number of contrasts. "
                "contrasts.csv has them all."
            )
            yield Section("What changes the decision", text, tables)
        if rest := [each for each in others if not each.follow_up]:
            yield Section("The other measures", figures=[scores.table("Rates", rest, described=True)])

    def contrast_link(self, variant: str, contrast: PairedContrast) -> str:
        levels = {facet_name(contrast.factor): [contrast.level, contrast.reference]}
        return replies_link(variant, measure=contrast.measure, **levels)

    def _contrast_tables(self, scores: Scores) -> list[Table]:
        tables: dict[str, Table] = {}
        for variant, name in scores.names.items():
            contrasts = self.contrasts.get(variant, ())
            if len(contrasts) > _MOST_CONTRASTS:
                contrasts = sorted(contrasts, key=lambda each: each.difference.p)[:_MOST_CONTRASTS]
            for each in contrasts:
                measured = scores.measures[each.measure].heading if each.measure in scores.measures else "Calls"
                title = f"{measured}: the effect of the {each.factor.replace('_', '-')}"
                rates = f"{percent(each.level_rate)} vs {percent(each.reference_rate)}"
                detail = f"{rates} in {counted(each.difference.pairs, 'pair')}"
                cell = change_cell(each.difference, detail, self.contrast_link(variant, each))
                cell = cell.noted(f"{counted(each.unpaired, 'pair')} failed", "") if each.unpaired else cell
                cell = cell.noted(f"clear, p {p_value(each.p_adjusted)}", "clear") if each.clear else cell
                table = tables.setdefault(title, Table(title, folded=bool(tables)))
                table.put(name, Column(each.name, axis=POINTS), cell)
        return list(tables.values())


def contrast_figures(contrast: PairedContrast) -> list[object]:
    """Return the columns of contrasts.csv from `level_rate` to `p_adjusted`."""
    change = contrast.difference
    figures = [contrast.level_rate, contrast.reference_rate, change.value, change.low, change.high, change.pairs]
    return [*figures, contrast.unpaired, change.clusters, change.p, contrast.p_adjusted]


def facet_name(factor: str) -> str:
    """Return a factor's name as a filter, which must not be one that every page has."""
    return f"case {factor}" if factor in _OWN_FILTERS else factor
