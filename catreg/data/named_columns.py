"""The columns that options name: offsets, exposures, counts and sampling weights."""

from collections.abc import Hashable, Iterable

import numpy as np
import pandas as pd

from catreg.arrays import Floats
from catreg.data.frames import Columns, check_column
from catreg.data.options import Options
from catreg.errors import DataError
from catreg.formula.expression import Expression, columns_of


def reserved_columns(columns: Iterable[Hashable], options: Options) -> list[Hashable]:
    """The columns that options claim, once each is known to exist."""
    for option, column in options.columns.items():
        check_column(column, columns, f"{option}=")
    for column in options.aggregate or ():
        check_column(column, columns, "aggregate=")
    return list(options.columns.values())


def complete_columns(
    frame: pd.DataFrame, expressions: Iterable[Expression], options: Options
) -> Columns:
    """The columns that a fit reads. A survey's are apart, since its design keeps every row."""
    named = [c for option, c in options.columns.items() if not option.startswith("survey")]
    return Columns(frame, [*columns_of(expressions), *named])


def read_offset(columns: Columns, options: Options) -> Floats | None:
    parts = []
    if options.offset is not None:
        parts.append(columns.numbers(Expression.of_column(options.offset), "the offset"))
    if options.exposure is not None:
        exposure = Expression.of_column(options.exposure)
        parts.append(np.log(columns.nonnegative(exposure, "an exposure", zero=False), dtype=float))
    return np.sum(parts, axis=0, dtype=float) if parts else None


def sampling_weights(columns: Columns, options: Options) -> Floats | None:
    survey = options.survey
    if survey is None:
        return None
    named = {option: c for option, c in options.columns.items() if option.startswith("survey")}
    design = Columns(columns.frame, named.values())
    for option, column in named.items():
        if column in design.gaps and design.gaps[column].any():
            raise DataError(
                f"{column!r} is missing in the row labelled "
                f"{columns.frame.index[design.gaps[column].argmax()]}, but every row needs its "
                f"{option}. Fill it in, or remove the row from the sample."
            )
    weights = np.ones(design.size)
    if survey.weights is not None:
        weights *= design.nonnegative(Expression.of_column(survey.weights), "a sampling weight")
    if survey.subset is not None:
        inside = design.numbers(Expression.of_column(survey.subset), "the subset")
        if not np.isin(inside, (0, 1)).all():
            raise DataError(f"The subset {survey.subset!r} must be True or False in every row.")
        weights *= inside
    return weights if columns.kept is None else weights[columns.kept]
