"""The Bayesian Poisson trick: a Poisson likelihood whose stratum baselines are integrated out.

The count at level j of stratum i is Poisson with mean u_i exp(x_i b_j). Under the prior du/u the
integral over u_i is the multinomial likelihood, so the posterior of b is the baseline logit's.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from catreg.arrays import Floats, Seed
from catreg.bayes.sampler import LEAST_DRAWS, draw
from catreg.data.intake import take_in
from catreg.data.options import Options
from catreg.engine.families import Information
from catreg.engine.likelihood import Pass
from catreg.engine.models import Model
from catreg.engine.newton import Objective, climb
from catreg.engine.problem import Problem
from catreg.engine.solve import solve
from catreg.errors import ConvergenceError, DataError, FormulaError, listing
from catreg.linalg import dense, solve_square
from catreg.tallies import Tally, for_each, matched, refuse_options, tails, whole_number
from catreg.threads import single_threaded_blas

_MOST_COEFFICIENTS = 1000


class IntegratedLikelihood:
    """The log of an integrated likelihood. Made by `integrated_likelihood`.

    Call it with the coefficients, labelled or in the order of `labels`.

    Attributes
    ----------
    labels : pandas.Index
        The names of the coefficients, as in `baseline_logit`.
    """

    def __init__(self, problem: Problem, shape: float, rate: float) -> None:
        strata = problem.sample.by_stratum
        self.labels, self._layout = _labels(problem), problem.layout
        self._block, self._counts = problem.block(strata), strata.counts.table().astype(float)
        self._powers, self._log_rate = self._counts.sum(axis=0) + shape, -np.inf
        self._constant = special.gammaln(self._powers).sum()
        self._constant -= special.gammaln(self._counts + 1).sum()
        if shape:
            self._log_rate = np.log(rate)
            self._constant += strata.size * (shape * self._log_rate - special.gammaln(shape))

    def __call__(self, params: Tally) -> float:
        coefficients = matched(params, self.labels, "params", kind="signed")
        working = solve_square(self._layout.to_user, coefficients)
        eta = self._block.times(self._layout.to_raw @ working)
        log_totals = np.logaddexp(special.logsumexp(eta, axis=0), self._log_rate)
        return float(self._constant + np.vdot(self._counts, eta) - self._powers @ log_totals)


def integrated_likelihood(
    formula: str,
    data: Any,
    *,
    shape: float = 0,
    rate: float = 0,
    reference: Any = None,
    counts: Hashable | None = None,
    levels: Sequence[Any] | None = None,
    aggregate: Sequence[Hashable] | Hashable | None = None,
    **others: Any,
) -> IntegratedLikelihood:
    """The Poisson surrogate's likelihood, with each stratum's baseline u integrated out.

    The baseline is the mean count at the reference level. Strata with nobody in them are left out.

    Parameters
    ----------
    formula, data, reference, counts, levels, aggregate
        As for `baseline_logit`.
    shape, rate : float
        A gamma prior on each baseline. The default, both zero, is the improper prior du/u. That
        gives the multinomial likelihood, divided by the product of the strata's totals.

    Returns
    -------
    IntegratedLikelihood
        A function from the coefficients to the log of the integral, constants included.

    Examples
    --------
    >>> table = {"no": [2], "yes": [1]}
    >>> loglike = catreg.integrated_likelihood("no + yes ~ 1", table)
    >>> round(float(np.exp(loglike([0.0]))), 6)  # 3/8, over the total of 3
    0.125
    """
    refuse_options(others, "integrated_likelihood")
    prior = matched([shape, rate], pd.Index(["shape", "rate"]), "[shape, rate]")
    if prior.any() and not prior.all():
        raise DataError(
            f"shape={shape!r} and rate={rate!r} are not a gamma prior. Make both positive, "
            "or leave both at zero for the prior du/u."
        )
    options = Options.read({"counts": counts, "levels": levels, "aggregate": aggregate})
    problem = _problem(formula, data, reference, options)
    problem.sample.held("An integrated likelihood")
    if doubt := problem.sample.doubtful_columns:
        raise DataError(
            f"Each stratum has its own baseline, and it is unclear whether {listing(doubt)} "
            "helps to form the strata. Name their columns with aggregate=."
        )
    return IntegratedLikelihood(problem, *prior)


@dataclass(frozen=True, eq=False, repr=False)
class CoefficientPosterior:
    """Posterior draws that passed their diagnostics. Made by `baseline_logit_posterior`.

    Attributes
    ----------
    draws : pandas.DataFrame
        A row per draw and a column per coefficient, labelled as in `baseline_logit`.
    diagnostics : pandas.DataFrame
        ``r_hat`` and ``ess``, the effective sample size, of each coefficient.
    reference : label
        The level that the others are compared with.
    n_dropped : int
        The rows left out for missing values.
    """

    draws: pd.DataFrame
    diagnostics: pd.DataFrame
    reference: Any
    n_dropped: int

    def __repr__(self) -> str:
        dropped = f"; {self.n_dropped:,} rows with missing values dropped" * bool(self.n_dropped)
        return (
            f"Posterior log odds against {self.reference!r}, with 95% intervals "
            f"({len(self.draws):,} draws{dropped})\n{self.summary().to_string()}"
        )

    def mean(self) -> pd.Series:
        """The posterior mean of each coefficient."""
        return self.draws.mean()

    def std(self) -> pd.Series:
        """The posterior standard deviation of each coefficient."""
        return self.draws.std()

    def interval(self, alpha: float = 0.05) -> pd.DataFrame:
        """Equal-tailed limits, ``conf_low`` and ``conf_high``, for each coefficient."""
        return self.draws.quantile(tails(alpha)).set_axis(["conf_low", "conf_high"]).T

    def summary(self, alpha: float = 0.05) -> pd.DataFrame:
        """A row per coefficient: ``mean``, ``std``, the limits and the diagnostics."""
        moments = pd.DataFrame({"mean": self.mean(), "std": self.std()})
        return pd.concat([moments, self.interval(alpha), self.diagnostics], axis=1)


def baseline_logit_posterior(
    formula: str,
    data: Any,
    *,
    prior_sd: Tally = None,
    prior_mean: Tally = None,
    reference: Any = None,
    counts: Hashable | None = None,
    levels: Sequence[Any] | None = None,
    n: int = 4000,
    rng: Seed = None,
    **others: Any,
) -> CoefficientPosterior:
    """Draw the coefficients of a baseline logit, up to 1,000 of them, from their posterior.

    Parameters
    ----------
    formula, data, reference, counts, levels
        As for `baseline_logit`.
    prior_sd : float, list, dict or Series, optional
        The standard deviations of independent normal priors: one for all the coefficients,
        intercepts included, or one for each. By default the prior is flat.
    prior_mean : float, list, dict or Series, optional
        Their means. By default, zero.
    n : int
        The number of draws, at least 1,000.
    rng : int or numpy.random.Generator, optional

    Returns
    -------
    CoefficientPosterior

    Raises
    ------
    DataError
        If the posterior is improper: the prior is flat, and a coefficient is aliased or infinite.
    ConvergenceError
        If the draws fail their diagnostics.

    Examples
    --------
    >>> housing = catreg.datasets.load("housing")
    >>> posterior = catreg.baseline_logit_posterior("Sat ~ Infl", housing, counts="Freq", rng=1)
    >>> bool((posterior.draws["High:Infl[T.High]"] > 0).all())
    True
    """
    refuse_options(others, "baseline_logit_posterior")
    n = whole_number(n, "n", LEAST_DRAWS)
    problem = _problem(formula, data, reference, Options(counts, levels))
    if not problem.patterns.is_held:
        problem.sample.held("Drawing from a posterior")
    labels = _labels(problem)
    if not 0 < len(labels) <= _MOST_COEFFICIENTS:
        raise FormulaError(
            f"The model has {len(labels):,} coefficients, and the sampler takes from 1 to "
            f"{_MOST_COEFFICIENTS:,}. Change the terms, or merge levels."
        )
    start: Floats
    if prior_sd is not None:
        objective, start = _with_normal_prior(problem, prior_mean, prior_sd), np.zeros(len(labels))
    elif prior_mean is None:
        objective, start = problem.likelihood, _proper_peak(problem)
    else:
        raise DataError("prior_mean= belongs to a normal prior. Give prior_sd= too.")
    peak = climb(objective, start, problem.sample.options.maxiter)
    if not peak.converged:
        raise ConvergenceError(
            "The posterior is too flat for its mode to be found. Lower prior_sd=."
        )
    root, to_user = dense(peak.metric.factor.inverse_root()), problem.layout.to_user

    def density(z: Floats) -> tuple[Floats, Floats]:
        values, scores, _ = zip(*(objective(point, None) for point in peak.point + z @ root.T))
        return np.array(values), np.array(scores) @ root

    def report(z: Floats) -> Floats:
        return (peak.point + z @ root.T) @ to_user.T

    with single_threaded_blas():
        found = draw(density, len(labels), report, labels, n, np.random.default_rng(rng))
    response_levels = problem.sample.response.levels
    return CoefficientPosterior(
        pd.DataFrame(found.values, columns=labels),
        found.diagnostics,
        response_levels[problem.model.reference_level(response_levels)],
        problem.sample.n_dropped,
    )


def _problem(text: str, data: Any, reference: Any, options: Options) -> Problem:
    model = Model("baseline_logit", reference=reference)
    formula, _, sample = take_in(text, data, model.scale, options)
    return Problem(model, formula, sample)


def _labels(problem: Problem) -> pd.Index:
    return pd.Index([coefficient.label for coefficient in problem.coefficients])


def _proper_peak(problem: Problem) -> Floats:
    """The maximum. A concave log-likelihood has a finite integral just when that is one point."""
    estimate, labels = solve(problem), _labels(problem)
    if estimate.aliased.any():
        raise DataError(
            f"The posterior is improper under a flat prior: earlier coefficients make "
            f"{listing(labels[estimate.aliased])} redundant. Drop the term, or give prior_sd=."
        )
    if not estimate.finite.all():
        raise DataError(
            "The posterior is improper under a flat prior: the data leave "
            f"{listing(labels[~estimate.finite])} unbounded. Give a normal prior with prior_sd=."
        )
    return estimate.maximum.point


def _with_normal_prior(problem: Problem, mean: Tally, sd: Tally) -> Objective:
    """The log posterior of all the working coefficients: the prior determines aliased ones too."""
    labels, layout = _labels(problem), problem.layout
    means = for_each(0 if mean is None else mean, labels, "prior_mean", kind="signed")
    sds = for_each(sd, labels, "prior_sd")
    if not sds.all():
        raise DataError(f"prior_sd is 0 for {listing(labels[sds == 0])}. It must be positive.")
    likelihood = replace(problem.likelihood, to_raw=layout.to_raw)
    scaled = dense(layout.to_user) / sds[:, None]

    def objective(point: Floats, information: Information) -> Pass:
        value, score, matrix = likelihood(point, information)
        z = scaled @ point - means / sds
        matrix = None if matrix is None else dense(matrix) + scaled.T @ scaled
        return Pass(value - float(z @ z) / 2, score - z @ scaled, matrix)

    return objective
