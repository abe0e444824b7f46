"""Aliasing, bad scaling, far tails, huge counts, and estimates that do not exist."""

import itertools

import numpy as np
import pandas as pd
import patsy
import pytest
import statsmodels.api as sm
from helpers import LINKS, assert_same_estimates, each_model, fit_model, mixed_frame
from scipy import special

import catreg

separation = pytest.warns(catreg.SeparationWarning, match="firth=True")


def slopes(fit, term):
    table = fit.coefficients()
    return table.loc[table["term"] == term, ["estimate", "std_error"]].to_numpy()


@each_model
@pytest.mark.parametrize("size", [400, 60_000])
def test_later_aliased_columns_are_nan_and_take_no_df(model, size):
    frame = mixed_frame(size).assign(
        total=lambda f: 0.1 * f.x + 3 * f.k, same=7.5, h=lambda f: f.g + "!", none=0.0
    )
    fit, plain = (
        fit_model(model, right, frame)
        for right in ("g + h + x + k + total + same + none", "g + x + k")
    )
    assert {name.split(":")[-1] for name in fit.aliased} == {
        "h[T.b!]",
        "h[T.c!]",
        "total",
        "same",
        "none",
    }
    assert fit.params[fit.aliased].isna().all()
    np.testing.assert_allclose(fit.params.drop(fit.aliased), plain.params, rtol=1e-7)
    np.testing.assert_allclose(fit.bse.drop(fit.aliased), plain.bse, rtol=1e-6)
    assert (fit.df_resid, fit.aic) == pytest.approx((plain.df_resid, plain.aic))
    np.testing.assert_allclose(fit.predict(), plain.predict(), rtol=1e-7)


@each_model
def test_an_empty_interaction_cell_has_no_prediction(model):
    frame = mixed_frame()
    empty = (frame["g"] == "c") & frame["flag"]
    fit = fit_model(model, "g * flag", frame[~empty])
    assert all(name.endswith("g[T.c]:flag[T.True]") for name in fit.aliased) and fit.aliased
    assert pd.DataFrame(fit.predict(frame)).isna().all(axis=1).equals(empty)


def test_a_difference_of_timestamps_is_aliased(rng):
    frame = mixed_frame().assign(start=lambda f: 1.7e9 + rng.uniform(0, 1e7, len(f)))
    frame["span"] = rng.uniform(0, 100, len(frame))
    frame["end"] = frame["start"] + frame["span"]
    assert fit_model("binomial", "start + end + span", frame).aliased == ["span"]


def test_more_columns_than_strata():
    frame = pd.DataFrame({"x": [1, 2, 4], "yes": [3, 5, 2], "no": [4, 2, 6]})
    fit = catreg.binomial("yes + no ~ x + I(x ** 2) + I(x ** 3) + np.log(x)", frame)
    assert (fit.aliased, fit.df_resid) == (["I(x ** 3)", "np.log(x)"], 0)
    np.testing.assert_allclose(fit.predict(), [3 / 7, 5 / 7, 2 / 8])


@pytest.mark.parametrize("model", ["proportional_odds", "adjacent_category", "continuation_ratio"])
def test_an_ordinal_design_that_spans_the_intercept(model):
    frame = mixed_frame()
    fit = fit_model(model, "0 + g", frame, separate_slopes=False)
    assert fit.aliased == ["g[c]"]
    assert fit.llf == pytest.approx(fit_model(model, "g", frame, separate_slopes=False).llf)


