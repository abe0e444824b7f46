"""Analyses of aliased, separated and awkward fits, their refusals, and their progress bars."""

import io
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats
from trial import COVARIANCES, MODELS, fitted, load, near

import catreg
from catreg import DataError, progress

LIMITS = ["conf_low", "conf_high"]
pytestmark = pytest.mark.filterwarnings("ignore::catreg.SeparationWarning")


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("covariance", ["nonrobust", "cluster"])
def test_an_aliased_term_changes_no_answer(name, covariance):
    plain, aliased = (
        fitted(name, "rows", covariance, "a + b + x" + more) for more in ("", " + I(2 * x)")
    )
    for call in (
        lambda fit: fit.drop1().loc[["a", "b"]],
        lambda fit: fit.predictions(at={"x": 2}, by="b"),
        lambda fit: fit.marginal_effects(),
        lambda fit: fit.influence(),
        lambda fit: fit.wald_test_terms().table.loc[["a", "x"]],
    ):
        pd.testing.assert_frame_equal(call(aliased), call(plain), rtol=1e-6)
    assert list(aliased.drop1().loc[["x", "I(2 * x)"], "df"]) == [0, 0]
    assert np.isnan(aliased.t_test(np.ones(len(aliased.params))).pvalue)
    if covariance == "nonrobust":
        got, want = (fit.coefficients(interval="profile")[LIMITS] for fit in (aliased, plain))
        assert got.dropna().to_numpy() == near(want)


def test_an_empty_cell_of_an_interaction_has_no_prediction():
    fit = catreg.binomial("event ~ a * b", load().query("a != 'r' or b != 'yes'"))
    table = fit.predictions(at={"a": ["q", "r"], "b": "yes"})
    assert list(table["estimate"].isna()) == list(table["conf_low"].isna()) == [False, True]
    assert list(fit.marginal_effects("a")["estimate"].isna()) == [False, True]
    assert fit.anova().loc["a:b", "df"] == 1


def test_profile_of_a_group_with_no_events_has_a_closed_form():
    table = pd.DataFrame({"g": list("abc"), "yes": [0, 3, 7], "no": [12, 5, 0]})
    limits = catreg.binomial("yes + no ~ 0 + g", table).coefficients(interval="profile")[LIMITS]
    fall = stats.chi2.ppf(0.95, 1) / 2
    assert list(limits.loc[0]) == [-np.inf, near(special.logit(-np.expm1(-fall / 12)))]
    assert list(limits.loc[2]) == [near(special.logit(np.exp(-fall / 7))), np.inf]

    def excess(p):
        return stats.binom.logpmf(3, 8, 3 / 8) - stats.binom.logpmf(3, 8, p) - fall

    want = [optimize.brentq(excess, 3 / 8, end) for end in (1e-6, 1 - 1e-6)]
    assert limits.loc[1].to_numpy() == near(special.logit(want))


