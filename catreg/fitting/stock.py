"""Fitting through statsmodels' own GLM, MNLogit and OrderedModel, from a cold start."""

import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from catreg.arrays import Floats
from catreg.data.rows import Rows
from catreg.data.strata import Groups
from catreg.engine.basis import flat_block
from catreg.engine.design import Role
from catreg.engine.estimate import Estimate
from catreg.engine.problem import Problem
from catreg.engine.solve import estimate_at
from catreg.errors import ConvergenceError, DataError
from catreg.linalg import dense

MAX_STOCK_ELEMENTS = 200_000_000
_GLM_LINKS = {
    "logit": "Logit",
    "probit": "Probit",
    "cloglog": "CLogLog",
    "loglog": "LogLog",
    "cauchit": "Cauchy",
}
_DISTRIBUTIONS = {
    "logit": stats.logistic,
    "probit": stats.norm,
    "cloglog": stats.gumbel_l,
    "loglog": stats.gumbel_r,
    "cauchit": stats.cauchy,
}


class StockFit(NamedTuple):
    """A stock result, and catreg's estimate at its coefficients."""

    result: Any
    estimate: Estimate


def fit_stock(problem: Problem) -> StockFit:
    """Fit by the stock class, and refuse the answer unless it is the likelihood's maximum."""
    _check_supported(problem)
    fit = {"baseline_logit": _mnlogit, "proportional_odds": _ordered}.get(problem.model.name, _glm)
    coefficients, estimate = np.zeros(len(problem.coefficients)), None
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")  # whatever they warn of, the check below finds
        try:
            result, coefficients[problem.live] = fit(problem)
        except DataError:
            raise
        except (ValueError, np.linalg.LinAlgError) as error:
            raise ConvergenceError(f"statsmodels failed ({error}). Use engine='catreg'.") from error
        if np.isfinite(coefficients).all():
            estimate = estimate_at(problem, coefficients)
    if estimate is None:
        raise ConvergenceError(
            "statsmodels stopped at a point that is not the maximum of the likelihood. The usual "
            "causes are infinite estimates, badly scaled columns, and the several maxima of the "
            "cauchit link. Use engine='catreg'."
        )
    return StockFit(result, estimate)


def _refuse(what: str) -> DataError:
    return DataError(f"statsmodels' own classes cannot fit {what}. Use engine='catreg'.")


def _check_supported(problem: Problem) -> None:
    model, options = problem.model, problem.sample.held("a fit by statsmodels").options
    if model.name == "adjacent_category":
        raise _refuse("the adjacent-category model")
    if options.firth or options.survey is not None:
        raise _refuse("a model with firth=True or survey=")
    if model.is_cumulative and (
        model.scale_terms or any(map(model.is_separate, problem.formula.terms))
    ):
        raise _refuse("a cumulative model with separate slopes or a scale")
    if not len(problem.live):
        raise _refuse("a model with no coefficients")


def _check_size(n_rows: float, n_columns: int) -> None:
    if n_rows * n_columns > MAX_STOCK_ELEMENTS:
        raise _refuse(
            f"this within memory: they need a dense matrix of {n_rows:,.0f} rows by {n_columns:,} "
            f"columns, and the limit is {MAX_STOCK_ELEMENTS:,} numbers"
        )


def _columns(problem: Problem, rows: Rows) -> Floats:
    """Rows by the design's columns."""
    design = problem.design
    _check_size(rows.size, design.size)
    block = flat_block(design.pieces(rows), rows.size)
    return dense(block.row_totals(np.ones((1, rows.size))) @ design.coding)


def _stacked(problem: Problem, rows: Rows, loadings: Floats) -> pd.DataFrame:
    """A copy of the rows for each row of `loadings`, which marks the equations it has."""
    _check_size(rows.size * len(loadings), len(problem.coefficients))
    columns = _columns(problem, rows)
    exog = np.zeros((len(loadings), rows.size, len(problem.coefficients)))
    for copy, loading in zip(exog, loadings):
        for equation in np.flatnonzero(loading):
            copy[:, problem.numbers[equation]] = columns
    names = [problem.coefficients[number].label for number in problem.live]
    return pd.DataFrame(exog.reshape(-1, exog.shape[-1])[:, problem.live], columns=names)


