"""Goodness of fit, with a p-value only where its reference distribution can be trusted."""

from dataclasses import replace
from numbers import Integral

import numpy as np
import pandas as pd
from scipy import stats

from catreg.arrays import Floats, Seed
from catreg.data.counts import Table
from catreg.data.rows import Rows, Sums
from catreg.display import NotedFrame
from catreg.engine.estimate import Estimate
from catreg.engine.problem import Problem
from catreg.engine.solve import solve
from catreg.errors import ConvergenceError, DataError, listing
from catreg.inference.statistics import Statistics, log_fitted
from catreg.progress import progress

_BY_PERSON = (
    "Each person is a stratum, so the deviance and Pearson's X2 have no chi-squared reference. "
    "If the predictors are categorical, group the people with aggregate=."
)


def _no_test(statistics: Statistics) -> str:
    """Why no reference distribution applies at all, or else nothing."""
    sample = statistics.estimate.problem.sample
    if sample.options.covariance in ("quasi", "cluster", "survey"):
        return (
            f"With the {sample.options.covariance} covariance the counts are not taken to be "
            "independent draws from the model, so its fit cannot be tested this way."
        )
    if sample.doubtful_columns:
        return (
            f"It is not clear whether {listing(sample.doubtful_columns)} classify the table, so "
            "there is no p-value. Name the strata with aggregate=[...]."
        )
    if statistics.df_resid < 1:
        return "The model has no residual df, so there is nothing to test."
    return ""


def _no_deviance_test(statistics: Statistics) -> str:
    return _no_test(statistics) or (
        _BY_PERSON if statistics.estimate.problem.sample.by_person else ""
    )


def chi_squared_caveat(statistics: Statistics) -> str:
    """Why the deviance may not be referred to chi-squared, or else nothing (Cochran's rule)."""
    estimate = statistics.estimate
    sample = estimate.problem.sample
    if reason := _no_deviance_test(statistics):
        return reason

    def small_cells(rows: Rows) -> Sums:
        fitted = np.exp(log_fitted(estimate, rows))
        return Sums(((fitted > 0) & (fitted < bound)).sum() for bound in (1, 5, np.inf))

    under_one, under_five, cells = sample.all_strata().split(1 << 16).sum(small_cells)
    if not under_one and under_five <= cells / 5:
        return ""
    return (
        f"Of {cells:,} fitted counts, {under_five:,} are below 5 and {under_one:,} below 1: too "
        "sparse for chi-squared. goodness_of_fit(bootstrap=999) simulates the p-value."
    )


def goodness_of_fit(statistics: Statistics, bootstrap: int, groups: int, rng: Seed) -> NotedFrame:
    if bootstrap is True or not isinstance(bootstrap, Integral) or bootstrap < 0:
        raise DataError(f"bootstrap={bootstrap!r} must be the number of draws, such as 999.")
    if not isinstance(groups, Integral) or groups < 3:
        raise DataError(f"groups={groups!r} must be a whole number, 3 or more.")
    estimate, df = statistics.estimate, statistics.df_resid
    sample = estimate.problem.sample
    observed = np.array([statistics.deviance, statistics.pearson_chi2])
    note = chi_squared_caveat(statistics)
    p_values = np.full(2, np.nan) if note else stats.chi2.sf(observed, df)
    if bootstrap:
        if reason := _no_deviance_test(statistics):
            raise DataError(reason)
        simulated = _simulate(estimate, bootstrap, np.random.default_rng(rng))
        p_values = (1 + (simulated >= observed * (1 - 1e-9)).sum(axis=0)) / (1 + len(simulated))
        note = f"The p-values are from {len(simulated):,} tables drawn from the fit and refitted."
    rows: dict[str, tuple[float, float, float]] = {
        name: (value, df, p) for name, value, p in zip(("deviance", "pearson"), observed, p_values)
    }
    if sample.by_person and sample.all_rows().is_held and not _no_test(statistics):
        rows["hosmer_lemeshow"], remark = _hosmer_lemeshow(estimate, groups)
        note += remark
    frame = pd.DataFrame(
        list(rows.values()), pd.Index(list(rows), name="test"), ["statistic", "df", "p_value"]
    )
    return NotedFrame.of(frame, note or "The p-values are from the chi-squared distribution.")


def _simulate(estimate: Estimate, n_draws: int, rng: np.random.Generator) -> Floats:
    """Draws by two: the deviance and Pearson's statistic of refits to tables drawn from the fit."""
    problem = estimate.problem
    sample = problem.sample.held("the bootstrap")
    rows = sample.by_stratum
    means, sizes = np.exp(estimate.log_means(rows)), rows.counts.sizes()
    if (rows.counts.table() % 1).any() or np.isnan(means).any():
        raise DataError("The bootstrap needs whole counts, and a fitted value for every cell.")
    model, found = replace(problem.model, reference=None), []
    for _ in progress(range(n_draws), "Bootstrap"):
        if rows.are_events:
            table = rng.poisson(means)
        else:
            table = rng.multinomial(sizes.astype(np.int64), (means / means.sum(axis=0)).T).T
        drawn = sample.of_table(rows.with_counts(Table(table.astype(float))))
        if len(drawn.response.levels) < min(len(table), 2):  # everybody at one level
            found.append((0.0, 0.0))
            continue
        try:
            refitted = Statistics(solve(Problem(model, problem.formula, drawn)))
        except DataError as error:
            raise ConvergenceError(f"A bootstrap table could not be fitted: {error}") from None
        found.append((refitted.deviance, refitted.pearson_chi2))
    return np.array(found)


def _hosmer_lemeshow(estimate: Estimate, n_groups: int) -> tuple[tuple[float, float, float], str]:
    """Hosmer and Lemeshow's test, as Fagerland and Hosmer extend it to more than two levels."""
    model, sample = estimate.problem.model, estimate.problem.sample.held("the Hosmer-Lemeshow test")
    shares, n_levels = np.exp(estimate.log_means(sample.rows)), sample.rows.counts.n_levels
    if model.scale == "ordinal":
        score = np.arange(n_levels) @ shares
    elif model.scale == "binary":
        score = shares[0]
    else:
        score = 1 - shares[model.reference_level(sample.response.levels)]
    score = score.round(12)  # so that equal rows stay in one group
    edges = np.quantile(score, np.linspace(0, 1, n_groups + 1)[1:-1])
    present, group = np.unique(np.searchsorted(edges, score), return_inverse=True)
    observed, expected = (
        counts.pooled(group, len(present)).values for counts in (sample.rows.counts, Table(shares))
    )
    statistic = float(((observed - expected)[expected > 0] ** 2 / expected[expected > 0]).sum())
    shares_slopes = model.scale == "ordinal" and model.separate is not True
    df = (n_groups - 2) * (n_levels - 1) + (n_levels - 2) * shares_slopes
    if len(present) < n_groups:
        remark = f" The fitted values are too tied to form {n_groups} Hosmer-Lemeshow groups."
        return (statistic, np.nan, np.nan), remark
    remark = f" The Hosmer-Lemeshow test compares counts in {n_groups} groups by fitted value."
    return (statistic, df, float(stats.chi2.sf(statistic, df))), remark
