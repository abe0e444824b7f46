"""Deviance, Pearson's statistic, degrees of freedom and the likelihood of an estimate."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import pandas as pd
from scipy import special

from catreg.arrays import Floats
from catreg.data.rows import Rows, Sums, log_of
from catreg.engine.basis import flat_block
from catreg.engine.design import Design
from catreg.engine.estimate import Estimate
from catreg.engine.problem import Problem
from catreg.engine.solve import solve
from catreg.errors import DataError

_BLOCK_ROWS = 1 << 16


def log_fitted(estimate: Estimate, rows: Rows) -> Floats:
    """Levels by rows: the log of the fitted counts."""
    logs = estimate.log_means(rows)
    return logs if rows.are_events else logs + log_of(rows.counts.sizes())


def unit_deviances(observed: Floats, log_expected: Floats) -> Floats:
    """2 (y log(y / mu) - y + mu) for each cell, with its digits intact when the counts are huge."""
    log_ratio = np.where(observed > 0, log_expected, 0) - np.log(
        np.where(observed > 0, observed, 1)
    )
    with np.errstate(over="ignore"):
        return 2 * np.where(
            observed > 0, observed * (np.expm1(log_ratio) - log_ratio), np.exp(log_expected)
        )


def _discrepancies(estimate: Estimate, rows: Rows) -> Sums:
    """The deviance, Pearson's statistic and the number of cells at zero, for some strata."""
    observed, logs = rows.counts.table().astype(float), log_fitted(estimate, rows)
    seen, sizes = observed > 0, rows.counts.sizes()
    y, log_mean = observed[seen], logs[seen]
    with np.errstate(over="ignore", divide="ignore"):
        if estimate.problem.sample.by_person:
            log_share = log_mean - np.log(np.broadcast_to(sizes, seen.shape)[seen])
            return Sums(
                [
                    -2 * y @ log_share,
                    y @ np.expm1(-log_share),
                    (logs == -np.inf).sum(axis=0) @ sizes,
                ]
            )
        mean = np.exp(log_mean)
        unseen = np.exp(logs[~seen]).sum()
        if np.isnan(unseen):  # the limit leaves open how the rest is shared, but not its total
            unseen = sizes.sum() - mean.sum()
        pearson = ((y - mean) ** 2 / mean).sum() + unseen
    return Sums([unit_deviances(y, log_mean).sum() + 2 * unseen, pearson, (logs == -np.inf).sum()])


def _constant(kind: str, rows: Rows) -> float:
    """The part of the log-likelihood that the coefficients do not touch."""
    counts, sizes = rows.counts.table().astype(float), rows.counts.sizes()
    constant = -special.gammaln(counts + 1).sum()
    if kind == "wide":
        return constant + special.gammaln(sizes + 1).sum()
    if kind == "surrogate":
        return constant + (special.xlogy(sizes, sizes) - sizes).sum()
    return constant + (0 if rows.offset is None else sizes @ rows.offset)


@dataclass(frozen=True, eq=False)
class Statistics:
    """Measures of an estimate's fit, each computed when first asked for."""

    estimate: Estimate

    @property
    def _problem(self) -> Problem:
        return self.estimate.problem

    @cached_property
    def nobs(self) -> float:
        people = self._problem.sample.n_units
        return int(people) if people.is_integer() else people

    @cached_property
    def n_strata(self) -> int:
        sample = self._problem.sample
        return int(self.nobs) if sample.by_person else sample.all_strata().size

    @cached_property
    def _discrepancies(self) -> Sums:
        problem = self._problem
        strata = problem.patterns if problem.sample.by_person else problem.sample.all_strata()
        blocks = strata.split(problem.block_rows(problem.family.n_slots))
        return blocks.sum(partial(_discrepancies, self.estimate))

    @cached_property
    def deviance(self) -> float:
        if self._problem.sample.by_person:
            return abs(2 * self.estimate.value)
        return float(self._discrepancies[0])

    @cached_property
    def pearson_chi2(self) -> float:
        return float(self._discrepancies[1])

    @cached_property
    def df_resid(self) -> int:
        maximum = self.estimate.maximum
        at_zero = 0 if maximum.limit is None else round(self._discrepancies[2])
        return self.n_strata * self._problem.family.n_equations - at_zero - len(maximum.kept)

    @cached_property
    def df_model(self) -> int:
        intercepts = self._problem.family.n_equations * self._problem.has_intercept
        return self.estimate.n_parameters - intercepts

    @cached_property
    def null(self) -> "Statistics":
        """The same for the model with only its intercepts, if it has any, and its offset."""
        problem = self._problem
        model = replace(problem.model, scale_terms=())
        return Statistics(solve(Problem(model, problem.formula.with_terms(()), problem.sample)))

    @cached_property
    def null_deviance(self) -> float:
        return self.null.deviance

    @cached_property
    def llf(self) -> float:
        sample, value = self._problem.sample, self.estimate.value
        if sample.options.survey is not None:  # weights leave only a pseudo-likelihood
            return np.nan
        if self._problem.model.name == "poisson_surrogate":
            if sample.by_person:
                return value - self.nobs
            return value + sample.all_strata().split(_BLOCK_ROWS).sum(
                partial(_constant, "surrogate")
            )
        if sample.response.shape in ("rows", "long"):
            return value
        blocks = sample.all_rows().split(_BLOCK_ROWS)
        return value + blocks.sum(partial(_constant, sample.response.shape))

    def criterion(self, penalty: float) -> float:
        """-2 llf, plus a penalty for each parameter. NaN where there is no likelihood."""
        if self._problem.sample.options.covariance == "quasi":
            return np.nan
        stratum_terms = self.n_strata if self._problem.model.name == "poisson_surrogate" else 0
        return -2 * self.llf + penalty * (self.estimate.n_parameters + stratum_terms)


def sufficient_statistics(problem: Problem) -> pd.DataFrame | pd.Series:
    """Each column's total over the events, the successes, or the people at each level."""
    if not problem.family.canonical:
        raise DataError(
            f"{problem.model.name} with the {problem.model.link} link depends on every cell, and "
            "has no shorter sufficient statistic. Loglinear models and logits of single levels do."
        )
    design, response = problem.design, problem.sample.response
    totals = problem.patterns.split(_BLOCK_ROWS).sum(partial(_column_totals, design))
    names = design.names
    table = pd.DataFrame(design.coding.T @ totals, pd.Index(names, name="term"), response.levels)
    return table.iloc[:, 0] if response.scale in ("count", "binary") else table


def _column_totals(design: Design, rows: Rows) -> Floats:
    block = flat_block(design.pieces(rows), rows.size)
    return np.column_stack([block.totals(counts[None] * 1.0) for counts in rows.counts.table()])
