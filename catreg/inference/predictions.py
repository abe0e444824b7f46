"""Fitted probabilities and means with their limits: at rows, on a grid, or averaged."""

import itertools
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from catreg.arrays import Floats, Ints
from catreg.data.frames import Columns, check_column, snapshot
from catreg.data.new_rows import read_new_rows
from catreg.data.options import as_list
from catreg.data.rows import Rows, Sums, add_up
from catreg.data.sample import Sample, units
from catreg.data.strata import Groups
from catreg.engine.estimate import Estimate
from catreg.engine.families import from_the_end
from catreg.errors import DataError, suggestion
from catreg.formula.expression import Expression
from catreg.inference.covariance import Covariance, group_totals
from catreg.linalg import dense, row_lengths
from catreg.links import LINKS
from catreg.progress import progress
from catreg.threads import in_threads

MAX_GRID_POINTS = 1_000_000
_BLOCK_ROWS = 16_384
_GLANCE_ROWS = 2_000


def predict(estimate: Estimate, data: Any) -> pd.DataFrame | pd.Series:
    problem = estimate.problem
    new = read_new_rows(problem.sample, problem.variables, data)
    response = problem.sample.response
    with np.errstate(over="ignore"):
        means = new.spread(np.exp(estimate.log_means(new.rows)))
    if response.scale in ("count", "binary"):
        return pd.Series(means[0], new.index, name=response.levels[0], copy=False)
    return pd.DataFrame(means.T, new.index, pd.Index(response.levels), copy=False)


