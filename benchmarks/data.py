"""Seeded data: correlated predictors on different scales, and unbalanced levels."""

import functools
import string
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import special

import catreg.datasets

CORRELATION = 0.4
ROWS_PER_LEVEL = 100  # with fewer, some levels would have no finite estimate


@dataclass(frozen=True)
class Data:
    """A recipe for a frame.

    Factors are named ``a``, ``b``, ... and numeric columns ``x1``, ``x2``, .... The responses are
    ``y`` (ordered), ``event`` (0 or 1) and ``count``.
    """

    name: str
    rows: int
    factors: tuple[int, ...] = ()
    numeric: int = 0
    response_levels: int = 4
    shape: str = "people"  # a key of SHAPES
    seed: int = 0

    @property
    def label(self) -> str:
        return self.name.format(rows=f"{self.rows:,}", levels=", ".join(map(str, self.levels)))

    @property
    def levels(self) -> list[int]:
        return [min(levels, self.rows // ROWS_PER_LEVEL) for levels in self.factors]

    @property
    def factor_names(self) -> list[str]:
        return list(string.ascii_lowercase[: len(self.factors)])

    @property
    def numeric_names(self) -> list[str]:
        return [f"x{j + 1}" for j in range(self.numeric)]

    def scaled(self, factor: float) -> "Data":
        """The same recipe with more or fewer people."""
        return replace(self, rows=round(self.rows * factor))


@functools.lru_cache(maxsize=1)
def make(data: Data) -> pd.DataFrame:
    return SHAPES[data.shape](data)


def _factor(name: str, codes: np.ndarray, levels: int, ordered: bool = False) -> pd.Categorical:
    # Padded labels keep their order in peers that sort them.
    labels = [f"{name}{level:0{len(str(levels))}}" for level in range(levels)]
    return pd.Categorical.from_codes(codes, labels, ordered=ordered)


def _unbalanced(uniform: np.ndarray, levels: int, rng: np.random.Generator) -> np.ndarray:
    """Codes whose commonest level is five times as frequent as the rarest."""
    shares = rng.permutation(np.geomspace(1, 5, levels))
    return np.searchsorted(shares.cumsum()[:-1] / shares.sum(), uniform)


def _people(data: Data) -> pd.DataFrame:
    rng = np.random.default_rng(data.seed)
    shared = np.sqrt(CORRELATION) * rng.standard_normal(data.rows)

    def correlated() -> np.ndarray:
        return shared + np.sqrt(1 - CORRELATION) * rng.standard_normal(data.rows)

    columns, eta = {}, np.zeros(data.rows)
    for name, levels in zip(data.factor_names, data.levels):
        codes = _unbalanced(special.ndtr(correlated()), levels, rng)
        columns[name] = _factor(name, codes, levels)
        eta += rng.normal(size=levels)[codes]
    for name, scale in zip(data.numeric_names, np.geomspace(0.1, 100, data.numeric)):
        standard = correlated()
        columns[name] = scale * (standard + rng.normal())
        eta += rng.normal() * standard
    eta = (eta - eta.mean()) / eta.std()

    latent = eta + rng.logistic(size=data.rows)
    codes = _unbalanced(special.expit(latent / 1.15), data.response_levels, rng)
    columns["y"] = _factor("y", codes, data.response_levels, ordered=True)
    columns["event"] = (latent > 0.4).astype(np.int8)
    columns["count"] = rng.poisson(np.exp(0.3 + 0.4 * eta))
    return pd.DataFrame(columns)


def _text(data: Data) -> pd.DataFrame:
    return _people(data).astype(dict.fromkeys(data.factor_names, str))


def _sample(data: Data) -> pd.DataFrame:
    """People with a sampling design: weights, and clusters within strata."""
    rng = np.random.default_rng(data.seed + 1)
    cluster = rng.integers(data.rows // 50, size=data.rows)
    weight = rng.lognormal(0, 0.5, data.rows)
    return _people(data).assign(cluster=cluster, stratum=cluster % 10, weight=weight)


def _long(data: Data) -> pd.DataFrame:
    cells = _people(data).groupby([*data.factor_names, "y"], observed=True)
    return cells.size().reset_index(name="n")


def _wide(data: Data) -> pd.DataFrame:
    events = _people(data).groupby(data.factor_names, observed=True)["event"]
    return pd.DataFrame({"yes": events.sum(), "no": events.size() - events.sum()}).reset_index()


def _table(data: Data) -> pd.DataFrame:
    """Every cell of the cross-classification, empty ones too."""
    cells = _people(data).groupby(data.factor_names, observed=False)
    return cells.size().reset_index(name="count")


SHAPES = {
    "people": _people,
    "text": _text,
    "sample": _sample,
    "long": _long,
    "wide": _wide,
    "table": _table,
    "housing": lambda _: catreg.datasets.load("housing"),
}
