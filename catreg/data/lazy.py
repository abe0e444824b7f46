"""The sample of a lazy source: counted where it lies if that is possible, and else streamed."""

import os
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, fields
from functools import cached_property, partial, reduce
from typing import Any, NoReturn, TypeVar

import pandas as pd

from catreg.arrays import Floats
from catreg.columns import Factor, is_whole
from catreg.data.frames import Columns
from catreg.data.glimpse import Glimpse, Reading, learn_transforms
from catreg.data.named_columns import complete_columns
from catreg.data.new_rows import is_rowwise
from catreg.data.options import Options
from catreg.data.response import Scale
from catreg.data.rows import Blocks, Rows, RowSource, Sums
from catreg.data.sample import Forgotten, Sample, units
from catreg.data.sources import Source, stack
from catreg.data.strata import Strata
from catreg.errors import DataError, FormulaError
from catreg.formula.expression import Expression, columns_of

T = TypeVar("T")
R = TypeVar("R")

MAX_PATTERNS = 2_000_000
SMALL_TABLE_ROWS = 200_000
_HEAD_ROWS = 2_000


def read_lazy(
    source: Source,
    left: tuple[Expression, ...],
    predictors: Sequence[Expression],
    scale: Scale,
    options: Options,
) -> Sample:
    """Learn and check from all the rows, as `Sample.read` does, holding only a few of them."""
    if options.covariance in ("cluster", "survey"):
        _refuse(f"{options.covariance}=")
    if options.counts is not None and options.aggregate is None:
        # Any column of a table of counts may classify it, and a small one is best taken whole.
        table = source.head(source.columns, SMALL_TABLE_ROWS + 1)
        if len(table) <= SMALL_TABLE_ROWS:
            return Sample.read(table, left, predictors, scale, options)
    expressions = [*left, *predictors]
    used = [*columns_of(expressions), *options.columns.values()]
    names = list(dict.fromkeys([*used, *(options.aggregate or ())]))
    read = partial(Sample.read, left=left, predictors=predictors, scale=scale, options=options)
    learn_transforms(source, list(dict.fromkeys(used)), expressions)
    sample = _counted(source, names, read) if _looks_discrete(source, names) else None
    if sample is None:
        if options.aggregate is not None:
            _refuse("aggregate= with a continuous column")
        sample = _streamed(source, _reading(names, left, predictors, scale, options), read)
    for expression in expressions:
        learnt_from_few = expression.summaries or set(expression.transforms) - set(expression.sites)
        if learnt_from_few or (expression in predictors and not is_rowwise(sample, expression)):
            raise FormulaError(
                f"{expression.name!r} depends on all the rows at once, and a lazy source gives "
                "them a part at a time. Use center() or standardize(), or make it a column."
            )
    return sample


def _refuse(purpose: str) -> NoReturn:
    raise DataError(
        f"{purpose} needs the rows in memory, and this fit's data are a lazy source. Collect the "
        "columns that it uses, or a sample of the rows, and fit those."
    )


def _looks_discrete(source: Source, names: list[Hashable]) -> bool:
    head = source.head(names, _HEAD_ROWS)
    Columns(head, names)  # refuses what cannot be read, before the source is asked to group by it
    numbers = head.select_dtypes("number")
    return bool((numbers.nunique() <= len(numbers) / 4).all())


def _counted(source: Source, names: list[Hashable], read: Callable[..., Sample]) -> "Lazy | None":
    table, repeats = source.tally(names, MAX_PATTERNS + 1)
    if len(table) > MAX_PATTERNS:
        return None
    order = table.reset_index(drop=True).sort_values(names).index  # sources count in any order
    sample, repeats = read(table.iloc[order].reset_index(drop=True)), repeats[order]
    expressions = [*sample.response.expressions, *sample.variables]
    complete = complete_columns(sample.frame, expressions, sample.options).kept
    dropped = 0 if complete is None else int(repeats.sum() - repeats[complete].sum())
    kept = repeats if sample.kept is None else repeats[sample.kept]
    people = float(kept @ units(sample.rows))
    return Lazy(
        **_parts(sample, dropped),
        source=source,
        names=names,
        n_rows=int(kept.sum()),
        people=people,
        repeats=kept,
    )


def _parts(sample: Sample, n_dropped: int) -> dict[str, Any]:
    return {f.name: getattr(sample, f.name) for f in fields(Sample)} | {"n_dropped": n_dropped}


def _reading(
    names: list[Hashable],
    left: tuple[Expression, ...],
    predictors: Sequence[Expression],
    scale: Scale,
    options: Options,
) -> Reading:
    counts = [] if options.counts is None else [Expression.of_column(options.counts)]
    offsets = [Expression.of_column(c) for c in (options.offset, options.exposure) if c is not None]
    if scale == "count":
        return Reading(names, (), [*left, *predictors, *offsets], ())
    wide = len(left) > 1
    return Reading(names, () if wide else left, [*predictors, *offsets], left if wide else counts)


