"""Growing a tree on plain arrays, and sending cases down it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from catreg.arrays import Array, Bools, Floats, Index, Ints
from catreg.tree.splits import (
    Predictor,
    Subset,
    Threshold,
    best_subset,
    best_thresholds,
    deviance,
    first_best,
    xlogx,
)

Split: TypeAlias = Threshold | Subset


@dataclass(frozen=True)
class Cases:
    """The training data. A case is one or more people with the same predictors and class."""

    predictors: Sequence[Predictor]
    classes: Ints
    people: Floats
    n_classes: int

    def recounted(self, people: Floats) -> "Cases":
        """The same cases with other counts, less those left empty."""
        kept = np.flatnonzero(people)
        predictors = [replace(p, values=p.values[kept]) for p in self.predictors]
        return Cases(predictors, self.classes[kept], people[kept], self.n_classes)

    def totals(self, rows: Index = slice(None)) -> Array:
        """The people of each class."""
        return np.bincount(self.classes[rows], self.people[rows], self.n_classes)

    def table(self, groups: Ints, n_groups: int, rows: Index = slice(None)) -> Floats:
        """People by group and class, given the group of each case in `rows`."""
        cells = groups.astype(np.intp) * self.n_classes + self.classes[rows]
        counts: Array = np.bincount(cells, self.people[rows], n_groups * self.n_classes)
        return counts.reshape(n_groups, self.n_classes)


@dataclass(frozen=True)
class Limits:
    """When a node is left as a leaf."""

    min_split: int
    min_leaf: int
    min_gain: float


@dataclass(frozen=True)
class Nodes:
    """A tree's nodes in printing order: each comes before its left and then its right branch."""

    numbers: list[int]
    splits: list[Split | None]
    counts: Floats

    @property
    def is_leaf(self) -> Bools:
        return np.array([split is None for split in self.splits])

    @property
    def probabilities(self) -> Floats:
        return self.counts / self.counts.sum(axis=1, keepdims=True)

    @property
    def parents(self) -> Ints:
        """The position of each node's parent. The root has its own."""
        places = {number: place for place, number in enumerate(self.numbers)}
        return np.array([places.get(number // 2, 0) for number in self.numbers])

    def locate(self, columns: Mapping[int, Array], size: int) -> Ints:
        """The position of the node where each row stops: a leaf, unless it can go neither way."""
        stops, waiting = np.empty(size, dtype=np.intp), [np.arange(size)]
        for place, split in enumerate(self.splits):
            rows = waiting.pop()
            stops[rows] = place
            if split is not None:
                left, right = split.sides(columns[split.predictor][rows])
                waiting += [rows[right], rows[left]]
        return stops


def grow(cases: Cases, limits: Limits) -> Nodes:
    """Split every node where the deviance falls most, until the limits stop it."""
    search = _Search(cases, limits.min_leaf)
    numbers, splits, counts = [], [], []
    root = float(deviance(cases.totals()))
    least_gain, goes_left = limits.min_gain * root, np.empty(len(cases.classes), dtype=bool)
    waiting = [(1, search.root_order())]
    while waiting:
        number, order = waiting.pop()
        rows = order[0]
        totals = cases.totals(rows)
        big_enough = totals.sum() >= max(limits.min_split, 2 * limits.min_leaf)
        split = None
        if big_enough and deviance(totals) - least_gain > 1e-6 * root:  # R's allowance
            split = search.best_split(order, totals, least_gain)
        numbers.append(number)
        splits.append(split)
        counts.append(totals)
        if split is not None:
            goes_left[rows] = split.sides(cases.predictors[split.predictor].values[rows])[0]
            left = goes_left.take(order).ravel()
            for child, side in (2 * number + 1, ~left), (2 * number, left):
                waiting.append((child, order.compress(side).reshape(len(order), -1)))
    return Nodes(numbers, splits, np.array(counts))


class _Search:
    """Compares the predictors at a node. Numbers are sorted once, and stay sorted down the tree."""

    def __init__(self, cases: Cases, min_leaf: int) -> None:
        self.cases, self.min_leaf = cases, min_leaf
        self.numeric = [j for j, p in enumerate(cases.predictors) if p.levels is None]
        self.values = np.array([cases.predictors[j].values for j in self.numeric], dtype=float)
        self.classes = cases.classes.astype(np.min_scalar_type(cases.n_classes))  # for radix sort
        self.weights = None if (cases.people == 1).all() else cases.people

    def root_order(self) -> Ints:
        """All the cases, in order of each numeric predictor; once if there is none."""
        return self.values.argsort(axis=1) if self.numeric else np.arange(len(self.classes))[None]

    def best_split(self, order: Ints, totals: Floats, least_gain: float) -> Split | None:
        slack = 1e-12 * float(xlogx(totals.sum()))
        gains = np.full(len(self.cases.predictors) + 1, -np.inf)
        gains[0] = least_gain  # not splitting comes first, so it wins a tie
        if self.numeric:
            gains[1:][self.numeric], places = best_thresholds(
                self.values, order, self.classes, self.weights, totals, self.min_leaf, slack
            )
        subsets = {}
        for j, predictor in enumerate(self.cases.predictors):
            if predictor.levels is not None:
                gains[j + 1], subsets[j] = self._factor_split(
                    j, len(predictor.levels), order[0], slack
                )
        best = int(first_best(gains, slack)) - 1
        if best not in self.numeric:
            return subsets.get(best)
        row = self.numeric.index(best)
        neighbours = order[row, places[row] : places[row] + 2]
        return Threshold.between(best, *self.values[row, neighbours].tolist())

    def _factor_split(
        self, j: int, n_levels: int, rows: Ints, slack: float
    ) -> tuple[float, Subset]:
        predictor = self.cases.predictors[j]
        table = self.cases.table(predictor.values[rows], n_levels, rows)
        seen = np.flatnonzero(table.any(axis=1))
        gain, goes_left = best_subset(table[seen], predictor.ordered, self.min_leaf, slack)
        left, right = seen[goes_left], seen[~goes_left]
        if predictor.ordered and len(right):  # the order also places levels beyond those seen here
            left, right = np.arange(left[-1] + 1), np.arange(right[0], n_levels)
        return gain, Subset(j, left, right)
