"""Identities that hold on any table, tried on seeded random ones."""

import itertools

import numpy as np
import pandas as pd
import patsy
import pytest
from helpers import LINKS, assert_same_estimates, each_model, fit_model, mixed_frame
from oracle import Oracle
from scipy import stats

import catreg
from catreg.data import patterns
from catreg.engine import design, problem

each_seed = pytest.mark.parametrize("seed", range(4))
RESPONSE_MODELS = [
    "poisson_surrogate",
    "baseline_logit",
    "continuation_ratio",
    "proportional_odds",
    "adjacent_category",
]


def random_table(seed, n_levels=None):
    """One table in the long, the wide and the one-row-per-person shape."""
    rng = np.random.default_rng(seed)
    levels = [f"y{j}" for j in range(n_levels or rng.integers(3, 6))]
    strata = pd.DataFrame(itertools.product("pqr", "uv", [0.5, 1.0, 3.0]), columns=["a", "b", "x"])
    counts = pd.DataFrame(
        1 + rng.poisson(rng.gamma(3, 3, (len(strata), len(levels)))), columns=levels
    )
    wide = strata.join(counts)
    long = wide.melt(["a", "b", "x"], var_name="y", value_name="n")
    long["y"] = pd.Categorical(long["y"], levels, ordered=True)
    return long, wide, long.loc[long.index.repeat(long["n"])].drop(columns="n"), " + ".join(levels)


@each_seed
@pytest.mark.parametrize("model", [*RESPONSE_MODELS, "binomial"])
def test_the_three_shapes_agree(model, seed):
    long, wide, people, left = random_table(seed)
    call, options = getattr(catreg, model), {"success": ["y0", "y2"]} if model == "binomial" else {}
    by_cell = call("y ~ a + b * x", long, counts="n", **options)
    for other in (
        call(f"{left} ~ a + b * x", wide, **options),
        call("y ~ a + b * x", people, **options),
    ):
        assert_same_estimates(other, by_cell)
        assert other.nobs == by_cell.nobs == len(people)
        np.testing.assert_allclose(other.predict(wide), by_cell.predict(wide), rtol=1e-8)
        assert other.null_deviance - other.deviance == pytest.approx(
            by_cell.null_deviance - by_cell.deviance
        )
    regrouped = call("y ~ a + b * x", people, aggregate=["a", "b", "x"], **options)
    assert (regrouped.deviance, regrouped.df_resid) == pytest.approx(
        (by_cell.deviance, by_cell.df_resid)
    )


@each_seed
def test_poisson_and_multinomial_fits_agree(seed):
    long, *_ = random_table(seed)
    multinomial = catreg.baseline_logit("y ~ a + x", long, counts="n")
    surrogate = catreg.poisson_surrogate("y ~ a + x", long, counts="n")
    loglinear = catreg.loglinear("n ~ a * b * C(x) + y * a + y:x", long)
    assert_same_estimates(surrogate, multinomial)
    assert (surrogate.llf, surrogate.aic) == pytest.approx((loglinear.llf, loglinear.aic))
    for poisson in surrogate, loglinear:
        assert (poisson.deviance, poisson.df_resid) == pytest.approx(
            (multinomial.deviance, multinomial.df_resid)
        )
        assert catreg.poisson_equivalence(poisson, multinomial).holds


@each_seed
@pytest.mark.parametrize("link", LINKS)
def test_the_stages_multiply_to_the_multinomial(link, seed):
    _, wide, _, left = random_table(seed)
    levels = left.split(" + ")
    fit = catreg.continuation_ratio(f"{left} ~ a + x", wide, link=link)
    stages = [
        catreg.binomial(
            f"{level} + later ~ a + x",
            wide.assign(later=wide[levels[j + 1 :]].sum(axis=1)),
            link=link,
        )
        for j, level in enumerate(levels[:-1])
    ]
    mass = [
        stats.multinomial(y.sum(), p).logpmf(y)
        for y, p in zip(wide[levels].to_numpy(), fit.predict().to_numpy())
    ]
    assert fit.llf == pytest.approx(sum(mass)) == sum(stage.llf for stage in stages)
    assert fit.deviance == pytest.approx(sum(stage.deviance for stage in stages))


@each_seed
@pytest.mark.parametrize("model", RESPONSE_MODELS)
def test_with_two_levels_every_model_is_the_binomial(model, seed):
    long, *_ = random_table(seed, n_levels=2)
    fit = getattr(catreg, model)("y ~ a + b * x", long, counts="n")
    binomial = catreg.binomial("y ~ a + b * x", long, counts="n")
    signs = {"continuation_ratio": -1, "proportional_odds": np.r_[-1, np.ones(5)]}.get(model, 1)
    np.testing.assert_allclose(fit.params * signs, binomial.params, rtol=1e-8)
    np.testing.assert_allclose(fit.bse, binomial.bse, rtol=1e-6)
    assert (fit.deviance, fit.df_resid) == pytest.approx((binomial.deviance, binomial.df_resid))


DERIVATIVE_CASES = [
    *((model, {}) for model in ("baseline_logit", "poisson_surrogate", "adjacent_category")),
    ("adjacent_category", {"separate_slopes": ["x"]}),
    *(("continuation_ratio", {"link": link, "separate_slopes": ["a"]}) for link in LINKS),
    *(("proportional_odds", {"link": link, "separate_slopes": ["b"]}) for link in LINKS),
]


