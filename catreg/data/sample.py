"""The sample: a frame's usable rows, checked and evaluated for a formula."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from catreg.arrays import Floats, Ints
from catreg.columns import Factor, Values, check_plain_text
from catreg.data.counts import Cells, Counts, Table
from catreg.data.frames import Columns, with_vectors
from catreg.data.named_columns import complete_columns, read_offset, sampling_weights
from catreg.data.options import Options
from catreg.data.patterns import collapse
from catreg.data.response import Response, Scale, read_response
from catreg.data.rows import Rows, RowSource
from catreg.data.strata import Strata, classified_strata, named_strata
from catreg.errors import DataError, FormulaError
from catreg.formula.coding import MAX_COEFFICIENTS
from catreg.formula.expression import Expression, columns_of

_MAX_IDENTIFIER_LEVELS = 1_000


@dataclass(frozen=True, eq=False)
class Sample:
    """The rows of `frame` at the positions `kept` (None for all), evaluated.

    Rows with a missing value are left out, and so are rows with nobody in them.
    """

    frame: pd.DataFrame
    kept: Ints | None
    n_dropped: int
    options: Options
    response: Response
    rows: Rows
    recorded: Counts  # by the levels in the data, before a binary model merges them
    weights: Floats | None  # sampling weights, averaging one

    @classmethod
    def read(
        cls,
        frame: pd.DataFrame,
        left: tuple[Expression, ...],
        predictors: Sequence[Expression],
        scale: Scale,
        options: Options,
    ) -> "Sample":
        """Learn the levels and the transforms from a frame, and check it."""
        columns = complete_columns(frame, [*left, *predictors], options)
        if not columns.size:
            raise DataError(_why_no_rows(columns))
        response, recorded = read_response(left, scale, columns, options)
        variables = {variable: columns.evaluate(variable, learn=True) for variable in predictors}
        sample = cls._of(columns, options, response, variables, recorded)
        settled = {v: _settle(v, values, sample) for v, values in sample.rows.variables.items()}
        sample = replace(sample, rows=replace(sample.rows, variables=settled))
        if options.aggregate is not None:
            _ = sample.strata  # so that wrong strata are refused now, and not when first used
        return sample

    def like(self, frame: pd.DataFrame) -> Rows | None:
        """The rows of another part of the same data, by the levels and transforms learnt here."""
        columns = complete_columns(
            frame, [*self.response.expressions, *self.variables], self.options
        )
        if not columns.size:
            return None
        variables = {
            v: in_levels(columns.evaluate(v), known) for v, known in self.variables.items()
        }
        recorded = self.response.read(columns, self.options)
        return self._of(columns, self.options, self.response, variables, recorded).rows

    @classmethod
    def _of(
        cls,
        columns: Columns,
        options: Options,
        response: Response,
        variables: dict[Expression, Values],
        recorded: Counts,
    ) -> "Sample":
        rows = Rows(columns.size, variables, recorded, read_offset(columns, options))
        kept, weights = columns.kept, sampling_weights(columns, options)
        people = weights
        if response.shape in ("long", "wide"):
            people = recorded.sizes() * (1 if weights is None else weights)
        if people is not None and not people.all():
            occupied = np.flatnonzero(people)
            if not len(occupied) and weights is not None:
                raise DataError("No row has a positive survey weight and is in the subset.")
            rows, kept = rows[occupied], occupied if kept is None else kept[occupied]
            weights = None if weights is None else weights[occupied]
        if weights is not None:
            weights = weights / np.average(weights, weights=units(rows))
        recorded = rows.counts
        rows = rows.with_counts(response.merged(recorded))
        n_dropped = len(columns.frame) - columns.size
        return cls(columns.frame, kept, n_dropped, options, response, rows, recorded, weights)

    @property
    def variables(self) -> dict[Expression, Values]:
        return self.rows.variables

    @property
    def predictor_columns(self) -> list[Hashable]:
        return columns_of(self.variables)

    @cached_property
    def used_frame(self) -> pd.DataFrame:
        return self.frame if self.kept is None else self.frame.iloc[self.kept]

    @property
    def by_person(self) -> bool:
        """Whether each person is a stratum."""
        return self.response.shape == "rows" and self.options.aggregate is None

    @cached_property
    def weighted_rows(self) -> Rows:
        return self.rows if self.weights is None else self.rows.weighted(self.weights)

    def held(self, purpose: str) -> "Sample":
        """This sample, for a purpose that needs every row in memory."""
        return self

    def all_rows(self) -> RowSource:
        return self.rows

    def all_strata(self) -> RowSource:
        return self.by_stratum

    def patterns(self, variables: Iterable[Expression]) -> RowSource:
        """The rows to fit: weighted, and pooled where some variables do not tell them apart."""
        return collapse(self.weighted_rows.using(variables))

    @property
    def column_names(self) -> list[Hashable]:
        return list(self.frame.columns)

    def known_values(self, column: Hashable) -> pd.Series:
        """A column's values in the fitted rows."""
        return self.held("this").used_frame[column]

    def people_in(self, frame: pd.DataFrame) -> Floats:
        """How many units each row of a frame holds: one, unless it has this sample's counts."""
        counted = list(self.response.expressions) if self.response.shape == "wide" else []
        if self.options.counts is not None:
            counted = [Expression.of_column(self.options.counts)]
        names = columns_of(counted)
        if not names or not set(names) <= set(frame.columns):
            return np.ones(len(frame))
        columns, people = Columns(frame, names), np.zeros(len(frame))
        present = slice(None) if columns.kept is None else columns.kept
        people[present] = np.sum([columns.nonnegative(e, "a count") for e in counted], axis=0)
        return people

    def is_row_for_row(self, other: "Sample") -> bool:
        """Whether two samples have the same rows, by label, with the same counts."""
        mine, theirs = (sample.weighted_rows.counts for sample in (self, other))
        return self.used_frame.index.equals(other.used_frame.index) and np.array_equal(
            mine.table(), theirs.table()
        )

    def of_table(self, rows: Rows) -> "Sample":
        """A sample whose strata are these rows, without the levels that nobody is at."""
        used = (rows.counts.totals() > 0) | rows.are_events
        levels = tuple(level for level, is_used in zip(self.response.levels, used) if is_used)
        shape = self.response.shape if rows.are_events else "wide"
        response = replace(self.response, shape=shape, recorded=levels, levels=levels, merge=None)
        counts, options = Table(rows.counts.table()[used]), replace(self.options, aggregate=None)
        return Sample(
            self.frame, None, 0, options, response, rows.with_counts(counts), counts, None
        )

    @property
    def doubtful_columns(self) -> Sequence[Hashable]:
        """Columns beside a long table that may or may not classify it."""
        return () if self.strata is None else self.strata.doubt

    @cached_property
    def n_units(self) -> float:
        """The number of people, or of rows of events."""
        return float(units(self.rows).sum())

    def including(self, variables: Iterable[Expression], vectors: dict[str, Any]) -> "Sample":
        """The sample with further variables. It loses the rows on which they are missing."""
        new = [variable for variable in variables if variable not in self.variables]
        if not new:
            return self
        frame, response = with_vectors(self.frame, vectors), self.response
        return self.read(
            frame, response.expressions, [*self.variables, *new], response.scale, self.options
        )

    @cached_property
    def strata(self) -> Strata | None:
        """The strata, or None when each row is one."""
        options, frame = self.options, self.used_frame
        if options.aggregate is not None:
            return named_strata(frame, options.aggregate, self.rows)
        if self.response.shape != "long":
            return None
        assert isinstance(self.recorded, Cells)
        predictors = self.predictor_columns + [options.offset] * (options.offset is not None)
        spoken_for = {*predictors, options.counts, *self.response.expressions[0].columns}
        others = [column for column in frame.columns if column not in spoken_for]
        return classified_strata(frame, self.recorded.level, predictors, others)

    @cached_property
    def by_stratum(self) -> Rows:
        """One row for each stratum."""
        if self.strata is None:
            return self.weighted_rows
        return self.weighted_rows.pooled(self.strata.groups.codes, self.strata.groups.members())

    @cached_property
    def stratum_index(self) -> pd.Index:
        if self.strata is None:
            return self.used_frame.index
        labels = self.used_frame[list(self.strata.columns)].iloc[self.strata.groups.members()]
        if labels.columns.empty:
            return pd.RangeIndex(1)
        return (
            pd.MultiIndex.from_frame(labels) if labels.shape[1] > 1 else pd.Index(labels.iloc[:, 0])
        )


