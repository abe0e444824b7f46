import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import catreg
from catreg import DataError, Multinomial

TRIALS = Multinomial(4, {"a": 0.5, "b": 0.3, "c": 0.2})


def test_worked_example():
    assert len(TRIALS.support().drop_duplicates()) == 15
    assert TRIALS.mode().to_dict() == {"a": 2, "b": 1, "c": 1}
    assert TRIALS.pmf([2, 1, 1]) == pytest.approx(0.18)
    assert TRIALS.pmf([2, 1, 1], population=10) == pytest.approx(2 / 7)
    assert_allclose(TRIALS.mean(), [2, 1.2, 0.8])
    assert_allclose(TRIALS.var(), [1, 0.84, 0.64])
    assert_allclose(TRIALS.cov(), [[1, -0.6, -0.4], [-0.6, 0.84, -0.24], [-0.4, -0.24, 0.64]])


def test_mass_with_an_impossible_category():
    trials = Multinomial(1000, [0.31, 0, 0.49, 0.2])
    # R: dmultinom(c(300, 0, 500, 200), prob = c(.31, 0, .49, .2), log = TRUE)
    assert trials.logpmf([300, 0, 500, 200]) == pytest.approx(-7.2575379859, rel=1e-10)
    assert trials.pmf([300, 1, 499, 200]) == 0
    assert trials.pmf([300, 0, 500, 199]) == 0


def test_patterns_are_matched_by_label():
    assert TRIALS.pmf({"c": 0, "b": 0, "a": 4}) == pytest.approx(0.5**4)
    assert TRIALS.pmf(pd.Series(list("cccc")).value_counts()) == pytest.approx(0.2**4)
    table = pd.DataFrame({"c": [4, 0], "a": [0, 4], "b": [0, 0]})
    assert_allclose(TRIALS.pmf(table), [0.2**4, 0.5**4])
    assert_allclose(TRIALS.pmf([[0, 0, 4], [4, 0, 0]]), [0.2**4, 0.5**4])


@pytest.mark.parametrize("seed", range(40))
def test_the_support_bears_out_the_moments_and_the_mode(seed):
    rng = np.random.default_rng(seed)
    p = np.append(rng.integers(0, 6, rng.integers(0, 5)), 1) ** 2.0
    trials = Multinomial(rng.integers(0, 14), rng.permutation(p / p.sum()))
    support = trials.support()
    mass = trials.pmf(support)
    assert mass.min() > 0
    assert mass.sum() == pytest.approx(1)
    assert_allclose(mass @ support, trials.mean(), atol=1e-12)
    centred = (support - trials.mean()).to_numpy()
    assert_allclose(centred.T * mass @ centred, trials.cov(), atol=1e-12)
    assert trials.pmf(trials.mode()) == pytest.approx(mass.max())


def test_the_mode_of_many_trials_beats_its_neighbours():
    p = np.random.default_rng(0).dirichlet(np.ones(500))
    mode = Multinomial(10**10, p).mode()
    assert mode.sum() == 10**10
    assert (p / (mode + 1)).max() <= (p / mode).min()


def test_merging():
    merged = TRIALS.merge({"rest": ["c", "b"]})
    assert merged.p.to_dict() == {"a": 0.5, "rest": 0.5}
    assert merged.pmf([1, 3]) == pytest.approx(stats.binom.pmf(1, 4, 0.5))
    assert list(TRIALS.merge([["a", "c"]]).p.index) == ["a+c", "b"]


def test_poisson_counts_given_their_total():
    means, counts = np.array([2.5, 1.5, 7.0]), [3, 0, 4]
    conditional = stats.poisson.pmf(counts, means).prod() / stats.poisson.pmf(7, means.sum())
    assert Multinomial.from_poisson(means, 7).pmf(counts) == pytest.approx(conditional)


def test_draws_follow_the_mass():
    draws = TRIALS.sample(20_000, rng=0)
    assert draws.equals(TRIALS.sample(20_000, rng=0))
    seen = draws.value_counts()
    assert stats.chisquare(seen, 20_000 * TRIALS.pmf(seen.index.to_frame())).pvalue > 0.01


def test_simultaneous_intervals_match_r():
    # R, for each y: binom.test(y, 150, conf.level = 1 - 0.05 / 4), and prop.test(correct = FALSE)
    expected = {
        "exact": [
            [0.276501671774, 0.477979855403],
            [0.376710836016, 0.584521531604],
            [0.0827675575836, 0.2326726441025],
            [0, 0.0332685069048],
        ],
        "goodman": [
            [0.281606167523, 0.475175982446],
            [0.380963472873, 0.580633708701],
            [0.0886886857537, 0.2328615220537],
            [0, 0.03992953935],
        ],
    }
    for method, limits in expected.items():
        table = catreg.simultaneous_intervals([56, 72, 22, 0], method=method)
        assert_allclose(table[["conf_low", "conf_high"]], limits, atol=1e-10)


def test_default_intervals_cover_in_a_small_sample():
    trials = Multinomial(8, [0.96, 0.02, 0.02])
    support = trials.support()
    tables = [catreg.simultaneous_intervals(row) for _, row in support.iterrows()]
    covered = [trials.p.between(t["conf_low"], t["conf_high"]).all() for t in tables]
    assert trials.pmf(support) @ covered >= 0.95


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Multinomial(4, [0.5, 0.3]), "adds to 0.8"),
        (lambda: Multinomial(4, [1.2, -0.2]), "-0.2 at 1"),
        (lambda: Multinomial(2.5, [1]), "n=2.5"),
        (lambda: Multinomial(500, [0.1] * 10).support(), "over the limit"),
        (lambda: Multinomial(10**12, [1]).pmf([10**12]), "up to 1,000,000,000 trials"),
        (lambda: Multinomial.from_poisson([0, 0], 3), "all zero"),
        (lambda: TRIALS.pmf([2, 2]), "has 2 numbers"),
        (lambda: TRIALS.pmf([[2, 2], [1, 3]]), "label"),
        (lambda: TRIALS.pmf({"a": 2, "B": 2}), "Did you mean 'b'"),
        (lambda: TRIALS.pmf([2, 1, 1], population=7), "3.5 at 'a'"),
        (lambda: TRIALS.merge([["a", "b"], ["b", "c"]]), "'b' is listed twice"),
        (lambda: TRIALS.merge({"a": ["b", "c"]}), "already names"),
        (lambda: TRIALS.merge(["a", "b"]), "must be a list"),
        (lambda: catreg.simultaneous_intervals([0, 0]), "positive total"),
        (lambda: catreg.simultaneous_intervals([3, 4], 0.95), "use alpha=0.05"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(DataError, match=message):
        call()
