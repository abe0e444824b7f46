"""Every model gives pandas' result on Polars, Arrow, DuckDB and Dask."""

import pickle

import dask.dataframe as dd
import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import catreg
from catreg.data import lazy, sources

LEVELS = ["low", "mid", "high"]
MODELS = {
    "loglinear": ("events", {"exposure": "time"}),
    "binomial": ("y", {"success": "high", "link": "probit"}),
    "poisson_surrogate": ("y", {}),
    "baseline_logit": ("y", {}),
    "continuation_ratio": ("y", {}),
    "proportional_odds": ("y", {}),
    "adjacent_category": ("y", {}),
}


def make_frame(size=3000):
    """Sorted by a factor, so that most parts lack some of its levels."""
    rng = np.random.default_rng(5)
    frame = pd.DataFrame(
        {
            "g": np.sort(rng.choice(["a", "b", "c", "d"], size))[::-1],
            "flag": rng.random(size) < 0.4,
            "dose": rng.integers(1, 4, size),
            "x": rng.normal(50, 10, size),
            "time": rng.integers(1, 3, size),
            "events": rng.poisson(2, size),
            "others": rng.poisson(1, size),
        }
    )
    latent = (frame["x"] - 50) / 10 + (frame["g"] == "b") + rng.logistic(size=size)
    frame["y"] = pd.cut(latent, [-np.inf, -0.5, 1, np.inf], labels=LEVELS)
    frame.loc[:700, "x"] = np.nan  # a whole part with nothing to fit
    frame.loc[rng.integers(size, size=40), "g"] = None
    frame.loc[rng.integers(size, size=40), "y"] = None
    return frame


def to_polars(frame):
    ordered = [name for name in frame if getattr(frame[name].dtype, "ordered", False)]
    plain = pl.from_pandas(frame.astype(dict.fromkeys(ordered, object)))
    return plain.with_columns(
        pl.nth(frame.columns.get_loc(name)).cast(pl.Enum(list(frame[name].cat.categories)))
        for name in ordered
    )


EAGER = {
    "polars": to_polars,
    "arrow": lambda frame: pa.Table.from_pandas(frame, preserve_index=False),
}
LAZY = {
    "lazy polars": lambda frame: to_polars(frame).lazy(),
    "duckdb": lambda frame: duckdb.connect().from_df(frame),
    "dask": lambda frame: dd.from_pandas(frame, npartitions=5),
}
SOURCES = EAGER | LAZY


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    monkeypatch.setattr(sources, "_BATCH_VALUES", 2400)


@pytest.fixture(scope="module")
def frame():
    return make_frame()


def assert_same(got, want):
    pd.testing.assert_series_equal(got.params, want.params, rtol=1e-7, atol=1e-9)
    pd.testing.assert_series_equal(got.bse, want.bse, rtol=1e-6)
    for name in "nobs", "n_dropped", "df_resid", "aliased", "separated":
        assert getattr(got, name) == getattr(want, name), name
    for name in "llf", "aic", "deviance", "null_deviance", "pearson_chi2":
        assert getattr(got, name) == pytest.approx(getattr(want, name), rel=1e-8, nan_ok=True), name


def both(model, formula, frame, source, **options):
    call = getattr(catreg, model)
    return call(formula, SOURCES[source](frame), **options), call(formula, frame, **options)


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("right", ["g + flag + C(dose)", "g + center(x) * flag"])
@pytest.mark.parametrize("model", MODELS)
def test_same_as_pandas(model, right, source, frame):
    response, options = MODELS[model]
    got, want = both(model, f"{response} ~ {right}", frame, source, **options)
    assert_same(got, want)
    np.testing.assert_allclose(got.predict(to_polars(frame)), want.predict(frame), rtol=1e-7)


@pytest.mark.parametrize("source", LAZY)
@pytest.mark.parametrize(
    ("model", "formula", "options"),
    [
        ("binomial", "events + others ~ g + x", {}),
        ("binomial", "events + others ~ g", {"cov_type": "quasi"}),
        ("binomial", "flag ~ bs(standardize(x), df=4)", {"firth": True}),
        ("baseline_logit", "y ~ g", {"counts": "others"}),
        ("baseline_logit", "y ~ g", {"counts": "others", "aggregate": ["g", "dose"]}),
        ("proportional_odds", "y ~ g + x", {"cov_type": "HC0", "scale": "~ flag"}),
        ("loglinear", "events ~ g", {"cov_type": "HC0"}),
        ("proportional_odds", "y ~ x + I(2 * x + 1) + I((x + 2000) ** 2)", {}),
    ],
)
def test_shapes_and_options(model, formula, options, source, frame):
    assert_same(*both(model, formula, frame, source, **options))


