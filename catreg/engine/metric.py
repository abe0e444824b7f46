"""From an information matrix to a step uphill, whatever state the matrix is in."""

from contextlib import suppress

import numpy as np

from catreg.arrays import Floats, Matrix
from catreg.errors import ConvergenceError
from catreg.linalg import Cholesky, dense, plus_diagonal

_RIDGES = (0, 1e-13, 1e-11)
_WEAK_PIVOT = 1e-10


class Metric:
    """Steps from an information matrix, corrected by the secants seen since (L-BFGS)."""

    def __init__(self, information: Matrix, score: Floats, point: Floats) -> None:
        self.information = information
        self.secants: list[tuple[Floats, Floats]] = []
        # A rare level that has overshot has almost no information, and would ask for a wild step.
        damping = np.abs(score) / (2.5 + 0.7 * np.abs(point)) - np.abs(information.diagonal())
        damped = damping.max(initial=0) > 0
        self.factor, ridge = _factor(
            plus_diagonal(information, damping.clip(0)) if damped else information
        )
        self.definite = not (ridge or damped)
        self.singular = not damped and ridge < np.inf and self.factor.weakest_pivot < _WEAK_PIVOT

    def learn(self, step: Floats, fall_in_score: Floats) -> None:
        if step @ fall_in_score > 0:
            self.secants = [*self.secants[-9:], (step, fall_in_score)]

    def step(self, score: Floats) -> Floats:
        step = self._corrected_step(score)
        if (
            self.secants
            and np.abs(step).max() > 3 * np.abs(plain := self.factor.solve(score)).max() + 1
        ):
            self.secants, step = [], plain  # they were learnt too far away
        return step

    def _corrected_step(self, score: Floats) -> Floats:
        shares = []
        for move, fall in reversed(self.secants):
            shares.append(move @ score / (move @ fall))
            score = score - shares[-1] * fall
        step = self.factor.solve(score)
        for move, fall in self.secants:
            step = step + (shares.pop() - fall @ step / (move @ fall)) * move
        return step


def _factor(information: Matrix) -> tuple[Cholesky, float]:
    """Factor the matrix, and say how much it had to be changed: infinitely, if indefinite."""
    diagonal = np.abs(information.diagonal())
    diagonal[diagonal == 0] = 1
    for ridge in _RIDGES:
        with suppress(np.linalg.LinAlgError):
            return Cholesky(
                plus_diagonal(information, ridge * diagonal) if ridge else information
            ), ridge
    if not np.isfinite(matrix := dense(information)).all():
        raise ConvergenceError("The fit broke down: its information matrix is not finite.")
    # Under the cauchit link or a scale the likelihood can curve upwards. Keep the size of that.
    scale = np.sqrt(np.outer(diagonal, diagonal))
    values, axes = np.linalg.eigh(matrix / scale)
    values = np.abs(values) + 1e-10 * np.abs(values).max()
    return Cholesky((axes * values) @ axes.T * scale), np.inf
