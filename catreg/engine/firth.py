"""Firth's bias reduction, as an objective that Newton can climb."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from catreg.arrays import Floats, Matrix
from catreg.engine.block import Block
from catreg.engine.families import Information
from catreg.engine.likelihood import Likelihood, Pass, Predictor
from catreg.linalg import Cholesky, dense

_BATCH_ELEMENTS = 1 << 20


@dataclass(frozen=True, eq=False)
class Penalised:
    """The score adjusted to remove the estimate's first-order bias.

    Under a canonical link it is the gradient of the log-likelihood plus half the log determinant
    of the information. Under the others it is the gradient of nothing, and the value is NaN.
    """

    likelihood: Likelihood

    def __call__(self, point: Floats, information: Information = "expected") -> Pass:
        likelihood = self.likelihood
        value, score, expected = likelihood(point, "expected")
        try:
            factor = Cholesky(expected)
        except np.linalg.LinAlgError:
            return Pass(-np.inf, score, None)
        root = likelihood.to_raw @ factor.inverse_root()
        bias = likelihood.blocks.sum(partial(_bias_score, likelihood.predictor(point), root))
        value += factor.log_determinant() / 2 if likelihood.family.canonical else np.nan
        return Pass(value, score + likelihood.to_raw.T @ bias, expected)


def _bias_score(predictor: Predictor, root: Matrix, block: Block) -> Floats:
    eta = predictor(block)
    step = max(_BATCH_ELEMENTS // eta.size, 32)
    score = np.zeros(eta.shape)
    for start in range(0, root.shape[1], step):
        roots = block.times(dense(root[:, start : start + step]).T)
        score += predictor.family.bias_score(eta, block.counts, roots)
    return block.totals(score)
