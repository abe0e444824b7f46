"""Covariate patterns: rows that a formula cannot tell apart, pooled for speed."""

import math
from dataclasses import dataclass, replace

import numpy as np

from catreg.arrays import Ints
from catreg.columns import Factor, Values, as_factor, code_type
from catreg.data.rows import Rows, pooled_offset

_FEW_ROWS = 1_000  # quicker to fit than to pool
_GLANCE = 512


@dataclass(frozen=True, eq=False)
class Grid:
    """Every combination of the variables' values, and each row's place among them."""

    place: Ints
    size: int
    _rows: Rows
    _factors: list[Factor]

    @classmethod
    def of(cls, rows: Rows) -> "Grid | None":
        """The grid, unless it would be about as large as the rows themselves."""
        varying = list(rows.variables.values())
        if rows.offset is not None and not rows.are_events:
            varying.append(rows.offset)
        most = 4 * rows.size // max(rows.counts.n_levels, 8)
        if rows.size < _FEW_ROWS or math.prod(_fewest_values(v, most) for v in varying) > most:
            return None
        factors = [as_factor(values) for values in varying]
        if (size := math.prod(len(factor.levels) for factor in factors)) > most:
            return None
        place = np.zeros(rows.size, code_type(size))
        for factor in factors:
            place *= len(factor.levels)
            place += factor.codes
        return cls(place, size, rows, factors)

    def patterns(self, places: Ints) -> Rows:
        """The variables at some places of the grid."""
        shape = [len(factor.levels) for factor in self._factors]
        digits = np.unravel_index(places, shape) if shape else ()
        originals = [*self._rows.variables.values(), self._rows.offset]
        found: list[Values] = [
            replace(factor, codes=codes.astype(factor.codes.dtype))
            if isinstance(original, Factor)
            else np.array(factor.levels, float)[codes]
            for factor, codes, original in zip(self._factors, digits, originals)
        ]
        variables = dict(zip(self._rows.variables, found))
        offset = np.asarray(found[-1]) if len(found) > len(variables) else None
        return Rows.unobserved(len(places), variables, offset)


def _fewest_values(values: Values, most: int) -> int:
    """How many values a glance shows; more than `most` if they look continuous."""
    if isinstance(values, Factor):
        return len(values.levels)
    glance = values[:: max(len(values) // _GLANCE, 1)]
    distinct = len(glance) if values.ndim > 1 else len(np.unique(glance))
    return distinct if distinct < len(glance) // 2 else most + 1


def collapse(rows: Rows) -> Rows:
    """Rows with the same likelihood as these, pooled by pattern where that pays."""
    grid = Grid.of(rows)
    if grid is None:
        return rows
    counts = rows.counts.pooled(grid.place, grid.size)
    if not rows.are_events:
        places = np.flatnonzero(counts.sizes())
        return grid.patterns(places).with_counts(counts[places])
    offset = pooled_offset(rows, grid.place, grid.size)
    places = np.flatnonzero(offset > -np.inf)
    return replace(grid.patterns(places), counts=counts[places], offset=offset[places])
