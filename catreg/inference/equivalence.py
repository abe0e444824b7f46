"""Does a Poisson fit to a table give the same model as a multinomial fit?"""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from catreg.arrays import Bools, Floats, Ints
from catreg.data.counts import Cells, Table
from catreg.data.new_rows import read_new_rows
from catreg.data.rows import Rows
from catreg.data.sample import Sample
from catreg.data.strata import Strata, classified_strata, named_strata
from catreg.display import Document, Markup, render_table, render_text
from catreg.engine.estimate import Estimate
from catreg.engine.problem import Problem
from catreg.errors import DataError
from catreg.inference.nesting import kernel, rows_as_seen_by, test_kind
from catreg.inference.statistics import Statistics, log_fitted, unit_deviances

_TOLERANCE = 1e-6
_OTHER_PEOPLE = "The two fits are not on the same people. Fit both to one table."


@dataclass(frozen=True, repr=False)
class Equivalence(Document):
    """The report of `poisson_equivalence`. It is true if the equivalence holds.

    Attributes
    ----------
    holds : bool
    reason : str
        Why it fails; empty if it holds.
    max_fitted_difference : float
        The largest absolute difference between the two fitted counts of a cell.
    deviance_difference : float
        The absolute difference of the deviances, both over the Poisson fit's table.
    poisson_deviance, multinomial_deviance : float
    poisson_df, multinomial_df : int
    """

    reason: str
    max_fitted_difference: float
    poisson_deviance: float
    multinomial_deviance: float
    poisson_df: int
    multinomial_df: int

    @property
    def holds(self) -> bool:
        return not self.reason

    @property
    def deviance_difference(self) -> float:
        return abs(self.poisson_deviance - self.multinomial_deviance)

    def __bool__(self) -> bool:
        return self.holds

    def render(self, markup: Markup) -> str:
        verdict = "The fits are equivalent." if self.holds else f"The fits differ: {self.reason}"
        rows = [
            ("Poisson", f"{self.poisson_deviance:.3f}", self.poisson_df),
            ("multinomial", f"{self.multinomial_deviance:.3f}", self.multinomial_df),
        ]
        largest = f"The fitted counts differ by at most {self.max_fitted_difference:.2g}."
        table = render_table(["", "deviance", "df"], rows, markup)
        return f"{render_text(f'{verdict} {largest}', markup)}\n\n{table}"


class _LinedUp(NamedTuple):
    """The Poisson fit's table as levels by strata, with the multinomial fit's variables."""

    rows: Rows
    fitted: Floats
    listed: Bools
    stray: float  # fitted to cells that the multinomial model has no place for


def check_equivalence(poisson: Statistics, multinomial: Estimate) -> Equivalence:
    first, second = poisson.estimate.problem, multinomial.problem
    if (
        first.model.name not in ("loglinear", "poisson_surrogate")
        or second.model.name != "baseline_logit"
    ):
        raise DataError(
            "poisson_equivalence takes a loglinear or poisson_surrogate fit and then a "
            f"baseline_logit fit, not {first.model.name} and {second.model.name}."
        )
    for problem in first, second:
        if (kind := test_kind(problem)) in ("survey", "firth"):
            raise DataError(
                f"poisson_equivalence compares maximum-likelihood fits, which a {kind} fit is "
                f"not. Fit without {kind}=."
            )
        problem.sample.held("poisson_equivalence")
    line_up = _loglinear_table if first.model.name == "loglinear" else _surrogate_table
    rows, fitted, listed, stray = line_up(poisson.estimate, multinomial)
    observed, logs = rows.counts.table() * 1.0, log_fitted(multinomial, rows)
    own = second.sample.rows
    if not (
        np.allclose(rows.counts.totals(), own.counts.totals())
        and np.isclose(kernel(multinomial, rows), kernel(multinomial, own), rtol=1e-9)
    ):
        raise DataError(_OTHER_PEOPLE)

    difference = max(float(np.abs(fitted - np.exp(logs)).max()), stray)
    sizes = rows.counts.sizes()
    df = int((logs > -np.inf).sum()) - rows.size - len(multinomial.maximum.kept)
    reason = ""
    if not np.allclose(fitted.sum(axis=0), sizes, _TOLERANCE, 0) or stray > _TOLERANCE:
        reason = (
            "the stratum totals are not fitted by the Poisson model (one is off by "
            f"{max(np.abs(fitted.sum(axis=0) - sizes).max(), stray):.3g}). It needs the "
            "interaction of all the classifying columns."
        )
    elif not listed[logs > -np.inf].all():
        reason = (
            f"{(~listed).sum():,} cells are left out of the table. The loglinear model takes them "
            "for impossible, and the multinomial for zeros. List them with a count of 0."
        )
    elif not (np.abs(fitted - np.exp(logs)) <= _TOLERANCE * sizes).all():
        reason = "they cross the response with different terms, so their fitted counts differ."
    elif df != poisson.df_resid:
        reason = "their fitted counts agree, but their residual df do not."
    deviance = float(unit_deviances(observed, logs).sum())
    return Equivalence(reason, difference, poisson.deviance, deviance, poisson.df_resid, df)


