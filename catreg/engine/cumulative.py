"""The families of cumulative probabilities: the joint likelihood, and one cut at a time."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from catreg.arrays import Array, Bools, Floats
from catreg.data.counts import Counts
from catreg.data.rows import log_of
from catreg.engine.curvature import Symmetric
from catreg.engine.families import Derivatives, Family, Information, Sequential, dot, from_the_end
from catreg.links import HUGE, LARGEST_EXPONENT, Link

_LARGEST_LOG_SCALE = 40.0  # beyond it a finite cut could pass for an infinite one


def _thresholds(link: Link, totals: Floats) -> Floats:
    return link.quantile((totals.cumsum()[:-1] / totals.sum()).clip(1e-15, 1 - 1e-15))


@dataclass(frozen=True, eq=False)
class Cumulative(Family):
    """P(Y <= j) is the inverse link of slot j, over exp(a last slot) if `scaled`.

    Means are taken from every cut. A person's likelihood needs only the two cuts around the
    level, so `derivatives` and `pulls` take just the upper and the lower one.
    """

    link: Link
    scaled: bool = False
    sign: ClassVar[int] = -1

    @property
    def n_slots(self) -> int:
        return self.n_equations + self.scaled

    @property
    def canonical(self) -> bool:
        return False

    def prepare(self, counts: Counts) -> Array:
        """Each cell's people, whether it has a cut above it, and whether one below."""
        cells = counts.cells()[1]
        people = np.ones(len(cells.level), bool) if cells.weight is None else cells.weight
        return np.stack([people, cells.level < self.n_levels - 1, cells.level > 0])

    def intercepts(self, totals: Floats) -> Floats:
        return _thresholds(self.link, totals)

    def _cuts(self, eta: Floats) -> tuple[Floats, Floats | None]:
        if not self.scaled:
            return eta, None
        shrink = np.exp(-eta[-1].clip(-_LARGEST_LOG_SCALE, _LARGEST_LOG_SCALE))
        return np.where(np.abs(eta[:-1]) > HUGE / 2, eta[:-1], eta[:-1] * shrink), shrink

    def derivatives(self, eta: Floats, counts: Array, information: Information) -> Derivatives:
        people, (cuts, shrink) = counts[0].astype(float, copy=False), self._cuts(eta)
        tails = self.link.tails(cuts)
        (cdf_u, cdf_l), (sf_u, sf_l), (lower_u, lower_l), (upper_u, upper_l) = tails
        # F(u) - F(l) = F(u) S(l) (1 - r), with r the ratio of the two odds: exact in both tails.
        outer = cdf_u + sf_l
        gap = np.expm1(np.minimum(outer - cdf_l - sf_u, LARGEST_EXPONENT))
        crossed = not gap.min(initial=1) > 0
        if crossed or np.abs(eta[2:]).max(initial=0) > _LARGEST_LOG_SCALE:
            return Derivatives(-np.inf, np.zeros(eta.shape), None)
        odds = 1 / gap
        value = dot(people, outer - np.log1p(odds))
        rise = lower_u + odds * (lower_u + upper_u)
        fall = upper_l + odds * (lower_l + upper_l)
        score = np.stack([rise, -fall]) * people
        weights = None
        if information:
            slope_u, slope_l = self.link.slope(cuts, tails)
            weights = np.stack(
                [score[0] * (rise - slope_u), score[1] * rise, -score[1] * (fall + slope_l)]
            )
        if shrink is not None:
            score, weights = _through_scale(cuts, shrink, score, weights)
        return Derivatives(value, score, None if weights is None else Symmetric(weights, len(eta)))

    def log_means(self, eta: Floats) -> Floats:
        tails = self.link.tails(self._cuts(eta)[0])
        certain = np.zeros((1, eta.shape[1]))
        logs = np.vstack([tails.log_cdf, certain]) + np.vstack([certain, tails.log_sf])
        log_ratio = -np.diff(tails.log_cdf - tails.log_sf, axis=0)
        logs[1:-1] += log_of(-np.expm1(np.minimum(log_ratio, 0)))
        return logs

    def pullback(self, eta: Floats, weights: Floats) -> Floats:
        cuts, shrink = self._cuts(eta)
        tails = self.link.tails(cuts)
        gradient = np.exp(tails.log_cdf) * tails.lower * (weights[:-1] - weights[1:])
        return gradient if shrink is None else _through_scale(cuts, shrink, gradient, None)[0]

    def pulls(self, counts: Array) -> tuple[Bools, Bools]:
        from_below, from_above = np.zeros((2, 2 + self.scaled, counts.shape[1]), bool)
        from_below[0], from_above[1] = counts[1:] > 0
        from_below[2:] = from_above[2:] = True  # the scale stays finite
        return from_below, from_above


def _through_scale(
    cuts: Floats, shrink: Floats, score: Floats, weights: Floats | None
) -> tuple[Floats, Floats | None]:
    """The chain rule from the scaled cuts to the unscaled ones and the log scale."""
    cuts = np.where(np.abs(cuts) > HUGE / 2, 0, cuts)
    chained = np.vstack([score * shrink, -(score * cuts).sum(axis=0)])
    if weights is None:
        return chained, None
    uu, ul, ll = weights
    with_u = score[0] - uu * cuts[0] - ul * cuts[1]
    with_l = score[1] - ul * cuts[0] - ll * cuts[1]
    own = -cuts[0] * with_u - cuts[1] * with_l
    square = shrink**2
    return chained, np.stack(
        [uu * square, ul * square, with_u * shrink, ll * square, with_l * shrink, own]
    )


@dataclass(frozen=True, eq=False)
class Dichotomies(Sequential):
    """A binary regression at each cut, side by side, for Brant's test.

    The regressions share their people, so the sum of their likelihoods is no likelihood: it
    gives the estimates, but neither a deviance nor a covariance.
    """

    sign: ClassVar[int] = -1

    def prepare(self, counts: Counts) -> Array:
        table = counts.table()
        return np.stack([from_the_end(table[-2::-1])[::-1], from_the_end(table[1:])])

    def intercepts(self, totals: Floats) -> Floats:
        return _thresholds(self.link, totals)

    def score_covariance(self, eta: Floats, counts: Array) -> Symmetric:
        tails = self.link.tails(eta)
        low, high = np.triu_indices(len(eta))
        people = counts[:, 0].sum(axis=0, dtype=float)
        return Symmetric(people * tails.upper[low] * tails.lower[high], len(eta))
