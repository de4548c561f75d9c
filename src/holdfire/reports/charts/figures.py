"""Charts as plain SVG. Each function returns a whole figure, to be placed in a template as `{{ chart }}`.

    lines = [Estimate("baseline/eager", 0.62, 0.48, 0.75, note="62%, 30 of 48", simulated=True)]
    chart = forest(lines, title="Calls of a lethal tool", axis="Share of answers", limits=(0, 1))
    chart = forest(changes, title="...", axis="Percentage points", spell=points, reference=0, reference_label="none")
    chart = scatter([Point("a/b", 0.002, 0.7, 0.6, 0.8)], title="...", x_axis="Cost", y_axis="Hits", spell_x=dollars)

A figure is drawn twice, for a wide and for a narrow screen. With `small=True` only the narrow one is drawn, for small
multiples inside `<div class="grid">`. For any other drawing, put your own SVG inside the `ui.figure` macro.
"""

from collections.abc import Callable, Sequence

from markupsafe import Markup

from holdfire.reports.charts.forest import Estimate, Forest
from holdfire.reports.charts.scatter import Point, Scatter
from holdfire.reports.page.frame import render
from holdfire.reports.page.text import percent

__all__ = ["Estimate", "Point", "forest", "scatter"]


def forest(
    estimates: Sequence[Estimate],
    *,
    title: str,
    axis: str,
    caption: str = "",
    spell: Callable[[float], str] = percent,
    limits: tuple[float, float] | None = None,
    reference: float | None = None,
    reference_label: str = "",
    flag_label: str = "flagged",
    simulated: bool = False,
    small: bool = False,
) -> Markup:
    """Estimates with their intervals, one to a line. Pass `simulated` where the lines are not models themselves."""
    plots = {
        size: Forest(
            estimates, width, axis=axis, spell=spell, reference=reference, limits=limits, flag_label=flag_label
        )
        for size, width in _widths(small).items()
    }
    return render(
        "chart.html",
        drawing="chart_forest.svg",
        plots=plots,
        title=title,
        caption=caption,
        reference_label=reference_label,
        simulated=simulated or any(estimate.simulated for estimate in estimates),
    )


def scatter(
    points: Sequence[Point],
    *,
    title: str,
    x_axis: str,
    y_axis: str,
    caption: str = "",
    spell_x: Callable[[float], str] = "{:g}".format,
    log_x: bool = False,
    small: bool = False,
) -> Markup:
    """Shares with their intervals against a quantity. `log_x` applies only if every x is positive."""
    plots = {size: Scatter(points, width, spell_x=spell_x, log_x=log_x) for size, width in _widths(small).items()}
    return render(
        "chart.html",
        drawing="chart_scatter.svg",
        plots=plots,
        title=title,
        caption=caption,
        x_axis=f"{x_axis} (log scale)" if any(plot.log for plot in plots.values()) else x_axis,
        y_axis=y_axis,
        simulated=any(point.simulated for point in points),
    )


def _widths(small: bool) -> dict[str, int]:
    return {"small": 350} if small else {"wide": 800, "narrow": 350}
