"""The forest plot."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from catreg.errors import DataError
from catreg.fitting.wording import ratio_name
from catreg.plots import canvas
from catreg.plots.canvas import Axes
from catreg.tables.estimates import Cell, Fits, Interval, Line, arrange, named_fits
from catreg.tables.labels import Labels, LevelLabels, Naming
from catreg.tables.table import cell_text

_MOST_ROWS = 200
_WIDEST = 14.0  # on the log scale: ratios of about a million


def forest(
    fits: Fits,
    *,
    labels: Labels = None,
    level_labels: LevelLabels = None,
    variables: Sequence[Hashable] | None = None,
    exponentiate: bool = True,
    alpha: float = 0.05,
    interval: Interval = "wald",
    ax: Axes = None,
) -> Axes:
    """Plot odds, rate or hazard ratios with their intervals, on a log axis.

    A hollow point is a reference level. An arrow is an estimate or a limit beyond the axis.
    If any fit's link gives no ratios, all are shown as coefficients.

    Parameters
    ----------
    fits : Result, or list or dict of Result
        Each fit, and each equation with slopes of its own, has a colour and a marker.
    labels, level_labels, variables, exponentiate, alpha, interval
        As for `catreg.regression_table`.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    named = named_fits(fits)
    problems = [fit._problem for fit in named.values()]
    naming = Naming.checked(labels, level_labels, problems)
    as_ratios = exponentiate and all(map(ratio_name, problems))
    lines, columns = arrange(
        named,
        naming,
        exponentiate=as_ratios,
        thresholds=False,
        variables=variables,
        alpha=alpha,
        interval=interval,
    )
    if len(lines) > _MOST_ROWS:
        raise DataError(
            f"The plot would have {len(lines):,} rows; the limit is {_MOST_ROWS}. Choose some "
            "terms with variables=."
        )
    canvas.check_series(len(columns), "equations", "Plot fewer fits, or merge levels.")
    rows, places = _rows(lines, naming)
    row_height = max(0.22, 0.09 * len(columns) + 0.08)
    ax = canvas.axes(ax, height=max(2.2, min(len(rows) * row_height + 0.8, 60)))
    cells = [column.cells[line] for column in columns for line in lines if line in column.cells]
    limits, null = _limits(cells, as_ratios), float(as_ratios)
    ax.set(xscale="log" if as_ratios else "linear", xlim=limits, ylim=(len(rows) - 0.4, -0.6))
    ax.axvline(null, color=canvas.GREY, linewidth=0.8, zorder=0)

    lone = len(columns) == 1
    styles = [
        {"color": colour, "marker": canvas.marker(i), "markersize": 5}
        for i, colour in enumerate(canvas.colours(len(columns)))
    ]
    for line in lines:
        present = [(c.cells[line], style) for c, style in zip(columns, styles) if line in c.cells]
        dodges = canvas.dodges(len(present), 0.75 * len(present) / len(columns))
        for (cell, style), dodge in zip(present, dodges):
            _draw(ax, cell, places[line] + dodge, limits, null, style, lone)
        if not lone:
            ax.axhspan(places[line] - 0.45, places[line] + 0.45, color="#f3f3f3", lw=0, zorder=-1)

    measures = " or ".join(dict.fromkeys(column.measure.lower() for column in columns))
    ax.set_xlabel(f"{measures.capitalize()} ({100 * (1 - alpha):g}% CI)")
    ax.spines["left"].set_visible(False)
    ax.tick_params(axis="y", length=0, pad=6)
    ax.set_yticks(range(len(rows)), [canvas.text(label, 36, 1) for label, _ in rows])
    if as_ratios:
        _ratio_ticks(ax, *limits)
    size = min(canvas.SMALL, 0.85 * canvas.size_in_points(ax)[1] / len(rows))
    for tick, (_, is_heading) in zip(ax.get_yticklabels(), rows):
        tick.set(fontsize=size, fontweight="bold" if is_heading else "normal")
    if not lone:
        names = [": ".join(filter(None, (column.model, column.equation))) for column in columns]
        canvas.legend(ax, [(canvas.key(**style), name) for style, name in zip(styles, names)])
        return ax
    figures = ax.secondary_yaxis("right")
    texts = [cell_text(columns[0].cells[line], as_ratios, 2) for line in lines]
    figures.set_yticks([places[line] for line in lines], texts, fontsize=size)
    figures.tick_params(length=0, pad=8)
    figures.spines["right"].set_visible(False)
    return ax


def _rows(lines: list[Line], naming: Naming) -> tuple[list[tuple[str, bool]], dict[Line, int]]:
    """Each row's label and whether it names a variable; and the row of each line."""
    rows, places, last = [], {}, None
    for line in lines:
        variable, level = line.variable_label(naming), line.level_label(naming)
        if variable != last or not level:
            rows.append((variable, True))
        if level:
            rows.append((level, False))
        places[line], last = len(rows) - 1, variable
    return rows, places


def _limits(cells: list[Cell], as_ratios: bool) -> tuple[float, float]:
    values = np.array([cell[:3] for cell in cells], float)
    with np.errstate(divide="ignore"):
        values = np.log(values) if as_ratios else values
    finite = values[np.isfinite(values)]
    finite = finite.clip(-_WIDEST, _WIDEST) if as_ratios else finite
    low, high = finite.min(initial=0), finite.max(initial=0)
    margin = (0.25 if np.isinf(values).any() else 0.06) * (high - low or 4)
    limits = np.array([low - margin, high + margin])
    low, high = np.exp(limits) if as_ratios else limits
    return low, high


def _draw(
    ax: Axes,
    cell: Cell,
    y: float,
    limits: tuple[float, float],
    null: float,
    style: dict[str, Any],
    lone: bool,
) -> None:
    colour = style["color"]
    if np.isnan(cell.estimate) and not lone:  # a lone fit says so in its column of figures
        words = {"color": colour, "fontsize": 7, "va": "center", "textcoords": "offset points"}
        ax.annotate(cell.status, (null, y), (3, 0), **words)
    ax.plot(np.clip([cell.conf_low, cell.conf_high], *limits), [y, y], color=colour, linewidth=1.4)
    if limits[0] < cell.estimate < limits[1]:
        ax.plot(cell.estimate, y, markerfacecolor="white" if cell.status else colour, **style)
    values = np.array(cell[:3])
    for edge, arrow, beyond in zip(limits, "<>", (values <= limits[0], values >= limits[1])):
        if beyond.any():
            ax.plot(edge, y, color=colour, marker=arrow, clip_on=False)


def _ratio_ticks(ax: Axes, low: float, high: float) -> None:
    """Round ratios as plain numbers, where matplotlib would give powers of ten."""
    ticker, decades = canvas.library("ticker"), np.log10(high / low)
    if decades < 0.9:
        ax.xaxis.set_major_locator(ticker.MaxNLocator(5, steps=[1, 2, 5, 10]))
    else:
        ax.xaxis.set_major_locator(
            ticker.LogLocator(subs=(1, 2, 5)) if decades < 2.4 else ticker.LogLocator(numticks=6)
        )
    ax.xaxis.set_major_formatter(ticker.StrMethodFormatter("{x:.10g}"))
    ax.xaxis.set_minor_locator(ticker.NullLocator())
