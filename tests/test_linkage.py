import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, special, stats

import catreg

RAO = [125, 18, 20, 34]


def test_sib_pair_example():
    result = catreg.sib_pair_linkage([10, 40, 50])
    assert (result.n_pairs, result.n_shared, result.sharing) == (100, 140, 0.7)
    assert result.recombination == pytest.approx(0.18377, abs=5e-6)
    assert result.lod == pytest.approx(7.147, abs=5e-4)
    assert result.p_value == pytest.approx(4.82e-9, abs=5e-12)
    # R: binom.test(140, 200, alternative = "greater")
    assert result.exact_p_value == pytest.approx(7.53530778676e-09, rel=1e-9, abs=0)


@pytest.mark.parametrize("counts", [(3, 9, 14), (0, 0, 12), (30, 40, 5), (5, 10, 5), (0, 1, 1)])
def test_sib_pairs_maximise_the_multinomial_likelihood(counts):
    t = np.linspace(0, 0.5, 50_001)
    s = 2 * t * (1 - t)
    p = np.column_stack([s**2, 2 * s * (1 - s), (1 - s) ** 2])
    log10 = special.xlogy(counts, p).sum(axis=1) / np.log(10)
    result = catreg.sib_pair_linkage(counts)
    assert result.lod == pytest.approx(log10.max() - log10[-1], abs=1e-7)
    assert result.recombination == pytest.approx(t[log10.argmax()], abs=2e-4)


def test_no_excess_sharing_is_no_evidence():
    result = catreg.sib_pair_linkage([30, 40, 5])
    assert (result.recombination, result.lod, result.p_value) == (0.5, 0, 1)


@pytest.mark.parametrize(
    "counts",
    [
        pd.Series([2] * 7 + [1] * 3).value_counts(),
        pd.Series([2.0] * 7 + [1.0] * 3 + [np.nan]).value_counts(),
        {"IBD2": 7, "IBD0": 0, "IBD1": 3},
        pd.DataFrame({"shared": ["n2", "n1"], "pairs": [7, 3]}),
    ],
)
def test_sib_pair_counts_are_ordered_by_label(counts):
    assert catreg.sib_pair_linkage(counts) == catreg.sib_pair_linkage([0, 3, 7])


def test_rao_example():
    posterior = catreg.linkage_posterior(RAO)
    figures = posterior.mean(), posterior.std(), posterior.mle
    assert_allclose(figures, [0.622806, 0.050940, 0.626821], atol=5e-7)


@pytest.mark.parametrize(
    ("counts", "prior"),
    [
        (RAO, (1, 1)),
        ([14, 0, 1, 5], (2, 3.5)),
        ([0, 3, 2, 1], (1, 1)),
        ([9, 0, 0, 0], (1, 1)),
        ([50_000, 25_000, 25_000, 0], (1, 1)),
        ([1_250_000, 180_000, 200_000, 340_000], (1, 1)),
    ],
)
def test_the_mixture_matches_quadrature(counts, prior):
    t = np.linspace(0, 1, 400_001) ** 2
    log_likelihood = special.xlogy(counts, np.column_stack([2 + t, 1 - t, 1 - t, t])).sum(axis=1)
    density = np.exp(log_likelihood - log_likelihood.max()) * stats.beta.pdf(t, *prior)
    density /= integrate.simpson(density, x=t)
    cdf = integrate.cumulative_simpson(density, x=t, initial=0)
    mean = integrate.simpson(t * density, x=t)
    posterior = catreg.linkage_posterior(counts, prior)
    assert posterior.mle == pytest.approx(t[log_likelihood.argmax()], abs=3e-6)
    assert posterior.mean() == pytest.approx(mean, rel=1e-7)
    assert posterior.std() ** 2 == pytest.approx(integrate.simpson((t - mean) ** 2 * density, x=t))
    assert posterior.pdf(t[density.argmax()]) == pytest.approx(density.max())
    assert_allclose(np.interp(posterior.interval(0.1), t, cdf), [0.05, 0.95], atol=1e-5)


def test_the_chain_and_the_exact_draws_follow_the_mixture():
    posterior = catreg.linkage_posterior(RAO, prior=(8, 20))
    chain = posterior.gibbs(30_000, start=0.01, rng=0)[100::5]
    assert stats.kstest(chain, posterior.cdf).pvalue > 0.01
    assert stats.kstest(posterior.sample(6000, rng=0), posterior.cdf).pvalue > 0.01
    assert_allclose(posterior.gibbs(5, rng=3), posterior.gibbs(5, rng=3))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: catreg.sib_pair_linkage([1, 2]), "Give three"),
        (lambda: catreg.sib_pair_linkage([0, 0, 0]), "all zero"),
        (lambda: catreg.sib_pair_linkage({"both": 5, "one": 2, "none": 1}), "how many copies"),
        (lambda: catreg.linkage_posterior([1, 2, 3]), "Give four"),
        (lambda: catreg.linkage_posterior([10**12, 2, 3, 4]), "over the limit"),
        (lambda: catreg.linkage_posterior(RAO, (0, 1)), "must be positive"),
        (lambda: catreg.linkage_posterior(RAO).gibbs(5, start=2), "start=2"),
        (lambda: catreg.linkage_posterior(RAO).sample(0), "n=0"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(catreg.DataError, match=message):
        call()
