"""Frames of other libraries, by way of Arrow, as pandas frames that share their memory."""

from collections.abc import Collection, Hashable
from typing import Any

import numpy as np
import pandas as pd

from catreg.columns import code_type, sorted_labels
from catreg.errors import DataError, require


def from_other_library(data: Any) -> pd.DataFrame:
    """Any frame in memory that narwhals knows."""
    narwhals = require("narwhals", "arrow")
    require("pyarrow", "arrow")
    try:
        frame = narwhals.from_native(data, eager_only=True)
    except TypeError:
        raise DataError(
            f"This takes a frame in memory, not a {type(data).__name__}. Collect the rows that "
            "you need, and pass those."
        ) from None
    except narwhals.exceptions.DuplicateError as error:
        raise DataError(f"The data have duplicate column names. Rename them. {error}") from None
    if frame.implementation.is_polars():
        return from_polars(frame.to_native())
    return from_arrow(frame.to_arrow())


def from_polars(frame: Any) -> pd.DataFrame:
    """Older versions of Polars do not tell Arrow that an Enum is ordered."""
    enum = require("polars", "polars").Enum
    enums = [name for name, dtype in frame.schema.items() if dtype == enum]
    return from_arrow(frame.to_arrow(), sort_levels=True, ordered=enums)


def from_arrow(
    table: Any, sort_levels: bool = False, ordered: Collection[Hashable] = ()
) -> pd.DataFrame:
    """`sort_levels` is for unordered dictionaries whose order is an accident of the data."""
    columns = {
        name: _column(column, sort_levels, name in ordered)
        for name, column in zip(table.column_names, table.columns)
    }
    return pd.DataFrame(columns, copy=False)


def _column(column: Any, sort_levels: bool, ordered: bool) -> Any:
    if not hasattr(column.type, "ordered"):  # only a dictionary has that
        return column.to_pandas()
    chunk = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    if chunk.dictionary.null_count:
        return column.cast(column.type.value_type).to_pandas()
    levels, ordered = chunk.dictionary.to_pylist(), ordered or column.type.ordered
    indices = chunk.indices.cast("int64").fill_null(-1) if chunk.null_count else chunk.indices
    codes = np.asarray(indices).astype(code_type(len(levels)), copy=False)
    factor = pd.Categorical.from_codes(codes, levels, ordered, validate=False)
    return (
        factor.reorder_categories(sorted_labels(levels)) if sort_levels and not ordered else factor
    )
