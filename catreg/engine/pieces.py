"""Three ways to hold columns of a design for a block of rows, and their products.

In every operation the rows run along the last axis, and the first axis is a batch.
Products use `numpy.dot`, because ``@`` keeps other threads waiting when its result is small.
"""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy import sparse

from catreg.arrays import Array, Floats, Index, Ints
from catreg.columns import code_type

_SPARSE_ROWS = 8_000
_TILE_ELEMENTS = 1_000_000
NARROW = 32  # columns, few enough to multiply in pairs


class Product(NamedTuple):
    """A batch of weighted cross-products: `values[i]` lies at `rows`, `columns`."""

    rows: Ints
    columns: Ints
    values: Floats


@dataclass(frozen=True, eq=False)
class Dense:
    """Columns written out."""

    values: Floats

    @property
    def size(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Index) -> "Dense":
        return Dense(self.values[:, rows])

    def times(self, coefficients: Floats) -> Floats:
        return coefficients * self.values if self.size == 1 else np.dot(coefficients, self.values)

    def totals(self, weights: Floats) -> Floats:
        return np.dot(self.values, weights.T).T

    def extents(self) -> Floats:
        return np.maximum(self.values.max(axis=1, initial=0), -self.values.min(axis=1, initial=0))

    def entries(self) -> tuple[Ints, Floats]:
        """The column and the value of each row's entries that may be non-zero."""
        return np.broadcast_to(np.arange(self.size)[:, None], self.values.shape), self.values

    def written_out(self) -> Array:
        return self.values


@dataclass(frozen=True, eq=False)
class Coded:
    """An indicator for each level, times each of `values` if there are any, kept as codes."""

    codes: Ints
    n_levels: int
    values: Floats | None = None

    @property
    def depth(self) -> int:
        return 1 if self.values is None else len(self.values)

    @property
    def size(self) -> int:
        return self.depth * self.n_levels

    def __getitem__(self, rows: Index) -> "Coded":
        values = None if self.values is None else self.values[:, rows]
        return Coded(self.codes[rows], self.n_levels, values)

    def times(self, coefficients: Floats) -> Floats:
        chosen = coefficients.reshape(-1, self.n_levels).take(self.codes, axis=1, mode="clip")
        if self.values is None:
            return chosen
        chosen = chosen.reshape(len(coefficients), *self.values.shape)
        return np.einsum("bdm,dm->bm", chosen, self.values)

    def totals(self, weights: Floats) -> Floats:
        sums = np.empty((len(weights), self.depth, self.n_levels))
        if self.values is None:
            sums[:, 0] = level_sums(self.codes, self.n_levels, None, weights)
        elif len(weights) <= self.depth:
            for i, weight in enumerate(weights):
                sums[i] = level_sums(self.codes, self.n_levels, weight, self.values)
        else:
            for j, column in enumerate(self.values):
                sums[:, j] = level_sums(self.codes, self.n_levels, column, weights)
        return sums.reshape(len(weights), self.size)

    def extents(self) -> Floats:
        largest = np.ones(1) if self.values is None else Dense(self.values).extents()
        return largest.repeat(self.n_levels)

    def entries(self) -> tuple[Ints, Floats]:
        columns = self.codes + self.n_levels * np.arange(self.depth)[:, None]
        return columns, np.ones(columns.shape) if self.values is None else self.values

    def written_out(self) -> Array:
        indicators = self.codes == np.arange(self.n_levels, dtype=self.codes.dtype)[:, None]
        return indicators if self.values is None else row_products(self.values, indicators)


