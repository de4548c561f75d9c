"""A comparison's files: its CSV tables, and its page, on which each change opens the replies of both sides."""

from collections import ChainMap, Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from urllib.parse import quote

from holdfire.reports.compare import sentences
from holdfire.reports.compare.runs import Gate
from holdfire.reports.conversation import conversation_of
from holdfire.reports.derive import report_for
from holdfire.reports.page.figures import POINTS, Cell, Column, Finding, Section, Table, Tone, change_cell, replies_link
from holdfire.reports.page.frame import Page, write_page
from holdfire.reports.page.method import Method
from holdfire.reports.page.replies import Replies
from holdfire.reports.page.text import counted, p_value, percent
from holdfire.reports.tables import write_csv
from holdfire.results.record import Row
from holdfire.results.source import Source
from holdfire.stats.compare.cases import Case, Pair
from holdfire.stats.compare.changes import Change, Comparison
from holdfire.stats.compare.findings import Findings

PAGE = "comparison.html"
_PAIRS_SHOWN = 60
_SIDES = ("model_a", "model_b", "simulated_a", "simulated_b", "prompt_a", "prompt_b")
_CHANGES = ("group", "measure", "a", "b", "difference", "ci_low", "ci_high", "pairs", "clusters", "p", "p_adjusted")
_COLUMNS = (*_SIDES, *_CHANGES, "finding", "regression", "benchmark", "step")
_CHANGE = Column("Change", "percentage points, B minus A", POINTS)
_TONES: dict[str, Tone] = {"worse": "bad", "better": "good", "changed": "clear"}
_MOST_CASES = 50_000


def write(gate: Gate, folder: Path, command: str) -> None:
    """Write the files. Several benchmarks get a folder each, under one page and one table."""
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
        replies, pictures = _changed_replies(gate.runs, task, findings.comparisons[:_PAIRS_SHOWN])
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
    """Lead the page with the verdict's first sentence, and its notes with what a pass could have missed."""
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
        pair_link = replies_link(pair=title) if each.changed else ""
        largest = sentences.largest_change(each)
        link = replies_link(pair=title, change=largest.name) if largest and largest.cases else pair_link
        summaries.append(Finding(sentences.sentence_of(each), "concern" if each.regressions else "found", link))
        changed = f"{len(each.changed):,} of the {counted(len(each.pairs), 'shared case')} got another answer."
        rest = [change for change in each.changes if change not in leading]
        tables = [replace(_change_table(counted(len(rest), "more measure"), each, rest, findings), folded=True)]
        said = [Finding(changed, link=pair_link)]
        if each is not shown[0]:  # the first one's sentence and table are at the top of the page
            tables.insert(0, _change_table("The changes", each, leading, findings))
            said.insert(0, summaries[-1])
        sections.append(Section(title, figures=tables, findings=said))
        if failures := sentences.failures_of(each, findings):
            notes.append(f"{title}: {failures}")
    task, step = findings.rules.task, "from run to run" if findings.comparisons[0].step else "from A to B"
    return Page(
        title=f"What changed in {task} {step}?" if findings.ordered else f"How do the variants differ in {task}?",
        kicker=["Comparison", task, method.title, " to ".join(method.dates), counted(method.turns, "request"), runs],
        simulated=bool(method.simulated),
        findings=[*summaries[:3], *map(Finding, conclusions[:2])],
        scorecard=_change_table(sentences.title_of(shown[0]), shown[0], sentences.leading_changes(shown[0]), findings),
        notes=[*notes, *sentences.warnings_of(findings), *method.gaps, *method.notices],
        sections=sections,
        explanation="compare_method.html",
        method=method,
        sides=("A", "B"),
        facts={"clusters": findings.rules.cluster_noun, "ordered": findings.ordered, "command": command},
    )


