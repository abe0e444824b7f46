"""Data and comparisons that several test files share."""

import numpy as np
import pandas as pd
import pytest

import catreg

# Each model, with a response of `mixed_frame` and the options that it needs.
MODELS = {
    "loglinear": ("events", {}),
    "binomial": ("y", {"success": "high"}),
    "poisson_surrogate": ("y", {}),
    "baseline_logit": ("y", {}),
    "continuation_ratio": ("y", {}),
    "proportional_odds": ("y", {}),
    "adjacent_category": ("y", {}),
}
each_model = pytest.mark.parametrize("model", MODELS)
LINKS = ["logit", "probit", "cloglog", "loglog", "cauchit"]


def mixed_frame(size=400, seed=1):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "g": rng.choice(["a", "b", "c"], size, p=[0.5, 0.3, 0.2]),
            "flag": rng.random(size) < 0.4,
            "k": rng.integers(0, 21, size),
            "x": rng.normal(size=size),
        }
    )
    eta = 0.8 * frame["x"] + 0.5 * (frame["g"] == "b") - 0.4 * frame["flag"]
    cuts = [-np.inf, -0.6, 0.7, np.inf]
    frame["y"] = pd.cut(eta + rng.logistic(size=size), cuts, labels=["low", "mid", "high"])
    frame["events"] = rng.poisson(np.exp(0.5 * eta))
    return frame


def fit_model(model, right, frame, **options):
    response, own = MODELS[model]
    return getattr(catreg, model)(f"{response} ~ {right}", frame, **own, **options)


def assert_same_estimates(got, want, rtol=1e-7):
    """By position, so that the columns may have other names."""
    np.testing.assert_allclose(got.params, want.params, rtol=rtol, atol=1e-9)
    np.testing.assert_allclose(got.bse, want.bse, rtol=10 * rtol)
