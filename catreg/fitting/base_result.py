"""The members that a result shares with every statsmodels result, made right for counts."""

import copy
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from statsmodels.base.model import LikelihoodModelResults

from catreg.arrays import Floats
from catreg.data.new_rows import is_rowwise
from catreg.data.sample import Forgotten
from catreg.engine.estimate import Estimate
from catreg.engine.problem import Problem
from catreg.errors import DataError
from catreg.fitting.model import CategoricalModel
from catreg.inference import wald
from catreg.inference.covariance import covariance_of
from catreg.inference.statistics import Statistics


class BaseResult(LikelihoodModelResults):
    """Estimates, their covariance, Wald tests and measures of fit, each made when asked for."""

    def __init__(self, estimate: Estimate) -> None:
        # The base constructor would only store what is computed lazily here.
        self._estimate = estimate
        self._statistics = Statistics(estimate)
        self._covariance = covariance_of(estimate, self._statistics)

    @property
    def _problem(self) -> Problem:
        return self._estimate.problem

    @cached_property
    def _labels(self) -> pd.Index:
        return pd.Index([coefficient.label for coefficient in self._problem.coefficients], object)

    def _series(self, values: Floats) -> pd.Series:
        return pd.Series(values, self._labels, copy=True)

    @cached_property
    def model(self) -> CategoricalModel:
        """The statsmodels model, with ``loglike``, ``score`` and ``hessian``."""
        return CategoricalModel(self._statistics)

    @property
    def params(self) -> pd.Series:
        """The estimates: NaN if aliased, and +inf or -inf (NaN if the sign is open) if infinite."""
        return self._series(self._estimate.coefficients)

    @property
    def bse(self) -> pd.Series:
        """The standard errors."""
        return self._series(self._covariance.standard_errors)

    @property
    def tvalues(self) -> pd.Series:
        """Each estimate over its standard error."""
        return self.params / self.bse

    @property
    def pvalues(self) -> pd.Series:
        """Two-sided Wald p-values."""
        return self._series(self._covariance.p_values(self.tvalues.to_numpy()))

    @property
    def use_t(self) -> bool:
        """Whether tests refer to t and F, as they do for quasi and survey fits."""
        return self._covariance.df is not None

    @property
    def df_resid_inference(self) -> float:
        """The df of t and F tests."""
        df = self.df_resid if self._covariance.df is None else self._covariance.df
        return int(df) if float(df).is_integer() else df

    @property
    def cov_type(self) -> str:
        """The kind of covariance: "nonrobust", "HC0", "quasi", "cluster" or "survey"."""
        return self._problem.sample.options.covariance

    @property
    def scale(self) -> float:
        """The dispersion: Pearson's X2 / df for a quasi fit, and otherwise one."""
        return self._covariance.dispersion

    @property
    def normalized_cov_params(self) -> pd.DataFrame:
        """The covariance over the dispersion."""
        return self.cov_params() / self.scale

    @property
    def llf(self) -> float:
        """The log-likelihood of the data as given; NaN for a survey fit."""
        return self._statistics.llf

    @property
    def aic(self) -> float:
        """Akaike's criterion; NaN for a quasi or survey fit."""
        return self._statistics.criterion(2)

    @property
    def bic(self) -> float:
        """Schwarz's criterion, with `nobs` as the sample size; NaN for a quasi or survey fit."""
        return self._statistics.criterion(np.log(self.nobs))

    @property
    def nobs(self) -> float:
        """The number of people; of rows, for `loglinear`."""
        return self._statistics.nobs

    @property
    def df_model(self) -> int:
        """The coefficients that are not aliased, less the intercepts."""
        return self._statistics.df_model

    @property
    def df_resid(self) -> int:
        """The residual degrees of freedom."""
        return self._statistics.df_resid

    @property
    def deviance(self) -> float:
        """Twice the log-likelihood lost against one free distribution for each stratum."""
        return self._statistics.deviance

    @property
    def null_deviance(self) -> float:
        """The deviance with only the intercepts and the offset."""
        return self._statistics.null_deviance

    @property
    def pearson_chi2(self) -> float:
        """Pearson's X2, over strata and levels."""
        return self._statistics.pearson_chi2

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """Wald limits at the level 1 - `alpha`, in the columns 0 and 1."""
        reach = self._covariance.critical_value(alpha) * self.bse
        return pd.DataFrame({0: self.params - reach, 1: self.params + reach})

    def cov_params(
        self,
        r_matrix: Any = None,
        column: Any = None,
        scale: float | None = None,
        cov_p: Any = None,
        other: Any = None,
    ) -> Any:
        """The covariance of the estimates, or with statsmodels' arguments, of parts of them."""
        matrix = self._covariance.matrix() if cov_p is None else np.asarray(cov_p)
        if scale is not None and cov_p is None:
            matrix = matrix * scale / self.scale
        if r_matrix is None and column is None:
            return pd.DataFrame(matrix, self._labels, self._labels, copy=False)
        if r_matrix is None:
            if np.asarray(column).dtype.kind in "OU":
                column = pd.Series(np.arange(len(matrix)), self._labels)[column]
            return super().cov_params(column=column, cov_p=matrix, other=other)
        # A coefficient with no variance spoils only the combinations that involve it.
        known = super().cov_params(r_matrix, column, cov_p=np.nan_to_num(matrix), other=other)
        spoilt = (
            np.abs(r_matrix) @ np.isnan(matrix) @ np.abs(r_matrix if other is None else other).T
        )
        return np.where(spoilt > 0, np.nan, known)

    def t_test(self, r_matrix: Any, cov_p: None = None, use_t: bool | None = None) -> Any:
        """Test linear hypotheses one at a time.

        Parameters
        ----------
        r_matrix : str, array or tuple
            As in statsmodels, for instance ``"Infl[T.High] = 2 * Infl[T.Medium]"``.
        cov_p : None
            Not supported; choose the covariance when fitting.
        use_t : bool, optional
            Refer to t, or to the normal. By default, as the covariance demands.

        Returns
        -------
        statsmodels.stats.contrast.ContrastResults
            NaN for a hypothesis about an aliased or infinite coefficient.
        """
        _refuse_given(cov_p=cov_p)
        return wald.t_test(self._covariance, r_matrix, use_t, self.df_resid)

    def wald_test(
        self,
        r_matrix: Any,
        cov_p: None = None,
        invcov: None = None,
        use_f: bool | None = None,
        df_constraints: None = None,
        scalar: bool = True,
    ) -> Any:
        """Test linear hypotheses jointly.

        Parameters
        ----------
        r_matrix : str, array or tuple
            As in statsmodels, for instance ``"Infl[T.High] = 0, Infl[T.Medium] = 0"``.
        cov_p, invcov, df_constraints : None
            Not supported; choose the covariance when fitting.
        use_f : bool, optional
            Refer to F, or to chi-squared. By default, as the covariance demands.
        scalar : bool
            The statistic is always a scalar.

        Returns
        -------
        statsmodels.stats.contrast.ContrastResults
        """
        _refuse_given(cov_p=cov_p, invcov=invcov, df_constraints=df_constraints)
        return wald.wald_test(self._covariance, r_matrix, use_f, self.df_resid)

    def wald_test_terms(
        self,
        skip_single: bool = False,
        extra_constraints: Iterable[tuple[str, Any]] | None = None,
        combine_terms: Iterable[str] | None = None,
        scalar: bool = True,
        method: str | None = None,
    ) -> Any:
        """A Wald test of each term, over all of its columns and equations.

        Parameters
        ----------
        skip_single, extra_constraints, combine_terms, scalar
            As in statsmodels.
        method : str, optional
            A correction of statsmodels' ``multipletests``, such as "holm", for a further column.

        Returns
        -------
        statsmodels.stats.contrast.WaldTestResults
            The tests are in its ``table``.
        """
        return wald.wald_test_terms(
            self._covariance, skip_single, extra_constraints or (), combine_terms or (), method
        )

    def t_test_pairwise(
        self,
        term_name: str,
        method: str | Sequence[str] = "hs",
        alpha: float = 0.05,
        factor_labels: Sequence[str] | None = None,
    ) -> Any:
        """Compare each pair of a factor's levels, in each equation.

        Parameters
        ----------
        term_name : str
            A factor of the formula. Any that it interacts with are at their reference level.
        method : str or list of str
            The correction for multiplicity, from statsmodels' ``multipletests``.
        alpha : float
            The level of the tests and the intervals.
        factor_labels : list of str, optional
            Other names for the levels.

        Returns
        -------
        statsmodels.stats.contrast.MultiCompResult
            The tests are in its ``result_frame``.
        """
        return wald.t_test_pairwise(self._covariance, term_name, method, alpha, factor_labels)

    def initialize(self, model: Any, params: Any, **kwargs: Any) -> None:
        """Refused: a result cannot be changed."""
        raise NotImplementedError("A catreg result cannot be changed. Make a new fit.")

    def remove_data(self) -> None:
        """Forget the rows. Estimates, Wald tests, measures of fit and `predict` remain."""
        sample, old = self._problem.sample, self._statistics
        if isinstance(sample, Forgotten):
            return
        for variable in self._problem.variables:
            is_rowwise(sample, variable)
        problem = copy.copy(self._problem)  # without its blocks of rows, as in a pickle
        problem.sample = Forgotten.of(sample)
        self._estimate = Estimate(problem, self._estimate.maximum)
        self._statistics = Statistics(self._estimate)
        kept = ("nobs", "llf", "n_strata", "df_resid", "deviance", "null_deviance", "pearson_chi2")
        vars(self._statistics).update({name: getattr(old, name) for name in kept})
        self._covariance = replace(self._covariance, estimate=self._estimate)
        self.__dict__.pop("model", None)


def _refuse_given(**arguments: object) -> None:
    for name, value in arguments.items():
        if value is not None:
            raise DataError(
                f"{name}= is not supported. Choose the covariance with cov_type= when fitting."
            )
