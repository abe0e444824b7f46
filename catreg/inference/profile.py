"""The likelihood under linear constraints, and the intervals that its profiles give."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import optimize, stats

from catreg.arrays import Floats, Matrix
from catreg.engine.estimate import Estimate
from catreg.engine.families import Information
from catreg.engine.firth import Penalised
from catreg.engine.likelihood import Likelihood, Pass
from catreg.engine.maximise import Maximum, climb_penalised, maximise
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
            found = maximise(within, start, options.maxiter, self.guess, self.guess is not None)
            return found.value, through + self.directions @ _possible_point(within, found)

        def objective(point: Floats, information: Information) -> Pass:
            value, score, matrix = Penalised(self.likelihood)(through + self.directions @ point)
            matrix = None if matrix is None else sandwich(self.directions, matrix)
            return Pass(value, self.directions.T @ score, matrix)

        ascent = climb_penalised(objective, start, options.maxiter)
        return ascent.value, through + self.directions @ ascent.point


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
        for number in progress(np.flatnonzero(~estimate.aliased), "Profiling"):
            limits[number] = _limits(estimate, number, target)
    return limits


def _limits(estimate: Estimate, number: int, target: float) -> list[float]:
    maximum, sign = estimate.maximum, estimate.signs[number]
    if np.isnan(sign):  # the supremum is reached at any value
        return [-np.inf, np.inf]
    function = dense(estimate.problem.to_user[[number]])[0]
    if not sign:
        return [_limit(estimate, function[maximum.kept], side * target) for side in (-1, 1)]
    likelihood, unit = estimate.problem.likelihood, np.abs(function).max()
    point = _possible_point(likelihood, maximum)
    excess = _Profile(estimate, likelihood, function, point, None).excess(target)
    start = np.clip(function @ point, -5 * unit, 5 * unit)
    limit = _root(excess, start, unit * (sign if excess(start) > 0 else -sign))
    return sorted([limit, sign * np.inf])


def _limit(estimate: Estimate, function: Floats, reach: float) -> float:
    """Where the signed root of twice the fall is `reach`, for a function with a finite estimate."""
    maximum, likelihood = estimate.maximum, estimate.likelihood
    top, pull = maximum.point[maximum.kept], maximum.factor.solve(function)
    error = np.sqrt(function @ pull)

    # Venzon and Moolgavkar's iteration, on the fit's own information: one cheap pass a step.
    objective = Penalised(likelihood) if estimate.problem.sample.options.firth else likelihood
    point, previous = top + pull * reach / error, abs(reach)
    while True:
        value, score, _ = objective(point, None)
        rise = maximum.factor.solve(score)
        room = reach**2 + 2 * (value - maximum.value) + score @ rise
        if not 0 < room < np.inf:
            break
        multiplier = np.copysign(np.sqrt(room), reach) / error
        step = rise + multiplier * pull
        length = np.sqrt(abs(step @ (score + multiplier * function)))  # in standard errors
        if length < 1e-7:
            return float(function @ (point + step))
        if length > previous / 2:
            break
        point, previous = point + step, length

    # The likelihood is too far from quadratic for that, so bracket the limit with refits.
    profile = _Profile(estimate, likelihood, function, top, pull / error**2)
    return _root(profile.excess(abs(reach)), float(function @ top), 1.05 * reach * error)


class _Profile:
    """The likelihood with one linear function held fixed, each fit starting from the nearest."""

    def __init__(
        self,
        estimate: Estimate,
        likelihood: Likelihood,
        function: Floats,
        point: Floats,
        path: Floats | None,
    ) -> None:
        pivot = int(np.abs(function).argmax())
        others = np.delete(np.arange(len(function)), pivot)
        free, linked = np.arange(len(others)), np.flatnonzero(function[others])
        compensation = Entries(
            np.full(len(linked), pivot), linked, -function[others][linked] / function[pivot]
        )
        directions = assemble(
            [Entries.ones(others, free), compensation], (len(function), len(others))
        )
        self._top = estimate.maximum.value
        self._alone = (np.arange(len(function)) == pivot) / function[pivot]
        self._path = self._alone if path is None else path
        self._points = {float(function @ point): point}
        self._centre = None if path is None else float(function @ point)
        guess = None
        if path is not None and estimate.problem.is_costly:
            guess = sandwich(directions, estimate.maximum.information)
        self._constrained = Constrained(estimate, likelihood, directions, guess)

    def _value(self, at: float, retries: int = 12) -> float:
        nearest = min(self._points, key=lambda known: abs(known - at))
        try:
            value, point = self._constrained.maximum(
                self._points[nearest] + (at - nearest) * self._path
            )
        except ConvergenceError:
            if not retries:
                raise
            self._value((at + nearest) / 2, retries - 1)  # a shorter stride from what is known
            return self._value(at, retries // 2)
        if self._centre is not None and abs(at - nearest) > 1e-6 * abs(at - self._centre):
            self._path = (point - self._points[nearest]) / (at - nearest)
        self._points[at] = point
        return value

    def excess(self, target: float) -> Callable[[float], float]:
        """The root of twice the fall, less the target: nearly a straight line."""

        @cache
        def excess(at: float) -> float:
            fall = 0 if at == self._centre else max(self._top - self._value(at), 0)
            return float(np.sqrt(2 * fall) - target)

        return excess


def _root(function: Callable[[float], float], start: float, stride: float) -> float:
    """The first zero from a start in a direction, or infinity if there is none."""
    tolerance = 1e-8 * abs(stride)
    for _ in range(_MAX_DOUBLINGS):
        if function(start) * function(start + stride) <= 0:
            return optimize.brentq(function, start, start + stride, xtol=tolerance)
        start, stride = start + stride, 2 * stride
    return float(np.copysign(np.inf, stride))
