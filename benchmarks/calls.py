"""What is timed: a model on a frame, catreg's public calls, and how answers are compared."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

import catreg


@dataclass(frozen=True)
class Model:
    """``catreg.<name>("<response> ~ <terms>", frame, **options)``, for catreg and peers alike."""

    name: str
    response: str
    terms: str
    options: Mapping[str, Any] = field(default_factory=dict)

    @property
    def formula(self) -> str:
        return f"{self.response} ~ {self.terms}"

    @property
    def additive(self) -> bool:
        return all(term.isidentifier() for term in self.terms.split(" + "))

    def used(self, frame: pd.DataFrame) -> pd.DataFrame:
        """The columns that the formula or an option names."""
        words = set(re.findall(r"\w+", f"{self.formula} {list(self.options.values())}"))
        return frame[[column for column in frame if column in words]]


class Answer(NamedTuple):
    """Estimates in catreg's order, with their standard errors if the call gives any."""

    values: ArrayLike
    errors: ArrayLike | None = None


def gap(ours: Answer, theirs: Answer) -> float:
    """The largest difference, in an estimate or a standard error, in catreg's standard errors."""
    pairs = [(np.asarray(a), np.asarray(b)) for a, b in zip(ours, theirs) if b is not None]
    if any(a.shape != b.shape for a, b in pairs):
        return np.inf
    return float(np.max([np.abs(a - b) / np.asarray(ours.errors) for a, b in pairs]))


def fit(frame: pd.DataFrame, model: Model) -> Any:
    options = dict(model.options)
    if "survey" in options:
        options["survey"] = catreg.Survey(**options["survey"])
    return getattr(catreg, model.name)(model.formula, frame, **options)


def coefficients(frame: pd.DataFrame, model: Model) -> Answer:
    result = fit(frame, model)
    return Answer(result.params, result.bse)


# The calls below get a fresh fit and its frame, so nothing is read from a result's cache.
Fitted = tuple[Any, pd.DataFrame]


def fitted(frame: pd.DataFrame, model: Model) -> Fitted:
    return fit(frame, model), frame


def summary(given: Fitted) -> None:
    str(given[0].summary())


def deviance(given: Fitted) -> None:
    float(given[0].deviance)


def predict(given: Fitted) -> None:
    result, frame = given
    result.predict(frame)


def drop1(given: Fitted) -> Answer:
    return _roots(given[0].drop1())


def parallel_test(given: Fitted) -> Answer:
    return _roots(given[0].parallel_test().drop("overall"))


def profiles(given: Fitted) -> Answer:
    table = given[0].coefficients(interval="profile")
    return Answer(np.r_[table["conf_low"], table["conf_high"]], np.tile(table["std_error"], 2))


def marginal_effects(given: Fitted) -> Answer:
    table = given[0].marginal_effects()
    return Answer(table["estimate"], table["std_error"])


def _roots(tests: pd.DataFrame) -> Answer:
    # The root of a likelihood-ratio statistic is a distance in standard errors.
    roots = np.sqrt(tests["statistic"].dropna())
    return Answer(roots, np.ones(len(roots)))
