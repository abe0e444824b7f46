"""What must be learnt from all the rows of a lazy source before any of them can be fitted."""

import copy
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from catreg.columns import Factor, as_factor
from catreg.data.frames import Columns
from catreg.data.rows import Sums
from catreg.data.sources import Source, stack
from catreg.errors import DataError, FormulaError
from catreg.formula.builtins import Center, Portable, new_transform
from catreg.formula.coding import MAX_COEFFICIENTS
from catreg.formula.expression import Expression

MAX_SPLINE_ROWS = 5_000_000
_PILOT_ROWS = 200_000
_FIRST_STRIDE = 16


@dataclass(frozen=True, eq=False)
class Reading:
    """The columns that a fit reads, and what it makes of them."""

    names: list[Hashable]
    labelled: Sequence[Expression]  # a response, whose numbers are levels too
    others: Sequence[Expression]
    counts: Sequence[Expression]

    def witnesses(self, frame: pd.DataFrame) -> tuple[pd.DataFrame, Sums]:
        """Rows that show every level and every extreme, and the totals of a `Glimpse`."""
        columns = Columns(frame, self.names)
        if not columns.size:
            return frame.iloc[:0], Sums([len(frame), 0, 0.0, 0])
        counts = [columns.nonnegative(expression, "a count") for expression in self.counts]
        people = np.sum(counts, axis=0) if counts else None
        among = np.arange(columns.size) if people is None else np.flatnonzero(people)
        rows: list[Any] = [[count.argmax() for count in counts]]
        for expression in [*self.labelled, *self.others] if len(among) else ():
            values = columns.evaluate(expression)
            values = values if people is None else values[among]
            if isinstance(values, Factor) or expression in self.labelled:
                rows.append(among[_one_of_each(as_factor(values), expression)])
            else:
                # Not argmin, which copies an array that is read-only, as pandas' are.
                ends = [(values == end).argmax(axis=0) for end in (values.min(0), values.max(0))]
                rows.append(among[np.ravel(ends)])
        found = np.unique(np.concatenate(rows)).astype(int)
        chosen = frame.iloc[found if columns.kept is None else columns.kept[found]]
        n_people = float(columns.size if people is None else people.sum())
        return chosen, Sums([len(frame), columns.size, n_people, len(among)])


def _one_of_each(factor: Factor, expression: Expression) -> Any:
    rows = np.full(len(factor.levels), -1)
    rows[factor.codes] = np.arange(len(factor))
    if (rows >= 0).sum() > MAX_COEFFICIENTS + 1:
        raise FormulaError(
            f"{expression.name!r} has more levels than the limit of {MAX_COEFFICIENTS:,} "
            "coefficients allows. Drop it, or merge levels."
        )
    return rows[rows >= 0]


@dataclass(frozen=True, eq=False)
class Glimpse:
    """A few rows that stand for all: witnesses, and a pilot of one row in every `stride`."""

    reading: Reading
    witnesses: pd.DataFrame
    pilot: list[pd.DataFrame]
    stride: int
    totals: Sums  # rows, complete rows, people, rows with people

    @classmethod
    def of(cls, reading: Reading, frame: pd.DataFrame) -> "Glimpse":
        witnesses, totals = reading.witnesses(frame)
        pilot = [_thinned(frame, _FIRST_STRIDE)]
        return cls(reading, witnesses, pilot, _FIRST_STRIDE, totals)

    def __add__(self, other: "Glimpse") -> "Glimpse":
        totals, stride = self.totals + other.totals, max(self.stride, other.stride)
        while totals[0] > stride * _PILOT_ROWS:
            stride *= 2
        pilot = [
            _thinned(frame, stride // part.stride) for part in (self, other) for frame in part.pilot
        ]
        witnesses = self.reading.witnesses(stack([self.witnesses, other.witnesses]))[0]
        return replace(self, witnesses=witnesses, pilot=pilot, stride=stride, totals=totals)


def _thinned(frame: pd.DataFrame, stride: int) -> pd.DataFrame:
    if stride == 1:
        return frame
    starts = np.arange(0, len(frame), stride)
    rows = starts + np.random.default_rng(0).integers(stride, size=len(starts))
    return frame.take(rows[rows < len(frame)])


class _Reached(BaseException):
    """Stops an expression at a transform that has yet to learn, with the call in `args`."""


@dataclass(frozen=True, eq=False)
class _Lesson:
    """A transform's state so far; or for one that needs all its values at once, the calls."""

    name: str
    transform: Portable
    calls: list[tuple[Any, Any]]

    def __add__(self, other: "_Lesson") -> "_Lesson":
        mine, theirs = self.transform.value, other.transform.value
        if isinstance(mine, Center):
            mine = copy.copy(mine)
            mine.absorb(theirs.count, theirs.mean, theirs.squares)
        calls = self.calls + other.calls
        if sum(len(arguments[0]) for arguments, _ in calls) > MAX_SPLINE_ROWS:
            raise DataError(
                f"{self.name!r} places its knots by all of its values, and the limit for holding "
                f"those is {MAX_SPLINE_ROWS:,} rows. Give it knots=, lower_bound= and upper_bound=."
            )
        return _Lesson(self.name, Portable(mine), calls)


def learn_transforms(
    source: Source, names: list[Hashable], expressions: Sequence[Expression]
) -> None:
    """Teach each stateful transform from all the rows: one read for each depth of nesting."""
    while pending := [e for e in expressions if e.unlearnt_sites]:
        lessons = source.sum(names, partial(_lessons, names, pending))
        if lessons is None:
            return
        for expression, lesson in zip(pending, lessons):
            for arguments, keywords in lesson.calls:
                lesson.transform.value.memorize_chunk(*arguments, **keywords)
            try:
                lesson.transform.value.memorize_finish()
            except ValueError as error:
                raise FormulaError(f"{expression.name!r} could not be evaluated: {error}") from None
            expression.transforms[expression.unlearnt_sites[0]] = lesson.transform


def _lessons(names: list[Hashable], pending: list[Expression], frame: pd.DataFrame) -> Sums | None:
    columns = Columns(frame, names)
    return Sums(_lesson(expression, columns) for expression in pending) if columns.size else None


def _lesson(expression: Expression, columns: Columns) -> _Lesson:
    def call(site: int, function: Any, /, *arguments: Any, **keywords: Any) -> Any:
        if site == expression.unlearnt_sites[0]:
            raise _Reached(function, arguments, keywords)
        known = expression.transforms.get(site)
        return (known.value.transform if known else function)(*arguments, **keywords)

    try:
        expression.run(columns.operands(expression), call)
    except _Reached as reached:
        function, arguments, keywords = reached.args
    else:
        raise FormulaError(f"{expression.name!r} does not use its transform on every part.")
    transform = new_transform(function)
    if isinstance(transform, Center):
        transform.memorize_chunk(*arguments)
        return _Lesson(expression.name, Portable(transform), [])
    if {"knots", "lower_bound", "upper_bound"} <= set(keywords) and "constraints" not in keywords:
        arguments = (arguments[0][:1].copy(), *arguments[1:])  # it has nothing to learn
    return _Lesson(expression.name, Portable(transform), [(arguments, keywords)])