@dataclass(frozen=True, eq=False)
class Quantities:
    """What is reported for a row: each level's probability, cumulative ones, or one mean.

    Away from the fitted rows, a mean of a separated fit may be infinite.
    """

    covariance: Covariance
    cumulative: bool = False

    @property
    def levels(self) -> Sequence[Any]:
        response = self.covariance.estimate.problem.sample.response
        last_is_implied = self.cumulative or response.scale == "binary"
        return response.levels[:-1] if last_is_implied else response.levels

    def _of(self, rows: Rows) -> tuple[Floats, Any, Any]:
        """Quantities by rows, the rows' block, and each quantity's gradient in the slots."""
        estimate = self.covariance.estimate
        block, eta = estimate.predictors(rows)
        means = np.exp(estimate.slot_log_means(eta))
        level, eta = np.arange(len(means))[:, None], np.nan_to_num(eta)
        picks = (level <= j if self.cumulative else level == j for j in range(len(self.levels)))
        gradients = (estimate.problem.family.pullback(eta, pick * 1.0) for pick in picks)
        values = from_the_end(means[::-1])[::-1] if self.cumulative else means
        return values[: len(self.levels)], block, gradients

    def at_rows(self, rows: Rows) -> Floats:
        """Estimates and standard errors, by quantities, by rows."""

        @np.errstate(over="ignore", invalid="ignore")
        def of_block(part: Rows) -> list[Floats]:
            values, block, gradients = self._of(part)
            root = self.covariance.raw_root
            return [
                np.array([values, [row_lengths(block.row_totals(g) @ root) for g in gradients]])
            ]

        return np.concatenate(rows.split(_BLOCK_ROWS // 4).sum(of_block), axis=-1)

    @np.errstate(over="ignore", invalid="ignore")
    def totals(
        self, rows: Rows, weights: Floats, group: Ints, n_groups: int
    ) -> tuple[Floats, Floats]:
        """Groups by quantities: weighted totals, and the root of their covariance."""
        parts = [slice(start, start + _BLOCK_ROWS) for start in range(0, rows.size, _BLOCK_ROWS)]
        values, gradients = add_up(
            in_threads(partial(self._totals, rows, weights, group, n_groups), parts)
        )
        root = gradients.reshape(-1, gradients.shape[-1]) @ self.covariance.raw_root
        return values, root.reshape(*values.shape, -1)

    @np.errstate(over="ignore", invalid="ignore")
    def _totals(self, rows: Rows, weights: Floats, group: Ints, n_groups: int, part: slice) -> Sums:
        values, block, gradients = self._of(rows[part])
        total = partial(group_totals, group[part], n_groups, weights[part])
        if n_groups == 1:
            sums = [block.totals(gradient * weights[part])[None] for gradient in gradients]
        else:
            sums = [dense(total(block.row_totals(gradient))) for gradient in gradients]
        return Sums([total(values.T), np.stack(sums, axis=1)])


@dataclass(frozen=True, eq=False)
class Population:
    """Rows to average over. Their weights sum to one within each group."""

    estimate: Estimate
    frame: pd.DataFrame
    weights: Floats
    group: Ints
    labels: pd.DataFrame  # a row for each group

    @classmethod
    def of(
        cls, estimate: Estimate, data: Any, by: Any, set_later: Sequence[Hashable] = ()
    ) -> "Population":
        problem, sample = estimate.problem, estimate.problem.sample
        by = [c for c in dict.fromkeys(() if by is None else as_list(by)) if c not in set_later]
        if data is None:
            frame = sample.held("an average without data").used_frame
            weights = units(sample.rows) * (1 if sample.weights is None else sample.weights)
        else:
            frame = snapshot(data)
            weights = _weights_in(frame, sample)
        needed = [column for column in problem.input_columns if column not in set_later]
        for column in [*needed, *by]:
            check_column(column, frame.columns, "an average")
        frame = frame[list(dict.fromkeys([*needed, *by]))]
        usable = frame.notna().all(axis=1).to_numpy() & (weights > 0)
        if not usable.any():
            raise DataError("There are no complete rows to average over.")
        if not usable.all():
            frame, weights = frame[usable], weights[usable]
        glance = frame.iloc[:_GLANCE_ROWS]
        if frame.columns.empty or 2 * len(glance.drop_duplicates()) < len(glance):  # worth pooling
            alike = Groups.by(frame, frame.columns)
            frame, weights = frame.iloc[alike.members()], np.bincount(alike.codes, weights) * 1.0
        group = (
            frame.groupby(by, observed=True).ngroup().to_numpy()
            if by
            else np.zeros(len(frame), int)
        )
        labels = frame[by].iloc[Groups(group, group.max() + 1).members()].reset_index(drop=True)
        return cls(estimate, frame, weights / np.bincount(group, weights)[group], group, labels)

    def rows(self, changes: Mapping[Hashable, Any]) -> Rows:
        """The rows with some columns changed."""
        problem, frame = self.estimate.problem, self.frame.copy(deep=False)
        for column, values in changes.items():
            frame[column] = values
        rows = read_new_rows(problem.sample, problem.variables, frame).rows
        if rows.size < len(frame):
            raise DataError(
                "Some rows to average over are missing a value, or at a level with no fitted "
                "rows. Drop them from the data, or from at=."
            )
        return rows

    def average(
        self, quantities: Quantities, rows: Rows, times: Floats | float = 1.0
    ) -> tuple[Floats, Floats]:
        """Group means of the quantities at `rows`, each times a number; and their root."""
        weights = self.weights * times
        used = slice(None) if weights.all() else np.flatnonzero(weights)
        return quantities.totals(rows[used], weights[used], self.group[used], len(self.labels))


def _weights_in(frame: pd.DataFrame, sample: Sample) -> Floats:
    """Each row's people and survey weight, as far as the frame has the fit's columns for them."""
    weights, survey = sample.people_in(frame), sample.options.survey
    for column in () if survey is None else (survey.weights, survey.subset):
        if column is not None and column in frame.columns:
            columns = Columns(frame, [column])
            if columns.kept is not None:
                raise DataError(f"{column!r} weights the average, but has missing values.")
            weights = weights * columns.nonnegative(Expression.of_column(column), "a weight")
    return weights


def predictions(
    covariance: Covariance,
    data: Any,
    at: Mapping[Hashable, Any] | None,
    by: Any,
    cumulative: bool,
    alpha: float,
) -> pd.DataFrame:
    estimate, quantities = covariance.estimate, Quantities(covariance, cumulative)
    problem = estimate.problem
    if cumulative and problem.model.scale != "ordinal":
        raise DataError(f"{problem.model.name} has no ordered levels, so nothing is cumulative.")
    grid = _grid({} if at is None else at, problem.input_columns)
    if by is None and (not at or set(problem.input_columns) <= set(at)):
        data = grid if at else data
        new = read_new_rows(problem.sample, problem.variables, data)
        values, errors = new.spread(quantities.at_rows(new.rows)).transpose(0, 2, 1)
        labels = (problem.sample.frame if data is None else snapshot(data))[problem.input_columns]
    else:
        population = Population.of(estimate, data, by, list(grid.columns))
        points = [dict(zip(grid.columns, point)) for point in grid.itertuples(False)] or [{}]
        found = [
            population.average(quantities, population.rows(point))
            for point in progress(points, "Averaging")
        ]
        values = np.vstack([means for means, _ in found])
        errors = np.vstack([np.linalg.norm(root, axis=-1) for _, root in found])
        labels = grid.merge(population.labels, how="cross") if at else population.labels
    table = _with_limits(quantities, values.ravel(), errors.ravel(), alpha)
    tidy = beside(labels, quantities.levels, table)
    return tidy.reset_index(drop=True) if at or by is not None else tidy


def _grid(at: Mapping[Hashable, Any], columns: Sequence[Hashable]) -> pd.DataFrame:
    if not isinstance(at, Mapping):
        raise DataError("at= maps columns to their values, as in at={'dose': [1, 2, 4]}.")
    for column in at:
        if column not in columns:
            raise DataError(
                f"at= names {column!r}, which the model does not use. {suggestion(column, columns)}"
            )
    values = [as_list(value) for value in at.values()]
    if not 0 < (size := np.prod([len(v) for v in values], dtype=float)) <= MAX_GRID_POINTS:
        raise DataError(
            f"at= makes a grid of {size:,.0f} points; it must have from 1 to {MAX_GRID_POINTS:,}."
        )
    return pd.DataFrame(itertools.product(*values), columns=list(at))


def _with_limits(
    quantities: Quantities, values: Floats, errors: Floats, alpha: float
) -> pd.DataFrame:
    """Limits on the scale of a link, so that they stay where the estimates can be."""
    covariance = quantities.covariance
    model = covariance.estimate.problem.model
    is_count = model.scale == "count"
    # At a limit of the fit the delta method says nothing.
    at_edge = (values == 0) | ((values >= 1) & (not is_count))
    errors = np.where(
        ~np.isfinite(values) | (at_edge & (covariance.estimate.maximum.limit is not None)),
        np.nan,
        errors,
    )
    reach = covariance.critical_value(alpha) * errors * np.array([[-1], [1]])
    with np.errstate(all="ignore"):
        if is_count:
            limits = values * np.exp(reach / values)
        else:
            own_link = model.scale == "binary" or (model.is_cumulative and quantities.cumulative)
            link = LINKS[model.link if own_link else "logit"]
            centre = link.quantile(values)
            limits = np.exp(
                link.tails(centre + reach / (values * link.tails(centre).lower)).log_cdf
            )
    low, high = np.where(at_edge, values + 0 * errors, limits)
    return pd.DataFrame(
        {"estimate": values, "std_error": errors, "conf_low": low, "conf_high": high}
    )


def beside(labels: pd.DataFrame, levels: Sequence[Any], table: pd.DataFrame) -> pd.DataFrame:
    """A table with a row for each label and level, after columns that say which."""
    repeated = labels.iloc[np.repeat(np.arange(len(labels)), len(levels))]
    taken = {"level", *table.columns}
    repeated = repeated.rename(columns=lambda name: f"{name}_" if name in taken else name)
    codes = np.tile(np.arange(len(levels)), len(labels))
    level = pd.Categorical.from_codes(codes, pd.Index(levels), ordered=True)
    return repeated.assign(level=level, **{name: table[name].to_numpy() for name in table.columns})
