"""catreg's models as scikit-learn estimators. ``import catreg`` does not load this module."""

import warnings
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from catreg import regression
from catreg.arrays import Array, Floats
from catreg.data.frames import snapshot
from catreg.errors import (
    DataError,
    FormulaError,
    SeparationWarning,
    check_choice,
    listing,
    require,
    warn,
)
from catreg.fitting.result import Result
from catreg.fitting.wording import separation
from catreg.formula.expression import Expression
from catreg.tree.model import classification_tree

require("sklearn", "sklearn")

from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin  # noqa: E402
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data  # noqa: E402

_ORDINAL = ("proportional_odds", "continuation_ratio", "adjacent_category")
_MODELS: dict[str, Any] = {
    name: getattr(regression, name)
    for name in ("baseline_logit", "binomial", "poisson_surrogate", *_ORDINAL)
} | {"classification_tree": classification_tree}


class _Estimator(BaseEstimator):
    """What turns X, y and a right side into a frame and a formula."""

    formula: str
    result_: Any

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.string = tags.input_tags.categorical = True
        return tags

    def _frame(self, X: Any, reset: bool) -> pd.DataFrame:
        if not reset:
            check_is_fitted(self, "result_")
        if not hasattr(X, "columns"):
            X = X.toarray() if sparse.issparse(X) else X
            if len(shape := np.shape(X if isinstance(X, list) else np.asarray(X))) != 2:
                raise DataError(f"X has the shape {shape}. Reshape your data to rows by columns.")
            X = pd.DataFrame(X if isinstance(X, list) else np.asarray(X))
        frame = snapshot(X)
        validate_data(self, frame, reset=reset, skip_check_array=True)
        names = getattr(self, "feature_names_in_", [f"x{i}" for i in range(frame.shape[1])])
        return frame.set_axis(list(names), axis=1)

    def _formula(self, response: str) -> str:
        left, tilde, right = self.formula.partition("~")
        if tilde and left.strip() and "`" not in left:
            raise FormulaError(
                f"The response is y, so the formula has no left side. Write {right.strip()!r}."
            )
        terms = left + tilde + right if left.strip() else right
        return f"{Expression.of_column(response).name} ~ {terms}"

    def _predicted(self, frame: pd.DataFrame) -> Any:
        predicted = self.result_.predict(frame)
        unknown = pd.DataFrame(predicted).isna().any(axis=1).to_numpy()
        if unknown.any():
            raise DataError(
                f"The row labelled {frame.index[unknown.argmax()]} has no prediction: a predictor "
                "is missing, or the fit does not determine it. Impute missing values earlier in "
                "the pipeline; for infinite estimates, merge sparse levels or pass firth=True."
            )
        return predicted


def _fitted(model: Any, formula: str, frame: pd.DataFrame, options: dict[str, Any]) -> Any:
    """The fit; or Firth's where that is infinite, since new rows would then lack predictions."""
    if "firth" in options:
        return model(formula, frame, **options)
    with warnings.catch_warnings(action="ignore", category=SeparationWarning):
        result = model(formula, frame, **options)
    if not isinstance(result, Result) or not result.separated:
        return result
    if not (result._problem.model.allows_firth and result.cov_type == "nonrobust"):
        warn(SeparationWarning(separation(result._estimate)))
        return result
    warn(
        SeparationWarning(
            f"No finite estimate exists for {listing(result.separated)}, so this fit uses Firth's "
            "bias reduction. Pass firth=True to use it always, or firth=False for the limit."
        )
    )
    return model(formula, frame, **options, firth=True)


def _add_column(frame: pd.DataFrame, name: object, values: Any) -> str:
    """Add y or the weights by position, under a name that no predictor has."""
    if len(values) != len(frame):
        raise DataError(f"X has {len(frame):,} rows, but {name} has {len(values):,}.")
    free = str(name)
    while free in frame.columns:
        free += "_"
    frame[free] = values
    return free


def _name_of(y: Any) -> str:
    return name if isinstance(name := getattr(y, "name", None), str) else "y"


def _given(options: Mapping[str, Any] | None, **own: Any) -> dict[str, Any]:
    return {name: value for name, value in own.items() if value is not None} | dict(options or {})


