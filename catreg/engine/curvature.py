"""Each row's matrix of weights between its linear predictors, in the forms that families give.

A family's linear predictors are its *slots*. Arrays are slots by rows.
"""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from catreg.arrays import Floats, Ints
from catreg.engine.pieces import (
    NARROW,
    Dense,
    Piece,
    Product,
    cross,
    full_grid,
    row_products,
    tiles,
)

# A product for each of some ordered pairs of slots.
Paired: TypeAlias = tuple[Ints, Ints, Product]


@dataclass(frozen=True, eq=False)
class Diagonal:
    """Independent slots."""

    weights: Floats

    def times(self, loading: Floats) -> Floats:
        return self.weights * loading[:, None]

    def cross(self, a: Piece, b: Piece) -> Paired:
        slots = np.arange(len(self.weights))
        return slots, slots, cross(a, b, self.weights)


@dataclass(frozen=True, eq=False)
class Symmetric:
    """A few slots, with `weights` for each pair in the order of `numpy.triu_indices`."""

    weights: Floats
    n_slots: int

    def _pair(self) -> Ints:
        pair = np.empty((self.n_slots, self.n_slots), int)
        first, second = np.nonzero(np.arange(self.n_slots)[:, None] <= np.arange(self.n_slots))
        pair[first, second] = pair[second, first] = np.arange(len(first))
        return pair

    def times(self, loading: Floats) -> Floats:
        mixing = np.zeros((self.n_slots, len(self.weights)))
        np.put_along_axis(mixing, self._pair(), loading[None], axis=1)
        return mixing @ self.weights

    def cross(self, a: Piece, b: Piece) -> Paired:
        rows, columns, values = cross(a, b, self.weights)
        return *_all_pairs(self.n_slots), Product(rows, columns, values[self._pair().ravel()])


@dataclass(frozen=True, eq=False)
class Covariance:
    """The multinomial's n (diag p - p p')."""

    shares: Floats
    sizes: Floats

    def times(self, loading: Floats) -> Floats:
        return self.shares * self.sizes * (loading[:, None] - loading @ self.shares)

    def cross(self, a: Piece, b: Piece) -> Paired:
        n_slots = len(self.shares)
        few_pairs = n_slots <= 8 and len(self.sizes) > 2_000 and a.size <= NARROW
        if isinstance(a, Dense) and isinstance(b, Dense) and not few_pairs:
            roots, outer = (
                self.shares * np.sqrt(self.sizes),
                np.zeros((n_slots * a.size, n_slots * b.size)),
            )
            for t in tiles(len(self.sizes), len(outer)):
                left = row_products(roots[:, t], a.values[:, t])
                outer += np.dot(
                    left, (left if a is b else row_products(roots[:, t], b.values[:, t])).T
                )
            values = -outer.reshape(n_slots, a.size, n_slots, b.size).transpose(0, 2, 1, 3)
            rows, columns = full_grid(a, b)
        else:
            first, second = np.triu_indices(n_slots, 1)
            weights = (self.shares * -self.sizes)[first] * self.shares[second]
            rows, columns, between = cross(a, b, weights)
            values = np.empty((n_slots, n_slots, *between.shape[1:]))
            values[first, second] = values[second, first] = between
        # p (1 - p) as p times the other shares, which keeps its digits when p is near one.
        own = np.arange(n_slots)
        values[own, own] = 0
        values[own, own] = -values.sum(axis=1)
        return *_all_pairs(n_slots), Product(rows, columns, values.reshape(-1, *values.shape[2:]))


def _all_pairs(n_slots: int) -> tuple[Ints, Ints]:
    return np.divmod(np.arange(n_slots**2), n_slots)


Curvature: TypeAlias = Diagonal | Symmetric | Covariance
