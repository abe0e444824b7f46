"""Frames as people really have them give the result of clean ones, or an error that says why."""

import itertools
import pickle
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import joblib
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from helpers import MODELS, assert_same_estimates, each_model, fit_model, mixed_frame
from threadpoolctl import threadpool_info

import catreg

RIGHT = "g + flag + k + center(x)"


def with_gaps(frame):
    frame = frame.astype({"g": object, "flag": object, "k": float, "events": float})
    for row, column in enumerate(frame.columns):
        frame.loc[row, column] = None
    return frame


def arrow_dictionary(column):
    return pd.Series(pd.arrays.ArrowExtensionArray(pa.array(column)))


DISGUISES = {
    "as it is": lambda f: f,
    "nullable": lambda f: f.convert_dtypes(),
    "arrow": lambda f: f.convert_dtypes(dtype_backend="pyarrow"),
    "arrow dictionary": lambda f: f.assign(
        g=arrow_dictionary(f.g.astype("category")), y=arrow_dictionary(f.y)
    ),
    "objects": lambda f: f.astype(dict.fromkeys(["x", "k", "events"], object)),
    "decimals": lambda f: f.assign(k=[None if k != k else Decimal(int(k)) for k in f.k]),
    "str": lambda f: f.astype({"g": "string"}),
    "unused levels": lambda f: f.assign(
        g=pd.Categorical(f.g, ["none", "a", "b", "other", "c"]),
        y=f.y.cat.set_categories(["least", "low", "between", "mid", "high", "most"]),
    ),
    "duplicate index": lambda f: f.set_axis(np.arange(len(f)) % 7),
    "shuffled index": lambda f: f.set_axis(np.arange(len(f))[::-1]),
    "two-level index": lambda f: f.set_index([f.index % 3, f.index.astype(str)]),
    "a dict": lambda f: dict(f),
}


@each_model
@pytest.mark.parametrize("disguise", DISGUISES)
def test_the_same_result_in_any_dtype_and_index(model, disguise):
    clean = mixed_frame()
    gaps = with_gaps(clean)
    lost = [0, 1, 2, 3, clean.columns.get_loc(MODELS[model][0])]
    frame = DISGUISES[disguise](gaps)
    fit, want = fit_model(model, RIGHT, frame), fit_model(model, RIGHT, clean.drop(index=lost))
    pd.testing.assert_series_equal(fit.params, want.params)
    assert (fit.n_dropped, fit.deviance, fit.df_resid) == pytest.approx(
        (5, want.deviance, want.df_resid)
    )
    for predicted in fit.predict(), fit.predict(frame):
        assert predicted.index.equals(pd.DataFrame(frame).index)
        assert pd.DataFrame(predicted)[:4].isna().all(axis=None)
        np.testing.assert_allclose(predicted[4:], want.predict(clean[4:]))


@pytest.mark.parametrize(
    "name",
    [
        "my col",
        "it's",
        'say "x"',
        "größe",
        "µg",
        "a.b",
        "class",
        "C",
        "Q",
        "np",
        "1st",
        "x:y ~ z",
        "__import__('os').abort()",
        7,
    ],
)
def test_any_column_name(name):
    frame = mixed_frame()[["y", "g", "x"]]
    want, renamed = catreg.baseline_logit("y ~ g + x", frame), frame.rename(columns={"x": name})
    quoted = f"`{name}`" if isinstance(name, str) else f"Q({name})"
    for right in ".", f"g + Q({name!r})", f"C(g) + I({quoted})", f". - {quoted} + {quoted}":
        fit = catreg.baseline_logit(f"y ~ {right}", renamed)
        assert_same_estimates(fit, want)
        np.testing.assert_allclose(fit.predict(renamed), want.predict())


def test_labels_stay_text_in_html():
    frame = (
        mixed_frame()
        .replace({"g": {"b": "<script>alert(1)</script>"}})
        .rename(columns={"y": "<b>"})
    )
    fit = catreg.proportional_odds("`<b>` ~ C(g, Treatment('a'))", frame)
    for html in fit.summary()._repr_html_(), fit.anova()._repr_html_():
        assert "<script>" not in html and "<b>" not in html
    assert "&lt;script&gt;" in fit.summary().as_html()


def test_the_dot_leaves_out_columns_that_options_name():
    frame = mixed_frame().assign(o=0.1, time=2.0, site=lambda f: f.k % 9).drop(columns=["y", "k"])
    fit = catreg.loglinear("events ~ . - flag", frame, offset="o", exposure="time", cluster="site")
    assert fit.formula == "events ~ g + x"


