"""The result that every model returns."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd

from catreg.arrays import Seed
from catreg.engine.estimate import Estimate
from catreg.engine.problem import Problem
from catreg.engine.solve import solve
from catreg.errors import DataError, SeparationWarning, check_choice, warn
from catreg.fitting import wording
from catreg.fitting.base_result import BaseResult
from catreg.fitting.stock import fit_stock
from catreg.fitting.summary import Summary, summarise
from catreg.inference import diagnostics, effects, goodness, parallel, predictions, selection
from catreg.inference.covariance import Covariance, exponentiated
from catreg.inference.profile import profile_limits
from catreg.inference.statistics import log_fitted, sufficient_statistics

Columns = Hashable | Sequence[Hashable] | None


def fit(problem: Problem) -> "Result":
    """Fit with the engine that the options name."""
    if problem.sample.options.engine == "catreg":
        return Result(solve(problem))
    stock, estimate = fit_stock(problem)
    return Result(estimate, stock)


class Result(BaseResult):
    """A fitted model: a statsmodels ``LikelihoodModelResults``, with the rest of an analysis.

    Attributes
    ----------
    step_path : pandas.DataFrame or None
        For the result of `step`, each change that it made and the criterion after it.
    """

    step_path: pd.DataFrame | None = None

    def __init__(self, estimate: Estimate, stock: Any = None) -> None:
        super().__init__(estimate)
        self._stock = stock
        if estimate.signs.any():
            warn(SeparationWarning(wording.separation(estimate)))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "model"} | {
            "_stock": None
        }

    def __repr__(self) -> str:
        return f"<{wording.title(self._problem)}: {self.formula}; see .summary()>"

    @property
    def formula(self) -> str:
        """The formula, expanded into its terms."""
        return str(self._problem.formula)

    @property
    def levels(self) -> list[Any]:
        """The levels of the response; for `binomial`, success and then failure."""
        return list(self._problem.sample.response.levels)

    @property
    def n_dropped(self) -> int:
        """The number of rows left out for missing values."""
        return self._problem.sample.n_dropped

    @property
    def aliased(self) -> list[str]:
        """The coefficients that earlier ones make redundant."""
        return wording.names_where(self._estimate, self._estimate.aliased)

    @property
    def separated(self) -> list[str]:
        """The coefficients with no finite estimate."""
        return wording.names_where(self._estimate, self._estimate.signs != 0)

    @property
    def observed(self) -> pd.DataFrame | pd.Series:
        """The counts, strata by levels; a Series for `loglinear`."""
        rows = self._problem.sample.held("observed").by_stratum
        return diagnostics.by_stratum(self._estimate, rows.counts.table().astype(float))

    @property
    def fittedvalues(self) -> pd.DataFrame | pd.Series:
        """The fitted counts, in the form of `observed`."""
        rows = self._problem.sample.held("fittedvalues").by_stratum
        return diagnostics.by_stratum(self._estimate, np.exp(log_fitted(self._estimate, rows)))

    def summary(self, alpha: float = 0.05) -> Summary:
        """The model in words, its coefficients with limits at 1 - `alpha`, and its fit."""
        self._problem.sample.all_rows()  # refuses after remove_data()
        return summarise(self._statistics, self._covariance, self.coefficients(alpha=alpha), alpha)

    def coefficients(
        self,
        exponentiate: bool = False,
        alpha: float = 0.05,
        interval: Literal["wald", "profile"] = "wald",
    ) -> pd.DataFrame:
        """The table of coefficients.

        Parameters
        ----------
        exponentiate : bool
            Give the estimates and limits as odds ratios or rate ratios. The standard error and
            the test stay on the log scale.
        alpha : float
            The intervals have the level 1 - `alpha`.
        interval : {"wald", "profile"}
            Profile-likelihood limits are one-sided for an infinite estimate, and penalised
            for a Firth fit.

        Returns
        -------
        pandas.DataFrame
            ``equation``, ``term``, ``estimate``, ``std_error``, ``statistic``, ``p_value``,
            ``conf_low`` and ``conf_high``, in the order of `params`.
        """
        check_choice("interval", interval, ("wald", "profile"))
        return _coefficient_table(self._covariance, exponentiate, alpha, interval)

    def predict(self, data: Any = None) -> pd.DataFrame | pd.Series:
        """Probabilities, or means, for each row of a frame.

        Parameters
        ----------
        data : DataFrame, optional
            By default, the frame that was fitted.

        Returns
        -------
        pandas.DataFrame or pandas.Series
            On the frame's index, a column for each level; a Series of probabilities for
            `binomial` and of means for `loglinear`. NaN where a predictor is missing, or the
            fit does not determine the prediction.
        """
        return predictions.predict(self._estimate, data)

    def predictions(
        self,
        data: Any = None,
        at: Mapping[Hashable, Any] | None = None,
        by: Columns = None,
        *,
        cumulative: bool = False,
        alpha: float = 0.05,
    ) -> pd.DataFrame:
        """Probabilities, or means, with standard errors and limits.

        With neither `at` nor `by`, for each row. Otherwise they are averaged over the people in
        the rows, with the columns in `at` set to each point of their grid.

        Parameters
        ----------
        data : DataFrame, optional
            By default, the fitted rows. If it has the fit's columns of counts or of survey
            weights, they weight the averages.
        at : dict, optional
            Values for some columns, such as ``{"dose": [1, 2, 4], "sex": "F"}``.
        by : str or list of str, optional
            Average within the groups of these columns; ``[]`` averages over everybody.
        cumulative : bool
            Give P(Y <= level), for an ordinal model.
        alpha : float
            The limits have the level 1 - `alpha`.

        Returns
        -------
        pandas.DataFrame
            The columns that name a row or group; then ``level``, ``estimate``, ``std_error``,
            ``conf_low`` and ``conf_high``.
        """
        return predictions.predictions(self._covariance, data, at, by, cumulative, alpha)

    def marginal_effects(
        self,
        variables: Columns = None,
        *,
        kind: Literal["difference", "ratio"] = "difference",
        by: Columns = None,
        data: Any = None,
        alpha: float = 0.05,
    ) -> pd.DataFrame:
        """The average effect of each column on each level's probability, or on the mean.

        A numeric column has a slope. A factor, or a 0/1 column, has each level contrasted with
        the reference, by moving everybody to that level.

        Parameters
        ----------
        variables : str or list of str, optional
            By default, every column that the formula uses.
        kind : {"difference", "ratio"}
            Risk differences or risk ratios. The ratio for a slope is per unit of the column.
        by : str or list of str, optional
            Average within the groups of these columns.
        data : DataFrame, optional
            The rows to average over; by default, the fitted ones.
        alpha : float
            The limits have the level 1 - `alpha`.

        Returns
        -------
        pandas.DataFrame
            ``term``, ``contrast``, the `by` columns, ``level``, ``estimate``, ``std_error``,
            ``statistic``, ``p_value``, ``conf_low`` and ``conf_high``.
        """
        return effects.marginal_effects(self._covariance, variables, kind, by, data, alpha)

    def anova(self) -> pd.DataFrame:
        """Type II tests: ``df``, ``statistic`` and ``p_value`` by term. A note names the test."""
        return selection.type_two_tests(self._covariance)

    def drop1(self) -> pd.DataFrame:
        """As `anova`, for each term that no other contains, with the ``aic`` without it."""
        return selection.deletions(self._covariance)

    def add1(self, scope: str | Sequence[str]) -> pd.DataFrame:
        """Test adding each term of a scope whose margins are in the model.

        Parameters
        ----------
        scope : str or list of str
            Terms, in which ``.`` is the model's own: ``"~ . ** 2"`` tries all their pairs.

        Returns
        -------
        pandas.DataFrame
            ``df``, ``statistic``, ``p_value`` and ``aic``, by term.
        """
        return selection.additions(self._estimate, scope)

    def update(self, formula: str) -> "Result":
        """Fit another formula to the same rows, with the same options.

        Parameters
        ----------
        formula : str
            ``.`` is the old formula, as in ``". ~ . - Cont"`` or ``"~ . + Infl:Type"``.

        Returns
        -------
        Result
        """
        return fit(selection.updated(self._problem, formula))

    def step(
        self,
        scope: str | Sequence[str] | None = None,
        criterion: Literal["aic", "bic"] = "aic",
        direction: Literal["both", "backward", "forward"] = "both",
    ) -> "Result":
        """Add and drop terms, one at a time, for as long as that lowers a criterion.

        Parameters
        ----------
        scope : str or list of str, optional
            The terms that may be added, as for `add1`. By default, the model's own.
        criterion : {"aic", "bic"}
        direction : {"both", "backward", "forward"}

        Returns
        -------
        Result
            The chosen fit; its `step_path` lists the changes.
        """
        estimate, path = selection.stepwise(self._estimate, scope, criterion, direction)
        by_stock = self._problem.sample.options.engine == "statsmodels"
        chosen = fit(estimate.problem) if by_stock else Result(estimate)
        chosen.step_path = path
        return chosen

    def parallel_test(self, method: Literal["lr", "brant"] = "lr") -> pd.DataFrame:
        """Test whether the equations may share each term's slopes, and all of them.

        Parameters
        ----------
        method : {"lr", "brant"}
            Set the slopes free and compare the fits; or, for `proportional_odds`, compare binary
            fits at each cut by Brant's Wald test.

        Returns
        -------
        pandas.DataFrame
            As `anova`, with a row ``overall``. Where a test has no result, ``note`` says why.
        """
        return parallel.parallel_tests(self._covariance, method)

    def slopes_by_cut(self, alpha: float = 0.05) -> pd.DataFrame:
        """The `coefficients` of a binary fit at each cut of a `proportional_odds` model."""
        return _coefficient_table(parallel.dichotomies(self._covariance), False, alpha, "wald")

    def goodness_of_fit(
        self, bootstrap: int = 0, *, groups: int = 10, rng: Seed = 0
    ) -> pd.DataFrame:
        """The deviance and Pearson's X2, with p-values only where they are valid.

        Parameters
        ----------
        bootstrap : int
            Simulate the p-values from this many tables drawn from the fit, as sparse ones need.
        groups : int
            How many groups the Hosmer-Lemeshow test makes of one-row-per-person data.
        rng : int or numpy.random.Generator
            The seed of the bootstrap.

        Returns
        -------
        pandas.DataFrame
            ``statistic``, ``df`` and ``p_value`` by test. A note explains a missing p-value.
        """
        return goodness.goodness_of_fit(self._statistics, bootstrap, groups, rng)

    def residuals(self, kind: str = "pearson", *, rng: Seed = 0) -> pd.DataFrame | pd.Series:
        """Residuals for each stratum.

        Parameters
        ----------
        kind : {"pearson", "deviance", "standardised", "quantile", "response"}
            Standardised residuals have variance one; randomised quantile residuals are normal.
        rng : int or numpy.random.Generator
            The seed of quantile residuals.

        Returns
        -------
        pandas.DataFrame or pandas.Series
            A column for each level; a Series for `binomial` and `loglinear`. Quantile residuals
            are one for each person, or for grouped counts one for each level but the last.
        """
        return diagnostics.residuals(self._covariance, kind, rng)

    def influence(self) -> pd.DataFrame:
        """The ``leverage`` and the ``cooks_distance`` of each stratum."""
        return diagnostics.influence(self._covariance)

    def sufficient_statistics(self) -> pd.DataFrame | pd.Series:
        """The totals that the likelihood depends on, columns of the design by levels.

        A Series for `loglinear` and `binomial`. Only models with a canonical link have them.
        """
        return sufficient_statistics(self._problem)

    def to_statsmodels(self) -> Any:
        """The result of the stock ``GLM``, ``MNLogit`` or ``OrderedModel`` for this model.

        It is fitted now, unless ``engine="statsmodels"`` has done so.
        """
        if self.cov_type != "nonrobust":
            raise DataError(
                f"The stock result would not have this fit's {self.cov_type} covariance. Fit "
                "without it, and hand that over."
            )
        if self._stock is None:
            self._stock = fit_stock(self._problem).result
        return self._stock

    def remove_data(self) -> None:
        """Forget the rows. Estimates, Wald tests, measures of fit and `predict` remain."""
        super().remove_data()
        self._stock = None


def _coefficient_table(
    covariance: Covariance, exponentiate: bool, alpha: float, interval: str
) -> pd.DataFrame:
    estimate = covariance.estimate
    table = covariance.table(estimate.coefficients, covariance.standard_errors, alpha)
    table.insert(0, "equation", [c.equation for c in estimate.problem.coefficients])
    table.insert(1, "term", [c.column for c in estimate.problem.coefficients])
    if interval == "profile":
        table[["conf_low", "conf_high"]] = profile_limits(covariance, alpha)
    return exponentiated(table) if exponentiate else table
