"""Labelled counts, in the forms people hold them in, and the arguments that go with them."""

from collections.abc import Collection, Hashable, Mapping
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd

from catreg.arrays import Floats
from catreg.data.frames import snapshot
from catreg.data.options import Options
from catreg.errors import DataError, check_alpha, listing, suggestion

Tally: TypeAlias = Any  # a list, array, dict, Series or DataFrame
Kind: TypeAlias = Literal["count", "size", "signed"]

_RULES = {
    "count": "a whole number, zero or more",
    "size": "a finite number, zero or more",
    "signed": "a finite number",
}
_LARGEST_COUNT = 2**53
_TOTALS = {"all", "sum", "total"}


def read_numbers(values: Tally, what: str, kind: Kind = "size") -> pd.Series:
    """One number per label. A label listed twice adds up."""
    series = _as_series(_in_pandas(values), what)
    if series.empty:
        raise DataError(f"{what} is empty. Give one number for each category.")
    labels = series.index.to_flat_index()
    numbers = checked_numbers(series.to_frame().set_axis(labels), what, kind)[:, 0]
    return _add_repeats(pd.Series(numbers, labels), what)


def read_counts(counts: Tally, what: str = "counts") -> pd.Series:
    """Whole numbers of zero or more, one per category."""
    return read_numbers(counts, what, kind="count")


def read_table(table: Tally) -> pd.DataFrame:
    """Counts with a row per group and a column per category."""
    table = _in_pandas(table)
    frame = _as_table(table)
    if frame.shape[0] < 1 or frame.shape[1] < 2:
        raise DataError(
            f"counts has {frame.shape[0]} groups and {frame.shape[1]} categories. Give a row for "
            "each group and a column for each of two or more categories."
        )
    numbers = checked_numbers(frame, "counts", kind="count")
    for labels, sums in (frame.index, numbers.sum(axis=1)), (frame.columns, numbers.sum(axis=0)):
        if labels.has_duplicates:
            raise DataError(
                f"counts lists {listing(labels[labels.duplicated()].unique())} more than once. "
                "Give each group one row and each category one column, as pd.crosstab does."
            )
        _refuse_total(labels, sums, "counts")
    if isinstance(table, pd.DataFrame) and len(frame) >= 10:
        for name in frame.columns[(np.diff(numbers, axis=0) == 1).all(axis=0)]:
            raise DataError(
                f"Column {name!r} of counts numbers the rows. Move it with .set_index({name!r})."
            )
    return pd.DataFrame(numbers, frame.index, frame.columns)


def is_table(counts: Tally) -> bool:
    """Whether counts are classified two ways, by group and by category."""
    counts = _in_pandas(counts)
    if isinstance(counts, pd.DataFrame):
        labels, numbers = _split_columns(counts)
        return len(counts) > 1 and (len(numbers) > 1 or len(labels) > 1)
    if isinstance(counts, pd.Series):
        return counts.index.nlevels > 1
    items = counts.values() if isinstance(counts, Mapping) else counts
    return isinstance(items, Collection) and pd.api.types.is_list_like(next(iter(items), None))


def matched(
    values: Tally, labels: pd.Index, what: str, kind: Kind = "size", absent: float | None = None
) -> Floats:
    """One number for each label: by name where the values have names, else by position."""
    series = read_numbers(values, what, kind)
    named = isinstance(values, Mapping) or not series.index.equals(pd.RangeIndex(len(series)))
    if named or (isinstance(values, pd.Series) and set(series.index) <= set(labels)):
        if absent is not None:
            series = series.reindex(series.index.union(labels, sort=False), fill_value=absent)
        return series.to_numpy()[order_of(series.index, labels, what)]
    if len(series) != len(labels):
        raise DataError(
            f"{what} has {len(series)} numbers, but needs one for each of {listing(labels)}."
        )
    return series.to_numpy()


