import numpy as np
import pandas as pd
import patsy
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, special, stats
from statsmodels.discrete.discrete_model import MNLogit

import catreg
from catreg import DataError, baseline_logit_posterior, integrated_likelihood

HOUSING = catreg.datasets.load("housing")
WIDE = pd.DataFrame(
    {"x": [-1, 0.5, 0.5, 2], "a": [4, 2, 0, 1], "b": [0, 3, 1, 2], "c": [1, 1, 6, 5]}
)
PARAMS = {"a:Intercept": 0.3, "a:x": -0.8, "c:Intercept": -0.2, "c:x": 0.6}
SEPARATED = pd.DataFrame({"x": [-2, -1, -0.5, 0.5, 1, 3], "y": [0, 0, 0, 1, 1, 1]})


def by_quadrature(prior):
    total = 0
    for x, *y in WIDE.to_numpy():
        ratios = np.exp([0.3 - 0.8 * x, 0, -0.2 + 0.6 * x])

        def joint(u, y=y, ratios=ratios):
            return stats.poisson.pmf(y, u * ratios).prod() * prior(u)

        total += np.log(integrate.quad(joint, 0, 60, epsabs=0, epsrel=1e-11)[0])
    return total


@pytest.mark.parametrize(
    ("options", "prior"),
    [({}, lambda u: 1 / u), ({"shape": 2.5, "rate": 0.7}, stats.gamma(2.5, scale=1 / 0.7).pdf)],
)
def test_the_integrated_likelihood_matches_quadrature(options, prior):
    expected = by_quadrature(prior)
    loglike = integrated_likelihood("a + b + c ~ x", WIDE, reference="b", **options)
    assert loglike(PARAMS) == pytest.approx(expected, abs=1e-9)
    long = WIDE.reset_index().melt(["index", "x"], var_name="y")
    loglike = integrated_likelihood(
        "y ~ x", long, counts="value", reference="b", aggregate=["index", "x"], **options
    )
    assert loglike(pd.Series(PARAMS)[::-1]) == pytest.approx(expected, abs=1e-9)


def test_only_the_prior_flat_in_log_u_leaves_the_multinomial_kernel():
    flat = integrated_likelihood("a + b + c ~ x", WIDE)
    proper = integrated_likelihood("a + b + c ~ x", WIDE, shape=2, rate=1)
    y, gaps = WIDE[["a", "b", "c"]].to_numpy(), []
    for b in np.random.default_rng(0).normal(size=(5, 2, 2)):
        eta = np.column_stack([np.zeros(4), b[:, 0] + np.outer(WIDE["x"], b[:, 1])])
        multinomial = stats.multinomial.logpmf(y, y.sum(axis=1), special.softmax(eta, axis=1)).sum()
        assert flat(b.ravel()) == pytest.approx(multinomial - np.log(y.sum(axis=1)).sum())
        gaps.append(proper(b.ravel()) - multinomial)
    assert np.ptp(gaps) > 1


def test_flat_intercepts_have_the_improper_dirichlet_posterior():
    table = {"a": [1], "b": [6], "c": [2]}
    draws = baseline_logit_posterior("a + b + c ~ 1", table, n=20_000, rng=0).draws.to_numpy()[::5]
    p = special.softmax(np.column_stack([np.zeros(len(draws)), draws]), axis=1)
    for shares, count in zip(p.T, [1, 6, 2]):
        assert stats.kstest(shares, stats.beta(count, 9 - count).cdf).pvalue > 0.01


