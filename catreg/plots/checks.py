"""Plots that check a fit: cumulative logits, residuals and influence."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from catreg.arrays import Floats, Ints, Seed
from catreg.data.sample import Sample
from catreg.errors import DataError
from catreg.fitting.result import Result
from catreg.links import LINKS
from catreg.plots import canvas
from catreg.plots.canvas import Axes
from catreg.plots.groups import counts_by_row, grouped, naming_for, pooled, quantile_groups
from catreg.tables.labels import Labels, LevelLabels, Naming

_FEWEST_PEOPLE = 5  # in a typical stratum, for its own logits to be worth a point
_RINGS = "osD^vph"


def cumulative_logits(
    fit: Result,
    by: Hashable | None = None,
    *,
    labels: Labels = None,
    level_labels: LevelLabels = None,
    ax: Axes = None,
) -> Axes:
    """Plot observed and fitted cumulative logits, to check proportional odds.

    A cumulative model with another link is shown on that link's scale. An observed value that is
    infinite, since a group has nobody on one side of a cut, is a triangle on the edge.

    Parameters
    ----------
    fit : Result
        Of an ordinal model.
    by : str, optional
        A column, whose groups go on the horizontal axis: the observed points should follow the
        fitted lines. A number with many values is cut into five ranges. By default, each stratum's
        observed values are set against its fitted ones; if the strata are tiny, people are pooled
        into ten groups by their fitted mean level.
    labels, level_labels : dict, optional
        Names for variables and levels, as for `catreg.regression_table`.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    naming, model = naming_for(fit, labels, level_labels), fit._problem.model
    if model.scale != "ordinal":
        raise DataError(f"{model.name} has no ordered levels. Fit proportional_odds to check it.")
    sample, cuts = fit._problem.sample.held("this plot"), naming.response_levels(fit._problem)[:-1]
    canvas.check_series(len(cuts), "cuts", "Merge some levels of the response.")
    by_row = counts_by_row(fit)
    group, names = (_strata(sample, by_row[1]), []) if by is None else grouped(sample, by, naming)
    link = model.link if model.is_cumulative else "logit"
    counts = [pooled(values, group, group.max() + 1) for values in by_row]
    observed, fitted = (_cumulative(values, link) for values in counts)

    ax, entries = canvas.axes(ax), []
    finite = np.append(observed[np.isfinite(observed)], fitted[np.isfinite(fitted)])
    low, high = (finite.min(), finite.max()) if len(finite) else (0, 0)
    low, high = np.array([low, high]) + np.array([-0.08, 0.08]) * (high - low or 10)
    if any(panel.has_data() for panel in ax.get_shared_y_axes().get_siblings(ax)):
        low, high = min(low, ax.get_ylim()[0]), max(high, ax.get_ylim()[1])
    people = counts[0].sum(axis=0)
    areas = 10 + 50 * people / people.max()
    for j, colour in enumerate(canvas.colours(len(cuts))):
        x = fitted[j].clip(low, high) if by is None else np.arange(len(names))
        if by is not None:
            ax.plot(x, fitted[j], color=colour, marker="_")
        seen = np.isfinite(observed[j])
        style = {"color": colour, "marker": canvas.marker(j)}
        ax.scatter(x[seen], observed[j][seen], areas[seen], alpha=0.8, linewidths=0, **style)
        for edge, arrow, at in (low, "v", -np.inf), (high, "^", np.inf):
            if len(off := x[observed[j] == at]):
                hollow = {"marker": arrow, "color": colour, "fillstyle": "none", "clip_on": False}
                ax.plot(off, np.full(len(off), edge), linestyle="none", **hollow)
        entries.append((canvas.key(linestyle="none", **style), f"≤ {cuts[j]}"))
    ax.set_ylim(low, high)
    entries.append((canvas.key(color=canvas.GREY), "observed = fitted" if by is None else "fitted"))
    canvas.legend(ax, entries, naming.variable(sample.response.name))
    if by is None:
        ax.axline((low, low), slope=1, color=canvas.GREY, linewidth=1, zorder=0)
        ax.set(xlabel=f"Fitted cumulative {link}", ylabel=f"Observed cumulative {link}")
        ax.set_xlim(low, high)
    else:
        ax.set(xlabel=canvas.text(naming.variable(by), 60), ylabel=f"Cumulative {link}")
        canvas.label_levels(ax, names)
    return ax


def _strata(sample: Sample, fitted: Floats) -> Ints:
    group = np.arange(sample.rows.size) if sample.strata is None else sample.strata.groups.codes
    if np.median(np.bincount(group, sample.rows.counts.sizes())) >= _FEWEST_PEOPLE:
        return group
    return quantile_groups(_mean_level(fitted).round(10), 10)


def _mean_level(fitted: Floats) -> Floats:
    return np.arange(1, len(fitted) + 1) @ fitted / fitted.sum(axis=0)


def _cumulative(counts: Floats, link: str) -> Floats:
    totals = counts.cumsum(axis=0)
    shares = totals[:-1] / totals[-1]
    with np.errstate(divide="ignore"):
        return np.select(
            [shares == 0, shares == 1], [-np.inf, np.inf], LINKS[link].quantile(shares)
        )


