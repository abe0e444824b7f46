"""The best split of one node. A split's gain is the fall in deviance that it brings."""

from collections.abc import Hashable
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from catreg.arrays import Array, Bools, Floats, Ints

MOST_EXHAUSTIVE_LEVELS = 20
_BLOCK = 50_000  # values searched at a time, which keeps the work in cache


@dataclass(frozen=True)
class Predictor:
    """A column that can be split: numbers, or codes for `levels`."""

    name: str
    values: Array
    levels: tuple[Hashable, ...] | None = None
    ordered: bool = False


@dataclass(frozen=True)
class Threshold:
    """Values below `value` go left, and the rest go right. No training value is within `margin`."""

    predictor: int
    value: float
    margin: float

    @classmethod
    def between(cls, predictor: int, low: float, high: float) -> "Threshold":
        # The midpoint is of the numbers as written, so that 0.15 lies on the cut from 0.1 to 0.2.
        middle = float((Fraction(repr(low)) + Fraction(repr(high))) / 2)
        return cls(predictor, middle if middle > low else high, high / 2 - low / 2)

    def sides(self, values: Array) -> tuple[Bools, Bools]:
        return values < self.value, values >= self.value


@dataclass(frozen=True)
class Subset:
    """The codes of the levels that go each way. A level that the node never saw goes neither."""

    predictor: int
    left: Ints
    right: Ints

    def sides(self, values: Array) -> tuple[Bools, Bools]:
        return np.isin(values, self.left), np.isin(values, self.right)


def xlogx(x: Floats) -> Floats:
    """x log x for whole numbers; several times faster than scipy's xlogy."""
    return x * np.log(np.maximum(x, 1))


def deviance(counts: Floats) -> Floats:
    """The multinomial deviance of each set of class counts, along the last axis."""
    return 2 * (xlogx(counts.sum(axis=-1)) - xlogx(counts).sum(axis=-1))


