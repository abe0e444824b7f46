"""A tree in words."""

import math
from collections.abc import Sequence

import pandas as pd

from catreg.tree.growing import Nodes, Split
from catreg.tree.splits import Predictor, Threshold


def conditions(nodes: Nodes, predictors: Sequence[Predictor]) -> list[str]:
    """For each node, what sends a case to it from its parent."""
    found = {1: "root"}
    for number, split in zip(nodes.numbers, nodes.splits):
        if split is not None:
            found[2 * number], found[2 * number + 1] = _sides(split, predictors[split.predictor])
    return [found[number] for number in nodes.numbers]


def _sides(split: Split, predictor: Predictor) -> tuple[str, str]:
    name, levels = predictor.name, predictor.levels or ()
    if isinstance(split, Threshold):
        # Enough digits that the printed number divides the training values in the same place.
        scale = abs(split.value) / split.margin if split.margin else 1e17
        digits = min(max(6, math.ceil(math.log10(scale + 1)) + 2), 17)
        return f"{name} < {split.value:.{digits}g}", f"{name} >= {split.value:.{digits}g}"
    if predictor.ordered and len(levels) > 2:
        return f"{name} <= {levels[split.left[-1]]}", f"{name} >= {levels[split.right[0]]}"
    left, right = (", ".join(str(levels[i]) for i in side) for side in (split.left, split.right))
    return f"{name}: {left}", f"{name}: {right}"


def outline(nodes: pd.DataFrame, probabilities: pd.DataFrame) -> str:
    """The nodes as an indented table, with a column of probabilities for each class."""
    splits = [
        f"{'  ' * depth}{number}) {split}{' *' if is_leaf else ''}"
        for number, depth, split, is_leaf in nodes[["depth", "split", "is_leaf"]].itertuples()
    ]
    columns = [
        ("<", ["node) split (* is a leaf)", *splits]),
        (">", ["n", *(f"{n:,}" for n in nodes["n"])]),
        (">", ["deviance", *(f"{value:.3f}" for value in nodes["deviance"])]),
        ("<", ["class", *map(str, nodes["prediction"])]),
        *((">", [str(label), *(f"{p:.3f}" for p in ps)]) for label, ps in probabilities.items()),
    ]
    formats = [f"{align}{max(map(len, cells))}" for align, cells in columns]
    rows = zip(*(cells for _, cells in columns))
    return "\n".join("  ".join(map(format, row, formats)) for row in rows)
