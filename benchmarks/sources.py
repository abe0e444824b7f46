"""Times fits to other libraries' frames and to Parquet files: ``python -m benchmarks.sources``."""

import argparse
import functools
import logging
import tempfile
import threading
from collections.abc import Callable
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq

import catreg
from benchmarks.data import Data, make
from benchmarks.tables import Table, duration, figure, megabytes, ratio, verdict
from benchmarks.timing import Failed, Limits, Skipped, Timing, time_apart, time_here
from catreg.data.sources import lazy_source

MEMORY_CAP = 1.5e9
FACTORS = Data("six factors", 1_000_000, (2, 3, 4, 5, 6, 8))
NUMERIC = Data("20 numeric", 500_000, numeric=20, response_levels=5)
ONCE_OR_TWICE = Limits(budget=4, cap=300)


def predictors(data: Data) -> list[str]:
    return data.factor_names + data.numeric_names


def fit(data: Data, source: object, model: str = "proportional_odds") -> np.ndarray:
    left, options = ("event", {}) if model == "binomial" else ("y", {"levels": levels(data)})
    result = getattr(catreg, model)(f"{left} ~ {' + '.join(predictors(data))}", source, **options)
    return np.array([result.params, result.bse])


def levels(data: Data) -> list[str]:
    return [f"y{level}" for level in range(data.response_levels)]