@pytest.mark.parametrize(("model", "options"), DERIVATIVE_CASES)
def test_analytic_derivatives_match_numerical_ones(model, options, rng):
    _, wide, _, left = random_table(7, n_levels=4)
    fit = getattr(catreg, model)(f"{left} ~ a + b + x", wide, **options)
    oracle = Oracle.of(
        model, fit, "a + b + x", wide, wide[left.split(" + ")], options.get("link", "logit")
    )
    point = fit.params.to_numpy() + rng.normal(0, 0.02, len(fit.params))
    gain = oracle.loglike(point) - oracle.loglike(fit.params.to_numpy())
    assert fit.model.loglike(point) - fit.llf == pytest.approx(gain)
    np.testing.assert_allclose(fit.model.score(point), oracle.gradient(point), rtol=1e-6, atol=1e-6)
    np.testing.assert_allclose(
        fit.model.hessian(point), oracle.hessian(point), rtol=1e-5, atol=1e-3
    )


@each_model
def test_row_order_changes_nothing(model, rng):
    frame = mixed_frame()
    shuffled = frame.iloc[rng.permutation(len(frame))]
    fit, again = (fit_model(model, "g * x + flag", data) for data in (frame, shuffled))
    pd.testing.assert_series_equal(again.params, fit.params, rtol=1e-9)
    assert again.deviance == pytest.approx(fit.deviance, rel=1e-12)
    np.testing.assert_allclose(again.predict().sort_index(), fit.predict(), rtol=1e-9)


@each_model
@pytest.mark.parametrize(
    "right",
    [
        "(g + flag + C(k % 4)) ** 2",
        "0 + g:flag + C(k % 3, Treatment(1))",
        "C(g, Sum) * x + C(k % 4, Poly):bs(x, df=3)",
        "g + C(k % 5) + x + k",
    ],
)
def test_every_way_to_hold_the_design_gives_one_answer(model, right, monkeypatch):
    frame = mixed_frame(1500)
    partly = (
        {"separate_slopes": ["g"]} if "+ x + k" in right and model in RESPONSE_MODELS[2:] else {}
    )
    monkeypatch.setattr(patterns, "_FEW_ROWS", np.inf)
    monkeypatch.setattr(design, "_SMALL_DESIGN", np.inf)
    written_out = fit_model(model, right, frame, **partly)
    monkeypatch.setattr(design, "_SMALL_DESIGN", 0)
    monkeypatch.setattr(problem.Problem, "block_rows", lambda self, n_slots: 400)
    assert_same_estimates(fit_model(model, right, frame, **partly), written_out)
    monkeypatch.setattr(patterns, "_FEW_ROWS", 1000)
    monkeypatch.setattr(design, "_MAX_LATTICE_COLUMNS", 0)
    pooled = fit_model(model, right, frame, **partly)
    assert_same_estimates(pooled, written_out)
    assert (pooled.llf, pooled.pearson_chi2) == pytest.approx(
        (written_out.llf, written_out.pearson_chi2)
    )


@each_model
def test_a_large_fit_is_at_its_maximum_and_gives_the_same_bits_twice(model):
    frame = mixed_frame(60_000)
    fit, again = (fit_model(model, "x + I(x ** 2) + k + flag", frame) for _ in range(2))
    assert fit.params.equals(again.params) and fit.bse.equals(again.bse)
    counts = frame["events"] if model == "loglinear" else pd.get_dummies(frame["y"])
    if model == "binomial":
        counts = np.column_stack([counts["high"], ~counts["high"]])
    oracle = Oracle.of(model, fit, "x + I(x ** 2) + k + flag", frame, counts)
    step = fit.cov_params() @ oracle.gradient(fit.params.to_numpy(), 2e-6)
    assert (np.abs(step / fit.bse) < 1e-6).all()


FORMULAS = [
    "g * flag * x",
    "0 + g + flag",
    "g:flag + g:x - 1",
    "x:g + flag / x",
    "(g + flag + x) ** 2 - g:x",
    "C(g, Treatment('b')) + C(k % 3, Helmert) + C(k % 4, Diff):x",
    "C(g, levels=['c', 'a', 'b']) + C(flag, [[1], [-2]])",
    "bs(x, df=5) + cr(k, df=3, constraints='center') + g",
    "0 + bs(x, df=4, degree=1, include_intercept=True) + bs(k, knots=[9, 4], lower_bound=-3)",
    "center(x) * standardize(k, ddof=1) + I(k > 9)",
    "-1 + x + 1 + np.log1p(k)",
]


@pytest.mark.parametrize("right", FORMULAS)
def test_columns_are_patsys(right):
    frame = mixed_frame().astype({"g": object})
    columns = patsy.dmatrix(right, frame, return_type="dataframe")
    fit = catreg.loglinear(f"events ~ {right}", frame)
    assert list(fit.params.index) == list(columns.columns)
    np.testing.assert_allclose(fit.sufficient_statistics(), columns.T @ frame["events"], atol=1e-9)
    np.testing.assert_allclose(fit.predict(frame[:7]), np.exp(columns[:7] @ fit.params), rtol=1e-9)
