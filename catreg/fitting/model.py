"""The statsmodels model behind every result."""

from typing import Any

import numpy as np
from statsmodels.base.model import LikelihoodModel

from catreg.arrays import Floats
from catreg.engine.estimate import Estimate
from catreg.engine.families import Information
from catreg.engine.likelihood import Pass
from catreg.errors import DataError
from catreg.inference.statistics import Statistics
from catreg.linalg import dense


class CategoricalModel(LikelihoodModel):
    """A fit's likelihood as a function of its `params`.

    It holds no ``exog``, since the design is never written out; ``endog`` is a placeholder.
    Aliased coefficients count as zero.
    """

    def __init__(self, statistics: Statistics) -> None:
        super().__init__(np.zeros(1))
        self._statistics = statistics
        problem = statistics.estimate.problem
        self.data.xnames = [coefficient.label for coefficient in problem.coefficients]
        self.data.ynames = problem.sample.response.name
        self.formula = str(problem.formula)

    @property
    def _estimate(self) -> Estimate:
        return self._statistics.estimate

    def _pass(self, params: Any, information: Information) -> Pass:
        problem, values = self._estimate.problem, np.where(self._estimate.aliased, 0, params)
        if not np.isfinite(values).all():
            raise DataError("The likelihood is evaluated at finite coefficients only.")
        return problem.likelihood(problem.to_working(values), information)

    def _from_working(self, derivatives: Floats) -> Floats:
        problem = self._estimate.problem
        result = np.zeros((len(problem.coefficients), *derivatives.shape[1:]))
        result[problem.live] = np.linalg.solve(dense(problem.to_user[problem.live]).T, derivatives)
        return result

    def loglike(self, params: Any) -> float:
        """The log-likelihood, with the same constant as the fit's `llf`."""
        maximum = self._estimate.maximum
        at_fit = self._estimate.likelihood(maximum.point[maximum.kept], None).value
        return self._pass(params, None).value - at_fit + self._statistics.llf

    def score(self, params: Any) -> Floats:
        """The gradient of the log-likelihood."""
        return self._from_working(self._pass(params, None).score)

    def information(self, params: Any) -> Floats:
        """The observed information."""
        return self._from_working(
            self._from_working(dense(self._pass(params, "observed").information)).T
        )

    def hessian(self, params: Any) -> Floats:
        """The second derivatives of the log-likelihood."""
        return -self.information(params)

    def fit(self, *args: Any, **kwargs: Any) -> Any:
        """Refused: the model is fitted already."""
        raise NotImplementedError("This model is fitted already. Refit with the result's update().")
