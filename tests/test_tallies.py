"""Counts give the same answer in every form that people hold them in."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest

import catreg

POLL = {"Bush": 727, "Dukakis": 583, "Other": 137}
TABLE = pd.DataFrame({"no": [3, 0, 4], "yes": [5, 2, 1]}, index=["a", "b", "c"])
LONG = TABLE.rename_axis(index="town", columns="vote").stack().rename("n").reset_index()


@pytest.mark.parametrize(
    "counts",
    [
        POLL,
        Counter(POLL),
        pd.Series(POLL),
        pd.Series(POLL, dtype="Int64"),
        pd.Series(POLL, dtype=object),
        pd.Series(POLL) / 1447 * 1447,
        pd.Series(POLL).to_frame("n"),
        pd.DataFrame([POLL]),
        catreg.datasets.load("poll"),
        pd.Series(np.repeat(list(POLL), list(POLL.values())), dtype="category").value_counts(),
        pd.DataFrame({"who": [*POLL, "Bush"], "n": [700, 583, 137, 27]}),
    ],
)
def test_every_form_keeps_its_labels(counts):
    alpha = catreg.dirichlet_posterior(counts).alpha
    assert list(alpha.items()) == [("Bush", 728), ("Dukakis", 584), ("Other", 138)]


@pytest.mark.parametrize(
    "counts",
    [
        TABLE,
        TABLE.reset_index(),
        TABLE.stack(),
        LONG,
        LONG[LONG["n"] > 0],
        {"a": {"no": 3, "yes": 5}, "b": {"yes": 2}, "c": {"yes": 1, "no": 4}},
    ],
)
def test_every_form_of_table(counts):
    alpha = catreg.stratified_posterior(counts, {"c": 5, "a": 2, "b": 3}, "uniform").alpha
    assert alpha.to_dict() == (TABLE + 1).to_dict()


def test_polars_frames():
    polars = pytest.importorskip("polars")
    poll = polars.DataFrame({"who": list(POLL), "n": list(POLL.values())})
    assert catreg.dirichlet_posterior(poll, 0).alpha.to_dict() == POLL
    alpha = catreg.stratified_posterior(polars.DataFrame(LONG.to_dict("list")), [1, 1, 1], 1).alpha
    assert alpha.to_dict() == (TABLE + 1).to_dict()


@pytest.mark.parametrize(
    ("counts", "message"),
    [
        ({"a": 3, "b": -1}, "-1 at 'b'"),
        ([0.5, 0.3, 0.2], "0.5 at 0.*whole"),
        ([3, None], "nan at 1"),
        (pd.Series([3, pd.NA], dtype="Int64"), "at 1"),
        ([3, np.inf], "inf at 1"),
        ([True, False], "True"),
        (pd.Series(["a", "b", "a"]), "value_counts"),
        (pd.DataFrame({"vote": ["a", "b"]}), "value_counts"),
        (TABLE, "exactly one column"),
        ([[1, 2], [3, 4]], "at 0"),
        ({3, 4}, "flat list"),
        (7, "flat list"),
        ([], "empty"),
        ({"a": 3}, "only the category 'a'"),
        ({"a": 3, "b": 4, "Total": 7}, "'Total' in counts is the total"),
    ],
)
def test_bad_counts_are_named(counts, message):
    with pytest.raises(catreg.DataError, match=message):
        catreg.dirichlet_posterior(counts)


@pytest.mark.parametrize(
    ("counts", "message"),
    [
        (pd.crosstab(LONG["town"], LONG["vote"], margins=True), "'All' in counts is the total"),
        (TABLE.replace(4, -4), "-4 at 'c', 'no'"),
        ([[1, 2, 3], [4, 5]], "same length"),
        (LONG.assign(town=[1, 1, 2, 2, 3, 3]), "more than once"),
        (pd.DataFrame({"id": range(12), "no": 3, "yes": 4}), "'id' of counts numbers the rows"),
        (catreg.datasets.load("housing"), "is the category"),
        ([1, 2], "must be a table"),
    ],
)
def test_bad_tables_are_named(counts, message):
    with pytest.raises(catreg.DataError, match=message):
        catreg.stratified_posterior(counts, [1, 1, 1])
