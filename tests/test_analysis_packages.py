"""What R's packages give for the same question; reference/analysis.R has their calls."""

import numpy as np
import pytest
from trial import R, load, near, reshaped

import catreg

LIMITS = ["conf_low", "conf_high"]
TESTS = ["df", "statistic", "p_value"]


def trial_fit(name, terms=None, **options):
    if name in ("counts", "quasi"):
        options |= {"cov_type": "quasi"} if name == "quasi" else {}
        formula = f"count ~ {terms or 'a * x + b'}"
        return catreg.loglinear(formula, load(), exposure="expo", **options)
    call, left = {
        "logit": (catreg.binomial, "event"),
        "baseline": (catreg.baseline_logit, "y"),
        "proportional": (catreg.proportional_odds, "y"),
    }[name]
    return call(f"{left} ~ {terms or 'a * x + b + z'}", load(), **options)


def check_tests(table, want, tolerance=1e-6):
    assert set(table.index) == set(want)
    for term, figures in want.items():
        assert table.loc[term, TESTS].to_numpy() == near(figures, tolerance)


def check_coefficients(fit, want):
    assert dict(fit.params) == near(want["params"])
    assert dict(fit.bse) == near(want["bse"])


@pytest.mark.parametrize("name", R["car"])
def test_type_two_tests_match_car(name):
    check_tests(trial_fit(name).anova(), R["car"][name])


def test_quasi_fits_compare_by_f():
    table = catreg.anova(trial_fit("quasi", "a + x + b"), trial_fit("quasi"))
    assert table.loc[1, TESTS].to_numpy() == near(R["quasi_anova"])


@pytest.mark.parametrize("term", R["scale_test"])
def test_scale_effects_match_clm(term):
    plain, scaled = trial_fit("proportional"), trial_fit("proportional", scale=f"~ {term}")
    want = near(R["scale_test"][term])
    assert catreg.anova(plain, scaled).loc[1, TESTS].to_numpy() == want
    assert scaled.drop1().loc[f"scale:{term}", TESTS].to_numpy() == want


SCOPE = "~ (a + b + x + z + gappy) ** 2"


@pytest.mark.parametrize(
    ("case", "name", "criterion"),
    [("aic", "logit", "aic"), ("bic", "logit", "bic"), ("proportional", "proportional", "aic")],
)
def test_step_takes_the_path_of_stepaic_on_the_complete_rows(case, name, criterion):
    with pytest.warns(UserWarning, match="missing in"):
        chosen = trial_fit(name, "a + b").step(SCOPE, criterion)
    want, path = R["step"][case], chosen.step_path
    assert [sorted(change) for change in path["change"]] == [sorted(c) for c in want["change"]]
    assert path[criterion].to_numpy() == near(want["criterion"])
    assert getattr(chosen, criterion) == near(want["criterion"][-1])
    assert chosen.n_dropped == load()["gappy"].isna().sum()


def test_add1_holds_the_complete_rows_fixed():
    with pytest.warns(UserWarning, match="missing in"):
        table = trial_fit("logit", "a + b").add1(SCOPE)
    check_tests(table, R["add1"]["tests"])
    assert dict(table["aic"]) == near(R["add1"]["aic"])


@pytest.mark.parametrize(("name", "alpha"), [("quasi", 0.05), ("proportional", 0.1)])
def test_profiles_match_confint(name, alpha):
    table = trial_fit(name).coefficients(alpha=alpha, interval="profile").set_index("term")
    for term, limits in R["confint"][name].items():
        assert table.loc[term, LIMITS].to_numpy() == near(limits, 1e-5)  # R interpolates


@pytest.mark.parametrize("name", R["sandwich"])
def test_sandwiches(name):
    assert dict(trial_fit(name, cov_type="HC0").bse) == near(R["sandwich"][name]["HC0"])
    assert dict(trial_fit(name, cluster="site").bse) == near(R["sandwich"][name]["cluster"])


DESIGNS = {
    "clusters": catreg.Survey("w", "stratum", "psu", "fpc"),
    "elements": catreg.Survey("w", "stratum", fpc="population"),
    "weights": catreg.Survey("w"),
    "unstratified": catreg.Survey("w", cluster="site"),
    "clusters_subset": catreg.Survey("w", "stratum", "psu", "fpc", "inside"),
    "elements_subset": catreg.Survey("w", "stratum", fpc="population", subset="inside"),
}


def check_survey(fit, want):
    check_coefficients(fit, want)
    assert fit.df_resid_inference == want["df"]
    assert fit.drop1().loc["a", TESTS].to_numpy() == near(want["a"])
    for label, limits in want["conf_int"].items():
        assert fit.conf_int().loc[label].to_numpy() == near(limits)


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("name", ["logit", "counts"])
def test_surveys_with_missing_rows_match_svyglm(name, design):
    fit = trial_fit(name, "a + x + gappy", survey=DESIGNS[design])
    check_survey(fit, R["survey"][design][name])


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("shape", ["long", "wide"])
def test_surveys_of_counts_match_svyglm_on_the_people(shape, design):
    columns = ["a", "b", "w", "stratum", "psu", "site", "fpc", "population", "inside"]
    frame, left, options = reshaped(shape, "event", columns)
    fit = catreg.binomial(f"{left} ~ a + b", frame, survey=DESIGNS[design], **options)
    check_survey(fit, R["survey"][design]["factors"])


