"""The likelihood of working coefficients, as a sum over blocks of rows."""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from catreg.arrays import Floats, Ints, Matrix
from catreg.data.rows import Blocks, Sums
from catreg.engine.block import Block
from catreg.engine.families import Family, Information
from catreg.linalg import sandwich
from catreg.links import HUGE


class Pass(NamedTuple):
    """What one sweep over the rows gives. `value` is NaN if there is only a score."""

    value: float
    score: Floats
    information: Matrix | None


@dataclass(frozen=True, eq=False)
class Predictor:
    """How raw parameters give a block's slots.

    Where estimates are infinite, `drift` is the direction in which the parameters have run off.
    It moves each slot by nothing, or else by at least one.
    """

    family: Family
    parameters: Floats
    drift: Floats | None = None

    def __call__(self, block: Block) -> Floats:
        eta = block.times(self.parameters)
        if block.offset is not None:
            eta += block.offset
        if self.drift is not None:
            moved = block.times(self.drift)
            if self.family.relative:
                moved -= moved.max(axis=0)
            eta += HUGE * np.trunc(2 * moved.clip(-0.5, 0.5))
        return eta


@dataclass(frozen=True, eq=False)
class Likelihood:
    """Raw parameters are ``origin + to_raw @ point``, so a submodel is only another `to_raw`."""

    blocks: Blocks[Block]
    family: Family
    to_raw: Matrix
    origin: Floats
    drift: Floats | None = None

    @property
    def size(self) -> int:
        return self.to_raw.shape[1]

    def predictor(self, point: Floats) -> Predictor:
        return Predictor(self.family, self.origin + self.to_raw @ point, self.drift)

    def __call__(self, point: Floats, information: Information = "observed") -> Pass:
        value, score, patches = self.blocks.sum(
            partial(_block_pass, self.predictor(point), information)
        )
        matrix = None
        if information and np.isfinite(value):
            matrix = sandwich(self.to_raw, patches.matrix())
        return Pass(value, self.to_raw.T @ score, matrix)

    def keeping(self, coefficients: Ints) -> "Likelihood":
        """The submodel in which all other coefficients are zero."""
        if len(coefficients) == self.size:
            return self
        return replace(self, to_raw=self.to_raw[:, coefficients])

    def within(self, directions: Matrix, through: Floats) -> "Likelihood":
        """The submodel of the points ``through + directions @ new_point``."""
        origin = self.origin + self.to_raw @ through
        return replace(self, to_raw=self.to_raw @ directions, origin=origin)


def _block_pass(predictor: Predictor, information: Information, block: Block) -> Sums:
    value, score, curvature = predictor.family.derivatives(
        predictor(block), block.counts, information
    )
    patches = block.no_information() if curvature is None else block.information(curvature)
    return Sums([value, block.totals(score), patches])
