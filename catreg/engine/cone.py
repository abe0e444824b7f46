"""The cone of directions {u : A u >= 0} along which a likelihood never falls."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import optimize, sparse

from catreg.arrays import Array, Bools, Floats, Ints, Matrix
from catreg.errors import ConvergenceError
from catreg.linalg import (
    Cholesky,
    clean_product,
    dense,
    find_dependence,
    generic_vector,
    row_lengths,
)

RANK_TOLERANCE = 1e-12
_ZERO = 1e-8


def scaled_rows(matrix: Matrix, factors: Array) -> Matrix:
    return sparse.csr_array(matrix * factors[:, None])


def _unit_rows(matrix: Matrix) -> Matrix:
    return scaled_rows(matrix, 1 / row_lengths(matrix))


def _nonzero_rows(matrix: Matrix) -> Bools:
    return np.diff(matrix.indptr) > 0


@dataclass(frozen=True, eq=False)
class Cone:
    """Constraints that can all hold strictly, and a direction `inside` at which each is >= 1.

    The cone has its own coordinates: the columns of `span`, in the coordinates that it was
    found in. Column i is one at coordinate `own[i]`, where the others are zero.
    """

    constraints: Matrix
    inside: Floats
    span: Matrix
    own: Ints

    @classmethod
    def of(cls, constraints: Matrix) -> "Cone":
        """Reduce sparse constraints to the subspace where those that cannot be strict are zero."""
        size = constraints.shape[1]
        span, own = sparse.eye_array(size, format="csr"), np.arange(size)
        while (constraints := constraints[_nonzero_rows(constraints)]).shape[0]:
            unit = _unit_rows(constraints)
            inside, stuck = _open_most(unit)
            if not len(stuck):
                return cls(constraints, inside / (constraints @ inside).min(), span, own)
            dependent, null = find_dependence(unit[stuck].T @ unit[stuck], RANK_TOLERANCE)
            others = np.delete(np.arange(unit.shape[0]), stuck)
            constraints = clean_product(constraints[others], null)
            span, own = clean_product(span, null), own[dependent]
        return cls(constraints, np.zeros(len(own)), span, own)

    def signs(self, functions: Matrix) -> Floats:
        """The sign that each sparse row keeps all over the cone's inside: 0, +1, -1 or NaN."""
        signs = np.where(_nonzero_rows(functions), np.nan, 0)
        pending = np.flatnonzero(np.isnan(signs))
        if not len(pending) or not self.constraints.shape[0]:
            return signs
        unit = _unit_rows(functions[pending])
        claimed = np.sign(unit @ self.inside)
        signs[pending] = np.where(self._implied(scaled_rows(unit, claimed)), claimed, np.nan)
        signs[pending[claimed == 0]] = np.nan
        return signs

    def _implied(self, functions: Matrix) -> Bools:
        """Which rows are non-negative sums of constraints, and so positive inside (Farkas)."""
        unit = _unit_rows(self.constraints)
        bounds = unit[np.diff(unit.indptr) == 1]
        side = np.sign(bounds.sum(axis=0))
        agreeing = (functions * side > 0).sum(axis=1)
        implied = agreeing == (functions != 0).sum(axis=1)
        probe = generic_vector(unit.shape[1])
        marks, distinct = np.unique((unit @ probe).round(13), return_index=True)
        implied |= np.isin((functions @ probe).round(13), marks)  # as a fitted row is
        pending = np.flatnonzero(~implied)
        if len(pending):
            independent = len(distinct) <= unit.shape[1] and _factor(unit[distinct])
            solver = partial(_by_solving, independent) if independent else _by_certificates
            implied[pending] = solver(unit[distinct], dense(functions[pending]))
        return implied


def _factor(rows: Matrix) -> Cholesky | None:
    try:
        factor = Cholesky(rows @ rows.T)
    except np.linalg.LinAlgError:
        return None
    return factor if factor.weakest_pivot > 1e-6 else None


def _by_solving(factor: Cholesky, unit: Matrix, targets: Floats) -> Bools:
    """With independent constraints, as of empty levels, each target has one sum at most."""
    weights = factor.solve(unit @ targets.T).clip(0)
    return row_lengths((unit.T @ weights).T - targets) <= _ZERO


def _by_certificates(unit: Matrix, targets: Floats) -> Bools:
    implied, pending, useful = (
        np.zeros(len(targets), bool),
        np.arange(len(targets)),
        np.zeros(1, int),
    )
    while len(pending):
        generators = dense(unit[useful]).T
        weights, distance = optimize.nnls(generators, targets[0], maxiter=50 * len(useful) + 100)
        # Either answer is a certificate, which settles many other rows as well.
        if distance > _ZERO:
            witness = (generators @ weights - targets[0]) / distance
            margins = unit @ witness
            margins[useful] = 0
            if margins.min() < -1e-12:  # it is none yet: more of the constraints matter
                useful = np.append(useful, margins.argmin())
                continue
            settled = targets @ witness < -_ZERO
        else:
            support = generators[:, weights > 0]
            mixes = (targets @ np.linalg.pinv(support).T).clip(0)
            settled = row_lengths(mixes @ support.T - targets) <= _ZERO
        settled[0] = True
        implied[pending[settled]] = distance <= _ZERO
        pending, targets = pending[~settled], targets[~settled]
    return implied


def _open_most(unit: Matrix) -> tuple[Floats, Ints]:
    """A direction that makes every row positive, or else some rows that nothing makes so.

    The linear programme sees a few rows at first, and then those that its answer fails.
    """
    n_rows, size = unit.shape
    batch = 200 + 3 * size
    active = np.arange(0, n_rows, max(n_rows // batch, 1))
    while True:
        direction, opened = _programme(unit[active])
        margins = unit @ direction
        margins[active] = 1
        failed = np.flatnonzero(margins < 0.5)
        if not opened.all() or not len(failed):
            return direction, active[~opened]
        active = np.append(active, failed[np.argsort(margins[failed])[:batch]])


def _programme(unit: Matrix) -> tuple[Floats, Bools]:
    """Maximise the sum of t subject to A u >= t and 0 <= t <= 1. Each t ends at 0 or 1.

    Nearly parallel rows, as a spline's tails give, can ask for a u too large for the solver.
    It is then bounded, and rows that so large a u cannot lift are taken to be stuck.
    """
    n_rows, size = unit.shape
    for bound in np.inf, 1e7, 1e5, 1e3:
        solution = optimize.linprog(
            np.append(np.zeros(size), -np.ones(n_rows)),
            A_ub=sparse.hstack([-unit, sparse.eye_array(n_rows)]),
            b_ub=np.zeros(n_rows),
            bounds=[(-bound, bound)] * size + [(0, 1)] * n_rows,
            method="highs-ds",
        )
        if solution.success:
            return solution.x[:size], unit @ solution.x[:size] > 1e-3
    raise ConvergenceError(
        f"The check for infinite estimates failed ({solution.message}). Simplify the model, or "
        "pass firth=True."
    )
