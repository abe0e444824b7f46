"""Rows to predict for, read as the sample's rows were."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from catreg.arrays import Floats, Ints
from catreg.columns import Factor, Values, as_factor, check_plain_text
from catreg.data.frames import Columns, check_column, snapshot
from catreg.data.named_columns import read_offset
from catreg.data.rows import Rows
from catreg.data.sample import Sample, in_levels
from catreg.errors import DataError, FormulaError, listing, suggestion
from catreg.formula.expression import Expression, columns_of


@dataclass(frozen=True, eq=False)
class NewRows:
    """The rows of a frame that can be predicted: those at `kept`, or all if that is None."""

    rows: Rows
    kept: Ints | None
    index: pd.Index

    def spread(self, values: Floats) -> Floats:
        """Values along the last axis for every row of the frame, NaN where it has none."""
        if self.kept is None:
            return values
        everywhere = np.full((*values.shape[:-1], len(self.index)), np.nan)
        everywhere[..., self.kept] = values
        return everywhere


def read_new_rows(sample: Sample, variables: Sequence[Expression], data: Any) -> NewRows:
    """Evaluate some of the sample's variables on other data; by default on its own frame."""
    variables = [v for v in sample.variables if v in variables]  # the copies that have learnt
    if data is None and sample.held("a prediction without data").kept is None:
        return NewRows(sample.rows.using(variables).without_counts(), None, sample.frame.index)
    frame = sample.frame if data is None else snapshot(data)
    options = sample.options
    names = columns_of(variables)
    names += [column for column in (options.offset, options.exposure) if column is not None]
    for name in names:
        check_column(name, frame.columns, "a prediction")
    columns = Columns(frame, names)
    if not columns.size:
        none = np.empty(0, np.intp)
        return NewRows(sample.rows.using(variables)[none].without_counts(), none, frame.index)

    found = {variable: _evaluate(sample, variable, columns) for variable in variables}
    rows, kept = Rows.unobserved(columns.size, found, read_offset(columns, options)), columns.kept
    factors = [values.codes for values in found.values() if isinstance(values, Factor)]
    if any(codes.min() < 0 for codes in factors):
        fitted = np.flatnonzero(np.min(factors, axis=0) >= 0)
        rows, kept = rows[fitted], fitted if kept is None else kept[fitted]
    return NewRows(rows, kept, frame.index)


def _evaluate(sample: Sample, variable: Expression, columns: Columns) -> Values:
    known, name = sample.variables[variable], variable.label
    if not is_rowwise(sample, variable):
        raise FormulaError(
            f"A row's value of {variable.name!r} depends on the other rows, so it would mean "
            "something else on other data. Make it a column of the frame, and fit again."
        )
    values = columns.evaluate(variable)
    if not isinstance(known, Factor):
        if isinstance(values, Factor):
            check_plain_text(values, name)
            return columns.numbers(variable, "a numeric predictor")
        return values
    factor = as_factor(values)
    fitted = set(known.levels)
    if unseen := [level for level in factor.used_levels() if level not in fitted]:
        # A level whose rows were all left out of the fit has no prediction, but is no slip.
        own = Columns(sample.frame, variable.columns).evaluate(variable)
        recorded = set(as_factor(own).used_levels())
        if strangers := [level for level in unseen if level not in recorded]:
            raise DataError(
                f"{name!r} has {listing(strangers)}, which the fit never saw. "
                f"{suggestion(strangers[0], known.levels)} Correct the label, or drop its rows."
            )
    return in_levels(factor, known)


def is_rowwise(sample: Sample, variable: Expression) -> bool:
    """Whether a few rows alone get the values that they had among all, as ranks do not."""
    if variable.rowwise is None:
        variable.rowwise = variable.source is None or _passes_probe(sample, variable)
    return variable.rowwise


def _passes_probe(sample: Sample, variable: Expression) -> bool:
    known = sample.variables[variable]
    probe = np.unique(np.linspace(sample.rows.size / 3, sample.rows.size - 1, 4).astype(int))
    for rows in probe, probe[-1:]:
        frame = sample.frame.iloc[rows if sample.kept is None else sample.kept[rows]]
        try:
            alone = in_levels(Columns(frame, variable.columns).evaluate(variable), known)
        except (DataError, FormulaError):
            return False
        got, want = (v.codes if isinstance(v, Factor) else v for v in (alone, known[rows]))
        if got.shape != want.shape or not np.allclose(
            got, want, rtol=1e-9, atol=1e-12 * np.abs(want).max()
        ):
            return False
    return True
