"""The posterior of a Dirichlet's mean and concentration, with the groups integrated out."""

import numpy as np
import pandas as pd
from numpy.polynomial import chebyshev
from scipy import optimize, special

from catreg.arrays import Floats, Ints
from catreg.bayes.sampler import Draws, draw

_NODES = 12  # interpolation points per doubling of the count
_STIRLING_FROM = 1e3
_NUDGES = np.array([-0.01, 0.01])  # in t, to find curvatures from slopes


class RisingFactorials:
    """The sum over a table of log Gamma(a + y) - log Gamma(a), where each column has its `a`.

    Equal counts are evaluated once. The terms are smooth in y, so many distinct large counts are
    replaced by weighted interpolation points, and the cost does not grow with the rows.
    """

    def __init__(self, table: Floats, which: Ints) -> None:
        cells = pd.DataFrame({"column": which[np.nonzero(table)[1]], "count": table[table > 0]})
        distinct = cells.groupby(["column", "count"]).size().reset_index().to_numpy(dtype=float)
        octave = np.floor(np.log2(distinct[:, 1]))
        _, bins, sizes = np.unique(64 * distinct[:, 0] + octave, False, True, True)
        crowded = sizes[bins] > _NODES
        terms = np.concatenate([distinct[~crowded], _interpolate(distinct[crowded], bins[crowded])])
        column, self._count, self._weight = terms[np.argsort(terms[:, 0], kind="stable")].T.copy()
        self._column = column.astype(int)
        self._used, self._starts = np.unique(self._column, return_index=True)

    def __call__(self, a: Floats) -> tuple[Floats, Floats]:
        """For each row of `a`: the sum over all columns, and its slope in each log a."""
        y, own = self._count, a[:, self._column]
        value = special.gammaln(own + y) - special.gammaln(a)[:, self._column]
        slope = special.digamma(own + y) - special.digamma(a)[:, self._column]
        if a.max() > _STIRLING_FROM:  # those differences cancel, where Stirling's series does not
            large, end = own > _STIRLING_FROM, own + y
            growth, gap = np.log1p(y / own), y / own / end
            value = np.where(large, (end - 0.5) * growth + y * (np.log(own) - 1) - gap / 12, value)
            slope = np.where(large, growth + gap / 2 + gap * (1 / own + 1 / end) / 12, slope)
        slopes = np.zeros_like(a)
        slopes[:, self._used] = np.add.reduceat(slope * self._weight, self._starts, axis=1)
        return value @ self._weight, slopes * a


def _interpolate(terms: Floats, bins: Ints) -> Floats:
    """Chebyshev points that stand for the (column, count, weight) rows of each octave."""
    _, starts = np.unique(bins, return_index=True)
    column, count, weight = terms.T
    bottom = 2 ** np.floor(np.log2(count))
    nodes = chebyshev.chebpts1(_NODES)
    basis = chebyshev.chebvander(2 * count / bottom - 3, _NODES - 1) * weight[:, None]
    moments = np.add.reduceat(basis, starts)
    weights = np.linalg.solve(chebyshev.chebvander(nodes, _NODES - 1).T, moments.T).T
    counts = np.outer(bottom[starts], (nodes + 3) / 2)
    return np.column_stack([np.repeat(column[starts], _NODES), counts.ravel(), weights.ravel()])


class _Posterior:
    """The log posterior of t, the log concentration, when each category has mean[which]."""

    def __init__(self, table: Floats, which: Ints) -> None:
        self.categories = table.shape[1]
        self._cells = RisingFactorials(table, which)
        self._totals = RisingFactorials(table.sum(axis=1, keepdims=True), np.zeros(1, int))

    def __call__(self, t: Floats, mean: Floats) -> tuple[Floats, Floats, Floats]:
        """The value, its slope in t, and its slopes in the log of each Dirichlet parameter."""
        concentration = np.exp(t)[:, None]
        cells, slopes = self._cells(concentration * mean)
        totals, total_slope = self._totals(concentration)
        half = (t - np.log(self.categories)) / 2  # sqrt(categories / concentration) is half-Cauchy
        value = cells - totals - np.logaddexp(half, -half)
        return value, slopes.sum(axis=1) - total_slope[:, 0] - np.tanh(half) / 2, slopes

    def peak(self, mean: Floats) -> tuple[float, float]:
        """The best t for this mean, and its approximate standard deviation."""
        t = optimize.minimize_scalar(lambda t: -self(np.array([t]), mean)[0][0], bounds=(-25, 45)).x
        below, above = self(t + _NUDGES, mean)[1]
        return t, max((below - above) / np.ptp(_NUDGES), 0.1) ** -0.5