def write_parquet(data: Data, n_rows: int, folder: Path) -> None:
    """Files of a million rows at most: people drawn at random from one frame."""
    frame, rng = make(data), np.random.default_rng(0)
    table = pa.Table.from_pandas(frame[[*predictors(data), "y", "event"]])
    folder.mkdir()
    for number in range(max(n_rows // data.rows, 1)):
        rows = table.take(rng.integers(data.rows, size=min(data.rows, n_rows)))
        coded = [*data.factor_names, "y"]
        pq.write_table(rows, folder / f"{number:04}.parquet", 125_000, use_dictionary=coded)


def open_source(kind: str, folder: Path) -> object:
    if kind == "polars":
        import polars

        return polars.scan_parquet(folder / "*.parquet")
    if kind == "duckdb":
        import duckdb

        return duckdb.connect().read_parquet(str(folder / "*.parquet"))
    import dask.dataframe

    return dask.dataframe.read_parquet(folder)


def group_by(data: Data, kind: str, source) -> None:
    keys = [*predictors(data), "y"]
    if kind == "polars":
        source.group_by(keys).len().collect(engine="streaming")
    elif kind == "duckdb":
        source.aggregate(f"{', '.join(keys)}, count(*)", ", ".join(keys)).fetchall()
    else:
        source.groupby(keys, observed=True).size().compute()


def read_once(data: Data, kind: str, source) -> None:
    """Bring every value of the columns into Python, a batch at a time."""
    columns = [*predictors(data), "y"]
    if kind == "dask":
        source[columns].map_partitions(lambda part: part.head(1)).compute(optimize_graph=False)
        return
    if kind == "polars":
        batches = source.select(columns).collect_batches(chunk_size=250_000)
    else:
        batches = source.project(", ".join(columns)).to_arrow_reader(250_000)
    for _ in batches:
        pass


def fit_source(data: Data, kind: str, source) -> int:
    """Fit, and count the passes over the whole source."""
    reader = type(lazy_source(source))
    with mock.patch.object(reader, "sum", autospec=True, side_effect=reader.sum) as passes:
        fit(data, source)
    return sum(call.args[0].native is source for call in passes.call_args_list)


def under_cap(call: Callable, data: Data, kind: str, folder: Path) -> tuple[float, object]:
    """The peak resident memory of a call, and its answer. Past the cap, the process is ended."""
    process, peak, done = psutil.Process(), [0], threading.Event()

    def watch() -> None:
        while not done.wait(0.02):
            peak[0] = max(peak[0], process.memory_info().rss)
            if peak[0] > MEMORY_CAP:
                process.kill()

    threading.Thread(target=watch, daemon=True).start()
    try:
        answer = call(data, kind, open_source(kind, folder))
    finally:
        done.set()
    return peak[0], answer


def out_of_memory(data: Data, n_rows: int, folder: Path, yardstick: Callable, goal: float) -> None:
    name = yardstick.__name__.replace("_", " ")
    title = f"{n_rows:,} rows, {data.name}, proportional odds, from Parquet"
    table = Table(title, "source", "fit", name, "fit over that", "reads", "goal", "peak memory")
    for kind in "polars", "duckdb", "dask":
        needs = ("catreg", "dask.dataframe" if kind == "dask" else kind)
        timed = functools.partial(time_apart, under_cap, limits=ONCE_OR_TWICE, needs=needs)
        try:
            ours, theirs = (timed(call, data, kind, folder) for call in (fit_source, yardstick))
        except (Failed, Skipped) as reason:
            table.row(kind, reason)
            continue
        (memory, reads), over = ours.answer, ours.seconds / theirs.seconds
        judged, unit = (over, "times") if yardstick is group_by else (reads, "reads")
        outcome = f"{goal:g} {unit}: {'met' if judged <= goal else '**missed**'}"
        times = duration(ours), duration(theirs), figure(over)
        table.row(kind, *times, reads or "one group-by", outcome, megabytes(memory))


def in_memory(scale: float) -> None:
    import polars

    table = Table(
        "In memory, proportional odds",
        "data",
        "pandas",
        "Polars",
        "over pandas",
        "Arrow",
        "over pandas",
    )
    for data in FACTORS.scaled(scale), NUMERIC.scaled(scale):
        frame = make(data)
        enums = {
            name: polars.Enum(frame[name].cat.categories) for name in [*data.factor_names, "y"]
        }
        copies = polars.from_pandas(frame).cast(enums), pa.Table.from_pandas(frame)
        base, *others = (
            time_here(fit, data, source, limits=Limits()) for source in (frame, *copies)
        )
        for other in others:
            np.testing.assert_allclose(other.answer, base.answer, rtol=1e-9)
        cells = [cell for t in others for cell in (duration(t), figure(t.seconds / base.seconds))]
        table.row(f"{data.rows:,} rows, {data.name}", duration(base), *cells)


@contextmanager
def cluster():
    from distributed import Client, LocalCluster

    settings = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.ERROR}
    with LocalCluster(threads_per_worker=1, **settings) as workers, Client(workers):
        yield


def dask_glm(data: Data, frame) -> np.ndarray:
    """By its Newton solver, which gives no standard errors."""
    from dask_glm.algorithms import newton

    x = frame.assign(one=1.0)[["one", *predictors(data)]].to_dask_array(lengths=True).persist()
    return newton(x, frame["event"].to_dask_array(lengths=True).astype(float).persist(), tol=1e-6)


def against_dask_glm(data: Data, folder: Path, n_files: int) -> None:
    import dask.dataframe
    from distributed import wait

    table = Table(
        "Binomial on a local Dask cluster",
        "data",
        "catreg",
        "dask-glm",
        "ratio",
        "goal",
        "differ by",
    )
    with cluster():
        frame = dask.dataframe.read_parquet(sorted(folder.iterdir())[:n_files]).persist()
        wait(frame)
        ours = time_here(fit, data, frame, "binomial", limits=ONCE_OR_TWICE)
        try:
            theirs: Timing = time_here(dask_glm, data, frame, limits=ONCE_OR_TWICE)
        except ModuleNotFoundError:
            table.row(data.name, duration(ours), "skipped")
            return
        gap = np.abs((theirs.answer - ours.answer[0]) / ours.answer[1]).max()
        label = f"{len(frame):,} rows, {data.name}, held by the workers"
        table.row(
            label,
            duration(ours),
            duration(theirs),
            ratio(ours, theirs),
            verdict(ours, theirs, 2),
            f"{gap:.0e} SE",
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a fiftieth of the rows")
    parser.add_argument("--folder", type=Path, help="keep the files here (4 GB), and reuse them")
    arguments = parser.parse_args()
    scale = 0.02 if arguments.quick else 1
    in_memory(scale)
    with tempfile.TemporaryDirectory() as scratch:
        root = arguments.folder or Path(scratch)
        for data, n_rows, yardstick, goal in (
            (FACTORS, 1e8, group_by, 1.3),
            (NUMERIC, 2e7, read_once, 6),
        ):
            folder = root / f"{data.name} {n_rows * scale:.0f}"
            if not folder.exists():
                write_parquet(data, int(n_rows * scale), folder)
            out_of_memory(data, int(n_rows * scale), folder, yardstick, goal)
        against_dask_glm(NUMERIC, folder, 10)


if __name__ == "__main__":
    main()
