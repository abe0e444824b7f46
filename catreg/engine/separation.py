"""Estimates that do not exist, found exactly.

The data pull on each slot of each row from below, from above, or from both sides. The likelihood
rises for ever along a direction that holds every slot pulled both ways, and moves no other
against its pull. The slots that such a direction can move end at infinity.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import sparse

from catreg.arrays import Array, Bools, Floats, Ints, Matrix
from catreg.data.rows import Sums
from catreg.engine.block import Block
from catreg.engine.cone import RANK_TOLERANCE, Cone, scaled_rows
from catreg.engine.curvature import Covariance, Diagonal
from catreg.engine.families import Family
from catreg.engine.likelihood import Likelihood
from catreg.errors import ConvergenceError
from catreg.linalg import clean_product, diagonal_matrix, find_dependence, generic_vector, sandwich

_MAX_CONSTRAINT_ENTRIES = 50_000_000
# A cross-product squares the rounding, so its null directions are only candidates: a held slot
# that one of them moves by more than `STILL` becomes a constraint.
_NEARLY_NULL = 1e-8
STILL = 1e-7


@dataclass(frozen=True, eq=False)
class Limit:
    """The directions in which the finite part of a fit says nothing.

    They are the columns of `null`, in the coordinates of `cone`; column i is one at coefficient
    `own[i]`. Those marked `idle` change nothing that the others cannot: they are aliased.
    """

    null: Matrix
    own: Ints
    idle: Bools
    cone: Cone

    @property
    def direction(self) -> Floats:
        return self.null @ self.cone.inside

    @property
    def kept(self) -> Ints:
        """The coefficients that the finite part determines, once the others are held at zero."""
        return np.delete(np.arange(self.null.shape[0]), self.own)

    def finite_part(self, likelihood: Likelihood) -> Likelihood:
        drift = likelihood.to_raw @ self.direction
        return replace(likelihood, drift=drift if drift.any() else None).keeping(self.kept)

    def project(self, point: Floats) -> Floats:
        """The kept coefficients that fit the finite part as the point does."""
        return (point - self.null @ point[self.own])[self.kept]

    def coefficient_signs(self, to_user: Matrix) -> Floats:
        """0 for a finite coefficient, else the sign of its infinity, or NaN if that is open."""
        busy = np.flatnonzero(~self.idle)
        cone = replace(
            self.cone, constraints=self.cone.constraints[:, busy], inside=self.cone.inside[busy]
        )
        return cone.signs(clean_product(to_user, self.null[:, busy]))


def find_limit(likelihood: Likelihood, suspects: Floats | None) -> Limit | None:
    """The limit, or None if there is nothing to take one of.

    Only the slots that the direction `suspects` moves with their pull are tried, which is far
    quicker and may miss some. With None, all are, and the answer is complete.
    """
    family, to_raw = likelihood.family, likelihood.to_raw
    moving = None if suspects is None else to_raw @ suspects
    (patches,) = likelihood.blocks.sum(partial(_held_gram, family, moving))
    raw_gram = patches.matrix()
    gram = sandwich(to_raw, raw_gram)
    uncancelled = (to_raw * to_raw).T @ raw_gram.diagonal()
    real = diagonal_matrix(1.0 * (gram.diagonal() > 1e-13 * uncancelled + 1e-26))
    dependent, null = find_dependence(sandwich(real, gram), _NEARLY_NULL)
    if not dependent.any():
        return None
    raw_null = clean_product(to_raw, null)
    cone = Cone.of(likelihood.blocks.sum(partial(_constraints, family, moving, raw_null)).matrix())
    if not len(cone.own):
        return None
    idle, aliases = find_dependence(cone.constraints.T @ cone.constraints, RANK_TOLERANCE)
    cone = replace(cone, inside=cone.inside - aliases @ cone.inside[idle])
    return Limit(clean_product(null, cone.span), np.flatnonzero(dependent)[cone.own], idle, cone)


def against_pivot(values: Floats, pivot: Ints | None) -> Floats:
    """Slots less each row's pivot slot, for a family in which only differences matter."""
    return values if pivot is None else values - np.take_along_axis(values, pivot[None], axis=0)


def slot_functions(
    block: Block, slots: Ints, rows: Ints, pivot: Ints | None, raw_null: Matrix
) -> Matrix:
    """How each of some slots of some rows moves along each null direction."""
    chosen, each = np.zeros((block.n_slots, len(rows))), np.arange(len(rows))
    chosen[slots, each] = 1
    if pivot is not None:
        chosen[pivot[rows], each] -= 1
    return clean_product(block[rows].row_totals(chosen), raw_null)


def generic_moves(block: Block, pivot: Ints | None, raw_null: Matrix) -> Floats:
    """How each slot moves along a mixture of the null directions. It tells slots apart."""
    return against_pivot(block.times(raw_null @ generic_vector(raw_null.shape[1])), pivot)


def distinct_moves(moves: Floats) -> tuple[Ints, Ints, Ints]:
    """The flat places of the slots that move, one of each kind, and each one's kind."""
    places = np.flatnonzero(np.abs(moves) > 1e-13)
    _, first, alike = np.unique(
        moves.ravel()[places].round(14), return_index=True, return_inverse=True
    )
    return places, places[first], alike


def _sides(family: Family, moving: Floats | None, block: Block) -> tuple[Array, Bools, Ints | None]:
    """The way that each suspect slot may go, the slots that are held, and the pivots."""
    from_below, from_above = family.pulls(block.counts)
    pivot = from_below.argmax(axis=0) if family.relative else None
    side = from_below.astype(np.int8) - from_above
    if moving is not None:
        side *= side * against_pivot(block.times(moving), pivot) > 0
    return side, (from_below | from_above) & (side == 0), pivot


def _held_gram(family: Family, moving: Floats | None, block: Block) -> Sums:
    _, held, _ = _sides(family, moving, block)
    if family.relative:
        return Sums([block.information(Covariance(held / held.sum(axis=0), np.ones(block.size)))])
    return Sums([block.information(Diagonal(held * 1.0))])


@dataclass(frozen=True)
class _Constraints:
    parts: list[Matrix]

    def __add__(self, other: "_Constraints") -> "_Constraints":
        if sum(part.nnz for part in self.parts) > _MAX_CONSTRAINT_ENTRIES:
            raise ConvergenceError(
                "Some estimates seem to be infinite, but telling which would pass the limit of "
                f"{_MAX_CONSTRAINT_ENTRIES:,} numbers in memory. Fit a sample of the rows to find "
                "the predictor that separates the response, or pass firth=True."
            )
        return _Constraints(self.parts + other.parts)

    def matrix(self) -> Matrix:
        return sparse.vstack(self.parts, format="csr")


def _constraints(
    family: Family, moving: Floats | None, raw_null: Matrix, block: Block
) -> _Constraints:
    side, held, pivot = _sides(family, moving, block)
    moves = generic_moves(block, pivot, raw_null)
    parts, strays = [], held & (np.abs(moves) > STILL)
    for sign in side, strays * 1, strays * -1:
        slots, rows = np.divmod(distinct_moves(sign * moves)[1], block.size)
        functions = slot_functions(block, slots, rows, pivot, raw_null)
        parts.append(scaled_rows(functions, sign[slots, rows]))
    return _Constraints(parts)
