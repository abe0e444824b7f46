"""The options that every model takes."""

import numbers
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, fields
from typing import Any, Literal, TypedDict

from catreg.errors import DataError, check_choice, suggestion


@dataclass(frozen=True)
class Survey:
    """A sampling design, for ``survey=``. Each argument is the name of a column.

    Parameters
    ----------
    weights : str, optional
        Sampling weights: the inverse of each person's chance of selection.
    strata : str, optional
        The strata within which the sample was drawn.
    cluster : str, optional
        Primary sampling units, taken as nested in the strata. By default, each person.
    fpc : str, optional
        The number of primary sampling units in the population of each stratum.
    subset : str, optional
        A boolean column that marks a subpopulation. Only its rows are fitted, but every row
        counts in the design. Filtering the frame instead would misstate the variance.

    Examples
    --------
    >>> schools = catreg.datasets.load("apistrat")
    >>> design = catreg.Survey(weights="pw", strata="stype", fpc="fpc")
    >>> catreg.proportional_odds("band ~ meals", schools, survey=design).df_resid_inference
    196
    """

    weights: Hashable | None = None
    strata: Hashable | None = None
    cluster: Hashable | None = None
    fpc: Hashable | None = None
    subset: Hashable | None = None


class CommonOptions(TypedDict, total=False):
    """The keywords of `Options` that all the models share."""

    counts: Hashable | None
    levels: Sequence[Any] | None
    aggregate: Sequence[Hashable] | Hashable | None
    offset: Hashable | None
    firth: bool
    cov_type: Literal["nonrobust", "HC0", "quasi"]
    cluster: Hashable | None
    survey: Survey | None
    maxiter: int
    engine: Literal["catreg", "statsmodels"]


@dataclass(frozen=True)
class Options:
    """Checked options."""

    counts: Hashable | None = None
    levels: Sequence[Any] | None = None
    aggregate: Sequence[Hashable] | None = None
    offset: Hashable | None = None
    firth: bool = False
    cov_type: str = "nonrobust"
    cluster: Hashable | None = None
    survey: Survey | None = None
    maxiter: int = 200
    engine: str = "catreg"
    exposure: Hashable | None = None
    success: Any = None

    @classmethod
    def read(cls, keywords: Any, **own: Any) -> "Options":
        for name in keywords:
            if name in ("weights", "freq_weights", "var_weights"):
                raise DataError(
                    f"{name}= is ambiguous. If each row stands for that many people, pass "
                    "counts='column'. For sampling weights, pass survey=Survey(weights='column')."
                )
            if name not in CommonOptions.__annotations__:
                hint = suggestion(name, CommonOptions.__annotations__)
                raise TypeError(f"This model has no option {name!r}. {hint}")
        given = {name: value for name, value in keywords.items() if value is not None}
        if "aggregate" in given:
            given["aggregate"] = tuple(as_list(given["aggregate"]))
        return cls(**given, **own)

    def __post_init__(self) -> None:
        check_choice("cov_type", self.cov_type, ("nonrobust", "HC0", "quasi"))
        check_choice("engine", self.engine, ("catreg", "statsmodels"))
        check_choice("firth", self.firth, (False, True))
        if not isinstance(self.maxiter, numbers.Integral) or self.maxiter < 1:
            raise DataError(f"maxiter={self.maxiter!r} must be a positive whole number.")
        if self.survey is not None and not isinstance(self.survey, Survey):
            raise DataError("survey= takes a design, such as catreg.Survey(weights='column').")
        if self.survey is not None and self.cluster is not None:
            raise DataError("cluster= and survey= do not combine. Write Survey(cluster=...).")
        if self.cov_type == "quasi" and self.covariance != "quasi":
            raise DataError(f"cov_type='quasi' does not combine with {self.covariance}=. Drop one.")
        if self.firth and self.covariance != "nonrobust":
            raise DataError(
                f"firth=True relies on the model's own variance, so it does not combine with "
                f"the {self.covariance} covariance. Drop one."
            )

    @property
    def covariance(self) -> str:
        """The kind of covariance: a `cov_type`, "cluster" or "survey"."""
        if self.survey is not None:
            return "survey"
        return self.cov_type if self.cluster is None else "cluster"

    @property
    def columns(self) -> dict[str, Hashable]:
        """The columns that options name, by option."""
        named = {name: getattr(self, name) for name in ("counts", "offset", "exposure", "cluster")}
        if self.survey is not None:
            named |= {f"survey {f.name}": getattr(self.survey, f.name) for f in fields(Survey)}
        return {option: column for option, column in named.items() if column is not None}


def as_list(value: Any) -> list[Any]:
    """One label, or several, as a list."""
    return [value] if isinstance(value, str) or not hasattr(value, "__iter__") else list(value)