@dataclass(frozen=True, eq=False)
class Lattice:
    """Indicator columns of factors and their interactions, as cells of a table of margins.

    Each axis has one position, `everything`, that stands for the sum over the axis. A column is
    a position on every axis; `positions` is axes by columns.
    """

    shape: tuple[int, ...]
    everything: tuple[int, ...]
    positions: Ints

    @cached_property
    def cells(self) -> Ints:
        return np.ravel_multi_index(tuple(self.positions), self.shape)

    @cached_property
    def pair_cells(self) -> Ints:
        """The cell of each product of two columns; one past the end where they never meet."""
        size, n_columns = math.prod(self.shape), self.positions.shape[1]
        cells, apart = np.zeros((n_columns, n_columns), np.int32), np.zeros((1, 1), bool)
        for length, everything, position in zip(self.shape, self.everything, self.positions):
            first, second = position[:, None], position
            free_first, free_second = first == everything, second == everything
            cells *= length
            cells += np.where(free_first, second, first)
            apart = apart | ~(free_first | free_second | (first == second))
        return np.where(apart, size, cells)

    @cached_property
    def _summing(self) -> list[Floats]:
        """Matrices that take a few axes at a time to their margins."""
        matrices: list[Floats] = []
        for length, everything in zip(self.shape, self.everything):
            matrix: Floats = np.eye(length)
            matrix[everything] = 1
            if matrices and len(matrices[-1]) * length <= 16:
                matrix = np.kron(matrices.pop(), matrix)
            matrices.append(matrix)
        return matrices

    def sweep(self, tables: Floats, transposed: bool = False) -> Floats:
        """Margins from cells, or with `transposed`, each cell's sum of the margins it is in."""
        batch = len(tables)
        for matrix in self._summing:  # each step also moves its axes last, ready for the next
            leading = tables.reshape(batch, len(matrix), -1).transpose(0, 2, 1)
            tables = leading @ (matrix if transposed else matrix.T)
        return tables.reshape(batch, -1)


@dataclass(frozen=True, eq=False)
class Tabled:
    """The columns of a lattice. Every sum over them is read from the margins of one table."""

    lattice: Lattice
    cells: Ints

    @property
    def size(self) -> int:
        return len(self.lattice.cells)

    def __getitem__(self, rows: Index) -> "Tabled":
        return Tabled(self.lattice, self.cells[rows])

    def times(self, coefficients: Floats) -> Floats:
        tables = np.zeros((len(coefficients), math.prod(self.lattice.shape)))
        tables[:, self.lattice.cells] = coefficients
        return self.lattice.sweep(tables, transposed=True).take(self.cells, axis=1, mode="clip")

    def margins(self, weights: Floats) -> Floats:
        return self.lattice.sweep(Coded(self.cells, math.prod(self.lattice.shape)).totals(weights))

    def totals(self, weights: Floats) -> Floats:
        return self.margins(weights)[:, self.lattice.cells]

    def extents(self) -> Floats:
        return np.ones(self.size)

    def entries(self) -> tuple[Ints, Floats]:
        return Dense(self.written_out()).entries()

    def written_out(self) -> Array:
        lattice, marked = self.lattice, np.ones((self.size, len(self.cells)), bool)
        digits = np.unravel_index(self.cells, lattice.shape)
        for digit, position, everything in zip(digits, lattice.positions, lattice.everything):
            bound = position != everything
            marked[bound] &= position[bound, None] == digit
        return marked


Piece: TypeAlias = Dense | Coded | Tabled


def level_sums(codes: Ints, n_levels: int, factor: Floats | None, rows: Array) -> list[Array]:
    """Each of the rows, times a factor, summed by level."""
    size = len(codes)
    if size < _SPARSE_ROWS:
        return [
            np.bincount(codes, row if factor is None else row * factor, n_levels) for row in rows
        ]
    # A sparse product is quicker than bincount, and lets other threads run.
    ones, pointers = _indicator_parts(1 << size.bit_length())
    data = ones[:size] if factor is None else factor.astype(float, copy=False)
    matrix = sparse.csc_array(
        (data, codes.astype(np.int32), pointers[: size + 1]), (n_levels, size)
    )
    return [matrix @ row for row in rows]


@lru_cache(maxsize=2)
def _indicator_parts(size: int) -> tuple[Floats, Ints]:
    return np.ones(size), np.arange(size + 1, dtype=np.int32)


def row_products(slow: Array, fast: Array) -> Array:
    """Each row of `slow` times each row of `fast`."""
    return (slow[:, None] * fast).reshape(len(slow) * len(fast), slow.shape[-1])


def joint_codes(slow: Ints, n_slow: int, fast: Ints, n_fast: int) -> Ints:
    codes = np.multiply(slow, n_fast, dtype=code_type(n_slow * n_fast))
    codes += fast
    return codes


