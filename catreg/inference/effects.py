"""Average marginal effects: slopes of numeric columns, and contrasts between levels."""

from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from catreg.arrays import Floats
from catreg.columns import Factor, as_factor, read_values
from catreg.data.options import as_list
from catreg.data.rows import Rows, Sums, add_up
from catreg.display import EstimateFrame
from catreg.errors import DataError, check_choice, suggestion
from catreg.formula.expression import Expression, columns_of
from catreg.inference.covariance import Covariance, exponentiated
from catreg.inference.predictions import Population, Quantities, beside
from catreg.progress import progress

_RELATIVE_STEP = 1e-5
_JUMP = 1e-3  # the share of its range that no smooth term crosses in two such steps
_MAX_NUMERIC_LEVELS = 100

# Groups by levels, and the root of their covariance.
_Estimates = tuple[Floats, Floats]


@np.errstate(all="ignore")  # a mean at zero or infinity makes its effect NaN
def marginal_effects(
    covariance: Covariance, variables: Any, kind: str, by: Any, data: Any, alpha: float
) -> pd.DataFrame:
    check_choice("kind", kind, ("difference", "ratio"))
    estimate, quantities = covariance.estimate, Quantities(covariance)
    known = columns_of(estimate.problem.variables)
    chosen = known if variables is None else as_list(variables)
    if not chosen:
        raise DataError("The model has no predictors, so it has no marginal effects.")
    for column in chosen:
        if column not in known:
            raise DataError(f"The model does not use {column!r}. {suggestion(column, known)}")
    population, tables = Population.of(estimate, data, by), []
    labels = population.labels.rename(columns={"term": "term_", "contrast": "contrast_"})
    for column in progress(chosen, "Marginal effects"):
        for contrast, (values, root) in _effects(population, quantities, column, kind == "ratio"):
            values, errors = values.ravel(), np.linalg.norm(root, axis=-1).ravel()
            errors = np.where(np.isfinite(values) & (errors > 0), errors, np.nan)
            table = covariance.table(values, errors, alpha)
            if kind == "ratio":  # tested and bounded on the log scale
                table = exponentiated(table)
                table["std_error"] *= table["estimate"]
            named = beside(labels, quantities.levels, table)
            named.insert(0, "term", column)
            named.insert(1, "contrast", contrast)
            tables.append(named)
    of = "the mean" if estimate.problem.model.scale == "count" else "each level's probability"
    note = f"Average effects on {of}, as {kind}s. {covariance.note(alpha)}"
    return EstimateFrame.of(pd.concat(tables, ignore_index=True), note)


def _effects(
    population: Population, quantities: Quantities, column: Hashable, as_ratio: bool
) -> Iterator[tuple[str, _Estimates]]:
    """Each effect of a column, as a difference or as the log of a ratio."""
    levels = _levels(population, column)
    if levels is None:
        yield "per unit" if as_ratio else "slope", _slope(population, quantities, column, as_ratio)
        return
    averages = (
        population.average(quantities, population.rows({column: level})) for level in levels
    )
    base, *others = map(_logarithm, averages) if as_ratio else averages
    for level, other in zip(levels[1:], others):
        contrast = f"{level} {'/' if as_ratio else '-'} {levels[0]}"
        yield contrast, (other[0] - base[0], other[1] - base[1])


def _logarithm(estimates: _Estimates) -> _Estimates:
    values, root = estimates
    return np.log(values), root / values[..., None]


def _levels(population: Population, column: Hashable) -> list[Any] | None:
    """The values to contrast, the reference first; or None for a column with a slope."""
    problem = population.estimate.problem
    values = read_values(problem.sample.known_values(column), column)
    factors = {
        variable: factor
        for variable in problem.variables
        if column in variable.columns
        and isinstance(factor := problem.sample.variables[variable], Factor)
    }
    if not isinstance(values, Factor) and not factors and not np.isin(values, (0, 1)).all():
        return None
    levels = as_factor(values).used_levels()
    coarser = factors and all(len(factor.levels) < len(levels) for factor in factors.values())
    if coarser and not isinstance(values, Factor) and len(levels) > _MAX_NUMERIC_LEVELS:
        raise _in_steps(column, next(iter(factors)))
    for coding in (c for _, subterm in problem.design.subterms for c in subterm.factors):
        if coding.variable in factors and coding.indicators and coding.weights is not None:
            named = factors[coding.variable].levels
            marked = [named[i] for i in coding.weights.rows]
            if set(marked) < set(named) == set(levels):
                return [*set(named).difference(marked), *marked]
    return levels


def _in_steps(column: Hashable, variable: Expression) -> DataError:
    return DataError(
        f"{column!r} enters the model in steps, through {variable.name!r}, so it has no slope. "
        "Leave it out with variables=[...], and compare predictions(at=...)."
    )


def _slope(
    population: Population, quantities: Quantities, column: Hashable, as_ratio: bool
) -> _Estimates:
    """Differences through the formula itself, so that every term takes part.

    A spline has no value beyond its last knots, so the steps stay within the fitted range. A row
    at its end takes the slope of the parabola through three points on the inner side.
    """
    values = population.frame[column].to_numpy(float)
    fitted = population.estimate.problem.sample.known_values(column).to_numpy(float)
    step = _step(values, fitted)
    centre = values
    if np.ptp(fitted):
        lowest, highest = np.minimum(values, fitted.min()), np.maximum(values, fitted.max())
        centre = values.clip(lowest + 1.001 * step, highest - 1.001 * step)
    lean = (values - centre) / step
    low, high = (population.rows({column: centre + side * step}) for side in (-1, 1))
    _refuse_jumps(population, column, low, high)
    nodes = [(low, lean - 0.5), (high, lean + 0.5), (population.rows({column: centre}), -2 * lean)]
    slope, root = add_up(
        Sums(population.average(quantities, rows, weights / step))
        for rows, weights in nodes
        if weights.any()
    )
    if not as_ratio:
        return slope, root
    mean, mean_root = population.average(quantities, population.rows({}))
    return slope / mean, (root - (slope / mean)[..., None] * mean_root) / mean[..., None]


def _step(values: Floats, fitted: Floats) -> Floats:
    """Small beside the column's spread, and beside a positive value, whose log may be taken."""
    lower, upper = np.quantile(fitted[:: len(fitted) // 5000 + 1], [0.1, 0.9])
    spread = upper - lower or np.ptp(fitted) or 1.0
    step = _RELATIVE_STEP * (np.minimum(spread, values) if values.min() > 0 else spread)
    return np.maximum(step, 1e-11 * np.abs(values))


def _refuse_jumps(population: Population, column: Hashable, low: Rows, high: Rows) -> None:
    known = population.estimate.problem.sample.variables
    for variable in low.variables:
        if column in variable.columns and variable.source is not None:
            change = np.abs(np.asarray(high.variables[variable]) - low.variables[variable]).max()
            if change > _JUMP * np.ptp(np.asarray(known[variable])) > 0:
                raise _in_steps(column, variable)
