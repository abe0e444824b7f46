"""The table for a paper."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from catreg.columns import Factor
from catreg.data.rows import Rows, Sums
from catreg.data.sample import Forgotten
from catreg.display import Document, Markup, count, p_value, render_notes, render_table
from catreg.errors import DataError
from catreg.fitting import wording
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

_BLOCK_ROWS = 1 << 18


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
    variable = [line.variable_label(naming) for line in lines]
    printed: list[tuple[tuple[str, ...], list[str]]] = [
        (("Variable",), [v * (v != before) for v, before in zip(variable, [None, *variable])]),
        (("Level",), [line.level_label(naming) for line in lines]),
    ]
    counted: dict[Line, str] = {}
    counts_at = None
    for column in columns:
        own = sizes[column.model]
        texts = {line: own.text[line] for line in lines if line in own.text}
        # Fits share a column of counts for as long as they agree with it.
        if texts and (
            counts_at is None
            or printed[counts_at][0] != (own.heading,)
            or any(counted.get(line, text) != text for line, text in texts.items())
        ):
            counted, counts_at = {}, len(printed)
            printed.append(((own.heading,), []))
        if texts and counts_at is not None:
            counted |= texts
            printed[counts_at][1][:] = [counted.get(line, "") for line in lines]
        above = tuple(filter(None, (column.model, column.equation)))
        heading = f"{column.measure} ({100 * (1 - alpha):g}% CI)"
        cells = [column.cells.get(line) for line in lines]
        is_ratio = [column.measure != "Coefficient" and bool(line.variables) for line in lines]
        texts_of = ["" if c is None else cell_text(c, r, digits) for c, r in zip(cells, is_ratio)]
        printed.append(((*above, heading), texts_of))
        if p_values:
            printed.append((("p",), ["" if c is None else p_value(c.p_value, 3) for c in cells]))
    notes = [_about(name, fit, naming) for name, fit in named.items()]
    notes.append(_how_to_read(named, lines, columns, interval, p_values))
    return RegressionTable(
        [heading for heading, _ in printed],
        [list(row) for row in zip(*(texts for _, texts in printed))],
        _numbers(lines, columns, sizes, naming),
        notes,
    )


def cell_text(cell: Cell, is_ratio: bool, digits: int) -> str:
    """An estimate with its interval."""
    if cell.status in ("reference", "aliased") or np.isnan(cell.estimate):
        return cell.status
    values = np.array([cell.estimate, cell.conf_low, cell.conf_high])
    with np.errstate(invalid="ignore"):
        sizes = np.append(values[2] - values[1], values if is_ratio else [])
    # Add places until the limits differ, and no ratio reads as zero.
    least = sizes[sizes > 0].min(initial=1)
    places = max(digits, min(int(np.ceil(-np.log10(least))), digits + 4))

    def text(value: float) -> str:
        if np.isnan(value) or np.isinf(value) or (value == 0 and is_ratio):
            return "?" if np.isnan(value) else f"{value:g}"
        plain = abs(value) < 1e6 and not (is_ratio and value < 10.0**-places)
        return f"{value:z.{places}f}" if plain else f"{value:.1e}"

    estimate, low, high = map(text, values)
    return (
        f"{estimate} ({cell.status or '?'})"
        if low == high == "?"
        else f"{estimate} ({low}, {high})"
    )


@dataclass(frozen=True)
class _Sizes:
    """How many are at each level of a fit's factors."""

    heading: str
    n: dict[Line, float]
    text: dict[Line, str]

    @classmethod
    def of(cls, fit: Result, wanted: bool) -> "_Sizes":
        problem, sample = fit._problem, fit._problem.sample
        scale = sample.response.scale
        sizes = cls({"binary": "Events/N", "count": "Count"}.get(scale, "N"), {}, {})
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
                sizes.text[line] = events + count(at_level.sum())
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


def _about(name: str, fit: Result, naming: Naming) -> str:
    """What was fitted, to whom, and which way its estimates point."""
    problem, response = fit._problem, fit._problem.sample.response
    model, levels = problem.model, naming.response_levels(problem)
    y = naming.variable(response.name)
    if model.scale == "count":
        meaning = f"a higher mean of {y}"
    elif model.scale == "binary":
        meaning = (
            f"that {levels[0] if response.shape == 'wide' else f'{y} = {levels[0]}'} is likelier"
        )
    elif model.scale == "nominal":
        meaning = f"that a level of {y} is likelier against {levels[model.reference_level(response.levels)]}"
    elif model.name == "continuation_ratio":
        beyond = "lower" if model.reverse else "higher"
        meaning = f"that stopping at a level of {y} is likelier than going {beyond}"
    else:
        meaning = f"higher levels of {y}, towards {levels[-1]}"
    facts = [f"{count(fit.nobs)} {'rows' if model.scale == 'count' else 'people'}"]
    if fit.n_dropped:
        facts.append(f"{count(fit.n_dropped)} rows dropped for missing values")
    if np.isfinite(fit.aic):
        facts.append(f"AIC {fit.aic:.1f}")
    note = f"{wording.title(problem)} ({'; '.join(facts)}). Larger estimates mean {meaning}."
    if fit.cov_type != "nonrobust":
        note += f" Standard errors are {fit._covariance.description}."
    for _, subterm in problem.design.subterms:
        if subterm.codings and all(len(c.suffixes) == c.n_levels for c in subterm.codings):
            note += (
                f" {subterm.term.name} has no reference level, so its rows are baselines and not "
                "comparisons."
            )
    return f"{name}: {note}" if name else note


def _how_to_read(
    fits: Mapping[str, Result],
    lines: list[Line],
    columns: list[Column],
    interval: Interval,
    p_values: bool,
) -> str:
    statuses = {c.cells[line].status for c in columns for line in lines if line in c.cells}
    interacts = any(len(t.variables) > 1 for f in fits.values() for t in f._problem.formula.terms)
    sentences = {
        "Intervals are Wald's."
        if interval == "wald"
        else "Intervals are by profile likelihood.": True,
        "The p-values are Wald's.": p_values and interval != "wald",
        "Thresholds and intercepts are on the scale of the link.": not lines[-1].variables,
        "Where variables interact, the rows of each hold with the others at their reference level "
        "or zero, and the interaction's rows say how that changes.": interacts,
        "An aliased row is redundant, given the others.": "aliased" in statuses,
        "Some estimates are not finite: a cell is empty, or the predictors separate the "
        "response.": "not finite" in statuses,
    }
    return " ".join(sentence for sentence, applies in sentences.items() if applies)
