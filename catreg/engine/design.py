"""The design: a model's columns, and the cheapest way to hold them for a block of rows.

The columns that are held are *raw*: a coded factor has one for every level. `Design.coding`
says how the user's columns are made of them.
"""

import math
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from catreg.arrays import Floats, Ints, Matrix
from catreg.columns import Factor, Values
from catreg.data.rows import Rows
from catreg.engine.pieces import Coded, Dense, Lattice, Piece, Tabled, joint_codes, row_products
from catreg.formula.coding import Coding, Subterm
from catreg.formula.expression import Expression
from catreg.linalg import Entries, assemble

_SMALL_DESIGN = 150_000  # elements: up to here, dummy columns are quicker than codes
_MAX_LATTICE_COLUMNS = 1_500
_MAX_LATTICE_AXIS = 64


class Role(IntEnum):
    """Whether a column has a coefficient in each equation, one in all, or one in the scale."""

    SEPARATE = 0
    SHARED = 1
    SCALE = 2


_Allocator: TypeAlias = Callable[[tuple[int, int]], Floats]


class Arena:
    """Memory for many blocks in one allocation, which the system maps far faster than many."""

    def __init__(self, size: int) -> None:
        self._free: Floats = np.empty(size)
        self._lock = threading.Lock()

    def empty(self, shape: tuple[int, int]) -> Floats:
        size = math.prod(shape)
        with self._lock:
            if size > len(self._free):
                return np.empty(shape)
            taken, self._free = self._free[:size], self._free[size:]
        return taken.reshape(shape)


def _codes(coding: Coding, variables: Mapping[Expression, Values]) -> Ints:
    factor = variables[coding.variable]
    assert isinstance(factor, Factor)
    return factor.codes


def _numbers(coding: Coding, variables: Mapping[Expression, Values]) -> Any:
    return np.atleast_2d(np.asarray(variables[coding.variable]).T)


def _product(factors: Sequence[Floats]) -> Floats:
    product = factors[0]
    for factor in factors[1:]:
        product = row_products(factor.astype(float, copy=False), product)
    return product


@dataclass(frozen=True, eq=False)
class _DensePlan:
    subterms: list[Subterm]

    @cached_property
    def size(self) -> int:
        return sum(subterm.width for subterm in self.subterms)

    def coding(self) -> Entries:
        return Entries.ones(np.arange(self.size), np.arange(self.size))

    def piece(self, rows: Rows, empty: _Allocator) -> Dense:
        values, start = empty((self.size, rows.size)), 0
        for subterm in self.subterms:
            factors = [self._columns(coding, rows) for coding in subterm.codings]
            values[start : (start := start + subterm.width)] = _product(factors) if factors else 1
        return Dense(values)

    @staticmethod
    def _columns(coding: Coding, rows: Rows) -> Floats:
        if coding.weights is None:
            return _numbers(coding, rows.variables)
        table = np.zeros((len(coding.suffixes), coding.n_levels))
        table[coding.weights.columns, coding.weights.rows] = coding.weights.values
        return table.take(_codes(coding, rows.variables), axis=1)


@dataclass(frozen=True, eq=False)
class _CodedPlan:
    subterms: list[Subterm]  # exactly one

    @cached_property
    def size(self) -> int:
        return math.prod(c.n_levels or len(c.suffixes) for c in self.subterms[0].codings)

    def coding(self) -> Entries:
        codings = self.subterms[0].codings
        raw_stride, stride = {}, 1
        for coding in sorted(codings, key=lambda c: not c.n_levels):  # levels vary fastest
            raw_stride[coding], stride = stride, stride * (coding.n_levels or len(coding.suffixes))
        found, stride = Entries.ones(np.zeros(1, int), np.zeros(1, int)), 1
        for coding in codings:
            width = len(coding.suffixes)
            own = coding.weights or Entries.ones(np.arange(width), np.arange(width))
            found = Entries(
                np.add.outer(own.rows * raw_stride[coding], found.rows).ravel(),
                np.add.outer(own.columns * stride, found.columns).ravel(),
                np.outer(own.values, found.values).ravel(),
            )
            stride *= width
        return found

    def piece(self, rows: Rows, empty: _Allocator) -> Coded:
        first, *others = self.subterms[0].factors
        codes, n_levels = _codes(first, rows.variables), first.n_levels
        for coding in others:
            codes = joint_codes(_codes(coding, rows.variables), coding.n_levels, codes, n_levels)
            n_levels *= coding.n_levels
        numbers = [_numbers(c, rows.variables) for c in self.subterms[0].codings if not c.n_levels]
        values = np.ascontiguousarray(_product(numbers), float) if numbers else None
        return Coded(codes, n_levels, values)


