"""From a problem to its estimate."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

from catreg.arrays import Floats, Matrix
from catreg.engine.design import Role
from catreg.engine.estimate import Estimate
from catreg.engine.maximise import Maximum, maximise, maximise_penalised
from catreg.engine.problem import Problem
from catreg.engine.start import find_start
from catreg.errors import ConvergenceError, listing
from catreg.threads import quiet_blas


def solve(problem: Problem, start: Floats | None = None, height_only: bool = False) -> Estimate:
    """Fit, from `start` if that is given and leads anywhere.

    With `height_only`, the estimate is good for its likelihood and its df, and for nothing else.
    """
    with quiet_blas(problem.work):
        maximum = None
        climb = partial(_maximise, problem, height_only)
        if start is not None:
            with suppress(ConvergenceError):
                maximum = climb(*find_start(problem, start))
        estimate = Estimate(problem, maximum or climb(*find_start(problem, None)))
    if problem.model.is_cumulative and (problem.design.roles == Role.SEPARATE).sum() > 1:
        # Separate slopes can make the curves cross, which taking the means refuses.
        blocks = problem.patterns.split(problem.block_rows(problem.family.n_slots))
        blocks.sum(lambda rows: estimate.log_means(rows).size)
    return estimate


def _maximise(problem: Problem, height_only: bool, start: Floats, guess: Matrix | None) -> Maximum:
    options = problem.sample.options
    if options.firth:
        return maximise_penalised(problem.likelihood, start, options.maxiter, guess)
    climb = partial(
        maximise,
        problem.likelihood,
        maxiter=options.maxiter,
        thrifty=problem.is_costly,
        height_only=height_only,
    )
    if not problem.model.scale_terms:
        found = climb(start, guess=guess)
        has_rivals = problem.model.link == "cauchit" and found.limit is None and guess is None
        return _highest(climb, found) if has_rivals else found
    try:
        # With a scale the information is more sensitive to the point, so take it a step later.
        return climb(climb(start, guess=guess).point)
    except ConvergenceError as error:
        raise ConvergenceError(
            f"{error} The scale terms {listing(t.name for t in problem.model.scale_terms)} may "
            "have no finite estimate; one that lies far from zero, as a year does, needs center()."
        ) from None


def _highest(climb: Callable[[Floats], Maximum], found: Maximum) -> Maximum:
    """Heavy tails can give several maxima, which differ in how many people they write off."""
    for stretch in 0.5, 1.5, 3, 6:
        with suppress(ConvergenceError):
            rival = climb(found.point * stretch)
            found = rival if rival.value > found.value + 1e-8 else found
    return found


def estimate_at(problem: Problem, coefficients: Floats) -> Estimate | None:
    """The estimate with these coefficients, if they are the maximum to 1e-5 standard errors."""
    point = problem.to_working(coefficients)
    try:
        found = maximise(problem.likelihood, point, 4)
    except ConvergenceError:
        return None
    squared_distance = problem.likelihood(point, None).score @ (found.point - point)
    is_there = found.limit is None and bool(squared_distance < 1e-10)
    if is_there and problem.model.link == "cauchit":  # it may be a lesser maximum
        is_there = abs(solve(problem).maximum.value - found.value) < 1e-6
    return Estimate(problem, replace(found, point=point)) if is_there else None
