"""Small public tables for examples. Their sources are in ``datasets/README.md``."""

from pathlib import Path

import pandas as pd

from catreg.errors import DataError, suggestion

_LOW_TO_HIGH = ["Low", "Medium", "High"]
_LEVELS = {
    "apistrat": {"band": ["low", "middle", "high"]},
    "birthwt": {"weight": ["normal", "low"], "group": ["white", "black", "other"]},
    "endometrial": {},
    "housing": {
        "Sat": _LOW_TO_HIGH,
        "Infl": _LOW_TO_HIGH,
        "Type": ["Tower", "Apartment", "Atrium", "Terrace"],
        "Cont": ["Low", "High"],
    },
    "iris": {"Species": ["setosa", "versicolor", "virginica"]},
    "poll": {"candidate": ["Bush", "Dukakis", "Other"]},
    "price": {"Price": _LOW_TO_HIGH, "Response": ["Negative", "Neutral", "Positive"]},
    "wine": {"temp": ["cold", "warm"], "contact": ["no", "yes"]},
}
_ORDERED = {"band", "Response", "Sat", "weight"}


def names() -> list[str]:
    """List the tables that `load` knows.

    Returns
    -------
    list of str
    """
    return list(_LEVELS)


def load(name: str) -> pd.DataFrame:
    """Read an example table, with its factors as Categoricals in their proper order.

    Parameters
    ----------
    name : str
        One of `names`. The cells of ``"price"`` are constructed: only its margins are known.

    Returns
    -------
    pandas.DataFrame

    Examples
    --------
    >>> int(catreg.datasets.load("housing")["Freq"].sum())
    1681
    """
    if name not in _LEVELS:
        raise DataError(f"There is no data set {name!r}. {suggestion(name, _LEVELS)}")
    package = Path(__file__).parent
    # A wheel carries the tables inside the package; a checkout has them beside it.
    folder = package / "_datasets"
    if not folder.is_dir():
        folder = package.parent / "datasets"
    dtypes = {
        column: pd.CategoricalDtype(levels, ordered=column in _ORDERED)
        for column, levels in _LEVELS[name].items()
    }
    return pd.read_csv(folder / f"{name}.csv", dtype=dtypes)
