"""The user's frame: a private snapshot of it, and its columns read once each."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from catreg.arrays import Array, Ints
from catreg.columns import (
    Factor,
    Values,
    check_finite,
    check_plain_text,
    is_whole,
    missing_rows,
    read_values,
)
from catreg.data.arrow import from_other_library
from catreg.errors import DataError, FormulaError, listing, suggestion
from catreg.formula.expression import Expression
from catreg.threads import in_threads

# From pandas 3, a shallow copy is safe from edits to the original.
_COPY_ON_WRITE = int(pd.__version__.split(".")[0]) >= 3
_MANY_ROWS = 100_000


def snapshot(data: Any) -> pd.DataFrame:
    """A pandas frame that no later edit of `data` reaches."""
    if isinstance(data, Mapping):
        try:
            data = pd.DataFrame(data, index=[0] if all(map(np.isscalar, data.values())) else None)
        except ValueError as error:
            raise DataError(f"The data do not make a frame: {error}.") from None
    if not isinstance(data, pd.DataFrame):
        if type(data).__module__.split(".")[0] in ("builtins", "numpy", "pandas", "pathlib"):
            raise DataError(
                f"The data must be a frame with named columns, not a {type(data).__name__}. "
                "Make one with pandas.DataFrame, or read a file with pandas.read_csv."
            )
        return from_other_library(data)
    if not data.columns.is_unique:
        repeated = data.columns[data.columns.duplicated()].unique()
        raise DataError(f"The data have duplicate column names: {listing(repeated)}. Rename them.")
    return data.copy(deep=not _COPY_ON_WRITE)


def with_vectors(frame: pd.DataFrame, vectors: Mapping[str, Any]) -> pd.DataFrame:
    """The frame with the caller's vectors, which a formula uses, as further columns."""
    for name, vector in vectors.items():
        if isinstance(vector, pd.Series) and not vector.index.equals(frame.index):
            raise DataError(
                f"The Series {name!r} has another index than the data. Make it a column."
            )
    copies = {name: pd.Series(vector, copy=True).array for name, vector in vectors.items()}
    return frame.assign(**copies) if copies else frame


def check_column(name: Any, columns: Iterable[Hashable], option: str) -> None:
    if not isinstance(name, Hashable):
        raise DataError(
            f"{option} takes the name of a column, not a {type(name).__name__}. "
            "Add the values to the frame, and pass that column's name."
        )
    if name not in columns:
        raise DataError(
            f"The data have no column {name!r} for {option}. {suggestion(name, columns)}"
        )


class Columns:
    """Some columns of a frame, on the rows where none of them is missing."""

    def __init__(self, frame: pd.DataFrame, names: Iterable[Hashable]) -> None:
        self.frame = frame
        self._series = {name: frame[name] for name in dict.fromkeys(names)}
        mapper: Any = in_threads if len(frame) >= _MANY_ROWS else map
        read = dict(zip(self._series, mapper(self._read, list(self._series))))
        self._values = {name: values for name, (values, _) in read.items()}
        self.gaps = {name: missing_rows(v) for name, (v, whole) in read.items() if not whole}
        self.kept: Ints | None = None
        if self.gaps:
            self.kept = np.flatnonzero(~np.logical_or.reduce(list(self.gaps.values())))
        self.size = len(frame) if self.kept is None else len(self.kept)

    def _read(self, name: Hashable) -> tuple[Values, bool]:
        values = read_values(self._series[name], name)
        return values, is_whole(values)

    @property
    def index(self) -> Any:
        return self.frame.index if self.kept is None else self.frame.index[self.kept]

    def values(self, name: Hashable) -> Values:
        values = self._values[name] if self.kept is None else self._values[name][self.kept]
        if name in self.gaps:
            check_finite(values, name, self.index)
        return values

    def evaluate(self, expression: Expression, learn: bool = False) -> Values:
        if expression.source is None:
            return self.values(expression.columns[0])
        try:
            values = expression.evaluate(self.operands(expression), self.size, learn)
        except FormulaError:  # a & b and table[k] need their whole numbers as they are
            values = expression.evaluate(self.operands(expression, whole=True), self.size, learn)
        if not is_whole(values):
            for column in expression.columns:  # an infinite input is the cause to name
                self.values(column)
            check_finite(values, expression.name, self.index)
        return values

    def operands(self, expression: Expression, whole: bool = False) -> dict[Hashable, Any]:
        """Columns for a formula's code to work on, in plain dtypes.

        Whole numbers become floats unless they are labels or `whole` asks for them, because they
        would overflow silently, as in I(age ** 2) on bytes or on timestamps.
        """
        whole = whole or expression.name.startswith("C(")
        return {name: self._operand(name, whole) for name in expression.columns}

    def _operand(self, name: Hashable, whole: bool) -> Any:
        values = self._values[name] if self.kept is None else self._values[name][self.kept]
        if not isinstance(values, Factor):
            dtype = np.int64 if whole and values.dtype.kind != "f" else float
            return pd.Series(values.astype(dtype), name=name, copy=False)
        series = self._series[name] if self.kept is None else self._series[name].iloc[self.kept]
        if values.levels and all(isinstance(level, bool) for level in values.levels):
            series = series.astype(bool)
        return series.reset_index(drop=True)

    def numbers(self, expression: Expression, role: str, learn: bool = False) -> Array:
        """Evaluate what must be one number for each row."""
        values = self.evaluate(expression, learn)
        if not isinstance(values, Factor):
            if values.ndim == 1:
                return values
        elif all(isinstance(level, int | float) for level in values.levels):
            return np.array(values.levels, float)[values.codes]
        else:
            check_plain_text(values, expression.label)
        raise DataError(
            f"{expression.label!r} serves as {role}, so it must hold one number in each row"
            + (f", not {listing(values.levels, 3)}." if isinstance(values, Factor) else ".")
        )

    def nonnegative(self, expression: Expression, role: str, zero: bool = True) -> Array:
        numbers = self.numbers(expression, role, learn=True)
        lowest = numbers.min(initial=1)
        if lowest < 0 or (lowest == 0 and not zero):
            raise DataError(
                f"{expression.label!r} is {lowest:g} in the row labelled "
                f"{self.index[numbers.argmin()]}, but {role} must be "
                f"{'zero or more' if zero else 'positive'}. Correct or remove that row."
            )
        return numbers
