"""Lazy sources: tables that are read a part at a time, and can count their own rows.

Columns are chosen by position or as quoted identifiers, so no name is ever read as a pattern
or as SQL.
"""

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, NoReturn, TypeVar

import pandas as pd

from catreg.arrays import Floats
from catreg.columns import sorted_labels
from catreg.data.arrow import from_arrow, from_polars
from catreg.errors import DataError, require
from catreg.progress import progress, waiting
from catreg.threads import in_threads, on_one_thread, single_threaded_blas

R = TypeVar("R")
Names = Sequence[Hashable]

_BATCH_VALUES = 2_700_000
_FAN_IN = 8


def _batch_rows(names: Names) -> int:
    return min(_BATCH_VALUES // len(names), 1_000_000)


def _add(*parts: R | None) -> R | None:
    present = [part for part in parts if part is not None]
    return reduce(operator.add, present) if present else None


@dataclass(frozen=True, eq=False)
class Source(ABC):
    """A table that is not in memory."""

    native: Any

    def __reduce__(self) -> tuple[type["Source"], tuple[Any]]:
        return _Detached, (self.columns,)

    @property
    def columns(self) -> list[Hashable]:
        return list(self.native.columns)

    @abstractmethod
    def head(self, names: Names, n_rows: int) -> pd.DataFrame:
        """At most so many rows from the start."""

    @abstractmethod
    def tally(self, names: Names, most: int) -> tuple[pd.DataFrame, Floats]:
        """The distinct rows, but no more than `most` of them, and how often each occurs."""

    def parts(self, names: Names) -> Iterator[pd.DataFrame]:
        raise NotImplementedError

    def sum(self, names: Names, function: Callable[[pd.DataFrame], R | None]) -> R | None:
        """Add up a function of each part, in order. None stands for nothing."""
        total: R | None = None
        for part in in_threads(function, iter(progress(self.parts(names), "Reading"))):
            total = _add(total, part)
        return total


def _with_counts(table: pd.DataFrame, names: Names) -> tuple[pd.DataFrame, Floats]:
    return table.iloc[:, :-1].set_axis(list(names), axis=1), table.iloc[:, -1].to_numpy(float)


class _Polars(Source):
    @property
    def columns(self) -> list[Hashable]:
        return self.native.collect_schema().names()

    def _select(self, names: Names) -> Any:
        columns = self.columns
        return self.native.select(require("polars", "polars").nth([*map(columns.index, names)]))

    def head(self, names: Names, n_rows: int) -> pd.DataFrame:
        return from_polars(self._select(names).head(n_rows).collect())

    def tally(self, names: Names, most: int) -> tuple[pd.DataFrame, Floats]:
        nth = require("polars", "polars").nth
        counted = (
            self._select(names).group_by(nth(i).alias(f"c{i}") for i in range(len(names))).len()
        )
        return _with_counts(from_polars(counted.head(most).collect(engine="streaming")), names)

    def parts(self, names: Names) -> Iterator[pd.DataFrame]:
        # Polars' own batches are in one piece, and so need no copy.
        for batch in self._select(names).collect_batches():
            yield from map(from_polars, batch.iter_slices(_batch_rows(names)))


class _DuckDB(Source):
    def _select(self, names: Names) -> Any:
        quoted = (str(name).replace('"', '""') for name in names)
        return self.native.project(", ".join(f'"{name}" AS c{i}' for i, name in enumerate(quoted)))

    def _frames(self, relation: Any, n_rows: int) -> Iterator[pd.DataFrame]:
        enums = [name for name, kind in zip(relation.columns, relation.types) if kind.id == "enum"]
        reader, table = relation.to_arrow_reader(n_rows), require("pyarrow", "duckdb").Table
        for batch in reader:
            yield from_arrow(table.from_batches([batch]), ordered=enums)

    def _whole(self, relation: Any, n_rows: int) -> pd.DataFrame:
        frames = list(self._frames(relation.limit(n_rows), n_rows))
        return stack(frames) if frames else pd.DataFrame(columns=relation.columns)

    def head(self, names: Names, n_rows: int) -> pd.DataFrame:
        return self._whole(self._select(names), n_rows).set_axis(list(names), axis=1)

    def tally(self, names: Names, most: int) -> tuple[pd.DataFrame, Floats]:
        keys = ", ".join(f"c{i}" for i in range(len(names)))
        return _with_counts(
            self._whole(self._select(names).aggregate(f"{keys}, count(*)", keys), most), names
        )

    def parts(self, names: Names) -> Iterator[pd.DataFrame]:
        for frame in self._frames(self._select(names), _batch_rows(names)):
            yield frame.set_axis(list(names), axis=1)


@dataclass(frozen=True, eq=False)
class _Tally:
    table: pd.DataFrame  # columns by number, the counts last
    most: int

    @classmethod
    def of(cls, most: int, frame: pd.DataFrame) -> "_Tally":
        keys = list(range(frame.shape[1]))
        table = frame.set_axis(keys, axis=1)
        table[len(keys)] = 1
        return cls._merged(table, most)

    def __add__(self, other: "_Tally") -> "_Tally":
        return self._merged(stack([self.table, other.table]), self.most)

    @classmethod
    def _merged(cls, table: pd.DataFrame, most: int) -> "_Tally":
        groups = table.groupby(list(table.columns[:-1]), observed=True, dropna=False, sort=False)
        merged = groups.sum().reset_index().head(most)
        for key, dtype in table.dtypes.items():
            if getattr(dtype, "ordered", False):  # pandas 2 forgets that, if values are missing
                merged[key] = merged[key].cat.as_ordered()
        return cls(merged, most)


@dataclass(frozen=True, eq=False)
class _Head:
    frame: pd.DataFrame
    n_rows: int

    def __add__(self, other: "_Head") -> "_Head":
        return _Head(stack([self.frame, other.frame]).head(self.n_rows), self.n_rows)


class _Dask(Source):
    """Each sum is a task graph, so the workers do the work and a lost task is done again."""

    def head(self, names: Names, n_rows: int) -> pd.DataFrame:
        frame, n_parts = self.native[list(names)], 1
        while True:
            leading = _Dask(frame.partitions[:n_parts])
            found = leading.sum(names, lambda part: _Head(part.head(n_rows), n_rows))
            assert found is not None
            if len(found.frame) >= n_rows or n_parts >= frame.npartitions:
                return found.frame
            n_parts *= _FAN_IN

    def tally(self, names: Names, most: int) -> tuple[pd.DataFrame, Floats]:
        found = self.sum(names, lambda part: _Tally.of(most, part))
        assert found is not None
        return _with_counts(found.table, names)

    def sum(self, names: Names, function: Callable[[pd.DataFrame], R | None]) -> R | None:
        delayed = require("dask", "dask").delayed
        shipped = delayed([function], traverse=False)  # once, and not with every task
        sums = [delayed(_apply)(shipped, part) for part in self.native[list(names)].to_delayed()]
        while len(sums) > 1:
            sums = [delayed(_add)(*sums[i : i + _FAN_IN]) for i in range(0, len(sums), _FAN_IN)]
        with waiting("Reading"):
            return sums[0].compute()


def _apply(shipped: list[Callable[[pd.DataFrame], R]], part: pd.DataFrame) -> R:
    with single_threaded_blas():
        return on_one_thread(shipped[0], part)


class _Detached(Source):
    """What a source unpickles as: a connection or a query plan does not travel with a fit."""

    @property
    def columns(self) -> list[Hashable]:
        return self.native

    def _refuse(self, *arguments: Any, **keywords: Any) -> NoReturn:
        raise DataError("This needs the lazy source, which a pickled fit leaves behind. Fit again.")

    head = tally = parts = _refuse


def lazy_source(data: Any) -> Source | None:
    """The source, if the data are one of the lazy kinds."""
    kind = (type(data).__module__.lstrip("_").split(".")[0], type(data).__name__)
    known = {
        ("polars", "LazyFrame"): _Polars,
        ("duckdb", "DuckDBPyRelation"): _DuckDB,
        ("dask", "DataFrame"): _Dask,
    }
    return known[kind](data) if kind in known else None  # type: ignore[abstract]


def stack(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Parts one above another. A Categorical stays one, though its parts know different levels."""
    frames = [frame for frame in frames if len(frame)] or frames[:1]
    for name in frames[0].columns:
        dtypes = [frame[name].dtype for frame in frames]
        known = [dtype for dtype in dtypes if isinstance(dtype, pd.CategoricalDtype)]
        if known and any(list(dtype.categories) != list(known[0].categories) for dtype in known):
            levels = sorted_labels({level for dtype in known for level in dtype.categories})
            merged = max(known, key=lambda dtype: len(dtype.categories))
            merged = (
                merged
                if len(merged.categories) == len(levels) and merged.ordered
                else pd.CategoricalDtype(levels)
            )
            frames = [frame.astype({name: object}).astype({name: merged}) for frame in frames]
    return pd.concat(frames, ignore_index=True)