def draw_concentration(counts: Floats, mean: Floats, n: int, rng: np.random.Generator) -> Draws:
    """Draw the concentration of a Dirichlet whose mean is known."""
    distinct, which = np.unique(mean, return_inverse=True)
    posterior = _Posterior(counts, which)
    t, t_scale = posterior.peak(distinct)

    def density(z: Floats) -> tuple[Floats, Floats]:
        value, slope, _ = posterior(t + t_scale * z[:, 0], distinct)
        return value, t_scale * slope[:, None]

    return draw(density, 1, lambda z: np.exp(t + t_scale * z), pd.Index(["concentration"]), n, rng)


def draw_concentration_and_mean(table: pd.DataFrame, n: int, rng: np.random.Generator) -> Draws:
    """Draw the concentration, in the first column, and the mean under a uniform prior."""
    counts = table.to_numpy()
    posterior = _Posterior(counts, np.arange(table.shape[1]))
    pull = counts.sum(axis=0) + 1
    for _ in range(6):  # only to scale the sampler, so near the mode is enough
        t, t_scale = posterior.peak(pull / pull.sum())
        for _ in range(10):  # at the mode, the mean is proportional to these slopes
            pull = posterior(np.array([t]), pull / pull.sum())[2][0] + 1
    centre = pull / pull.sum()
    below, above = posterior(t + _NUDGES, centre)[2]
    information = pull - (above - below) / np.ptp(_NUDGES)
    # The mean is the softmax of one free value per category. Their common shift means nothing, so
    # it gets the normal distribution that leaves the values nearly independent.
    scales, shift = information**-0.5, np.sqrt(information / information.sum())

    # A higher concentration pins the mean down, until the groups' own sizes limit it. The values
    # are scaled to match, or a few large groups would make a funnel that the chains cannot enter.
    groups, categories = np.count_nonzero(counts.sum(axis=1)), len(centre)
    size = counts.sum() / groups
    bends = np.log([size, size * (groups + categories) / (counts.sum() + categories)])

    def log_width(t: Floats | float) -> Floats:
        return (np.logaddexp(t, bends[0]) - np.logaddexp(t, bends[1])) / 2

    def unpack(z: Floats) -> tuple[Floats, Floats, Floats]:
        ts = t + t_scale * z[:, :1]
        width = np.exp(log_width(ts) - log_width(t))
        return ts, width, special.softmax(np.log(centre) + width * scales * z[:, 1:], axis=1)

    def density(z: Floats) -> tuple[Floats, Floats]:
        ts, width, means = unpack(z)
        value, slope, slopes = posterior(ts[:, 0], means)
        pull = width * scales * (slopes + 1 - means * (slopes + 1).sum(axis=1, keepdims=True))
        common, widening = z[:, 1:] @ shift, special.expit(ts - bends) @ [0.5, -0.5]
        value += np.log(means).sum(axis=1) + (categories - 1) * np.log(width[:, 0]) - common**2 / 2
        slope += widening * ((pull * z[:, 1:]).sum(axis=1) + categories - 1)
        return value, np.column_stack([t_scale * slope, pull - np.outer(common, shift)])

    def report(z: Floats) -> Floats:
        ts, _, means = unpack(z)
        return np.column_stack([np.exp(ts), means])

    names = pd.Index(["concentration", *table.columns], tupleize_cols=False)
    return draw(density, len(names), report, names, n, rng)