def test_the_callers_names_are_in_scope():
    frame, knots, extra = mixed_frame(), [-0.5, 0.5], np.arange(400) % 5

    def twice(values):
        return 2 * values

    frame.loc[3, "x"] = np.nan
    fit = catreg.loglinear("events ~ bs(x, knots=knots) + twice(k) + extra", frame)
    want = catreg.loglinear(
        "events ~ bs(x, knots=[-0.5, 0.5]) + I(2 * k) + e", frame.assign(e=extra)
    )
    knots.clear()
    assert_same_estimates(fit, want)
    np.testing.assert_allclose(fit.predict(), want.predict())


def test_what_a_formula_learns_from_the_rows_holds_for_predictions():
    frame = mixed_frame()
    fit = catreg.loglinear(
        "events ~ I((x - x.mean()) / np.std(x)) + bs(k, knots=np.quantile(k, [0.5]))", frame
    )
    np.testing.assert_allclose(fit.predict(frame[:3]), fit.fittedvalues[:3])
    for right in "x.rank()", "pd.qcut(x, 4)":
        with pytest.raises(catreg.FormulaError, match="depends on the other rows"):
            catreg.loglinear(f"events ~ {right}", frame).predict(frame[:50])


@each_model
def test_a_fit_and_its_frame_are_independent(model):
    frame = mixed_frame().astype({"g": "category"})
    fit, want = fit_model(model, "g + x", frame), fit_model(model, "g + x", frame.copy())
    pd.testing.assert_frame_equal(frame, mixed_frame().astype({"g": "category"}))
    frame.loc[:, "x"] = 0.0
    frame.loc[:99, ["g", "y", "events", "k"]] = ["c", "low", 9, 1]
    handed_out = fit.params
    handed_out.iloc[0] = 99
    assert str(fit.summary()) == str(want.summary())
    assert fit.predict().equals(want.predict()) and fit.add1("k").equals(want.add1("k"))


@each_model
def test_fits_pickle(model):
    frame = mixed_frame()
    fit = fit_model(
        model, "C(g, Sum) * center(k) + bs(x, df=4) + np.log1p(k) + C(flag, Treatment(True))", frame
    )
    copy = pickle.loads(pickle.dumps(fit))
    assert copy.predict(frame[:9]).equals(fit.predict(frame[:9]))
    assert str(copy.summary()) == str(fit.summary())
    assert copy.update("~ . - np.log1p(k)").llf == pytest.approx(
        fit.update("~ . - np.log1p(k)").llf
    )


def test_fits_in_threads_and_processes_agree_and_leave_blas_alone():
    frames, before = [mixed_frame(80_000, seed) for seed in range(4)], threadpool_info()
    alone = [catreg.proportional_odds("y ~ g + x", frame) for frame in frames]
    with ThreadPoolExecutor(4) as pool:
        threaded = list(pool.map(catreg.proportional_odds, ["y ~ g + x"] * 4, frames))
    apart = joblib.Parallel(2)(
        joblib.delayed(catreg.proportional_odds)("y ~ g + x", f) for f in frames
    )
    for fits in threaded, apart:
        assert all(fit.params.equals(want.params) for fit, want in zip(fits, alone))
    assert threadpool_info() == before


COUNTS = {"counts": "Freq"}
BESIDE = {
    "a row number": lambda f: np.arange(len(f)),
    "a row name": lambda f: [f"row {i}" for i in range(len(f))],
    "a percentage": lambda f: (
        100 * f.Freq / f.groupby(["Infl", "Type", "Cont"]).Freq.transform("sum")
    ),
    "a rounded percentage": lambda f: BESIDE["a percentage"](f).round(-1).astype(int),
    "a percentage as text": lambda f: BESIDE["a percentage"](f).map("{:.0f}%".format),
    "a percentage of all": lambda f: (100 * f.Freq / f.Freq.sum()).round(),
    "a stratum total": lambda f: f.groupby(["Infl", "Type", "Cont"]).Freq.transform("sum"),
    "a score": lambda f: f.Sat.cat.codes,
    "a coarser response": lambda f: np.where(f.Sat == "High", "yes", "no"),
    "a flag on the count": lambda f: f.Freq > 20,
    "a constant": lambda f: "Copenhagen",
    "nothing": lambda f: np.nan,
    "lists": lambda f: [[i] for i in range(len(f))],
}


