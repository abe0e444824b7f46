"""An estimate: a problem at its maximum, read as the user's coefficients and fitted means."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from catreg.arrays import Bools, Floats, Matrix
from catreg.data.patterns import Grid
from catreg.data.rows import Rows
from catreg.engine.basis import RawRows
from catreg.engine.block import Block
from catreg.engine.design import Role
from catreg.engine.likelihood import Likelihood
from catreg.engine.maximise import Maximum
from catreg.engine.problem import Problem
from catreg.engine.separation import (
    STILL,
    against_pivot,
    distinct_moves,
    generic_moves,
    slot_functions,
)
from catreg.errors import DataError, listing
from catreg.linalg import Cholesky, clean_product
from catreg.links import HUGE
from catreg.threads import quiet_blas


@dataclass(frozen=True, eq=False)
class Estimate:
    problem: Problem
    maximum: Maximum

    @property
    def n_parameters(self) -> int:
        """The coefficients that are not aliased, infinite ones included."""
        return int((~self.aliased).sum())

    @cached_property
    def aliased(self) -> Bools:
        live, limit = self.problem.live, self.maximum.limit
        aliased = np.ones(self.problem.n_coefficients, bool)
        aliased[live if limit is None else np.delete(live, limit.own[limit.idle])] = False
        return aliased

    @cached_property
    def signs(self) -> Floats:
        """0 for a coefficient that is finite or aliased, else the sign of its infinity or NaN."""
        limit = self.maximum.limit
        if limit is None:
            return np.zeros(len(self.aliased))
        return np.where(self.aliased, 0, limit.coefficient_signs(self.problem.to_user))

    @property
    def finite(self) -> Bools:
        return ~self.aliased & (self.signs == 0)

    @cached_property
    def coefficients(self) -> Floats:
        infinite = np.inf * np.where(self.signs == 0, np.nan, self.signs)
        return np.where(self.finite, self.problem.to_user @ self.maximum.point, infinite)

    @property
    def likelihood(self) -> Likelihood:
        """The likelihood of the kept coefficients, with the others at their limit."""
        return self.maximum.finite_part(self.problem.likelihood)

    @cached_property
    def value(self) -> float:
        """The log-likelihood without any penalty, and without terms that no model changes."""
        problem, value = self.problem, self.maximum.value
        if problem.sample.options.firth:
            value = self.likelihood(self.maximum.point[self.maximum.kept], None).value
        if problem.model.scale == "count":
            value -= problem.likelihood.blocks.sum(_offset_term)
        return value

    @cached_property
    def root(self) -> Matrix:
        """R, such that R R' is the inverse information of the kept coefficients."""
        factor = self.maximum.factor
        with quiet_blas(self.problem.work):
            if not (self.problem.family.canonical or self.problem.model.is_cumulative):
                point = self.maximum.point[self.maximum.kept]
                factor = Cholesky(self.likelihood(point, "expected").information)
            return factor.inverse_root()

    def of_kept(self, matrix: Matrix) -> Matrix:
        return matrix if self.maximum.limit is None else matrix[:, self.maximum.kept]

    def predictors(self, rows: Rows) -> tuple[Block, Floats]:
        """A block of any rows with every equation, and its slots: NaN with no unique limit."""
        problem, limit = self.problem, self.maximum.limit
        raw = RawRows(rows.without_counts(), problem.design.pieces(rows))
        block = problem.layout.block(raw)
        eta = block.times(problem.to_equations @ self.maximum.point)
        if block.offset is not None:
            eta += block.offset
        if limit is not None:
            drift = block.times(problem.to_equations @ limit.direction)
            pivot = drift.argmax(axis=0) if problem.family.relative else None
            null = clean_product(problem.to_equations, limit.null)
            moves = generic_moves(block, pivot, null)
            moves[(np.abs(moves) <= STILL) & (np.abs(against_pivot(drift, pivot)) < 0.5)] = 0
            places, examples, alike = distinct_moves(moves)
            functions = slot_functions(block, *np.divmod(examples, block.size), pivot, null)
            eta = against_pivot(eta, pivot)
            eta.flat[places] += HUGE * limit.cone.signs(functions)[alike]
        if problem.basis.aliased.any():
            eta[:, problem.basis.unestimable(raw)] = np.nan
        return block, eta

    def log_means(self, rows: Rows) -> Floats:
        """Levels by rows: the log of each probability, or of the Poisson mean."""
        rows = rows.using(self.problem.variables)
        grid = Grid.of(rows) if rows.offset is None else None
        if grid is not None:
            places = np.flatnonzero(np.bincount(grid.place, minlength=grid.size))
            table = np.empty((self.problem.family.n_levels, grid.size))
            table[:, places] = self._log_means(grid.patterns(places))
            return table.take(grid.place, axis=1)
        return self._log_means(rows)

    def _log_means(self, rows: Rows) -> Floats:
        blocks = rows.split(self.problem.block_rows(self.problem.family.n_slots))
        return np.hstack(blocks.sum(lambda part: [self.slot_log_means(self.predictors(part)[1])]))

    def slot_log_means(self, eta: Floats) -> Floats:
        problem = self.problem
        if problem.model.is_cumulative:
            _check_cuts(problem, eta[: problem.family.n_equations])
        with np.errstate(invalid="ignore"):
            logs = problem.family.log_means(eta)
        if self.maximum.limit is not None:
            logs[logs < problem.family.log_zero] = -np.inf
        return logs


def _offset_term(block: Block) -> float:
    """The part of a Poisson log-likelihood that changes when rows are pooled."""
    return 0.0 if block.offset is None else float(np.vdot(block.counts, block.offset))


def _check_cuts(problem: Problem, cuts: Floats) -> None:
    crossed = (np.diff(cuts, axis=0) < -1e-7).any(axis=1)
    if crossed.any():
        names = problem.model.equations(problem.sample.response.levels)[crossed.argmax() :][:2]
        terms = {c.term.name: None for c in problem.coefficients if c.role == Role.SEPARATE}
        raise DataError(
            f"The cumulative curves {names[0]!r} and {names[1]!r} cross at some of these rows, "
            f"which would make a probability negative. Share the slopes of {listing([*terms][1:])}"
            ", merge the levels, or use continuation_ratio or adjacent_category."
        )
