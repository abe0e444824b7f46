"""``python -m catreg``: the housing and price tables, reproduced from real fits."""

from collections.abc import Callable
from functools import partial
from typing import Any

import pandas as pd

import catreg
from catreg.display import count, render_table, render_text

_ADDITIVE = "Sat ~ Infl + Type + Cont"
_ENGINES: tuple[Any, ...] = ("catreg", "statsmodels")
_Call = Callable[..., catreg.Result]


def _say(text: str) -> None:
    print(f"\n{render_text(text, 'text')}")


def _deviances(data: pd.DataFrame, models: list[tuple[str, _Call, str]]) -> None:
    rows = []
    for name, call, formula in models:
        fits = [call(formula, data, counts="Freq", engine=engine) for engine in _ENGINES]
        rows.append(
            [name, *(cell for fit in fits for cell in (f"{fit.deviance:.3f}", fit.df_resid))]
        )
    header = ["deviance by engine", *(cell for engine in _ENGINES for cell in (engine, "df"))]
    print(f"\n{render_table(header, rows, 'text')}")


def _equivalence(poisson: catreg.Result, multinomial: catreg.Result) -> None:
    _say(f"Poisson {poisson.formula!r} against multinomial {multinomial.formula!r}:")
    print(catreg.poisson_equivalence(poisson, multinomial))


def _housing() -> None:
    data = catreg.datasets.load("housing")
    surrogate, baseline = (
        partial(call, data=data, counts="Freq")
        for call in (catreg.poisson_surrogate, catreg.baseline_logit)
    )
    null, additive = baseline("Sat ~ 1"), baseline(_ADDITIVE)
    print(f"HOUSING: {len(data)} cells, {len(null.observed)} strata, {null.nobs:,} people")
    _deviances(
        data,
        [
            ("no association, surrogate Poisson", catreg.poisson_surrogate, "Sat ~ 1"),
            ("no association, baseline logit", catreg.baseline_logit, "Sat ~ 1"),
            ("additive, surrogate Poisson", catreg.poisson_surrogate, _ADDITIVE),
            ("additive, baseline logit", catreg.baseline_logit, _ADDITIVE),
            (
                "binomial, High against the rest",
                partial(catreg.binomial, success="High"),
                _ADDITIVE,
            ),
            ("continuation ratio, a regression per stage", catreg.continuation_ratio, _ADDITIVE),
            ("proportional odds", catreg.proportional_odds, _ADDITIVE),
        ],
    )
    pooled = null.sufficient_statistics().iloc[0]
    totals = ", ".join(map(count, pooled))
    expected = null.observed.sum(axis=1).to_numpy()[:, None] * (pooled / null.nobs).to_numpy()
    _say(
        f"No association depends only on the pooled totals ({totals}). "
        "Its fitted counts are stratum total x pooled share, to within "
        f"{abs(null.fittedvalues.to_numpy() - expected).max():.0e}."
    )
    _equivalence(surrogate("Sat ~ 1"), null)
    _equivalence(surrogate(_ADDITIVE), additive)
    _equivalence(catreg.loglinear("Freq ~ Sat * (Infl + Type + Cont)", data), additive)
    _say("Fitted probabilities of the additive model, by stratum:")
    shares = additive.fittedvalues.div(additive.observed.sum(axis=1), axis=0)
    print(shares.reset_index().to_string(index=False, float_format="{:.3f}".format))


def _price() -> None:
    data = catreg.datasets.load("price")
    _say(
        "PRICE: only the margins are known, and the cells are constructed to have them. The fitted "
        "values depend on nothing else; the deviances are those of the constructed cells."
    )
    formula = "Response ~ 1"
    _deviances(
        data,
        [
            (
                "no association, surrogate Poisson (constructed cells)",
                catreg.poisson_surrogate,
                formula,
            ),
            ("no association, baseline logit (constructed cells)", catreg.baseline_logit, formula),
        ],
    )
    poisson = catreg.loglinear("Freq ~ Price + Response", data)
    multinomial = catreg.baseline_logit(formula, data, counts="Freq")
    by_cell = data.assign(fitted=poisson.fittedvalues).pivot(
        index="Price", columns="Response", values="fitted"
    )
    for name, fitted in ("Poisson", by_cell), ("Multinomial", multinomial.fittedvalues):
        _say(f"{name} fitted counts:")
        print(
            fitted.reset_index()
            .rename_axis(columns=None)
            .to_string(index=False, float_format="{:.3f}".format)
        )
    _equivalence(poisson, multinomial)
    print("(The deviances are those of the constructed cells.)")


def main() -> None:
    """Print both reproductions."""
    _housing()
    _price()


if __name__ == "__main__":
    main()
