"""A block of rows as a linear map from raw parameters to a family's slots."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from catreg.arrays import Array, Floats, Index, Matrix
from catreg.engine.curvature import Curvature
from catreg.engine.pieces import Dense, Piece, Product, cross, row_products
from catreg.linalg import Entries

_MAX_DENSE_SIDE = 800


class Part(NamedTuple):
    """A piece and its place among the parameters.

    With a `loading` it has one set of parameters, which reaches each slot by that multiple.
    Without one it has a set for each slot.
    """

    piece: Piece
    start: int
    loading: Floats | None


@dataclass(frozen=True, eq=False)
class Patches:
    """A symmetric matrix in patches, each flagged if its mirror image belongs there too."""

    size: int
    patches: list[tuple[Product, bool]]

    def __add__(self, other: "Patches") -> "Patches":
        pairs = zip(self.patches, other.patches)
        return Patches(
            self.size, [(a._replace(values=a.values + b.values), m) for (a, m), (b, _) in pairs]
        )

    def matrix(self) -> Matrix:
        entries = [Entries(*product) for product, _ in self.patches]
        entries += [Entries(p.columns, p.rows, p.values) for p, mirror in self.patches if mirror]
        shape = (self.size, self.size)
        if self.size <= _MAX_DENSE_SIDE or 4 * sum(e.values.size for e in entries) > self.size**2:
            matrix = np.zeros(shape)
            for rows, columns, values in entries:
                matrix[rows, columns] = values
            return matrix
        found = [[a[e.values != 0] for a in np.broadcast_arrays(*e)] for e in entries]
        rows, columns, values = map(np.concatenate, zip(*found))
        return sparse.csr_array((values, (rows, columns)), shape=shape)


@dataclass(frozen=True, eq=False)
class Block:
    """Rows ready for a family: their design, their offset on each slot, and their counts."""

    parts: list[Part]
    n_slots: int
    n_parameters: int
    counts: Array
    offset: Floats | None = None

    @property
    def size(self) -> int:
        return self.counts.shape[-1]

    def __getitem__(self, rows: Index) -> "Block":
        parts = [part._replace(piece=part.piece[rows]) for part in self.parts]
        offset = None if self.offset is None else self.offset[:, rows]
        return Block(parts, self.n_slots, self.n_parameters, self.counts[..., rows], offset)

    def times(self, parameters: Floats) -> Floats:
        """Slots by rows, without the offset; for a batch of parameters, a batch of those."""
        batch = parameters.shape[:-1]
        eta = None
        for piece, start, loading in self.parts:
            width = self.n_slots if loading is None else 1
            own = parameters[..., start : start + width * piece.size].reshape(-1, piece.size)
            term = piece.times(own).reshape(*batch, width, self.size)
            if loading is not None:
                term = term * loading[:, None]
            eta = term if eta is None else np.add(eta, term, out=eta)
        return np.zeros((*batch, self.n_slots, self.size)) if eta is None else eta

    def totals(self, scores: Floats) -> Floats:
        """The transpose of `times`: a gradient in the slots, carried to the parameters."""
        sums = [
            piece.totals(scores if loading is None else (np.dot(loading, scores))[None]).ravel()
            for piece, _, loading in self.parts
        ]
        return np.concatenate(sums) if sums else np.zeros(0)

    def row_totals(self, scores: Floats) -> Matrix:
        """As `totals`, but a row for each row."""
        columns, values = [np.zeros((0, self.size), int)], [np.zeros((0, self.size))]
        for piece, start, loading in self.parts:
            weights = scores if loading is None else (np.dot(loading, scores))[None]
            column, value = piece.entries()
            values.append(row_products(weights, value))
            if not all(isinstance(part.piece, Dense) for part in self.parts):
                starts = start + piece.size * np.arange(len(weights))
                columns.append((starts[:, None, None] + column).reshape(values[-1].shape))
        stacked = np.vstack(values).T
        if len(columns) == 1:
            return stacked
        pointers = np.arange(self.size + 1) * stacked.shape[1]
        layout = (stacked.ravel(), np.vstack(columns).T.ravel(), pointers)
        matrix = sparse.csr_array(layout, shape=(self.size, self.n_parameters))
        matrix.eliminate_zeros()
        return matrix.toarray() if self.n_parameters <= 4 * stacked.shape[1] <= 400 else matrix

    def no_information(self) -> Patches:
        return Patches(self.n_parameters, [])

    def information(self, curvature: Curvature) -> Patches:
        """The sum over rows of each row's design, weighted on both sides by its curvature."""
        patches = []
        slots = np.arange(self.n_slots)
        # Loaded parts come first, so that a mixed pair always has its loaded part on the left.
        parts = sorted(self.parts, key=lambda part: part.loading is None)
        for i, a in enumerate(parts):
            pulled = None if a.loading is None else curvature.times(a.loading)
            for b in parts[i:]:
                if pulled is None:
                    first, second, product = curvature.cross(a.piece, b.piece)
                elif b.loading is None:
                    first, second, product = 0 * slots, slots, cross(a.piece, b.piece, pulled)
                else:
                    first = second = slots[:1]
                    product = cross(a.piece, b.piece, (np.dot(b.loading, pulled))[None])
                batch = (-1,) + (1,) * (product.values.ndim - 1)
                rows = (a.start + a.piece.size * first).reshape(batch) + product.rows
                columns = (b.start + b.piece.size * second).reshape(batch) + product.columns
                patches.append((Product(rows, columns, product.values), a is not b))
        return Patches(self.n_parameters, patches)
