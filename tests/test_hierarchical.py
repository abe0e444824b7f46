import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import catreg
from catreg.bayes.concentration import RisingFactorials

LOG_CONCENTRATION = np.linspace(-14, 26, 401)


def grid_posterior(counts, means, widths):
    """Weights by concentration and mean, from scipy's Dirichlet-multinomial."""
    counts = np.asarray(counts)
    alpha = np.exp(LOG_CONCENTRATION)[:, None, None] * means
    log = sum(stats.dirichlet_multinomial.logpmf(y, alpha, y.sum()) for y in counts if y.any())
    spread = np.sqrt(counts.shape[1] / np.exp(LOG_CONCENTRATION))
    log += (stats.halfcauchy.logpdf(spread) + np.log(spread))[:, None]
    return alpha, special.softmax(log + np.log(widths))


def check_against_grid(posterior, counts, means, widths=1):
    alpha, weights = grid_posterior(counts, means, widths)
    cdf = weights.sum(axis=1).cumsum() - weights.sum(axis=1) / 2
    quartiles = np.log(posterior.concentration.quantile([0.25, 0.5, 0.75]))
    assert_allclose(np.interp(quartiles, LOG_CONCENTRATION, cdf), [0.25, 0.5, 0.75], atol=0.03)
    limits = posterior.interval(0.2, rng=0)
    for group, y in enumerate(counts):
        beta = stats.beta(alpha[..., 0] + y[0], (alpha + y)[..., 1:].sum(axis=-1))
        mean = (weights * beta.mean()).sum()
        std = np.sqrt((weights * (beta.var() + (beta.mean() - mean) ** 2)).sum())
        assert posterior.mean().iloc[group, 0] == pytest.approx(mean, abs=0.05 * std)
        assert posterior.std().iloc[group, 0] == pytest.approx(std, rel=0.05)
        assert posterior.sample(8000, group, rng=0)[0].std() == pytest.approx(std, rel=0.07)
        below = [(weights * beta.cdf(limit)).sum() for limit in limits.loc[group, 0]]
        assert_allclose(below, [0.1, 0.9], atol=0.02)


@pytest.mark.parametrize(
    "counts",
    [[[40, 60], [45, 55], [52, 48], [3, 0], [0, 0]], [[3000, 7000], [3060, 6940]]],
)
def test_a_learnt_mean_matches_quadrature(counts):
    first = special.expit(np.sinh(np.linspace(-5, 5, 151)) / 10 - 0.83)  # dense near 0.3
    posterior = catreg.hierarchical_posterior(counts, n=8000, rng=0)
    check_against_grid(posterior, counts, np.column_stack([first, 1 - first]), np.gradient(first))


def test_rare_categories_in_a_few_large_groups_are_drawn_well():
    counts = [[0, 16513, 5], [0, 289, 0], [0, 6693, 3], [0, 52000, 19], [0, 1100, 0]]
    assert catreg.hierarchical_posterior(counts, rng=0).diagnostics["ess"].min() > 800


def test_many_categories_of_one_group_match_quadrature():
    counts = [0, 9, 1, 0, 0, 3, 14, 2, 0, 0, 1, 5]
    posterior = catreg.hierarchical_posterior(counts, n=8000, rng=0)
    check_against_grid(posterior, [counts], np.full((1, 12), 1 / 12))


def test_a_given_mean_matches_quadrature():
    counts = [[4, 1, 9], [0, 2, 20], [7, 7, 7]]
    posterior = catreg.hierarchical_posterior(counts, mean=[1, 1, 3], n=8000, rng=0)
    check_against_grid(posterior, counts, np.array([[0.2, 0.2, 0.6]]))


def test_ten_thousand_groups_recover_the_truth():
    rng = np.random.default_rng(0)
    mean = rng.dirichlet(np.full(50, 2))
    truth = rng.dirichlet(30 * mean, 10_000)
    posterior = catreg.hierarchical_posterior(
        rng.multinomial(rng.integers(1, 300, 10_000), truth), rng=0
    )
    assert abs(posterior.concentration.mean() - 30) < 4 * posterior.concentration.std() < 1
    errors = (posterior.shared_mean.mean() - mean) / posterior.shared_mean.std()
    assert 0.7 < errors.std() < 1.3
    low, high = posterior.interval(rng=0).to_numpy().T
    assert np.mean((low < truth.ravel()) & (truth.ravel() < high)) == pytest.approx(0.95, abs=0.002)


def test_groups_drawn_with_one_seed_are_not_copies():
    posterior = catreg.hierarchical_posterior([[30, 5], [30, 5], [2, 40], [20, 20]], rng=0)
    first, second = (posterior.sample(2000, group, rng=1)[0] for group in (0, 1))
    assert abs(first.corr(second)) < 0.1


@pytest.mark.parametrize("a", [1e-4, 2.5, 999.0, 1001.0, 1e13])
def test_rising_factorials_match_their_sums_of_logs(a):
    counts = np.random.default_rng(0).integers(0, 5000, (600, 1))
    factors = a + np.arange(5000)
    reached = (counts > np.arange(5000)).sum(axis=0)
    value, slope = RisingFactorials(counts * 1.0, np.array([0]))(np.array([[a]]))
    assert value[0] == pytest.approx(reached @ np.log(factors), abs=1e-5)
    assert slope[0, 0] == pytest.approx(reached @ (a / factors), rel=1e-9)


@pytest.mark.parametrize(
    ("counts", "options", "message"),
    [
        ([[0, 0], [0, 0]], {}, "positive total"),
        (np.ones((2, 1001)), {}, "1,000 categories"),
        ([[1, 2], [3, 4]], {"mean": [1, 0]}, "mean is 0 for 1"),
        ([[1, 2], [3, 4]], {"n": 50}, "1000 or more"),
    ],
)
def test_bad_input(counts, options, message):
    with pytest.raises(catreg.DataError, match=message):
        catreg.hierarchical_posterior(counts, **options)