def order_of(given: pd.Index, labels: pd.Index, what: str) -> list[int]:
    """Where each label stands among the given ones, which must be the same set."""
    places = {label: place for place, label in enumerate(given)}
    known = set(labels)
    for label in given:
        if label not in known:
            raise DataError(f"{what} has the unknown label {label!r}. {suggestion(label, labels)}")
    if missing := [label for label in labels if label not in places]:
        raise DataError(f"{what} has no number for {listing(missing)}. Give one for each label.")
    return [places[label] for label in labels]


def for_each(values: Tally, labels: pd.Index, what: str, kind: Kind = "size") -> Floats:
    """As `matched`, but a single number serves for all the labels."""
    return matched([values] * len(labels) if np.isscalar(values) else values, labels, what, kind)


def position(label: Hashable, labels: pd.Index, what: str = "category") -> int:
    """Where a label stands, or an error that offers the nearest."""
    if not isinstance(label, Hashable) or label not in labels:
        raise DataError(f"There is no {what} {label!r}. {suggestion(label, labels)}")
    return labels.get_loc(label)


def whole_number(value: Any, what: str, least: int = 1) -> int:
    """A number of trials or draws, as an int."""
    is_number = isinstance(value, int | float | np.number) and not isinstance(value, bool)
    if not (is_number and least <= value <= _LARGEST_COUNT and value == int(value)):
        raise DataError(f"{what}={value!r} must be a whole number, {least} or more.")
    return int(value)


def refuse_options(others: Mapping[str, Any], call: str) -> None:
    """Refuse keywords that a call lacks, with the models' advice on ``weights=``."""
    Options.read({name: others[name] for name in others if name.endswith("weights")})
    if others:
        raise TypeError(f"{call} has no option {listing(others)}.")


def tails(alpha: float) -> Floats:
    """The probabilities below the two ends of an equal-tailed interval."""
    check_alpha(alpha)
    if alpha > 0.5:  # scipy's interval() takes the coverage, so this slip is likely
        raise DataError(
            f"alpha={alpha!r} is the probability outside the interval. "
            f"For {alpha:.0%} limits, use alpha={1 - alpha:.3g}."
        )
    return np.array([alpha / 2, 1 - alpha / 2])


def _in_pandas(values: Tally) -> Tally:
    """A Polars or Arrow frame as a pandas one; anything else as it is."""
    return (
        snapshot(values) if hasattr(values, "to_pandas") and hasattr(values, "schema") else values
    )


def _split_columns(frame: pd.DataFrame) -> tuple[list[Hashable], list[Hashable]]:
    """The names of a frame's columns of labels, and of its columns of numbers."""
    kinds = {"integer", "floating", "mixed-integer-float", "decimal", "empty"}
    numeric = {name: pd.api.types.infer_dtype(column) in kinds for name, column in frame.items()}
    return [n for n in frame if not numeric[n]], [n for n in frame if numeric[n]]


def _as_series(values: Tally, what: str) -> pd.Series:
    if isinstance(values, pd.Series):
        return values
    if isinstance(values, Mapping):
        return pd.Series(list(values.values()), pd.Index(list(values), tupleize_cols=False))
    if isinstance(values, pd.DataFrame):
        labels, numbers = _split_columns(values)
        if len(numbers) == 1:
            return (values.set_index(labels) if labels else values)[numbers[0]]
        if len(values) == 1 and numbers:
            return values.drop(columns=labels).iloc[0]
        raise DataError(
            f"{what} needs exactly one column of numbers, and has {len(numbers)} among "
            f"{listing(values.columns)}. Pick it with frame.set_index('label')['count'], "
            "or count one row per person with frame['label'].value_counts()."
        )
    if not pd.api.types.is_list_like(values, allow_sets=False) or getattr(values, "ndim", 1) != 1:
        raise DataError(f"{what} must be a flat list, a dict, a Series or a DataFrame of numbers.")
    return pd.Series(list(values))


