"""The covariance of an estimate: from the model, rescaled, or by a sandwich."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pandas as pd
from scipy import sparse, stats

from catreg.arrays import Bools, Floats, Index, Ints, Matrix
from catreg.data.counts import Cells
from catreg.data.rows import Rows, add_up
from catreg.data.sample import Sample
from catreg.data.strata import Groups
from catreg.data.survey import SamplingDesign
from catreg.display import EstimateFrame
from catreg.engine.estimate import Estimate
from catreg.engine.likelihood import Predictor
from catreg.engine.problem import Problem
from catreg.errors import DataError, check_alpha, listing
from catreg.inference.statistics import Statistics
from catreg.linalg import clean_product, dense, row_lengths, sandwich

_BLOCK_ROWS = 1 << 15


def exponentiated(table: EstimateFrame) -> EstimateFrame:
    """A `Covariance.table` of logarithms, with its estimates and limits as ratios."""
    with np.errstate(over="ignore"):
        ratios = table.assign(**np.exp(table[["estimate", "conf_low", "conf_high"]]))
    note = "Estimates and limits are exponentiated; standard errors and tests are not."
    return EstimateFrame.of(ratios, f"{table.attrs['note']} {note}")


@dataclass(frozen=True, eq=False)
class Covariance:
    """R R' is the covariance of the estimate's kept coefficients, where R is `root`.

    Tests refer to t and F on `df` degrees of freedom, or with None, to z and chi-squared.
    """

    estimate: Estimate
    root: Matrix
    description: str
    dispersion: float = 1.0
    df: float | None = None

    @cached_property
    def user_root(self) -> Matrix:
        return self.estimate.of_kept(self.estimate.problem.to_user) @ self.root

    @cached_property
    def raw_root(self) -> Matrix:
        """The root for the raw parameters of a block with every equation."""
        return self.estimate.of_kept(self.estimate.problem.to_equations) @ self.root

    @property
    def standard_errors(self) -> Floats:
        return np.where(self.estimate.finite, row_lengths(self.user_root), np.nan)

    def matrix(self) -> Floats:
        root = dense(self.user_root)
        matrix, unknown = root @ root.T, ~self.estimate.finite
        matrix[unknown] = matrix[:, unknown] = np.nan
        return matrix

    def of_functions(self, functions: Matrix) -> tuple[Floats, Floats, Bools]:
        """Linear functions of the working coefficients: values, root, and which are finite."""
        maximum = self.estimate.maximum
        finite = np.ones(functions.shape[0], bool)
        if maximum.limit is not None:
            finite = np.diff(clean_product(functions, maximum.limit.null).indptr) == 0
        return (
            functions @ maximum.point,
            dense(self.estimate.of_kept(functions) @ self.root),
            finite,
        )

    def critical_value(self, alpha: float) -> float:
        check_alpha(alpha)
        return float(
            stats.norm.isf(alpha / 2) if self.df is None else stats.t.isf(alpha / 2, self.df)
        )

    def p_values(self, statistics: Floats) -> Floats:
        size = np.abs(statistics)
        return 2 * (stats.norm.sf(size) if self.df is None else stats.t.sf(size, self.df))

    def table(self, values: Floats, errors: Floats, alpha: float) -> EstimateFrame:
        """Estimates with their Wald tests and limits."""
        reach = self.critical_value(alpha) * errors
        with np.errstate(divide="ignore", invalid="ignore"):
            statistic = values / errors
        table = pd.DataFrame(
            {
                "estimate": values,
                "std_error": errors,
                "statistic": statistic,
                "p_value": self.p_values(statistic),
                "conf_low": values - reach,
                "conf_high": values + reach,
            }
        )
        return EstimateFrame.of(table, self.note(alpha))

    def note(self, alpha: float) -> str:
        return f"{100 * (1 - alpha):g}% limits. Standard errors are {self.description}."


def covariance_of(estimate: Estimate, statistics: Statistics | None = None) -> Covariance:
    """The covariance that the fit's options ask for."""
    sample, statistics = estimate.problem.sample, statistics or Statistics(estimate)
    options = sample.options
    if options.covariance == "nonrobust":
        return Covariance(estimate, estimate.root, "from the model")
    if options.covariance == "quasi":
        dispersion = _dispersion(statistics)
        text = f"scaled for a dispersion of {dispersion:.4g} (Pearson's X2 / df)"
        return Covariance(
            estimate, estimate.root * dispersion**0.5, text, dispersion, statistics.df_resid
        )
    scores, df = _Scores(estimate), None
    if options.survey is not None:
        design = SamplingDesign.of(sample.held("survey="), options.survey)
        meat, df = _survey_meat(scores, sample, design), max(design.df - statistics.df_model, 1)
        text = f"by linearisation over the survey design, on {df:g} df"
    elif options.cluster is not None:
        clusters = Groups.of(sample.held("cluster=").used_frame[options.cluster])
        meat = _cluster_meat(scores, sample, clusters)
        text = f"robust to dependence within the {clusters.size:,} clusters of {options.cluster}"
    else:
        rows = (
            sample.all_rows()
            if estimate.problem.model.scale == "count"
            else estimate.problem.patterns
        )
        meat, text = rows.split(_BLOCK_ROWS).sum(scores.squares), "robust (HC0)"
    return sandwiched(estimate, meat, text, df)


