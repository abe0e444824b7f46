"""From a likelihood to its maximum, or to its limit where there is no maximum."""

from dataclasses import dataclass, replace

import numpy as np

from catreg.arrays import Floats, Ints, Matrix
from catreg.engine.firth import Penalised
from catreg.engine.likelihood import Likelihood
from catreg.engine.newton import Ascent, Objective, climb
from catreg.engine.separation import Limit, find_limit
from catreg.errors import ConvergenceError
from catreg.linalg import Cholesky

# How many steps may fail to shrink before each look for infinite estimates. The last is exact.
_PATIENCE = (3, 6, 10)


@dataclass(frozen=True, eq=False)
class Maximum:
    """A converged fit. `information`, factored in `factor`, is that of the coefficients `kept`.

    With a `limit`, the point is the finite part: the fit is where the limit's direction leads.
    """

    point: Floats
    value: float
    kept: Ints
    information: Matrix
    factor: Cholesky
    limit: Limit | None
    iterations: int

    def finite_part(self, likelihood: Likelihood) -> Likelihood:
        return likelihood if self.limit is None else self.limit.finite_part(likelihood)


def maximise(
    likelihood: Likelihood,
    start: Floats,
    maxiter: int,
    guess: Matrix | None = None,
    thrifty: bool = False,
    height_only: bool = False,
) -> Maximum:
    """Climb, and look for a limit only if the climb drags or ends on weak ground."""
    limit, finite, point, used = None, likelihood, start, 0
    for patience in (*_PATIENCE, None):
        ascent = climb(
            finite,
            point,
            maxiter - used,
            patience=patience,
            guess=guess,
            thrifty=thrifty,
            height_only=height_only,
        )
        used, guess = used + ascent.iterations, None
        if ascent.sound or (patience is None and _is_top(finite, ascent)):
            if limit is None or _is_level(likelihood, limit, ascent):
                return _maximum(ascent, limit, used)
            break
        if used >= maxiter or patience is None:
            break
        suspects = _spread(ascent.step, limit) + (0 if limit is None else 1e3 * limit.direction)
        found = find_limit(likelihood, None if patience == _PATIENCE[-1] else suspects)
        point = ascent.point
        if found is not None:
            point = found.project(_spread(point, limit))
            limit, finite = found, found.finite_part(likelihood)
    raise _no_convergence(used, maxiter)


def _is_top(likelihood: Likelihood, ascent: Ascent) -> bool:
    """For a maximum that is known to exist. It may be flatter than rounding lets a step tell."""
    if ascent.converged or not ascent.metric.singular:
        return ascent.converged
    # Far out, flatness may as well be a limit too slight for the linear programme to see.
    within_reach = np.abs(ascent.point).max() < 1e6
    return bool(within_reach and np.abs(likelihood(ascent.point, None).score).max() < 1e-8)


def _is_level(likelihood: Likelihood, limit: Limit, ascent: Ascent) -> bool:
    """Whether the score vanishes for the dropped coefficients too, as it must at a true limit."""
    if np.abs(limit.direction).max() < 1e3:  # rounding can mislead only about a long direction
        return True
    at_limit = replace(likelihood, drift=likelihood.to_raw @ limit.direction)
    score = at_limit(_spread(ascent.point, limit), None).score
    return bool(np.abs(score).max() < 1e-6 * np.sqrt(1 + abs(ascent.value)))


def maximise_penalised(
    likelihood: Likelihood, start: Floats, maxiter: int, guess: Matrix | None
) -> Maximum:
    """Solve Firth's adjusted score equations."""
    if guess is not None:  # with so many rows the penalty is slight, and plain steps are cheaper
        plain = climb(likelihood, start, 6, patience=2, guess=guess, thrifty=True, tolerance=1e-2)
        start = plain.point if plain.well_conditioned else start
    # No estimate is infinite, but a stage that few people reach can leave some undetermined.
    undetermined = likelihood.family.n_equations > 1 and not likelihood.family.relative
    limit = find_limit(likelihood, np.zeros(likelihood.size)) if undetermined else None
    if limit is not None:
        likelihood, start = limit.finite_part(likelihood), limit.project(start)
    try:
        ascent = climb_penalised(Penalised(likelihood), start, maxiter)
    except ConvergenceError:  # the information may have vanished at the start, but not at zero
        ascent = climb_penalised(Penalised(likelihood), 0 * start, maxiter)
    return _maximum(ascent, limit, ascent.iterations)


def climb_penalised(objective: Objective, start: Floats, maxiter: int) -> Ascent:
    """The information omits the penalty's curvature, so secants supply it."""
    ascent = climb(objective, start, maxiter, approximate=True)
    if not ascent.converged:
        raise _no_convergence(ascent.iterations, maxiter)
    return ascent


def _spread(values: Floats, limit: Limit | None) -> Floats:
    """Values of the kept coefficients among zeros for the others."""
    if limit is None:
        return values
    spread = np.zeros(limit.null.shape[0])
    spread[limit.kept] = values
    return spread


def _maximum(ascent: Ascent, limit: Limit | None, iterations: int) -> Maximum:
    kept = np.arange(len(ascent.point)) if limit is None else limit.kept
    return Maximum(
        _spread(ascent.point, limit),
        ascent.value,
        kept,
        ascent.metric.information,
        ascent.metric.factor,
        limit,
        iterations,
    )


def _no_convergence(used: int, maxiter: int) -> ConvergenceError:
    mend = "Raise maxiter=, or simplify" if used >= maxiter else "Simplify"
    return ConvergenceError(
        f"The fit did not converge in {used} iterations. {mend} the model: drop a term, or merge "
        "rare levels. If the predictors nearly separate the response, try firth=True."
    )
