"""Evaluated rows, and collections of blocks of them over which sums are taken."""

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from typing import Any, Generic, Protocol, TypeVar

import numpy as np

from catreg.arrays import Floats, Index, Ints
from catreg.columns import Values
from catreg.data.counts import Counts, Table
from catreg.formula.expression import Expression
from catreg.threads import in_threads

T_co = TypeVar("T_co", covariant=True)
T = TypeVar("T")
R = TypeVar("R")


class Blocks(ABC, Generic[T_co]):
    """Blocks of rows, wherever they are. Whatever a function makes of each must add with +."""

    @abstractmethod
    def map(self, function: Callable[[T_co], R]) -> "Blocks[R]": ...

    @abstractmethod
    def sum(self, function: Callable[[T_co], R]) -> R: ...


@dataclass(frozen=True)
class HeldBlocks(Blocks[T]):
    """Blocks in memory, worked on by threads."""

    items: Sequence[T]

    def map(self, function: Callable[[T], R]) -> "HeldBlocks[R]":
        return HeldBlocks(list(in_threads(function, self.items)))

    def sum(self, function: Callable[[T], R]) -> R:
        if len(self.items) == 1:
            return function(self.items[0])
        return add_up(in_threads(function, self.items))


def add_up(parts: Iterable[T]) -> T:
    return reduce(operator.add, parts)


class Sums(tuple[Any, ...]):
    """A tuple that adds member by member."""

    def __add__(self, other: Any) -> "Sums":
        return Sums(map(operator.add, self, other))


class RowSource(Protocol):
    """What the engine asks of the rows that it fits."""

    @property
    def size(self) -> int: ...

    def split(self, block_rows: int) -> Blocks["Rows"]: ...

    def thinned(self, size: int) -> "Rows": ...

    @property
    def is_held(self) -> bool: ...


@dataclass(frozen=True, eq=False)
class Rows:
    """The variables, the counts and the offset of some rows. Rows to predict have no counts."""

    size: int
    variables: dict[Expression, Values]
    counts: Counts
    offset: Floats | None = None
    is_held = True

    @classmethod
    def unobserved(
        cls, size: int, variables: dict[Expression, Values], offset: Floats | None
    ) -> "Rows":
        return cls(size, variables, Table(np.empty((0, size))), offset)

    def __getitem__(self, rows: Index) -> "Rows":
        return Rows(
            len(range(self.size)[rows]) if isinstance(rows, slice) else len(rows),
            {variable: values[rows] for variable, values in self.variables.items()},
            self.counts[rows],
            None if self.offset is None else self.offset[rows],
        )

    @property
    def are_events(self) -> bool:
        """Whether the counts are Poisson events, and not people sorted into levels."""
        return self.counts.n_levels == 1

    def using(self, variables: Iterable[Expression]) -> "Rows":
        return Rows(self.size, {v: self.variables[v] for v in variables}, self.counts, self.offset)

    def without_counts(self) -> "Rows":
        return Rows.unobserved(self.size, self.variables, self.offset)

    def with_counts(self, counts: Counts) -> "Rows":
        return Rows(self.size, self.variables, counts, self.offset)

    def split(self, block_rows: int) -> HeldBlocks["Rows"]:
        if self.size <= block_rows:
            return HeldBlocks([self])
        n_blocks = 2 * -(-self.size // (2 * block_rows))  # even, so that no thread idles last
        edges = [self.size * i // n_blocks for i in range(n_blocks + 1)]
        return HeldBlocks([self[start:stop] for start, stop in pairwise(edges)])

    def thinned(self, size: int) -> "Rows":
        """About `size` rows, one drawn from each equal stretch, the same ones every time."""
        stretch = self.size // size
        if stretch < 2:
            return self
        starts = np.arange(0, self.size - stretch + 1, stretch)
        return self[starts + np.random.default_rng(0).integers(stretch, size=len(starts))]

    def cells(self) -> tuple[Index, "Rows"]:
        """One row for each level that a row has people at, and the row that each came from."""
        source, cells = self.counts.cells()
        return source, self[source].with_counts(cells)

    def weighted(self, weights: Floats) -> "Rows":
        """Rows whose log-likelihood is these rows', each times its weight."""
        offset = self.offset
        if self.are_events:
            offset = np.log(weights) + (0 if offset is None else offset)
        return Rows(self.size, self.variables, self.counts.scaled(weights), offset)

    def pooled(self, group: Ints, members: Ints) -> "Rows":
        """Add up the rows of each group. `members` has one row of each, for its variables."""
        chosen = self[members]
        offset = pooled_offset(self, group, len(members)) if self.are_events else chosen.offset
        return Rows(chosen.size, chosen.variables, self.counts.pooled(group, chosen.size), offset)


def pooled_offset(rows: Rows, group: Ints, n_groups: int) -> Floats:
    """The log of each group's total exposure."""
    if rows.offset is None:
        return log_of(np.bincount(group, minlength=n_groups))
    largest = np.full(n_groups, -np.inf)
    np.maximum.at(largest, group, rows.offset)
    return largest + log_of(np.bincount(group, np.exp(rows.offset - largest[group]), n_groups))


def log_of(values: Any) -> Floats:
    """The logarithm, quietly -inf at zero."""
    with np.errstate(divide="ignore"):
        return np.log(values)
