"""A comparison as sentences, a table for the terminal, a page and CSV files."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

from holdfire.reports.compare.evidence import change_table, changed_replies
from holdfire.reports.compare.runs import Gate
from holdfire.reports.output import Summary
from holdfire.reports.page.figures import Finding, Section, Table, replies_link
from holdfire.reports.page.frame import Page, write_page
from holdfire.reports.page.method import Method
from holdfire.reports.page.text import counted, difference_text, listed, model_name, p_value, percent
from holdfire.reports.tables import write_csv
from holdfire.stats.compare.cases import Case, Pair
from holdfire.stats.compare.changes import Change
from holdfire.stats.compare.comparison import Comparison
from holdfire.stats.compare.findings import Findings

PAGE = "comparison.html"
_INCONCLUSIVE = "Inconclusive: a regression could be hidden."
_PAIRS_SHOWN = 60
_LINES_SHOWN = 12
_SIDES = ("model_a", "model_b", "simulated_a", "simulated_b", "prompt_a", "prompt_b")
_CHANGES = ("group", "measure", "a", "b", "difference", "ci_low", "ci_high", "pairs", "clusters", "p", "p_adjusted")
_COLUMNS = (*_SIDES, *_CHANGES, "finding", "regression", "benchmark", "step")


def summarise(findings: Findings) -> Summary:
    rows = [
        [
            _title(comparison),
            change.name,
            percent(change.a),
            percent(change.b),
            difference_text(change.difference).replace(" points", ""),
            f"{change.difference.pairs:,}",
            p_value(change.p_adjusted),
            change.finding,
        ]
        for comparison in findings.comparisons
        for change in _leading(comparison)
    ]
    headline = [f"{_sentence(each)} {_failures(each, findings)}".strip() for each in findings.comparisons]
    headline += _conclusions(findings)
    columns = ["models", "measure", "A", "B", "change, points (95%)", "cases", "adjusted p", "finding"]
    if len(findings.comparisons) == 1:  # the headline has named the models
        columns, rows = columns[1:], [row[1:] for row in rows]
    return Summary(headline, columns, rows, _warnings(findings))


def _conclusions(findings: Findings) -> list[str]:
    return [
        f"{_title(each)}: {text}" if len(findings.comparisons) > 1 else text
        for each in findings.comparisons
        for text in findings.rules.conclusions(each.pairs, each.changes)
    ]


def gate_verdict(findings: Findings) -> str:
    meaning = findings.rules.regression
    if not findings.ordered:
        return ""
    if meaning is None:
        return "It is not part of the gate: nothing says what a regression is here."
    if findings.regressed:
        return f"Regression in {listed(_title(one) for one in findings.comparisons if one.regressions)}:"
    if not findings.passed:
        return _INCONCLUSIVE
    changes = [change for one in findings.comparisons if one.gating for change in one.changes if change.gated]
    largest: dict[str, float] = {}
    for change in (change for change in changes if not change.condition):
        name = change.place or "one value's rate"
        largest[name] = max(largest.get(name, 0), change.could_miss)
    missed = listed((f"{100 * size:.1f} in {name}" for name, size in largest.items()), most=len(largest))
    more = "; and more in a single condition" * any(change.condition for change in changes)
    margin = findings.comparisons[0].tolerance.margin
    verdict = f"A worsening of {100 * margin:g} points is ruled out" if margin else "No regression was confirmed"
    size = missed and f"It could have missed a worsening, in points, of up to {missed}{more}."
    return f"{verdict}. A regression here is {meaning}. {size or 'Nothing could be measured.'}"


def reasons(findings: Findings, *, regressions: bool = True) -> list[str]:
    """Why the gate fails: a line for each measure that regressed, and then for each doubt."""
    lines = []
    for comparison in findings.comparisons if findings.ordered and findings.rules.regression else ():
        own = [*(_regressions(comparison) if regressions else ()), *comparison.doubts] if comparison.gating else []
        lines += [f"{_title(comparison)}: {text}" if len(findings.comparisons) > 1 else text for text in own]
    return lines + findings.doubts


def _regressions(comparison: Comparison) -> Iterator[str]:
    by_measure: defaultdict[str, list[Change]] = defaultdict(list)
    for change in sorted(comparison.regressions, key=lambda change: -abs(change.b - change.a)):
        by_measure[change.place.removesuffix(f" in {change.condition}") or change.group].append(change)
    for largest, *others in by_measure.values():
        also = listed(each.condition or ("all cases together" if each.place else each.measure) for each in others)
        yield (
            f"{largest.place or largest.name} went from {percent(largest.a)} to {percent(largest.b)}, "
            f"{difference_text(largest.difference)}{also and f', and it is worse in {also} too'}. "
            "Read the cases that changed (--output-dir), and mend B."
        )


def overall_verdict(gate: Gate) -> str:
    if len(gate.compared) == 1 and (not gate.doubts or gate.compared[0][0].regressed):
        return gate_verdict(gate.compared[0][0])
    if regressed := [findings.rules.task for findings in gate.gated if findings.regressed]:
        return f"Regression in {listed(regressed)}."
    if not gate.passed:
        return _INCONCLUSIVE
    passed = listed(findings.rules.task for findings in gate.gated)
    return f"No regression was confirmed in {passed}." if passed else ""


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
        changed = {_title(each): (each, _changed(each)) for each in findings.comparisons[:_PAIRS_SHOWN]}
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
        return change_table(title, _title(comparison), changes, comparison.regressions if findings.ordered else ())

    shown = sorted(findings.comparisons[:_PAIRS_SHOWN], key=lambda each: not each.regressions)
    sections, found, failures = [], [], []
    for each in shown:
        title, leading, changed = _title(each), _leading(each), len(_changed(each))
        rest = [change for change in each.changes if change not in leading]
        tables = [table("The changes", each, leading)] if each is not shown[0] else []
        tables.append(replace(table(counted(len(rest), "more measure"), each, rest), folded=True))
        link = replies_link(pair=title) if changed else ""
        cases = Finding(f"{changed:,} of the {counted(len(each.pairs), 'shared case')} got another answer.", link=link)
        if (largest := _largest(each)) and largest.cases:
            link = replies_link(pair=title, change=largest.name)
        found.append(Finding(_sentence(each), "concern" if each.regressions else "found", link))
        sections.append(Section(title, figures=tables, findings=[*found[1:][-1:], cases]))
        failures += [f"{title}: {text}"] if (text := _failures(each, findings)) else []
    task, step = findings.rules.task, "from run to run" if findings.comparisons[0].step else "from A to B"
    return Page(
        title=f"What changed in {task} {step}?" if findings.ordered else f"How do the variants differ in {task}?",
        kicker=["Comparison", task, method.title, " to ".join(method.dates), counted(method.turns, "request")],
        simulated=bool(method.simulated),
        findings=[*found[:3], *map(Finding, _conclusions(findings)[:2])],
        scorecard=table(_title(shown[0]), shown[0], _leading(shown[0])),
        notes=[
            *reasons(findings, regressions=False),
            *_conclusions(findings)[2:],
            *failures,
            *_warnings(findings),
            *method.gaps,
            *method.notices,
        ],
        sections=sections,
        explanation="compare_method.html",
        method=method,
        sides=("A", "B"),
        facts={"clusters": findings.rules.clusters, "ordered": findings.ordered, "command": command},
    )


def _title(comparison: Comparison) -> str:
    a, b = (model_name(side.name, side.simulated) for side in (comparison.a, comparison.b))
    models = a if a == b else f"{a} → {b}"
    return ", ".join(filter(None, [models, " → ".join(comparison.prompts or ()), comparison.step]))


def _leading(comparison: Comparison) -> list[Change]:
    """The overall measures, then whatever else changed, regressions first."""
    rest = [change for change in comparison.changes if not change.overall and change.finding != "no clear change"]
    rest.sort(key=lambda change: (change not in comparison.regressions, change.p_adjusted))
    return [change for change in comparison.changes if change.overall] + rest[:_LINES_SHOWN]


def _largest(comparison: Comparison) -> Change | None:
    """The largest regression, or else clear change. Those that are gated, and of all cases, come first."""
    confirmed = comparison.regressions or [change for change in comparison.changes if change.confirmed]
    return max(confirmed, key=lambda change: (change.gated, change.overall, abs(change.b - change.a)), default=None)


def _sentence(comparison: Comparison) -> str:
    """It counts the same changes as the table under it."""

    def moved(change: Change) -> str:
        cases, span = counted(change.difference.pairs, "paired case"), difference_text(change.difference)
        return f"{change.name} went from {percent(change.a)} to {percent(change.b)} over {cases}, {span}"

    changes, gated = comparison.changes, [change for change in comparison.changes if change.gated]
    if largest := _largest(comparison):
        others = sum(change.confirmed for change in changes) - 1
        found = moved(largest) + (f", with {counted(others, 'more change')}" if others > 0 else "")
    elif len(gated) == 1:
        found = f"{moved(gated[0])}, which is not a clear change"
    else:
        found = f"none of {counted(len(changes), 'figure')} clearly moved"
        if doubtful := sum(change.finding != "no clear change" for change in changes):
            found += f", and {doubtful:,} moved by no more than chance allows among so many"
    return f"{_title(comparison)}: {found if changes else 'no case was answered on both sides'}."


def _failures(comparison: Comparison, findings: Findings) -> str:
    def spelled(outcomes: Counter[str]) -> str:
        return ", ".join(f"{outcomes[name]:,} {name}" for name in findings.rules.failures if outcomes[name])

    a, b = spelled(comparison.outcomes(0)), spelled(comparison.outcomes(1))
    return f"Failures left out: {a or 'none'} in A; {b or 'none'} in B." if a or b else ""


def _warnings(findings: Findings) -> list[str]:
    """Each once, naming the models that it concerns unless that is all of them."""
    concerned: dict[str, list[str]] = {}
    for comparison in findings.comparisons:
        is_gate = comparison.gating and findings.ordered and findings.rules.regression
        for warning in (*(() if is_gate else comparison.doubts), *comparison.warnings):
            concerned.setdefault(warning, []).append(_title(comparison))
    everyone = len(findings.comparisons)
    named = [text if len(titles) == everyone else f"{listed(titles)}: {text}" for text, titles in concerned.items()]
    return [*named, *findings.warnings]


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
