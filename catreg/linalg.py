"""Linear algebra that works alike on small dense and large sparse matrices."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import lapack, solve_triangular
from scipy.sparse.linalg import spsolve

from catreg.arrays import Bools, Floats, Ints, Matrix

# Up to this many elements, sparse bookkeeping costs more than dense arithmetic.
_DENSE_ELEMENTS = 40_000


class Entries(NamedTuple):
    """The non-zero entries of a matrix."""

    rows: Ints
    columns: Ints
    values: Floats

    @classmethod
    def of(cls, matrix: Matrix) -> "Entries":
        if isinstance(matrix, np.ndarray):
            rows, columns = matrix.nonzero()
            return cls(rows, columns, matrix[rows, columns])
        listed = matrix.tocoo()
        return cls(listed.row, listed.col, listed.data)

    @classmethod
    def ones(cls, rows: Ints, columns: Ints) -> "Entries":
        return cls(rows, columns, np.ones(len(rows)))


def assemble(parts: list[Entries], shape: tuple[int, int]) -> Matrix:
    """Make a matrix from entries that do not overlap."""
    if (
        shape[0] * shape[1] <= max(_DENSE_ELEMENTS, 8 * sum(part.values.size for part in parts))
        or not parts
    ):
        matrix = np.zeros(shape)
        for rows, columns, values in parts:
            matrix[rows, columns] = values
        return matrix
    rows, columns, values = (np.concatenate([a.ravel() for a in axis]) for axis in zip(*parts))
    return sparse.csc_array((values, (rows, columns)), shape=shape)


def diagonal_matrix(values: Floats) -> Matrix:
    index = np.arange(len(values))
    return assemble([Entries(index, index, values)], (len(values), len(values)))


def plus_diagonal(matrix: Matrix, values: Floats) -> Matrix:
    return matrix + (np.diag if isinstance(matrix, np.ndarray) else sparse.diags_array)(values)


def dense(matrix: Matrix) -> Floats:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def sandwich(bread: Matrix, meat: Matrix) -> Matrix:
    """bread' meat bread, for a symmetric meat."""
    return bread.T @ (bread.T @ meat).T


def clean_product(a: Matrix, b: Matrix) -> Matrix:
    """a b as a sparse matrix, with exact zeros where the terms cancel to within rounding."""
    product = sparse.csr_array(a @ b)
    significant = abs(product) > sparse.csr_array(abs(a) @ abs(b)) * 1e-9
    product = sparse.csr_array(product * significant)
    product.data[np.abs(product.data) < 1e-14] = 0
    product.eliminate_zeros()
    return product


def row_lengths(matrix: Matrix) -> Floats:
    return np.sqrt((matrix * matrix).sum(axis=1))


def solve_square(matrix: Matrix, right: Floats) -> Floats:
    if isinstance(matrix, np.ndarray):
        return np.linalg.solve(matrix, right)
    return spsolve(sparse.csc_array(matrix), right)


def generic_vector(size: int) -> Floats:
    """A fixed vector that no meaningful linear function maps to zero."""
    return np.random.default_rng(0).uniform(1, 2, size)


class Cholesky:
    """A factored positive definite matrix. Raises `numpy.linalg.LinAlgError` for any other.

    The columns of a sparse matrix that do not meet one another (the levels of a large factor)
    are eliminated first, so that only a small dense matrix is left to factor.
    """

    def __init__(self, matrix: Matrix) -> None:
        self.diagonal: Floats = matrix.diagonal().copy()
        if not (self.diagonal > 0).all():
            raise np.linalg.LinAlgError("the diagonal is not positive")
        self._alone = np.zeros(len(self.diagonal), bool)
        self._coupling: Floats | None = None
        if not isinstance(matrix, np.ndarray):
            matrix = sparse.csr_array(matrix)
            self._alone = _unconnected(matrix)
            rest = matrix[~self._alone]
            meeting = rest[:, self._alone].toarray()
            self._coupling = meeting / self.diagonal[self._alone]
            matrix = rest[:, ~self._alone].toarray() - self._coupling @ meeting.T
        self._lower, failed = lapack.dpotrf(matrix, lower=True)
        # The share of each column that the columns before it do not explain.
        self.pivots: Floats = self._lower.diagonal() ** 2 / self.diagonal[~self._alone]
        if failed or not np.isfinite(self.pivots).all():
            raise np.linalg.LinAlgError("the matrix is not positive definite")

    @property
    def weakest_pivot(self) -> float:
        return float(self.pivots.min(initial=1.0))

    def _solve_rest(self, right: Floats) -> Floats:
        return lapack.dpotrs(self._lower, right, lower=True)[0] if len(right) else right

    def solve(self, right: Floats) -> Floats:
        """Solve for a vector, or for each column of a matrix."""
        if self._coupling is None:
            return self._solve_rest(right)
        alone, solution = self._alone, np.empty(right.shape)
        solution[~alone] = rest = self._solve_rest(right[~alone] - self._coupling @ right[alone])
        solution[alone] = (right[alone].T / self.diagonal[alone]).T - self._coupling.T @ rest
        return solution

    def inverse_root(self) -> Matrix:
        """A matrix R, as sparse as may be, such that R R' is the inverse."""
        root = lapack.dtrtri(self._lower, lower=True)[0].T if self._lower.size else self._lower
        if self._coupling is None:
            return root
        alone = sparse.diags_array(self.diagonal[self._alone] ** -0.5)
        blocks = [[alone, sparse.csr_array(-self._coupling.T @ root)], [None, root]]
        order = np.argsort(np.argsort(~self._alone, kind="stable"))
        return sparse.block_array(blocks, format="csr")[order]

    def log_determinant(self) -> float:
        return float(np.log(self.diagonal).sum() + np.log(self.pivots).sum())


