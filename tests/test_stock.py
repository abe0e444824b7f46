"""The route through statsmodels' own classes."""

import numpy as np
import pandas as pd
import pytest
from helpers import LINKS, assert_same_estimates, fit_model, mixed_frame
from statsmodels.base.model import LikelihoodModelResults

import catreg

STOCK_CLASSES = {
    "loglinear": "GLM",
    "binomial": "GLM",
    "poisson_surrogate": "GLM",
    "continuation_ratio": "GLM",
    "baseline_logit": "MNLogit",
    "proportional_odds": "OrderedModel",
}


@pytest.mark.parametrize("model", STOCK_CLASSES)
def test_both_engines_agree_and_hand_over_the_stock_result(model):
    frame = mixed_frame(250)
    ours, theirs = (
        fit_model(model, "g * flag + k + I(2 * k)", frame, engine=e)
        for e in ("catreg", "statsmodels")
    )
    assert isinstance(ours, LikelihoodModelResults)
    assert_same_estimates(theirs, ours, rtol=1e-6)
    for stock in ours.to_statsmodels(), theirs.to_statsmodels():
        assert type(stock.model).__name__ == STOCK_CLASSES[model]
        if model != "poisson_surrogate":  # there the stock fit has a term for each pattern
            assert stock.llf == pytest.approx(ours.llf)
        stock_errors = np.sort(np.ravel(stock.bse))
        slope_errors = ours.bse[ours.bse.index.str.endswith("k")]
        assert all(np.isclose(stock_errors, error, rtol=1e-4).any() for error in slope_errors)


@pytest.mark.parametrize("link", LINKS)
@pytest.mark.parametrize("model", ["binomial", "continuation_ratio", "proportional_odds"])
def test_every_link_with_an_offset(model, link):
    frame = mixed_frame().assign(shift=lambda f: f.k / 40)
    ours, theirs = (
        fit_model(model, "g + x", frame, link=link, offset="shift", engine=e)
        for e in ("catreg", "statsmodels")
    )
    assert_same_estimates(theirs, ours, rtol=1e-6)


@pytest.mark.parametrize("model", STOCK_CLASSES)
def test_separation_is_refused(model):
    frame = mixed_frame(120)
    frame.loc[frame["g"] == "c", ["y", "events"]] = ["low", 0]
    with pytest.raises(catreg.ConvergenceError, match="engine='catreg'"):
        fit_model(model, "g", frame, engine="statsmodels")


@pytest.mark.parametrize(("factor", "message"), [(0.5, "not whole"), (1e9, "within memory")])
def test_counts_that_cannot_be_expanded(factor, message, housing):
    table = housing.assign(Freq=housing["Freq"] * factor)
    with pytest.raises(catreg.DataError, match=message):
        catreg.baseline_logit("Sat ~ Infl", table, counts="Freq", engine="statsmodels")


def test_the_surrogate_with_twenty_thousand_strata(rng):
    counts = 1 + rng.poisson(3, (20_000, 3))
    table = pd.DataFrame(counts, columns=list("abc")).assign(x=rng.normal(size=20_000))
    surrogate, multinomial = (
        call("a + b + c ~ x", table) for call in (catreg.poisson_surrogate, catreg.baseline_logit)
    )
    assert surrogate.df_resid == 40_000 - 4
    assert catreg.poisson_equivalence(surrogate, multinomial).holds