def best_thresholds(
    values: Floats,
    order: Ints,
    classes: Ints,
    weights: Floats | None,
    totals: Floats,
    min_leaf: int,
    slack: float,
) -> tuple[Floats, Ints]:
    """For each row of `values`, the best gain, and the place in `order` of the last to go left.

    `order` lists the node's cases by each predictor. Moving a case to the left changes only its
    own class's terms, so the gains are a running sum, whatever the number of classes.
    """
    count, size = order.shape
    gains, places = np.empty(count), np.empty(count, dtype=int)
    if weights is None:  # then the k-th case of a class makes the same change for every predictor
        changes = _class_changes(np.ones(size), totals)
        costs = _size_costs(np.ones(size), min_leaf)
    step = max(_BLOCK // size, 1)
    for start in range(0, count, step):
        block = slice(start, start + step)
        cases = order[block]
        lines = np.arange(len(cases))[:, None]
        by_class = classes.take(cases).argsort(axis=1, kind="stable") + size * lines
        if weights is not None:
            people = weights.take(cases)
            changes = _class_changes(people.take(by_class), totals)
            costs = _size_costs(people, min_leaf)
        running = np.empty(cases.shape)
        running.ravel()[by_class] = changes
        half_gains = running.cumsum(axis=1) - costs
        ascending = values[block].take(cases + values.shape[1] * lines)
        half_gains[:, :-1][ascending[:, 1:] == ascending[:, :-1]] = -np.inf
        places[block] = first_best(half_gains, slack / 2)
        gains[block] = 2 * half_gains.max(axis=1)
    return gains, places


def _class_changes(people: Floats, totals: Floats) -> Floats:
    """The change in the sum of x log x over both sides, as cases sorted by class move left."""
    moved, ends = people.cumsum(axis=-1), totals.cumsum()
    own = ends.searchsorted(np.atleast_2d(moved)[0])
    right, whole = ends[own] - moved, totals[own]
    terms = xlogx(whole - right) + xlogx(right) - xlogx(totals)[own]  # zero at each class's end
    changes = terms.copy()
    changes[..., 1:] -= terms[..., :-1]
    return changes


def _size_costs(people: Floats, min_leaf: int) -> Floats:
    """The matching term for the sizes of the two sides; infinite where one is too small."""
    left = people.cumsum(axis=-1)
    total = left[..., -1:]
    costs = xlogx(left) + xlogx(total - left) - xlogx(total)
    return np.where((left < min_leaf) | (total - left < min_leaf), np.inf, costs)


def first_best(gains: Floats, slack: float) -> Ints:
    """The first of the largest gains, where rounding does not break a tie."""
    return (gains >= gains.max(axis=-1, keepdims=True) - slack).argmax(axis=-1)


def best_subset(table: Floats, ordered: bool, min_leaf: int, slack: float) -> tuple[float, Bools]:
    """The best gain for a factor, and the levels that go left, from counts by level and class."""
    if ordered or len(table) == 2:
        return _best_cut(table, np.arange(len(table)), min_leaf, slack)
    shares = table / table.sum(axis=1, keepdims=True)
    if table.shape[1] == 2:  # the best subset of all is a cut in the order of the shares
        return _best_cut(table, shares[:, 1], min_leaf, slack)
    seen = table.any(axis=0)
    if len(table) <= MOST_EXHAUSTIVE_LEVELS:
        return _best_of_all_subsets(table[:, seen], min_leaf, slack)
    cuts = (_best_cut(table, key, min_leaf, slack) for key in shares.T[seen])
    found = (_improve(table, gain, left, min_leaf, slack) for gain, left in cuts)
    gain, left = max(found, key=lambda candidate: candidate[0])
    return gain, left == left[0]


def _gains(left: Floats, totals: Floats, min_leaf: int) -> Floats:
    """The gain from each row of class counts on the left."""
    size = left.sum(axis=1)
    gains = deviance(totals) - deviance(left) - deviance(totals - left)
    return np.where((size < min_leaf) | (totals.sum() - size < min_leaf), -np.inf, gains)


def _best_cut(table: Floats, key: Array, min_leaf: int, slack: float) -> tuple[float, Bools]:
    order = key.argsort()
    gains = _gains(table[order].cumsum(axis=0), table.sum(axis=0), min_leaf)
    gains[:-1][np.diff(key[order]) == 0] = -np.inf
    return gains.max(), key <= key[order[first_best(gains, slack)]]


def _best_of_all_subsets(table: Floats, min_leaf: int, slack: float) -> tuple[float, Bools]:
    """Subset number i holds the first level, and those others whose bits are set in i."""

    def subset_sums(rows: Floats) -> Floats:
        sums = np.zeros((1, table.shape[1]))
        for row in rows:
            sums = np.concatenate([sums, sums + row])
        return np.asfortranarray(sums)

    low, totals = table[0] + subset_sums(table[1:13]), table.sum(axis=0)
    gains = np.concatenate(
        [_gains(low + high, totals, min_leaf) for high in subset_sums(table[13:])]
    )
    bits = 2 * first_best(gains, slack) + 1
    return gains.max(), (bits >> np.arange(len(table))) % 2 == 1


def _improve(
    table: Floats, gain: float, left: Bools, min_leaf: int, slack: float
) -> tuple[float, Bools]:
    """Move levels across for as long as that gains: by a new cut, or else one at a time."""
    totals = table.sum(axis=0)
    while True:
        counts = table[left].sum(axis=0)
        log_odds = np.log((counts + 0.01) / (totals - counts + 0.01))
        best, moved = _best_cut(table, table @ log_odds / table.sum(axis=1), min_leaf, slack)
        if best <= gain + slack:
            gains = _gains(counts + np.where(left[:, None], -table, table), totals, min_leaf)
            best, moved = gains.max(), left ^ (np.arange(len(table)) == gains.argmax())
        if best <= gain + slack:
            return gain, left
        gain, left = best, moved
