"""Where each coefficient goes: from columns and equations to a block's raw parameters."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from catreg.arrays import Floats, Ints, Matrix
from catreg.data.counts import Cells
from catreg.engine.basis import Basis, RawRows
from catreg.engine.block import Block, Part
from catreg.engine.design import Role
from catreg.engine.families import Family
from catreg.engine.pieces import by_level
from catreg.linalg import Entries, assemble
from catreg.links import HUGE


def number_coefficients(roles: Ints, n_equations: int, by_equation: bool) -> Ints:
    """Equations by columns: each coefficient's number. A shared one is the same in every row."""
    n_separate = np.count_nonzero(roles == Role.SEPARATE)
    size = n_equations * n_separate
    numbers = np.empty((n_equations, len(roles)), int)
    numbers[:, :n_separate] = np.arange(size).reshape(
        (n_equations, n_separate), order="C" if by_equation else "F"
    )
    numbers[:, n_separate:] = np.arange(size, size + len(roles) - n_separate)
    return numbers


@dataclass(frozen=True, eq=False)
class Layout:
    """The linear map from working coefficients to the slots of a family.

    With `around_level`, a cumulative model's rows are single cells, and have only the cuts
    above and below their level: each separate column is then held once for every level.
    """

    basis: Basis
    family: Family
    numbers: Ints
    around_level: bool = False

    @cached_property
    def n_coefficients(self) -> int:
        return int(self.numbers.max(initial=-1)) + 1

    @property
    def n_slots(self) -> int:
        return self.family.n_slots - self.around_level * (self.family.n_equations - 2)

    @property
    def _copies(self) -> int:
        return self.family.n_levels if self.around_level else 1

    @cached_property
    def loadings(self) -> dict[Role, Floats | None]:
        slots, _, weights = self.family.slots()
        shared = np.bincount(slots, weights, self.family.n_slots)
        if self.around_level:
            shared = np.append([-1.0, -1.0], shared[self.family.n_equations :])
        scale = (np.arange(self.n_slots) == self.n_slots - 1) * 1.0
        return {Role.SEPARATE: None, Role.SHARED: shared, Role.SCALE: scale}

    @cached_property
    def _starts(self) -> list[int]:
        per_column = self.n_slots * self._copies
        sizes = [
            size * (per_column if role == Role.SEPARATE else 1)
            for role, size in self.basis.piece_roles
        ]
        return np.cumsum([0, *sizes]).tolist()

    @cached_property
    def to_raw(self) -> Matrix:
        """Raw parameters by working coefficients."""
        slot, equation, weight = self.family.slots()
        copy = np.zeros_like(slot)
        if self.around_level:  # a cut is above the level of its own number, and below the next
            slot = np.repeat([0, 1], len(equation))
            copy, equation = np.append(equation, equation + 1), np.tile(equation, 2)
            weight = np.tile(weight, 2)
        entries, parts, first = Entries.of(self.basis.to_raw()), [], 0
        for (role, size), start in zip(self.basis.piece_roles, self._starts):
            mine = (entries.rows >= first) & (entries.rows < first + size)
            raw, columns, values = (
                entries.rows[mine] - first,
                entries.columns[mine],
                entries.values[mine],
            )
            first += size
            if role == Role.SEPARATE:
                place = (slot[:, None] * size + raw) * self._copies + copy[:, None]
                numbers = self.numbers[equation[:, None], columns]
                parts.append(Entries(start + place, numbers, weight[:, None] * values))
            else:
                parts.append(Entries(start + raw, self.numbers[0, columns], values))
        return assemble(parts, (self._starts[-1], self.n_coefficients))

    @cached_property
    def to_user(self) -> Matrix:
        """The user's coefficients by working coefficients."""
        rows, columns, values = Entries.of(self.basis.to_user)
        values = np.where(rows == 0, self.family.sign * values, values)  # row 0 is the intercept
        rows, columns = self.numbers[:, rows], self.numbers[:, columns]
        once = np.ones(rows.shape, bool)  # a shared coefficient is in every equation's row
        once[1:] = rows[1:] != rows[0]
        parts = [Entries(rows[once], columns[once], (values * once)[once])]
        return assemble(parts, (self.n_coefficients, self.n_coefficients))

    @cached_property
    def origin(self) -> Floats:
        """Raw parameters at zero coefficients: the end levels have a cut at infinity."""
        origin = np.zeros(self._starts[-1])
        if self.around_level:
            n_levels, first_size = self.family.n_levels, self.basis.piece_roles[0][1]
            # Twice as far as any drift goes, so that none brings them back.
            origin[n_levels - 1], origin[first_size * n_levels] = 2 * HUGE, -2 * HUGE
        return origin

    def block(self, raw: RawRows) -> Block:
        rows, extended, parts = raw.rows, self.basis.extended(raw), []
        for piece, (role, _), start in zip(extended, self.basis.piece_roles, self._starts):
            if self.around_level and role == Role.SEPARATE:
                assert isinstance(rows.counts, Cells)
                piece = by_level(piece, rows.counts.level, self.family.n_levels)
            parts.append(Part(piece, start, self.loadings[role]))
        counts = self.family.prepare(rows.counts) if rows.counts.n_levels else rows.counts.table()
        shared = self.loadings[Role.SHARED]
        offset = None if rows.offset is None or shared is None else shared[:, None] * rows.offset
        return Block(parts, self.n_slots, self._starts[-1], counts, offset)