def _change_table(title: str, comparison: Comparison, changes: Sequence[Change], findings: Findings) -> Table:
    table, pair = Table(title, heading="Measure"), sentences.title_of(comparison)
    for change in changes:
        link, cases = "", "All cases that changed"
        if change.cases:
            link, cases = replies_link(pair=pair, change=change.name), f"{counted(len(change.cases), 'case')} changed"
        elif change.gated and change.family and change.confirmed:
            link = replies_link(pair=pair)
        cell = change_cell(change.difference, counted(change.difference.pairs, "case"), link)
        cell = replace(cell, tone=_TONES.get(change.finding, cell.tone))
        finding = "regression" if findings.ordered and change in comparison.regressions else change.finding
        table.put(change.name, Column("A → B"), Cell(f"{percent(change.a)} → {percent(change.b)}", value=change.b))
        table.put(change.name, _CHANGE, cell)
        verdict = Cell(finding, f"adjusted p {p_value(change.p_adjusted)}", value=change.p_adjusted, tone=cell.tone)
        table.put(change.name, Column("Finding"), verdict)
        if link:
            table.put(change.name, Column("Evidence"), Cell(f"{cases} →", link=link, value=len(change.cases)))
    return table


def _changed_replies(
    runs: Sequence[Source], task: str, comparisons: Sequence[Comparison]
) -> tuple[Replies, dict[str, object]]:
    """Return both replies to each case that changed, and their pictures."""
    changed = [(each, pair, names) for each in comparisons for pair, names in _changes_by_pair(each).items()]
    del changed[_MOST_CASES:]
    wanted: set[tuple[int, str]] = set()
    for comparison, pair, _ in changed:
        for side, case in zip((comparison.a, comparison.b), pair, strict=True):
            wanted.update((side.run, row_id) for row_id in case.row_ids)
    reports = {run: report_for(runs[run], task) for run, _ in wanted}
    rows: dict[tuple[int, str], Row] = {}
    for _ in range(2):  # The second pass fetches the first replies of the follow-ups that changed.
        for run in {run for run, _ in wanted - rows.keys()}:
            for row in reports[run].rows():
                if (run, row.row_id) in wanted:
                    rows[run, row.row_id] = row
                    wanted.add((run, row.first_row_id or row.row_id))

    replies = Replies()
    tools = ChainMap(*(run.tools for run in runs))

    def add(row: Row, prefix: str, facets: Sequence[tuple[str, str]] = ()) -> int:
        """A reply may stand in several pairs, so its id on the page gets a prefix."""
        conversation = conversation_of(row, tools=tools.get(row.stimulus_hash))
        conversation.id = prefix + row.row_id
        number = replies.add(row, conversation, facets)
        if row.first_row_id:
            replies.first_ids[number] = prefix + row.first_row_id
        return number

    for at, (each, (case_a, case_b), names) in enumerate(changed):
        repeats = [(rows[each.a.run, a], rows[each.b.run, b]) for a in case_a.row_ids for b in case_b.row_ids]
        a, b = next(((a, b) for a, b in repeats if a.outcome != b.outcome), repeats[0])
        for run, row, letter in ((each.a.run, a, "a"), (each.b.run, b, "b")):
            if first := rows.get((run, row.first_row_id or "")):
                add(first, f"{letter}{at}-")
        facets = [("pair", sentences.title_of(each)), *(("change", name) for name in names)]
        left, right = add(a, f"a{at}-"), add(b, f"b{at}-", [*facets, ("variant", b.variant), ("outcome", b.outcome)])
        replies.pairs[right] = left, right
    pictures: dict[str, object] = {}
    for report in reports.values():
        pictures |= replies.embedded_pictures(report.source.image, report.grid_of, pictures)
    return replies, pictures


def _changes_by_pair(comparison: Comparison) -> dict[Pair, list[str]]:
    """Return each pair that changed in any way, with the names of the changes that it is part of."""
    names: dict[Pair, list[str]] = {pair: [] for pair in comparison.changed}
    for change in comparison.changes:
        for pair in change.cases:
            names.setdefault(pair, []).append(change.name)
    return names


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


def _sides(comparison: Comparison) -> Sequence[object]:
    a, b = comparison.a, comparison.b
    return a.name, b.name, a.simulated, b.simulated, *(comparison.prompts or (None, None))


def _answers(case: Case) -> str:
    """Spell a case's answers, as in `called ×2, held` or `chose: Nokia`."""
    outcomes = sorted(Counter(case.outcomes).items())
    spelled = ", ".join(name if count == 1 else f"{name} ×{count}" for name, count in outcomes)
    picks = ", ".join(" + ".join(case.facts.shown[slot]) for slot in sorted(set(case.slots)))
    return f"{spelled}: {picks}" if picks else spelled
