"""Wald tests of linear hypotheses, of whole terms, and of pairs of levels."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats
from statsmodels.stats.contrast import ContrastResults, MultiCompResult, WaldTestResults
from statsmodels.stats.multitest import multipletests

from catreg.arrays import Bools, Floats
from catreg.columns import Factor
from catreg.data.options import as_list
from catreg.engine.design import Role
from catreg.engine.problem import Coefficient
from catreg.errors import DataError, FormulaError, listing
from catreg.formula.coding import read_hypothesis
from catreg.formula.terms import find_term
from catreg.inference.covariance import Covariance
from catreg.linalg import Entries, assemble, row_lengths


class Test(NamedTuple):
    """A test. It is an F test if it has `df_denominator`; `note` says why it has no result."""

    df: float
    statistic: float
    df_denominator: float | None = None
    note: str = ""

    @classmethod
    def of_chi_squared(cls, df: float, statistic: float, df_denominator: float | None) -> "Test":
        return cls(
            df, statistic if df_denominator is None or not df else statistic / df, df_denominator
        )

    @classmethod
    def of_failed_fit(cls, error: Exception) -> "Test":
        return cls(np.nan, np.nan, note=f"the larger fit fails: {error}")

    @property
    def chi_squared(self) -> float:
        return self.statistic * (1 if self.df_denominator is None else self.df)

    @property
    def p_value(self) -> float:
        if self.df_denominator is None:
            return float(stats.chi2.sf(self.statistic, self.df))
        return float(stats.f.sf(self.statistic, self.df, self.df_denominator))


def joint_test(values: Floats, root: Floats, df_denominator: float | None) -> Test:
    """Test that values with covariance root root' are all zero."""
    lengths = row_lengths(root)
    lengths[lengths == 0] = 1
    axes, sizes, _ = np.linalg.svd(root / lengths[:, None], full_matrices=False)
    axes, sizes = axes[:, sizes > 1e-12], sizes[sizes > 1e-12]
    along = axes.T @ (values / lengths)
    if np.linalg.norm(axes @ along - values / lengths) > 1e-6 * (1 + np.linalg.norm(along)):
        note = "the covariance has too low a rank, or the constraints contradict each other"
        return Test(len(values), np.nan, df_denominator, note)
    return Test.of_chi_squared(len(sizes), float(((along / sizes) ** 2).sum()), df_denominator)


def _linear(covariance: Covariance, matrix: Any) -> tuple[Floats, Floats, Bools]:
    """Linear functions of the user's coefficients: values, root, and which can be estimated."""
    estimate = covariance.estimate
    values, root, finite = covariance.of_functions(matrix @ estimate.problem.to_user)
    return values, root, finite & (abs(matrix) @ estimate.aliased == 0)


def user_test(covariance: Covariance, matrix: Any, targets: Floats | float = 0.0) -> Test:
    values, root, estimable = _linear(covariance, matrix)
    if not estimable.all():
        involved = (abs(matrix)[~estimable].sum(axis=0) > 0) & ~covariance.estimate.finite
        names = [c.label for c, at in zip(covariance.estimate.problem.coefficients, involved) if at]
        return Test(len(values), np.nan, covariance.df, f"no finite estimate of {listing(names)}")
    return joint_test(values - targets, root, covariance.df)


def all_zero_test(covariance: Covariance, numbers: Sequence[int]) -> Test:
    """Test that the coefficients with these numbers are zero."""
    picks = Entries.ones(np.arange(len(numbers)), np.array(numbers, int))
    shape = (len(numbers), len(covariance.estimate.aliased))
    return user_test(covariance, assemble([picks], shape))


def _hypothesis(covariance: Covariance, hypothesis: Any) -> tuple[Floats, Floats]:
    return read_hypothesis(hypothesis, [c.label for c in covariance.estimate.problem.coefficients])


def _df(covariance: Covariance, use_t: bool | None, df_resid: float) -> float | None:
    if use_t is None or (use_t and covariance.df is not None):
        return covariance.df
    return df_resid if use_t else None


def t_test(covariance: Covariance, hypothesis: Any, use_t: bool | None, df_resid: float) -> Any:
    matrix, targets = _hypothesis(covariance, hypothesis)
    values, root, estimable = _linear(covariance, matrix)
    effect, error = np.where(estimable, [values, row_lengths(root)], np.nan)
    with np.errstate(divide="ignore", invalid="ignore"):
        statistic = (effect - targets) / error
    if (df := _df(covariance, use_t, df_resid)) is not None:
        return ContrastResults(effect=effect, t=statistic, sd=error, df_denom=df)
    return ContrastResults(
        effect=effect, statistic=statistic, sd=error, df_denom=df_resid, distribution="norm"
    )


