"""The methods that a result inherits from statsmodels, against the stock classes."""

import io

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from statsmodels.genmod import families
from statsmodels.tools.numdiff import approx_fprime
from trial import CASES, MODELS, fitted, load, near

import catreg

HYPOTHESIS = "a[T.q] = a[T.r], x = 0.2"


@pytest.fixture(params=["nonrobust", "HC0", "quasi"])
def pair(request):
    """catreg's fit and the stock one."""
    formula, kind = "count ~ a + b + x", request.param
    stock = smf.glm(formula, load(), family=families.Poisson(), exposure=load()["expo"])
    options = {"scale": "X2", "use_t": True} if kind == "quasi" else {"cov_type": kind}
    ours = catreg.loglinear(formula, load(), exposure="expo", cov_type=kind)
    return ours, stock.fit(tol=1e-13, **options)


def test_wald_tests_match_stock(pair):
    for hypothesis in HYPOTHESIS, np.eye(5)[1:3], (np.eye(5)[4], [0.1]):
        got, want = (fit.t_test(hypothesis).summary_frame() for fit in pair)
        assert list(got.columns) == list(want.columns)
        assert got.to_numpy() == near(want)
        for name, options in ("wald_test", {"scalar": True}), ("f_test", {}):
            got, want = (getattr(fit, name)(hypothesis, **options) for fit in pair)
            assert [got.statistic, got.pvalue] == near([want.statistic, want.pvalue])
            assert str(got).split(":")[0] == str(want).split(":")[0]
    got, want = (fit.wald_test_terms(scalar=True, combine_terms=["b"]) for fit in pair)
    assert got.table.to_numpy(float) == near(want.table)
    assert "df constraint" in str(got)
    got, want = (fit.t_test_pairwise("a", ["hs", "bonferroni"]).result_frame for fit in pair)
    pd.testing.assert_frame_equal(got, want, rtol=1e-6)


def test_covariances_and_limits_match_stock(pair):
    ours, stock = pair
    rows = np.arange(10).reshape(2, 5)
    matrix = stock.cov_params().to_numpy()
    assert ours.cov_params().to_numpy() == near(matrix)
    assert ours.cov_params(r_matrix=rows) == near(rows @ matrix @ rows.T)
    assert ours.cov_params(r_matrix=rows, other=rows[:1]) == near(rows @ matrix @ rows[:1].T)
    for column in [1, 4], ["a[T.q]", "x"]:
        assert ours.cov_params(column=column) == near(matrix[np.ix_([1, 4], [1, 4])])
    assert ours.cov_params(column="x") == near(matrix[4, 4])
    assert ours.conf_int(0.1).to_numpy() == near(stock.conf_int(0.1))
    assert ours.pvalues.to_numpy() == near(stock.pvalues)


def test_terms_are_corrected_for_multiplicity():
    tests = fitted("baseline").wald_test_terms(method="bonferroni")
    table = tests.table.drop("Intercept")
    assert list(table["df_constraint"]) == [6, 3, 3, 6]
    assert table["pvalue-bonferroni"].to_numpy() == near(np.minimum(4 * table["pvalue"], 1))
    assert "pvalue-bonferroni" in str(tests)


def test_pairs_of_levels_in_each_equation_ignore_the_coding():
    treatment, total = (fitted("baseline", terms=f"{a} + x") for a in ("a", "C(a, Sum)"))
    table = total.t_test_pairwise("C(a, Sum)").result_frame
    assert len(table) == 9
    assert table.loc["C:r-p", ["coef", "std err"]].to_numpy(float) == near(
        [treatment.params["C:a[T.r]"], treatment.bse["C:a[T.r]"]]
    )
    two_levels = fitted("proportional")
    assert two_levels.t_test_pairwise("b").result_frame["coef"].item() == near(
        two_levels.params["b[T.yes]"]
    )


def test_the_likelihood_matches_stock_away_from_the_maximum(pair):
    ours, stock = pair
    point = ours.params.to_numpy() + 0.1
    assert ours.model.loglike(point) == near(stock.model.loglike(point, scale=1.0))
    assert ours.model.score(point) == near(stock.model.score(point, scale=1.0))
    assert ours.model.hessian(point) == near(stock.model.hessian(point, scale=1.0))


@pytest.mark.parametrize(("name", "shape"), CASES)
def test_the_model_has_consistent_derivatives(name, shape):
    fit = fitted(name, shape)
    model, point = fit.model, fit.params.to_numpy() * 0.9
    assert model.exog_names == list(fit.params.index)
    assert model.loglike(fit.params) == near(fit.llf)
    assert model.score(point) == near(approx_fprime(point, model.loglike, 2e-5, centered=True))
    assert model.hessian(point) == near(approx_fprime(point, model.score, centered=True))


def reloaded(fit, **options):
    file = io.BytesIO()
    fit.save(file, **options)
    file.seek(0)
    return catreg.Result.load(file)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("covariance", ["nonrobust", "survey"])
def test_saved_fits_answer_alike(name, covariance):
    fit, rows = fitted(name, "rows", covariance, "a + b + center(x)"), load()[:4]
    whole = reloaded(fit)
    pd.testing.assert_frame_equal(whole.drop1(), fit.drop1())
    light = reloaded(whole, remove_data=True)
    pd.testing.assert_frame_equal(light.coefficients(), fit.coefficients())
    pd.testing.assert_frame_equal(light.predictions(rows), fit.predictions(rows))
    pd.testing.assert_frame_equal(light.predictions(rows, by="b"), fit.predictions(rows, by="b"))
    pd.testing.assert_frame_equal(light.wald_test_terms().table, fit.wald_test_terms().table)
    for member in "aic", "bic", "deviance", "null_deviance", "df_resid", "df_model", "nobs":
        np.testing.assert_equal(getattr(light, member), getattr(fit, member))


@pytest.mark.parametrize(
    "call",
    [
        lambda fit: fit.summary(),
        lambda fit: fit.drop1(),
        lambda fit: fit.add1("z"),
        lambda fit: fit.update("~ a"),
        lambda fit: fit.step(),
        lambda fit: fit.predict(),
        lambda fit: fit.predictions(),
        lambda fit: fit.marginal_effects(),
        lambda fit: fit.coefficients(interval="profile"),
        lambda fit: fit.parallel_test(),
        lambda fit: fit.goodness_of_fit(),
        lambda fit: fit.residuals(),
        lambda fit: fit.influence(),
        lambda fit: fit.fittedvalues,
        lambda fit: fit.to_statsmodels(),
        lambda fit: fit.model.loglike(fit.params),
    ],
)
def test_what_needs_the_rows_says_that_they_were_removed(call):
    fit = catreg.proportional_odds("y ~ a + x", load())
    fit.remove_data()
    with pytest.raises(catreg.DataError, match="remove_data"):
        call(fit)


def test_removing_the_data_makes_the_file_small():
    fit = catreg.binomial("event ~ a + z", pd.concat([load()] * 50), cluster="site")
    fit.predictions(), fit.model.score(fit.params)
    file = io.BytesIO()
    fit.save(file, remove_data=True)
    assert file.tell() < 20_000
