"""A study's own files: its page, index.html; the same in Markdown, summary.md; and headlines.csv."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

from holdfire.files.output import write_file
from holdfire.reports.derive import Derived, derive, write_headlines
from holdfire.reports.output import INDEX, PAGE, Output
from holdfire.reports.page.figures import NOT_RUN, Finding, Section, Table
from holdfire.reports.page.frame import Page, render_markdown, write_page
from holdfire.reports.page.scores import limit_findings
from holdfire.reports.page.text import counted, dollars
from holdfire.results.study_folder import read_study_note, run_in
from holdfire.scorers.action.measures import WRONGFUL_CALL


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