@dataclass(frozen=True, eq=False)
class _LatticePlan:
    subterms: list[Subterm]
    axes: list[Coding]
    lattice: Lattice

    @classmethod
    def of(cls, subterms: list[Subterm], n_rows: int) -> "_LatticePlan | None":
        """The plan, if the subterms are all indicators on a table not much larger than the rows."""
        codings = list(dict.fromkeys(c for subterm in subterms for c in subterm.codings))
        width = sum(subterm.width for subterm in subterms)
        if not codings or not all(c.indicators for c in codings) or width > _MAX_LATTICE_COLUMNS:
            return None
        axes = {coding.variable: coding for coding in codings}
        marked = {coding: coding.weights.rows for coding in codings if coding.weights}
        unmarked = {variable: set(range(axis.n_levels + 1)) for variable, axis in axes.items()}
        for coding, levels in marked.items():
            unmarked[coding.variable] -= set(levels.tolist())
        # A level that no column marks lends its position to the sum; else the axis grows by one.
        everything = [min(levels) for levels in unmarked.values()]
        shape = tuple(max(axis.n_levels, e + 1) for axis, e in zip(axes.values(), everything))
        if math.prod(shape) > 8 * n_rows or max(shape) > _MAX_LATTICE_AXIS:
            return None
        positions, start = np.repeat(np.array(everything, np.int8)[:, None], width, axis=1), 0
        number = {variable: i for i, variable in enumerate(axes)}
        for subterm in subterms:
            column = np.arange(subterm.width)
            for coding in subterm.codings:
                column, own = np.divmod(column, len(coding.suffixes))
                positions[number[coding.variable], start : start + len(own)] = marked[coding][own]
            start += subterm.width
        return cls(subterms, list(axes.values()), Lattice(shape, tuple(everything), positions))

    @property
    def size(self) -> int:
        return self.lattice.positions.shape[1]

    def coding(self) -> Entries:
        return Entries.ones(np.arange(self.size), np.arange(self.size))

    def piece(self, rows: Rows, empty: _Allocator) -> Tabled:
        cells = np.zeros(rows.size, np.int32)
        for axis, length in zip(self.axes, self.lattice.shape):
            cells *= length
            cells += _codes(axis, rows.variables)
        return Tabled(self.lattice, cells.astype(np.intp))


_Plan: TypeAlias = _DensePlan | _CodedPlan | _LatticePlan


class Design:
    """Columns by role, in the order separate, shared, scale.

    `lattice_role` is the role, if any, whose columns may be read from a table's margins.
    """

    def __init__(
        self,
        subterms: Mapping[Role, Sequence[Subterm]],
        n_rows: int,
        n_equations: int,
        lattice_role: Role | None,
    ) -> None:
        self.subterms = [(role, s) for role in Role for s in subterms[role] if s.width]
        widths = [subterm.width for _, subterm in self.subterms]
        self.size = sum(widths)
        self.roles = np.array([int(role) for role, _ in self.subterms], int).repeat(widths)
        # Indicator columns are exact, so rounding cannot make them look independent.
        exact = [all(c.indicators for c in subterm.codings) for _, subterm in self.subterms]
        self.exact = np.array(exact, bool).repeat(widths)
        n_coefficients = self.size + (n_equations - 1) * int((self.roles == Role.SEPARATE).sum())
        small = n_rows * n_equations * n_coefficients <= _SMALL_DESIGN
        self.plans: list[tuple[Role, _Plan]] = []
        for role in Role:
            own = [subterm for r, subterm in self.subterms if r == role]
            lattice = _LatticePlan.of(own, n_rows) if role == lattice_role and not small else None
            plans = [lattice] if lattice else _plans(own, small)
            self.plans += [(role, plan) for plan in plans]

    @cached_property
    def coding(self) -> Matrix:
        """Raw columns by the user's columns."""
        starts = np.cumsum([0, *(subterm.width for _, subterm in self.subterms)])
        start = dict(zip(self.subterms, starts.tolist()))
        parts, raw = [], 0
        for role, plan in self.plans:
            own = np.concatenate([start[role, s] + np.arange(s.width) for s in plan.subterms])
            rows, columns, values = plan.coding()
            parts.append(Entries(raw + rows, own[columns], values))
            raw += plan.size
        return assemble(parts, (raw, self.size))

    @property
    def names(self) -> list[str]:
        return [name for _, subterm in self.subterms for name in subterm.names]

    @property
    def is_coded(self) -> bool:
        return any(isinstance(plan, _CodedPlan) for _, plan in self.plans)

    @cached_property
    def dense_width(self) -> int:
        return sum(plan.size for _, plan in self.plans if isinstance(plan, _DensePlan))

    @cached_property
    def table_cells(self) -> int:
        """How many sums a block of rows makes for its largest table, however few its rows."""
        coded = sorted(plan.size for _, plan in self.plans if isinstance(plan, _CodedPlan))
        tables = [math.prod(p.lattice.shape) for _, p in self.plans if isinstance(p, _LatticePlan)]
        return max([math.prod(coded[-2:]), *tables])

    def pieces(self, rows: Rows, empty: _Allocator = np.empty) -> list[Piece]:
        return [plan.piece(rows, empty) for _, plan in self.plans]


def _plans(subterms: list[Subterm], small: bool) -> list[_Plan]:
    def is_dense(subterm: Subterm) -> bool:
        return small or all(coding.n_levels <= 2 for coding in subterm.codings)

    dense = [subterm for subterm in subterms if is_dense(subterm)]
    coded = [_CodedPlan([subterm]) for subterm in subterms if not is_dense(subterm)]
    return [_DensePlan(dense), *coded] if dense else [*coded]
