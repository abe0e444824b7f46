"""A fit's columns as groups, and its observed and fitted counts within them."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from catreg.arrays import Floats, Ints
from catreg.columns import Factor, as_factor, read_values
from catreg.data.counts import Table
from catreg.data.frames import check_column
from catreg.data.sample import Sample
from catreg.errors import DataError
from catreg.fitting.result import Result
from catreg.inference.statistics import log_fitted
from catreg.tables.labels import Labels, LevelLabels, Naming

_MOST_NUMBERS = 8  # a numeric column with more values is cut into ranges


def naming_for(fit: Result, labels: Labels, level_labels: LevelLabels) -> Naming:
    """The user's names, once `fit` is known to be a fit."""
    if not isinstance(fit, Result):
        raise DataError(
            f"This plots a fit of one of catreg's regression models, not a {type(fit).__name__}."
        )
    return Naming.checked(labels, level_labels, [fit._problem])


def factor_of(sample: Sample, column: Hashable) -> Factor:
    """A column in the fitted rows, with each distinct value as a level."""
    check_column(column, sample.column_names, "the plot")
    values = read_values(sample.held("this plot").used_frame[column], column)
    factor = as_factor(values)
    return factor.recoded(factor.used_levels())


def is_numeric(sample: Sample, column: Hashable, values: Sequence[Any]) -> bool:
    """Whether these values of a column are numbers, and not the levels of a factor."""
    if not all(isinstance(v, int | float | np.number) and not isinstance(v, bool) for v in values):
        return False
    return not any(
        variable.columns == (column,) and isinstance(f, Factor) and set(values) <= set(f.levels)
        for variable, f in sample.variables.items()
    )


def grouped(sample: Sample, column: Hashable, naming: Naming) -> tuple[Ints, list[str]]:
    """Each fitted row's group by a column, and their names. Many numbers make five ranges."""
    factor = factor_of(sample, column)
    codes, names = factor.codes.astype(np.intp), list(factor.levels)
    if len(names) > _MOST_NUMBERS and is_numeric(sample, column, names):
        present = codes >= 0
        ranges = quantile_groups(codes[present], 5)
        ends = pd.Series(codes[present]).groupby(ranges).agg(["min", "max"]).to_numpy()
        names = [" to ".join(dict.fromkeys(_short(names[end]) for end in pair)) for pair in ends]
        codes[present] = ranges
    else:
        names = [naming.level(column, level) for level in names]
    if (codes < 0).any():
        return np.where(codes < 0, len(names), codes), [*names, "missing"]
    return codes, names


def _short(value: float) -> str:
    return f"{value:.0f}" if abs(value) >= 1000 else f"{value:.3g}"


def quantile_groups(values: Any, n: int) -> Ints:
    """Up to `n` groups of about the same size, in order, with equal values together."""
    edges = np.quantile(values, np.arange(1, n) / n)
    return np.unique(np.searchsorted(edges, values), return_inverse=True)[1]


def counts_by_row(fit: Result) -> tuple[Floats, Floats]:
    """The observed and the fitted counts, levels by fitted rows."""
    rows = fit._problem.sample.held("this plot").weighted_rows
    return rows.counts.table().astype(float), np.exp(log_fitted(fit._estimate, rows))


def pooled(counts: Floats, group: Ints, n_groups: int) -> Floats:
    return Table(counts).pooled(group, n_groups).values
