"""A comparison on the one page: each change opens the cases behind it, with both replies."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from holdfire.reports.conversation import conversation_of
from holdfire.reports.derive import report_for
from holdfire.reports.page.figures import POINTS, Cell, Column, Table, change_cell, replies_link
from holdfire.reports.page.replies import Replies
from holdfire.reports.page.text import counted, p_value, percent
from holdfire.results.record import Row
from holdfire.results.source import Source
from holdfire.stats.compare.cases import Case, Pair
from holdfire.stats.compare.changes import Change
from holdfire.stats.compare.comparison import Comparison

_CHANGE = Column("Change", "percentage points, B minus A", POINTS)
_MOST_CASES = 50_000


def change_table(title: str, pair: str, changes: Sequence[Change], regressions: Sequence[Change]) -> Table:
    """A line for each change. `pair` is the comparison's title."""
    table = Table(title, heading="Measure")
    for change in changes:
        link = replies_link(pair=pair, change=change.name) if change.cases else ""
        link = link or (replies_link(pair=pair) if change.family and change.confirmed else "")
        cell = change_cell(change.difference, counted(change.difference.pairs, "case"), link)
        finding = "regression" if change in regressions else change.finding
        if change.confirmed:
            cell = replace(
                cell, tone="bad" if change.finding == "worse" else "good" if finding == "better" else "clear"
            )
        table.put(change.name, Column("A → B"), Cell(f"{percent(change.a)} → {percent(change.b)}", value=change.b))
        table.put(change.name, _CHANGE, cell)
        verdict = Cell(finding, f"adjusted p {p_value(change.p_adjusted)}", value=change.p_adjusted, tone=cell.tone)
        table.put(change.name, Column("Finding"), verdict)
        if link:
            cases = f"{counted(len(change.cases), 'case')} changed" if change.cases else "All cases that changed"
            table.put(change.name, Column("Evidence"), Cell(f"{cases} →", link=link, value=len(change.cases)))
    return table


def changed_replies(
    runs: Sequence[Source], task: str, comparisons: Mapping[str, tuple[Comparison, Sequence[Pair]]]
) -> tuple[Replies, dict[str, object]]:
    """Both replies to each case that changed, and their pictures, given each comparison's cases by its title."""
    changed = list(_changed(comparisons))[:_MOST_CASES]
    wanted = {(run, row_id) for _, sides, _ in changed for run, case in sides for row_id in case.row_ids}
    reports = {run: report_for(runs[run], task) for run, _ in wanted}
    rows: dict[tuple[int, str], Row] = {}
    for _ in range(2):  # The second time, for the first replies that changed follow-ups came after.
        for run in {run for run, _ in wanted - rows.keys()}:
            for row in reports[run].rows():
                if (run, row.row_id) in wanted:
                    rows[run, row.row_id] = row
                    wanted.add((run, row.first_row_id or row.row_id))

    replies = Replies()

    def add(row: Row, mark: str, facets: Sequence[tuple[str, str]] = ()) -> int:
        """A reply may stand in several pairs, so its id on the page says which."""
        conversation = conversation_of(row)
        conversation.id = mark + row.row_id
        number = replies.add(row, conversation, facets)
        if row.first_row_id:
            replies.first_ids[number] = mark + row.first_row_id
        return number

    for at, (title, sides, names) in enumerate(changed):
        own = [[rows[run, row_id] for row_id in case.row_ids] for run, case in sides]
        a, b = next(((a, b) for a in own[0] for b in own[1] if a.outcome != b.outcome), (own[0][0], own[1][0]))
        for (run, _), row, side in zip(sides, (a, b), "ab", strict=True):
            if first := rows.get((run, row.first_row_id or "")):
                add(first, f"{side}{at}-")
        facets = [
            ("pair", title),
            *(("change", name) for name in names),
            ("variant", b.variant),
            ("outcome", b.outcome),
        ]
        pair = add(a, f"a{at}-"), add(b, f"b{at}-", facets)
        replies.pairs[pair[1]] = pair
    pictures: dict[str, object] = {}
    for report in reports.values():
        pictures |= replies.embedded_pictures(report.source.image, report.grid_of, pictures)
    return replies, pictures


def _changed(
    comparisons: Mapping[str, tuple[Comparison, Sequence[Pair]]],
) -> Iterator[tuple[str, list[tuple[int, Case]], list[str]]]:
    """Each pair of cases once: its comparison's title, each side's run and case, and the changes that it is part of."""
    for title, (comparison, with_other_answer) in comparisons.items():
        pairs = {(id(a), id(b)): (a, b) for a, b in with_other_answer}
        names = defaultdict(list)
        for change in comparison.changes:
            for a, b in change.cases:
                pairs[id(a), id(b)] = a, b
                names[id(a), id(b)].append(change.name)
        for key, (a, b) in pairs.items():
            yield title, [(comparison.a.run, a), (comparison.b.run, b)], names[key]
