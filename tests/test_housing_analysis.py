"""The Copenhagen housing survey from start to end. reference/analysis.R has R's steps."""

import numpy as np
import pytest
from trial import R, near

import catreg

WANT = R["housing"]
ADDITIVE = "Sat ~ Infl + Type + Cont"
TESTS = ["df", "statistic", "p_value"]


def test_the_housing_analysis(housing):
    # A Poisson model that fits each stratum's total, and no association with satisfaction.
    independence = catreg.loglinear("Freq ~ Infl * Type * Cont + Sat", housing)
    assert (independence.deviance, independence.df_resid) == (pytest.approx(217.456, abs=5e-4), 46)
    assert independence.goodness_of_fit().loc["deviance", "p_value"] < 1e-20

    # Each factor is related to satisfaction, and none can be dropped once all are in.
    added = independence.add1("Sat:(Infl + Type + Cont)")
    surrogate = independence.update("~ . + Sat:(Infl + Type + Cont)")
    for table, want in (added, WANT["add1"]), (surrogate.drop1(), WANT["drop1"]):
        for term, figures in want.items():
            assert table.loc[term, TESTS].to_numpy() == near(figures)
    assert (surrogate.deviance, surrogate.df_resid) == (pytest.approx(38.662, abs=5e-4), 34)

    # It is the multinomial logit, to which AIC adds no interaction.
    multinomial = catreg.baseline_logit(ADDITIVE, housing, counts="Freq")
    assert catreg.poisson_equivalence(surrogate, multinomial).holds
    assert multinomial.step("~ . ** 2").formula == ADDITIVE

    # Proportional odds does as well with six fewer coefficients, and its slopes may be shared.
    ordinal = catreg.proportional_odds(ADDITIVE, housing, counts="Freq")
    assert [multinomial.aic, ordinal.aic] == near(WANT["aic"])
    assert ordinal.aic < multinomial.aic
    parallel = ordinal.parallel_test()
    for term, figures in WANT["nominal_test"].items():
        assert parallel.loc[term, TESTS].to_numpy() == near(figures)
    assert (parallel["p_value"] > 0.05).all()

    # That test misses an effect of contact on the spread.
    scaled = catreg.proportional_odds(ADDITIVE, housing, counts="Freq", scale="~ Cont")
    assert round(catreg.anova(ordinal, scaled).loc[1, "p_value"], 3) == 0.017

    # The fitted probabilities, with their limits.
    at = {"Infl": ["Low", "Medium", "High"], "Type": "Tower", "Cont": "Low"}
    table = ordinal.predictions(at=at)[["estimate", "std_error", "conf_low", "conf_high"]]
    assert table.to_numpy() == near(np.transpose(WANT["probabilities"]))


def test_parallel_slopes_of_an_interaction_against_r(housing):
    # clm(Sat ~ Type, nominal = ~ Infl * Cont, weights = Freq), against the fit with
    # nominal = ~ Infl + Cont and the interaction's two columns in the location formula.
    fit = catreg.proportional_odds("Sat ~ Type + Infl * Cont", housing, counts="Freq")
    assert fit.parallel_test().loc["Infl:Cont", TESTS[:2]].to_numpy() == near([2, 0.780653646])


@pytest.mark.parametrize("method", ["lr", "brant"])
@pytest.mark.parametrize("cov_type", ["nonrobust", "quasi", "HC0"])
def test_parallel_slopes_depend_on_no_reference_level_or_origin(housing, method, cov_type):
    def tests(terms):
        data = housing.assign(x=housing["Infl"].cat.codes)
        fit = catreg.proportional_odds(f"Sat ~ {terms}", data, counts="Freq", cov_type=cov_type)
        return fit.parallel_test(method)[TESTS].to_numpy()

    assert tests("Type * x") == near(tests("C(Type, Treatment('Atrium')) * I(x + 10)"))
