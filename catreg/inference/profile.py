"""The likelihood under linear constraints, and the intervals that its profiles give."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import optimize, stats

from catreg.arrays import Floats, Matrix
from catreg.engine.estimate import Estimate
from catreg.engine.families import Information
from catreg.engine.firth import Penalised
from catreg.engine.likelihood import Likelihood, Pass
from catreg.engine.maximise import Maximum, climb_penalised, maximise
from catreg.engine.newton import climb
from catreg.engine.problem import Problem
from catreg.errors import ConvergenceError, DataError, check_alpha
from catreg.inference.covariance import Covariance
from catreg.linalg import Entries, assemble, dense, sandwich
from catreg.progress import progress
from catreg.threads import single_threaded_blas

_MAX_DOUBLINGS = 60


@dataclass(frozen=True, eq=False)
class Constrained:
    """A likelihood, penalised if the fit is, over the points ``through + directions @ u``."""

    estimate: Estimate
    likelihood: Likelihood
    directions: Matrix
    guess: Matrix | None = None  # of the information in u

    def maximum(self, through: Floats) -> tuple[float, Floats]:
        """The highest value, and a point near where it is reached."""
        options, start = self.estimate.problem.sample.options, np.zeros(self.directions.shape[1])
        if not options.firth:
            within = self.likelihood.within(self.directions, through)
            value, point = _supremum(within, options.maxiter, self.guess)
            return value, through + self.directions @ point

        def objective(point: Floats, information: Information) -> Pass:
            value, score, matrix = Penalised(self.likelihood)(through + self.directions @ point)
            matrix = None if matrix is None else sandwich(self.directions, matrix)
            return Pass(value, self.directions.T @ score, matrix)

        ascent = climb_penalised(objective, start, options.maxiter)
        return ascent.value, through + self.directions @ ascent.point


def _supremum(likelihood: Likelihood, maxiter: int, guess: Matrix | None) -> tuple[float, Floats]:
    start = np.zeros(likelihood.size)
    try:
        found = maximise(likelihood, start, maxiter, guess, guess is not None)
    except ConvergenceError:
        # Far out, a top can be too flat to locate, and its height still be plain.
        ascent = climb(likelihood, start, maxiter)
        if not np.abs(likelihood(ascent.point, None).score).max(initial=0) < 1e-9:
            raise
        return ascent.value, ascent.point
    return found.value, _possible_point(likelihood, found)


def _possible_point(likelihood: Likelihood, maximum: Maximum) -> Floats:
    """The maximum; or on the way to a limit, a point far enough along that no cuts cross."""
    point = maximum.point
    if maximum.limit is not None:
        for doubling in range(_MAX_DOUBLINGS):
            if likelihood(point, None).value > -np.inf:
                break
            point = point + 2.0**doubling * maximum.limit.direction
    return point


def profile_limits(covariance: Covariance, alpha: float) -> Floats:
    """Coefficients by two: where the fall in the log-likelihood reaches its critical value."""
    estimate = covariance.estimate
    check_alpha(alpha)
    if estimate.problem.sample.options.firth and not estimate.problem.family.canonical:
        raise DataError(
            f"With firth=True the {estimate.problem.model.link} link has no penalised likelihood "
            "to profile. Use the logit link, or interval='wald'."
        )
    if (kind := estimate.problem.sample.options.covariance) not in ("nonrobust", "quasi"):
        raise DataError(
            f"A profile interval trusts the likelihood, which the {kind} covariance does not. "
            "Use interval='wald'."
        )
    target = stats.norm.isf(alpha / 2) * np.sqrt(covariance.dispersion)
    limits = np.full((len(estimate.aliased), 2), np.nan)
    with single_threaded_blas():
        for number in progress(np.flatnonzero(~estimate.aliased).tolist(), "Profiling"):
            limits[number] = _limits(estimate, number, target)
    return limits


def _limits(estimate: Estimate, number: int, target: float) -> list[float]:
    maximum, sign = estimate.maximum, estimate.signs[number]
    if np.isnan(sign):  # the supremum is reached at any value
        return [-np.inf, np.inf]
    function = dense(estimate.problem.to_user[[number]])[0]
    if not sign:
        return [_limit(estimate, function[maximum.kept], side * target) for side in (-1, 1)]
    problem, unit = estimate.problem, np.abs(function).max()
    point, path = _possible_point(problem.likelihood, maximum), _lone_move(problem, number)
    profile = _Profile(estimate, problem.likelihood, function, point, path, is_top=False)
    start = np.clip(function @ point, -5 * unit, 5 * unit)
    towards = sign if profile.distance(start) > target else -sign
    return sorted([profile.reach(target, start, towards * unit), sign * np.inf])


def _limit(estimate: Estimate, function: Floats, reach: float) -> float:
    """Where the signed root of twice the fall is `reach`, for a function with a finite estimate."""
    maximum, likelihood = estimate.maximum, estimate.likelihood
    top, pull = maximum.point[maximum.kept], maximum.factor.solve(function)
    error = math.sqrt(function @ pull)

    # Venzon and Moolgavkar's iteration, on the fit's own information: one cheap pass a step.
    objective = Penalised(likelihood) if estimate.problem.sample.options.firth else likelihood
    point, previous = top + pull * reach / error, abs(reach)
    while True:
        value, score, _ = objective(point, None)
        rise = maximum.factor.solve(score)
        room = reach**2 + 2 * (value - maximum.value) + score @ rise
        if not 0 < room < np.inf:
            break
        multiplier = math.copysign(math.sqrt(room), reach) / error
        step = rise + multiplier * pull
        length = math.sqrt(abs(step @ (score + multiplier * function)))  # in standard errors
        if length < 1e-7:
            return float(function @ (point + step))
        if length > previous / 2:
            break
        point, previous = point + step, length

    # The likelihood is too far from quadratic for that, so bracket the limit with refits.
    profile = _Profile(estimate, likelihood, function, top, pull / error**2, is_top=True)
    stride = min(1.05 * abs(reach) * error, 5 * np.abs(function).max())
    return profile.reach(abs(reach), float(function @ top), math.copysign(stride, reach))


def _lone_move(problem: Problem, number: int) -> Floats:
    """The move that raises a coefficient by one. A threshold takes the others with it."""
    moved = np.arange(len(problem.coefficients)) == number
    if problem.model.is_cumulative and number in problem.numbers[:, 0]:
        moved[problem.numbers[:, 0]] = True
    return problem.to_working(moved * 1.0)


class _Profile:
    """The likelihood with one linear function held fixed, each fit starting from the nearest.

    `path` is a move that raises the function by one. From a `point` that `is_top`, it follows
    the ridge, and is corrected as the fits show where that lies.
    """

    def __init__(
        self,
        estimate: Estimate,
        likelihood: Likelihood,
        function: Floats,
        point: Floats,
        path: Floats,
        is_top: bool,
    ) -> None:
        directions = _orthogonal_to(function)
        costly = is_top and estimate.problem.is_costly
        guess = sandwich(directions, estimate.maximum.information) if costly else None
        self._constrained = Constrained(estimate, likelihood, directions, guess)
        self._height, self._path, self._is_top = estimate.maximum.value, path, is_top
        self._origin = float(function @ point)
        self._points = {self._origin: point}
        self._falls = {self._origin: 0.0} if is_top else {}

    def distance(self, at: float) -> float:
        """The root of twice the fall in the log-likelihood: nearly a straight line."""
        if at not in self._falls:
            nearest = min(self._points, key=lambda known: abs(known - at))
            start = self._points[nearest] + (at - nearest) * self._path
            value, point = self._constrained.maximum(start)
            if self._is_top and abs(at - nearest) > 1e-6 * abs(at - self._origin):
                self._path = (point - self._points[nearest]) / (at - nearest)
            self._points[at], self._falls[at] = point, max(self._height - value, 0)
        return float(np.sqrt(2 * self._falls[at]))

    def reach(self, target: float, start: float, stride: float) -> float:
        """Where the distance first crosses a target, in one direction; infinity if it does not."""
        tolerance, side = 1e-8 * abs(stride), self.distance(start) > target
        for _ in range(_MAX_DOUBLINGS):
            try:
                if (self.distance(start + stride) > target) != side:
                    return optimize.brentq(
                        lambda at: self.distance(at) - target, start, start + stride, xtol=tolerance
                    )
                start, stride = start + stride, 2 * stride
            except ConvergenceError:  # too long a stride from what is known
                stride /= 4
                if abs(stride) < 1e4 * tolerance:
                    raise
        if abs(stride) < 1e16 * tolerance:
            raise ConvergenceError("A profile limit could not be found. Use interval='wald'.")
        return float(np.copysign(np.inf, stride))


def _orthogonal_to(function: Floats) -> Matrix:
    """Sparse columns that span the moves which leave a linear function as it is."""
    pivot = int(np.abs(function).argmax())
    others = np.delete(np.arange(len(function)), pivot)
    linked = np.flatnonzero(function[others])
    balance = Entries(
        np.full(len(linked), pivot), linked, -function[others][linked] / function[pivot]
    )
    return assemble(
        [Entries.ones(others, np.arange(len(others))), balance], (len(function), len(others))
    )