def sandwiched(
    estimate: Estimate, meat: Matrix, description: str, df: float | None = None
) -> Covariance:
    """The covariance, given that of the score in the raw parameters."""
    whitened = dense(sandwich(estimate.likelihood.to_raw @ estimate.root, meat))
    variances, axes = np.linalg.eigh(whitened)
    variances[variances < 1e-13 * variances.max(initial=0)] = 0
    return Covariance(estimate, estimate.root @ (axes * np.sqrt(variances)), description, df=df)


def _dispersion(statistics: Statistics) -> float:
    sample = statistics.estimate.problem.sample
    if sample.doubtful_columns:
        raise DataError(
            f"cov_type='quasi' needs the strata, and it is not clear whether "
            f"{listing(sample.doubtful_columns)} classify the table. Name them with aggregate=."
        )
    if statistics.df_resid < 1:
        raise DataError(
            "cov_type='quasi' estimates the dispersion from the residuals, and this model has no "
            "residual df. Drop a term."
        )
    return statistics.pearson_chi2 / statistics.df_resid


class _Scores:
    """The score of each independent unit: a person, or a row of events."""

    def __init__(self, estimate: Estimate) -> None:
        maximum = estimate.maximum
        self._block = partial(Problem.block, estimate.problem, fitting=True)
        self._predictor: Predictor = estimate.likelihood.predictor(maximum.point[maximum.kept])

    def of(self, rows: Rows) -> tuple[Index, Floats, Matrix]:
        """For each kind of unit: its row, how many there are, and the score of one."""
        source: Index = slice(None)
        copies: Floats = np.ones(rows.size)
        if not rows.are_events:
            source, cells = rows.counts.cells()
            rows, copies = (
                rows[source].with_counts(Cells(cells.level, None, cells.n_levels)),
                cells.sizes(),
            )
        block = self._block(rows)
        score = self._predictor.family.derivatives(self._predictor(block), block.counts, None).score
        return source, copies, block.row_totals(score)

    def squares(self, rows: Rows) -> Matrix:
        _, copies, scores = self.of(rows)
        return _weighted_square(scores, copies)

    def each_block(self, sample: Sample) -> Iterator[tuple[Ints, Floats, Matrix]]:
        for start in range(0, sample.rows.size, 4 * _BLOCK_ROWS):
            rows = sample.rows[start : start + 4 * _BLOCK_ROWS]
            source, copies, scores = self.of(rows)
            yield (start + np.arange(rows.size))[source], copies, scores


def _weighted_square(rows: Matrix, weights: Floats) -> Matrix:
    scaled = rows * np.sqrt(weights)[:, None]
    return scaled.T @ scaled


def group_totals(group: Ints, n_groups: int, weights: Floats, rows: Matrix) -> Matrix:
    layout = (weights, group, np.arange(len(group) + 1))
    return sparse.csc_array(layout, shape=(n_groups, len(group))) @ rows


def _cluster_meat(scores: _Scores, sample: Sample, clusters: Groups) -> Matrix:
    if clusters.size < 2:
        raise DataError(
            f"cluster={sample.options.cluster!r} has only one value, and a variance between "
            "clusters needs two or more. Choose a finer column, or drop cluster=."
        )
    totals = add_up(
        group_totals(clusters.codes[rows], clusters.size, copies, block)
        for rows, copies, block in scores.each_block(sample)
    )
    return totals.T @ totals * (clusters.size / (clusters.size - 1))


def _survey_meat(scores: _Scores, sample: Sample, design: SamplingDesign) -> Matrix:
    """Each stratum's sum of squares of its units' weighted scores about their mean."""
    assert sample.weights is not None
    by_stratum, by_unit = [], []
    for rows, copies, block in scores.each_block(sample):
        stratum, weights = design.stratum[rows], sample.weights[rows]
        by_stratum.append(group_totals(stratum, len(design.sampled), copies * weights, block))
        if design.cluster is None:
            by_unit.append(_weighted_square(block, copies * weights**2 * design.factors[stratum]))
        else:
            scaled = copies * weights * np.sqrt(design.factors[stratum])
            by_unit.append(
                group_totals(design.cluster[rows], design.cluster.max() + 1, scaled, block)
            )
    units = add_up(by_unit)
    squares = units if design.cluster is None else units.T @ units
    return squares - _weighted_square(
        add_up(by_stratum), design.factors / np.maximum(design.sampled, 1)
    )
