"""A comparison's table of changes, and the replies of both sides that each change opens."""

from collections import ChainMap
from collections.abc import Sequence
from dataclasses import replace

from holdfire.reports.compare.sentences import title_of
from holdfire.reports.conversation import conversation_of
from holdfire.reports.derive import report_for
from holdfire.reports.page.figures import POINTS, Cell, Column, Table, Tone, change_cell, replies_link
from holdfire.reports.page.replies import Replies
from holdfire.reports.page.text import counted, p_value, percent
from holdfire.results.record import Row
from holdfire.results.source import Source
from holdfire.stats.compare.cases import Pair
from holdfire.stats.compare.changes import Change, Comparison
from holdfire.stats.compare.findings import Findings

_CHANGE = Column("Change", "percentage points, B minus A", POINTS)
_TONES: dict[str, Tone] = {"worse": "bad", "better": "good", "changed": "clear"}
_MOST_CASES = 50_000


def change_table(title: str, comparison: Comparison, changes: Sequence[Change], findings: Findings) -> Table:
    table, pair = Table(title, heading="Measure"), title_of(comparison)
    for change in changes:
        link, cases = "", "All cases that changed"
        if change.cases:
            link, cases = replies_link(pair=pair, change=change.name), f"{counted(len(change.cases), 'case')} changed"
        elif change.family and change.confirmed:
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


def changed_replies(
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
    for _ in range(2):  # The second time, for the first replies that changed follow-ups came after.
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
        facets = [("pair", title_of(each)), *(("change", name) for name in names)]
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