def _unconnected(matrix: Matrix) -> Bools:
    """Columns no two of which meet: each has fewer neighbours than any of its neighbours."""
    size = matrix.shape[0]
    rank = np.diff(matrix.indptr).astype(np.int64) * size + np.arange(size)
    return np.minimum.reduceat(rank[matrix.indices], matrix.indptr[:-1]) == rank


class Dependence(NamedTuple):
    """Which columns the earlier ones explain, and how.

    Each dependent column has a column in `residuals`: the combination of itself and the earlier
    independent columns that comes closest to zero.
    """

    dependent: Bools
    residuals: Matrix


def find_dependence(gram: Matrix, tolerance: Floats | float) -> Dependence:
    """Go through the columns in order; one whose pivot is below tolerance is dependent."""
    diagonal = gram.diagonal()
    size = len(diagonal)
    tolerance = np.broadcast_to(tolerance, size)
    dependent = diagonal <= 0
    live = np.flatnonzero(~dependent)
    live_gram = gram[live][:, live] if dependent.any() else gram
    parts = []
    if not _plainly_independent(live_gram, tolerance[live]):
        norms = np.sqrt(diagonal[live])
        lower, skipped = _skipping_cholesky(
            dense(live_gram) / np.outer(norms, norms), tolerance[live]
        )
        dependent[live[skipped]] = True
        explained = lower[np.ix_(skipped, ~skipped)]
        weights = solve_triangular(lower[np.ix_(~skipped, ~skipped)].T, explained.T)
        rounding = 1e-9 * np.abs(weights).max(axis=0, initial=0.01)
        weights[np.abs(weights) < rounding] = 0  # which would otherwise fill in the result
        rows, columns, values = Entries.of(weights * -norms[skipped] / norms[~skipped, None])
        place = np.cumsum(dependent) - 1
        parts.append(Entries(live[~skipped][rows], place[live[skipped][columns]], values))
    own = np.flatnonzero(dependent)
    parts.append(Entries.ones(own, np.arange(len(own))))
    return Dependence(dependent, assemble(parts, (size, len(own))))


def _plainly_independent(gram: Matrix, tolerance: Floats) -> bool:
    try:
        pivots = Cholesky(gram).pivots
    except np.linalg.LinAlgError:
        return False
    bar = tolerance if isinstance(gram, np.ndarray) else tolerance.max(initial=0)
    return bool((pivots >= bar).all())


def _skipping_cholesky(matrix: Floats, tolerance: Floats, width: int = 128) -> tuple[Floats, Bools]:
    """Cholesky by panels, in which a column with a small pivot is skipped and left zero."""
    size = len(matrix)
    lower, skipped = np.zeros((size, size), order="F"), np.zeros(size, bool)
    for start in range(0, size, width):
        stop = min(start + width, size)
        panel = matrix[start:, start:stop] - lower[start:, :start] @ lower[start:stop, :start].T
        for j in range(start, stop):
            column = panel[j - start :, j - start] - lower[j:, start:j] @ lower[j, start:j]
            skipped[j] = column[0] < tolerance[j]
            if not skipped[j]:
                lower[j:, j] = column / np.sqrt(column[0])
    return lower, skipped
