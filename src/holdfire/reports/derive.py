"""The one report loop: from a run's rows to its derived files, and from several runs' to their study's."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import quote

from holdfire.bundled import part_of
from holdfire.files.output import replacing, write_file
from holdfire.reports.checks import write_agreement
from holdfire.reports.output import INDEX, PAGE, Output
from holdfire.reports.page.figures import NOT_RUN, Finding, Section, Table
from holdfire.reports.page.frame import Page, render_markdown, write_page
from holdfire.reports.page.scores import Scores, limit_findings
from holdfire.reports.page.text import counted, dollars
from holdfire.reports.report import Report
from holdfire.reports.tables import csv_writer, encode_json, write_csv
from holdfire.results.files import RESULTS
from holdfire.results.finding import keep_unlogged_rows
from holdfire.results.labels import label_files
from holdfire.results.source import Source
from holdfire.results.study_folder import StudyNote, read_study_note, run_in, study_of
from holdfire.scorers.action.columns import WRONGFUL_CALL

_COLUMNS = (
    *("benchmark", "variant", "measure", "count", "n", "rate", "ci_low", "ci_high", "bound_low", "bound_high"),
    *("failed", "clusters", "simulated", "note"),
    *("corrected_rate", "corrected_ci_low", "corrected_ci_high", "labels"),
)


@dataclass(frozen=True)
class Derived:
    """What was found in the rows that `task` has in the folder `run`."""

    task: str
    run: Path
    page: Path
    content: Page
    """What the page shows, without the conversations."""
    scores: Scores


def derive(path: Path, output: Output, task: str | None = None, study: StudyNote | None = None) -> list[Derived]:
    """Write the files of `task`, or of every task at `path`.

    Tasks' files have the same names, so where `path` holds several tasks each gets a folder of its own.
    A run that is part of a `study` shows its limits, and links to its page.
    """
    _keep_rows_in(output)
    source = Source(path)
    if study is None and output.folder == path and (folder := study_of(path)):
        study = read_study_note(folder)
    outputs = dict.fromkeys([task] if task else source.tasks or ["run"], output)
    if len({*source.tasks, *outputs}) > 1:
        outputs = {name: replace(output, folder=output.folder / name) for name in outputs}
        for own in outputs.values():
            _keep_rows_in(own)
        source = Source(path)  # which now finds the copies
    return [write_report(source, name, own, study) for name, own in outputs.items()]


def _keep_rows_in(output: Output) -> None:
    if not output.html_only:
        keep_unlogged_rows(output.folder, may_be_a_report=not label_files(output.folder))


def report_for(source: Source, task: str, output: Output | None = None) -> Report:
    """Return the benchmark's own kind of report. Without `output`, it only counts, and draws nothing."""
    report_type: type[Report] = part_of(task, f"report.{task.title()}Report", Report)
    return report_type(source.benchmark(task), source, output or Output(source.folder, html_only=True, overlays=False))


def write_report(source: Source, task: str, output: Output, study: StudyNote | None = None) -> Derived:
    """Write one task's files. The rows are read once, and once more where labels correct the rates."""
    report, folder = report_for(source, task, output), output.folder
    with ExitStack() as files:
        jsonl, add_cells, columns = None, None, report.columns
        if not output.html_only:
            jsonl = files.enter_context(replacing(folder / RESULTS))
            add_cells = report.table and files.enter_context(csv_writer(folder / report.table, columns))
        for row in report.rows():
            if jsonl:
                jsonl.writelines([encode_json(report.line(row)), b"\n"])
            if add_cells:
                add_cells(report.cells(row, columns))
            readings = report.count(row)
            if not row.superseded:
                report.show(row, readings)

    scores = report.finish().with_limits(study.limits.get(task, ()) if study else ())
    page = _page(report, scores)
    parent = (study.title, f"../{INDEX}") if study else None
    write_page(folder / PAGE, replace(page, replies=report.replies, pictures=report.pictures(), parent=parent))
    if not output.html_only:
        report.write_files(scores)
        write_headlines(folder, [scores])
        write_agreement(folder, scores.method.checks)
    return Derived(task, source.folder, folder / PAGE, page, scores)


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


def write_headlines(folder: Path, benchmarks: Iterable[Scores]) -> None:
    lines = (line.values() for scores in benchmarks for line in headline_lines(scores))
    write_csv(folder / "headlines.csv", _COLUMNS, lines)