@pytest.mark.parametrize("column", BESIDE)
@pytest.mark.parametrize("as_numbers", [False, True])
def test_a_column_beside_a_long_table_changes_nothing(column, as_numbers, housing):
    table = housing.assign(extra=BESIDE[column](housing))
    if as_numbers:
        table = table.assign(Type=table.Type.cat.codes * 2.5, Infl=table.Infl.cat.codes)
    fit = catreg.baseline_logit("Sat ~ 1", table, **COUNTS)
    assert (round(fit.deviance, 3), fit.df_resid) == (217.456, 46)
    assert fit.goodness_of_fit()["p_value"].notna().all()


def test_cells_listed_twice_left_out_or_empty(housing):
    housing.loc[5, "Freq"] = 0
    want = catreg.proportional_odds("Sat ~ Infl + Type", housing, **COUNTS)
    halves = pd.concat([housing, housing]).assign(Freq=lambda f: f.Freq / 2)
    nobody = housing[:3].assign(Type="Tent", Freq=0)
    for table in (
        halves,
        halves.assign(row=range(144)),
        housing.drop(index=5),
        pd.concat([housing, nobody]),
    ):
        fit = catreg.proportional_odds(
            "Sat ~ Infl + C(Type, levels=['Tent', 'Tower', 'Apartment', 'Atrium', 'Terrace'])",
            table,
            **COUNTS,
        )
        assert_same_estimates(fit, want)
        assert (fit.deviance, fit.df_resid, fit.nobs) == pytest.approx(
            (want.deviance, want.df_resid, want.nobs)
        )
        assert fit.predict().isna().any(axis=1).sum() == (table["Type"] == "Tent").sum()


def test_strata_that_cannot_be_told_get_no_p_value(housing, rng):
    table = pd.concat([housing, housing]).assign(score=rng.normal(size=144).round(1))
    checked = catreg.baseline_logit("Sat ~ Infl", table, **COUNTS).goodness_of_fit()
    assert checked["p_value"].isna().all() and "aggregate=" in checked.attrs["note"]
    named = catreg.baseline_logit("Sat ~ Infl", table, aggregate=["Infl", "Type", "Cont"], **COUNTS)
    assert named.goodness_of_fit()["p_value"].notna().all()


def test_success_by_default():
    frame = mixed_frame().assign(
        ones=lambda f: f.flag * 1.0,
        last=lambda f: pd.Categorical(f.flag.map({True: "a", False: "b"}), ["b", "a"], True),
    )
    want = catreg.binomial("flag ~ x", frame, success=True)
    for left in "flag", "ones", "last", "ones + I(1 - ones)", "I(ones > 0)":
        assert_same_estimates(catreg.binomial(f"{left} ~ x", frame), want)


@pytest.mark.parametrize("seed", range(25))
def test_columns_beside_a_table_with_empty_cells_change_nothing(seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(itertools.product("pqr", "stuv", "xyz"), columns=["a", "b", "y"])
    table["n"] = rng.poisson(2.5, len(table))
    share = 100 * table["n"] / table.groupby(["a", "b"])["n"].transform("sum")
    extras = share.map("{:.0f}%".format), share.round(), table["n"] < 3, pd.Series({5: "check"})
    want = catreg.baseline_logit("y ~ 1", table, counts="n", aggregate=["a", "b"])
    for extra in extras:
        fit = catreg.baseline_logit("y ~ 1", table.assign(extra=extra), counts="n")
        assert (fit.deviance, fit.df_resid) == pytest.approx((want.deviance, want.df_resid))


def test_bytes_that_span_more_than_half_their_range(rng):
    x = rng.integers(-100, 101, 5000)
    frame = pd.DataFrame({"x": x, "y": np.where(x + rng.normal(0, 60, 5000) > 0, 100, -100)})
    fit, want = (catreg.proportional_odds("y ~ x", data) for data in (frame.astype("int8"), frame))
    pd.testing.assert_series_equal(fit.params, want.params)


def test_whole_numbers_as_flags_indexes_and_names():
    frame = mixed_frame().assign(u=lambda f: f.k % 2, v=lambda f: f.flag * 1)
    table = np.arange(21) ** 0.5
    fit = catreg.loglinear("events ~ I(u & v) + I(table[k])", frame)
    assert_same_estimates(
        fit, catreg.loglinear("events ~ I(u * v) + t", frame.assign(t=table[frame["k"]]))
    )
    assert fit.predict({"u": 1, "v": 0, "k": 0}).item() == pytest.approx(np.exp(fit.params.iloc[0]))
    crossed = pd.crosstab(frame["g"], frame["u"]).reset_index()
    assert_same_estimates(
        catreg.binomial("`1` + `0` ~ g", crossed), catreg.binomial("u ~ g", frame)
    )