def _surrogate_table(poisson: Estimate, multinomial: Estimate) -> _LinedUp:
    sample, levels = poisson.problem.sample, multinomial.problem.sample.response.levels
    if set(levels) != set(sample.response.levels):
        raise DataError("The two fits have different response levels. Fit both to one table.")
    rows = rows_as_seen_by(multinomial.problem, poisson.problem)
    if sample.strata is not None:
        rows = rows.pooled(sample.strata.groups.codes, sample.strata.groups.members())
    order = [sample.response.levels.index(level) for level in levels]
    counts = Table(sample.by_stratum.counts.table()[order] * 1.0)
    fitted = np.exp(log_fitted(poisson, sample.by_stratum))[order]
    return _LinedUp(rows.with_counts(counts), fitted, np.ones(fitted.shape, bool), 0.0)


def _loglinear_table(poisson: Estimate, multinomial: Estimate) -> _LinedUp:
    sample, other = poisson.problem.sample, multinomial.problem
    frame, levels = sample.used_frame, other.sample.response.levels
    response, level = _response_levels(sample, other.sample)
    new = read_new_rows(other.sample, other.variables, frame)
    counts, means = sample.rows.counts.sizes(), np.exp(poisson.log_means(sample.rows))[0]
    usable = np.arange(len(frame)) if new.kept is None else new.kept
    cells, usable = new.rows[np.flatnonzero(level[usable] >= 0)], usable[level[usable] >= 0]
    if np.delete(counts, usable).any():
        raise DataError(_OTHER_PEOPLE)

    strata = _strata(sample, other, response, frame.iloc[usable], level[usable], cells).groups
    observed, fitted, listed = (
        Cells(level[usable], values, len(levels)).pooled(*strata).values
        for values in (counts[usable], means[usable], None)
    )
    occupied = np.flatnonzero(observed.sum(axis=0))
    rows = cells[strata.members()[occupied]].with_counts(Table(observed[:, occupied]))
    stray = np.delete(means, usable).sum() + np.delete(fitted, occupied, axis=1).sum()
    return _LinedUp(rows, fitted[:, occupied], listed[:, occupied] > 0, float(stray))


def _strata(
    table: Sample,
    multinomial: Problem,
    response: Hashable,
    frame: pd.DataFrame,
    level: Ints,
    cells: Rows,
) -> Strata:
    """The strata that a loglinear fit's cells form, once one column is taken for the response."""
    if table.options.aggregate is not None:
        return named_strata(frame, [c for c in table.options.aggregate if c != response], cells)
    counted = table.response.expressions[0].columns
    spoken_for = {response, *multinomial.input_columns, *counted, *table.options.columns.values()}
    others = dict.fromkeys(c for c in [*table.predictor_columns, *frame] if c not in spoken_for)
    return classified_strata(frame, level, multinomial.input_columns, list(others))


def _response_levels(table: Sample, multinomial: Sample) -> tuple[Hashable, Ints]:
    """The column of the loglinear fit's table that holds the other fit's response, and its codes.

    Wide counts do not name it, so it is told by its levels and their totals.
    """
    response, frame = multinomial.response, table.used_frame
    names = frame.columns if response.shape == "wide" else response.expressions[0].columns
    candidates = [
        column
        for column in frame.columns.intersection(names, sort=False)
        if column not in multinomial.predictor_columns and frame[column].isin(response.levels).any()
    ]
    if not candidates:
        raise DataError(
            f"The loglinear fit's table has no column with the levels of {response.name!r}. "
            "Fit both models to one long table."
        )
    for column in candidates:
        level = pd.Index(response.levels).get_indexer(frame[column])
        totals = np.bincount(level + 1, table.rows.counts.sizes(), len(response.levels) + 1)
        if np.allclose(totals, [0, *multinomial.rows.counts.totals()]):
            return column, level
    raise DataError(_OTHER_PEOPLE)
