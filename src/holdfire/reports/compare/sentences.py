"""A comparison in words: what changed, the gate's verdict, and why it fails. The terminal and the page share them."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from holdfire.grouping import grouped
from holdfire.reports.compare.runs import Gate
from holdfire.reports.page.text import counted, difference_text, listed, model_name, p_value, percent
from holdfire.stats.compare.changes import Change, Comparison
from holdfire.stats.compare.findings import Findings

_INCONCLUSIVE = "Inconclusive: a regression could be hidden."
_LINES_SHOWN = 12


def first_lines(findings: Findings) -> list[str]:
    sentences = [f"{sentence_of(each)} {failures_of(each, findings)}".strip() for each in findings.comparisons]
    return sentences + conclusions_of(findings)


def table_of(findings: Findings) -> list[list[str]]:
    """Return the terminal's table, with its headings first. It names the models unless the headline alone does."""
    rows = [["models", "measure", "A", "B", "change, points (95%)", "cases", "adjusted p", "finding"]]
    for comparison in findings.comparisons:
        for change in leading_changes(comparison):
            moved = difference_text(change.difference).replace(" points", "")
            figures = [percent(change.a), percent(change.b), moved, f"{change.difference.pairs:,}"]
            rows.append([title_of(comparison), change.name, *figures, p_value(change.p_adjusted), change.finding])
    return rows if len(findings.comparisons) > 1 else [row[1:] for row in rows]


def conclusions_of(findings: Findings) -> list[str]:
    return _titled(findings, lambda each: findings.rules.conclusions(each.pairs, each.changes))


def _titled(findings: Findings, lines_of: Callable[[Comparison], Iterable[str]]) -> list[str]:
    """Return each comparison's lines, which start with its title if there are several comparisons."""
    is_one = len(findings.comparisons) == 1
    return [line if is_one else f"{title_of(each)}: {line}" for each in findings.comparisons for line in lines_of(each)]


def gate_verdict(findings: Findings) -> str:
    """Say whether one benchmark passes and, if it does, how much it could have missed."""
    if not findings.is_gated:
        return "It is not part of the gate: nothing says what a regression is here." if findings.ordered else ""
    if findings.regressed:
        return f"Regression in {listed(title_of(one) for one in findings.comparisons if one.regressions)}:"
    if not findings.passed:
        return _INCONCLUSIVE
    changes = [change for one in findings.comparisons if one.gating for change in one.changes if change.gated]
    overall = [each for each in changes if not each.condition]
    by_measure = grouped(overall, lambda each: each.measure_name or "one value's rate")
    sizes = [f"{100 * max(each.could_miss for each in own):.1f} in {name}" for name, own in by_measure.items()]
    more = "; and more in a single condition" if any(change.condition for change in changes) else ""
    missed = f"It could have missed a worsening, in points, of up to {listed(sizes, most=len(sizes))}{more}"
    margin = findings.comparisons[0].tolerance.margin
    verdict = f"A worsening of {100 * margin:g} points is ruled out" if margin else "No regression was confirmed"
    meaning = f"A regression here is {findings.rules.regression}"
    return f"{verdict}. {meaning}. {missed if sizes else 'Nothing could be measured'}."


def reasons(findings: Findings, *, regressions: bool = True) -> list[str]:
    """Say why the gate fails, with a line for each measure that regressed and each reason that it is inconclusive."""

    def lines_of(each: Comparison) -> list[str]:
        return [*(_regressions(each) if regressions else ()), *each.inconclusive] if each.gating else []

    return (_titled(findings, lines_of) if findings.is_gated else []) + findings.inconclusive


def _regressions(comparison: Comparison) -> Iterator[str]:
    by_size = sorted(comparison.regressions, key=lambda change: -abs(change.b - change.a))
    for largest, *others in grouped(by_size, lambda change: change.measure_name or change.group).values():
        also = listed(
            each.condition or ("all cases together" if each.measure_name else each.measure) for each in others
        )
        yield (
            f"{largest.gate_name} went from {percent(largest.a)} to {percent(largest.b)}, "
            f"{difference_text(largest.difference)}{also and f', and it is worse in {also} too'}. "
            "Read the cases that changed (--output-dir), and mend B."
        )


def overall_verdict(gate: Gate) -> str:
    if len(gate.compared) == 1 and (not gate.inconclusive or gate.compared[0].regressed):
        return gate_verdict(gate.compared[0])
    if regressed := [findings.rules.task for findings in gate.gated if findings.regressed]:
        return f"Regression in {listed(regressed)}."
    if not gate.passed:
        return _INCONCLUSIVE
    passed = listed(findings.rules.task for findings in gate.gated)
    return f"No regression was confirmed in {passed}." if passed else ""


def last_lines(gate: Gate) -> Iterator[str]:
    """Yield the lines under the verdict: why the gate fails, or what each of several benchmarks could have missed."""
    for findings in gate.gated:
        if len(gate.compared) == 1:
            yield from reasons(findings)
        else:
            lines = [gate_verdict(findings)] if gate.passed else reasons(findings)
            yield from (f"{findings.rules.task}: {line}" for line in lines)
    yield from gate.inconclusive


def title_of(comparison: Comparison) -> str:
    a, b = (model_name(side.name, side.simulated) for side in (comparison.a, comparison.b))
    models = a if a == b else f"{a} → {b}"
    return ", ".join(filter(None, [models, " → ".join(comparison.prompts or ()), comparison.step]))


def leading_changes(comparison: Comparison) -> list[Change]:
    """Return the overall measures, and then whatever else changed, with the regressions first."""
    rest = [change for change in comparison.changes if not change.overall and change.finding != "no clear change"]
    rest.sort(key=lambda change: (change not in comparison.regressions, change.p_adjusted))
    return [change for change in comparison.changes if change.overall] + rest[:_LINES_SHOWN]


def largest_change(comparison: Comparison) -> Change | None:
    """Return the largest regression, or else the largest clear change. Gated and overall ones take precedence."""
    confirmed = comparison.regressions or [change for change in comparison.changes if change.confirmed]
    return max(confirmed, key=lambda change: (change.gated, change.overall, abs(change.b - change.a)), default=None)


def sentence_of(comparison: Comparison) -> str:
    """Sum up a comparison in one sentence, which counts the same changes as the table under it."""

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
    def spelled(side: int) -> str:
        outcomes = Counter(outcome for pair in comparison.pairs for outcome in pair[side].outcomes)
        return ", ".join(f"{outcomes[name]:,} {name}" for name in findings.rules.failures if outcomes[name])

    a, b = spelled(0), spelled(1)
    return f"Failures left out: {a or 'none'} in A; {b or 'none'} in B." if a or b else ""


def warnings_of(findings: Findings) -> list[str]:
    """Return each warning once. It names the comparisons that it concerns, unless that is all of them."""
    concerned: dict[str, list[str]] = {}
    for comparison in findings.comparisons:
        is_gate = comparison.gating and findings.is_gated
        for warning in (*(() if is_gate else comparison.inconclusive), *comparison.warnings):
            concerned.setdefault(warning, []).append(title_of(comparison))
    everyone = len(findings.comparisons)
    named = [text if len(titles) == everyone else f"{listed(titles)}: {text}" for text, titles in concerned.items()]
    return [*named, *findings.warnings]