def _as_table(table: Tally) -> pd.DataFrame:
    if isinstance(table, pd.DataFrame):
        labels, numbers = _split_columns(table)
        if len(numbers) == 1 and len(labels) > 2:
            raise DataError(
                f"counts does not say which of {listing(labels)} is the category. Give it a "
                "column for each category, with .pivot_table(columns=..., aggfunc='sum')."
            )
        table = table.set_index(labels) if labels else table
        if len(numbers) != 1 or table.index.nlevels == 1:
            return table
    elif not is_table(table):
        raise DataError("counts must be a table: a row for each group, a column for each category.")
    elif not isinstance(table, pd.Series):
        return frame_of_rows(table)
    cells = _as_series(table, "counts")
    checked = pd.Series(
        checked_numbers(cells.to_frame(), "counts", kind="count")[:, 0], cells.index
    )
    levels = list(range(cells.index.nlevels))
    summed = checked.groupby(level=levels, observed=True, dropna=False).sum()
    return summed.unstack(fill_value=0)


def frame_of_rows(table: Tally) -> pd.DataFrame:
    """A frame from a list or dict of rows. A labelled row counts zero for a label that it lacks."""
    table = _in_pandas(table)
    if isinstance(table, pd.DataFrame | np.ndarray) and table.ndim == 2:
        return pd.DataFrame(table)
    rows, index = (table.values(), list(table)) if isinstance(table, Mapping) else (table, None)
    if all(isinstance(row, Mapping | pd.Series) for row in rows):
        labels = list(dict.fromkeys(label for row in rows for label in dict(row)))
        return pd.DataFrame(
            [[row.get(label, 0) for label in labels] for row in rows], index, labels
        )
    if len({np.shape(row) for row in rows}) > 1 or np.ndim(next(iter(rows))) != 1:
        raise DataError("The rows of counts must all be dicts, or flat lists of the same length.")
    return pd.DataFrame(list(rows), index)


def checked_numbers(frame: pd.DataFrame, what: str, kind: Kind) -> Floats:
    """The frame's cells as floats, or an error that names the first bad one."""
    plain = all(dtype.kind in "iuf" for dtype in frame.dtypes)
    parsed = frame if plain else frame.astype(str).apply(pd.to_numeric, errors="coerce")
    numbers = parsed.to_numpy(dtype=float, na_value=np.nan)
    good = np.isfinite(numbers) & ((numbers >= 0) | (kind == "signed"))
    if kind == "count":
        rounded = np.rint(np.where(good, numbers, 0))
        good &= np.isclose(numbers, rounded, rtol=1e-12, atol=1e-8) & (rounded <= _LARGEST_COUNT)
        numbers = rounded
    if not good.all():
        row, column = np.argwhere(~good)[0]
        place = [frame.index[row], frame.columns[column]][: min(frame.shape[1], 2)]
        value = frame.iat[row, column]
        is_label = kind == "count" and type(value) is str
        raise DataError(
            f"{what} has {listing([value])} at {listing(place)}. Each value must be {_RULES[kind]}."
            + " To count labels, use .value_counts()." * is_label
        )
    return numbers


def _add_repeats(series: pd.Series, what: str) -> pd.Series:
    if isinstance(series.index, pd.CategoricalIndex):
        series.index = pd.Index(list(series.index), name=series.index.name)
    if series.index.has_duplicates:
        series = series.groupby(level=0, sort=False, dropna=False).sum()
    _refuse_total(series.index, series.to_numpy(), what)
    return series


def _refuse_total(labels: pd.Index, sums: Floats, what: str) -> None:
    """Refuse the margin that a spreadsheet or pd.crosstab puts after the last category."""
    last = labels[-1]
    if str(last).casefold() in _TOTALS and np.isclose(sums[-1], sums[:-1].sum(), rtol=1e-12):
        raise DataError(f"{last!r} in {what} is the total of the others. Drop it.")
