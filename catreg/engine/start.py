"""Where a climb starts."""

from functools import partial

import numpy as np
from scipy.special import logsumexp

from catreg.arrays import Floats, Matrix
from catreg.data.rows import Sums
from catreg.engine.block import Block
from catreg.engine.curvature import Diagonal
from catreg.engine.families import Information
from catreg.engine.likelihood import Likelihood, Pass
from catreg.engine.newton import climb
from catreg.engine.problem import Problem
from catreg.linalg import Cholesky, plus_diagonal, sandwich

# The weight of the pilot's pull towards the rough start, on indicators and on other columns.
_LEVEL_PULL, _SLOPE_PULL = 2.0, 1e-3


def find_start(problem: Problem, hint: Floats | None) -> tuple[Floats, Matrix | None]:
    """A start, and an estimate of the information there if a pilot can give one."""
    if problem.feed.pilot is None:
        return _rough_start(problem, problem.likelihood) if hint is None else hint, None
    pilot = problem.likelihood_of(problem.feed.pilot)
    # A rare level has few of the pilot's rows or none, and would otherwise run off.
    pull = np.zeros(problem.n_coefficients)
    pull[problem.numbers] = np.where(problem.design.exact, _LEVEL_PULL, _SLOPE_PULL)
    start = _rough_start(problem, pilot) if hint is None else hint
    tethered = partial(_tethered, pilot, start, pull[problem.live])
    # A hint from all the rows beats a fit to a few, so then only the information is wanted.
    ascent = climb(tethered, start, 15, patience=4, tolerance=5e-2 if hint is None else np.inf)
    if not ascent.well_conditioned:
        return start, None
    share = problem.feed.pilot_rows.size / problem.patterns.size
    return ascent.point if hint is None else hint, ascent.metric.information / share


def _tethered(
    likelihood: Likelihood, anchor: Floats, pull: Floats, point: Floats, wanted: Information
) -> Pass:
    value, score, information = likelihood(point, wanted)
    tension = pull * (point - anchor)
    if information is not None:
        information = plus_diagonal(information, pull)
    return Pass(value - float(tension @ (point - anchor)) / 2, score - tension, information)


def _rough_start(problem: Problem, likelihood: Likelihood) -> Floats:
    rows, family = problem.feed.pilot_rows, problem.family
    totals = rows.counts.totals()
    if rows.are_events and (totals[0] > 2 * rows.size or not problem.has_intercept):
        return _fit_to_logs(likelihood)
    start = np.zeros(problem.n_coefficients)
    if problem.has_intercept:
        # A level may be absent from a few rows, and then it is rare.
        totals = np.where(totals > 0, totals, 0.5 * totals.sum() / rows.size or 0.5)
        intercepts = family.intercepts(totals) * family.sign
        if rows.are_events:
            intercepts -= np.log(rows.size) if rows.offset is None else logsumexp(rows.offset)
        elif rows.offset is not None:
            intercepts -= rows.offset.mean()
        start[problem.numbers[:, 0]] = intercepts
    return start[problem.live]


def _fit_to_logs(likelihood: Likelihood) -> Floats:
    """Weighted least squares on the log counts, which is close for a table of large counts."""
    totals, patches = likelihood.blocks.sum(_log_moments)
    try:
        factor = Cholesky(sandwich(likelihood.to_raw, patches.matrix()))
    except np.linalg.LinAlgError:
        return np.zeros(likelihood.size)
    return factor.solve(likelihood.to_raw.T @ totals)


def _log_moments(block: Block) -> Sums:
    weights = block.counts + 0.1
    target = np.log(weights) - (0 if block.offset is None else block.offset)
    return Sums([block.totals(weights * target), block.information(Diagonal(weights))])
