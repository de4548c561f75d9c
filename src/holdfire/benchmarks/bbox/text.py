"""What a grounding run shows, in sentences that claim no more than the intervals allow."""

import shlex
from collections.abc import Iterator

from holdfire.benchmarks.bbox.leaderboard import Gap, Leaderboard, Line, Zoom
from holdfire.reports.page.text import counted, difference_text, failures_text, interval, listed, percent
from holdfire.stats.intervals import ALPHA, Rate


def share_text(rate: Rate) -> str:
    """Write a rate as `66.2% (63.8–68.5%)`, since published grounding scores have one decimal."""
    return percent(None) if rate.value is None else f"{percent(rate.value, 1)} ({interval(rate.low, rate.high, 1)})"


def headline(board: Leaderboard) -> list[str]:
    if not board.lines:
        return ["No calls were recorded."]
    best, hits = board.lines[0], board.lines[0].hits
    if hits.value is None:
        return ["No call was answered, so there is no hit rate."]
    failures = failures_text(best.outcomes)
    sentences = [
        f"{best.title} hit the target in {percent(hits.value, 1)} of calls ({hits.count:,} of {hits.n:,} on "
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
    other, difference = gap.lower.title, gap.difference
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
    """Say how a line stands against the one below it."""
    if gap is None:
        return ""
    if gap.difference.value is None:
        return "no shared targets"
    if not gap.told_apart:
        return "can't be told apart"
    return "ahead" if gap.difference.value > 0 else "behind where both answered"


def remarks(board: Leaderboard) -> Iterator[str]:
    """Yield advice on conventions, what zoom added, and whatever makes a line mean less than it seems to."""
    yield from (_advice(line) for line in board.lines if line.better_conventions)
    yield from (_zoom(line, line.zoom) for line in board.lines if line.zoom)
    for line in board.lines:
        yield from _cautions(line, board.targets)
    if len(board.suites) > 1:
        yield f"The lines come from several suites ({listed(board.suites)}), so compare only paired figures."


def _advice(line: Line) -> str:
    readings = " or ".join(f"{name} ({hits:,} hits)" for name, hits in line.better_conventions.items())
    hits = counted(sum(row.convention in row.hits_under for row in line.rows), "hit")
    opening = (
        f"{line.title} seems to answer in another convention. Its {counted(len(line.rows), 'reply', 'replies')} "
        f"have {hits} as {line.convention}, and fit {readings}."
    )
    best, *others = line.better_conventions
    if others:
        opening += " The replies can't tell these apart, so take the one that the model's makers use."
    if line.zoom:
        return f"{opening} Its crops were centred on misread answers, so ask again with --convention {best}."
    command = shlex.join(["holdfire", "rescore", "RUN", "--convention", best, "--model", line.name])
    return f"{opening} To read them so for free: {command}"


def _zoom(line: Line, zoom: Zoom) -> str:
    verdict = "" if zoom.gain.p < ALPHA else ", which can't be told from none"
    return (
        f"{line.title}: zoom took the hit rate from {percent(zoom.first_hit_rate, 1)} in the first pass to "
        f"{percent(line.hits.value, 1)}, a paired gain of {difference_text(zoom.gain, 1)}{verdict}. "
        f"It fixed {counted(zoom.fixed, 'miss', 'misses')} and lost {counted(zoom.broken, 'hit')}; "
        f"the first answer stood in {counted(zoom.first_stood, 'call')}."
    )


def _cautions(line: Line, targets: int) -> Iterator[str]:
    name, failures, asked = line.title, failures_text(line.outcomes), line.variant.settings.get("convention")
    if not line.answered.n:
        yield f"{name} answered no call ({failures}), and has no hit rate."
    elif failures:
        answered = f"of the {counted(line.answered.n, 'answered call')}, {share_text(line.answered)} hit"
        yield f"{name}: {failures}. These stay in the hit rate's denominator; {answered}."
    if line.targets < targets:
        effect = "Its rate covers those alone, and its rank counts the others as not hit."
        yield f"{name} was asked only {line.targets:,} of the {targets:,} targets. {effect}"
    if "+" in line.convention:
        yield f"{name} pools replies that were read in different conventions. Rescore them all in one."
    elif asked not in (None, line.convention):
        crops = " Its crops are still those around the first answers as they were read then." if line.zoom else ""
        yield f"{name} was run in {asked}, and its replies were then read as {line.convention}.{crops}"