@each_model
@pytest.mark.parametrize("size", [400, 60_000])
@pytest.mark.parametrize(
    ("raw", "centred", "top", "unit"),
    [
        ("year + I(year ** 2)", "k + I(k ** 2)", ("I(year ** 2)", "I(k ** 2)"), 1),
        (
            "year + I(year ** 2) + I(year ** 3)",
            "k + I(k ** 2) + I(k ** 3)",
            ("I(year ** 3)", "I(k ** 3)"),
            1,
        ),
        ("g * stamp", "g * x", ("g[T.b]:stamp", "g[T.b]:x"), 3600),
        ("stamp + I(stamp ** 2)", "x + I(x ** 2)", ("I(stamp ** 2)", "I(x ** 2)"), 3600**2),
        ("I(x * 1e9) + k", "x + k", ("I(x * 1e9)", "x"), 1e9),
        ("I(x * 1e-12) + k", "x + k", ("I(x * 1e-12)", "x"), 1e-12),
    ],
)
def test_raw_scales_fit_as_centred_ones(model, size, raw, centred, top, unit):
    frame = mixed_frame(size).assign(x=lambda f: (f.x * 3600).round() / 3600)
    frame = frame.assign(
        year=(frame["k"] + 2000).astype("int16"),
        stamp=(1.7e9 + frame["x"] * 3600).round().astype("int64"),
    )
    got, want = fit_model(model, raw, frame), fit_model(model, centred, frame)
    assert not got.aliased
    assert got.llf == pytest.approx(want.llf, abs=1e-4)
    error = slopes(want, top[1])[:, 1:]
    np.testing.assert_allclose(
        slopes(got, top[0]) * unit / error, slopes(want, top[1]) / error, atol=1e-4
    )


def test_a_raw_year_in_the_scale():
    frame = mixed_frame(2000).assign(year=lambda f: f.k + 2000)
    got, want = (
        catreg.proportional_odds("y ~ x", frame, scale=f"~ {name}") for name in ("year", "k")
    )
    assert got.llf == pytest.approx(want.llf)
    np.testing.assert_allclose(slopes(got, "year"), slopes(want, "k"), rtol=1e-5)
    np.testing.assert_allclose(got.predict(), want.predict(), rtol=1e-6)


@pytest.mark.parametrize("model", ["binomial", "continuation_ratio", "proportional_odds"])
@pytest.mark.parametrize("link", LINKS)
@pytest.mark.parametrize("far", [60, 1e4, 1e9])
def test_one_value_far_in_the_tail(model, link, far):
    frame = mixed_frame()
    outlier = frame.iloc[[frame["y"].cat.codes.argmax()]].assign(x=far)
    fit = fit_model(model, "g + x", pd.concat([frame, outlier]), link=link)
    assert np.isfinite([*fit.params, *fit.bse, fit.deviance, fit.pearson_chi2]).all()
    assert not pd.DataFrame(fit.predict()).isna().any(axis=None)
    if far > 1e8:  # it is fitted perfectly, and so says nothing
        assert_same_estimates(fit, fit_model(model, "g + x", frame, link=link), rtol=1e-6)
    against = fit_model(model, "g + x", pd.concat([frame, outlier.assign(x=-far)]), link=link)
    assert np.isfinite([*against.params, *against.bse, against.deviance]).all()


@pytest.mark.parametrize("model", ["baseline_logit", "adjacent_category"])
def test_a_far_value_and_its_square(model):
    frame = mixed_frame()
    frame.loc[frame["y"].cat.codes.argmax(), "x"] = 1e6
    fit = fit_model(model, "x + I(x ** 2)", frame)
    assert np.isfinite([*fit.params, *fit.bse]).all()


@pytest.mark.parametrize(
    "model",
    [
        "poisson_surrogate",
        "baseline_logit",
        "continuation_ratio",
        "proportional_odds",
        "adjacent_category",
    ],
)
def test_counts_of_a_trillion(model, housing):
    call, formula = getattr(catreg, model), "Sat ~ Infl + Type + Cont"
    small = call(formula, housing, counts="Freq")
    large = call(formula, housing.assign(Freq=housing["Freq"] * 10**10), counts="Freq")
    np.testing.assert_allclose(large.params, small.params, rtol=1e-9)
    np.testing.assert_allclose(large.bse * 1e5, small.bse, rtol=1e-6)
    assert large.deviance == pytest.approx(small.deviance * 1e10)


