"""The functions that a formula may call: patsy's, with faster stand-ins for a few."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import patsy.builtins
from scipy.interpolate import BSpline

from catreg.arrays import Floats
from catreg.columns import Factor, Values, as_factor, declared, read_values
from catreg.errors import FormulaError


@dataclass(frozen=True)
class Portable:
    """Carries one of patsy's transforms or contrasts, which refuse to be pickled themselves."""

    value: Any

    def __reduce__(self) -> tuple[Any, ...]:
        kind = type(self.value)
        if any(base.__module__.startswith("patsy") for base in kind.__mro__):
            return _revive, (kind, vars(self.value))
        return Portable, (self.value,)


def _revive(kind: type, state: dict[str, Any]) -> Portable:
    value: Any = object.__new__(kind)
    vars(value).update(state)
    return Portable(value)


def as_values(result: Any, name: object) -> Values:
    """Read whatever an expression gave as numbers or as a factor."""
    if isinstance(result, Factor):
        return result
    if np.ndim(result) == 2:
        matrix = np.asarray(result, float)
        return matrix[:, 0] if matrix.shape[1] == 1 else matrix
    if np.ndim(result) != 1:
        raise FormulaError(f"{name!r} must give one value for each row, not {result!r:.60}.")
    return read_values(pd.Series(result, copy=False), name)


def categorical(data: Any, contrast: Any = None, levels: Any = None) -> Factor:
    """patsy's ``C``, without its loop over the rows."""
    name = getattr(data, "name", None) or "the argument of C()"
    values = as_values(data, name)
    factor = as_factor(values) if levels is None else declared(values, levels, name)
    coding = factor.contrast if contrast is None else Portable(contrast)
    return replace(factor, plain=False, contrast=coding)


class Center:
    """patsy's ``center``, learnt from moments that add up over chunks of rows."""

    def __init__(self) -> None:
        self.count = 0
        self.mean: Any = 0.0
        self.squares: Any = 0.0

    def memorize_chunk(self, x: Any, *args: Any, **kwargs: Any) -> None:
        numbers = np.asarray(x, float)
        if size := len(numbers):
            mean = numbers.mean(axis=0)
            self.absorb(size, mean, ((numbers - mean) ** 2).sum(axis=0))

    def absorb(self, count: int, mean: Any, squares: Any) -> None:
        total, shift = self.count + count, mean - self.mean
        self.squares = self.squares + squares + shift**2 * self.count * count / total
        self.mean, self.count = self.mean + shift * (count / total), total

    def memorize_finish(self) -> None:
        pass

    def transform(self, x: Any) -> Floats:
        return np.asarray(x, float) - self.mean


class Standardize(Center):
    """patsy's ``standardize``, which loops over the rows."""

    def transform(self, x: Any, center: bool = True, rescale: bool = True, ddof: int = 0) -> Floats:
        numbers = super().transform(x) if center else np.asarray(x, float)
        return numbers / np.sqrt(self.squares / (self.count - ddof)) if rescale else numbers


class Spline:
    """patsy's ``bs``, with all the basis functions evaluated in one sweep."""

    def __init__(self) -> None:
        self._chunks: list[Floats] = []

    def memorize_chunk(
        self,
        x: Any,
        df: int | None = None,
        knots: Any = None,
        degree: int = 3,
        include_intercept: bool = False,
        lower_bound: float | None = None,
        upper_bound: float | None = None,
    ) -> None:
        self._chunks.append(np.asarray(x, float))
        self._settings = df, knots, degree, include_intercept, lower_bound, upper_bound

    def memorize_finish(self) -> None:
        x, (df, knots, degree, intercept, low, high) = np.concatenate(self._chunks), self._settings
        del self._chunks
        n_knots = None if df is None else df - degree - intercept
        if knots is None and n_knots is not None and n_knots >= 0:
            knots = np.quantile(x, np.linspace(0, 1, n_knots + 2)[1:-1])
        if knots is None or n_knots not in (None, len(knots)):
            raise ValueError(f"give df of at least {degree + intercept}, or else knots")
        low, high = x.min() if low is None else low, x.max() if high is None else high
        if not low < high or not all(low <= knot <= high for knot in knots):
            raise ValueError(f"its knots must lie within a range, and that is {low:g} to {high:g}")
        self.knots = np.sort([*[low, high] * (degree + 1), *knots])
        self.degree, self.intercept = degree, bool(intercept)

    def transform(self, x: Any, *args: Any, **kwargs: Any) -> Floats:
        numbers, low, high = np.asarray(x, float), self.knots[0], self.knots[-1]
        if len(outside := numbers[(numbers < low) | (numbers > high)]):
            raise ValueError(
                f"{outside[0]:g} is outside the spline's range, {low:g} to {high:g}. Widen it "
                "with lower_bound= and upper_bound=, or use cr(), which extrapolates."
            )
        basis = np.eye(len(self.knots) - self.degree - 1)[:, 1 - self.intercept :]
        return BSpline(self.knots, basis, self.degree)(numbers)


_PATSY = {name: getattr(patsy.builtins, name) for name in patsy.builtins.__all__}
BUILTINS: dict[str, Any] = _PATSY | {
    "C": categorical,
    "bs": patsy.stateful_transform(Spline),
    "center": patsy.stateful_transform(Center),
    "standardize": patsy.stateful_transform(Standardize),
    "scale": patsy.stateful_transform(Standardize),
    "np": np,
}


def is_builtin(name: str, value: object) -> bool:
    """Whether the caller's value for a name is only patsy's own, imported."""
    return name in _PATSY and value is _PATSY[name]


def new_transform(function: object) -> Any:
    """A fresh state for a function that learns from the rows, or None for any other."""
    factory = getattr(function, "__patsy_stateful_transform__", None)
    return factory and factory()
