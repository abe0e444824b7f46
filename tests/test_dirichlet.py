import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import catreg

POLL = catreg.dirichlet_posterior(catreg.datasets.load("poll"))
STRATA = pd.DataFrame({"yes": [30, 4], "no": [10, 12], "unsure": [0, 4]}, ["town", "country"])


def test_poll_example():
    assert POLL.alpha.tolist() == [728, 584, 138]
    lead = POLL.difference("Bush", "Dukakis")
    assert_allclose(lead[["mean", "conf_low", "conf_high"]], [0.0993, 0.0505, 0.1479], atol=5e-5)
    assert POLL.probability_greater("Bush", "Dukakis") == pytest.approx(0.999966, abs=5e-7)


@pytest.mark.parametrize(
    "alpha", [(728, 584, 138), (1, 1, 1), (0.5, 0.5, 900), (4, 2), (9000, 0.5, 1e7), (3, 1, 0.01)]
)
def test_exact_summaries_match_draws(alpha):
    posterior = catreg.dirichlet_posterior([0] * len(alpha), prior=alpha)
    draws = posterior.sample(200_000, rng=0)
    limits, lead = posterior.interval(0.2), posterior.difference(0, 1, 0.2)
    gaps = draws[0] - draws[1]
    shares = [
        (draws[0] < limits.loc[0, "conf_low"]).mean(),
        (draws[1] > limits.loc[1, "conf_high"]).mean(),
        (gaps < lead["conf_low"]).mean(),
        (gaps > lead["conf_high"]).mean(),
    ]
    assert_allclose(shares, 0.1, atol=0.003)
    assert (gaps > 0).mean() == pytest.approx(posterior.probability_greater(0, 1), abs=0.004)
    assert gaps.std() == pytest.approx(lead["std"], rel=0.02)
    assert_allclose(posterior.std() ** 2, stats.dirichlet.var(alpha))
    assert_allclose(posterior.cov().sum(), 0, atol=1e-15)


def test_the_difference_of_uniform_proportions_is_triangular():
    lead = catreg.dirichlet_posterior([0, 0, 0]).difference(0, 1)
    assert lead["conf_high"] == pytest.approx(1 - np.sqrt(0.05), abs=1e-8)


@pytest.mark.parametrize(
    ("prior", "alpha"),
    [
        ("Jeffreys", [3.5, 1.5]),
        ("improper", [3, 1]),
        (2, [5, 3]),
        ([0.25, 0], [3.25, 1]),
        ({"b": 10, "a": 20}, [23, 11]),
    ],
)
def test_priors(prior, alpha):
    assert catreg.dirichlet_posterior({"a": 3, "b": 1}, prior).alpha.tolist() == alpha


def test_updating_adds_counts_by_label():
    assert POLL.update({"Other": 2, "Bush": 1}).alpha.tolist() == [729, 584, 140]
    assert POLL.update([1, 2, 3]).alpha.tolist() == [729, 586, 141]
    assert POLL.alpha.tolist() == [728, 584, 138]


def test_strata_are_combined_by_their_shares():
    posterior = catreg.stratified_posterior(STRATA, {"country": 3000, "town": 1000}, "uniform")
    town, country = stats.dirichlet([31, 11, 1]), stats.dirichlet([5, 13, 5])
    assert_allclose(posterior.mean(), 0.25 * town.mean() + 0.75 * country.mean())
    assert_allclose(posterior.std() ** 2, 0.25**2 * town.var() + 0.75**2 * country.var())
    assert posterior.stratum("town").alpha.tolist() == [31, 11, 1]
    draws = 0.25 * town.rvs(100_000, 1) + 0.75 * country.rvs(100_000, 2)
    assert_allclose(posterior.interval(rng=0), np.quantile(draws, [0.025, 0.975], 0).T, atol=0.005)


def test_many_small_strata_are_not_pulled_to_equal_proportions():
    counts = np.random.default_rng(0).multinomial(5, [0.9, 0.07, 0.03], 400)
    posterior = catreg.stratified_posterior(counts, [1] * 400)
    assert_allclose(posterior.mean(), catreg.dirichlet_posterior(counts.sum(axis=0)).mean())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: catreg.dirichlet_posterior({"a": 3, "b": 0}, "improper"), "'b' are both zero"),
        (lambda: catreg.dirichlet_posterior([3, 1], "flat"), "'flat' is not known"),
        (lambda: catreg.dirichlet_posterior([3, 1], -1), "prior has -1"),
        (lambda: catreg.dirichlet_posterior([3, 1], [1, 1, 1]), "prior has 3 numbers"),
        (lambda: POLL.probability_greater("Bush", "Dukakas"), "Did you mean 'Dukakis'"),
        (lambda: POLL.difference("Bush", "Bush"), "twice"),
        (lambda: POLL.update({"Perot": 3}), "unknown label 'Perot'"),
        (lambda: POLL.interval(0.95), "use alpha=0.05"),
        (lambda: catreg.stratified_posterior(STRATA, [0.5, 0.3]), "add to 0.8"),
        (lambda: catreg.stratified_posterior(STRATA, {"town": 1}), "no number for 'country'"),
        (lambda: catreg.stratified_posterior(STRATA, [1, 1], "improper"), "'town', 'unsure'"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(catreg.DataError, match=message):
        call()
