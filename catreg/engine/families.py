"""Families: linear predictors and counts in; log-likelihood, score and weights out.

A family knows no design and no names. Its linear predictors `eta` are slots by rows, and
`slots()` says how the model's equations add up to each.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple, TypeAlias

import numpy as np

from catreg.arrays import Array, Bools, Floats
from catreg.data.counts import Counts
from catreg.engine.curvature import Covariance, Curvature, Diagonal
from catreg.linalg import Entries
from catreg.links import EXPONENT_LIMIT, HUGE, Link

Information: TypeAlias = Literal["observed", "expected"] | None


class Derivatives(NamedTuple):
    value: float
    score: Floats
    curvature: Curvature | None


def dot(a: Floats, b: Floats) -> float:
    return float(np.vdot(a, b))


@dataclass(frozen=True, eq=False)
class Family(ABC):
    """What the engine asks of a model."""

    n_levels: int
    # Whether only differences between the slots matter.
    relative: ClassVar[bool] = False
    # -1 where equations give x b - t, so that a slope has one sign whether shared or not.
    sign: ClassVar[int] = 1

    @property
    def n_equations(self) -> int:
        return max(self.n_levels - 1, 1)

    @property
    def n_slots(self) -> int:
        return self.n_equations

    @property
    def canonical(self) -> bool:
        """Whether the observed information is the expected one."""
        return True

    @property
    def log_zero(self) -> float:
        """A log mean below this comes from a slot at infinity, and stands for zero."""
        link = getattr(self, "link", None)
        return -np.log(HUGE) if link is not None and link.name == "cauchit" else -HUGE / 2

    def slots(self) -> Entries:
        """Slots by equations."""
        each = np.arange(self.n_equations)
        return Entries(each, each, np.full(len(each), float(self.sign)))

    def prepare(self, counts: Counts) -> Array:
        """The counts as `derivatives` wants them, with the rows on the last axis."""
        return counts.table()

    @abstractmethod
    def intercepts(self, totals: Floats) -> Floats:
        """Each equation's intercept in the model with nothing else."""

    @abstractmethod
    def derivatives(self, eta: Floats, counts: Array, information: Information) -> Derivatives:
        """The log-likelihood without its constant, its gradient, and minus its curvature."""

    @abstractmethod
    def log_means(self, eta: Floats) -> Floats:
        """Levels by rows: log probabilities, or the log of the Poisson mean."""

    @abstractmethod
    def pullback(self, eta: Floats, weights: Floats) -> Floats:
        """The gradient in eta of each row's weighted sum of means."""

    @abstractmethod
    def pulls(self, counts: Array) -> tuple[Bools, Bools]:
        """The slots that the data keep from running off downwards, and upwards."""

    def bias_score(self, eta: Floats, counts: Array, roots: Floats) -> Floats:
        """Firth's addition to the score. The outer products of `roots` sum to eta's covariance."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class Poisson(Family):
    """Counts with a log link."""

    def intercepts(self, totals: Floats) -> Floats:
        return np.log(totals)

    def derivatives(self, eta: Floats, counts: Array, information: Information) -> Derivatives:
        events = counts.astype(float, copy=False)
        mean = np.exp(eta.clip(-EXPONENT_LIMIT, EXPONENT_LIMIT))
        value = dot(events, eta) - float(mean.sum())
        return Derivatives(value, events - mean, Diagonal(mean) if information else None)

    def log_means(self, eta: Floats) -> Floats:
        return eta

    def pullback(self, eta: Floats, weights: Floats) -> Floats:
        return np.exp(eta) * weights

    def pulls(self, counts: Array) -> tuple[Bools, Bools]:
        return counts > 0, np.ones(counts.shape, bool)

    def bias_score(self, eta: Floats, counts: Array, roots: Floats) -> Floats:
        return np.exp(np.minimum(eta, EXPONENT_LIMIT)) * (roots**2).sum(axis=0) / 2


@dataclass(frozen=True, eq=False)
class Sequential(Family):
    """At each level in turn, those who remain stop or go on. With two levels, the binomial."""

    link: Link
    reverse: bool = False

    @property
    def canonical(self) -> bool:
        return self.link.name == "logit"

    def _in_turn(self, by_level: Array) -> Array:
        return by_level[::-1] if self.reverse else by_level

    def prepare(self, counts: Counts) -> Array:
        table = self._in_turn(counts.table())
        later = table[1:] if self.n_levels == 2 else from_the_end(table[1:])
        return np.stack([table[:-1], later])

    def intercepts(self, totals: Floats) -> Floats:
        totals = self._in_turn(totals)
        return self.link.quantile((totals / from_the_end(totals))[:-1].clip(1e-15, 1 - 1e-15))

    def derivatives(self, eta: Floats, counts: Array, information: Information) -> Derivatives:
        stop, go = counts.astype(float, copy=False)
        tails = self.link.tails(eta)
        value = dot(stop, tails.log_cdf) + dot(go, tails.log_sf)
        up, down = stop * tails.lower, go * tails.upper
        if information is None:
            return Derivatives(value, up - down, None)
        if self.canonical or information == "expected":
            weights = up * tails.upper + down * tails.lower
        else:
            slope = self.link.slope(eta, tails)
            weights = up * (tails.lower - slope) + down * (tails.upper + slope)
        return Derivatives(value, up - down, Diagonal(weights))

    def log_means(self, eta: Floats) -> Floats:
        tails = self.link.tails(eta)
        logs = np.zeros((self.n_levels, eta.shape[1]))
        np.cumsum(tails.log_sf, axis=0, out=logs[1:])
        logs[:-1] += tails.log_cdf
        if np.isnan(logs[-1]).any():  # a product with a zero in it needs no other factor
            logs[1:][np.logical_or.accumulate(tails.log_sf < self.log_zero, axis=0)] = -np.inf
            logs[:-1][tails.log_cdf < self.log_zero] = -np.inf
        return self._in_turn(logs)

    def pullback(self, eta: Floats, weights: Floats) -> Floats:
        tails = self.link.tails(eta)
        parts = self._in_turn(np.exp(self.log_means(eta)) * weights)
        return parts[:-1] * tails.lower - from_the_end(parts[1:]) * tails.upper

    def pulls(self, counts: Array) -> tuple[Bools, Bools]:
        return counts[0] > 0, counts[1] > 0

    def bias_score(self, eta: Floats, counts: Array, roots: Floats) -> Floats:
        tails = self.link.tails(eta)
        at_risk = counts.sum(axis=0, dtype=float)
        leverage = at_risk * tails.lower * tails.upper * (roots**2).sum(axis=0)
        return leverage * self.link.slope(eta, tails) / 2


def from_the_end(values: Array) -> Array:
    """Sums from each row to the last, in the same dtype so that booleans stay small."""
    sums = values.copy()
    for i in reversed(range(len(values) - 1)):
        sums[i] += sums[i + 1]
    return sums


@dataclass(frozen=True, eq=False)
class Softmax(Family):
    """A slot for every level. Equations compare levels with `reference`, or else neighbours."""

    reference: int | None
    relative: ClassVar[bool] = True

    @property
    def n_slots(self) -> int:
        return self.n_levels

    def slots(self) -> Entries:
        if self.reference is None:
            return Entries.ones(*np.tril_indices(self.n_levels, -1))
        others = np.delete(np.arange(self.n_levels), self.reference)
        return Entries.ones(others, np.arange(self.n_equations))

    def intercepts(self, totals: Floats) -> Floats:
        logs = np.log(totals)
        if self.reference is None:
            return np.diff(logs)
        return np.delete(logs - logs[self.reference], self.reference)

    def _shares(self, eta: Floats) -> tuple[Floats, Floats]:
        logs = eta - eta.max(axis=0)
        shares = np.exp(
            logs if logs.min(initial=0) > -EXPONENT_LIMIT else logs.clip(-EXPONENT_LIMIT)
        )
        total = shares.sum(axis=0)
        shares *= 1 / total
        logs -= np.log(total)
        return shares, logs

    def derivatives(self, eta: Floats, counts: Array, information: Information) -> Derivatives:
        people = counts.astype(float, copy=False)
        shares, logs = self._shares(eta)
        if counts.dtype == bool:  # one person in each row
            sizes, score = np.ones(counts.shape[1]), people - shares
        else:
            sizes = people.sum(axis=0)
            score = _balanced(people - shares * sizes, shares)
        return Derivatives(
            dot(people, logs), score, Covariance(shares, sizes) if information else None
        )

    def log_means(self, eta: Floats) -> Floats:
        return self._shares(eta)[1]

    def pullback(self, eta: Floats, weights: Floats) -> Floats:
        shares = np.exp(self.log_means(eta))
        return shares * (weights - (shares * weights).sum(axis=0))

    def pulls(self, counts: Array) -> tuple[Bools, Bools]:
        return counts > 0, np.ones(counts.shape, bool)

    def bias_score(self, eta: Floats, counts: Array, roots: Floats) -> Floats:
        shares, _ = self._shares(eta)
        centred = roots - np.einsum("rsm,sm->rm", roots, shares)[:, None]
        spread = np.einsum("rsm,rsm->sm", centred, centred)
        return counts.sum(axis=0, dtype=float) * self.pullback(eta, spread) / 2


@dataclass(frozen=True, eq=False)
class Surrogate(Softmax):
    """Independent Poisson cells with a free term for each row.

    Given the other coefficients, a row's own term has a closed form, so it is eliminated at each
    step. What is left of the Poisson information is its Schur complement.
    """

    def _cell_predictors(self, eta: Floats, sizes: Floats) -> Floats:
        shifted = eta - eta.max(axis=0)
        return shifted + np.log(sizes / np.exp(np.maximum(shifted, -EXPONENT_LIMIT)).sum(axis=0))

    def derivatives(self, eta: Floats, counts: Array, information: Information) -> Derivatives:
        sizes = counts.sum(axis=0, dtype=float)
        cells = self._cell_predictors(eta, sizes)
        value, score, poisson = Poisson(1).derivatives(cells, counts, "observed")
        value -= dot(sizes, np.log(sizes) - 1)  # a constant that depends on how rows are pooled
        assert isinstance(poisson, Diagonal)
        row_term = poisson.weights.sum(axis=0)
        shares = poisson.weights / row_term
        curvature = Covariance(shares, row_term) if information else None
        return Derivatives(value, _balanced(score, shares), curvature)


def _balanced(score: Floats, shares: Floats) -> Floats:
    """A row's residuals sum to zero. Making them so cancels the rounding of a huge count."""
    return score - shares * score.sum(axis=0)
