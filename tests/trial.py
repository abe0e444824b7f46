"""The simulated trial of reference/analysis.R, its models, and what R made of them."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import catreg

HERE = Path(__file__).parent / "reference"
R = json.loads((HERE / "analysis.json").read_text())

MODELS = {
    "loglinear": (catreg.loglinear, {"offset": "off", "exposure": "expo"}),
    "logit": (catreg.binomial, {"offset": "off"}),
    "probit": (catreg.binomial, {"offset": "off", "link": "probit"}),
    "baseline": (catreg.baseline_logit, {}),
    "surrogate": (catreg.poisson_surrogate, {}),
    "continuation": (catreg.continuation_ratio, {"offset": "off", "separate_slopes": ["b"]}),
    "adjacent": (catreg.adjacent_category, {"offset": "off", "separate_slopes": ["b"]}),
    "proportional": (catreg.proportional_odds, {"offset": "off"}),
    "partial": (
        catreg.proportional_odds,
        {"offset": "off", "link": "probit", "separate_slopes": ["b"]},
    ),
    "scaled": (catreg.proportional_odds, {"offset": "off", "scale": "~ b"}),
}
CASES = [
    (name, shape)
    for name in MODELS
    for shape in (["rows"] if name == "loglinear" else ["rows", "long", "wide"])
]
DESIGN = catreg.Survey("w", "stratum", "psu", "fpc")
COVARIANCES = {
    "nonrobust": ({}, []),
    "quasi": ({"cov_type": "quasi"}, []),
    "HC0": ({"cov_type": "HC0"}, []),
    "cluster": ({"cluster": "site"}, ["site"]),
    "survey": ({"survey": DESIGN}, ["w", "stratum", "psu", "fpc"]),
}


@cache
def _read():
    frame = pd.read_csv(HERE / "data" / "trial.csv")
    frame["y"] = pd.Categorical(frame["y"], ordered=True)
    return frame.assign(event=frame["y"] >= "C")


def load():
    return _read().copy()


def reshaped(shape, response, columns):
    """The trial in a shape, sorted by the columns: its frame, left side and options."""
    if shape == "rows":
        return load(), response, {}
    counts = load().groupby([*columns, response], observed=True).size()
    if shape == "long":
        return counts.reset_index(name="n"), response, {"counts": "n"}
    wide = counts.unstack(fill_value=0)
    wide.columns = list("ABCD") if response == "y" else ["no", "yes"]
    return wide.reset_index(), "A + B + C + D" if response == "y" else "yes + no", {}


@cache
def fitted(name, shape="rows", covariance="nonrobust", terms="a + b + x + a:x"):
    call, options = MODELS[name]
    more, columns = COVARIANCES[covariance]
    response = {catreg.loglinear: "count", catreg.binomial: "event"}.get(call, "y")
    frame, left, counts = reshaped(shape, response, ["a", "b", "x", "off", *columns])
    if covariance == "quasi" and shape == "rows" and name != "loglinear":
        counts = {"aggregate": ["a", "b", "x"]}
    return call(f"{left} ~ {terms}", frame, **options, **more, **counts)


def from_r(name):
    return R["models"]["baseline" if name == "surrogate" else name]


def near(want, tolerance=1e-6):
    """Equal to R's figures, to a share of each or of the largest."""
    if isinstance(want, dict):
        scale = np.abs(list(want.values())).max()
    else:
        want = np.asarray(want, float)
        scale = np.abs(want).max()
    return pytest.approx(want, rel=tolerance, abs=tolerance * min(scale, 1) / 10)
