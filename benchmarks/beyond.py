"""Time the tree beside scikit-learn's, and the posteriors. Run ``python -m benchmarks.beyond``."""

import argparse
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeClassifier

import catreg
from benchmarks.tables import Table, duration, ratio, verdict
from benchmarks.timing import Limits, time_here


def three_classes(rows: int, rng: np.random.Generator) -> pd.DataFrame:
    x = rng.normal(size=(rows, 10))
    scores = np.column_stack([x[:, 0] + x[:, 1] * x[:, 2], x[:, 3] - x[:, 4], abs(x[:, 5])])
    y = (2 * scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
    return pd.DataFrame(x).add_prefix("x").assign(y=y)


def grouped(groups: int, concentration: float, size: int, rng: np.random.Generator) -> np.ndarray:
    shares = rng.dirichlet(concentration * rng.dirichlet(np.full(50, 2)), groups)
    return rng.multinomial(rng.integers(size // 2, 3 * size // 2, groups), shares)


def trees(frame: pd.DataFrame, limits: Limits) -> None:
    """Both trees get the same number of leaves; scikit-learn picks its own, best first."""
    columns = "leaves", "catreg", "scikit-learn", "ratio", "goal", "deviance", "its deviance"
    table = Table(f"Entropy trees on {len(frame):,} rows by 10 numeric columns", *columns)
    x, y = frame.drop(columns="y").to_numpy(), frame["y"].to_numpy()
    for min_gain in 0.01, 0.0005, 0:
        grow = partial(catreg.classification_tree, "y ~ .", frame, min_gain=min_gain)
        ours = time_here(grow, limits=limits)
        leaves = ours.answer.n_leaves
        peer = DecisionTreeClassifier(
            criterion="entropy", max_leaf_nodes=leaves, min_samples_leaf=5, random_state=0
        )
        theirs = time_here(peer.fit, x, y, limits=limits)
        their_deviance = -2 * np.log(peer.predict_proba(x)[np.arange(len(y)), y]).sum()
        times = duration(ours), duration(theirs), ratio(ours, theirs), verdict(ours, theirs, 1)
        table.row(f"{leaves:,}", *times, f"{ours.answer.deviance:,.0f}", f"{their_deviance:,.0f}")


def hierarchies(groups: int, limits: Limits, rng: np.random.Generator) -> None:
    title = f"Hierarchical posterior of {groups:,} groups by 50 categories"
    table = Table(title, "groups", "draws and means", "all intervals")
    for label, concentration, size in (
        ("unlike, of 200 people", 30, 200),
        ("unlike, of a million people", 30, 1_000_000),
        ("alike, of 200 people", 1e9, 200),
    ):
        fitted = time_here(shrink, grouped(groups, concentration, size, rng), limits=limits)
        intervals = time_here(partial(fitted.answer.interval, rng=0), limits=limits)
        table.row(label, duration(fitted), duration(intervals))


def shrink(counts: np.ndarray) -> object:
    posterior = catreg.hierarchical_posterior(counts, rng=0)
    posterior.mean()
    return posterior


def posteriors(frame: pd.DataFrame, limits: Limits) -> None:
    poll, housing = catreg.datasets.load("poll"), catreg.datasets.load("housing")
    logit = partial(catreg.baseline_logit_posterior, rng=0)
    calls: dict[str, Callable[[], object]] = {
        "Dirichlet, exact interval of a difference": (
            lambda: catreg.dirichlet_posterior(poll).difference("Bush", "Dukakis")
        ),
        "linkage, 100,000 Gibbs steps": (
            lambda: catreg.linkage_posterior([125, 18, 20, 34]).gibbs(100_000, rng=0)
        ),
        "baseline logit, housing table, 4,000 draws": (
            lambda: logit("Sat ~ Infl + Type + Cont", housing, counts="Freq")
        ),
        f"baseline logit, {len(frame):,} rows, 22 coefficients, 4,000 draws": (
            lambda: logit("y ~ .", frame)
        ),
    }
    table = Table("Other posteriors", "call", "time")
    for label, call in calls.items():
        table.row(label, duration(time_here(call, limits=limits)))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.beyond", description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a fiftieth of the rows and groups")
    quick = parser.parse_args().quick
    share, limits = (50, Limits(budget=0.02)) if quick else (1, Limits())
    rng = np.random.default_rng(0)
    trees(three_classes(200_000 // share, rng), limits)
    hierarchies(10_000 // share, limits, rng)
    posteriors(three_classes(10_000 // share, rng), limits)


if __name__ == "__main__":
    main()
