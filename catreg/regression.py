"""The models."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from typing import Any, Literal, TypeAlias, TypeVar, Unpack

import numpy as np

from catreg.data.intake import take_in
from catreg.data.options import CommonOptions, Options, as_list
from catreg.engine.models import Model
from catreg.engine.problem import Problem
from catreg.errors import DataError
from catreg.fitting.result import Result, fit
from catreg.formula.terms import find_term
from catreg.threads import quiet_blas

Link: TypeAlias = Literal["logit", "probit", "cloglog", "loglog", "cauchit"]
Slopes: TypeAlias = bool | Sequence[str]
_Call = TypeVar("_Call", bound=Callable[..., Result])

_SHARED_DOCS = {
    "{formula, data}": """formula : str
        A patsy formula, in which ``.`` is all other columns. The left side is the response, or
        a sum of count columns. It is Python code: take none from strangers.
    data : DataFrame
        A pandas, Polars or Arrow frame, or a lazy Polars, DuckDB or Dask one.""",
    "{link}": """link : {"logit", "probit", "cloglog", "loglog", "cauchit"}""",
    "{separate_slopes}": """separate_slopes : bool or list of str
        Whether each equation has slopes of its own; or the terms for which it does.""",
    "{reference}": """reference : label, optional
        The level that the others are compared with. By default, the first.""",
    "{common}": """Other Parameters
    ----------------
    counts : str, optional
        The column that says how many people each row stands for.
    levels : list, optional
        The levels of the response, in order.
    aggregate : list of str, optional
        The columns whose combinations are the strata of the deviance.
    offset : str, optional
        A column to add to x b. Not for nominal responses.
    firth : bool, default False
        Bias-reduced estimates, which are always finite. Not for `proportional_odds` or
        `poisson_surrogate`.
    cov_type : {"nonrobust", "HC0", "quasi"}
    cluster : str, optional
        A column within whose values people may be dependent.
    survey : Survey, optional
        A sampling design.
    maxiter : int, default 200
    engine : {"catreg", "statsmodels"}
        "statsmodels" has the stock class do the fitting.

    Returns
    -------
    Result""",
}


def _documented(call: _Call) -> _Call:
    for placeholder, text in _SHARED_DOCS.items():
        # Python 3.13 strips a docstring's indentation, so match whatever is there.
        indented = "\n    Parameters" in (call.__doc__ or "")
        call.__doc__ = (call.__doc__ or "").replace(
            placeholder, text if indented else text.replace("\n    ", "\n")
        )
    return call


def _fit(
    model: Model,
    text: str,
    data: Any,
    options: Options,
    slopes: Slopes = True,
    scale: str | None = None,
) -> Result:
    if options.offset is not None and model.scale == "nominal":
        raise DataError(
            f"{model.name} takes no offset=: it would belong to no one level. Make it a term."
        )
    if options.firth and not model.allows_firth:
        raise DataError(
            f"{model.name} has no firth=True. Use it with baseline_logit, continuation_ratio or "
            "adjacent_category."
        )
    formula, scale_terms, sample = take_in(text, data, model.scale, options, scale)
    separate = (
        bool(slopes)
        if isinstance(slopes, bool | np.bool_)
        else (frozenset(find_term(name, formula.terms) for name in as_list(slopes)) or False)
    )
    with quiet_blas(sample.rows.size):
        return fit(
            Problem(replace(model, separate=separate, scale_terms=scale_terms), formula, sample)
        )


@_documented
def loglinear(
    formula: str, data: Any, *, exposure: Hashable | None = None, **options: Unpack[CommonOptions]
) -> Result:
    """Fit a Poisson loglinear model, log mu = x b, to the count column on the left side.

    Parameters
    ----------
    {formula, data}
    exposure : str, optional
        A positive column that the mean is proportional to.

    {common}

    Examples
    --------
    >>> housing = catreg.datasets.load("housing")
    >>> fit = catreg.loglinear("Freq ~ Infl * Type * Cont + Sat", housing)
    >>> round(fit.deviance, 3), fit.df_resid
    (217.456, 46)
    """
    return _fit(Model("loglinear"), formula, data, Options.read(options, exposure=exposure))


@_documented
def poisson_surrogate(
    formula: str, data: Any, *, reference: Any = None, **options: Unpack[CommonOptions]
) -> Result:
    """Fit the loglinear model that a response formula implies.

    It has a free term for each stratum, and the response crossed with each term.

    Parameters
    ----------
    {formula, data}
    {reference}

    {common}

    Examples
    --------
    >>> housing = catreg.datasets.load("housing")
    >>> fit = catreg.poisson_surrogate("Sat ~ Infl + Type + Cont", housing, counts="Freq")
    >>> round(fit.deviance, 3), fit.df_resid
    (38.662, 34)
    """
    return _fit(
        Model("poisson_surrogate", reference=reference), formula, data, Options.read(options)
    )


@_documented
def binomial(
    formula: str,
    data: Any,
    *,
    success: Any = None,
    link: Link = "logit",
    **options: Unpack[CommonOptions],
) -> Result:
    """Fit g(P(Y in success)) = x b.

    Parameters
    ----------
    {formula, data}
    success : label or list, optional
        The levels that count as success. Needed unless the response is boolean, 0/1, two wide
        columns (the first), or an ordered Categorical of two levels (the last).
    {link}

    {common}

    Examples
    --------
    >>> housing = catreg.datasets.load("housing")
    >>> fit = catreg.binomial("Sat ~ Infl + Type + Cont", housing, counts="Freq", success="High")
    >>> round(fit.deviance, 3), fit.df_resid
    (27.294, 17)
    """
    return _fit(Model("binomial", link), formula, data, Options.read(options, success=success))


@_documented
def continuation_ratio(
    formula: str,
    data: Any,
    *,
    link: Link = "logit",
    reverse: bool = False,
    separate_slopes: Slopes = True,
    **options: Unpack[CommonOptions],
) -> Result:
    """Fit g(P(Y = j given Y >= j)) = a_j + x b_j.

    Parameters
    ----------
    {formula, data}
    {link}
    reverse : bool
        Model P(Y = j given Y <= j), from the top level down.
    {separate_slopes}

    {common}

    Examples
    --------
    >>> housing = catreg.datasets.load("housing")
    >>> fit = catreg.continuation_ratio("Sat ~ Infl + Type + Cont", housing, counts="Freq")
    >>> round(fit.deviance, 3), fit.df_resid
    (38.105, 34)
    """
    model = Model("continuation_ratio", link, reverse=reverse)
    return _fit(model, formula, data, Options.read(options), separate_slopes)


@_documented
def baseline_logit(
    formula: str, data: Any, *, reference: Any = None, **options: Unpack[CommonOptions]
) -> Result:
    """Fit the multinomial logit, log(p_j / p_reference) = x b_j.

    Parameters
    ----------
    {formula, data}
    {reference}

    {common}

    Examples
    --------
    >>> housing = catreg.datasets.load("housing")
    >>> fit = catreg.baseline_logit("Sat ~ Infl + Type + Cont", housing, counts="Freq")
    >>> round(fit.deviance, 3), fit.df_resid
    (38.662, 34)
    """
    return _fit(Model("baseline_logit", reference=reference), formula, data, Options.read(options))


@_documented
def proportional_odds(
    formula: str,
    data: Any,
    *,
    link: Link = "logit",
    separate_slopes: Slopes = False,
    scale: str | None = None,
    **options: Unpack[CommonOptions],
) -> Result:
    """Fit the cumulative model g(P(Y <= j)) = t_j - x b.

    Parameters
    ----------
    {formula, data}
    {link}
    {separate_slopes}
    scale : str, optional
        A formula ``"~ terms"`` for z; t_j - x b is then divided by exp(z c).

    {common}

    Examples
    --------
    >>> housing = catreg.datasets.load("housing")
    >>> fit = catreg.proportional_odds("Sat ~ Infl + Type + Cont", housing, counts="Freq")
    >>> round(fit.deviance, 3), fit.df_resid
    (47.728, 40)
    """
    model = Model("proportional_odds", link)
    return _fit(model, formula, data, Options.read(options), separate_slopes, scale)


@_documented
def adjacent_category(
    formula: str, data: Any, *, separate_slopes: Slopes = False, **options: Unpack[CommonOptions]
) -> Result:
    """Fit log(p_{j+1} / p_j) = a_j + x b.

    Parameters
    ----------
    {formula, data}
    {separate_slopes}

    {common}

    Examples
    --------
    >>> housing = catreg.datasets.load("housing")
    >>> fit = catreg.adjacent_category("Sat ~ Infl + Type + Cont", housing, counts="Freq")
    >>> round(fit.deviance, 3), fit.df_resid
    (48.509, 40)
    """
    return _fit(Model("adjacent_category"), formula, data, Options.read(options), separate_slopes)
