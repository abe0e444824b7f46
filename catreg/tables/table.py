"""The table for a paper."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from catreg.columns import Factor
from catreg.data.rows import Rows, Sums
from catreg.data.sample import Forgotten
from catreg.display import Document, Markup, count, p_value, render_notes, render_table
from catreg.errors import DataError
from catreg.fitting.result import Result
from catreg.formula.expression import Expression
from catreg.tables.estimates import (
    Cell,
    Column,
    Fits,
    Interval,
    Line,
    arrange,
    lines_of,
    named_fits,
)
from catreg.tables.labels import Labels, LevelLabels, Naming
from catreg.tables.notes import about, how_to_read

_BLOCK_ROWS = 1 << 18


class _Printed(NamedTuple):
    """A column of the table: the lines of its heading, and the text in each row."""

    heading: tuple[str, ...]
    texts: dict[Line, str]


@dataclass(frozen=True, eq=False, repr=False)
class RegressionTable(Document):
    """The table made by `regression_table`. It prints itself, and has ``as_text``,
    ``as_markdown``, ``as_latex``, ``as_html`` and ``as_frame``.

    Attributes
    ----------
    notes : list of str
        The paragraphs below the table. Edit the list to change them.
    """

    _header: list[tuple[str, ...]]
    _body: list[list[str]]
    _numbers: pd.DataFrame
    notes: list[str]

    def render(self, markup: Markup) -> str:
        table = render_table(self._header, self._body, markup, n_labels=2)
        return f"{table}\n\n{render_notes(self.notes, markup)}".rstrip()

    def as_frame(self, formatted: bool = False) -> pd.DataFrame:
        """The table as a DataFrame.

        Parameters
        ----------
        formatted : bool
            Give the text of the cells as printed, for a spreadsheet or a word processor.

        Returns
        -------
        pandas.DataFrame
            By default a row for each estimate, unrounded: ``model``, ``equation``, ``variable``,
            ``level``, ``n``, ``measure``, ``estimate``, ``conf_low``, ``conf_high``, ``p_value``
            and ``status`` ("", "reference", "aliased" or "not finite").
        """
        if not formatted:
            return self._numbers.copy()
        return pd.DataFrame(self._body, columns=[": ".join(filter(None, h)) for h in self._header])


def regression_table(
    fits: Fits,
    *,
    labels: Labels = None,
    level_labels: LevelLabels = None,
    variables: Sequence[Hashable] | None = None,
    thresholds: bool = False,
    counts: bool = True,
    p_values: bool = True,
    exponentiate: bool = True,
    alpha: float = 0.05,
    interval: Interval = "wald",
    digits: int = 2,
) -> RegressionTable:
    """Odds, rate or hazard ratios with their intervals, laid out for a paper.

    Parameters
    ----------
    fits : Result, or list or dict of Result
        Several are set side by side, under the dict's keys.
    labels : dict, optional
        Names for variables, as in ``{"Infl": "Influence"}``.
    level_labels : dict, optional
        Names for levels, as in ``{"race": {1: "White", 2: "Black"}}``.
    variables : list of str, optional
        Show only the terms made of these.
    thresholds : bool
        Show the thresholds or intercepts too. They are never exponentiated.
    counts : bool
        Show the people at each level; with the successes for `binomial`, and the total count
        for `loglinear`. Sampling weights are not applied.
    p_values : bool
        Show Wald p-values.
    exponentiate : bool
        Give ratios where the link makes them: not for probit, loglog or cauchit, or with
        ``scale=``. Those fits show their coefficients.
    alpha : float
        The intervals have the level 1 - `alpha`.
    interval : {"wald", "profile"}
    digits : int
        Decimal places. An estimate gets more where these would hide it.

    Returns
    -------
    RegressionTable

    Examples
    --------
    >>> fit = catreg.binomial("low ~ group", catreg.datasets.load("birthwt"))
    >>> table = catreg.regression_table(fit)
    >>> table.as_frame()[["level", "n", "estimate"]].round(2)
       level     n  estimate
    0  white  96.0      1.00
    1  black  26.0      2.33
    2  other  67.0      1.89
    """
    if not isinstance(digits, int | np.integer) or not 0 <= digits <= 15:
        raise DataError(f"digits={digits!r} must be a whole number from 0 to 15.")
    named = named_fits(fits)
    naming = Naming.checked(labels, level_labels, (fit._problem for fit in named.values()))
    lines, columns = arrange(
        named,
        naming,
        exponentiate=exponentiate,
        thresholds=thresholds,
        variables=variables,
        alpha=alpha,
        interval=interval,
    )
    sizes = {name: _Sizes.of(fit, counts) for name, fit in named.items()}
    printed = _stubs(lines, naming)
    tiers = [tier for tier in ("model", "equation") if any(getattr(c, tier) for c in columns)]
    counted = _Printed((), {})
    for column in columns:
        own = sizes[column.model].printed
        # Fits share a column of counts for as long as they agree with it.
        if (
            own.heading == counted.heading
            and own.texts | counted.texts == counted.texts | own.texts
        ):
            counted.texts.update(own.texts)
        elif not own.texts.keys().isdisjoint(lines):
            counted = _Printed(own.heading, dict(own.texts))
            printed.append(counted)
        heading = [getattr(column, tier) for tier in tiers]
        heading.append(f"{column.measure} ({100 * (1 - alpha):g}% CI)")
        is_ratio, cells = column.measure != "Coefficient", column.cells.items()
        texts = {line: cell_text(c, is_ratio and bool(line.variables), digits) for line, c in cells}
        printed.append(_Printed(tuple(heading), texts))
        if p_values:
            printed.append(_Printed(("p",), {line: p_value(c.p_value, 3) for line, c in cells}))
    notes = [about(name, fit, naming) for name, fit in named.items()]
    return RegressionTable(
        [column.heading for column in printed],
        [[column.texts.get(line, "") for column in printed] for line in lines],
        _numbers(lines, columns, sizes, naming),
        [*notes, how_to_read(lines, columns, interval, p_values)],
    )


def _stubs(lines: list[Line], naming: Naming) -> list[_Printed]:
    """The columns that name the rows. A variable is named on its first."""
    names = [line.variable_label(naming) for line in lines]
    firsts = {line: name for line, name, last in zip(lines, names, [None, *names]) if name != last}
    levels = {line: line.level_label(naming) for line in lines}
    return [_Printed(("Variable",), firsts), _Printed(("Level",), levels)]


def cell_text(cell: Cell, is_ratio: bool, digits: int) -> str:
    """An estimate with its interval."""
    if cell.status in ("reference", "aliased") or np.isnan(cell.estimate):
        return cell.status
    half_width = (float(cell.conf_high) - float(cell.conf_low)) / 2
    if 0 < half_width < 10.0**-digits:  # add places until the limits differ from the estimate
        digits = min(int(np.ceil(-np.log10(half_width))), digits + 8)

    def text(value: float) -> str:
        if np.isnan(value):
            return "?"
        if np.isinf(value) or (is_ratio and value < 10.0**-digits):
            return f"{value:.1g}"
        return f"{value:z.{digits}f}" if abs(value) < 1e6 else f"{value:.1e}"

    estimate, low, high = map(text, (cell.estimate, cell.conf_low, cell.conf_high))
    if low == high == "?" and cell.status:
        return f"{estimate} ({cell.status})"
    return f"{estimate} ({low}, {high})"


@dataclass(frozen=True)
class _Sizes:
    """How many are at each level of a fit's factors."""

    n: dict[Line, float]
    printed: _Printed

    @classmethod
    def of(cls, fit: Result, wanted: bool) -> "_Sizes":
        problem, sample = fit._problem, fit._problem.sample
        scale = sample.response.scale
        sizes = cls({}, _Printed(({"binary": "Events/N", "count": "Count"}.get(scale, "N"),), {}))
        factors = [
            (role, subterm)
            for role, subterm in problem.design.subterms
            if len(subterm.codings) == 1 and subterm.codings[0].indicators
        ]
        if not wanted or not factors or isinstance(sample, Forgotten):
            return sizes
        variables = [subterm.codings[0].variable for _, subterm in factors]
        tables = sample.all_rows().split(_BLOCK_ROWS).sum(partial(_by_level, variables))
        for (role, subterm), table in zip(factors, tables):
            for (line, _), at_level in zip(lines_of(problem, role, subterm), table.T):
                sizes.n[line] = at_level.sum()
                events = f"{count(at_level[0])}/" * (scale == "binary")
                sizes.printed.texts[line] = events + count(at_level.sum())
        return sizes


def _by_level(variables: list[Expression], rows: Rows) -> Sums:
    factors = [f for variable in variables if isinstance(f := rows.variables[variable], Factor)]
    return Sums(rows.counts.pooled(f.codes, len(f.levels)).values for f in factors)


def _numbers(
    lines: list[Line], columns: list[Column], sizes: Mapping[str, _Sizes], naming: Naming
) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "model": column.model,
            "equation": column.equation,
            "variable": line.variable_label(naming),
            "level": line.level_label(naming),
            "n": sizes[column.model].n.get(line, np.nan),
            "measure": column.measure if line.variables else "Coefficient",
            **column.cells[line]._asdict(),
        }
        for column in columns
        for line in lines
        if line in column.cells
    )
