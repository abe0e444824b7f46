"""Fitted probabilities against a predictor."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from catreg.data.options import as_list
from catreg.data.sample import Sample
from catreg.errors import DataError, suggestion
from catreg.fitting.result import Result
from catreg.plots import canvas
from catreg.plots.canvas import Axes
from catreg.plots.groups import factor_of, is_numeric, naming_for
from catreg.tables.labels import Labels, LevelLabels

_POINTS = 60
_MOST_NUMERIC_GROUPS = 5
_DASHES = ("-", "--", ":", "-.", (0, (8, 2)), (0, (5, 1, 1, 1, 1, 1)))


def probabilities(
    fit: Result,
    x: Hashable,
    by: Hashable | None = None,
    *,
    at: Mapping[Hashable, Any] | None = None,
    levels: Any = None,
    cumulative: bool = False,
    alpha: float = 0.05,
    labels: Labels = None,
    level_labels: LevelLabels = None,
    ax: Axes = None,
) -> Axes:
    """Plot fitted probabilities, or a loglinear model's means, against a predictor.

    They are those of ``fit.predictions``: averaged over the fitted people, with `x` and `by` set
    to each value in turn. A number gets curves with bands, and a factor points with bars.

    Parameters
    ----------
    fit : Result
    x : str
        The predictor on the horizontal axis.
    by : str, optional
        A second predictor, with curves for each of its values; for its quartiles, if it is a
        number with more than five.
    at : dict, optional
        The values of `x` or `by` to use, or one value at which to hold another predictor.
    levels : label or list, optional
        The levels of the response to show. By default, all.
    cumulative : bool
        Plot P(Y <= level).
    alpha : float
        The bands are pointwise, at the level 1 - `alpha`.
    labels, level_labels : dict, optional
        Names for variables and levels, as for `catreg.regression_table`.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    naming, problem = naming_for(fit, labels, level_labels), fit._problem
    sample, held = problem.sample, {name: as_list(value) for name, value in (at or {}).items()}
    for name in [x] if by is None else [x, by]:
        if name not in problem.input_columns:
            hint = suggestion(name, problem.input_columns)
            raise DataError(f"{name!r} is not a predictor of this fit. {hint}")
    if x == by:
        raise DataError(f"x= and by= are both {x!r}. Name two different predictors.")
    grid = {
        name: held.pop(name, []) or _values(sample, name, name == x)
        for name in (by, x)
        if name is not None
    }
    for name, values in held.items():
        if len(values) != 1:
            raise DataError(f"at= must hold {name!r} at one value. For several, pass by={name!r}.")
    smooth = len(grid[x]) > 2 and is_numeric(sample, x, grid[x])
    grid[x] = sorted(grid[x]) if smooth else grid[x]
    groups = [""] if by is None else [naming.level(by, _rounded(value)) for value in grid[by]]
    canvas.check_series(len(groups), "groups", f"Choose some, with at={{{by!r}: [...]}}.")

    table = fit.predictions(at=grid | held, cumulative=cumulative, alpha=alpha)
    known = list(table["level"].cat.categories)
    shown = known if levels is None else as_list(levels)
    for level in shown:
        if level not in known:
            raise DataError(
                f"levels= names {level!r}, which has no curve. {suggestion(level, known)}"
            )
    canvas.check_series(len(shown) * len(groups), "curves", "Choose some levels, with levels=.")
    if len(shown) > 1 and len(groups) > len(_DASHES):
        raise DataError(
            f"{by!r} has {len(groups)} groups; with several levels, the limit is "
            f"{len(_DASHES)}. Choose one level with levels=, or some groups with at=."
        )
    figures = table[["estimate", "conf_low", "conf_high"]].to_numpy()
    figures = figures.reshape(len(groups), len(grid[x]), len(known), 3)

    ax, by_level = canvas.axes(ax), len(shown) > 1
    colours = canvas.colours(len(shown) if by_level else len(groups))
    dodges = iter(canvas.dodges(len(shown) * len(groups), 0.6))
    for j, level in enumerate(shown):
        for g in range(len(groups)):
            estimate, low, high = figures[g, :, known.index(level)].T
            style = {"color": colours[j if by_level else g]} | _group_style(g, smooth)
            if smooth:
                ax.plot(grid[x], estimate, **style)
                ax.fill_between(grid[x], low, high, color=style["color"], alpha=0.18, linewidth=0)
            else:
                place = np.arange(len(estimate)) + next(dodges)
                ax.plot(place, estimate, **style)
                ax.vlines(place, low, high, color=style["color"], linewidth=1.2)

    response = sample.response
    y, relation = naming.variable(response.name), "≤" if cumulative else "="
    names = [naming.level(response.name, level) for level in shown]
    entries = [
        (canvas.key(color=colour, linewidth=4), "≤ " * cumulative + name)
        for colour, name in zip(colours, names if by_level else ())
    ]
    if by is not None:
        prefix = f"{naming.variable(by)}: " * by_level
        entries += [
            (
                canvas.key(
                    color=canvas.GREY if by_level else colours[g], **_group_style(g, smooth)
                ),
                prefix + group,
            )
            for g, group in enumerate(groups)
        ]
    if entries:
        canvas.legend(ax, entries, y if by_level else naming.variable(by))
    what = (
        f"P({y} {relation} {names[0]})"
        if response.shape != "wide"
        else f"P({'≤ ' * cumulative}{names[0]})"
    )
    if by_level:
        what = "Cumulative probability" if cumulative else "Probability"
    ax.set_ylabel(canvas.text(f"Mean {y}" if response.scale == "count" else what, 40))
    ax.set_xlabel(canvas.text(naming.variable(x), 60))
    top = None if response.scale == "count" else min(ax.get_ylim()[1], 1.02)
    ax.set_ylim(0, top, auto=None)  # a later panel that shares the axis may need more room
    if not smooth:
        canvas.label_levels(ax, [naming.level(x, _rounded(value)) for value in grid[x]])
    return ax


def _values(sample: Sample, column: Hashable, along_axis: bool) -> list[Any]:
    factor = factor_of(sample, column)
    values = list(factor.levels)
    if len(values) <= (2 if along_axis else _MOST_NUMERIC_GROUPS) or not is_numeric(
        sample, column, values
    ):
        return values
    if along_axis:
        return np.linspace(values[0], values[-1], _POINTS).tolist()
    quartiles = np.quantile(factor.codes, [0.25, 0.5, 0.75], method="nearest")
    return [values[code] for code in np.unique(quartiles)]


def _rounded(value: Any) -> Any:
    return float(f"{value:.6g}") if isinstance(value, float) else value


def _group_style(group: int, smooth: bool) -> dict[str, Any]:
    if smooth:
        return {"linestyle": _DASHES[group % len(_DASHES)]}
    return {"linestyle": "none", "marker": canvas.marker(group), "markersize": 5}
