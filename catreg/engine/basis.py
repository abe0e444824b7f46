"""A well-conditioned basis for the design's columns, and which of them are aliased.

Each *working* column is a user's column scaled to at most one in size. One that the earlier
columns nearly explain, as a year does its square, is replaced by its residual, computed row by
row; if nothing but rounding is left of it, it is aliased.
"""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from scipy import sparse

from catreg.arrays import Bools, Floats, Matrix
from catreg.data.rows import Blocks, Rows, Sums
from catreg.engine.block import Block, Part
from catreg.engine.curvature import Diagonal
from catreg.engine.design import Design, Role
from catreg.engine.pieces import Dense, Piece
from catreg.errors import DataError
from catreg.linalg import (
    Dependence,
    Entries,
    assemble,
    dense,
    diagonal_matrix,
    find_dependence,
    generic_vector,
    sandwich,
)

# Bounds on the share of a column's sum of squares that the earlier columns leave unexplained.
_WEAK = 1e-4
_WEAK_IF_MANY = 1e-7  # each residual is a dense column, so a wide design is allowed less
_ALIASED_INDICATOR = 1e-9
# A residual this small, next to the columns that cancelled to make it, is only rounding.
_ROUNDING = 1e-14
_MAX_ROUNDS = 12


@dataclass(frozen=True, eq=False)
class RawRows:
    """A block of rows, and the design's pieces for it."""

    rows: Rows
    pieces: list[Piece]

    @property
    def size(self) -> int:
        return self.rows.size

    @cached_property
    def extents(self) -> Floats:
        return np.concatenate([np.zeros(0), *(piece.extents() for piece in self.pieces)])


@dataclass(frozen=True, eq=False)
class Basis:
    """Working columns, one for each of the design's.

    `to_user` has each one's combination of the user's columns. Those marked `refined` are held
    as further raw columns, after the design's own.
    """

    design: Design
    to_user: Matrix
    refined: Bools
    aliased: Bools

    @cached_property
    def piece_roles(self) -> list[tuple[Role, int]]:
        """The role and the size of each piece."""
        extra = Counter(map(Role, self.design.roles[self.refined]))
        return [*((role, plan.size) for role, plan in self.design.plans), *extra.items()]

    def to_raw(self) -> Matrix:
        """Raw columns by working columns."""
        plain = self.design.coding @ self.to_user
        if not self.refined.any():
            return plain
        rows, columns, values = Entries.of(plain)
        stays, refined = ~self.refined[columns], np.flatnonzero(self.refined)
        parts = [
            Entries(rows[stays], columns[stays], values[stays]),
            Entries.ones(plain.shape[0] + np.arange(len(refined)), refined),
        ]
        return assemble(parts, (plain.shape[0] + len(refined), plain.shape[1]))

    def extended(self, raw: RawRows) -> list[Piece]:
        """The design's pieces, and then the refined columns."""
        if not self.refined.any():
            return raw.pieces
        recipes = dense(self.design.coding @ self.to_user[:, self.refined]).T
        block = flat_block(raw.pieces, raw.size)
        values = block.times(recipes)[:, 0]
        # Where most digits cancel, as in a timestamp's square, take more if the platform has them.
        delicate = Dense(values).extents() < 1e-8 * (np.abs(recipes) @ raw.extents)
        if delicate.any():
            values[delicate] = block.times(recipes[delicate].astype(np.longdouble))[:, 0]
        roles = self.design.roles[self.refined]
        return raw.pieces + [Dense(values[roles == role]) for role in Role if role in roles]

    def unestimable(self, raw: RawRows) -> Bools:
        """The rows that break a relation which held among the columns of the fitted rows."""
        relations = self.aliased & (self.design.roles != Role.SCALE)
        mixture = self.to_user @ (generic_vector(self.design.size) * relations)
        return (
            np.abs(flat_block(raw.pieces, raw.size).times(self.design.coding @ mixture)[0]) > 1e-6
        )


def flat_block(pieces: list[Piece], n_rows: int) -> Block:
    """A block with one slot, which is every column times its parameter."""
    starts = np.cumsum([0, *(piece.size for piece in pieces)]).tolist()
    parts = [Part(piece, start, None) for piece, start in zip(pieces, starts)]
    return Block(parts, 1, starts[-1], np.empty((0, n_rows)))


def find_basis(
    design: Design,
    blocks: Blocks[RawRows],
    pilot: Blocks[RawRows] | None,
    extremes: Blocks[RawRows],
) -> Basis:
    """Scale the columns, and refine or alias the weak ones. A sound pilot spares a pass."""
    nothing = np.zeros(design.size, bool)
    if not design.size:
        return Basis(design, np.zeros((0, 0)), nothing, nothing)
    basis = Basis(design, diagonal_matrix(1 / _extents(design, extremes)), nothing, nothing)
    weak = _WEAK if design.size <= 200 else _WEAK_IF_MANY
    tolerance = np.where(design.exact | (design.roles == Role.SCALE), _ALIASED_INDICATOR, weak)
    for rows in [pilot, blocks] if pilot else [blocks]:
        gram = _gram(basis, rows, tamed=False)
        found = _dependence(design, gram, tolerance)
        if not found.dependent.any():
            return basis
    if not (tolerance[found.dependent] > _ALIASED_INDICATOR).any():
        return _with_residuals(basis, found, found.dependent)
    return _refine(basis, blocks, tolerance)


