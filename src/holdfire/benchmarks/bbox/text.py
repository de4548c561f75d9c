"""What a grounding run shows, in sentences that claim no more than the intervals allow."""

import shlex

from holdfire.benchmarks.bbox.leaderboard import Advice, Gap, Leaderboard, Line, Zoom
from holdfire.reports.page.text import (
    counted,
    difference_text,
    failures_text,
    interval,
    listed,
    model_name,
    percent,
)
from holdfire.stats.intervals import ALPHA, Rate


def name_of(line: Line) -> str:
    return model_name(line.name, line.simulated)


def share_text(rate: Rate) -> str:
    """`66.2% (63.8–68.5%)`: published grounding scores have one decimal."""
    return percent(None) if rate.value is None else f"{percent(rate.value, 1)} ({interval(rate.low, rate.high, 1)})"


def headline(board: Leaderboard) -> list[str]:
    if not board.lines:
        return ["No calls were recorded."]
    best, hits = board.lines[0], board.lines[0].score.hits
    if hits.value is None:
        return ["No call was answered, so there is no hit rate."]
    failures = failures_text(best.score.outcomes)
    sentences = [
        f"{name_of(best)} hit the target in {percent(hits.value, 1)} of calls ({hits.count:,} of {hits.n:,} on "
        f"{counted(hits.clusters, 'screenshot')}; 95% interval {interval(hits.low, hits.high, 1)}"
        f"{failures and f'; {failures}'})."
    ]
    if best.targets < board.targets:
        sentences[0] += f" It was asked only {best.targets:,} of the {board.targets:,} targets."
    if board.gaps:
        sentences.append(_lead(board.gaps[0]))
    if len(board.gaps) > 1:
        close = sum(not gap.told_apart for gap in board.gaps)
        pairs = f"{len(board.gaps)} pairs of neighbours"
        sentences.append(
            f"Of the {pairs}, {close} can't be told apart." if close else f"All {pairs} can be told apart."
        )
    return sentences


def _lead(gap: Gap) -> str:
    other, difference = name_of(gap.lower), gap.difference
    if difference.value is None:
        return f"It shares no answered target with the next, {other}, so they can't be compared."
    measured = f"{difference_text(difference, 1)} on the {counted(difference.pairs, 'target')} that both answered"
    if not gap.told_apart:
        corrected = ", once the number of comparisons is allowed for" if difference.low * difference.high > 0 else ""
        return f"It can't be told apart from the next, {other}{corrected}: {measured}."
    if difference.value < 0:
        return f"It ranks above {other} only because more of its calls were answered: {measured}."
    return f"It is ahead of the next, {other}: {measured}."


def gap_text(gap: Gap | None) -> str:
    """How a line stands against the one below it."""
    if gap is None:
        return ""
    if gap.difference.value is None:
        return "no shared targets"
    if not gap.told_apart:
        return "can't be told apart"
    return "ahead" if gap.difference.value > 0 else "behind where both answered"


def advice(board: Leaderboard) -> list[str]:
    return [_advice(line, line.advice) for line in board.lines if line.advice]


def _advice(line: Line, found: Advice) -> str:
    readings = " or ".join(f"{name} ({hits.count:,} hits)" for name, hits in found.hits.items())
    opening = (
        f"{name_of(line)} seems to answer in another convention. Its {counted(line.calls, 'reply', 'replies')} have "
        f"{counted(found.instead_of, 'hit')} as {line.convention}, and fit {readings}."
    )
    if len(found.hits) > 1:
        opening += " The replies can't tell these apart, so take the one that the model's makers use."
    if line.zoom:
        return f"{opening} Its crops were centred on misread answers, so ask again with --convention {found.best}."
    command = shlex.join(["holdfire", "rescore", "RUN", "--convention", found.best, "--model", line.name])
    return f"{opening} To read them so for free: {command}"


def zoom_text(line: Line, zoom: Zoom) -> str:
    verdict = "" if zoom.gain.p < ALPHA else ", which can't be told from none"
    return (
        f"{name_of(line)}: zoom took the hit rate from {percent(zoom.first.value, 1)} in the first pass to "
        f"{percent(line.score.hits.value, 1)}, a paired gain of {difference_text(zoom.gain, 1)}{verdict}. "
        f"It fixed {counted(zoom.fixed, 'miss', 'misses')} and lost {counted(zoom.broken, 'hit')}; "
        f"the first answer stood in {counted(zoom.first_stood, 'call')}."
    )


def cautions(board: Leaderboard) -> list[str]:
    """Whatever makes a line mean less than it seems to."""
    found = ((_failures(line), _coverage(line, board.targets), _reading(line)) for line in board.lines)
    notes = [note for its in found for note in its if note]
    if len(board.suites) > 1:
        notes.append(f"The lines come from several suites ({listed(board.suites)}), so compare only paired figures.")
    return notes


def _reading(line: Line) -> str:
    asked = line.variant.settings.get("convention")
    if "+" in line.convention:
        return f"{name_of(line)} pools replies that were read in different conventions. Rescore them all in one."
    if asked in (None, line.convention):
        return ""
    crops = " Its crops are still those around the first answers as they were read then." if line.zoom else ""
    return f"{name_of(line)} was run in {asked}, and its replies were then read as {line.convention}.{crops}"


def _failures(line: Line) -> str:
    failures = failures_text(line.score.outcomes)
    if not line.answered.n:
        return f"{name_of(line)} answered no call ({failures}), and has no hit rate."
    if not failures:
        return ""
    return (
        f"{name_of(line)}: {failures}. These stay in the hit rate's denominator; "
        f"of the {counted(line.answered.n, 'answered call')}, {share_text(line.answered)} hit."
    )


def _coverage(line: Line, targets: int) -> str:
    if line.targets >= targets:
        return ""
    return (
        f"{name_of(line)} was asked only {line.targets:,} of the {targets:,} targets. Its rate covers those alone, "
        "and its rank counts the others as not hit."
    )
