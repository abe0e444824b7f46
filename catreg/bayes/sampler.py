"""Hamiltonian Monte Carlo for a smooth posterior, which refuses to return poor draws.

The caller scales its parameters so that the posterior is roughly standard normal. The motion under
that normal is a rotation, which is followed exactly; only the remainder is integrated in steps.
So a nearly normal posterior costs one gradient per draw, and any other costs the steps it needs.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pandas as pd

from catreg.arrays import Floats
from catreg.bayes.diagnostics import diagnose
from catreg.errors import ConvergenceError, listing

# Points in rows, to their log densities and gradients.
Density: TypeAlias = Callable[[Floats], tuple[Floats, Floats]]

LEAST_DRAWS = 1000
_CHAINS = 4
_LARGEST_R_HAT = 1.01
_LEAST_EFFECTIVE = 400
_MOST_DIVERGENT = 0.005
_ATTEMPTS = 4
_STEP_RANGE = (0.02, 2.1)


@dataclass(frozen=True)
class Draws:
    """Draws of the reported quantities, in rows, with each one's ``r_hat`` and ``ess``."""

    values: Floats
    diagnostics: pd.DataFrame


def draw(
    density: Density,
    size: int,
    report: Callable[[Floats], Floats],
    names: pd.Index,
    n: int,
    rng: np.random.Generator,
) -> Draws:
    """Sample `size` parameters, and return `n` draws of the named quantities that `report` makes.

    Chains that fall short are run on, and thinned, up to eight times their first length.
    """
    chains = _Chains(density, size, rng)
    chains.warm_up()
    length = -(-n // _CHAINS)
    kept = np.empty((0, _CHAINS, len(names)))
    for attempt in range(_ATTEMPTS):
        thin, more = 2**attempt, length - len(kept[::2])
        points, divergent = chains.run(more, thin)
        fresh = report(points.reshape(-1, size)).reshape(more, _CHAINS, -1)
        kept = np.concatenate([kept[::2], fresh])
        table = diagnose(kept).set_axis(names)
        good = (table["r_hat"] <= _LARGEST_R_HAT) & (table["ess"] >= _LEAST_EFFECTIVE)
        if not table["ess"].min() * 2 ** (_ATTEMPTS - attempt) >= _LEAST_EFFECTIVE:
            break  # even the longest run would fall far short
        if divergent > _MOST_DIVERGENT:
            chains.step, kept = max(chains.step / 2, _STEP_RANGE[0]), kept[:0]
        elif good.all():
            return Draws(kept.reshape(-1, len(names))[:n], table)
    fault = (
        f"{divergent:.1%} of the moves diverged"
        if good.all()
        else f"the chains have not mixed for {listing(names[~good])} (R-hat up to "
        f"{table['r_hat'].max():.3f}, effective sample size down to {table['ess'].min():.0f})"
    )
    raise ConvergenceError(
        f"The posterior draws cannot be trusted: {fault}. Ask for more draws with n=, "
        "or give the model more prior information."
    )


class _Chains:
    """Several chains that move in step, in coordinates that the warm-up may shift and stretch."""

    def __init__(self, density: Density, size: int, rng: np.random.Generator) -> None:
        self.density, self.rng = density, rng
        self.centre, self.scale, self.step = np.zeros(size), np.ones(size), 0.5
        self._place(rng.uniform(-1, 1, (_CHAINS, size)))

    def warm_up(self) -> None:
        """Mend the scaling where it is plainly off, and tune the step to accept 85% of moves."""
        for length, rescale in (25, False), (75, True), (100, True), (50, False):
            visited = np.empty((length, *self.at.shape))
            for move in range(length):
                acceptance = np.exp(np.minimum(self._move(), 0)).mean()
                change = np.exp(2 * (acceptance - 0.85) / np.sqrt(move + 4))
                self.step = float(np.clip(self.step * change, *_STEP_RANGE))
                visited[move] = self.at
            if rescale:
                points = self.centre + self.scale * self.at
                mean, std = visited.mean(axis=(0, 1)), visited.std(axis=(0, 1)).clip(0.1)
                off = (abs(mean) > 0.25) | (abs(np.log(std)) > 0.2)
                self.centre += np.where(off, mean * self.scale, 0)
                self.scale *= np.where(off, std, 1)
                self._place((points - self.centre) / self.scale)

    def run(self, length: int, thin: int) -> tuple[Floats, float]:
        """Points by draw and chain, and the share of moves whose energy blew up."""
        points, divergent = np.empty((length, *self.at.shape)), 0.0
        for index in range(length):
            divergent += sum((self._move() < -1000).mean() for _ in range(thin))
            points[index] = self.centre + self.scale * self.at
        return points, divergent / (length * thin)

    def _place(self, at: Floats) -> None:
        self.at = at
        self.value, self.force = self._evaluate(at)

    def _evaluate(self, at: Floats) -> tuple[Floats, Floats]:
        """The log density, and the part of its gradient that a standard normal lacks."""
        value, gradient = self.density(self.centre + self.scale * at)
        return value, gradient * self.scale + at

    def _move(self) -> Floats:
        """Propose about a quarter turn for each chain; return the log acceptance ratios."""
        turn = self.rng.uniform(0.35, 0.65) * np.pi
        steps = int(np.ceil(turn / (self.step * self.rng.uniform(0.6, 1.2))))
        angle = turn / steps
        cos, sin = np.cos(angle), np.sin(angle)
        at, force, speed = self.at, self.force, self.rng.standard_normal(self.at.shape)
        before = self.value - (speed**2).sum(axis=1) / 2
        with np.errstate(all="ignore"):  # a path that overflows is rejected below
            for _ in range(steps):
                speed = speed + angle / 2 * force
                at, speed = cos * at + sin * speed, cos * speed - sin * at
                value, force = self._evaluate(at)
                speed = speed + angle / 2 * force
            gain = value - (speed**2).sum(axis=1) / 2 - before
        gain[~np.isfinite(gain)] = -np.inf
        accept = gain > -self.rng.standard_exponential(_CHAINS)
        for state, proposed in (self.at, at), (self.value, value), (self.force, force):
            state[accept] = proposed[accept]
        return gain
