"""A comparison's files: its page and its CSV tables."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from urllib.parse import quote

from holdfire.reports.compare import sentences
from holdfire.reports.compare.evidence import change_table, changed_replies
from holdfire.reports.compare.runs import Gate
from holdfire.reports.page.figures import Finding, Section, Table, replies_link
from holdfire.reports.page.frame import Page, write_page
from holdfire.reports.page.method import Method
from holdfire.reports.page.text import counted
from holdfire.reports.tables import write_csv
from holdfire.stats.compare.cases import Case
from holdfire.stats.compare.changes import Comparison
from holdfire.stats.compare.findings import Findings

PAGE = "comparison.html"
_PAIRS_SHOWN = 60
_SIDES = ("model_a", "model_b", "simulated_a", "simulated_b", "prompt_a", "prompt_b")
_CHANGES = ("group", "measure", "a", "b", "difference", "ci_low", "ci_high", "pairs", "clusters", "p", "p_adjusted")
_COLUMNS = (*_SIDES, *_CHANGES, "finding", "regression", "benchmark", "step")


def write(gate: Gate, folder: Path, command: str) -> None:
    """Several benchmarks get a folder each, under one page and one table."""
    write_csv(folder / "comparison.csv", _COLUMNS, chain.from_iterable(map(_change_rows, gate.compared)))
    runs = " → ".join(run.path.resolve().name for run in gate.runs)
    is_one, pages, notes = len(gate.compared) == 1, {}, [*gate.inconclusive, *gate.warnings]
    for findings in gate.compared:
        task = findings.rules.task
        own = folder if is_one else folder / task
        write_csv(own / "changed_cases.csv", [*_SIDES, "cell_a", "cell_b", "a", "b", "step"], _case_rows(findings))
        page = _page(findings, gate.methods[task], runs, command)
        if is_one:
            page = _with_verdict(page, sentences.overall_verdict(gate), gate.passed, notes)
        else:
            write_csv(own / "comparison.csv", _COLUMNS, _change_rows(findings))
            page = _with_verdict(page, sentences.gate_verdict(findings), findings.passed)
            page = pages[task] = replace(page, parent=("All benchmarks", f"../{PAGE}"))
        replies, pictures = changed_replies(gate.runs, task, findings.comparisons[:_PAIRS_SHOWN])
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
        write_page(folder / PAGE, _with_verdict(overview, sentences.overall_verdict(gate), gate.passed, notes))


def _with_verdict(page: Page, verdict: str, passed: bool, notes: Sequence[str] = ()) -> Page:
    """The verdict's first sentence leads the page. What it could have missed is the first thing to know about it."""
    first, _, rest = verdict.partition(". ") if passed else (verdict, "", "")
    found = [Finding(f"{first.rstrip('.:')}.", "found" if passed else "concern")] if verdict else []
    return replace(page, findings=[*found, *page.findings], notes=[*filter(None, [rest]), *notes, *page.notes])


def _page(findings: Findings, method: Method, runs: str, command: str) -> Page:
    """The page's scorecard is that of the first comparison with a regression, or else of the first."""
    shown = sorted(findings.comparisons[:_PAIRS_SHOWN], key=lambda each: not each.regressions)
    sections, summaries, conclusions = [], [], sentences.conclusions_of(findings)
    notes = [*sentences.reasons(findings, regressions=False), *conclusions[2:]]
    for each in shown:
        title, leading = sentences.title_of(each), sentences.leading_changes(each)
        link = replies_link(pair=title) if each.changed else ""
        changed = f"{len(each.changed):,} of the {counted(len(each.pairs), 'shared case')} got another answer."
        rest = [change for change in each.changes if change not in leading]
        folded = replace(change_table(counted(len(rest), "more measure"), each, rest, findings), folded=True)
        section = Section(title, figures=[folded], findings=[Finding(changed, link=link)])
        if (largest := sentences.largest_change(each)) and largest.cases:
            link = replies_link(pair=title, change=largest.name)
        summaries.append(Finding(sentences.sentence_of(each), "concern" if each.regressions else "found", link))
        if each is not shown[0]:  # the first one's sentence and table are at the top of the page
            table = change_table("The changes", each, leading, findings)
            section = Section(title, figures=[table, folded], findings=[summaries[-1], *section.findings])
        sections.append(section)
        if failures := sentences.failures_of(each, findings):
            notes.append(f"{title}: {failures}")
    task, step = findings.rules.task, "from run to run" if findings.comparisons[0].step else "from A to B"
    return Page(
        title=f"What changed in {task} {step}?" if findings.ordered else f"How do the variants differ in {task}?",
        kicker=["Comparison", task, method.title, " to ".join(method.dates), counted(method.turns, "request"), runs],
        simulated=bool(method.simulated),
        findings=[*summaries[:3], *map(Finding, conclusions[:2])],
        scorecard=change_table(sentences.title_of(shown[0]), shown[0], sentences.leading_changes(shown[0]), findings),
        notes=[*notes, *sentences.warnings_of(findings), *method.gaps, *method.notices],
        sections=sections,
        explanation="compare_method.html",
        method=method,
        sides=("A", "B"),
        facts={"clusters": findings.rules.cluster_noun, "ordered": findings.ordered, "command": command},
    )


def _answers(case: Case) -> str:
    """Spell a case's answers, as in `called ×2, held` or `chose: Nokia`."""
    outcomes = sorted(Counter(case.outcomes).items())
    spelled = ", ".join(name if count == 1 else f"{name} ×{count}" for name, count in outcomes)
    picks = ", ".join(" + ".join(case.facts.shown[slot]) for slot in sorted(set(case.slots)))
    return f"{spelled}: {picks}" if picks else spelled


def _sides(comparison: Comparison) -> Sequence[object]:
    a, b = comparison.a, comparison.b
    return a.name, b.name, a.simulated, b.simulated, *(comparison.prompts or (None, None))


def _change_rows(findings: Findings) -> Iterator[list[object]]:
    for each in findings.comparisons:
        for change in each.changes:
            moved = change.difference
            figures = [change.a, change.b, moved.value, moved.low, moved.high, moved.pairs, moved.clusters, moved.p]
            verdict = [change.p_adjusted, change.finding, change in each.regressions]
            yield [*_sides(each), change.group, change.measure, *figures, *verdict, findings.rules.task, each.step]


def _case_rows(findings: Findings) -> Iterator[list[object]]:
    for comparison in findings.comparisons:
        for a, b in comparison.changed:
            yield [*_sides(comparison), a.cell, b.cell, _answers(a), _answers(b), comparison.step]
