"""Strata: the groups of rows against whose own distributions the deviance is measured."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from catreg.arrays import Array, Ints
from catreg.columns import Factor
from catreg.data.rows import Rows
from catreg.errors import DataError, listing


class Groups(NamedTuple):
    """A partition of the rows, numbered in order of first appearance."""

    codes: Ints
    size: int

    @classmethod
    def of(cls, values: pd.Series | Array) -> "Groups":
        try:
            codes, distinct = pd.factorize(values, use_na_sentinel=False)
        except (TypeError, NotImplementedError):  # lists and the like, in a column nobody uses
            return cls.of(values.astype(str))
        return cls(codes, len(distinct))

    @classmethod
    def by(cls, frame: pd.DataFrame, columns: Iterable[Hashable]) -> "Groups":
        groups = cls(np.zeros(len(frame), np.intp), 1)
        for column in columns:
            groups &= cls.of(frame[column])
        return groups

    def __and__(self, other: "Groups") -> "Groups":
        return Groups.of(self.codes * other.size + other.codes)

    def members(self) -> Ints:
        """One row of each group."""
        rows = np.empty(self.size, np.intp)
        rows[self.codes] = np.arange(len(self.codes))
        return rows


@dataclass(frozen=True, eq=False)
class Strata:
    """Groups of rows that `columns` tell apart. `doubt` names columns whose part is unclear."""

    groups: Groups
    columns: Sequence[Hashable]
    doubt: Sequence[Hashable] = ()


def named_strata(frame: pd.DataFrame, columns: Sequence[Hashable], rows: Rows) -> Strata:
    """The strata that ``aggregate=`` asks for."""
    groups = Groups.by(frame, columns)
    peer = groups.members()[groups.codes]
    fixed = {variable.name: values for variable, values in rows.variables.items()}
    if rows.offset is not None and not rows.are_events:
        fixed["the offset"] = rows.offset
    for name, values in fixed.items():
        numbers = values.codes if isinstance(values, Factor) else values
        if not np.array_equal(numbers, numbers[peer]):
            raise DataError(
                f"{name!r} varies within the strata that aggregate= forms from "
                f"{listing(columns)}. Add its column to aggregate=."
            )
    return Strata(groups, columns)


def classified_strata(
    frame: pd.DataFrame, level: Ints, predictors: Sequence[Hashable], others: Sequence[Hashable]
) -> Strata:
    """The strata of a long table: the combinations of its classifying columns.

    The predictors classify. Another column does if it tells cells apart, and the response's
    levels share its values, as they do a district's name and do not a row number or a percentage.
    """
    response = Groups.of(level)
    candidates = {column: Groups.of(frame[column]) for column in others}
    chosen = {
        column: groups
        for column, groups in candidates.items()
        if groups.size < len(frame) and (groups & response).size > response.size
    }
    base = Groups.by(frame, predictors)
    kinds = {column: _numeric_rank(frame[column]) for column in chosen}
    # Those that the response's levels share most evenly come first; labels before fractions.
    order = sorted(
        chosen, key=lambda c: (_imbalance(chosen[c], response) * (1 + kinds[c]), kinds[c])
    )

    table, columns, doubt = _Table(base, response), [], []
    for column in order:
        finer = _Table(table.strata & chosen[column], response)
        if finer.cells == table.cells:  # it parts no rows that would be one cell without it
            continue
        if finer.sharing > (table.sharing / 2 if kinds[column] else 0):
            table = finer
            columns.append(column)
        else:
            doubt.append(column)

    # A percentage with few values may have been let in before the columns that make it needless.
    for column in columns[::-1]:
        strata = base
        for other in columns:
            strata = strata if other == column else strata & chosen[other]
        coarser = _Table(strata, response)
        if coarser.cells == table.cells:
            table = coarser
            columns.remove(column)
    doubt = [c for c in doubt if _Table(table.strata & chosen[c], response).cells > table.cells]
    used = {*predictors, *columns}
    return Strata(table.strata, [column for column in frame.columns if column in used], doubt)


def _numeric_rank(column: pd.Series) -> int:
    if column.dtype.kind not in "iuf":
        return 0
    return 1 if (column.dropna().to_numpy(float) % 1 == 0).all() else 2


def _imbalance(groups: Groups, response: Groups) -> float:
    """The share of rows beyond their value's mean count per level: zero in a complete table."""
    cells = groups & response
    largest = np.zeros(groups.size)
    np.maximum.at(largest, groups.codes[cells.members()], np.bincount(cells.codes))
    return float(largest.sum() * response.size / len(groups.codes) - 1)


class _Table:
    def __init__(self, strata: Groups, response: Groups) -> None:
        self.strata = strata
        self.cells = (strata & response).size
        # The share of cells that sit in a stratum beside an earlier level of the response.
        self.sharing = 1 - strata.size / self.cells
