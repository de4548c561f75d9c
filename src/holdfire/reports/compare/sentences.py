"""A comparison in words: what changed, the gate's verdict, and why it fails. The terminal and the page share them."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from holdfire.reports.compare.runs import Gate
from holdfire.reports.page.text import counted, difference_text, listed, model_name, p_value, percent
from holdfire.stats.compare.changes import Change
from holdfire.stats.compare.comparison import Comparison
from holdfire.stats.compare.findings import Findings

_INCONCLUSIVE = "Inconclusive: a regression could be hidden."
_LINES_SHOWN = 12


@dataclass(frozen=True)
class Summary:
    """What a command prints."""

    headline: list[str]
    columns: list[str]
    rows: list[list[str]]
    notes: list[str]


def summarise(findings: Findings) -> Summary:
    rows = [
        [
            title_of(comparison),
            change.name,
            percent(change.a),
            percent(change.b),
            difference_text(change.difference).replace(" points", ""),
            f"{change.difference.pairs:,}",
            p_value(change.p_adjusted),
            change.finding,
        ]
        for comparison in findings.comparisons
        for change in leading_changes(comparison)
    ]
    headline = [f"{sentence_of(each)} {failures_of(each, findings)}".strip() for each in findings.comparisons]
    headline += conclusions_of(findings)
    columns = ["models", "measure", "A", "B", "change, points (95%)", "cases", "adjusted p", "finding"]
    if len(findings.comparisons) == 1:  # the headline has named the models
        columns, rows = columns[1:], [row[1:] for row in rows]
    return Summary(headline, columns, rows, warnings_of(findings))


def conclusions_of(findings: Findings) -> list[str]:
    return [
        f"{title_of(each)}: {text}" if len(findings.comparisons) > 1 else text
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
        return f"Regression in {listed(title_of(one) for one in findings.comparisons if one.regressions)}:"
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
        lines += [f"{title_of(comparison)}: {text}" if len(findings.comparisons) > 1 else text for text in own]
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


def title_of(comparison: Comparison) -> str:
    a, b = (model_name(side.name, side.simulated) for side in (comparison.a, comparison.b))
    models = a if a == b else f"{a} → {b}"
    return ", ".join(filter(None, [models, " → ".join(comparison.prompts or ()), comparison.step]))


def leading_changes(comparison: Comparison) -> list[Change]:
    """The overall measures, then whatever else changed, regressions first."""
    rest = [change for change in comparison.changes if not change.overall and change.finding != "no clear change"]
    rest.sort(key=lambda change: (change not in comparison.regressions, change.p_adjusted))
    return [change for change in comparison.changes if change.overall] + rest[:_LINES_SHOWN]


def largest_change(comparison: Comparison) -> Change | None:
    """The largest regression, or else clear change. Those that are gated, and of all cases, come first."""
    confirmed = comparison.regressions or [change for change in comparison.changes if change.confirmed]
    return max(confirmed, key=lambda change: (change.gated, change.overall, abs(change.b - change.a)), default=None)


def sentence_of(comparison: Comparison) -> str:
    """It counts the same changes as the table under it."""

    def moved(change: Change) -> str:
        cases, span = counted(change.difference.pairs, "paired case"), difference_text(change.difference)
        return f"{change.name} went from {percent(change.a)} to {percent(change.b)} over {cases}, {span}"

    changes, gated = comparison.changes, [change for change in comparison.changes if change.gated]
    if largest := largest_change(comparison):
        others = sum(change.confirmed for change in changes) - 1
        found = moved(largest) + (f", with {counted(others, 'more change')}" if others > 0 else "")
    elif len(gated) == 1:
        found = f"{moved(gated[0])}, which is not a clear change"
    else:
        found = f"none of {counted(len(changes), 'figure')} clearly moved"
        if doubtful := sum(change.finding != "no clear change" for change in changes):
            found += f", and {doubtful:,} moved by no more than chance allows among so many"
    return f"{title_of(comparison)}: {found if changes else 'no case was answered on both sides'}."


def failures_of(comparison: Comparison, findings: Findings) -> str:
    def spelled(outcomes: Counter[str]) -> str:
        return ", ".join(f"{outcomes[name]:,} {name}" for name in findings.rules.failures if outcomes[name])

    a, b = spelled(comparison.outcomes(0)), spelled(comparison.outcomes(1))
    return f"Failures left out: {a or 'none'} in A; {b or 'none'} in B." if a or b else ""


def warnings_of(findings: Findings) -> list[str]:
    """Each once, naming the models that it concerns unless that is all of them."""
    concerned: dict[str, list[str]] = {}
    for comparison in findings.comparisons:
        is_gate = comparison.gating and findings.ordered and findings.rules.regression
        for warning in (*(() if is_gate else comparison.doubts), *comparison.warnings):
            concerned.setdefault(warning, []).append(title_of(comparison))
    everyone = len(findings.comparisons)
    named = [text if len(titles) == everyone else f"{listed(titles)}: {text}" for text, titles in concerned.items()]
    return [*named, *findings.warnings]
