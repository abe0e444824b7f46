"""Replays the values from R in reference/cases.json."""

import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import catreg

HERE = Path(__file__).parent / "reference"
CASES = {case["name"]: case for case in json.loads((HERE / "cases.json").read_text())}
STOCK_REFUSES = {
    "housing-po-partial",
    "housing-adjacent",
    "endometrial-separation",
    "endometrial-firth",
    "titanic-zero-margin",
    "alligators-baseline-firth",
    "apistrat-binomial-survey",
    "apistrat-po-survey",
}
REGRESSIONS = [name for name, case in CASES.items() if case["topic"] != "tree"]


def read(case):
    shipped = HERE.parents[1] / "datasets" / case["data"]
    frame = pd.read_csv(shipped if shipped.exists() else HERE / "data" / case["data"])
    for column, levels in case["categories"].items():
        frame[column] = pd.Categorical(frame[column], levels, column in case["ordered"])
    return frame


def run(case, **more):
    options = case["options"] | more
    if "survey" in options:
        options["survey"] = catreg.Survey(**options["survey"])
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", catreg.SeparationWarning)
        fit = getattr(catreg, case["call"])(case["formula"], read(case), **options)
    infinite = any(isinstance(c["estimate"], str) for c in case["expect"].get("coefficients", []))
    assert any(w.category is catreg.SeparationWarning for w in caught) == infinite
    return fit


def check(fit, case):
    tolerance = case["tolerance"]

    def near(want):
        return pytest.approx(want, rel=tolerance, abs=tolerance)

    def check_tests(table, wanted):
        assert set(table.index) == {row["term"] for row in wanted}
        for row in wanted:
            assert table.loc[row["term"], "df"] == row["df"]
            assert table.loc[row["term"], "statistic"] == near(row["statistic"])

    for key, want in case["expect"].items():
        if key == "coefficients":
            check_coefficients(fit, want, tolerance)
        elif key == "predict":
            for predicted in fit.predict(), fit.predict(read(case)):
                assert predicted.loc[want["rows"]].to_numpy() == near(np.array(want["values"]))
        elif key == "profile":
            table = fit.coefficients(interval="profile").set_index(["equation", "term"])
            for row in want:
                got = table.loc[row["equation"], row["term"]]
                assert [got.conf_low, got.conf_high] == near([row["conf_low"], row["conf_high"]])
        elif key in ("anova", "drop1"):
            check_tests(getattr(fit, key)(), want)
        elif key == "parallel_test":
            for method, wanted in want.items():
                check_tests(fit.parallel_test(method), wanted)
        else:
            assert getattr(fit, key) == near(want), key


def check_coefficients(fit, wanted, tolerance):
    table = {(row.equation, row.term): row for row in fit.coefficients().itertuples()}
    assert set(table) == {(want["equation"], want["term"]) for want in wanted}
    for want in wanted:
        got, estimate = table[want["equation"], want["term"]], want["estimate"]
        if estimate is None:
            assert np.isnan(got.estimate)
        elif isinstance(estimate, str):
            assert got.estimate == float(estimate)
        else:
            error = want["std_error"]
            assert abs(got.estimate - estimate) <= tolerance * max(abs(estimate), min(error, 1))
            assert got.std_error == pytest.approx(error, rel=tolerance, abs=0)


@pytest.mark.parametrize("name", CASES)
def test_default_engine(name):
    check(run(CASES[name]), CASES[name])


@pytest.mark.parametrize("name", sorted(set(REGRESSIONS) - STOCK_REFUSES))
def test_stock_engine(name):
    check(run(CASES[name], engine="statsmodels"), CASES[name])


@pytest.mark.parametrize("name", sorted(STOCK_REFUSES))
def test_stock_engine_refuses_what_it_cannot_do(name):
    with pytest.raises((catreg.DataError, catreg.ConvergenceError), match="engine='catreg'"):
        run(CASES[name], engine="statsmodels")
