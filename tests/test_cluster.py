"""Fits on a real Dask cluster of worker processes, on loopback."""

import logging
import os

import dask.dataframe as dd
import pytest
from distributed import Client, LocalCluster
from test_sources import MODELS, assert_same, make_frame

import catreg


@pytest.fixture(scope="module")
def client():
    settings = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.CRITICAL}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **settings) as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.mark.parametrize("model", MODELS)
def test_same_as_pandas(model, client):
    frame, call = make_frame(), getattr(catreg, model)
    response, options = MODELS[model]
    for formula in f"{response} ~ g + flag", f"{response} ~ g + center(x)":
        on_workers = call(formula, dd.from_pandas(frame, npartitions=3), **options)
        assert_same(on_workers, call(formula, frame, **options))


def test_a_worker_that_ends_in_the_middle_changes_nothing(client, tmp_path):
    frame, visits, home = make_frame(), tmp_path / "visits", os.getpid()

    def end_worker_on_tenth_visit(part):
        if os.getpid() != home:
            with visits.open("a") as file:
                file.write(".")
            try:
                if visits.stat().st_size >= 10:
                    (tmp_path / "ended").touch(exist_ok=False)
                    os._exit(1)
            except FileExistsError:
                pass
        return part

    parts = dd.from_pandas(frame, npartitions=4)
    fit = catreg.proportional_odds(
        "y ~ g + x", parts.map_partitions(end_worker_on_tenth_visit, meta=parts)
    )
    assert (tmp_path / "ended").exists()
    assert visits.stat().st_size > 12
    assert fit.params.equals(catreg.proportional_odds("y ~ g + x", parts).params)
    assert_same(fit, catreg.proportional_odds("y ~ g + x", frame))
