import numpy as np
import pandas as pd
import pytest
from scipy import signal, stats

import catreg
from catreg.bayes.diagnostics import diagnose
from catreg.bayes.sampler import draw


def sample(density, size=1):
    names = pd.Index([f"x{j}" for j in range(size)])
    return draw(density, size, lambda z: z, names, 4000, np.random.default_rng(0))


def test_a_skewed_and_badly_scaled_target():
    def log_gamma(z):
        x = z * [1, 0.2]
        return (x - np.exp(x)).sum(axis=1), (1 - np.exp(x)) * [1, 0.2]

    draws = sample(log_gamma, 2).values[::7] * [1, 0.2]
    assert stats.kstest(np.exp(draws).ravel(), "expon").pvalue > 0.01


def test_chains_in_different_modes_are_refused():
    def two_modes(z):
        return -2000 * ((z**2 - 0.25) ** 2).sum(axis=1), -8000 * z * (z**2 - 0.25)

    with pytest.raises(catreg.ConvergenceError, match="not mixed for 'x"):
        draw(
            two_modes, 3, lambda z: z, pd.Index(["x0", "x1", "x2"]), 1000, np.random.default_rng(0)
        )


def test_effective_size_of_an_autoregression():
    noise = np.random.default_rng(0).normal(size=(5000, 4, 3))
    table = diagnose(signal.lfilter([1], [1, -0.6], noise, axis=0))
    assert table["ess"].to_numpy() == pytest.approx(20_000 * 0.4 / 1.6, rel=0.15)
    assert table["r_hat"].max() < 1.005


@pytest.mark.parametrize(
    "spoil",
    [
        lambda x: x + np.array([0, 0, 0, 0.6])[:, None],
        lambda x: x * np.array([1, 1, 1, 2])[:, None],
        lambda x: x + np.linspace(0, 1, len(x))[:, None, None],
    ],
)
def test_r_hat_sees_a_shift_a_stretch_and_a_drift(spoil):
    assert diagnose(spoil(np.random.default_rng(0).normal(size=(1000, 4, 1))))["r_hat"][0] > 1.02
