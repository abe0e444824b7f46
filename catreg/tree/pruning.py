"""Cost-complexity pruning, and the cross-validation of its sequence of trees."""

import heapq
from collections.abc import Iterable, Iterator

import numpy as np

from catreg.arrays import Array, Floats
from catreg.errors import check_choice
from catreg.tree.growing import Cases, Limits, Nodes, grow

_ZERO_PROBABILITY = 1e-3  # stands in for a class that a node never saw, as in R's tree


class Pruning:
    """The nested trees that minimise cost + penalty x leaves, as the penalty grows."""

    def __init__(self, nodes: Nodes, method: str) -> None:
        check_choice("method", method, ["deviance", "misclassified"])
        self.nodes, self._parents, self._inner = nodes, nodes.parents, ~nodes.is_leaf
        p = nodes.probabilities
        # The cost of one person of each class, at each node.
        if method == "deviance":
            self._loss = -2 * np.log(np.where(p > 0, p, _ZERO_PROBABILITY))
        else:
            self._loss = 1.0 * (np.arange(p.shape[1]) != p.argmax(axis=1, keepdims=True))
        self._limits = self._collapsing_penalties()

    def penalties(self) -> Floats:
        """The least penalty that gives each tree, starting from -inf for the whole."""
        return np.append(-np.inf, np.unique(self._limits[self._inner]))

    def sizes(self, penalties: Floats) -> Floats:
        """The number of leaves at each penalty."""
        return 1 + self._sum_over_splits(np.ones(len(self._limits)), penalties)

    def costs(self, penalties: Floats, counts: Floats | None = None) -> Floats:
        """The cost at each penalty, of the training people or of others counted by node."""
        counts = self.nodes.counts if counts is None else counts
        return counts[0] @ self._loss[0] - self._sum_over_splits(self._gains(counts), penalties)

    def counts_of(self, cases: Cases) -> Floats:
        """The people of each class who reach each node."""
        columns = {j: predictor.values for j, predictor in enumerate(cases.predictors)}
        stops = self.nodes.locate(columns, len(cases.people))
        counts = cases.table(stops, len(self._parents))
        for node in range(len(counts) - 1, 0, -1):
            counts[self._parents[node]] += counts[node]
        return counts

    def pruned(self, penalty: float) -> Nodes:
        """The smallest of the best trees at this penalty."""
        stays_split = self._inner & (self._limits > penalty)
        kept = [0, *(1 + np.flatnonzero(stays_split[self._parents[1:]]))]
        splits = [self.nodes.splits[node] if stays_split[node] else None for node in kept]
        return Nodes([self.nodes.numbers[node] for node in kept], splits, self.nodes.counts[kept])

    def _gains(self, counts: Floats) -> Array:
        """The fall in cost from each node's split."""
        savings = (counts * (self._loss[self._parents] - self._loss)).sum(axis=1)
        return np.bincount(self._parents, savings, len(counts))

    def _sum_over_splits(self, values: Floats, penalties: Floats) -> Floats:
        descending = np.flatnonzero(self._inner)[np.argsort(-self._limits[self._inner])]
        sums = np.append(0, values[descending].cumsum())
        return sums[np.searchsorted(-self._limits[descending], -penalties)]

    def _collapsing_penalties(self) -> Floats:
        """The penalty at which each node stops being split.

        A split is cut together with those below it that gain more per leaf than it does. Each
        branch hands up a heap of such groups, best first, so no tree is scanned twice.
        """
        gains, limits = self._gains(self.nodes.counts), np.full(len(self._parents), -np.inf)
        heaps: list[list[tuple[float, float, int]]] = []
        for node in reversed(range(len(limits))):
            if not self._inner[node]:
                heaps.append([])
                continue
            smaller, heap = sorted([heaps.pop(), heaps.pop()], key=len)
            for group in smaller:
                heapq.heappush(heap, group)
            gain, splits = gains[node], 1
            while heap and -heap[0][0] > gain / splits:
                _, more_gain, more_splits = heapq.heappop(heap)
                gain, splits = gain + more_gain, splits + more_splits
            limits[node] = gain / splits
            heapq.heappush(heap, (-gain / splits, gain, splits))
            heaps.append(heap)
        for node, parent in enumerate(self._parents):
            limits[node] = min(limits[node], limits[parent])
        # Penalties that differ only by rounding are one step of the sequence.
        values, which = np.unique(limits[self._inner], return_inverse=True)
        starts = np.diff(values, prepend=-np.inf) > 1e-10 * values
        limits[self._inner] = values[starts][starts.cumsum() - 1][which]
        return limits


def held_out_costs(
    cases: Cases, limits: Limits, folds: Iterable[Floats], method: str, penalties: Floats
) -> Floats:
    """The cost of each fold's people, under the tree of the others pruned at each penalty."""
    costs = np.zeros(len(penalties))
    for held_out in folds:
        pruning = Pruning(grow(cases.recounted(cases.people - held_out), limits), method)
        costs += pruning.costs(penalties, pruning.counts_of(cases.recounted(held_out)))
    return costs


def random_folds(people: Floats, count: int, rng: np.random.Generator) -> Iterator[Floats]:
    """Deal the people, not the rows that count them, into folds of equal size."""
    left = people.astype(np.int64)
    for remaining in range(count, 0, -1):
        if left.sum() < 10**9:
            fold = rng.multivariate_hypergeometric(left, left.sum() // remaining)
        else:  # past NumPy's limit for that draw; the folds are then equal to 0.1% or so
            fold = rng.binomial(left, 1 / remaining)
        left = left - fold
        yield fold.astype(float)
