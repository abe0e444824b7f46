"""The posterior of a Dirichlet's mean and concentration, with the groups integrated out."""

import numpy as np
import pandas as pd
from numpy.polynomial import chebyshev
from scipy import interpolate, optimize, special

from catreg.arrays import Floats, Ints
from catreg.bayes.sampler import Draws, draw

_NODES = 12  # interpolation points per doubling of the count
_STIRLING_FROM = 1e3
_GRID = 1.5 * np.arange(-14, 18)  # in t, about its mode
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

    def best_means(self, t: Floats, mean: Floats, steps: int) -> Floats:
        """Approach the mode of the mean at each t, where it is proportional to the slopes."""
        for _ in range(steps):
            pull = self(t, mean)[2] + 1
            mean = pull / pull.sum(axis=1, keepdims=True)
        return mean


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
    """Draw the concentration, in the first column, and the mean under a uniform prior.

    The mean is the softmax of one value per category. Where those lie, and how tightly, depends
    on the concentration, so they are drawn as standard scores about their mode at each t.
    """
    counts = table.to_numpy()
    posterior = _Posterior(counts, np.arange(table.shape[1]))
    mean = (counts.sum(axis=0) + 1) / (counts.sum() + counts.shape[1])
    for _ in range(6):  # this only scales the sampler, so near the mode is enough
        t, t_scale = posterior.peak(mean)
        mean = posterior.best_means(np.array([t]), mean, 10)[0]
    grid = t + _GRID
    modes = posterior.best_means(grid, mean, 40)
    below, above = (posterior(grid + nudge, modes)[2] for nudge in _NUDGES)
    information = 1 + ((below + above) / 2 - (above - below) / np.ptp(_NUDGES)).clip(0)
    guide = interpolate.CubicSpline(grid, np.log([modes, information**-0.5]), 1, "clamped")
    # A shift of all the values means nothing. Giving it this normal leaves them nearly independent.
    shift = np.sqrt(information[_GRID == 0][0] / information[_GRID == 0].sum())

    def unpack(z: Floats) -> tuple[Floats, Floats, Floats]:
        ts = t + t_scale * z[:, 0]
        centres, log_scales = guide(ts.clip(grid[0], grid[-1]))
        scales = np.exp(log_scales)
        return ts, scales, special.softmax(centres + scales * z[:, 1:], axis=1)

    def density(z: Floats) -> tuple[Floats, Floats]:
        ts, scales, means = unpack(z)
        value, slope, slopes = posterior(ts, means)
        scores, stretch = z[:, 1:], shift / scales
        common, total_stretch = scores @ shift, stretch.sum(axis=1, keepdims=True)
        value += np.log(means * scales).sum(axis=1) + np.log(total_stretch[:, 0]) - common**2 / 2
        pull = slopes + 1 - means * (slopes + 1).sum(axis=1, keepdims=True)
        drift, widening = guide(ts.clip(grid[0], grid[-1]), nu=1)
        by_width = pull * scales * scores + 1 - stretch / total_stretch
        slope += (pull * drift + by_width * widening).sum(axis=1)
        return value, np.column_stack([t_scale * slope, pull * scales - np.outer(common, shift)])

    def report(z: Floats) -> Floats:
        ts, _, means = unpack(z)
        return np.column_stack([np.exp(ts), means])

    names = pd.Index(["concentration", *table.columns], tupleize_cols=False)
    return draw(density, len(names), report, names, n, rng)
