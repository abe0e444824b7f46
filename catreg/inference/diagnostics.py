"""Residuals, leverage and Cook's distance, for each stratum."""

from functools import partial

import numpy as np
import pandas as pd
from scipy import stats

from catreg.arrays import Floats, Matrix, Seed
from catreg.data.rows import Rows
from catreg.engine.estimate import Estimate
from catreg.engine.families import from_the_end
from catreg.errors import DataError, check_choice
from catreg.inference.covariance import Covariance
from catreg.inference.statistics import log_fitted, unit_deviances
from catreg.linalg import Cholesky, dense

_KINDS = ("pearson", "deviance", "standardised", "standardized", "quantile", "response")
_BLOCK_ELEMENTS = 1 << 21


def by_stratum(estimate: Estimate, values: Floats) -> pd.DataFrame | pd.Series:
    """Label values that are levels by strata; one row of values makes a Series."""
    sample = estimate.problem.sample
    if len(values) == 1:
        return pd.Series(values[0], sample.stratum_index, name=sample.response.name)
    return pd.DataFrame(values.T, sample.stratum_index, sample.response.levels[: len(values)])


def _divide(top: Floats, bottom: Floats) -> Floats:
    """A cell that is fitted exactly, at a limit, has a residual of zero."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where((top == 0) & (bottom == 0), 0, top / bottom)


def residuals(covariance: Covariance, kind: str, rng: Seed) -> pd.DataFrame | pd.Series:
    check_choice("kind", kind, _KINDS)
    estimate = covariance.estimate
    sample = estimate.problem.sample.held("residuals()")
    rows, binary = sample.by_stratum, sample.response.scale == "binary"
    observed, logs = rows.counts.table().astype(float), log_fitted(estimate, rows)
    fitted = np.exp(logs)
    if kind == "quantile":
        if sample.weights is not None or (observed % 1).any():
            raise DataError("Quantile residuals need whole, unweighted counts. Use kind='pearson'.")
        values = _quantile(observed, fitted, sample.by_person, np.random.default_rng(rng))
        return by_stratum(estimate, -values if binary and sample.by_person else values)
    difference = observed - fitted
    if kind in ("pearson", "deviance"):
        squares = (
            _divide(difference**2, fitted) if kind == "pearson" else unit_deviances(observed, logs)
        )
        values = np.sign(difference) * np.sqrt(squares.sum(axis=0) if binary else squares)
    elif kind == "response":
        values = difference
    else:
        share = 0 if rows.are_events else fitted / rows.counts.sizes()
        left = 1 - share - np.einsum("mjj->jm", _hat_matrices(estimate, rows))
        values = _divide(
            difference,
            np.sqrt(covariance.dispersion * fitted * np.where(left > 1e-10, left, np.nan)),
        )
    return by_stratum(estimate, values[:1] if binary else values)


def _quantile(
    observed: Floats, fitted: Floats, by_person: bool, rng: np.random.Generator
) -> Floats:
    """Normal scores of a point drawn evenly from the jump that each observation makes."""
    if by_person:
        seen = observed > 0
        after = np.cumsum(observed, axis=0) > 0
        below, at, above = (
            np.where(part, fitted, 0).sum(axis=0)[None] for part in (~after, seen, after & ~seen)
        )
    else:
        law = stats.poisson(fitted)
        if len(observed) > 1:  # each level in turn is binomial among those who remain
            share = _divide(fitted, from_the_end(fitted))[:-1].clip(0, 1)
            law, observed = stats.binom(from_the_end(observed)[:-1], share), observed[:-1]
        below, at, above = law.cdf(observed - 1), law.pmf(observed), law.sf(observed)
    draw = rng.random(at.shape)
    lower, upper = below + draw * at, above + (1 - draw) * at
    return np.where(lower < upper, stats.norm.ppf(lower), stats.norm.isf(upper))


def _scaled_gradients(estimate: Estimate, rows: Rows) -> list[Matrix]:
    """For each level, rows by kept coefficients: a fitted count's gradient, over its root."""
    problem = estimate.problem
    block, eta = estimate.predictors(rows)
    means, to_raw = np.exp(estimate.slot_log_means(eta)), estimate.of_kept(problem.to_equations)
    sizes = 1 if rows.are_events else rows.counts.sizes()
    scale = np.sqrt(np.divide(sizes, means, where=means > 1e-290, out=np.zeros(means.shape)))
    weights = (scale * (np.arange(len(means)) == level)[:, None] for level in range(len(means)))
    return [
        block.row_totals(np.nan_to_num(problem.family.pullback(np.nan_to_num(eta), w))) @ to_raw
        for w in weights
    ]


def _hat_matrices(estimate: Estimate, rows: Rows) -> Floats:
    """Strata by levels by levels: the diagonal blocks of the hat matrix."""
    width = rows.counts.n_levels * (len(estimate.maximum.kept) + 1)
    blocks = rows.split(max(_BLOCK_ELEMENTS // width, 16))
    information = blocks.sum(
        lambda part: sum(dense(g.T @ g) for g in _scaled_gradients(estimate, part))
    )
    root = Cholesky(information).inverse_root()
    return np.concatenate(blocks.sum(partial(_hat_block, estimate, root)))


def _hat_block(estimate: Estimate, root: Floats, rows: Rows) -> list[Floats]:
    whitened = np.stack(
        [dense(gradient @ root) for gradient in _scaled_gradients(estimate, rows)], axis=1
    )
    return [whitened @ whitened.transpose(0, 2, 1)]


def influence(covariance: Covariance) -> pd.DataFrame:
    estimate = covariance.estimate
    sample = estimate.problem.sample.held("influence()")
    rows = sample.by_stratum
    fitted = np.exp(log_fitted(estimate, rows))
    pearson = np.nan_to_num(_divide(rows.counts.table() - fitted, np.sqrt(fitted)))
    pulls, axes = np.linalg.eigh(_hat_matrices(estimate, rows))
    along = np.einsum("mjk,jm->mk", axes, pearson)
    # One scoring step towards the fit without the stratum; undefined if it fits itself.
    moves = along**2 * pulls / np.where(pulls < 1 - 1e-10, 1 - pulls, np.nan) ** 2
    distance = moves.sum(axis=1) / (max(len(estimate.maximum.kept), 1) * covariance.dispersion)
    return pd.DataFrame(
        {"leverage": pulls.sum(axis=1), "cooks_distance": distance}, sample.stratum_index
    )