def by_level(piece: Piece, level: Ints, n_levels: int) -> Coded:
    """A copy of the columns for each level, non-zero on that level's rows, which vary fastest."""
    if isinstance(piece, Coded):
        codes = joint_codes(piece.codes, piece.n_levels, level, n_levels)
        return Coded(codes, piece.n_levels * n_levels, piece.values)
    values = piece.written_out()
    only_ones = len(values) == 1 and (values == 1).all()
    return Coded(level, n_levels, None if only_ones else values)


def cross(a: Piece, b: Piece, weights: Floats) -> Product:
    """a' diag(w) b, for each row w of the weights."""
    if isinstance(a, Coded) and isinstance(b, Coded):
        return _coded_cross(a, b, weights)
    if a is b and isinstance(a, Tabled):
        margins = np.pad(a.margins(weights), ((0, 0), (0, 1)))
        values = margins.take(a.lattice.pair_cells, axis=1)
    elif a is b and isinstance(a, Dense) and len(weights) == 1 and weights.min(initial=0) >= 0:
        scaled = a.values * np.sqrt(weights)
        values = np.dot(scaled, scaled.T)[None]  # BLAS halves the work for a product of this form
    elif a is b and isinstance(a, Dense) and len(weights) > 5 and 1 < a.size <= NARROW:
        values = _many_squares(a.values, weights)
    elif b.size <= a.size:
        values = _totals_times(a, b.written_out(), weights).transpose(0, 2, 1)
    else:
        values = _totals_times(b, a.written_out(), weights)
    return Product(*full_grid(a, b), values)


def tiles(n_rows: int, width: int) -> list[slice]:
    """Stretches of rows over which a temporary of this width stays in cache."""
    step = max(_TILE_ELEMENTS // width, 1024)
    return [slice(start, start + step) for start in range(0, max(n_rows, 1), step)]


def _many_squares(columns: Floats, weights: Floats) -> Floats:
    """With many rows of weights, it pays to form each product of two columns just once."""
    first, second = np.triu_indices(len(columns))

    def sums(part: Floats, weights: Floats) -> Floats:
        products, at = np.empty((len(first), part.shape[1])), 0
        for i, column in enumerate(part):
            np.multiply(column, part[i:], out=products[at : (at := at + len(part) - i)])
        return np.dot(weights, products.T)

    squares = np.empty((len(weights), len(columns), len(columns)))
    stretches = tiles(columns.shape[1], len(first))
    squares[:, first, second] = squares[:, second, first] = sum(
        sums(columns[:, t], weights[:, t]) for t in stretches
    )
    return squares


def _totals_times(piece: Piece, columns: Array, weights: Floats) -> Floats:
    """Weights by columns by the piece's columns."""
    totals: Any
    if isinstance(piece, Coded) and piece.values is None:  # with no array of all the products
        totals = Coded(piece.codes, piece.n_levels, columns).totals(weights)
    elif isinstance(piece, Dense):
        stretches = tiles(columns.shape[1], len(weights) * len(columns))
        totals = sum(piece[t].totals(row_products(weights[:, t], columns[:, t])) for t in stretches)
    else:
        totals = piece.totals(row_products(weights, columns))
    return totals.reshape(len(weights), len(columns), piece.size)


def full_grid(a: Piece, b: Piece) -> tuple[Ints, Ints]:
    return np.arange(a.size)[:, None], np.arange(b.size)


def _coded_cross(a: Coded, b: Coded, weights: Floats) -> Product:
    values = b.values if a.values is None else a.values
    if a.values is not None and b.values is not None:
        values = row_products(a.values, b.values)
    a_level = b_level = np.arange(a.n_levels)
    joint = Coded(a.codes, a.n_levels, values)
    if a is not b:  # else no row is at two levels, and only the diagonal is needed
        a_level, b_level = a_level[:, None], np.arange(b.n_levels)
        codes = joint_codes(a.codes, a.n_levels, b.codes, b.n_levels)
        joint = Coded(codes, a.n_levels * b.n_levels, values)
    shape = np.broadcast_shapes(a_level.shape, b_level.shape)
    trailing = (1,) * len(shape)
    return Product(
        a_level + a.n_levels * np.arange(a.depth).reshape(-1, 1, *trailing),
        b_level + b.n_levels * np.arange(b.depth).reshape(-1, *trailing),
        joint.totals(weights).reshape(len(weights), a.depth, b.depth, *shape),
    )
