"""The simplex of three categories."""

from typing import Any

import numpy as np
import pandas as pd

from catreg.arrays import Floats, Seed
from catreg.bayes.dirichlet import DirichletPosterior
from catreg.errors import DataError, listing
from catreg.multinomial import Multinomial
from catreg.plots import canvas
from catreg.plots.canvas import Axes

_CORNERS = np.array([[0, 0], [1, 0], [0.5, np.sqrt(0.75)]])
_MOST_TRIALS = 1_000
_MOST_NAMED_TRIALS = 6
_MOST_UNZOOMED_TRIALS = 30
_STEPS = [digit * 10.0**-power for power in range(7, 0, -1) for digit in (1, 2, 5)][:-1]


def simplex(
    source: Multinomial | DirichletPosterior | pd.DataFrame,
    *,
    n: int = 2_000,
    zoom: bool = True,
    rng: Seed = 0,
    ax: Axes = None,
) -> Axes:
    """Plot three proportions in a triangle, with a corner for each category.

    Each side is the scale of the corner that its numbers rise towards.

    Parameters
    ----------
    source : Multinomial, DirichletPosterior or DataFrame
        A multinomial shows its count patterns, coloured by probability. A posterior shows draws.
        A frame of three columns shows each row, divided by its total.
    n : int
        The number of draws from a posterior.
    zoom : bool
        Show only the part of the triangle that the points, or the likely patterns, are in.
    rng : int or numpy.random.Generator
        The seed of the draws.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    mass, trials = None, 0
    if isinstance(source, Multinomial):
        _check_three(source.p.index)
        if not 0 < source.n <= _MOST_TRIALS:
            raise DataError(
                f"The patterns of n={source.n:,} trials cannot be drawn; n must be from 1 to "
                f"{_MOST_TRIALS:,}. For more, plot a sample()."
            )
        table, trials = source.support(), source.n
        mass = np.asarray(source.pmf(table))
    else:
        table = source.sample(n, rng=rng) if isinstance(source, DirichletPosterior) else source
    shares = _shares(table)
    is_coarse = 0 < trials <= _MOST_UNZOOMED_TRIALS
    likely = shares if mass is None else shares[mass > 1e-4 * mass.max()]
    floor, step = _window(likely if zoom and not is_coarse else np.eye(3))
    side = 1 - floor.sum()
    inside = (shares >= floor - 1e-12).all(axis=1)
    x, y = ((shares[inside] - floor) / side @ _CORNERS).T

    ax = canvas.axes(ax, 5.8, 4.6)
    ax.set(xlim=(-0.14, 1.14), ylim=(-0.17, 0.97), aspect="equal")
    ax.set_axis_off()
    is_named = 0 < trials <= _MOST_NAMED_TRIALS
    _frame(ax, table.columns, floor, 1 / trials if is_named else step, not is_named)
    if mass is None:
        faint = float(np.clip(12 / np.sqrt(len(x)), 0.03, 0.9))
        colour = canvas.colours(1)[0]
        ax.scatter(x, y, 4 + 20 * faint, colour, alpha=faint, lw=0, rasterized=len(x) > 5000)
        return ax
    dots = ax.scatter(x, y, c=mass[inside], cmap="YlGnBu", vmin=0, zorder=3)
    ax.figure.colorbar(dots, ax=ax, label="Probability", shrink=0.6)
    spacing = canvas.size_in_points(ax)[0] / 1.28 / (trials * side)
    dots.set_sizes([min(max(0.95 * spacing, 1), 30 if is_named else 13) ** 2])
    dots.set(edgecolor=canvas.GREY, linewidth=0.4 * (spacing > 6))
    for i, pattern in enumerate(table.to_numpy() if is_named else ()):
        ink = "white" if mass[i] > 0.5 * mass.max() else "black"
        words = {"size": min(8, spacing / 4), "color": ink, "ha": "center", "va": "center"}
        ax.text(x[i], y[i], ",".join(map(str, pattern)), **words)
    return ax


def _check_three(categories: pd.Index) -> None:
    if len(categories) != 3:
        raise DataError(
            f"The simplex shows three categories, not the {len(categories):,} of "
            f"{listing(categories)}. Merge some, or plot three columns of a sample()."
        )


def _shares(table: Any) -> Floats:
    if not isinstance(table, pd.DataFrame):
        raise DataError(
            "simplex() takes a Multinomial, a dirichlet_posterior or a DataFrame, not a "
            f"{type(table).__name__}."
        )
    _check_three(table.columns)
    if table.empty:
        raise DataError("The frame has no rows to plot.")
    values = table.apply(pd.to_numeric, errors="coerce").to_numpy(float, na_value=np.nan)
    usable = (np.isfinite(values) & (values >= 0)).all(axis=1) & values.any(axis=1)
    if not usable.all():
        raise DataError(
            f"The row labelled {table.index[usable.argmin()]} holds "
            f"{listing(table.iloc[usable.argmin()])}, but a point needs three numbers, none "
            "negative and not all zero. Drop that row."
        )
    return values / values.sum(axis=1, keepdims=True)


def _window(shares: Floats) -> tuple[Floats, float]:
    """The least share of each category in a triangle around the points, and its grid's step."""
    least = shares.min(axis=0)
    for step in _STEPS:
        floor = (np.floor(least / step - 0.1) * step).clip(0)
        if len(shares) > 1 and 1 - floor.sum() <= 7.5 * step and step < _STEPS[-1]:
            return floor, step
    return np.zeros(3), _STEPS[-1]


def _frame(ax: Axes, names: pd.Index, floor: Floats, step: float, scaled: bool) -> None:
    """The outline and grid. Each category has a side as its axis, running towards its corner."""
    side = 1 - floor.sum()
    ax.plot(*_CORNERS[[0, 1, 2, 0]].T, color=canvas.GREY, linewidth=1)
    for i, name in enumerate(names):
        corner, before, after = _CORNERS[i], _CORNERS[i - 1], _CORNERS[(i + 1) % 3]
        for part in np.arange(1, round(side / step)) * step / side:
            start, end = (part * corner + (1 - part) * other for other in (before, after))
            tick = start + 0.045 * scaled * (before - after)
            ax.plot(*np.array([tick, end]).T, color="#cccccc", linewidth=0.6, zorder=0)
            if scaled:
                align = {"ha": ("right", "center", "left")[i], "va": ("bottom", "top", "center")[i]}
                ax.text(*tick, f"{floor[i] + part * side:.7g}", size=8, color=canvas.GREY, **align)
        gap = (0, (1 if i == 2 else -1) * (9 if scaled and i == 2 else 18))
        place = {"ha": "center", "va": "bottom" if i == 2 else "top", "textcoords": "offset points"}
        ax.annotate(canvas.text(name, 18), corner, gap, fontweight="bold", **place)
