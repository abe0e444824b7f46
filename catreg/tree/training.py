"""A sample as the plain arrays that a tree is grown on, and its folds for cross-validation."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from catreg.arrays import Array, Floats, Index, Seed
from catreg.columns import Factor, Values
from catreg.data.frames import check_column
from catreg.data.sample import Sample
from catreg.errors import DataError, FormulaError
from catreg.formula.expression import Expression
from catreg.formula.terms import Formula
from catreg.tallies import whole_number
from catreg.tree.growing import Cases, Limits
from catreg.tree.pruning import random_folds
from catreg.tree.splits import Predictor

_MOST_CLASSES = 1000
_MOST_IDENTIFIERS = 20  # in so few rows, a level for each may be meant


@dataclass(frozen=True)
class Training:
    """What a tree was grown from. `source` has the sample's row for each case."""

    formula: Formula
    sample: Sample
    limits: Limits
    cases: Cases
    source: Index

    @classmethod
    def of(cls, formula: Formula, sample: Sample, limits: Limits) -> "Training":
        sample.held("A tree")
        response = sample.response
        if len(response.levels) > _MOST_CLASSES:
            raise DataError(
                f"The response {response.name!r} has {len(response.levels):,} classes; the limit "
                f"is {_MOST_CLASSES:,}. If it is a measurement, group it with pandas.cut."
            )
        source, cells = sample.rows.counts.cells()
        people = np.rint(cells.sizes())
        for case in np.flatnonzero(~np.isclose(cells.sizes(), people, rtol=1e-12, atol=0))[:1]:
            column = sample.options.counts or response.levels[cells.level[case]]
            raise DataError(
                f"{column!r} is {cells.sizes()[case]:g} in the row labelled "
                f"{sample.used_frame.index[source][case]}, but a tree sizes its nodes in people. "
                "Give whole numbers."
            )
        predictors = [_predictor(v, values[source]) for v, values in sample.variables.items()]
        for predictor in predictors if response.shape == "rows" else ():
            if (
                _MOST_IDENTIFIERS < len(predictor.levels or ()) == len(people)
                and not predictor.ordered
            ):
                raise FormulaError(
                    f"{predictor.name!r} has a level for each of the {len(people):,} rows, so the "
                    f"tree would only memorise them. Remove it, as in '. - {predictor.name}'."
                )
        cases = Cases(predictors, cells.level, people, cells.n_levels)
        return cls(formula, sample, limits, cases, source)

    def folds(self, folds: int | Hashable, rng: Seed) -> Iterator[Floats]:
        """The people held out of each case, by fold: at random, or as a column says."""
        people = self.cases.people
        if isinstance(folds, int | float | np.number):
            if (count := whole_number(folds, "folds", least=2)) > people.sum():
                raise DataError(f"folds={count} is more than the {people.sum():.0f} people.")
            return random_folds(people, count, np.random.default_rng(rng))
        check_column(folds, self.sample.frame.columns, "folds=")
        codes, labels = pd.factorize(self.sample.used_frame[folds].iloc[self.source])
        if len(labels) < 2 or codes.min() < 0:
            raise DataError(f"{folds!r} must name a fold in every row, and two or more in all.")
        return (people * (codes == code) for code in range(len(labels)))


def plain(values: Values) -> Array:
    """A variable as the tree compares it: a factor's codes, or floats."""
    return values.codes if isinstance(values, Factor) else values.astype(float, copy=False)


def _predictor(variable: Expression, values: Values) -> Predictor:
    name = str(variable.label)
    if isinstance(values, Factor):
        # C() is how a user says that numbers are only labels.
        ordered = values.ordered and not variable.name.startswith("C(")
        return Predictor(name, plain(values), values.levels, ordered)
    if values.ndim > 1:
        raise FormulaError(f"{name!r} has several columns. Give a tree the variable itself.")
    return Predictor(name, plain(values))