def test_a_stratum_with_one_cluster_is_named():
    lonely = load().query("stratum != 3 or psu == 1")
    with pytest.raises(catreg.DataError, match="stratum 3 of 'stratum' has only one cluster"):
        catreg.binomial("event ~ x", lonely, survey=DESIGNS["clusters"])


def test_predictions_on_a_grid_match_emmeans():
    at, columns = (
        {"a": ["p", "q", "r"], "x": [1, 3], "b": "yes"},
        ["estimate", "std_error", *LIMITS],
    )
    for case, table in {
        "logit": trial_fit("logit").predictions(at=at | {"z": 0.5}),
        "counts": trial_fit("counts").predictions(at=at | {"expo": 2}),
        "cumulative": trial_fit("proportional").predictions(at=at | {"z": 0.5}, cumulative=True),
    }.items():
        assert table[columns].to_numpy() == near(R["emmeans"][case])


@pytest.mark.parametrize("name", R["pairwise"])
def test_pairs_of_levels_match_emmeans(name):
    table = trial_fit(name, "a + x").t_test_pairwise("a", "holm").result_frame
    want = np.array(R["pairwise"][name])
    assert list(table.index) == ["q-p", "r-p", "r-q"]
    assert table[["coef", "std err", "pvalue-holm"]].to_numpy() == near(want)


def test_effects_through_splines_match_marginaleffects():
    spline = "bs(z, df=4, lower_bound=-5, upper_bound=5)"
    fit = trial_fit("logit", f"a * {spline} + b + np.log(x)")
    for case, table in {
        "z": fit.marginal_effects("z"),
        "x_by_b": fit.marginal_effects("x", by="b"),
        "a": fit.marginal_effects("a"),
        "a_ratio": fit.marginal_effects("a", kind="ratio"),
        "by_a": fit.predictions(by="a"),
    }.items():
        want = R["marginaleffects"][case]
        assert table["estimate"].to_numpy() == near(np.atleast_1d(want["estimate"]))
        assert table["std_error"].to_numpy() == near(np.atleast_1d(want["std.error"]), 1e-5)


@pytest.mark.parametrize("name", R["diagnostics"])
def test_diagnostics_match_glm(name):
    if name == "grouped":
        frame, left, _ = reshaped("wide", "event", ["a", "b", "x"])
        fit = catreg.binomial(f"{left} ~ a + x", frame, link="cloglog")
    else:
        fit = trial_fit(name)
    influence = fit.influence()
    for kind, want in R["diagnostics"][name].items():
        got = influence[kind] if kind in influence else fit.residuals(kind)
        assert got.to_numpy()[:12] == near(want), kind


@pytest.mark.parametrize("name", R["hosmer_lemeshow"])
def test_hosmer_lemeshow(name):
    table = trial_fit(name).goodness_of_fit()
    assert table.loc["hosmer_lemeshow", TESTS].to_numpy() == near(R["hosmer_lemeshow"][name])
    assert table.loc[["deviance", "pearson"], "p_value"].isna().all()


@pytest.mark.parametrize("link", R["firth"]["links"])
def test_firth_matches_brglm2_for_each_link(link):
    fit = catreg.binomial("event ~ b + x", load()[:60], link=link, firth=True)
    want = R["firth"]["links"][link]
    check_coefficients(fit, want)
    if link != "logit":  # there is no penalised likelihood
        wald = (want["params"]["x"] / want["bse"]["x"]) ** 2
        assert fit.drop1().loc["x", "statistic"] == near(wald)
        with pytest.raises(catreg.DataError, match="no penalised likelihood"):
            fit.coefficients(interval="profile")


def test_firth_matches_brglm2_for_other_models():
    few, want = load()[:60], R["firth"]
    counts = catreg.loglinear("count ~ b + x", few, exposure="expo", firth=True)
    check_coefficients(counts, want["counts"])
    for name, call in (
        ("continuation", catreg.continuation_ratio),
        ("adjacent", catreg.adjacent_category),
    ):
        fit = call("y ~ b + x", few, separate_slopes=False, firth=True)
        assert fit.params.to_numpy() == near(want[name]["params"])
        assert fit.bse.to_numpy() == near(want[name]["bse"])


def test_an_infinite_estimate_has_a_one_sided_profile_and_a_test():
    want = R["endometrial"]
    with pytest.warns(catreg.SeparationWarning):
        fit = catreg.binomial("HG ~ NV + PI + EH", catreg.datasets.load("endometrial"))
    table = fit.coefficients(interval="profile").set_index("term")
    assert list(table.loc["NV", LIMITS]) == [near(want["NV_low"]), np.inf]
    assert table.loc["EH", LIMITS].to_numpy() == near(want["EH"])
    assert fit.drop1().loc["NV", "statistic"] == near(want["NV_test"])


def test_firth_profiles_and_tests_are_penalised():
    want = R["endometrial"]["firth"]
    fit = catreg.binomial("HG ~ NV + PI + EH", catreg.datasets.load("endometrial"), firth=True)
    table = fit.coefficients(interval="profile").set_index("term")
    for term in "NV", "EH":
        assert table.loc[term, LIMITS].to_numpy() == near(want[term])
    assert fit.drop1().loc["NV", "statistic"] == near(want["NV_test"])
