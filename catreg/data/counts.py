"""How many people each row has at each level of the response, in two forms."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from catreg.arrays import Array, Floats, Index, Ints
from catreg.columns import code_type

_CHUNK = 1 << 17  # keeps the temporaries of a long bincount in cache


@dataclass(frozen=True, eq=False)
class Cells:
    """Each row is at one level, with `weight` people (by default, one)."""

    level: Ints
    weight: Floats | None
    n_levels: int

    def __getitem__(self, rows: Index) -> "Cells":
        weight = None if self.weight is None else self.weight[rows]
        return Cells(self.level[rows], weight, self.n_levels)

    def sizes(self) -> Floats:
        return np.ones(len(self.level)) if self.weight is None else self.weight

    def totals(self) -> Floats:
        return np.bincount(self.level, self.weight, self.n_levels).astype(float)

    def table(self) -> Array:
        """Levels by rows; boolean when each row is one person, to save memory."""
        at_level = self.level == np.arange(self.n_levels, dtype=self.level.dtype)[:, None]
        return at_level if self.weight is None else at_level * self.weight

    def cells(self) -> tuple[Index, "Cells"]:
        return slice(None), self

    def scaled(self, factors: Floats) -> "Cells":
        return Cells(self.level, self.sizes() * factors, self.n_levels)

    def merged(self, new_level: Ints) -> "Cells":
        level = new_level.astype(self.level.dtype).take(self.level)
        return Cells(level, self.weight, int(new_level.max()) + 1)

    def pooled(self, group: Ints, n_groups: int) -> "Table":
        sums = np.zeros(n_groups * self.n_levels)
        step = max(_CHUNK, len(sums))
        for start in range(0, len(group), step):
            part = self[start : start + step]
            cell = np.multiply(part.level, n_groups, dtype=code_type(len(sums)))
            cell += group[start : start + step]
            sums += np.bincount(cell, part.weight, len(sums))
        return Table(sums.reshape(self.n_levels, n_groups))


@dataclass(frozen=True, eq=False)
class Table:
    """Each row has a count for every level. `values` is levels by rows."""

    values: Floats

    @property
    def n_levels(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Index) -> "Table":
        return Table(self.values[:, rows])

    def sizes(self) -> Floats:
        return self.values.sum(axis=0, dtype=float)

    def totals(self) -> Floats:
        return self.values.sum(axis=1, dtype=float)

    def table(self) -> Array:
        return self.values

    def cells(self) -> tuple[Index, Cells]:
        """The non-empty cells, and the row of each."""
        row, level = self.values.T.nonzero()
        return row, Cells(level, self.values[level, row].astype(float), self.n_levels)

    def scaled(self, factors: Floats) -> "Table":
        return Table(self.values * factors)

    def merged(self, new_level: Ints) -> "Table":
        levels = range(new_level.max() + 1)
        return Table(np.stack([self.values[new_level == level].sum(axis=0) for level in levels]))

    def pooled(self, group: Ints, n_groups: int) -> "Table":
        return Table(np.stack([np.bincount(group, counts, n_groups) for counts in self.values]))


Counts: TypeAlias = Cells | Table