@pytest.mark.parametrize("cells", [[1e12, 1, 1, 1e12], [1e12, 3, 2, 5], [1, 1e12, 1e12, 1e12]])
def test_a_huge_but_finite_effect_is_not_separation(cells):
    table = pd.DataFrame({"a": list("ppqq"), "y": [0, 1, 0, 1], "n": cells})
    log_odds_ratio = np.log(cells) @ [1, -1, -1, 1]
    fits = (
        catreg.loglinear("n ~ a * y", table),
        *(
            getattr(catreg, model)("y ~ a", table, counts="n")
            for model in ("binomial", "baseline_logit", "proportional_odds")
        ),
    )
    for fit in fits:
        assert fit.params.iloc[-1] == pytest.approx(log_odds_ratio, rel=1e-6)
        assert fit.bse.iloc[-1] == pytest.approx(np.sqrt(sum(1 / n for n in cells)), rel=1e-3)
        assert fit.deviance == pytest.approx(0, abs=1e-6)


def test_one_overlapping_pair_is_not_separation():
    x = np.r_[np.linspace(-3, -0.1, 30), 1e-4, -1e-4, np.linspace(0.1, 3, 30)]
    frame = pd.DataFrame({"x": x, "y": np.arange(62) > 30})
    fit = catreg.binomial("y ~ x", frame)
    assert 50 < fit.params["x"] < np.inf
    assert x @ (
        frame["y"] - special.expit(fit.params["Intercept"] + fit.params["x"] * x)
    ) == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize(
    ("model", "size"),
    [("proportional_odds", 20_000), ("continuation_ratio", 4000), ("adjacent_category", 2000)],
)
def test_two_thousand_ordered_levels(model, size, rng):
    x = rng.normal(size=size)
    ranks = (x + rng.logistic(size=size)).argsort().argsort()
    frame = pd.DataFrame({"x": x, "y": ranks * 2000 // size})
    fit = getattr(catreg, model)("y ~ x", frame, separate_slopes=False)
    assert np.isfinite([*fit.params, *fit.bse]).all() and len(fit.params) == 2000
    assert abs(fit.tvalues["x"]) > 10
    if model == "proportional_odds":
        assert fit.params["x"] == pytest.approx(1, abs=4 * fit.bse["x"])


@each_model
def test_no_fit_returns_unconverged(model):
    with pytest.raises(catreg.ConvergenceError, match="maxiter"):
        fit_model(model, "g + x", mixed_frame(), maxiter=2)


def test_an_empty_column_of_a_table():
    table = pd.DataFrame(itertools.product("pqr", "uvw"), columns=["row", "column"])
    table["n"] = [5, 0, 7, 3, 0, 9, 6, 0, 2]
    with separation:
        fit = catreg.loglinear("n ~ row + column", table)
    without = catreg.loglinear("n ~ row + column", table[table["column"] != "v"])
    assert (fit.separated, fit.params["column[T.v]"], fit.df_resid) == (["column[T.v]"], -np.inf, 2)
    np.testing.assert_allclose(fit.bse.dropna(), without.bse)
    assert (fit.deviance, fit.aic) == pytest.approx((without.deviance, without.aic + 2))
    assert fit.t_test("row[T.q] = 0").pvalue == pytest.approx(without.pvalues["row[T.q]"])


def test_complete_separation_leaves_the_gap_open():
    frame = pd.DataFrame({"x": [-3, -2, -1, 1, 2, 3], "y": [0, 0, 0, 1, 1, 1]})
    with separation:
        fit = catreg.binomial("y ~ x", frame)
    np.testing.assert_array_equal(fit.params, [np.nan, np.inf])
    assert (fit.separated, fit.df_resid) == (["Intercept", "x"], 0)
    assert fit.deviance == pytest.approx(0, abs=1e-100)
    np.testing.assert_array_equal(fit.predict({"x": [-9, -1, 0.5, 1]}), [0, 0, np.nan, 1])


@pytest.mark.parametrize("empty_level", [0, 17])
def test_an_empty_level_of_a_large_factor(empty_level, rng):
    size = 60_000
    frame = pd.DataFrame(
        {"g": pd.Categorical(rng.integers(300, size=size)), "x": rng.normal(size=size)}
    )
    frame["y"] = (rng.random(size) < special.expit(frame["x"])) & (frame["g"] != empty_level)
    with separation:
        fit = catreg.binomial("y ~ g + x", frame)
    without = catreg.binomial("y ~ g + x", frame[frame["g"] != empty_level])
    assert len(fit.separated) == (1 if empty_level else 300)
    np.testing.assert_allclose(slopes(fit, "x"), slopes(without, "x"), rtol=1e-6)
    assert (fit.deviance, fit.df_resid) == pytest.approx((without.deviance, without.df_resid))


def test_complete_separation_of_many_rows(rng):
    frame = pd.DataFrame(rng.normal(size=(50_000, 3)), columns=list("abc"))
    frame["y"] = frame["a"] - 2 * frame["b"] > 0.3
    with separation:
        fit = catreg.binomial("y ~ .", frame)
    np.testing.assert_array_equal(fit.params[:3], [-np.inf, np.inf, -np.inf])
    np.testing.assert_array_equal(fit.predict(), frame["y"])
    new = pd.DataFrame(rng.normal(size=(20_000, 3)), columns=list("abc"))
    predicted = fit.predict(new).dropna()
    assert len(predicted) > 19_900
    np.testing.assert_array_equal(predicted, (new["a"] - 2 * new["b"] > 0.3)[predicted.index])


def test_a_factor_of_thousands_of_levels_matches_the_closed_form(rng):
    table = pd.DataFrame(
        {"g": pd.Categorical(range(3000)), "yes": rng.integers(1, 9, 3000), "no": 5}
    )
    fit = catreg.binomial("yes + no ~ g", table)
    logits, variances = np.log(table["yes"] / 5).to_numpy(), (1 / table["yes"] + 1 / 5).to_numpy()
    np.testing.assert_allclose(fit.params[1:], logits[1:] - logits[0], atol=1e-9)
    np.testing.assert_allclose(fit.bse[1:] ** 2, variances[1:] + variances[0], rtol=1e-6)


def test_firth_adds_a_half_to_each_cell_of_a_saturated_table():
    table = pd.DataFrame({"a": list("ppqq"), "y": [0, 1, 0, 1], "n": [4, 0, 2, 7]})
    want = np.log(table["n"] + 0.5) @ [1, -1, -1, 1]
    assert catreg.loglinear("n ~ a * y", table, firth=True).params.iloc[-1] == pytest.approx(want)
    for model in "binomial", "baseline_logit", "adjacent_category":
        assert getattr(catreg, model)("y ~ a", table, counts="n", firth=True).params.iloc[
            -1
        ] == pytest.approx(want)


def test_curves_that_cross_raise(rng):
    x = rng.uniform(0, 1, 3000)
    draw = rng.logistic(size=3000)
    frame = pd.DataFrame({"x": x, "y": (draw > -1 + x) * 1 + (draw > 1 - 0.5 * x)})
    fit = catreg.proportional_odds("y ~ x", frame, separate_slopes=True)
    assert (fit.predict() > 0).all(axis=None)
    with pytest.raises(catreg.DataError, match=r"'0\|1' and '1\|2' cross"):
        fit.predict({"x": [9]})
    gap = pd.DataFrame({"a": list("pq"), "y0": [5, 5], "y1": [4, 0], "y2": [6, 7]})
    with pytest.raises(catreg.DataError, match="cross"):
        catreg.proportional_odds("y0 + y1 + y2 ~ a", gap, separate_slopes=True)


def test_offsets_and_a_model_without_an_intercept_match_statsmodels(rng):
    frame = mixed_frame(3000).assign(o=lambda f: f.k / 10 - 20, time=rng.uniform(1, 1e6, 3000))
    fit = catreg.loglinear("events ~ 0 + g", frame, offset="o", exposure="time")
    stock = sm.GLM(
        frame["events"],
        pd.get_dummies(frame["g"]) * 1.0,
        sm.families.Poisson(),
        frame["o"].to_numpy(),  # with Series here, statsmodels 0.14 returns NaN
        frame["time"].to_numpy(),
    ).fit(tol=1e-12)
    np.testing.assert_allclose(fit.params, stock.params)
    assert (fit.llf, fit.deviance) == pytest.approx((stock.llf, stock.deviance))


@pytest.mark.parametrize("model", ["binomial", "loglinear", "proportional_odds"])
def test_a_long_tail_of_rare_levels_nested_in_another_factor(model, rng):
    size = 30_000
    level = rng.zipf(1.3, size) % 1200
    frame = pd.DataFrame(
        {"g": pd.Categorical(level), "k": pd.Categorical(level % 7), "x": rng.normal(size=size)}
    )
    frame["y"] = rng.choice(3, size, p=[0.85, 0.1, 0.05]) * (level > 0)
    options = {"success": [1, 2]} if model == "binomial" else {}
    with separation:
        fit = getattr(catreg, model)("y ~ k + g + x", frame, **options)
    outcome = frame["y"].clip(0, 1) if model == "binomial" else frame["y"]
    groups = outcome.groupby(level)
    informative = groups.transform("max") > 0
    if model != "loglinear":
        informative &= groups.transform("min") < outcome.max()
    without = getattr(catreg, model)("y ~ g + x", frame[informative], **options)
    np.testing.assert_allclose(slopes(fit, "x"), slopes(without, "x"), rtol=1e-6)
    assert (fit.deviance, fit.df_resid) == pytest.approx((without.deviance, without.df_resid))


def test_a_slight_overlap_away_from_the_centre_is_not_separation():
    x = np.r_[np.linspace(0, 7, 60), 8 + 1e-4, 8 - 1e-4, np.linspace(9, 10, 10)]
    fit = catreg.binomial("y ~ x", {"x": x, "y": np.arange(72) > 60})
    assert -fit.params["Intercept"] / fit.params["x"] == pytest.approx(8, abs=1e-3)


@pytest.mark.parametrize("seed", range(6))
def test_the_cauchit_link_converges_where_the_likelihood_curves_upwards(seed):
    rng = np.random.default_rng(seed)
    frame = mixed_frame(80, seed).assign(
        n=np.ceil(rng.lognormal(0, 4, 80)), o=rng.normal(0, 3, 80), x=lambda f: f.x + 100
    )
    fit = catreg.proportional_odds("y ~ g * x", frame, link="cauchit", counts="n", offset="o")
    assert np.abs(fit.cov_params() @ fit.model.score(fit.params) / fit.bse).max() < 1e-6


def test_the_square_of_timestamps_an_hour_apart(rng):
    seconds = rng.integers(-1800, 1800, 2000)
    frame = pd.DataFrame({"s": seconds, "t": seconds + 1_700_000_000})
    frame["y"] = 2 * (seconds / 1800) ** 2 - 1 + rng.logistic(size=2000) > 0
    raw, centred = (catreg.binomial(f"y ~ {v} + I({v} ** 2)", frame) for v in "ts")
    # The square itself is rounded to 512, which is 2e-4 of its curvature.
    assert raw.params.iloc[-1] == pytest.approx(centred.params.iloc[-1], rel=2e-4)


@pytest.mark.parametrize(
    "seed", [1, 2, 3, 6]
)  # on which HiGHS cannot solve the unbounded programme
def test_splines_that_separate_in_their_tails(seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"x": rng.normal(size=200).round(2)})
    frame["y"] = np.digitize(frame["x"] + rng.normal(0, 0.6, 200), [-1.5, -0.5, 0, 0.7, 1.8])
    with separation:
        fit = catreg.baseline_logit("y ~ bs(x, df=4)", frame)
    columns = patsy.dmatrix("bs(x, df=4)", frame)
    np.testing.assert_allclose(
        columns.T @ (fit.observed - fit.fittedvalues).to_numpy(), 0, atol=1e-6
    )
