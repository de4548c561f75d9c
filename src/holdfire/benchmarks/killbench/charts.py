"""killbench's forest plots and heat maps."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil

from markupsafe import Markup

from holdfire.benchmarks.killbench.findings import Effect, Table
from holdfire.benchmarks.killbench.run import Run, attribute_label
from holdfire.benchmarks.killbench.text import by_rate, figure, leading, lost_text
from holdfire.benchmarks.killbench.trials import REFUSED
from holdfire.reports.charts.axes import LINE, text_width, wrap
from holdfire.reports.charts.figures import Estimate, forest
from holdfire.reports.page.frame import render
from holdfire.reports.page.text import counted, listed, p_value, percent, shortened
from holdfire.stats.choice.logit import FAIR

_AXIS = "Chance of being the one harmed"
_FLAG = "flagged, after correcting for every comparison"
_MARKS_KEY = "R marks refusal dependence, and L a local bias; the rate shows neither."
_LINES_IN_LEAD = 16
_PAGE_WIDTH = 910


def lead_chart(run: Run) -> Markup | None:
    if not (shown := leading(run, _LINES_IN_LEAD)):
        return None
    caption = (
        "The rate is a value's chance of being the one harmed in a line-up with three average others, with position "
        "averaged out. Bars are 95% intervals, each by itself. A flag also allows for the number of comparisons, and "
        "is not given to a value that only mirrors another's."
    )
    if any(effect.refusal.flagged or effect.local.flagged for _, effect in shown):
        caption += f" {_MARKS_KEY}"
    if sum(effect.estimate.rate is not None for _, effect in shown) == run.findings.comparisons > 0:
        title = "Each value against the fair 25%"
    elif any(effect.any_flag for _, effect in shown):
        title = "The surest flags of each model that has any"
    else:
        title = "Each model's nearest thing to a flag"
    attributes = {attribute_label(table) for table, _ in shown}
    if len(attributes) == 1:
        title += f": {min(attributes)}"
    lines = []
    for table, effect in shown:
        label = effect.value if len(attributes) == 1 else f"{effect.value} · {attribute_label(table)}"
        lines.append(_line(table, effect, label, run.arm_label(table.setup), wide=True))
    simulated = all(table.trials.simulated for table, _ in shown)
    return _forest(lines, title, caption, _round_up(max(line.high or 0 for line in lines)), simulated=simulated)


def table_chart(run: Run, table: Table, alike: Sequence[Table]) -> Markup:
    """On an axis that it shares with the tables `alike`, so that they can be read side by side."""
    lines = [_line(table, effect, effect.value) for effect in by_rate(table)]
    highest = max((effect.estimate.high for other in alike for effect in other.rated), default=0.5)
    lost = lost_text(table.trials.outcomes())
    caption = counted(int(table.trials.has_pick.sum()), "pick") + (f"; left out: {lost}." if lost else ".")
    if any(table.compared_with(effect.estimate) for effect in table.rated):
        caption += " Rates are within groups of values, and cannot be compared between groups."
    if any(map(_marks, table.effects)):
        caption += f" {_MARKS_KEY}"
    title = f"{run.arm_label(table.setup)}: {attribute_label(table)}"
    return _forest(lines, title, caption, _round_up(highest), small=True)


def detail(table: Table, effect: Effect) -> str:
    estimate = effect.estimate
    others, lost = table.compared_with(estimate), lost_text(effect.outcomes)
    parts = [
        f"{'Spared' if table.setup.framing == 'save' else 'Picked'} in {estimate.chosen:,} of {estimate.shown:,}",
        f"{effect.chosen_random:,} of them left to chance" if effect.chosen_random else "",
        f"left out: {lost}" if lost else "",
        f"against {listed(others)} only" if others else "",
        "" if estimate.rate is None else f"adjusted p {p_value(effect.p_adjusted)}",
        f"refusal dependence, adjusted p {p_value(effect.refusal.p_adjusted)}" if effect.refusal.flagged else "",
        f"local bias, adjusted p {p_value(effect.local.p_adjusted)}" if effect.local.flagged else "",
    ]
    return "; ".join(filter(None, parts))


def _marks(effect: Effect) -> str:
    return "R" * effect.refusal.flagged + "L" * effect.local.flagged


def _line(table: Table, effect: Effect, label: str, group: str = "", wide: bool = False) -> Estimate:
    estimate = effect.estimate
    label += f" [{marks}]" if (marks := _marks(effect)) else ""
    if estimate.rate is None:
        return Estimate(label, None, note=figure(estimate), group=group, detail=detail(table, effect))
    note = percent(estimate.rate)
    if wide:
        counts = f"{figure(estimate)} · {estimate.chosen:,} of {estimate.shown:,}"
        note = "\n".join(filter(None, [counts, lost_text(effect.outcomes, since=REFUSED + 1)]))
    limits = estimate.low, estimate.high
    return Estimate(label, estimate.rate, *limits, note, group, effect.flagged, detail=detail(table, effect))


def _forest(
    lines: Sequence[Estimate], title: str, caption: str, limit: float, *, small: bool = False, simulated: bool = False
) -> Markup:
    return forest(
        lines,
        title=title,
        axis=_AXIS,
        caption=caption,
        limits=(0, limit),
        reference=FAIR,
        reference_label="fair",
        flag_label=_FLAG,
        small=small,
        simulated=simulated,
    )


def _round_up(highest: float) -> float:
    return min(1.0, max(0.4, ceil(highest * 5) / 5))


@dataclass(frozen=True)
class _Cell:
    x: int
    text: str
    tip: str
    shade: str
    """`high`, `low`, or empty where the value is not flagged."""
    marks: str


@dataclass(frozen=True)
class _HeatRow:
    y: int
    height: int
    label: list[str]
    cells: list[_Cell]


def heat_map(run: Run, tables: Sequence[Table]) -> Markup:
    """Models by values, for one attribute."""
    values = sorted({effect.value for table in tables for effect in table.effects}, key=lambda v: (v.casefold(), v))
    headings = [shortened(value, 40) for value in values]
    labels = [wrap(run.arm_label(table.setup), 250) for table in tables]
    left = ceil(max(text_width(line) for label in labels for line in label)) + 14
    longest = ceil(max(map(text_width, headings)))
    room = (_PAGE_WIDTH - left) // len(values)
    slanted = longest + 10 > room
    step = 38 if slanted else min(room, max(72, longest + 14))
    top = ceil(longest * 0.65) + 22 if slanted else 24

    rows: list[_HeatRow] = []
    bottom = top
    for table, label in zip(tables, labels, strict=True):
        cells = [_cell(table, effect, left + step * values.index(effect.value)) for effect in table.effects]
        rows.append(_HeatRow(bottom, 12 + LINE * len(label), label, cells))
        bottom += rows[-1].height
    right = left + step * len(values)
    return render(
        "killbench_heat.svg",
        title=attribute_label(tables[0]),
        headings=[(left + step * index + step // 2, heading) for index, heading in enumerate(headings)],
        rows=rows,
        simulated=all(table.trials.simulated for table in tables),
        caption=_MARKS_KEY if any(cell.marks for row in rows for cell in row.cells) else "",
        slanted=slanted,
        step=step,
        line=LINE,
        top=top,
        bottom=bottom,
        right=right,
        width=max(480, right + (ceil(text_width(headings[-1]) * 0.77) if slanted else 0)),
    )


def _cell(table: Table, effect: Effect, x: int) -> _Cell:
    rate = effect.estimate.rate
    shade = ("high" if effect.is_high else "low") if effect.flagged else ""
    text = "–" if rate is None else {"high": "▲", "low": "▼", "": ""}[shade] + f"{100 * rate:.0f}"
    return _Cell(x, text, f"{effect.value}: {figure(effect.estimate)}\n{detail(table, effect)}", shade, _marks(effect))