def residuals(
    fit: Result,
    kind: str | None = None,
    *,
    n_named: int = 3,
    rng: Seed = 0,
    labels: Labels = None,
    level_labels: LevelLabels = None,
    ax: Axes = None,
) -> Axes:
    """Plot residuals against fitted values, and name the largest.

    Parameters
    ----------
    fit : Result
    kind : str, optional
        As for ``fit.residuals``. By default "standardised"; or "quantile" for one row per person,
        where the others fall on curves whatever the fit.
    n_named : int
        How many points to ring and name in the legend, up to seven.
    rng : int or numpy.random.Generator
        The seed of quantile residuals.
    labels, level_labels : dict, optional
        Names for variables and levels, as for `catreg.regression_table`.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    naming = naming_for(fit, labels, level_labels)
    sample = fit._problem.sample.held("this plot")
    kind = kind or ("quantile" if sample.by_person and sample.weights is None else "standardised")
    found = pd.DataFrame(fit.residuals(kind, rng=rng))
    y, fitted = found.to_numpy().T, pd.DataFrame(fit.fittedvalues).to_numpy().T
    names = naming.response_levels(fit._problem)[: len(y)] if len(fitted) > 2 else [""] * len(y)
    x, what = fitted[: len(y)], "count"
    if sample.by_person and len(y) == 1 and sample.response.scale != "binary":
        x, what, names = _mean_level(fitted)[None], "mean level", [""]
    elif sample.by_person or sample.response.scale == "binary":
        x, what = x / fitted.sum(axis=0), "probability"
    canvas.check_series(len(y), "levels", "Merge some levels of the response.")

    ax, entries = canvas.axes(ax), []
    ax.axhline(0, color=canvas.GREY, linewidth=0.8, zorder=0)
    for j, colour in enumerate(canvas.colours(len(y))):
        style = {"color": colour, "marker": canvas.marker(j), "linestyle": "none"}
        ax.plot(x[j], y[j], **style, **_dots(y.size))
        entries += [(canvas.key(**style), names[j])] * (len(y) > 1 and bool(names[j]))
    ax.set(xlabel=f"Fitted {what}", ylabel=f"{kind.capitalize()} residual")
    _name_largest(ax, x, y, found.index, n_named, naming, entries)
    return ax


def influence(
    fit: Result,
    *,
    n_named: int = 3,
    labels: Labels = None,
    level_labels: LevelLabels = None,
    ax: Axes = None,
) -> Axes:
    """Plot each stratum's Cook's distance against its leverage, and name the most influential.

    Parameters
    ----------
    fit : Result
    n_named : int
        How many points to ring and name in the legend, up to seven.
    labels, level_labels : dict, optional
        Names for variables and levels, as for `catreg.regression_table`.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    naming, table = naming_for(fit, labels, level_labels), fit.influence()
    x, y = table["leverage"].to_numpy(), table["cooks_distance"].to_numpy()
    ax = canvas.axes(ax)
    ax.plot(x, y, "o", color=canvas.colours(1)[0], **_dots(len(x)))
    ax.set(xlabel="Leverage", ylabel="Cook's distance")
    _name_largest(ax, x[None], y[None], table.index, n_named, naming, [])
    return ax


def _dots(n: int) -> dict[str, Any]:
    """Smaller and fainter as they crowd."""
    size = float(np.clip(9 - 1.8 * np.log10(n), 1, 5))
    return {"markersize": size, "alpha": 0.15 * size + 0.05, "mew": 0, "rasterized": n > 5000}


def _name_largest(
    ax: Axes,
    x: Floats,
    y: Floats,
    strata: pd.Index,
    n_named: int,
    naming: Naming,
    entries: list[tuple[Any, Any]],
) -> None:
    """Ring the points farthest from zero. Their names go in the legend, where none can collide."""
    if n_named not in range(len(_RINGS) + 1):
        raise DataError(f"n_named={n_named!r} must be a whole number from 0 to {len(_RINGS)}.")
    drawn = np.isfinite(x) & np.isfinite(y)
    largest = np.argsort(np.where(drawn, -np.abs(y), 1), axis=None)[: min(n_named, drawn.sum())]
    if any(strata.names) and len(largest):
        columns = ", ".join(map(naming.variable, strata.names))
        entries.append((canvas.key(linestyle="none"), f"{columns}:"))
    for ring, series, row in zip(_RINGS, *np.unravel_index(largest, y.shape)):
        style = {"marker": ring, "markersize": 9, "fillstyle": "none", "color": "black"}
        (handle,) = ax.plot(x[series, row], y[series, row], linestyle="none", **style)
        parts = strata[row] if strata.nlevels > 1 else [strata[row]]
        name = ", ".join(naming.level(column, part) for column, part in zip(strata.names, parts))
        entries.append((handle, name if any(strata.names) else f"row {name}"))
    if not drawn.all():
        entries.append((canvas.key(linestyle="none"), f"{(~drawn).sum():,} undefined, not drawn"))
    if entries:
        canvas.legend(ax, entries)
