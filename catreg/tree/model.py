"""A classification tree from a formula and a frame."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from catreg.data.intake import take_in
from catreg.data.options import Options
from catreg.errors import DataError, FormulaError
from catreg.formula.terms import Formula
from catreg.tallies import refuse_options, whole_number
from catreg.tree.growing import Limits, grow
from catreg.tree.result import ClassificationTree
from catreg.tree.training import Training


def classification_tree(
    formula: str,
    data: Any,
    *,
    counts: Hashable | None = None,
    levels: Sequence[Any] | None = None,
    min_split: int = 10,
    min_leaf: int = 5,
    min_gain: float = 0.01,
    **others: Any,
) -> ClassificationTree:
    """Grow a tree by splitting each node where the multinomial deviance falls most.

    The defaults are those of R's ``tree``. Rows with a missing value are left out.

    Parameters
    ----------
    formula : str
        ``"class ~ a + b"`` or ``"class ~ ."``. A sum of columns on the left is wide counts.
    data : DataFrame
    counts : str, optional
        The column that says how many people each row stands for.
    levels : list, optional
        The order of the classes. A node with a tie predicts the earlier one.
    min_split : int
        The fewest people in a node that may be split (R's ``minsize``).
    min_leaf : int
        The fewest people on each side of a split (R's ``mincut``).
    min_gain : float
        A split must lower the deviance by more than this share of the root's (R's ``mindev``).

    Returns
    -------
    ClassificationTree

    Examples
    --------
    >>> tree = catreg.classification_tree("Species ~ .", catreg.datasets.load("iris"))
    >>> tree.n_leaves, round(tree.residual_mean_deviance, 4), tree.misclassified
    (6, 0.1253, 4)
    """
    refuse_options(others, "classification_tree")
    if not (isinstance(min_gain, int | float | np.number) and 0 <= min_gain <= 1):
        raise DataError(f"min_gain={min_gain!r} must be a share, from 0 to 1.")
    sizes = whole_number(min_split, "min_split"), whole_number(min_leaf, "min_leaf")
    limits = Limits(*sizes, min_gain)
    parsed, _, sample = take_in(formula, data, "nominal", Options(counts, levels))
    _refuse_interactions(parsed)
    training = Training.of(parsed, sample, limits)
    return ClassificationTree(training, grow(training.cases, limits))


def _refuse_interactions(formula: Formula) -> None:
    for term in formula.terms:
        if len(term.variables) > 1:
            raise FormulaError(
                f"{term.name!r} is an interaction, which a tree finds for itself. "
                "Join the predictors with +."
            )
