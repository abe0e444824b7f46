"""The drawing of a classification tree."""

import numpy as np

from catreg.errors import DataError
from catreg.plots import canvas
from catreg.plots.canvas import Axes
from catreg.tallies import whole_number
from catreg.tree.result import ClassificationTree

_MOST_LEAVES = 128
# In points, at the full size of type.
_BAR, _PADDING, _LINE = 70, 10, 1.35 * canvas.SMALL


def tree(fitted: ClassificationTree, *, max_depth: int | None = None, ax: Axes = None) -> Axes:
    """Draw a tree from left to right, with a bar of class shares at each leaf.

    Parameters
    ----------
    fitted : ClassificationTree
    max_depth : int, optional
        Stop after so many splits. A branch that goes on is dotted.
    ax : matplotlib.axes.Axes, optional
        The type shrinks to fit it. By default, the figure grows to fit the tree.

    Returns
    -------
    matplotlib.axes.Axes
    """
    if not isinstance(fitted, ClassificationTree):
        raise DataError(f"This draws a classification_tree, not a {type(fitted).__name__}.")
    nodes, shares = fitted.nodes, fitted.probabilities
    if max_depth is not None:
        nodes = nodes[nodes["depth"] <= whole_number(max_depth, "max_depth")]
    deepest = nodes["depth"].max()
    ends = nodes[nodes["is_leaf"] | (nodes["depth"] == deepest)]
    if len(ends) > _MOST_LEAVES:
        raise DataError(
            f"The drawing would have {len(ends):,} leaves; the limit is {_MOST_LEAVES}. Pass "
            "max_depth=, or prune() the tree."
        )
    canvas.check_series(len(fitted.classes), "classes", "Merge some.")

    # Each depth has a column as wide as its longest condition, and each leaf a row.
    conditions = {n: canvas.text(split, 24) for n, split in nodes["split"].items()} | {1: ""}
    widths = nodes.index.map(lambda n: canvas.width_in_points(conditions[n]) + _PADDING)
    edges = np.append(0, np.cumsum(nodes.assign(w=widths).groupby("depth")["w"].max()))
    verdicts = [
        canvas.text(f"{p}, n = {n:,}", 30, 1) for p, n in zip(ends["prediction"], ends["n"])
    ]
    width = edges[-1] + _BAR + _PADDING + max(map(canvas.width_in_points, verdicts))
    row_height = _LINE * (1.9 + any("\n" in condition for condition in conditions.values()))
    rows = {number: float(row) for row, number in enumerate(ends.index)}
    for number in reversed(nodes.index):  # children come after their parent
        if number not in rows:
            rows[number] = (rows[2 * number] + rows[2 * number + 1]) / 2

    height = row_height * (len(ends) + 0.5)
    ax = canvas.axes(ax, width / 72 + 1.8, max(height / 72 + 0.2, 2))
    ax.set(xlim=(0, width), ylim=(len(ends) - 0.4, -0.9))
    ax.set_axis_off()
    colours, left = canvas.colours(len(fitted.classes)), np.full(len(ends), edges[-1])
    entries = []
    for (name, share), colour in zip(shares.loc[ends.index].items(), colours):
        bars = ax.barh(range(len(ends)), _BAR * share, 0.55, left, color=colour, ec="white", lw=0.5)
        left = left + _BAR * share.to_numpy()
        entries.append((bars, name))
    canvas.legend(ax, entries)
    room = canvas.size_in_points(ax)
    size = canvas.SMALL * min(1, room[0] / width, room[1] / height)

    pen = {"color": canvas.GREY, "linewidth": 1}
    for number, depth, is_leaf in nodes[["depth", "is_leaf"]].itertuples():
        is_end, y = number in ends.index, rows[number]
        span = [edges[depth], edges[-1 if is_end else depth + 1]]
        ax.plot(span, [y, y], linestyle=":" if is_end and not is_leaf else "-", **pen)
        if number > 1:
            ax.plot([edges[depth]] * 2, [rows[number // 2], y], **pen)
            ax.text(edges[depth] + 4, y - 0.04, conditions[number], size=size, va="bottom")
    for row, verdict in enumerate(verdicts):
        ax.text(edges[-1] + _BAR + 5, row, verdict, size=size, va="center")
    return ax