class Classifier(ClassifierMixin, _Estimator):
    """Any model of a categorical response, as a scikit-learn classifier.

    Parameters
    ----------
    model : str
        "baseline_logit", "binomial", "proportional_odds", "continuation_ratio",
        "adjacent_category", "poisson_surrogate" or "classification_tree".
    formula : str
        The right side of a formula. The columns of an array are ``x0``, ``x1`` and so on.
    levels : list, optional
        The classes from lowest to highest. An ordinal model needs them, unless y is an ordered
        Categorical or a Series of numbers.
    link, separate_slopes : optional
        As for the model; None leaves its default.
    firth : bool, optional
        Firth's bias reduction. By default it is used, with a warning, only where an estimate
        would otherwise be infinite.
    options : dict, optional
        The model's other options, such as ``{"reverse": True}``.

    Attributes
    ----------
    classes_ : numpy.ndarray
        The classes, sorted as scikit-learn's metrics expect, whatever their order in the model.
    result_ : Result or ClassificationTree
        The fit.

    Examples
    --------
    >>> from catreg.sklearn import Classifier
    >>> housing = catreg.datasets.load("housing")
    >>> X, y = housing[["Infl", "Type", "Cont"]], housing["Sat"]
    >>> model = Classifier("proportional_odds").fit(X, y, sample_weight=housing["Freq"])
    >>> model.classes_.tolist(), model.predict_proba(X)[0].round(3).tolist()
    (['High', 'Low', 'Medium'], [0.334, 0.378, 0.288])
    """

    def __init__(
        self,
        model: str = "baseline_logit",
        formula: str = ".",
        *,
        levels: Sequence[Any] | None = None,
        link: str | None = None,
        separate_slopes: regression.Slopes | None = None,
        firth: bool | None = None,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        self.model = model
        self.formula = formula
        self.levels = levels
        self.link = link
        self.separate_slopes = separate_slopes
        self.firth = firth
        self.options = options

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model. `sample_weight` is how many people each row stands for."""
        check_choice("model", self.model, _MODELS)
        frame, labels = self._frame(X, reset=True), column_or_1d(y, warn=True)
        if pd.isna(labels).any():
            raise DataError("y has missing values. Drop those rows.")
        classes, codes = np.unique(labels, return_inverse=True)
        if classes.dtype.kind == "f" and (classes % 1 != 0).any():
            raise DataError("y is continuous, but a classifier needs classes. Use pandas.cut.")
        options = _given(
            self.options,
            levels=self.levels,
            link=self.link,
            separate_slopes=self.separate_slopes,
            firth=self.firth,
        )
        names = self._class_names(y, classes, options.get("levels"))
        values: Any = pd.Categorical.from_codes(codes, names)
        if isinstance(getattr(y, "dtype", None), pd.CategoricalDtype):
            values = pd.Categorical(y)
        elif classes.dtype.kind in "biuf" and "levels" not in options:
            values = labels
        if self.model == "binomial":
            if len(classes) > 2:
                raise DataError(
                    f"binomial takes two classes, but y has {listing(names)}. Merge some, as in "
                    f"y == {names[-1]!r}, or choose another model."
                )
            if "levels" not in options and not getattr(values, "ordered", False):
                options.setdefault("success", names[-1])
        formula = self._formula(_add_column(frame, _name_of(y), values))
        if sample_weight is not None:
            options["counts"] = _add_column(frame, "sample_weight", column_or_1d(sample_weight))
        self.result_ = _fitted(_MODELS[self.model], formula, frame, options)
        self.classes_, self._names = classes, names
        return self

    def _class_names(self, y: Any, classes: Array, levels: Sequence[Any] | None) -> list[Any]:
        """The labels that the classes stand for.

        cross_val_predict and the ensembles replace labels by their alphabetical ranks, which
        would scramble an ordinal response without a word.
        """
        own = classes.tolist()
        if not (isinstance(y, np.ndarray) and y.dtype == np.intp and len(own) > 1):
            return own
        if levels is None:
            if self.model in _ORDINAL and own[0] == 0 and len(own) > 2:
                raise DataError(
                    f"y holds the codes {listing(own)}, which scikit-learn may have given to "
                    "labels in alphabetical order. Pass levels=: the labels from lowest to "
                    f"highest, or levels={own} if these numbers are in order."
                )
        elif not set(own) <= set(levels) and own[0] >= 0 and own[-1] < len(levels):
            return [sorted(levels)[code] for code in own]
        return own

    def predict_proba(self, X: Any) -> Floats:
        """The probability of each class, in the order of `classes_`."""
        predicted = self._predicted(self._frame(X, reset=False))
        if isinstance(predicted, pd.Series):
            predicted = pd.DataFrame(dict(zip(self.result_.levels, [predicted, 1 - predicted])))
        # A class whose rows all had zero weight is in no fit.
        place = {level: i for i, level in enumerate(predicted.columns)}
        padded = np.column_stack([predicted, np.zeros(len(predicted))])
        return padded[:, [place.get(name, -1) for name in self._names]]

    def predict(self, X: Any) -> Array:
        """The most probable class."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]


class LoglinearRegressor(RegressorMixin, _Estimator):
    """`catreg.loglinear` as a scikit-learn regressor of counts.

    Parameters
    ----------
    formula : str
        The right side of a formula. The columns of an array are ``x0``, ``x1`` and so on.
    exposure : str, optional
        A column of X that the mean is proportional to.
    firth : bool, optional
        As for `Classifier`.
    options : dict, optional
        The model's other options.

    Attributes
    ----------
    result_ : Result
        The fit.

    Examples
    --------
    >>> from catreg.sklearn import LoglinearRegressor
    >>> housing = catreg.datasets.load("housing")
    >>> model = LoglinearRegressor("Infl * Type * Cont + Sat")
    >>> round(model.fit(housing.drop(columns="Freq"), housing["Freq"]).result_.deviance, 3)
    217.456
    """

    def __init__(
        self,
        formula: str = ".",
        *,
        exposure: Hashable | None = None,
        firth: bool | None = None,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        self.formula = formula
        self.exposure = exposure
        self.firth = firth
        self.options = options

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model. `sample_weight` is how many times each row was seen."""
        frame = self._frame(X, reset=True)
        response = _add_column(frame, _name_of(y), column_or_1d(y, warn=True))
        options = _given(self.options, exposure=self.exposure, firth=self.firth)
        self._neutral: dict[str, float] = {}
        if sample_weight is not None:
            if "offset" in options:
                raise DataError("sample_weight does not combine with offset=. Use exposure=.")
            weights = column_or_1d(sample_weight, dtype=float)
            if not (np.isfinite(weights) & (weights >= 0)).all():
                raise DataError("sample_weight must be finite, and zero or more, in every row.")
            # w rows alike have the likelihood of one with w times the count and the exposure.
            offset = options["offset"] = _add_column(frame, "sample_weight", weights)
            frame[response] = frame[response] * weights
            frame[offset] = np.log(np.where(weights > 0, weights, 1))
            frame, self._neutral = frame[weights > 0], {offset: 0.0}
        self.result_ = _fitted(regression.loglinear, self._formula(response), frame, options)
        return self

    def predict(self, X: Any) -> Floats:
        """The expected count."""
        return self._predicted(self._frame(X, reset=False).assign(**self._neutral)).to_numpy()
