"""Each analysis, for every model and shape of data, against reference/analysis.R."""

import numpy as np
import pytest
from scipy import stats
from trial import CASES, MODELS, fitted, from_r, load, near

import catreg

every_case = pytest.mark.parametrize(("name", "shape"), CASES)
every_model = pytest.mark.parametrize("name", MODELS)


def check_estimates(table, want):
    assert table["estimate"].to_numpy() == near(np.atleast_1d(want["estimate"]))
    assert table["std_error"].to_numpy() == near(np.atleast_1d(want["std_error"]))


@every_case
@pytest.mark.parametrize("covariance", ["nonrobust", "HC0", "cluster", "survey"])
def test_estimates_and_standard_errors(name, shape, covariance):
    fit, want = fitted(name, shape, covariance), from_r(name)
    assert dict(fit.params) == near(want["survey_params" if covariance == "survey" else "params"])
    assert dict(fit.bse) == near(want["bse"][covariance])


@every_case
def test_quasi_scales_the_errors_and_makes_f_tests(name, shape):
    fit, want = fitted(name, shape, "quasi"), from_r(name)
    assert fit.scale == near(want["dispersion"])
    assert dict(fit.bse / fit.scale**0.5) == near(want["bse"]["nonrobust"])
    df, change = want["anova"]["a:x"]
    f = change / df / want["dispersion"]
    table = fit.drop1()
    assert table.loc["a:x"].to_numpy()[:3] == near([df, f, stats.f.sf(f, df, fit.df_resid)])
    assert table["aic"].isna().all()
    assert "F tests" in table.attrs["note"]


@every_case
def test_terms_are_tested_by_likelihood_ratio(name, shape):
    fit, want = fitted(name, shape), from_r(name)["anova"]
    table, dropped = fit.anova(), fit.drop1()
    for term, figures in want.items():
        assert table.loc[term, ["df", "statistic"]].to_numpy() == near(figures)
    assert list(dropped.index) == ["b", "a:x"] + ["scale:b"] * (name == "scaled")
    df, change = want["a:x"]
    assert dropped.loc["a:x", "aic"] == near(fit.aic + change - 2 * df)
    smaller = fit.update(". ~ . - a:x")
    assert smaller.add1("~ a * x").loc["a:x", ["df", "statistic", "aic"]].to_numpy() == near(
        [df, change, fit.aic]
    )
    apart = fitted(name, "rows", terms="a + b + x")
    assert catreg.anova(apart, fit).loc[1, ["df", "statistic"]].to_numpy() == near([df, change])


@every_model
@pytest.mark.parametrize("covariance", ["HC0", "cluster", "survey"])
def test_robust_fits_test_terms_by_wald(name, covariance):
    fit = fitted(name, "rows", covariance)
    df, chi2 = from_r(name)["wald"][covariance]
    want = near([df, chi2 / df if covariance == "survey" else chi2])
    smaller = fit.update("~ a + b + x")
    for table, row in [
        (fit.anova(), "a:x"),
        (fit.drop1(), "a:x"),
        (smaller.add1("a:x"), "a:x"),
        (catreg.anova(fitted(name, "rows", covariance, "a + b + x"), fit), 1),
    ]:
        assert table.loc[row, ["df", "statistic"]].to_numpy() == want
        assert "Wald" in table.attrs["note"]
    assert fit.wald_test_terms().table.loc["a:x", ["df_constraint", "statistic"]].to_numpy() == want


@pytest.mark.parametrize(("name", "shape"), [c for c in CASES if from_r(c[0])["parallel"]])
def test_parallel_slopes(name, shape):
    table = fitted(name, shape, terms="a + b + x").parallel_test()
    for term, figures in from_r(name)["parallel"].items():
        assert table.loc[term, ["df", "statistic"]].to_numpy() == near(figures)


@every_model
def test_profile_limits(name):
    fit = fitted(name, "rows" if name == "loglinear" else "long")
    table = fit.coefficients(interval="profile").set_index(fit.params.index)
    for label, limits in from_r(name)["profile"].items():
        assert table.loc[label, ["conf_low", "conf_high"]].to_numpy(float) == near(limits)


@every_case
def test_predictions_and_effects(name, shape):
    fit, want = fitted(name, shape), from_r(name)
    check_estimates(fit.predictions(load()[:3]), want["first_rows"])
    check_estimates(fit.predictions(at={"x": 2}, by="b"), want["x_at_2_by_b"])
    if name not in ("loglinear", "logit", "probit", "baseline", "surrogate"):
        check_estimates(fit.predictions(load()[:3], cumulative=True), want["cumulative"])
    check_estimates(fit.marginal_effects("x"), want["slope"])
    for kind, contrast in ("difference", "q - p"), ("ratio", "q / p"):
        table = fit.marginal_effects("a", kind=kind)
        check_estimates(table[table["contrast"] == contrast], want[kind])


@every_case
def test_survey_averages_are_weighted(name, shape):
    fit, want = fitted(name, shape, "survey"), from_r(name)["survey_average"]
    check_estimates(fit.predictions(by=[]), want)
    check_estimates(fit.predictions(load(), by=[]), want)


@pytest.mark.parametrize(("name", "shape"), [c for c in CASES if c[1] != "rows"] + CASES[:1])
def test_influence_and_residuals(name, shape):
    fit, want = fitted(name, shape), from_r(name)
    for column, values in fit.influence()[:6].items():
        assert values.to_numpy() == near(want[column])
    standardised = fit.residuals("standardised").to_numpy()
    assert standardised.reshape(len(standardised), -1)[:6, 0] == near(want["standardised"])
    assert (fit.residuals("pearson").to_numpy() ** 2).sum() == near(fit.pearson_chi2)
    assert (fit.residuals("deviance").to_numpy() ** 2).sum() == near(fit.deviance)


@every_case
def test_quantile_residuals_are_normal_and_seeded(name, shape):
    fit = fitted(name, shape)
    values = fit.residuals("quantile", rng=1)
    assert values.equals(fit.residuals("quantile", rng=1))
    assert not values.equals(fit.residuals("quantile", rng=2))
    if name != "loglinear":  # the counts are overdispersed
        assert stats.kstest(values.to_numpy().ravel(), "norm").pvalue > 0.01