@pytest.mark.parametrize("source", LAZY)
def test_separation_term_tests_and_summary(source, frame):
    frame = frame.assign(flag=frame["flag"] & (frame["g"] != "c"))
    with pytest.warns(catreg.SeparationWarning):
        got, want = both("binomial", "flag ~ g + x", frame, source)
    assert got.params["g[T.c]"] == -np.inf
    assert_same(got, want)
    pd.testing.assert_frame_equal(got.drop1(), want.drop1(), rtol=1e-6)
    pd.testing.assert_frame_equal(got.add1("dose"), want.add1("dose"), rtol=1e-6)
    assert str(got.summary()) == str(want.summary())


@pytest.mark.parametrize("source", SOURCES)
def test_column_names_stay_text(source, frame):
    names = {"g": 'a"; DROP TABLE t; --', "dose": "^c.*$", "x": "x.y", "flag": "*"}
    used = frame[["y", *names]].rename(columns=names)
    assert_same(*both("proportional_odds", "y ~ .", used, source))
    assert_same(*both("proportional_odds", "y ~ . - `x.y`", used, source))


def test_levels_of_a_polars_categorical_are_sorted(frame):
    categorical = to_polars(frame).with_columns(pl.col("g").cast(pl.Categorical))
    want = catreg.proportional_odds("y ~ g + x", frame)
    for data in categorical, categorical.lazy():
        assert_same(catreg.proportional_odds("y ~ g + x", data), want)


def test_dask_parts_that_know_different_levels(frame):
    unknown = dd.from_pandas(frame, npartitions=5).astype({"g": "category"})
    for formula in "y ~ g", "y ~ g + x":
        assert_same(catreg.baseline_logit(formula, unknown), catreg.baseline_logit(formula, frame))


def counting(frame, reads):
    def watch(batch):
        reads.append(len(batch))
        return batch

    plain = to_polars(frame).lazy()
    unusable = pl.col("g").cast(pl.Int64).alias("unusable")  # fails if it is ever read
    return plain.with_columns(
        pl.col("y").map_batches(watch, pl.self_dtype(), is_elementwise=True), unusable
    )


def test_reads_only_the_columns_used_and_few_times(monkeypatch):
    monkeypatch.undo()
    frame, reads = make_frame(100_000), []
    assert catreg.proportional_odds("y ~ g + flag", counting(frame, reads)).deviance > 0
    assert sum(reads) <= 2 * len(frame)
    reads.clear()
    assert catreg.proportional_odds("y ~ g + x", counting(frame, reads)).bse.all()
    assert sum(reads) <= 6 * len(frame)


@pytest.mark.parametrize("source", LAZY)
def test_what_needs_the_rows_is_refused(source, frame):
    data = LAZY[source](frame)
    fit = catreg.proportional_odds("y ~ g + x", data)
    needing = [fit.predict, fit.residuals, fit.influence, fit.marginal_effects, fit.to_statsmodels]
    for call in [*needing, lambda: fit.fittedvalues, lambda: fit.predict(data)]:
        with pytest.raises(catreg.DataError, match="in memory"):
            call()
    with pytest.raises(catreg.DataError, match="in memory"):
        catreg.proportional_odds("y ~ x", data, cluster="g")
    for formula in "y ~ I(x - x.mean())", "y ~ x.rank()":
        with pytest.raises(catreg.FormulaError, match="all the rows at once"):
            catreg.proportional_odds(formula, data)
    with pytest.raises(catreg.DataError, match="No rows"):
        catreg.proportional_odds("y ~ x", LAZY[source](frame.head(600)))


@pytest.mark.parametrize("source", LAZY)
def test_a_pickled_fit_predicts_without_its_source(source, frame):
    fit = catreg.proportional_odds("y ~ g + center(x)", LAZY[source](frame))
    copy = pickle.loads(pickle.dumps(fit))
    pd.testing.assert_frame_equal(copy.predict(frame), fit.predict(frame))
    with pytest.raises(catreg.DataError, match="lazy source"):
        copy.drop1()


def test_a_source_that_changes_is_refused(frame):
    connection = duckdb.connect()
    connection.from_df(frame).create("people")
    fit = catreg.proportional_odds("y ~ g + x", connection.table("people"))
    connection.execute("DELETE FROM people WHERE dose = 1")
    with pytest.raises(catreg.DataError, match="must not change"):
        fit.drop1()


def test_a_large_long_table_asks_for_its_strata(frame, monkeypatch):
    monkeypatch.setattr(lazy, "SMALL_TABLE_ROWS", 100)
    for formula in "y ~ g", "y ~ g + x":
        got, want = both("baseline_logit", formula, frame, "duckdb", counts="others")
        pd.testing.assert_series_equal(got.params, want.params)
        assert (got.nobs, got.llf) == pytest.approx((want.nobs, want.llf))
        assert got.goodness_of_fit()["p_value"].isna().all()
        assert "aggregate=" in got.goodness_of_fit().attrs["note"]
