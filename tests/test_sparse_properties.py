"""On sparse tables and small data sets, every fit is a maximum or the right limit."""

import os
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from oracle import DISTRIBUTIONS, Oracle

import catreg

SEEDED = settings(
    max_examples=int(os.environ.get("CATREG_EXAMPLES", 25)),
    derandomize=True,
    deadline=None,
    database=None,
)
MODELS = [
    ("loglinear", {}),
    ("binomial", {}),
    ("poisson_surrogate", {}),
    ("baseline_logit", {}),
    ("continuation_ratio", {}),
    ("continuation_ratio", {"separate_slopes": False}),
    ("proportional_odds", {}),
    ("adjacent_category", {}),
    ("adjacent_category", {"separate_slopes": True}),
]


@st.composite
def problems(draw, model):
    """A frame with wide counts, the formula's sides, and a link."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32 - 1)))
    n_levels = {"loglinear": 1, "binomial": 2}.get(model) or draw(st.integers(2, 4))
    size = draw(st.integers(3, 12))
    frame = pd.DataFrame(
        {
            "a": rng.choice(["p", "q", "r"], size).astype(object),
            "b": rng.choice(["u", "v"], size).astype(object),
            "x": rng.integers(-2, 3, size) * 1.0,
            "z": rng.normal(size=size).round(1),
        }
    )
    if draw(st.booleans()) or n_levels == 1:
        counts = rng.poisson(draw(st.sampled_from([0.4, 1, 3])), (size, n_levels))
    else:
        counts = np.eye(n_levels, dtype=int)[rng.integers(n_levels, size=size)]
    if n_levels > 1:
        frame, counts = frame[counts.any(axis=1)], counts[counts.any(axis=1)]
        assume(counts.any(axis=0).all())
    names = [f"y{j}" for j in range(n_levels)]
    right = draw(st.sampled_from(["a", "a + b", "a * b", "x", "a + x", "b * x", "x + z", "a + z"]))
    has_link = model in ("binomial", "continuation_ratio", "proportional_odds")
    link = {"link": draw(st.sampled_from(list(DISTRIBUTIONS)))} if has_link else {}
    return frame.assign(**dict(zip(names, counts.T))), names, right, link


def fit_quietly(model, *arguments, **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", catreg.SeparationWarning)
        fit = getattr(catreg, model)(*arguments, **options)
    assert bool(caught) == bool(fit.separated)
    return fit


@pytest.mark.parametrize(("model", "options"), MODELS)
@SEEDED
@given(data=st.data())
def test_maximum_or_limit(model, options, data):
    frame, names, right, link = data.draw(problems(model))
    fit = fit_quietly(model, f"{' + '.join(names)} ~ {right}", frame, **options, **link)
    oracle = Oracle.of(model, fit, right, frame, frame[names], **link)
    vanishing = oracle.vanishing_cells()
    live = ~fit.params.index.isin(fit.aliased)
    oracle.design = oracle.design[..., live]
    estimates = fit.params.to_numpy()[live]

    signs = oracle.drifts(np.eye(len(estimates)))
    np.testing.assert_array_equal(np.where(np.isfinite(estimates), 0, np.sign(estimates)), signs)
    assert np.isfinite([fit.deviance, fit.llf, fit.null_deviance]).all()
    assert fit.df_resid >= 0
    assert "Deviance" in str(fit.summary())
    if not fit.separated:
        assert np.abs(oracle.gradient(estimates)).max() < 1e-5
        return
    fitted = fit.fittedvalues.to_numpy().reshape(len(frame), -1)
    assert (fitted[vanishing] == 0).all()
    # Elsewhere a zero can only be a tail too thin for a float.
    assert (
        link.get("link") in ("probit", "cloglog", "loglog") or not (fitted[~vanishing] == 0).any()
    )
    if oracle.model in ("loglinear", "softmax"):
        gaps = np.einsum("ij,ijk->k", oracle.counts - fitted, oracle.design)
        np.testing.assert_allclose(gaps, 0, atol=1e-7)


@pytest.mark.parametrize(
    ("model", "options"),
    [m for m in MODELS if m[0] not in ("poisson_surrogate", "proportional_odds")],
)
@SEEDED
@given(data=st.data())
def test_firth_is_always_finite(model, options, data):
    frame, names, right, link = data.draw(problems(model))
    fit = fit_quietly(model, f"{' + '.join(names)} ~ {right}", frame, firth=True, **options, **link)
    assert not fit.separated
    assert np.isfinite(fit.params.drop(fit.aliased)).all()
    assert np.isfinite(fit.bse.drop(fit.aliased)).all()
