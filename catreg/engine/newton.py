"""Newton's method with step halving. It sees nothing of a model but its passes."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from catreg.arrays import Floats, Matrix
from catreg.engine.families import Information
from catreg.engine.likelihood import Pass
from catreg.engine.metric import Metric
from catreg.errors import ConvergenceError
from catreg.progress import progress

Objective = Callable[[Floats, Information], Pass]

# Working columns are at most one in size, so a step bounds the change in any linear predictor.
# Once it is this small, the information is right to about as many digits, and the point, with
# the step taken, to twice as many. A test on the likelihood alone would stop too soon: it is as
# flat on the way to infinity, or behind one far outlier, as it is at its maximum.
TOLERANCE = 2e-7
_CHEAP_TOLERANCE = 1e-8  # sought where one more pass costs little
_LONGEST_STEP = 10.0
_LONGEST_BLIND_STEP = 0.4  # with no value to tell an overshoot by
_MAX_HALVINGS = 40
_PASSES_PER_INFORMATION = 6  # further passes for the score alone that a fresh matrix would save


@dataclass(frozen=True, eq=False)
class Ascent:
    """Where a climb ended. `last_size` is that of its final step, or None if it gave up."""

    point: Floats
    value: float
    step: Floats
    metric: Metric
    iterations: int
    last_size: float | None

    @property
    def converged(self) -> bool:
        return self.last_size is not None and self.metric.definite

    @property
    def well_conditioned(self) -> bool:
        return self.converged and not self.metric.singular

    @property
    def sound(self) -> bool:
        """Whether it converged in a way that rules out an infinite estimate."""
        return self.well_conditioned and (self.last_size or 0) <= TOLERANCE


def climb(
    objective: Objective,
    start: Floats,
    maxiter: int,
    *,
    patience: int | None = None,
    guess: Matrix | None = None,
    thrifty: bool = False,
    approximate: bool = False,
    height_only: bool = False,
    tolerance: float | None = None,
) -> Ascent:
    """Maximise from a start at which the objective is finite.

    Parameters
    ----------
    patience
        Give up after this many steps that fail to shrink.
    guess
        An estimate of the information at the start, which saves computing it.
    thrifty
        Reuse an information matrix for as long as the steps shrink quickly with it.
    approximate
        The objective's information only approximates its curvature, so keep correcting it.
    height_only
        Stop once the value is known, though the point and the information are still rough.
    """
    costly = thrifty or guess is not None
    tolerance = tolerance or (TOLERANCE if costly else _CHEAP_TOLERANCE)
    iterations = iter(range(1, maxiter + 1))  # with no length, since few of them will be needed
    point, state = start, objective(start, "observed" if guess is None else None)
    if state.value == -np.inf:
        raise ConvergenceError("The fit cannot start: the data are impossible at its first guess.")
    metric = Metric(state.information if guess is None else guess, state.score, point)
    previous, slow = np.nan, 0
    for iteration in progress(iterations, "Fitting") if costly else iterations:
        step, fresh = metric.step(state.score), state.information is not None
        length = float(np.abs(step).max(initial=0))
        size = float((np.abs(step) / (1 + np.abs(point))).max(initial=0))
        shrink = length / previous if iteration > 1 and previous else float(fresh)
        # Steps that are tiny and have stopped shrinking are rounding noise.
        noise = shrink > 0.9 and iteration > 3 and length < 1e-4 and not approximate
        gain = float(step @ state.score) / 2
        if height_only and size < 1e-4 and gain < 1e-6:
            return Ascent(point + step, state.value + gain, step, metric, iteration, 0.0)
        if fresh and (size <= tolerance or noise):
            return Ascent(point + step, state.value + gain, step, metric, iteration, size)
        slow += fresh and iteration > 1 and shrink > 0.6
        if slow == patience:
            break
        first_guess = iteration == 1 and not fresh
        # A fresh matrix is off by about the step that it is about to take.
        rate = min(length, 0.99) / 2 if fresh else shrink
        reuse = thrifty and (
            size > tolerance if first_guess else _worth_reusing(size / tolerance, rate)
        )
        found = _search(objective, point, state, step, size, None if reuse else "observed")
        if found is None:
            break
        move, reached = found
        secants = metric.secants
        if reached.information is not None:
            metric = Metric(reached.information, reached.score, point + move)
        if reached.information is None or approximate:
            metric.secants = secants
            metric.learn(move, state.score - reached.score)
        point, state, previous = point + move, reached, length
    return Ascent(point, state.value, step, metric, iteration, None)


def _worth_reusing(excess: float, rate: float) -> bool:
    """Whether a step so far above the tolerance needs a few more passes, but not many."""
    return 2 * excess * rate > 1 and excess * rate**_PASSES_PER_INFORMATION < 1


def _search(
    objective: Objective,
    point: Floats,
    state: Pass,
    step: Floats,
    size: float,
    information: Information,
) -> tuple[Floats, Pass] | None:
    """Halve the step until it gains."""
    longest = _LONGEST_BLIND_STEP if np.isnan(state.value) else _LONGEST_STEP
    step = step * (longest / max(size, longest))
    for _ in range(_MAX_HALVINGS):
        reached = objective(point + step, information)
        gain = reached.value - state.value
        if not abs(gain) > 1e-11 * abs(state.value) + 1e-3:
            # Rounding may hide the gain, or there is no value; the slopes at both ends tell it.
            gain = float((state.score + reached.score) @ step) / 2
        if reached.value != -np.inf and (gain >= 0 or size < 1e-5):
            return step, reached
        step = step / 2
    return None
