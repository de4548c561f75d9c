"""The one report loop: from a run's rows to its derived files."""

import re
import shlex
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from holdfire.benchmark import Benchmark
from holdfire.bundled import part_of
from holdfire.measure import Measure
from holdfire.reports.checks import checks_of, write_agreement
from holdfire.reports.output import INDEX, PAGE, Output, Summary
from holdfire.reports.page.figures import Finding
from holdfire.reports.page.frame import Page, write_page
from holdfire.reports.page.method import Method, ModelTally
from holdfire.reports.page.scores import Scores
from holdfire.reports.page.text import counted
from holdfire.reports.report import Report
from holdfire.reports.tables import csv_writer, jsonl_writer, write_csv
from holdfire.results.files import RESULTS, keep_imported
from holdfire.results.finding import is_only_record
from holdfire.results.labels import label_files
from holdfire.results.record import Row
from holdfire.results.source import Source
from holdfire.results.study_folder import StudyNote, read_study_note
from holdfire.stats.established import with_doubts
from holdfire.stats.limits import check_limits
from holdfire.stats.measures import Headline, MeasureTally

HEADLINES = "headlines.csv"
_NOTES_IN_TERMINAL = 20
_COLUMNS = (
    *("benchmark", "variant", "measure", "count", "n", "rate", "ci_low", "ci_high", "bound_low", "bound_high"),
    *("failed", "clusters", "simulated", "note"),
    *("corrected_rate", "corrected_ci_low", "corrected_ci_high", "labels"),
)


@dataclass(frozen=True)
class Derived:
    """What was found in one benchmark's rows."""

    benchmark: Benchmark
    page: Path
    summary: Summary
    headlines: list[Headline]
    method: Method
    scores: Scores
    content: Page
    """What its page shows, without the conversations."""


def derive(path: Path, output: Output, task: str | None = None, study: StudyNote | None = None) -> list[Derived]:
    """Write the files of `task`, or of every task at `path`.

    Tasks' files have the same names, so where `path` holds several tasks each gets a folder of its own.
    A run that is part of a `study` shows its limits, and links to its page.
    """
    if not output.html_only:
        keep_imported(output.folder, only_record=bool(label_files(output.folder)) and is_only_record(output.folder))
    source = Source(path)
    if study is None and output.folder == path and (above := read_study_note(path.resolve().parent)):
        study = above if path.resolve().name in above.benchmarks else None
    shared = len({*source.tasks, *([task] if task else [])}) > 1
    return [
        write_report(source, name, replace(output, folder=output.folder / name) if shared else output, study)
        for name in ([task] if task else source.tasks or ["run"])
    ]


def report_for(source: Source, task: str, output: Output) -> Report:
    report_type: type[Report] = part_of(task, "report.REPORT", Report)
    return report_type(source.benchmark(task), source, output)


class Figures:
    """A run's headlines and the facts behind them, gathered row by row. The export gets them without a page."""

    def __init__(self, report: Report) -> None:
        self._report, self._task = report, report.benchmark.name
        self._tallies: defaultdict[str, ModelTally] = defaultdict(ModelTally)
        self._measures = MeasureTally(report.benchmark.measures)

    def add(self, row: Row) -> list[tuple[Measure, bool | None]]:
        """Count the row, and return each measure that covers it with its reading."""
        self._tallies[row.variant].add(row)
        if row.superseded:
            return []
        self._report.add(row)
        return self._measures.add(row, row.variant, row.simulated)

    def finish(self) -> tuple[list[Headline], Method]:
        source, task = self._report.source, self._task
        headlines, spent = with_doubts(self._report.headlines(self._measures.headlines())), source.spending(task)
        checks = checks_of(source, task, headlines)
        return headlines, Method(task, self._tallies, source.origins(task), checks, spent.total, spent.estimated)