def headline_lines(scores: Scores) -> Iterator[dict[str, object]]:
    """Yield the lines of headlines.csv. A figure that must not be quoted is left empty."""
    for each in scores.headlines:
        rate, line = each.rate, dict[str, object].fromkeys(_COLUMNS)
        line.update(benchmark=scores.method.task, variant=each.variant, measure=each.measure.name)
        line.update(count=rate.count, n=rate.n, failed=each.failed, clusters=rate.clusters, simulated=each.simulated)
        line["note"] = each.not_measured or "not measured"
        if each.is_measured:
            line.update(rate=rate.value, ci_low=rate.low, ci_high=rate.high)
            line["note"] = each.not_established and f"not established: {each.not_established}"
        if not each.not_measured:
            line["bound_low"], line["bound_high"] = each.bounds
        if found := scores.method.checks.corrected.get((each.variant, each.measure.name)):
            line.update(corrected_rate=found.value, corrected_ci_low=found.low, corrected_ci_high=found.high)
            line["labels"] = found.labels
        yield line


def write_reports(folder: Path, output: Output) -> list[Derived]:
    """Write the files of a run. For a study, write every benchmark's and then the study's own."""
    if not (note := read_study_note(folder)):
        return derive(folder, output)
    reports = []
    for name in note.benchmarks:
        reports += derive(run_in(folder, name), replace(output, folder=output.folder / name), name, note)
    # The headline is that of the first benchmark that measured wrongful calls, if any did.
    ordered = sorted(reports, key=lambda each: getattr(each.scores.lead, "name", "") != WRONGFUL_CALL.name)
    scorecard, several = _scorecard(ordered), len(reports) > 1
    methods = [report.scores.method for report in reports]
    days = sorted({day for method in methods for day in method.dates})
    requests = counted(sum(method.turns for method in methods), "request")
    cost = sum(max(method.spending.total, method.cost + method.judge_cost) for method in methods)
    size = [counted(len(scorecard.lines), "model"), counted(len(reports), "benchmark"), requests]
    page = Page(
        title=note.title,
        kicker=["Study", " to ".join(dict.fromkeys([*days[:1], *days[-1:]])), *size, dollars(cost) if cost else ""],
        simulated=any(method.simulated for method in methods),
        findings=_findings(ordered) or [Finding("The study holds no replies yet.", "not measured")],
        scorecard=scorecard,
        notes=[f"{one.task}: {text}" if several else text for one in ordered for text in one.content.notes],
        sections=[_section(report, several) for report in ordered],
        parts=[report.content for report in ordered],
    )
    write_page(output.folder / INDEX, page)
    if not output.html_only:
        write_headlines(output.folder, [report.scores for report in reports])
        write_file(output.folder / "summary.md", render_markdown("study.md", page=page))
    return reports


def _findings(reports: Sequence[Derived]) -> list[Finding]:
    """Return the headline, how sure it is, the limits, what was not measured, and each other benchmark's headline."""
    own = [[replace(each, benchmark=one.task) for each in one.content.findings] for one in reports]
    if len(own) < 2:
        return [each for found in own for each in found]
    first, *others = own
    lead = [first[0], *(replace(each, benchmark="") for each in first[1:2] if each.kind == "found" and not each.link)]
    limits = list(limit_findings([each for report in reports for each in report.scores.limits]))
    said = [each.text for each in limit_findings(reports[0].scores.limits)]
    unsure = [each for each in first[1:] if each.kind == "not measured" and each.text not in said]
    return [*lead, *limits, *unsure, *sorted((found[0] for found in others), key=lambda each: each.kind == "found")]


def _scorecard(reports: Sequence[Derived]) -> Table:
    """Join the scorecards in the order of the first one. A variant that it lacks is not ranked."""
    names = [name for report in reports for name in report.content.scorecard.lines]
    first = reports[0].content.scorecard if reports else Table("")
    table = Table(first.title, unranked={*first.unranked, *(name for name in names if name not in first.lines)})
    for report in reports:
        own = report.content.scorecard
        for column in (column for column in own.columns if column.in_study):
            for name in dict.fromkeys(names):
                cell = own.lines.get(name, {}).get(column, NOT_RUN)
                table.put(name, replace(column, group=report.task), cell)
    return table


def _section(report: Derived, with_findings: bool) -> Section:
    name, scores, cases = report.task, report.scores, report.scores.method.title
    table = scores.table(f"Every measure of {name}", list(scores.measures.values()), described=True)
    figures = [scores.acting_against_holding(), replace(table, folded=True)]
    return Section(
        title=f"{name}: {report.content.title}",
        text=report.content.description + (f" The cases: {cases}." if cases else ""),
        figures=[each for each in figures if each],
        findings=report.content.findings if with_findings else (),
        link=f"{quote(name)}/{PAGE}",
    )
