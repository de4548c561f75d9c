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
    headline = [_sentence(comparison, findings) for comparison in findings.comparisons]
    headline += [text for each in findings.comparisons for text in findings.rules.conclusions(each.pairs, each.changes)]
    columns = ["models", "measure", "A", "B", "change, points (95%)", "cases", "adjusted p", "finding"]
    if len(findings.comparisons) == 1:  # the headline has named the models
        columns, rows = columns[1:], [row[1:] for row in rows]
    return Summary(headline, columns, rows, _warnings(findings))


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
    size = (
        f"It could have missed a worsening, in points, of up to {missed}{more}."
        if missed
        else "Nothing could be measured."
    )
    return f"{verdict}. A regression here is {meaning}. {size}"


def reasons(findings: Findings) -> list[str]:
    """Why the gate fails: a line for each measure that regressed, and then for each doubt."""
    lines = []
    for comparison in findings.comparisons if findings.ordered and findings.rules.regression else ():
        own = [*_regressions(comparison), *comparison.doubts] if comparison.gating else []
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
    verdict = _verdict(overall_verdict(gate), gate.passed)
    is_one, sections = len(gate.compared) == 1, []
    for findings, method in gate.compared:
        task = findings.rules.task
        own, page = folder if is_one else folder / task, _page(findings, method, command)
        write_csv(own / "changed_cases.csv", [*_SIDES, "cell_a", "cell_b", "a", "b", "step"], _case_rows(findings))
        if is_one:
            page = replace(page, findings=[*verdict, *page.findings], notes=[*gate.doubts, *gate.warnings, *page.notes])
        else:
            write_csv(own / "comparison.csv", _COLUMNS, _change_rows(findings))
            found = [*_verdict(gate_verdict(findings), findings.passed), *page.findings]
            page, address = (
                replace(page, findings=found, parent=("All benchmarks", f"../{PAGE}")),
                f"{quote(task)}/{PAGE}",
            )
            found = [replace(each, link=each.link and address + each.link) for each in page.sentences]
            sections.append(Section(task, findings=found, link=address))
        changed = {_title(each): (each, _changed(each)) for each in findings.comparisons[:_PAIRS_SHOWN]}
        replies, pictures = changed_replies(gate.runs, task, changed)
        write_page(own / PAGE, replace(page, replies=replies, pictures=pictures))
    if not is_one:
        page = replace(
            page,
            title="What changed?" if findings.ordered else "How do the variants differ?",
            kicker=["Comparison", counted(len(sections), "benchmark")],
            simulated=any(method.simulated for _, method in gate.compared),
            findings=verdict,
            scorecard=Table(""),
            notes=[*gate.doubts, *gate.warnings],
            sections=sections,
            method=None,
            parent=None,
        )
        write_page(folder / PAGE, page)


def _verdict(text: str, passed: bool) -> list[Finding]:
    return [Finding(text, "found" if passed else "concern")] if text else []


def _page(findings: Findings, method: Method, command: str) -> Page:
    """Its scorecard is that of the first comparison with a regression, or else of the first."""
    shown = sorted(findings.comparisons[:_PAIRS_SHOWN], key=lambda each: not each.regressions)
    summary, sections = summarise(findings), []
    sentences = dict(zip(map(_title, findings.comparisons), summary.headline, strict=False))
    for each in shown:
        title, leading = _title(each), _leading(each)
        tables = [change_table("The changes", title, each, leading)] if each is not shown[0] else []
        rest = [change for change in each.changes if change not in leading]
        tables.append(replace(change_table(counted(len(rest), "more measure"), title, each, rest), folded=True))
        cases = f"{len(_changed(each)):,} of the {counted(len(each.pairs), 'shared case')} got another answer."
        found = [Finding(cases, link=replies_link(pair=title))] if _changed(each) else [Finding(cases)]
        sections.append(Section(title, figures=[table for table in tables if table.lines], findings=found))
    found = [
        Finding(sentences[_title(each)], "concern" if each.regressions else "found", _evidence(each)) for each in shown
    ]
    return Page(
        title=_question(findings),
        kicker=["Comparison", findings.rules.task, " to ".join(method.dates)],
        simulated=bool(method.simulated),
        findings=[*found[:2], *map(Finding, summary.headline[len(findings.comparisons) :]), *found[2:]],
        scorecard=change_table(_title(shown[0]), _title(shown[0]), shown[0], _leading(shown[0])),
        notes=[*reasons(findings), *summary.notes, *method.gaps, *(text for _, text in method.notices)],
        sections=sections,
        explanation="compare_method.html",
        method=method,
        sides=("A", "B"),
        facts={"clusters": findings.rules.clusters, "ordered": findings.ordered, "command": command},
    )


def _evidence(comparison: Comparison) -> str:
    """The address of the cases behind its largest regression, or else of all that changed."""
    if worst := max(comparison.regressions, key=lambda change: abs(change.b - change.a), default=None):
        return replies_link(pair=_title(comparison), change=worst.name if worst.cases else "")
    return replies_link(pair=_title(comparison)) if _changed(comparison) else ""


def _question(findings: Findings) -> str:
    if not findings.ordered:
        return f"How do the variants differ in {findings.rules.task}?"
    return (
        f"What changed in {findings.rules.task} {'from run to run' if findings.comparisons[0].step else 'from A to B'}?"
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


def _sentence(comparison: Comparison, findings: Findings) -> str:
    def moved(change: Change) -> str:
        cases, span = counted(change.difference.pairs, "paired case"), difference_text(change.difference)
        return f"{change.name} went from {percent(change.a)} to {percent(change.b)} over {cases}, {span}"

    gated = [change for change in comparison.changes if change.gated]
    confirmed = comparison.regressions or [change for change in gated or comparison.changes if change.confirmed]
    if not comparison.changes:
        found = "no case was answered on both sides"
    elif confirmed:
        found = moved(max(confirmed, key=lambda change: abs(change.b - change.a)))
        found += f", with {counted(len(confirmed) - 1, 'more change')}" if len(confirmed) > 1 else ""
    elif len(gated) == 1:
        found = f"{moved(gated[0])}, which is not a clear change"
    else:
        found = f"none of {counted(len(gated), 'value')} clearly moved" if gated else "no outcome clearly changed"
    failures = _failures(comparison, findings)
    return f"{_title(comparison)}: {found}. {failures}".strip()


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