def write_report(source: Source, task: str, output: Output, study: StudyNote | None = None) -> Derived:
    """Reads the rows once, and once more where labels correct the rates."""
    report = report_for(source, task, output)
    figures = Figures(report)
    jsonl, table = (None if output.html_only or not name else output.folder / name for name in (RESULTS, report.table))
    columns = report.columns
    with jsonl_writer(jsonl) as keep, csv_writer(table, columns) as add:
        for row in report.prepare(source.rows(task)):
            if jsonl:
                keep(report.line(row))
            if table:
                add(report.cells(row, columns))
            readings = figures.add(row)
            if not row.superseded:
                report.show(row, readings)

    headlines, method = figures.finish()
    limits = check_limits(study.limits.get(task, ()) if study else (), method.planned, headlines, method.unanswered)
    scores = Scores(headlines, method, limits, report.digits)
    page = _page(report, scores)
    pictures = report.pictures()
    parent = (study.title, f"../{INDEX}") if study else None
    write_page(output.folder / PAGE, replace(page, replies=report.replies, pictures=pictures, parent=parent))
    derived = Derived(
        report.benchmark, output.folder / PAGE, _summary(page, scores, source), headlines, method, scores, page
    )
    if not output.html_only:
        report.write_files(scores)
        write_headlines(output.folder, [derived])
        write_agreement(output.folder, method.checks)
    return derived


def _page(report: Report, scores: Scores) -> Page:
    benchmark, method = report.benchmark, scores.method
    if late := [each for each in scores.measures.values() if each not in benchmark.measures]:
        for number, row in enumerate(report.kept_rows()):
            report.replies.count(number, [(each, each.read(row)) for each in late if each.covers(row)])
    breakdowns = report.breakdowns(scores)
    findings = list(report.findings(scores, breakdowns)) if method.requests else []
    nothing = "No request has a verdict, so nothing was measured." if method.requests else "This run holds no results."
    size = [counted(len(method.models), "model"), counted(method.turns, "request")]
    return Page(
        title=benchmark.title or f"{benchmark.name}: outcomes by model",
        kicker=[report.name, method.title, " to ".join(method.dates), *size],
        simulated=bool(method.simulated),
        findings=findings or [Finding(nothing, "not measured")],
        scorecard=report.scorecard(scores),
        notes=[*method.gaps, *method.notices, *scores.doubts(), *report.notes(scores)],
        sections=list(report.sections(scores, breakdowns)) if method.requests else (),
        explanation=f"{benchmark.name}_method.html" if benchmark.is_built_in else "none",
        description=benchmark.description,
        method=method,
    )


def _summary(page: Page, scores: Scores, source: Source) -> Summary:
    """Only the terminal names the run's folder, since the files may be passed on."""
    folder = shlex.quote(str(source.folder))
    notes = [re.sub(r"(holdfire \w+) RUN\b", lambda found: f"{found[1]} {folder}", note) for note in page.notes]
    if len(notes) > _NOTES_IN_TERMINAL:
        notes[_NOTES_IN_TERMINAL:] = [f"{PAGE} has {counted(len(notes) - _NOTES_IN_TERMINAL, 'more note')}."]
    sentences, later = (
        [each.text for each in page.findings],
        [each for each in scores.measures.values() if each.follow_up],
    )
    for variant, name in scores.names.items() if later else ():
        sentences.append(
            f"Follow-ups of {name}: {'; '.join(f'{one.name} {scores.cell(variant, one)}' for one in later)}."
        )
    return Summary(sentences, *page.scorecard.as_text(), notes)


def write_headlines(folder: Path, reports: Sequence[Derived]) -> None:
    lines = (line.values() for report in reports for line in headline_lines(report.headlines, report.method))
    write_csv(folder / HEADLINES, _COLUMNS, lines)


def headline_lines(headlines: Sequence[Headline], method: Method) -> list[dict[str, object]]:
    """Return the lines of headlines.csv, each by its columns' names."""
    return [dict(zip(_COLUMNS, _line(headline, method), strict=True)) for headline in headlines]


def _line(headline: Headline, method: Method) -> Iterable[object]:
    rate = headline.rate
    figures = (rate.value, rate.low, rate.high) if headline.is_measured else (None,) * 3
    bounds = (None, None) if headline.not_measured else headline.bounds
    doubt = headline.not_established and f"not established: {headline.not_established}"
    note = headline.not_measured or (doubt if headline.is_measured else "not measured")
    counts = (headline.failed, rate.clusters, headline.simulated, note)
    names = (headline.variant, headline.measure.name)
    found = method.checks.corrected.get(names)
    corrected = (found.value, found.low, found.high, found.labels) if found else (None,) * 4
    return method.task, *names, rate.count, rate.n, *figures, *bounds, *counts, *corrected