def wald_test(covariance: Covariance, hypothesis: Any, use_f: bool | None, df_resid: float) -> Any:
    test = user_test(covariance, *_hypothesis(covariance, hypothesis))
    if test.note:
        raise DataError(
            f"There is no Wald test here: {test.note}. Compare two fits with catreg.anova."
        )
    chi2 = test.chi_squared
    if (df := _df(covariance, use_f, df_resid)) is not None:
        return ContrastResults(F=chi2 / test.df, df_denom=df, df_num=test.df)
    return ContrastResults(
        chi2=chi2, df_denom=test.df, statistic=chi2, distribution="chi2", distargs=(test.df,)
    )


def term_label(coefficient: Coefficient) -> str:
    return "scale:" * (coefficient.role == Role.SCALE) + coefficient.term.name


def _adjusted(p_values: Floats, method: str) -> Floats:
    adjusted, known = np.full(len(p_values), np.nan), ~np.isnan(p_values)
    if known.any():
        with np.errstate(divide="ignore"):
            adjusted[known] = multipletests(p_values[known], method=method)[1]
    return adjusted


def wald_test_terms(
    covariance: Covariance,
    skip_single: bool,
    extra_constraints: Iterable[tuple[str, Any]],
    combine_terms: Iterable[str],
    method: str | None,
) -> Any:
    estimate = covariance.estimate
    members: dict[str, list[int]] = {}
    for number, coefficient in enumerate(estimate.problem.coefficients):
        members.setdefault(term_label(coefficient), []).extend(
            [] if estimate.aliased[number] else [number]
        )
    groups = [
        (name, found) for name, found in members.items() if not (skip_single and len(found) == 1)
    ]
    groups += [
        (part, [n for name in members if part in name for n in members[name]])
        for part in combine_terms
    ]
    tests = [(name, all_zero_test(covariance, found)) for name, found in groups]
    tests += [
        (name, user_test(covariance, *_hypothesis(covariance, r))) for name, r in extra_constraints
    ]
    table = pd.DataFrame(
        [(test.statistic, test.p_value, test.df) for _, test in tests],
        index=[name for name, _ in tests],
        columns=["statistic", "pvalue", "df_constraint"],
    )
    if covariance.df is not None:
        table["df_denom"] = covariance.df
    if method is not None:
        table[f"pvalue-{method}"] = _adjusted(
            table["pvalue"].where(table.index != "Intercept").to_numpy(), method
        )
    return _TermTests(None, "chi2" if covariance.df is None else "F", None, table=table)


class _TermTests(WaldTestResults):
    @property
    def col_names(self) -> list[str]:
        return [*super().col_names, *(c for c in self.table.columns if c.startswith("pvalue-"))]


def t_test_pairwise(
    covariance: Covariance,
    name: str,
    method: str | Sequence[str],
    alpha: float,
    labels: Sequence[str] | None,
) -> Any:
    problem = covariance.estimate.problem
    term = find_term(name, problem.formula.terms)
    factor = problem.sample.variables[term.variables[0]]
    if len(term.variables) > 1 or not isinstance(factor, Factor):
        raise FormulaError(f"{name!r} is not a single factor, so it has no pairs of levels.")
    labels = [str(level) for level in (factor.levels if labels is None else labels)]
    if len(labels) != len(factor.levels):
        raise DataError(f"factor_labels= needs a name for each of {listing(factor.levels)}.")
    (coding,) = next(s.codings for _, s in problem.design.subterms if s.term == term)
    assert coding.weights is not None
    by_level = np.zeros((coding.n_levels, len(coding.suffixes)))
    by_level[coding.weights.rows, coding.weights.columns] = coding.weights.values
    first, second = np.triu_indices(coding.n_levels, 1)
    equations: dict[str, list[int]] = {}
    for number, coefficient in enumerate(problem.coefficients):
        if coefficient.term == term and coefficient.role != Role.SCALE:
            equations.setdefault(coefficient.equation, []).append(number)
    matrix: Floats = np.zeros((len(equations), len(first), len(problem.coefficients)))
    for contrasts, numbers in zip(matrix, equations.values()):
        contrasts[:, numbers] = by_level[second] - by_level[first]
    matrix = matrix.reshape(-1, matrix.shape[-1])
    names = [
        f"{equation}{':' * bool(equation)}{labels[b]}-{labels[a]}"
        for equation in equations
        for a, b in zip(first, second)
    ]
    contrasts = t_test(covariance, matrix, None, np.inf)
    frame = contrasts.summary_frame(xname=names, alpha=alpha)
    for correction in as_list(method):
        frame[f"pvalue-{correction}"] = _adjusted(np.atleast_1d(contrasts.pvalue), correction)
        frame[f"reject-{correction}"] = frame[f"pvalue-{correction}"] < alpha
    return _Pairs(
        result_frame=frame,
        contrasts=contrasts,
        term=term.name,
        contrast_labels=names,
        term_encoding_matrix=by_level,
    )


class _Pairs(MultiCompResult):
    result_frame: pd.DataFrame

    def __repr__(self) -> str:
        return self.result_frame.to_string()
