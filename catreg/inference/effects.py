"""Average marginal effects: slopes of numeric columns, and contrasts between levels."""

from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from catreg.arrays import Floats
from catreg.columns import Factor, as_factor, read_values
from catreg.data.options import as_list
from catreg.errors import DataError, check_choice, suggestion
from catreg.inference.covariance import Covariance
from catreg.inference.predictions import Population, Quantities, beside
from catreg.progress import progress

_RELATIVE_STEP = 1e-5
_MAX_NUMERIC_LEVELS = 100

# Groups by levels, and the root of their covariance.
_Estimates = tuple[Floats, Floats]


def marginal_effects(
    covariance: Covariance, variables: Any, kind: str, by: Any, data: Any, alpha: float
) -> pd.DataFrame:
    check_choice("kind", kind, ("difference", "ratio"))
    estimate, quantities = covariance.estimate, Quantities(covariance)
    known = list(
        dict.fromkeys(c for variable in estimate.problem.variables for c in variable.columns)
    )
    chosen = known if variables is None else as_list(variables)
    if not chosen:
        raise DataError("The model has no predictors, so it has no marginal effects.")
    for column in chosen:
        if column not in known:
            raise DataError(f"The model does not use {column!r}. {suggestion(column, known)}")
    population, critical = Population.of(estimate, data, by), covariance.critical_value(alpha)
    tables = []
    for column in progress(chosen, "Marginal effects"):
        for contrast, (values, root) in _effects(population, quantities, column, kind == "ratio"):
            values, errors = values.ravel(), np.linalg.norm(root, axis=-1).ravel()
            with np.errstate(all="ignore"):
                errors = np.where(np.isfinite(values) & (errors > 0), errors, np.nan)
                statistic = values / errors
                limits = values + critical * errors * np.array([[-1], [1]])
                if kind == "ratio":  # tested and bounded on the log scale
                    values, limits = np.exp(values), np.exp(limits)
                    errors = errors * values
            table = {"estimate": values, "std_error": errors, "statistic": statistic}
            table |= {
                "p_value": covariance.p_values(statistic),
                "conf_low": limits[0],
                "conf_high": limits[1],
            }
            labels = population.labels.rename(columns={"term": "term_", "contrast": "contrast_"})
            labels.insert(0, "term", column)
            labels.insert(1, "contrast", contrast)
            tables.append(beside(labels, quantities.levels, pd.DataFrame(table)))
    return pd.concat(tables, ignore_index=True)


def _effects(
    population: Population, quantities: Quantities, column: Hashable, as_ratio: bool
) -> Iterator[tuple[str, _Estimates]]:
    """Each effect of a column, as a difference or as the log of a ratio."""
    levels = _levels(population, column)
    if levels is None:
        yield "per unit" if as_ratio else "slope", _slope(population, quantities, column, as_ratio)
        return
    averages = (population.average(quantities, {column: level}) for level in levels)
    base, *others = map(_logarithm, averages) if as_ratio else averages
    for level, other in zip(levels[1:], others):
        with np.errstate(invalid="ignore"):
            yield (
                f"{level} {'/' if as_ratio else '-'} {levels[0]}",
                (other[0] - base[0], other[1] - base[1]),
            )


def _logarithm(estimates: _Estimates) -> _Estimates:
    values, root = estimates
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.log(values), root / values[..., None]


def _levels(population: Population, column: Hashable) -> list[Any] | None:
    """The values to contrast, the reference first; or None for a column with a slope."""
    problem = population.estimate.problem
    sample = problem.sample
    values = read_values(sample.known_values(column), column)
    uses = [variable for variable in problem.variables if column in variable.columns]
    as_factors = [v for v in uses if isinstance(sample.variables[v], Factor)]
    if not isinstance(values, Factor) and not as_factors and not np.isin(values, (0, 1)).all():
        return None
    levels = as_factor(values).used_levels()
    if (
        not isinstance(values, Factor)
        and len(levels) > _MAX_NUMERIC_LEVELS
        and all(len(getattr(sample.variables[v], "levels", ())) < len(levels) for v in as_factors)
    ):
        raise DataError(
            f"{column!r} enters the model in steps, through {as_factors[0].name!r}, so it has no "
            "slope. Leave it out with variables=[...], and compare predictions(at=...)."
        )
    for _, subterm in problem.design.subterms:
        for coding in subterm.factors:
            if coding.variable in uses and coding.indicators and coding.weights is not None:
                named = getattr(sample.variables[coding.variable], "levels", ())
                unmarked = [
                    named[i] for i in np.setdiff1d(np.arange(len(named)), coding.weights.rows)
                ]
                if unmarked and set(named) == set(levels):
                    return [*unmarked, *(level for level in named if level not in unmarked)]
    return levels


def _slope(
    population: Population, quantities: Quantities, column: Hashable, as_ratio: bool
) -> _Estimates:
    """Central differences through the formula itself, so that every term takes part."""
    values = population.frame[column].to_numpy(float)
    fitted = population.estimate.problem.sample.known_values(column).to_numpy(float)
    lower, upper = np.quantile(fitted, [0.1, 0.9])
    spread = upper - lower or np.ptp(fitted) or 1.0
    step = _RELATIVE_STEP * (np.minimum(spread, values) if values.min() > 0 else spread)
    step = np.maximum(step, 1e-11 * np.abs(values))
    # A spline has no value beyond its last knots, so the steps stay within the range.
    low, high = values - step, values + step
    if np.ptp(fitted):
        low = np.maximum(low, np.minimum(values, fitted.min()))
        high = np.minimum(high, np.maximum(values, fitted.max()))
    (above, root_above), (below, root_below) = (
        population.average(quantities, {column: moved}, per=high - low) for moved in (high, low)
    )
    slope, root = above - below, root_above - root_below
    if not as_ratio:
        return slope, root
    mean, mean_root = population.average(quantities, {})
    with np.errstate(divide="ignore", invalid="ignore"):
        return slope / mean, (root - (slope / mean)[..., None] * mean_root) / mean[..., None]
