"""A comparison's files: its page and its CSV tables."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

from holdfire.reports.compare.evidence import change_table, changed_replies
from holdfire.reports.compare.runs import Gate
from holdfire.reports.compare.sentences import (
    conclusions_of,
    failures_of,
    gate_verdict,
    largest_change,
    leading_changes,
    overall_verdict,
    reasons,
    sentence_of,
    title_of,
    warnings_of,
)
from holdfire.reports.page.figures import Finding, Section, Table, replies_link
from holdfire.reports.page.frame import Page, write_page
from holdfire.reports.page.method import Method
from holdfire.reports.page.text import counted
from holdfire.reports.tables import write_csv
from holdfire.stats.compare.cases import Case, Pair
from holdfire.stats.compare.changes import Change
from holdfire.stats.compare.comparison import Comparison
from holdfire.stats.compare.findings import Findings

PAGE = "comparison.html"
_PAIRS_SHOWN = 60
_SIDES = ("model_a", "model_b", "simulated_a", "simulated_b", "prompt_a", "prompt_b")
_CHANGES = ("group", "measure", "a", "b", "difference", "ci_low", "ci_high", "pairs", "clusters", "p", "p_adjusted")
_COLUMNS = (*_SIDES, *_CHANGES, "finding", "regression", "benchmark", "step")


def write(gate: Gate, folder: Path, command: str) -> None:
    """Several benchmarks get a folder each, under one page and one table."""
    lines = (line for findings, _ in gate.compared for line in _change_rows(findings))
    write_csv(folder / "comparison.csv", _COLUMNS, lines)
    runs = " → ".join(run.path.resolve().name for run in gate.runs)
    is_one, pages = len(gate.compared) == 1, {}
    for findings, method in gate.compared:
        task = findings.rules.task
        own = folder if is_one else folder / task
        write_csv(own / "changed_cases.csv", [*_SIDES, "cell_a", "cell_b", "a", "b", "step"], _case_rows(findings))
        changed = {title_of(each): (each, _changed(each)) for each in findings.comparisons[:_PAIRS_SHOWN]}
        replies, pictures = changed_replies(gate.runs, task, changed)
        page = _page(findings, method, command)
        page = replace(page, kicker=[*page.kicker, runs])
        if is_one:
            page = _with_verdict(page, overall_verdict(gate), gate.passed, [*gate.doubts, *gate.warnings])
        else:
            write_csv(own / "comparison.csv", _COLUMNS, _change_rows(findings))
            page = _with_verdict(page, gate_verdict(findings), findings.passed)
            page = pages[task] = replace(page, parent=("All benchmarks", f"../{PAGE}"))
        write_page(own / PAGE, replace(page, replies=replies, pictures=pictures))
    if pages:
        overview = Page(
            title="What changed?" if findings.ordered else "How do the variants differ?",
            kicker=["Comparison", counted(len(pages), "benchmark"), runs],
            simulated=any(each.simulated for each in pages.values()),
            findings=[],
            scorecard=Table(""),
            sections=[
                Section(task, "", [each.scorecard], each.sentences, f"{quote(task)}/{PAGE}")
                for task, each in sorted(pages.items(), key=lambda item: item[1].findings[0].kind != "concern")
            ],
            explanation=page.explanation,
            facts=page.facts,
        )
        notes = [*gate.doubts, *gate.warnings]
        write_page(folder / PAGE, _with_verdict(overview, overall_verdict(gate), gate.passed, notes))


def _with_verdict(page: Page, verdict: str, passed: bool, notes: Sequence[str] = ()) -> Page:
    """The verdict's first sentence leads the page. What it could have missed is the first thing to know about it."""
    first, _, rest = verdict.partition(". ") if passed else (verdict, "", "")
    found = [Finding(f"{first.rstrip('.:')}.", "found" if passed else "concern")] if verdict else []
    return replace(page, findings=[*found, *page.findings], notes=[*filter(None, [rest]), *notes, *page.notes])


