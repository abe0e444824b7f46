"""The rows of a fit as blocks of the design's pieces: all of them, and a pilot few."""

from dataclasses import dataclass
from functools import cached_property, partial

from catreg.data.rows import Blocks, Rows, RowSource
from catreg.engine.basis import RawRows
from catreg.engine.design import Arena, Design

_PILOT_ROWS = 12_000
_PILOT_ROWS_PER_COEFFICIENT = 60


@dataclass(frozen=True, eq=False)
class Feed:
    """With `as_cells`, a row is repeated for each level that it has people at."""

    design: Design
    rows: RowSource
    block_rows: int
    as_cells: bool
    n_coefficients: int

    @property
    def _pilot_size(self) -> int:
        enough = _PILOT_ROWS_PER_COEFFICIENT * self.n_coefficients
        return max(_PILOT_ROWS, self.rows.size // 20, enough)

    @cached_property
    def pilot_rows(self) -> Rows:
        """Enough rows to find a good start."""
        return self.rows.thinned(self._pilot_size)

    @cached_property
    def blocks(self) -> Blocks[RawRows]:
        return self._split(self.rows)

    @cached_property
    def pilot(self) -> Blocks[RawRows] | None:
        """None where a pilot would save little."""
        worthwhile = not self.rows.is_held or self.rows.size >= 4 * self._pilot_size
        return self._split(self.pilot_rows) if worthwhile else None

    @property
    def extremes(self) -> Blocks[RawRows]:
        """Blocks in which each column reaches its size. A streamed source's pilot is made so."""
        return self.blocks if self.rows.is_held else self.pilot or self.blocks

    def _split(self, rows: RowSource) -> Blocks[RawRows]:
        arena = Arena(rows.size * self.design.dense_width) if rows.is_held else None
        return rows.split(self.block_rows).map(
            partial(_raw_rows, self.design, self.as_cells, arena)
        )


def _raw_rows(design: Design, as_cells: bool, arena: Arena | None, rows: Rows) -> RawRows:
    rows = rows.cells()[1] if as_cells else rows
    if arena is None:
        return RawRows(rows, design.pieces(rows))
    raw = RawRows(rows, design.pieces(rows, arena.empty))
    _ = raw.extents  # while the columns are still in cache
    return raw
