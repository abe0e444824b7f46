"""Comparisons between fits."""

from itertools import pairwise

import numpy as np
import pandas as pd

from catreg.display import NotedFrame
from catreg.errors import DataError
from catreg.fitting import wording
from catreg.fitting.result import Result
from catreg.inference.equivalence import Equivalence, check_equivalence
from catreg.inference.nesting import check_comparable, describe_tests, nested_test, tests_frame
from catreg.inference.wald import Test


def _check_fits(*fits: object) -> None:
    for fit in fits:
        if not isinstance(fit, Result):
            raise DataError(
                f"This compares catreg fits, given one by one, not a {type(fit).__name__}."
            )


def anova(*fits: Result) -> pd.DataFrame:
    """The analysis of deviance: test each fit against the one before it.

    Parameters
    ----------
    *fits : Result
        Two or more fits to the same people. Of each neighbouring pair, one must be a special
        case of the other.

    Returns
    -------
    pandas.DataFrame
        A row for each fit: ``df_resid``, ``deviance``, ``df``, ``statistic`` and ``p_value``.
        Its note names the test, which is a likelihood-ratio test unless the fits' covariance
        makes that wrong.

    Examples
    --------
    >>> housing = catreg.datasets.load("housing")
    >>> fit = catreg.baseline_logit("Sat ~ Infl + Type + Cont", housing, counts="Freq")
    >>> float(catreg.anova(fit.update("~ 1"), fit).loc[1, "statistic"].round(2))
    178.79
    """
    _check_fits(*fits)
    if len(fits) < 2:
        raise DataError("anova() compares two fits or more. For one fit's terms, call fit.anova().")
    fullest = max(fits, key=lambda fit: fit._estimate.n_parameters)
    tests = {"0": Test(np.nan, np.nan)}
    for pair in pairwise(fits):
        small, large = sorted(pair, key=lambda fit: fit._estimate.n_parameters)
        check_comparable(small._estimate, large._estimate)
        reference = fullest if large.cov_type == "quasi" else large
        tests[str(len(tests))] = nested_test(
            small._estimate, large._estimate, reference._covariance
        )
    sizes = pd.DataFrame(
        [(fit.df_resid, fit.deviance) for fit in fits], columns=["df_resid", "deviance"]
    )
    formulas = " ".join(
        f"({i}) {wording.specification(fit._problem)}." for i, fit in enumerate(fits)
    )
    table = sizes.join(tests_frame(tests).reset_index(drop=True))
    return NotedFrame.of(table, f"{describe_tests(fullest._problem)} {formulas}")


def poisson_equivalence(poisson_fit: Result, multinomial_fit: Result) -> Equivalence:
    """Check that a Poisson fit and a multinomial fit are the same model.

    Their cells are lined up, and their fitted counts, deviances and df compared.

    Parameters
    ----------
    poisson_fit : Result
        From `loglinear` or `poisson_surrogate`.
    multinomial_fit : Result
        From `baseline_logit`, on the same people in any shape.

    Returns
    -------
    Equivalence
        With ``holds``, ``max_fitted_difference``, ``deviance_difference`` and ``reason``.

    Examples
    --------
    >>> housing = catreg.datasets.load("housing")
    >>> poisson = catreg.loglinear("Freq ~ Infl * Type * Cont + Sat * Infl", housing)
    >>> multinomial = catreg.baseline_logit("Sat ~ Infl", housing, counts="Freq")
    >>> catreg.poisson_equivalence(poisson, multinomial).holds
    True
    """
    _check_fits(poisson_fit, multinomial_fit)
    return check_equivalence(poisson_fit._statistics, multinomial_fit._estimate)