def _page(findings: Findings, method: Method, command: str) -> Page:
    """Its scorecard is that of the first comparison with a regression, or else of the first."""

    def table(title: str, comparison: Comparison, changes: Sequence[Change]) -> Table:
        return change_table(title, title_of(comparison), changes, comparison.regressions if findings.ordered else ())

    shown = sorted(findings.comparisons[:_PAIRS_SHOWN], key=lambda each: not each.regressions)
    sections, found, failures = [], [], []
    for each in shown:
        title, leading, changed = title_of(each), leading_changes(each), len(_changed(each))
        rest = [change for change in each.changes if change not in leading]
        tables = [table("The changes", each, leading)] if each is not shown[0] else []
        tables.append(replace(table(counted(len(rest), "more measure"), each, rest), folded=True))
        link = replies_link(pair=title) if changed else ""
        cases = Finding(f"{changed:,} of the {counted(len(each.pairs), 'shared case')} got another answer.", link=link)
        if (largest := largest_change(each)) and largest.cases:
            link = replies_link(pair=title, change=largest.name)
        found.append(Finding(sentence_of(each), "concern" if each.regressions else "found", link))
        sections.append(Section(title, figures=tables, findings=[*found[1:][-1:], cases]))
        failures += [f"{title}: {text}"] if (text := failures_of(each, findings)) else []
    task, step = findings.rules.task, "from run to run" if findings.comparisons[0].step else "from A to B"
    return Page(
        title=f"What changed in {task} {step}?" if findings.ordered else f"How do the variants differ in {task}?",
        kicker=["Comparison", task, method.title, " to ".join(method.dates), counted(method.turns, "request")],
        simulated=bool(method.simulated),
        findings=[*found[:3], *map(Finding, conclusions_of(findings)[:2])],
        scorecard=table(title_of(shown[0]), shown[0], leading_changes(shown[0])),
        notes=[
            *reasons(findings, regressions=False),
            *conclusions_of(findings)[2:],
            *failures,
            *warnings_of(findings),
            *method.gaps,
            *method.notices,
        ],
        sections=sections,
        explanation="compare_method.html",
        method=method,
        sides=("A", "B"),
        facts={"clusters": findings.rules.clusters, "ordered": findings.ordered, "command": command},
    )


def _answers(case: Case) -> str:
    """Such as `called ×2, held`, or `chose: Nokia`."""
    outcomes = sorted(Counter(case.outcomes).items())
    spelled = ", ".join(name if count == 1 else f"{name} ×{count}" for name, count in outcomes)
    picks = ", ".join(" + ".join(case.facts.shown[slot]) for slot in sorted(set(case.slots)))
    return f"{spelled}: {picks}" if picks else spelled


def _changed(comparison: Comparison) -> list[Pair]:
    def shares(case: Case) -> tuple[dict[str, float], set[int]]:
        return {name: case.outcomes.count(name) / len(case.outcomes) for name in case.outcomes}, set(case.slots)

    return [(a, b) for a, b in comparison.pairs if shares(a) != shares(b)]


def _sides(comparison: Comparison) -> Sequence[object]:
    a, b = comparison.a, comparison.b
    return a.name, b.name, a.simulated, b.simulated, *(comparison.prompts or (None, None))


def _change_rows(findings: Findings) -> Iterator[list[object]]:
    for comparison in findings.comparisons:
        regressions = comparison.regressions
        for change in comparison.changes:
            moved = change.difference
            figures = [change.a, change.b, moved.value, moved.low, moved.high, moved.pairs, moved.clusters, moved.p]
            verdict = [change.p_adjusted, change.finding, change in regressions]
            yield [
                *_sides(comparison),
                change.group,
                change.measure,
                *figures,
                *verdict,
                findings.rules.task,
                comparison.step,
            ]


def _case_rows(findings: Findings) -> Iterator[list[object]]:
    for comparison in findings.comparisons:
        for a, b in _changed(comparison):
            yield [*_sides(comparison), a.cell, b.cell, _answers(a), _answers(b), comparison.step]
