"""A study's own files: index.html, which a director reads, the same as summary.md, and headlines.csv."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import quote

from holdfire.files.output import write_file
from holdfire.reports.derive import Derived, derive, write_headlines
from holdfire.reports.findings import headline_cell, headline_finding, leading
from holdfire.reports.output import PAGE, Finding, Output
from holdfire.reports.page.frame import environment, transcripts_link, write_document
from holdfire.reports.page.text import counted, listed, model_name
from holdfire.reports.tables import markdown_text
from holdfire.results.study_folder import read_study_note
from holdfire.stats.measures import Headline

INDEX = "index.html"


@dataclass(frozen=True)
class Section:
    """One benchmark of the study."""

    report: Derived

    @property
    def name(self) -> str:
        return self.report.benchmark.name

    @property
    def title(self) -> str:
        return self.report.benchmark.title or self.name

    @property
    def page(self) -> str:
        return f"{quote(self.name)}/{PAGE}"

    @property
    def measures(self) -> list[str]:
        return list(dict.fromkeys(each.measure.name for each in self.report.headlines))

    def link(self, variant: str, **filters: str) -> str:
        return self.page + transcripts_link(variant, **filters)

    def headlines(self, variant: str) -> dict[str, Headline]:
        return {each.measure.name: each for each in self.report.headlines if each.variant == variant}

    def leading(self, variant: str) -> list[Headline]:
        return list(self.headlines(variant).values())[:2]

    def findings(self, variant: str) -> list[Finding]:
        """With links that start from the study's page."""
        found = self._findings(variant)
        return [replace(each, link=self.page + each.link if each.link else self.link(variant)) for each in found]

    def _findings(self, variant: str) -> Iterator[Finding]:
        method = self.report.method
        if (model := method.models.get(variant)) is None:
            edited = variant in method.superseded
            why = "It has answered only an earlier version of this benchmark." if edited else "It has not been run."
            yield Finding(why, "not measured")
            return
        own = self.report.summary.findings.get(variant)
        yield from own or map(headline_finding, leading(list(self.headlines(variant).values())))
        if not own and not self.headlines(variant):
            yield Finding(f"It gave no answer that could be scored ({model.failures}).", "not measured")
        if others := {other: count for (asked, other), count in method.other_models.items() if asked == variant}:
            replies = f"{sum(others.values()):,} of its replies ({listed(sorted(others))})"
            yield Finding(f"The provider says that another model gave {replies}. The figures include them.", "concern")
        if missing := method.missing_by_variant[variant]:
            yield Finding(f"The run is unfinished: it lacks {counted(missing, 'planned case')}.", "not measured")


def write_study(folder: Path, output: Output) -> list[Derived]:
    """Rebuild every benchmark's files, and then the study's."""
    note = read_study_note(folder)
    assert note
    reports = [
        report
        for name in note.benchmarks
        for report in derive(folder / name, replace(output, folder=output.folder / name), name)
    ]
    simulated = {name: model.simulated for report in reports for name, model in report.method.models.items()}
    names = sorted(simulated.keys() | {name for report in reports for name in report.method.superseded})
    variables = {
        "title": note.title,
        "sections": [Section(report) for report in reports],
        "variants": {name: simulated.get(name, False) for name in names},
        "dates": _span([day for report in reports for day in report.method.dates]),
        "requests": sum(report.method.turns for report in reports),
        "cost": sum(max(each.method.spent, each.method.cost + each.method.judge_cost) for each in reports),
        "cell": headline_cell,
        "model_name": model_name,
    }
    write_document(output.folder / INDEX, "study", any_simulated=any(simulated.values()), **variables)
    if not output.html_only:
        write_headlines(output.folder, reports)
        template = environment().overlay(autoescape=False, keep_trailing_newline=True).get_template("study.md")
        summary = template.render(text=markdown_text, **variables)
        write_file(output.folder / "summary.md", summary.encode(errors="backslashreplace"))
    return reports


def _span(days: Sequence[str]) -> str:
    return " to ".join(dict.fromkeys([min(days), max(days)])) if days else ""