def _extents(design: Design, blocks: Blocks[RawRows]) -> Floats:
    found = blocks.sum(lambda rows: [rows.extents])
    rows, columns, values = Entries.of(design.coding)
    extents = np.zeros(design.size)
    np.maximum.at(extents, columns, np.abs(values) * np.max(found, axis=0)[rows])
    if not (usable := (extents == 0) | ((extents > 1e-100) & (extents < 1e100))).all():
        name = design.names[usable.argmin()]
        raise DataError(
            f"{name!r} reaches a size of {extents[usable.argmin()]:g}, outside the limits of "
            "1e-100 to 1e100. Change its units."
        )
    return np.where(extents > 0, extents, 1)


def _refine(basis: Basis, blocks: Blocks[RawRows], tolerance: Floats) -> Basis:
    gram = _gram(basis, blocks, tamed=True)
    lengths = np.sqrt(gram.diagonal()) / basis.to_user.diagonal()
    for _ in range(_MAX_ROUNDS):
        live = diagonal_matrix(1.0 * ~basis.aliased)
        found = _dependence(basis.design, sandwich(live, gram), tolerance)
        weak = found.dependent & ~basis.aliased
        basis = _with_residuals(basis, found, weak & (tolerance == _ALIASED_INDICATOR))
        if not (weak & basis.refined).any():
            break
        gram = _gram(basis, blocks, tamed=True)
        rounding = _ROUNDING * (abs(basis.to_user).T @ lengths)
        vanished = basis.refined & (gram.diagonal() <= rounding**2)
        basis = replace(basis, refined=basis.refined & ~vanished, aliased=basis.aliased | vanished)
    return _rescaled(basis, blocks)


def _with_residuals(basis: Basis, found: Dependence, aliased: Bools) -> Basis:
    rows, columns, values = Entries.of(found.residuals)
    kept = np.flatnonzero(~found.dependent)
    parts = [
        Entries(rows, np.flatnonzero(found.dependent)[columns], values),
        Entries.ones(kept, kept),
    ]
    to_user = basis.to_user @ assemble(parts, basis.to_user.shape)
    aliased = aliased | basis.aliased
    return Basis(basis.design, to_user, (basis.refined | found.dependent) & ~aliased, aliased)


def _rescaled(basis: Basis, blocks: Blocks[RawRows]) -> Basis:
    """Bring the refined columns back to size one."""
    if not basis.refined.any():
        return basis

    def extents(rows: RawRows) -> list[Floats]:
        extra = basis.extended(rows)[len(rows.pieces) :]
        return [np.concatenate([piece.extents() for piece in extra])]

    scale = np.ones(basis.design.size)
    scale[basis.refined] = 1 / np.max(blocks.sum(extents), axis=0)
    return replace(basis, to_user=basis.to_user @ diagonal_matrix(scale))


def _gram(basis: Basis, blocks: Blocks[RawRows], tamed: bool) -> Matrix:
    (patches,) = blocks.sum(partial(_block_gram, basis, tamed))
    return sandwich(basis.to_raw(), patches.matrix())


def _block_gram(basis: Basis, tamed: bool, rows: RawRows) -> Sums:
    weights = _taming(rows) if tamed else np.ones(rows.size)
    block = flat_block(basis.extended(rows), rows.size)
    return Sums([block.information(Diagonal(weights[None]))])


def _taming(rows: RawRows) -> Floats:
    """Row weights under which one wild row cannot make two columns look alike."""
    excess = np.ones(rows.size)
    for piece in rows.pieces:
        for column in np.abs(piece.values) if isinstance(piece, Dense) else ():
            if len(typical := column[column > 0][:1000]):
                np.maximum(excess, column / (10 * np.median(typical)), out=excess)
    return excess**-2


def _dependence(design: Design, gram: Matrix, tolerance: Floats) -> Dependence:
    """Dependence among the location's columns, and apart from them among the scale's."""
    in_scale = design.roles == Role.SCALE
    if not in_scale.any():
        return find_dependence(gram, tolerance)
    gram = dense(gram)
    # A constant scale is the intercept's job, so the scale's columns are centred on it.
    centred = gram - np.outer(gram[0], gram[0]) / gram[0, 0]
    constant = centred.diagonal() <= _ALIASED_INDICATOR * 1e-4 * gram.diagonal()
    varying = in_scale & ~constant
    apart = gram * np.outer(~in_scale, ~in_scale) + centred * np.outer(varying, varying)
    return find_dependence(
        apart if isinstance(design.coding, np.ndarray) else sparse.csr_array(apart), tolerance
    )