def _streamed(source: Source, reading: Reading, read: Callable[..., Sample]) -> "Lazy":
    glimpse = source.sum(reading.names, partial(Glimpse.of, reading))
    if glimpse is None:
        raise DataError("The data have no rows. Check the filter that made them.")
    sample = read(stack([glimpse.witnesses, *glimpse.pilot]))
    n_rows, complete, people, occupied = glimpse.totals
    return Lazy(
        **_parts(sample, n_rows - complete),
        source=source,
        names=reading.names,
        n_rows=occupied,
        people=people,
    )


@dataclass(frozen=True, eq=False)
class Lazy(Sample):
    """A sample that holds only rows enough to show every level and every extreme.

    With `repeats`, they are the source's distinct rows, each standing for that many.
    """

    source: Source
    names: list[Hashable]
    n_rows: int
    people: float
    repeats: Floats | None = None

    def __getstate__(self) -> dict[str, Any]:
        """Workers get a fit with every sum that they take for it, so the pilot stays behind."""
        kept = self if self.repeats is not None else Forgotten.of(self)
        state = {field.name: getattr(self, field.name) for field in fields(self)}
        return state | _parts(kept, self.n_dropped)

    def held(self, purpose: str) -> NoReturn:
        _refuse(purpose)

    @cached_property
    def n_units(self) -> float:
        return self.people

    @property
    def column_names(self) -> list[Hashable]:
        return self.source.columns

    def known_values(self, column: Hashable) -> pd.Series:
        return self.used_frame[column]

    @cached_property
    def weighted_rows(self) -> Rows:
        return self.rows if self.repeats is None else self.rows.weighted(self.repeats)

    @cached_property
    def strata(self) -> Strata | None:
        return None if self.repeats is None else super().strata

    @property
    def doubtful_columns(self) -> Sequence[Hashable]:
        """Any column of a long table might classify it, and only those in use have been read."""
        if self.response.shape != "long" or self.options.aggregate is not None:
            return ()
        unread = [column for column in self.source.columns if column not in self.names]
        return unread or (self.predictor_columns if self.repeats is None else ())

    def all_rows(self) -> RowSource:
        return _StreamedRows(self, list(self.variables))

    def all_strata(self) -> RowSource:
        return self.all_rows() if self.strata is None else self.by_stratum

    def patterns(self, variables: Iterable[Expression]) -> RowSource:
        if self.repeats is None:
            return _StreamedRows(self, list(variables))
        return super().patterns(variables)

    def including(self, variables: Iterable[Expression], vectors: dict[str, Any]) -> Sample:
        wider = list(dict.fromkeys([*self.variables, *variables]))
        if len(wider) == len(self.variables):
            return self
        return read_lazy(
            self.source, self.response.expressions, wider, self.response.scale, self.options
        )


@dataclass(frozen=True, eq=False)
class _StreamedRows:
    sample: Lazy
    variables: list[Expression]
    is_held = False

    @property
    def size(self) -> int:
        return self.sample.n_rows

    def thinned(self, size: int) -> Rows:
        """All the rows in hand, since a read costs far more than a fit to them."""
        return self.sample.rows.using(self.variables)

    def split(self, block_rows: int) -> Blocks[Rows]:
        return _StreamedBlocks(self, block_rows, ())


@dataclass(frozen=True, eq=False)
class _StreamedBlocks(Blocks[T]):
    """Blocks that are made anew for each sum, and dropped as soon as they have been used."""

    rows: _StreamedRows
    block_rows: int
    steps: tuple[Callable[[Any], Any], ...]

    def map(self, function: Callable[[T], R]) -> Blocks[R]:
        return _StreamedBlocks(self.rows, self.block_rows, (*self.steps, function))

    def sum(self, function: Callable[[T], R]) -> R:
        sample, steps = self.rows.sample, (*self.steps, function)
        of_part = partial(
            _sum_of_part, Forgotten.of(sample), self.rows.variables, self.block_rows, steps
        )
        sums = sample.source.sum(sample.names, of_part)
        if sums is None or sums[0] != sample.n_rows:
            _changed()
        return sums[1]


def _changed() -> NoReturn:
    raise DataError(
        "The source gave other rows than when it was first read. A fit reads it several times, so "
        "it must not change, nor be a random sample or a one-time stream. Write it to a file first."
    )


def _sum_of_part(
    learnt: Sample,
    variables: list[Expression],
    block_rows: int,
    steps: tuple[Callable[[Any], Any], ...],
    frame: pd.DataFrame,
) -> Sums | None:
    rows = learnt.like(frame)
    if rows is None or not rows.size:
        return None
    labels = [values for values in rows.variables.values() if isinstance(values, Factor)]
    if not all(map(is_whole, labels)):
        _changed()
    # Dask sets this on its workers. Each temporary is then mapped afresh: large ones, faster.
    larger = 8 if "MALLOC_TRIM_THRESHOLD_" in os.environ else 1
    blocks = rows.using(variables).split(larger * block_rows)
    total = blocks.sum(lambda block: reduce(lambda value, step: step(value), steps, block))
    return Sums([rows.size, total])