def test_a_normal_prior_on_separated_data_matches_quadrature():
    a, b = np.meshgrid(np.linspace(-12, 12, 301), np.linspace(-10, 45, 501))
    log = stats.norm.logpdf(a, 0.5, 2) + stats.norm.logpdf(b, -1, 8)
    log += sum(special.log_expit((2 * y - 1) * (a + b * x)) for x, y in SEPARATED.to_numpy())
    weights = special.softmax(log)
    posterior = baseline_logit_posterior(
        "y ~ x", SEPARATED, prior_mean=[0.5, -1], prior_sd={"1:x": 8, "1:Intercept": 2}, rng=0
    )
    for grid, (_, row) in zip([a, b], posterior.summary(0.2).iterrows()):
        mean = (weights * grid).sum()
        std = np.sqrt((weights * (grid - mean) ** 2).sum())
        assert row["mean"] == pytest.approx(mean, abs=3.5 * std / np.sqrt(row["ess"]))
        assert row["std"] == pytest.approx(std, rel=0.07)
        below = [weights[grid < row[limit]].sum() for limit in ("conf_low", "conf_high")]
        assert_allclose(below, [0.1, 0.9], atol=0.03)


def test_a_large_sample_agrees_with_statsmodels():
    rows = HOUSING.loc[HOUSING.index.repeat(HOUSING["Freq"])]
    design = patsy.dmatrix("Infl + Type + Cont", rows, return_type="dataframe")
    stock = MNLogit(rows["Sat"].cat.codes, design).fit(disp=0)
    posterior = baseline_logit_posterior("Sat ~ Infl + Type + Cont", HOUSING, counts="Freq", rng=0)
    assert list(posterior.draws) == [f"{j}:{name}" for j in ("Medium", "High") for name in design]
    params, bse = (table.to_numpy().ravel("F") for table in (stock.params, stock.bse))
    assert_allclose((posterior.mean() - params) / bse, 0, atol=0.15)
    assert_allclose(posterior.std(), bse, rtol=0.05)


def test_a_normal_prior_determines_an_aliased_coefficient():
    frame = WIDE.assign(copy=WIDE["x"])
    twice = baseline_logit_posterior("a + b ~ x + copy", frame, prior_sd=1, rng=0).draws
    once = baseline_logit_posterior("a + b ~ x", frame, prior_sd=[1, np.sqrt(2)], rng=1).draws
    assert stats.ks_2samp((twice["b:x"] + twice["b:copy"])[::4], once["b:x"][::4]).pvalue > 0.01
    assert (twice["b:x"] - twice["b:copy"]).std() == pytest.approx(np.sqrt(2), rel=0.05)


def test_a_lazy_source_is_counted_or_refused():
    polars = pytest.importorskip("polars")
    rows = HOUSING.loc[HOUSING.index.repeat(HOUSING["Freq"]), ["Sat"]].astype(str)
    rows = rows.assign(x=np.arange(len(rows)) / 7)
    lazy = polars.from_pandas(rows).lazy()
    counted, held = (baseline_logit_posterior("Sat ~ 1", d, rng=0).draws for d in (lazy, rows))
    assert_allclose(counted, held, atol=1e-6)
    for call in baseline_logit_posterior, integrated_likelihood:
        with pytest.raises(DataError, match="needs the rows in memory"):
            call("Sat ~ x", lazy)


def test_poor_draws_are_refused():
    with pytest.raises(catreg.ConvergenceError, match="cannot be trusted"):
        baseline_logit_posterior("y ~ x", SEPARATED, prior_sd=1e5, n=1000, rng=0)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: baseline_logit_posterior("y ~ x", SEPARATED), "improper.*'1:x' unbounded"),
        (lambda: baseline_logit_posterior("a + b ~ x + I(2 * x)", WIDE), "improper.*redundant"),
        (lambda: baseline_logit_posterior("a + b ~ x", WIDE, prior_sd=0), "must be positive"),
        (lambda: baseline_logit_posterior("a + b ~ x", WIDE, prior_mean=1), "Give prior_sd"),
        (lambda: baseline_logit_posterior("a + b ~ x", WIDE, prior_sd={"b:x": 1}), "b:Intercept"),
        (lambda: baseline_logit_posterior("a + b ~ x", WIDE, weights="c"), "counts="),
        (lambda: integrated_likelihood("a + b ~ x", WIDE, shape=1), "not a gamma prior"),
        (lambda: integrated_likelihood("a + b ~ x", WIDE)([0, np.inf]), "params has inf"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(DataError, match=message):
        call()