@pytest.mark.parametrize("name", ["loglinear", "logit", "continuation", "adjacent", "proportional"])
def test_profiles_of_tiny_samples_end_where_an_offset_loses_enough(name, rng):
    call = MODELS[name][0]
    options = {"separate_slopes": False} if name == "continuation" else {}
    for _ in range(6):
        x = rng.normal(size=12)
        y = np.argsort(np.argsort(rng.choice([1, 8]) * x + rng.logistic(size=12))) // 4
        frame = pd.DataFrame({"x": x, "g": list("abc") * 4, "y": y // 2 if name == "logit" else y})
        fit = call("y ~ g + x", frame, **options)
        limits = fit.coefficients(interval="profile")[LIMITS].to_numpy()[-1]
        for limit in limits[np.abs(limits) < 20]:  # beyond, the other estimates cannot be located
            held = call("y ~ g", frame.assign(fixed=limit * x), offset="fixed", **options)
            assert 2 * (fit.llf - held.llf) == near(stats.chi2.ppf(0.95, 1))


def test_profiles_of_infinite_thresholds():
    table = pd.DataFrame({"x": [0, 1, 2], "A": [5, 0, 0], "B": [0, 4, 0], "C": [0, 0, 6]})
    limits = catreg.proportional_odds("A + B + C ~ x", table).coefficients(interval="profile")

    def minus_twice_log_likelihood(free, number, value):
        low, high, slope = np.insert(free, number, value)
        middle = special.expit(high - slope) - special.expit(low - slope)
        shares = [special.expit(low), max(middle, 1e-300), special.expit(2 * slope - high)]
        return -2 * np.log(shares) @ [5, 4, 6]

    for number, value in enumerate(limits["conf_low"]):
        start, stop = np.delete([1.0, 9.0, 5.0], number), {"fatol": 1e-10, "xatol": 1e-2}
        found = optimize.minimize(
            minus_twice_log_likelihood, start, (number, value), "Nelder-Mead", options=stop
        )
        assert found.fun == near(stats.chi2.ppf(0.95, 1))
    assert (limits["conf_high"] == np.inf).all()


@pytest.mark.parametrize("name", MODELS)
def test_a_separated_group_leaves_the_others_as_they_were(name):
    call, options = MODELS[name]
    left = {catreg.loglinear: "count", catreg.binomial: "event"}.get(call, "y")
    trial = load()
    extra = trial[:6].assign(a="s", count=0, event=False, y=trial["y"].min())
    both = pd.concat([trial, extra], ignore_index=True).astype({"y": trial["y"].dtype})
    plain, separated = (call(f"{left} ~ a + b + x", f, **options) for f in (trial, both))
    got, want = (fit.coefficients(interval="profile") for fit in (separated, plain))
    infinite = got["term"] == "a[T.s]"
    assert got.loc[~infinite, LIMITS].to_numpy() == near(want[LIMITS])
    assert np.isfinite(got.loc[infinite, LIMITS]).sum(axis=1).iloc[0] == 1
    assert separated.drop1().loc["x", "statistic"] == near(plain.drop1().loc["x", "statistic"])
    pd.testing.assert_frame_equal(
        separated.marginal_effects("x", data=trial), plain.marginal_effects("x"), rtol=1e-6
    )
    assert separated.influence()[: len(trial)].to_numpy() == near(plain.influence())
    assert (separated.residuals()[len(trial) :].to_numpy() == 0).all()
    edge = separated.predictions(extra[:1])
    assert edge["estimate"].isin([0, 1]).all() and edge[LIMITS].isna().all(axis=None)
    robust = call(f"{left} ~ a + b + x", both, **options, cov_type="HC0").drop1()
    assert "no finite estimate" in robust.loc["a", "note"]
    assert robust.loc["x", "statistic"] == near(
        fitted(name, "rows", "HC0", "a + b + x").drop1().loc["x", "statistic"]
    )


def test_a_larger_fit_that_fails_says_why():
    trial = load()
    trial.loc[0, "z"] = 400 * trial.loc[0, "z"]
    trial.loc[0, "y"] = "D" if trial.loc[0, "z"] > 0 else "A"
    trial.loc[1, ["z", "y"]] = -trial.loc[0, "z"], "A" if trial.loc[0, "z"] > 0 else "D"
    fit = catreg.proportional_odds("y ~ a + z", trial)
    table = fit.parallel_test()
    assert np.isnan(table.loc["z", "p_value"]) and "cross" in table.loc["z", "note"]
    assert table.loc["a", "p_value"] > 0
    free = catreg.proportional_odds("y ~ a", trial, separate_slopes=True).add1("z + b")
    assert "cross" in free.loc["z", "note"] and free.loc["b", "df"] == 3


@pytest.mark.parametrize("covariance", ["HC0", "cluster", "survey"])
def test_robust_parallel_tests_are_wald_tests_of_the_larger_fit(covariance):
    options = COVARIANCES[covariance][0]
    fit = catreg.proportional_odds("y ~ b", load(), **options)
    free = catreg.proportional_odds("y ~ b", load(), separate_slopes=True, **options)
    want = free.wald_test(np.hstack([np.zeros((2, 3)), np.diff(np.eye(3), axis=0)])).statistic
    # The larger fit is saturated, so the binary fits at the cuts are the same fit.
    for method in "lr", "brant":
        assert fit.parallel_test(method).loc["b", "statistic"] == near(want)


def test_slopes_by_cut_are_binary_fits():
    table = fitted("proportional", terms="a + x").slopes_by_cut().set_index(["term", "equation"])
    binary = catreg.binomial("event ~ a + x", load(), offset="off")
    assert table.loc[("x", "B|C"), ["estimate", "std_error"]].to_numpy() == near(
        [binary.params["x"], binary.bse["x"]]
    )


def test_a_slope_through_a_jump_is_refused():
    for term in "np.floor(x / 2)", "I(z > 0)":
        with pytest.raises(DataError, match="in steps"):
            catreg.binomial(f"event ~ {term}", load()).marginal_effects()


def test_effects_of_columns_as_people_hold_them():
    trial = load().assign(
        flag=lambda f: f["b"] == "yes",
        dummy=lambda f: f["flag"].astype("Int64"),
        year=lambda f: f["x"] + 2000,
    )

    def effect(terms):
        return catreg.binomial(f"event ~ {terms}", trial).marginal_effects()

    rates = trial.groupby("b")["event"].mean()
    for terms in "b", "flag", "dummy", "C(dummy)":
        assert effect(terms)["estimate"].item() == near(rates["yes"] - rates["no"])
    assert list(effect("C(a, Treatment('q'))")["contrast"]) == ["p - q", "r - q"]
    assert effect("year + I(year ** 2)")["estimate"].item() == near(
        effect("x + I(x ** 2)")["estimate"].item()
    )


def test_a_slope_as_a_ratio_is_the_rate_ratio():
    fit = fitted("loglinear", terms="a + x")
    got, want = fit.marginal_effects("x", kind="ratio"), fit.coefficients(exponentiate=True)[-1:]
    assert got[["estimate", *LIMITS]].to_numpy() == near(want[["estimate", *LIMITS]])


def test_a_column_that_is_set_is_not_also_a_group():
    fit, at = fitted("logit"), {"a": ["p", "q"]}
    pd.testing.assert_frame_equal(fit.predictions(at=at, by="a"), fit.predictions(at=at))


def test_limits_stay_inside_the_unit_interval():
    table = fitted("baseline").predictions(at={"x": [-30, 30], "a": "r", "b": "no"})
    assert ((table["conf_low"] >= 0) & (table["conf_low"] <= table["estimate"] + 1e-15)).all()
    assert ((table["conf_high"] <= 1) & (table["conf_high"] >= table["estimate"] - 1e-15)).all()


def test_update_keeps_the_rows_and_leaves_the_fit_alone():
    fit = catreg.binomial("event ~ center(z) + gappy", load())
    assert fit.update("~ . - gappy").nobs == fit.nobs < len(load())
    smaller = catreg.binomial("event ~ center(z)", load())
    before = smaller.predict(load())
    with pytest.raises(DataError, match="missing 'gappy'"):
        smaller.update("~ . + gappy")
    with warnings.catch_warnings(action="ignore"):
        smaller.add1("gappy")
    assert smaller.predict(load()).equals(before)


@pytest.mark.parametrize("name", [name for name in MODELS if name != "loglinear"])
def test_the_bootstrap_agrees_with_chi_squared_in_a_full_table(name, housing):
    call, options = MODELS[name]
    options = {"success": "High"} if call is catreg.binomial else {}
    fit = call("Sat ~ Infl + Type + Cont", housing, counts="Freq", **options)
    simulated = fit.goodness_of_fit(bootstrap=99)["p_value"].to_numpy()
    want = stats.chi2.sf([fit.deviance, fit.pearson_chi2], fit.df_resid)
    assert simulated == pytest.approx(want, abs=3 * 0.05)  # three standard errors


def test_a_sparse_table_has_only_a_simulated_p_value():
    table = pd.DataFrame({"yes": [2, 0], "no": [0, 2]})
    fit = catreg.binomial("yes + no ~ 1", table)
    assert fit.goodness_of_fit()["p_value"].isna().all()
    simulated = fit.goodness_of_fit(bootstrap=799)
    # Two of the 16 equally likely tables are as extreme.
    assert simulated["p_value"].to_numpy() == pytest.approx([1 / 8, 1 / 8], abs=0.035)
    counts = catreg.loglinear("yes ~ 1", table)
    assert counts.goodness_of_fit(20, rng=3).equals(counts.goodness_of_fit(20, rng=3))


@pytest.mark.parametrize(
    ("covariance", "call", "message"),
    [
        ("survey", lambda fit: fit.step(), "does not hold for a survey"),
        ("quasi", lambda fit: fit.step(), "does not hold for a quasi"),
        ("cluster", lambda fit: fit.coefficients(interval="profile"), "trusts the likelihood"),
        ("cluster", lambda fit: fit.goodness_of_fit(99), "independent draws"),
        ("survey", lambda fit: fit.residuals("quantile"), "unweighted"),
        ("nonrobust", lambda fit: fit.goodness_of_fit(groups=2), "groups=2"),
        ("nonrobust", lambda fit: fit.goodness_of_fit(True), "number of draws"),
        ("nonrobust", lambda fit: fit.predictions(at={"zz": 1}), "does not use"),
        ("nonrobust", lambda fit: fit.predictions(at={"a": "t"}), "never saw"),
        ("nonrobust", lambda fit: fit.predictions(cumulative=True), "no ordered levels"),
        ("nonrobust", lambda fit: fit.marginal_effects("z"), "does not use"),
        ("nonrobust", lambda fit: fit.parallel_test(), "no shared slopes"),
        ("nonrobust", lambda fit: fit.t_test_pairwise("a", factor_labels=["one"]), "for each"),
    ],
)
def test_refusals(covariance, call, message):
    with pytest.raises(DataError, match=message):
        call(fitted("logit", "rows", covariance))


@pytest.mark.parametrize("where", ["terminal", "notebook", "pipe"])
def test_progress_shows_only_to_a_person(where, monkeypatch):
    screen = io.StringIO()
    screen.isatty = lambda: where == "terminal"
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    if where == "notebook":
        monkeypatch.setitem(sys.modules, "ipykernel", None)
    monkeypatch.setattr(progress, "QUIET_SECONDS", 1e6)
    fitted("logit").drop1()
    assert not screen.getvalue()
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    fitted("logit").drop1()
    assert ("Dropping terms" in screen.getvalue()) == (where != "pipe")
