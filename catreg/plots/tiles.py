"""The mosaic plot."""

import math
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from catreg.arrays import Floats
from catreg.data.options import as_list
from catreg.errors import DataError, listing
from catreg.fitting.result import Result
from catreg.formula.expression import columns_of
from catreg.plots import canvas
from catreg.plots.canvas import Axes
from catreg.plots.groups import counts_by_row, grouped, naming_for, pooled
from catreg.tables.labels import Labels, LevelLabels

_SIDES = ("top", "left", "bottom", "right")
_MOST_CELLS = 2_000
_BOUNDS = (-4, -2, 2, 4)
# ColorBrewer's orange to purple, which stays apart under colour blindness.
_SHADES = {
    "below -4": "#b35806",
    "-4 to -2": "#fdb863",
    "-2 to 2": "#e8e8e8",
    "2 to 4": "#b2abd2",
    "above 4": "#542788",
}


def mosaic(
    fit: Result,
    columns: Sequence[Hashable] | None = None,
    *,
    labels: Labels = None,
    level_labels: LevelLabels = None,
    ax: Axes = None,
) -> Axes:
    """Plot a table as tiles with areas in proportion to its counts, shaded by a fit's residuals.

    The residual is Pearson's, (observed - fitted) / sqrt(fitted), with both counts added up over
    the columns that are not shown. A dot is a cell with no count.

    Parameters
    ----------
    fit : Result
    columns : list of str, optional
        The columns to split by, in order; a categorical response comes after them, and makes at
        most four in all. By default, those that form the strata, or else the predictors.
    labels, level_labels : dict, optional
        Names for variables and levels, as for `catreg.regression_table`.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    naming, problem = naming_for(fit, labels, level_labels), fit._problem
    sample = problem.sample.held("a mosaic")
    response, has_levels = sample.response, sample.response.scale != "count"
    if columns is None:
        own = columns_of(problem.variables)
        columns = own if sample.strata is None else sample.strata.columns
    columns = [
        c for c in dict.fromkeys(as_list(columns)) if not (has_levels and c == response.name)
    ]
    if not 0 < len(columns) <= len(_SIDES) - has_levels:
        raise DataError(
            f"A mosaic of this fit splits by 1 to {len(_SIDES) - has_levels} columns, not by "
            f"{listing(columns) or 'none'}. Name them in columns=."
        )
    codes, names = map(list, zip(*(grouped(sample, column, naming) for column in columns)))
    sizes = [len(levels) for levels in names]
    if (n_cells := math.prod(sizes) * len(response.levels)) > _MOST_CELLS:
        raise DataError(
            f"The mosaic would have {n_cells:,} tiles; the limit is {_MOST_CELLS:,}. Name fewer "
            "columns in columns=, or merge levels."
        )
    if has_levels:
        columns, names = [*columns, response.name], [*names, naming.response_levels(problem)]
    cell, shape = np.ravel_multi_index(codes, sizes), [len(levels) for levels in names]
    observed, fitted = (
        pooled(c, cell, math.prod(sizes)).T.reshape(shape) for c in counts_by_row(fit)
    )
    pearson = (observed - fitted) / np.sqrt(np.where(fitted > 0, fitted, np.inf))

    ax, shades = canvas.axes(ax, 7.6, 5.2), list(_SHADES.values())
    boxes, rectangle = _boxes(observed), canvas.library("patches").Rectangle
    for index in np.ndindex(*shape):
        (left, width), (top, height) = boxes[index]
        shade = shades[np.digitize(pearson[index], _BOUNDS)]
        style = {"facecolor": shade, "edgecolor": canvas.GREY, "linewidth": 0.5, "clip_on": False}
        if observed[index] > 0:
            ax.add_patch(rectangle((left, top), width, height, **style))
        elif fitted[index] > 0:
            ax.scatter(left + width / 2, top + height / 2, 18, zorder=3, **style)
    ax.set(xlim=(0, 1), ylim=(1, 0), xticks=[], yticks=[])
    ax.spines[:].set_visible(False)
    keys = [
        (rectangle((0, 0), 1, 1, fc=shade, ec=canvas.GREY), name) for name, shade in _SHADES.items()
    ]
    canvas.legend(ax, keys[::-1], "Pearson residual")
    width, height = canvas.size_in_points(ax)
    for depth, (column, levels) in enumerate(zip(columns, names)):
        length = 0.85 * (height if depth % 2 else width)  # the labels themselves take some room
        _label_side(ax, depth, naming.variable(column), levels, boxes, length)
    if len(columns) == len(_SIDES) and ax.figure.figure.get_layout_engine() is not None:
        _move_legend_past_labels(ax)
    return ax


def _boxes(counts: Floats) -> dict[tuple[int, ...], Floats]:
    """For each cell and each margin on the way to it: (start, length), across and down."""
    boxes: dict[tuple[int, ...], Floats] = {(): np.array([[0.0, 1.0], [0.0, 1.0]])}
    for depth, n in enumerate(counts.shape):
        for index in np.ndindex(*counts.shape[:depth]):
            totals = counts[index].reshape(n, -1).sum(axis=1)
            shares = totals / totals.sum() if totals.any() else np.full(n, 1 / n)
            start, length = boxes[index][depth % 2]
            gap = min((0.025, 0.025, 0.007, 0.007)[depth], 0.25 * length / n)
            for level, share in enumerate(shares * (length - gap * (n - 1))):
                box = boxes[*index, level] = boxes[index].copy()
                box[depth % 2] = start, share
                start += share + gap
    return boxes


def _label_side(
    ax: Axes,
    depth: int,
    title: str,
    levels: list[str],
    boxes: dict[tuple[int, ...], Floats],
    length: float,
) -> None:
    """Name the tiles that touch one side, which is `length` points long."""
    along, side = depth % 2, _SIDES[depth]
    level_of = {index: box for index, box in boxes.items() if len(index) == depth + 1}
    # The splits across this side that come earlier are taken at their first or last level.
    ends = {d: max(i[d] for i in level_of) * (depth > 1) for d in range(1 - along, depth, 2)}
    tiles = [
        (box[along, 0] + box[along, 1] / 2, box[along, 1], levels[index[-1]])
        for index, box in level_of.items()
        if all(index[d] == end for d, end in ends.items())
    ]
    size = canvas.SMALL - (depth > 1)
    texts = [canvas.text(name, 16, 2 if len(tiles) <= 8 else 1) for _, _, name in tiles]
    places = np.array([place for place, _, _ in tiles]) * length
    widths = np.array([canvas.width_in_points(text, size) + 3 for text in texts])
    turned = not along and bool((np.diff(places) < (widths[1:] + widths[:-1]) / 2).any())
    if along or turned:
        widths = np.array([1.05 * size * (text.count("\n") + 1) for text in texts])
    kept: list[int] = []
    for i in np.argsort([-extent for _, extent, _ in tiles]):  # larger tiles have first claim
        if (np.abs(places[kept] - places[i]) >= (widths[kept] + widths[i]) / 2).all():
            kept.append(i)
    kept.sort()
    strip = ax.secondary_yaxis(side) if along else ax.secondary_xaxis(side)
    axis = strip.yaxis if along else strip.xaxis
    axis.set_ticks(places[kept] / length, [texts[i] for i in kept], size=size, rotation=90 * turned)
    axis.set_label_text(canvas.text(title, 45), fontweight="bold")
    strip.tick_params(length=0)
    strip.spines[:].set_visible(False)


def _move_legend_past_labels(ax: Axes) -> None:
    overhang = ax.child_axes[-1].get_tightbbox().x1 - ax.get_window_extent().x1
    shift: Any = canvas.library("transforms").ScaledTranslation
    beyond = ax.transAxes + shift(overhang / ax.figure.dpi, 0, ax.figure.dpi_scale_trans)
    ax.get_legend().set_bbox_to_anchor((1, 1), beyond)
