import numpy as np
import pandas as pd
import pytest

import catreg


@pytest.fixture
def housing():
    return catreg.datasets.load("housing")


@pytest.fixture
def birthwt():
    return catreg.datasets.load("birthwt")


@pytest.fixture
def wine():
    return catreg.datasets.load("wine")


@pytest.fixture
def rng():
    return np.random.default_rng(20270102)


@pytest.fixture
def people(housing) -> pd.DataFrame:
    """The housing table with one row for each person."""
    return (
        housing.loc[housing.index.repeat(housing["Freq"])]
        .drop(columns="Freq")
        .reset_index(drop=True)
    )
