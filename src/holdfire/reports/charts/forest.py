"""Where everything goes in a forest plot."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from holdfire.reports.charts.axes import LINE, linear_axis, text_width, wrap
from holdfire.reports.page.text import model_name, shortened

Lines = list[tuple[float, str]]
"""Each line of a text, after its baseline."""

_GAP = 18
_BOLD = 1.07
_NOTE_SIZE = 11.5


@dataclass(frozen=True)
class Estimate:
    """One line of a forest plot. With no value, only its label and its note are drawn."""

    label: str
    value: float | None
    low: float | None = None
    high: float | None = None
    note: str = ""
    """Printed beside the line: the figure, its count, its failures. It may hold line breaks."""
    group: str = ""
    """A heading over this line and those after it that have the same."""
    flagged: bool = False
    simulated: bool = False
    """Adds "(simulated)" to the label."""
    detail: str = ""
    """More text for hover, focus or tap."""

    @property
    def name(self) -> str:
        return model_name(shortened(self.label, 200), self.simulated)


@dataclass(frozen=True)
class PlacedRow:
    estimate: Estimate
    top: float
    height: float
    y: float
    x: float | None
    low: float | None
    high: float | None
    label: Lines
    note: Lines
    tip: str


class Forest:
    """Labels, intervals and notes in three columns; or, where that leaves no room, each interval under its text."""

    def __init__(
        self,
        estimates: Sequence[Estimate],
        width: int,
        *,
        axis: str,
        spell: Callable[[float], str],
        reference: float | None,
        limits: tuple[float, float] | None,
        flag_label: str,
    ) -> None:
        self.width, self._spell = width, spell
        self._divide(estimates)
        known = [reference, *(value for row in estimates for value in (row.value, row.low, row.high))]
        steps = max(2, min(6, int((self.right - self.left) / 44)))
        self._axis = linear_axis([value for value in known if value is not None], steps, limits)
        self.ticks = [(self._x(tick), spell(tick)) for tick in self._axis.ticks]
        self.reference = self._x(reference)

        self.top = 4.0 if reference is None else 18.0
        self.headings: list[tuple[float, str, int]] = []
        self.rows: list[PlacedRow] = []
        self.bottom = self._place(estimates) + 4

        self.axis = wrap(axis, width, 12)
        half = max((text_width(line, 12) for line in self.axis), default=0) / 2
        self.axis_x = round(min(max((self.left + self.right) / 2, half), width - half))
        below = self.bottom + 24 + LINE * len(self.axis)
        legend = wrap(flag_label, width - _GAP, _NOTE_SIZE) if any(row.flagged for row in estimates) else []
        self.legend = _lines(legend, below + 4)
        self.height = below + LINE * len(legend) + 6

    def _divide(self, estimates: Sequence[Estimate]) -> None:
        self.indent = 10 if any(row.group for row in estimates) else 0
        labels = max((text_width(row.name) * (_BOLD if row.flagged else 1) for row in estimates), default=0)
        notes = max((text_width(line, _NOTE_SIZE) for row in estimates for line in row.note.splitlines()), default=0)
        self.stacked = self.width < 500 and self.indent + labels + notes + 2 * _GAP > 0.66 * self.width
        spare = self.width - self.indent - labels - 8
        self._note_width = min(notes, max(spare, 0.45 * self.width) if self.stacked else 0.3 * self.width)
        self.note_x = round(self.width - self._note_width)
        if self.stacked:
            self._label_width = self.note_x - self.indent - 7.0
            self.left, self.right = _GAP, self.width - _GAP
        else:
            self._label_width = min(labels, 0.4 * self.width if self.width >= 500 else labels)
            self.left, self.right = round(self.indent + self._label_width + _GAP), self.note_x - _GAP

    def _place(self, estimates: Sequence[Estimate]) -> float:
        top, group = self.top, ""
        for estimate in estimates:
            if estimate.group != group:
                group = estimate.group
                heading = wrap(group, self.width / _BOLD)
                top += 8 if self.rows else 0
                self.headings += [(y, line, round(text_width(line) * _BOLD)) for y, line in _lines(heading, top + 2)]
                top += LINE * len(heading) + 5
            self.rows.append(self._row(estimate, top))
            top += self.rows[-1].height
        return top

    def _row(self, estimate: Estimate, top: float) -> PlacedRow:
        label = wrap(estimate.name, self._label_width / (_BOLD if estimate.flagged else 1))
        note = wrap(estimate.note, self._note_width, _NOTE_SIZE)
        text_height = LINE * max(len(label), len(note), 1)
        height = text_height + (21 if self.stacked else 7)

        def beside(lines: list[str]) -> Lines:
            return _lines(lines, top + (2 if self.stacked else (height - LINE * len(lines)) / 2))

        figure = "no estimate" if estimate.value is None else self._spell(estimate.value)
        if estimate.value is not None and estimate.low is not None and estimate.high is not None:
            figure += f" (95% interval {self._spell(estimate.low)} to {self._spell(estimate.high)})"
        return PlacedRow(
            estimate=estimate,
            top=top,
            height=height,
            y=top + (height - 11 if self.stacked else height / 2),
            x=self._x(estimate.value),
            low=self._x(estimate.low),
            high=self._x(estimate.high),
            label=beside(label),
            note=beside(note),
            tip=f"{estimate.name}: {figure}\n{estimate.detail}".strip(),
        )

    def _x(self, value: float | None) -> float | None:
        return None if value is None else self._axis.position(value, self.left, self.right)


def _lines(lines: Sequence[str], top: float) -> Lines:
    return [(top + 11.5 + LINE * index, line) for index, line in enumerate(lines)]