class Forgotten(Sample):
    """What is left of a sample once its rows are removed: levels and transforms."""

    @classmethod
    def of(cls, sample: Sample) -> "Forgotten":
        none = np.empty(0, np.intp)
        rows, frame = sample.rows[none], pd.DataFrame(columns=sample.predictor_columns)
        return cls(
            frame, none, sample.n_dropped, sample.options, sample.response, rows, rows.counts, None
        )

    def held(self, purpose: str) -> NoReturn:
        raise DataError(f"remove_data() has removed the rows that {purpose} needs. Fit again.")

    def _refuse(self, *arguments: Any, **keywords: Any) -> NoReturn:
        self.held("this")

    all_rows = all_strata = patterns = including = _refuse


def units(rows: Rows) -> Floats:
    """How many independent units each row holds: its people, or itself if it counts events."""
    return np.ones(rows.size) if rows.are_events else rows.counts.sizes()


def in_levels(values: Values, known: Values) -> Values:
    """New values of a variable, coded as the values that it was learnt from."""
    if isinstance(values, Factor) and isinstance(known, Factor):
        return replace(known, codes=values.recoded(known.levels).codes)
    return values


def _settle(variable: Expression, values: Values, sample: Sample) -> Values:
    """Drop a factor's unused levels, and refuse one that looks like a slip."""
    if not isinstance(values, Factor):
        return values
    factor = values.compact()
    n_levels = len(factor.levels)
    if sample.response.shape == "rows" and _MAX_IDENTIFIER_LEVELS < n_levels == len(factor):
        check_plain_text(factor[:_MAX_IDENTIFIER_LEVELS].compact(), variable.label)
        raise FormulaError(
            f"{variable.name!r} has a level for each of the {n_levels:,} rows, as an identifier "
            f"has; the limit for that is {_MAX_IDENTIFIER_LEVELS:,}. Remove it from the formula."
        )
    if n_levels <= MAX_COEFFICIENTS:  # a larger factor is refused for its size, and sooner
        check_plain_text(factor, variable.label)
    return factor


def _why_no_rows(columns: Columns) -> str:
    if not columns.gaps:
        return "The data have no rows. Check the filter that made them."
    worst = max(columns.gaps, key=lambda name: columns.gaps[name].sum())
    return (
        f"No rows are left once missing values are dropped: {worst!r} is missing in "
        f"{columns.gaps[worst].sum():,} of {len(columns.frame):,}. Fill it in, or leave it out."
    )
