"""catreg.anova and catreg.poisson_equivalence."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from trial import load

import catreg
from catreg import DataError

ADDITIVE = "Infl + Type + Cont"
STRATA = "Infl * Type * Cont"


def wide(housing):
    table = housing.pivot_table("Freq", ["Infl", "Type", "Cont"], "Sat", observed=True)
    return table.set_axis(list(table.columns), axis=1).reset_index()


def baseline(terms, housing, **options):
    return catreg.baseline_logit(f"Sat ~ {terms}", housing, counts="Freq", **options)


def statistic(*fits):
    return catreg.anova(*fits).loc[1, "statistic"]


def test_a_chain_of_fits_in_either_order(housing):
    fits = [baseline(terms, housing) for terms in ("1", ADDITIVE, STRATA)]
    table = catreg.anova(*fits)
    assert list(table["df_resid"]) == [46, 34, 0]
    assert table["statistic"][1:].to_numpy() == pytest.approx([217.456 - 38.662, 38.662], abs=1e-3)
    assert table.loc[2, "p_value"] == pytest.approx(stats.chi2.sf(38.6622, 34), abs=1e-5)
    assert list(catreg.anova(*fits[::-1])["df"][1:]) == [34, 12]


def test_nesting_is_of_models_and_not_of_names(housing):
    scored = housing.assign(score=housing["Infl"].cat.codes)
    pairs = [
        (baseline("score", scored), baseline("Infl", scored, reference="High")),
        (baseline("C(Infl, Sum)", housing), baseline("0 + Infl:Cont", housing)),
        (catreg.adjacent_category("Sat ~ Infl", housing, counts="Freq"), baseline("Infl", housing)),
    ]
    for small, large in pairs:
        assert statistic(small, large) == pytest.approx(small.deviance - large.deviance)


def test_an_offset_is_a_fixed_coefficient():
    trial = load().assign(half=lambda frame: frame["z"] / 2)
    fixed = catreg.binomial("event ~ a", trial, offset="half", cluster="site")
    free = catreg.binomial("event ~ a + z", trial, cluster="site")
    assert statistic(fixed, free) == pytest.approx(((free.params["z"] - 0.5) / free.bse["z"]) ** 2)


def test_fits_that_are_not_nested_are_refused(housing):
    def ordinal(terms, **options):
        return catreg.proportional_odds(f"Sat ~ {terms}", housing, counts="Freq", **options)

    shifted = housing.assign(shift=housing["Type"].cat.codes)
    for pair in [
        (baseline("Cont", housing), baseline("Infl + Type", housing)),
        (ordinal("Infl"), baseline(ADDITIVE, housing)),
        (ordinal("Infl"), ordinal(ADDITIVE, link="probit")),
        (ordinal("Infl", scale="~ Cont"), ordinal(ADDITIVE)),
        (ordinal("Infl", scale="~ Cont"), ordinal(ADDITIVE, scale="~ Infl")),
        (ordinal("Infl", separate_slopes=True), ordinal(ADDITIVE)),
        (
            catreg.loglinear("Freq ~ Sat", shifted, offset="shift"),
            catreg.loglinear("Freq ~ Sat * Infl", shifted),
        ),
    ]:
        with pytest.raises(DataError, match="not nested"):
            catreg.anova(*pair)


def test_shuffled_rows_are_the_same_people(people, rng):
    small, large = (catreg.baseline_logit(f"Sat ~ {t}", people) for t in ("Infl", ADDITIVE))
    want = pytest.approx(2 * (large.llf - small.llf))
    shuffled = people.sample(frac=1, random_state=rng)
    for frame in shuffled, shuffled.reset_index(drop=True):
        assert statistic(small, catreg.baseline_logit(f"Sat ~ {ADDITIVE}", frame)) == want
    one, other = (frame.sort_values("Sat", ignore_index=True) for frame in (people, shuffled))
    fits = (
        catreg.baseline_logit("Sat ~ Infl", one),
        catreg.baseline_logit(f"Sat ~ {ADDITIVE}", other),
    )
    assert statistic(*fits) == want


def test_other_people_are_refused(people, housing, rng):
    small = catreg.baseline_logit("Sat ~ Infl", people)
    for frame in [
        people[1:],
        people.assign(Type=people["Type"].where(people.index > 5)),
        people.assign(Sat=rng.permutation(people["Sat"])).astype(people.dtypes),
        people.assign(Infl=rng.permutation(people["Infl"])).astype(people.dtypes),
    ]:
        with pytest.raises(DataError, match="not on the same people"):
            catreg.anova(small, catreg.baseline_logit(f"Sat ~ {ADDITIVE}", frame))


def test_a_table_without_its_zero_cells_is_another_table(housing):
    housing.loc[0, "Freq"] = 0
    with pytest.raises(DataError, match="not on the same people"):
        catreg.anova(
            catreg.loglinear("Freq ~ Sat", housing),
            catreg.loglinear("Freq ~ Sat + Infl", housing[1:]),
        )


def test_other_misuses_of_anova(housing):
    fit = baseline("Infl", housing)
    for fits, message in [
        ([fit], "two fits or more"),
        ([[fit, fit]], "one by one"),
        ([fit, baseline(ADDITIVE, housing, cov_type="HC0")], "differ in"),
    ]:
        with pytest.raises(DataError, match=message):
            catreg.anova(*fits)


def poisson_fits(housing, people):
    yield catreg.loglinear(f"Freq ~ {STRATA} + Sat * ({ADDITIVE})", housing[::-1])
    yield catreg.poisson_surrogate(f"Sat ~ {ADDITIVE}", housing, counts="Freq", reference="High")
    yield catreg.poisson_surrogate(f"High + Low + Medium ~ {ADDITIVE}", wide(housing))
    yield catreg.poisson_surrogate(f"Sat ~ {ADDITIVE}", people, aggregate=["Infl", "Type", "Cont"])


def multinomial_fits(housing, people):
    yield baseline(ADDITIVE, housing)
    yield catreg.baseline_logit(f"Low + Medium + High ~ {ADDITIVE}", wide(housing))
    yield catreg.baseline_logit(f"Sat ~ {ADDITIVE}", people, reference="Medium")


def test_equivalence_holds_across_shapes(housing, people):
    for poisson in poisson_fits(housing, people):
        for multinomial in multinomial_fits(housing, people):
            report = catreg.poisson_equivalence(poisson, multinomial)
            assert report.holds
            assert report.max_fitted_difference < 1e-8
            assert report.multinomial_deviance == pytest.approx(38.662, abs=1e-3)
            assert report.deviance_difference < 1e-8
            assert report.poisson_df == report.multinomial_df == 34


def test_equivalence_with_a_person_to_a_stratum():
    fits = (call("y ~ a + z", load()) for call in (catreg.poisson_surrogate, catreg.baseline_logit))
    report = catreg.poisson_equivalence(*fits)
    assert report.holds
    assert report.deviance_difference < 1e-8


def test_equivalence_with_an_empty_stratum(housing):
    housing.loc[:2, "Freq"] = 0
    with pytest.warns(catreg.SeparationWarning):
        table = catreg.loglinear(f"Freq ~ {STRATA} + Sat * Infl", housing)
    for poisson in table, catreg.poisson_surrogate("Sat ~ Infl", housing, counts="Freq"):
        report = catreg.poisson_equivalence(poisson, baseline("Infl", housing))
        assert report.holds
        assert report.poisson_df == report.multinomial_df == 23 * 2 - 6


def test_equivalence_at_a_limit(housing):
    housing.loc[(housing["Infl"] == "High") & (housing["Sat"] == "Low"), "Freq"] = 0
    with pytest.warns(catreg.SeparationWarning):
        fits = catreg.loglinear(f"Freq ~ {STRATA} + Sat * Infl", housing), baseline("Infl", housing)
    assert catreg.poisson_equivalence(*fits).holds


@pytest.mark.parametrize(
    ("formula", "reason"),
    [
        (f"Freq ~ Sat * ({ADDITIVE})", "stratum totals are not fitted"),
        (f"Freq ~ {STRATA} + Sat * Infl", "different terms"),
        (f"Freq ~ {STRATA}", "different terms"),
    ],
)
def test_equivalence_fails_with_a_reason(housing, people, formula, reason):
    for multinomial in multinomial_fits(housing, people):
        report = catreg.poisson_equivalence(catreg.loglinear(formula, housing), multinomial)
        assert not report
        assert reason in report.reason
        assert report.max_fitted_difference > 1
        assert "The fits differ" in str(report)


def test_a_cell_left_out_breaks_the_equivalence(housing):
    poisson = catreg.loglinear(f"Freq ~ {STRATA} + Sat * Infl", housing[1:])
    assert "left out" in catreg.poisson_equivalence(poisson, baseline("Infl", housing[1:])).reason


def test_equal_fitted_counts_on_other_df_are_not_equivalent():
    table = pd.DataFrame({"g": list("aabb"), "y": list("uvuv"), "n": [2, 4, 3, 6]})
    fits = catreg.loglinear("n ~ g + y", table), catreg.baseline_logit("y ~ g", table, counts="n")
    assert "residual df" in catreg.poisson_equivalence(*fits).reason


def test_equivalence_refuses_what_it_cannot_compare(housing):
    poisson = catreg.loglinear(f"Freq ~ {STRATA} + Sat * Infl", housing)
    moved = housing.assign(Freq=np.roll(housing["Freq"], 3))
    gappy = housing.assign(Infl=housing["Infl"].where(housing.index > 2))
    for fits, message in [
        ((baseline("Infl", housing), poisson), "and then a baseline_logit"),
        ((poisson, baseline("Infl", moved)), "not on the same people"),
        ((poisson, baseline("Infl", gappy)), "not on the same people"),
        ((poisson, baseline("Infl", housing[housing["Infl"] != "Low"])), "not on the same people"),
        ((poisson, baseline("Infl", housing, firth=True)), "maximum-likelihood"),
    ]:
        with pytest.raises(DataError, match=message):
            catreg.poisson_equivalence(*fits)
