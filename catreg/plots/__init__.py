"""Plots of fits, trees and distributions. Each takes ``ax=`` and returns it.

matplotlib is imported only when a plot is drawn.
"""

from catreg.plots.branches import tree
from catreg.plots.checks import cumulative_logits, influence, residuals
from catreg.plots.curves import probabilities
from catreg.plots.ratios import forest
from catreg.plots.tiles import mosaic
from catreg.plots.triangle import simplex

__all__ = [
    "cumulative_logits",
    "forest",
    "influence",
    "mosaic",
    "probabilities",
    "residuals",
    "simplex",
    "tree",
]
