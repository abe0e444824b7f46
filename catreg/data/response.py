"""The response in any of the three shapes: its levels, their order, and the counts."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from catreg.arrays import Ints
from catreg.columns import Factor, Values, as_factor, check_plain_text, declared
from catreg.data.counts import Cells, Counts, Table
from catreg.data.frames import Columns
from catreg.data.options import Options, as_list
from catreg.errors import DataError, FormulaError, listing, suggestion
from catreg.formula.coding import MAX_COEFFICIENTS
from catreg.formula.expression import Expression

Scale = Literal["count", "nominal", "ordinal", "binary"]
Shape = Literal["events", "rows", "long", "wide"]


@dataclass(frozen=True, eq=False)
class Response:
    """What is modelled.

    `recorded` are the levels in the data, and `levels` those of the model. They differ only
    for a binary model, whose levels are success and then failure: `merge` maps one to the other.
    """

    expressions: tuple[Expression, ...]
    scale: Scale
    shape: Shape
    recorded: tuple[Any, ...]
    levels: tuple[Any, ...]
    merge: Ints | None = None

    @property
    def name(self) -> str:
        return " + ".join(str(expression.label) for expression in self.expressions)

    def merged(self, counts: Counts) -> Counts:
        return counts if self.merge is None else counts.merged(self.merge)

    def read(self, columns: Columns, options: Options) -> Counts:
        """The counts of further rows, by the recorded levels."""
        if self.shape in ("events", "wide"):
            by_label = {expression.label: expression for expression in self.expressions}
            return _table(columns, [by_label[level] for level in self.recorded])
        factor = as_factor(columns.evaluate(self.expressions[0])).recoded(self.recorded)
        return Cells(factor.codes, _weight(columns, options), len(self.recorded))


def read_response(
    expressions: tuple[Expression, ...], scale: Scale, columns: Columns, options: Options
) -> tuple[Response, Counts]:
    """Learn the response from the rows, and give their counts by its recorded levels."""
    if scale == "count":
        return _events(expressions, columns, options)
    found = _wide if len(expressions) > 1 else _labelled
    response, counts, all_levels, default_success = found(expressions, scale, columns, options)
    if len(response.levels) < 2:
        what = f"only the level {listing(response.levels)}" if response.levels else "no people"
        raise DataError(
            f"The response {response.name!r} has {what} in the rows used. A model needs people "
            "at two levels or more."
        )
    if scale == "binary":
        success = default_success if options.success is None else as_list(options.success)
        response = _binary(response, success, all_levels)
    return response, counts


_Found = tuple[Response, Counts, list[Any], list[Any] | None]


def _table(columns: Columns, expressions: list[Expression]) -> Table:
    found = [columns.nonnegative(expression, "a count") for expression in expressions]
    return Table(found[0][None] if len(found) == 1 else np.array(found, float))


def _weight(columns: Columns, options: Options) -> Any:
    if options.counts is None:
        return None
    counts = columns.nonnegative(Expression.of_column(options.counts), "a count")
    return counts.astype(float, copy=False)


def _events(
    expressions: tuple[Expression, ...], columns: Columns, options: Options
) -> tuple[Response, Counts]:
    if len(expressions) > 1:
        raise FormulaError(
            "A loglinear model has one count column on the left. For wide counts, use "
            "poisson_surrogate, or melt the table."
        )
    if options.counts is not None or options.levels is not None:
        raise DataError(
            "A loglinear model takes neither counts= nor levels=: its count column is the left "
            "side, as in 'Freq ~ a + b'."
        )
    label = (expressions[0].label,)
    return Response(expressions, "count", "events", label, label), _table(columns, [*expressions])


def _wide(
    expressions: tuple[Expression, ...], scale: Scale, columns: Columns, options: Options
) -> _Found:
    if options.counts is not None:
        raise DataError(
            f"The left side already gives wide counts, so counts={options.counts!r} is one set "
            "too many. Drop it."
        )
    labels = [expression.label for expression in expressions]
    order = labels if options.levels is None else as_list(options.levels)
    if len(order) != len(labels) or set(order) != set(labels):
        raise DataError(f"levels= must list each of the wide columns once: {listing(labels, 12)}.")
    table = _table(columns, [expressions[labels.index(label)] for label in order])
    used = table.totals() > 0
    levels = tuple(label for label, is_used in zip(order, used) if is_used)
    response = Response(expressions, scale, "wide", levels, levels)
    return response, Table(table.values[used]), labels, labels[:1] if len(labels) == 2 else None


def _labelled(
    expressions: tuple[Expression, ...], scale: Scale, columns: Columns, options: Options
) -> _Found:
    name = expressions[0].label
    values = columns.evaluate(expressions[0], learn=True)
    factor = _response_factor(values, name, options)
    weight = _weight(columns, options)
    used = (factor if weight is None else factor[weight > 0]).used_levels()
    # A column of whole numbers turns to floats once it has a missing value.
    levels = tuple(int(v) if isinstance(v, float) and v.is_integer() else v for v in used)
    if scale == "ordinal" and not factor.ordered and len(levels) > 1:
        raise DataError(
            f"The response {name!r} has no order: its labels are {listing(levels)}. List them from "
            "lowest to highest in levels=[...], or make it an ordered Categorical."
        )
    has_order = factor.ordered and (isinstance(values, Factor) or options.levels is not None)
    default = [1] if set(levels) == {0, 1} else None
    if has_order and len(levels) == 2:
        default = [levels[-1]]
    shape: Shape = "rows" if weight is None else "long"
    counts = Cells(factor.recoded(levels).codes, weight, len(levels))
    return Response(expressions, scale, shape, levels, levels), counts, [*factor.levels], default


def _response_factor(values: Values, name: object, options: Options) -> Factor:
    if not isinstance(values, Factor) and values.ndim > 1:
        raise FormulaError(
            f"The response {name!r} has several columns. Write wide counts as a + b."
        )
    if options.levels is not None:
        return declared(values, options.levels, name)
    factor = as_factor(values)
    if (
        len(factor.levels) > MAX_COEFFICIENTS
        and (n_levels := factor.used().sum()) > MAX_COEFFICIENTS
    ):
        raise FormulaError(
            f"The response {name!r} has {n_levels:,} levels, and the limit is "
            f"{MAX_COEFFICIENTS:,} coefficients. Group its values into fewer levels."
        )
    if factor.plain:
        check_plain_text(factor.compact(), name)
    return factor


def _binary(response: Response, success: list[Any] | None, all_levels: list[Any]) -> Response:
    name, recorded = response.name, response.recorded
    if success is None:
        raise DataError(
            f"The response {name!r} has the levels {listing(recorded)}. Say which to model, as in "
            f"success={recorded[-1]!r}. For proportions, give wide counts: 'dead + alive ~ dose'."
        )
    for label in success:
        if label not in all_levels:
            hint = suggestion(label, recorded)
            raise DataError(f"success={label!r} is not a level of {name!r}. {hint}")
    merge = np.array([level not in success for level in recorded], np.int8)
    if merge.min() == merge.max():
        raise DataError(
            f"With success={success!r}, {'nobody' if merge[0] else 'everybody'} is a success, so "
            f"{name!r} has only one level. Choose some of {listing(recorded)}."
        )
    sides = [[level for level, m in zip(recorded, merge) if m == side] for side in (0, 1)]
    levels = tuple(side[0] if len(side) == 1 else " or ".join(map(str, side)) for side in sides)
    return replace(response, levels=levels, merge=merge)
