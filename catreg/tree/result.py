"""A grown tree: its figures, its predictions and its pruning."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from catreg.arrays import Ints, Seed
from catreg.data.new_rows import read_new_rows
from catreg.errors import DataError
from catreg.tallies import whole_number
from catreg.tree.growing import Nodes
from catreg.tree.pruning import Pruning, held_out_costs
from catreg.tree.splits import Subset, Threshold, deviance
from catreg.tree.text import conditions, outline
from catreg.tree.training import Training, plain


@dataclass(frozen=True, eq=False, repr=False)
class ClassificationTree:
    """A tree made by `classification_tree`. Node j has the children 2j and 2j + 1.

    Its deviance and errors are those of the training data; `cross_validate` estimates others.
    """

    _training: Training
    _nodes: Nodes

    def __repr__(self) -> str:
        return self.summary()

    @property
    def classes(self) -> pd.Index:
        """The levels of the response."""
        return pd.Index(self._training.sample.response.levels, tupleize_cols=False)

    @property
    def nobs(self) -> int:
        """The number of people."""
        return int(self._nodes.counts[0].sum())

    @property
    def n_dropped(self) -> int:
        """The number of rows left out for missing values."""
        return self._training.sample.n_dropped

    @property
    def n_leaves(self) -> int:
        """The number of leaves."""
        return int(self._nodes.is_leaf.sum())

    @property
    def deviance(self) -> float:
        """The sum of the leaves' deviances."""
        return float(deviance(self._nodes.counts[self._nodes.is_leaf]).sum())

    @property
    def residual_mean_deviance(self) -> float:
        """The deviance over the number of people less the number of leaves."""
        return self.deviance / (self.nobs - self.n_leaves or np.nan)

    @property
    def misclassified(self) -> int:
        """The number of people outside their leaf's class."""
        return self.nobs - int(self._nodes.counts[self._nodes.is_leaf].max(axis=1).sum())

    @property
    def variables_used(self) -> list[str]:
        """The predictors that some node splits on, in the formula's order."""
        return [self._training.cases.predictors[j].name for j in self._used]

    @property
    def nodes(self) -> pd.DataFrame:
        """A row per node, indexed by its number, in printing order.

        ``parent`` (0 for the root), ``depth`` and ``split`` say how a node is reached. ``n``,
        ``deviance``, ``prediction`` and ``is_leaf`` describe it. ``variable``, with ``threshold``
        or with ``left_levels`` and ``right_levels``, say how it divides.
        """
        nodes, predictors = self._nodes, self._training.cases.predictors
        divisions: list[dict[str, Any]] = [{} for _ in nodes.splits]
        for division, split in zip(divisions, nodes.splits):
            if split is not None:
                division["variable"] = predictors[split.predictor].name
            if isinstance(split, Threshold):
                division["threshold"] = split.value
            elif isinstance(split, Subset):
                levels = predictors[split.predictor].levels or ()
                division["left_levels"] = tuple(levels[i] for i in split.left)
                division["right_levels"] = tuple(levels[i] for i in split.right)
        described = {
            "parent": [number // 2 for number in nodes.numbers],
            "depth": [number.bit_length() - 1 for number in nodes.numbers],
            "split": conditions(nodes, predictors),
            "n": nodes.counts.sum(axis=1).astype(np.int64),
            "deviance": deviance(nodes.counts),
            "prediction": pd.Categorical.from_codes(nodes.counts.argmax(axis=1), self.classes),
            "is_leaf": nodes.is_leaf,
        }
        names = ["variable", "threshold", "left_levels", "right_levels"]
        parts = [pd.DataFrame(described), pd.DataFrame(divisions, columns=names)]
        return pd.concat(parts, axis=1).set_axis(self._numbers)

    @property
    def counts(self) -> pd.DataFrame:
        """The training people, nodes by classes."""
        return pd.DataFrame(self._nodes.counts.astype(np.int64), self._numbers, self.classes)

    @property
    def probabilities(self) -> pd.DataFrame:
        """The shares of the classes, nodes by classes."""
        return pd.DataFrame(self._nodes.probabilities, self._numbers, self.classes)

    def summary(self) -> str:
        """Every node's split, size, deviance, class and probabilities, and the training figures."""
        dropped = f" ({self.n_dropped:,} rows with missing values dropped)" * bool(self.n_dropped)
        return (
            f"Classification tree: {self._training.formula}\n\n"
            f"{outline(self.nodes, self.probabilities)}\n\n"
            f"Leaves: {self.n_leaves:,}\n"
            f"Variables used: {', '.join(self.variables_used) or 'none'}\n"
            f"Training residual mean deviance: {self.deviance:.2f} / "
            f"{self.nobs - self.n_leaves:,} = {self.residual_mean_deviance:.4f}\n"
            f"Training misclassified: {self.misclassified:,} of {self.nobs:,}{dropped}"
        )

    def predict(self, data: Any = None) -> pd.DataFrame:
        """Class probabilities, on the index of `data` (by default, the training frame).

        A row with a missing value in a variable that the tree uses gets NaN. A row whose level
        never reached a node in training stops there, and gets that node's probabilities.
        """
        stops, index = self._stops(data)
        table = np.vstack([self._nodes.probabilities, np.full(len(self.classes), np.nan)])
        return pd.DataFrame(table[stops], index, self.classes)

    def classify(self, data: Any = None) -> pd.Series:
        """The most probable class of each row, as a Categorical."""
        stops, index = self._stops(data)
        codes = np.append(self._nodes.counts.argmax(axis=1), -1)[stops]
        return pd.Series(pd.Categorical.from_codes(codes, self.classes), index)

    def locate(self, data: Any = None) -> pd.Series:
        """The number of the node where each row stops; 0 for a row with no prediction."""
        stops, index = self._stops(data)
        return pd.Series(pd.Index([*self._nodes.numbers, 0])[stops], index, name="node")

    def pruning_path(self, method: str = "deviance") -> pd.DataFrame:
        """The nested trees that minimise cost + penalty x leaves, from this one to its root.

        Parameters
        ----------
        method : {"deviance", "misclassified"}
            The cost.

        Returns
        -------
        pandas.DataFrame
            A row per tree: ``n_leaves``, the least ``penalty`` that gives it, and its training
            ``cost``.
        """
        pruning = Pruning(self._nodes, method)
        penalties = pruning.penalties()
        sizes, costs = pruning.sizes(penalties).astype(int), pruning.costs(penalties)
        return pd.DataFrame({"n_leaves": sizes, "penalty": penalties, "cost": costs})

    def cross_validate(
        self, folds: int | Hashable = 10, method: str = "deviance", *, rng: Seed = None
    ) -> pd.DataFrame:
        """The `pruning_path`, with the cost of each tree on people that it was not grown on.

        Parameters
        ----------
        folds : int or str
            The number of folds, into which people are dealt at random; or a column of folds.
        method : {"deviance", "misclassified"}
            A held-out person whose class has probability 0 adds -2 log(0.001) to the deviance.
        rng : int or numpy.random.Generator, optional

        Returns
        -------
        pandas.DataFrame
            With the further column ``held_out_cost``, summed over the folds.
        """
        path, training = self.pruning_path(method), self._training
        held_out, penalties = training.folds(folds, rng), path["penalty"].to_numpy()
        costs = held_out_costs(training.cases, training.limits, held_out, method, penalties)
        return path.assign(held_out_cost=costs)

    def prune(
        self,
        n_leaves: int | None = None,
        *,
        penalty: float | None = None,
        method: str = "deviance",
        folds: int | Hashable = 10,
        rng: Seed = None,
    ) -> "ClassificationTree":
        """One tree of the `pruning_path`: by default, the one with the least held-out cost.

        Parameters
        ----------
        n_leaves : int, optional
            Take the tree of this size, or the next larger where the path skips it.
        penalty : float, optional
            Take the smallest tree that minimises cost + penalty x leaves.
        method, folds, rng
            As for `cross_validate`.

        Returns
        -------
        ClassificationTree
        """
        if n_leaves is not None:
            if penalty is not None:
                raise DataError("n_leaves= and penalty= each choose a tree. Give one of them.")
            path = self.pruning_path(method)
            size = min(whole_number(n_leaves, "n_leaves"), self.n_leaves)
            penalty = path["penalty"][path["n_leaves"] >= size].max()
        elif penalty is None:
            path = self.cross_validate(folds, method, rng=rng)
            penalty = path["penalty"][path["held_out_cost"][::-1].idxmin()]
        elif np.isnan(penalty):
            raise DataError("penalty=nan must be a number.")
        return ClassificationTree(self._training, Pruning(self._nodes, method).pruned(penalty))

    @cached_property
    def _used(self) -> list[int]:
        return sorted({split.predictor for split in self._nodes.splits if split is not None})

    @cached_property
    def _numbers(self) -> pd.Index:
        return pd.Index(self._nodes.numbers, name="node")

    def _stops(self, data: Any) -> tuple[Ints, pd.Index]:
        """The position of each row's node, or -1 if it has none; and the rows' index."""
        sample = self._training.sample
        variables = list(sample.variables)
        new = read_new_rows(sample, [variables[j] for j in self._used], data)
        columns = {j: plain(new.rows.variables[variables[j]]) for j in self._used}
        stops = new.spread(self._nodes.locate(columns, new.rows.size).astype(float))
        return np.nan_to_num(stops, nan=-1).astype(np.intp), new.index