def _glm(problem: Problem) -> tuple[Any, Floats]:
    from statsmodels.genmod import families
    from statsmodels.genmod.generalized_linear_model import GLM

    rows, family = problem.sample.by_stratum, problem.family
    if problem.model.name == "poisson_surrogate":
        endog, exog, offset, stock_family = *_surrogate_cells(problem), None, families.Poisson()
    else:
        exog = _stacked(problem, rows, np.eye(family.n_equations))
        offset = None if rows.offset is None else np.tile(rows.offset, family.n_equations)
        endog, stock_family = rows.counts.sizes(), families.Poisson()
        if not rows.are_events:
            endog = family.prepare(rows.counts).reshape(2, -1).T.astype(float)
            at_risk = endog.sum(axis=1) > 0
            endog, exog = endog[at_risk], exog[at_risk].reset_index(drop=True)
            offset = None if offset is None else offset[at_risk]
            stock_family = families.Binomial(
                getattr(families.links, _GLM_LINKS[problem.model.link])()
            )
    result = GLM(endog, exog, stock_family, offset=offset).fit(
        maxiter=min(problem.sample.options.maxiter, 100),
        tol_criterion="params",
        atol=1e-11,
        rtol=1e-10,
    )
    return result, result.params.to_numpy()[: len(problem.live)]


def _surrogate_cells(problem: Problem) -> tuple[Floats, pd.DataFrame]:
    sample, n_levels = problem.sample, problem.family.n_levels
    rows = sample.by_stratum
    if sample.by_person:  # a term for each person would give the same coefficients, far slower
        alike = Groups.by(sample.used_frame, problem.input_columns)
        rows = rows.pooled(alike.codes, alike.members())
    _check_size(rows.size * n_levels, rows.size + len(problem.live))
    loadings = np.delete(
        np.eye(n_levels), problem.model.reference_level(sample.response.levels), axis=1
    )
    strata = pd.DataFrame(np.tile(np.eye(rows.size), (n_levels, 1))).add_prefix("stratum ")
    return rows.counts.table().ravel() * 1.0, pd.concat(
        [_stacked(problem, rows, loadings), strata], axis=1
    )


def _people(
    problem: Problem, order: list[int], columns: Any
) -> tuple[pd.Series, pd.DataFrame, Floats | None]:
    """A row for each person: the response with its levels in `order`, the columns, the offset."""
    _, rows = problem.sample.rows.cells()
    sizes, response = rows.counts.sizes(), problem.sample.response
    if (sizes % 1).any():
        raise _refuse("counts that are not whole numbers, since they need a row for each person")
    _check_size(sizes.sum(), max(len(problem.live), problem.family.n_levels))
    person = np.repeat(np.arange(rows.size), sizes.astype(int))
    codes = np.argsort(order)[rows.counts.cells()[1].level[person]]
    labels = pd.Categorical.from_codes(
        codes, [str(response.levels[i]) for i in order], ordered=True
    )
    names = np.array(problem.design.names, object)
    exog = pd.DataFrame(_columns(problem, rows)[:, columns][person], columns=names[columns])
    return (
        pd.Series(labels, name=response.name),
        exog,
        None if rows.offset is None else rows.offset[person],
    )


def _mnlogit(problem: Problem) -> tuple[Any, Floats]:
    from statsmodels.discrete.discrete_model import MNLogit

    reference = problem.model.reference_level(problem.sample.response.levels)
    order = sorted(range(problem.family.n_levels), key=lambda level: level != reference)
    endog, exog, _ = _people(problem, order, ~problem.basis.aliased)
    model = MNLogit(endog, exog, check_rank=False)
    result = model.fit(
        method="newton", maxiter=problem.sample.options.maxiter, tol=1e-10, disp=False
    )
    return result, result.params.to_numpy().T.ravel()


def _ordered(problem: Problem) -> tuple[Any, Floats]:
    from statsmodels.miscmodels.ordinal_model import OrderedModel

    slopes = ~problem.basis.aliased & (problem.design.roles == Role.SHARED)
    endog, exog, offset = _people(problem, list(range(problem.family.n_levels)), slopes)
    distribution, maxiter = _DISTRIBUTIONS[problem.model.link], problem.sample.options.maxiter
    model = OrderedModel(endog, exog if slopes.any() else None, offset, distribution)
    # Its Newton takes full steps, so it is brought near the maximum first.
    near = model.fit(method="bfgs", maxiter=5 * maxiter, disp=False, skip_hessian=True)
    result = model.fit(near.params, method="newton", maxiter=min(maxiter, 10), disp=False)
    found = np.asarray(result.params)
    return result, np.append(model.transform_threshold_params(found)[1:-1], found[: slopes.sum()])
