"""The summary of a fit."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

from catreg.display import Document, Markup, count, number, p_value, render_notes, render_table
from catreg.errors import listing
from catreg.fitting import wording
from catreg.inference.covariance import Covariance
from catreg.inference.goodness import chi_squared_caveat
from catreg.inference.statistics import Statistics


@dataclass(frozen=True, repr=False)
class Summary(Document):
    """A fit in words and tables. It prints itself, and has ``as_text``, ``as_markdown``,
    ``as_latex`` and ``as_html``."""

    opening: list[str]
    tables: list[pd.DataFrame]
    notes: list[str]

    def render(self, markup: Markup) -> str:
        tables = [render_table(t.columns, t.to_numpy().tolist(), markup) for t in self.tables]
        return "\n\n".join(
            [render_notes(self.opening, markup), *tables, render_notes(self.notes, markup)]
        )


def summarise(
    statistics: Statistics, covariance: Covariance, table: pd.DataFrame, alpha: float
) -> Summary:
    """`table` is the fit's coefficients."""
    estimate = statistics.estimate
    problem, sample = estimate.problem, estimate.problem.sample
    unit = "rows" if problem.model.scale == "count" else "people"
    strata = (
        ""
        if unit == "rows" and sample.strata is None
        else (f" in {count(statistics.n_strata)} strata ({wording.what_forms_strata(problem)})")
    )
    opening = [
        f"{wording.title(problem)}: {problem.formula}",
        wording.what_is_modelled(problem),
        f"{count(statistics.nobs)} {unit}{strata}; "
        f"{count(sample.n_dropped)} rows dropped for missing values.",
    ]
    caveat = chi_squared_caveat(statistics)
    notes = [f"Standard errors are {covariance.description}.", caveat, _criteria(statistics)]
    if estimate.aliased.any():
        aliased = listing(wording.names_where(estimate, estimate.aliased), 8)
        notes.append(f"Aliased with earlier coefficients, and so not estimated: {aliased}.")
    if estimate.signs.any():
        notes.append(wording.separation(estimate))
    if sample.options.engine == "statsmodels":
        notes.append("Fitted by statsmodels' own class.")
    tables = [_coefficients(covariance, table, alpha), _fit(statistics, valid=not caveat)]
    return Summary(opening, tables, [note for note in notes if note])


def _coefficients(covariance: Covariance, table: pd.DataFrame, alpha: float) -> pd.DataFrame:
    estimate = covariance.estimate
    missing = np.where(estimate.aliased, "aliased", "not finite")
    return pd.DataFrame(
        {
            "": [coefficient.label for coefficient in estimate.problem.coefficients],
            "estimate": [number(value) or why for value, why in zip(table["estimate"], missing)],
            "std error": table["std_error"].map(number).to_list(),
            "z" if covariance.df is None else "t": [
                f"{z:.2f}" * (z == z) for z in table["statistic"]
            ],
            "p": table["p_value"].map(p_value).to_list(),
            f"[{50 * alpha:g}%": table["conf_low"].map(number).to_list(),
            f"{100 - 50 * alpha:g}%]": table["conf_high"].map(number).to_list(),
        }
    )


def _fit(statistics: Statistics, valid: bool) -> pd.DataFrame:
    rows = [
        ("Deviance", statistics.deviance, statistics.df_resid, valid),
        ("Pearson X2", statistics.pearson_chi2, statistics.df_resid, valid),
        ("Null deviance", statistics.null_deviance, statistics.null.df_resid, False),
    ]
    cells = [
        (name, f"{value:.3f}", count(df), p_value(stats.chi2.sf(value, df)) if tested else "")
        for name, value, df, tested in rows
    ]
    return pd.DataFrame(cells, columns=["", "value", "df", "p"]).iloc[:, : 4 if valid else 3]


def _criteria(statistics: Statistics) -> str:
    aic, bic = statistics.criterion(2), statistics.criterion(np.log(statistics.nobs))
    if np.isnan(aic):
        return "This fit has no likelihood, so no AIC or BIC."
    return f"Log-likelihood {statistics.llf:.3f}, AIC {aic:.3f}, BIC {bic:.3f}."
