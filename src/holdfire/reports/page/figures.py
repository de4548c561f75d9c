"""What a page is made of, as data. The templates draw it, and the terminal and summary.md print its tables."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal
from urllib.parse import urlencode

from holdfire.reports.conversation import Message
from holdfire.reports.page.text import counted, interval, percent, points
from holdfire.stats.intervals import Difference, Rate
from holdfire.stats.measures import Headline

Span = tuple[float, float]
Tone = Literal["", "bad", "good", "unknown", "clear"]
POINTS = (-1.0, 1.0)


@dataclass(frozen=True)
class Cell:
    """One figure. With an `interval`, it is drawn as a dot on its column's axis."""

    text: str
    detail: str = ""
    link: str = ""
    value: float | None = None
    """What it sorts by, and where its dot is."""
    interval: Span | None = None
    bounds: Span | None = None
    reference: float | None = None
    """A value to read the dot against, such as no change."""
    tone: Tone = ""
    note: str = ""
    """What must be read with the figure, such as its failures or a broken limit."""
    note_link: str = ""

    def __str__(self) -> str:
        return self.text + (f" ({self.detail})" if self.detail else "") + (f"; {self.note}" if self.note else "")

    def noted(self, note: str, tone: Tone) -> "Cell":
        return replace(self, note="; ".join(filter(None, [note, self.note])), tone=tone)


NOT_RUN = Cell("not measured", "it was not run", tone="unknown")


@dataclass(frozen=True)
class Column:
    title: str
    hint: str = ""
    axis: Span = (0.0, 1.0)
    limits: tuple[float, ...] = ()
    name: str = ""
    """Its heading in the terminal, if not its title."""
    group: str = ""
    in_study: bool = False
    """Whether the scorecard of a study has it too."""


@dataclass
class Table:
    """A line for each model. Where there are few models and many columns, the page turns it on its side."""

    title: str
    caption: str = ""
    folded: bool = False
    heading: str = "Model"
    columns: dict[Column, None] = field(default_factory=dict)
    lines: dict[str, dict[Column, Cell]] = field(default_factory=dict)
    unranked: Collection[str] = ()
    """The last lines, which stand apart so that nobody takes their place for a rank."""

    def put(self, line: str, column: Column, cell: Cell) -> None:
        self.columns[column] = None
        self.lines.setdefault(line, {})[column] = cell

    def as_text(self) -> tuple[list[str], list[list[str]]]:
        columns = [f"{column.group} {column.name or column.title}".strip() for column in self.columns]
        rows = []
        for name, cells in self.lines.items():
            label = f"{name} (not ranked)" if name in self.unranked else name
            rows.append([label, *(str(cells.get(column, "–")) for column in self.columns)])
        return [self.heading.lower(), *columns], rows


@dataclass(frozen=True)
class Scatter:
    """Each model's `x` and `y`, with their intervals. Both are placed as shares of their axis."""

    title: str
    x_axis: str
    y_axis: str
    points: dict[str, tuple[Cell, Cell]]
    caption: str = ""
    x_ticks: Sequence[str] = ("0%", "25%", "50%", "75%", "100%")
    """The labels along the x axis, which are spaced evenly."""
    limits: tuple[Sequence[float], Sequence[float]] = ((), ())
    """The study's limits on `x`, and those on `y`."""
    corners: Sequence[str] = ()
    """The words for the top left, top right, bottom left and bottom right."""


@dataclass(frozen=True)
class Gallery:
    """Pictures with marks, each with a caption and a link."""

    title: str
    tiles: Sequence[tuple[Message, str, str]]
    caption: str = ""


@dataclass(frozen=True)
class Finding:
    """A whole sentence, and the address of the replies behind it."""

    text: str
    kind: Literal["found", "concern", "not measured"] = "found"
    link: str = ""
    benchmark: str = ""
    """The benchmark that it is about, on a page that has several."""


@dataclass(frozen=True)
class Section:
    title: str
    text: str = ""
    figures: Sequence[Table | Scatter | Gallery] = ()
    findings: Sequence[Finding] = ()
    link: str = ""
    """The page that it sums up, and that its links lead into."""


def replies_link(variant: str | None = None, **filters: str | Sequence[str]) -> str:
    """Return what follows report.html in the address of some replies. A row must have one of each filter's values."""
    chosen = {"variant": variant, **filters} if variant else filters
    return f"#replies?{urlencode(chosen, doseq=True, errors='backslashreplace')}"


def rate_cell(rate: Rate, link: str = "", digits: int = 0) -> Cell:
    if rate.value is None:
        return Cell("not measured", tone="unknown")
    detail = f"{interval(rate.low, rate.high, digits)}, {rate.count:,} of {rate.n:,}"
    return Cell(percent(rate.value, digits), detail, link, rate.value, (rate.low, rate.high))


def headline_cell(headline: Headline, digits: int = 0, /, **filters: str) -> Cell:
    """Return a cell that opens the rows that it counts or, if there are none, those that it could have counted."""
    rate, failed = headline.rate, headline.failed

    def link(reading: str) -> str:
        return replies_link(headline.variant, **filters, measure=headline.measure.name, counted=reading)

    if not headline.is_measured:
        why = headline.not_measured or (counted(failed, "failed request") if failed else "no reply is of this kind")
        text, _, detail = why.partition(": ") if ": " in why else ("not measured", "", why)
        return Cell(text, detail, link("") if failed or rate.n else "", tone="unknown")
    cell = rate_cell(rate, link("yes" if rate.count else "no"), digits)
    if not failed:
        return cell
    note = f"{interval(*headline.bounds)} with {failed:,} unknown"
    return replace(cell, bounds=headline.bounds, note=note, note_link=link("unknown"))


def change_cell(change: Difference, detail: str, link: str = "") -> Cell:
    """Return a cell for a column whose axis is `POINTS`."""
    span = f"{points(change.low)} to {points(change.high)}"
    return Cell(points(change.value), f"{span}; {detail}", link, change.value, (change.low, change.high), reference=0)
